// Two RNNs, trained now on the same examples: one with attention and one without.

import { plot } from "headscope/charts/plot.js";
import { lengthChart } from "headscope/train/charts.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

export const defaults = { task: "copy", length: 12, steps: 300, started: false };

const DESIGNS = { additive: "With attention", none: "One context vector" };

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { started, ...recipe } = page.state;
  const runs = Object.entries(started ? DESIGNS : {}).map(([attention, label]) => {
    /** @type {Answer<Api.Run>} */
    const answer = page.use("train", { ...recipe, network: "rnn", attention });
    return {
      label,
      answer,
      frames: answer.value?.frames ?? /** @type {TrainingFrame[]} */ (answer.partials),
    };
  });
  const training = runs.some(({ answer }) => answer.pending);
  const button = html`<div><button class=${training ? "" : "primary"} @click=${() => page.set({ started: !training })}>
    ${training ? "Stop" : "Train both"}</button></div>`;
  return html`${started && !training ? nothing : button}
    ${runs.map(({ answer }) => problem(answer.error, html`<button @click=${page.retry}>Try again</button>`))}
    ${started ? plot(page.theme, "Accuracy against length", lengthChart(runs)) : nothing}
    ${caption([
      `Each trains from scratch for ${recipe.steps} steps, and is tested on rows that it never saw. A row counts only if every letter is right.`,
      ...runs.flatMap(({ label, frames }) =>
        frames.slice(-1).map(({ accuracy, step }) => `${label}: ${percent(accuracy)} at step ${step}.`),
      ),
    ])}`;
}
