// A question-answering model's start and end scores, token by token.

import { textFields, whenLoaded } from "headscope/learn/controls.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { caption } from "headscope/ui/feedback.js";
import { largest, number } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html } from "lit-html";

export const defaults = { model: "", text: "", text_pair: "" };

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  /** @type {Answer<Run>} */
  const answer = page.use("run", page.state, "spans");
  return html`${textFields(page, { text: "Question", text_pair: "Passage" }, page.set)}${whenLoaded(
    page,
    answer,
    ({ tokens, prediction }) => {
      const { span } = prediction;
      if (!span) return html`<p class="note">Give a passage in which to look for the answer.</p>`;
      const top = largest([...span.start_scores, ...span.end_scores]);
      /** @param {number} score @param {boolean} chosen */
      const cell = (score, chosen) => {
        const { fill, text } = shade(page.theme.diverging, 0.5 + score / top / (score < 0 ? 8 : 2));
        return html`<span class=${chosen ? "chosen" : ""} style="background:${fill};color:${text}">${number(score, 1)}</span>`;
      };
      return html`${conclusion(prediction)}<ol class="token-scores">
        <li class="muted"><span>Token</span><span>Start</span><span>End</span></li>
        ${tokens.map(
          ({ label, index }) =>
            html`<li><bdi>${label}</bdi>${cell(span.start_scores[index], index === span.start)}${cell(span.end_scores[index], index === span.end)}</li>`,
        )}
      </ol>${caption(["Under each token stand its start score and its end score. The outlined two bound the answer."])}`;
    },
  )}`;
}
