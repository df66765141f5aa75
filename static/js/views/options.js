import { checkbox, menu, numbered, row, segmented, select } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

/** @param {Scene} scene */
export function headPicker({ state, run, kind, set, saved }) {
  const { layers, heads } = run.kinds[kind];
  /** @type {[string, string][]} */
  const combined = [
    ["mean", state.heads.length ? `Mean of ${state.heads.length} chosen` : "Mean of all"],
    ["max", state.heads.length ? `Maximum of ${state.heads.length} chosen` : "Maximum of all"],
  ];
  if (saved) combined.length = 0;
  else if (kind !== "cross")
    combined.push(["rollout mean", "Rollout, mean"], ["rollout max", "Rollout, maximum"]);
  const current = state.rollout ? `rollout ${state.combine || "mean"}` : state.combine || state.head;
  /** @param {string | number} choice */
  const choose = (choice) =>
    typeof choice === "number"
      ? set({ head: choice, combine: "", heads: [], rollout: false })
      : set({ combine: choice.replace("rollout ", ""), rollout: choice.startsWith("rollout") });
  const kinds = { encoder: "Encoder", decoder: "Decoder", cross: "Cross" };
  const switchKind = (/** @type {Kind} */ kind) =>
    set({ kind, query: -1, key: -1, rows: [], cols: [], heads: [], role: "" });
  return html`
    ${Object.keys(run.kinds).length > 1 ? segmented("Kind of attention", kind, kinds, switchKind) : nothing}
    ${select("Layer", state.layer, numbered(layers), (layer) => set({ layer, heads: [] }))}
    ${select("Head", current, /** @type {[string | number, string][]} */ ([...numbered(heads), ...combined]), choose)}`;
}

/** @param {Scene} scene */
export function viewMenu(scene) {
  const { state, set, run, kind, saved } = scene;
  /** @param {string} name @param {string} title */
  const hide = (name, title) =>
    checkbox(title, state.hide.includes(name), (on) =>
      set({ hide: on ? [...state.hide, name].sort() : state.hide.filter((each) => each !== name) }),
    );
  const byValue = (/** @type {boolean} */ on) => set({ weighting: on ? "value" : "attention" });
  const level = segmented("Level", state.level, { token: "Tokens", word: "Words" }, (level) =>
    set({ level, rows: [], cols: [] }),
  );
  const computed = html`${blocks(scene)}
    ${run.tapped ? checkbox("Scale by value size", state.weighting === "value", byValue) : nothing}
    <hr />
    ${hide("special", "Hide special tokens")}
    ${hide("first", "Hide the first token")}
    ${kind === "cross" ? nothing : hide("diagonal", "Hide the diagonal")}`;
  return menu(
    "View",
    html`
      ${run.reads === "image" || saved?.words === false ? nothing : row("Show", level)}
      ${row(
        "Colours",
        segmented("Colour scale", state.scale, { fitted: "Fitted", fixed: "0–100%" }, (scale) =>
          set({ scale }),
        ),
      )}
      ${checkbox("Transpose", state.transpose, (transpose) => set({ transpose }))}
      ${saved ? nothing : computed}`,
  );
}

/** For a pair, one segment's attention to another. @param {Scene} scene */
function blocks({ state, set, queries, keys }) {
  const split = queries.findIndex(({ segment }) => segment === 1);
  if (split < 0 || queries !== keys) return nothing;
  const spans = { A: [0, split], B: [split, queries.length] };
  const pairs = Object.entries(spans).flatMap(([from, rows]) =>
    Object.entries(spans).map(([to, cols]) => ({ name: `${from} → ${to}`, rows, cols })),
  );
  const choices = [{ name: "All", rows: [], cols: [] }, ...pairs];
  const current = choices.findIndex(({ rows, cols }) => `${rows} ${cols}` === `${state.rows} ${state.cols}`);
  return select(
    "Segments",
    Math.max(0, current),
    choices.map(({ name }, index) => [index, name]),
    (index) => set({ rows: choices[index].rows, cols: choices[index].cols }),
  );
}
