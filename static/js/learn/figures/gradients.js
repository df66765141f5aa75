import { lineChart } from "headscope/learn/chart.js";
import { slider, sliding, whenLoaded } from "headscope/learn/controls.js";
import { checkbox, segmented } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { number, range } from "headscope/ui/format.js";
import { html } from "lit-html";

export const defaults = { layers: 16, norm: "off", residuals: false };

const NORMS = { off: "No norm", before: "Norm before", after: "Norm after" };

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { layers, norm, residuals } = page.state;
  /** @type {Answer<Api.Gradients>[]} */
  const [usual, mine] = [{ layers, norm: "before", residuals: true }, page.state].map((body) =>
    page.use("worked/gradients", body),
  );
  /** @param {string} name @param {number[]} y */
  const line = (name, y = []) => ({ name, x: range(y.length), y });
  return html`<div class="toolbar">
      ${checkbox("Residuals", residuals, (residuals) => page.set({ residuals }))}
      ${segmented("Norm", norm, NORMS, (norm) => page.set({ norm }))}
      ${slider("Blocks", layers, { min: 2, max: 32 }, sliding(page, "layers"))}
    </div>
    ${whenLoaded(page, mine, ({ gradients }) => {
      const lines = [
        line("Your stack", gradients),
        line("Residuals, norm before", usual.value?.gradients ?? []),
      ];
      const [ratio, power] = String(
        Number((gradients[0] / gradients[gradients.length - 1]).toPrecision(2)),
      ).split("e");
      return html`${lineChart(page.theme, lines, { x: "Block, counted from the input", y: "Gradient that reaches it", yAxis: { type: "log" } })}
        <p class="verdict-line">The first block gets <b>${ratio}${power && html` × 10<sup>${number(Number(power), 0)}</sup>`}</b> times the gradient of the last.</p>`;
    })}
    ${caption(["One backward pass through our encoder with fresh, untrained weights."])}`;
}
