import { linkName, tokensIn } from "headscope/explorer/scene.js";
import { draft, numberBox, onSubmit, segmented, select, setDrafts } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

/** @type {Record<string, string>} Names for the edits until the run arrives with fuller ones. */
const TYPES = {
  silence: "Silence",
  patch: "Patch",
  block: "Block a link",
  mask: "Mask",
  scale: "Scale",
  positions_off: "Positions off",
};

/** Always in view, so that an edited model is never taken for the real one. @param {Context} context @param {Run | undefined} run */
export function editList({ state: { edits }, set, saved }, run) {
  const names = run?.edits ?? edits.map((edit) => TYPES[edit?.type] ?? "Unknown edit");
  if (!names.length) return nothing;
  /** @param {string} name @param {number} index */
  const remove = (name, index) =>
    html`<button aria-label="Remove: ${name}" @click=${() => set({ edits: edits.toSpliced(index, 1) })}>×</button>`;
  return html`<section class="edits" aria-label="Edits">
    <b>Edited model</b>
    <ul>${names.map((name, index) => html`<li><span>${name}</span>${saved ? nothing : remove(name, index)}</li>`)}</ul>
    ${edits.length ? html`<button class="link" @click=${() => set({ edits: edits.slice(0, -1) })}>Undo</button>` : nothing}
    ${edits.length > 1 ? html`<button class="link" @click=${() => set({ edits: [] })}>Clear all</button>` : nothing}
  </section>`;
}

/** @param {Scene} scene */
export function editPanel(scene) {
  const { state, run, kind } = scene;
  if (!run.editable)
    return html`<p class="empty">This model hands out only its finished weights, so it cannot be edited.</p>`;
  const { layer, head } = state;
  /** @param {string} name */
  const remember = (name) => (/** @type {string} */ value) => setDrafts(scene, { [name]: value });
  const reach = draft(scene, "reach", "head");
  const where = {
    ...(Object.keys(run.kinds).length > 1 ? { kind } : {}),
    ...(reach === "all" ? {} : { layer }),
    ...(reach === "head" ? { head } : {}),
  };
  /** @param {Edit} edit */
  const add = (edit) => {
    const others = state.edits.filter((each) => JSON.stringify(each) !== JSON.stringify(edit));
    scene.set({ edits: [...others, edit] });
  };
  const contrast = draft(scene, "corrupted_text").trim();
  const linked = scene.key >= 0;
  const link = linkName(scene) || "a link";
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
      <button ?disabled=${!contrast} title=${contrast ? `Its output on “${contrast}”` : "Give the sweep a contrast sentence first"}
        @click=${() => add({ type: "patch", ...where, text: contrast })}>Patch from the contrast</button>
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
