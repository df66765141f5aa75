import { measureForm } from "headscope/long/measure.js";
import { questionOf } from "headscope/long/state.js";
import { bar, draft, numberBox, textBox } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { copy } from "headscope/ui/files.js";
import { chance, count, duration, largest } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const LAYOUTS = {
  assembled: "Facts just before the question",
  buried: "Facts buried in the middle",
  retrieved: "Only the retrieved passages",
};

/** @param {LongScene} scene */
export function assemblyView(scene) {
  const { state, reading } = scene;
  const { instructions, facts, document_tokens, top_k } = state;
  const marked = facts || (reading.passages[state.fact]?.text ?? "");
  const body = { ...questionOf(state), answer: reading.answer, instructions, facts, document_tokens, top_k };
  /** @type {Answer<Api.Assembly> | undefined} */
  const answer = state.measuring === "assemble" ? scene.use("long/assemble", body) : undefined;
  const start = () => ({
    ...{
      measuring: "assemble",
      instructions: draft(scene, "instructions"),
      facts: draft(scene, "facts", marked),
    },
    ...{ document_tokens: Number(draft(scene, "document_tokens")), top_k: Number(draft(scene, "top_k")) },
  });
  const fields = html`<div class="fields">
      ${textBox(scene, "instructions", "Instructions, put first")}
      ${textBox(scene, "facts", "Critical facts", { fallback: marked })}
    </div>
    ${numberBox(scene, "document_tokens", "Cap on document tokens", { max: 8192 })}
    ${numberBox(scene, "top_k", "Passages to retrieve", { min: 1, max: 64 })}`;
  return html`<p class="lead">The same parts make three prompts. Which gives “${reading.answer}” the best chance?</p>
    ${measureForm(scene, answer, start, fields)}
    ${
      answer
        ? whenReady(answer, ({ variants, notes }) => {
            const best = largest(variants.map(({ probability }) => probability)) || 1;
            return html`${variants.map((each) => variant(each, best))}${caption(["Passages are retrieved by MiniLM embeddings.", ...notes])}`;
          })
        : nothing
    }`;
}

/** @param {Api.Variant} variant @param {number} best */
const variant = ({ layout, prompt, tokens, has_facts, probability, written, seconds }, best) =>
  html`<div class="variant">
    <h3>${LAYOUTS[layout]}</h3>
    ${bar(probability / best)}<b>${chance(probability)}</b>
    <p class="muted">${count(tokens)} tokens, ${duration(seconds)}. ${has_facts ? "" : "Retrieval missed a fact. "}It writes: <bdi>${written}</bdi></p>
    <details><summary>The prompt</summary>
      <pre tabindex="0">${prompt}</pre><button @click=${() => copy(prompt)}>Copy</button>
    </details>
  </div>`;
