// The pictures of a training run. Each takes frames as the API sends them, so any page can draw them.

import { heatmap } from "headscope/charts/heatmap.js";
import { axis, frame, headroom, plain } from "headscope/charts/plot.js";

/** @typedef {{step?: number, legend?: boolean}} Options `step` is the moment to show; by default the newest. */

const COLOURS = /** @type {const} */ (["accent", "q", "k", "v"]);
const SYMBOLS = ["circle", "square", "diamond", "triangle-up"];
const SHARE = { range: [-0.03, 1.05], tickformat: ".0%", dtick: 0.25 };

export const MOST_CURVES = COLOURS.length;

/** @param {Theme} theme @param {number} colour */
export const colourOf = (theme, colour) => theme[COLOURS[colour % MOST_CURVES]];

/** The last frame up to a step. @param {TrainingFrame[]} frames @param {number} [step] */
export const frameAt = (frames, step = -1) => frames.findLast((each) => step < 0 || each.step <= step);

/**
 * @param {Curve[]} curves
 * @param {(curve: Curve) => Json[]} lines A curve's traces; the first stands for it in the legend.
 * @param {[string, Json?]} x
 * @param {[string, Json?]} y
 * @param {Options} options
 * @returns {Draw}
 */
const chart =
  (curves, lines, x, y, { step = -1, legend = true }) =>
  (_width, theme, title) => ({
    data: curves.flatMap((curve, place) => {
      const { colour = place, label } = curve;
      const color = colourOf(theme, colour);
      return lines(curve).map(({ line, ...trace }, index) => ({
        type: "scatter",
        mode: "lines",
        name: plain(label),
        showlegend: index === 0,
        line: { color, width: 2, .../** @type {Json} */ (line) },
        marker: { color, size: 6, symbol: SYMBOLS[colour % MOST_CURVES] },
        ...trace,
      }));
    }),
    layout: {
      ...frame(theme, title),
      height: headroom(title) + (legend ? 250 : 176),
      margin: { l: 56, r: 12, t: headroom(title) + (legend ? 38 : 8), b: 42 },
      showlegend: legend,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: axis(theme, ...x),
      yaxis: axis(theme, ...y),
      shapes:
        step < 0
          ? []
          : [
              {
                type: "line",
                x0: step,
                x1: step,
                yref: "paper",
                y0: 0,
                y1: 1,
                line: { color: theme.muted, width: 1 },
              },
            ],
    },
  });

/** @param {Curve} curve @param {"loss" | "held_out_loss" | "accuracy"} measure @param {string} value */
const overSteps = ({ frames }, measure, value) => ({
  x: frames.map(({ step }) => step),
  y: frames.map((each) => each[measure]),
  hovertemplate: `Step %{x}: <b>${value}</b><extra></extra>`,
});

/** Solid in training, dotted on held-out examples. @param {Curve[]} curves @param {Options} [options] */
export const lossChart = (curves, options = {}) =>
  chart(
    curves,
    (curve) => [
      overSteps(curve, "loss", "%{y:.3g}"),
      { ...overSteps(curve, "held_out_loss", "%{y:.3g} held out"), line: { dash: "dot", width: 1.5 } },
    ],
    ["Step", { rangemode: "tozero" }],
    ["Loss", { rangemode: "tozero" }],
    options,
  );

/** @param {Curve[]} curves @param {Options} [options] */
export const accuracyChart = (curves, options = {}) =>
  chart(
    curves,
    (curve) => [overSteps(curve, "accuracy", "%{y:.1%}")],
    ["Step", { rangemode: "tozero" }],
    ["Held-out accuracy", SHARE],
    options,
  );

/** @param {Curve[]} curves @param {Options} [options] */
export const lengthChart = (curves, { step, legend } = {}) =>
  chart(
    curves,
    ({ frames }) => {
      const points = frameAt(frames, step)?.by_length ?? [];
      const [x, y] = [0, 1].map((side) => points.map((point) => point[side]));
      return [{ x, y, mode: "lines+markers", hovertemplate: "Length %{x}: <b>%{y:.1%}</b><extra></extra>" }];
    },
    ["Length of the input", { tickformat: "d" }],
    ["Held-out accuracy", SHARE],
    { legend },
  );

/**
 * One head, or for -1 the mean of the layer. The scale is fixed, so that a pattern is seen to sharpen.
 * @param {FrameMaps} maps
 * @param {number} layer
 * @param {number} head
 */
export function attentionChart({ queries, keys, weights }, layer, head) {
  const heads = head < 0 ? weights[layer] : [weights[layer][head]];
  /** @param {number} query @param {number} key */
  const mean = (query, key) => heads.reduce((sum, each) => sum + (each[query][key] ?? 0), 0) / heads.length;
  return heatmap({
    z: heads[0].map((row, query) => row.map((cell, key) => (cell === null ? null : mean(query, key)))),
    x: keys,
    y: queries,
    xTitle: "Key (to)",
    yTitle: queries[0].includes(" ▸ ") ? "Query: reads ▸ writes" : "Query (from)",
    top: 1,
    scaleTitle: "Attention",
    hover: "%{y} → %{x}: <b>%{z:.3f}</b>",
    most: 360,
  });
}
