import { heatmap, outline, transposed } from "headscope/charts/heatmap.js";
import { toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { caveatsOf, cellOf, cellsOf, labelsOf, titleOf, tokensIn } from "headscope/explorer/scene.js";
import { arrow } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, largest } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const ZOOMED_SIZE = 32;
const MASKS = {
  none: "No mask: every query may see every key.",
  causal: "A causal mask: each token sees itself and what came before.",
  padding: "A padding mask: no token sees the padding.",
  window: "A sliding window: each token sees only its neighbours on both sides.",
  causal_window: "A causal sliding window: each token sees itself and a fixed number before it.",
  other: "This layer has a mask of its own pattern.",
};

const figure = memo(
  /** @param {AttentionMap} map @param {Token[]} queries @param {Token[]} keys @param {boolean} transpose @param {string} shows */
  (map, queries, keys, transpose, shows) => {
    const { rows, cols } = labelsOf(map, queries, keys);
    const weights = cellsOf(map);
    const z =
      shows === "mask" ? weights.map((row) => row.map((cell) => (cell === null ? null : 1))) : weights;
    const queryTitle = queries.some(({ predicts }) => predicts) ? "Query: reads ▸ writes" : "Query (from)";
    const link = transpose ? "%{x} → %{y}" : "%{y} → %{x}";
    return heatmap({
      ...(transpose
        ? {
            z: transposed(z),
            x: rows,
            y: cols,
            xTitle: queryTitle,
            yTitle: "Key (to)",
            xRole: "q",
            yRole: "k",
          }
        : { z, x: cols, y: rows, xTitle: "Key (to)", yTitle: queryTitle }),
      ...(shows === "mask"
        ? { top: 2, hover: `${link}: allowed` }
        : {
            top: shows === "fixed" ? 1 : largest(map.weights.data) || 1,
            hover: `${link}: <b>%{z:.4f}</b>`,
            scaleTitle: "Attention",
          }),
      most: 440,
      zoomable: true,
    });
  },
);

/** @param {Scene} scene @param {string} shows `mask`, or the weights on a `fixed` or `fitted` scale. */
const drawOf = ({ map, queries, keys, state }, shows) => figure(map, queries, keys, state.transpose, shows);

/** @param {Scene} scene @param {string} shows @param {string[]} sentences */
function picture(scene, shows, sentences) {
  const { map, state, theme, set } = scene;
  const [rows, cols] = map.weights.shape;
  if (!cols)
    return html`<p class="empty">Every key is hidden, and with them all of the attention.</p>${zoomButtons(scene)}`;
  /** @template T @param {T} x @param {T} y @returns {[T, T]} */
  const turned = (x, y) => (state.transpose ? [y, x] : [x, y]);
  const [row, col] = [cellOf(map.query_spans, scene.query), cellOf(map.key_spans, scene.key)];
  // Around a row thinner than the outline itself, the outline stands back so as not to cover it.
  const clear = (/** @type {number} */ cells) => 0.5 + (cells > 48 ? cells / 200 : 0);
  const shapes = [
    ...(row < 0 ? [] : [outline(...turned([0, cols - 1], [row, row]), theme.q, clear(rows))]),
    ...(col < 0 ? [] : [outline(...turned([col, col], [0, rows - 1]), theme.k, clear(cols))]),
  ];

  /** @param {number} toRow @param {number} toCol */
  const pin = (toRow, toCol, replace = false) => {
    const query = tokensIn(scene, "queries", map.query_spans.data[2 * clamp(toRow, rows - 1)])[0];
    const key = toCol < 0 ? -1 : tokensIn(scene, "keys", map.key_spans.data[2 * clamp(toCol, cols - 1)])[0];
    scene.note({ pairing: false });
    set({ query, key }, { replace });
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    const [down, across] = move ? turned(...move) : [0, 0];
    if (move) pin(row + down, across ? Math.max(0, col + across) : col, true);
    else if (event.key === "Escape") set({ key: -1 });
  };
  /** @param {CustomEvent<{x: number[], y: number[]} | null>} event */
  const onZoom = ({ detail }) => {
    if (!detail) return set({ rows: [], cols: [] });
    const [down, across] = turned(detail.y, detail.x);
    set({ rows: covered(down, map.query_spans), cols: covered(across, map.key_spans) });
  };
  return html`
    <plot-figure class="heatmap" tabindex="0" role="application" aria-roledescription="heatmap"
      aria-label="Queries by keys. Arrow keys move the selection; the Table view has the numbers."
      .draw=${drawOf(scene, shows)} .theme=${theme} .shapes=${shapes} @keydown=${onKey} @zoom=${onZoom}
      @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => pin(...turned(detail.y, detail.x))}></plot-figure>
    <div class="footer">
      ${caption([...sentences, map.mask.data.includes(0) && "Hatched cells are blocked by the mask."])}
      ${zoomButtons(scene)}
    </div>`;
}

/** The units under a range of cells; an axis that was not dragged keeps what it shows. @param {number[]} ends @param {Tensor} spans */
function covered(ends, { data }) {
  const last = data.length / 2 - 1;
  const cells = ends[0] === undefined ? [0, last] : ends.map((end) => clamp(Math.round(end), last));
  return [data[2 * Math.min(...cells)], data[2 * Math.max(...cells) + 1]];
}

/** @param {Scene} scene */
function zoomButtons({ state, set, map, queries, keys, query, key, kind, saved }) {
  if (saved) return nothing;
  /** @param {number} centre @param {Token[]} units */
  const around = (centre, { length }) => {
    const start = clamp(centre - ZOOMED_SIZE / 2, length - ZOOMED_SIZE);
    return [start, Math.min(length, start + ZOOMED_SIZE)];
  };
  const zoomIn = () =>
    set({ rows: around(query, queries), cols: around(key >= 0 || kind === "cross" ? key : query, keys) });
  return html`
    ${Math.max(...map.weights.shape) > ZOOMED_SIZE ? html`<button @click=${zoomIn}>Zoom to selection</button>` : nothing}
    ${state.rows.length || state.cols.length ? html`<button @click=${() => set({ rows: [], cols: [] })}>Whole map</button>` : nothing}`;
}

/** @type {Tab} */
export const heatmapTab = {
  name: "heatmap",
  title: "Heatmap",
  view: (scene) => picture(scene, scene.state.scale, caveatsOf(scene)),
  picture: async (scene) =>
    scene.map.weights.shape[1] ? toSvg(drawOf(scene, scene.state.scale), titleOf(scene)) : null,
};

/** @param {Scene} scene */
const maskNotes = ({ map, state }) => [
  MASKS[map.mask_shape],
  ...(state.edits.some(({ type }) => type === "mask" || type === "block")
    ? ["Your edits apply on top of it."]
    : []),
  ...(map.pooled.some((size) => size > 1) ? ["A pooled cell is allowed if any pair in it is."] : []),
];

/** @type {Tab} */
export const maskTab = {
  name: "mask",
  title: "Mask",
  view: (scene) => picture(scene, "mask", maskNotes(scene)),
  picture: (scene) =>
    toSvg(drawOf(scene, "mask"), titleOf(scene, `Mask of layer ${scene.state.layer}`, maskNotes(scene))),
};
