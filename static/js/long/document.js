// The document, painted by the answer's attention, with a minimap.

import { arrow, segmented } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, count, largest, percent } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html, nothing, svg } from "lit-html";

/** @param {LongScene} scene */
export function documentView({ reading, state, set, theme, passing, note, id }) {
  const { passages, elsewhere } = reading;
  const top = largest(passages.map(({ share }) => share)) || 1;
  const cursor = clamp(passing.hover < 0 ? state.fact : passing.hover, passages.length - 1);
  /** @param {number} index */
  const mark = (index) => set({ fact: index === state.fact ? -1 : index, measuring: "", facts: "" });
  /** @param {number} index */
  const reveal = (index) =>
    document.getElementById(`${id}-passage-${index}`)?.scrollIntoView({ block: "nearest" });
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    if (event.key === "Enter") mark(cursor);
    if (!move) return;
    const hover = clamp(cursor + move[0] + move[1], passages.length - 1);
    note({ hover });
  };

  let reached = 0;
  const stripes = passages.map(({ tokens, share }, index) => {
    const [y, height] = [reached, Math.max(1, tokens)];
    reached += height;
    return svg`<rect x="0" width="3" y=${y} height=${height} fill=${shade(theme.ramp, share / top).fill} @click=${() => reveal(index)} />
      ${index === state.fact ? svg`<line x1="3.6" x2="3.6" y1=${y} y2=${y + height} stroke=${theme.k} />` : nothing}`;
  });
  const units = { sentence: "Sentences", paragraph: "Paragraphs" };
  return html`<div class="toolbar">
      <p class="muted">${state.layer < 0 ? "Mean of all heads" : `Head ${state.layer}.${state.head}`}, while writing the answer</p>
      ${state.layer < 0 ? nothing : html`<button class="link" @click=${() => set({ layer: -1, head: -1 })}>Show all heads</button>`}
      <span class="spacer"></span>
      ${segmented("Paint by", state.unit, units, (unit) => set({ unit, fact: -1, measuring: "" }))}
    </div>
    <div class="painted">
      <div class="document" role="listbox" aria-label="Passages; Enter marks the fact" tabindex="0" dir="auto"
        aria-activedescendant="${id}-passage-${cursor}" @keydown=${onKey}>${passages.map(
          ({ text, gap, share }, index) => {
            const { fill, text: ink } = shade(theme.ramp, share / top);
            return html`${gap}<span id="${id}-passage-${index}" role="option" aria-selected=${index === state.fact} title=${percent(share)}
            class=${index === cursor ? "cursor" : ""} style="background:${fill};color:${ink}" @click=${() => mark(index)}>${text}</span>`;
          },
        )}</div>
      <svg class="minimap" role="img" aria-label="The whole document, from top to bottom" viewBox="0 0 4.2 ${reached}"
        preserveAspectRatio="none" shape-rendering="crispEdges">${stripes}</svg>
    </div>
    <p class="legend">0% <i style="background:linear-gradient(to right,${theme.ramp})"></i> ${percent(top)} of the attention</p>
    ${caption([
      `${count(reading.tokens)} tokens. The passages hold ${percent(passages.reduce((sum, { share }) => sum + share, 0))} of the attention;`,
      `the very first token ${percent(elsewhere.first_token)}, the question ${percent(elsewhere.question)},`,
      `the answer so far ${percent(elsewhere.answer)}, and spacing or template ${percent(elsewhere.other)}.`,
    ])}`;
}
