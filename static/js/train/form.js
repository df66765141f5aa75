// The task, the architecture and the settings.

import { applies, COMPARISONS, changesOf, labelOf, NETWORKS, networkOf } from "headscope/train/recipes.js";
import { isLive, train, upload } from "headscope/train/runs.js";
import { checkbox, draft, inputOf, numberBox, onSubmit, select, textBox } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

const STACKS = { encoder: "encoder", decoder: "decoder", seq2seq: "encoder–decoder" };

/** @type {Record<string, [string, Parameters<typeof numberBox>[3]]>} */
const NUMBERS = {
  layers: ["Layers", { min: 1, max: 8 }],
  heads: ["Heads", { min: 1, max: 8 }],
  width: ["Width", { min: 8, max: 128, step: 2 }],
  length: ["Longest input", { min: 2, max: 32 }],
  steps: ["Steps", { min: 1, max: 5000 }],
  learning_rate: ["Learning rate", { max: 10, step: "any" }],
  seed: ["Seed", {}],
};
const SWITCHES = /** @type {const} */ ([
  ["residuals", "Residuals"],
  ["feed_forward", "Feed-forward"],
  ["scaling", "Scaling"],
]);

/** The recipe that the form shows. @param {TrainContext} context @returns {Recipe} */
function recipeOf(context) {
  const { preset, state, transient } = context;
  const typed = Object.keys(NUMBERS).filter((name) => transient.drafts[name]);
  return {
    ...preset.recipe,
    ...state.changes,
    ...Object.fromEntries(typed.map((name) => [name, Number(transient.drafts[name])])),
    task: preset.recipe.task,
    text: preset.recipe.task === "text" ? draft(context, "text") : "",
  };
}

/** @param {TrainContext} context */
export function form(context) {
  const { preset, presets, runStore } = context;
  const recipe = recipeOf(context);
  const live = runStore.state.runs.filter(isLive);
  /** @param {Partial<Recipe>} changes */
  const change = (changes) =>
    context.set({ changes: changesOf({ ...recipe, ...changes }, preset.recipe) }, { replace: true });
  const start = () => {
    change({});
    train(runStore, recipe, labelOf(recipe, preset.recipe));
  };
  const stop = () => {
    for (const run of live) run.abort.abort();
  };
  /** @param {string} name */
  const chooseNetwork = (name) =>
    change(
      name === "transformer"
        ? { network: name, attention: preset.recipe.attention }
        : { network: "rnn", attention: /** @type {Recipe["attention"]} */ (name) },
    );
  const networks = {
    ...(preset.architecture === "seq2seq" ? NETWORKS : {}),
    transformer: `Transformer ${STACKS[preset.architecture]}`,
  };
  const tasks = Object.fromEntries(presets.map((each) => [each.recipe.task, each.title]));
  return html`<form class="input" @submit=${onSubmit(start)}>
    <div class="fields">
      ${choice("Task", recipe.task, tasks, (task) => switchTask(context, task))}
      ${choice("Architecture", networkOf(recipe), networks, chooseNetwork)}
      <div class="actions">
        <button class="primary">Train</button>
        <button type="button" ?disabled=${!live.length} @click=${stop}>Stop</button>
      </div>
      <span class="spacer"></span>
      <div class="actions">${loadButton(context)}</div>
    </div>
    <div class="under">
      <p class="muted">${preset.description}</p>
      <div class="chips" role="group" aria-label="Comparisons"><span class="muted">Compare:</span>
        ${COMPARISONS.map((each) => html`<button type="button" @click=${() => compare(context, each)}>${each.title}</button>`)}
      </div>
    </div>
    ${
      recipe.task === "text"
        ? textBox(context, "text", "Text", {
            paragraphs: true,
            placeholder:
              "Paste 400 to 100,000 characters. The last tenth is held out, and none is written to disk.",
          })
        : nothing
    }
    ${settings(context, recipe, change)}
  </form>`;
}

/** @param {TrainContext} context @param {Recipe} recipe @param {(changes: Partial<Recipe>) => void} change */
function settings(context, recipe, change) {
  /** @param {...string} names */
  const numbers = (...names) =>
    names.map((name) => {
      const [label, limits] = NUMBERS[name];
      const fallback = Number(recipe[/** @type {keyof Recipe} */ (name)]);
      return applies(recipe, name) ? numberBox(context, name, label, { ...limits, fallback }) : nothing;
    });
  /** @param {"positions" | "norm"} name @param {string} label @param {string[]} values */
  const oneOf = (name, label, values) =>
    applies(recipe, name)
      ? select(
          label,
          /** @type {string} */ (recipe[name]),
          values.map((value) => [value, value]),
          (value) => change({ [name]: value }),
        )
      : nothing;
  return html`<div class="card settings">
    <div class="toolbar" role="group" aria-label="Model">
      ${numbers("layers", "heads", "width")}
      ${oneOf("positions", "Positions", ["sinusoidal", "learned", "rotary", "none"])}
      ${oneOf("norm", "Norm", ["before", "after", "off"])}
      ${SWITCHES.map(([name, label]) => (applies(recipe, name) ? checkbox(label, recipe[name], (on) => change({ [name]: on })) : nothing))}
    </div>
    <div class="toolbar" role="group" aria-label="Training">${numbers("length", "steps", "learning_rate", "seed")}</div>
  </div>`;
}

/** @param {string} label @param {string} value @param {Record<string, string>} choices @param {(value: string) => void} choose */
const choice = (label, value, choices, choose) =>
  html`<div class="field model">
    <label for="field-${label}">${label}</label>
    <select id="field-${label}" @change=${(/** @type {Event} */ event) => choose(inputOf(event).value)}>
      ${Object.entries(choices).map(([name, title]) => html`<option value=${name} .selected=${name === value}>${title}</option>`)}
    </select>
  </div>`;

/** @param {TrainContext} context */
function loadButton({ runStore }) {
  /** @param {Event} event */
  const chosen = (event) => {
    const input = inputOf(event);
    if (input.files?.length) upload(runStore, input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
  const browse = (/** @type {Event} */ event) =>
    inputOf(event).parentElement?.querySelector("input")?.click();
  return html`<button type="button" @click=${browse}>Load a saved model</button>
    <input type="file" accept=".safetensors" hidden @change=${chosen} />`;
}

/** Settings go back to those that suit the task; a pasted text stays. @param {TrainContext} context @param {string} task */
function switchTask(context, task, changes = {}) {
  context.setTransient({ drafts: { text: draft(context, "text") } });
  context.runStore.set({ step: -1, kind: "", layer: -1, head: -1, error: undefined });
  context.set({ task, changes });
}

/** Trains a pair that differs in one thing. @param {TrainContext} context @param {(typeof COMPARISONS)[number]} comparison */
function compare(context, { task, both, change }) {
  const { runStore, presets, preset } = context;
  const usual = (presets.find(({ recipe }) => recipe.task === task) ?? preset).recipe;
  switchTask(context, task, { ...both, ...change });
  for (const changes of [both, { ...both, ...change }]) {
    const recipe = { ...usual, ...changes };
    train(runStore, recipe, labelOf(recipe, usual));
  }
}
