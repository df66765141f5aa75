export const DEFAULTS = {
  model: "HuggingFaceTB/SmolLM2-135M-Instruct",
  text: "",
  question: "",
  answer: "",
  chat: false,
  truncate: false,
  unit: "sentence",
  fact: -1,
  layer: -1,
  head: -1,
  tab: "look",
  paint: "attention", // as in links from release 0.1.0, which have no such field

  // The slow measurements run only once they are asked for.
  measuring: "",
  places: 5,
  shuffles: 3,
  instructions: "",
  facts: "",
  document_tokens: 2000,
  top_k: 3,
};

/** An example opens on what its answer rests on. @param {LongExample} example */
export const stateForExample = ({ title, ...example }) => ({ ...example, paint: "why" });

/** @param {LongState} state @returns {Json} */
export const questionOf = ({ model, text, question, answer, chat, truncate, unit }) => ({
  ...{ model, text, question, chat, truncate, unit },
  ...(answer ? { answer } : {}),
});

/** The request that asks which passages a reading's answer rests on. @param {LongScene} scene @returns {Json} */
export const whyOf = ({ reading, state }) => ({ ...reading.input, ...reading.case, unit: state.unit });

/** Whether the document is coloured by attribution. A single head always shows its attention. @param {LongState} state */
export const paintsWhy = ({ paint, layer, tab }) => paint === "why" && layer < 0 && tab === "look";
