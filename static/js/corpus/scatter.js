// Heads as points over two roles, and the chosen head's strongest examples.

import { axis, frame } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { exampleLink } from "headscope/corpus/links.js";
import { notices } from "headscope/corpus/notices.js";
import { headList, select } from "headscope/ui/controls.js";
import { caption } from "headscope/ui/feedback.js";
import { save } from "headscope/ui/files.js";
import { plural, ranked } from "headscope/ui/format.js";
import { formatOf, isShare, ROLES } from "headscope/ui/roles.js";
import { colorscale } from "headscope/ui/theme.js";
import { html } from "lit-html";

const figure = memo(
  /** @param {Scan} scan @param {string} x @param {string} y @param {string} chosen @returns {Draw} */
  ({ roles }, x, y, chosen) =>
    (width, theme) => {
      const heads = ranked(roles[y].scores);
      const named = [...heads.slice(0, 3), ...ranked(roles[x].scores).slice(0, 3)].map(
        ({ layer, head }) => `${layer}.${head}`,
      );
      const names = heads.map(({ layer, head }) => `${layer}.${head}`);
      const [across, up] = [x, y].map((role) => (isShare(role) ? ".2~%" : ".2~f"));
      const points = {
        mode: "markers+text",
        x: heads.map(({ layer, head }) => roles[x].scores[layer][head]),
        y: heads.map(({ score }) => score),
        customdata: heads.map(({ layer, head }) => [layer, head]),
        text: names.map((name) => (name === chosen || named.includes(name) ? name : "")),
        textposition: "top center",
        cliponaxis: false,
        marker: {
          size: names.map((name) => (name === chosen ? 14 : 9)),
          color: heads.map(({ layer }) => layer),
          colorscale: colorscale(theme.ramp.slice(1)),
          line: {
            width: names.map((name) => (name === chosen ? 2.5 : 0.5)),
            color: names.map((name) => (name === chosen ? theme.q : theme.paper)),
          },
          opacity: 0.9,
          showscale: width > 480,
          colorbar: { title: { text: "Layer", side: "right" }, thickness: 8, len: 0.5, outlinewidth: 0 },
        },
        hovertemplate: `Head %{customdata[0]}.%{customdata[1]}: %{x:${across}}, %{y:${up}}<extra></extra>`,
      };
      const axes = {
        xaxis: axis(theme, ROLES[x].title, { tickformat: across }),
        yaxis: axis(theme, ROLES[y].title, { tickformat: up }),
      };
      return {
        data: [points],
        layout: {
          ...frame(theme),
          ...axes,
          height: Math.min(480, width),
          margin: { l: 56, r: 16, t: 24, b: 46 },
        },
      };
    },
);

/** @param {Page<CorpusState>} page @param {Scan} scan */
export function scanView({ state, set, theme }, scan) {
  const measured = Object.keys(ROLES).filter((role) => role in scan.roles);
  const [x, y] = [state.x, state.y].map((role) => (measured.includes(role) ? role : "self"));
  const strongest = ranked(scan.roles[y].scores);
  const chosen = scan.roles[y].scores[state.layer]?.[state.head] === undefined ? strongest[0] : state;
  const { layer, head } = chosen;
  /** @type {[string, string][]} */
  const choices = measured.map((role) => [role, ROLES[role].title]);
  const download = () => save(new Blob([JSON.stringify(scan)], { type: "application/json" }), "scan.json");

  /** @param {string} role */
  const examples = (role) =>
    html`<h3 class="tag">${ROLES[role].title}: ${formatOf(role)(scan.roles[role].scores[layer][head])} over ${plural(scan.roles[role].rows, "text")}</h3>
      <ol class="examples">${scan.roles[role].examples[layer][head].map(([line, score]) => {
        const view = { model: scan.model, truncate: true, kind: scan.kind, layer, head, role };
        return html`<li>${exampleLink({ text: scan.texts[line] }, view)}<span>${formatOf(role)(score)}</span></li>`;
      })}</ol>`;
  return html`<section class="card" aria-label="Heads by role">
      <div class="toolbar">
        ${select("Across", x, choices, (x) => set({ x }))}${select("Up", y, choices, (y) => set({ y }))}
        <span class="spacer"></span><button @click=${download}>Save scan</button>
      </div>
      <plot-figure role="img" aria-label="Every head, by two roles" .draw=${figure(scan, x, y, `${layer}.${head}`)} .theme=${theme}
        @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => set({ layer: detail.customdata?.[0], head: detail.customdata?.[1] })}></plot-figure>
      ${caption([`${plural(scan.rows, "text")} in ${scan.model}.`, `Across: ${ROLES[x].meaning}`, `Up: ${ROLES[y].meaning}`])}
      ${notices(scan.skipped, "skipped")}${notices(scan.cut, "cut")}
    </section>
    <section class="card findings" aria-label="Examples">
      <h2>Head ${layer}.${head} at its strongest</h2>
      ${headList(strongest.slice(0, 5), formatOf(y), chosen, set)}
      ${[...new Set([y, x])].map(examples)}
      ${caption(["Each example opens in the explorer."])}
    </section>`;
}
