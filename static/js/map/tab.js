// The Model tab: the whole model on one screen, with one part of it open.

import { inFile, onPage } from "headscope/charts/drawing.js";
import { headingOf } from "headscope/charts/plot.js";
import { modelTitle, passage } from "headscope/explorer/scene.js";
import { answerBars, answerView, askContributions } from "headscope/map/answer.js";
import { mapDrawing } from "headscope/map/drawing.js";
import { gridNote, lensGrid, lensView, sizeOf } from "headscope/map/lens.js";
import { partView } from "headscope/map/parts.js";
import { arithmetic, askScore, scoreBars, scoreView } from "headscope/map/score.js";
import * as selection from "headscope/map/selection.js";
import { bars, inputOf, segmented } from "headscope/ui/controls.js";
import { caption, problem, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, percent, plural, shorten } from "headscope/ui/format.js";
import { otherAnswer } from "headscope/why/other-answer.js";
import { html, nothing } from "lit-html";

const [LISTED, MAP_WIDTH, BARS_WIDTH] = [10, 880, 360];
const PARTS = ["embedding", "attention", "cross", "feed", "norm", "output"];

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
      <div class="room"><div class="sides"><div>${problem(grid?.error)}${picture}</div><div class="side">${side(map, lens)}</div></div></div>
      ${state.part === "score" ? arithmetic(map) : nothing}
    </div>`;
  },
  shown(scene) {
    const { map, lens, grid } = drawable(scene) ? load(scene) : {};
    if (!map) return;
    /** @param {string} path @param {Json} body @param {string} field @param {Labels} labels @param {Parameters<typeof inFile>[1]} panels @param {(string | false)[]} notes */
    const described = (path, body, field, labels, panels, notes) => ({
      ...{ path, body, field, labels },
      picture: async () =>
        inFile(
          headingOf(
            labels,
            notes.filter((note) => !labels.notes.includes(note || "")),
          ),
          panels,
        ),
    });
    /** @type {[import("headscope/charts/drawing.js").Drawer, number]} */
    const whole = [mapDrawing(map), MAP_WIDTH];
    const { part } = map.state;
    if (grid)
      return (
        grid.value &&
        described(
          "lens",
          selection.gridBody(map),
          "values",
          grid.value.labels,
          [[lensGrid(map, grid.value), MAP_WIDTH]],
          [gridNote(map, grid.value)],
        )
      );
    if (part === "lens" && lens)
      return (
        lens.value &&
        described("lens", selection.lensBody(map), "values", lens.value.labels, [whole], notesOf(map))
      );
    if (part === "answer" && lens) {
      const {
        body,
        answer: { value },
      } = askContributions(map);
      return (
        value &&
        described(
          "contributions",
          body,
          "parts",
          value.labels,
          [whole, [answerBars(map, value), BARS_WIDTH]],
          notesOf(map),
        )
      );
    }
    if (part === "score") {
      const {
        body,
        answer: { value },
      } = askScore(map);
      return (
        value &&
        described(
          "score",
          body,
          "parts",
          value.labels,
          scoreBars(map, value).map((draw) => [draw, BARS_WIDTH]),
          [],
        )
      );
    }
    const body = selection.routesBody(map, Math.max(1, map.routes.length));
    return described(
      "routes",
      body,
      "flows",
      map.result.labels,
      [whole],
      [...notesOf(map), ...(map.lens?.labels.notes ?? [])],
    );
  },
};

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
    <div class="steering">${result.routes.length > 1 ? html`<label class="inline"><span>${plural(routes.length, "route")}</span><input type="range" aria-label="Routes" min="1" max=${result.routes.length} .value=${`${routes.length}`} @input=${choose} /></label>` : nothing}
    <div class="inline" role="group" aria-label="Step through the model"><span>Step</span>
      <button type="button" aria-label="Step down" @click=${() => selection.step(scene, -1)}>↓</button>
      <button type="button" aria-label="Step up" @click=${() => selection.step(scene, 1)}>↑</button></div></div>
  </div>`;
}

/** @param {MapScene} scene @param {Answer<Api.Lens>} [lens] */
function side(scene, lens) {
  const { state, set, saved, link } = scene;
  const questions = {
    routes: "Routes",
    ...(lens && { lens: "By depth", answer: "Who wrote it" }),
    score: "Why there",
  };
  const asked =
    state.part in questions
      ? state.part
      : PARTS.includes(state.part) || state.part === "block"
        ? ""
        : "routes";
  const picker = segmented("Question", asked, questions, (part) =>
    set({ part: part === "routes" ? "" : part, stepping: false }),
  );
  const form = saved ? nothing : otherAnswer(scene, "Answer", "Rival");
  if (asked === "lens" && lens)
    return html`${picker}${whenReady(lens, (value) => lensView(scene, value))}${form}`;
  if (asked === "answer") return html`${picker}${answerView(scene)}${form}`;
  if (asked === "score") return html`${picker}${scoreView(scene)}`;
  const failed = lens?.error && state.why_answer ? html`${problem(lens.error)}${form}` : nothing;
  if (asked === "routes")
    return html`${picker}${routeList(scene, scene.routes, "The strongest links")}${failed}
      ${caption(["Pick a token to follow it, a layer to open it, or a link to ask why its head looks there."])}`;

  const stack = selection.stackOf(link.kind);
  const inBlock = scene.routes.filter(
    ({ kind, layer }) => layer === state.layer && selection.stackOf(kind) === stack,
  );
  const reading =
    stack === scene.result.stack
      ? scene.lens?.layers.at(state.part === "output" ? -1 : state.layer)
      : undefined;
  const said =
    reading && scene.run.prediction.task !== "score"
      ? bars(reading.candidates, scene.lens?.answer.id)
      : undefined;
  if (state.part === "block")
    return html`${picker}<h3>Layer ${state.layer}</h3>${routeList(scene, inBlock, "Its links on the routes")}
      ${said ? html`<h3 class="tag">After it, the model would say</h3>${said}${caption(scene.lens?.labels.notes.slice(0, 1) ?? [])}` : nothing}`;
  const attends = ["attention", "cross"].includes(state.part);
  return html`${picker}${partView(scene, state.part)}${state.part === "output" ? said : nothing}
    ${attends ? html`${routeList(scene, inBlock, "Its links on the routes")}<button type="button" @click=${() => set({ part: "score" })}>Open a head, down to its arithmetic</button>` : nothing}`;
}

/** @param {MapScene} scene @param {Api.Route[]} routes @param {string} title */
function routeList(scene, routes, title) {
  if (!routes.length) return html`<p class="muted">No link that is drawn passes through here.</p>`;
  const top = largest(scene.routes.map(({ flow }) => flow));
  /** @param {Api.Route} route */
  const line = (route) => {
    const { kind, layer, heads, flow } = route;
    const [query, key] = [
      passage(scene.run, kind, "queries").tokens[route.query],
      passage(scene.run, kind, "keys").tokens[route.key],
    ];
    const where = scene.run.architecture === "seq2seq" ? html` <span class="muted">${kind}</span>` : nothing;
    return html`<li><button type="button" @click=${() => selection.openRoute(scene, route)}><b>${layer}.${heads[0].head}</b>
      <span><bdi class="q">${(scene.run.architecture === "seq2seq" && query.predicts) || query.label}</bdi> → <bdi class="k">${key.label}</bdi>${where}</span>
      <span class="bar"><i style="width:${(100 * flow) / top}%"></i></span><span>${percent(flow)}</span></button></li>`;
  };
  return html`<h3 class="tag">${title}, each with its main head</h3><ol class="routes">${routes
    .toSorted((a, b) => b.flow - a.flow)
    .slice(0, LISTED)
    .map(line)}</ol>`;
}
