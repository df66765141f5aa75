// What the model concluded and, when it is edited, what it concluded before.

import { tokensIn } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { bars } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

export const TITLES = {
  next_token: "Next token",
  masked_word: "Masked word",
  class: "Class",
  tags: "Tags",
  score: "Output",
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
  const writing = Boolean(scene.queries[scene.query].predicts);
  const pinned = !run.generation && scene.queries.some(({ predicts }) => predicts);
  if (state.edits.length) {
    const unedited = { ...state, edits: [] };
    // A pinned output is the same before and after; what changes is how likely the model finds it.
    const [heading, before, after] =
      pinned && writing
        ? ["This step", alternatives(scene, unedited), alternatives(scene, state)]
        : [
            title,
            outcome(/** @type {Answer<Run>} */ (scene.use("run", inputOf(unedited))).value, state.query),
            outcome(run, state.query),
          ];
    return html`<aside class="prediction two" aria-label="Prediction">
      <div><h3>${heading}, before edits</h3>${before}</div>
      <div><h3>After</h3>${after}</div>
    </aside>`;
  }
  const step = scene.state.level === "word" ? "at this word's first step" : "at this step";
  return html`<aside class="prediction ${writing && task !== "next_token" ? "two" : ""}" aria-label="Prediction">
    ${writing && task === "next_token" ? nothing : html`<div><h3>${title}</h3>${outcome(run, state.query)}</div>`}
    ${writing ? html`<div><h3>Alternatives ${step}</h3>${alternatives(scene, state)}</div>` : nothing}
  </aside>`;
}

/** @param {Run | undefined} run @param {number} query */
function outcome(run, query) {
  if (!run) return nothing;
  return run.generation && run.prediction.task === "next_token"
    ? html`<p class="output" dir="auto">${run.generation.text}</p>`
    : conclusion(run.prediction, run.tokens, query);
}

/** @param {Scene} scene @param {State} state */
function alternatives(scene, state) {
  const [position] = tokensIn(scene, "queries", scene.query);
  /** @type {Answer<Slot>} */
  const { value } = scene.use(
    "predict",
    { ...inputOf(state), position },
    state === scene.state ? scene.run : undefined,
  );
  if (!value?.actual) return nothing;
  const { actual } = value;
  const likeliest = value.candidates.slice(0, 5);
  return bars(
    likeliest.some(({ id }) => id === actual.id) ? likeliest : [...likeliest.slice(0, 4), actual],
    actual.id,
  );
}
