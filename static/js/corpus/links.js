import { explorerLink } from "headscope/core/link.js";
import { shorten } from "headscope/ui/format.js";
import { html } from "lit-html";

/** An example in the explorer. @param {Api.Sample["example"]} example @param {Json} state The rest of the explorer's. */
export function exampleLink({ text = "", text_pair, target }, state, title = shorten(text, 140)) {
  const given = Object.entries({ text, text_pair, target, ...state }).filter(([, value]) => value != null);
  return html`<a href=${explorerLink(Object.fromEntries(given))} target="_blank" title=${text} dir="auto">${title}</a>`;
}
