// The shapes that the REST API returns, and those that the views share.

type Kind = "encoder" | "decoder" | "cross";
type Template = import("lit-html").TemplateResult | typeof import("lit-html").nothing;
type Json = Record<string, unknown>;

interface Token {
  index: number;
  id: number | null;
  raw: string;
  label: string;
  start: number;
  end: number;
  special: boolean;
  segment: number;
  origin: "text" | "template" | "generated";
  word: number;
  gap: string;
  predicts: string | null;
}

interface Candidate {
  id: number;
  label: string;
  text: string;
  probability: number;
}

interface Slot {
  position: number;
  candidates: Candidate[];
  actual: Candidate | null;
}

interface Prediction {
  task: "next_token" | "masked_word" | "class" | "score" | "answer_span" | "output_text" | "none";
  text: string | null;
  slots: Slot[];
  scores: { label: string; value: number }[];
  span: {
    start: number;
    end: number;
    probability: number;
    start_scores: number[];
    end_scores: number[];
  } | null;
}

interface Step {
  chosen: Candidate;
  alternatives: Candidate[];
  output: string;
  seconds: number;
  cache_bytes: number;
}

interface Run {
  model: string;
  architecture: "encoder" | "decoder" | "seq2seq";
  reads: "text" | "image" | "audio";
  kinds: Record<Kind, { layers: number; heads: number }>;
  tokens: Token[];
  words: Token[];
  output_tokens: Token[] | null;
  output_words: Token[] | null;
  decoder_queries: { tokens: Token[]; words: Token[] } | null;
  decoder_keys: { tokens: Token[]; words: Token[] } | null;
  edits: string[];
  prediction: Prediction;
  generation: { steps: Step[]; text: string; finish: "end" | "length" } | null;
  notes: string[];
  max_tokens: number;
  mask_token: string | null;
  has_chat: boolean;
  tapped: boolean;
  built_in: Entry | null;
}

interface Tensor {
  shape: number[];
  data: Float32Array | Uint8Array | Int16Array | Float64Array;
}

interface Labels {
  title: string;
  subject: string;
  notes: string[];
  row_title: string;
  rows: string[];
  column_title: string;
  columns: string[];
}

interface AttentionMap {
  labels: Labels;
  heads: number[][];
  sinks: number[];
  mask_heading: Pick<Labels, "title" | "subject" | "notes">;
  weights: Tensor;
  mask: Tensor;
  hidden: Tensor;
  query_spans: Tensor;
  key_spans: Tensor;
  pooled: [number, number];
  hidden_share: number;
  mask_shape: "none" | "causal" | "padding" | "window" | "causal_window" | "other";
}

interface Explanation {
  labels: Labels;
  keys: number[];
  q: number[];
  k: number[][];
  v: number[][];
  dot: number[];
  scale: number;
  softcap: number | null;
  bias: number[] | null;
  scores: number[];
  mask: boolean[];
  sink: number | null;
  weights: number[];
  unlisted_weight: number;
  context: number[];
  silenced: boolean;
  key_head: number;
  key_heads: number;
  rotary: boolean;
  projection: {
    joined: number[][];
    shape: [number, number];
    contribution: number[];
    contribution_lengths: number[];
    output: number[];
  } | null;
  additive: { tanh: number[][]; w: number[] } | null;
}

interface Side {
  name: string;
  labels: Labels;
  generated: string | null;
  queries: (Token | null)[];
  keys: (Token | null)[];
  weights: (number | null)[][];
  mask: boolean[][];
  hidden_share: number;
  prediction: Prediction;
}

interface Comparison {
  labels: Labels;
  first: Side;
  second: Side;
  difference: (number | null)[][];
  pooled: [number, number];
  flips: number[][] | null;
  notes: string[];
}

interface Effects {
  labels: Labels;
  effects: number[][];
  baseline: number;
  corrupted_baseline: number | null;
  answer: Candidate;
  rival: Candidate;
  position: number;
}

interface Edit {
  type: "silence" | "block" | "mask" | "scale" | "positions_off";
  kind?: Kind;
  layer?: number;
  head?: number;
  method?: "zero" | "mean";
  query?: number[];
  key?: number[];
  shape?: "causal" | "window" | "padding";
  size?: number;
  value?: number;
}

interface Entry {
  name: string;
  title: string;
  architecture: Run["architecture"] | null;
  reads: Run["reads"];
  size: number | null;
  description: string;
  parameters: number | null;
  /** This and the next are a built-in model's. */
  accuracy: number | null;
  words: string[] | null;
  examples: {
    title: string;
    text: string;
    text_pair: string | null;
    chat: boolean;
    max_new_tokens: number | null;
  }[];
}

interface Listing extends Entry {
  downloaded: boolean;
}

interface Catalogue {
  models: Listing[];
  default: string;
  fallback: string;
  accepts_any: boolean;
}

interface Progress {
  /** The request is being sent again, so the pieces so far no longer count. */
  restarted?: boolean;
  stage: string;
  done: number;
  total: number;
  partial?: unknown;
}

/** One request, as a view sees it. */
interface Answer<T> {
  value?: T;
  error?: import("headscope/core/api.js").ApiError;
  progress?: Progress;
  /** The pieces of the result that have streamed in. */
  partials: unknown[];
  pending: boolean;
}

type State = typeof import("headscope/explorer/state.js").DEFAULTS;

/** What is not worth a place in the link: half-typed text, the pointer's position. */
interface Passing {
  drafts: Record<string, string>;
  hover: number;
  /** Whether the next click in the sentence picks the key. */
  pairing: boolean;
  opened: Record<string, boolean>;
  /** The steps of a generation that was stopped. */
  stopped: Step[];
  copied: string;
}

/** All that a view is given. */
interface Page<S> {
  state: S;
  set(changes: Partial<S>, options?: { replace?: boolean }): void;
  passing: Passing;
  note(changes: Partial<Passing>): void;
  use: import("headscope/core/requests.js").Requests["use"];
  retry(): void;
  /** Keeps element ids apart where one page holds several views. */
  id: string;
  /** A request whose answer is not drawn, such as a file to save. */
  send: typeof import("headscope/core/api.js").post;
  /** Whether the wait for an answer has become long enough to show. */
  slow: boolean;
  theme: Theme;
}

interface Context extends Page<State> {
  catalogue: Catalogue;
}

/** A run and its map that belong together. `state` is the state that they answer, moved into range. */
interface Scene extends Context {
  /** The state that was asked for last, which a held key must move on from. */
  wanted: State;
  run: Run;
  map: AttentionMap;
  kind: Kind;
  /** Tokens or words, as the level has it. */
  queries: Token[];
  keys: Token[];
  /** The selection, counted at that level; `key` is -1 when none is chosen. */
  query: number;
  key: number;
}

type Theme = typeof import("headscope/ui/theme.js").LIGHT;

interface Figure {
  /** SVG to draw behind it, in its pixels. */
  backdrop?: Template;
  data: Json[];
  layout: Json & { height: number; width?: number };
}

/** `title` is given when the picture is to stand alone, in a file. */
type Draw = (width: number, theme: Theme, title?: string) => Figure;

interface Tab {
  name: string;
  title: string;
  view(scene: Scene): Template;
  /** What the tab shows now, if anything. */
  shown(scene: Scene): Shown | undefined;
  /** Whether Transpose applies to it. */
  transposes?: boolean;
}

/** One description of what is on screen, from which every export is made. */
interface Shown {
  /** The REST call that gives it. */
  path: string;
  body: Json;
  /** The result's field that holds the numbers. */
  field: string;
  labels: Labels;
  /** Whether neighbouring cells are merged. */
  pooled?: boolean;
  /** As the text of an SVG file. */
  picture(): Promise<string>;
}

interface PlotPoint {
  x: number;
  y: number;
  customdata?: number[];
}

declare const Plotly: {
  react(element: HTMLElement, data: Json[], layout: Json, config?: Json): Promise<unknown>;
  purge(element: HTMLElement): void;
  toImage(figure: Json, options: Json): Promise<string>;
};

declare const SwaggerUIBundle: (options: Json) => void;
