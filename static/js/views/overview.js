// All heads at once: their patterns, or their scores for a link or a role.

import "headscope/charts/head-grid.js";
import { memo } from "headscope/core/store.js";
import { linkName, passage, tokensIn } from "headscope/explorer/scene.js";
import { inputOf, layoutOf, ONE_HEAD, weightingOf } from "headscope/explorer/state.js";
import { arrow, headList, segmented, select } from "headscope/ui/controls.js";
import { caption, problem, whenReady } from "headscope/ui/feedback.js";
import { clamp, count, largest, percent, range, ranked } from "headscope/ui/format.js";
import { formatOf, ROLES } from "headscope/ui/roles.js";
import { html, nothing } from "lit-html";

/** @import {HeadGridData, Tile} from "headscope/charts/head-grid.js" */

const headGridOf = memo(
  /** @param {Tensor} pictures @param {number[][] | undefined} scores @param {string} role @param {boolean} sort @param {boolean} transpose @param {Theme} theme @returns {HeadGridData} */
  (pictures, scores, role, sort, transpose, theme) => {
    const [layers, heads] = pictures.shape;
    const [format, top] = [formatOf(role), largest(scores?.flat() ?? []) || 1];
    /** @type {Tile[]} */
    let tiles = range(layers * heads).map((index) => ({
      layer: Math.floor(index / heads),
      head: index % heads,
    }));
    if (scores && sort) tiles = ranked(scores).map((each) => ({ ...each, text: format(each.score) }));
    else if (scores) {
      tiles = tiles.map(({ layer, head }) => {
        const score = scores[layer][head];
        return { layer, head, share: score / top, text: score > top / 8 ? format(score) : "" };
      });
    }
    return { pictures, tiles, sorted: Boolean(scores && sort), transpose, theme };
  },
);

/** @param {Context} context @param {State} state @returns {Answer<Packed<Api.Overview, "pictures">>} */
export const askThumbnails = ({ use }, state) =>
  use("overview", { ...layoutOf(state), format: "safetensors" });

/** @param {Scene} scene @param {Json} asked @returns {Answer<Api.HeadScores>} */
const askScores = ({ use, state, kind }, asked) =>
  use("heads", { ...inputOf(state), kind, ...asked, ...weightingOf(state) });

/** @param {Scene} scene */
const askLink = (scene) =>
  askScores(scene, {
    query: tokensIn(scene, "queries", scene.query),
    key: tokensIn(scene, "keys", scene.key),
  });

/** @param {Scene} scene @returns {(head: {layer: number, head: number}, replace?: boolean) => void} */
const opener =
  ({ set }) =>
  ({ layer, head }, replace = false) =>
    set({ layer, head, ...ONE_HEAD }, { replace });

/** The heads that link the two picked words, to stand right under them. @param {Scene} scene */
export function linkRanking(scene) {
  const scores = scene.key >= 0 && !(scene.state.role in ROLES) && askLink(scene).value?.scores;
  return scores && largest(scores.flat())
    ? headList(ranked(scores).slice(0, 5), percent, scene.state, opener(scene))
    : nothing;
}

/** @param {Scene} scene @param {boolean} [listsLink] False where `linkRanking` is on the page. */
export function overview(scene, listsLink = true) {
  const { state, set, kind } = scene;
  const thumbnails = askThumbnails(scene, state);
  const pair = linkName(scene);
  const linked = pair !== false;
  const byRole = state.role !== "pattern" && state.role !== "";
  const scoring = byRole
    ? askScores(scene, { metric: state.role })
    : linked && !state.role
      ? askLink(scene)
      : undefined;
  const scores = scoring?.value;
  const { tokens } = passage(scene.run, kind, "keys");
  const repeats = new Set(tokens.map(({ id }) => id)).size < tokens.length;
  /** @type {Record<string, boolean>} Roles that need something of the text. */
  const shows = {
    separator: tokens.some(({ special, index }) => special && index > 0),
    duplicate_token: repeats,
    induction: repeats,
  };
  const roles = Object.entries(ROLES).filter(
    ([name, role]) => (kind !== "cross" || role.cross) && (name === state.role || (shows[name] ?? true)),
  );
  /** @type {[string, string][]} */
  const choices = [
    [linked ? "pattern" : "", "Patterns"],
    ...roles.map(([name, { title }]) => /** @type {[string, string]} */ ([name, title])),
  ];
  if (pair) choices.unshift(["", pair]);

  const open = opener(scene);
  return html`
    <div class="toolbar">
      <h2>All heads</h2>
      <span class="spacer"></span>
      ${select("Show", state.role, choices, (role) => set({ role }))}
      ${scores ? segmented("Order", state.order, { grid: "Colour", sorted: "Sort" }, (order) => set({ order })) : nothing}
    </div>
    ${problem(scoring?.error)}
    ${scores && (byRole || listsLink) ? headList(ranked(scores.scores).slice(0, 5), formatOf(state.role), state, open) : nothing}
    ${whenReady(thumbnails, (value) => {
      const data = headGridOf(
        value.pictures,
        scores?.scores,
        state.role,
        state.order === "sorted",
        state.transpose,
        scene.theme,
      );
      return html`${grid(scene, data, open)}${caption(notes(scene, data, value, scores, pair))}`;
    })}`;
}

/** @param {Scene} scene @param {HeadGridData} data @param {(head: Tile, replace?: boolean) => void} open */
function grid({ state, wanted, set, kind, map }, data, open) {
  const { layer, head, combine, heads, edits } = state;
  /** @param {Tile} tile */
  const isShown = (tile) => map.heads.some(([l, h]) => l === tile.layer && h === tile.head);
  /** @param {Tile} tile */
  const isSilenced = (tile) =>
    edits.some(
      (e) =>
        e.type === "silence" &&
        (e.kind ?? kind) === kind &&
        (e.layer ?? tile.layer) === tile.layer &&
        (e.head ?? tile.head) === tile.head,
    );
  const marks = [
    ...data.tiles.filter(isSilenced).map((tile) => ({ ...tile, className: "silenced" })),
    ...data.tiles.filter(isShown).map((tile) => ({ ...tile, className: "selected" })),
  ];
  /** @param {Tile} tile */
  const add = (tile) => {
    const before =
      combine === "alignment" || (combine && heads.length && !state.rollout) ? map.heads : [[layer, head]];
    const others = before.filter(([l, h]) => l !== tile.layer || h !== tile.head);
    const chosen = others.length < before.length ? others : [...before, [tile.layer, tile.head]];
    set({
      layer: tile.layer,
      head: tile.head,
      heads: chosen,
      combine: chosen.length ? (combine === "max" ? "max" : "mean") : "",
      rollout: false,
    });
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    const { columns } = /** @type {EventTarget & {columns: number}} */ (event.currentTarget);
    const [layers, across] = data.pictures.shape;
    const at = data.tiles.findIndex(
      (tile) =>
        tile.layer === clamp(wanted.layer, layers - 1) && tile.head === clamp(wanted.head, across - 1),
    );
    const next = move && data.tiles[at + move[0] * columns + move[1]];
    if (next) event.shiftKey ? add(next) : open(next, true);
  };
  return html`<div class="scroll"><head-grid tabindex="0" role="application" aria-roledescription="grid of heads"
    aria-label="Head ${layer}.${head}. Arrow keys move; with Shift they add heads to a mean."
    .data=${data} .marks=${marks} @keydown=${onKey}
    @pick=${(/** @type {CustomEvent<Tile & {adding: boolean}>} */ { detail }) => (detail.adding ? add(detail) : open(detail))}></head-grid></div>`;
}

/** @param {Scene} scene @param {HeadGridData} data @param {Packed<Api.Overview, "pictures">} overview @param {Api.HeadScores | undefined} scores @param {string | false} pair */
function notes({ state, run, kind }, { sorted }, { pooled, rows, rows_used }, scores, pair) {
  const patterns = !scores || sorted;
  return [
    !sorted && "Layers run down, heads across.",
    Boolean(scores) && (ROLES[state.role]?.meaning ?? `Each head's attention ${pair}.`),
    scores !== undefined &&
      scores.rows_used < scores.rows &&
      `Measured on ${count(scores.rows_used)} of ${count(scores.rows)} rows.`,
    run.kinds[kind].without_attention.length > 0 &&
      `Layers ${run.kinds[kind].without_attention.join(", ")} have no attention.`,
    run.kinds[kind].heads_by_layer.length > 0 && "Its layers differ in their number of heads.",
    state.weighting === "value" && "Weights are scaled by value size.",
    patterns && "Thumbnails use a square-root scale.",
    patterns &&
      pooled.some((size) => size > 1) &&
      `Each of their cells covers ${pooled.join(" × ")} ${state.level}s.`,
    patterns && rows_used < rows && `They are drawn from ${count(rows_used)} of ${count(rows)} rows.`,
    matchMedia("(pointer: fine)").matches && "Shift-click combines heads.",
  ];
}
