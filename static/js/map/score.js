// Why this head looks there: one score, split among what wrote its query and its key.

import { onPage } from "headscope/charts/drawing.js";
import { waterfall } from "headscope/charts/waterfall.js";
import { attendingLayers, passage } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { stateForLink } from "headscope/map/selection.js";
import { barsOf } from "headscope/map/split.js";
import { numbered, select } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { number, percent } from "headscope/ui/format.js";
import { arithmeticTab } from "headscope/views/arithmetic.js";
import { html, nothing } from "lit-html";

const NAMED = 4;

/** @param {MapScene} scene */
export function askScore({ state, link: { kind, query, key }, use }) {
  const body = {
    ...inputOf(state),
    kind,
    layer: state.layer,
    head: state.head,
    query,
    ...(key >= 0 && { key }),
  };
  return { body, answer: /** @type {Answer<Api.ScoreSplit>} */ (use("score", body)) };
}

/** Picking a head asks where it looks in turn, from the token that it wrote to. @param {MapScene} scene @param {Api.ScoreSplit} result */
export const scoreBars = (scene, result) =>
  /** @type {const} */ (["query", "key"]).map((side) =>
    waterfall(
      `Who wrote the ${side}`,
      barsOf(scene.run, result[`by_${side}`], NAMED, ({ kind, layer, head }) =>
        kind
          ? {
              pick: () =>
                scene.set({ layer, head, ...stateForLink(scene, { kind, query: result[side], key: -1 }) }),
            }
          : {},
      ),
    ),
  );

/** @param {MapScene} scene */
export function scoreView(scene) {
  const { state, run, link, set, theme } = scene;
  const [queries, keys] = [passage(run, link.kind, "queries").tokens, passage(run, link.kind, "keys").tokens];
  const anyKey = stateForLink(scene, { ...link, key: -1 });
  const layers = attendingLayers(run, link.kind).map(
    (layer) => /** @type {[number, string]} */ ([layer, `${layer}`]),
  );
  return html`<div class="toolbar">
      ${select("Layer", state.layer, layers, (layer) => set({ layer, ...anyKey }))}
      ${select(link.kind === "cross" ? "Cross head" : "Head", state.head, numbered(run.kinds[link.kind].heads), (head) => set({ head, ...anyKey }))}
    </div>
    ${whenReady(askScore(scene).answer, (result) => {
      const { query, key, weight, total } = result;
      const heatmap = () =>
        set({ kind: link.kind, query, key, link: {}, combine: "", rollout: false, tab: "" });
      return html`<p class="verdict"><bdi class="q">${queries[query].label}</bdi> → <bdi class="k">${keys[key].label}</bdi>: <b>${percent(weight)}</b>.
          Its score is ${number(Math.abs(total))} ${total < 0 ? "below" : "above"} the row's mean.</p>
        ${scoreBars(scene, result).map((draw) => onPage(draw, theme, "Parts of the score"))}
        ${caption([...result.labels.notes, "Pick a head to ask the same of it."])}
        ${scene.saved ? nothing : html`<button type="button" @click=${heatmap}>Open this head</button>`}`;
    })}`;
}

/** The explorer's own Arithmetic, for the open link. @param {MapScene} scene */
export function arithmetic(scene) {
  const { link, state, saved } = scene;
  if (saved) return nothing;
  /** @type {Scene["set"]} */
  const set = ({ key = link.key, ...changes }) =>
    scene.set({ ...changes, ...stateForLink(scene, { ...link, key }) });
  const rawHead = { level: "token", combine: "", rollout: false, weighting: "attention" };
  return arithmeticTab.view({ ...scene, ...link, set, state: { ...state, ...link, ...rawHead } });
}
