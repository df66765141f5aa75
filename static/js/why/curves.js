// The outcome as sources are deleted: by their scores, by attention, and by chance.

import { axis, frame, plot } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { setOpened } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { html } from "lit-html";

const AUTOMATIC_TOKENS = 600; // the curves take twenty runs or more, so on a longer input they need a click
const LINES = /** @type {const} */ ([
  ["given", "By score", "accent", "solid"],
  ["attention", "By attention", "q", "dash"],
  ["chance", "By chance", "muted", "dot"],
]);

const chart = memo(
  /** @param {Api.Curves} curves @returns {Draw} */
  (curves) => (_width, theme) => {
    const shares = curves.measure === "probability";
    const tickformat = shares ? (curves.given[0] < 0.01 ? ".0e" : ".0%") : "";
    return {
      data: LINES.map(([field, name, colour, dash]) => ({
        ...{ name, x: curves.counts, y: curves[field], mode: "lines+markers", cliponaxis: false },
        line: { color: theme[colour], dash, width: 2.2 },
        hovertemplate: `${name}, %{x} deleted: <b>%{y:.3~g}</b><extra></extra>`,
      })),
      layout: {
        ...frame(theme),
        ...{ height: 230, showlegend: true, margin: { l: 52, r: 12, t: 30, b: 42 } },
        legend: { orientation: "h", x: 0, y: 1.04, yanchor: "bottom", font: { size: 11 }, itemwidth: 30 },
        xaxis: axis(theme, "Sources deleted", { tickvals: curves.counts }),
        yaxis: axis(theme, shares ? "Probability" : "Outcome", { tickformat, rangemode: "tozero" }),
      },
    };
  },
);

/** @param {Pick<Page<never>, "use" | "setTransient" | "transient" | "theme">} page @param {Json} body @param {Api.Attribution} result @param {number} tokens */
export function curvesView(page, body, { order }, tokens) {
  const { use, transient, theme } = page;
  const ask = () => setOpened(page, "curves", true);
  if (tokens > AUTOMATIC_TOKENS && !transient.opened.curves)
    return html`<p><button type="button" @click=${ask}>Compare with attention and chance</button></p>`;
  return whenReady(
    /** @type {Answer<Api.Curves>} */ (use("curves", { ...body, order })),
    (curves) =>
      html`${plot(theme, "The outcome as sources are deleted", chart(curves))}
      ${caption(["The model is run again at each point. The better a ranking, the sooner its line falls."])}`,
  );
}
