import { scrollWithin } from "headscope/ui/scroll.js";
import { html, nothing, render } from "lit-html";

/** `<fitted-picture .draw>` renders a drawing at its own width, again whenever that or the drawing changes. */
class FittedPicture extends HTMLElement {
  /** @type {((width: number) => Template) | undefined} */
  #draw;
  #width = 0;
  /** @type {Element | null} */
  #revealed = null;
  #resizing = new ResizeObserver(() => this.clientWidth !== this.#width && this.#paint(this.clientWidth));

  /** @param {(width: number) => Template} draw */
  set draw(draw) {
    this.#draw = draw;
    queueMicrotask(() => this.#paint(this.#width || this.clientWidth)); // reading clientWidth again would force a layout
  }

  connectedCallback() {
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
  }

  /** @param {number} width */
  #paint(width) {
    this.#width = width;
    if (!width || !this.#draw) return;
    render(this.#draw(width), this);
    const active = this.dataset.active && document.getElementById(this.dataset.active);
    if (active && active !== this.#revealed) requestAnimationFrame(() => scrollWithin(this, active));
    this.#revealed = active || null;
  }
}

customElements.define("fitted-picture", FittedPicture);

/** @param {(width: number) => Template} draw @param {string} [active] The id of a part to keep in view. */
export const fitted = (draw, active) =>
  html`<fitted-picture data-active=${active ?? nothing} .draw=${draw}></fitted-picture>`;
