// Where the examples come from: a shipped set, a table, or a template with word lists.

import { openButton } from "headscope/corpus/saving.js";
import { DEFAULTS } from "headscope/corpus/state.js";
import { fieldsOf, openedFile, openTable, TABLE_FILES, tablePreview } from "headscope/corpus/table.js";
import { draft, inputOf, numberBox, onSubmit, textBox, withoutDrafts } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { fileButton, fileProblem, showFileError } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html, nothing } from "lit-html";

const SOURCES = {
  "indirect-objects": "Indirect objects",
  agreement: "Subject-verb agreement",
  induction: "Induction",
  pronouns: "Pronouns",
  copy: "Your copy of a set…",
  table: "Your table…",
  template: "Your template…",
};
export const TYPED = ["model", "count", "table", "toml", "frame", "contrast", "answer", "rival", "lists"];
const MARKS = "Write [words](name) to mark a span.";

/** One list to a line, as in "animal: dog, cat". @param {string} text */
const listsIn = (text) =>
  Object.fromEntries(
    text
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => {
        const [name, words = ""] = line.split(/:(.*)/);
        return [name.trim(), words.split(",").flatMap((word) => word.trim() || [])];
      }),
  );

/** @param {CorpusState} state @returns {TableFile} */
const tableOf = ({ table, table_file, table_name, table_choices }) => ({
  text: table,
  file: table_file,
  name: table_name,
  choices: table_choices,
});

/** The user's own table, if that is the source. @param {CorpusState} state */
export const ownTable = (state) =>
  state.source === "table" && !/\.toml$/i.test(state.table_name) ? tableOf(state) : undefined;

/** The request for /examples/read. @param {CorpusState} state @returns {Json} */
export function sourceOf(state) {
  const { source, count, toml, frame, contrast, answer, rival, lists } = state;
  if (source === "table") return fieldsOf(tableOf(state), "table");
  if (source === "copy") return { table: toml, name: "copy.toml", count };
  if (source !== "template") return { set: source, count };
  const fields = Object.entries({ text: frame, contrast, answer, rival }).filter(([, text]) => text.trim());
  return { template: { frames: [Object.fromEntries(fields)], lists: listsIn(lists), count } };
}

/** Takes what has been typed into the state. @param {CorpusPage} page @param {Partial<CorpusState>} [changes] */
export function submitSource(page, changes) {
  const typed = Object.fromEntries(
    TYPED.flatMap((name) => (name in page.transient.drafts ? [[name, draft(page, name)]] : [])),
  );
  page.setTransient({ drafts: withoutDrafts(page, ...TYPED, "fileError") });
  page.set({ ...typed, count: Number(draft(page, "count")) || 1, ...changes });
  page.retry();
}

/** @param {CorpusPage} page */
export const isTyping = ({ transient }) => TYPED.some((name) => name in transient.drafts);

/** @param {CorpusPage} page @param {Api.ExampleSet | undefined} read @param {Template} summary */
export function sourceForm(page, read, summary) {
  const { state } = page;
  /** @param {Partial<CorpusState>} [changes] */
  const submit = (changes) => submitSource(page, changes);
  /** @param {File} file */
  const openExamples = (file) =>
    openTable(file, "Run it with “headscope experiment” and open the result here.").then(
      (opened) =>
        submit({
          source: "table",
          ...("text" in opened && { table: opened.text }),
          table_file: opened.file,
          table_name: file.name,
          table_choices: {},
        }),
      showFileError(page),
    );
  const editCopy = () => {
    const agreed = !state.toml || state.toml === read?.toml || confirm("Replace your earlier copy?");
    submit({ source: "copy", ...(agreed && { toml: read?.toml ?? "" }) });
  };
  const sources = Object.entries(SOURCES).filter(([name]) => name !== "copy" || state.toml);
  return html`<form class="source" @submit=${onSubmit(submit)}>
      <div class="fields">
        <div class="field model"><label for="field-source">Examples</label>
          <select id="field-source" @change=${(/** @type {Event} */ event) => submit({ source: inputOf(event).value })}>
            ${sources.map(([name, title]) => html`<option value=${name} .selected=${name === state.source}>${title}</option>`)}
          </select></div>
        ${modelPicker(page, "model", "Model", (model) => submit({ model }))}
        <div class="actions">
          ${state.source === "table" ? nothing : numberBox(page, "count", "How many", { min: 1 })}
          ${isTyping(page) ? html`<button>Use these</button>` : nothing}
        </div>
        <span class="spacer"></span>
        <div class="chips">
          ${read?.toml ? html`<button type="button" @click=${editCopy}>Edit a copy</button>` : nothing}
          ${fileButton("Open examples…", `${TABLE_FILES},.toml`, openExamples)}${openButton(page)}
        </div>
      </div>
      ${state.source === "table" ? tableFields(page) : state.source === "template" ? templateFields(page) : nothing}
      ${state.source === "copy" ? textBox(page, "toml", "Template", { paragraphs: true }) : nothing}
      ${summary}
    </form>
    ${fileProblem(page)}`;
}

/** @param {CorpusPage} page */
function tableFields(page) {
  const table = { ...tableOf(page.state), text: draft(page, "table") };
  const close = () =>
    submitSource(page, { table_file: "", table_name: DEFAULTS.table_name, table_choices: {} });
  const help = [
    "Paste from a spreadsheet, or type. The columns are text, contrast, answer, rival and any others.",
    MARKS,
  ];
  const box = table.file
    ? openedFile(table, close)
    : textBox(page, "table", `Examples (${table.name})`, { paragraphs: true });
  if (!ownTable(page.state))
    return html`${box}<p class="caption">This is read as a template. <button type="button" class="link" @click=${close}>Read it as a table instead</button></p>`;
  return html`<div class="own-table"><div>${box}${table.file ? nothing : caption(help)}</div>
    ${tablePreview(page, table, (table_choices) => submitSource(page, { table_choices }))}</div>`;
}

/** @param {CorpusPage} page */
const templateFields = (page) =>
  html`<div class="fields">${textBox(page, "frame", "Text", { required: true })}${textBox(page, "contrast", "Contrast")}</div>
    <div class="fields">${textBox(page, "answer", "Answer")}${textBox(page, "rival", "Rival")}</div>
    ${textBox(page, "lists", "Word lists, one to a line", { paragraphs: true })}
    ${caption(["{land} draws from the list land, {land2} draws another, and {land.2} is the part after the slash.", MARKS])}`;
