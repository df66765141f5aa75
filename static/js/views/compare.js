// Two texts, two models, or one run with and without its edits.

import { heatmap, labelled, outline } from "headscope/charts/heatmap.js";
import { headingOf, plot, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { MAP_SIZE, modelTitle, passage, queryName, tokensIn } from "headscope/explorer/scene.js";
import { DEFAULTS, inputOf, mapBody, orientationOf } from "headscope/explorer/state.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { checkbox, draft, headList, onSubmit, select, textBox } from "headscope/ui/controls.js";
import { caption, problem, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, percent, ranked, shorten, signed } from "headscope/ui/format.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html, nothing } from "lit-html";

const SIDE_BY_SIDE_UP_TO = 22; // labels; wider maps stand one below the other

/** The second run's state. The default sentence is compared with its variant that ends in “small”. @param {State} state */
function secondOf(state) {
  const chosen = state.other_text || state.other_model || state.other_unedited;
  const variant =
    state.text === DEFAULTS.text && !state.edits.length ? state.text.replace("big", "small") : "";
  const model = state.other_model || state.model;
  const unedited = model !== state.model || (chosen ? state.other_unedited : true);
  const text = (chosen ? state.other_text : variant) || state.text;
  return {
    ...state,
    model,
    text,
    edits: unedited ? [] : state.edits,
    output_ids: model === state.model ? state.output_ids : [],
  };
}

/** @param {Scene} scene @returns {{second: State, body?: Json, answer?: Answer<Comparison>}} */
function ask(scene) {
  const { state, use } = scene;
  const second = secondOf(state);
  if (JSON.stringify(inputOf(second)) === JSON.stringify(inputOf(state))) return { second };
  /** @type {Json} What is left out stays the same, and the server moves blocked links to the matching words. */
  const other = {
    ...(second.text !== state.text && { text: second.text }),
    ...(second.edits.length < state.edits.length && { edits: [] }),
  };
  if (second.model !== state.model) {
    /** @type {Answer<Run>} */
    const run = use("run", inputOf(second));
    if (!run.value) return { second, answer: { ...run, value: undefined } };
    const { kinds } = run.value;
    const kind = /** @type {Kind} */ (scene.kind in kinds ? scene.kind : Object.keys(kinds)[0]);
    const [layer, head] = [
      clamp(state.layer, kinds[kind].layers - 1),
      clamp(state.head, kinds[kind].heads - 1),
    ];
    Object.assign(other, { model: second.model, kind, layer, head });
  }
  const rival = rivalOf(scene);
  const link = scene.key >= 0 && { key: scene.key, ...(rival >= 0 && { rival }) };
  const body = {
    ...mapBody(state),
    ...orientationOf(state),
    other,
    query: scene.query,
    ...link,
    size: MAP_SIZE,
  };
  return { second, body, answer: use("compare", body, scene.run) };
}

/** @param {Scene} scene */
const rivalOf = ({ state, run, kind }) =>
  state.rival_key >= 0 && state.level === "word"
    ? passage(run, kind, "keys").tokens[state.rival_key].word
    : state.rival_key;

const figures = memo((/** @type {Comparison} */ comparison, /** @type {string} */ scale) => {
  const { first, second, difference } = comparison;
  const top = scale === "fixed" ? 1 : largest([...first.weights, ...second.weights].map(largest)) || 1;
  /** @param {Labels} labels @param {Side[]} sides @param {(number | null)[][]} cells */
  const axes = (labels, sides, cells) =>
    labelled(
      labels,
      cells.map((row, r) => row.map((cell, c) => (sides.some(({ mask }) => mask[r][c]) ? cell : null))),
    );
  const change = {
    top: largest(difference.map(largest)) || 1,
    diverging: true,
    scaleTitle: "Second minus first",
  };
  return [
    ...[first, second].map((side) =>
      heatmap({ ...axes(side.labels, [side], side.weights), top, scaleTitle: "Attention", most: 400 }),
    ),
    heatmap({ ...axes(comparison.labels, [first, second], difference), ...change, most: 400 }),
  ];
});

/** @param {Scene} scene @param {State} second */
function form(scene, second) {
  const { state } = scene;
  /** @param {Partial<State>} [changes] */
  const submit = (changes) => {
    const model = changes?.other_model ?? draft(scene, "other_model", second.model).trim();
    const text = draft(scene, "other_text", second.text);
    // Two tokenizers rarely agree on tokens, but they do on words.
    const level =
      model !== state.model && model !== second.model ? { level: "word", rows: [], cols: [] } : {};
    // Choosing another model compares the two on one text, unless a second was typed along with it.
    const sameText =
      text === state.text || (model !== second.model && !("other_text" in scene.transient.drafts));
    scene.setTransient({ drafts: {} });
    scene.set({
      ...changes,
      ...level,
      other_text: sameText ? "" : text,
      other_model: model === state.model ? "" : model,
    });
    scene.retry();
  };
  const unedited = !second.edits.length;
  return html`<form class="fields" @submit=${onSubmit(submit)}>
      ${modelPicker(scene, "other_model", "Compare with", (other_model) => submit({ other_model }), second.model)}
      ${textBox(scene, "other_text", "Second sentence", { fallback: second.text })}
      <div class="actions"><button>Compare</button></div>
    </form>
    ${state.edits.length && second.model === state.model ? checkbox("Without the edits", unedited, (other_unedited) => submit({ other_unedited })) : nothing}`;
}

/** @param {Scene} scene @param {Comparison} comparison */
function flips(scene, { flips }) {
  if (!flips) return nothing;
  const { state, set, keys, key } = scene;
  const query = html`<bdi class="q">${queryName(scene, scene.query)}</bdi>`;
  /** @param {string} label @param {number} unit @param {"key" | "rival_key"} name @param {string} none */
  const pick = (label, unit, name, none) =>
    select(
      label,
      unit,
      [
        [-1, none],
        ...keys.map(({ index, label }) => /** @type {[number, string]} */ ([index, shorten(label, 16)])),
      ],
      (chosen) => set({ [name]: chosen < 0 ? -1 : tokensIn(scene, "keys", chosen)[0] }),
    );
  const format = key < 0 ? percent : (/** @type {number} */ flip) => signed(flip);
  return html`<h3>Heads where ${query} changes most</h3>
    <div class="toolbar">${pick("On", key, "key", "any key")}${key < 0 ? nothing : pick("Against", rivalOf(scene), "rival_key", "nothing")}</div>
    ${headList(ranked(flips, Math.abs).slice(0, 10), format, state, (head) => set({ ...head, combine: "", rollout: false }))}
    ${caption([
      key < 0
        ? "The share of the row's weight that moves between the two runs."
        : `The head's preference for “${keys[key].label}” in the second run minus that in the first, as in the difference map.`,
    ])}`;
}

/** Between a model and its fine-tune, or two checkpoints. @param {Scene} scene @param {Comparison} comparison */
function changes({ state, set }, { changes }) {
  if (!changes) return nothing;
  return html`<h3>Heads that changed most</h3>
    ${headList(ranked(changes).slice(0, 10), percent, state, (head) => set({ ...head, combine: "", rollout: false }))}
    ${caption(["The share of a head's attention that moves between the two models, over the whole text."])}`;
}

const HATCHED = "Hatched cells are blocked, or have a token that only one side has.";

/** With the catalogue's short title for its model. @param {Scene} scene @param {Side} side */
function nameOf({ catalogue }, { name }) {
  const [opening, ...rest] = name.split(", ");
  return [modelTitle(catalogue, opening), ...rest].join(", ");
}

/** @param {Scene} scene @param {Comparison} comparison */
function sides(scene, comparison) {
  const { state, theme } = scene;
  const { first, second, notes, labels } = comparison;
  if (!(first.keys.length && first.queries.length))
    return problem(new Error("Everything is hidden. Show some again in the View menu."));
  const row = first.queries.findLastIndex((token) => token && token.index <= scene.query);
  const [whole, one] = [
    [0, first.keys.length - 1],
    [row, row],
  ];
  const shapes =
    row < 0 ? [] : [state.transpose ? outline(one, whole, theme.q) : outline(whole, one, theme.q)];
  const names = [
    `First: ${nameOf(scene, first)}`,
    `Second: ${nameOf(scene, second)}`,
    "Difference: second minus first",
  ];
  const outcomes = [first, second].map(({ generated, prediction }) =>
    generated === null ? conclusion(prediction) : html`<p class="output" dir="auto">${generated}</p>`,
  );
  const stacked = Math.max(labels.rows.length, labels.columns.length) > SIDE_BY_SIDE_UP_TO;
  return html`${notes.map((note) => html`<p class="note">${note}</p>`)}
    <div class="pair ${stacked ? "stacked" : ""}">
      ${figures(comparison, state.scale).map(
        (draw, index) => html`<figure><figcaption>${names[index]}</figcaption>
          ${outcomes[index]}${plot(theme, names[index], draw, shapes)}</figure>`,
      )}
      <div class="rankings">${changes(scene, comparison)}${flips(scene, comparison)}</div>
    </div>
    ${caption([...labels.notes, "Both maps share one scale.", HATCHED])}`;
}

/** @type {Tab} */
export const compareTab = {
  name: "compare",
  title: "Compare",
  transposes: true,
  view(scene) {
    const { second, answer } = ask(scene);
    return html`${form(scene, second)}
      ${answer ? whenReady(answer, (comparison) => sides(scene, comparison)) : html`<p class="empty">Change a word in the second sentence, or choose another model.</p>`}`;
  },
  shown(scene) {
    const { body, answer } = ask(scene);
    const comparison = answer?.value;
    if (!(body && comparison?.difference[0]?.length) || answer?.pending) return;
    const { labels, pooled } = comparison;
    const picture = () => toSvg(figures(comparison, scene.state.scale)[2], headingOf(labels, [HATCHED]));
    return {
      path: "compare",
      body,
      field: "difference",
      labels,
      pooled: pooled.some((size) => size > 1),
      picture,
    };
  },
};
