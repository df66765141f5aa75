import { onSubmit, startOrCancel } from "headscope/ui/controls.js";
import { html } from "lit-html";

/**
 * The form of a slow measurement, which starts on request and can be cancelled.
 * @param {Page<LongState>} page
 * @param {Answer<unknown> | undefined} answer
 * @param {() => Partial<LongState>} changes What starts it.
 * @param {unknown} fields
 */
export function measureForm(page, answer, changes, fields) {
  const start = () => {
    page.set(changes());
    page.retry();
  };
  return html`<form class="toolbar measure" @submit=${onSubmit(start)}>
    ${fields}
    ${startOrCancel("Measure", answer?.pending && (() => page.set({ measuring: "" })))}
  </form>`;
}
