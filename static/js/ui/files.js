import { setDrafts } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { bytes } from "headscope/ui/format.js";
import { html } from "lit-html";

/** @param {Blob} blob @param {string} name */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** At three times its size, which is print resolution for a figure of about 720 pixels. @param {string} svg */
export async function toPng(svg) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const scale = Math.min(3, 8192 / Math.max(image.width, image.height)); // browsers limit a canvas's size
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

/** @param {string} text */
export async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A classroom's server is plain http, where browsers withhold the clipboard API.
  const box = document.body.appendChild(Object.assign(document.createElement("textarea"), { value: text }));
  box.select();
  document.execCommand("copy");
  box.remove();
}

/** @param {File} file @param {number} most Bytes. @param {string} otherwise */
function checkSize(file, most, otherwise) {
  if (file.size > most) throw new Error(`${file.name} is larger than ${bytes(most)}. ${otherwise}`);
}

/** In base64. @param {File} file @param {number} most Bytes. @param {string} otherwise */
export async function readBytes(file, most, otherwise) {
  checkSize(file, most, otherwise);
  return btoa(
    Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""),
  );
}

/** @param {File} file @param {number} most Bytes. */
export async function readText(file, most, otherwise = "Open a part of it.") {
  checkSize(file, most, otherwise);
  const advice = `${file.name} is not plain UTF-8 text. Save it as that, or paste its text.`;
  const data = await file.arrayBuffer();
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(data);
    if (!text.includes("\0")) return text;
  } catch {}
  throw new Error(advice);
}

/** A button that asks for a file. @param {string} label @param {string} accept @param {(file: File) => void} open */
export function fileButton(label, accept, open) {
  const choose = () => {
    const input = Object.assign(document.createElement("input"), { type: "file", accept });
    input.onchange = () => input.files?.[0] && open(input.files[0]);
    input.click();
  };
  return html`<button type="button" @click=${choose}>${label}</button>`;
}

/** A handler for a file that could not be opened. @param {Pick<Page<never>, "transient" | "setTransient">} page */
export const showFileError = (page) => (/** @type {Error} */ error) =>
  setDrafts(page, { fileError: error.message });

/** Shows that error until the drafts are submitted. @param {Pick<Page<never>, "transient">} page */
export const fileProblem = ({ transient: { drafts } }) =>
  problem(drafts.fileError ? new Error(drafts.fileError) : undefined);
