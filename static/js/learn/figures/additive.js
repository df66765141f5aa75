import { choices, whenLoaded } from "headscope/learn/controls.js";
import { brief, computed, editable, factor, product, softmax } from "headscope/learn/matrix.js";
import { html } from "lit-html";

/** @type {Numbers} */
const none = [];
export const defaults = { q: none, k: none, w_q: none, w_k: none, w: none, cell: "" };

/** @typedef {FigurePage<typeof defaults, {stage: "hidden" | "weights", words: string[], choices?: Choices}>} Props */

/** @param {Props} page */
export function view(page) {
  const { q, k, w_q, w_k, w } = page.state;
  const rows = page.options.words;
  /** @param {"q" | "k" | "w_q" | "w_k" | "w"} name @param {string} title */
  const input = (name, title, labels = {}) =>
    editable(page, title, page.state[name], labels, (values) =>
      page.set({ [name]: values }, { replace: true }),
    );
  const inputs =
    page.options.stage === "hidden"
      ? [
          input("q", "Queries", { rows, role: "q" }),
          input("w_q", "W_q", { role: "q" }),
          input("k", "Keys", { rows, role: "k" }),
          input("w_k", "W_k", { role: "k" }),
        ]
      : input("w", "w");
  /** @type {Answer<Api.WorkedAdditive>} */
  const answer = page.use("worked/additive", { q, k, w_q, w_k, w: w[0] }, `${q[0].length} ${k[0].length}`);
  return html`${page.options.choices && html`<div class="toolbar">${choices(page)}</div>`}<div class="matrices">${inputs}</div>
    ${whenLoaded(page, answer, (steps) => {
      const { tables, working } = computed(page, results(page, steps));
      return html`<div class="matrices results-of">${tables}</div>${working}`;
    })}`;
}

/** @param {Props} page @param {Api.WorkedAdditive} steps @returns {Parameters<typeof computed>[1]} */
function results(
  { state, options: { stage, words: rows } },
  { projected_q, projected_k, hidden, scores, weights, context },
) {
  const pairs = rows.flatMap((query) => rows.map((key) => `${query} → ${key}`));
  /** @param {number} pair @param {number} column */
  const tanh = (pair, column) =>
    `tanh(${brief(projected_q[Math.floor(pair / rows.length)][column])} + ${factor(projected_k[pair % rows.length][column])})`;
  /** @param {number} query @param {number} key */
  const score = (query, key) =>
    product(
      state.w,
      hidden[query * rows.length + key].map((value) => [value]),
    )(0, 0);
  const square = { rows, columns: rows };
  return stage === "hidden"
    ? [
        { name: "q W_q", values: projected_q, how: product(state.q, state.w_q), labels: { rows, role: "q" } },
        { name: "k W_k", values: projected_k, how: product(state.k, state.w_k), labels: { rows, role: "k" } },
        { name: "tanh of their sum", values: hidden, how: tanh, labels: { rows: pairs } },
      ]
    : [
        { name: "Scores", values: scores, how: score, labels: square },
        { name: "Weights", values: weights, how: softmax(scores), shares: true, labels: square },
        { name: "Context", values: context, how: product(weights, state.k), labels: { rows, role: "v" } },
      ];
}
