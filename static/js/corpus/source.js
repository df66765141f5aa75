// Where the examples come from: a shipped set, a table, or a template with word lists.

import { openButton } from "headscope/corpus/saving.js";
import { MAX_CORPUS_BYTES } from "headscope/corpus/scan-form.js";
import { draft, inputOf, numberBox, onSubmit, textBox, withoutDrafts } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { fileButton, readText } from "headscope/ui/files.js";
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

/** The request for /examples/read. @param {CorpusState} state @returns {Json} */
export function sourceOf({ source, count, table, table_name, toml, frame, contrast, answer, rival, lists }) {
  if (source === "table") return { table, name: table_name };
  if (source === "copy") return { table: toml, name: "copy.toml", count };
  if (source !== "template") return { set: source, count };
  const fields = Object.entries({ text: frame, contrast, answer, rival }).filter(([, text]) => text.trim());
  return { template: { frames: [Object.fromEntries(fields)], lists: listsIn(lists), count } };
}

/** Takes what has been typed into the state. @param {CorpusPage} page @param {Partial<CorpusState>} [changes] */
export function submitSource(page, changes) {
  const typed = Object.fromEntries(
    TYPED.flatMap((name) => (name in page.passing.drafts ? [[name, draft(page, name)]] : [])),
  );
  page.note({ drafts: withoutDrafts(page, ...TYPED, "fileError") });
  page.set({ ...typed, count: Number(draft(page, "count")) || 1, ...changes });
  page.retry();
}

/** @param {CorpusPage} page */
export const isTyping = ({ passing }) => TYPED.some((name) => name in passing.drafts);

/** @param {CorpusPage} page @param {Api.ExampleSet | undefined} read @param {Template} summary */
export function sourceForm(page, read, summary) {
  const { state, passing, note } = page;
  /** @param {Partial<CorpusState>} [changes] */
  const submit = (changes) => submitSource(page, changes);
  /** @param {Error} error */
  const complain = ({ message }) => note({ drafts: { ...passing.drafts, fileError: message } });
  /** @param {File} file */
  const openTable = (file) =>
    readText(file, MAX_CORPUS_BYTES, "Run it with “headscope experiment” and open the result here.").then(
      (table) => submit({ source: "table", table, table_name: file.name }),
      complain,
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
          ${fileButton("Open examples…", ".csv,.tsv,.jsonl,.ndjson,.txt,.toml", openTable)}${openButton(page, complain)}
        </div>
      </div>
      ${state.source === "table" ? tableFields(page) : state.source === "template" ? templateFields(page) : nothing}
      ${state.source === "copy" ? textBox(page, "toml", "Template", { paragraphs: true }) : nothing}
      ${summary}
    </form>
    ${problem(passing.drafts.fileError ? new Error(passing.drafts.fileError) : undefined)}`;
}

/** @param {CorpusPage} page */
function tableFields(page) {
  const name = page.state.table_name;
  const asTable = () => submitSource(page, { table_name: "examples.csv" });
  return html`${textBox(page, "table", `Examples (${name})`, { paragraphs: true })}
    ${
      /\.[ct]sv$/i.test(name)
        ? caption([
            "Paste from a spreadsheet, or type. The columns are text, contrast, answer, rival and any others.",
            MARKS,
          ])
        : html`<p class="caption">This is read as its name says. <button type="button" class="link" @click=${asTable}>Read it as a table instead</button></p>`
    }`;
}

/** @param {CorpusPage} page */
const templateFields = (page) =>
  html`<div class="fields">${textBox(page, "frame", "Text", { required: true })}${textBox(page, "contrast", "Contrast")}</div>
    <div class="fields">${textBox(page, "answer", "Answer")}${textBox(page, "rival", "Rival")}</div>
    ${textBox(page, "lists", "Word lists, one to a line", { paragraphs: true })}
    ${caption(["{land} draws from the list land, {land2} draws another, and {land.2} is the part after the slash.", MARKS])}`;
