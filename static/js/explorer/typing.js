// The picture follows a short text as it is typed: at the end of each word, and at a pause within one.

import { NEW_TOKENS } from "headscope/explorer/state.js";

/** @import {Store} from "headscope/core/store.js" */

const MOST_CHARACTERS = 300;
const PAUSE_MS = 300;
/** The others run the model many times. */
const QUICK_TABS = ["heatmap", "lines", "table", "arithmetic", "mask", "positions"];

let lastTyped = "";

/** Whether typing led to this state. The next word then replaces it, so a sentence is one step for Back. @param {State} state */
export const wasTyped = (state) => JSON.stringify(state) === lastTyped;

/** Enter ends the sentence. */
export function endTyping() {
  lastTyped = "";
}

/** Nothing would be generated, and nothing that belongs to these very tokens would be lost. @param {State} state */
const canFollow = ({ tab, max_new_tokens, output_ids, edits }) =>
  QUICK_TABS.includes(tab) &&
  !max_new_tokens &&
  !output_ids.length &&
  !edits.some(({ type }) => type === "block" || type === "patch");

/** @param {HTMLElement} element It holds the input form. @param {Store<State>} store @param {() => boolean} allowed */
export function followTyping(element, store, allowed) {
  let timer = 0;

  /** @param {HTMLFormElement} form */
  function follow(form) {
    const { state } = store;
    /** A space at the end would be a token of its own. The field keeps it. @param {string} name */
    const typed = (name) =>
      /** @type {HTMLTextAreaElement | null} */ (form.querySelector(`#field-${name}`))?.value.trimEnd() ?? "";
    const [text, text_pair] = [typed("text"), typed("text_pair")];
    const changed = text !== state.text.trimEnd() || text_pair !== state.text_pair.trimEnd();
    const short = text && text.length + text_pair.length <= MOST_CHARACTERS;
    const replace = wasTyped(state);
    if (!(changed && short && allowed() && canFollow(state) && (replace || "onlyReads" in form.dataset)))
      return;
    store.set({ ...NEW_TOKENS, text, text_pair, truncate: false }, { replace });
    lastTyped = JSON.stringify(store.state);
  }

  /** @param {Event} event */
  function onInput(event) {
    const { target, data, isComposing } = /** @type {InputEvent} */ (event);
    const { id, form } = /** @type {HTMLTextAreaElement} */ (target);
    if (!form || !["field-text", "field-text_pair"].includes(id)) return;
    clearTimeout(timer);
    // An input method may leave a word open for as long as it likes, as on many phones.
    if (!isComposing && /^[\s.,;:!?]$/.test(data ?? "")) follow(form);
    else timer = setTimeout(follow, PAUSE_MS, form);
  }
  element.addEventListener("input", onInput);
}
