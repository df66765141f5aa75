// Three recurrent designs, unrolled one tick at a time. Words and attention are the built-in RNN's own.

import { cellsOf } from "headscope/explorer/scene.js";
import { slider, sliding, textFields, whenLoaded } from "headscope/learn/controls.js";
import { scenesOf } from "headscope/learn/scenes.js";
import { segmented } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, percent } from "headscope/ui/format.js";
import { html, nothing, svg } from "lit-html";

export const defaults = { model: "", text: "", design: "fixed", tick: 7 };

const DESIGNS = { tagger: "Tagger", fixed: "One context", attention: "Attention" };
const PITCH = 66;

/** @param {FigurePage<typeof defaults>} page */
export function view(page) {
  const { model, text, design } = page.state;
  return html`${textFields(page, { text: "Text" }, page.set)}${whenLoaded(
    page,
    scenesOf(page, [{ model, text }]),
    ([scene]) => {
      const inputs = scene.keys.map(({ label }) => label);
      const outputs = design === "tagger" ? [] : scene.queries.map(({ predicts }) => predicts ?? "");
      const last = inputs.length + outputs.length - 1;
      const tick = clamp(page.state.tick, last);
      const weights = /** @type {number[] | undefined} */ (cellsOf(scene.map)[tick - inputs.length]);
      return html`${scene.run.notes.map((note) => html`<p class="note">${note}</p>`)}<div class="toolbar">
        ${segmented("Design", design, DESIGNS, (design) => page.set({ design }))}
        ${slider("Tick", tick, { max: last, shown: `${tick + 1} of ${last + 1}` }, sliding(page, "tick"))}
      </div>
      ${drawing(page.theme, design, inputs, outputs, tick, weights)}
      <p class="verdict-line" aria-live="polite">${describeTick(design, inputs, outputs[tick - inputs.length], tick, weights)}</p>
      ${caption(["The words and the attention come from our small RNN translator; the other two designs are sketched around them."])}`;
    },
  )}`;
}

/** @param {string} design @param {string[]} inputs @param {string} word @param {number} tick @param {number[]} [weights] */
function describeTick(design, inputs, word, tick, weights) {
  if (tick < inputs.length || !weights)
    return `It reads “${inputs[tick]}”${design === "tagger" ? " and tags it at once" : ""}. ${tick ? `This state had to wait for the ${tick === 1 ? "one" : tick} before it.` : ""}`;
  if (design === "fixed")
    return `To write “${word}” it has only the last state: one vector for the whole input.`;
  const top = Math.max(...weights);
  return `To write “${word}” it mixes a fresh context, ${percent(top)} of it from the state at “${inputs[weights.indexOf(top)]}”.`;
}

/** @param {Theme} theme @param {string} design @param {string[]} inputs @param {string[]} outputs @param {number} tick @param {number[]} [weights] */
function drawing(theme, design, inputs, outputs, tick, weights) {
  const width = Math.max(inputs.length, outputs.length) * PITCH;
  /** @param {number} at @param {string[]} row */
  const x = (at, row) => (width - row.length * PITCH) / 2 + (at + 0.5) * PITCH;
  /** @param {string[]} row @param {number} y @param {number} labelY @param {number} first The tick of its first state. @param {string} colour */
  const chain = (row, y, labelY, first, colour) =>
    row.map((word, at) => {
      const [cx, now] = [x(at, row), first + at];
      return svg`<g opacity=${now > tick ? 0.3 : 1}>
        ${at ? svg`<path d="M${cx - PITCH + 16} ${y}H${cx - 17}m-6-4l6 4l-6 4" fill="none" stroke=${theme.muted} />` : nothing}
        <rect x=${cx - 15} y=${y - 13} width="30" height="26" rx="7" stroke=${colour} stroke-width="1.5" fill=${now === tick ? colour : theme.paper} />
        ${now > tick && first ? nothing : svg`<text x=${cx} y=${labelY}>${word}</text>`}</g>`;
    });
  const writer = x(tick - inputs.length, outputs);
  /** @param {number} from @param {number} share */
  const link = (from, share) =>
    svg`<path d="M${x(from, inputs)} 58C${x(from, inputs)} 100 ${writer} 100 ${writer} 136" fill="none" stroke=${theme.accent} stroke-width=${0.4 + 7 * share} opacity=${0.2 + 0.8 * share} />`;
  const tags = inputs
    .slice(0, tick + 1)
    .map(
      (_, at) =>
        svg`<path d="M${x(at, inputs)} 58v72m-4-6l4 6l4-6" fill="none" stroke=${theme.muted} /><text x=${x(at, inputs)} y="152">tag ${at + 1}</text>`,
    );
  return html`<svg class="drawing" viewBox="0 0 ${width} 190" style="max-height:250px" role="img" aria-label="${DESIGNS[/** @type {"fixed"} */ (design)]}, unrolled">
    ${design === "tagger" ? tags : weights && (design === "fixed" ? link(inputs.length - 1, 1) : weights.map((share, from) => link(from, share)))}
    ${chain(inputs, 45, 20, 0, theme.k)}${chain(outputs, 150, 183, inputs.length, theme.q)}
  </svg>`;
}
