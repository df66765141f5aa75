// From the state and a run to the selection that all views share.

import { inputOf, zoomedMapBody } from "headscope/explorer/state.js";
import { clamp, count, range, shorten } from "headscope/ui/format.js";

/** Cells on a side; a longer text is pooled until it is zoomed. */
export const MAP_SIZE = 256;

/** @param {Run} run @param {string} kind @param {"queries" | "keys"} axis */
export function passage(run, kind, axis) {
  const regrouped = kind === "decoder" && run[`decoder_${axis}`];
  if (regrouped) return regrouped;
  if (kind === "encoder" && run.patches) return { tokens: run.patches, words: run.patches };
  return axis === "queries" && kind !== "encoder" && run.output_tokens && run.output_words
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
  const state = clampToRun(context.state, known);
  /** @type {Answer<AttentionMap>} */
  const map = context.use("attention", { ...zoomedMapBody(state), size: MAP_SIZE, format: "safetensors" });
  if (!run.value) return { run, state };
  if (!map.value) return { run, state, error: map.error };

  const kind = /** @type {Kind} */ (state.kind);
  const [from, to] = [passage(run.value, kind, "queries"), passage(run.value, kind, "keys")];
  const byWord = state.level === "word";
  const scene = {
    ...context,
    /** A pick in cross-attention stays there, even if the tab chose that kind. @type {Context["set"]} */
    set: (changes, options) => context.set(kind === "cross" ? { kind, ...changes } : changes, options),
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
function clampToRun(state, run) {
  // The Model tab opens on an output token, whose routes run through both stacks.
  const followsOutput = state.tab === "model" && state.query < 0 && "cross" in run.kinds;
  const usual = followsOutput ? "cross" : Object.keys(run.kinds)[0];
  const kind = /** @type {Kind} */ (Object.hasOwn(run.kinds, state.kind) ? state.kind : usual);
  const attending = attendingLayers(run, kind);
  const layer = attending.findLast((layer) => layer <= state.layer) ?? attending[0];
  const [from, to] = [passage(run, kind, "queries"), passage(run, kind, "keys")];
  const units = state.level === "word" ? "words" : "tokens";
  /** @param {number[]} span @param {Token[]} all */
  const inside = (span, all) => (span[0] >= 0 && span[0] < span[1] && span[1] <= all.length ? span : []);
  return {
    ...state,
    kind,
    level: kind === "encoder" && run.patches ? "token" : state.level,
    layer,
    head: clamp(state.head, headsIn(run, kind, layer) - 1),
    heads: state.heads.filter(
      (pair) => pair?.[0] < run.kinds[kind].layers && pair[1] < headsIn(run, kind, pair[0]),
    ),
    query: state.query in from.tokens ? state.query : firstQuery(run, kind, from.tokens),
    key: state.key in to.tokens ? state.key : -1,
    rival_key: state.rival_key in to.tokens ? state.rival_key : -1,
    rows: inside(state.rows, from[units]),
    cols: inside(state.cols, to[units]),
    rollout: state.rollout && kind !== "cross",
    combine:
      state.combine === "alignment" && !(run.reads === "audio" && kind === "cross") ? "mean" : state.combine,
    weighting: run.editable ? state.weighting : "attention",
  };
}

/** A hybrid model has layers without attention, which keep their numbers. @param {Run} run @param {Kind} kind */
export const attendingLayers = ({ kinds }, kind) =>
  range(kinds[kind].layers).filter((layer) => !kinds[kind].without_attention.includes(layer));

/** @param {Run} run @param {Kind} kind @param {number} layer */
export const headsIn = ({ kinds }, kind, layer) => kinds[kind].heads_by_layer[layer] ?? kinds[kind].heads;

/** The row most likely to be of interest. @param {Run} run @param {Kind} kind @param {Token[]} tokens */
function firstQuery(run, kind, tokens) {
  const { task, slots } = run.prediction;
  if (run.reads.startsWith("image") && kind === "encoder") {
    // Without a class token, a patch near the middle.
    const side = Math.round(Math.sqrt(tokens.length));
    return tokens[0].special ? 0 : Math.min(tokens.length - 1, (tokens.length + side) >> 1);
  }
  if (task === "score") return run.architecture === "encoder" ? 0 : tokens.length - 1;
  if (task === "tags")
    return (
      slots.find(
        ({ position, candidates }) => !tokens[position].special && !"O∅␣".includes(candidates[0].label),
      )?.position ?? 0
    );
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

/** A token or word as the query of a link: a row that writes a whole word goes by that word. @param {Scene} scene @param {number} unit */
export function queryName({ queries, kind, state }, unit) {
  const { label, predicts } = queries[unit];
  return predicts && (kind === "cross" || state.level === "word") ? predicts : label;
}

/** The selected link in words, if a key is chosen. @param {Scene} scene */
export const linkName = (scene) =>
  scene.key >= 0 &&
  [queryName(scene, scene.query), scene.keys[scene.key].label].map((name) => shorten(name, 12)).join(" → ");

/** Whether the map has a row and a column to draw. @param {AttentionMap} map */
export const isDrawable = (map) => !map.weights.shape.includes(0);

/** The description of a view of the scene's map. @param {Scene} scene @param {Json} more @param {Shown["picture"]} picture @returns {Shown | undefined} */
export function shownMap({ state, map }, more, picture) {
  const pooled = map.pooled.some((size) => size > 1);
  const body = { ...zoomedMapBody(state), ...(pooled && { size: MAP_SIZE }), ...more };
  return isDrawable(map)
    ? { path: "attention", body, field: "weights", labels: map.labels, pooled, picture }
    : undefined;
}

/** What the picture leaves out beyond the server's notes. @param {Scene} scene */
export function zoomNote({ state, queries, keys }) {
  /** @param {number[]} span @param {Token[]} all @param {string} name */
  const part = (span, all, name) =>
    span.length ? [`${name} ${span[0]}–${span[1] - 1} of ${count(all.length)}`] : [];
  const parts = [...part(state.rows, queries, "queries"), ...part(state.cols, keys, "keys")];
  return parts.length > 0 && `Zoomed to ${parts.join(" and ")}.`;
}

/** @param {Catalogue} catalogue @param {string} name */
export const listingOf = (catalogue, name) =>
  catalogue.models.find((model) => model.name === name || model.name.split("/")[1] === name);

/** @param {Catalogue} catalogue @param {string} name */
export const modelTitle = (catalogue, name) => listingOf(catalogue, name)?.title ?? name;
