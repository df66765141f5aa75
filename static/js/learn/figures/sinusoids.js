import { grid, lineChart } from "headscope/learn/chart.js";
import { slider, sliding, whenLoaded } from "headscope/learn/controls.js";
import { brief } from "headscope/learn/matrix.js";
import { range } from "headscope/ui/format.js";
import { html, svg } from "lit-html";

export const defaults = { width: 64, position: 1, shift: 2 };

/** @typedef {FigurePage<typeof defaults, {show: "table" | "dial"}>} Props */

const POSITIONS = range(64);

/** @param {Props} page */
export const view = (page) => (page.options.show === "dial" ? dial(page) : table(page));

/** @param {Props} page */
function table(page) {
  const { state, theme } = page;
  /** @type {Answer<Sinusoids>} */
  const answer = page.use("worked/sinusoids", { width: state.width, positions: POSITIONS }, "table");
  return html`${slider("Width d", state.width, { min: 2, max: 128, step: 2 }, sliding(page, "width"))}
    ${whenLoaded(
      page,
      answer,
      ({ values, similarity }) => html`<div class="panels">
        ${grid(theme, "Sinusoids by position and dimension", {
          ...{
            z: values,
            x: values[0].map((_, at) => `${at}`),
            y: POSITIONS.map(String),
            top: 1,
            diverging: true,
          },
          ...{
            xTitle: "Dimension",
            yTitle: "Position",
            xRole: "muted",
            yRole: "muted",
            wide: true,
            most: 250,
          },
          ...{ scaleTitle: "Value", numbers: true, hover: "Position %{y}, dimension %{x}: <b>%{z:.3f}</b>" },
        })}
        ${lineChart(theme, [{ x: POSITIONS, y: similarity }], { x: "Distance between two positions", y: "Cosine similarity", height: 310 })}
      </div>`,
    )}`;
}

/** @param {Props} page */
function dial(page) {
  const { position, shift } = page.state;
  /** @type {Answer<Sinusoids>} */
  const answer = page.use(
    "worked/sinusoids",
    { width: 2, positions: [position, position + shift, shift] },
    "dial",
  );
  return html`<div class="toolbar">
      ${slider("Position", position, { max: 12 }, sliding(page, "position"))}${slider("Shift", shift, { max: 6 }, sliding(page, "shift"))}
    </div>
    ${whenLoaded(
      page,
      answer,
      ({ values: [from, to, [sin, cos]], angles: [[start], [end], [turn]], similarity }) => {
        const { ink, accent, hatch } = page.theme;
        /** @param {number[]} pair @param {number} radius */
        const point = ([s, c], radius) => `${s * radius} ${-c * radius}`;
        /** @param {number[]} pair @param {number} place @param {string} colour */
        const hand = (pair, place, colour) =>
          svg`<path d="M0 0L${point(pair, 84)}" stroke=${colour} stroke-width="2.5" /><circle transform="translate(${point(pair, 84)})" r="5" fill=${colour} />
          <text transform="translate(${point(pair, 101)})" y="5" fill=${colour} font-weight="600">${place}</text>`;
        return html`<div class="panels">
        <svg class="drawing" style="max-height:240px" viewBox="-115 -115 230 230" role="img" aria-label="Positions ${start} and ${end} as the hands of a clock">
          <circle r="84" fill="none" stroke=${hatch} /><path d="M-84 0H84M0-84V84" stroke=${hatch} />
          <path d="M${point(from, 30)}A30 30 0 ${+(turn > Math.PI)} 1 ${point(to, 30)}" fill="none" stroke=${accent} stroke-dasharray="3 2" />
          ${hand(from, start, ink)}${hand(to, end, accent)}
        </svg>
        <div class="how">
          <p>PE(${start}) = (sin ${start}, cos ${start}) = <b>(${from.map(brief).join(", ")})</b></p>
          <p>PE(${end}) = (sin ${end}, cos ${end}) = <b>(${to.map(brief).join(", ")})</b></p>
          <p>To get from one to the other, multiply by the rotation for a shift of ${turn}:</p>
          <table class="matrix rotation"><tr><td>${brief(cos)}</td><td>${brief(-sin)}</td></tr><tr><td>${brief(sin)}</td><td>${brief(cos)}</td></tr></table>
          <p>Their dot product is cos ${turn} = <b>${brief(similarity[1])}</b>.</p>
        </div>
      </div>`;
      },
    )}`;
}
