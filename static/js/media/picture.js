// Attention over the picture that the model saw, and how alike its patches' positions are.

import { colourBar } from "headscope/charts/backdrop.js";
import { frame, headingOf, headroom, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { inputOf } from "headscope/explorer/state.js";
import { raster } from "headscope/media/raster.js";
import { askSeen } from "headscope/media/seen.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { arrow } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, percent, range } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { lineBody, lineOf, weightsOf } from "headscope/views/sentence.js";
import { html, nothing } from "lit-html";

// The photograph is left alone where attention is low, and tinted where it is high. `stops` is the tint on white.
const TINT = {
  colorscale: colorscale(["#00b7ff00", "#00b7ff8c", "#1440ffd9"]),
  stops: ["#ffffff", "#73d7ff", "#375dff"],
};

const photo = memo((/** @type {SeenPicture} */ { pixels: { shape, data } }) =>
  raster(shape[1], shape[0], (x, y) => [
    ...data.subarray(3 * (y * shape[1] + x), 3 * (y * shape[1] + x) + 3),
    255,
  ]),
);

/** @param {SeenPicture} seen @param {number[]} values One for each token. @param {(theme: Theme) => Json & {zmin: number, zmax: number, stops: string[]}} colours @param {number} most @param {boolean} over @returns {Draw} */
export const patches = (seen, values, colours, most, over) => (width, theme, title) => {
  const [rows, cols] = seen.grid;
  const first = values.length - rows * cols;
  const side = Math.min(width - 64, most);
  const hidden = { visible: false, fixedrange: true };
  const image = {
    source: photo(seen),
    xref: "x",
    yref: "y",
    x: -0.5,
    y: -0.5,
    sizex: cols,
    sizey: rows,
    sizing: "stretch",
    layer: "below",
  };
  const { stops, ...scale } = colours(theme);
  const place = { x: side + 10, y: headroom(title) + 8, length: side * 0.6, flat: false };
  return {
    data: [
      {
        type: "heatmap",
        z: range(rows).map((row) => values.slice(first + row * cols, first + (row + 1) * cols)),
        showscale: false,
        ...scale,
      },
    ],
    backdrop: colourBar(
      { title: "", stops, low: scale.zmin, high: scale.zmax, shares: scale.zmin >= 0 },
      place,
      theme,
    ),
    layout: {
      ...frame(theme, title),
      ...{
        height: (side * rows) / cols + 4 + headroom(title),
        margin: { l: title ? 12 : 0, r: width - side, t: 2 + headroom(title), b: 2, autoexpand: false },
      },
      xaxis: { ...hidden, range: [-0.5, cols - 0.5] },
      yaxis: { ...hidden, range: [rows - 0.5, -0.5] },
      images: over ? [image] : [],
    },
  };
};

const attentionOver = memo(
  (
    /** @type {AttentionMap} */ line,
    /** @type {SeenPicture} */ seen,
    /** @type {number} */ query,
    /** @type {number} */ tokens,
    /** @type {string} */ scale,
  ) => {
    const found = weightsOf(line, true, query);
    const weights = range(tokens).map((token) => found[token] ?? 0);
    const inside = weights.slice(-seen.grid[0] * seen.grid[1]);
    const [least, most] = [Math.min(...inside), largest(inside)];
    const colours = {
      // A rollout is nearly even, so a fitted scale starts at the lowest patch.
      zmin: scale === "fixed" || least === most ? 0 : least,
      zmax: scale === "fixed" ? 1 : most || 1,
      ...TINT,
      hovertemplate: "Patch r%{y}c%{x}: <b>%{z:.4f}</b><extra></extra>",
    };
    return {
      draw: patches(seen, weights, () => colours, 440, true),
      labels: line.labels,
      share: inside.reduce((sum, weight) => sum + weight),
    };
  },
);

const similarityOver = memo((/** @type {number[]} */ similarity, /** @type {SeenPicture} */ seen) =>
  patches(
    seen,
    similarity,
    (theme) => ({
      zmin: -1,
      zmax: 1,
      colorscale: colorscale(theme.diverging),
      stops: theme.diverging,
      hovertemplate: "Patch r%{y}c%{x}: <b>%{z:.2f}</b><extra></extra>",
    }),
    190,
    false,
  ),
);

/** @param {Scene} scene @param {SeenPicture} seen */
function overlay(scene, seen) {
  const line = lineOf(scene, true, scene.query);
  return line && attentionOver(line, seen, scene.query, scene.keys.length, scene.state.scale);
}

/** @param {Scene} scene @param {SeenPicture} seen */
function view(scene, seen) {
  const { query, keys, set, theme, run } = scene;
  const [rows, cols] = seen.grid;
  const first = keys.length - rows * cols;
  const [row, col] = [Math.floor((query - first) / cols), (query - first) % cols];
  const shown = overlay(scene, seen);
  /** @param {number} y @param {number} x */
  const pick = (y, x, replace = false) =>
    set({ query: first + clamp(y, rows - 1) * cols + clamp(x, cols - 1) }, { replace });
  const onPick = (/** @type {CustomEvent<PlotPoint>} */ { detail }) => pick(detail.y, detail.x);
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    if (move) query < first ? pick(rows / 2, cols / 2) : pick(row + move[0], col + move[1], true);
  };
  /** @param {number} y @param {number} x */
  const mark = (y, x) => [
    {
      type: "rect",
      x0: x - 0.5,
      x1: x + 0.5,
      y0: y - 0.5,
      y1: y + 0.5,
      line: { color: "#ff7a33", width: 3 },
    },
  ];
  const [nearRow, nearCol] = query < first ? [rows >> 1, cols >> 1] : [row, col];
  /** @type {Answer<Api.Positions>} */
  const { value: positions } = scene.use(
    "positions",
    { ...inputOf(scene.state), size: 1, query: first + nearRow * cols + nearCol },
    run,
  );
  return html`<div class="seeing">
    <div>
      <div class="toolbar"><h2>Where <bdi class="q">${keys[query].label}</bdi> looks</h2><span class="muted">${scene.map.labels.subject}</span>
        ${query ? html`<button class="link" @click=${() => set({ query: 0 })}>Back to ${keys[0].label}</button>` : nothing}</div>
      <plot-figure class="overlay" tabindex="0" role="application" aria-label="The picture. Arrow keys choose a patch."
        .draw=${shown?.draw} .theme=${theme} .shapes=${query < first ? [] : mark(row, col)} @pick=${onPick} @keydown=${onKey}></plot-figure>
      ${caption([
        `${rows} × ${cols} patches, blue where attention is high. Pick one to see where it looks.`,
        shown !== undefined &&
          `The patches hold ${percent(shown.share)} of this row, and ${keys[0].label} the rest.`,
        ...(shown?.labels.notes ?? []),
      ])}
    </div>
    <aside aria-label="Prediction and positions">
      ${run.prediction.text ? html`<h3 class="tag">Class</h3>${conclusion(run.prediction)}` : nothing}
      ${
        positions?.similarity
          ? html`<h3 class="tag">Positions like r${nearRow}c${nearCol}</h3>
            <plot-figure class="similarity" role="img" aria-label="Similarity of positions" .draw=${similarityOver(positions.similarity, seen)}
              .theme=${theme} .shapes=${mark(nearRow, nearCol)} @pick=${onPick}></plot-figure>
            ${caption(["Cosine similarity of the learned position vectors."])}`
          : nothing
      }
    </aside>
  </div>`;
}

/** @type {Tab} */
export const pictureTab = {
  name: "picture",
  title: "Picture",
  view: (scene) => whenReady(askSeen(scene), (seen) => view(scene, seen)),
  shown(scene) {
    const seen = askSeen(scene).value;
    const drawn = seen && overlay(scene, seen);
    if (!drawn) return;
    const picture = () =>
      toSvg(drawn.draw, headingOf(drawn.labels, [`Attention from ${scene.keys[scene.query].label}.`]));
    return {
      path: "attention",
      body: lineBody(scene, true, scene.query),
      field: "weights",
      labels: drawn.labels,
      picture,
    };
  },
};
