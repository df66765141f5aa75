// A block diagram drawn from what the loaded model really does.

import { answered, choices, textFields } from "headscope/learn/controls.js";
import { symbol } from "headscope/learn/matrix.js";
import { count, plural } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

export const defaults = { model: "", text: "", part: "attention", stack: 0 };

/** @typedef {FigurePage<typeof defaults, {choices: Choices}>} Sheet */
/** @typedef {{title: string, shape: string, job: string, facts?: string[]}} Part */

/** @type {Record<string, string>} */
const POSITIONS = {
  learned: "A learned vector for each position is added here.",
  sinusoidal: "Sinusoids are added here to mark each position.",
  rotary: "No position is added here: queries and keys are rotated inside attention.",
  relative_bias: "No position is added here: attention adds a bias for each distance.",
};

/** @param {Anatomy} model @param {StackAnatomy} stack @returns {Record<string, Part>} */
function partsOf(
  { width, vocabulary, stacks },
  { kind, tokens, heads, key_heads, head_size, inner, norm, positions },
) {
  const shape = `${tokens} × ${width}`;
  /** @param {number} keys */
  const inside = (keys) => [
    `Q: ${plural(heads, "head")} of ${tokens} × ${head_size}`,
    `K and V: ${plural(key_heads, "head")} of ${keys} × ${head_size}`,
    `Weights: ${tokens} × ${keys} in each head`,
    `Joined: ${tokens} × ${heads * head_size}`,
    `W_O: ${heads * head_size} × ${width}`,
  ];
  const causal = kind === "decoder";
  return {
    embedding: {
      ...{ title: "Embedding", shape, facts: [`Table: ${count(vocabulary)} × ${width}`] },
      job: `Each of the ${tokens} tokens looks up its vector. ${POSITIONS[positions] ?? ""}`,
    },
    attention: {
      ...{ title: causal ? "Masked self-attention" : "Self-attention", shape, facts: inside(tokens) },
      job: `Each token gathers from ${causal ? "itself and the tokens before it" : "all tokens, on both sides"}. The result is added to what came in.`,
    },
    cross: {
      ...{ title: "Cross-attention", shape: `${shape}, reads the encoder`, facts: inside(stacks[0].tokens) },
      job: "Queries come from the decoder. Keys and values come from the encoder's output.",
    },
    feed: {
      ...{ title: "Feed-forward", shape, facts: [`${shape} → ${tokens} × ${inner} → ${shape}`] },
      job: "A small network transforms each token on its own, with the same weights for all.",
    },
    norm: {
      ...{ title: "Norm", shape: "" },
      job: `Brings each token's ${width} numbers to a standard scale. This model does so ${norm === "before" ? "before each sublayer, and leaves the residual path alone" : "after each residual sum"}.`,
    },
    output:
      stacks.length > 1 && !causal
        ? {
            title: "Memory",
            shape,
            job: "One vector for each input token. Every block of the decoder reads it.",
          }
        : {
            ...{ title: "Scores for each word", shape: `${tokens} × ${count(vocabulary)}` },
            job: causal
              ? "Each row scores the token that comes next."
              : "Each row scores the word that belongs in its place. Another task would put another layer here.",
          },
  };
}

/** @param {Sheet} page @param {Anatomy} model @param {StackAnatomy} stack @param {number} index */
function diagram({ state, set }, model, stack, index) {
  const parts = partsOf(model, stack);
  /** @param {string} part */
  const box = (part) =>
    html`<button class="part ${part === "norm" ? "norm" : ""}" aria-pressed=${part === state.part && index === state.stack}
      @click=${() => set({ part, stack: index }, { replace: true })}>${parts[part].title}<small>${parts[part].shape}</small></button>`;
  /** @param {string} part */
  const sublayer = (part) =>
    html`<div class="bypassed">${stack.norm === "before" ? box("norm") : nothing}${box(part)}<span class="sum" role="img" aria-label="Add the sublayer's input">+</span></div>
      ${stack.norm === "after" ? box("norm") : nothing}`;
  return html`<div><h4>${stack.kind === "encoder" ? "Encoder" : "Decoder"}</h4><div class="diagram">
    ${box("embedding")}
    <div class="repeated"><span class="times">× ${stack.layers}</span>
      ${["attention", ...(index ? ["cross"] : []), ...(stack.inner ? ["feed"] : [])].map(sublayer)}</div>
    ${box("output")}
  </div></div>`;
}

/** @param {Sheet} page */
export function view(page) {
  const { model, text, part, stack } = page.state;
  /** @type {Answer<Anatomy>} */
  const answer = page.use("worked/anatomy", { model, text }, "anatomy");
  return html`<div class="toolbar">${choices(page)}</div>${textFields(page, { text: "Text" }, page.set)}
    ${answered(page, answer, (anatomy) => {
      const parts = partsOf(anatomy, anatomy.stacks[stack] ?? anatomy.stacks[0]);
      const { title, job, facts } = parts[part] ?? parts.attention;
      return html`<div class="architecture">
        ${anatomy.stacks.map((each, index) => diagram(page, anatomy, each, index))}
        <div class="note" aria-live="polite"><h4>${title}</h4><p>${job}</p>${facts?.map((fact) => html`<p><b>${symbol(fact)}</b></p>`)}
          <p class="caption">${count(anatomy.parameters)} parameters in all. Pick any box.</p></div>
      </div>`;
    })}`;
}
