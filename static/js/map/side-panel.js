// The panel beside the map: the strongest routes, one of the three questions, or the part that is open.

import { passage } from "headscope/explorer/scene.js";
import { answerView } from "headscope/map/answer.js";
import { lensView } from "headscope/map/lens.js";
import { partView } from "headscope/map/parts.js";
import { scoreView } from "headscope/map/score.js";
import * as selection from "headscope/map/selection.js";
import { bar, bars, segmented } from "headscope/ui/controls.js";
import { caption, problem, whenReady } from "headscope/ui/feedback.js";
import { largest, percent } from "headscope/ui/format.js";
import { otherAnswer } from "headscope/why/other-answer.js";
import { html, nothing } from "lit-html";

const LISTED = 10;
const PARTS = ["embedding", "attention", "cross", "feed", "norm", "output"];

/** @param {MapScene} scene @param {Answer<Api.Lens>} [lens] */
export function sidePanel(scene, lens) {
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
      ${bar(flow / top)}<span>${percent(flow)}</span></button></li>`;
  };
  return html`<h3 class="tag">${title}, each with its main head</h3><ol class="routes">${routes
    .toSorted((a, b) => b.flow - a.flow)
    .slice(0, LISTED)
    .map(line)}</ol>`;
}
