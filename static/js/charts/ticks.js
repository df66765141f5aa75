// Labels along an axis of tokens. Thinning is always stated, or the remaining labels would read as another sentence.

import { plain } from "headscope/charts/plot.js";
import { FONT } from "headscope/ui/theme.js";

const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));

/** @param {string[]} labels @param {number} size */
export function widest(labels, size) {
  pen.font = `${size}px ${FONT}`;
  const longest = labels.toSorted((a, b) => b.length - a.length).slice(0, 12);
  return Math.max(8, ...longest.map((label) => pen.measureText(label).width));
}

/** Numbers need no label each. @param {string[]} labels */
export const areNumbers = (labels) => labels.every((label) => /^[−\d]+$/.test(label));

/**
 * The font size for an axis, and the length that it needs to show every label: up to 64 on a desktop, 128 in a file.
 * @param {number} count @param {{file: boolean, narrow: boolean}} place
 */
export function lettering(count, { file, narrow }) {
  const most = file ? 128 : innerWidth < 600 ? 0 : 64;
  const sizes = narrow ? [11, 10, 9] : [12, 11, file || count > most ? 10 : 9];
  const font = sizes[count <= (narrow ? 16 : 32) ? 0 : count <= (narrow ? 22 : 48) ? 1 : 2];
  const pitch = font + (font > 9 ? 1.5 : 0.5);
  return {
    font,
    pitch,
    least: count <= most ? count * pitch : file ? (count / Math.ceil(count / most)) * pitch : 0,
  };
}

/**
 * Plotly's ticks for labels, and what the axis's title must add where they are thinned.
 * @param {string[]} labels @param {number} pixels @param {number} pitch
 */
export function ticks(labels, pixels, pitch) {
  const numbers = areNumbers(labels);
  const fitting = Math.ceil((labels.length * pitch) / pixels - 1e-6);
  // Where most must go anyway, fewer are easier to read and quicker to draw.
  const sparse = labels.length > 128 && pixels < 800 ? Math.ceil(labels.length / 32) : 1;
  const every =
    numbers && fitting > 1 ? 2 ** Math.ceil(Math.log2(fitting * 1.2)) : Math.max(1, fitting, sparse);
  const thinned = every > 1 && !numbers;
  const shown = labels.map((label) => plain(thinned && !label.endsWith("…") ? `${label}…` : label));
  return {
    axis: { tick0: 0, dtick: every, tickformat: "d", labelalias: { ...shown } },
    note: thinned ? ` · 1 label in ${every}` : "",
  };
}
