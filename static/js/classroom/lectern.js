// The lecturer's bar: present mode, the clicker, saved views and the size of the class.

import { room } from "headscope/classroom/host.js";
import { invitation } from "headscope/classroom/invitation.js";
import { addBar, currentView, goTo, isPrivate, onViewChange, ROOT } from "headscope/classroom/place.js";
import { hosting, playing, presenting, savedViews } from "headscope/classroom/roles.js";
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
}

/** A step that is taller than the screen is scrolled through before it is left. @param {number} by */
function move(by) {
  if (playing.get() >= 0) return play(playing.get() + by);
  const stepper = document.querySelector("[data-stepper]");
  if (stepper) return void stepper.dispatchEvent(new CustomEvent("step", { detail: by }));
  const hidden = by > 0 ? page.scrollHeight - innerHeight - scrollY : scrollY;
  if (hidden > 40) scrollBy(0, by * innerHeight * 0.75);
  else dispatchEvent(new CustomEvent("headscope:step", { detail: by }));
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
  const { followers, trouble, invitation: invited } = room.state;
  bar.hidden = !on && !hosting.get();
  const steps = html`<button aria-label="Previous" @click=${() => move(-1)}>←</button>
    <button aria-label="Next" @click=${() => move(1)}>→</button>
    ${views[at] ? html`<span class="caption">${at + 1} of ${views.length}: ${views[at].title}</span>` : nothing}`;
  render(
    html`${on ? steps : nothing}
      <p role="status">${
        hosting.get()
          ? html`<i class="lamp ${trouble ? "" : "on"}"></i>${trouble || `${followers} connected`}`
          : nothing
      }</p>
      ${invited ? html`<button popovertarget="invitation">Join link</button><div id="invitation" class="card" popover>${invitation(invited)}</div>` : nothing}
      ${isPrivate() ? nothing : html`<button ?disabled=${saved} @click=${saveView}>${saved ? "Saved" : "Save view"}</button>`}
      <a href="${ROOT}/learn">Lessons</a><a href="${ROOT}/teach">Views and class</a>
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

room.subscribe(draw);
onViewChange(draw);
draw();
