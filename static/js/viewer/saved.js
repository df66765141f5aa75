// In a saved file, requests are looked up among the answers that it carries.

import { ApiError, decode } from "headscope/core/api.js";
import { inflate } from "headscope/core/inflate.js";
import { range } from "headscope/ui/format.js";

const IGNORED = ["model", "text", "size", "format"];

const leftOut = () =>
  new ApiError("This saved file leaves that out. Open the text in Headscope to see it.", "bad_input");

/** @param {Record<string, string>} answers Deflated, in base64. */
export function askFile(answers) {
  /** @param {string} path @param {Json} body @returns {Promise<unknown>} */
  async function ask(path, body) {
    if (path === "heads" && body.key) return scoreLink(body);
    const fields = Object.entries(body).filter(([name]) => !IGNORED.includes(name));
    const found = answers[JSON.stringify([path, fields.sort(([a], [b]) => (a < b ? -1 : 1))])];
    if (!found) throw leftOut();
    const bytes = new Blob([Uint8Array.from(atob(found), (character) => character.charCodeAt(0))]);
    return decode(await inflate(bytes), body.format);
  }

  /** Every pair of tokens would be too many answers, but each is a few cells of the saved heads. @param {Json} body */
  async function scoreLink({ kind, query, key, weighting }) {
    const [queries, keys] = /** @type {number[][]} */ ([query, key]);
    const { layers, heads } = /** @type {Run} */ (await ask("run", {})).kinds[/** @type {Kind} */ (kind)];
    /** @param {number} layer @param {number} head */
    const score = async (layer, head) => {
      const { weights, pooled } = /** @type {AttentionMap} */ (
        await ask("attention", {
          kind,
          layer,
          head,
          ...(weighting ? { weighting } : {}),
          format: "safetensors",
        })
      );
      if (pooled[0] > 1) throw leftOut();
      const cells = queries.flatMap((row) => keys.map((col) => weights.data[row * weights.shape[1] + col]));
      return cells.reduce((sum, cell) => sum + cell) / queries.length;
    };
    return {
      scores: await Promise.all(
        range(layers).map((layer) => Promise.all(range(heads).map((head) => score(layer, head)))),
      ),
    };
  }
  return ask;
}
