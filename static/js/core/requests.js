// Views ask for data while they render. An answer is filed under its request, so a slow reply can never
// stand in for a newer one, and a request that no view asks for any more is cancelled.

import { ApiError, post } from "headscope/core/api.js";

const CACHE_SIZE = 48;
const REDRAW_MS = 100; // drawing every generated token would take the processor from the model

/** @typedef {Answer<unknown> & {abort: AbortController}} Entry */

export class Requests {
  /** @type {Map<string, Entry>} Least recently used first. */
  #entries = new Map();
  /** @type {Set<Entry>} */
  #used = new Set();
  /** @type {Map<string, {keepWhile: unknown, value: unknown}>} */
  #shown = new Map();
  #changed;
  #send;

  /** @param {() => void} changed @param {typeof post} [send] */
  constructor(changed, send = post) {
    this.#changed = changed;
    this.#send = send;
  }

  /**
   * @template T
   * @param {string} path
   * @param {Json} body
   * @param {unknown} [keepWhile] While this stays the same, the path's last value is kept until the next comes.
   * @returns {Answer<T>}
   */
  use = (path, body, keepWhile) => {
    const key = `${path} ${JSON.stringify(body)}`;
    const entry = this.#entries.get(key) ?? this.#start(path, body);
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    this.#used.add(entry);
    let { value } = entry;
    if (keepWhile !== undefined) {
      if (value) this.#shown.set(path, { keepWhile, value });
      else if (entry.pending && this.#shown.get(path)?.keepWhile === keepWhile)
        value = this.#shown.get(path)?.value;
    }
    return { ...entry, value: /** @type {T | undefined} */ (value) };
  };

  /** Call after each render. @returns {Answer<unknown>[]} What that render is still waiting for. */
  settle() {
    let surplus = this.#entries.size - CACHE_SIZE;
    for (const [key, entry] of this.#entries) {
      if (!this.#used.has(entry) && (surplus-- > 0 || !entry.value)) {
        entry.abort.abort();
        this.#entries.delete(key);
      }
    }
    const waiting = [...this.#used].filter((entry) => entry.pending);
    this.#used.clear();
    return waiting;
  }

  /** Forget the failures, so that the next render asks again. */
  retry = () => {
    for (const [key, entry] of this.#entries) if (entry.error) this.#entries.delete(key);
    this.#changed();
  };

  /** @param {string} path @param {Json} body */
  #start(path, body) {
    /** @type {Entry} */
    const entry = { pending: true, partials: [], abort: new AbortController() };
    let timer = 0;
    /** @param {Progress} progress */
    const onProgress = (progress) => {
      if (progress.partial) entry.partials = [...entry.partials, progress.partial];
      else if (progress.restarted) entry.partials = [];
      entry.progress = progress;
      timer ||= setTimeout(() => {
        timer = 0;
        this.#changed();
      }, REDRAW_MS);
    };
    this.#send(path, body, { signal: entry.abort.signal, onProgress })
      .then((value) => Object.assign(entry, { value }))
      .catch((error) =>
        Object.assign(entry, { error: error instanceof ApiError ? error : new ApiError(`${error}`) }),
      )
      .then(() => {
        clearTimeout(timer);
        entry.pending = false;
        if (!entry.abort.signal.aborted) this.#changed();
      });
    return entry;
  }
}
