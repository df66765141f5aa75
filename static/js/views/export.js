import { API } from "headscope/core/api.js";
import { subjectOf } from "headscope/explorer/scene.js";
import { frameOf } from "headscope/explorer/state.js";
import { menu, row } from "headscope/ui/controls.js";
import { copy, save, toPng } from "headscope/ui/files.js";
import { html, nothing } from "lit-html";

/** @param {Json} body */
const curl = (body) =>
  `curl ${new URL(`${API}/attention`, location.href)} -H 'Content-Type: application/json' -d '${JSON.stringify(body).replaceAll("'", "'\\''")}'`;

/** @param {unknown} value @returns {string} */
function literal(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object" || !value) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([name, each]) => `"${name}": ${literal(each)}`)
    .join(", ")}}`;
}

/** @param {Json} body */
function python({
  text,
  layer,
  head,
  kind,
  level,
  hide,
  combine,
  heads,
  rollout,
  weighting,
  rows,
  cols,
  ...input
}) {
  /** @param {Json} fields */
  const keywords = (fields) =>
    Object.entries(fields)
      .flatMap(([name, value]) => (value === undefined ? [] : [`, ${name}=${literal(value)}`]))
      .join("");
  if (input.media) input.media = "path/to/the/file";
  const view = { kind, level, hide, combine, heads, rollout, weighting, rows, cols };
  return [
    "import headscope",
    `trace = headscope.run(${literal(text)}${keywords(input)})`,
    `weights = trace.attention(${layer}, ${head}${keywords(view)})`,
  ].join("\n");
}

/** @param {Scene} scene @param {Tab} tab @param {Tab} fallback For a tab with no picture of its own. */
export function exportMenu(scene, tab, fallback) {
  const { state, run, note, passing } = scene;
  const name = `${run.model.split("/").pop()} ${subjectOf(state)}`.toLowerCase().replaceAll(/[^\w.]+/g, "-");
  const picture = async () => (await tab.picture?.(scene)) ?? (await fallback.picture?.(scene)) ?? "";
  const values = async (/** @type {string} */ format) =>
    /** @type {Blob} */ (await scene.send("attention", { ...frameOf(state), format }));

  /** @param {string} title @param {() => Promise<unknown>} action @param {string} done */
  const button = (title, action, done) =>
    html`<button @click=${() =>
      action().then(
        () => note({ copied: done }),
        (error) => note({ copied: error.message }),
      )}>${title}</button>`;
  /** @param {string} title @param {string} extension @param {() => Promise<Blob>} make */
  const file = (title, extension, make) =>
    button(title, async () => save(await make(), `${name}.${extension}`), `Saved as ${title}.`);
  /** @param {string} title @param {() => string} make */
  const text = (title, make) => button(title, () => copy(make()), `${title} copied.`);
  return menu(
    "Export",
    html`
      ${row("Picture", [file("SVG", "svg", async () => new Blob([await picture()], { type: "image/svg+xml" })), file("PNG", "png", async () => toPng(await picture()))])}
      ${scene.saved ? nothing : row("Weights", [file("CSV", "csv", () => values("csv")), file(".npy", "npy", () => values("npy"))])}
      ${scene.serverless ? nothing : row("Copy", [text("Link", () => location.href), text("curl", () => curl(frameOf(state))), text("Python", () => python(frameOf(state)))])}
      <p class="caption" role="status">${passing.copied}</p>`,
  );
}
