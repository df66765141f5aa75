// A corpus is too large for a link, so this page keeps its state with the tab's history entry, which outlasts
// a reload. A scan is shared as its file.

import { mount } from "headscope/core/mount.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { corpusForm, SAMPLE } from "headscope/corpus/form.js";
import { scanView } from "headscope/corpus/scatter.js";
import { problem } from "headscope/ui/feedback.js";
import { html, nothing } from "lit-html";

const catalogue = await fetchCatalogue();
const ready = catalogue.models.some(({ name, downloaded }) => name === catalogue.default && downloaded);
/** @type {CorpusState} */
const start = {
  ...{
    model: ready ? catalogue.default : catalogue.fallback,
    text: SAMPLE,
    name: "corpus.txt",
    column: "",
    opened: null,
  },
  ...{ x: "previous_token", y: "duplicate_token", layer: -1, head: -1 },
};
/** @type {Scan | undefined} */
let shown;
/** @type {CorpusState | undefined} */
let kept;

mount(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  new Store({ ...start, ...history.state }),
  (page) => {
    const { model, text, name, column, opened } = page.state;
    /** @type {Answer<Scan> | undefined} */
    const answer = opened
      ? undefined
      : page.use("scan", { model, text, name, ...(column ? { column } : {}) });
    const scan = opened ?? answer?.value;
    shown = scan ?? shown;
    if (scan && page.state !== kept) history.replaceState({ ...page.state, opened: scan }, "");
    if (scan) kept = page.state;
    const cancel = answer?.pending && shown ? () => page.set({ opened: shown }) : undefined;
    return html`${corpusForm({ ...page, catalogue }, cancel)}${problem(answer?.error)}
    <div class="results ${scan ? "" : "stale"}">${shown ? scanView(page, shown) : nothing}</div>`;
  },
);
