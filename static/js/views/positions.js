import { heatmap, labelled } from "headscope/charts/heatmap.js";
import { headingOf, plot, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { inputOf } from "headscope/explorer/state.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { html, nothing } from "lit-html";

const MOST = 128;

const figure = memo((/** @type {Api.Positions} */ { labels, scheme, values, sines }) => {
  const z = sines ?? values ?? [];
  const sizes = Float32Array.from(z.flat(), Math.abs).sort();
  // A learned table has a few huge entries, which would wash out the rest.
  const top = sizes[Math.floor((sizes.length - 1) * (scheme === "learned" ? 0.99 : 1))] || 1;
  const bias = scheme === "relative_bias";
  return heatmap({
    ...labelled(labels, z),
    ...{ top, diverging: true, wide: true, most: 420, numbers: true },
    scaleTitle: bias ? "Added to the score" : sines ? "Sine of the angle" : "Value",
    hover: bias ? "Head %{y} at distance %{x}: <b>%{z:.3f}</b>" : "%{y}, dimension %{x}: <b>%{z:.4f}</b>",
  });
});

/** @param {Scene} scene */
function ask({ use, state, kind }) {
  const body = { ...inputOf(state), kind, layer: state.layer, size: MOST };
  return { body, answer: /** @type {Answer<Api.Positions>} */ (use("positions", body)) };
}

/** @param {Api.Positions} positions */
const clipped = ({ scheme }) =>
  scheme === "learned" && "The largest 1% of the values lie beyond the colour scale.";

/** @type {Tab} */
export const positionsTab = {
  name: "positions",
  title: "Positions",
  view: (scene) =>
    whenReady(ask(scene).answer, (positions) => {
      const { labels, description, values } = positions;
      return html`<p class="lead"><b>${labels.subject}.</b> ${description}</p>
        ${values ? html`${plot(scene.theme, labels.subject, figure(positions))}${caption([...labels.notes, clipped(positions)])}` : nothing}`;
    }),
  shown(scene) {
    const { body, answer } = ask(scene);
    const positions = answer.value;
    if (!positions?.values) return;
    const { labels, sines } = positions;
    const picture = () => toSvg(figure(positions), headingOf(labels, [clipped(positions)]));
    return { path: "positions", body, field: sines ? "sines" : "values", labels, picture };
  },
};
