import { attendingLayers, headsIn } from "headscope/explorer/scene.js";
import { ONE_HEAD } from "headscope/explorer/state.js";
import { checkbox, menu, numbered, row, segmented, select } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

/** @param {Scene} scene */
export function headPicker({ state, run, kind, set, saved }) {
  const heads = headsIn(run, kind, state.layer);
  /** @type {[string, string][]} */
  const combined = [
    ["mean", state.heads.length ? `Mean of ${state.heads.length} chosen` : "Mean of all"],
    ["max", state.heads.length ? `Maximum of ${state.heads.length} chosen` : "Maximum of all"],
  ];
  if (kind !== "cross") combined.push(["rollout mean", "Rollout, mean"], ["rollout max", "Rollout, maximum"]);
  else if (run.reads === "audio") combined.push(["alignment", "Alignment heads"]);
  const current = state.rollout ? `rollout ${state.combine || "mean"}` : state.combine || state.head;
  /** @param {string | number} choice */
  const choose = (choice) =>
    typeof choice === "number"
      ? set({ head: choice, ...ONE_HEAD })
      : set({ combine: choice.replace("rollout ", ""), rollout: choice.startsWith("rollout") });
  const kinds = /** @type {Record<Kind, string>} */ (
    run.patches
      ? { decoder: "Text", encoder: "Vision tower" }
      : { encoder: "Encoder", decoder: "Decoder", cross: "Cross" }
  );
  const switchKind = (/** @type {Kind} */ kind) =>
    set({ kind, query: -1, key: -1, rows: [], cols: [], heads: [], role: "" });
  return html`
    ${Object.keys(run.kinds).length > 1 ? segmented("Kind of attention", kind, kinds, switchKind) : nothing}
    ${
      state.combine === "alignment"
        ? nothing
        : select(
            "Layer",
            state.layer,
            attendingLayers(run, kind).map((layer) => [layer, `${layer}`]),
            (layer) => set({ layer, heads: [] }),
          )
    }
    ${select("Head", current, /** @type {[string | number, string][]} */ ([...numbered(heads), ...combined.filter(([name]) => !saved || name === current)]), choose)}`;
}

/** @param {Scene} scene @param {Tab} tab */
export function viewMenu(scene, tab) {
  const { state, set, run, kind, saved } = scene;
  /** The first of `names` is the one that is ticked. @param {string} title @param {string[]} names */
  const hide = (title, ...names) =>
    checkbox(title, state.hide.includes(names[0]), (on) =>
      set({ hide: [...state.hide.filter((each) => !names.includes(each)), ...(on ? names : [])].sort() }),
    );
  const byValue = (/** @type {boolean} */ on) => set({ weighting: on ? "value" : "attention" });
  const level = segmented("Level", state.level, { token: "Tokens", word: "Words" }, (level) =>
    set({ level, rows: [], cols: [] }),
  );
  const computed = html`${blocks(scene)}
    ${run.editable ? checkbox("Scale by value size", state.weighting === "value", byValue) : nothing}
    <hr />
    ${hide("Hide special tokens", "special", "special_rows")}
    ${state.hide.some((name) => name.startsWith("special")) ? hide("Hide their rows too", "special_rows") : nothing}
    ${hide("Hide the first token", "first")}
    ${kind === "cross" ? nothing : hide("Hide the diagonal", "diagonal")}`;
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
      ${tab.transposes ? checkbox("Transpose", state.transpose, (transpose) => set({ transpose })) : nothing}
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
