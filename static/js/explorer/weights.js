// One whole row of attention (`outward`, from a query) or one whole column (to a key).

import { cellOf } from "headscope/explorer/scene.js";
import { mapBody } from "headscope/explorer/state.js";

/** @typedef {(number | null | undefined)[]} Weights By unit: null where blocked, undefined where hidden. */

/** The request for one whole row or column. @param {Scene} scene @param {boolean} outward @param {number} unit @returns {Json} */
export function sliceBody({ state }, outward, unit) {
  const hide = state.hide.filter((name) => !outward || name !== "special_rows");
  return { ...mapBody({ ...state, hide }), [outward ? "rows" : "cols"]: [unit, unit + 1] };
}

/** Fetches it, since the scene's own map may be pooled or zoomed. @param {Scene} scene @param {boolean} outward @param {number} unit */
export const askSlice = (scene, outward, unit) =>
  /** @type {Answer<AttentionMap>} */ (
    scene.use("attention", { ...sliceBody(scene, outward, unit), format: "safetensors" })
  ).value;

/** @param {AttentionMap} map @param {boolean} outward @param {number} unit */
export function weightsOf({ weights, mask, query_spans, key_spans }, outward, unit) {
  const cell = cellOf(outward ? query_spans : key_spans, unit);
  const cols = weights.shape[1];
  /** @type {Weights} */
  const found = [];
  if (cell < 0) return found;
  const spans = (outward ? key_spans : query_spans).data;
  for (let index = 0; index < spans.length / 2; index++) {
    const at = outward ? cell * cols + index : index * cols + cell;
    found[spans[2 * index]] = mask.data[at] ? weights.data[at] : null;
  }
  return found;
}
