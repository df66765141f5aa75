// The server draws an exercise and marks it. This sends what is typed, and keeps it in the browser.

import { poll } from "headscope/classroom/poll.js";
import { post } from "headscope/core/api.js";
import { mirrorInUrl } from "headscope/core/link.js";
import { PUBLISHED } from "headscope/core/published.js";
import { stored } from "headscope/core/storage.js";
import { Store } from "headscope/core/store.js";
import { finish } from "headscope/learn/progress.js";
import { html, render } from "lit-html";

/** @typedef {Api.Mark | {verdict: "unmarked", cells: [], hint: string}} Mark */

const UNMARKED =
  "Marking typed answers needs the running Headscope program. Compare yours with the worked solution.";
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const { kind, seed } = main.dataset;
const forms = [...main.querySelectorAll("form")].filter((form) => form.matches(".question"));
const lastSeed = stored(localStorage, `seed.${kind}`, "");
/** @param {string} [seed] */
const workOn = (seed) =>
  stored(
    localStorage,
    `work.${kind}.${seed}`,
    /** @type {Record<string, {typed: string[], mark?: Mark}>} */ ({}),
  );
const work = workOn(seed);

/** @param {string} seed */
const linkTo = (seed) => `?${new URLSearchParams({ seed })}`;
const freshSeed = () => String(Math.floor(Math.random() * 1e6));
/** @param {HTMLFormElement} form */
const boxesOf = (form) => [...form.querySelectorAll("input")];

/** @param {HTMLFormElement} form */
function typedIn(form) {
  const boxes = boxesOf(form);
  return boxes[0].type === "radio"
    ? [boxes.find((box) => box.checked)?.value ?? ""]
    : boxes.map((box) => box.value);
}

/** @param {HTMLFormElement} form @param {Mark} [mark] */
function record(form, mark) {
  work.set({ ...work.get(), [form.id]: { typed: typedIn(form), mark } });
  lastSeed.set(seed ?? "");
  show(form, mark);
}

/** @param {HTMLFormElement} form @param {Mark} [mark] */
function show(form, mark) {
  form.dataset.verdict = mark?.verdict ?? "";
  const lead = { right: "Right.", wrong: "Not yet. " }[form.dataset.verdict] ?? "";
  /** @type {HTMLElement} */ (form.querySelector("[role=status]")).textContent = lead + (mark?.hint ?? "");
  boxesOf(form).forEach((box, index) => {
    const right = box.type === "radio" ? null : (mark?.cells[index] ?? null);
    box.ariaInvalid = right === null ? null : String(!right);
  });
  const right = forms.filter((each) => each.dataset.verdict === "right").length;
  const score = /** @type {HTMLElement} */ (main.querySelector("#score"));
  score.textContent =
    right < forms.length ? `${right} of ${forms.length} steps are right.` : "Solved: every step is right.";
  if (right === forms.length) finish(`exercises/${kind}`);
}

/** @param {HTMLFormElement} form */
async function check(form) {
  const typed = typedIn(form);
  main.ariaBusy = "true";
  const mark = await post("mark", { kind, seed, answers: { [form.id]: typed } }).then(
    (reply) => /** @type {Api.Marks} */ (reply).marks[form.id],
    ({ code, message }) =>
      /** @type {Mark} */ ({
        verdict: "unmarked",
        cells: [],
        hint: code === "left_out" ? UNMARKED : message,
      }),
  );
  if (JSON.stringify(typed) === JSON.stringify(typedIn(form))) record(form, mark);
  main.ariaBusy = "false";
}

for (const form of forms) {
  const { typed = [], mark } = work.get()[form.id] ?? {};
  boxesOf(form).forEach((box, index) => {
    if (box.type === "radio") box.checked = box.value === typed[0];
    else box.value = typed[index] ?? "";
  });
  show(form, mark);
  form.addEventListener("input", () => record(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    check(form);
  });
}
main.querySelector("#another")?.addEventListener("click", () => location.assign(linkTo(freshSeed())));

/** The seeds of this kind that the student has worked on, so that none is lost behind a newer one. */
function listEarlierSeeds() {
  const prefix = `headscope.work.${kind}.`;
  const others = Object.keys(localStorage)
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length))
    .filter(
      (each) => each !== seed && Object.values(workOn(each).get()).some(({ typed }) => typed.some(Boolean)),
    );
  const links = others.sort().map((each) => html` <a href=${linkTo(each)}>${each}</a>`);
  if (links.length)
    render(
      html`You have also worked on:${links}`,
      /** @type {HTMLElement} */ (main.querySelector("#earlier")),
    );
}

/** The worked solutions that are open are in the link, so that a class sees those that its lecturer opens. */
function linkSolutions() {
  const defaults = { solutions: /** @type {string[]} */ ([]) };
  const store = new Store(defaults);
  const solutions = forms.map((form) => /** @type {HTMLDetailsElement} */ (form.querySelector("details")));
  const opened = () => forms.filter((_, at) => solutions[at].open).map(({ id }) => id);
  for (const each of solutions) each.ontoggle = () => store.set({ solutions: opened() }, { replace: true });
  store.subscribe((state) => {
    solutions.forEach((each, at) => {
      const open = state.solutions.includes(forms[at].id);
      if (open && !each.open) each.scrollIntoView({ block: "center" });
      each.open = open;
    });
  });
  mirrorInUrl(store, defaults, []);
}

if (seed) {
  if (!poll.state.follows) lastSeed.set(seed); // a lecturer's seed does not replace a student's own
  if (!PUBLISHED) listEarlierSeeds();
  linkSolutions();
  main.ariaBusy = "false";
} else location.replace(linkTo(lastSeed.get() || freshSeed()));
