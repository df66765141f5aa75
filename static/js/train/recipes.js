// How a recipe is named, and the comparisons that the page offers ready-made.

export const NETWORKS = {
  transformer: "Transformer",
  additive: "RNN, additive attention",
  dot: "RNN, dot-product attention",
  none: "RNN, no attention",
};

/** @type {{title: string, task: string, both: Partial<Recipe>, change: Partial<Recipe>}[]} */
export const COMPARISONS = [
  { title: "Positions off", task: "reverse", both: {}, change: { positions: "none" } },
  { title: "No residuals", task: "reverse", both: { layers: 2 }, change: { residuals: false } },
  {
    title: "RNN without attention",
    task: "reverse",
    both: { network: "rnn", length: 16, steps: 600 },
    change: { attention: "none" },
  },
];

/** @param {Recipe} recipe */
export const networkOf = ({ network, attention }) => (network === "rnn" ? attention : network);

const TRANSFORMER_ONLY = ["layers", "heads", "positions", "norm", "residuals", "feed_forward"];

/** Whether a setting has any effect on this recipe. @param {Recipe} recipe @param {string} name */
export function applies(recipe, name) {
  if (name === "length") return ["copy", "reverse", "sort"].includes(recipe.task);
  if (name === "scaling") return ["transformer", "dot"].includes(networkOf(recipe));
  return recipe.network === "transformer" || !TRANSFORMER_ONLY.includes(name);
}

/** The settings that differ from the task's own. @param {Recipe} recipe @param {Recipe} usual @returns {Partial<Recipe>} */
export const changesOf = (recipe, usual) =>
  Object.fromEntries(
    Object.entries(recipe).filter(
      ([name, value]) => name !== "text" && value !== usual[/** @type {keyof Recipe} */ (name)],
    ),
  );

/** Such as "Transformer, layers 2, no residuals". @param {Recipe} recipe @param {Recipe} usual */
export function labelOf(recipe, usual) {
  const { network, attention, ...changes } = changesOf(recipe, usual);
  const parts = Object.entries(changes)
    .filter(([name]) => applies(recipe, name))
    .map(([name, value]) => {
      const words = name.replace("_f", "-f").replace("_", " ");
      if (value === true) return words;
      return [false, "none", "off"].includes(/** @type {string} */ (value))
        ? `no ${words}`
        : `${words} ${value}`;
    });
  return [NETWORKS[networkOf(recipe)], ...parts].join(", ");
}
