import { draft, draftOnInput, inputOf, setDrafts } from "headscope/ui/controls.js";
import { bytes, percent } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const GROUPS = {
  null: "On this server",
  builtin: "Built in: no download",
  encoder: "Encoders",
  decoder: "Decoders",
  seq2seq: "Encoder–decoders",
};
const OTHER = "*";

/** @param {Listing} model */
const groupOf = (model) => (model.words ? "builtin" : `${model.architecture}`);

/** @param {Listing} model */
function aside({ accuracy, downloaded, size }) {
  if (typeof accuracy === "number") return ` (${percent(accuracy)} accurate)`;
  return downloaded || !size ? "" : ` (${bytes(size)} download)`;
}

/**
 * The catalogue, and a box for any other name, which its form submits as the draft of `name`.
 * @param {Pick<Context, "transient" | "setTransient" | "catalogue"> & {state: Json}} page
 * @param {string} name
 * @param {string} label
 * @param {(model: string) => void} choose
 * @param {unknown} [fallback]
 * @param {string | null} [reads] Only models that read this are listed; null lists all.
 */
export function modelPicker(page, name, label, choose, fallback = page.state[name], reads = "text") {
  const { catalogue, transient } = page;
  const current = draft(page, name, fallback);
  const listed = catalogue.models.find(
    (model) => model.name === current || model.name.split("/")[1] === current,
  );
  const typing = name in transient.drafts || !listed;
  /** @param {Event} event */
  const pick = (event) =>
    inputOf(event).value === OTHER ? setDrafts(page, { [name]: "" }) : choose(inputOf(event).value);
  /** @param {Listing} model */
  const option = (model) =>
    html`<option value=${model.name} title=${model.description} .selected=${!typing && model === listed}>
      ${model.title}${model === listed ? "" : aside(model)}
    </option>`;
  return html`<div class="field model">
    <label for="field-${name}">${label}</label>
    <select id="field-${name}" @change=${pick}>
      ${Object.entries(GROUPS).map(([group, title]) => {
        const models = catalogue.models.filter(
          (model) => (!reads || model.reads === reads) && groupOf(model) === group,
        );
        return models.length ? html`<optgroup label=${title}>${models.map(option)}</optgroup>` : nothing;
      })}
      ${catalogue.accepts_any || typing ? html`<option value=${OTHER} .selected=${typing}>Another model…</option>` : nothing}
    </select>
    ${
      typing
        ? html`<input aria-label="Name on the Hugging Face hub" placeholder="owner/name" autocapitalize="off" spellcheck="false"
            .value=${current} @input=${draftOnInput(page, name)} />`
        : nothing
    }
  </div>`;
}
