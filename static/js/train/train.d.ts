// The shapes of the training calls, and of the Train page's state.

type Recipe = Required<Api.Recipe>;
type TaskPreset = Api.TaskDescription & { recipe: Recipe };
type FrameMaps = Api.Maps;
type TrainingFrame = Api.Frame;

/** One line in a chart. `colour` counts through the run colours; by default, the line's place in the list. */
interface Curve {
  label: string;
  frames: TrainingFrame[];
  colour?: number;
}

interface Training extends Curve {
  colour: number;
  recipe: Recipe;
  fromLecturer: boolean;
  status: "waiting" | "training" | "done" | "stopped" | "diverged" | "failed";
  note: string;
  abort: AbortController;
}

/** What a link holds: the task, and the settings that differ from those that suit it. */
type TrainState = {
  task: string;
  changes: Partial<Recipe>;
  /** For a class: the lecturer's runs of this task, and which moment of them is shown. */
  shown: { runs?: { changes: Partial<Recipe>; stopped: boolean }[] } & Partial<Omit<RunsState, "runs">>;
};

/** The page's runs, and which part of them is shown. `step`, `layer` and `head` are -1 for the newest, the last and the mean. */
interface RunsState {
  runs: Training[];
  step: number;
  kind: string;
  layer: number;
  head: number;
  loaded?: Entry;
  error?: Error;
}

interface TrainContext extends Page<TrainState> {
  presets: TaskPreset[];
  preset: TaskPreset;
  runStore: import("headscope/core/store.js").Store<RunsState>;
}
