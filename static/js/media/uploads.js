// The server keeps an upload only in memory, so the page keeps it too and sends it again when asked.

import { ApiError, call, post } from "headscope/core/api.js";
import { bytes } from "headscope/ui/format.js";

const MAX_BYTES = 32_000_000;

/** @type {Map<unknown, Blob>} */
const sent = new Map();

/** @param {Blob} file @returns {Promise<string>} Its id. */
export async function upload(file) {
  if (file.size > MAX_BYTES)
    throw new Error(`The file has ${bytes(file.size)}; the limit is ${bytes(MAX_BYTES)}.`);
  const { media } = await (await call("media", { method: "POST", body: file })).json();
  sent.set(media, file);
  return media;
}

/** @type {typeof post} */
export async function postWithUploads(path, body, options) {
  try {
    return await post(path, body, options);
  } catch (error) {
    const file = sent.get(body.media);
    if (!(file && error instanceof ApiError && error.code === "unknown_media")) throw error;
    await upload(file);
    return post(path, body, options);
  }
}
