import { explorerLink, mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { needed } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { form } from "headscope/train/form.js";
import { shareRuns } from "headscope/train/in-class.js";
import { results } from "headscope/train/results.js";
import { problem } from "headscope/ui/feedback.js";
import { percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @type {TaskOffer[]} */
const offers = await needed("tasks");
/** @type {TrainState} */
const defaults = { task: offers[0].recipe.task, changes: {}, shown: {} };
const store = new Store(defaults);
const bench = new Store(/** @type {Bench} */ ({ runs: [], step: -1, kind: "", layer: -1, head: -1 }));

/** @param {string} task */
const offerFor = (task) => offers.find(({ recipe }) => recipe.task === task) ?? offers[0];

/** @param {Entry} entry */
const loaded = ({ name, description, accuracy, architecture, examples }) =>
  html`<p class="note" role="status">Loaded: ${description} Held-out accuracy: ${percent(accuracy ?? 0)}.
    <a target="_blank" href=${explorerLink({ model: name, text: examples[0]?.text ?? "", ...(architecture === "seq2seq" && { kind: "cross" }) })}
      >Open the loaded model in the explorer</a></p>`;

const page = mount(/** @type {HTMLElement} */ (document.querySelector("main")), store, (page) => {
  const context = { ...page, offers, offer: offerFor(page.state.task), bench };
  return html`${form(context)}${problem(bench.state.error)}
    ${bench.state.loaded ? loaded(bench.state.loaded) : nothing}${results(context)}`;
});
bench.subscribe(page.redraw);
shareRuns(store, bench, (task) => offerFor(task).recipe);
mirrorInUrl(store, defaults, ["task"]);
