import { listingOf } from "headscope/explorer/scene.js";
import { fresh, NEW_TOKENS } from "headscope/explorer/state.js";
import { endTyping, wasTyped } from "headscope/explorer/typing.js";
import {
  checkbox,
  draft,
  inputOf,
  menu,
  numberBox,
  onSubmit,
  setDrafts,
  setOpened,
  textBox,
} from "headscope/ui/controls.js";
import { percent } from "headscope/ui/format.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { draftedTurns, earlierTurns, turnButtons } from "headscope/views/conversation.js";
import { languages } from "headscope/views/languages.js";
import { html, nothing } from "lit-html";

const NEW_TOKENS_BY_DEFAULT = 32;

/** @param {Context} context @param {Run | undefined} run */
export function inputForm(context, run) {
  const { state, transient, catalogue } = context;
  const listing = listingOf(catalogue, state.model);
  const architecture = run?.architecture ?? listing?.architecture;
  const asking = run?.prediction.task === "answer_span";
  const paired = state.text_pair || asking || transient.opened.pair;
  const classifies = ["class", "tags", "score", "answer_span"].includes(run?.prediction.task ?? "");
  const seq2seq = architecture === "seq2seq" && !classifies;
  const openPair = () => setOpened(context, "pair", true);
  const unknown = [...(run?.tokens ?? []), ...(run?.output_tokens ?? [])].some(({ raw }) => raw === "<unk>");
  const showWords = transient.opened.words ?? unknown;
  const toggleWords = () => setOpened(context, "words", !showWords);
  return html`<form class="input" ?data-only-reads=${Boolean(architecture) && !seq2seq} @submit=${onSubmit(() => submit(context))}>
    <div class="fields">
      ${modelPicker(context, "model", "Model", (name) => switchModel(context, name))}
      <div class="texts">
        ${state.chat ? earlierTurns(context) : nothing}
        ${textBox(context, "text", state.chat && draftedTurns(context).length ? "User" : "Text", { placeholder: asking ? "A question" : "Type a sentence and press Enter" })}
        ${paired ? textBox(context, "text_pair", asking ? "Passage" : "Second segment") : nothing}
        ${seq2seq ? textBox(context, "target", "Target", { placeholder: "Leave empty and the model writes it" }) : nothing}
      </div>
      <div class="actions">
        <button class="primary">Run</button>
        ${(architecture === "decoder" && !classifies) || seq2seq ? generateMenu(context, seq2seq) : nothing}
      </div>
    </div>
    <div class="under">
      <p class="muted">${listing?.description}
        ${typeof listing?.accuracy === "number" ? `Held-out accuracy: ${percent(listing.accuracy)}.` : nothing}</p>
      <div class="chips" role="group" aria-label="Examples">
        ${listing?.examples.map(
          (example) =>
            html`<button type="button" @click=${() => showExample(context, example)}>${example.title}</button>`,
        )}
        ${listing?.words ? html`<button type="button" class="link" aria-expanded=${showWords} @click=${toggleWords}>Words it knows</button>` : nothing}
        ${(architecture === "encoder" || classifies) && !paired && !listing?.words ? html`<button type="button" class="link" @click=${openPair}>+ Second segment</button>` : nothing}
        ${languages(context, run, (changes) => submit(context, changes))}
        ${state.chat ? turnButtons(context, run) : nothing}
        ${run?.has_chat || state.chat ? checkbox("Chat template", state.chat, (chat) => submit(context, { chat })) : nothing}
      </div>
    </div>
    ${showWords && listing?.words ? vocabulary(context, listing.words) : nothing}
  </form>`;
}

/** A built-in model's words, each a button that adds it to the text. @param {Context} context @param {string[]} words */
function vocabulary(context, words) {
  const gap = words.includes(" ") ? "" : " "; // only a model of characters has the space as a token
  /** @param {string} word */
  const add = (word) => {
    const text = draft(context, "text");
    setDrafts(context, { text: text + (/\S$/.test(text) ? gap : "") + word });
  };
  return html`<div class="under"><div class="chips" role="group" aria-label="Words it knows">
    ${words.map((word) => html`<button type="button" @click=${() => add(word)}>${word.trim() || JSON.stringify(word)}</button>`)}
  </div></div>`;
}

/** @param {Context} context @param {boolean} seq2seq */
function generateMenu(context, seq2seq) {
  const { state } = context;
  const fallback = state.max_new_tokens || (seq2seq ? 64 : NEW_TOKENS_BY_DEFAULT);
  const value = (/** @type {string} */ name) => Number(draft(context, name));
  const cached = draft(context, "kv_cache") === "true";
  /** @param {Event} event */
  const generate = (event) => {
    const control = inputOf(event);
    event.preventDefault();
    if (!control.form?.reportValidity()) return;
    control.closest("details")?.removeAttribute("open");
    submit(context, {
      ...{
        temperature: value("temperature"),
        top_k: value("top_k"),
        top_p: value("top_p"),
        seed: value("seed"),
      },
      ...{ max_new_tokens: Number(draft(context, "max_new_tokens", fallback)), kv_cache: cached, target: "" },
    });
  };
  const sampling = html`
    ${numberBox(context, "top_k", "Top-k (0 is all)", {})}
    ${numberBox(context, "top_p", "Top-p", { min: 0.01, max: 1, step: 0.01 })}
    ${numberBox(context, "seed", "Seed", {})}`;
  return menu(
    "Generate",
    html`<div class="contents" @keydown=${(/** @type {KeyboardEvent} */ event) => event.key === "Enter" && generate(event)}>
      ${numberBox(context, "max_new_tokens", "New tokens", { min: 1, max: 512, fallback })}
      ${numberBox(context, "temperature", "Temperature (0 is greedy)", { max: 100, step: "any" })}
      ${value("temperature") > 0 ? sampling : nothing}
      ${checkbox("KV cache", cached, (on) => setDrafts(context, { kv_cache: `${on}` }))}
      <button type="button" class="primary" @click=${generate}>Start</button></div>`,
  );
}

/** Runs what is typed in the fields. @param {Context} context @param {Partial<State>} [changes] */
function submit(context, changes = {}) {
  const { state } = context;
  const [model, text, text_pair, target] = ["model", "text", "text_pair", "target"].map((name) =>
    draft(context, name),
  );
  const messages = draftedTurns(context).filter(({ content }) => content.trim());
  const next = {
    ...state,
    model: model.trim() || state.model,
    text,
    text_pair,
    target,
    messages,
    ...changes,
  };
  const otherModel = next.model !== state.model;
  const otherText =
    text !== state.text ||
    text_pair !== state.text_pair ||
    JSON.stringify(messages) !== JSON.stringify(state.messages);
  if (otherModel || otherText || target !== state.target || Object.keys(changes).length) {
    const edits = otherModel ? [] : state.edits.filter((edit) => edit.type !== "block");
    Object.assign(next, NEW_TOKENS, { edits, truncate: state.truncate && !otherText });
  }
  // Enter reads the text as typed; only Generate, or a chat turn, asks for more.
  if (otherText && !next.chat && !("max_new_tokens" in changes)) next.max_new_tokens = 0;
  if (otherModel)
    Object.assign(next, {
      chat: false,
      max_new_tokens: 0,
      target: "",
      source_language: "",
      target_language: "",
    });
  context.setTransient({ drafts: {}, pairing: false, hover: -1 });
  context.set(next, { replace: wasTyped(state) && !otherModel && !Object.keys(changes).length });
  endTyping();
  context.retry();
}

/** Typed text is kept; an untouched example gives way to one that suits the new model. @param {Context} context @param {string} model */
export function switchModel(context, model) {
  const [from, to] = [context.state.model, model].map((name) => listingOf(context.catalogue, name));
  const holdsText = (/** @type {Listing | undefined} */ listing) =>
    listing?.examples.some(({ text }) => text === draft(context, "text"));
  const kind = to?.architecture === "seq2seq" ? "cross" : "";
  if (holdsText(from) && !holdsText(to) && to?.examples.length)
    showExample(context, to.examples[0], { model, kind });
  else submit(context, { model, kind });
}

/** @param {Context} context @param {Listing["examples"][number]} example @param {Partial<State>} [changes] */
function showExample(context, { text, text_pair, chat, max_new_tokens }, changes) {
  context.setTransient({ drafts: {}, opened: {}, pairing: false, hover: -1 });
  context.set({
    ...fresh(context.state),
    text,
    text_pair: text_pair ?? "",
    chat,
    max_new_tokens: max_new_tokens ?? 0,
    ...changes,
  });
}
