import { arrow } from "headscope/ui/controls.js";
import { html } from "lit-html";

/**
 * @template {{name: string, title: string}} T
 * @param {T[]} tabs
 * @param {T} current
 * @param {(changes: {tab: string}, options?: {replace?: boolean}) => void} set
 */
export function tabList(tabs, current, set) {
  /** @param {KeyboardEvent} event */
  const move = (event) => {
    const next = (tabs.indexOf(current) + (arrow(event)?.[1] ?? 0) + tabs.length) % tabs.length;
    if (tabs[next] === current) return;
    set({ tab: tabs[next].name }, { replace: true });
    /** @type {HTMLElement} */ (/** @type {HTMLElement} */ (event.currentTarget).children[next]).focus();
  };
  return html`<div class="tabs" role="tablist" aria-label="Views" @keydown=${move}>
    ${tabs.map(
      ({ name, title }) =>
        html`<button role="tab" aria-selected=${name === current.name} tabindex=${name === current.name ? 0 : -1}
          @click=${() => set({ tab: name })}>${title}</button>`,
    )}
  </div>`;
}
