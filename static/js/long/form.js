import { DEFAULTS, stateForExample } from "headscope/long/state.js";
import { checkbox, draft, inputOf, onSubmit, setDrafts, textBox } from "headscope/ui/controls.js";
import { fileButton, fileProblem, readText, showFileError } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html } from "lit-html";

const MAX_FILE_BYTES = 2_000_000;

/** @param {Page<LongState> & {catalogue: Catalogue}} page @param {LongExample[]} examples */
export function questionForm(page, examples) {
  const { state, transient, setTransient, catalogue } = page;
  const decoders = {
    ...catalogue,
    models: catalogue.models.filter(
      ({ architecture, words }) => !words && (architecture ?? "decoder") === "decoder",
    ),
  };
  const chat = draft(page, "chat") === "true";

  /** @param {Partial<LongState>} [changes] */
  const submit = (changes) => {
    const [model, text, question, answer] = ["model", "text", "question", "answer"].map((name) =>
      draft(page, name),
    );
    const forget = text === state.text ? {} : { fact: -1, truncate: false, facts: "" };
    setTransient({ drafts: {} });
    page.set({
      model: model.trim() || state.model,
      text,
      question,
      answer,
      chat,
      layer: -1,
      head: -1,
      measuring: "",
      ...forget,
      ...changes,
    });
    page.retry();
  };
  /** @param {Record<string, string>} typed */
  const type = (typed) => setDrafts(page, { fileError: "", ...typed });
  /** An example's answer belongs to its own document, so it goes once that is replaced. @param {Event} event */
  const leaveExample = (event) => {
    const text = inputOf(event).value;
    const example = examples.find(
      ({ answer, question }) => answer === state.answer && question === state.question,
    );
    if (!example || "answer" in transient.drafts) return;
    const sentences = example.text.split(/(?<=\.)\s+/);
    if (sentences.filter((sentence) => text.includes(sentence)).length > sentences.length / 2) return;
    type({ text, answer: "", ...(draft(page, "question") === example.question && { question: "" }) });
  };
  /** @param {File} file */
  const open = (file) =>
    readText(file, MAX_FILE_BYTES).then(
      (text) => type({ text, question: "", answer: "", chat: `${state.model === DEFAULTS.model}` }),
      showFileError(page),
    );
  /** @param {LongExample} example */
  const show = (example) => {
    setTransient({ drafts: {} });
    page.set({ ...DEFAULTS, model: state.model, ...stateForExample(example) });
  };
  return html`<form class="document-form" @submit=${onSubmit(submit)}>
      <div>
        <div @input=${leaveExample}>${textBox(page, "text", "Document", { paragraphs: true, placeholder: "Paste a document" })}</div>
        <div class="chips">
          ${fileButton("Open a file…", "text/*,.md", open)}
          ${examples.map((example) => html`<button type="button" @click=${() => show(example)}>${example.title}</button>`)}
        </div>
      </div>
      <div>
        ${textBox(page, "question", chat ? "Question" : "Question, ending where the answer begins")}
        <div class="fields">
          ${textBox(page, "answer", "Right answer", { placeholder: "Or the model's own" })}
          ${modelPicker({ ...page, catalogue: decoders }, "model", "Model", (model) => submit({ model, chat: chat && model === DEFAULTS.model }))}
        </div>
        <div class="toolbar">
          ${checkbox("Chat template", chat, (on) => type({ chat: `${on}` }))}
          <span class="spacer"></span><button class="primary">Ask</button>
        </div>
      </div>
    </form>
    ${fileProblem(page)}`;
}
