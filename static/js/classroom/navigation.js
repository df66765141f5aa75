// A view is a page and its fragment. These functions read the current view and go to another.

export const ROOT = document.documentElement.dataset.root ?? "";

export const currentView = () => location.pathname.slice(ROOT.length) + location.search + location.hash;

/** Pages that hold a secret or an answer key are never sent to a class or saved. */
export const isPrivate = () => document.querySelector("[data-private]") !== null;

/** Without its fragment. @param {string} view */
export const pageOf = (view) => view.split("#")[0];

/**
 * @param {string} view
 * @param {{afresh?: boolean, push?: boolean}} [options] `afresh` also drops what was typed into that very view.
 *   `push` keeps the current view in the history, for Back.
 */
export function goTo(view, { afresh = false, push = false } = {}) {
  const url = new URL(ROOT + view, location.href);
  const same = view === currentView();
  if (url.origin !== location.origin || (same && !afresh)) return;
  if (url.pathname !== location.pathname || url.search !== location.search)
    return location[push ? "assign" : "replace"](url);
  history[push && !same ? "pushState" : "replaceState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {() => void} listener */
export function onViewChange(listener) {
  for (const name of ["headscope:link", "popstate"]) addEventListener(name, listener);
}

/** The strip at the foot of the window. @param {string} label */
export function addBar(label) {
  const bar = Object.assign(document.createElement("aside"), { className: "class-bar", ariaLabel: label });
  return document.body.appendChild(bar);
}
