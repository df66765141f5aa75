// What the Model tab asks for, and how picking its parts moves the explorer's selection.

import { attendingLayers, passage } from "headscope/explorer/scene.js";
import { inputOf, ONE_HEAD } from "headscope/explorer/state.js";
import { clamp } from "headscope/ui/format.js";

export const MOST_ROUTES = 48;
const LENS_COLUMNS = 14;

/** @param {Kind} kind @returns {Kind} */
export const stackOf = (kind) => (kind === "encoder" ? kind : "decoder");

/** @param {Run} run @param {Kind} stack */
export const tokensOf = (run, stack) => passage(run, stack, "queries").tokens;

/** Whether each position makes a prediction of its own. @param {Run} run */
export const byPosition = ({ prediction }) =>
  ["next_token", "masked_word", "output_text", "tags"].includes(prediction.task);

/** Whether the followed token's stack ends in an answer. @param {Scene} scene */
export const endsInAnswer = ({ run, kind }) =>
  (run.architecture !== "seq2seq" || kind !== "encoder") && (byPosition(run) || run.prediction.text !== null);

/** @param {Scene} scene @returns {Json} */
export const routesBody = ({ state, kind }, count = MOST_ROUTES) => ({
  ...inputOf(state),
  ...{ kind: stackOf(kind), query: state.query, count },
});

/** @param {Scene} scene @returns {Json} */
export const lensBody = ({ state, run }) => ({
  ...inputOf(state),
  ...(byPosition(run) && { position: state.query }),
  ...(state.why_answer && { answer: state.why_answer }),
});

/** With the positions around the followed token. @param {Scene} scene @returns {Json} */
export function gridBody(scene) {
  const { length } = tokensOf(scene.run, stackOf(scene.kind));
  const start = clamp(scene.state.query + 3 - LENS_COLUMNS, length - LENS_COLUMNS);
  return { ...lensBody(scene), rows: [start, Math.min(length, start + LENS_COLUMNS)] };
}

/** The link of the state, if this run has it, or else the explorer's own. @param {Scene} scene @returns {Link} */
export function linkOf({ state, run, kind: own }) {
  const { kind, query = -1, key = -1 } = state.link;
  const exists = kind && kind in run.kinds && query in passage(run, kind, "queries").tokens;
  return exists && key < passage(run, kind, "keys").tokens.length
    ? { kind, query, key }
    : { kind: own, query: state.query, key: state.key };
}

/** The state that selects a link. One from the followed token becomes the explorer's own selection. @param {Scene} scene @param {Link} link @returns {Partial<State>} */
export const stateForLink = ({ state, kind }, link) =>
  stackOf(link.kind) === stackOf(kind) && link.query === state.query
    ? { kind: link.kind, key: link.key, link: {} }
    : { link };

/** @param {MapScene} scene @param {Api.Route} route */
export function openRoute(scene, { kind, layer, query, key, heads }) {
  const head = { layer, head: heads[0].head, ...ONE_HEAD };
  scene.set({ ...head, ...stateForLink(scene, { kind, query, key }), part: "score", stepping: false });
}

/** A layer's attention is opened at the followed token or, in the other stack, where a route ends.
 * @param {MapScene} scene @param {Kind} kind @param {number} layer @returns {Partial<State>} */
export function atLayer(scene, kind, layer) {
  const { result, run, link } = scene;
  const elsewhere = result.routes.find((route) => stackOf(route.kind) === stackOf(kind))?.query;
  const query =
    stackOf(kind) === result.stack ? result.query : (elsewhere ?? tokensOf(run, stackOf(kind)).length - 1);
  const key = kind === link.kind && query === link.query ? link.key : -1;
  return { layer, ...stateForLink(scene, { kind, query, key }) };
}

/** @param {Scene} scene @param {Kind} stack @param {number} query */
export function follow({ set, kind }, stack, query) {
  set({
    kind: stackOf(kind) === stack ? kind : stack,
    query,
    key: -1,
    link: {},
    rows: [],
    cols: [],
    stepping: false,
  });
}

/** One step up or down: the embedding, each block in turn, and the output. @param {MapScene} scene @param {number} by */
export function step(scene, by) {
  const { state, run, result, link } = scene;
  /** @type {Kind[]} */
  const stacks =
    result.stack === "decoder" && "encoder" in run.kinds ? ["encoder", "decoder"] : [result.stack];
  const steps = stacks.flatMap((stack) => {
    const layers = attendingLayers(run, stack);
    return [
      { stack, layer: layers[0], part: "embedding" },
      ...layers.map((layer) => ({ stack, layer, part: "block" })),
    ];
  });
  const now = steps.findIndex(
    ({ stack, layer, part }) => stack === stackOf(link.kind) && layer === state.layer && part === state.part,
  );
  const at = state.stepping ? now + by : by > 0 ? 0 : steps.length - 1;
  if (at >= steps.length) return scene.set({ part: "output", link: {}, stepping: false });
  const { stack, layer, part } = steps[Math.max(0, at)];
  scene.set({ ...atLayer(scene, stack, layer), part, stepping: true }, { replace: state.stepping });
}
