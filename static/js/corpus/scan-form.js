import { DEFAULTS } from "headscope/corpus/state.js";
import { draft, onSubmit, startOrCancel, textBox, withoutDrafts } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { fileButton, readText } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html, nothing } from "lit-html";

export const MAX_CORPUS_BYTES = 2_000_000;
const MAX_SCAN_BYTES = 200_000_000;

/** @param {string} text @param {string} name @returns {Scan} */
function parseScan(text, name) {
  const refusal = new Error(`${name} is not a scan. Open the file that “headscope scan” wrote.`);
  let scan;
  try {
    scan = JSON.parse(text);
  } catch {
    throw refusal;
  }
  if (scan?.format !== "headscope-scan") throw refusal;
  if (scan.version !== 1) throw new Error(`${name} was written by a newer Headscope. Upgrade to open it.`);
  if (!(scan.roles?.self?.scores && scan.texts && scan.skipped && scan.cut)) throw refusal;
  return scan;
}

/** @param {CorpusPage} page @param {(() => void) | undefined} cancel */
export function scanForm(page, cancel) {
  const { state, passing, note, set } = page;
  const name = draft(page, "name");
  /** @param {Partial<CorpusState>} [changes] */
  const submit = (changes) => {
    const [model, text, column] = ["model", "text", "column"].map((field) => draft(page, field));
    note({ drafts: withoutDrafts(page, "model", "text", "column", "fileError") });
    set({
      model: model.trim() || state.model,
      text,
      name,
      column,
      opened: null,
      layer: -1,
      head: -1,
      ...changes,
    });
    page.retry();
  };
  /** @param {Error} error */
  const complain = ({ message }) => note({ drafts: { ...passing.drafts, fileError: message } });
  /** @param {File} file */
  const openCorpus = (file) =>
    readText(file, MAX_CORPUS_BYTES, "Scan it with “headscope scan” and open the result here.").then(
      (text) => submit({ text, name: file.name, column: "" }),
      complain,
    );
  /** @param {File} file */
  const openScan = (file) =>
    readText(file, MAX_SCAN_BYTES)
      .then((text) => submit({ opened: parseScan(text, file.name) }))
      .catch(complain);
  const table = /\.(csv|tsv|jsonl?|ndjson)$/i.test(name);
  return html`<form class="asking" @submit=${onSubmit(submit)}>
      <div>
        ${textBox(page, "text", table ? `Corpus (${name})` : "Corpus, one text a line", { paragraphs: true })}
        <div class="chips">
          ${fileButton("Open a corpus…", ".txt,.csv,.tsv,.jsonl,.ndjson", openCorpus)}${fileButton("Open a saved scan…", ".json", openScan)}
          ${table ? html`<button type="button" @click=${() => submit({ text: DEFAULTS.text, name: "corpus.txt", column: "" })}>Back to lines</button>` : nothing}
        </div>
      </div>
      <div>
        <p class="lead">One sentence can mislead. A scan measures every head's roles over many, and keeps each head's strongest examples.</p>
        <div class="fields">
          ${modelPicker(page, "model", "Model", (model) => submit({ model }))}
          ${table ? textBox(page, "column", "Column", { placeholder: "text" }) : html`<span class="spacer"></span>`}
          <div class="actions">${startOrCancel("Scan", cancel)}</div>
        </div>
      </div>
    </form>
    ${problem(passing.drafts.fileError ? new Error(passing.drafts.fileError) : undefined)}`;
}
