import { DEFAULTS } from "headscope/corpus/state.js";
import { openedFile, openTable, TABLE_FILES, tablePreview } from "headscope/corpus/table.js";
import { draft, onSubmit, startOrCancel, textBox, withoutDrafts } from "headscope/ui/controls.js";
import { fileButton, fileProblem, readText, showFileError } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html } from "lit-html";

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
  const { state, setTransient, set } = page;
  const { name, file } = state;
  /** @param {Partial<CorpusState>} [changes] */
  const submit = (changes) => {
    const [model, text] = ["model", "text"].map((field) => draft(page, field));
    setTransient({ drafts: withoutDrafts(page, "model", "text", "fileError") });
    set({
      model: model.trim() || state.model,
      text,
      opened: null,
      layer: -1,
      head: -1,
      ...changes,
    });
    page.retry();
  };
  /** @param {File} file */
  const openCorpus = (file) =>
    openTable(file, "Scan it with “headscope scan” and open the result here.").then(
      (opened) => submit({ ...opened, name: file.name, choices: {} }),
      showFileError(page),
    );
  /** @param {File} file */
  const openScan = (file) =>
    readText(file, MAX_SCAN_BYTES)
      .then((text) => submit({ opened: parseScan(text, file.name) }))
      .catch(showFileError(page));
  const close = () => submit({ file: "", name: DEFAULTS.name, choices: {} });
  const label = name === DEFAULTS.name ? "Corpus, one text a line or a table" : `Corpus (${name})`;
  return html`<form class="document-form" @submit=${onSubmit(submit)}>
      <div>
        ${file ? openedFile(state, close) : textBox(page, "text", label, { paragraphs: true })}
        <div class="chips">
          ${fileButton("Open a corpus…", TABLE_FILES, openCorpus)}${fileButton("Open a saved scan…", ".json", openScan)}
        </div>
      </div>
      <div>
        <p class="lead">One sentence can mislead. A scan measures every head's roles over many, and keeps each head's strongest examples.</p>
        <div class="fields">
          ${modelPicker(page, "model", "Model", (model) => submit({ model }))}
          <span class="spacer"></span>
          <div class="actions">${startOrCancel("Scan", cancel)}</div>
        </div>
      </div>
    </form>
    ${fileProblem(page)}
    ${tablePreview(page, { ...state, text: draft(page, "text") }, (choices) => submit({ choices }))}`;
}
