// Support is blue and opposition orange, wherever sources are painted.

import { largest, signed } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html } from "lit-html";

/** @param {Api.Attribution} result @param {Theme} theme @returns {{fill: string, text: string}[]} One for each source. */
export function shadesOf({ scores }, theme) {
  const top = largest(scores) || 1;
  return scores.map((score) => shade(theme.diverging, 0.5 + score / top / 2));
}

/** @param {Api.Attribution} result @param {Theme} theme */
export function legend({ scores }, theme) {
  const top = largest(scores);
  return html`<p class="legend">Against, ${signed(-top, 1)} <i style="background:linear-gradient(to right,${theme.diverging})"></i> ${signed(top, 1)}, for</p>`;
}

/** What the scores are counted in. @param {Api.Attribution} result */
export const measureOf = ({ rival, probability }) =>
  probability === null ? "score" : rival ? "logits of lead" : "log-odds";
