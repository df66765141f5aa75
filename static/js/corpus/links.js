import { explorerLink } from "headscope/core/link.js";
import { html } from "lit-html";

const SHOWN = 70; // characters at each end

/** A long text loses its middle, since the answer follows from its end. @param {string} text */
function excerpt(text) {
  const characters = [...text];
  return characters.length > 2 * SHOWN
    ? characters.toSpliced(SHOWN, characters.length - 2 * SHOWN, " … ").join("")
    : text;
}

/** A link that opens the whole example in the explorer. @param {Api.Sample["example"]} example @param {Json} state The rest of the explorer's. */
export function exampleLink({ text = "", text_pair, target }, state, title = excerpt(text)) {
  const given = Object.entries({ text, text_pair, target, ...state }).filter(([, value]) => value != null);
  return html`<a href=${explorerLink(Object.fromEntries(given))} target="_blank" title=${text} dir="auto">${title}</a>`;
}
