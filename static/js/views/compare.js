// Two texts, two models, or one run with and without its edits.

import { heatmap, outline, transposed } from "headscope/charts/heatmap.js";
import { plot, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import {
  caveatsOf,
  MAP_SIZE,
  modelTitle,
  passage,
  rowLabel,
  subjectOf,
  titleOf,
  tokensIn,
} from "headscope/explorer/scene.js";
import { DEFAULTS, inputOf, viewOf } from "headscope/explorer/state.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { checkbox, draft, headList, onSubmit, select, textBox } from "headscope/ui/controls.js";
import { caption, problem, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, percent, ranked, shorten, signed } from "headscope/ui/format.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html, nothing } from "lit-html";

/** The second run's state; the first screen's sentence comes with its famous twin. @param {State} state */
function secondOf(state) {
  const chosen = state.other_text || state.other_model || state.other_unedited;
  const twin = state.text === DEFAULTS.text && !state.edits.length ? state.text.replace("big", "small") : "";
  const model = state.other_model || state.model;
  const unedited = model !== state.model || (chosen ? state.other_unedited : true);
  const text = (chosen ? state.other_text : twin) || state.text;
  return {
    ...state,
    model,
    text,
    edits: unedited ? [] : state.edits,
    output_ids: model === state.model ? state.output_ids : [],
  };
}

/** @param {Scene} scene @returns {{second: State, answer?: Answer<Comparison>}} */
function ask(scene) {
  const { state, use } = scene;
  const second = secondOf(state);
  if (JSON.stringify(inputOf(second)) === JSON.stringify(inputOf(state))) return { second };
  /** @type {Answer<Run>} */
  const run = use("run", inputOf(second));
  if (!run.value) return { second, answer: { ...run, value: undefined } };
  const kind = /** @type {Kind} */ (
    scene.kind in run.value.kinds ? scene.kind : Object.keys(run.value.kinds)[0]
  );
  const { layers, heads } = run.value.kinds[kind];
  const place = { kind, layer: clamp(state.layer, layers - 1), head: clamp(state.head, heads - 1) };
  const other = { model: second.model, text: second.text, edits: second.edits, ...place };
  const rival = rivalOf(scene);
  const contest = {
    query: scene.query,
    ...(scene.key < 0 ? {} : { key: scene.key, ...(rival < 0 ? {} : { rival }) }),
  };
  return {
    second: { ...second, ...place },
    answer: use("compare", { ...viewOf(state), other, ...contest, size: MAP_SIZE }, run.value),
  };
}

/** @param {Scene} scene */
const rivalOf = ({ state, run, kind }) =>
  state.rival_key >= 0 && state.level === "word"
    ? passage(run, kind, "keys").tokens[state.rival_key].word
    : state.rival_key;

const figures = memo(
  (
    /** @type {Comparison} */ { first, second, difference },
    /** @type {string} */ scale,
    /** @type {boolean} */ transpose,
  ) => {
    const top = scale === "fixed" ? 1 : largest([...first.weights, ...second.weights].map(largest)) || 1;
    /** @param {Side[]} sides @param {(number | null)[][]} cells @param {Json} colours */
    const draw = (sides, cells, colours) => {
      /** @param {"queries" | "keys"} axis @param {(token: Token) => string} label */
      const labels = (axis, label) =>
        first[axis].map(
          (_, at) =>
            [...new Set(sides.flatMap((side) => side[axis][at] ?? []).map(label))].join(" / ") || "·",
        );
      const [rows, cols] = [labels("queries", rowLabel), labels("keys", ({ label }) => label)];
      const z = cells.map((row, r) =>
        row.map((cell, c) => (sides.some(({ mask }) => mask[r][c]) ? cell : null)),
      );
      const axes = transpose
        ? {
            z: transposed(z),
            x: rows,
            y: cols,
            xTitle: "Query",
            yTitle: "Key",
            xRole: "q",
            yRole: "k",
            hover: "%{x} → %{y}: <b>%{z:.4f}</b>",
          }
        : { z, x: cols, y: rows, xTitle: "Key", yTitle: "Query" };
      return heatmap(
        /** @type {import("headscope/charts/heatmap.js").Heatmap} */ ({
          ...axes,
          top,
          scaleTitle: "Attention",
          most: 340,
          ...colours,
        }),
      );
    };
    const change = {
      top: largest(difference.map(largest)) || 1,
      diverging: true,
      scaleTitle: "Second minus first",
    };
    return [
      draw([first], first.weights, {}),
      draw([second], second.weights, {}),
      draw([first, second], difference, change),
    ];
  },
);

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
    const sameText =
      text === state.text ||
      (model !== state.model && !state.other_text && !("other_text" in scene.passing.drafts));
    scene.note({ drafts: {} });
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
  const query = html`<bdi class="q">${scene.queries[scene.query].label}</bdi>`;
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
        : `The head's preference for “${keys[key].label}” in the first run, minus that in the second.`,
    ])}`;
}

/** @param {Scene} scene @param {State} state @param {State} other */
function nameOf({ catalogue }, state, other) {
  if (state.model !== other.model)
    return `${modelTitle(catalogue, state.model)}, ${subjectOf(state).toLowerCase()}`;
  if (state.text === other.text) return state.edits.length ? "Edited" : "Unedited";
  const words = new Set(other.text.split(/\s+/));
  return `“${shorten(
    state.text
      .split(/\s+/)
      .filter((word) => !words.has(word))
      .join(" … ") || state.text,
    36,
  )}”`;
}

/** @param {Scene} scene @param {Comparison} comparison */
const caveats = (scene, { pooled }) => caveatsOf({ ...scene, map: { ...scene.map, pooled } });

/** @type {Tab} */
export const compareTab = {
  name: "compare",
  title: "Compare",
  view(scene) {
    const { state, theme } = scene;
    const { second, answer } = ask(scene);
    const names = [
      `First: ${nameOf(scene, state, second)}`,
      `Second: ${nameOf(scene, second, state)}`,
      "Difference",
    ];
    /** @param {Comparison} comparison */
    const sides = (comparison) => {
      const { first, notes } = comparison;
      if (!first.keys.length)
        return problem(new Error("Every key is hidden. Show some again in the View menu."));
      const row = first.queries.findLastIndex((token) => token && token.index <= scene.query);
      const [whole, one] = [
        [0, first.keys.length - 1],
        [row, row],
      ];
      const shapes =
        row < 0 ? [] : [state.transpose ? outline(one, whole, theme.q) : outline(whole, one, theme.q)];
      const predictions = [first.prediction, comparison.second.prediction];
      return html`${notes.map((note) => html`<p class="note">${note}</p>`)}
        <div class="pair">
          ${figures(comparison, state.scale, state.transpose).map(
            (draw, index) => html`<figure><figcaption>${names[index]}</figcaption>
              ${index < 2 ? conclusion(predictions[index]) : nothing}
              ${plot(theme, names[index], draw, shapes)}</figure>`,
          )}
          <div>${flips(scene, comparison)}</div>
        </div>
        ${caption(["Both maps share one scale. Hatched cells are blocked, or have a token that only one side has.", ...caveats(scene, comparison)])}`;
    };
    return html`${form(scene, second)}
      ${answer ? whenReady(answer, sides) : html`<p class="empty">Change a word in the second sentence, or choose another model.</p>`}`;
  },
  async picture(scene) {
    const { second, answer } = ask(scene);
    if (!answer?.value) return null;
    const sides = `${nameOf(scene, second, scene.state)} minus ${nameOf(scene, scene.state, second)}`;
    const draw = figures(answer.value, scene.state.scale, scene.state.transpose)[2];
    return toSvg(draw, titleOf(scene, undefined, [sides, ...caveats(scene, answer.value)]));
  },
};
