import { kept } from "headscope/classroom/kept.js";

/** Lessons whose check was passed and exercises that were solved, by their path under /learn. */
export const finished = kept(localStorage, "finished", /** @type {string[]} */ ([]));

/** @param {string} name */
export const finish = (name) => finished.set([...new Set([...finished.get(), name])]);
