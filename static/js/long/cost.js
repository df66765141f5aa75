import { axis, frame, plot } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { measureForm } from "headscope/long/measure.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { html, nothing } from "lit-html";

const costCharts = memo((/** @type {Api.Timing[]} */ lengths) => {
  /** @param {string} unit @param {number} scale @param {[keyof Api.Timing, string][]} parts The linear one, then the quadratic. @returns {Draw} */
  const chart = (unit, scale, parts) => (_width, theme) => ({
    data: parts.map(([field, name], index) => ({
      name,
      mode: "lines+markers",
      x: lengths.map(({ tokens }) => tokens),
      y: lengths.map((cost) => cost[field] / scale),
      line: index ? { color: theme.accent, width: 2.5 } : { color: theme.muted, width: 2, dash: "dot" },
      hovertemplate: `%{x} tokens: <b>%{y:,.3~r}</b> ${unit.toLowerCase()}<extra></extra>`,
    })),
    layout: {
      ...frame(theme),
      ...{
        showlegend: true,
        legend: { x: 0, y: 1, yanchor: "bottom" },
        height: 360,
        margin: { l: 56, r: 12, t: 54, b: 46 },
      },
      xaxis: axis(theme, "Tokens", { rangemode: "tozero" }),
      yaxis: axis(theme, unit, { rangemode: "tozero" }),
    },
  });
  return [
    chart("Seconds", 1, [
      ["other_seconds", "Everything else (linear)"],
      ["attention_seconds", "Attention (quadratic)"],
    ]),
    chart("Megabytes", 1e6, [
      ["trace_bytes", "Queries, keys and values (linear)"],
      ["weights_bytes", "All weights, if kept (quadratic)"],
    ]),
  ];
});

/** @param {LongScene} scene */
export function costView(scene) {
  const { model, text, chat, truncate, measuring } = scene.state;
  /** @type {Answer<Api.Costs> | undefined} */
  const answer = measuring === "cost" ? scene.use("long/cost", { model, text, chat, truncate }) : undefined;
  const lengths = answer?.value?.lengths ?? /** @type {Api.Timing[]} */ (answer?.partials ?? []);
  return html`<p class="lead">What does length cost? Growing parts of the document are run and timed on this server.</p>
    ${measureForm(scene, answer, () => ({ measuring: "cost" }), nothing)}
    ${problem(answer?.error)}
    ${
      lengths.length
        ? html`<div class="pair">${costCharts(lengths).map((draw) =>
            plot(scene.theme, "Cost by length", draw),
          )}</div>
          ${caption(["Times and the linear memory are measured. The weights' size is calculated, since they are never all held."])}`
        : nothing
    }`;
}
