// State lives in the URL's fragment: a link reproduces the view, and no text reaches a server's log.

/** @import {Store} from "headscope/core/store.js" */

/**
 * @template {Json} S
 * @param {S} state
 * @param {S} defaults
 * @param {string[]} always Written even at their defaults, so that the link outlives a change of default.
 */
export function toFragment(state, defaults, always) {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    if (always.includes(name) || JSON.stringify(value) !== JSON.stringify(defaults[name])) {
      params.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
  }
  return `#${params.toString().replaceAll("%2F", "/")}`;
}

/**
 * A value of the wrong type, as in a link that was cut short, falls back to its default.
 * @template {Json} S
 * @param {string} fragment
 * @param {S} defaults
 * @returns {S}
 */
export function fromFragment(fragment, defaults) {
  const params = new URLSearchParams(fragment.slice(1));
  const entries = Object.entries(defaults).map(([name, fallback]) => {
    const text = params.get(name);
    return [name, text === null ? fallback : parse(text, fallback)];
  });
  return Object.fromEntries(entries);
}

/** @param {string} text @param {unknown} fallback */
function parse(text, fallback) {
  if (typeof fallback === "string") return text;
  try {
    const value = JSON.parse(text);
    return value?.constructor === fallback?.constructor ? value : fallback;
  } catch {
    return fallback;
  }
}

/**
 * @template {Json} S
 * @param {Store<S>} store
 * @param {S} defaults
 * @param {string[]} always
 * @param {{onNavigate?: () => void, whenSettled?: (then: () => void) => void}} [page] `onNavigate` is called on
 *   Back, Forward and a pasted link.
 */
export function mirrorInUrl(store, defaults, always, { onNavigate, whenSettled = (then) => then() } = {}) {
  const read = () => store.set(fromFragment(location.hash, defaults), { replace: true });
  const fragment = () => toFragment(store.state, defaults, always);
  let push = false;
  function write() {
    const method = push ? "pushState" : "replaceState";
    push = false;
    if (fragment() === location.hash) return;
    history[method](null, "", fragment());
    dispatchEvent(new Event("headscope:link")); // pushState fires no event of its own
  }
  store.subscribe((_, replace) => {
    if (fragment() === location.hash) return;
    dispatchEvent(new Event("headscope:change"));
    push ||= !replace;
    whenSettled(write); // deferred, since changing the address takes as long as a short run
  });
  addEventListener("popstate", () => {
    push = false;
    onNavigate?.();
    read();
  });
  read();
}

/** @param {Json} state Any fields of the explorer's state. */
export const explorerLink = (state) =>
  `${document.documentElement.dataset.root}/${toFragment(state, {}, [])}`;
