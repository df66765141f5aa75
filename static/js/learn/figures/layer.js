// A whole attention layer on numbers that can be typed over. `stage` says which part of it a figure shows.

import { transposed } from "headscope/charts/heatmap.js";
import { whenLoaded } from "headscope/learn/controls.js";
import { brief, computed, editable, product, softmax } from "headscope/learn/matrix.js";
import { checkbox, segmented } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

export const defaults = {
  x: /** @type {Numbers} */ ([]),
  heads: /** @type {Record<string, Numbers>[]} */ ([]),
  w_o: /** @type {Numbers} */ ([]),
  w_c: /** @type {Numbers} */ ([]),
  scaled: true,
  head: 0,
  cell: "",
};

/** @typedef {FigurePage<typeof defaults, {stage: keyof typeof STAGES, words: string[], classes: string[], state: Json}>} Props */
/** @typedef {{inputs(page: Props): unknown, results(page: Props, layer: Api.LayerSteps): Parameters<typeof computed>[1]}} Stage */

const ROLES = /** @type {const} */ (["q", "k", "v"]);

/** @param {Props} page @param {"x" | "w_o" | "w_c"} name @param {string} title @param {import("headscope/learn/matrix.js").Labels} labels */
const input = (page, name, title, labels) =>
  editable(page, title, page.state[name], labels, (values) =>
    page.set({ [name]: values }, { replace: true }),
  );

/** @param {Props} page */
const embeddings = (page) => input(page, "x", "X", { rows: page.options.words });

/** @param {Props} page */
function projections(page) {
  const { heads, head } = page.state;
  return ROLES.map((role) =>
    editable(page, `W_${role.toUpperCase()}`, heads[head][`w_${role}`], { role }, (values) =>
      page.set({ heads: heads.with(head, { ...heads[head], [`w_${role}`]: values }) }, { replace: true }),
    ),
  );
}

/** @param {Props} page @param {HeadSteps} head @param {string} name */
const weightsOf = ({ options: { words } }, { weights, scores }, name) => ({
  name,
  values: weights,
  how: softmax(scores),
  shares: true,
  labels: { rows: words, columns: words },
});

/** @satisfies {Record<string, Stage>} */
const STAGES = {
  project: {
    inputs: (page) => [embeddings(page), projections(page)],
    results: ({ state, options }, { heads }) =>
      ROLES.map((role) => ({
        name: `${role.toUpperCase()} = X W_${role.toUpperCase()}`,
        values: heads[0][role],
        how: product(state.x, state.heads[0][`w_${role}`]),
        labels: { rows: options.words, role },
      })),
  },
  score: {
    inputs: (page) => [
      embeddings(page),
      checkbox("Divide by √dₖ", page.state.scaled, (scaled) => page.set({ scaled })),
    ],
    results(page, { heads: [head] }) {
      const labels = { rows: page.options.words, columns: page.options.words };
      /** @param {number} row @param {number} column */
      const scaling = (row, column) => `${brief(head.dot[row][column])} ÷ ${brief(1 / head.scale)}`;
      return [
        { name: "Q Kᵀ", values: head.dot, how: product(head.q, transposed(head.k)), labels },
        { name: "Scores", values: head.scores, how: scaling, labels },
        weightsOf(page, head, "Weights"),
      ];
    },
  },
  mix: {
    inputs: (page) => [embeddings(page), projections(page)[2]],
    results(page, { heads: [head] }) {
      const [labels, { x, heads }] = [{ rows: page.options.words, role: "v" }, page.state];
      return [
        { name: "Context = weights × V", values: head.context, how: product(head.weights, head.v), labels },
        weightsOf(page, head, "Weights"),
        { name: "V", values: head.v, how: product(x, heads[0].w_v), labels },
      ];
    },
  },
  classify: {
    inputs: (page) => [embeddings(page), input(page, "w_c", "W_C", { columns: page.options.classes })],
    results({ state, options }, { output, ...layer }) {
      const [logits, probabilities] = [layer.logits ?? [], layer.probabilities ?? []];
      const labels = { rows: options.words, columns: options.classes };
      return [
        { name: "Logits = context × W_C", values: logits, how: product(output, state.w_c), labels },
        { name: "Probabilities", values: probabilities, how: softmax(logits), shares: true, labels },
      ];
    },
  },
  heads: {
    inputs(page) {
      const titles = Object.fromEntries(page.state.heads.map((_, head) => [head, `Head ${head}`]));
      const picker = segmented("Head", String(page.state.head), titles, (head) => {
        page.setTransient({ drafts: {} });
        page.set({ head: Number(head) });
      });
      return [html`<div class="full">${picker}</div>`, embeddings(page), projections(page)];
    },
    results: (page, { heads }) =>
      heads.map((head, index) => weightsOf(page, head, `Weights of head ${index}`)),
  },
  join: {
    inputs: (page) =>
      editable(page, "W_O, transposed to fit", transposed(page.state.w_o), {}, (values) =>
        page.set({ w_o: transposed(values) }, { replace: true }),
      ),
    results({ state, options: { words } }, { heads, joined, output }) {
      const size = heads[0].v[0].length;
      /** @param {number} row @param {number} column */
      const mixture = (row, column) => {
        const { weights, v } = heads[Math.floor(column / size)];
        return product(weights, v)(row, column % size);
      };
      const columns = joined[0].map((_, column) => (column % size ? "·" : `h${column / size}`));
      return [
        {
          name: "Contexts, joined",
          values: joined,
          how: mixture,
          labels: { rows: words, columns, role: "v" },
        },
        {
          name: "Output = joined × W_O",
          values: output,
          how: product(joined, state.w_o),
          labels: { rows: words },
        },
      ];
    },
  },
};

/** @param {Props} page */
export function view(page) {
  const { x, heads, scaled, w_o, w_c } = page.state;
  const body = { x, heads, scaled, ...(w_o.length ? { w_o } : {}), ...(w_c.length ? { w_c } : {}) };
  /** @type {Stage} */
  const stage = STAGES[page.options.stage];
  const reset = () => {
    page.setTransient({ drafts: {} });
    page.set({ ...defaults, ...page.options.state });
  };
  const edited = Object.entries(page.options.state).some(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(/** @type {Json} */ (body)[name]),
  );
  return html`<div class="matrices">${stage.inputs(page)}</div>
    ${whenLoaded(
      page,
      /** @type {Answer<Api.LayerSteps>} */ (page.use("worked/layer", body, "layer")),
      (layer) => {
        const { tables, working } = computed(page, stage.results(page, layer));
        return html`<div class="matrices results-of">${tables}</div>${working}`;
      },
    )}
    ${edited ? html`<div><button class="link" @click=${reset}>Restore the numbers</button></div>` : nothing}`;
}
