import { nextSeed } from "headscope/core/published.js";
import { slider, sliding, textFields, whenLoaded } from "headscope/learn/controls.js";
import { bars } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { html } from "lit-html";

export const defaults = { model: "", text: "", temperature: 1, seed: 0 };

/** As many as each step reports, so that the bars are the very odds of the draw. */
const TOP_K = 8;

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { model, text, temperature, seed } = page.state;
  const body = { model, text, max_new_tokens: 12, sampling: { temperature, seed, top_k: TOP_K } };
  /** @type {Answer<Run>} */
  const answer = page.use("run", body, text);
  return html`${textFields(page, { text: "Text" }, page.set)}
    <div class="toolbar">${slider("Temperature", temperature, { max: 3, step: 0.1 }, sliding(page, "temperature"))}
      <span class="spacer"></span><button @click=${() => page.set({ seed: nextSeed(seed) })}>Draw again</button></div>
    ${whenLoaded(page, answer, ({ generation }) => {
      const [{ alternatives, chosen }] = generation?.steps ?? [];
      const odds = alternatives.map(
        ({ probability }) => (probability / alternatives[0].probability) ** (1 / Math.max(temperature, 1e-4)),
      );
      const total = odds.reduce((sum, each) => sum + each);
      return html`<div class="panels">
        <div><h4>The odds for the next token</h4>${bars(
          alternatives.map((each, at) => ({ ...each, probability: odds[at] / total })),
          chosen.id,
        )}</div>
        <div><h4>What it wrote</h4><p class="output" dir="auto"><span class="muted">${text}</span>${generation?.text}</p></div>
      </div>${caption([`Each draw is among the ${TOP_K} likeliest tokens.`])}`;
    })}`;
}
