// Three models on one sentence, each given it in the form that it was trained on.

import { modelTitle } from "headscope/explorer/scene.js";
import { textFields, whenLoaded } from "headscope/learn/controls.js";
import { scenesOf, staticHeatmap } from "headscope/learn/scenes.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { html } from "lit-html";

export const defaults = { text: "" };

/** @typedef {{title: string, does: string, prompt: string, state: Partial<State>}} Family */

/** @param {FigurePage<typeof defaults, {families: Family[]}>} page */
export function view(page) {
  const { families } = page.options;
  const text = page.state.text.trim();
  const cut = text.lastIndexOf(" ");
  /** @param {Family} family */
  const stateOf = ({ prompt, state }) => ({
    ...state,
    text: prompt.replace(/{(text|start)}/, (_, name) =>
      name === "text" || cut < 0 ? text : text.slice(0, cut),
    ),
  });
  return html`${textFields(page, { text: "Text" }, page.set)}
    ${whenLoaded(
      page,
      scenesOf(page, families.map(stateOf)),
      (scenes) =>
        html`<div class="panels">${scenes.map(
          (scene, at) => html`<div>
          <h4>${families[at].title}: ${modelTitle(page.catalogue, scene.state.model)}</h4>
          <p class="caption">${families[at].does}</p>${conclusion(scene.run.prediction)}
          ${staticHeatmap(scene)}<p class="caption">${scene.map.labels.subject}, ${scene.kind} attention.</p>
        </div>`,
        )}</div>`,
    )}`;
}
