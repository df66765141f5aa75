// The explorer's state, and the requests that it stands for. These names are those in users' links.

export const DEFAULTS = {
  model: "google-bert/bert-base-uncased",
  text: "The trophy didn't fit in the suitcase because it was too big",
  media: "",
  text_pair: "",
  target: "",
  chat: false,
  messages: /** @type {Api.Message[]} */ ([]), // the turns before `text`
  input_ids: /** @type {number[]} */ ([]), // of a Trace from Python, until a text is typed
  tiles: false,
  source_language: "",
  target_language: "",
  truncate: false,
  max_new_tokens: 0,
  temperature: 0,
  top_k: 0,
  top_p: 1,
  seed: 0,
  kv_cache: true,
  output_ids: /** @type {number[]} */ ([]),
  edits: /** @type {Edit[]} */ ([]),

  // The selection. Tokens are counted as tokens at either level; -1 leaves the choice to the page.
  kind: "",
  layer: 8,
  head: 10,
  query: -1,
  key: -1,

  tab: "heatmap",
  level: "token",
  direction: "from",
  transpose: false,
  hide: /** @type {string[]} */ ([]),
  scale: "fitted",
  combine: "",
  heads: /** @type {number[][]} */ ([]),
  rollout: false,
  weighting: "attention",
  rows: /** @type {number[]} */ ([]),
  cols: /** @type {number[]} */ ([]),
  role: "",
  order: "grid",

  other_text: "",
  other_model: "",
  other_unedited: false,
  rival_key: -1,

  over: "heads",
  method: "zero",
  answer: "",
  rival: "",
  corrupted_text: "",

  unit: "",
  span: /** @type {number[]} */ ([]),
  why_answer: "",
  why_rival: "",
  source: -1,

  // The Model tab: the part that is open, how many routes are drawn, and a link on them that leaves from another token.
  part: "",
  routes: 12,
  link: /** @type {Partial<Link>} */ ({}),
  stepping: false,

  // A question to the class about the selected word: "asking", and then "shown".
  guess: "",
};

export const ALWAYS_IN_LINK = ["model", "text", "layer", "head"];

/** The fields to reset when the tokens change. */
export const NEW_TOKENS = {
  query: -1,
  key: -1,
  rival_key: -1,
  rows: [],
  cols: [],
  output_ids: [],
  answer: "",
  span: [],
  why_answer: "",
  why_rival: "",
  source: -1,
  link: {},
};

/** Ends any mean, maximum or rollout, so that the selected head is shown alone. */
export const ONE_HEAD = { combine: "", heads: [], rollout: false };

/** The state to open an example from: the defaults, with the current model and display options. @param {State} state */
export const fresh = ({ model, kind, layer, head, tab, level, transpose, scale, hide }) => ({
  ...DEFAULTS,
  ...{ model, kind, layer, head, tab, level, transpose, scale, hide },
});

/** Leaves out what is empty, so that equal inputs make equal, short requests. @param {Json} fields */
const given = (fields) =>
  Object.fromEntries(
    Object.entries(fields).filter(([, value]) => (Array.isArray(value) ? value.length : value)),
  );

/** The fields that every POST takes. @param {State} state @returns {Json} */
export function inputOf(state) {
  const {
    model,
    text,
    text_pair,
    target,
    chat,
    truncate,
    output_ids,
    edits,
    temperature,
    top_k,
    top_p,
    seed,
  } = state;
  const generation = {
    ...given({
      max_new_tokens: state.max_new_tokens,
      sampling: temperature > 0 && { temperature, top_k, top_p, seed },
    }),
    ...(state.kv_cache ? {} : { kv_cache: false }),
  };
  return {
    model,
    text,
    ...given({ media: state.media, text_pair, target, chat, truncate, output_ids, edits }),
    ...given({ messages: chat && state.messages, input_ids: !text && state.input_ids, tiles: state.tiles }),
    ...given({ source_language: state.source_language, target_language: state.target_language }),
    ...(output_ids.length || target ? {} : generation),
  };
}

/** The input, and the fields that choose the rows and columns of a map. @param {State} state @returns {Json} */
export const layoutOf = (state) => ({
  ...inputOf(state),
  ...given({ kind: state.kind, level: state.level === "word" && "word", hide: state.hide }),
  ...weightingOf(state),
});

/** @param {State} state @returns {Json} */
export const weightingOf = (state) => given({ weighting: state.weighting === "value" && "value" });

/** @param {State} state @returns {Json} */
export const orientationOf = (state) => given({ transpose: state.transpose });

/** The request for one whole map. @param {State} state @returns {Json} */
export const mapBody = (state) => ({
  ...layoutOf(state),
  layer: state.layer,
  head: state.head,
  ...given({
    combine: state.combine,
    heads: state.combine && !state.rollout && state.heads,
    rollout: state.rollout,
  }),
});

/** The request for the part of that map that is zoomed to. @param {State} state @returns {Json} */
export const zoomedMapBody = (state) => ({
  ...mapBody(state),
  ...given({ rows: state.rows, cols: state.cols }),
});
