// The turns before the text, for a model with a chat template.

import { draft, textBox } from "headscope/ui/controls.js";
import { html, nothing } from "lit-html";

/** @typedef {Pick<Context, "state" | "transient" | "setTransient">} Form */

const TITLES = { system: "System", user: "User", assistant: "Assistant" };

/** Turns that are added or removed are drafts too, until they are run. @param {Form} form @returns {Api.Message[]} */
export function draftedTurns(form) {
  const { turns } = form.transient.drafts;
  /** @type {Api.Message[]} */
  const known = turns ? JSON.parse(turns) : form.state.messages;
  return known.map(({ role, content }, index) => ({ role, content: draft(form, `turn-${index}`, content) }));
}

/** @param {Form} form @param {Api.Message[]} turns @param {Record<string, string>} [more] */
function redraft({ transient, setTransient }, turns, more) {
  const others = Object.entries(transient.drafts).filter(([name]) => !name.startsWith("turn-"));
  setTransient({ drafts: { ...Object.fromEntries(others), turns: JSON.stringify(turns), ...more } });
}

/** @param {Form} form */
export function earlierTurns(form) {
  const turns = draftedTurns(form);
  return turns.map(
    ({ role, content }, index) =>
      html`<div class="turn">${textBox(form, `turn-${index}`, TITLES[role] ?? role, { fallback: content })}
        <button type="button" aria-label="Remove this turn" @click=${() => redraft(form, turns.toSpliced(index, 1))}>×</button></div>`,
  );
}

/** @param {Form} form @param {Run | undefined} run */
export function turnButtons(form, run) {
  const turns = draftedTurns(form);
  const addSystem = () => redraft(form, [{ role: "system", content: "" }, ...turns]);
  /** @type {Api.Message[]} The text and the model's reply to it become earlier turns. */
  const exchange = [
    { role: "user", content: draft(form, "text") },
    { role: "assistant", content: run?.generation?.text.trim() ?? "" },
  ];
  return html`${turns[0]?.role === "system" ? nothing : html`<button type="button" class="link" @click=${addSystem}>+ System prompt</button>`}
    <button type="button" class="link" @click=${() => redraft(form, [...turns, ...exchange], { text: "" })}>+ Next turn</button>`;
}
