// One row of one head, left to right, in the model's own numbers.

import { labelled } from "headscope/charts/heatmap.js";
import { numbersSvg } from "headscope/charts/numbers.js";
import { headingOf } from "headscope/charts/plot.js";
import { fullColourAt, strip } from "headscope/charts/strip.js";
import { passage, queryName, tokensIn } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { bar, segmented } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { largest, number, plural, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const MOST_KEYS = 24;
const [Q, K] = [html`<span class="q">q</span>`, html`<span class="k">k</span>`];

/** @param {Scene} scene */
function ask({ state, run, use }) {
  const { kind, layer, head, query, key } = state;
  const body = {
    ...inputOf(state),
    kind,
    layer,
    head,
    query,
    top: MOST_KEYS,
    ...(key >= 0 && { include: [key] }),
  };
  /** @type {Answer<Explanation>} */
  const answer = use("explain", body, passage(run, kind, "keys").tokens);
  return { body, answer };
}

/** @type {Tab} */
export const arithmeticTab = {
  name: "arithmetic",
  title: "Arithmetic",
  view(scene) {
    const { layer, head, combine, rollout, weighting } = scene.state;
    const derived = Boolean(combine) || rollout || weighting === "value";
    return whenReady(
      ask(scene).answer,
      (row) => html`<div class="arithmetic">
        ${derived ? html`<p class="note">This is the raw arithmetic of head ${layer}.${head} alone.</p>` : nothing}
        ${partOfWord(scene)}${steps(scene, row)}${products(scene, row)}${projection(scene, row)}
      </div>`,
    );
  },
  shown(scene) {
    const { body, answer } = ask(scene);
    const row = answer.value;
    if (!row || answer.pending) return;
    /** @type {Record<string, (at: number) => number>} */
    const columns = {
      "Dot product": (at) => row.dot[at],
      Scaled: (at) => row.dot[at] * row.scale,
      Bias: (at) => row.bias?.[at] ?? 0,
      Score: (at) => row.scores[at],
      Allowed: (at) => Number(row.mask[at]),
      Softmax: (at) => row.weights[at],
    };
    const cells = row.keys.map((_, at) => row.labels.columns.map((name) => columns[name](at)));
    const picture = async () => numbersSvg(headingOf(row.labels), labelled(row.labels, cells));
    return { path: "explain", body, field: "weights", labels: row.labels, picture };
  },
};

/** The arithmetic is always one token's, while a word's weight is made of several. @param {Scene} scene */
function partOfWord(scene) {
  const { state, run, kind, set } = scene;
  if (state.level !== "word") return nothing;
  const [{ tokens }, parts] = [passage(run, kind, "queries"), tokensIn(scene, "queries", scene.query)];
  const summed = "Keys are listed as tokens; the weight of a word is the sum over its tokens.";
  if (parts.length < 2)
    return passage(run, kind, "keys").tokens.length > scene.keys.length
      ? html`<p class="note">${summed}</p>`
      : nothing;
  const names = Object.fromEntries(parts.map((index) => [index, rowName(tokens[index])]));
  return html`<div class="note toolbar">
    <p>“${queryName(scene, scene.query)}” takes ${parts.length} tokens, and the headline is their mean. This opens
      <b>“${names[state.query]}”</b>. ${summed}</p>
    ${segmented("Token to open", `${state.query}`, names, (index) => set({ query: Number(index) }))}
  </div>`;
}

/** @param {Token} token */
const rowName = ({ label, predicts }) => (predicts ? `${label} ▸ ${predicts}` : label);

/** @param {Scene} scene @param {Explanation} row */
function steps(scene, row) {
  const { theme, state, run, kind } = scene;
  const [queries, keys] = [passage(run, kind, "queries").tokens, passage(run, kind, "keys").tokens];
  const [kTop, vTop, size] = [fullColourAt(row.k.flat()), fullColourAt(row.v.flat()), row.q.length];
  const masked = row.mask.includes(false);
  const { additive } = row;
  const scaled = !additive || row.scale !== 1;
  const root = Math.abs(row.scale * Math.sqrt(size) - 1) < 1e-4;
  const scale = root ? `÷ √${size}` : `× ${Number(row.scale.toPrecision(4))}`;
  /** @param {number} key @param {number} at */
  const line = (key, at) =>
    html`<tr class="${row.mask[at] ? "" : "masked"} ${key === state.key ? "selected" : ""}">
      <th scope="row"><button class="link" aria-pressed=${key === state.key}
        @click=${() => scene.set({ key: key === state.key ? -1 : key })}><bdi>${keys[key].label}</bdi></button></th>
      <td class="vector">${strip(row.k[at], theme.k, theme, kTop)}</td>
      ${additive ? html`<td class="vector">${strip(additive.tanh[at], theme.accent, theme, 1)}</td>` : nothing}
      <td>${number(row.dot[at])}</td>
      ${scaled ? html`<td>${number(row.dot[at] * row.scale)}</td>` : nothing}
      ${row.bias ? html`<td>${signed(row.bias[at])}</td>` : nothing}
      ${row.bias || row.softcap ? html`<td>${number(row.scores[at])}</td>` : nothing}
      ${masked ? html`<td class=${row.mask[at] ? "" : "blocked"}>${row.mask[at] ? "✓" : "−∞"}</td>` : nothing}
      <td class="weight">${bar(row.weights[at])}${number(row.weights[at], 3)}</td>
      <td class="vector">${strip(row.v[at], theme.v, theme, vTop)}</td>
    </tr>`;
  const between =
    2 +
    (additive ? 1 : 0) +
    (scaled ? 1 : 0) +
    (row.bias ? 1 : 0) +
    (row.bias || row.softcap ? 1 : 0) +
    (masked ? 1 : 0);
  const heads = run.kinds[kind].heads;
  return html`
    <div class="scroll" tabindex="0" role="group" aria-label="From query to context"><table>
      <thead>
        <tr class="query-row"><th scope="row"><span class="q">q</span> of <bdi>${queries[state.query].label}</bdi></th>
          <td class="vector">${strip(row.q, theme.q, theme)}</td>
          <td colspan=${between + 1} class="muted">${size} numbers, ${additive ? "added to each key's" : "multiplied with each key's and summed"}</td></tr>
        ${
          additive
            ? html`<tr class="query-row"><th scope="row">w</th><td class="vector">${strip(additive.w, theme.accent, theme)}</td>
                <td colspan=${between + 1} class="muted">learned, and the same for every query and key</td></tr>`
            : nothing
        }
        <tr>
          <th scope="col">Key</th><th scope="col" class="vector"><span class="k">k</span></th>
          ${additive ? html`<th scope="col" class="vector">tanh(${Q} + ${K})</th>` : nothing}
          <th scope="col">${additive ? "w · tanh" : html`${Q} · ${K}`}</th>
          ${scaled ? html`<th scope="col">${scale}</th>` : nothing}
          ${row.bias ? html`<th scope="col">+ bias</th>` : nothing}
          ${row.bias || row.softcap ? html`<th scope="col">${row.softcap ? "Capped" : "Score"}</th>` : nothing}
          ${masked ? html`<th scope="col">Mask</th>` : nothing}
          <th scope="col">Softmax</th><th scope="col" class="vector">× <span class="v">v</span></th>
        </tr>
      </thead>
      <tbody>${row.keys.map(line)}</tbody>
      <tfoot><tr><th scope="row" colspan=${between + 2}>Summed, they are the context</th>
        <td class="vector">${strip(row.context, theme.v, theme, vTop)}</td></tr></tfoot>
    </table></div>
    ${caption([
      "Each stripe is one number: coloured where positive, grey where negative. Pick a key to see them all.",
      ...row.labels.notes,
      row.rotary && "q and k are shown after their rotation by position.",
      row.key_heads < heads &&
        `${heads} query heads share ${row.key_heads} key heads; this one uses key head ${row.key_head}.`,
      additive !== null &&
        "Additive attention: q is the decoder's state times W_q, v an encoder state, and k that state times W_k.",
      !additive && row.scale === 1 && "This head does not scale its dot products.",
      row.softcap !== null && `Scores are capped: ${row.softcap} × tanh(score ÷ ${row.softcap}).`,
      row.sink !== null &&
        `A sink with score ${number(row.sink)} joins the softmax and takes the rest of the weight.`,
      row.silenced && "An edit replaces this context before it is passed on.",
    ])}`;
}

/** The chosen cell, dimension by dimension. @param {Scene} scene @param {Explanation} row */
function products({ state }, { keys, q, k, v, dot, context, additive }) {
  const at = keys.indexOf(state.key);
  if (at < 0) return nothing;
  const [left, right] = additive ? [additive.w, additive.tanh[at]] : [q, k[at]];
  /** @param {unknown} title @param {number[]} values */
  const line = (title, values) =>
    html`<tr><th scope="row">${title}</th>${values.map((value) => html`<td>${number(value, 3)}</td>`)}</tr>`;
  return html`<h3>The numbers in this cell: the products sum to ${number(dot[at], 3)}</h3>
    <div class="scroll" tabindex="0" role="group" aria-label="Each dimension"><table class="numbers">
      <thead><tr><th scope="col">Dimension</th>${q.map((_, index) => html`<th scope="col">${index}</th>`)}</tr></thead>
      <tbody>
        ${line(Q, q)}${line(K, k[at])}
        ${additive ? html`${line("tanh(q + k)", right)}${line("w", left)}` : nothing}
        ${line(
          additive ? "w × tanh" : "q × k",
          left.map((value, index) => value * right[index]),
        )}
        ${v[at].length === q.length ? html`${line(html`<span class="v">v</span>`, v[at])}${line("Context", context)}` : nothing}
      </tbody>
    </table></div>`;
}

/** @param {Scene} scene @param {Explanation} row */
function projection({ theme, state, set }, { projection }) {
  if (!projection) return nothing;
  const { joined, shape, output, contribution_lengths: lengths } = projection;
  const [top, longest] = [fullColourAt(joined.flat()), largest(lengths) || 1];
  return html`<h3>Then the heads are joined and passed through W<sub>O</sub></h3>
    <div class="joined" role="group" aria-label="Every head's context">
      ${joined.map(
        (context, head) =>
          html`<button aria-pressed=${head === state.head} aria-label="Head ${state.layer}.${head}, adds length ${number(lengths[head])}"
            title="Adds a vector of length ${number(lengths[head])}" @click=${() => set({ head })}>
            <span>${head}</span>${strip(context, theme.v, theme, top)}
            ${bar(lengths[head] / longest)}
          </button>`,
      )}
    </div>
    <p class="shapes">${plural(joined.length, "head")} × ${joined[0].length} = <b>${shape[0]}</b> numbers, times W<sub>O</sub>
      (<b>${shape[0]} × ${shape[1]}</b>), give <b>${shape[1]}</b> to add to the token:</p>
    ${strip(output, theme.accent, theme)}
    ${caption([`The bar under each head is the length of what it adds; this one's is ${number(lengths[state.head] ?? 0)}.`])}`;
}
