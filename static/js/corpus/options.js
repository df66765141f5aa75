// Each experiment's controls, and the fields of its request. A choice that the examples do not allow falls back.

import { checkbox, select } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

const MOST_GROUPS = 64;
const DRAWN_GROUPS = 6;
const NONE = "(none)";

/** @typedef {{controls: unknown, fields: Json}} Options */

/** A select for one field of the state, and its value.
 * @param {CorpusPage} page @param {keyof CorpusState} name @param {string} label @param {[string, string | false][]} all
 * @returns {[unknown, string]} */
function choice({ state, set }, name, label, all) {
  const choices = /** @type {[string, string][]} */ (all.filter(([, title]) => title));
  const [value] = choices.find(([each]) => each === state[name]) ?? choices[0];
  return [
    choices.length > 1 ? select(label, value, choices, (value) => set({ [name]: value })) : nothing,
    value,
  ];
}

/** @param {string[]} names @returns {[string, string][]} */
const named = (names) => [...new Set(names)].map((name) => [name, name]);

/** @param {Api.ExampleSet} read @param {"answer" | "rival" | "corrupted_text"} field */
const has = ({ examples }, field) => examples.some((each) => each[field]);

/** @param {CorpusPage} page @param {Api.ExampleSet} read */
const measure = (page, read) =>
  choice(page, "measure", "Measure", [
    ["logit_difference", has(read, "rival") && "Logit difference"],
    ["log_probability", has(read, "answer") && "Log-probability"],
    ["kl", "KL divergence"],
  ]);

/** By default the first of the user's own columns that has only a few values. @param {CorpusPage} page @param {Api.ExampleSet} read @returns {Options} */
function grouping(page, { columns, examples }) {
  const names = Object.keys(columns).filter((name) => columns[name] > 1 && columns[name] < MOST_GROUPS);
  const few = names.filter((name) => columns[name] <= Math.min(DRAWN_GROUPS, examples.length / 4));
  const [first = NONE] = few.sort((a, b) => columns[a] - columns[b]);
  const [controls, column] = choice(page, "group_by", "Group by", named([first, NONE, ...names]));
  return { controls, fields: { group_by: column === NONE ? [] : [column] } };
}

/** @type {Record<string, (page: CorpusPage, read: Api.ExampleSet) => Options>} */
export const OPTIONS = {
  sweep(page, read) {
    const { state, set, catalogue } = page;
    const [parts, over] = choice(page, "over", "Change each", [
      ["heads", "Head"],
      ["mlps", "Feed-forward layer"],
      ["positions", "Layer and position"],
    ]);
    const [methods, method] = choice(page, "method", "By", [
      ["patch", has(read, "corrupted_text") && "Patching into the contrast"],
      ["mean", "Its mean over the examples"],
      ["zero", "Zero"],
    ]);
    const seq2seq = catalogue.models.find(({ name }) => name === state.model)?.architecture === "seq2seq";
    const [kinds, kind] = choice(page, "kind", "In", [
      ["", "Encoder"],
      ["decoder", seq2seq && "Decoder"],
      ["cross", seq2seq && over === "heads" && "Cross-attention"],
    ]);
    const spans = over === "positions" && !kind && read.spans.length > 0;
    const bySpan = checkbox("Whole spans", state.by_span, (by_span) => set({ by_span }));
    const [[measures, measured], groups] = [measure(page, read), grouping(page, read)];
    return {
      controls: html`${parts}${spans ? bySpan : nothing}${kinds}${methods}${measures}${groups.controls}`,
      fields: {
        ...{ over, method, measure: measured, ...groups.fields },
        ...(kind && { kind }),
        ...(spans && state.by_span && { spans: [...new Set([...read.spans, "last"])] }),
      },
    };
  },
  contributions: grouping,
  heads(page, read) {
    /** @param {string} column */
    const standsInText = (column) =>
      2 * read.examples.filter((each) => each.text?.includes(`${each[column]}`)).length >
      read.examples.length;
    const spans = [...read.spans, ...Object.keys(read.columns).filter(standsInText)];
    const [from, query] = choice(page, "query", "From", named(["last", ...spans]));
    const [to, key] = choice(page, "key", "To", named([...spans, "last"]));
    const groups = grouping(page, read);
    return { controls: html`${from}${to}${groups.controls}`, fields: { query, key, ...groups.fields } };
  },
  circuit(page, read) {
    const [controls, measured] = measure(page, read);
    return { controls, fields: { measure: measured, size: 1000 } };
  },
};
