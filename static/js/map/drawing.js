// The map: the routes over the model, with the logit lens beside it.

import { pickable } from "headscope/charts/drawing.js";
import { background, foreground } from "headscope/map/blocks.js";
import { BAR, layOut, stackIn, sublayerOf, xOf } from "headscope/map/layout.js";
import { sizeOf } from "headscope/map/lens.js";
import { openRoute, stackOf } from "headscope/map/selection.js";
import { largest, percent, shorten } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { svg } from "lit-html";

/** @import {Layout} from "headscope/map/layout.js" */

const NAMED_ROUTES = 10;

/** @param {MapScene} scene @returns {import("headscope/charts/drawing.js").Drawer} */
export const mapDrawing = (scene) => (width, theme) => {
  const layout = layOut(scene, width);
  const { lines, names } = routes(scene, layout, theme);
  const skipped = svg`<text x="24" y=${layout.height - 3} font-size="11" fill=${theme.muted}>“⋯ 5” stands for five tokens that are on no route.</text>`;
  const body = svg`${layout.stacks.map((stack) => background(scene, layout, stack, theme))}${lines}
    ${layout.stacks.map((stack) => foreground(scene, layout, stack, theme))}${names}${lensColumn(scene, layout, theme)}${layout.skips ? skipped : ""}${dimLaterSteps(scene, layout, theme)}`;
  return { ...layout, body };
};

/** A link's path, from its key's residual stream to its query's.
 * @param {Layout} layout @param {Api.Route} route @param {Api.Route[]} all */
function routePath(layout, { kind, layer, query, key }, all) {
  const [stack, source] = [stackIn(layout, kind), stackIn(layout, kind === "cross" ? "encoder" : kind)];
  const { top: y, bottom } = sublayerOf(stack, layer, kind === "cross" ? "cross" : "attention");
  const [from, to, { open }] = [xOf(source, key), xOf(stack, query), stack.blocks[layer]];
  const side = Math.sign(to - from);
  // Links that meet or overlap take lanes, the longest to each token on top. In an open block they clear its labels.
  /** @param {Api.Route} each */
  const overlaps = (each) =>
    Math.min(each.query, each.key) < Math.max(query, key) &&
    Math.min(query, key) < Math.max(each.query, each.key);
  const meeting = all.filter(
    (each) => each.kind === kind && each.layer === layer && (each.query === query || overlaps(each)),
  );
  const outer = meeting.filter((each) =>
    each.query === query ? (key - each.key) * side > 0 : each.query > query,
  ).length;
  const room = open ? 17 : bottom - y + 3;
  const lane = y + (room * (outer + 1)) / (meeting.length + 1.2);
  const turn = Math.min(Math.abs(to - from) / 2, 44);
  const arrival = `H${to - side * turn}C${to - (side * turn) / 3} ${lane} ${to} ${lane} ${to} ${y}`;
  if (kind === "cross") {
    // Over the encoder's output and down between the stacks, each key in a lane of its own.
    const share = (source.right - from) / (source.right - source.left);
    const [leaves, down] = [source.top - BAR - 8, source.right + 8 + 22 * share];
    const over = Math.max(3, leaves - 7 - 14 * share);
    const bend = lane > over ? 7 : -7;
    const path = `M${from} ${leaves}Q${from} ${over} ${from + 8} ${over}H${down - 7}q7 0 7 ${bend}V${lane - bend}q0 ${bend} 7 ${bend}${arrival}`;
    return { path, from, leaves, to, y, labelAt: [stack.left + 16, lane] };
  }
  const leaves = open ? bottom + 4 : Math.max(bottom + 4, lane + 8);
  const path = `M${from} ${leaves}V${Math.min(leaves, lane + 14)}C${from} ${lane} ${from + (side * turn) / 4} ${lane} ${from + (side * turn) / 1.5} ${lane}${arrival}`;
  return {
    path,
    from,
    leaves,
    to,
    y,
    labelAt: [from + side * Math.min(Math.abs(to - from) / 2, Math.max(26, stack.pitch / 2)), lane],
  };
}

/** @param {MapScene} scene @param {Layout} layout @param {Theme} theme */
function routes(scene, layout, theme) {
  const { result, link, state } = scene;
  const top = largest(scene.routes.map(({ flow }) => flow)) || 1;
  const thickest = layout.stacks[0].blocks.length > 16 ? 3.5 : 5.5;
  const drawn = scene.routes.map((route) => ({
    ...{
      route,
      ...routePath(layout, route, scene.routes),
      width: 0.6 + thickest * (route.flow / top) ** 0.7,
    },
    chosen:
      state.part === "score" &&
      `${[route.kind, route.layer, route.query, route.key]}` ===
        `${[link.kind, state.layer, link.query, link.key]}`,
  }));
  const floor = layout.base + BAR + 12;
  const own = stackIn(layout, result.stack);
  const streams = svg`${drawn.map(({ from, leaves, width }) => svg`<path d="M${from} ${floor}V${leaves}" stroke-width=${Math.min(width, 2.5)} stroke=${shade(theme.ramp, 0.36).fill} />`)}
    <path d="M${xOf(own, result.query)} ${floor}V${own.top - 10}" stroke-width="3.5" stroke=${theme.accent} />`;

  const links = drawn.toReversed().map(({ route, path, width, chosen, to, y }) => {
    const colour = chosen ? theme.k : theme.accent;
    return pickable(
      svg`<title>Layer ${route.layer}, mostly head ${route.heads[0].head}: ${percent(route.flow)} of the flow</title>
        <path class="halo" d=${path} stroke="transparent" stroke-width=${width + 6} stroke-opacity="0.4" />
        <path class="route" d=${path} stroke=${colour} stroke-width=${width} opacity=${chosen ? 1 : 0.5 + 0.35 * (route.flow / top)} />
        <circle cx=${to} cy=${y} r="3.2" fill=${colour} stroke=${theme.paper} />`,
      () => openRoute(scene, route),
    );
  });
  /** @type {number[][]} */
  const taken = [];
  const names = drawn
    .toSorted((a, b) => Number(b.chosen) - Number(a.chosen) || b.route.flow - a.route.flow)
    .slice(0, NAMED_ROUTES)
    .map(({ route, labelAt: [x, y], from, to, width, chosen }) => {
      if (Math.abs(to - from) < 34 || taken.some(([a, b]) => Math.abs(a - x) < 34 && Math.abs(b - y) < 12))
        return "";
      taken.push([x, y]);
      return svg`<text x=${x} y=${y - width / 2 - 3} text-anchor="middle" font-size="10.5" font-weight="600" fill=${chosen ? theme.k : theme.accent}
        stroke=${theme.paper} stroke-width="3" paint-order="stroke">${route.layer}.${route.heads[0].head}</text>`;
    });
  return {
    lines: svg`<g fill="none" stroke-linecap="round"><g pointer-events="none">${streams}</g>${links}</g>`,
    names: svg`<g pointer-events="none">${names}</g>`,
  };
}

/** The lens at the followed token, level with each block. @param {MapScene} scene @param {Layout} layout @param {Theme} theme */
function lensColumn(scene, { stacks, right, width, narrow }, theme) {
  const { lens, run } = scene;
  const { blocks, top } = stacks[stacks.length - 1];
  if (lens?.layers.length !== blocks.length) return "";
  const [left, across] = [right + (narrow ? 6 : 14), width - right - (narrow ? 8 : 16)];
  const rows = lens.layers.map(({ candidates: [{ id, label, probability }] }, layer) => {
    const { open, ...block } = blocks[layer];
    const tall = Math.min(22, block.bottom - block.top - 1);
    const [y, agrees] = [open ? block.top + 2 : (block.top + block.bottom - tall) / 2, id === lens.answer.id];
    const share = run.prediction.task === "score" ? 0 : probability;
    return svg`<path d="M${left} ${y}h${across * share}v${tall}H${left}z" fill=${agrees ? theme.accent : theme.muted} opacity=${agrees ? 0.24 : 0.14} />
      <text x=${left + 5} y=${y + tall / 2 + 4} font-size=${tall < 16 ? 11 : 12} font-weight=${agrees ? 650 : 400} fill=${agrees ? theme.accent : theme.ink}>${shorten(label, narrow ? 9 : 11)}</text>
      ${narrow ? "" : svg`<text x=${left + across - 3} y=${y + tall / 2 + 4} font-size="10.5" text-anchor="end" fill=${theme.muted}>${sizeOf(run, probability)}</text>`}`;
  });
  return pickable(
    svg`<rect x=${left - 2} y=${top - BAR - 8} width=${across + 3} height=${blocks[0].bottom - top + BAR + 10} rx="6" fill=${theme.paper} fill-opacity="0" />
      <text x=${left + 5} y=${top - 19} font-size="11.5" font-weight="600" fill=${theme.muted}>${narrow ? "Would say" : "It would say"}</text>${rows}`,
    () => scene.set({ part: "lens", stepping: false }),
    true,
  );
}

/** While stepping, what is still to come is dimmed. @param {MapScene} scene @param {Layout} layout @param {Theme} theme */
function dimLaterSteps({ state, link }, layout, theme) {
  if (!state.stepping) return "";
  const { stacks, base, width, height } = layout;
  const stack = stackIn(layout, link.kind);
  const reached = state.part === "embedding" ? base + 2 : stack.blocks[state.layer].top - 1;
  const [left, right] = [stack.left - 24, stack === stacks.at(-1) ? width : stack.right + 2];
  const later =
    stackOf(link.kind) === "encoder" && stacks.length > 1 ? `M${right} 0H${width}V${height}H${right}z` : "";
  return svg`<path class="veil" d="M${left} 0H${right}V${reached}H${left}z${later}" fill=${theme.paper} opacity="0.88" pointer-events="none" />`;
}
