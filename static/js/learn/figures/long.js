// The views of the long prompts page, on one of its example documents.

import { fetchRequired } from "headscope/core/startup.js";
import { choices, slider, sliding, textFields, whenLoaded } from "headscope/learn/controls.js";
import { assemblyView } from "headscope/long/assembly.js";
import { costView } from "headscope/long/cost.js";
import { documentView } from "headscope/long/document.js";
import { askReading } from "headscope/long/long.js";
import { movingView } from "headscope/long/moving.js";
import { DEFAULTS } from "headscope/long/state.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { chance, clamp, percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** `place` moves the example's marked sentence, and `planted` is what a `plant` figure puts in its stead. */
export const defaults = { ...DEFAULTS, place: -1, planted: "" };

/** @typedef {FigurePage<typeof defaults, {example: number, show: keyof typeof VIEWS, repeat?: number, choices?: Choices}>} Props */

/** @type {LongExample[]} */
const EXAMPLES = await fetchRequired("long/examples");
const VIEWS = { place: painted, plant: painted, move: movingView, assemble: assemblyView, cost: costView };

/** The example, with its marked sentence moved or replaced. @param {Props} page */
function arranged({ state, options: { example, show, repeat = 1 } }) {
  const { title, ...given } = EXAMPLES[example];
  const sentences = ` ${given.text}`.split(/(?<=\.)(?=\s)/);
  const last = sentences.length - 1;
  const place = state.place < 0 ? given.fact : clamp(state.place, last);
  const marked =
    show === "plant" ? state.planted.trim() && ` ${state.planted.trim()}` : sentences[given.fact];
  const text = sentences.toSpliced(given.fact, 1).toSpliced(place, 0, marked).join("").repeat(repeat).trim();
  const fact = marked && state.unit === "sentence" ? place : -1;
  return { state: { ...state, ...given, text, fact }, place, last };
}

/** @param {Props} page */
export function view(page) {
  const { show } = page.options;
  const { state, place, last } = arranged(page);
  /** Picking a sentence moves the marked one there. @type {typeof page.set} */
  const set = ({ fact = -1, ...changes }, how) => page.set(fact < 0 ? changes : { place: fact }, how);
  const context = { ...page, state, set };
  if (show === "cost")
    return html`<div>${costView(/** @type {LongScene} */ (/** @type {unknown} */ (context)))}</div>`;

  const reading = askReading({ ...context, use: (path, body) => page.use(path, body, "reading") });
  return html`
    ${show === "place" ? slider("The fact's place", place, { max: last, shown: `${place + 1} of ${last + 1}` }, sliding(page, "place")) : nothing}
    ${show === "plant" ? textFields(page, { planted: "The buried sentence" }, page.set) : nothing}
    <div class="toolbar">${choices(page)}</div>
    ${whenLoaded(page, reading, (reading) => html`<div>${VIEWS[show]({ ...context, reading })}</div>`)}`;
}

/** @param {LongScene} scene */
function painted(scene) {
  const { state, reading } = scene;
  const marked = reading.passages[state.fact];
  /** @type {Answer<Run>} */
  const run = scene.use("run", { model: state.model, text: reading.input.text }, "next word");
  return html`<div class="panels outcome">
      <div><p class="output">${state.question} …</p><dl class="stats">
        <div><dt>The right answer, ${reading.answer}</dt><dd>${chance(reading.probability)}</dd></div>
        ${marked ? html`<div><dt>Attention on the marked sentence</dt><dd>${percent(marked.share)}</dd></div>` : nothing}
      </dl></div>
      <div>${run.value ? conclusion(run.value.prediction) : nothing}</div>
    </div>${documentView(scene)}`;
}
