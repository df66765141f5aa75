// Inside a notebook's frame, requests go up to the widget and on to Python.

import { ApiError, decode } from "headscope/core/api.js";

/** @type {Map<string, (reply: {error?: string, bytes: ArrayBuffer}) => void>} */
const waiting = new Map();
addEventListener("message", ({ source, data }) => source === parent && waiting.get(data.id)?.(data));

/** @param {string} path @param {Json} body */
export async function askKernel(path, body) {
  const id = `${Math.random()}`; // one widget may be shown in several frames
  const reply = new Promise((resolve) => waiting.set(id, resolve));
  parent.postMessage({ id, path, body }, "*");
  const { error, bytes } = await reply;
  waiting.delete(id);
  if (error) throw new ApiError(error, "bad_input");
  return decode(bytes, body.format);
}

export function reportHeight() {
  new ResizeObserver(() => parent.postMessage({ height: document.body.scrollHeight }, "*")).observe(
    document.body,
  );
}
