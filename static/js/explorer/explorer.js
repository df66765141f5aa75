// The explorer's layout: the one place that knows all the views.

import { listingOf, loadScene } from "headscope/explorer/scene.js";
import { askSlice } from "headscope/explorer/weights.js";
import { modelTab } from "headscope/map/tab.js";
import { isRefusal, problem, recoveryButton } from "headscope/ui/feedback.js";
import { tabList } from "headscope/ui/tabs.js";
import { arithmeticTab } from "headscope/views/arithmetic.js";
import { compareTab } from "headscope/views/compare.js";
import { editList, editPanel } from "headscope/views/edits.js";
import { exportMenu } from "headscope/views/export.js";
import { liveOutput, pinnedOutput, scrubber } from "headscope/views/generation.js";
import { heatmapTab, maskTab } from "headscope/views/heatmap.js";
import { inputForm, switchModel } from "headscope/views/input.js";
import { linesTab } from "headscope/views/lines.js";
import { headPicker, viewMenu } from "headscope/views/options.js";
import { askThumbnails, linkRanking, overview } from "headscope/views/overview.js";
import { positionsTab } from "headscope/views/positions.js";
import { prediction } from "headscope/views/prediction.js";
import { sentence } from "headscope/views/sentence.js";
import { shownSweep, sweepPanel } from "headscope/views/sweep.js";
import { tableTab } from "headscope/views/table.js";
import { whyTab } from "headscope/why/tab.js";
import { textRenderer } from "headscope/why/text.js";
import { html, nothing } from "lit-html";

/** @type {Tab} */
const testTab = {
  name: "test",
  title: "Test",
  view: (scene) => html`${editPanel(scene)}${sweepPanel(scene)}`,
  shown: shownSweep,
};

export const TABS = [
  heatmapTab,
  linesTab,
  tableTab,
  arithmeticTab,
  compareTab,
  modelTab,
  whyTab(textRenderer),
  testTab,
  maskTab,
  positionsTab,
];

/**
 * @param {object} [parts]
 * @param {typeof inputForm | null} [parts.form] Without one, the explorer shows one given run.
 * @param {(scene: Scene) => Tab[]} [parts.tabs]
 * @param {boolean} [parts.reading] Whether the shaded text stands above the views.
 * @returns {(context: Context) => Template}
 */
export function explorer({ form = inputForm, tabs = () => TABS, reading = true } = {}) {
  /** @type {Scene | undefined} The last good picture stays up through errors and waits. */
  let shown;
  return (context) => {
    const { run, error, scene, state } = loadScene(context, shown?.run);
    if (state) askThumbnails(context, state); // in parallel with the map
    // So is the row that shades a long text, which its pooled map does not hold.
    if (
      reading &&
      state &&
      !scene &&
      shown?.map.pooled.some((size) => size > 1) &&
      isOtherHead(state, shown.state)
    )
      askSlice({ ...shown, ...context, state }, true, shown.query);
    shown = scene ?? (shown && { ...shown, ...context, state: shown.state, wanted: context.state });
    const wide = shown && tabs(shown).find(({ name }) => name === shown?.state.tab)?.wide;
    const otherRun = shown?.run !== run.value;
    return html`
      ${form?.(withTrainedModel(context, shown?.run.built_in), run.value)}
      ${problem(error, error && recoveryButtons(context, error.code, otherRun ? undefined : shown))}
      ${run.value?.notes.map((note) => html`<p class="note" role="status">${note}</p>`)}
      ${editList(context, run.value)}${pinnedOutput(context, run.value)}
      ${liveOutput(context, run)}
      <div class="results ${wide ? "wide" : reading ? "beside" : ""} ${otherRun ? "stale" : ""}" ?inert=${otherRun && Boolean(error || context.slow)}>
        ${shown ? results(shown, tabs(shown), reading) : error ? nothing : html`<div class="card placeholder"></div>`}
      </div>`;
  };
}

/** Whether the selected row is the same, but in another head. @param {State} state @param {State} before */
const isOtherHead = (state, before) =>
  state.direction !== "to" &&
  JSON.stringify({ ...state, layer: before.layer, head: before.head }) === JSON.stringify(before);

/** A model from the Train page is in no catalogue, but its run describes it. @param {Context} context @param {Entry | null} [entry] */
function withTrainedModel(context, entry) {
  const { catalogue } = context;
  if (!entry || listingOf(catalogue, entry.name)) return context;
  return {
    ...context,
    catalogue: { ...catalogue, models: [...catalogue.models, { ...entry, downloaded: true, loaded: true }] },
  };
}

/** @param {Context} context @param {string} code @param {Scene} [shown] The picture still up, if only the view failed. */
function recoveryButtons(context, code, shown) {
  const { set, catalogue, state } = context;
  if (code === "download_failed" && !state.media)
    return html`<span class="toolbar">${recoveryButton(context, code)}
      <button @click=${() => switchModel(context, catalogue.fallback)}>Use a built-in model</button></span>`;
  return isRefusal(code) && shown
    ? html`<button @click=${() => set(shown.state)}>Go back</button>`
    : recoveryButton(context, code);
}

/** @param {Scene} scene @param {Tab[]} tabs @param {boolean} reading */
function results(scene, tabs, reading) {
  const tab = tabs.find(({ name }) => name === scene.state.tab) ?? tabs[0];
  const text = reading ? html`<div>${sentence(scene)}${linkRanking(scene)}${scrubber(scene)}</div>` : nothing;
  const compared = scene.state.edits.length > 0 && scene.run.prediction.text;
  return html`
    ${reading || compared ? html`<section class="card reading" aria-label="The selected token">${text}${prediction(scene)}</section>` : nothing}
    <section class="card stage" aria-label="The selected head">
      ${tabList(tabs, tab, scene.set)}
      ${
        tab.wholeModel
          ? html`<div class="toolbar corner">${exportMenu(scene, tab)}</div>`
          : html`<div class="toolbar">${headPicker(scene)}<span class="spacer"></span>${viewMenu(scene, tab)}${exportMenu(scene, tab)}</div>`
      }
      <div role="tabpanel" aria-label=${tab.title}>${tab.view(scene)}</div>
    </section>
    <section class="card all-heads" aria-label="All heads">${overview(scene, !reading)}</section>`;
}
