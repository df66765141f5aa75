import { listingOf } from "headscope/explorer/scene.js";
import { DEFAULTS } from "headscope/explorer/state.js";
import { upload } from "headscope/media/uploads.js";
import { draft, onSubmit } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { fileButton } from "headscope/ui/files.js";
import { modelPicker } from "headscope/ui/model-picker.js";
import { html, nothing } from "lit-html";

const RECORD_SECONDS = 29;
const VIEW = {
  head: 0,
  rollout: false,
  weighting: "attention",
  level: "token",
  hide: /** @type {string[]} */ ([]),
};
export const STARTS = {
  // In ViT's last layers, and so in its rollout, every patch looks at the same few background patches.
  image: {
    ...VIEW,
    model: "google/vit-base-patch16-224",
    media: "cat",
    tab: "why",
    kind: "",
    layer: 4,
    combine: "mean",
  },
  audio: {
    ...VIEW,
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
  const { state, passing, note, catalogue } = context;
  /** @param {string} model */
  const senseOf = (model) =>
    (listingOf(catalogue, model)?.reads ?? run?.reads) === "audio" ? "audio" : "image";
  /** Keeps the model and head while they suit the file. @param {"image" | "audio"} sense @param {Partial<State>} changes */
  const open = (sense, changes) => {
    const current = Object.entries(state).filter(([name]) => name in STARTS[sense]);
    const kept = sense === senseOf(state.model) ? Object.fromEntries(current) : STARTS[sense];
    note({ drafts: {} });
    context.set({ ...DEFAULTS, text: "", tab: "", ...kept, ...changes });
    context.retry();
  };
  /** @param {Error} error */
  const complain = ({ message }) => note({ drafts: { fileError: message } });
  /** @param {Blob} file */
  const send = (file) =>
    upload(file).then(
      (media) => open(/^(audio|video)/.test(file.type) ? "audio" : "image", { media }),
      complain,
    );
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
    note({ drafts: {} });
  };
  const noMicrophone = () =>
    complain(new Error("The microphone is not available. Allow it for this page, or open a file."));
  /** @param {string} model */
  const choose = (model) => open(senseOf(model), { model });
  const senses = { ...catalogue, models: catalogue.models.filter(({ reads }) => reads !== "text") };
  return html`<form class="input" @submit=${onSubmit(() => choose(draft(context, "model").trim()))}>
      <div class="fields">
        ${modelPicker({ ...context, catalogue: senses }, "model", "Model", choose, state.model, null)}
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
      <div class="under">
        <p class="muted">${listingOf(catalogue, state.model)?.description}</p>
        <div class="chips" role="group" aria-label="Examples">
          <button type="button" @click=${() => open("image", { media: STARTS.image.media })}>A cat</button>
          <button type="button" @click=${() => open("audio", { media: STARTS.audio.media })}>A spoken sentence</button>
        </div>
      </div>
    </form>
    ${problem(passing.drafts.fileError ? new Error(passing.drafts.fileError) : undefined)}`;
}
