// One sentence in two orders, with the model's positions on or off.

import { PUBLISHED } from "headscope/core/published.js";
import { cellsOf } from "headscope/explorer/scene.js";
import { whenLoaded } from "headscope/learn/controls.js";
import { scenesOf, staticHeatmap } from "headscope/learn/scenes.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { segmented } from "headscope/ui/controls.js";
import { largest, number } from "headscope/ui/format.js";
import { html } from "lit-html";

/** The model must read each word as one token, and add none. */
export const defaults = {
  model: "",
  text: "",
  layer: 0,
  head: 0,
  order: /** @type {number[]} */ ([]),
  positions: "on",
};

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { model, text, layer, head, order, positions } = page.state;
  const words = text.split(" ");
  /** @type {Edit[]} */
  const edits = positions === "on" ? [] : [{ type: "positions_off" }];
  const texts = [text, order.map((at) => words[at]).join(" ")];
  const answer = scenesOf(
    page,
    texts.map((text) => ({ model, text, layer, head, edits })),
  );
  const shuffle = () => {
    // A published course goes round a few orders, which are computed ahead.
    const sortKeys = words.map((_, at) =>
      PUBLISHED ? (5 * order.indexOf(at) + 3) % words.length : Math.random(),
    );
    page.set({ order: order.toSorted((a, b) => sortKeys[a] - sortKeys[b]) });
  };
  return html`<div class="toolbar">
      ${segmented("Positions", positions, { on: "Positions on", off: "Positions off" }, (positions) => page.set({ positions }))}
      <button @click=${shuffle}>Shuffle the words</button>
    </div>
    ${whenLoaded(page, answer, (scenes) => {
      const [first, second] = scenes.map(({ map }) => cellsOf(map));
      const gaps = order.flatMap((query, i) =>
        order.map((key, j) => Number(first[query]?.[key]) - Number(second[i]?.[j])),
      );
      return html`<div class="panels">${scenes.map(
        (scene) =>
          html`<div><h4>${scene.state.text}</h4>${staticHeatmap(scene)}<p class="caption">What “it” stands for</p>${conclusion(scene.run.prediction)}</div>`,
      )}</div>
        <p class="verdict-line">Word for word, the two maps differ by at most <b>${answer.pending ? "…" : number(largest(gaps), 3)}</b>.</p>`;
    })}`;
}
