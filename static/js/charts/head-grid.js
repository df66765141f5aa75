// Every head on one canvas: 144 Plotly subplots would take fifty times as long.

import { range } from "headscope/ui/format.js";
import { scrollWithin } from "headscope/ui/scroll.js";
import { FONT, mix, shade } from "headscope/ui/theme.js";

/**
 * @typedef {object} Tile
 * @property {number} layer
 * @property {number} head
 * @property {number} [share] Of the colour scale: fills the tile in place of its thumbnail.
 * @property {string} [text]
 *
 * @typedef {object} HeadGridData
 * @property {Tensor} pictures `[layer, head, row, column]`.
 * @property {Tile[]} tiles In the order in which they are drawn.
 * @property {boolean} sorted Each tile then carries its own name, in place of the axes.
 * @property {boolean} transpose
 * @property {Theme} theme
 */

const BLOCKED = 255;
const GAP = 3;
const CAPTION = 14;

/** `<head-grid .data .marks>` sends `pick` with a Tile and whether Shift was held. */
class HeadGrid extends HTMLElement {
  /** @type {HeadGridData | undefined} */
  #data;
  /** @type {{layer: number, head: number, className: string}[]} */
  #marks = [];
  #canvas = document.createElement("canvas");
  #overlay = document.createElement("div");
  #layout = { columns: 1, left: 0, top: 0, pitch: 1, rowPitch: 1, width: 0 };
  #resizing = new ResizeObserver(
    () => this.clientWidth !== this.#layout.width && this.#paint(this.clientWidth),
  );

  get tiles() {
    return this.#data?.tiles ?? [];
  }

  /** @param {HeadGridData} data */
  set data(data) {
    if (data === this.#data) return;
    this.#data = data;
    queueMicrotask(() => this.#paint(this.#layout.width || this.clientWidth)); // asking would force a layout
  }

  /** @param {{layer: number, head: number, className: string}[]} marks */
  set marks(marks) {
    if (JSON.stringify(marks) === JSON.stringify(this.#marks)) return;
    this.#marks = marks;
    this.#mark();
  }

  /** Tiles to a row. */
  get columns() {
    return this.#layout.columns;
  }

  connectedCallback() {
    this.append(this.#canvas, this.#overlay);
    this.#resizing.observe(this);
    this.onclick = (/** @type {MouseEvent} */ event) => {
      const tile = this.#tileAt(event);
      if (tile) this.dispatchEvent(new CustomEvent("pick", { detail: { ...tile, adding: event.shiftKey } }));
    };
    this.onpointermove = (/** @type {MouseEvent} */ event) => {
      const tile = this.#tileAt(event);
      this.title = tile ? `Head ${tile.layer}.${tile.head}${tile.text ? `: ${tile.text}` : ""}` : "";
    };
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
  }

  /** @param {MouseEvent} event */
  #tileAt(event) {
    const { columns, left, top, pitch, rowPitch } = this.#layout;
    const box = this.getBoundingClientRect();
    const zoom = box.width / this.offsetWidth; // present mode enlarges the page
    const column = Math.floor(((event.clientX - box.left) / zoom - left) / pitch);
    const row = Math.floor(((event.clientY - box.top) / zoom - top) / rowPitch);
    return column >= 0 && column < columns && row >= 0
      ? this.#data?.tiles[row * columns + column]
      : undefined;
  }

  /** @param {number} index */
  #corner(index) {
    const { columns, left, top, pitch, rowPitch } = this.#layout;
    return [left + (index % columns) * pitch, top + Math.floor(index / columns) * rowPitch];
  }

  #mark() {
    const size = this.#layout.pitch - GAP;
    const boxes = this.#marks.map(({ layer, head, className }) => {
      const [x, y] = this.#corner(
        this.#data?.tiles.findIndex((t) => t.layer === layer && t.head === head) ?? 0,
      );
      const box = Object.assign(document.createElement("i"), { className });
      Object.assign(box.style, { left: `${x}px`, top: `${y}px`, width: `${size}px`, height: `${size}px` });
      return box;
    });
    this.#overlay.replaceChildren(...boxes);
    const [box, last] = [this.parentElement, boxes.at(-1)];
    if (box && last && !this.#data?.sorted) requestAnimationFrame(() => scrollWithin(box, last));
  }

  /** @param {number} width */
  #paint(width) {
    const [data, context] = [this.#data, this.#canvas.getContext("2d")];
    if (!data || !width || !context) return;
    const { tiles, sorted, theme } = data;
    const [layers, heads] = data.pictures.shape;
    const [left, top] = sorted ? [2, 2] : [22, 18];
    const columns = sorted ? Math.floor(width / 64) : heads;
    const pitch = Math.floor(
      Math.min(84, (width - left) / columns, sorted ? 84 : Math.max(40, 580 / layers)),
    );
    const rowPitch = pitch + (sorted ? CAPTION : 0);
    this.#layout = { columns, left, top, pitch, rowPitch, width };

    const height = top + Math.ceil(tiles.length / columns) * rowPitch;
    const pixels = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (this.#canvas.width !== pixels.width || this.#canvas.height !== pixels.height)
      Object.assign(this.#canvas, pixels);
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    Object.assign(context, { imageSmoothingEnabled: false, textAlign: "center", textBaseline: "middle" });
    context.font = `10px ${FONT}`;

    const [atlas, size, blocked] = [toAtlas(data), pitch - GAP, hatch(context, theme)];
    const [across, down] = [atlas.width, atlas.height / (layers * heads)];
    tiles.forEach(({ layer, head, share, text = "" }, index) => {
      const [x, y] = this.#corner(index);
      const colours = share === undefined ? undefined : shade(theme.ramp, share);
      context.fillStyle = colours?.fill ?? blocked;
      context.fillRect(x, y, size, size);
      context.fillStyle = colours?.text ?? theme.muted;
      if (!colours)
        context.drawImage(atlas, 0, (layer * heads + head) * down, across, down, x, y, size, size);
      if (sorted) context.fillText(`${layer}.${head} · ${text}`, x + size / 2, y + size + 8, size);
      else if (size > 22) context.fillText(text, x + size / 2, y + size / 2 + 1, size - 2);
    });
    if (!sorted) {
      context.fillStyle = theme.muted;
      for (const head of range(heads)) context.fillText(`${head}`, left + head * pitch + size / 2, 8, pitch);
      for (const layer of range(layers)) context.fillText(`${layer}`, 9, top + layer * pitch + size / 2);
    }
    this.#mark();
  }
}

/** All thumbnails in one column of pixels; blocked cells are left clear. @param {HeadGridData} data */
function toAtlas({ pictures, theme, transpose }) {
  const [layers, heads, rows, cols] = pictures.shape;
  const [across, down] = transpose ? [rows, cols] : [cols, rows];
  const image = new ImageData(across || 1, (down || 1) * layers * heads);
  const pixels = new Uint32Array(image.data.buffer);
  const colours = range(BLOCKED).flatMap((level) => [...mix(theme.ramp, level / (BLOCKED - 1)), 255]);
  const palette = new Uint32Array(Uint8Array.from([...colours, 0, 0, 0, 0]).buffer);
  for (let index = 0; index < pictures.data.length; index++) {
    const within = index % (rows * cols);
    const place = transpose ? (within % cols) * rows + Math.floor(within / cols) : within;
    pixels[index - within + place] = palette[pictures.data[index]];
  }
  const atlas = new OffscreenCanvas(image.width, image.height);
  atlas.getContext("2d")?.putImageData(image, 0, 0);
  return atlas;
}

/** @param {CanvasRenderingContext2D} context @param {Theme} theme */
function hatch(context, theme) {
  const tile = new OffscreenCanvas(4, 4);
  const dots = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  dots.fillStyle = theme.line;
  for (const step of range(4)) dots.fillRect(step, 3 - step, 1, 1);
  return context.createPattern(tile, "repeat") ?? theme.paper;
}

customElements.define("head-grid", HeadGrid);
