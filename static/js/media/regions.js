// Values painted over the parts of a picture that a model's tokens stand for.

import { colourBar } from "headscope/charts/backdrop.js";
import { frame, headroom } from "headscope/charts/plot.js";
import { raster } from "headscope/charts/raster.js";
import { memo } from "headscope/core/store.js";
import { range } from "headscope/ui/format.js";

const photo = memo((/** @type {SeenPicture} */ { pixels: { shape, data } }) =>
  raster(shape[1], shape[0], (x, y) => [
    ...data.subarray(3 * (y * shape[1] + x), 3 * (y * shape[1] + x) + 3),
    255,
  ]),
);

/** @typedef {{box: number[], label: string, index: number}} Region A part of the picture, as shares of its sides. */

/** The outline of a region. @param {number[] | null | undefined} box @param {Json} line */
export const outlineOf = (box, line) =>
  box ? [{ type: "rect", x0: box[0], y0: box[1], x1: box[2], y1: box[3], line }] : [];

/** The region next to one, in the direction of an arrow key. @param {Region[]} regions @param {number[]} box @param {number[]} move */
export function beside(regions, [left, top, right, bottom], [down, across]) {
  const [x, y] = [(left + right) / 2 + across * (right - left), (top + bottom) / 2 + down * (bottom - top)];
  return regions.find(({ box }) => box[0] < x && x < box[2] && box[1] < y && y < box[3]);
}

/** The regions' edges cut the picture into cells. A region that covers several spreads its value evenly over them.
 * @param {Region[]} regions @param {(index: number) => number} value */
function cellsOf(regions, value) {
  const [x, y] = [0, 1].map((side) =>
    [...new Set(regions.flatMap(({ box }) => [box[side], box[side + 2]]))].sort((a, b) => a - b),
  );
  /** @template T @param {T} empty */
  const grid = (empty) => range(y.length - 1).map(() => range(x.length - 1).map(() => empty));
  const [z, text, customdata] = [grid(0), grid(""), grid([-1])];
  // The first region to cover a cell names it, and a tile comes before the whole picture.
  for (const { box, label, index } of regions.toReversed()) {
    const [left, top, right, bottom] = box.map((edge, side) => (side % 2 ? y : x).indexOf(edge));
    for (let row = top; row < bottom; row++)
      for (let col = left; col < right; col++) {
        z[row][col] += value(index) / ((bottom - top) * (right - left));
        [text[row][col], customdata[row][col]] = [label, [index]];
      }
  }
  return { x, y, z, text, customdata };
}

/**
 * @param {SeenPicture} seen
 * @param {Region[]} regions
 * @param {(index: number) => number} value
 * @param {(theme: Theme, values: number[]) => Json & {zmin: number, zmax: number, stops: string[]}} colours
 * @param {number} most
 * @param {boolean} over
 * @returns {Draw}
 */
export const patches = (seen, regions, value, colours, most, over) => (width, theme, title) => {
  const tall = seen.pixels.shape[0] / seen.pixels.shape[1];
  const side = Math.min(width - 64, most * Math.min(1.3, 1 / tall));
  const hidden = { visible: false, fixedrange: true };
  const image = { source: photo(seen), xref: "x", yref: "y", x: 0, y: 0, sizex: 1, sizey: 1 };
  const cells = cellsOf(regions, value);
  const { stops, ...scale } = colours(theme, cells.z.flat());
  const place = {
    x: side + 10,
    y: headroom(title) + 8,
    length: side * Math.min(0.6, tall - 0.1),
    flat: false,
  };
  return {
    data: [{ type: "heatmap", ...cells, showscale: false, ...scale }],
    backdrop: colourBar(
      { title: "", stops, low: scale.zmin, high: scale.zmax, shares: scale.zmin >= 0 },
      place,
      theme,
    ),
    layout: {
      ...frame(theme, title),
      ...{
        height: side * tall + 4 + headroom(title),
        margin: { l: title ? 12 : 0, r: width - side, t: 2 + headroom(title), b: 2, autoexpand: false },
      },
      xaxis: { ...hidden, range: [0, 1] },
      yaxis: { ...hidden, range: [1, 0] },
      images: over ? [{ ...image, sizing: "stretch", layer: "below" }] : [],
    },
  };
};
