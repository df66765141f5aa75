// Pictures in plain SVG, which are drawn alike on the page and in a file.

import { fitted } from "headscope/charts/fitted.js";
import { headingLines, serialised } from "headscope/charts/plot.js";
import { FONT, LIGHT } from "headscope/ui/theme.js";
import { html, nothing, svg } from "lit-html";

/**
 * @typedef {{width: number, height: number, body: unknown}} Drawing
 * @typedef {(width: number, theme: Theme) => Drawing} Drawer
 */

/** @param {Drawer} draw @param {Theme} theme @param {string} label @param {string} [active] */
export const onPage = (draw, theme, label, active) =>
  fitted((room) => {
    const { width, height, body } = draw(room, theme);
    return html`<svg width=${width} height=${height} font-size="12" fill=${theme.ink} role="group" aria-label=${label}>${body}</svg>`;
  }, active);

/** Drawings side by side under a heading, as the text of a file. @param {string} title @param {[Drawer, number][]} panels Each with its width. */
export function inFile(title, panels) {
  const heading = title.split("\n");
  const [top, drawings] = [24 + 18 * heading.length, panels.map(([draw, width]) => draw(width, LIGHT))];
  let reached = 12;
  const placed = drawings.map(({ width, body }) => {
    reached += width + 24;
    return svg`<g transform="translate(${reached - width - 24} ${top})">${body}</g>`;
  });
  const height = top + Math.max(...drawings.map((each) => each.height)) + 12;
  return serialised(html`<svg xmlns="http://www.w3.org/2000/svg" width=${Math.ceil(Math.max(720, reached - 12))} height=${Math.ceil(height)}
    font-family=${FONT} font-size="12" fill=${LIGHT.ink}><rect width="100%" height="100%" fill=${LIGHT.paper} />${headingLines(heading)}${placed}</svg>`);
}

/** A part of a drawing that can be picked.
 * @param {unknown} body @param {() => void} pick @param {string | boolean} [name] For the keyboard; true takes its own text. */
export const pickable = (body, pick, name = false) =>
  svg`<g class="pick" role=${name ? "button" : nothing} tabindex=${name ? 0 : nothing} aria-label=${typeof name === "string" ? name : nothing} @click=${pick}
    @keydown=${(/** @type {KeyboardEvent} */ { key }) => key === "Enter" && pick()}>${body}</g>`;
