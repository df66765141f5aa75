// Each part of the model in words, with this run's shapes.

import { byPosition, stackOf, tokensOf } from "headscope/map/selection.js";
import { count, number, plural } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

/** @type {Record<string, string>} */
const POSITIONS = {
  learned: "A learned vector for each position is added here.",
  sinusoidal: "Sinusoids are added here to mark each position.",
  rotary: "No position is added here: queries and keys are rotated inside attention.",
  relative_bias: "No position is added here: attention adds a bias for each distance.",
};

/** @typedef {{title: string, shape: string, job: string, facts?: string[]}} Part */

/** @param {MapScene} scene @param {Kind} stack @param {string} part @returns {Part} */
export function describe(scene, stack, part) {
  const { run, result, state } = scene;
  const [model, tokens] = [result.anatomy, tokensOf(run, stack).length];
  const own = model?.stacks.find(({ kind }) => kind === stack);
  const { heads } = run.kinds[stack];
  const [width, size] = [model?.width ?? "width", own?.head_size ?? "size"];
  const shape = `${count(tokens)} × ${width}`;
  const joins =
    own?.residual === false ? "The result replaces what came in." : "The result is added to what came in.";
  /** @param {number} keys */
  const inside = (keys) => [
    `Q: ${plural(heads, "head")} of ${tokens} × ${size}`,
    `K and V: ${plural(own?.key_heads ?? heads, "head")} of ${keys} × ${size}`,
    `Weights: ${tokens} × ${keys} in each head`,
    ...(own ? [`Joined: ${tokens} × ${heads * own.head_size}, then projected to ${shape}`] : []),
  ];
  const headShape = own ? `${plural(heads, "head")} × ${size}` : plural(heads, "head");
  const causal = stack === "decoder";
  switch (part) {
    case "embedding": {
      const added = ["learned", "sinusoidal"].includes(own?.positions ?? "");
      const heard = run.reads !== "text" && stack === "encoder";
      const name =
        run.architecture === "seq2seq" ? `${causal ? "Decoder" : "Encoder"} embedding` : "Embedding";
      return {
        ...{ title: added ? `${name} + position` : name, shape },
        job: `${heard ? `Each ${run.reads === "image" ? "patch" : "moment of sound"} is turned into a vector.` : `Each of the ${count(tokens)} tokens looks up its vector.`} ${POSITIONS[own?.positions ?? ""] ?? ""}`,
        facts: model?.vocabulary && !heard ? [`Table: ${count(model.vocabulary)} × ${width}`] : [],
      };
    }
    case "cross":
      return {
        ...{ title: "Cross-attention", shape: headShape, facts: inside(run.tokens.length) },
        job: `Queries come from the decoder. Keys and values come from the encoder's output. ${joins}`,
      };
    case "feed": {
      const [added, stream] = [result.feed_forward[state.layer], result.stream[state.layer]];
      const measured = stack === result.stack && stream;
      return {
        ...{ title: "Feed-forward", shape: own ? `${width} → ${own.inner} → ${width}` : "" },
        job: `A small network transforms each token on its own, with the same weights for all. ${own?.parallel ? "It reads the same input as attention, side by side with it." : ""} ${joins}`,
        facts: [
          ...(own ? [`${shape} → ${count(tokens)} × ${own.inner} → ${shape}`] : []),
          ...(measured
            ? [
                `In layer ${state.layer} it writes a vector of length ${number(added, 1)}; the stream's is ${number(stream, 1)}.`,
              ]
            : []),
        ],
      };
    }
    case "norm":
      return {
        ...{ title: "Norm", shape: "" },
        job: `Brings each token's ${width} numbers to a standard scale. This model does so ${own?.norm === "after" ? "after each residual sum" : `${own?.norm === "before" ? "before each sublayer" : ""}${own?.rescaled ? `${own.norm === "before" ? " and " : ""}on each sublayer's output` : ""}, and leaves the residual stream alone`}.`,
      };
    case "output":
      return output(scene, stack, shape);
    default:
      return {
        ...{ title: causal ? "Masked attention" : "Attention", shape: headShape, facts: inside(tokens) },
        job: `Each token gathers from ${causal ? "itself and the tokens before it" : "all tokens, on both sides"}. ${joins}`,
      };
  }
}

/** @param {MapScene} scene @param {Kind} stack @param {string} shape @returns {Part} */
function output({ run, result }, stack, shape) {
  if (run.architecture === "seq2seq" && stack === "encoder")
    return {
      title: "Encoder output",
      shape,
      job: "One vector for each input token. Every block of the decoder reads it.",
    };
  if (run.prediction.task === "none")
    return {
      title: "Output",
      shape,
      job: "One vector for each token. This model has no head that predicts.",
    };
  const { width = "", vocabulary = 0 } = result.anatomy ?? {};
  if (!byPosition(run))
    return {
      title: "Output head",
      shape,
      job: "A last small layer turns the final vectors into the model's answer.",
    };
  return {
    ...{ title: "Output head", shape: vocabulary ? `${width} → ${count(vocabulary)}` : "" },
    job: `Each token's final vector gives a score to every token of the vocabulary: ${stack === "decoder" ? "the one that comes next" : "the one that belongs in its place"}.`,
  };
}

/** @param {MapScene} scene @param {string} part */
export function partView(scene, part) {
  const { title, job, facts = [] } = describe(scene, stackOf(scene.link.kind), part);
  const { anatomy } = scene.result;
  return html`<div class="note part" aria-live="polite"><h3>${title}</h3><p>${job}</p>
    ${facts.map((fact) => html`<p class="muted">${fact}</p>`)}
    ${anatomy && part === "output" ? html`<p class="muted">${count(anatomy.parameters)} parameters in the whole model.</p>` : nothing}</div>`;
}
