import { heatmap, labelled, outline } from "headscope/charts/heatmap.js";
import { headingOf, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { cellOf, cellsOf, isDrawable, shownMap, tokensIn, zoomNote } from "headscope/explorer/scene.js";
import { orientationOf } from "headscope/explorer/state.js";
import { arrow } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, largest, percent, range } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const ZOOMED_SIZE = 32;

const figure = memo(
  /** @param {AttentionMap} map @param {boolean} transpose @param {string} shows `mask`, or the weights on a `fixed` or `fitted` scale. */
  (map, transpose, shows) => {
    const weights = cellsOf(map);
    const z =
      shows === "mask" ? weights.map((row) => row.map((cell) => (cell === null ? null : 1))) : weights;
    const axes = labelled(map.labels, z, transpose);
    return heatmap({
      ...axes,
      ...(shows === "mask"
        ? { top: 2, hover: axes.hover.replace(/<b>.*/, "allowed") }
        : { top: shows === "fixed" ? 1 : largest(map.weights.data) || 1, scaleTitle: "Attention" }),
      most: weights.length > 64 ? 500 : 440,
      zoomable: true,
    });
  },
);

/** The sink that holds most of this map, if it holds much. @param {Scene} scene */
function sinkNote({ map, keys, state }) {
  const [rows, cols] = map.weights.shape;
  const shares = map.sinks.map((unit) => {
    const col = map.pooled[1] > 1 ? -1 : cellOf(map.key_spans, unit);
    return col < 0 ? 0 : range(rows).reduce((sum, row) => sum + map.weights.data[row * cols + col], 0) / rows;
  });
  const share = largest(shares);
  return (
    share > 0.25 &&
    state.combine !== "max" &&
    `“${keys[map.sinks[shares.indexOf(share)]].label}” is an attention sink, where heads leave the weight that they do not use; it holds ${percent(share)} of this map.`
  );
}

/** @param {Scene} scene @param {string} shows @returns {Labels} */
function labelsOf(scene, shows) {
  const { map } = scene;
  const labels = shows === "mask" ? { ...map.labels, ...map.mask_heading } : map.labels;
  const own = [
    zoomNote(scene),
    shows !== "mask" && sinkNote(scene),
    map.mask.data.includes(0) && "Hatched cells are blocked by the mask.",
  ];
  return { ...labels, notes: [...labels.notes, ...own.filter((note) => note !== false)] };
}

/** @param {Scene} scene @param {string} shows */
function picture(scene, shows) {
  const { map, state, theme, set } = scene;
  const [rows, cols] = map.weights.shape;
  if (!isDrawable(map))
    return html`<p class="empty">Every ${cols ? "row" : "key"} is hidden, and with them all of the attention.</p>${zoomButtons(scene)}`;
  /** @template T @param {T} x @param {T} y @returns {[T, T]} */
  const turned = (x, y) => (state.transpose ? [y, x] : [x, y]);
  const [row, col] = [cellOf(map.query_spans, scene.query), cellOf(map.key_spans, scene.key)];
  // On a very thin row, the outline is widened so that it does not hide the row.
  const clear = (/** @type {number} */ cells) => 0.5 + (cells > 48 ? cells / 200 : 0);
  const shapes = [
    ...(row < 0 ? [] : [outline(...turned([0, cols - 1], [row, row]), theme.q, clear(rows))]),
    ...(col < 0 ? [] : [outline(...turned([col, col], [0, rows - 1]), theme.k, clear(cols))]),
  ];

  /** @param {number} toRow @param {number} toCol */
  const pin = (toRow, toCol, replace = false) => {
    const query = tokensIn(scene, "queries", map.query_spans.data[2 * clamp(toRow, rows - 1)])[0];
    const key = toCol < 0 ? -1 : tokensIn(scene, "keys", map.key_spans.data[2 * clamp(toCol, cols - 1)])[0];
    scene.setTransient({ pairing: false });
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
      .draw=${figure(map, state.transpose, shows)} .theme=${theme} .shapes=${shapes} @keydown=${onKey} @zoom=${onZoom}
      @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => pin(...turned(detail.y, detail.x))}></plot-figure>
    <div class="footer">
      ${caption(labelsOf(scene, shows).notes)}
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

/** @param {Scene} scene @param {string} shows @returns {Shown | undefined} */
function shown(scene, shows) {
  const labels = labelsOf(scene, shows);
  const mask = shows === "mask";
  const picture = () => toSvg(figure(scene.map, scene.state.transpose, shows), headingOf(labels));
  const map = shownMap(scene, { ...orientationOf(scene.state), ...(mask && { values: "mask" }) }, picture);
  return map && { ...map, labels, field: mask ? "mask" : "weights" };
}

/** @type {Tab} */
export const heatmapTab = {
  name: "heatmap",
  title: "Heatmap",
  transposes: true,
  view: (scene) => picture(scene, scene.state.scale),
  shown: (scene) => shown(scene, scene.state.scale),
};

/** @type {Tab} */
export const maskTab = {
  name: "mask",
  title: "Mask",
  transposes: true,
  view: (scene) => picture(scene, "mask"),
  shown: (scene) => shown(scene, "mask"),
};
