import { post } from "headscope/core/api.js";
import { Requests } from "headscope/core/requests.js";
import { Store } from "headscope/core/store.js";
import { progressBar } from "headscope/ui/feedback.js";
import { scrollWithin } from "headscope/ui/scroll.js";
import { currentTheme, onThemeChange } from "headscope/ui/theme.js";
import { html, nothing, render } from "lit-html";

const SLOW_MS = 500;
let mounts = 0;

/**
 * Keeps an element drawn from a store, and marks it busy while its views wait for data.
 * @template {object} S
 * @param {HTMLElement} element
 * @param {Store<S>} store
 * @param {(page: Page<S>) => Template} view
 * @param {typeof post} [send]
 */
export function mount(element, store, view, send = post) {
  /** @type {Transient} */
  const initial = { drafts: {}, hover: -1, pairing: false, opened: {}, stopped: [], exportStatus: "" };
  const transient = new Store(initial);
  const requests = new Requests(schedule, send);
  const id = `view${mounts++}`;
  /** @type {Set<() => void>} */
  const deferred = new Set();
  let scheduled = false;
  let slow = false;
  let timer = 0;

  function markSlow() {
    slow = true;
    schedule();
  }

  function schedule() {
    if (!scheduled) queueMicrotask(draw);
    scheduled = true;
  }

  function draw() {
    scheduled = false;
    const body = view({
      state: store.state,
      set: store.set,
      transient: transient.state,
      setTransient: transient.set,
      use: requests.use,
      retry: requests.retry,
      send,
      id,
      slow,
      theme: currentTheme(),
    });
    const waiting = requests.settle();
    // A short wait shows nothing: a flicker would only distract, and drawing it would slow the answer.
    if (!waiting.length) {
      clearTimeout(timer);
      [timer, slow] = [0, false];
    } else timer ||= setTimeout(markSlow, SLOW_MS);
    render(html`${body}${slow ? progressBar(waiting) : nothing}`, element);
    element.querySelectorAll("[aria-activedescendant]").forEach(revealActive);
    element.setAttribute("aria-busy", String(waiting.length > 0));
    if (element.toggleAttribute("data-brief", waiting.length > 0 && !slow)) return;
    for (const then of deferred) then();
    deferred.clear();
  }

  store.subscribe(schedule);
  transient.subscribe(schedule);
  onThemeChange(schedule);
  element.replaceChildren();
  schedule();
  return {
    redraw: schedule,
    onNavigate: () => transient.set({ drafts: {}, pairing: false, hover: -1 }),
    /** Calls `then` once the pending change is drawn, or has turned out to be slow. @param {() => void} then */
    whenSettled: (then) => void deferred.add(then),
  };
}

/** @type {WeakMap<Element, string | null>} */
const revealed = new WeakMap();

/** Scrolls a long list, and not the page, to its active item whenever that changes. @param {Element} list */
function revealActive(list) {
  const id = list.getAttribute("aria-activedescendant");
  if (revealed.get(list) === id) return;
  revealed.set(list, id);
  const item = document.getElementById(id ?? "");
  if (item) requestAnimationFrame(() => scrollWithin(list, item));
}
