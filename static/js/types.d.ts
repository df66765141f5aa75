// The shapes that the views share. `./run check` generates those in `Api` from the OpenAPI schema.

type Kind = Api.AttentionMap["kind"];
type Template = import("lit-html").TemplateResult | typeof import("lit-html").nothing;
type Json = Record<string, unknown>;

type Token = Api.Token;
type Candidate = Api.Candidate;
type Slot = Api.Slot;
type Prediction = Api.Prediction;
type Step = Api.Step;
type Run = Api.Summary;

interface Tensor {
  shape: number[];
  data: Float32Array | Uint8Array | Int16Array | Float64Array;
}

/** A result as the safetensors format carries it: with tensors for arrays, and without its tokens. */
type Packed<T, Arrays extends keyof T> = Omit<T, Arrays | "queries" | "keys"> & Record<Arrays, Tensor>;

type Labels = Api.Labels;
type AttentionMap = Packed<Api.AttentionMap, "weights" | "mask" | "hidden" | "query_spans" | "key_spans">;
type Explanation = Api.Explanation;
type Side = Api.Side;
type Comparison = Api.Comparison;
type Effects = Api.Effects;

interface Edit {
  type: "silence" | "block" | "mask" | "scale" | "positions_off" | "patch";
  kind?: Kind;
  layer?: number;
  head?: number;
  method?: "zero" | "mean";
  query?: number[];
  key?: number[];
  shape?: "causal" | "window" | "padding";
  size?: number;
  value?: number;
  text?: string;
}

type Entry = Api.Entry;
type Listing = Api.Listing;
type Catalogue = Api.Catalogue;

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

/** State that stays out of the link, such as half-typed text and the pointer's position. */
interface Transient {
  /** What has been typed or chosen in a form and not yet submitted, by field. */
  drafts: Record<string, string>;
  hover: number;
  /** Whether the next click in the sentence picks the key. */
  pairing: boolean;
  /** Which optional parts of the page are open, by name. */
  opened: Record<string, boolean>;
  /** The steps of a generation that was stopped. */
  stopped: Step[];
  /** The status line of the Export menu. */
  exportStatus: string;
}

/** All that a view is given. */
interface Page<S> {
  state: S;
  set(changes: Partial<S>, options?: { replace?: boolean }): void;
  transient: Transient;
  /** Changes `transient`, and draws again. */
  setTransient(changes: Partial<Transient>): void;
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

/** A run with its attention map. `state` is the state that they were fetched for, clamped to this run. */
interface Scene extends Context {
  /** The newest state, which may still be loading. A held arrow key steps on from this one. */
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

/** `title` is given only when the figure is exported. */
type Draw = (width: number, theme: Theme, title?: string) => Figure;

interface Tab {
  name: string;
  title: string;
  view(scene: Scene): Template;
  /** What the tab shows now, if anything. */
  shown(scene: Scene): Shown | undefined;
  /** Whether Transpose applies to it. */
  transposes?: boolean;
  /** Whether it is about the whole model, and so has no head picker. */
  wholeModel?: boolean;
  /** Whether it takes the page's whole width. */
  wide?: boolean;
}

/** One cell of attention, in tokens; `key` is -1 when none is chosen. */
interface Link {
  kind: Kind;
  query: number;
  key: number;
}

/** What the Model tab draws from. */
interface MapScene extends Scene {
  result: Api.Routes;
  /** Those that are drawn. */
  routes: Api.Route[];
  /** Where the open block and the open link are. */
  link: Link;
  lens?: Api.Lens;
}

/** How the Why tab draws one kind of input. */
interface SourceRenderer {
  view(scene: Scene, result: Api.Attribution, pick: (source: number) => void): Template;
  /** For a file. */
  figure(scene: Scene, result: Api.Attribution): Draw | undefined;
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
