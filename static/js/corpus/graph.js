// A circuit as a graph, from the input at the bottom to the logits at the top. The server places the nodes.

import { pickable } from "headscope/charts/drawing.js";
import { raster } from "headscope/charts/raster.js";
import { memo } from "headscope/core/store.js";
import { largest, signed } from "headscope/ui/format.js";
import { mix } from "headscope/ui/theme.js";
import { nothing, svg } from "lit-html";

const BLOCKED = 255;
const SIDE = 30; // of a head's picture
const ENTRIES = { q: -10, k: 0, v: 10 }; // where edges meet a head, so that none hides another
const ROW = 66;
const ROOM = 52; // for each head of the fullest row

/** @param {string} name */
export const titleOf = (name) => name.replace("mlp.", "MLP ");

const pictureOf = memo(
  /** @param {number[][]} cells @param {Theme} theme */
  (cells, theme) =>
    raster(cells[0].length, cells.length, (x, y) => [
      ...mix(theme.ramp, cells[y][x] / BLOCKED),
      cells[y][x] === BLOCKED ? 0 : 255,
    ]),
);

/** An edge that runs straight up bows out, past the nodes between its ends. @param {number[]} from @param {number[]} to @param {number} entry */
function curve([x, y], [middle, toY], entry) {
  const [rise, toX] = [y - toY, middle + entry];
  const bow = Math.abs(toX - x) < SIDE ? Math.min(44, 0.2 * Math.max(0, rise - 1.2 * ROW)) : 0;
  return `M${x},${y}C${x - bow},${y - rise / 2} ${toX - bow},${toY + rise / 2} ${toX},${toY}`;
}

/**
 * @param {Api.Circuit} circuit @param {Api.Subcircuit} stage @param {string} chosen A node, whose edges stand out.
 * @param {(node: string) => void} choose
 * @returns {import("headscope/charts/drawing.js").Drawer}
 */
export const graph = (circuit, stage, chosen, choose) => (room, theme) => {
  const rows = Map.groupBy(Object.values(stage.places), ([, up]) => up);
  const fullest = largest([...rows.values()].map((row) => row.length));
  const width = Math.max(room, (fullest + 1.5) * ROOM);
  const top = largest(Object.values(stage.places).map(([, up]) => up));
  /** @param {string} name */
  const at = (name) => [24 + stage.places[name][0] * (width - 36), 22 + (top - stage.places[name][1]) * ROW];
  const edges = circuit.edges.slice(0, stage.size);
  const strongest = largest(edges.map(({ score }) => score)) || 1;
  const joined = new Set(
    edges.flatMap(({ source, target }) => ([source, target].includes(chosen) ? [source, target] : [])),
  );

  const lines = edges.toReversed().map(({ source, target, input, score }) => {
    if (!target) return nothing;
    const strength = Math.sqrt(Math.abs(score) / strongest);
    const opacity = !chosen ? 0.2 + 0.75 * strength : [source, target].includes(chosen) ? 0.95 : 0.06;
    return svg`<path d=${curve(at(source), at(target), input ? ENTRIES[input] : 0)} fill="none" stroke=${theme[input ?? "muted"]} opacity=${opacity}
      stroke-width=${0.5 + 4.5 * strength} stroke-dasharray=${score < 0 ? "6 4" : nothing}>
      <title>${titleOf(source)} → ${titleOf(target)} ${input}: ${signed(score, 3)}</title></path>`;
  });
  const nodes = circuit.nodes
    .filter(({ name }) => name in stage.places)
    .map(({ name, picture, role }) => {
      const [[x, y], title] = [at(name), titleOf(name)];
      const stroke = name === chosen ? theme.ink : theme.hatch;
      const roomy = name === chosen || (width * 0.8) / (rows.get(stage.places[name][1])?.length ?? 1) > 64;
      const body = picture
        ? svg`<rect x=${-SIDE / 2} y=${-SIDE / 2} width=${SIDE} height=${SIDE} rx="2" fill=${theme.paper} stroke=${stroke} stroke-width="2" />
          <image href=${pictureOf(picture, theme)} x=${-SIDE / 2} y=${-SIDE / 2} width=${SIDE} height=${SIDE} preserveAspectRatio="none" />
          <text class="label" y=${SIDE / 2 + 13} font-weight="600" font-size="11">${title}</text>
          <text class="label" y=${SIDE / 2 + 24} font-size="10" fill=${theme.muted}>${roomy ? role?.replace(/ token$/, "") : ""}</text>`
        : svg`<rect x="-25" y="-10" width="50" height="20" rx="6" fill=${theme.wash} stroke=${stroke} /><text y="4" font-size="11">${title}</text>`;
      const faded = chosen && !joined.has(name);
      return pickable(
        svg`<g transform="translate(${x} ${y})" text-anchor="middle" opacity=${faded ? 0.35 : 1}><title>${title} ${role}</title>${body}</g>`,
        () => choose(name === chosen ? "" : name),
        true,
      );
    });
  return { width, height: top * ROW + 66, body: svg`${lines}${nodes}` };
};
