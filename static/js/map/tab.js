// The Model tab: the whole model on one screen, with one part of it open.

import { inFile, onPage } from "headscope/charts/drawing.js";
import { headingOf } from "headscope/charts/plot.js";
import { modelTitle } from "headscope/explorer/scene.js";
import { answerBars, askContributions } from "headscope/map/answer.js";
import { mapDrawing } from "headscope/map/drawing.js";
import { gridNote, lensGrid, sizeOf } from "headscope/map/lens.js";
import { arithmetic, askScore, scoreBars } from "headscope/map/score.js";
import * as selection from "headscope/map/selection.js";
import { sidePanel } from "headscope/map/side-panel.js";
import { inputOf } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { clamp, plural, shorten } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const [MAP_WIDTH, BARS_WIDTH] = [880, 360]; // in an exported file

/** @param {Scene} scene @returns {{map?: MapScene, routes: Answer<Api.Routes>, lens?: Answer<Api.Lens>, grid?: Answer<Api.Lens>}} */
function load(scene) {
  const { use, run, state } = scene;
  /** @type {Answer<Api.Routes>} */
  const routes = use("routes", selection.routesBody(scene), run);
  /** @type {Answer<Api.Lens> | undefined} */
  const lens = selection.endsInAnswer(scene) ? use("lens", selection.lensBody(scene), run) : undefined;
  /** @type {Answer<Api.Lens> | undefined} */
  const grid =
    lens && state.part === "lens" && selection.byPosition(run)
      ? use("lens", selection.gridBody(scene))
      : undefined;
  const result = routes.value;
  const map = result && {
    ...{ ...scene, result, lens: lens?.value, link: selection.linkOf(scene) },
    routes: result.routes.slice(0, Math.max(1, clamp(state.routes, selection.MOST_ROUTES))),
  };
  return { map, routes, lens, grid };
}

/** @param {Scene} scene */
const drawable = ({ run }) => run.tapped && ("encoder" in run.kinds || "decoder" in run.kinds);

/** @param {MapScene} scene */
const notesOf = ({ result }) => [
  ...result.labels.notes,
  "A square is a feed-forward layer, by the size of what it adds.",
];

/** @type {Tab} */
export const modelTab = {
  name: "model",
  title: "Model",
  wholeModel: true,
  wide: true,
  view(scene) {
    if (!drawable(scene))
      return html`<p class="empty">${scene.run.tapped ? "This model is not a stack of blocks" : "This model computes its attention in a way of its own"}, so it has no map.</p>`;
    const { map, routes, lens, grid } = load(scene);
    if (!map) return routes.error ? problem(routes.error) : html`<div class="placeholder"></div>`;
    const { state, theme, result, id } = map;
    const picture = grid?.value
      ? html`${onPage(lensGrid(map, grid.value), theme, "The lens", `${id}-lens-${result.query}`)}${caption([gridNote(map, grid.value)])}`
      : html`${onPage(mapDrawing(map), theme, "The model", `${id}-map-${result.stack}-${result.query}`)}${caption(notesOf(map))}`;
    return html`<div class="model-map" ?data-stepper=${!("options" in scene)} @step=${(/** @type {CustomEvent<number>} */ { detail }) => selection.step(map, detail)}>
      ${heading(map)}
      <div class="size-container"><div class="sides"><div>${problem(grid?.error)}${picture}</div><div class="side">${sidePanel(map, lens)}</div></div></div>
      ${state.part === "score" ? arithmetic(map) : nothing}
    </div>`;
  },
  shown,
};

/** @typedef {Parameters<typeof inFile>[1]} Panels */

/** @param {Omit<Shown, "picture">} call @param {Panels} panels @param {string[]} notes @returns {Shown} */
function withPicture(call, panels, notes) {
  const more = notes.filter((note) => !call.labels.notes.includes(note));
  return { ...call, picture: async () => inFile(headingOf(call.labels, more), panels) };
}

/** Export saves the answer to the question that is open. @param {Scene} scene @returns {Shown | undefined} */
function shown(scene) {
  const { map, lens, grid } = drawable(scene) ? load(scene) : {};
  if (!map) return;
  /** @type {Panels[number]} */
  const whole = [mapDrawing(map), MAP_WIDTH];
  const { part } = map.state;
  if (grid) {
    if (!grid.value) return;
    const call = { path: "lens", body: selection.gridBody(map), field: "values", labels: grid.value.labels };
    return withPicture(call, [[lensGrid(map, grid.value), MAP_WIDTH]], [gridNote(map, grid.value)]);
  }
  if (part === "lens" && lens) {
    if (!lens.value) return;
    const call = { path: "lens", body: selection.lensBody(map), field: "values", labels: lens.value.labels };
    return withPicture(call, [whole], notesOf(map));
  }
  if (part === "answer" && lens) {
    const { body, answer } = askContributions(map);
    if (!answer.value) return;
    const call = { path: "contributions", body, field: "parts", labels: answer.value.labels };
    return withPicture(call, [whole, [answerBars(map, answer.value), BARS_WIDTH]], notesOf(map));
  }
  if (part === "score") {
    const { body, answer } = askScore(map);
    if (!answer.value) return;
    /** @type {Panels} */
    const panels = scoreBars(map, answer.value).map((draw) => [draw, BARS_WIDTH]);
    return withPicture({ path: "score", body, field: "parts", labels: answer.value.labels }, panels, []);
  }
  const body = selection.routesBody(map, Math.max(1, map.routes.length));
  const call = { path: "routes", body, field: "flows", labels: map.result.labels };
  return withPicture(call, [whole], [...notesOf(map), ...(map.lens?.labels.notes ?? [])]);
}

/** @param {MapScene} scene */
function heading(scene) {
  const { run, result, lens, state, set, routes } = scene;
  const token = selection.tokensOf(run, result.stack)[result.query];
  const first = state.why_answer ? lens?.layers.at(-1)?.candidates[0] : lens?.answer;
  const name = html`“<bdi class="q">${shorten(token.label, 24)}</bdi>”`;
  const title = modelTitle(scene.catalogue, state.model);
  const where =
    selection.byPosition(run) && run.architecture !== "seq2seq"
      ? html`${result.stack === "decoder" ? "After" : "At"} ${name}, `
      : "";
  /** @param {Event} event */
  const choose = (event) => set({ routes: inputOf(event).valueAsNumber }, { replace: true });
  return html`<div class="toolbar">
    <h2>${first ? html`${where}${title} says “<bdi>${shorten(first.label, 24)}</bdi>” <span class="muted">${sizeOf(run, first.probability)}</span>` : html`${name} in ${title}`}</h2>
    <span class="spacer"></span>
    <div class="map-controls">${result.routes.length > 1 ? html`<label class="inline"><span>${plural(routes.length, "route")}</span><input type="range" aria-label="Routes" min="1" max=${result.routes.length} .value=${`${routes.length}`} @input=${choose} /></label>` : nothing}
    <div class="inline" role="group" aria-label="Step through the model"><span>Step</span>
      <button type="button" aria-label="Step down" @click=${() => selection.step(scene, -1)}>↓</button>
      <button type="button" aria-label="Step up" @click=${() => selection.step(scene, 1)}>↑</button></div></div>
  </div>`;
}
