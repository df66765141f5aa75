// Results as files. The server checks and draws them, so that they are the same as from Python.

import { call } from "headscope/core/api.js";
import { checkbox, menu, row, setDrafts, setOpened } from "headscope/ui/controls.js";
import { fileButton, save, showFileError } from "headscope/ui/files.js";
import { html, nothing } from "lit-html";

/** @param {BodyInit} body @param {Record<string, string>} options */
const exported = (body, options) =>
  call(`examples/export?${new URLSearchParams(options)}`, {
    method: "POST",
    headers: { "Content-Type": "application/octet-stream" },
    body,
  });

/** @param {CorpusPage} page */
export function openButton(page) {
  const { state, set } = page;
  /** @param {File} file */
  async function open(file) {
    /** @type {Experiment[]} */
    const results = [await (await exported(file, {})).json()].flat();
    const opened = Object.fromEntries(results.map((result) => [result.experiment, { result }]));
    setDrafts(page, { fileError: "" });
    set({
      finished: { ...state.finished, ...opened },
      tab: results[0].experiment,
      cell: [],
      group: -1,
      node: "",
    });
  }
  return fileButton("Open a result…", ".json", (file) => open(file).catch(showFileError(page)));
}

/** @param {CorpusPage} page @param {Experiment} result */
export function exportMenu(page, result) {
  const { state, setTransient, transient } = page;
  const all = Object.values(state.finished).map((each) => each.result);
  const together = all.length > 1 && Boolean(transient.opened.panels);
  /** @param {string} title @param {string} format @param {string} [table] */
  const file = (title, format, table) => {
    const several = together && !table;
    const name = [result.model.split("/").pop(), several ? "experiments" : result.experiment, table];
    const options = { format, size: `${state.size}`, ...(table && { table }) };
    const make = async () => {
      setTransient({ exportStatus: "Drawing…" });
      const made = await exported(JSON.stringify(several ? all : result), options);
      save(await made.blob(), `${name.filter(Boolean).join("-")}.${format}`);
      setTransient({ exportStatus: `Saved as ${format.toUpperCase()}.` });
    };
    return html`<button @click=${() => make().catch((error) => setTransient({ exportStatus: error.message }))}>${title}</button>`;
  };
  const tables = result.experiment === "circuit" ? ["Edges", "Nodes", "Sizes"] : ["Means", "Examples"];
  const choose = (/** @type {boolean} */ panels) => setOpened(page, "panels", panels);
  return menu(
    "Export",
    html`${row(
      "Figure",
      ["SVG", "PNG", "PDF"].map((title) => file(title, title.toLowerCase())),
    )}
      ${row(
        "CSV",
        tables.map((title) => file(title, "csv", title.toLowerCase())),
      )}
      ${row("To open again", file("JSON", "json"))}
      ${all.length > 1 ? checkbox(`All ${all.length} results, as panels`, together, choose) : nothing}
      <p class="caption" role="status">${transient.exportStatus}</p>`,
  );
}
