// A heatmap's colour bar, titles and hatching, as plain SVG behind its cells. Plotly's own versions
// measure their text and are drawn twice, which takes as long as all the rest of the figure.

import { number, range } from "headscope/ui/format.js";
import { svg } from "lit-html";

/** @typedef {{left: number, top: number, width: number, height: number}} Box */

const THICKNESS = 8;
let ids = 0;

/** @param {Box} box @param {Theme} theme */
export function hatching({ left, top, width, height }, theme) {
  const id = `hatch${ids++}`;
  return svg`<pattern id=${id} width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
      <rect width="1" height="5" fill=${theme.hatch} /></pattern>
    <rect class="hatching" x=${left} y=${top} width=${width} height=${height} fill="url(#${id})" />`;
}

/** Centred on a point. @param {string} text @param {number} x @param {number} y @param {string} colour */
export const axisTitle = (text, x, y, colour, turn = 0) =>
  svg`<text transform="translate(${x} ${y}) rotate(${turn})" text-anchor="middle" font-size="12" font-weight="600"
    fill=${colour}>${text}</text>`;

/**
 * @param {object} scale
 * @param {string} scale.title
 * @param {string[]} scale.stops
 * @param {number} scale.low
 * @param {number} scale.high
 * @param {boolean} scale.shares Whether its numbers are written as percentages.
 * @param {{x: number, y: number, length: number, flat: boolean}} place
 * @param {Theme} theme
 */
export function colourBar({ title, stops, low, high, shares }, { x, y, length, flat }, theme) {
  const id = `scale${ids++}`;
  const step = roundStep((high - low) / 5);
  const first = Math.ceil(low / step);
  const tick = (/** @type {number} */ index) => {
    const value = (first + index) * step;
    const unit = shares ? 100 : 1;
    const digits = Math.max(0, -Math.floor(Math.log10(step * unit) + 1e-9));
    const label = `${value ? number(value * unit, digits) : 0}${shares ? "%" : ""}`;
    const along = ((value - low) / (high - low)) * length;
    return flat
      ? svg`<text x=${along} y=${THICKNESS + 15} text-anchor="middle">${label}</text>`
      : svg`<text x=${THICKNESS + 4} y=${length - along + 4}>${label}</text>`;
  };
  const heading = flat
    ? `translate(${length / 2} ${THICKNESS + 33})`
    : `translate(60 ${length / 2}) rotate(-90)`;
  return svg`<g class="colour-bar" transform="translate(${x} ${y})" font-size="11" fill=${theme.muted}>
    <linearGradient id=${id} x1="0" x2=${flat ? 1 : 0} y1=${flat ? 0 : 1} y2="0">
      ${stops.map((stop, index) => svg`<stop offset=${index / (stops.length - 1)} stop-color=${stop} />`)}
    </linearGradient>
    <rect width=${flat ? length : THICKNESS} height=${flat ? THICKNESS : length} fill="url(#${id})"
      stroke=${theme.line} />
    ${range(Math.floor(high / step + 1e-6) - first + 1).map(tick)}
    <text transform=${heading} text-anchor="middle">${title}</text></g>`;
}

/** 1, 2 or 5 times a power of ten. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least * 0.999) ?? 10);
}
