// A picture's and a clip's sources, for the Why tab.

import { axis, frame, headroom } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { beside, outlineOf, patches } from "headscope/media/regions.js";
import { askSeen } from "headscope/media/seen.js";
import { arrow } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, largest } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { measureOf } from "headscope/why/colours.js";
import { textRenderer } from "headscope/why/text.js";
import { html } from "lit-html";

// The photograph is left alone where a patch does not matter. `stops` is the tint on white.
const TINT = {
  colorscale: colorscale(["#ff4d00d9", "#ff7a338c", "#80909900", "#00b7ff8c", "#1440ffd9"]),
  stops: ["#ff6826", "#ffb68f", "#ffffff", "#73d7ff", "#375dff"],
};

/** @param {Api.Attribution} result */
const regionsOf = ({ sources }) => sources.map(({ box, label }, index) => ({ box: box ?? [], label, index }));

const overPicture = memo((/** @type {Api.Attribution} */ result, /** @type {SeenPicture} */ seen) => {
  const top = largest(result.scores) || 1;
  const colours = {
    ...TINT,
    zmin: -top,
    zmax: top,
    hovertemplate: "Patch %{text}: <b>%{z:+.3f}</b><extra></extra>",
  };
  return patches(
    seen,
    regionsOf(result),
    (index) => result.scores[index],
    () => colours,
    440,
    true,
  );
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

/** @type {SourceRenderer} */
export const mediaRenderer = {
  figure(scene, result) {
    if (result.unit === "sound") return overTime(result);
    if (result.unit !== "patch") return textRenderer.figure(scene, result);
    const seen = /** @type {SeenPicture | undefined} */ (askSeen(scene).value);
    return seen && overPicture(result, seen);
  },

  view(scene, result, pick) {
    const { sources, order, unit } = result;
    if (unit !== "patch" && unit !== "sound") return textRenderer.view(scene, result, pick);
    const cursor = scene.state.source in sources ? scene.state.source : order[0];
    const { start, end, box } = sources[cursor];
    const stretch = { type: "rect", x0: start, x1: end, yref: "paper", y0: 0, y1: 1 };
    const shapes = box
      ? outlineOf(box, { color: "#ffffff", width: 2 })
      : [{ ...stretch, line: { color: scene.theme.k, width: 1.5 } }];
    const onPick = (/** @type {CustomEvent<PlotPoint>} */ { detail }) =>
      pick(detail.customdata?.[0] ?? cursor);
    /** @param {KeyboardEvent} event */
    const onKey = (event) => {
      const move = arrow(event);
      if (move && box) pick(beside(regionsOf(result), box, move)?.index ?? cursor);
      else if (move) pick(clamp(cursor + move[0] + move[1], sources.length - 1));
    };
    return html`<plot-figure tabindex="0" role="application" aria-label="Sources. Arrow keys choose one."
        .draw=${this.figure(scene, result)} .theme=${scene.theme} .shapes=${shapes} @pick=${onPick} @keydown=${onKey}></plot-figure>
      ${caption([box ? "Blue patches support the answer and orange ones oppose it. A deleted patch is covered in grey." : "A deleted stretch is silenced."])}`;
  },
};
