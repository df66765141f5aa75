// Where everything is on the map: tokens across, layers up.

import { widest } from "headscope/charts/ticks.js";
import { stackOf, tokensOf } from "headscope/map/selection.js";
import { range, shorten } from "headscope/ui/format.js";

export const [BOX, NORM, BAR] = [44, 22, 28]; // heights: an open sublayer, a norm after it, the embedding and the output
const BLOCKS_HEIGHT = 450; // of all blocks together, unless there are too many to fit
const LEAST_PITCH = 17;
const BETWEEN_STACKS = 56;

/**
 * @typedef {{token: number, skipped: number, label: string, x: number}} Column `skipped` tokens stand in one column.
 * @typedef {{parts: string[], top: number, bottom: number}} Sublayer Its parts add to the stream at `top`.
 * @typedef {{top: number, bottom: number, open: boolean, sublayers: Sublayer[]}} Block
 * @typedef {object} Stack
 * @property {Kind} kind
 * @property {Api.StackAnatomy | undefined} anatomy
 * @property {Column[]} columns
 * @property {Block[]} blocks
 * @property {number} left
 * @property {number} right
 * @property {number} top Of its last block.
 * @property {number} pitch
 * @typedef {ReturnType<typeof layOut>} Layout
 */

/** Every token if there is room, and otherwise those on the routes. @param {MapScene} scene @param {Kind} stack @param {number} room */
function columnsOf({ run, result, routes }, stack, room) {
  const tokens = tokensOf(run, stack);
  const kept = new Set([
    ...(result.stack === stack ? [result.query] : []),
    ...routes.flatMap(({ kind, query, key }) => [
      ...(stackOf(kind) === stack ? [query] : []),
      ...((kind === "cross" ? "encoder" : kind) === stack ? [key] : []),
    ]),
  ]);
  /** @type {Column[]} */
  const columns = [];
  const all = tokens.length * LEAST_PITCH <= room;
  for (const { index, label, predicts } of tokens) {
    const last = columns.at(-1);
    const name =
      predicts && run.architecture === "seq2seq"
        ? `${shorten(label, 7)} ▸ ${shorten(predicts, 8)}`
        : shorten(label, 14);
    if (all || kept.has(index)) columns.push({ token: index, skipped: 0, label: name, x: 0 });
    else if (last?.skipped)
      Object.assign(last, { skipped: last.skipped + 1, token: -1, label: `⋯ ${last.skipped + 1}` });
    else columns.push({ token: index, skipped: 1, label: name, x: 0 });
  }
  return columns.map((column) => (column.token < 0 ? column : { ...column, skipped: 0 }));
}

/** @param {MapScene} scene @param {Kind} stack @param {Api.StackAnatomy} [anatomy] @returns {string[][]} */
function partsOf({ run }, stack, anatomy) {
  const attention = ["attention", ...(stack === "decoder" && "cross" in run.kinds ? ["cross"] : [])];
  const parts = [...attention, ...(anatomy?.inner === null ? [] : ["feed"])];
  return anatomy?.parallel ? [parts] : parts.map((part) => [part]);
}

/** @param {MapScene} scene @param {number} width */
export function layOut(scene, width) {
  const { run, result, link, state } = scene;
  const kinds = /** @type {Kind[]} */ (["encoder", "decoder"].filter((kind) => kind in run.kinds));
  const narrow = width < 560;
  const [margin, beside] = [24, scene.lens ? (narrow ? 80 : 128) : 4];
  const room = width - margin - beside - BETWEEN_STACKS * (kinds.length - 1);
  const counts = kinds.map((kind) => Math.max(12, Math.min(20, tokensOf(run, kind).length)));
  const shares = counts.map((count) => (room * count) / counts.reduce((a, b) => a + b));

  let reached = margin;
  /** @type {Stack[]} */
  const stacks = kinds.map((kind, at) => {
    const anatomy = result.anatomy?.stacks[at];
    const columns = columnsOf(scene, kind, shares[at]);
    const across = Math.max(shares[at], columns.length * 13, narrow ? 190 : 230);
    const [left, pitch] = [reached, across / columns.length];
    reached += across + BETWEEN_STACKS;
    for (const [index, column] of columns.entries()) column.x = left + pitch * (index + 0.5);

    // Heights are counted down from the embedding, and moved once the tallest stack is known.
    const [parts, { layers, without_attention }] = [partsOf(scene, kind, anatomy), run.kinds[kind]];
    const after = anatomy?.norm === "after" ? NORM + 14 : 11;
    const opening = kind === stackOf(link.kind) ? parts.length * (BOX + after) + 8 : 0;
    const row = Math.max(
      13,
      Math.min(72, (BLOCKS_HEIGHT - (kinds.length - 1) * 60 - opening) / (layers - Number(opening > 0) || 1)),
    );
    let y = 0;
    const blocks = range(layers).map((layer) => {
      const [bottom, open] = [y, kind === stackOf(link.kind) && layer === state.layer];
      const own = without_attention.includes(layer)
        ? parts.map((each) => each.filter((part) => part === "feed"))
        : parts;
      y -= open ? 8 : 0;
      const sublayers = own.map((each) => {
        const from = y;
        const share = each.includes("attention") ? 0.62 : each.includes("cross") ? 0.3 : 0.38;
        y -= open ? BOX : (row * share) / (parts.length > 2 ? 1.3 : 1) + (own.length === 1 ? row * 0.2 : 0);
        const top = y;
        y -= open ? after : 0;
        return { parts: each, top: open ? top : top + Math.min(3, row / 10), bottom: from };
      });
      return { top: y, bottom, open, sublayers };
    });
    return { kind, anatomy, columns, blocks, left, right: left + across, top: y, pitch };
  });

  const base = BAR + 22 + (stacks.length > 1 ? 14 : 0) - Math.min(...stacks.map(({ top }) => top));
  for (const each of stacks.flatMap(({ blocks }) => blocks.flatMap((block) => [block, ...block.sublayers])))
    Object.assign(each, { top: each.top + base, bottom: each.bottom + base });
  for (const stack of stacks) stack.top += base;
  const lengths = stacks.map(({ columns }) =>
    widest(
      columns.map(({ label }) => label),
      12,
    ),
  );
  const upright = stacks.every(({ pitch }, at) => lengths[at] + 8 < pitch);
  const right = reached - BETWEEN_STACKS;
  const floor = base + BAR + 14 + (upright ? 26 : Math.max(...lengths) + 18);
  const skips = stacks.some(({ columns }) => columns.some(({ skipped }) => skipped));
  const height = floor + (skips ? 18 : 0);
  return {
    stacks,
    base,
    floor,
    skips,
    upright,
    narrow,
    right,
    width: Math.ceil(right + beside),
    height: Math.ceil(height),
  };
}

/** @param {Layout} layout @param {Kind} kind */
export const stackIn = ({ stacks }, kind) =>
  stacks.find((stack) => stack.kind === stackOf(kind)) ?? stacks[0];

/** @param {Stack} stack @param {number} token */
export const xOf = ({ columns }, token) => columns.find((column) => column.token === token)?.x ?? 0;

/** @param {Stack} stack @param {number} layer @param {string} part */
export const sublayerOf = ({ blocks }, layer, part) =>
  blocks[layer].sublayers.find(({ parts }) => parts.includes(part)) ?? blocks[layer];
