// Requests an attribution, and shows the first estimate while it is being checked.

import { html, nothing } from "lit-html";

/** @type {{key: string, result?: Api.Attribution} | undefined} The request that was cancelled, as far as it got. */
let stopped;

/**
 * @param {Pick<Page<never>, "use" | "setTransient">} page
 * @param {Json} body
 * @returns {{result?: Api.Attribution, error?: Error, final: boolean, control: Template}}
 */
export function askWhy({ use, setTransient }, body) {
  const key = JSON.stringify(body);
  /** @param {string} title @param {typeof stopped} next */
  const button = (title, next) =>
    html`<button type="button" class="link" @click=${() => {
      stopped = next;
      setTransient({});
    }}>${title}</button>`;
  if (stopped?.key === key)
    return { result: stopped.result, final: false, control: button("Go on", undefined) };
  /** @type {Answer<Api.Attribution>} */
  const { value, error, partials, pending } = use("attribute", body);
  // The run's own generated tokens may stream in first.
  const result = value ?? /** @type {Api.Attribution[]} */ (partials).findLast((each) => each.sources);
  return {
    result,
    error,
    final: Boolean(value),
    control: pending ? button("Cancel", { key, result }) : nothing,
  };
}

/** The check in words, or what is being waited for. @param {ReturnType<typeof askWhy>} asked */
export function verdict({ result, final, control }) {
  const waiting = result
    ? "These are first estimates, not yet checked by deleting."
    : "The sources are not weighed yet.";
  return html`<p class="verdict ${final ? "" : "muted"}" role="status" dir="auto">${final ? result?.summary : waiting} ${control}</p>`;
}
