import { axis, frame, plot } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { measureForm } from "headscope/long/measure.js";
import { questionOf } from "headscope/long/state.js";
import { draft, numberBox } from "headscope/ui/controls.js";
import { caption, problem } from "headscope/ui/feedback.js";
import { html, nothing } from "lit-html";

const charts = memo((/** @type {Api.Place[]} */ places, /** @type {number} */ passages) => {
  /** @param {"probability" | "attention"} name @param {string} title @returns {Draw} */
  const chart = (name, title) => (_width, theme) => {
    const x = places.map(({ position }) => position + 1);
    const each = {
      mode: "markers",
      x: places.flatMap((place, at) => place[name].values.map(() => x[at])),
      y: places.flatMap((place) => place[name].values),
      marker: { color: theme.accent, opacity: 0.3, size: 7 },
      hoverinfo: "skip",
    };
    const mean = {
      mode: "lines+markers",
      x,
      y: places.map((place) => place[name].mean),
      line: { color: theme.accent, width: 2.5 },
      customdata: places.map((place) => place[name].deviation),
      hovertemplate: "Place %{x}: <b>%{y:.2~%}</b> ± %{customdata:.2~%}<extra></extra>",
    };
    const xaxis = axis(theme, `The fact's place among ${passages} passages`, {
      range: [0.5 - passages / 40, passages * 1.025 + 0.5],
      tickvals: x,
    });
    const yaxis = axis(theme, title, { rangemode: "tozero", tickformat: ".3~p", automargin: true });
    return {
      data: [each, mean],
      layout: { ...frame(theme), xaxis, yaxis, height: 330, margin: { l: 56, r: 12, t: 12, b: 46 } },
    };
  };
  return [chart("probability", "Probability of the answer"), chart("attention", "Attention on the fact")];
});

/** @param {LongScene} scene */
export function movingView(scene) {
  const { state, reading } = scene;
  if (state.fact < 0)
    return html`<p class="empty">First pick the passage that matters, under “The document”.</p>`;
  const { fact, places, shuffles } = state;
  /** @type {Answer<Api.Curve> | undefined} */
  const answer =
    state.measuring === "move"
      ? scene.use("long/move", { ...questionOf(state), fact, places, shuffles })
      : undefined;
  const measured = answer?.value?.places ?? /** @type {Api.Place[]} */ (answer?.partials ?? []);
  const start = () => ({
    measuring: "move",
    places: Number(draft(scene, "places")),
    shuffles: Number(draft(scene, "shuffles")),
  });
  return html`<p class="lead">Does it matter where the fact stands? It is moved from first to last, with the other passages shuffled.</p>
    ${measureForm(scene, answer, start, [numberBox(scene, "places", "Places", { min: 2, max: 32 }), numberBox(scene, "shuffles", "Shuffles", { min: 1, max: 32 })])}
    ${problem(answer?.error)}
    ${
      measured.length
        ? html`<div class="pair">${charts(measured, reading.passages.length).map((draw) =>
            plot(scene.theme, "By the fact's place", draw),
          )}</div>
          ${caption(["The line is the mean and each dot one shuffle. Attention is the mean over all heads."])}`
        : nothing
    }`;
}
