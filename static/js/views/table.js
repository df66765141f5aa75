import { caveatsOf, cellOf, cellsOf, labelsOf, subjectOf } from "headscope/explorer/scene.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, range } from "headscope/ui/format.js";
import { html } from "lit-html";

const MOST = 48; // rows and columns; the export has them all

/** @param {number} length @param {number} centre */
const around = (length, centre) => range(length).splice(clamp(centre - MOST / 2, length - MOST), MOST);

/** @type {Tab} */
export const tableTab = {
  name: "table",
  title: "Table",
  view(scene) {
    const { map } = scene;
    const [labels, cells] = [labelsOf(map, scene.queries, scene.keys), cellsOf(map)];
    const selected = cellOf(map.query_spans, scene.query);
    const rows = around(labels.rows.length, selected);
    const cols = around(labels.cols.length, scene.key < 0 ? selected : cellOf(map.key_spans, scene.key));
    /** @param {number | null} weight */
    const cell = (weight) =>
      weight === null
        ? html`<td class="blocked"><span class="unseen">blocked</span></td>`
        : html`<td class=${weight >= 0.1 ? "strong" : ""}>${weight.toFixed(3)}</td>`;
    const cut = rows.length < labels.rows.length || cols.length < labels.cols.length;
    return html`<div class="scroll" tabindex="0" role="group" aria-label="Weights">
        <table class="numbers">
          <caption class="unseen">${subjectOf(scene.state)}: queries down, keys across</caption>
          <thead><tr><th scope="col"><span class="q">Query</span> \\ <span class="k">key</span></th>
            ${cols.map((col) => html`<th scope="col"><bdi>${labels.cols[col]}</bdi></th>`)}</tr></thead>
          <tbody>${rows.map(
            (row) =>
              html`<tr class=${row === selected ? "selected" : ""}><th scope="row"><bdi>${labels.rows[row]}</bdi></th>
                ${cols.map((col) => cell(cells[row][col]))}</tr>`,
          )}</tbody>
        </table>
      </div>
      ${caption([cut && `The ${MOST} rows and columns around the selection; Export has all of them.`, ...caveatsOf(scene)])}`;
  },
};
