// The runs of one task: their curves over one another, and each one's attention at the chosen step.

import { plot } from "headscope/charts/plot.js";
import { explorerLink } from "headscope/core/link.js";
import { memo } from "headscope/core/store.js";
import {
  accuracyChart,
  attentionChart,
  colourOf,
  frameAt,
  lengthChart,
  lossChart,
  MOST_CURVES,
} from "headscope/train/charts.js";
import { download, isLive, remove } from "headscope/train/runs.js";
import { inputOf, numbered, segmented, select } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { clamp, count, duration, largest, number, percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const KINDS = { cross: "Cross", encoder: "Encoder", decoder: "Decoder" };
const STATUS = {
  waiting: "Waiting for a turn…",
  training: "Training…",
  done: "Done",
  stopped: "Stopped",
  diverged: "Diverged",
  failed: "Failed",
};

const runsOf = memo((/** @type {Training[]} */ runs, /** @type {string} */ task) =>
  runs.filter(({ recipe }) => recipe.task === task),
);
const chartsOf = memo((/** @type {Training[]} */ runs, /** @type {number} */ step) =>
  [lossChart, accuracyChart, lengthChart].map((chart) =>
    chart(runs.slice(-MOST_CURVES), { step, legend: false }),
  ),
);
const mapOf = memo(attentionChart);

/** @param {TrainContext} context */
export function results(context) {
  const { runStore, preset, theme } = context;
  const runs = runsOf(runStore.state.runs, preset.recipe.task);
  if (!runs.length)
    return html`<p class="card empty">Press Train and watch attention appear: the model is shown answers, never
      where to look.<br />Then change a setting and train again, to lay the runs over one another.</p>`;
  const [loss, accuracy, byLength] = chartsOf(runs, runStore.state.step);
  const ofText = preset.recipe.task === "text";
  /** @param {string} title @param {string} meaning @param {Draw} draw */
  const figure = (title, meaning, draw) =>
    html`<figure><figcaption><h2>${title}</h2><span class="muted">${meaning}</span></figcaption>
      ${plot(theme, title, draw)}</figure>`;
  return html`<div class="training">
    <section class="card runs" aria-label="Attention">
      ${controls(context, runs)}
      <div class="pair">${runs.map((run) => panel(context, run))}</div>
    </section>
    <section class="card curves" aria-label="Curves">
      <ul class="legend">${runs.slice(-MOST_CURVES).map((run) => html`<li>${swatch(theme, run)}${run.label}</li>`)}</ul>
      ${caption([runs.length > MOST_CURVES && `These are the last ${MOST_CURVES} of ${runs.length} runs.`])}
      ${figure("Loss", "dotted on held-out examples", loss)}
      ${figure("Accuracy", ofText ? "next characters guessed" : "answers without a fault", accuracy)}
      ${ofText ? nothing : figure("Accuracy by length", "at the chosen step", byLength)}
    </section>
  </div>`;
}

/** @param {Theme} theme @param {Training} run */
const swatch = (theme, run) => html`<i class="swatch" style="background:${colourOf(theme, run.colour)}"></i>`;

/** The chosen map, moved to the nearest that this frame has. @param {RunsState} chosen @param {TrainingFrame} frame */
function selection(chosen, { maps }) {
  const kind = /** @type {Kind} */ ([chosen.kind, ...Object.keys(KINDS)].find((each) => each in maps));
  const map = /** @type {FrameMaps} */ (maps[kind]);
  const layer = chosen.layer < 0 ? map.weights.length - 1 : clamp(chosen.layer, map.weights.length - 1);
  const heads = map.weights[0].length;
  return { kind, map, layer, head: heads === 1 ? 0 : Math.min(chosen.head, heads - 1) };
}

/** @param {TrainContext} context @param {Training[]} runs */
function controls({ runStore }, runs) {
  const steps = [...new Set(runs.flatMap(({ frames }) => frames.map(({ step }) => step)))].sort(
    (a, b) => a - b,
  );
  const firsts = runs.flatMap(({ frames }) => frames.slice(0, 1));
  if (!firsts.length) return nothing;
  const chosen = firsts.map((frame) => selection(runStore.state, frame));
  const kinds = Object.entries(KINDS).filter(([kind]) => firsts.some(({ maps }) => kind in maps));
  const layers = largest(chosen.map(({ map }) => map.weights.length));
  const heads = largest(chosen.map(({ map }) => map.weights[0].length));
  const at = steps.findLastIndex((step) => runStore.state.step < 0 || step <= runStore.state.step);
  /** At its right end the slider follows the newest step. @param {Event} event */
  const scrub = (event) => {
    const index = Number(inputOf(event).value);
    runStore.set({ step: index === steps.length - 1 ? -1 : steps[index] });
  };
  return html`<div class="toolbar">
    <label class="inline scrub"><span>Step</span>
      <input type="range" max=${steps.length - 1} .value=${`${at}`} aria-valuetext="Step ${steps[at]}" @input=${scrub} />
      <b aria-hidden="true">${count(steps[at])}</b>
    </label>
    ${kinds.length > 1 ? segmented("Kind of attention", runStore.state.kind || kinds[0][0], Object.fromEntries(kinds), (kind) => runStore.set({ kind })) : nothing}
    ${layers > 1 ? select("Layer", largest(chosen.map(({ layer }) => layer)), numbered(layers), (layer) => runStore.set({ layer })) : nothing}
    ${heads > 1 ? select("Head", Math.min(runStore.state.head, heads - 1), [[-1, "Mean"], ...numbered(heads)], (head) => runStore.set({ head })) : nothing}
  </div>`;
}

/** @param {TrainContext} context @param {Training} run */
function panel(context, run) {
  const { runStore, theme } = context;
  const frame = frameAt(run.frames, runStore.state.step);
  return html`<article aria-label=${run.label}>
    <header>
      <h2 class="spacer">${swatch(theme, run)}${run.label}</h2>
      <span class="muted" role="status">${STATUS[run.status]}</span>
      <button class="link" aria-label="Remove ${run.label}" @click=${() => remove(runStore, run)}>Remove</button>
    </header>
    <div>
      ${run.note ? html`<p class="problem" role="alert">${run.note}</p>` : nothing}
      ${frame ? frameView(context, run, frame) : html`<div class="placeholder"></div>`}
    </div>
  </article>`;
}

/** @param {TrainContext} context @param {Training} run @param {TrainingFrame} frame */
function frameView({ runStore, theme }, run, frame) {
  const { kind, map, layer, head } = selection(runStore.state, frame);
  const subject = head < 0 ? `Mean of layer ${layer}` : `Head ${layer}.${head}`;
  const view = { kind, layer, ...(head < 0 ? { combine: "mean" } : { head }) };
  const fixed = run.recipe.network === "rnn" && run.recipe.attention === "none";
  const stats = {
    Step: `${count(frame.step)} of ${count(run.recipe.steps)}`,
    Time: duration(frame.seconds),
    Loss: number(frame.loss, 3),
    "Held-out accuracy": percent(frame.accuracy),
  };
  /** @param {string} token @param {number} at */
  const guess = (token, at) =>
    token === frame.expected[at]
      ? html`<bdi>${token}</bdi> `
      : html`<s title="Should be ${frame.expected[at]}"><bdi>${token}</bdi></s> `;
  return html`
    <dl class="stats">${Object.entries(stats).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    <plot-figure class="attention" role="img" aria-label="${subject} at step ${frame.step}"
      .draw=${mapOf(map, layer, head)} .theme=${theme}></plot-figure>
    <p class="guesses"><span class="muted">It answers</span> ${frame.predicted.map(guess)}</p>
    ${caption([
      fixed
        ? "No attention: every step reads the encoder's last state."
        : `${subject}, ${kind} attention, on a held-out example.`,
      ("decoder" in frame.maps || "cross" in frame.maps) && "Each guess follows the right tokens before it.",
    ])}
    <div class="toolbar" ?inert=${isLive(run) && runStore.state.step < 0}>
      <a href=${explorerLink({ model: frame.model, text: frame.example, ...view })} target="_blank">Open in the explorer</a>
      <button class="link" @click=${() => download(runStore, frame.model)}>Download</button>
    </div>`;
}
