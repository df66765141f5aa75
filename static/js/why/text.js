// A text's sources: painted on the page, and as bars in a file.

import { axis, frame, headroom, plain } from "headscope/charts/plot.js";
import { widest } from "headscope/charts/ticks.js";
import { arrow } from "headscope/ui/controls.js";
import { clamp, shorten, signed } from "headscope/ui/format.js";
import { legend, measureOf, shadesOf } from "headscope/why/colours.js";
import { html } from "lit-html";

const MOST_BARS = 40;

/** @type {SourceRenderer} */
export const textRenderer = {
  view({ run, state, theme, id }, result, pick) {
    const shades = shadesOf(result, theme);
    const owners = new Map(
      result.sources.flatMap(({ tokens }, index) => tokens.map((token) => [token, index])),
    );
    const cursor = state.source in shades ? state.source : result.order[0];
    /** @param {KeyboardEvent} event */
    const onKey = (event) => {
      const move = arrow(event);
      if (move) pick(clamp(cursor + move[0] + move[1], shades.length - 1));
    };
    /** @param {Token} token @param {number} place @param {Token[]} all */
    const piece = ({ index, label, gap, segment }, place, all) => {
      const owner = owners.get(index);
      const newTurn = state.chat && place > 0 && all[place - 1].segment !== segment;
      const space = newTurn ? "\n" : place ? gap : "";
      if (owner === undefined) return html`${space}<bdi class="kept">${label.replaceAll("↵", "")}</bdi>`;
      const source = result.sources[owner];
      if (source.tokens[0] !== index) return "";
      return html`${space}<bdi id="${id}-source-${owner}" role="option" aria-selected=${owner === cursor} title=${signed(source.score)}
        style="background:${shades[owner].fill};color:${shades[owner].text}" @click=${() => pick(owner)}>${source.label}</bdi>`;
    };
    const typed = run.tokens.filter(
      ({ origin, start, end, special }) => origin === "text" && (end > start || !special),
    );
    return html`<div class="sources ${typed.length > 60 ? "long" : ""}" role="listbox" aria-label="Sources" tabindex="0" dir="auto"
      aria-activedescendant="${id}-source-${cursor}" @keydown=${onKey}>${typed.map(piece)}</div>${legend(result, theme)}`;
  },

  figure: (_scene, result) => (_width, theme, title) => {
    const { sources } = result;
    const strongest = new Set(
      sources.toSorted((a, b) => Math.abs(b.score) - Math.abs(a.score)).slice(0, MOST_BARS),
    );
    const shown = sources.filter((source) => strongest.has(source));
    const labels = shown.map(({ label }) => shorten(label, 48));
    const thinned =
      shown.length < sources.length ? `; the ${shown.length} strongest of ${sources.length}` : "";
    const bars = {
      ...{ type: "bar", orientation: "h", x: shown.map(({ score }) => score) },
      marker: { color: shown.map(({ score }) => theme.diverging[score < 0 ? 0 : 4]) },
    };
    return {
      data: [bars],
      layout: {
        ...frame(theme, title),
        height: 22 * shown.length + 60 + headroom(title),
        margin: { l: widest(labels, 12) + 24, r: 16, t: headroom(title) + 6, b: 46 },
        xaxis: axis(theme, `Support, in ${measureOf(result)}${thinned}`),
        yaxis: {
          tickvals: [...labels.keys()],
          ticktext: labels.map(plain),
          range: [shown.length - 0.5, -0.5],
        },
      },
    };
  },
};
