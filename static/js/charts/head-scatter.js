import { axis, frame } from "headscope/charts/plot.js";
import { ranked } from "headscope/ui/format.js";

/** @typedef {{scores: number[][], title: string, format: string}} HeadAxis `scores` is `[layer][head]`. */

/** Every head by two scores, with the extremes named. A point's `customdata` is its layer and head.
 * @param {HeadAxis} across @param {HeadAxis} up @returns {Draw} */
export const headScatter =
  (across, up, height = 370) =>
  (_width, theme) => {
    const heads = ranked(up.scores, Math.abs);
    const names = heads.map(({ layer, head }) => `${layer}.${head}`);
    const extremes = [...heads.slice(0, 4), ...ranked(across.scores, Math.abs).slice(0, 3)];
    const named = new Set(extremes.map(({ layer, head }) => `${layer}.${head}`));
    const points = {
      type: "scatter",
      mode: "markers+text",
      x: heads.map(({ layer, head }) => across.scores[layer][head]),
      y: heads.map(({ score }) => score),
      customdata: heads.map(({ layer, head }) => [layer, head]),
      text: names.map((name) => (named.has(name) ? name : "")),
      textposition: "top center",
      textfont: { size: 11 },
      cliponaxis: false,
      marker: { color: theme.accent, size: 8, opacity: names.map((name) => (named.has(name) ? 1 : 0.35)) },
      hovertemplate: `Head %{customdata[0]}.%{customdata[1]}: %{x:${across.format}}, <b>%{y:${up.format}}</b><extra></extra>`,
    };
    const axes = {
      xaxis: axis(theme, across.title, { tickformat: across.format.endsWith("%") ? ".0%" : "" }),
      yaxis: axis(theme, up.title),
    };
    return {
      data: [points],
      layout: { ...frame(theme), ...axes, height, margin: { l: 52, r: 16, t: 24, b: 44 } },
    };
  };
