// "Where will this word look?" The class guesses, and then sees its guess beside the model's attention.

import { answer, answerCount, ask, ownAnswer, poll, pollStatus } from "headscope/classroom/poll.js";
import { digest } from "headscope/core/digest.js";
import { loadScene, modelTitle, queryName, tokensIn } from "headscope/explorer/scene.js";
import { mapBody } from "headscope/explorer/state.js";
import { askSlice, weightsOf } from "headscope/explorer/weights.js";
import { bars } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { ordinal, percent } from "headscope/ui/format.js";
import { editList } from "headscope/views/edits.js";
import { headPicker } from "headscope/views/options.js";
import { html, nothing } from "lit-html";

const LISTED = 5; // of the class's choices, and of the model's

/** For a lecturer with a class. @param {Context} context */
export function askButton({ set }) {
  ask(null);
  if (!poll.state.hosts) return nothing;
  return html`<div><button @click=${() => set({ guess: "asking", key: -1, direction: "from" })}>Ask the class: where will this word look?</button></div>`;
}

/** This replaces the whole explorer, which would give the answer away. @param {Context} context */
export function guessView(context) {
  const { scene, error } = loadScene(context);
  const close = html`<button @click=${() => context.set({ guess: "" })}>Back to the explorer</button>`;
  const row = scene && askSlice(scene, true, scene.query);
  if (!scene || !row) return problem(error, close);
  const { hosts, follows } = poll.state;
  const { state, query, keys } = scene;
  const [weights, shown] = [weightsOf(row, true, query), state.guess === "shown"];
  ask({ id: digest(JSON.stringify([mapBody(state), query])), choices: keys.length });

  // The lecturer picks the word that looks, and a student the word that it looks at.
  /** @param {Token} unit */
  const word = ({ index, label }) =>
    html`<button class=${index === query && (hosts || scene.kind !== "cross") ? "query" : ""} aria-pressed=${!hosts && index === ownAnswer()}
      ?disabled=${!hosts && (shown || !follows || typeof weights[index] !== "number")}
      @click=${() => (hosts ? scene.set({ query: tokensIn(scene, "queries", index)[0], guess: "asking" }) : answer(index))}
      ><bdi>${hosts ? queryName(scene, index) : label}</bdi></button>`;
  const show = html`<button class="primary" @click=${() => scene.set({ guess: "shown" })}>Show the answers</button>`;
  return html`${editList({ ...scene, saved: { words: false } }, scene.run)}<section class="card guess" aria-label="A question to the class">
    <div><h2>Where will “<bdi class="q">${queryName(scene, query)}</bdi>” look?</h2>
      <p class="muted">${row.labels.subject} of ${modelTitle(scene.catalogue, state.model)}</p></div>
    ${hosts && scene.kind === "cross" ? html`<p dir="auto">${state.text}</p>` : nothing}
    <div class="words" dir="auto">${(hosts ? scene.queries : keys).map(word)}</div>
    ${shown ? outcome(scene, weights) : nothing}
    <div class="toolbar"><b role="status">${hosts || (follows && !shown) ? pollStatus() : ""}</b>${shown || follows ? nothing : show}
      <span class="spacer"></span>${hosts ? headPicker(scene) : nothing}${follows ? nothing : close}</div>
  </section>`;
}

/** Tells the copies of a repeated word apart, as in " (2nd)". @param {Token[]} keys @param {number} index */
function occurrence(keys, index) {
  const copies = keys.filter(({ label }) => label === keys[index].label);
  return copies.length > 1 ? ` (${ordinal(copies.indexOf(keys[index]) + 1)})` : "";
}

/** @param {Scene} scene @param {ReturnType<typeof weightsOf>} weights */
function outcome({ keys }, weights) {
  const [model, total, own] = [keys.map(({ index }) => weights[index] ?? 0), answerCount(), ownAnswer()];
  const guessed = keys.map(({ index }) => (poll.state.counts[index] ?? 0) / (total || 1));
  /** @param {number[]} shares */
  const top = (shares) =>
    [...shares.keys()]
      .filter((at) => shares[at] > 0)
      .sort((a, b) => shares[b] - shares[a])
      .slice(0, LISTED);
  const listed = new Set([...top(model), ...top(guessed), own]);
  /** @param {number[]} shares */
  const side = (shares) =>
    bars(
      keys
        .filter(({ index }) => listed.has(index))
        .map(({ index, label }) => ({
          id: index,
          label: label + occurrence(keys, index),
          text: label,
          probability: shares[index],
        })),
      own,
    );
  return html`<div class="sides">
      ${total ? html`<div class="class-side"><h3>The class's guess</h3>${side(guessed)}</div>` : nothing}
      <div><h3>The model's attention</h3>${side(model)}</div>
    </div>
    ${own in keys ? html`<p>You said “<bdi>${keys[own].label}</bdi>”${occurrence(keys, own)}, which gets ${percent(model[own])}.</p>` : nothing}
    ${caption([`Only the ${LISTED} strongest${total ? " of each" : ""} are listed, in the order of the text.`])}`;
}
