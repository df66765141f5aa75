import { heatmap } from "headscope/charts/heatmap.js";
import { axis, frame, plot } from "headscope/charts/plot.js";

/** @typedef {{name?: string, x: number[], y: number[]}} Line */

/** Lines differ in dash as well as in colour. */
const STYLES = /** @type {const} */ ([
  ["accent", "solid"],
  ["muted", "dot"],
]);

/** @param {Theme} theme @param {string} label @param {import("headscope/charts/heatmap.js").Heatmap} spec @param {Json[]} [shapes] */
export const grid = (theme, label, spec, shapes) => plot(theme, label, heatmap(spec), shapes);

/**
 * @param {Theme} theme
 * @param {Line[]} lines
 * @param {{x: string, y: string, xAxis?: Json, yAxis?: Json, at?: number, height?: number}} options `at` marks an x.
 */
export function lineChart(theme, lines, { x, y, xAxis, yAxis, at, height = 280 }) {
  const data = lines.map((line, index) => ({
    ...line,
    mode: line.x.length > 32 ? "lines" : "lines+markers",
    line: { color: theme[STYLES[index][0]], dash: STYLES[index][1], width: 2.2 },
    marker: { size: 5 },
    hovertemplate: "%{x}: <b>%{y:.3~g}</b><extra></extra>",
  }));
  const mark = {
    type: "line",
    x0: at,
    x1: at,
    y0: 0,
    y1: 1,
    yref: "paper",
    line: { color: theme.ink, width: 1 },
  };
  const layout = {
    ...frame(theme),
    height,
    showlegend: lines.length > 1,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    margin: { l: 52, r: 12, t: 10, b: 44 },
    xaxis: axis(theme, x, xAxis),
    yaxis: axis(theme, y, { automargin: true, exponentformat: "power", ...yAxis }),
    shapes: at === undefined ? [] : [mark],
  };
  return plot(theme, `${y} against: ${x}`, () => ({ data, layout }));
}
