import { stored } from "headscope/core/storage.js";

/** Lessons whose check was passed and exercises that were solved, by their path under /learn. */
export const finished = stored(localStorage, "finished", /** @type {string[]} */ ([]));

/** @param {string} name */
export const finish = (name) => finished.set([...new Set([...finished.get(), name])]);
