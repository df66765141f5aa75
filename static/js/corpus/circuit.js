// A circuit at a chosen size, how much of the behaviour it keeps, and one node's edges.

import { onPage } from "headscope/charts/drawing.js";
import { axis, frame } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { graph, titleOf } from "headscope/corpus/graph.js";
import { exampleLink } from "headscope/corpus/links.js";
import { notices } from "headscope/corpus/notices.js";
import { exportMenu } from "headscope/corpus/saving.js";
import { inputOf } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { count, shorten, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const LISTED = 12;
const INPUTS = { q: "query", k: "key", v: "value" };
const LEGEND = html`<ul class="legend">
  ${Object.entries(INPUTS).map(([input, name]) => html`<li><i class=${input}></i>into a ${name}</li>`)}
  <li><i></i>into an MLP or the logits</li><li><i style="border-top-style: dashed"></i>works against the answer</li>
</ul>`;

const faithfulness = memo(
  /** @param {Api.Circuit} circuit @param {number} size @returns {Draw} */
  ({ stages, unit }, size) =>
    (_width, theme) => {
      const x = stages.map((stage) => stage.size);
      const [mean, low, high] = /** @type {const} */ (["mean", "low", "high"]).map((name) =>
        stages.map(({ kept }) => kept?.[name]),
      );
      const band = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
      return {
        data: [
          { ...band, y: low },
          { ...band, y: high, fill: "tonexty", fillcolor: `${theme.accent}2b` },
          {
            ...{
              x,
              y: mean,
              mode: "lines+markers",
              line: { color: theme.accent, width: 2.2 },
              cliponaxis: false,
            },
            marker: { size: x.map((each) => (each === size ? 13 : 6)), opacity: 1, line: { width: 0 } },
            hovertemplate: `%{x} ${unit}: <b>%{y:.0%}</b><extra></extra>`,
          },
        ],
        layout: {
          ...frame(theme),
          ...{ height: 230, margin: { l: 52, r: 12, t: 12, b: 42 } },
          shapes: [
            {
              type: "line",
              xref: "paper",
              x0: 0,
              x1: 1,
              y0: 1,
              y1: 1,
              line: { color: theme.muted, dash: "dot", width: 1 },
            },
          ],
          xaxis: axis(theme, unit === "edges" ? "Edges in the circuit" : "Heads in the circuit", {
            type: "log",
            tickvals: x,
            tickformat: "d",
          }),
          yaxis: axis(theme, "Behaviour kept", { tickformat: ".0%", rangemode: "tozero" }),
        },
      };
    },
);

/** @param {CorpusPage} page @param {Api.Circuit} circuit */
export function circuitView(page, circuit) {
  const { state, set, theme } = page;
  const { stages, unit } = circuit;
  const stage = stages.findLast(({ size }) => size <= state.size) ?? stages[0];
  const node = circuit.nodes.find(({ name }) => name === state.node && name in stage.places);
  const amount = `${count(stage.size)} ${unit}`;
  /** @param {Event} event */
  const resize = (event) => set({ size: stages[Number(inputOf(event).value)].size });
  /** @param {string} node */
  const choose = (node) => set({ node });
  return html`<section class="card circuit" aria-label="Circuit">
      <div class="toolbar">
        <label class="inline sizing"><span>${amount}</span>
          <input type="range" aria-label="Size" aria-valuetext=${amount} min="0" max=${stages.length - 1} .value=${`${stages.indexOf(stage)}`} @input=${resize} />
        </label>
        <span class="spacer"></span>${exportMenu(page, circuit)}
      </div>
      <p class="lead">${stage.summary}</p>
      ${onPage(graph(circuit, stage, node?.name ?? "", choose), theme, "The circuit")}
      ${unit === "edges" ? LEGEND : nothing}
      ${caption([`${circuit.labels.title}.`, ...circuit.labels.notes, `The pictures are each head's attention on “${shorten(circuit.example.text ?? "", 120)}”.`])}
      ${notices(circuit.skipped, "left out")}
    </section>
    <section class="card findings" aria-label="Its test and its parts">
      ${
        stage.kept
          ? html`<h2>How much it keeps, on held-out examples</h2>
            <plot-figure class="faithfulness" role="img" aria-label="Behaviour kept against size" .draw=${faithfulness(circuit, stage.size)} .theme=${theme}
              @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => set({ size: detail.x })}></plot-figure>`
          : nothing
      }
      ${edgeList(circuit, stage, node, choose)}
    </section>`;
}

/** @param {Api.Circuit} circuit @param {Api.Subcircuit} stage @param {Api.Node | undefined} node @param {(node: string) => void} choose */
function edgeList(circuit, stage, node, choose) {
  const edges = circuit.edges
    .slice(0, stage.size)
    .filter(({ source, target }) => !node || [source, target].includes(node.name));
  /** @param {string} name */
  const end = (name) => html`<button class="link" @click=${() => choose(name)}>${titleOf(name)}</button>`;
  const [kind, layer, head] = node?.head ?? [];
  const view = { model: circuit.model, ...circuit.input, kind, layer, head };
  return html`<h3 class="tag">${node ? `${node.head ? "Head " : ""}${titleOf(node.name)}${node.role ? `: ${node.role}` : ""}` : `The strongest ${circuit.unit}`}</h3>
    <ol class="edge-list">${edges.slice(0, LISTED).map(
      ({ source, target, input, score }) =>
        html`<li><span>${end(source)} ${target ? html`→ ${end(target)}` : nothing} <span class=${input ?? ""}>${input && INPUTS[input]}</span></span>
          <span class="muted">${signed(score, 3)}</span></li>`,
    )}</ol>
    <p class="caption">${node?.head ? exampleLink(circuit.example, view, "Open this head in the explorer") : node ? "" : "Pick a node to follow its edges."}
      ${node ? html`<button class="link" @click=${() => choose("")}>Show all</button>` : nothing}</p>`;
}
