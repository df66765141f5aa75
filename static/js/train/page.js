import { explorerLink, mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { fetchRequired } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { form } from "headscope/train/form.js";
import { shareRuns } from "headscope/train/in-class.js";
import { results } from "headscope/train/results.js";
import { problem } from "headscope/ui/feedback.js";
import { percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @type {TaskPreset[]} */
const presets = await fetchRequired("tasks");
/** @type {TrainState} */
const defaults = { task: presets[0].recipe.task, changes: {}, shown: {} };
const store = new Store(defaults);
const runStore = new Store(/** @type {RunsState} */ ({ runs: [], step: -1, kind: "", layer: -1, head: -1 }));

/** @param {string} task */
const presetFor = (task) => presets.find(({ recipe }) => recipe.task === task) ?? presets[0];

/** @param {Entry} entry */
const loaded = ({ name, description, accuracy, architecture, examples }) =>
  html`<p class="note" role="status">Loaded: ${description} Held-out accuracy: ${percent(accuracy ?? 0)}.
    <a target="_blank" href=${explorerLink({ model: name, text: examples[0]?.text ?? "", ...(architecture === "seq2seq" && { kind: "cross" }) })}
      >Open the loaded model in the explorer</a></p>`;

const page = mount(/** @type {HTMLElement} */ (document.querySelector("main")), store, (page) => {
  const context = { ...page, presets, preset: presetFor(page.state.task), runStore };
  return html`${form(context)}${problem(runStore.state.error)}
    ${runStore.state.loaded ? loaded(runStore.state.loaded) : nothing}${results(context)}`;
});
runStore.subscribe(page.redraw);
shareRuns(store, runStore, (task) => presetFor(task).recipe);
mirrorInUrl(store, defaults, ["task"]);
