// A lecturer's link names their runs, and a following phone asks for the same ones. Training is seeded, so it gets
// the same curves, and in a classroom the server trains once for all who ask together.

/** @import {Store} from "headscope/core/store.js" */

import { poll } from "headscope/classroom/poll.js";
import { MOST_CURVES } from "headscope/train/charts.js";
import { changesOf, labelOf } from "headscope/train/recipes.js";
import { remove, train } from "headscope/train/runs.js";

/** @param {Store<TrainState>} store @param {Store<RunsState>} runStore @param {(task: string) => Recipe} usualFor */
export function shareRuns(store, runStore, usualFor) {
  /** @param {Recipe} recipe */
  const nameOf = (recipe) => JSON.stringify([recipe.task, changesOf(recipe, usualFor(recipe.task))]);

  function announce() {
    const { runs, step, kind, layer, head } = runStore.state;
    const usual = usualFor(store.state.task);
    const listed = runs
      .filter(({ recipe }) => recipe.task === usual.task && !recipe.text) // a pasted text is in no link
      .slice(-MOST_CURVES)
      .map(({ recipe, status }) => ({ changes: changesOf(recipe, usual), stopped: status === "stopped" }));
    const shown = { runs: listed, step, kind, layer, head };
    if (JSON.stringify(shown) !== JSON.stringify(store.state.shown)) store.set({ shown }, { replace: true });
  }

  function follow() {
    const { runs = [], step = -1, kind = "", layer = -1, head = -1 } = store.state.shown;
    const usual = usualFor(store.state.task);
    const wanted = runs.map(({ changes, stopped }) => ({ recipe: { ...usual, ...changes }, stopped }));
    for (const run of runStore.state.runs.filter(({ fromLecturer }) => fromLecturer)) {
      const same = wanted.findLast(({ recipe }) => nameOf(recipe) === nameOf(run.recipe));
      if (!same || (run.status === "stopped" && !same.stopped)) remove(runStore, run);
      else if (same.stopped) run.abort.abort();
    }
    for (const { recipe, stopped } of wanted)
      if (!stopped && !runStore.state.runs.some((run) => nameOf(run.recipe) === nameOf(recipe)))
        train(runStore, recipe, labelOf(recipe, usual), true);
    runStore.set({ step, kind, layer, head });
  }

  runStore.subscribe(() => poll.state.hosts && announce());
  store.subscribe(() => poll.state.follows && follow());
}
