import { bars } from "headscope/ui/controls.js";
import { number, percent, ranked } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/**
 * @param {Prediction} prediction
 * @param {Token[]} [tokens] Given, an answer's start and end scores are listed too.
 * @param {number} [position] Of several masks or tagged tokens, the one to show.
 */
export function conclusion({ task, text, slots, scores, span }, tokens, position) {
  if (task === "tags") {
    const own = tokens && position !== undefined && slots[position];
    return html`<p class="output" dir="auto">${text}</p>
      ${own ? html`<p class="caption">For “<bdi>${tokens[position].label}</bdi>”:</p>${bars(own.candidates.slice(0, 3))}` : nothing}`;
  }
  if (scores.length)
    return html`<dl class="stats">${scores.map(({ label, value }) => html`<div><dt>${label}</dt><dd>${number(value, 3)}</dd></div>`)}</dl>
      <p class="caption">The model's raw output, not a probability.</p>`;
  if (slots.length) {
    const slot = slots.find((each) => each.position === position) ?? slots[0];
    const which = html`<p class="caption">Mask ${slots.indexOf(slot) + 1} of ${slots.length}; pick another in the text.</p>`;
    return html`${bars(slot.candidates.slice(0, 5))}${slots.length > 1 ? which : nothing}`;
  }
  if (!text) return nothing;
  const answer = html`<p class="output" dir="auto">${text} ${span ? html`<span class="muted">${percent(span.probability)}</span>` : ""}</p>`;
  if (!span || !tokens) return answer;
  /** @param {string} title @param {number[]} scores */
  const best = (title, scores) =>
    html`<dt>${title}</dt><dd>${ranked([scores])
      .slice(0, 3)
      .map(
        ({ head: at, score }) =>
          html`<span><bdi>${tokens[at].label}</bdi> <span class="muted">${number(score, 1)}</span></span>`,
      )}</dd>`;
  return html`${answer}<dl class="span-scores">${best("Start scores", span.start_scores)}${best("End scores", span.end_scores)}</dl>`;
}
