// A number split among the parts that wrote it, as the bars of a waterfall.

const NEGLIGIBLE = 0.0005;

/** @import {Bar} from "headscope/charts/waterfall.js" */
/** @typedef {{label: string, value: number, layer: number, kind?: Kind, head: number, column: number}} Writer A feed-forward layer has no kind. */

/** Heads and feed-forward layers, the largest part first. @param {Run} run @param {Api.Split} split @returns {Writer[]} */
export function writersOf(run, { stack, heads, mlps }) {
  const own = run.kinds[stack].heads;
  return [
    ...heads.flatMap((row, layer) =>
      row.map((value, column) => ({
        ...{ value, layer, column, head: column < own ? column : column - own },
        kind: column < own ? stack : /** @type {Kind} */ ("cross"),
        label: column < own ? `Head ${layer}.${column}` : `Cross ${layer}.${column - own}`,
      })),
    ),
    ...mlps.map((value, layer) => ({ value, layer, head: -1, column: -1, label: `Feed-forward ${layer}` })),
  ]
    .filter(({ value }) => value !== 0)
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
}

/** The last bar is the sum of the others, and not the model's own number, so that the two can be compared.
 * @param {Run} run @param {Api.Split} split @param {number} named @param {(writer: Writer) => Partial<Bar>} more @returns {Bar[]} */
export function barsOf(run, split, named, more) {
  const writers = writersOf(run, split);
  const others = writers.slice(named);
  /** @param {Writer[]} group @param {string} noun */
  const together = (group, noun) => ({
    label: `${group.length} other ${noun}${noun === "head" && group.length > 1 ? "s" : ""}`,
    value: group.reduce((sum, { value }) => sum + value, 0),
  });
  const rest = [
    together(
      others.filter(({ kind }) => kind),
      "head",
    ),
    together(
      others.filter(({ kind }) => !kind),
      "feed-forward",
    ),
    { label: "Embedding", value: split.embedding },
    { label: "Biases", value: split.biases },
    {
      label: "Remainder",
      value:
        Math.abs(split.remainder) < NEGLIGIBLE * Math.max(1, Math.abs(split.total)) ? 0 : split.remainder,
    },
  ];
  const parts = [
    ...writers
      .slice(0, named)
      .sort((a, b) => b.value - a.value)
      .map((writer) => ({ ...writer, ...more(writer) })),
    ...rest.filter(({ value }) => value).map((bar) => ({ ...bar, faint: true })),
  ];
  return [...parts, { label: "Sum", value: parts.reduce((sum, { value }) => sum + value, 0), whole: true }];
}
