// A corpus is too large for a link, so this page keeps its state with the tab's history entry, which outlasts
// a reload. A result is shared as its file.

import { fromFragment, toFragment } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { EXPERIMENTS, experimentsView, keepRunning } from "headscope/corpus/experiments.js";
import { scanForm } from "headscope/corpus/scan-form.js";
import { scanView } from "headscope/corpus/scatter.js";
import { TYPED } from "headscope/corpus/source.js";
import { DEFAULTS, LINKED, modelOf } from "headscope/corpus/state.js";
import { fieldsOf, isReadable } from "headscope/corpus/table.js";
import { problem } from "headscope/ui/feedback.js";
import { tabList } from "headscope/ui/tabs.js";
import { html, nothing } from "lit-html";

const TABS = [{ name: "roles", title: "Roles" }, { name: "examples", title: "Examples" }, ...EXPERIMENTS];

const catalogue = await fetchCatalogue();
/** @type {Store<CorpusState>} */
const store = new Store({ ...DEFAULTS, ...history.state, ...fromFragment(location.hash, LINKED) });
/** @type {{scan: Scan, of: CorpusState} | undefined} */
let shown;
let timer = 0;
/** @type {Transient["drafts"]} What has been typed and not yet run. */
let drafts = {};

function writeEntry() {
  const { state } = store;
  const linked = Object.fromEntries(Object.entries(state).filter(([name]) => name in LINKED));
  const typed = Object.fromEntries(Object.entries(drafts).filter(([name]) => TYPED.includes(name)));
  const opened = shown?.of === state ? shown.scan : state.opened;
  history.replaceState({ ...state, ...typed, started: {}, opened }, "", toFragment(linked, LINKED, []));
}

// Browsers refuse a history entry that is rewritten too often, as by a slider, so changes wait a moment.
function scheduleWrite() {
  clearTimeout(timer);
  timer = setTimeout(writeEntry, 100);
}
store.subscribe(scheduleWrite);
addEventListener("hashchange", () => store.set(fromFragment(location.hash, LINKED)));

/** @param {CorpusPage} page */
function rolesView(page) {
  const { model, opened } = page.state;
  /** @type {Answer<Scan> | undefined} */
  const answer =
    opened || !isReadable(page, page.state)
      ? undefined
      : page.use("scan", { model, ...fieldsOf(page.state) });
  const scan = opened ?? answer?.value;
  const fresh = scan && scan !== shown?.scan;
  if (scan) shown = { scan, of: store.state };
  if (fresh) writeEntry();
  const cancel = answer?.pending && shown ? () => page.set({ opened: shown?.scan }) : undefined;
  return html`${scanForm(page, cancel)}${problem(answer?.error)}
    <div class="results ${scan ? "" : "stale"}">${shown ? scanView(page, shown.scan) : nothing}</div>`;
}

mount(/** @type {HTMLElement} */ (document.querySelector("main")), store, (mounted) => {
  const tab = TABS.find(({ name }) => name === mounted.state.tab) ?? TABS[0];
  const state = { ...mounted.state, tab: tab.name };
  const page = { ...mounted, catalogue, state: { ...state, model: modelOf(state, catalogue) } };
  if (drafts !== page.transient.drafts) scheduleWrite();
  drafts = page.transient.drafts;
  const running = keepRunning(page);
  return html`<div class="corpus-tabs">${tabList(TABS, tab, (changes) => page.set({ ...changes, cell: [], group: -1 }))}</div>
    ${tab.name === "roles" ? rolesView(page) : experimentsView(page, running[tab.name])}`;
});
