// The lecturer's bar: present mode, the clicker, saved views and the size of the class.

import { openRoom, room } from "headscope/classroom/host.js";
import { invitation } from "headscope/classroom/invitation.js";
import {
  addBar,
  currentView,
  goTo,
  isPrivate,
  onViewChange,
  pageOf,
  ROOT,
} from "headscope/classroom/navigation.js";
import {
  hosting,
  playing,
  presenting,
  roomKey,
  savedViews,
  takenOver,
} from "headscope/classroom/tab-state.js";
import { PUBLISHED } from "headscope/core/published.js";
import { html, nothing, render } from "lit-html";

/** What clickers send. @type {Record<string, number>} */
const MOVES = { PageDown: 1, ArrowRight: 1, PageUp: -1, ArrowLeft: -1 };
const page = document.documentElement;
const bar = addBar("Presenter");

/** @param {boolean} on */
export function present(on) {
  presenting.set(on);
  if (!on) playing.set(-1);
  page.classList.toggle("presenting", on);
  page.classList.remove("blank");
  dispatchEvent(new Event("headscope:present"));
  draw();
}

/** @param {number} index A place in the list of saved views. */
export function play(index) {
  const saved = savedViews.get()[index];
  if (!saved) return;
  playing.set(index);
  present(true);
  goTo(saved.view);
  scrollTo(0, 0);
}

function leaveList() {
  playing.set(-1);
  draw();
}

/** A step or view that is taller than the screen is scrolled through first. @param {number} by */
function move(by) {
  // A question to the class is answered before the lecturer moves on.
  if (by > 0 && !dispatchEvent(new Event("headscope:reveal", { cancelable: true }))) return;
  const at = playing.get();
  const stepper = at < 0 && document.querySelector("[data-stepper]");
  if (stepper) return void stepper.dispatchEvent(new CustomEvent("step", { detail: by }));
  const hidden = by > 0 ? page.scrollHeight - innerHeight - scrollY : scrollY;
  if (hidden > 40) return scrollBy(0, by * innerHeight * 0.75);
  if (at < 0) dispatchEvent(new CustomEvent("headscope:step", { detail: by }));
  else if (at + by < savedViews.get().length) play(at + by);
  else leaveList();
}

function saveView() {
  const step = document.querySelector(".step.current h3")?.textContent;
  const text = new URLSearchParams(location.hash.slice(1)).get("text");
  const title = [document.title.split(" · ")[0], step ?? text?.slice(0, 60)].filter(Boolean).join(": ");
  savedViews.set([...savedViews.get(), { title, view: currentView() }]);
  draw();
}

function draw() {
  const [views, at, on] = [savedViews.get(), playing.get(), presenting.get()];
  const saved = views.some(({ view }) => view === currentView());
  const { followers, failure, invitation: invited } = room.state;
  bar.hidden = !on && !hosting.get() && !takenOver.get();
  const steps = html`<button aria-label="Previous" @click=${() => move(-1)}>←</button>
    <button aria-label="Next" @click=${() => move(1)}>→</button>
    ${views[at] ? html`<span class="caption">${at + 1} of ${views.length}: ${views[at].title}</span><button class="link" @click=${leaveList}>Leave the list</button>` : nothing}`;
  render(
    html`${on ? steps : nothing}
      <p role="status">${
        hosting.get()
          ? html`<i class="status-dot ${failure ? "" : "on"}"></i>${failure || `${followers} connected`}`
          : takenOver.get()
            ? html`Another tab has taken over the class. <button @click=${() => openRoom(roomKey.get())}>Present from this one</button>`
            : nothing
      }</p>
      ${invited ? html`<button popovertarget="invitation">Join link</button><div id="invitation" class="card" popover>${invitation(invited)}</div>` : nothing}
      ${isPrivate() || PUBLISHED ? nothing : html`<button ?disabled=${saved} @click=${saveView}>${saved ? "Saved" : "Save view"}</button>`}
      ${PUBLISHED ? html`<a href="${ROOT}/index.html">Lessons</a>` : html`<a href="${ROOT}/learn">Lessons</a><a href="${ROOT}/teach">Views and class</a>`}
      <button @click=${() => present(!on)}>${on ? "Stop presenting" : "Start presenting"}</button>`,
    bar,
  );
}

addEventListener("keydown", (event) => {
  if (!presenting.get() || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
  const inField = /** @type {Element} */ (event.target).matches("input, textarea, select");
  // A clicker's page keys work wherever the cursor was left; the arrows belong to a field that has it.
  if (event.key in MOVES && (!inField || event.key.startsWith("Page"))) {
    event.preventDefault();
    page.classList.remove("blank");
    move(MOVES[event.key]);
  } else if (!inField && ["b", "."].includes(event.key)) page.classList.toggle("blank");
});

// Going to another page ends the playing of the saved views.
if (pageOf(savedViews.get()[playing.get()]?.view ?? "") !== pageOf(currentView())) playing.set(-1);
room.subscribe(draw);
onViewChange(draw);
draw();
