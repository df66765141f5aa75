import { computedAhead, PUBLISHED } from "headscope/core/published.js";

const NDJSON = "application/x-ndjson";
const RETRIES = 8;

export const API = `${document.documentElement.dataset.root ?? ""}/api/v1`;

export class ApiError extends Error {
  /** @param {string} detail @param {string} [code] */
  constructor(detail, code = "error") {
    super(detail);
    this.code = code;
  }
}

/** @typedef {{signal?: AbortSignal, onProgress?: (progress: Progress) => void}} Options */

/**
 * Calls the REST API. A busy or restarting server is asked again for a while.
 * @param {string} path
 * @param {Json} body
 * @param {Options} [options]
 * @returns {Promise<unknown>} JSON; a Blob for a file; or, for safetensors, the fields with tensors among them.
 */
export async function post(path, body, options = {}) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await send(path, body, options);
    } catch (cause) {
      if (options.signal?.aborted) throw cause;
      const error = cause instanceof ApiError ? cause : unreachable();
      if (attempt === RETRIES || !["busy", "unreachable"].includes(error.code)) throw error;
      const stage = error.code === "busy" ? "The server is busy; waiting" : "Reconnecting to the server";
      options.onProgress?.({ stage, done: 0, total: 0, restarted: true });
      await new Promise((resolve) => setTimeout(resolve, attempt * (200 + 200 * Math.random())));
    }
  }
}

const unreachable = () =>
  new ApiError(
    "The Headscope server cannot be reached. Check that it is running, then try again.",
    "unreachable",
  );

/** Any call of the API. Whatever goes wrong is thrown as an ApiError. @param {string} path @param {RequestInit} [options] */
export async function call(path, options) {
  const asking = PUBLISHED ? computedAhead(path, options) : fetch(`${API}/${path}`, options);
  const response = await asking.catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (!problem.detail && response.status > 501) throw unreachable();
  throw new ApiError(problem.detail ?? `The server failed with status ${response.status}.`, problem.code);
}

/** @param {string} path @param {Json} body @param {Options} options */
async function send(path, body, { signal, onProgress }) {
  const response = await call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: body.format ? "*/*" : NDJSON },
    body: JSON.stringify(body),
    signal,
  });
  if (body.format) return decode(await response.arrayBuffer(), body.format);
  for await (const { progress, result, error } of lines(response)) {
    if (error) throw new ApiError(error.detail, error.code);
    if (!progress) return result;
    onProgress?.(progress);
  }
  throw unreachable();
}

/** @param {Response} response */
export async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const [first, ...others] = read.value.split("\n");
    const whole = [rest + first, ...others];
    rest = whole.pop() ?? "";
    yield* whole.map((line) => JSON.parse(line));
  }
}

/** @param {ArrayBuffer} buffer @param {unknown} format */
export function decode(buffer, format) {
  if (format === "safetensors") return unpack(buffer);
  return format ? new Blob([buffer]) : JSON.parse(new TextDecoder().decode(buffer));
}

/** @param {ArrayBuffer} buffer A safetensors file: the header's length, the header, then the tensors. */
function unpack(buffer) {
  const start = 8 + new DataView(buffer).getUint32(0, true);
  const { __metadata__, ...tensors } = JSON.parse(new TextDecoder().decode(buffer.slice(8, start)));
  const fields = JSON.parse(__metadata__.json);
  for (const [name, { dtype, shape, data_offsets }] of Object.entries(tensors)) {
    const bytes = buffer.slice(start + data_offsets[0], start + data_offsets[1]);
    const data =
      dtype === "I64"
        ? Float64Array.from(new BigInt64Array(bytes), Number)
        : new (dtype === "F32" ? Float32Array : dtype === "I16" ? Int16Array : Uint8Array)(bytes);
    fields[name] = { shape, data };
  }
  return fields;
}
