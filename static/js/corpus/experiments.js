// The experiments over examples: their options, starting and cancelling, and their results.

import { circuitView } from "headscope/corpus/circuit.js";
import { meansView } from "headscope/corpus/means.js";
import { notices } from "headscope/corpus/notices.js";
import { OPTIONS } from "headscope/corpus/options.js";
import { previewView } from "headscope/corpus/preview.js";
import { isTyping, ownTable, sourceForm, sourceOf, submitSource } from "headscope/corpus/source.js";
import { isReadable } from "headscope/corpus/table.js";
import { onSubmit, setOpened, startOrCancel } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

export const EXPERIMENTS = [
  {
    name: "sweep",
    title: "Sweep",
    about: "A sweep changes one part of the model at a time, and measures how the answer moves.",
  },
  {
    name: "contributions",
    title: "Contributions",
    about: "Each head and feed-forward layer adds something directly to the answer's lead over its rival.",
  },
  {
    name: "heads",
    title: "Attention",
    about: "This measures every head's attention from one span to another.",
  },
  {
    name: "circuit",
    title: "Circuit",
    about:
      "A circuit is the few connections that carry a behaviour. It is found on half of the examples and tested on the others.",
  },
];

/** Experiments go on while another tab is open. @param {CorpusPage} page @returns {Record<string, Answer<Experiment>>} */
export function keepRunning({ state: { started, finished }, use, set }) {
  const answers = Object.entries(started).map(([name, body]) => {
    /** @type {Answer<Experiment>} */
    const answer = use(name, body);
    if (answer.value) {
      const { [name]: _, ...others } = started;
      const done = { result: answer.value, request: JSON.stringify(body) };
      set({ started: others, finished: { ...finished, [name]: done } });
    }
    return [name, answer];
  });
  return Object.fromEntries(answers);
}

/** @param {CorpusPage} page @param {Answer<Experiment> | undefined} running */
export function experimentsView(page, running) {
  const { state, use } = page;
  const table = ownTable(state);
  /** @type {Answer<Api.ExampleSet>} */
  const read = use("examples/read", sourceOf(state));
  // The table's own preview says what is wrong with it.
  const error = table && !isReadable(page, table) ? undefined : read.error;
  /** @type {Answer<Api.Preview> | undefined} */
  const preview =
    read.value && use("examples/preview", { model: state.model, examples: read.value.examples });
  const experiment = EXPERIMENTS.find(({ name }) => name === state.tab);
  return html`${sourceForm(page, read.value, summary(read.value, preview?.value))}${problem(error ?? preview?.error)}
    ${experiment ? experimentView(page, experiment.about, read, running) : preview?.value ? previewView(page, preview.value) : nothing}`;
}

/** @param {Api.ExampleSet} [read] @param {Api.Preview} [preview] */
function summary(read, preview) {
  if (!read || !preview) return html`<p class="lead">&nbsp;</p>`;
  const { low = null, high = null } = preview.accuracy ?? {};
  const interval =
    low === null || high === null || low === high
      ? ""
      : `The 95% interval is ${percent(low)} to ${percent(high)}.`;
  const skipped = {
    count: read.skipped.count + preview.skipped.count,
    first: [...read.skipped.first, ...preview.skipped.first].sort((a, b) => a.line - b.line),
  };
  return html`<p class="lead">${preview.summary} <span class="muted">${interval}</span></p>${notices(skipped, "skipped")}`;
}

/** @param {CorpusPage} page @param {string} about @param {Answer<Api.ExampleSet>} read @param {Answer<Experiment> | undefined} running */
function experimentView(page, about, read, running) {
  const { state, set, transient } = page;
  const { controls, fields } = read.value
    ? OPTIONS[state.tab](page, read.value)
    : { controls: nothing, fields: {} };
  const body = { model: state.model, examples: read.value?.examples, ...fields };
  const { [state.tab]: started, ...others } = state.started;
  // Run takes what was typed, and then starts once those examples are read.
  const wanted = transient.opened.starting;
  if (wanted && !read.pending) {
    setOpened(page, "starting", false);
    if (read.value) set({ started: { ...others, [state.tab]: body }, cell: [], group: -1, node: "" });
  }
  const start = () => {
    if (isTyping(page)) submitSource(page);
    page.retry();
    setOpened(page, "starting", true);
  };
  const { result, request } = state.finished[state.tab] ?? {};
  const outdated = request && read.value && !running?.pending && request !== JSON.stringify(body);
  return html`<form class="card options" @submit=${onSubmit(start)}>
      ${result ? nothing : html`<p class="lead">${about}</p>`}
      <div class="toolbar">${controls}${startOrCancel("Run", running?.pending && (() => set({ started: others })))}
        <span class="muted">${outdated ? "The result below is of other examples or options." : result && !request ? "The result below is from a file." : ""}</span>
      </div>
    </form>
    ${JSON.stringify(started) === JSON.stringify(body) ? problem(running?.error) : nothing}
    <div class="results ${running?.pending ? "stale" : ""}">
      ${!result ? nothing : result.experiment === "circuit" ? circuitView(page, result) : meansView(page, result)}
    </div>`;
}
