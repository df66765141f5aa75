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
 * Caches one result for each first argument, until another argument changes. An unchanged figure is then not redrawn.
 * @template {[object, ...unknown[]]} A
 * @template R
 * @param {(...args: A) => R} compute
 * @returns {(...args: A) => R}
 */
export function memo(compute) {
  /** @type {WeakMap<object, {args: A, result: R}>} */
  const results = new WeakMap();
  return (...args) => {
    let last = results.get(args[0]);
    if (!last?.args.every((arg, i) => arg === args[i])) last = { args, result: compute(...args) };
    results.set(args[0], last);
    return last.result;
  };
}
