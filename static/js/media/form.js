import { listingOf } from "headscope/explorer/scene.js";
import { DEFAULTS, NEW_TOKENS } from "headscope/explorer/state.js";
import { upload } from "headscope/media/uploads.js";
import { checkbox, draft, onSubmit, textBox } from "headscope/ui/controls.js";
import { fileButton, fileProblem, showFileError } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { languages } from "headscope/views/languages.js";
import { html, nothing } from "lit-html";

const RECORD_SECONDS = 29;
const REPLY_TOKENS = 40;
const VIEW_DEFAULTS = {
  head: 0,
  rollout: false,
  weighting: "attention",
  level: "token",
  hide: /** @type {string[]} */ ([]),
};
export const INITIAL_STATES = {
  // In ViT's last layers, and so in its rollout, every patch looks at the same few background patches.
  image: {
    ...VIEW_DEFAULTS,
    model: "google/vit-base-patch16-224",
    media: "cat",
    tab: "why",
    kind: "",
    layer: 4,
    combine: "mean",
  },
  // In SmolVLM layers 21 to 25 look at what a word names.
  image_text: {
    ...VIEW_DEFAULTS,
    model: "HuggingFaceTB/SmolVLM-256M-Instruct",
    media: "cat",
    text: "What animal is this?",
    max_new_tokens: REPLY_TOKENS,
    tiles: false,
    tab: "",
    kind: "",
    layer: 22,
    combine: "mean",
    level: "word",
  },
  audio: {
    ...VIEW_DEFAULTS,
    model: "openai/whisper-tiny",
    media: "speech",
    tab: "",
    kind: "cross",
    layer: 3,
    combine: "alignment",
    level: "word",
    hide: ["special_rows"],
  },
};

/** @type {MediaRecorder | undefined} */
let recorder;

/** @param {Context} context @param {Run | undefined} run */
export function mediaForm(context, run) {
  const { state, setTransient, catalogue } = context;
  /** @param {string} model */
  const modalityOf = (model) => {
    const reads = listingOf(catalogue, model)?.reads ?? run?.reads;
    if (reads === "audio" || reads === "image") return reads;
    return reads === "image_text" || state.text ? "image_text" : "image";
  };
  const modality = modalityOf(state.model);
  /** Keeps the model and head while they suit the file. @param {keyof typeof INITIAL_STATES} modality @param {Partial<State>} changes */
  const open = (modality, changes) => {
    const current = Object.entries(state).filter(([name]) => name in INITIAL_STATES[modality]);
    const kept =
      modality === modalityOf(state.model) ? Object.fromEntries(current) : INITIAL_STATES[modality];
    setTransient({ drafts: {} });
    context.set({ ...DEFAULTS, text: "", tab: "", ...kept, ...changes });
    context.retry();
  };
  const showError = showFileError(context);
  /** @param {Blob} file */
  const send = (file) =>
    upload(file).then((media) => {
      if (/^(audio|video)/.test(file.type)) open("audio", { media });
      else
        open(modality === "audio" ? "image" : modality, {
          media,
          ...(modality === "image_text" && { text: draft(context, "text") }),
        });
    }, showError);
  /** @param {DragEvent} event */
  const drop = (event) => {
    event.preventDefault();
    if (event.type === "drop" && event.dataTransfer?.files[0]) send(event.dataTransfer.files[0]);
  };
  Object.assign(document.body, { ondragover: drop, ondrop: drop });

  const record = async () => {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    const own = new MediaRecorder(stream);
    const timer = setTimeout(() => own.stop(), RECORD_SECONDS * 1000);
    own.ondataavailable = ({ data }) => {
      clearTimeout(timer);
      for (const track of stream.getTracks()) track.stop();
      recorder = undefined;
      send(data);
    };
    own.start();
    recorder = own;
    setTransient({ drafts: {} });
  };
  const noMicrophone = () =>
    showError(new Error("The microphone is not available. Allow it for this page, or open a file."));
  /** @param {string} model */
  const choose = (model) => {
    const keepsPicture = modality !== "audio" && modalityOf(model) !== "audio";
    open(modalityOf(model), { model, ...(keepsPicture && { media: state.media }) });
  };
  const listing = listingOf(catalogue, state.model);
  // A model from elsewhere may want a text too, which is known only once it has run.
  const asks = modality === "image_text" || (!listing && !run);
  const writes = listing ? listing.reads === "image_text" : run?.prediction.task === "next_token";
  /** @param {Partial<State>} [changes] */
  const submit = (changes) => {
    const [model, text] = [draft(context, "model").trim(), draft(context, "text")];
    if (model !== state.model || !asks) return choose(model);
    setTransient({ drafts: {} });
    context.set({ ...NEW_TOKENS, text, edits: [], max_new_tokens: writes ? REPLY_TOKENS : 0, ...changes });
    context.retry();
  };
  const mediaModels = { ...catalogue, models: catalogue.models.filter(({ reads }) => reads !== "text") };
  return html`<form class="input" @submit=${onSubmit(() => submit())}>
      <div class="fields">
        ${modelPicker({ ...context, catalogue: mediaModels }, "model", "Model", choose, state.model, null)}
        <div class="drop">
          <span class="muted">Drop a picture or a clip anywhere, or</span>
          ${fileButton("Open a file…", "image/*,audio/*,.heic,.m4a,.webm", send)}
          ${
            recorder
              ? html`<button type="button" class="primary" @click=${() => recorder?.stop()}>Stop recording</button>`
              : navigator.mediaDevices
                ? html`<button type="button" @click=${() => record().catch(noMicrophone)}>Record</button>`
                : nothing
          }
        </div>
      </div>
      ${
        asks
          ? html`<div class="fields question">${textBox(context, "text", writes ? "Question" : "Text", { placeholder: "What is in the picture?" })}
              <div class="actions"><button class="primary">${writes ? "Ask" : "Run"}</button></div></div>`
          : nothing
      }
      <div class="under">
        <p class="muted">${listing?.description}</p>
        <div class="chips" role="group" aria-label="Examples">
          ${writes ? checkbox("Full detail (slow)", state.tiles, (tiles) => submit({ tiles })) : nothing}
          ${languages(context, run, (changes) => context.set({ ...NEW_TOKENS, ...changes }))}
          <button type="button" @click=${() => open("image", { media: INITIAL_STATES.image.media })}>A cat</button>
          ${listingOf(catalogue, INITIAL_STATES.image_text.model) ? html`<button type="button" @click=${() => open("image_text", INITIAL_STATES.image_text)}>A question about it</button>` : nothing}
          <button type="button" @click=${() => open("audio", { media: INITIAL_STATES.audio.media })}>A spoken sentence</button>
        </div>
      </div>
    </form>
    ${fileProblem(context)}`;
}
