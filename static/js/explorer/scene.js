// From the state and a run to the selection that all views share.

import { frameOf, inputOf } from "headscope/explorer/state.js";
import { clamp, count, percent, shorten } from "headscope/ui/format.js";

/** Cells on a side; a longer text is pooled until it is zoomed. */
export const MAP_SIZE = 256;

/** @param {Run} run @param {string} kind @param {"queries" | "keys"} axis */
export function passage(run, kind, axis) {
  const output = axis === "queries" ? kind !== "encoder" : kind === "decoder";
  return output && run.output_tokens && run.output_words
    ? { tokens: run.output_tokens, words: run.output_words }
    : { tokens: run.tokens, words: run.words };
}

/**
 * Asks for the run and its map. A scene exists only once both have come, so tokens never meet another text's weights.
 * @param {Context} context
 * @param {Run} [earlier] With the same model, the map is asked for beside the run, not after it.
 * @returns {{run: Answer<Run>, error?: Answer<never>["error"], state?: State, scene?: Scene}}
 */
export function loadScene(context, earlier) {
  /** @type {Answer<Run>} */
  const run = context.use("run", inputOf(context.state));
  const known = run.value ?? (run.pending && earlier?.model === context.state.model && earlier);
  if (!known) return { run, error: run.error };
  const state = intoRange(context.state, known);
  /** @type {Answer<AttentionMap>} */
  const map = context.use("attention", { ...frameOf(state), size: MAP_SIZE, format: "safetensors" });
  if (!run.value) return { run, state };
  if (!map.value) return { run, state, error: map.error };

  const kind = /** @type {Kind} */ (state.kind);
  const [from, to] = [passage(run.value, kind, "queries"), passage(run.value, kind, "keys")];
  const byWord = state.level === "word";
  const scene = {
    ...context,
    state,
    wanted: state,
    run: run.value,
    map: map.value,
    kind,
    queries: byWord ? from.words : from.tokens,
    keys: byWord ? to.words : to.tokens,
    query: byWord ? from.tokens[state.query].word : state.query,
    key: byWord && state.key >= 0 ? to.tokens[state.key].word : state.key,
  };
  return { run, state, scene };
}

/** A selection made on one model or text, moved to the nearest that exists in this one. @param {State} state @param {Run} run */
function intoRange(state, run) {
  const kind = /** @type {Kind} */ (
    Object.hasOwn(run.kinds, state.kind) ? state.kind : Object.keys(run.kinds)[0]
  );
  const { layers, heads } = run.kinds[kind];
  const [from, to] = [passage(run, kind, "queries"), passage(run, kind, "keys")];
  const units = state.level === "word" ? "words" : "tokens";
  /** @param {number[]} span @param {Token[]} all */
  const inside = (span, all) => (span[0] >= 0 && span[0] < span[1] && span[1] <= all.length ? span : []);
  return {
    ...state,
    kind,
    layer: clamp(state.layer, layers - 1),
    head: clamp(state.head, heads - 1),
    heads: state.heads.filter((pair) => pair?.[0] < layers && pair[1] < heads),
    query: state.query in from.tokens ? state.query : firstQuery(run, from.tokens),
    key: state.key in to.tokens ? state.key : -1,
    rival_key: state.rival_key in to.tokens ? state.rival_key : -1,
    rows: inside(state.rows, from[units]),
    cols: inside(state.cols, to[units]),
    rollout: state.rollout && kind !== "cross",
    weighting: run.tapped ? state.weighting : "attention",
  };
}

/** The row most likely to be of interest. @param {Run} run @param {Token[]} tokens */
function firstQuery(run, tokens) {
  const { task, slots } = run.prediction;
  if (run.reads === "image") return 0;
  if (task === "class" || (task === "masked_word" && slots.length)) return slots[0].position;
  const words = tokens.filter((token) => !token.special);
  const chosen =
    tokens.findLast((token) => /^\p{L}/u.test(token.predicts ?? "")) ??
    words.find((token) => token.label === "it") ??
    words.findLast((token) => /\p{L}/u.test(token.label));
  return (chosen ?? tokens[tokens.length - 1]).index;
}

/** The token indices in a unit: a token or, at word level, a word. @param {Scene} scene @param {"queries" | "keys"} axis @param {number} unit */
export function tokensIn(scene, axis, unit) {
  if (scene.state.level !== "word") return [unit];
  const { tokens } = passage(scene.run, scene.kind, axis);
  return tokens.filter((token) => token.word === unit).map((token) => token.index);
}

/** The row or column of the map that holds a unit, or -1. @param {Tensor} spans @param {number} unit */
export function cellOf({ data }, unit) {
  for (let cell = 0; cell < data.length / 2; cell++)
    if (data[2 * cell] <= unit && unit < data[2 * cell + 1]) return cell;
  return -1;
}

/** The first unit of each row or column. @param {Tensor} spans */
export const firstUnits = ({ data }) => Array.from({ length: data.length / 2 }, (_, cell) => data[2 * cell]);

/** Weights by row, with null where the mask blocks or the diagonal is hidden. @param {AttentionMap} map */
export function cellsOf({ weights, mask }) {
  const [rows, cols] = weights.shape;
  /** @type {(number | null)[][]} */
  const cells = [];
  for (let row = 0; row < rows; row++) {
    const line = new Array(cols);
    for (let col = 0, at = row * cols; col < cols; col++, at++)
      line[col] = mask.data[at] ? weights.data[at] : null;
    cells.push(line);
  }
  return cells;
}

/** A row that writes a token says both what it read and what it wrote. @param {Token} token */
export const rowLabel = ({ label, predicts }) => (predicts ? `${label} ▸ ${predicts}` : label);

/** @param {AttentionMap} map @param {Token[]} queries @param {Token[]} keys */
export function labelsOf(map, queries, keys) {
  /** @param {Tensor} spans @param {number} pooled @param {(unit: number) => string} label */
  const along = (spans, pooled, label) =>
    firstUnits(spans).map((unit) => (pooled > 1 ? `${unit} ${shorten(label(unit), 10)}…` : label(unit)));
  return {
    rows: along(map.query_spans, map.pooled[0], (unit) => rowLabel(queries[unit])),
    cols: along(map.key_spans, map.pooled[1], (unit) => keys[unit].label),
  };
}

/** "Head 8.10", or whatever else the map shows. @param {State} state */
export function subjectOf({ layer, head, combine, heads, rollout }) {
  const how = combine === "max" ? "Maximum" : "Mean";
  if (rollout) return `Rollout to layer ${layer} (${how.toLowerCase()} of heads)`;
  if (!combine) return `Head ${layer}.${head}`;
  if (!heads.length) return `${how} of layer ${layer}`;
  return `${how} of ${heads.length > 4 ? `${heads.length} heads` : heads.map((pair) => pair.join(".")).join(", ")}`;
}

/** @param {Catalogue} catalogue @param {string} name */
export const listingOf = (catalogue, name) =>
  catalogue.models.find((model) => model.name === name || model.name.split("/")[1] === name);

/** @param {Catalogue} catalogue @param {string} name */
export const modelTitle = (catalogue, name) => listingOf(catalogue, name)?.title ?? name;

/** Everything that stands between the model's own weights and the picture. @param {Scene} scene */
export function caveatsOf({ state, map }) {
  const unit = state.level === "word" ? "words" : "tokens";
  const names = {
    special: "special tokens",
    first: `the first ${unit.slice(0, -1)}`,
    diagonal: "the diagonal",
  };
  const hidden = Object.entries(names).flatMap(([name, title]) => (state.hide.includes(name) ? [title] : []));
  const pooled = map.pooled.some((size) => size > 1);
  return [
    pooled && `Pooled: each cell covers ${map.pooled.map(count).join(" × ")} ${unit}.`,
    (pooled || state.level === "word") &&
      `Merged ${pooled ? "" : "into words: "}keys are summed and queries averaged.`,
    hidden.length > 0 &&
      `Hidden: ${hidden.join(" and ")}, holding ${percent(map.hidden_share)} of the attention.`,
    state.weighting === "value" && "Each weight is scaled by the length of its value after W_O.",
    state.rollout && "Rollout multiplies the layers' maps, residual included; it is an estimate.",
    state.edits.length > 0 && "The model is edited.",
  ].filter((sentence) => typeof sentence === "string");
}

/** The heading of an exported picture. @param {Scene} scene */
export function titleOf(scene, subject = subjectOf(scene.state), caveats = caveatsOf(scene)) {
  const kind = scene.run.architecture === "seq2seq" ? `, ${scene.kind} attention` : "";
  return [`${scene.run.model}: ${subject}${kind}`, ...caveats].join("\n");
}
