// The layout of the long prompts page.

import { assemblyView } from "headscope/long/assembly.js";
import { costView } from "headscope/long/cost.js";
import { documentView } from "headscope/long/document.js";
import { findings } from "headscope/long/findings.js";
import { questionForm } from "headscope/long/form.js";
import { movingView } from "headscope/long/moving.js";
import { questionOf } from "headscope/long/state.js";
import { problem, recoveryButton } from "headscope/ui/feedback.js";
import { tabList } from "headscope/ui/tabs.js";
import { html, nothing } from "lit-html";

const TABS = [
  { name: "look", title: "The document", view: documentView },
  { name: "move", title: "Move the fact", view: movingView },
  { name: "assemble", title: "Assemble a prompt", view: assemblyView },
  { name: "cost", title: "Cost", view: costView },
];

/** @param {Page<LongState>} page @returns {Answer<Reading>} */
export function askReading({ state, use }) {
  const { fact, layer, head } = state;
  return use("long/read", {
    ...questionOf(state),
    ...(fact < 0 ? {} : { fact }),
    ...(layer < 0 ? {} : { layer, head }),
  });
}

/** @param {Catalogue} catalogue @param {LongExample[]} examples @returns {(page: Page<LongState>) => Template} */
export function longPrompts(catalogue, examples) {
  /** @type {LongScene | undefined} */
  let shown;
  return (page) => {
    const { value, error } = askReading(page);
    shown = value ? { ...page, reading: value } : shown && { ...shown, ...page, state: shown.state };
    const stale =
      shown !== undefined &&
      JSON.stringify(questionOf(shown.state)) !== JSON.stringify(questionOf(page.state));
    return html`${questionForm({ ...page, catalogue }, examples)}
      ${problem(error, error && recoveryButton(page, error.code))}
      ${value?.notes.map((note) => html`<p class="note" role="status">${note}</p>`)}
      <div class="results ${stale ? "stale" : ""}" ?inert=${stale}>${shown ? results(shown) : nothing}</div>`;
  };
}

/** @param {LongScene} scene */
function results(scene) {
  const tab = TABS.find(({ name }) => name === scene.state.tab) ?? TABS[0];
  return html`<section class="card" aria-label="The document">
      ${tabList(TABS, tab, scene.set)}
      <div role="tabpanel" aria-label=${tab.title}>${tab.view(scene)}</div>
    </section>
    <section class="card findings" aria-label="Findings">${findings(scene)}</section>`;
}
