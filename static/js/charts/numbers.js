// A table of numbers as a picture, for the views that show one.

import { headingLines, serialised } from "headscope/charts/plot.js";
import { widest } from "headscope/charts/ticks.js";
import { number } from "headscope/ui/format.js";
import { FONT, LIGHT } from "headscope/ui/theme.js";
import { html, svg } from "lit-html";

const ROW = 20;

/** @param {string} title @param {{x: string[], y: string[], z: (number | null)[][], xTitle: string, yTitle: string}} table */
export function numbersSvg(title, { x, y, z, xTitle, yTitle }) {
  const heading = title.split("\n");
  const corner = [yTitle, xTitle].map((each) => each.split(/ \(|:/)[0]).join(" \\ ");
  const above = 30 + heading.length * 18;
  let reached = 12 + widest([corner, ...y], 12);
  const edges = x.map((label) => (reached += Math.max(widest([label], 12), 48) + 14));
  const [width, height] = [Math.max(720, reached + 16), above + (y.length + 1) * ROW];
  /** @param {string} label @param {string[]} cells @param {number} line */
  const row = (label, cells, line) =>
    svg`<g class="row" transform="translate(0 ${above + line * ROW})" font-weight=${line ? 400 : 600}>
      <text x="12" font-weight="600">${label}</text>
      ${cells.map((cell, at) => svg`<text x=${edges[at]} text-anchor="end">${cell}</text>`)}
      <path d="M12 6H${reached}" stroke=${LIGHT.line} /></g>`;
  return serialised(html`<svg xmlns="http://www.w3.org/2000/svg" width=${Math.ceil(width)} height=${height}
    font-family=${FONT} font-size="12" fill=${LIGHT.ink}>
    <rect width="100%" height="100%" fill=${LIGHT.paper} />${headingLines(heading)}${row(corner, x, 0)}
    ${y.map((label, at) =>
      row(
        label,
        z[at].map((cell) => (cell === null ? "–" : number(cell, 3))),
        at + 1,
      ),
    )}
  </svg>`);
}
