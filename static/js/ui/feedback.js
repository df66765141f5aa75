import { bytes, count } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @param {Answer<unknown>[]} waiting */
export function progressBar(waiting) {
  if (!waiting.length) return nothing;
  const { stage = "Working", done = 0, total = 0 } = waiting.find((each) => each.progress)?.progress ?? {};
  const amount = stage === "Downloading" ? bytes : count;
  return html`<div class="progress" role="status">
    <span>${stage}${total ? html` <span class="muted">${amount(done)} of ${amount(total)}</span>` : "…"}</span>
    ${total ? html`<progress aria-label=${stage} max=${total} .value=${done}></progress>` : nothing}
  </div>`;
}

/** @param {Error | undefined} error @param {Template} [action] */
export const problem = (error, action = nothing) =>
  error ? html`<div class="problem" role="alert"><p>${error.message}</p>${action}</div>` : nothing;

/**
 * A view of an answer once it is there, its error if it failed, and otherwise a placeholder.
 * @template T
 * @param {Answer<T>} answer
 * @param {(value: T) => Template} view
 */
export function whenReady(answer, view) {
  if (!answer.value) return answer.error ? problem(answer.error) : html`<div class="placeholder"></div>`;
  return html`<div class=${answer.pending ? "stale" : ""}>${view(answer.value)}</div>`;
}

/** What is hidden, merged, pooled or cut, said beside the picture. @param {(string | false)[]} sentences */
export function caption(sentences) {
  const text = sentences.filter(Boolean).join(" ");
  return text ? html`<p class="caption">${text}</p>` : nothing;
}

/** Whether the same request would fail again. @param {string} code */
export const isRefusal = (code) => ["bad_input", "unsupported", "left_out"].includes(code);

/** The button that can fix an error. Bad input has none, since it is fixed in the form. @param {Pick<Page<{truncate: boolean}>, "set" | "retry">} page @param {string} code */
export function recoveryButton({ set, retry }, code) {
  if (code === "too_long")
    return html`<button @click=${() => set({ truncate: true })}>Cut it to fit</button>`;
  return isRefusal(code) ? nothing : html`<button @click=${retry}>Try again</button>`;
}
