// The running text, shaded by the selected token's attention, and the finding said in words.

import { cellOf, modelTitle, passage, queryName, tokensIn } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { askSlice, weightsOf } from "headscope/explorer/weights.js";
import { arrow, segmented } from "headscope/ui/controls.js";
import { clamp, largest, percent, shorten } from "headscope/ui/format.js";
import { shade } from "headscope/ui/theme.js";
import { html, nothing } from "lit-html";

/** @import {Weights} from "headscope/explorer/weights.js" */

/** @param {Scene} scene */
export function sentence(scene) {
  const { state, transient } = scene;
  const outward = state.direction !== "to";
  const twoTexts = scene.kind === "cross";
  const pinned = outward ? scene.query : twoTexts ? Math.max(0, scene.key) : wordRead(scene, scene.query);
  // Hovering previews only what is already here, so it never sends a request. A picked pair stays.
  const exact = scene.map.pooled.every((size) => size === 1) && !state.rows.length && !state.cols.length;
  const previews = exact && !transient.pairing && (scene.key < 0 || !outward);
  const hovered =
    outward || twoTexts || transient.hover < 0 ? transient.hover : wordRead(scene, transient.hover);
  const focus =
    previews && cellOf(outward ? scene.map.query_spans : scene.map.key_spans, hovered) >= 0
      ? hovered
      : pinned;
  const held = exact && (!outward || cellOf(scene.map.query_spans, focus) >= 0);
  const map = held ? scene.map : askSlice(scene, outward, focus);
  const weights = map ? weightsOf(map, outward, focus) : [];

  const sinks = outward ? scene.map.sinks : [];
  const strongest = strongestOf(weights, []);
  const chosen = outward && focus === pinned ? scene.key : -1;
  const picked = transient.pairing && transient.hover in scene.keys ? transient.hover : chosen;
  const real = strongestOf(weights, sinks);
  const partner = picked >= 0 ? picked : real >= 0 ? real : strongest;
  const [from, to] = outward ? [focus, partner] : [partner, focus];
  const weight = weights[partner];
  const sink = sinks.includes(partner) ? partner : picked < 0 && sinks.includes(strongest) ? strongest : -1;

  const top = state.scale === "fixed" ? 1 : largest(weights.map((each) => each ?? 0)) || 1;
  const byWordRead =
    outward || twoTexts ? weights : scene.keys.map(({ index }) => weights[rowAfter(scene, index)]);
  const shaded = { weights: byWordRead, top };
  // The prediction belongs to the selected row, so it is hidden while the headline is about a hovered one.
  const previewing = transient.hover >= 0 && !transient.pairing && scene.key < 0;
  return html`
    <div class="finding">
      <h2 aria-live="polite">
        <bdi class="q">${shorten(from < 0 ? "…" : queryName(scene, from), 30)}</bdi> → <bdi class="k">${shorten(scene.keys[to]?.label ?? "…", 30)}</bdi>${
          partner >= 0 && map
            ? `: ${weight === null ? "blocked" : weight === undefined ? "hidden" : percent(weight)}`
            : ""
        }
      </h2>
      ${segmented("Shade by attention", state.direction, { from: "From this word", to: "To it" }, (direction) => scene.set({ direction }))}
      <p class="muted ${predictsByRow(scene) ? "two-lines" : ""}">${scene.map.labels.subject} of ${modelTitle(scene.catalogue, state.model)}<span
        class=${previewing ? "invisible" : ""}>${predictsByRow(scene) ? rowPrediction(scene) : ""}</span></p>
      ${sink < 0 ? html`<p></p>` : sinkLine(scene.keys[sink].label, sink === partner ? undefined : (weights[sink] ?? 0))}
    </div>
    ${
      twoTexts
        ? html`${text(scene, `Output, by the ${state.level === "word" ? "word" : "token"} that is written`, "queries", outward ? null : shaded, scene.query, -1)}
            ${text(scene, "Input", "keys", outward ? shaded : null, -1, outward ? scene.key : pinned)}`
        : text(scene, "Sentence", "queries", shaded, outward ? wordRead(scene, focus) : focus, chosen)
    }
    <p class="hint">${hint(scene, outward, outward ? queryName(scene, pinned) : scene.keys[pinned].label)}${hiddenShare(scene, map, outward, focus)}</p>`;
}

/** The unit with the most weight, or -1. @param {Weights} weights @param {number[]} except */
const strongestOf = (weights, except) =>
  weights.reduce(
    (/** @type {number} */ best, weight, unit) =>
      (weight ?? -1) > (weights[best] ?? -1) && !except.includes(unit) ? unit : best,
    -1,
  );

/** @param {string} label @param {number | undefined} weight Given where the headline names another key. */
const sinkLine = (label, weight) =>
  html`<p class="sink" title="A softmax must sum to 1, so a head with nothing to fetch leaves its weight on a token that carries little.">
    ${weight === undefined ? html`“<bdi>${label}</bdi>” is` : html`${percent(weight)} rests on “<bdi>${label}</bdi>”,`} an <b>attention sink</b>, not a link.</p>`;

// Generated text is shown by the words that it spells, while its rows go by the words that they write.

/** The row that reads the end of a word. @param {Scene} scene @param {number} word */
function rowAfter({ state, run, kind, keys, queries }, word) {
  if (state.level !== "word" || keys === queries) return word;
  const last = passage(run, kind, "keys").tokens.findLastIndex((token) => token.word === word);
  return passage(run, kind, "queries").tokens[last].word;
}

/** The word in which a row begins to read. @param {Scene} scene @param {number} row */
function wordRead(scene, row) {
  if (scene.state.level !== "word" || scene.keys === scene.queries) return row;
  return passage(scene.run, scene.kind, "keys").tokens[tokensIn(scene, "queries", row)[0]].word;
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
  const { transient, set, setTransient, theme } = scene;
  const twoTexts = scene.kind === "cross";
  const units = twoTexts ? scene[axis] : scene.keys;
  const outward = scene.state.direction !== "to";
  const own = twoTexts ? scene.query : wordRead(scene, scene.query);
  const cursor =
    transient.pairing && transient.hover in units
      ? transient.hover
      : Math.max(0, axis === "keys" ? key : own);
  const rowOf = (/** @type {number} */ unit) => (twoTexts ? unit : rowAfter(scene, unit));
  const asQuery = (/** @type {number} */ unit) => tokensIn(scene, "queries", rowOf(unit))[0];
  const asKey = (/** @type {number} */ unit) => tokensIn(scene, "keys", unit)[0];
  const unitAt = (/** @type {Event} */ event) =>
    Number(/** @type {HTMLElement} */ (event.target).closest("bdi")?.dataset.unit ?? -1);

  /** The first click picks the query and the second the key, for which all heads are then ranked. @param {number} unit */
  const choose = (unit) => {
    if (unit < 0) return;
    const picksKey = axis === "keys" || transient.pairing;
    if (picksKey) set({ key: unit === scene.key ? -1 : asKey(unit), role: "" });
    else set({ query: asQuery(unit), key: twoTexts ? scene.state.key : -1 });
    setTransient({ pairing: !picksKey && !twoTexts && outward, hover: -1 });
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    const onward = direction(units) === "rtl" ? -1 : 1;
    const next = clamp(cursor + (move ? move[0] + onward * move[1] : 0), units.length - 1);
    if (move && transient.pairing) setTransient({ hover: next });
    else if (move) set(axis === "keys" ? { key: asKey(next) } : { query: asQuery(next) }, { replace: true });
    else if (event.key === "Enter") choose(cursor);
    else if (event.key === "Escape") transient.pairing ? setTransient({ pairing: false }) : set({ key: -1 });
  };
  /** @param {PointerEvent} event */
  const preview = (event) => {
    const unit = unitAt(event);
    const hover = unit < 0 || transient.pairing ? unit : rowOf(unit);
    const previews = event.pointerType === "mouse" && (!twoTexts || !shading);
    if (previews && hover >= 0 && hover !== transient.hover) setTransient({ hover });
  };

  /** @param {Token} unit */
  const chip = ({ index, label, gap, special, origin, predicts }) => {
    const weight = shading ? shading.weights[index] : undefined;
    const colours = shading && weight ? shade(theme.ramp, weight / shading.top) : null;
    const state =
      weight === null ? "blocked" : shading?.weights.length && weight === undefined ? "hidden" : "";
    const marks = `${twoTexts && predicts ? "" : `${origin} ${special ? "special" : ""}`} ${state} ${index === query ? "query" : ""} ${index === key ? "key" : ""}`;
    // The token that a step writes is the one that the next step reads, with that one's space before it.
    const before = scene.state.level === "word" ? gap : (units[index + 1]?.gap ?? " ");
    const [space, shown] = twoTexts && predicts ? [before, predicts] : [gap, label];
    return html`${index ? space : ""}<bdi id="${scene.id}-${axis}-${index}" role="option" data-unit=${index} class=${marks}
      aria-selected=${index === cursor} title=${typeof weight === "number" ? percent(weight) : state || nothing}
      style=${colours ? `background:${colours.fill};color:${colours.text}` : nothing}>${shown}</bdi>`;
  };
  return html`${twoTexts ? html`<span class="tag">${name}</span>` : nothing}<div
    class="sentence ${units.length > 40 ? "long" : ""}" role="listbox" aria-label=${name} aria-orientation="horizontal"
    aria-activedescendant="${scene.id}-${axis}-${cursor}" tabindex="0" dir=${direction(units)} @keydown=${onKey}
    @click=${(/** @type {Event} */ event) => choose(unitAt(event))}
    @pointermove=${preview} @pointerleave=${() => setTransient({ hover: -1 })}>${units.map(chip)}</div>`;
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
function hint({ transient, kind, key }, outward, label) {
  if (!outward) return `Shaded by how much each token attends to “${label}”.`;
  if (kind === "cross")
    return "Pick a step of the output, then a word of the input to find the heads that link them.";
  if (transient.pairing)
    return `Now pick a second word to rank every head by its attention from “${label}” to it.`;
  return key >= 0
    ? "The heads that link them most strongly:"
    : "Pick a word, then a second, to find the heads that link them.";
}

/** @param {Scene} scene @param {AttentionMap | undefined} map @param {boolean} outward @param {number} unit */
function hiddenShare({ state }, map, outward, unit) {
  if (!(map && outward && state.hide.length)) return "";
  return ` ${percent(map.hidden.data[cellOf(map.query_spans, unit)])} of this row is hidden.`;
}

/** In a decoder, every row makes a prediction. @param {Scene} scene */
const predictsByRow = ({ kind, run }) =>
  kind !== "encoder" && ["next_token", "output_text"].includes(run.prediction.task);

/** @param {Scene} scene */
function rowPrediction(scene) {
  const steps = tokensIn(scene, "queries", scene.query);
  const position = steps.at(-1);
  const { label, predicts } = scene.queries[scene.query];
  if (predicts && steps.length > 1)
    return `. This row is the ${steps.length} steps that write “${predicts}”.`;
  /** @type {Slot | undefined} */
  const value =
    scene.run.prediction.slots.find((slot) => slot.position === position) ??
    /** @type {Answer<Slot>} */ (scene.use("predict", { ...inputOf(scene.state), position })).value;
  if (!value) return "";
  const written = (predicts && value.actual) || value.candidates[0];
  const verb = written.id === value.candidates[0].id ? "predicts" : "writes";
  return `. This row reads “${label}” and ${verb} “${written.label}” (${percent(written.probability)}).`;
}
