// Small matrices as tables: some to type in, some computed.

import { inputOf, setDrafts } from "headscope/ui/controls.js";
import { number, percent } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html, nothing } from "lit-html";

/** @typedef {{rows?: string[], columns?: string[], role?: string}} Labels */

const LARGEST = 1000;

/** Two decimals at most, as on paper. @param {number} value */
export const brief = (value) => number(value).replace(/\.?0+$/, "");

/** "W_Q", with its subscript lowered. @param {string} name */
const symbol = (name) =>
  name.split(/_(\w+)/).map((part, index) => (index % 2 ? html`<sub>${part}</sub>` : part));

/** @param {string} name @param {Numbers} values @param {Labels} labels @param {(value: number, row: number, column: number) => unknown} cell */
const table = (name, values, { rows, columns, role = "" }, cell) =>
  html`<figure><figcaption><b class=${role}>${symbol(name)}</b> <span>${values.length} × ${values[0].length}</span></figcaption>
    <div class="scroll-x" tabindex=${values[0].length > 6 ? 0 : nothing}><table class="matrix" aria-label=${name}>
      ${columns ? html`<thead><tr>${rows ? html`<td></td>` : nothing}${columns.map((each) => html`<th scope="col">${each}</th>`)}</tr></thead>` : nothing}
      <tbody>${values.map(
        (line, row) =>
          html`<tr>${rows ? html`<th scope="row">${rows[row]}</th>` : nothing}${line.map((value, column) => html`<td>${cell(value, row, column)}</td>`)}</tr>`,
      )}</tbody>
    </table></div></figure>`;

/**
 * A box keeps what is typed, and passes it on whenever that is a number.
 * @param {Pick<Page<Json>, "transient" | "setTransient">} page
 * @param {string} name
 * @param {Numbers} values
 * @param {Labels} labels
 * @param {(values: Numbers) => void} change
 */
export function editable(page, name, values, labels, change) {
  const boxes = table(name, values, labels, (value, row, column) => {
    const id = `${name}, row ${row + 1}, column ${column + 1}`;
    const typed = page.transient.drafts[id];
    const unreadable = typed !== undefined && read(typed) === null;
    /** @param {Event} event */
    const type = (event) => {
      const text = inputOf(event).value;
      const next = read(text);
      setDrafts(page, { [id]: text });
      if (next !== null) change(values.with(row, values[row].with(column, next)));
    };
    const shown = unreadable || (typed !== undefined && read(typed) === value) ? typed : String(value);
    return html`<input aria-label=${id} aria-invalid=${unreadable ? "true" : nothing} .value=${shown} @input=${type}
      @focus=${(/** @type {Event} */ event) => inputOf(event).select()} />`;
  });
  return html`<div class="editable">${boxes}<p class="caption">Type a number from −${LARGEST} to ${LARGEST}, such as 0.5 or 1/2.</p></div>`;
}

/** @param {string} text */
function read(text) {
  const parts = text.replaceAll(",", ".").replace("−", "-").split("/");
  const [top, bottom = 1] = parts.map((part) => (part.trim() ? Number(part) : Number.NaN));
  return parts.length < 3 && Math.abs(top / bottom) <= LARGEST ? top / bottom : null;
}

/**
 * Each number is a button that shows its own arithmetic.
 * @param {{state: {cell: string}, set(changes: {cell: string}, how: {replace: boolean}): void, theme: Theme}} page
 * @param {{name: string, values: Numbers, how: (row: number, column: number) => string, shares?: boolean, labels: Labels}[]} matrices
 * @returns {{tables: Template[], working: Template}}
 */
export function computed({ state, set, theme }, matrices) {
  const [name, i, j] = state.cell.split("|");
  const named = matrices.find((each) => each.name === name && each.values[+i]?.[+j] !== undefined);
  const [chosen, atRow, atColumn] = named ? [named, +i, +j] : [matrices[0], 0, 0];
  /** @param {{shares?: boolean}} matrix @param {number} value */
  const write = ({ shares }, value) => (shares ? percent(value) : brief(value));
  const tables = matrices.map((matrix) =>
    table(matrix.name, matrix.values, matrix.labels, (value, row, column) => {
      const colours = matrix.shares && shade(theme.ramp, value);
      return html`<button aria-pressed=${matrix === chosen && row === atRow && column === atColumn}
        style=${colours ? `background:${colours.fill};color:${colours.text}` : nothing}
        @click=${() => set({ cell: `${matrix.name}|${row}|${column}` }, { replace: true })}>${write(matrix, value)}</button>`;
    }),
  );
  const working = html`<p class="how" aria-live="polite">${chosen.how(atRow, atColumn)} = <b>${write(chosen, chosen.values[atRow][atColumn])}</b>
    <span class="muted">Pick any result to see where it comes from.</span></p>`;
  return { tables, working };
}

/** @param {number} value */
export const factor = (value) => (brief(value).startsWith("−") ? `(${brief(value)})` : brief(value));

/** One cell of a matrix product, written out. @param {Numbers} left @param {Numbers} right */
export const product = (left, right) => (/** @type {number} */ row, /** @type {number} */ column) =>
  left[row].map((value, at) => `${factor(value)} × ${factor(right[at][column])}`).join(" + ");

/** One cell of a softmax, written out. @param {Numbers} scores */
export const softmax = (scores) => (/** @type {number} */ row, /** @type {number} */ column) =>
  `exp(${brief(scores[row][column])}) ÷ (${scores[row].map((score) => `exp(${brief(score)})`).join(" + ")})`;
