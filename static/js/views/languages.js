import { select } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

/** For a model with language tokens. @param {Context} context @param {Run | undefined} run @param {(changes: Partial<State>) => void} choose */
export function languages({ state }, run, choose) {
  if (!run?.languages.length) return nothing;
  const speech = run.reads === "audio";
  /** @param {string} usual @param {string[]} codes @returns {[string, string][]} */
  const choices = (usual, codes) => [
    ["", usual],
    ...codes.toSorted().map((code) => /** @type {[string, string]} */ ([code, code])),
  ];
  return html`
    ${select("From", state.source_language, choices(speech ? "Detect" : "Default", run.languages), (source_language) => choose({ source_language }))}
    ${select("To", state.target_language, speech ? choices("The same", ["en"]) : choices("Default", run.languages), (target_language) => choose({ target_language }))}`;
}
