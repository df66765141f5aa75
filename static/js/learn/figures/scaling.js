import { nextSeed } from "headscope/core/published.js";
import { lineChart } from "headscope/learn/chart.js";
import { slider, sliding, whenLoaded } from "headscope/learn/controls.js";
import { bars } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, number, percent } from "headscope/ui/format.js";
import { html } from "lit-html";

export const defaults = { power: 6, seed: 0 };

/** @typedef {FigurePage<typeof defaults, {plot?: "variance" | "gradient"}>} Props */

const TITLES = { variance: "Variance of the scores", gradient: "Gradient through the softmax" };

/** @param {Props} page */
export function view(page) {
  /** @type {Answer<Api.Scaling>} */
  const answer = page.use("worked/scaling", { seed: page.state.seed }, "scaling");
  return whenLoaded(page, answer, (result) => {
    const { widths, samples, scaled, unscaled } = result;
    const at = clamp(page.state.power, widths.length - 1);
    return html`<div class="toolbar">
        ${slider("Width of a key, dₖ", at, { max: widths.length - 1, shown: widths[at] }, sliding(page, "power"))}
        <span class="spacer"></span><button @click=${() => page.set({ seed: nextSeed(page.state.seed) })}>Draw new vectors</button>
      </div>
      ${page.options.plot ? chart(page, page.options.plot, result, at) : html`<div class="panels">${row("As they are", unscaled, at)}${row("Divided by √dₖ", scaled, at)}</div>`}
      ${caption([`Measured on ${samples} rows of random queries and keys; no model is involved.`, !page.options.plot && "The bars are the median row."])}`;
  });
}

/** @param {string} title @param {Api.Softmaxes} softmaxes @param {number} at */
const row = (title, { example, variance, top_weight, gradient }, at) =>
  html`<div><h4>${title}</h4>
    ${bars(example[at].map((probability, id) => ({ id, probability, label: `Key ${id}`, text: "" })))}
    <dl class="stats">
      <div><dt>Variance</dt><dd>${number(variance[at], 1)}</dd></div>
      <div><dt>Mean top weight</dt><dd>${percent(top_weight[at])}</dd></div>
      <div><dt>Gradient</dt><dd>${gradient[at].toPrecision(2)}</dd></div>
    </dl></div>`;

/** @param {Props} page @param {keyof typeof TITLES} name @param {Api.Scaling} result @param {number} at */
const chart = ({ theme }, name, { widths, scaled, unscaled }, at) =>
  lineChart(
    theme,
    [
      { name: "Divided by √dₖ", x: widths, y: scaled[name] },
      { name: "As they are", x: widths, y: unscaled[name] },
    ],
    {
      x: "Width of a key",
      y: TITLES[name],
      xAxis: { type: "log", tickvals: widths },
      yAxis: { type: "log", dtick: 1 },
      at: widths[at],
    },
  );
