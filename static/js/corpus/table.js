// A corpus or a table of examples as a file: opening it, its first rows, and the choices of how it is read.

import { checkbox, select } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { readBytes, readText } from "headscope/ui/files.js";
import { bytes, count, plural, range, shorten } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

export const TABLE_FILES = ".txt,.csv,.tsv,.json,.jsonl,.ndjson,.conllu,.parquet,.xlsx,.xlsm,.gz";
const MOST_BYTES = 2_000_000;
const COUNTED_ROWS = 100_000;
const HEADER_LINES = 10;
/** @type {[string, string][]} */
const LAYOUTS = [
  ["lines", "Lines"],
  ["table", "Table"],
  ["json", "JSON"],
  ["conllu", "CoNLL-U"],
];

/** A text file can be edited in the page. Any other goes to the server as it is. @param {File} file @param {string} otherwise */
export const openTable = (file, otherwise) =>
  readText(file, MOST_BYTES, otherwise).then(
    (text) => ({ text, file: "" }),
    async () => ({ file: await readBytes(file, MOST_BYTES, otherwise) }),
  );

/** Identifies a table by its first line, so that the choices lapse when another table is pasted over it. @param {TableFile} table */
const startOf = ({ text, file }) => (file || text.trimStart()).slice(0, 200).split("\n")[0];

/** The fields of a request that say what to read. @param {TableFile} table @param {string} [field] The text's. @returns {Json} */
export function fieldsOf(table, field = "text") {
  const { text, file, name, choices } = table;
  return {
    ...(file ? { file } : { [field]: text }),
    name,
    ...(choices.of === startOf(table) && choices.options),
  };
}

/** In place of the text box, which keeps what was typed in it. @param {TableFile} table @param {() => void} close */
export const openedFile = ({ name, file }, close) =>
  html`<p class="opened-file"><span><b><bdi>${name}</bdi></b> <span class="muted">${bytes(file.length * 0.75)}</span></span>
    <button type="button" @click=${close}>Close</button></p>`;

/** Whether the file can be used as it is read now. @param {CorpusPage} page @param {TableFile} table */
export function isReadable({ use }, table) {
  /** @type {Answer<Api.TablePreview>} */
  const { value } = use("corpus/read", fieldsOf(table));
  return Boolean(value && !value.question);
}

/**
 * @param {CorpusPage} page
 * @param {TableFile} table
 * @param {(choices: TableFile["choices"]) => void} change
 */
export function tablePreview({ use }, table, change) {
  const fields = fieldsOf(table);
  /** @type {Answer<Api.TablePreview>} */
  const { value, error } = use("corpus/read", fields, table.name);
  const { text: _text, file: _file, name: _name, ...options } = fields;
  /** @param {Json} options */
  const choose = (options) => change({ of: startOf(table), options });
  if (!value) {
    const undo = Object.keys(options).length
      ? html`<button type="button" @click=${() => choose({})}>Undo my choices</button>`
      : nothing;
    const others = table.file
      ? nothing
      : html`${error?.message.includes("“quoted”") ? html`<button type="button" @click=${() => choose({ ...options, quoted: false })}>Keep the quotes</button>` : nothing}
          <button type="button" @click=${() => choose({ read_as: "lines" })}>Read it as lines</button>`;
    return problem(error, html`<span class="toolbar">${others}${undo}</span>`);
  }
  const rows = `${plural(value.rows, "row")}${value.rows === COUNTED_ROWS ? " or more" : ""}`;
  if (value.read_as === "lines" && !table.file)
    return html`<p class="caption as-lines">${plural(value.rows, "text")}, one on each line.
      <button type="button" class="link" @click=${() => choose({ read_as: "table" })}>Read it as a table</button></p>`;
  const asked = asksForSheet(value, options)
    ? "Choose the sheet to read."
    : value.column === null && value.columns.length
      ? "Choose the column that holds the texts."
      : value.question;
  return html`<section class="card table-preview" aria-label="What will be read">
    <div class="toolbar">${controls(value, options, choose)}</div>
    ${[value.question && asked, ...value.notes].map((note) => (note ? html`<p class="note" role="status">${note}</p>` : nothing))}
    ${firstRows(value, (column) => choose(withColumn(value, options, column)))}
    ${caption([value.rows > value.first.length ? `The first ${value.first.length} of ${rows}.` : `${rows}.`])}
  </section>`;
}

/** @param {Api.TablePreview} preview @param {Json} options */
const asksForSheet = ({ sheets, question }, { sheet }) => sheets.length > 1 && question !== null && !sheet;

/** A column belongs to the sheet that is shown. @param {Api.TablePreview} preview @param {Json} options @param {string} column */
const withColumn = ({ sheet }, options, column) => ({ ...options, column, ...(sheet !== null && { sheet }) });

/** A choice resets the choices that depend on it. @param {Api.TablePreview} preview @param {Json} options @param {(options: Json) => void} choose */
function controls(preview, options, choose) {
  const { columns, column, header, quoted, sheets, read_as } = preview;
  const sheet = asksForSheet(preview, options) ? null : preview.sheet;
  /** @param {string} label @param {string | null} name @param {string[]} names @param {(name: string) => void} pick */
  const oneOf = (label, name, names, pick) =>
    select(
      label,
      name ?? "",
      (name === null ? ["", ...names] : names).map((each) => [each, shorten(each, 30) || "Choose…"]),
      pick,
    );
  /** @type {[number, string][]} */
  const lines = range(Math.max(HEADER_LINES, header ?? 0) + 1).map((line) => [
    line,
    line ? `Line ${line}` : "None",
  ]);
  const { column: _, ...others } = options;
  return html`
    ${sheets.length > 1 ? oneOf("Sheet", sheet, sheets, (sheet) => choose({ sheet })) : nothing}
    ${oneOf("Column", column, columns, (column) => choose(withColumn(preview, options, column)))}
    ${header === null ? nothing : select("Header", header, lines, (header) => choose({ ...others, header }))}
    ${quoted === null ? nothing : checkbox("Quoted", quoted, (quoted) => choose({ ...options, quoted }))}
    <span class="spacer"></span>
    ${read_as === null ? nothing : select("Read as", read_as, LAYOUTS, (read_as) => choose({ read_as }))}`;
}

/** @param {Api.TablePreview} preview @param {(column: string) => void} choose */
function firstRows({ columns, column, first }, choose) {
  const marked = (/** @type {number} */ place) => (columns[place] === column ? "chosen" : "");
  return html`<div class="scroll" tabindex="0"><table>
    <thead><tr><th>Line</th>${columns.map(
      (name, place) =>
        html`<th class=${marked(place)}><button type="button" class="link" aria-pressed=${name === column}
          @click=${() => choose(name)}><bdi>${shorten(name, 40)}</bdi></button></th>`,
    )}</tr></thead>
    <tbody>${first.map(
      ({ line, cells }) =>
        html`<tr><td>${count(line)}</td>${cells.map((cell, place) => html`<td class=${marked(place)} dir="auto" title=${cell}>${cell}</td>`)}</tr>`,
    )}</tbody>
  </table></div>`;
}
