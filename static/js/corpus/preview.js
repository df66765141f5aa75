// What the model says to each example.

import { exampleLink } from "headscope/corpus/links.js";
import { checkbox, setOpened } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { count, percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const LISTED = 200;

/** @param {CorpusPage} page @param {Api.Preview} preview */
export function previewView(page, { outcomes }) {
  const { state, transient } = page;
  const wrong = outcomes.filter(({ right }) => right === false);
  const chosen = transient.opened.wrong && wrong.length ? wrong : outcomes;
  const filter = (/** @type {boolean} */ wrong) => setOpened(page, "wrong", wrong);
  /** @param {unknown} words @param {number | null} probability */
  const likely = (words, probability) =>
    html`<bdi>${words}</bdi> <span class="muted">${probability === null ? "" : percent(probability)}</span>`;
  /** @param {Api.Outcome} outcome */
  const line = ({ example, prediction, probability, rival_probability, right, contrast_problem }) =>
    html`<tr>
      <td class="muted">${example.line}</td>
      <td>${exampleLink(example, { model: state.model, layer: 0, head: 0 })}
        <div class="muted" dir="auto">${example.corrupted_text}</div>
        ${contrast_problem ? html`<div class="wrong">For patching, it ${contrast_problem}.</div>` : nothing}</td>
      <td>${likely(example.answer, probability)}</td>
      <td>${likely(example.rival, rival_probability)}</td>
      <td>${prediction ? html`<bdi>${prediction.label}</bdi> <span class="muted">${percent(prediction.probability)}</span>` : nothing}</td>
      <td class=${right ? "" : "wrong"}>${right === null ? "" : right ? "right" : "wrong"}</td>
    </tr>`;
  return html`<section class="card" aria-label="Examples">
    ${wrong.length ? checkbox(`Only the ${count(wrong.length)} that it gets wrong`, chosen === wrong, filter) : nothing}
    <div class="scroll" tabindex="0"><table class="outcomes">
      <thead><tr><th>Line</th><th>Text, and its contrast</th><th>Answer</th><th>Rival</th><th>The model says</th><th>Verdict</th></tr></thead>
      <tbody>${chosen.slice(0, LISTED).map(line)}</tbody>
    </table></div>
    ${caption([chosen.length > LISTED && `These are the first ${LISTED}.`, "Each example opens in the explorer. The tabs above run an experiment on all of them."])}
  </section>`;
}
