// The logit lens at every position, and the answer by depth.

import { pickable } from "headscope/charts/drawing.js";
import { axis, frame, plot } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { follow, tokensOf } from "headscope/map/selection.js";
import { bars } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { count, number, percent, range, shorten } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html, nothing, svg } from "lit-html";

const LEAST_CELL = 54;

/** @param {Run} run @param {number} value */
export const sizeOf = ({ prediction }, value) =>
  prediction.task === "score" ? number(value) : percent(value);

/** @param {MapScene} scene @param {Api.Lens} lens @returns {import("headscope/charts/drawing.js").Drawer} */
export const lensGrid =
  (scene, { grid, rows, position }) =>
  (room, theme) => {
    const tokens = tokensOf(scene.run, scene.result.stack);
    const across = Math.max(LEAST_CELL, Math.min(110, (room - 26) / rows.length));
    const tall = Math.max(17, Math.min(38, 520 / grid.length));
    const [floor, letters] = [2 + tall * grid.length, Math.floor(across / 6.4)];
    const columns = rows.map((row, at) => {
      const x = 24 + at * across;
      const cells = grid.map((layer, depth) => {
        const [{ label, probability }, y] = [layer[at], floor - (depth + 1) * tall];
        const { fill, text } = shade(theme.ramp, probability);
        return svg`<g><title>After layer ${depth}: ${label}, ${percent(probability)}</title>
          <rect x=${x + 1} y=${y + 1} width=${across - 2} height=${tall - 2} rx="3" fill=${fill} />
          <text x=${x + across / 2} y=${y + tall / 2 + 4} text-anchor="middle" font-size="11" fill=${text}>${shorten(label, letters)}</text></g>`;
      });
      const chosen = row === position;
      return pickable(
        svg`${cells}<text x=${x + across / 2} y=${floor + 18} text-anchor="middle" font-weight="650" fill=${chosen ? theme.q : theme.ink}>${shorten(tokens[row].label, letters)}</text>
          <rect id="${scene.id}-lens-${row}" x=${x} y="1" width=${across} height=${floor + 26} rx="5" fill="none" stroke=${chosen ? theme.q : "none"} stroke-width="1.5" />`,
        () => follow(scene, scene.result.stack, row),
        true,
      );
    });
    const layers = range(grid.length).map(
      (layer) =>
        svg`<text x="17" y=${floor - (layer + 0.5) * tall + 4} text-anchor="end" font-size="10.5" fill=${theme.muted}>${layer}</text>`,
    );
    return {
      width: Math.floor(26 + across * rows.length),
      height: floor + 30,
      body: svg`${layers}${columns}`,
    };
  };

/** @param {MapScene} scene @param {Api.Lens} lens */
export function gridNote({ run, result }, { rows }) {
  const { length } = tokensOf(run, result.stack);
  const part =
    rows.length < length
      ? ` These are tokens ${count(rows[0])} to ${count(rows[rows.length - 1])} of ${count(length)}.`
      : "";
  return `Each cell is the likeliest token after that layer, in a stronger colour the surer it is.${part}`;
}

const byDepth = memo(
  /** @param {Api.Lens} lens @param {boolean} isScore @returns {Draw} */
  ({ layers, answer }, isScore) =>
    (_width, theme) => {
      const line = { x: range(layers.length), mode: "lines+markers", cliponaxis: false };
      const ranks = layers.map(({ rank }) => rank);
      const worst = Math.max(10, ...ranks);
      const chance = {
        ...{
          ...line,
          y: layers.map(({ probability }) => probability),
          line: { color: theme.accent, width: 2.2 },
        },
        hovertemplate: `After layer %{x}: <b>%{y:${isScore ? ".3f" : ".2~%"}}</b><extra></extra>`,
      };
      const rank = {
        ...{ ...line, y: ranks, yaxis: "y2", line: { color: theme.muted, width: 1.6 } },
        hovertemplate: "After layer %{x}: rank <b>%{y:,}</b><extra></extra>",
      };
      return {
        data: isScore ? [chance] : [rank, chance],
        layout: {
          ...{ ...frame(theme), height: 300, margin: { l: 58, r: 10, t: 10, b: 40 } },
          xaxis: axis(theme, `“${answer.label}” after each layer`, {
            anchor: isScore ? "y" : "y2",
            zeroline: false,
            dtick: Math.ceil(layers.length / 12),
          }),
          yaxis: axis(
            theme,
            isScore ? "Score" : "Probability",
            isScore ? {} : { tickformat: ".0%", range: [0, 1], domain: [0.5, 1] },
          ),
          yaxis2: axis(theme, "Rank", {
            type: "log",
            range: [Math.log10(worst) + 0.1, -0.1],
            dtick: 1,
            tickformat: "~s",
            domain: [0, 0.4],
          }),
        },
      };
    },
);

/** @param {MapScene} scene @param {Api.Lens} lens */
export function lensView({ state, run, theme }, lens) {
  const { layers, answer, labels } = lens;
  const isScore = run.prediction.task === "score";
  const settled = layers.findLastIndex(({ rank }) => rank > 1) + 1;
  const here = layers[state.layer] ?? layers[layers.length - 1];
  const verdict =
    settled < layers.length
      ? `comes first from layer ${settled} on`
      : `ends in place ${count(layers[layers.length - 1].rank)}`;
  return html`${isScore ? nothing : html`<p class="verdict"><b>“<bdi>${answer.label}</bdi>”</b> ${verdict}.</p>`}
    ${plot(theme, "The answer's probability and rank after each layer", byDepth(lens, isScore))}
    ${isScore ? nothing : html`<h3 class="tag">After layer ${layers.indexOf(here)}</h3>${bars(here.candidates, answer.id)}`}
    ${caption(labels.notes)}`;
}
