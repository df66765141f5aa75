// Token-to-token lines. Every style is an attribute, so the same drawing can be saved as a file.

import { headingLines, headingOf, serialised } from "headscope/charts/plot.js";
import { cellOf, cellsOf, firstUnits, shownMap, tokensIn, zoomNote } from "headscope/explorer/scene.js";
import { caption } from "headscope/ui/feedback.js";
import { largest, percent, shorten } from "headscope/ui/format.js";
import { FONT, LIGHT } from "headscope/ui/theme.js";
import { html, nothing, svg } from "lit-html";

const ALL_ROWS_UP_TO = 64;
const FAINTEST = 0.01;

/** @param {Scene} scene @param {Theme} theme @param {string[]} [heading] */
function drawing(scene, theme, heading = []) {
  const { map, state, transient } = scene;
  const width = heading.length ? 720 : innerWidth < 600 ? 360 : 640;
  const { rows, columns: cols, row_title, column_title } = map.labels;
  const cells = cellsOf(map);
  const selected = cellOf(
    map.query_spans,
    transient.hover >= 0 && !transient.pairing ? transient.hover : scene.query,
  );
  const top = state.scale === "fixed" ? 1 : largest(map.weights.data) || 1;
  const longer = Math.max(rows.length, cols.length);
  const pitch = longer > 20 ? 18 : 27;
  const [left, right, above] = [width * 0.27, width * 0.66, 44 + heading.length * 18];
  const height = above + longer * pitch + 44;
  /** @param {number} index @param {number} of */
  const y = (index, of) => above + (index + 0.5 + (longer - of) / 2) * pitch;

  /** @param {number} row */
  const linesFrom = (row) =>
    cells[row].map((weight, col) => {
      if (weight === null || weight < FAINTEST * top) return nothing;
      const [from, to, middle] = [y(row, rows.length), y(col, cols.length), (left + right) / 2];
      return svg`<path d="M${left} ${from}C${middle} ${from} ${middle} ${to} ${right} ${to}"
        stroke=${row === selected ? theme.q : theme.accent} stroke-opacity=${(weight / top) * (row === selected ? 1 : 0.55)}
        stroke-width=${row === selected ? 3 : 1.5} fill="none" />`;
    });
  const [queryUnits, keyUnits] = [firstUnits(map.query_spans), firstUnits(map.key_spans)];
  const most = width < 600 ? 13 : 24;
  return html`<svg xmlns="http://www.w3.org/2000/svg" class="lines" width=${width} height=${height} viewBox="0 0 ${width} ${height}"
    font-family=${FONT} font-size="13" fill=${theme.ink} role="img" aria-label="Lines from each query to the keys it attends to"
    @pointerleave=${() => scene.setTransient({ hover: -1 })}>
    <rect width="100%" height="100%" fill=${theme.paper} />
    ${headingLines(heading)}
    <g font-weight="600" font-size="12">
      <text x=${left - 8} y=${above - 14} text-anchor=${row_title.length > 16 ? "middle" : "end"} fill=${theme.q}>${row_title}</text>
      <text x=${right + 8} y=${above - 14} fill=${theme.k}>${column_title}</text>
    </g>
    ${rows.map((_, row) => (row !== selected && rows.length <= ALL_ROWS_UP_TO ? linesFrom(row) : nothing))}
    ${selected < 0 ? nothing : linesFrom(selected)}
    ${rows.map(
      (
        label,
        row,
      ) => svg`<text id="${scene.id}-line-${row}" x=${left - 8} y=${y(row, rows.length) + 4} text-anchor="end" cursor="pointer"
        fill=${row === selected ? theme.q : theme.ink} font-weight=${row === selected ? 700 : 400}
        @pointerenter=${() => scene.setTransient({ hover: queryUnits[row] })}
        @click=${() => scene.set({ query: tokensIn(scene, "queries", queryUnits[row])[0] })}>${shorten(label, most)}</text>`,
    )}
    ${cols.map((label, col) => {
      const weight = cells[selected]?.[col] ?? 0;
      const chosen = keyUnits[col] === scene.key;
      return svg`<text x=${right + 8} y=${y(col, cols.length) + 4} cursor="pointer" fill=${chosen ? theme.k : theme.ink}
        font-weight=${chosen ? 700 : 400} @click=${() => scene.set({ key: tokensIn(scene, "keys", keyUnits[col])[0] })}
        >${shorten(label, most)}<tspan dx="8" font-size="11" fill=${theme.muted}>${weight >= FAINTEST ? percent(weight) : ""}</tspan></text>`;
    })}
    <linearGradient id="line-scale"><stop stop-color=${theme.q} stop-opacity="0" /><stop offset="1" stop-color=${theme.q} /></linearGradient>
    <g font-size="11" fill=${theme.muted} transform="translate(${left} ${height - 20})">
      <text x="-8" y="7" text-anchor="end">Attention 0%</text>
      <rect width=${right - left} height="6" fill="url(#line-scale)" />
      <text x=${right - left + 8} y="7">${percent(top)}</text>
    </g>
  </svg>`;
}

/** @param {Scene} scene */
const notes = (scene) => [
  scene.map.weights.shape[0] > ALL_ROWS_UP_TO
    ? "Only the selected query's lines are drawn."
    : "Other queries' lines are paler.",
  "Lines under 1% of the scale are left out.",
  zoomNote(scene),
];

/** @type {Tab} */
export const linesTab = {
  name: "lines",
  title: "Lines",
  view: (scene) =>
    html`<div class="scroll" tabindex="0" role="group" aria-label="Lines" aria-activedescendant="${scene.id}-line-${Math.max(0, cellOf(scene.map.query_spans, scene.query))}">${drawing(scene, scene.theme)}</div>${caption([...scene.map.labels.notes, ...notes(scene)])}`,
  shown: (scene) =>
    shownMap(scene, {}, async () =>
      serialised(drawing(scene, LIGHT, headingOf(scene.map.labels, notes(scene)).split("\n"))),
    ),
};
