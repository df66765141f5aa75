// Presses every choice of a page's figures. Publishing uses this to learn which answers the page will ask for,
// and the tests use it to look at every picture.

import { post } from "headscope/core/api.js";
import { fetchCatalogue } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { mountFigure } from "headscope/learn/figure.js";
import { choicesIn } from "headscope/learn/tour-choices.js";

/**
 * @typedef {object} Plan
 * @property {number} [most] As in `choicesIn`.
 * @property {number} [seconds] For each figure, on further combinations of its choices.
 * @property {(figure: HTMLElement, pressed: string[]) => void} [inspect] Called whenever a figure has been drawn.
 */

/** @param {Plan | null} plan Without one, it only waits until the page is drawn. */
export async function tour(plan) {
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  await settled(main);
  if (!plan) return;
  for (const figure of main.querySelectorAll(".figure")) await tourFigure(figure, plan);
  for (const box of main.querySelectorAll(".question [type=radio]")) {
    /** @type {HTMLInputElement} */ (box).click();
    box.closest("form")?.requestSubmit();
    await settled(main);
  }
}

/** A timer would take 4 ms at the least, which adds up over thousands of presses. */
const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = resolve;
    port2.postMessage(null);
  });

/** @param {Element} element */
async function settled(element) {
  await nextTask();
  while (element.ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve, 2));
}

/**
 * Every choice is pressed under each combination of the lesson's own buttons. Then, while there is time, every
 * choice is also pressed from each other state that led to a new request.
 * @param {Element} original @param {Plan} plan
 */
async function tourFigure(original, { most = Infinity, seconds = 0, inspect }) {
  const element = /** @type {HTMLElement} */ (original.cloneNode());
  original.replaceWith(element); // a copy with a store of its own leaves the page's link alone
  const { id = "", options = "{}" } = element.dataset;
  const groups = /** @type {Choices} */ (JSON.parse(options).choices ?? []).map(([label]) => label);
  const lesson = new Store(/** @type {LessonState} */ ({ step: 0, revealed: false, download: [], [id]: {} }));
  const [asked, runs] = [new Set(), new Set()];
  const figure = await mountFigure(element, lesson, 0, await fetchCatalogue(), (path, body, options) => {
    const request = JSON.stringify([path, body]);
    asked.add(request);
    if (path === "run") runs.add(request);
    return post(path, body, options);
  });
  await settled(element);
  inspect?.(element, []);

  /** @typedef {{changes: unknown, pressed: string[], newRun: boolean}} Stop */
  /** @type {[Stop[], Stop[]]} */
  const [required, further] = [[{ changes: {}, pressed: [], newRun: true }], []];
  const seen = new Set(["[]"]);
  /** @param {Stop} stop @param {number} until */
  async function pressAll(stop, until) {
    const restore = () => {
      figure.onNavigate();
      lesson.set({ [id]: stop.changes });
      return settled(element);
    };
    await restore();
    for (const { name, presses, group = "" } of choicesIn(element, most, stop.newRun)) {
      if (performance.now() > until) return;
      const [known, knownRuns, pressed] = [asked.size, runs.size, [...stop.pressed, name]];
      for (const press of presses) {
        press();
        await settled(element);
      }
      inspect?.(element, pressed);
      const changes = /** @type {Json} */ (lesson.state[id]);
      const key = JSON.stringify(Object.entries(changes).sort());
      const list = groups.includes(group) && until === Infinity ? required : asked.size > known && further;
      if (list && !seen.has(key)) {
        seen.add(key);
        list.push({ changes, pressed, newRun: runs.size > knownRuns });
      }
      await restore();
    }
  }
  for (const stop of required) await pressAll(stop, Infinity);
  const until = performance.now() + 1000 * seconds;
  for (const stop of further) if (performance.now() < until) await pressAll(stop, until);
}
