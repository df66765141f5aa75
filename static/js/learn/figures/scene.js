// The explorer's own views of one run. The template lists which under `show`.

import { ROOT } from "headscope/classroom/navigation.js";
import { toFragment } from "headscope/core/link.js";
import { listingOf, MAP_SIZE } from "headscope/explorer/scene.js";
import { ALWAYS_IN_LINK, DEFAULTS, NEW_TOKENS } from "headscope/explorer/state.js";
import { choices, textFields, whenLoaded } from "headscope/learn/controls.js";
import { scenesOf } from "headscope/learn/scenes.js";
import { modelTab } from "headscope/map/tab.js";
import { clipTab } from "headscope/media/clip.js";
import { pictureTab } from "headscope/media/picture.js";
import { arithmeticTab } from "headscope/views/arithmetic.js";
import { editList } from "headscope/views/edits.js";
import { liveOutput, scrubber } from "headscope/views/generation.js";
import { heatmapTab, maskTab } from "headscope/views/heatmap.js";
import { linesTab } from "headscope/views/lines.js";
import { headPicker } from "headscope/views/options.js";
import { overview } from "headscope/views/overview.js";
import { positionsTab } from "headscope/views/positions.js";
import { prediction } from "headscope/views/prediction.js";
import { sentence } from "headscope/views/sentence.js";
import { whyTab } from "headscope/why/tab.js";
import { textRenderer } from "headscope/why/text.js";
import { html, nothing } from "lit-html";

export const defaults = { ...DEFAULTS, layer: 0, head: 0 };

/** Release 0.1.0 chose the encoder or the decoder by its number, `stack`. @param {Json} changes */
export const upgrade = ({ stack, ...changes }) =>
  typeof stack === "number" ? { kind: stack ? "cross" : "encoder", ...changes } : changes;

/** @typedef {FigurePage<State, {show: string[], choices?: Choices, fields?: Record<string, string>}>} Props */

const TABS = [
  heatmapTab,
  maskTab,
  linesTab,
  positionsTab,
  arithmeticTab,
  pictureTab,
  clipTab,
  modelTab,
  whyTab(textRenderer),
];
/** @type {Record<string, (scene: Scene) => Template>} */
const PANELS = {
  ...Object.fromEntries(TABS.map((tab) => [tab.name, tab.view])),
  overview,
};

/** @param {Props} page */
export function view(page) {
  const { state, options, catalogue } = page;
  // The picture and the clip fetch the rows that they draw, so the scene's own map can then be one cell.
  const size = options.show.includes("clip") && state.kind !== "cross" ? 100 : 1;
  /** @type {typeof page.use} */
  const use = (path, body, basis) =>
    page.use(path, state.media && body.size === MAP_SIZE ? { ...body, size } : body, basis);
  const answer = scenesOf({ ...page, use }, [state]);
  const [run] = answer.runs;
  const fields = options.fields ?? { text: "Text" };
  const words = listingOf(catalogue, state.model)?.words;
  const tab = TABS.find(({ name }) => options.show.includes(name))?.name ?? state.tab;
  return html`
    ${Object.keys(fields).length ? textFields(page, fields, (texts) => page.set({ ...NEW_TOKENS, ...texts })) : nothing}
    <div class="toolbar">${choices(page)}${options.show.includes("picker") && answer.value ? headPicker(answer.value[0]) : nothing}</div>
    ${run.value?.notes.map((note) => html`<p class="note" role="status">${note}</p>`)}
    ${editList(page, run.value)}${liveOutput(page, run)}
    ${whenLoaded(page, answer, ([scene]) => panels(scene, options.show))}
    <div class="figure-footer">
      ${words ? html`<details><summary>The words that this model knows</summary><p>${words.join(", ")}</p></details>` : nothing}
      <a href="${ROOT}/${state.media && "media"}${toFragment({ ...state, tab }, DEFAULTS, [...ALWAYS_IN_LINK, "combine"])}">Open this in the explorer</a>
    </div>`;
}

/** @param {Scene} scene @param {string[]} show */
function panels(scene, show) {
  // Picking two words asks which heads link them, so the ranking appears even where it was not listed.
  const ranks = show.includes("sentence") && scene.key >= 0;
  const names = Object.keys(PANELS).filter((name) => show.includes(name) || (name === "overview" && ranks));
  /** @param {string} name @param {(scene: Scene) => Template} view */
  const part = (name, view) => (show.includes(name) ? view(scene) : nothing);
  const reading = () =>
    html`<div class="reading"><div>${sentence(scene)}${part("steps", scrubber)}</div>${part("prediction", prediction)}</div>`;
  return html`${part("sentence", reading)}
    <div class="panels">${names.map((name) => html`<div class="shows-${name}">${PANELS[name](scene)}</div>`)}</div>`;
}
