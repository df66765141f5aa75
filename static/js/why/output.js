// The model's output, in which a word, a sentence or any dragged span can be chosen.

import { html, nothing } from "lit-html";

/** @typedef {{at: number, label: string, gap: string, word: number}} Written `at` counts from the output's first token. */

/** @param {Run} run @returns {Written[]} */
function writtenBy({ tokens, output_tokens: rows, generation }) {
  // A seq2seq row writes the token that the next row reads.
  const all = rows
    ? rows.map(({ predicts, word }, at) => {
        const { gap = " ", special = generation?.finish !== "length" } = rows[at + 1] ?? {};
        return { label: predicts ?? "", word, gap, special };
      })
    : tokens.filter(({ origin }) => origin === "generated");
  return all.flatMap(({ label, gap, word, special }, at) => (special ? [] : [{ at, label, gap, word }]));
}

/** Sentences if there are several, or else words. @param {Written[]} written */
function piecesOf(written) {
  let sentence = 0;
  const sentences = Map.groupBy(written, ({ gap }, index) =>
    gap && /[.!?。↵]["”)]?$/.test(written[index - 1]?.label ?? "") ? ++sentence : sentence,
  );
  return [...(sentences.size > 1 ? sentences : Map.groupBy(written, ({ word }) => word)).values()];
}

/** @param {Scene} scene @param {(span: number[]) => void} choose */
export function outputPicker({ run, state }, choose) {
  const pieces = piecesOf(writtenBy(run));
  if (!pieces.length) return nothing;
  const [start, stop] = state.span;
  /** @param {Written[]} piece */
  const pick = (piece) => {
    const span = [piece[0].at, piece[piece.length - 1].at + 1];
    if (getSelection()?.isCollapsed !== false) choose(span[0] === start && span[1] === stop ? [] : span);
  };
  /** @param {PointerEvent} event */
  const pickDragged = ({ currentTarget }) => {
    const selection = getSelection();
    if (!selection || selection.isCollapsed) return;
    const chosen = [.../** @type {HTMLElement} */ (currentTarget).querySelectorAll("bdi")]
      .filter((token) => token.lastChild && selection.containsNode(token, true))
      .map((token) => Number(token.dataset.at));
    if (chosen.length) choose([chosen[0], chosen[chosen.length - 1] + 1]);
    setTimeout(() => selection.removeAllRanges()); // after the click that follows
  };
  /** @param {Written} token @param {number} index */
  const token = ({ at, label, gap }, index) =>
    html`${index ? gap : ""}<bdi data-at=${at} class=${start <= at && at < stop ? "chosen" : ""}>${label.replaceAll("↵", "").replaceAll("␣", " ")}</bdi>`;
  return html`<h3 class="tag">Output: pick a part, or drag over any words</h3>
    <div class="reply" role="group" aria-label="The output" dir="auto" @pointerup=${pickDragged}>${pieces.map(
      (piece, index) =>
        html`${index ? piece[0].gap : ""}<span role="button" tabindex="0" aria-pressed=${piece[0].at === start}
          @click=${() => pick(piece)} @keydown=${(/** @type {KeyboardEvent} */ { key }) => key === "Enter" && pick(piece)}>${piece.map(token)}</span>`,
    )}</div>`;
}
