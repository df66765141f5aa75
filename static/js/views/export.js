// Every format is made from the tab's own description of what it shows.

import { API } from "headscope/core/api.js";
import { inputOf } from "headscope/explorer/state.js";
import { checkbox, menu, row, setOpened } from "headscope/ui/controls.js";
import { copy, save, toPng } from "headscope/ui/files.js";
import { html, nothing } from "lit-html";

/** @param {string} path @param {Json} body */
const curl = (path, body) =>
  `curl ${new URL(`${API}/${path}`, location.href)} -H 'Content-Type: application/json' -d '${JSON.stringify(body).replaceAll("'", "'\\''")}'`;

/** @param {unknown} value @returns {string} */
function literal(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object" || !value) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([name, each]) => `"${name}": ${literal(each)}`)
    .join(", ")}}`;
}

/** @param {Shown} shown @param {Json} input The fields of its body that say what to run. */
function python({ path, body, field }, input) {
  /** @param {[string, unknown][]} fields */
  const keywords = (fields) => fields.map(([name, value]) => `${name}=${literal(value)}`).join(", ");
  const run = Object.entries({ ...input, ...(input.media ? { media: "path/to/the/file" } : {}) });
  const asked = Object.entries(body).filter(([name]) => !(name in input));
  return [
    "import headscope",
    `trace = headscope.run(${keywords(run)})`,
    `result = trace.${path === "attention" ? "map" : path}(${keywords(asked)})`,
    `${field} = result.${field}`,
  ].join("\n");
}

/** @param {Scene} scene @param {Tab} tab */
export function exportMenu(scene, tab) {
  const { state, run, setTransient, transient } = scene;
  const onScreen = tab.shown(scene);
  const unpooled = onScreen?.pooled && transient.opened.unpooled;
  const { size, ...whole } = onScreen?.body ?? {};
  const shown = onScreen && unpooled ? { ...onScreen, body: whole } : onScreen;

  /** @param {string} title @param {() => Promise<unknown>} action @param {string} done */
  const button = (title, action, done) =>
    html`<button @click=${() =>
      action().then(
        () => setTransient({ exportStatus: done }),
        (error) => setTransient({ exportStatus: error.message }),
      )}>${title}</button>`;
  /** @param {string} title @param {() => string} make */
  const text = (title, make) => button(title, () => copy(make()), `${title} copied.`);
  const link = scene.serverless ? nothing : text("Link", () => location.href);

  /** @param {Shown} shown */
  const formats = (shown) => {
    const name = `${run.model.split("/").pop()} ${shown.labels.subject}${run.edits.length ? " edited" : ""}`;
    /** @param {string} title @param {string} extension @param {() => Promise<Blob>} make */
    const file = (title, extension, make) =>
      button(
        title,
        async () =>
          save(await make(), `${(name.toLowerCase().match(/[\p{L}\d.]+/gu) ?? []).join("-")}.${extension}`),
        `Saved as ${title}.`,
      );
    /** @param {string} title @param {string} format */
    const numbers = (title, format) =>
      file(
        title,
        format,
        async () => /** @type {Blob} */ (await scene.send(shown.path, { ...shown.body, format })),
      );
    const unpool = (/** @type {boolean} */ on) => setOpened(scene, "unpooled", on);
    return html`
      ${row("Picture", [file("SVG", "svg", async () => new Blob([await shown.picture()], { type: "image/svg+xml" })), file("PNG", "png", async () => toPng(await shown.picture()))])}
      ${scene.saved ? nothing : row("Numbers", [numbers("CSV", "csv"), numbers(".npy", "npy")])}
      ${scene.serverless ? nothing : row("Copy", [link, text("curl", () => curl(shown.path, shown.body)), text("Python", () => python(shown, inputOf(state)))])}
      ${shown.pooled && !scene.saved ? checkbox("Numbers for every cell, not pooled", Boolean(unpooled), unpool) : nothing}`;
  };
  const empty = html`<p class="muted">This tab has no picture to save yet.</p>${scene.serverless ? nothing : row("Copy", link)}`;
  return menu(
    "Export",
    html`${shown ? formats(shown) : empty}<p class="caption" role="status">${transient.exportStatus}</p>`,
  );
}
