/**
 * One state object that views render from.
 * @template {object} S
 */
export class Store {
  /** @type {((state: S, replace: boolean) => void)[]} */
  #listeners = [];

  /** @param {S} state */
  constructor(state) {
    this.state = state;
  }

  /**
   * @param {Partial<S>} changes
   * @param {{replace?: boolean}} [options] `replace` marks a small step that Back should skip.
   */
  set = (changes, { replace = false } = {}) => {
    this.state = { ...this.state, ...changes };
    for (const listener of this.#listeners) listener(this.state, replace);
  };

  /** @param {(state: S, replace: boolean) => void} listener */
  subscribe(listener) {
    this.#listeners.push(listener);
  }
}

/**
 * Remembers its last result until an argument changes, so that unchanged pictures are not redrawn.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} compute
 * @returns {(...args: A) => R}
 */
export function memo(compute) {
  /** @type {{args: A, result: R} | undefined} */
  let last;
  return (...args) => {
    if (!last?.args.every((arg, i) => arg === args[i])) last = { args, result: compute(...args) };
    return last.result;
  };
}
