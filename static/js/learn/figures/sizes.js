// The rule of thumb for a block's parameters, beside a real model's count.

import { modelTitle } from "headscope/explorer/scene.js";
import { choices, whenLoaded } from "headscope/learn/controls.js";
import { count } from "headscope/ui/format.js";
import { html } from "lit-html";

export const defaults = { model: "", text: "" };

/** @param {FigurePage<typeof defaults, {choices: Choices}>} page */
export function view(page) {
  /** @type {Answer<Anatomy>} */
  const answer = page.use("worked/anatomy", page.state);
  return html`<div class="toolbar">${choices(page)}</div>${whenLoaded(
    page,
    answer,
    ({ width, vocabulary, parameters, stacks }) => {
      const [{ tokens, heads, layers, matrices, small }] = stacks;
      /** @type {Answer<Api.Sizes>} */
      const rule = page.use("worked/dimensions", { tokens, width, heads, layers, vocabulary });
      /** @param {string} title @param {number} expected @param {number} [counted] */
      const row = (title, expected, counted) =>
        html`<tr><th scope="row">${title}</th><td>${count(expected)}</td><td class="strong">${counted === undefined ? "" : count(counted)}</td></tr>`;
      return whenLoaded(
        page,
        rule,
        (sizes) => html`<table class="numbers counts">
        <thead><tr><th scope="col">D = ${width}</th><th scope="col">By the rule</th><th scope="col">Counted in ${modelTitle(page.catalogue, page.state.model)}</th></tr></thead>
        <tbody>
          ${row("Attention, 4D²", sizes.attention)}${row("Feed-forward, 8D²", sizes.feed_forward)}
          ${row("A block's matrices", sizes.attention + sizes.feed_forward, matrices)}${row("Its biases and norms", sizes.small, small)}
          ${row(`${layers} blocks and ${count(vocabulary)} embeddings`, sizes.total, parameters)}
        </tbody></table>`,
      );
    },
  )}`;
}
