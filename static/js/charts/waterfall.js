// Parts that add up: each bar starts where the one above it ended.

import { pickable } from "headscope/charts/drawing.js";
import { widest } from "headscope/charts/ticks.js";
import { signed } from "headscope/ui/format.js";
import { svg } from "lit-html";

const ROW = 22;

/**
 * @typedef {object} Bar
 * @property {string} label
 * @property {number} value
 * @property {boolean} [whole] It starts at zero, and is no part of the sum.
 * @property {boolean} [faint]
 * @property {boolean} [chosen]
 * @property {() => void} [pick]
 */

/** @param {string} title @param {Bar[]} bars @returns {import("headscope/charts/drawing.js").Drawer} */
export const waterfall = (title, bars) => (width, theme) => {
  let sum = 0;
  const spans = bars.map(({ value, whole }) => {
    sum += whole ? 0 : value;
    return whole ? [0, value] : [sum - value, sum];
  });
  const [low, high] = [Math.min(0, ...spans.flat()), Math.max(0, ...spans.flat())];
  const left =
    widest(
      bars.map(({ label }) => label),
      12,
    ) + 20;
  const x = (/** @type {number} */ value) => left + ((value - low) / (high - low || 1)) * (width - left - 62);
  const height = 22 + bars.length * ROW;
  const rows = bars.map(({ label, value, whole, faint, chosen, pick }, at) => {
    const [y, [from, to]] = [20 + at * ROW, spans[at].map(x)];
    const fill = whole ? theme.ink : value < 0 ? theme.q : theme.accent;
    const row = svg`<rect x="1" y=${y} width=${width - 2} height=${ROW} rx="5" fill=${theme.wash} fill-opacity=${chosen ? 1 : 0} />
      <g font-weight=${whole || chosen ? 600 : 400} fill=${faint ? theme.muted : theme.ink}>
        <text x="6" y=${y + 15}>${label}</text><text x=${width - 6} y=${y + 15} text-anchor="end">${signed(value, 3)}</text></g>
      <path d="M${Math.min(from, to)} ${y + 5}h${Math.max(1, Math.abs(to - from))}v12H${Math.min(from, to)}z" fill=${fill} opacity=${faint ? 0.5 : 1} />
      ${at + 1 < bars.length ? svg`<path d="M${to} ${y + 17}v10" stroke=${theme.hatch} />` : ""}`;
    return pick ? pickable(row, pick, true) : row;
  });
  const body = svg`<text x="6" y="12" fill=${theme.muted} font-size="11.5" font-weight="500">${title}</text>
    <path d="M${x(0)} 20V${height}" stroke=${theme.line} />${rows}`;
  return { width, height, body };
};
