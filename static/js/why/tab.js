// The Why tab: what the answer rests on, and what happens without it.

import { headingOf, toSvg } from "headscope/charts/plot.js";
import { inputOf, ONE_HEAD } from "headscope/explorer/state.js";
import { headList, segmented } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { chance, number, percent, shorten, signed } from "headscope/ui/format.js";
import { measureOf } from "headscope/why/colours.js";
import { curvesView } from "headscope/why/curves.js";
import { otherAnswer } from "headscope/why/other-answer.js";
import { outputPicker } from "headscope/why/output.js";
import { askWhy, verdict } from "headscope/why/request.js";
import { html, nothing } from "lit-html";

const UNITS = {
  token: "Tokens",
  word: "Words",
  sentence: "Sentences",
  paragraph: "Paragraphs",
  turn: "Turns",
};

/** The units of which the text has more than one. @param {State} state @param {string} current */
function unitsIn({ text, text_pair, chat, messages, media }, current) {
  if (media) return { patch: "Picture", word: "Words" };
  const turns = chat ? messages.map(({ content }) => content) : [];
  const whole = [...turns, text, text_pair].join("\n").trim();
  const has = {
    turn: turns.length > 0,
    sentence: /[\p{Sentence_Terminal}\n].*\p{L}/su.test(whole),
    paragraph: whole.includes("\n"),
  };
  return Object.fromEntries(
    Object.entries(UNITS).filter(([name]) => name === current || (Reflect.get(has, name) ?? true)),
  );
}

/** @param {Scene} scene @returns {Json} */
const bodyOf = ({ state, run }) => ({
  ...(run.prediction.task === "tags" && run.reads === "text" && { position: state.query }),
  ...inputOf(state),
  ...(state.why_answer ? { answer: state.why_answer } : state.span.length ? { span: state.span } : {}),
  ...(state.why_rival && { rival: state.why_rival }),
  ...(state.unit && { unit: state.unit }),
});

/** Whether the run has an answer that could be explained. @param {Run} run */
export const canExplain = ({ prediction: { task, text }, editable }) =>
  editable && task !== "none" && text !== null;

/** @param {SourceRenderer} renderer @returns {Tab} */
export const whyTab = (renderer) => ({
  name: "why",
  title: "Why",
  wholeModel: true,
  view(scene) {
    const { run, set } = scene;
    if (!canExplain(run)) return html`<p class="empty">${nothingToExplain(run)}</p>`;
    const asked = askWhy(scene, bodyOf(scene));
    const { result, error, final } = asked;
    /** @param {number[]} span */
    const choose = (span) => {
      // On a picture, the other tabs then show where that same word looked.
      const row = run.reads === "image_text" && span.length > 0 && scene.kind === "decoder";
      const query = row && { query: run.tokens.findIndex(({ predicts }) => predicts) + span[0] };
      set({ span, why_answer: "", why_rival: "", source: -1, ...query });
    };
    return html`<div class="why">
      ${heading(scene, result)}${scene.saved ? nothing : outputPicker(scene, choose)}
      ${error ? problem(error) : verdict(asked)}
      ${result ? renderer.view(scene, result, (source) => set({ source }, { replace: true })) : error ? nothing : html`<div class="placeholder"></div>`}
      ${
        result && final
          ? html`<div class="pair"><div>${sourceView(scene, result)}</div>
              <div>${curvesView(scene, bodyOf(scene), result, run.tokens.length + (result.unit === "patch" ? (run.patches?.length ?? 0) : 0))}</div></div>${caption(result.labels.notes)}`
          : nothing
      }
      ${scene.saved ? nothing : otherAnswer(scene)}
    </div>`;
  },
  shown(scene) {
    const body = bodyOf(scene);
    const { result, final } = canExplain(scene.run)
      ? askWhy(scene, body)
      : { result: undefined, final: false };
    const draw = result && final && renderer.figure(scene, result);
    if (!draw) return;
    const picture = () => toSvg(draw, headingOf(result.labels, [result.summary]));
    return { path: "attribute", body, field: "scores", labels: result.labels, picture };
  },
});

/** @param {Run} run */
function nothingToExplain({ editable, prediction: { task }, mask_token }) {
  if (!editable) return "This model hands out only its finished weights, so its answers cannot be traced.";
  if (task === "masked_word")
    return `Put ${mask_token} in the text, and this tab shows why the model fills it in as it does.`;
  if (task === "answer_span")
    return "Add a passage, and this tab shows why the model marks its answer there.";
  return "This model predicts nothing, so there is no answer to explain.";
}

/** @param {Scene} scene @param {Api.Attribution} [result] */
function heading({ run, state, set, saved }, result) {
  const unit = /** @type {keyof typeof UNITS} */ (result?.unit ?? state.unit);
  const size = result && (result.probability === null ? number(result.value) : chance(result.probability));
  return html`<div class="toolbar">
    <h2>Why${result ? html` “<bdi>${shorten(result.outcome, 40)}</bdi>”${result.rival ? html` and not “<bdi>${result.rival}</bdi>”` : ""}` : " this answer"}?</h2>
    <span class="muted">${size}</span><span class="spacer"></span>
    ${run.reads.endsWith("text") && !saved ? segmented("Sources", unit, unitsIn(state, unit), (unit) => set({ unit, source: -1 })) : nothing}
  </div>`;
}

/** @param {Scene} scene @param {Api.Attribution} result */
function sourceView(scene, result) {
  const { state, set, use } = scene;
  const index = state.source in result.sources ? state.source : result.order[0];
  const { label, score, attention, probability_without, heads, tokens } = result.sources[index];
  /** @type {Api.Deletion | undefined} */
  const deletion =
    index === state.source && !scene.saved
      ? /** @type {Answer<Api.Deletion>} */ (use("without", { ...bodyOf(scene), sources: [index] })).value
      : undefined;
  const without = deletion?.probability ?? probability_without;
  /** @param {{layer: number, head: number}} head */
  const open = (head) => {
    const link = { kind: result.kind, query: result.rows[0], key: tokens[0] };
    set({ ...head, ...link, ...ONE_HEAD, tab: "" });
  };
  return html`<h3 class="k"><bdi>${shorten(label, 90)}</bdi></h3>
    <dl class="stats">
      <div><dt>Support, in ${measureOf(result)}</dt><dd>${signed(score)}</dd></div>
      <div><dt>Attention</dt><dd>${percent(attention)}</dd></div>
      ${without === null ? nothing : html`<div><dt>Answer without it</dt><dd>${(result.probability ?? 0) > 0.01 ? percent(without) : chance(without)}</dd></div>`}
    </dl>
    ${deletion ? html`<p dir="auto">${deletion.summary}</p>` : nothing}
    <h3 class="tag">Heads that carry it to the answer</h3>
    ${headList(heads, signed, { layer: -1, head: -1 }, open)}
    ${caption([index === state.source ? "Pick a head to open it." : "Pick any source to delete it, or a head to open it."])}`;
}
