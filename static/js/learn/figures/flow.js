// A text's matrix after each part of the built-in encoder.

import { grid } from "headscope/learn/chart.js";
import { slider, sliding, textFields, whenLoaded } from "headscope/learn/controls.js";
import { clamp, largest } from "headscope/ui/format.js";
import { html } from "lit-html";

export const defaults = { model: "", text: "", stage: 0 };

const PARTS = {
  embedding: ["Embedding", "One row for each token, looked up in a table. Equal words have equal rows."],
  position: ["Plus position", "Each row has had its position added, so equal words now differ."],
  norm: ["Layer norm", "Each row is brought to a standard scale, by itself."],
  attention: ["Attention", "What each token gathered from the others. Only here do the rows mix."],
  residual: ["Residual sum", "The sublayer's output, added to what went into it."],
  inner: ["Feed-forward, inside", "Each row is widened four times, and its negative numbers become 0."],
  feed_forward: ["Feed-forward", "Narrowed again, so that it can be added to the rest."],
};

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { model, text, stage } = page.state;
  /** @type {Answer<Api.Flow>} */
  const answer = page.use("worked/flow", { model, text }, "flow");
  return html`${textFields(page, { text: "Text" }, page.set)}${whenLoaded(
    page,
    answer,
    ({ tokens, stages }) => {
      const at = clamp(stage, stages.length - 1);
      const { part, block, values } = stages[at];
      const [title, meaning] = PARTS[part];
      return html`${slider("Stage", at, { max: stages.length - 1, shown: `${block === null ? "" : `Block ${block}: `}${title}` }, sliding(page, "stage"))}
      <p class="verdict-line"><b>${values.length} × ${values[0].length}.</b> ${meaning}</p>
      ${grid(page.theme, title, {
        ...{
          z: values,
          x: values[0].map((_, index) => `${index}`),
          y: tokens,
          top: largest(values.flat()) || 1,
        },
        ...{
          xTitle: "Dimension",
          yTitle: "Token",
          xRole: "muted",
          yRole: "muted",
          diverging: true,
          wide: true,
        },
        ...{ most: 260, scaleTitle: "Value", numbers: true, hover: "%{y}, dimension %{x}: <b>%{z:.3f}</b>" },
      })}`;
    },
  )}`;
}
