// The few controls that the figures share.

import { draft, draftOnInput, inputOf, onSubmit, segmented } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { html, nothing } from "lit-html";

/** @param {unknown} a @param {unknown} b */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * The groups of buttons that a template lists under `choices`.
 * @param {Pick<Page<Json>, "state" | "setTransient"> & {set(changes: Json): void, options: {choices?: Choices}}} page
 */
export const choices = ({ state, set, setTransient, options }) =>
  options.choices?.map(([label, buttons]) => {
    /** @param {Json} changes */
    const matches = (changes) => Object.entries(changes).every(([name, value]) => same(state[name], value));
    // Picking another word should not release a button, so the selection is left out of the comparison.
    const pressed = buttons.findIndex(([, { query, key, ...rest }]) => matches(rest));
    const titles = Object.fromEntries(buttons.map(([title], index) => [index, title]));
    return segmented(label, String(pressed), titles, (index) => {
      setTransient({ drafts: {}, pairing: false, hover: -1 });
      set(buttons[Number(index)][1]);
    });
  });

/**
 * @param {string} label
 * @param {number} value
 * @param {{min?: number, max: number, step?: number, shown?: unknown}} scale
 * @param {(value: number) => void} change
 */
export const slider = (label, value, { min = 0, max, step = 1, shown = value }, change) =>
  html`<label class="slider"><span>${label} <b>${shown}</b></span>
    <input type="range" aria-label=${label} aria-valuetext=${shown} min=${min} max=${max} step=${step} .value=${String(value)}
      @input=${(/** @type {Event} */ event) => change(inputOf(event).valueAsNumber)} /></label>`;

/** A slider's handler. It replaces the history entry, so that Back skips the many small steps. @param {{set(changes: Json, how: {replace: boolean}): void}} page @param {string} name */
export const sliding = (page, name) => (/** @type {number} */ value) =>
  page.set({ [name]: value }, { replace: true });

/** @param {KeyboardEvent} event */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  inputOf(event).form?.requestSubmit();
}

/**
 * Text fields that Enter runs together. The explorer's own have ids, which a page of many figures would repeat.
 * @param {Pick<Page<Json>, "state" | "transient" | "setTransient">} page
 * @param {Record<string, string>} labels By the state's names.
 * @param {(texts: Record<string, string>) => void} run
 */
export function textFields(page, labels, run) {
  const submit = () => {
    const texts = Object.fromEntries(Object.keys(labels).map((name) => [name, draft(page, name)]));
    page.setTransient({ drafts: {}, pairing: false, hover: -1 });
    run(texts);
  };
  return html`<form class="text-fields" @submit=${onSubmit(submit)}>
    ${Object.entries(labels).map(
      ([name, label]) =>
        html`<label><span>${label}</span><textarea rows="1" dir="auto" spellcheck="false" autocapitalize="off" enterkeyhint="go"
          .value=${draft(page, name)} @input=${draftOnInput(page, name)} @keydown=${submitOnEnter}></textarea></label>`,
    )}<button class="primary">Run</button>
  </form>`;
}

/**
 * Like `whenReady`, with a retry button, and with no placeholder for a model that is not downloaded yet.
 * @template T
 * @param {{retry(): void}} page
 * @param {Answer<T>} answer
 * @param {(value: T) => unknown} view
 */
export function whenLoaded({ retry }, { value, error, pending }, view) {
  if (value) return html`<div class="answer ${pending ? "stale" : ""}">${view(value)}</div>`;
  if (error)
    return problem(
      error,
      ["bad_input", "left_out"].includes(error.code)
        ? nothing
        : html`<button @click=${retry}>Try again</button>`,
    );
  return pending ? html`<div class="placeholder"></div>` : nothing;
}
