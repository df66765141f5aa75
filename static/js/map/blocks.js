// The model itself: its tokens, embedding, blocks and output, with one block open.

import { pickable } from "headscope/charts/drawing.js";
import { widest } from "headscope/charts/ticks.js";
import { BAR, NORM, xOf } from "headscope/map/layout.js";
import { describe } from "headscope/map/parts.js";
import { atLayer, follow, stackOf } from "headscope/map/selection.js";
import { nothing, svg } from "lit-html";

/** @import {Block, Layout, Stack, Sublayer} from "headscope/map/layout.js" */

/** The blocks and the tokens' residual streams, drawn under the routes. @param {MapScene} scene @param {Layout} layout @param {Stack} stack @param {Theme} theme */
export function background(scene, { base }, stack, theme) {
  const { left, right, blocks, columns } = stack;
  const bands = blocks.map(({ top, bottom, open, sublayers }, layer) =>
    pickable(
      svg`<rect x=${left} y=${top} width=${right - left} height=${bottom - top} rx=${open ? 9 : 4} fill=${theme.wash}
          fill-opacity=${open ? 1 : layer % 2 ? 0 : 0.5} />
        ${sublayers.map((box) => (open ? svg`<path d="M${left + 11} ${box.top}H${right - 11}q6 0 6 6V${box.bottom - 6}q0 6-6 6H${left + 11}q-6 0-6-6V${box.top + 6}q0-6 6-6z" fill=${theme.paper} stroke=${theme.line} />` : ""))}`,
      () => scene.set({ ...atLayer(scene, stack.kind, layer), part: "block", stepping: false }),
    ),
  );
  const streams = columns.map(
    ({ x, skipped }) =>
      svg`<path d="M${x} ${base + BAR + 12}V${stack.top - 10}" stroke=${theme.hatch} opacity="0.55" stroke-dasharray=${skipped ? "1 5" : "none"} />`,
  );
  return svg`${bands}<g pointer-events="none">${streams}</g>`;
}

/** The labels and buttons, drawn over the routes. @param {MapScene} scene @param {Layout} layout @param {Stack} stack @param {Theme} theme */
export function foreground(scene, layout, stack, theme) {
  const open = stack.blocks.find((block) => block.open);
  const numbers = stack.blocks.map(
    (
      { top, bottom, open },
      layer,
    ) => svg`<text x=${stack.left - 7} y=${(top + bottom) / 2 + 4} text-anchor="end" font-size=${open ? 12 : 10.5}
      font-weight=${open ? 700 : 400} fill=${open ? theme.ink : theme.muted} stroke=${theme.paper} stroke-width="4" paint-order="stroke">${layer}</text>`,
  );
  return svg`<g pointer-events="none">${numbers}${additions(scene, stack, theme)}</g>
    ${open?.sublayers.map((each) => openSublayer(scene, stack, each, theme))}
    ${bar(scene, stack, "embedding", layout.base + 6, theme)}${bar(scene, stack, "output", stack.top - BAR - 8, theme)}
    ${tokens(scene, layout, stack, theme)}`;
}

/** A button with a part's name and, where there is room, its shape.
 * @param {MapScene} scene @param {Stack} stack @param {string} part @param {{x: number, y: number, width: number, height: number}} box @param {Theme} theme */
function button(scene, stack, part, { x, y, width, height }, theme) {
  const { title, shape } = describe(scene, stack.kind, part);
  const chosen = scene.state.part === part && stackOf(scene.link.kind) === stack.kind;
  const measured = widest([`${title}  ${shape}`], 11.5);
  const fits = measured + 20 <= width;
  // A file is drawn without our font, so its text is held to the length that was measured.
  const length = fits && shape ? measured + 4 : nothing;
  const kind = part === "cross" ? "cross" : stack.kind;
  return pickable(
    svg`<rect x=${x} y=${y} width=${width} height=${height} rx="6" fill=${theme.paper} stroke=${chosen ? theme.accent : theme.hatch} stroke-width=${chosen ? 2 : 1} />
      <text x=${x + 8} y=${y + height / 2 + 4} font-size="11.5" textLength=${length} lengthAdjust="spacingAndGlyphs"><tspan font-weight="600">${title}</tspan>${fits && shape ? svg`<tspan dx="7" fill=${theme.muted}>${shape}</tspan>` : ""}</text>`,
    () => scene.set({ ...atLayer(scene, kind, scene.state.layer), part, stepping: false }),
    true,
  );
}

/** @param {MapScene} scene @param {Stack} stack @param {string} part @param {number} y @param {Theme} theme */
const bar = (scene, stack, part, y, theme) =>
  button(scene, stack, part, { x: stack.left, y, width: stack.right - stack.left, height: BAR - 2 }, theme);

/** A norm before a sublayer is inside its box, off the stream. A norm after it lies across the stream.
 * @param {MapScene} scene @param {Stack} stack @param {Sublayer} sublayer @param {Theme} theme */
function openSublayer(scene, stack, { parts, top, bottom }, theme) {
  const { anatomy, left, right } = stack;
  const names = [
    ...(anatomy?.norm === "before" ? ["norm"] : []),
    ...parts,
    ...(anatomy?.rescaled ? ["norm"] : []),
  ];
  const texts = names.map((part) => describe(scene, stack.kind, part));
  /** @param {boolean} shapes */
  const widths = (shapes) =>
    texts.map(({ title, shape }) => widest([shapes && shape ? `${title}  ${shape}` : title], 11.5) + 21);
  const roomy = widths(true).reduce((a, b) => a + b + 16) < right - left - 20;
  let x = left + 11;
  const chips = widths(roomy).map((width, at) => {
    const sign = !at ? "" : names[at - 1] !== "norm" && names[at] !== "norm" ? "+" : "→";
    x += width + 16;
    return svg`<text x=${x - width - 24} y=${bottom - 12} text-anchor="middle" font-size="11" fill=${theme.muted} stroke=${theme.paper} stroke-width="5" paint-order="stroke">${sign}</text>
      ${button(scene, stack, names[at], { x: x - width - 16, y: bottom - 27, width, height: 22 }, theme)}`;
  });
  const after = { x: left + 5, y: top - NORM - 8, width: right - left - 10, height: NORM - 2 };
  return svg`${chips}${anatomy?.norm === "after" ? button(scene, stack, "norm", after, theme) : ""}`;
}

/** Where a sublayer adds to the stream: a plus in the open block, and a square for each other feed-forward layer.
 * @param {MapScene} scene @param {Stack} stack @param {Theme} theme */
function additions({ result }, stack, theme) {
  const followed = result.stack === stack.kind ? xOf(stack, result.query) : -1;
  /** @param {Block} block @param {number} layer */
  const ofBlock = ({ open, sublayers, top, bottom }, layer) => {
    if (open)
      return sublayers.flatMap(({ top: y }) =>
        stack.columns.map(({ x, skipped }) =>
          skipped || stack.anatomy?.residual === false || (stack.pitch < 30 && x !== followed)
            ? ""
            : svg`<circle cx=${x} cy=${y} r="4.5" fill=${theme.paper} stroke=${x === followed ? theme.accent : theme.hatch} />
              <path d="M${x - 2.5} ${y}h5m-2.5-2.5v5" stroke=${x === followed ? theme.accent : theme.muted} />`,
        ),
      );
    const feed = sublayers.find(({ parts }) => parts.includes("feed"));
    if (followed < 0 || !feed) return "";
    const share = result.feed_forward[layer] / (result.feed_forward[layer] + result.stream[layer]) || 0.1;
    const side = Math.min((bottom - top) * 0.4, 4 + 9 * Math.sqrt(share));
    const x = followed + (feed.parts.length > 1 ? 11 : 0);
    return svg`<rect x=${x - side / 2} y=${feed.top - side / 2} width=${side} height=${side} rx="1.5" fill=${theme.paper} stroke=${theme.accent} stroke-width="1.5" />`;
  };
  return stack.blocks.map(ofBlock);
}

/** @param {MapScene} scene @param {Layout} layout @param {Stack} stack @param {Theme} theme */
function tokens(scene, { base, upright, floor }, { kind, columns, pitch }, theme) {
  const [y, { result, link, state }] = [base + BAR + 13, scene];
  return columns.map(({ token, label, x, skipped }) => {
    const followed = kind === result.stack && token === result.query;
    const isKey =
      state.part === "score" &&
      token === link.key &&
      kind === (link.kind === "cross" ? "encoder" : link.kind);
    const fill = skipped ? theme.muted : followed ? theme.q : isKey ? theme.k : theme.ink;
    const text = svg`<text transform=${upright ? `translate(${x} ${y + 16})` : `translate(${x + 4} ${y + 6}) rotate(-90)`} fill=${fill}
      text-anchor=${upright ? "middle" : "end"} font-weight=${followed || isKey ? 700 : 500} font-size=${pitch < 15 ? 11 : upright ? 13 : 12}>${label}</text>`;
    if (skipped) return text;
    const width = upright ? Math.min(pitch, widest([label], 13) + 16) : Math.min(pitch, 22);
    return pickable(
      svg`<rect id="${scene.id}-map-${kind}-${token}" x=${x - width / 2} y=${y} width=${width} height=${floor - y - 2} rx="6" fill=${theme.paper} fill-opacity="0"
        stroke=${followed ? theme.q : "none"} stroke-width="1.5" />${text}`,
      () => follow(scene, kind, token),
      `Follow ${label}`,
    );
  });
}
