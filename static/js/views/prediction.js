// What the model concluded and, when it is edited, what it concluded before.

import { inputOf } from "headscope/explorer/state.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { bars } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

const TITLES = {
  next_token: "Next token",
  masked_word: "Masked word",
  class: "Class",
  answer_span: "Answer",
  output_text: "Output",
  none: "",
};

/** @param {Scene} scene */
export function prediction(scene) {
  const { run, state } = scene;
  const { task, text } = run.prediction;
  if (!text) return nothing;
  const named = run.built_in && task === "masked_word" ? "“it” stands for" : TITLES[task];
  const title =
    task === "class" && run.architecture === "encoder" ? `Class, read from ${run.tokens[0].label}` : named;
  if (state.edits.length) {
    /** @type {Answer<Run>} */
    const { value: before } = scene.use("run", inputOf({ ...state, edits: [] }));
    return html`<aside class="prediction two" aria-label="Prediction">
      <div><h3>${title}, before edits</h3>${before ? outcome(before, state.query) : nothing}</div>
      <div><h3>After</h3>${outcome(run, state.query)}</div>
    </aside>`;
  }
  const writing = scene.kind !== "encoder" && scene.queries[scene.query].predicts;
  return html`<aside class="prediction" aria-label="Prediction">
    ${writing && task === "next_token" ? nothing : html`<h3>${title}</h3>${outcome(run, state.query)}`}
    ${writing ? alternatives(scene) : nothing}
  </aside>`;
}

/** @param {Run} run @param {number} query */
const outcome = (run, query) =>
  run.generation && run.prediction.task === "next_token"
    ? html`<p class="output" dir="auto">${run.generation.text}</p>`
    : conclusion(run.prediction, run.tokens, query);

/** @param {Scene} scene */
function alternatives(scene) {
  /** @type {Answer<Slot>} */
  const { value } = scene.use("predict", { ...inputOf(scene.state), position: scene.state.query }, scene.run);
  if (!value?.actual) return nothing;
  const { actual } = value;
  const likeliest = value.candidates.slice(0, 5);
  const shown = likeliest.some(({ id }) => id === actual.id) ? likeliest : [...likeliest.slice(0, 4), actual];
  return html`<h3>Alternatives at this step</h3>${bars(shown, actual.id)}`;
}
