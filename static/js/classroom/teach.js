// The Teach page: open a room, and keep the list of views to step through.

import { endRoom, openRoom, room } from "headscope/classroom/host.js";
import { invitation } from "headscope/classroom/invitation.js";
import { ROOT } from "headscope/classroom/navigation.js";
import { play } from "headscope/classroom/presenter.js";
import { hosting, playing, roomKey, savedViews } from "headscope/classroom/tab-state.js";
import { parseViews, serialiseViews } from "headscope/classroom/views-file.js";
import { inputOf } from "headscope/ui/controls.js";
import { problem } from "headscope/ui/feedback.js";
import { copy, fileButton, readText, save } from "headscope/ui/files.js";
import { plural } from "headscope/ui/format.js";
import { html, nothing, render } from "lit-html";

const MAX_FILE_BYTES = 1_000_000;

/** @type {{error?: Error, message?: string, before?: SavedView[]}} The result of the last action. */
let outcome = {};

/** @param {SavedView[]} views @param {string} [message] Given, it comes with an offer to undo. */
function storeViews(views, message) {
  outcome = message ? { message, before: savedViews.get() } : {};
  savedViews.set(views);
  draw();
}

/** @param {string} text */
function open(text) {
  try {
    const views = parseViews(text);
    const own = savedViews.get();
    const added = views.filter(({ view }) => !own.some((each) => each.view === view));
    const message = own.length
      ? `Added ${plural(added.length, "view")} after your own.`
      : `Opened ${plural(views.length, "view")}.`;
    storeViews([...own, ...added], message);
  } catch (error) {
    fail(/** @type {Error} */ (error));
  }
}

/** @param {Error} error */
function fail(error) {
  outcome = { error };
  draw();
}

function classPanel() {
  const { invitation: invited, followers, failure } = room.state;
  return html`${problem(failure ? new Error(failure) : undefined)}${
    hosting.get()
      ? html`${invited ? invitation(invited) : nothing}
        <div class="toolbar"><b>${plural(followers, "student")} connected</b><span class="spacer"></span>
          <a href="${ROOT}/learn">Go to the lessons</a><button @click=${endRoom}>End the class</button></div>`
      : html`<div class="toolbar"><button class="primary" @click=${() => openRoom(roomKey.get())}>Start a class</button>
          ${roomKey.get() ? html`<button @click=${() => openRoom(null)}>Start with a new link</button>` : nothing}</div>`
  }`;
}

/** @param {SavedView} saved @param {number} index @param {SavedView[]} views */
function entry(saved, index, views) {
  const others = views.toSpliced(index, 1);
  /** @param {Event} event */
  const rename = (event) => storeViews(views.with(index, { ...saved, title: inputOf(event).value }));
  return html`<li><div class="toolbar">
    <input aria-label="Title of view ${index + 1}" .value=${saved.title} @change=${rename} />
    <button @click=${() => play(index)}>Show</button>
    <button aria-label="Move view ${index + 1} up" ?disabled=${!index} @click=${() => storeViews(others.toSpliced(index - 1, 0, saved))}>↑</button>
    <button aria-label="Remove view ${index + 1}" @click=${() => storeViews(others, `Removed “${saved.title}”.`)}>×</button>
  </div></li>`;
}

function viewsPanel() {
  const views = savedViews.get();
  const { error, message, before } = outcome;
  const copyLink = async () => {
    await copy(`${location.origin}${ROOT}/teach#${new URLSearchParams({ views: serialiseViews(views) })}`);
    outcome = { message: "The link is copied. It holds the views, and not your secret." };
    draw();
  };
  /** @param {File} file */
  const openFile = (file) => readText(file, MAX_FILE_BYTES).then(open, fail);
  return html`${problem(error)}
    ${message ? html`<p class="note" role="status">${message} ${before ? html`<button class="link" @click=${() => storeViews(before)}>Undo</button>` : nothing}</p>` : nothing}
    ${views.length ? html`<ol class="saved-views">${views.map(entry)}</ol>` : html`<p class="note">No views yet.</p>`}
    <div class="toolbar">
      <button class="primary" ?disabled=${!views.length} @click=${() => play(0)}>Present these</button>
      <button ?disabled=${!views.length} @click=${copyLink}>Copy link</button>
      <button ?disabled=${!views.length} @click=${() => save(new Blob([serialiseViews(views, 2)]), "headscope-views.json")}>Download</button>
      ${fileButton("Open a file…", ".json,application/json", openFile)}
    </div>`;
}

function draw() {
  render(classPanel(), /** @type {HTMLElement} */ (document.querySelector("#class")));
  render(viewsPanel(), /** @type {HTMLElement} */ (document.querySelector("#views")));
}

function readLink() {
  const { room, secret, views } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  history.replaceState(null, "", location.pathname); // the address bar is on the projector
  if (room && secret) openRoom({ room, secret });
  if (views !== undefined) open(views);
}

playing.set(-1);
room.subscribe(draw);
addEventListener("hashchange", readLink);
addEventListener("storage", draw);
readLink();
draw();
