// Runs one figure of a lesson, with a store of its own that is kept in step with the lesson's link.

import { mount } from "headscope/core/mount.js";
import { Store } from "headscope/core/store.js";
import { listingOf } from "headscope/explorer/scene.js";
import { same } from "headscope/learn/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { bytes } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/**
 * @param {HTMLElement} element
 * @param {Store<LessonState>} lesson
 * @param {number} step The one that holds this figure.
 * @param {Catalogue} catalogue
 * @param {Page<Json>["send"]} [send]
 */
export async function mountFigure(element, lesson, step, catalogue, send) {
  const { id = "", module } = element.dataset;
  const options = JSON.parse(element.dataset.options ?? "{}");
  /** @type {FigureModule} */
  const figure = await import(`headscope/learn/figures/${module}.js`).catch(failedFigure);
  /** @type {Json} */
  const defaults = { ...figure.defaults, ...options.state };

  // As in any link, a value of the wrong type falls back to its default.
  const linked = () => {
    const changes = /** @type {Json} */ (lesson.state[id]);
    const valid = Object.entries(figure.upgrade?.(changes) ?? changes).filter(
      ([name, value]) => name in defaults && value?.constructor === defaults[name]?.constructor,
    );
    return { ...defaults, ...Object.fromEntries(valid) };
  };
  const store = new Store(linked());
  /** @type {Page<Json>["set"]} */
  const set = (changes, how) => {
    const changed = Object.entries({ ...store.state, ...changes }).filter(
      ([name, value]) => !same(value, defaults[name]),
    );
    lesson.set({ step, [id]: Object.fromEntries(changed) }, how);
  };

  /** @param {Page<Json>} page */
  const view = (page) => {
    /** @type {Set<Listing>} */
    const missing = new Set();
    let leftOut = false;
    /** Nothing is downloaded until someone agrees to it. @template T @param {Parameters<typeof page.use>} request @returns {Answer<T>} */
    const use = (...request) => {
      const model = listingOf(catalogue, String(request[1].model));
      if (model && !model.downloaded && !lesson.state.download.includes(model.name)) {
        missing.add(model);
        return { pending: false, partials: [] };
      }
      /** @type {Answer<T>} */
      const answer = page.use(...request);
      leftOut ||= answer.error?.code === "left_out";
      return answer;
    };
    const restart = () => {
      page.setTransient({ drafts: {}, pairing: false });
      set(defaults);
    };
    const body = figure.view({ ...page, set, use, catalogue, options });
    return html`${[...missing].map((model) => downloadPrompt(model, lesson))}${body}
      ${leftOut ? html`<div class="left-out"><button @click=${restart}>Back to the lesson's own example</button></div>` : nothing}`;
  };
  const mounted = mount(element, store, view, send);
  let agreed = lesson.state.download;
  lesson.subscribe(({ download }) => {
    if (!same([store.state, agreed], [linked(), download])) store.set(linked());
    agreed = download;
  });
  return mounted;
}

/** A browser never asks twice for a module that failed, so only a reload helps. @param {Error} cause */
function failedFigure(cause) {
  const error = new Error(`This figure did not load (${cause.message}).`);
  return {
    defaults: {},
    view: () => problem(error, html`<button @click=${() => location.reload()}>Reload</button>`),
  };
}

/** @param {Listing} model @param {Store<LessonState>} lesson */
const downloadPrompt = ({ name, title, size }, lesson) =>
  html`<div class="note toolbar offer"><p>This figure runs ${title}, which the server downloads once: ${bytes(size ?? 0)}.</p>
    <button class="primary" @click=${() => lesson.set({ download: [...lesson.state.download, name] })}>Download and run</button></div>`;
