// A picture's and a clip's sources, for the Why tab.

import { axis, frame, headroom } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { patches } from "headscope/media/picture.js";
import { askSeen } from "headscope/media/seen.js";
import { arrow } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, largest } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { measureOf } from "headscope/why/colours.js";
import { html } from "lit-html";

// The photograph is left alone where a patch does not matter. `stops` is the tint on white.
const TINT = {
  colorscale: colorscale(["#ff4d00d9", "#ff7a338c", "#80909900", "#00b7ff8c", "#1440ffd9"]),
  stops: ["#ff6826", "#ffb68f", "#ffffff", "#73d7ff", "#375dff"],
};

const overPicture = memo((/** @type {Api.Attribution} */ { scores }, /** @type {SeenPicture} */ seen) => {
  const top = largest(scores) || 1;
  const hovertemplate = "Patch r%{y}c%{x}: <b>%{z:+.3f}</b><extra></extra>";
  return patches(seen, scores, () => ({ ...TINT, zmin: -top, zmax: top, hovertemplate }), 440, true);
});

const overTime = memo(
  /** @param {Api.Attribution} result @returns {Draw} */
  (result) => (_width, theme, title) => {
    const { sources, scores } = result;
    const bars = {
      ...{ type: "bar", y: scores, x: sources.map(({ start }) => start), offset: 0 },
      width: sources.map(({ start, end }) => (end ?? 0) - (start ?? 0)),
      customdata: sources.map((_, index) => [index]),
      marker: {
        color: scores.map((score) => theme.diverging[score < 0 ? 0 : 4]),
        line: { color: theme.paper, width: 1 },
      },
      hovertemplate: "From %{x:.1f} s: <b>%{y:+.2f}</b><extra></extra>",
    };
    return {
      data: [bars],
      layout: {
        ...frame(theme, title),
        ...{ height: 240 + headroom(title), margin: { l: 52, r: 12, t: 8 + headroom(title), b: 42 } },
        xaxis: axis(theme, "Seconds", { showgrid: false }),
        yaxis: axis(theme, `Support, in ${measureOf(result)}`),
      },
    };
  },
);

/** @type {Painter} */
export const mediaPainter = {
  figure(scene, result) {
    if (result.unit === "sound") return overTime(result);
    const seen = /** @type {SeenPicture | undefined} */ (askSeen(scene).value);
    return seen && overPicture(result, seen);
  },

  view(scene, result, pick) {
    const { sources, order } = result;
    const cursor = scene.state.source in sources ? scene.state.source : order[0];
    const { start, end, box } = sources[cursor];
    const cols = box ? Math.round(1 / (box[2] - box[0])) : 1;
    const [y, x] = [Math.floor(cursor / cols), cursor % cols];
    const place = box
      ? { x0: x - 0.5, x1: x + 0.5, y0: y - 0.5, y1: y + 0.5, line: { color: "#ffffff", width: 2 } }
      : { x0: start, x1: end, yref: "paper", y0: 0, y1: 1, line: { color: scene.theme.k, width: 1.5 } };
    const onPick = (/** @type {CustomEvent<PlotPoint>} */ { detail }) =>
      pick(detail.customdata?.[0] ?? detail.y * cols + detail.x);
    /** @param {KeyboardEvent} event */
    const onKey = (event) => {
      const move = arrow(event);
      if (move) pick(clamp(cursor + move[0] * cols + move[1], sources.length - 1));
    };
    return html`<plot-figure class="painting" tabindex="0" role="application" aria-label="Sources. Arrow keys choose one."
        .draw=${this.figure(scene, result)} .theme=${scene.theme} .shapes=${[{ type: "rect", ...place }]} @pick=${onPick} @keydown=${onKey}></plot-figure>
      ${caption([box ? "Blue patches support the answer and orange ones oppose it. A deleted patch is covered in grey." : "A deleted stretch is silenced."])}`;
  },
};
