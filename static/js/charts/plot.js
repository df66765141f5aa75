import "headscope/charts/library.js";
import { FONT, LIGHT } from "headscope/ui/theme.js";
import { html, render, svg } from "lit-html";

const SVG = "http://www.w3.org/2000/svg";
const CLEAR = "rgba(0,0,0,0)";
const CONFIG = {
  displayModeBar: false,
  showSendToCloud: false,
  typesetMath: false,
  doubleClick: false,
  showTips: false,
};

/** An SVG file cannot hold control characters, so they are written as in a token's label. @param {string} text */
const printable = (text) =>
  text.replaceAll(
    /(?![\t\n\r])[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu,
    (each) => `⟨U+${each.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
  );

/** Escapes text, which Plotly would read as markup. @param {string} text */
export const plain = (text) =>
  printable(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** The lines of a file's heading, wrapped to fit it. @param {Labels} labels @param {(string | false)[]} [more] */
export const headingOf = ({ title, notes }, more = []) =>
  [
    title,
    ...[...notes, ...more].flatMap((note) => (note || "").match(/\S.{0,109}(?=\s|$)|\S{1,110}/gu) ?? []),
  ].join("\n");

/** The Plotly layout that every figure shares. @param {Theme} theme @param {string} [title] Lines of a file's own heading. */
export function frame(theme, title) {
  const [heading, ...notes] = title?.split("\n").map(plain) ?? [];
  const small = notes.map((note) => `<br><span style="font-size:11px;fill:${theme.muted}">${note}</span>`);
  return {
    paper_bgcolor: title ? theme.paper : CLEAR,
    plot_bgcolor: CLEAR,
    font: { family: FONT, size: 12, color: theme.ink },
    hoverlabel: { bgcolor: theme.ink, bordercolor: theme.ink, font: { family: FONT, color: theme.paper } },
    showlegend: false,
    dragmode: false,
    title: title && {
      text: heading + small.join(""),
      font: { size: heading.length > 84 ? 12 : 15 },
      x: 0,
      pad: { l: 12, t: 24 },
      y: 1,
      yanchor: "top",
    },
  };
}

/** The height that `frame` needs for that heading. @param {string} [title] */
export const headroom = (title) => (title ? 22 + 20 * title.split("\n").length : 0);

/** An axis of a line or scatter chart. @param {Theme} theme @param {string} text @param {Json} [more] */
export const axis = (theme, text, more) => ({
  title: { text: plain(text), font: { size: 12, color: theme.muted }, standoff: 8 },
  gridcolor: theme.line,
  zerolinecolor: theme.hatch,
  tickfont: { color: theme.muted },
  fixedrange: true,
  ...more,
});

/** A figure that is only looked at. @param {Theme} theme @param {string} label @param {Draw} draw @param {Json[]} shapes */
export const plot = (theme, label, draw, shapes = []) =>
  html`<plot-figure role="img" aria-label=${label} .draw=${draw} .theme=${theme} .shapes=${shapes}></plot-figure>`;

/** @param {Template} [backdrop] */
const withFont = (backdrop) => svg`<g font-family=${FONT}>${backdrop}</g>`;

/** A figure as the text of an SVG file, always on white. @param {Draw} draw @param {string} title */
export async function toSvg(draw, title, width = 720) {
  const { data, layout, backdrop } = draw(width, LIGHT, title);
  const url = await Plotly.toImage(
    { data, layout, config: CONFIG },
    { format: "svg", width: layout.width ?? width, height: layout.height },
  );
  const text = decodeURIComponent(url.slice(url.indexOf(",") + 1));
  const picture = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const behind = document.createElementNS(SVG, "g");
  render(withFont(backdrop), behind);
  picture.firstElementChild?.after(behind); // the first is the paper
  return textOf(picture);
}

/** A drawing of plain SVG as the text of a file. @param {Template} drawing */
export function serialised(drawing) {
  const holder = document.createElement("div");
  render(drawing, holder);
  return textOf(/** @type {Element} */ (holder.firstElementChild));
}

/** Without lit-html's markers. @param {Element} picture */
const textOf = (picture) =>
  printable(new XMLSerializer().serializeToString(picture)).replaceAll(/<!--.*?-->/g, "");

/** A file's heading, in a drawing of plain SVG. @param {string[]} lines */
export const headingLines = (lines) =>
  lines.map(
    (line, index) =>
      svg`<text x="12" y=${22 + index * 18} font-size=${index ? 11 : line.length > 76 ? 12 : 15}>${line}</text>`,
  );

/**
 * `<plot-figure .draw .theme .shapes>` draws a figure at its own width, again whenever one of those changes.
 * It sends `pick` and `point` (click and hover) with a PlotPoint, and `zoom` with the two new ranges.
 */
class PlotFigure extends HTMLElement {
  /** @type {{draw?: Draw, theme?: Theme, shapes: string}} */
  #inputs = { shapes: "[]" };
  /** @type {Figure | undefined} */
  #figure;
  #width = 0;
  #scheduled = false;
  #backdrop = document.createElementNS(SVG, "svg");
  #canvas = document.createElement("div");
  #resizing = new ResizeObserver(() => {
    if (this.clientWidth === this.#width) return;
    this.#width = this.clientWidth;
    this.#update({});
  });

  /** @param {Draw} draw */
  set draw(draw) {
    if (draw !== this.#inputs.draw) this.#update({ draw });
  }

  /** @param {Theme} theme */
  set theme(theme) {
    if (theme !== this.#inputs.theme) this.#update({ theme });
  }

  /** Marks on top, which can change without the figure being made anew. @param {Json[]} list */
  set shapes(list) {
    const shapes = JSON.stringify(list);
    if (shapes !== this.#inputs.shapes) this.#update({ shapes }, this.#figure);
  }

  connectedCallback() {
    this.append(this.#backdrop, this.#canvas);
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    Plotly.purge(this.#canvas);
    this.#width = 0;
  }

  /** @param {Json} changes @param {Figure} [figure] */
  #update(changes, figure) {
    Object.assign(this.#inputs, changes);
    this.#figure = figure;
    if (!this.#scheduled) queueMicrotask(() => this.#paint());
    this.#scheduled = true;
  }

  #paint() {
    this.#scheduled = false;
    const { draw, theme, shapes } = this.#inputs;
    const fresh = !("on" in this.#canvas);
    this.#width ||= this.clientWidth; // reading it again would force a layout
    if (!draw || !theme || !this.#width) return;
    this.#figure ??= draw(this.#width, theme);
    const { data, layout, backdrop } = this.#figure;
    render(withFont(backdrop), this.#backdrop);
    const width = layout.width ?? this.#width; // wider than its place, it scrolls
    this.#backdrop.style.width = `${width}px`;
    const marks = [.../** @type {Json[]} */ (layout.shapes ?? []), ...JSON.parse(shapes)];
    Plotly.react(
      this.#canvas,
      data,
      { ...structuredClone(layout), width, shapes: marks },
      fresh ? CONFIG : undefined,
    );
    if (fresh) this.#listen();
  }

  #listen() {
    /** @typedef {{points: PlotPoint[]} & Record<string, number>} PlotEvent */
    const plot =
      /** @type {HTMLDivElement & {on(name: string, handler: (event: PlotEvent) => void): void}} */ (
        this.#canvas
      );
    /** @param {string} name @param {unknown} detail */
    const send = (name, detail) => this.dispatchEvent(new CustomEvent(name, { detail }));
    plot.on("plotly_click", ({ points }) => send("pick", points[0]));
    plot.on("plotly_hover", ({ points }) => send("point", points[0]));
    plot.on("plotly_unhover", () => send("point", null));
    plot.on("plotly_doubleclick", () => send("zoom", null));
    plot.on("plotly_relayout", (event) => {
      const [x, y] = ["x", "y"].map((name) => [0, 1].map((end) => event[`${name}axis.range[${end}]`]));
      if (x[0] !== undefined || y[0] !== undefined) send("zoom", { x, y });
    });
  }
}

customElements.define("plot-figure", PlotFigure);
