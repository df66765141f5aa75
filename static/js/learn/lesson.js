// A lesson's page: its figures, its place among the steps, and its check.

import { presenting } from "headscope/classroom/tab-state.js";
import { fromFragment, mirrorInUrl } from "headscope/core/link.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { mountCheck } from "headscope/learn/check.js";
import { mountFigure } from "headscope/learn/figure.js";
import { clamp } from "headscope/ui/format.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const steps = [...main.querySelectorAll(".step")];
const figures = /** @type {HTMLElement[]} */ ([...main.querySelectorAll(".figure")]);
const changes = Object.fromEntries(figures.map(({ dataset }) => [dataset.id, {}]));
/** @type {LessonState} */
const defaults = { step: 0, revealed: false, download: [], ...changes };
const lesson = new Store(fromFragment(location.hash, defaults));
const current = () => clamp(lesson.state.step, steps.length - 1);

/** Whether the page should keep the step in view while figures above it fill in and push it down. */
let anchored = current() > 0;
function reveal() {
  if (presenting.get() || !current()) scrollTo(0, 0);
  else steps[current()].scrollIntoView();
}
new ResizeObserver(() => anchored && reveal()).observe(main);
for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => (anchored = false));

lesson.subscribe(() => {
  for (const step of steps) step.classList.toggle("current", step === steps[current()]);
});

addEventListener("headscope:present", reveal);
addEventListener("headscope:step", (event) => {
  const step = current() + /** @type {CustomEvent<number>} */ (event).detail;
  if (step === steps.length) /** @type {HTMLElement | null} */ (main.querySelector("[rel=next]"))?.click();
  if (!steps[step]) return;
  lesson.set({ step });
  reveal();
});

const check = main.querySelector(".check-yourself");
if (check) mountCheck(check, steps.indexOf(check), main.dataset.lesson ?? "", lesson);

const catalogue = await fetchCatalogue();
const mounted = await Promise.all(
  figures.map((figure) =>
    mountFigure(
      figure,
      lesson,
      steps.findIndex((step) => step.contains(figure)),
      catalogue,
    ),
  ),
);
mirrorInUrl(lesson, defaults, ["step"], {
  onNavigate() {
    for (const figure of mounted) figure.onNavigate();
    if (fromFragment(location.hash, defaults).step === lesson.state.step) return;
    anchored = true;
    queueMicrotask(reveal);
  },
});

const reportBusy = () => (main.ariaBusy = String(figures.some((figure) => figure.ariaBusy === "true")));
for (const figure of figures)
  new MutationObserver(reportBusy).observe(figure, { attributeFilter: ["aria-busy"] });
reportBusy();
