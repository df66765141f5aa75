// Who wrote the answer: each part's direct effect, beside its total effect.

import { onPage } from "headscope/charts/drawing.js";
import { headScatter } from "headscope/charts/head-scatter.js";
import { waterfall } from "headscope/charts/waterfall.js";
import { memo } from "headscope/core/store.js";
import { passage } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { atLayer, lensBody } from "headscope/map/selection.js";
import { barsOf, writersOf } from "headscope/map/split.js";
import { setOpened } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { number, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @import {Writer} from "headscope/map/split.js" */

const NAMED = 8;

/** @param {MapScene} scene */
export function askContributions(scene) {
  const body = { ...lensBody(scene), ...(scene.state.why_rival && { rival: scene.state.why_rival }) };
  return {
    body,
    answer: /** @type {Answer<Api.Contributions>} */ (scene.use("contributions", body, scene.run)),
  };
}

/** The selected head if it is one of those named, or else the strongest. @param {MapScene} scene @param {Api.Contributions} result */
function openHead({ run, state, link }, result) {
  const writers = writersOf(run, result);
  const selected = writers
    .slice(0, NAMED)
    .find(({ kind, layer, head }) => kind === link.kind && layer === state.layer && head === state.head);
  return selected ?? writers.find(({ kind }) => kind);
}

/** @param {MapScene} scene @param {Api.Contributions} result */
export function answerBars(scene, result) {
  const open = openHead(scene, result);
  /** @param {Writer} writer */
  const more = ({ kind, layer, head, label }) => ({
    chosen: label === open?.label,
    pick: () =>
      scene.set({
        ...atLayer(scene, kind ?? result.stack, layer),
        ...(kind && { head, combine: "", rollout: false }),
      }),
  });
  const own = { label: "The model's own", value: result.total, whole: true };
  return waterfall(`Direct effect, in ${result.rival ? "logits" : "score"}`, [
    ...barsOf(scene.run, result, NAMED, more),
    own,
  ]);
}

/** @param {MapScene} scene */
export const answerView = (scene) =>
  whenReady(askContributions(scene).answer, (result) => {
    const { answer, rival, total } = result;
    const verdict = rival
      ? html`<b>“<bdi>${answer.label}</bdi>”</b> ${total < 0 ? "trails" : "leads"} “<bdi>${rival.label}</bdi>” by <b>${number(Math.abs(total), 3)}</b> logits.`
      : html`The score is <b>${number(total, 3)}</b>.`;
    return html`<p class="verdict">${verdict}</p>${onPage(answerBars(scene, result), scene.theme, "Each part's direct effect")}
      ${readFrom(scene, result)}${caption(result.labels.notes)}${totalEffect(scene, result)}`;
  });

/** @param {MapScene} scene @param {Api.Contributions} result */
function readFrom(scene, result) {
  const writer = openHead(scene, result);
  if (!writer?.kind) return nothing;
  const { kind, layer, head, column, label } = writer;
  const [tokens, parts] = /** @type {number[][][][]} */ ([result.tokens, result.by_token]).map(
    (each) => each[layer][column],
  );
  const keys = passage(scene.run, kind, "keys").tokens;
  /** @param {number} key */
  const open = (key) =>
    scene.set({ kind, layer, head, query: result.position, key, link: {}, part: "score" });
  return html`<h3 class="tag">${label} read its ${signed(writer.value)} from</h3>
    <ol class="head-list">${tokens.map((key, at) =>
      Math.abs(parts[at]) < 0.005 && at
        ? nothing
        : html`<li><button type="button" @click=${() => open(key)}><b><bdi>${keys[key].label}</bdi></b> <span>${signed(parts[at])}</span></button></li>`,
    )}</ol>`;
}

const scatter = memo((/** @type {Effects} */ { effects }, /** @type {Api.Contributions} */ { heads }) =>
  headScatter(
    { scores: heads.map((row) => row.slice(-effects[0].length)), title: "Direct effect", format: "+.3f" },
    { scores: effects.map((row) => row.map((effect) => -effect)), title: "Total effect", format: "+.3f" },
    280,
  ),
);

/** A sweep takes a pass for each head, so it runs only on a click. @param {MapScene} scene @param {Api.Contributions} result */
function totalEffect(scene, result) {
  const { state, run, transient, theme } = scene;
  if (scene.saved || !result.rival || run.prediction.task === "answer_span") return nothing;
  const kind = "cross" in run.kinds ? "cross" : result.stack;
  const body = {
    ...inputOf(state),
    kind,
    answer: result.answer.id,
    rival: result.rival.id,
    position: result.position,
  };
  const asked = JSON.stringify(body);
  if (!transient.opened[asked])
    return html`<button type="button" @click=${() => setOpened(scene, asked, true)}>Compare with each head's total effect</button>`;
  /** @param {CustomEvent<PlotPoint>} event */
  const onPick = ({ detail: { customdata: [layer, head] = [] } }) =>
    scene.set({ ...atLayer(scene, kind, layer), head, part: "score" });
  return whenReady(
    /** @type {Answer<Effects>} */ (scene.use("sweep", body)),
    (
      sweep,
    ) => html`<plot-figure role="img" aria-label="Direct against total effect" .draw=${scatter(sweep, result)} .theme=${theme} @pick=${onPick}></plot-figure>
      ${caption([`The total effect is what the lead loses when a ${kind === "cross" ? "cross-attention " : ""}head is set to zero. It includes what later parts make of that head, and how they make up for it.`])}`,
  );
}
