// The explorer's layout: the one place that knows all the views.

import { listingOf, loadScene } from "headscope/explorer/scene.js";
import { arrow } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { arithmeticTab } from "headscope/views/arithmetic.js";
import { compareTab } from "headscope/views/compare.js";
import { editList, editPanel } from "headscope/views/edits.js";
import { exportMenu } from "headscope/views/export.js";
import { liveOutput, scrubber } from "headscope/views/generation.js";
import { heatmapTab, maskTab } from "headscope/views/heatmap.js";
import { inputForm, switchModel } from "headscope/views/input.js";
import { linesTab } from "headscope/views/lines.js";
import { headPicker, viewMenu } from "headscope/views/options.js";
import { overview } from "headscope/views/overview.js";
import { positionsTab } from "headscope/views/positions.js";
import { prediction } from "headscope/views/prediction.js";
import { sentence } from "headscope/views/sentence.js";
import { sweepPanel, sweepPicture } from "headscope/views/sweep.js";
import { tableTab } from "headscope/views/table.js";
import { html, nothing } from "lit-html";

/** @type {Tab} */
const testTab = {
  name: "test",
  title: "Test",
  view: (scene) => html`${editPanel(scene)}${sweepPanel(scene)}`,
  picture: sweepPicture,
};

export const TABS = [
  heatmapTab,
  linesTab,
  tableTab,
  arithmeticTab,
  compareTab,
  testTab,
  maskTab,
  positionsTab,
];

/**
 * @param {{form?: boolean, tabs?: Tab[]}} [options] Without the form, the explorer shows one given run.
 * @returns {(context: Context) => Template}
 */
export function explorer({ form = true, tabs = TABS } = {}) {
  /** @type {Scene | undefined} The last good picture stays up through errors and waits. */
  let shown;
  return (context) => {
    const { run, error, scene } = loadScene(context);
    shown = scene ?? (shown && { ...shown, ...context, state: shown.state });
    const otherRun = shown?.run !== run.value;
    return html`
      ${form ? inputForm(listing(context, shown?.run.built_in), run.value) : nothing}
      ${problem(error, error && wayOut(context, error.code))}
      ${run.value?.notes.map((note) => html`<p class="note" role="status">${note}</p>`)}
      ${editList(context)}
      ${liveOutput(context, run)}
      <div class="results ${otherRun ? "stale" : ""}" ?inert=${otherRun}>
        ${shown ? results(shown, tabs) : error ? nothing : html`<div class="card placeholder"></div>`}
      </div>`;
  };
}

/** A model from the Train page is in no catalogue, but its run describes it. @param {Context} context @param {Entry | null} [entry] */
function listing(context, entry) {
  const { catalogue } = context;
  if (!entry || listingOf(catalogue, entry.name)) return context;
  return {
    ...context,
    catalogue: { ...catalogue, models: [...catalogue.models, { ...entry, downloaded: true }] },
  };
}

/** @param {Context} context @param {string} code */
function wayOut(context, code) {
  const { state, set, retry, catalogue } = context;
  if (code === "download_failed")
    return html`<span class="toolbar"><button @click=${retry}>Try again</button>
      <button @click=${() => switchModel(context, catalogue.fallback)}>Use a built-in model</button></span>`;
  if (code === "too_long")
    return html`<button @click=${() => set({ truncate: true })}>Cut it to fit</button>`;
  if (code === "bad_input" && state.rollout)
    return html`<button @click=${() => set({ rollout: false })}>Show one head</button>`;
  return code === "bad_input" ? nothing : html`<button @click=${retry}>Try again</button>`;
}

/** @param {Scene} scene @param {Tab[]} tabs */
function results(scene, tabs) {
  const tab = tabs.find(({ name }) => name === scene.state.tab) ?? tabs[0];
  /** @param {KeyboardEvent} event */
  const moveTab = (event) => {
    const next = (tabs.indexOf(tab) + (arrow(event)?.[1] ?? 0) + tabs.length) % tabs.length;
    if (tabs[next] === tab) return;
    scene.set({ tab: tabs[next].name }, { replace: true });
    /** @type {HTMLElement} */ (/** @type {HTMLElement} */ (event.currentTarget).children[next]).focus();
  };
  return html`
    <section class="card reading" aria-label="The selected token">
      <div>${sentence(scene)}${scrubber(scene)}</div>
      ${prediction(scene)}
    </section>
    <section class="card stage" aria-label="The selected head">
      <div class="tabs" role="tablist" aria-label="Views" @keydown=${moveTab}>
        ${tabs.map(
          ({ name, title }) =>
            html`<button role="tab" aria-selected=${name === tab.name} tabindex=${name === tab.name ? 0 : -1}
              @click=${() => scene.set({ tab: name })}>${title}</button>`,
        )}
      </div>
      <div class="toolbar">${headPicker(scene)}<span class="spacer"></span>${viewMenu(scene)}${exportMenu(scene, tab, tabs[0])}</div>
      <div role="tabpanel" aria-label=${tab.title} class="panel-${tab.name}">${tab.view(scene)}</div>
    </section>
    <section class="card all-heads" aria-label="All heads">${overview(scene)}</section>`;
}
