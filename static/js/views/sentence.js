// The running text, shaded by the selected token's attention, and the finding said in words.

import { cellOf, firstUnits, modelTitle, subjectOf, tokensIn } from "headscope/explorer/scene.js";
import { inputOf, viewOf } from "headscope/explorer/state.js";
import { arrow, segmented } from "headscope/ui/controls.js";
import { clamp, largest, percent, shorten } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html, nothing } from "lit-html";

/** @typedef {(number | null | undefined)[]} Weights By unit: null where blocked, undefined where hidden. */

/** @param {Scene} scene */
export function sentence(scene) {
  const { state, passing } = scene;
  const outward = state.direction !== "to";
  const [own, others] = outward ? [scene.queries, scene.keys] : [scene.keys, scene.queries];
  const twoTexts = scene.kind === "cross";
  const pinned = outward || !twoTexts ? scene.query : Math.max(0, scene.key);
  // Hovering previews only what is already here, so it never sends a request.
  const exact = scene.map.pooled.every((size) => size === 1) && !state.rows.length && !state.cols.length;
  const focus = exact && !passing.pairing && passing.hover in own ? passing.hover : pinned;
  const map = exact ? scene.map : lineOf(scene, outward, focus);
  const weights = map ? weightsOf(map, outward, focus) : [];
  const strongest = weights.reduce(
    (/** @type {number} */ best, weight, unit) => ((weight ?? -1) > (weights[best] ?? -1) ? unit : best),
    -1,
  );
  const chosen = outward && focus === pinned ? scene.key : -1;
  const partner =
    passing.pairing && passing.hover in others ? passing.hover : chosen >= 0 ? chosen : strongest;

  const [from, to] = outward ? [own[focus], others[partner]] : [others[partner], own[focus]];
  const weight = weights[partner];
  const shaded = {
    weights,
    top: state.scale === "fixed" ? 1 : largest(weights.map((each) => each ?? 0)) || 1,
  };
  return html`
    <div class="finding">
      <h2 aria-live="polite">
        <bdi class="q">${shorten((twoTexts ? from?.predicts : from?.label) ?? "…", 30)}</bdi> → <bdi class="k">${shorten(to?.label ?? "…", 30)}</bdi>${
          to && from && map
            ? `: ${weight === null ? "blocked" : weight === undefined ? "hidden" : percent(weight)}`
            : ""
        }
      </h2>
      <p class="muted">${subjectOf(state)} of ${modelTitle(scene.catalogue, state.model)}${readAndWrote(scene)}</p>
      ${segmented("Shade by attention", state.direction, { from: "From this word", to: "To it" }, (direction) => scene.set({ direction }))}
    </div>
    ${
      twoTexts
        ? html`${text(scene, "Output, by the token that each step writes", "queries", outward ? null : shaded, scene.query, -1)}
            ${text(scene, "Input", "keys", outward ? shaded : null, -1, outward ? scene.key : pinned)}`
        : text(scene, "Sentence", "queries", shaded, focus, chosen)
    }
    <p class="hint">${hint(scene, outward, own[pinned].label)}${hiddenShare(scene, map, outward, focus)}</p>`;
}

/** The one row or column that a pooled or zoomed map does not hold. @param {Scene} scene @param {boolean} outward @param {number} unit */
export function lineOf(scene, outward, unit) {
  const body = {
    ...viewOf(scene.state),
    [outward ? "rows" : "cols"]: [unit, unit + 1],
    format: "safetensors",
  };
  return /** @type {Answer<AttentionMap>} */ (scene.use("attention", body)).value;
}

/** @param {AttentionMap} map @param {boolean} outward @param {number} unit */
export function weightsOf({ weights, mask, query_spans, key_spans }, outward, unit) {
  const cell = cellOf(outward ? query_spans : key_spans, unit);
  const cols = weights.shape[1];
  /** @type {Weights} */
  const found = [];
  if (cell < 0) return found;
  firstUnits(outward ? key_spans : query_spans).forEach((other, index) => {
    const at = outward ? cell * cols + index : index * cols + cell;
    found[other] = mask.data[at] ? weights.data[at] : null;
  });
  return found;
}

/**
 * @param {Scene} scene
 * @param {string} name
 * @param {"queries" | "keys"} axis
 * @param {{weights: Weights, top: number} | null} shading
 * @param {number} query
 * @param {number} key
 */
function text(scene, name, axis, shading, query, key) {
  const { passing, set, note, theme } = scene;
  const units = scene[axis];
  const twoTexts = scene.kind === "cross";
  const outward = scene.state.direction !== "to";
  const cursor =
    passing.pairing && passing.hover in units
      ? passing.hover
      : Math.max(0, axis === "keys" ? key : scene.query);
  const token = (/** @type {number} */ unit) => tokensIn(scene, axis, unit)[0];
  const unitAt = (/** @type {Event} */ event) =>
    Number(/** @type {HTMLElement} */ (event.target).closest("bdi")?.dataset.unit ?? -1);

  /** The first click picks the query and the second the key, for which all heads are then ranked. @param {number} unit */
  const choose = (unit) => {
    if (unit < 0) return;
    const picksKey = axis === "keys" || passing.pairing;
    if (picksKey) set({ key: unit === scene.key ? -1 : token(unit), role: "" });
    else set({ query: token(unit), key: twoTexts ? scene.state.key : -1 });
    note({ pairing: !picksKey && !twoTexts && outward, hover: -1 });
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    const onward = direction(units) === "rtl" ? -1 : 1;
    const next = clamp(cursor + (move ? move[0] + onward * move[1] : 0), units.length - 1);
    if (move && passing.pairing) note({ hover: next });
    else if (move) set({ [axis === "keys" ? "key" : "query"]: token(next) }, { replace: true });
    else if (event.key === "Enter") choose(cursor);
    else if (event.key === "Escape") passing.pairing ? note({ pairing: false }) : set({ key: -1 });
  };
  /** @param {PointerEvent} event */
  const preview = (event) => {
    const hover = unitAt(event);
    const previews = event.pointerType === "mouse" && (!twoTexts || !shading);
    if (previews && hover >= 0 && hover !== passing.hover) note({ hover });
  };

  /** @param {Token} unit */
  const chip = ({ index, label, gap, special, origin, predicts }) => {
    const weight = shading ? shading.weights[index] : undefined;
    const colours = shading && weight ? shade(theme.ramp, weight / shading.top) : null;
    const state =
      weight === null ? "blocked" : shading?.weights.length && weight === undefined ? "hidden" : "";
    const marks = `${twoTexts && predicts ? "" : `${origin} ${special ? "special" : ""}`} ${state} ${index === query ? "query" : ""} ${index === key ? "key" : ""}`;
    // The token that a step writes is the one that the next step reads, with that one's space before it.
    const [space, shown] = twoTexts && predicts ? [units[index + 1]?.gap ?? " ", predicts] : [gap, label];
    return html`${index ? space : ""}<bdi id="${scene.id}-${axis}-${index}" role="option" data-unit=${index} class=${marks}
      aria-selected=${index === cursor} title=${typeof weight === "number" ? percent(weight) : state || nothing}
      style=${colours ? `background:${colours.fill};color:${colours.text}` : nothing}>${shown}</bdi>`;
  };
  return html`${twoTexts ? html`<span class="tag">${name}</span>` : nothing}<div
    class="sentence ${units.length > 40 ? "long" : ""}" role="listbox" aria-label=${name} aria-orientation="horizontal"
    aria-activedescendant="${scene.id}-${axis}-${cursor}" tabindex="0" dir=${direction(units)} @keydown=${onKey}
    @click=${(/** @type {Event} */ event) => choose(unitAt(event))}
    @pointermove=${preview} @pointerleave=${() => note({ hover: -1 })}>${units.map(chip)}</div>`;
}

/** That of the first letter. `dir="auto"` would skip the chips, and search all of them again as each is added.
 * @param {Token[]} units */
function direction(units) {
  const first = units.find(
    ({ label, special, origin }) => !special && origin !== "template" && /\p{L}/u.test(label),
  );
  return /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/u.test(first?.label ?? "")
    ? "rtl"
    : "ltr";
}

/** @param {Scene} scene @param {boolean} outward @param {string} label */
function hint({ passing, kind, key }, outward, label) {
  if (!outward) return `Shaded by how much each token attends to “${label}”.`;
  if (kind === "cross")
    return "Pick a step of the output, then a word of the input to find the heads that link them.";
  if (passing.pairing)
    return `Now pick a second word to rank every head by its attention from “${label}” to it.`;
  return key >= 0
    ? "All heads are ranked by this link."
    : "Pick a word, then a second, to find the heads that link them.";
}

/** @param {Scene} scene @param {AttentionMap | undefined} map @param {boolean} outward @param {number} unit */
function hiddenShare({ state }, map, outward, unit) {
  if (!(map && outward && state.hide.length)) return "";
  return ` ${percent(map.hidden.data[cellOf(map.query_spans, unit)])} of this row is hidden.`;
}

/** In a decoder, every row makes a prediction. @param {Scene} scene */
function readAndWrote(scene) {
  if (scene.kind === "encoder" || !["next_token", "output_text"].includes(scene.run.prediction.task))
    return "";
  const position = tokensIn(scene, "queries", scene.query).at(-1);
  const { label, predicts } = scene.queries[scene.query];
  /** @type {Slot | undefined} */
  const value =
    scene.run.prediction.slots.find((slot) => slot.position === position) ??
    /** @type {Answer<Slot>} */ (scene.use("predict", { ...inputOf(scene.state), position })).value;
  if (!value || (scene.passing.hover >= 0 && !scene.passing.pairing)) return "";
  const written = (predicts && value.actual) || value.candidates[0];
  const verb = written.id === value.candidates[0].id ? "predicts" : "writes";
  return `. This row reads “${label}” and ${verb} “${written.label}” (${percent(written.probability)}).`;
}
