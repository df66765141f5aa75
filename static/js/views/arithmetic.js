// One row of one head, left to right, in the model's own numbers.

import { fullColourAt, strip } from "headscope/charts/strip.js";
import { passage } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { count, largest, number, percent, plural, signed } from "headscope/ui/format.js";
import { html, nothing } from "lit-html";

const MOST_KEYS = 24;
const [Q, K] = [html`<span class="q">q</span>`, html`<span class="k">k</span>`];

/** @type {Tab} */
export const arithmeticTab = {
  name: "arithmetic",
  title: "Arithmetic",
  view(scene) {
    const { kind, layer, head, query, key, combine, rollout, weighting } = scene.state;
    const body = {
      ...inputOf(scene.state),
      kind,
      layer,
      head,
      query,
      top: MOST_KEYS,
      include: key < 0 ? [] : [key],
    };
    const derived = Boolean(combine) || rollout || weighting === "value";
    /** @type {Answer<Explanation>} */
    const answer = scene.use("explain", body, passage(scene.run, kind, "keys").tokens);
    return whenReady(
      answer,
      (row) => html`<div class="arithmetic">
        ${derived ? html`<p class="note">This is the raw arithmetic of head ${layer}.${head} alone.</p>` : nothing}
        ${steps(scene, row)}${products(scene, row)}${projection(scene, row)}
      </div>`,
    );
  },
};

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
      <td class="weight"><span class="bar"><i style="width:${row.weights[at] * 100}%"></i></span>${number(row.weights[at], 3)}</td>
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
      row.keys.length < keys.length &&
        `These are the ${row.keys.length} heaviest of ${count(keys.length)} keys; the rest hold ${percent(row.unlisted_weight)}.`,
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
            <span class="bar"><i style="width:${(100 * lengths[head]) / longest}%"></i></span>
          </button>`,
      )}
    </div>
    <p class="shapes">${plural(joined.length, "head")} × ${joined[0].length} = <b>${shape[0]}</b> numbers, times W<sub>O</sub>
      (<b>${shape[0]} × ${shape[1]}</b>), give <b>${shape[1]}</b> to add to the token:</p>
    ${strip(output, theme.accent, theme)}
    ${caption([`The bar under each head is the length of what it adds; this one's is ${number(lengths[state.head] ?? 0)}.`])}`;
}
