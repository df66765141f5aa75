// When the usual model is not on the server yet, the page opens on a built-in one and fetches it meanwhile.

import { post } from "headscope/core/api.js";
import { listingOf, modelTitle } from "headscope/explorer/scene.js";
import { inputOf } from "headscope/explorer/state.js";
import { bytes } from "headscope/ui/format.js";
import { switchModel } from "headscope/views/input.js";
import { html, nothing } from "lit-html";

/**
 * Starts the download, outside the page's own requests so that the page is not busy while it lasts.
 * @param {Catalogue} catalogue
 * @param {State} usual What the page would have opened on.
 * @param {() => void} redraw
 * @returns {(context: Context) => Template} A line that says why the built-in model is shown.
 */
export function downloadDefault(catalogue, usual, redraw) {
  /** @type {{progress?: Progress, error?: Error, ready?: boolean}} */
  let download = {};
  let dismissed = false; // once the usual model has been opened
  /** @param {typeof download} status */
  const update = (status) => {
    download = status;
    redraw();
  };
  const start = () =>
    post("run", inputOf(usual), { onProgress: (progress) => update({ progress }) }).then(
      () => {
        Object.assign(listingOf(catalogue, usual.model) ?? {}, { downloaded: true });
        update({ ready: true });
      },
      (error) => update({ error }),
    );
  const again = () => {
    update({});
    start();
  };
  start();

  return (context) => {
    const { progress, error, ready } = download;
    dismissed ||= Boolean(ready) && context.state.model === usual.model;
    if (dismissed || context.state.model === usual.model) return nothing;
    const title = modelTitle(catalogue, usual.model);
    const amount = progress?.stage === "Downloading" && progress.total > 0;
    const why = `The page opened on the built-in ${catalogue.fallback}, which needs no network`;
    const [text, action] = ready
      ? [
          `${title} is ready.`,
          html`<button @click=${() => switchModel(context, usual.model)}>Open ${title}</button>`,
        ]
      : error
        ? [`${why}, because ${error.message}`, html`<button @click=${again}>Try again</button>`]
        : [
            `${why}, while ${title} downloads.`,
            amount
              ? html`<span class="muted" aria-hidden="true">${bytes(progress.done)} of ${bytes(progress.total)}</span>`
              : nothing,
          ];
    return html`<div class="note toolbar" role="status"><p class="spacer">${text}</p>${action}</div>`;
  };
}
