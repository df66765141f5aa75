// Every head's effect on an answer, beside how much attention it pays.

import { headScatter } from "headscope/charts/head-scatter.js";
import { heatmap, labelled, outline } from "headscope/charts/heatmap.js";
import { headingOf, plot, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { passage } from "headscope/explorer/scene.js";
import { DEFAULTS, fresh, inputOf, ONE_HEAD } from "headscope/explorer/state.js";
import {
  draft,
  headList,
  onSubmit,
  select,
  setDrafts,
  startOrCancel,
  textBox,
} from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { largest, number, percent, ranked, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @type {Record<string, Partial<State>>} */
const EXAMPLES = {
  "Trophy or suitcase? (BERT)": {
    model: DEFAULTS.model,
    text: "The trophy didn't fit in the suitcase because the [MASK] was too big.",
    ...{ answer: "trophy", rival: "suitcase", query: 12, key: 2, layer: 8, head: 10 },
  },
  "Mary or John? (GPT-2)": {
    model: "openai-community/gpt2",
    text: "When Mary and John went to the store, John gave a drink to",
    corrupted_text: "When Mary and John went to the store, Mary gave a drink to",
    ...{ method: "patch", answer: "Mary", rival: "John", query: 13, key: 1, layer: 9, head: 9 },
  },
};

/** @type {[string, string][]} */
const PARTS = [
  ["heads", "Heads"],
  ["mlps", "Feed-forward"],
  ["positions", "Positions"],
];

/** @param {Scene} scene @returns {{body: Json, answer?: Answer<Effects>}} */
function ask({ state, use, kind }) {
  const { over, method, answer, rival, corrupted_text } = state;
  const body = {
    ...inputOf(state),
    kind,
    method,
    answer,
    rival,
    ...(over !== "heads" && { over }),
    ...(method === "patch" && { corrupted_text }),
  };
  return { body, answer: answer && rival ? use("sweep", body) : undefined };
}

/** @param {Effects} result */
const meaningOf = ({ corrupted_baseline }) =>
  corrupted_baseline === null ? "Change in the answer's lead" : "Share restored";

const effectMap = memo((/** @type {Effects} */ result) =>
  heatmap({
    ...labelled(result.labels, result.effects),
    ...{ top: largest(result.effects.flat()) || 1, diverging: true, most: 420, numbers: true },
    scaleTitle: meaningOf(result),
    hover: `${result.labels.column_title === "Head" ? "Head %{y}.%{x}" : "Layer %{y}, %{x}"}: <b>%{z:+.3f}</b>`,
  }),
);

const scatter = memo(
  /** @param {Effects} result @param {number[][]} attention @param {string} link @returns {Draw} */
  (result, attention, link) =>
    headScatter(
      { scores: attention, title: `Attention ${link}`, format: ".0%" },
      { scores: result.effects, title: meaningOf(result), format: "+.3f" },
    ),
);

/** The sweep's own answer and rival, or else those typed in Why, or else the model's likeliest tokens. @param {Scene} scene */
function proposedPair(scene) {
  const { state, run } = scene;
  const likeliest = run.prediction.slots[0]?.candidates.map(({ text }) => text.trim()) ?? [];
  const rival = (state.answer && state.rival) || draft(scene, "why_rival").trim();
  const answer =
    state.answer || draft(scene, "why_answer").trim() || likeliest.find((each) => each !== rival);
  return { answer, rival: rival || likeliest.find((each) => each !== answer) };
}

/** @param {Scene} scene */
export function sweepPanel(scene) {
  const { state, set, run, setTransient } = scene;
  if (!run.editable) return nothing;
  const { answer } = ask(scene);
  const [over, method] = [draft(scene, "over"), draft(scene, "method")];
  const fallbacks = { ...proposedPair(scene), corrupted_text: state.corrupted_text || state.text };
  const start = () => {
    const fields = Object.entries(fallbacks).map(([name, fallback]) => [name, draft(scene, name, fallback)]);
    set({
      ...Object.fromEntries(fields),
      over,
      method,
      ...(method === "patch" ? {} : { corrupted_text: "" }),
    });
    scene.retry();
  };
  const cancel = () => {
    setDrafts(scene, { answer: state.answer, rival: state.rival });
    set({ answer: "" }, { replace: true });
  };
  /** @param {Partial<State>} example */
  const show = (example) => {
    setTransient({ drafts: {} });
    set({ ...fresh(state), level: "token", kind: "", ...example });
  };
  /** @type {[string, string][]} */
  const methods = [
    ["zero", "Set each to zero"],
    ["mean", "Set each to its mean"],
    ["patch", "Patch from a contrast"],
  ];
  return html`<form class="sweep" @submit=${onSubmit(start)}>
      <div class="toolbar"><h3>Which ${over === "heads" ? "heads" : "parts"} matter?</h3><span class="spacer"></span>
        <div class="chips">${Object.entries(state.media || scene.serverless ? {} : EXAMPLES).map(([title, example]) => html`<button type="button" @click=${() => show(example)}>${title}</button>`)}</div>
      </div>
      <div class="fields">
        ${textBox(scene, "answer", "Answer", { fallback: fallbacks.answer ?? "", required: true })}${textBox(scene, "rival", "Rival", { fallback: fallbacks.rival ?? "", required: true })}
        <div class="actions">
          ${select("Parts", over, PARTS, (over) => setDrafts(scene, { over }))}
          ${select("Method", method, methods, (method) => setDrafts(scene, { method }))}
          ${startOrCancel("Sweep", answer?.pending && cancel)}
        </div>
      </div>
      ${method === "patch" ? textBox(scene, "corrupted_text", "Contrast sentence, of as many tokens", { fallback: fallbacks.corrupted_text }) : nothing}
    </form>
    ${answer ? whenReady(answer, (result) => results(scene, result)) : caption(["A sweep changes one head at a time and measures how the answer's lead over its rival moves."])}`;
}

/** @param {number} lead */
const standing = (lead) => (lead < 0 ? "trails" : "leads");

/** @param {Scene} scene @param {Effects} result */
function results(scene, result) {
  const { answer, rival, baseline, corrupted_baseline: contrast } = result;
  const byHead = result.labels.column_title === "Head";
  const part = byHead ? "head" : "part";
  const notes = [
    ...result.labels.notes,
    contrast === null
      ? `A negative effect means that the ${part} was helping the answer.`
      : `A positive share means that the ${part} carries the answer.`,
  ];
  return html`<p class="lead"><b>${answer.label}</b> (${percent(answer.probability)}) ${standing(baseline)} <b>${rival.label}</b>
      (${percent(rival.probability)}) by <b>${number(Math.abs(baseline))}</b> logits${contrast === null ? "" : `; on the contrast sentence it ${standing(contrast)} by ${number(Math.abs(contrast))}`}.</p>
    ${byHead ? headResults(scene, result, notes) : html`${plot(scene.theme, "Each part's effect", effectMap(result))}${caption(notes)}`}`;
}

/** @param {Scene} scene @param {Effects} result @param {string[]} notes */
function headResults(scene, result, notes) {
  const { state, theme, run, kind } = scene;
  const [queries, keys] = [passage(run, kind, "queries").tokens, passage(run, kind, "keys").tokens];
  const key = state.key >= 0 ? state.key : keys.findIndex(({ id }) => id === result.answer.id);
  /** @type {Answer<Api.HeadScores> | undefined} */
  const attention =
    key < 0 ? undefined : scene.use("heads", { ...inputOf(state), kind, query: [state.query], key: [key] });
  const scores = attention?.value?.scores;
  /** @param {{layer: number, head: number}} head */
  const open = (head) => scene.set({ ...head, ...ONE_HEAD, tab: "heatmap" });
  /** @param {CustomEvent<PlotPoint>} event */
  const onPick = ({ detail: { x, y, customdata } }) =>
    open({ layer: customdata?.[0] ?? y, head: customdata?.[1] ?? x });
  return html`${headList(ranked(result.effects, Math.abs).slice(0, 6), (effect) => signed(effect), state, open)}
    <div class="pair">
      <plot-figure class="effects" role="img" aria-label="Each head's effect" .draw=${effectMap(result)} .theme=${theme}
        .shapes=${[outline([state.head, state.head], [state.layer, state.layer], theme.ink)]} @pick=${onPick}></plot-figure>
      ${
        scores
          ? html`<plot-figure role="img" aria-label="Attention against effect" @pick=${onPick} .theme=${theme}
              .draw=${scatter(result, scores, `${queries[state.query].label} → ${keys[key].label}`)}></plot-figure>`
          : html`<p class="empty">${key < 0 ? "Pick two words in the sentence to set attention against effect." : ""}</p>`
      }
    </div>
    ${caption([...notes, Boolean(scores) && "A head far to the right and near zero looks important and is not.", "Pick a head to open it."])}`;
}

/** @param {Scene} scene @returns {Shown | undefined} */
export function shownSweep(scene) {
  const { body, answer } = ask(scene);
  const result = answer?.value;
  if (!result) return;
  const picture = () => toSvg(effectMap(result), headingOf(result.labels));
  return { path: "sweep", body, field: "effects", labels: result.labels, picture };
}
