// The same generation, timed with the KV cache and without.

import { PUBLISHED } from "headscope/core/published.js";
import { lineChart } from "headscope/learn/chart.js";
import { slider } from "headscope/learn/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { bytes, duration, number } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

export const defaults = { model: "", text: "", max_new_tokens: 64, started: false };

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { started, ...body } = page.state;
  /** @type {Answer<Run> | undefined} */
  const cached = started ? page.use("run", body) : undefined;
  /** @type {Answer<Run> | undefined} One after the other, so that neither slows the other. */
  const plain = cached?.value && page.use("run", { ...body, kv_cache: false });
  const runs = [cached, plain].map((answer, at) => ({
    name: at ? "Cache off" : "Cache on",
    steps: answer?.value?.generation?.steps ?? /** @type {Step[]} */ (answer?.partials ?? []),
  }));
  const lines = runs.map(({ name, steps }) => ({
    name,
    x: steps.slice(1).map((_, at) => at + 2),
    y: steps.slice(1).map(({ seconds }, at) => 1000 * (seconds - steps[at].seconds)),
  }));
  /** @param {number} max_new_tokens */
  const resize = (max_new_tokens) => page.set({ max_new_tokens, started: false }, { replace: true });
  const texts = [cached, plain].map((answer) => answer?.value?.generation?.text);
  return html`<div class="toolbar">${PUBLISHED ? nothing : slider("Tokens to write", body.max_new_tokens, { min: 16, max: 192, step: 16 }, resize)}
      <span class="spacer"></span>${started ? nothing : html`<button class="primary" @click=${() => page.set({ started: true })}>Time both</button>`}</div>
    ${problem(cached?.error ?? plain?.error, html`<button @click=${page.retry}>Try again</button>`)}
    ${runs[0].steps.length ? lineChart(page.theme, lines, { x: "Token written", y: "Milliseconds for it", yAxis: { rangemode: "tozero" } }) : nothing}
    <div class="panels">${runs.map(({ name, steps }) => (steps.length > 1 ? html`<div><h4>${name}</h4>${totals(steps)}</div>` : nothing))}</div>
    ${caption([`Timed on ${PUBLISHED ? "the computer that published this course" : "this server"}.`, texts[1] !== undefined && (texts[0] === texts[1] ? "Both wrote the same text." : "Rounding made the two texts part ways.")])}`;
}

/** @param {Step[]} steps */
function totals(steps) {
  const [first, last] = [steps[0], steps[steps.length - 1]];
  return html`<dl class="stats">
    <div><dt>First token</dt><dd>${duration(first.seconds)}</dd></div>
    <div><dt>Tokens a second</dt><dd>${number((steps.length - 1) / (last.seconds - first.seconds), 0)}</dd></div>
    <div><dt>Memory kept</dt><dd>${bytes(last.cache_bytes)}</dd></div>
  </dl>`;
}
