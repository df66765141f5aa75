import { heatmap } from "headscope/charts/heatmap.js";
import { plot, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { passage, titleOf } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { number, range } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @typedef {{scheme: string, description: string, values: number[][] | null, distances: number[] | null}} Positions */

const MOST = 128;
/** @type {Record<string, string>} */
const SCHEMES = {
  learned: "A learned table",
  sinusoidal: "Sinusoids",
  rotary: "Rotary positions",
  relative_bias: "A relative bias",
  none: "No positions",
  unknown: "A scheme of its own",
};

const figure = memo(
  (/** @type {Positions} */ { scheme, values, distances }, /** @type {Token[]} */ tokens) => {
    const z = scheme === "rotary" ? (values ?? []).map((row) => row.map(Math.sin)) : (values ?? []);
    const sizes = Float32Array.from(z.flat(), Math.abs).sort();
    // A learned table has a few huge entries, which would bleach the rest.
    const top = sizes[Math.floor((sizes.length - 1) * (scheme === "learned" ? 0.99 : 1))] || 1;
    const shared = {
      z,
      top,
      diverging: true,
      wide: true,
      most: 420,
      numbers: true,
      xRole: "muted",
      yRole: "muted",
    };
    const byPosition = {
      x: range(z[0].length).map(String),
      y: z.map((_, position) => `${tokens[position].label} ${position}`),
      xTitle: scheme === "rotary" ? "Pair of dimensions" : "Dimension",
      yTitle: "Position",
      scaleTitle: scheme === "rotary" ? "Sine of the angle" : "Value",
      hover: "%{y}, dimension %{x}: <b>%{z:.4f}</b>",
    };
    const byDistance = distances && {
      x: distances.map((distance) => number(distance, 0)),
      y: range(z.length).map(String),
      xTitle: "Key's position minus query's",
      yTitle: "Head",
      scaleTitle: "Added to the score",
      hover: "Head %{y} at distance %{x}: <b>%{z:.3f}</b>",
    };
    return heatmap(
      /** @type {import("headscope/charts/heatmap.js").Heatmap} */ ({
        ...shared,
        ...(byDistance ?? byPosition),
      }),
    );
  },
);

/** @param {Scene} scene @returns {Answer<Positions>} */
const ask = ({ use, state, kind }) =>
  use("positions", { ...inputOf(state), kind, layer: state.layer, size: MOST });

/** @param {Scene} scene */
const tokensOf = ({ run, kind }) => passage(run, kind, "queries").tokens;

/** @param {Scene} scene @param {Positions} positions */
const notes = (scene, { scheme }) => [
  ...(tokensOf(scene).length > MOST ? [`The first ${MOST} positions are shown.`] : []),
  ...(scheme === "learned" ? ["The largest 1% of the values lie beyond the colour scale."] : []),
];

/** @type {Tab} */
export const positionsTab = {
  name: "positions",
  title: "Positions",
  view: (scene) =>
    whenReady(
      ask(scene),
      (positions) => html`<p class="lead"><b>${SCHEMES[positions.scheme]}.</b> ${positions.description}</p>
        ${
          positions.values
            ? html`${plot(scene.theme, SCHEMES[positions.scheme], figure(positions, tokensOf(scene)))}${caption(notes(scene, positions))}`
            : nothing
        }`,
    ),
  async picture(scene) {
    const { value } = ask(scene);
    return value?.values
      ? toSvg(figure(value, tokensOf(scene)), titleOf(scene, SCHEMES[value.scheme], notes(scene, value)))
      : null;
  },
};
