// Attention over the picture that the model saw, and how alike its patches' positions are.

import { colourBar } from "headscope/charts/backdrop.js";
import { frame, headingOf, headroom, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { passage } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { raster } from "headscope/media/raster.js";
import { askSeen } from "headscope/media/seen.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { arrow } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { count, largest, percent, range } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { heatmapTab } from "headscope/views/heatmap.js";
import { TITLES } from "headscope/views/prediction.js";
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

/** The keys that stand for a part of the picture. */
const regionsOf = memo((/** @type {Tensor} */ { data }, /** @type {Token[]} */ tokens) =>
  tokens
    .map(({ label, index }) => ({ label, index, box: [...data.subarray(4 * index, 4 * index + 4)] }))
    .filter(({ box }) => box[2] > 0),
);

/** @param {Scene} scene @param {SeenPicture} seen */
function regionsIn({ run, kind }, { boxes, text_boxes }) {
  const own = run.reads === "image_text" && kind === "decoder" ? text_boxes : kind !== "decoder" && boxes;
  return own ? regionsOf(own, passage(run, kind, "keys").tokens) : [];
}

const attentionOver = memo(
  /** @param {AttentionMap} line @param {SeenPicture} seen @param {Region[]} regions @param {Token[] | false} byWord @param {number} query @param {string} scale */
  (line, seen, regions, byWord, query, scale) => {
    const found = weightsOf(line, true, query);
    const weight = (/** @type {number} */ token) => found[byWord ? byWord[token].word : token] ?? 0;
    /** @param {Theme} _theme @param {number[]} cells */
    const colours = (_theme, cells) => {
      const [least, most] = [Math.min(...cells), largest(cells)];
      return {
        // A rollout is nearly even, so a fitted scale starts at the lowest patch.
        zmin: scale === "fixed" || least === most ? 0 : least,
        zmax: scale === "fixed" ? 1 : most || 1,
        ...TINT,
        hovertemplate: "Patch %{text}: <b>%{z:.4f}</b><extra></extra>",
      };
    };
    return {
      draw: patches(seen, regions, weight, colours, 440, true),
      labels: line.labels,
      share: regions.reduce((sum, { index }) => sum + weight(index), 0),
    };
  },
);

const similarityOver = memo(
  /** @param {number[]} similarity @param {SeenPicture} seen @param {Region[]} regions */
  (similarity, seen, regions) =>
    patches(
      seen,
      regions,
      (index) => similarity[index],
      (theme) => ({
        zmin: -1,
        zmax: 1,
        colorscale: colorscale(theme.diverging),
        stops: theme.diverging,
        hovertemplate: "Patch %{text}: <b>%{z:.2f}</b><extra></extra>",
      }),
      190,
      false,
    ),
);

/** @param {Scene} scene @param {SeenPicture} seen */
function overlay(scene, seen) {
  const { run, kind, state, query } = scene;
  const [line, regions] = [lineOf(scene, true, query), regionsIn(scene, seen)];
  const byWord = state.level === "word" && passage(run, kind, "keys").tokens;
  return line && regions.length ? attentionOver(line, seen, regions, byWord, query, state.scale) : undefined;
}

/** What the picture is seen from: a patch, or the word that is being written. @param {Scene} scene */
const looker = ({ queries, query }) => queries[query].predicts ?? queries[query].label;

/** @param {Scene} scene @param {SeenPicture} seen */
function view(scene, seen) {
  const { state, kind, keys, set, theme, run } = scene;
  const [regions, shown] = [regionsIn(scene, seen), overlay(scene, seen)];
  if (!regions.length) return heatmapTab.view(scene); // no key of this attention is a part of the picture
  const fromPatch = kind === "encoder";
  const own = fromPatch ? regions.find(({ index }) => index === state.query) : undefined;
  const near =
    own ?? regions[(regions.length >> 1) + (regions.length % 2 ? 0 : seen.grid[1] >> 1)] ?? regions[0];
  const onPick = (/** @type {CustomEvent<PlotPoint>} */ { detail }) =>
    fromPatch && set({ query: detail.customdata?.[0] });
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = fromPatch && arrow(event);
    if (move) set({ query: (own ? (beside(regions, own.box, move) ?? own) : near).index }, { replace: true });
  };
  const mark = (/** @type {Region | undefined} */ region) =>
    outlineOf(region?.box, { color: "#ff7a33", width: 3 });
  const positions = fromPatch
    ? /** @type {Answer<Api.Positions>} */ (
        scene.use("positions", { ...inputOf(state), kind, size: 1, query: near.index }, run)
      ).value
    : undefined;
  const hasOthers = regions.length < keys.length;
  const rest = fromPatch && regions.length + 1 === keys.length ? keys[0].label : "the other tokens";
  return html`<div class="seeing">
    <div>
      <div class="toolbar"><h2>Where <bdi class="q">${looker(scene)}</bdi> looks</h2><span class="muted">${scene.map.labels.subject}</span>
        ${own && keys[0].special ? html`<button class="link" @click=${() => set({ query: 0 })}>Back to ${keys[0].label}</button>` : nothing}</div>
      <plot-figure class="overlay" tabindex="0" role="application" aria-label="The picture.${fromPatch ? " Arrow keys choose a patch." : ""}"
        .draw=${shown?.draw} .theme=${theme} .shapes=${mark(own)} @pick=${onPick} @keydown=${onKey}></plot-figure>
      ${caption([
        `${count(regions.length)} patches, blue where attention is high.${fromPatch ? " Pick one to see where it looks." : ""}`,
        shown !== undefined &&
          hasOthers &&
          `The patches hold ${percent(shown.share)} of this row, and ${rest} the rest.`,
        ...(shown?.labels.notes ?? []),
      ])}
    </div>
    <aside aria-label="Prediction and positions">
      ${answer(scene)}
      ${
        positions?.similarity
          ? html`<h3 class="tag">Positions like ${near.label}</h3>
            <plot-figure class="similarity" role="img" aria-label="Similarity of positions" .draw=${similarityOver(positions.similarity, seen, regions)}
              .theme=${theme} .shapes=${mark(near)} @pick=${onPick}></plot-figure>
            ${caption(["Cosine similarity of the position vectors."])}`
          : nothing
      }
    </aside>
  </div>`;
}

/** A class or a score, or the reply, each word of which can be picked. @param {Scene} scene */
function answer(scene) {
  const { run, set, state } = scene;
  const { task, text } = run.prediction;
  const kind = "cross" in run.kinds ? "cross" : "decoder";
  const { tokens, words } = passage(run, kind, "queries");
  const written = kind in run.kinds ? words.filter(({ predicts, special }) => predicts && !special) : [];
  if (!written.length)
    return text ? html`<h3 class="tag">${TITLES[task]}</h3>${conclusion(run.prediction)}` : nothing;
  const opening = tokens.findIndex(({ predicts }) => predicts);
  /** @param {Token} word @param {number} place */
  const chip = ({ index, predicts, gap }, place) => {
    const chosen = scene.kind === kind && tokens[state.query].word === index;
    const rows = tokens.filter(({ word }) => word === index).map((token) => token.index);
    const span = [rows[0] - opening, rows[rows.length - 1] + 1 - opening];
    const pick = () => set({ kind, level: "word", query: rows[0], span, source: -1 });
    return html`${place ? gap : ""}<span role="button" tabindex="0" aria-pressed=${chosen} @click=${pick}
      @keydown=${(/** @type {KeyboardEvent} */ { key }) => key === "Enter" && pick()}><bdi class=${chosen ? "chosen" : ""}>${predicts}</bdi></span>`;
  };
  return html`<h3 class="tag">Reply: pick a word</h3>
    <div class="reply" role="group" aria-label="The reply" dir="auto">${written.map(chip)}</div>
    ${scene.kind === kind ? html`<p><button class="link" @click=${() => set({ tab: "why" })}>What does it rest on?</button></p>` : nothing}`;
}

/** @type {Tab} */
export const pictureTab = {
  name: "picture",
  title: "Picture",
  view: (scene) => whenReady(askSeen(scene), (seen) => view(scene, seen)),
  shown(scene) {
    const seen = askSeen(scene).value;
    const drawn = seen && overlay(scene, seen);
    if (!drawn) return seen && heatmapTab.shown(scene);
    const picture = () => toSvg(drawn.draw, headingOf(drawn.labels, [`Attention from ${looker(scene)}.`]));
    return {
      path: "attention",
      body: lineBody(scene, true, scene.query),
      field: "weights",
      labels: drawn.labels,
      picture,
    };
  },
};
