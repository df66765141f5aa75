// A grid of means, its strongest cells with their intervals, and the examples behind one cell.

import { heatmap, labelled, outline } from "headscope/charts/heatmap.js";
import { axis, frame, plain } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { exampleLink } from "headscope/corpus/links.js";
import { notices } from "headscope/corpus/notices.js";
import { exportMenu } from "headscope/corpus/saving.js";
import { select } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { count, largest, percent, plural, shorten, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const STRONGEST = 10;
const SERIES = ["", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]; // after the accent; safe for all colour vision

/** @param {Labels} labels @param {number[]} cell */
function nameOf({ columns, column_title }, [layer, column]) {
  const label = columns[column];
  if (column_title === "Position") return `${label}, layer ${layer}`;
  return /^\d+$/.test(label) ? `${layer}.${label}` : `${label} ${layer}`;
}

const strongest = memo((/** @type {{mean: (number | null)[][]}} */ { mean }) =>
  mean
    .flatMap((row, layer) => row.flatMap((value, column) => (value === null ? [] : [[layer, column]])))
    .sort((a, b) => Math.abs(mean[b[0]][b[1]] ?? 0) - Math.abs(mean[a[0]][a[1]] ?? 0))
    .slice(0, STRONGEST),
);

const grid = memo(
  /** @param {MeansResult} result @param {MeansResult | Api.Group} means */
  (result, means) =>
    heatmap({
      ...labelled(result.labels, means.mean),
      // One scale for all groups, so that they can be compared by eye.
      top: largest([result, ...result.groups].flatMap(({ mean }) => mean.flat())) || 1,
      ...{ diverging: result.experiment !== "heads", numbers: result.experiment !== "heads", most: 500 },
      scaleTitle: "Mean",
      hover: "Layer %{y}, %{x}: <b>%{z:.3f}</b>",
    }),
);

const intervals = memo(
  /** @param {MeansResult} result @param {Api.Group | undefined} group @returns {Draw} */
  (result, group) => (_width, theme) => {
    const cells = strongest(group ?? result);
    const apart = !group && result.groups.length > 1 && result.groups.length <= SERIES.length;
    const series = apart ? result.groups : [group ?? result];
    const data = series.map((means, index) => {
      const [mean, low, high] = [means.mean, means.low, means.high].map((all) =>
        cells.map(([a, b]) => all[a][b]),
      );
      /** @param {(number | null)[]} ends */
      const reach = (ends) => ends.map((end, at) => Math.abs((end ?? mean[at] ?? 0) - (mean[at] ?? 0)));
      const color = SERIES[index] || theme.accent;
      return {
        ...{ mode: "markers", x: mean, customdata: cells, marker: { color, size: 7 }, cliponaxis: false },
        name: "value" in means ? plain(shorten(means.value, 24)) : "",
        y: cells.map((_, at) => at + 0.5 * ((index + 0.5) / series.length - 0.5)),
        error_x: { array: reach(high), arrayminus: reach(low), color, width: 0, thickness: 1.8 },
        hovertemplate: "<b>%{x:.3f}</b><extra></extra>",
      };
    });
    const names = cells.map((cell) => plain(shorten(nameOf(result.labels, cell), 24)));
    return {
      data,
      layout: {
        ...frame(theme),
        height: 90 + cells.length * (16 + 7 * series.length),
        margin: { l: 48, r: 12, t: apart ? 30 : 8, b: 42 },
        showlegend: apart,
        legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", font: { size: 11 } },
        xaxis: axis(theme, shorten(result.quantity, 52), { rangemode: "tozero" }),
        yaxis: axis(theme, "", {
          ...{ tickvals: names.map((_, at) => at), ticktext: names, tickfont: { color: theme.ink } },
          ...{ range: [cells.length - 0.5, -0.5], zeroline: false, showgrid: false, automargin: true },
          ticklabelstandoff: 6,
        }),
      },
    };
  },
);

/** The explorer's view of the same experiment on one example. @param {MeansResult} result @param {Api.Sample} sample @param {number[]} cell */
function viewOf(
  result,
  { example: { answer, rival, corrupted_text }, tokens: [query, key] },
  [layer, column],
) {
  const label = result.labels.columns[column];
  const head = result.labels.column_title === "Position" ? 0 : Number(label.replace("cross ", "")) || 0;
  const kind = label.startsWith("cross ") ? "cross" : result.kind;
  const state = { model: result.model, ...result.input, kind, layer, head, query, key };
  if (result.experiment === "contributions")
    return { ...state, tab: "model", part: "answer", why_answer: answer, why_rival: rival };
  if (result.experiment === "heads" || result.measure !== "logit_difference") return state;
  const over = { Head: "heads", Part: "mlps" }[result.labels.column_title] ?? "positions";
  return { ...state, tab: "test", over, method: result.method, answer, rival, corrupted_text };
}

/** @param {CorpusPage} page @param {MeansResult} result */
export function meansView(page, result) {
  const { state, set, theme } = page;
  const group = result.groups[state.group];
  const means = group ?? result;
  const picked = typeof means.mean[state.cell[0]]?.[state.cell[1]] === "number";
  const cell = picked ? state.cell : (strongest(means)[0] ?? [0, 0]);
  const [layer, column] = cell;
  const format = result.experiment === "heads" ? percent : signed;
  const [mean, low, high] = [means.mean, means.low, means.high].map((all) => all[layer][column]);
  const samples = result.samples
    .filter(({ example }) => !group || `${example[group.column] ?? "(empty)"}` === group.value)
    .flatMap((sample) =>
      sample.values[layer][column] === null ? [] : [{ sample, value: Number(sample.values[layer][column]) }],
    )
    .sort((a, b) => Math.sign(mean || 1) * (b.value - a.value));
  /** @type {[number, string][]} */
  const groups = result.groups.map(({ column, value, examples }, at) => [
    at,
    `${shorten(`${column}: ${value}`, 40)} (${examples})`,
  ]);
  /** @param {CustomEvent<PlotPoint>} event */
  const pick = ({ detail: { x, y, customdata } }) => set({ cell: customdata ?? [y, x] });
  return html`<section class="card" aria-label="Means">
      <div class="toolbar"><h2>${result.quantity}</h2><span class="spacer"></span>
        ${groups.length ? select("Show", state.group, [[-1, `All ${count(result.examples)}`], ...groups], (group) => set({ group })) : nothing}
        ${exportMenu(page, result)}
      </div>
      <plot-figure class="means" role="img" aria-label=${result.quantity} .draw=${grid(result, means)} .theme=${theme}
        .shapes=${[outline([column, column], [layer, layer], theme.ink)]} @pick=${pick}></plot-figure>
      ${caption([`In ${result.model}.`, ...result.labels.notes, "Pick a cell to see its examples."])}
      ${notices(result.skipped, "left out")}
    </section>
    <section class="card findings" aria-label="The strongest">
      <h2>The strongest, with 95% intervals</h2>
      <plot-figure class="intervals" role="img" aria-label="The strongest means" .draw=${intervals(result, group)} .theme=${theme} @pick=${pick}></plot-figure>
      <h3 class="tag">${nameOf(result.labels, cell)}: ${format(mean ?? 0)}
        <span class="muted">${low === null || high === null ? "" : `(${format(low)} to ${format(high)})`} over ${plural(means.examples, "example")}</span></h3>
      <ol class="examples scroll" tabindex="0">${samples.map(
        ({ sample, value }) =>
          html`<li>${exampleLink(sample.example, viewOf(result, sample, cell))}<span>${format(value)}</span></li>`,
      )}</ol>
      ${caption([result.samples.length < result.examples && `These are from the first ${count(result.samples.length)} examples.`, "Each example opens in the explorer."])}
    </section>`;
}
