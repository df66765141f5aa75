import { inputOf } from "headscope/ui/controls.js";
import { bytes, duration, number, plural } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** The output while it streams in. @param {Context} context @param {Answer<Run>} run */
export function liveOutput({ set, note }, run) {
  const steps = /** @type {Step[]} */ (run.partials);
  if (!run.pending || !steps.length) return nothing;
  // The tokens so far become part of the input, so that the link shows this very output.
  const stop = () => {
    note({ stopped: steps });
    set({ output_ids: steps.map(({ chosen }) => chosen.id) }, { replace: true });
  };
  return html`<section class="card live" aria-label="Generating">
    <p class="output" dir="auto">${steps.map(({ output }) => output).join("")}<i class="caret"></i></p>
    <span class="muted">${plural(steps.length, "token")}</span>
    <button @click=${stop}>Stop</button>
  </section>`;
}

/** Steps through the output, one row of attention for each token written. @param {Scene} scene */
export function scrubber({ run, state, set, passing, kind }) {
  const rows = (run.output_tokens ?? run.tokens).filter(({ predicts }) => predicts);
  if (!rows.length || kind === "encoder") return nothing;
  const at = Math.max(
    0,
    rows.findIndex(({ index }) => index === state.query),
  );
  const wasStopped = `${passing.stopped.map(({ chosen }) => chosen.id)}` === `${state.output_ids}`;
  const steps = run.generation?.steps ?? (wasStopped ? passing.stopped : []);
  const step = (/** @type {Event} */ event) =>
    set({ query: rows[inputOf(event).valueAsNumber].index }, { replace: true });
  return html`<div class="scrubber">
    <label>Step ${at + 1} of ${rows.length}
      <input type="range" aria-label="Step" min="0" max=${rows.length - 1} .value=${`${at}`} @input=${step} />
    </label>
    ${steps.length ? cost(steps, at, !("decoder" in run.kinds)) : nothing}
  </div>`;
}

/** @param {Step[]} steps @param {number} at @param {boolean} recurrent */
function cost(steps, at, recurrent) {
  const [first, last, { cache_bytes }] = [steps[0], steps[steps.length - 1], steps[at]];
  const cache = html`${bytes(cache_bytes)} <span class="bar"><i style="width:${(100 * cache_bytes) / last.cache_bytes}%"></i></span>`;
  return html`<dl class="stats">
    <div><dt>${recurrent ? "Carried state" : "KV cache"}</dt><dd>${cache_bytes ? cache : "off"}</dd></div>
    <div><dt>First token</dt><dd>${duration(first.seconds)}</dd></div>
    ${steps.length > 1 ? html`<div><dt>Tokens a second</dt><dd>${number((steps.length - 1) / (last.seconds - first.seconds), 0)}</dd></div>` : nothing}
  </dl>`;
}
