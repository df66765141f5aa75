// Four masks over scores that are all equal, so that the mask is the only thing to be seen.

import { outline } from "headscope/charts/heatmap.js";
import { grid } from "headscope/learn/chart.js";
import { slider, sliding, textFields, whenLoaded } from "headscope/learn/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, percent, plural } from "headscope/ui/format.js";
import { html } from "lit-html";

export const defaults = { text: "", query: 3, reach: 1, padding: 2 };
const MOST = 16;

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { state, theme } = page;
  const typed = state.text.split(/\s+/).filter(Boolean);
  const words = typed.length ? typed.slice(0, MOST) : ["…"];
  const query = clamp(state.query, words.length - 1);
  /** @param {string} title @param {string[]} tokens @param {(query: number, key: number) => boolean} allows */
  const panel = (title, tokens, allows) => {
    const mask = tokens.map((_, row) => tokens.map((_, key) => allows(row, key)));
    const zeros = tokens.map(() => [0]);
    /** @type {Answer<HeadSteps>} */
    const answer = page.use("worked/dot-product", { q: zeros, k: zeros, v: zeros, mask });
    const seen = mask[query].filter(Boolean).length;
    return html`<div><h4>${title}</h4>${whenLoaded(page, answer, ({ weights }) => {
      const z = weights.map((row, at) => row.map((weight, key) => (mask[at][key] ? weight : null)));
      const spec = { z, x: tokens, y: tokens, xTitle: "Key", yTitle: "Query", top: 0.6, most: 200 };
      return html`<p>“${words[query]}” sees <b>${plural(seen, "word")}</b>, at ${percent(Math.max(...weights[query]))} each.</p>
        ${grid(theme, title, spec, [outline([0, tokens.length - 1], [query, query], theme.q)])}`;
    })}</div>`;
  };
  const padded = [...words, ...Array(clamp(state.padding, 4)).fill("[PAD]")];
  return html`${textFields(page, { text: "Text" }, page.set)}
    <div class="toolbar">
      ${slider("Query", query, { max: words.length - 1, shown: words[query] }, sliding(page, "query"))}
      ${slider("Padding", state.padding, { max: 4 }, sliding(page, "padding"))}
      ${slider("Window's reach", state.reach, { max: 5 }, sliding(page, "reach"))}
    </div>
    <div class="panels four">
      ${panel("No mask", words, () => true)}
      ${panel("Causal", words, (row, key) => key <= row)}
      ${panel("Padding", padded, (_, key) => key < words.length)}
      ${panel("Sliding window", words, (row, key) => Math.abs(row - key) <= state.reach)}
    </div>
    ${caption(["Every score is 0 here, so only the mask shapes the weights. Hatched cells are blocked.", typed.length > MOST && `The first ${MOST} words are shown.`])}`;
}
