import { tokensIn } from "headscope/explorer/scene.js";
import { bar, inputOf, withoutDrafts } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { bytes, duration, number, plural } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** The output while it streams in. @param {Context} context @param {Answer<Run>} run */
export function liveOutput({ set, setTransient }, run) {
  const steps = /** @type {Step[]} */ (run.partials);
  if (!run.pending || !steps.length) return nothing;
  // The tokens so far become part of the input, so that the link shows this very output.
  const stop = () => {
    setTransient({ stopped: steps });
    set({ output_ids: steps.map(({ chosen }) => chosen.id) }, { replace: true });
  };
  return html`<section class="card live" aria-label="Generating">
    <p class="output" dir="auto">${steps.map(({ output }) => output).join("")}<i class="caret"></i></p>
    <span class="muted">${plural(steps.length, "token")}</span>
    <button @click=${stop}>Stop</button>
  </section>`;
}

/** Edits do not change an output that was typed or stopped, so the page always says when there is one. @param {Context} context @param {Run | undefined} run */
export function pinnedOutput(context, run) {
  const { state, set, setTransient } = context;
  const { target, output_ids } = state;
  if (!(target || output_ids.length)) return nothing;
  const free = () => {
    setTransient({ drafts: withoutDrafts(context, "target") });
    const length = run?.architecture === "decoder" ? { max_new_tokens: output_ids.length } : {};
    set({ target: "", output_ids: [], query: -1, key: -1, rows: [], cols: [], ...length });
  };
  return html`<section class="note toolbar" aria-label="Pinned output">
    <p class="spacer"><b>The output is pinned</b> to ${target ? "your target" : plural(output_ids.length, "token")}. Edits and comparisons do not change it.</p>
    <button @click=${free}>Let the model write it</button>
  </section>`;
}

/** Steps through the output, one row of attention for each token or word written. @param {Scene} scene */
export function scrubber(scene) {
  const { run, state, set, transient } = scene;
  const rows = scene.queries.filter(({ predicts }) => predicts);
  if (!rows.length) return nothing;
  const at = Math.max(
    0,
    rows.findIndex(({ index }) => index === scene.query),
  );
  const [first] = tokensIn(scene, "queries", rows[0].index);
  const [token] = tokensIn(scene, "queries", rows[at].index);
  const { temperature, top_k, top_p, seed } = state;
  const sampled = run.generation &&
    temperature > 0 && [
      `Sampled at temperature ${temperature}`,
      top_k > 0 && `top-k ${top_k}`,
      top_p < 1 && `top-p ${top_p}`,
      `seed ${seed}.`,
    ];
  const wasStopped = `${transient.stopped.map(({ chosen }) => chosen.id)}` === `${state.output_ids}`;
  const steps = run.generation?.steps ?? (wasStopped ? transient.stopped : []);
  const step = (/** @type {Event} */ event) =>
    set(
      { query: tokensIn(scene, "queries", rows[inputOf(event).valueAsNumber].index)[0] },
      { replace: true },
    );
  return html`<div class="scrubber">
    <label>${state.level === "word" ? "Word" : "Step"} ${at + 1} of ${rows.length}: “${rows[at].predicts}”
      <input type="range" aria-label="Step" min="0" max=${rows.length - 1} .value=${`${at}`} @input=${step} />
    </label>
    ${steps.length ? cost(steps, token - first, !("decoder" in run.kinds)) : nothing}
  </div>${caption([sampled ? sampled.filter(Boolean).join(", ") : false])}`;
}

/** @param {Step[]} steps @param {number} at @param {boolean} recurrent */
function cost(steps, at, recurrent) {
  const [first, last, { cache_bytes }] = [steps[0], steps[steps.length - 1], steps[at]];
  const cache = html`${bytes(cache_bytes)} ${bar(cache_bytes / last.cache_bytes)}`;
  return html`<dl class="stats">
    <div><dt>${recurrent ? "Carried state" : "KV cache"}</dt><dd>${cache_bytes ? cache : "off"}</dd></div>
    <div><dt>First token</dt><dd>${duration(first.seconds)}</dd></div>
    ${steps.length > 1 ? html`<div><dt>Tokens a second</dt><dd>${number((steps.length - 1) / (last.seconds - first.seconds), 0)}</dd></div>` : nothing}
  </dl>`;
}
