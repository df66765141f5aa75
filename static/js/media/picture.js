// Attention over the picture that the model saw, and how alike its patches' positions are.

import { headingOf, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { passage } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { askSlice, sliceBody, weightsOf } from "headscope/explorer/weights.js";
import { beside, outlineOf, patches } from "headscope/media/regions.js";
import { askSeen } from "headscope/media/seen.js";
import { conclusion } from "headscope/ui/conclusion.js";
import { arrow } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { count, largest, percent } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { heatmapTab } from "headscope/views/heatmap.js";
import { TITLES } from "headscope/views/prediction.js";
import { html, nothing } from "lit-html";

/** @import {Region} from "headscope/media/regions.js" */

// The photograph is left alone where attention is low, and tinted where it is high. `stops` is the tint on white.
const TINT = {
  colorscale: colorscale(["#00b7ff00", "#00b7ff8c", "#1440ffd9"]),
  stops: ["#ffffff", "#73d7ff", "#375dff"],
};

/** The keys that stand for a part of the picture. */
const regionsOf = memo((/** @type {Tensor} */ { data }, /** @type {Token[]} */ tokens) =>
  tokens
    .map(({ label, index }) => ({ label, index, box: [...data.subarray(4 * index, 4 * index + 4)] }))
    .filter(({ box }) => box[2] > 0),
);

/** @param {Scene} scene @param {SeenPicture} seen */
function regionsIn({ run, kind }, { boxes, text_boxes }) {
  const own = run.reads === "image_text" && kind === "decoder" ? text_boxes : kind !== "decoder" && boxes;
  return own ? regionsOf(own, passage(run, kind, "keys").tokens) : [];
}

const attentionOver = memo(
  /** @param {AttentionMap} row @param {SeenPicture} seen @param {Region[]} regions @param {Token[] | false} byWord @param {number} query @param {string} scale */
  (row, seen, regions, byWord, query, scale) => {
    const found = weightsOf(row, true, query);
    const weight = (/** @type {number} */ token) => found[byWord ? byWord[token].word : token] ?? 0;
    /** @param {Theme} _theme @param {number[]} cells */
    const colours = (_theme, cells) => {
      const [least, most] = [Math.min(...cells), largest(cells)];
      return {
        // A rollout is nearly even, so a fitted scale starts at the lowest patch.
        zmin: scale === "fixed" || least === most ? 0 : least,
        zmax: scale === "fixed" ? 1 : most || 1,
        ...TINT,
        hovertemplate: "Patch %{text}: <b>%{z:.4f}</b><extra></extra>",
      };
    };
    return {
      draw: patches(seen, regions, weight, colours, 440, true),
      labels: row.labels,
      share: regions.reduce((sum, { index }) => sum + weight(index), 0),
    };
  },
);

const similarityOver = memo(
  /** @param {number[]} similarity @param {SeenPicture} seen @param {Region[]} regions */
  (similarity, seen, regions) =>
    patches(
      seen,
      regions,
      (index) => similarity[index],
      (theme) => ({
        zmin: -1,
        zmax: 1,
        colorscale: colorscale(theme.diverging),
        stops: theme.diverging,
        hovertemplate: "Patch %{text}: <b>%{z:.2f}</b><extra></extra>",
      }),
      190,
      false,
    ),
);

/** @param {Scene} scene @param {SeenPicture} seen */
function overlay(scene, seen) {
  const { run, kind, state, query } = scene;
  const [row, regions] = [askSlice(scene, true, query), regionsIn(scene, seen)];
  const byWord = state.level === "word" && passage(run, kind, "keys").tokens;
  return row && regions.length ? attentionOver(row, seen, regions, byWord, query, state.scale) : undefined;
}

/** The name of the query: a patch, or the word that is being written. @param {Scene} scene */
const queryLabel = ({ queries, query }) => queries[query].predicts ?? queries[query].label;

/** @param {Scene} scene @param {SeenPicture} seen */
function view(scene, seen) {
  const { state, kind, keys, set, theme, run } = scene;
  const [regions, shown] = [regionsIn(scene, seen), overlay(scene, seen)];
  if (!regions.length) return heatmapTab.view(scene); // no key of this attention is a part of the picture
  const fromPatch = kind === "encoder";
  const own = fromPatch ? regions.find(({ index }) => index === state.query) : undefined;
  const near =
    own ?? regions[(regions.length >> 1) + (regions.length % 2 ? 0 : seen.grid[1] >> 1)] ?? regions[0];
  const onPick = (/** @type {CustomEvent<PlotPoint>} */ { detail }) =>
    fromPatch && set({ query: detail.customdata?.[0] });
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = fromPatch && arrow(event);
    if (move) set({ query: (own ? (beside(regions, own.box, move) ?? own) : near).index }, { replace: true });
  };
  const mark = (/** @type {Region | undefined} */ region) =>
    outlineOf(region?.box, { color: "#ff7a33", width: 3 });
  const positions = fromPatch
    ? /** @type {Answer<Api.Positions>} */ (
        scene.use("positions", { ...inputOf(state), kind, size: 1, query: near.index }, run)
      ).value
    : undefined;
  const hasOthers = regions.length < keys.length;
  const rest = fromPatch && regions.length + 1 === keys.length ? keys[0].label : "the other tokens";
  return html`<div class="picture-view">
    <div>
      <div class="toolbar"><h2>Where <bdi class="q">${queryLabel(scene)}</bdi> looks</h2><span class="muted">${scene.map.labels.subject}</span>
        ${own && keys[0].special ? html`<button class="link" @click=${() => set({ query: 0 })}>Back to ${keys[0].label}</button>` : nothing}</div>
      <plot-figure class="overlay" tabindex="0" role="application" aria-label="The picture.${fromPatch ? " Arrow keys choose a patch." : ""}"
        .draw=${shown?.draw} .theme=${theme} .shapes=${mark(own)} @pick=${onPick} @keydown=${onKey}></plot-figure>
      ${caption([
        `${count(regions.length)} patches, blue where attention is high.${fromPatch ? " Pick one to see where it looks." : ""}`,
        shown !== undefined &&
          hasOthers &&
          `The patches hold ${percent(shown.share)} of this row, and ${rest} the rest.`,
        ...(shown?.labels.notes ?? []),
      ])}
    </div>
    <aside aria-label="Prediction and positions">
      ${answer(scene)}
      ${
        positions?.similarity
          ? html`<h3 class="tag">Positions like ${near.label}</h3>
            <plot-figure class="similarity" role="img" aria-label="Similarity of positions" .draw=${similarityOver(positions.similarity, seen, regions)}
              .theme=${theme} .shapes=${mark(near)} @pick=${onPick}></plot-figure>
            ${caption(["Cosine similarity of the position vectors."])}`
          : nothing
      }
    </aside>
  </div>`;
}

/** A class or a score, or the reply, each word of which can be picked. @param {Scene} scene */
function answer(scene) {
  const { run, set, state } = scene;
  const { task, text } = run.prediction;
  const kind = "cross" in run.kinds ? "cross" : "decoder";
  const { tokens, words } = passage(run, kind, "queries");
  const written = kind in run.kinds ? words.filter(({ predicts, special }) => predicts && !special) : [];
  if (!written.length)
    return text ? html`<h3 class="tag">${TITLES[task]}</h3>${conclusion(run.prediction)}` : nothing;
  const opening = tokens.findIndex(({ predicts }) => predicts);
  /** @param {Token} word @param {number} place */
  const chip = ({ index, predicts, gap }, place) => {
    const chosen = scene.kind === kind && tokens[state.query].word === index;
    const rows = tokens.filter(({ word }) => word === index).map((token) => token.index);
    const span = [rows[0] - opening, rows[rows.length - 1] + 1 - opening];
    const pick = () => set({ kind, level: "word", query: rows[0], span, source: -1 });
    return html`${place ? gap : ""}<span role="button" tabindex="0" aria-pressed=${chosen} @click=${pick}
      @keydown=${(/** @type {KeyboardEvent} */ { key }) => key === "Enter" && pick()}><bdi class=${chosen ? "chosen" : ""}>${predicts}</bdi></span>`;
  };
  return html`<h3 class="tag">Reply: pick a word</h3>
    <div class="reply" role="group" aria-label="The reply" dir="auto">${written.map(chip)}</div>
    ${scene.kind === kind ? html`<p><button class="link" @click=${() => set({ tab: "why" })}>What does it rest on?</button></p>` : nothing}`;
}

/** @type {Tab} */
export const pictureTab = {
  name: "picture",
  title: "Picture",
  view: (scene) => whenReady(askSeen(scene), (seen) => view(scene, seen)),
  shown(scene) {
    const seen = askSeen(scene).value;
    const drawn = seen && overlay(scene, seen);
    if (!drawn) return seen && heatmapTab.shown(scene);
    const picture = () =>
      toSvg(drawn.draw, headingOf(drawn.labels, [`Attention from ${queryLabel(scene)}.`]));
    return {
      path: "attention",
      body: sliceBody(scene, true, scene.query),
      field: "weights",
      labels: drawn.labels,
      picture,
    };
  },
};
