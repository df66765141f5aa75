import { labelled } from "headscope/charts/heatmap.js";
import { numbersSvg } from "headscope/charts/numbers.js";
import { headingOf } from "headscope/charts/plot.js";
import { cellOf, cellsOf, shownMap, zoomNote } from "headscope/explorer/scene.js";
import { orientationOf } from "headscope/explorer/state.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, range } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const MOST = 48; // rows and columns; a CSV file has them all

/** @param {number} length @param {number} centre */
const around = (length, centre) => range(length).splice(clamp(centre - MOST / 2, length - MOST), MOST);

/** The part of the map around the selection. @param {Scene} scene */
function windowOf(scene) {
  const { map, state } = scene;
  const whole = labelled(map.labels, cellsOf(map), state.transpose);
  const query = cellOf(map.query_spans, scene.query);
  const key = scene.key < 0 ? query : cellOf(map.key_spans, scene.key);
  const [rows, cols] = [
    around(whole.y.length, state.transpose ? key : query),
    around(whole.x.length, state.transpose ? query : key),
  ];
  const cut = rows.length < whole.y.length || cols.length < whole.x.length;
  return {
    ...whole,
    x: cols.map((col) => whole.x[col]),
    y: rows.map((row) => whole.y[row]),
    z: rows.map((row) => cols.map((col) => whole.z[row][col])),
    selected: rows.indexOf(state.transpose ? cellOf(map.key_spans, scene.key) : query),
    across: cols.indexOf(state.transpose ? query : key),
    notes: [
      zoomNote(scene),
      cut && `Up to ${MOST} rows and columns around the selection; the CSV file has all of them.`,
    ],
  };
}

/** @type {Tab} */
export const tableTab = {
  name: "table",
  title: "Table",
  transposes: true,
  view(scene) {
    const { x, y, z, selected, across, notes } = windowOf(scene);
    const axes = [html`<span class="q">query</span>`, html`<span class="k">key</span>`];
    const [rowAxis, columnAxis] = scene.state.transpose ? axes.toReversed() : axes;
    /** @param {number} row @returns {(weight: number | null, col: number) => Template} */
    const cell = (row) => (weight, col) => {
      const id =
        row === selected && col === Math.max(0, across)
          ? `${scene.id}-cell-${scene.query}-${scene.key}`
          : nothing;
      return weight === null
        ? html`<td id=${id} class="blocked"><span class="visually-hidden">blocked</span></td>`
        : html`<td id=${id} class=${weight >= 0.1 ? "strong" : ""}>${weight.toFixed(3)}</td>`;
    };
    return html`<div class="scroll" tabindex="0" role="group" aria-label="Weights" aria-activedescendant=${selected < 0 ? nothing : `${scene.id}-cell-${scene.query}-${scene.key}`}>
        <table class="numbers">
          <caption class="visually-hidden">${scene.map.labels.subject}</caption>
          <thead><tr><th scope="col">${rowAxis} \\ ${columnAxis}</th>${x.map((label) => html`<th scope="col"><bdi>${label}</bdi></th>`)}</tr></thead>
          <tbody>${y.map(
            (label, row) =>
              html`<tr class=${row === selected ? "selected" : ""}><th scope="row"><bdi>${label}</bdi></th>${z[row].map(cell(row))}</tr>`,
          )}</tbody>
        </table>
      </div>
      ${caption([...scene.map.labels.notes, ...notes])}`;
  },
  shown: (scene) =>
    shownMap(scene, orientationOf(scene.state), async () => {
      const table = windowOf(scene);
      return numbersSvg(headingOf(scene.map.labels, table.notes), table);
    }),
};
