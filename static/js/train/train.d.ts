// The shapes of the training calls, and of the Train page's state.

interface Recipe {
  task: string;
  text: string;
  length: number;
  network: "transformer" | "rnn";
  width: number;
  attention: "additive" | "dot" | "none";
  scaling: boolean;
  layers: number;
  heads: number;
  positions: "sinusoidal" | "learned" | "rotary" | "none";
  norm: "before" | "after" | "off";
  residuals: boolean;
  feed_forward: boolean;
  steps: number;
  learning_rate: number;
  seed: number;
}

interface TaskOffer {
  title: string;
  description: string;
  architecture: Run["architecture"];
  recipe: Recipe;
}

interface FrameMaps {
  queries: string[];
  keys: string[];
  /** `[layer][head][query][key]`. */
  weights: (number | null)[][][][];
}

interface TrainingFrame {
  step: number;
  seconds: number;
  loss: number;
  held_out_loss: number;
  accuracy: number;
  by_length: [number, number][];
  model: string;
  maps: Partial<Record<Kind, FrameMaps>>;
  example: string;
  expected: string[];
  predicted: string[];
}

/** One line in a chart. `colour` counts through the run colours; by default, the line's place in the list. */
interface Curve {
  label: string;
  frames: TrainingFrame[];
  colour?: number;
}

interface Training extends Curve {
  colour: number;
  recipe: Recipe;
  status: "waiting" | "training" | "done" | "stopped" | "diverged" | "failed";
  note: string;
  abort: AbortController;
}

/** What a link holds: the task, and the settings that differ from those that suit it. */
type TrainState = {
  task: string;
  changes: Partial<Recipe>;
};

/** What is being looked at. `step`, `layer` and `head` are -1 for the newest, the last and the mean. */
interface Bench {
  runs: Training[];
  step: number;
  kind: string;
  layer: number;
  head: number;
  loaded?: Entry;
  error?: Error;
}

interface TrainContext extends Page<TrainState> {
  offers: TaskOffer[];
  offer: TaskOffer;
  bench: import("headscope/core/store.js").Store<Bench>;
}
