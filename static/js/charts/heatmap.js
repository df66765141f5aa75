// Every grid of numbers is drawn here. Axes are integers with labels as aliases, since a category axis
// would merge repeated tokens.

import { axisTitle, colourBar, hatching } from "headscope/charts/backdrop.js";
import { frame, headroom } from "headscope/charts/plot.js";
import { areNumbers, lettering, ticks, widest } from "headscope/charts/ticks.js";
import { range, shorten } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { svg } from "lit-html";

const BAR_WIDTH = 78;

/**
 * @typedef {object} Heatmap
 * @property {(number | null)[][]} z Null cells are hatched, so that they never pass for small values.
 * @property {string[]} x
 * @property {string[]} y
 * @property {string} xTitle
 * @property {string} yTitle
 * @property {number} top The scale runs from 0 to here or, if `diverging`, from its negative.
 * @property {string} [scaleTitle] No colour bar without it.
 * @property {boolean} [diverging]
 * @property {string} [hover] A Plotly hover template.
 * @property {boolean} [numbers] The colour bar shows plain numbers, not percentages.
 * @property {"q" | "k" | "muted"} [xRole]
 * @property {"q" | "k" | "muted"} [yRole]
 * @property {boolean} [wide] Fill the width, in place of keeping the cells square.
 * @property {number} [most] The most pixels on a side.
 * @property {boolean} [zoomable]
 * @property {boolean} [cellText] Write each value in its cell, where there is room.
 */

/** The axes of a result's grid. @param {Labels} labels @param {(number | null)[][]} cells */
export function labelled({ rows, columns, row_title, column_title }, cells, transpose = false) {
  /** @param {string} title @returns {Heatmap["xRole"]} */
  const role = (title) => (title.startsWith("Query") ? "q" : title.startsWith("Key (") ? "k" : "muted");
  const [xTitle, yTitle] = transpose ? [row_title, column_title] : [column_title, row_title];
  return {
    ...(transpose ? { z: transposed(cells), x: rows, y: columns } : { z: cells, x: columns, y: rows }),
    ...{ xTitle, yTitle, xRole: role(xTitle), yRole: role(yTitle) },
    hover: `${role(xTitle) === "q" ? "%{x} → %{y}" : "%{y} → %{x}"}: <b>%{z:.4f}</b>`,
  };
}

/** @param {Heatmap} spec @returns {Draw} */
export const heatmap = (spec) => (width, theme, title) => {
  const { z, top, diverging, wide, most = 520, xRole = "k", yRole = "q" } = spec;
  const narrow = width < 480;
  const [x, y] = [spec.x, spec.y].map((labels) =>
    labels.map((label) => shorten(label, title ? 40 : narrow ? 16 : 26)),
  );
  const worded = [x, y].filter((labels) => !areNumbers(labels));
  const { font, pitch, least } = lettering(Math.max(1, ...worded.map(({ length }) => length)), {
    file: Boolean(title),
    narrow,
  });
  /** @param {string[]} labels */
  const needs = (labels) => (least && worded.includes(labels) ? Math.min(least, labels.length * pitch) : 0);
  const [xWidth, yWidth] = [x, y].map((labels) => widest(labels, font) + (least ? 0 : 8));

  const left = yWidth + 34;
  // A file grows to fit, but on the page a colour bar beside a wide map would be cut off.
  const crowded = narrow || (!title && left + needs(x) + BAR_WIDTH > width);
  const barBelow = crowded && Boolean(spec.scaleTitle);
  const right = spec.scaleTitle && !barBelow ? BAR_WIDTH : 14;
  const room = Math.max(width - left - right, needs(x));
  const cell = Math.min(room / x.length, most / y.length, 72);
  // Cells are square, unless that would squash the short side of a long, thin map.
  /** @param {string[]} labels */
  const side = (labels) =>
    Math.max(cell * labels.length, Math.min(room, most, labels.length * 18), needs(labels));
  const plotWidth = wide ? room : side(x);
  const plotHeight = wide ? Math.max(Math.min(most, y.length * 30), needs(y)) : side(y);
  const upright = xWidth + 6 < plotWidth / x.length || areNumbers(x);
  const above = headroom(title) + (upright ? 16 : xWidth) + 34;
  const spare = (room - plotWidth) / 2;
  const [across, down] = [ticks(x, plotWidth, upright ? xWidth + 6 : pitch), ticks(y, plotHeight, pitch)];
  const axis = {
    type: "linear",
    tickfont: { size: font },
    ticks: "outside",
    ticklen: 4,
    tickcolor: theme.paper,
    ticklabeloverflow: "allow",
    showgrid: false,
    zeroline: false,
  };

  const roomy = Math.min(plotWidth / x.length, plotHeight / y.length) >= 9;
  const stops = diverging ? theme.diverging : theme.ramp;
  const cells = {
    type: "heatmap",
    z,
    zmin: diverging ? -top : 0,
    zmax: top,
    colorscale: colorscale(stops),
    xgap: title && roomy ? 0.001 : 0, // in a file, every pixel: other programs blur a picture of one pixel a cell
    hoverongaps: false,
    hovertemplate: `${spec.hover ?? "%{y} → %{x}: <b>%{z:.4f}</b>"}<extra></extra>`,
    texttemplate: spec.cellText && plotWidth / x.length > 34 ? "%{z:.2f}" : undefined,
    textfont: { size: 11 },
    showscale: false,
  };

  const box = { left: left + spare, top: above, width: plotWidth, height: plotHeight };
  const scale = { title: spec.scaleTitle ?? "", stops, low: cells.zmin, high: top, shares: !spec.numbers };
  const length = barBelow ? Math.min(220, room) : Math.max(110, Math.min(220, plotHeight));
  const place = barBelow
    ? { x: box.left + (plotWidth - length) / 2, y: above + plotHeight + 16, length, flat: true }
    : { x: box.left + plotWidth + 14, y: above, length, flat: false };
  const below = barBelow ? 66 : spec.scaleTitle ? Math.max(10, 120 - plotHeight) : 10;
  return {
    data: [cells],
    backdrop: svg`${z.some((row) => row.includes(null)) ? hatching(box, theme) : ""}
      ${axisTitle(spec.xTitle + across.note, box.left + plotWidth / 2, headroom(title) + 18, theme[xRole])}
      ${axisTitle(spec.yTitle + down.note, spare + 16, above + plotHeight / 2, theme[yRole], -90)}
      ${spec.scaleTitle ? colourBar(scale, place, theme) : ""}`,
    layout: {
      ...frame(theme, title),
      width: left + room + right,
      height: above + plotHeight + below,
      margin: { l: box.left, r: right + spare, t: above, b: below, autoexpand: false },
      shapes: roomy ? [gaps(x.length, y.length, theme)] : [],
      dragmode: spec.zoomable && matchMedia("(pointer: fine)").matches ? "zoom" : false,
      xaxis: {
        ...axis,
        ...across.axis,
        range: [-0.5, x.length - 0.5],
        side: "top",
        tickangle: upright ? 0 : -90,
      },
      yaxis: {
        ...axis,
        ...down.axis,
        range: [y.length - 0.5, -0.5],
      },
    },
  };
};

/** Lines between the cells. With gaps of its own, Plotly would paint and encode every pixel, not every cell.
 * @param {number} across @param {number} down @param {Theme} theme */
const gaps = (across, down, theme) => ({
  type: "path",
  path:
    [
      ...range(across - 1).map((column) => `M${column + 0.5},-0.5L${column + 0.5},${down - 0.5}`),
      ...range(down - 1).map((row) => `M-0.5,${row + 0.5}L${across - 0.5},${row + 0.5}`),
    ].join("") || "M0,0",
  line: { color: theme.paper, width: 1 },
});

/** An outline around cells. @param {number[]} x First and last. @param {number[]} y @param {string} color */
export const outline = (x, y, color, margin = 0.5) => ({
  type: "rect",
  x0: x[0] - margin,
  x1: x[1] + margin,
  y0: y[0] - margin,
  y1: y[1] + margin,
  line: { color, width: 1.5 },
});

/** @template T @param {T[][]} rows */
export const transposed = (rows) => (rows[0] ?? []).map((_, column) => rows.map((row) => row[column]));
