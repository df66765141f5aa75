// Starts, stops and keeps the page's runs. Each is one streamed request, which ends when the tab closes.

import { ApiError, call, post } from "headscope/core/api.js";
import { MOST_CURVES } from "headscope/train/charts.js";
import { save } from "headscope/ui/files.js";
import { range } from "headscope/ui/format.js";

/** @typedef {TrainContext["runStore"]} RunStore */

const REDRAW_MS = 150; // frames come faster than charts can be drawn
const MAX_FILE_BYTES = 5_000_000;

/** @param {Training} run */
export const isLive = ({ status }) => status === "waiting" || status === "training";

/**
 * A task keeps its runs until they are removed, and the last few are drawn over one another.
 * @param {RunStore} runStore
 * @param {Recipe} recipe
 * @param {string} label
 * @param {boolean} [fromLecturer] Whether it repeats a run of the lecturer's.
 */
export async function train(runStore, recipe, label, fromLecturer = false) {
  const others = runStore.state.runs.filter((run) => run.recipe.task === recipe.task).slice(1 - MOST_CURVES);
  const colour = range(MOST_CURVES).find((each) => !others.some((run) => run.colour === each)) ?? 0;
  const abort = new AbortController();
  /** @type {Training} */
  let run = { label, colour, recipe, fromLecturer, abort, frames: [], status: "waiting", note: "" };
  runStore.set({ runs: [...runStore.state.runs, run], step: -1, error: undefined });

  let drawn = 0;
  const draw = () => {
    drawn = performance.now();
    runStore.set({ runs: runStore.state.runs.map((each) => (each.abort === abort ? run : each)) });
  };
  /** @param {Progress} progress */
  const onProgress = ({ partial }) => {
    const frame = /** @type {TrainingFrame | null} */ (partial);
    if (!frame) return;
    const earlier = run.frames.filter(({ step }) => step < frame.step); // a stream that is asked again starts again
    run = { ...run, status: "training", frames: [...earlier, frame] };
    if (performance.now() - drawn > REDRAW_MS) draw();
  };
  try {
    const result = await post("train", { ...recipe }, { signal: abort.signal, onProgress });
    const { finish, note } = /** @type {Api.Run} */ (result);
    run = { ...run, status: finish, note: note ?? "" };
  } catch (cause) {
    const error = abort.signal.aborted ? undefined : /** @type {Error} */ (cause);
    if (!run.frames.length) {
      remove(runStore, run);
      return error && runStore.set({ error });
    }
    run = { ...run, status: error ? "failed" : "stopped", note: error?.message ?? "" };
  }
  draw();
}

/** @param {RunStore} runStore @param {Training} run */
export function remove(runStore, { abort }) {
  abort.abort();
  runStore.set({ runs: runStore.state.runs.filter((run) => run.abort !== abort) });
}

/** @param {RunStore} runStore @param {string} path @param {RequestInit} [options] */
async function transfer(runStore, path, options) {
  runStore.set({ error: undefined });
  return call(path, options).catch((error) => runStore.set({ error }));
}

/** @param {RunStore} runStore @param {string} model */
export async function download(runStore, model) {
  const response = await transfer(runStore, `trained/${model}`);
  if (response) save(await response.blob(), `${model}.safetensors`);
}

/** @param {RunStore} runStore @param {File} file */
export async function upload(runStore, file) {
  if (file.size > MAX_FILE_BYTES) {
    const detail = "This file is larger than any built-in model. Choose one downloaded from this page.";
    return runStore.set({ loaded: undefined, error: new ApiError(detail) });
  }
  const response = await transfer(runStore, "trained", { method: "PUT", body: file });
  runStore.set({ loaded: await response?.json() });
}
