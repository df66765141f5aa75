import { tokensIn } from "headscope/explorer/scene.js";
import { draft, numberBox, onSubmit, segmented, select } from "headscope/ui/controls.js";
import { shorten } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @param {Edit} edit */
function describe({ type, kind, layer, head, method, query, key, shape, size, value }) {
  const layers = layer === undefined ? "every layer" : `layer ${layer}`;
  const heads =
    head === undefined
      ? layers
      : layer === undefined
        ? `head ${head} of every layer`
        : `head ${layer}.${head}`;
  const where = kind ? `${heads} (${kind})` : heads;
  const masks = {
    causal: "Causal mask",
    window: `Window of ±${size}`,
    padding: `Only the first ${size} keys`,
  };
  const descriptions = {
    silence: `Silence ${where}${method === "mean" ? " to its mean" : ""}`,
    block: `Block token ${query} → ${key} in ${where}`,
    mask: `${masks[shape ?? "causal"]} in ${where}`,
    scale: `${value === 1 ? "No scaling" : `Scale × ${value}`} in ${where}`,
    positions_off: `Positions off${kind ? ` in the ${kind}` : ""}`,
  };
  return descriptions[type] ?? "Unknown edit";
}

/** Always in view, so that an edited model is never taken for the real one. @param {Context} context */
export function editList({ state: { edits }, set }) {
  if (!edits.length) return nothing;
  return html`<section class="edits" aria-label="Edits">
    <b>Edited model</b>
    <ul>${edits.map(
      (edit, index) =>
        html`<li>${describe(edit ?? {})}<button aria-label="Remove: ${describe(edit ?? {})}"
          @click=${() => set({ edits: edits.toSpliced(index, 1) })}>×</button></li>`,
    )}</ul>
    <button class="link" @click=${() => set({ edits: edits.slice(0, -1) })}>Undo</button>
    ${edits.length > 1 ? html`<button class="link" @click=${() => set({ edits: [] })}>Clear all</button>` : nothing}
  </section>`;
}

/** @param {Scene} scene */
export function editPanel(scene) {
  const { state, run, kind, passing } = scene;
  if (!run.tapped)
    return html`<p class="empty">This model hands out only its finished weights, so it cannot be edited.</p>`;
  const { layer, head } = state;
  /** @param {string} name */
  const remember = (name) => (/** @type {string} */ value) =>
    scene.note({ drafts: { ...passing.drafts, [name]: value } });
  const reach = draft(scene, "reach", "head");
  const where = {
    ...(run.architecture === "seq2seq" ? { kind } : {}),
    ...(reach === "all" ? {} : { layer }),
    ...(reach === "head" ? { head } : {}),
  };
  /** @param {Edit} edit */
  const add = (edit) => {
    const others = state.edits.filter((each) => JSON.stringify(each) !== JSON.stringify(edit));
    scene.set({ edits: [...others, edit] });
  };
  const linked = scene.key >= 0;
  const link = linked
    ? [scene.queries[scene.query], scene.keys[scene.key]].map(({ label }) => shorten(label, 12)).join(" → ")
    : "a link";
  const block = () =>
    add({
      type: "block",
      ...where,
      query: tokensIn(scene, "queries", scene.query),
      key: tokensIn(scene, "keys", scene.key),
    });
  const shape = /** @type {NonNullable<Edit["shape"]>} */ (draft(scene, "shape", "causal"));
  const force = () =>
    add({
      type: "mask",
      ...where,
      shape,
      ...(shape === "causal" ? {} : { size: Number(draft(scene, "size", 2)) }),
    });
  const reaches = { head: `Head ${layer}.${head}`, layer: `Layer ${layer}`, all: "Every layer" };
  return html`<div class="edit-panel">
    <div class="toolbar"><h3>Change the model</h3><span class="spacer"></span>${segmented("Apply to", reach, reaches, remember("reach"))}</div>
    <div class="toolbar">
      <button @click=${() => add({ type: "silence", ...where })}>Silence</button>
      <button @click=${() => add({ type: "silence", ...where, method: "mean" })}>Replace by its mean</button>
      <button ?disabled=${!linked} title=${linked ? "" : "Pick two words in the sentence first"} @click=${block}>Block ${link}</button>
      <button @click=${() => add({ type: "positions_off" })}>Switch all positions off</button>
    </div>
    <div class="toolbar">
      <form class="toolbar" @submit=${onSubmit(force)}>
        ${select(
          "Mask",
          shape,
          [
            ["causal", "Causal"],
            ["window", "Window"],
            ["padding", "Padding"],
          ],
          remember("shape"),
        )}
        ${shape === "causal" ? nothing : numberBox(scene, "size", shape === "window" ? "Reach" : "Real keys", { fallback: 2 })}
        <button>Force mask</button>
      </form>
      <form class="toolbar" @submit=${onSubmit(() => add({ type: "scale", ...where, value: Number(draft(scene, "factor", 1)) }))}>
        ${numberBox(scene, "factor", "In place of 1/√d", { max: 1000, step: "any", fallback: 1 })}<button>Set scale</button>
      </form>
    </div>
  </div>`;
}
