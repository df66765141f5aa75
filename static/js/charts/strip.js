import { largest, number } from "headscope/ui/format.js";
import { mix } from "headscope/ui/theme.js";
import { html } from "lit-html";

/** @typedef {{values: number[], top: number, colour: string, theme: Theme}} Strip */

/** `<vector-strip .strip>`: one stripe for each number, in its colour where positive and grey where negative. */
class VectorStrip extends HTMLElement {
  /** @type {Strip | undefined} */
  #strip;
  #canvas = document.createElement("canvas");

  /** @param {Strip} strip */
  set strip(strip) {
    const { values, top, colour, theme } = strip;
    if (values === this.#strip?.values && theme === this.#strip.theme) return;
    this.#strip = strip;
    const stops = [theme.muted, theme.paper, colour];
    const pixels = values.flatMap((value) => [...mix(stops, 0.5 + value / top / 2), 255]);
    Object.assign(this.#canvas, { width: values.length, height: 1 });
    this.#canvas
      .getContext("2d")
      ?.putImageData(new ImageData(Uint8ClampedArray.from(pixels), values.length), 0, 0);
  }

  connectedCallback() {
    this.append(this.#canvas);
    this.onpointermove = (/** @type {MouseEvent} */ event) => {
      const values = this.#strip?.values ?? [];
      const index = Math.min(
        values.length - 1,
        Math.floor((event.offsetX / this.clientWidth) * values.length),
      );
      this.title = `[${index}] = ${number(values[index] ?? 0, 4)}`;
    };
  }
}

customElements.define("vector-strip", VectorStrip);

/** The value drawn at full colour: a few outliers should not wash out the rest. @param {number[]} values */
export const fullColourAt = (values) =>
  Math.min(
    largest(values),
    (2.5 * values.reduce((sum, value) => sum + Math.abs(value), 0)) / values.length,
  ) || 1;

/** @param {number[]} values @param {string} colour @param {Theme} theme */
export const strip = (values, colour, theme, top = fullColourAt(values)) =>
  html`<vector-strip role="img" aria-label="${values.length} numbers" .strip=${{ values, top, colour, theme }}></vector-strip>`;
