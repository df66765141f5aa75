/**
 * A JSON value in the browser's storage. If it is missing, damaged or of another type, `get` returns the fallback.
 * @template T
 * @param {Storage} storage
 * @param {string} name
 * @param {T} fallback
 */
export const stored = (storage, name, fallback) => ({
  /** @returns {T} */
  get() {
    try {
      const value = JSON.parse(storage.getItem(`headscope.${name}`) ?? "null") ?? fallback;
      return fallback === null || value.constructor === fallback?.constructor ? value : fallback;
    } catch {
      return fallback;
    }
  },
  /** @param {T} value */
  set: (value) => storage.setItem(`headscope.${name}`, JSON.stringify(value)),
});
