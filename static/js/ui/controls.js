import { percent, range } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @param {Event} event */
export const inputOf = (event) => /** @type {HTMLInputElement} */ (event.target);

/**
 * A few choices, all in view.
 * @template {string} T
 * @param {string} label
 * @param {T} value
 * @param {Partial<Record<T, string>>} choices
 * @param {(value: T) => void} choose
 */
export const segmented = (label, value, choices, choose) =>
  html`<div class="segmented" role="group" aria-label=${label}>
    ${Object.entries(choices).map(
      ([name, title]) =>
        html`<button type="button" aria-pressed=${name === value} @click=${() => choose(/** @type {T} */ (name))}>
          ${title}
        </button>`,
    )}
  </div>`;

/**
 * @template {string | number} T
 * @param {string} label
 * @param {T} value
 * @param {[T, string][]} choices
 * @param {(value: T) => void} choose
 */
export const select = (label, value, choices, choose) =>
  html`<label class="inline"><span>${label}</span>
    <select aria-label=${label} @change=${(/** @type {Event} */ event) =>
      choose(choices[/** @type {HTMLSelectElement} */ (event.target).selectedIndex][0])}>
      ${choices.map(([each, title]) => html`<option value=${each} .selected=${each === value}>${title}</option>`)}
    </select>
  </label>`;

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} change */
export const checkbox = (label, checked, change) =>
  html`<label class="check">
    <input type="checkbox" .checked=${checked} @change=${(/** @type {Event} */ event) => change(inputOf(event).checked)} />
    ${label}
  </label>`;

/** @param {string} label @param {unknown} control */
export const row = (label, control) => html`<div class="inline"><span>${label}</span>${control}</div>`;

/** A button that opens a small panel. @param {string} label @param {unknown} content */
export const menu = (label, content) =>
  html`<details class="menu" name="menu"><summary>${label}</summary><div class="menu-panel">${content}</div></details>`;

addEventListener("pointerdown", (event) => {
  const open = document.querySelector("details.menu[open]");
  if (!open?.contains(/** @type {Node} */ (event.target))) open?.removeAttribute("open");
});
addEventListener("keydown", (event) => {
  const open = event.key === "Escape" && document.querySelector("details.menu[open]");
  if (!open) return;
  open.removeAttribute("open");
  open.querySelector("summary")?.focus();
});

/** @typedef {Pick<Page<never>, "transient" | "setTransient"> & {state: Json}} Drafting */

/** The value of a field: what was typed, or else the state's value. @param {Drafting} page @param {string} name */
export const draft = (page, name, fallback = page.state[name]) =>
  page.transient.drafts[name] ?? String(fallback ?? "");

/** The drafts that remain once these are submitted. @param {Drafting} page @param {...string} names */
export const withoutDrafts = ({ transient }, ...names) =>
  Object.fromEntries(Object.entries(transient.drafts).filter(([name]) => !names.includes(name)));

/** Changes some drafts and keeps the others. @param {Pick<Drafting, "transient" | "setTransient">} page @param {Record<string, string>} changes */
export const setDrafts = ({ transient, setTransient }, changes) =>
  setTransient({ drafts: { ...transient.drafts, ...changes } });

/** @param {Pick<Drafting, "transient" | "setTransient">} page @param {string} name @param {boolean} open */
export const setOpened = ({ transient, setTransient }, name, open) =>
  setTransient({ opened: { ...transient.opened, [name]: open } });

/** An input handler that keeps the field's text as a draft. @param {Drafting} page @param {string} name */
export const draftOnInput = (page, name) => (/** @type {Event} */ event) =>
  setDrafts(page, { [name]: inputOf(event).value });

/**
 * A text box that grows with its text. Enter submits its form, unless `paragraphs` makes it break the line.
 * @param {Drafting} page
 * @param {string} name
 * @param {string} label
 * @param {{placeholder?: string, fallback?: string, paragraphs?: boolean, required?: boolean}} [options]
 */
export function textBox(
  page,
  name,
  label,
  { placeholder = "", fallback, paragraphs = false, required = false } = {},
) {
  /** @param {KeyboardEvent} event */
  const submitOnEnter = (event) => {
    if (paragraphs || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    inputOf(event).form?.requestSubmit();
  };
  return html`<div class="field grow">
    <label for="field-${name}">${label}</label>
    <textarea id="field-${name}" rows=${paragraphs ? 8 : 1} ?required=${required} spellcheck="false" dir="auto" placeholder=${placeholder}
      enterkeyhint=${paragraphs ? "enter" : "go"} class=${paragraphs ? "paragraphs" : ""}
      .value=${draft(page, name, fallback)} @input=${draftOnInput(page, name)} @keydown=${submitOnEnter}></textarea>
  </div>`;
}

/**
 * @param {Drafting} page
 * @param {string} name
 * @param {string} label
 * @param {{min?: number, max?: number, step?: number | "any", fallback?: number}} limits
 */
export const numberBox = (page, name, label, { min = 0, max, step = 1, fallback }) =>
  html`<label class="inline"><span>${label}</span>
    <input type="number" required min=${min} max=${max ?? nothing} step=${step}
      .value=${draft(page, name, fallback)} @input=${draftOnInput(page, name)} />
  </label>`;

/** @param {() => void} action */
export const onSubmit = (action) => (/** @type {Event} */ event) => {
  event.preventDefault();
  action();
};

/** A form's button, which cancels the work while it runs. @param {string} title @param {(() => void) | false | undefined} cancel */
export function startOrCancel(title, cancel) {
  // The second click of a double click on the start button lands here.
  const onClick = (/** @type {MouseEvent} */ event) => event.detail < 2 && cancel && cancel();
  return cancel
    ? html`<button type="button" @click=${onClick}>Cancel</button>`
    : html`<button class="primary">${title}</button>`;
}

/** @param {number} share From 0 to 1. */
export const bar = (share) => html`<span class="bar"><i style="width:${100 * share}%"></i></span>`;

/** Tokens or classes with their probabilities. @param {Candidate[]} candidates @param {number} [chosen] An id. */
export const bars = (candidates, chosen) =>
  html`<ol class="bars">
    ${candidates.map(
      ({ id, label, probability }) =>
        html`<li class=${id === chosen ? "chosen" : ""}>
          <bdi>${label}</bdi>${bar(probability)}
          <span>${percent(probability)}</span>
        </li>`,
    )}
  </ol>`;

/**
 * The first few heads of a ranking, each a button that opens it.
 * @param {{layer: number, head: number, score: number}[]} heads
 * @param {(score: number) => string} format
 * @param {{layer: number, head: number}} selected
 * @param {(head: {layer: number, head: number}) => void} open
 */
export const headList = (heads, format, selected, open) =>
  html`<ol class="head-list">
    ${heads.map(
      ({ layer, head, score }) =>
        html`<li><button type="button" aria-pressed=${layer === selected.layer && head === selected.head}
          @click=${() => open({ layer, head })}><b>${layer}.${head}</b> <span>${format(score)}</span></button></li>`,
    )}
  </ol>`;

/** @param {KeyboardEvent} event @returns {[number, number] | undefined} Rows down and columns across. */
export function arrow(event) {
  /** @type {Record<string, [number, number]>} */
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  const move = event.altKey || event.metaKey ? undefined : moves[event.key];
  if (move) event.preventDefault();
  return move;
}

/** The choices 0, 1, … for a select. @param {number} length @returns {[number, string][]} */
export const numbered = (length) => range(length).map((index) => [index, `${index}`]);
