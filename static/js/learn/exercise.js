// The server draws an exercise and marks it. This sends what is typed, and keeps it in the browser.

import { kept } from "headscope/classroom/kept.js";
import { post } from "headscope/core/api.js";
import { finish } from "headscope/learn/progress.js";

/** @typedef {Api.Mark | {verdict: "unmarked", cells: [], hint: string}} Mark */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const { kind, seed } = main.dataset;
const forms = [...main.querySelectorAll("form")].filter((form) => form.matches(".question"));
const lastSeed = kept(localStorage, `seed.${kind}`, "");
const work = kept(
  localStorage,
  `work.${kind}.${seed}`,
  /** @type {Record<string, {typed: string[], mark?: Mark}>} */ ({}),
);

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
    (error) => /** @type {Mark} */ ({ verdict: "unmarked", cells: [], hint: error.message }),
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
  record(form, mark);
  form.addEventListener("input", () => record(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    check(form);
  });
}
main.querySelector("#another")?.addEventListener("click", () => location.assign(linkTo(freshSeed())));

if (seed) {
  lastSeed.set(seed);
  main.ariaBusy = "false";
} else location.replace(linkTo(lastSeed.get() || freshSeed()));
