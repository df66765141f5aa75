// The document, painted by what the answer rests on or by its attention, with a minimap.

import { paintsWhy, whyOf } from "headscope/long/state.js";
import { arrow, segmented } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { clamp, count, largest, percent, signed } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { legend, shadesOf } from "headscope/why/colours.js";
import { askWhy, verdict } from "headscope/why/request.js";
import { html, nothing, svg } from "lit-html";

/** @param {LongScene} scene */
export function documentView(scene) {
  const { reading, state, set, theme, transient, setTransient, id } = scene;
  const { passages } = reading;
  const { shades, titles, above, below } = paintsWhy(state) ? byScore(scene) : byAttention(scene);
  const cursor = clamp(transient.hover < 0 ? state.fact : transient.hover, passages.length - 1);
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
    setTransient({ hover });
  };

  let reached = 0;
  const stripes = passages.map(({ tokens }, index) => {
    const [y, height] = [reached, Math.max(1, tokens)];
    reached += height;
    return svg`<rect x="0" width="3" y=${y} height=${height} fill=${shades[index]?.fill ?? theme.line} @click=${() => reveal(index)} />
      ${index === state.fact ? svg`<line x1="3.6" x2="3.6" y1=${y} y2=${y + height} stroke=${theme.k} />` : nothing}`;
  });
  const units = { sentence: "Sentences", paragraph: "Paragraphs" };
  return html`<div class="toolbar">
      ${segmented("Paint", paintsWhy(state) ? "why" : "attention", { why: "What it rests on", attention: "Attention" }, (paint) => set({ paint, layer: -1, head: -1 }))}
      <span class="spacer"></span>
      ${segmented("Paint by", state.unit, units, (unit) => set({ unit, fact: -1, measuring: "" }))}
    </div>
    ${above}
    <div class="with-minimap">
      <div class="document" role="listbox" aria-label="Passages; Enter marks the fact" tabindex="0" dir="auto"
        aria-activedescendant="${id}-passage-${cursor}" @keydown=${onKey}>${passages.map(
          ({ text, gap }, index) => {
            const { fill = "none", text: ink = "inherit" } = shades[index] ?? {};
            return html`${gap}<span id="${id}-passage-${index}" role="option" aria-selected=${index === state.fact} title=${titles[index] ?? nothing}
            class=${index === cursor ? "cursor" : ""} style="background:${fill};color:${ink}" @click=${() => mark(index)}>${text}</span>`;
          },
        )}</div>
      <svg class="minimap" role="img" aria-label="The whole document, from top to bottom" viewBox="0 0 4.2 ${reached}"
        preserveAspectRatio="none" shape-rendering="crispEdges">${stripes}</svg>
    </div>
    ${below}`;
}

/** @param {LongScene} scene */
function byScore(scene) {
  const asked = askWhy(scene, whyOf(scene));
  const { result, error } = asked;
  return {
    shades: result ? shadesOf(result, scene.theme) : [],
    titles: result?.scores.map((score) => signed(score)) ?? [],
    above: error ? problem(error) : verdict(asked),
    below: result
      ? html`${legend(result, scene.theme)}${caption([`${count(scene.reading.tokens)} tokens.`, ...result.labels.notes])}`
      : nothing,
  };
}

/** @param {LongScene} scene */
function byAttention({ reading: { passages, elsewhere, tokens }, state, set, theme }) {
  const shares = passages.map(({ share }) => share);
  const top = largest(shares) || 1;
  const every = html`<button class="link" @click=${() => set({ layer: -1, head: -1, paint: "attention" })}>Show all heads</button>`;
  return {
    shades: shares.map((share) => shade(theme.ramp, share / top)),
    titles: shares.map(percent),
    above: html`<p class="verdict muted">${state.layer < 0 ? "Mean of all heads" : `Head ${state.layer}.${state.head}`}, while writing the answer ${state.layer < 0 ? nothing : every}</p>`,
    below: html`<p class="legend">0% <i style="background:linear-gradient(to right,${theme.ramp})"></i> ${percent(top)} of the attention</p>
      ${caption([
        `${count(tokens)} tokens. The passages hold ${percent(shares.reduce((sum, share) => sum + share, 0))} of the attention;`,
        `the very first token ${percent(elsewhere.first_token)}, the question ${percent(elsewhere.question)},`,
        `the answer so far ${percent(elsewhere.answer)}, and spacing or template ${percent(elsewhere.other)}.`,
      ])}`,
  };
}
