import { labelled } from "headscope/charts/heatmap.js";
import { cellsOf, loadScene } from "headscope/explorer/scene.js";
import { DEFAULTS } from "headscope/explorer/state.js";
import { grid } from "headscope/learn/chart.js";
import { largest } from "headscope/ui/format.js";

/** @type {WeakMap<object, Scene[]>} */
const shown = new WeakMap();

/**
 * The explorer's scenes for some states. The last ones stay up while the next are fetched.
 * @param {Omit<Context, "state" | "set"> & {options: object, set(changes: Json): void}} page
 * @param {Partial<State>[]} states
 * @returns {Answer<Scene[]> & {runs: Answer<Run>[]}}
 */
export function scenesOf(page, states) {
  const loaded = states.map((state) => loadScene({ ...page, state: { ...DEFAULTS, ...state } }));
  const scenes = loaded.flatMap(({ scene }) => scene ?? []);
  const [runs, error] = [loaded.map(({ run }) => run), loaded.find(({ error }) => error)?.error];
  if (scenes.length === states.length) shown.set(page.options, scenes);
  const pending = !error && loaded.some(({ run, scene }) => !scene && (run.pending || run.value));
  const value = pending
    ? shown.get(page.options)?.map((last) => ({ ...last, ...page, state: last.state }))
    : scenes.length === states.length
      ? scenes
      : undefined;
  return { value, error, pending, partials: [], runs };
}

/** A scene's map, to be looked at beside another. @param {Scene} scene */
export const staticHeatmap = ({ map, theme }) =>
  grid(theme, "Attention, queries by keys", {
    ...labelled(map.labels, cellsOf(map)),
    ...{ top: largest(map.weights.data) || 1, most: 300 },
  });
