// The answer, and what the marked passage does for it.

import { heatmap, outline } from "headscope/charts/heatmap.js";
import { explorerLink } from "headscope/core/link.js";
import { memo } from "headscope/core/store.js";
import { paintsWhy, questionOf, whyOf } from "headscope/long/state.js";
import { headList } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { chance, largest, percent, range, ranked, shorten, signed } from "headscope/ui/format.js";
import { curvesView } from "headscope/why/curves.js";
import { askWhy } from "headscope/why/request.js";
import { html, nothing } from "lit-html";

const figure = memo((/** @type {number[][]} */ scores) =>
  heatmap({
    ...{
      z: scores[0].map((_, head) => scores.map((layer) => layer[head])),
      top: largest(scores.flat()) || 1,
    },
    ...{ x: range(scores.length).map(String), y: range(scores[0].length).map(String), most: 200 },
    ...{
      xTitle: "Layer",
      yTitle: "Head",
      xRole: "muted",
      yRole: "muted",
      scaleTitle: "Attention on the passage",
    },
    hover: "Head %{x}.%{y}: <b>%{z:.1%}</b>",
  }),
);

/** @param {LongScene} scene */
export function findings(scene) {
  const { reading, state } = scene;
  const { text, output_ids, max_new_tokens } = reading.input;
  const place = { layer: Math.max(0, state.layer), head: Math.max(0, state.head) };
  const run = {
    model: state.model,
    text,
    chat: state.chat,
    ...place,
    ...(output_ids ? { output_ids } : { max_new_tokens }),
  };
  const why = paintsWhy(state) ? askWhy(scene, whyOf(scene)) : undefined;
  const result = why?.final ? why.result : undefined;
  const leadIn = reading.lead_in ? html` after “<bdi>${shorten(reading.lead_in, 80)}</bdi>”` : nothing;
  return html`<h2 class="tag">The model's answer</h2>
    <p class="output" dir="auto">${reading.own_answer}</p>
    ${state.answer ? html`<h2 class="tag">The right answer</h2><p class="output" dir="auto">${reading.answer}</p>` : nothing}
    <p class="muted">Probability ${chance(reading.probability)}${leadIn} ·
      <a href="${explorerLink(run)}">Open in the explorer</a></p>
    ${
      reading.fact_scores
        ? fact(scene, reading.fact_scores, result?.sources[state.fact])
        : html`<p class="empty">Pick the passage that matters, to see which heads retrieve it and what the answer is without it.</p>`
    }
    ${result ? html`<h2 class="tag">As passages are deleted</h2>${curvesView(scene, whyOf(scene), result, reading.tokens)}` : nothing}`;
}

/** @param {LongScene} scene @param {number[][]} scores @param {Api.Source} [source] */
function fact({ reading, state, set, use, theme }, scores, source) {
  const { text, share } = reading.passages[state.fact];
  /** @type {Answer<Api.Removal>} */
  const { value: without, error } = use("long/without", { ...questionOf(state), fact: state.fact });
  /** @param {{layer: number, head: number}} head */
  const paint = (head) => set({ ...head, tab: "look" });
  const marked =
    state.layer < 0 ? [] : [outline([state.layer, state.layer], [state.head, state.head], theme.ink)];
  return html`<h2 class="tag">The marked passage</h2>
    <p class="k" dir="auto">${shorten(text, 160)}</p>
    <dl class="stats">
      <div><dt>Its share of attention</dt><dd>${percent(share)}</dd></div>
      <div><dt>Answer with it</dt><dd>${chance(reading.probability)}</dd></div>
      <div><dt>Without it</dt><dd>${without ? chance(without.probability_without) : "…"}</dd></div>
    </dl>
    ${problem(error)}
    ${without ? html`<p class="instead"><span class="muted">Without it the model writes:</span> <bdi>${without.answer_without}</bdi></p>` : nothing}
    ${
      source
        ? html`<h2 class="tag">Heads that carry it to the answer</h2>${headList(source.heads, signed, state, paint)}`
        : html`<h2 class="tag">Heads that retrieve it</h2>
            ${headList(ranked(scores).slice(0, 5), percent, state, paint)}
            <plot-figure role="img" aria-label="Each head's attention on the passage" .draw=${figure(scores)} .theme=${theme} .shapes=${marked}
              @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => paint({ layer: detail.x, head: detail.y })}></plot-figure>`
    }
    ${caption(["Pick a head to paint the document with it."])}`;
}
