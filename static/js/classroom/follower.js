// A student's tab: it goes where the lecturer goes, and sends nothing back but answers to their questions.

import { after, isFollowing, joining, statusOf } from "headscope/classroom/following.js";
import { addBar, currentView, goTo, pageOf, ROOT } from "headscope/classroom/place.js";
import { poll, resendAnswer } from "headscope/classroom/poll.js";
import { detached, following, sentTo } from "headscope/classroom/roles.js";
import { ApiError, call, lines } from "headscope/core/api.js";
import { html, nothing, render } from "lit-html";

const SILENCE = 25_000; // the server speaks every ten seconds
const bar = addBar("Class");
const atDoor = location.pathname.startsWith(`${ROOT}/join/`);
let state = joining(detached.get() || !(atDoor || sentTo.get() === pageOf(currentView())));
let touched = false;
let connection = new AbortController();

/** @param {import("headscope/classroom/following.js").FollowEvent} event */
function dispatch(event) {
  state = after(state, event);
  draw();
  if (!following.get() || !(isFollowing(state) || (atDoor && state.line === "waiting"))) return;
  touched = false;
  sentTo.set(pageOf(state.view));
  goTo(state.view, { afresh: event.type === "rejoined" });
}

function draw() {
  const { line, away } = state;
  detached.set(away);
  poll.set({ follows: Boolean(following.get()) && !away && line !== "ended" });
  if (!following.get()) return bar.remove();
  const toggle = () => dispatch({ type: away ? "rejoined" : "wandered" });
  render(
    html`<p role="status"><i class="lamp ${isFollowing(state) ? "on" : ""}"></i>${statusOf(state)}</p>
      ${line === "live" ? html`<button class=${away ? "primary" : ""} @click=${toggle}>${away ? "Rejoin" : "Detach"}</button>` : nothing}
      <button class="link" @click=${leave}>Leave</button>`,
    bar,
  );
}

function leave() {
  following.set("");
  connection.abort();
  if (atDoor) goTo("/learn");
  draw();
}

/** @returns {Promise<string>} Why it ended. */
async function listen() {
  connection = new AbortController();
  const hangUp = connection.abort.bind(connection);
  let watchdog = setTimeout(hangUp, SILENCE);
  try {
    const response = await call(`rooms/${following.get()}/views`, { signal: connection.signal });
    for await (const message of lines(response)) {
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, SILENCE);
      if (!("view" in message)) continue;
      if (state.line !== "live") resendAnswer(); // a restarted server has forgotten it
      dispatch({ type: "heard", ...message });
    }
  } catch (error) {
    // Whatever broke the connection, the cure is to call again.
    if (error instanceof ApiError && error.code !== "unreachable") return error.message;
  } finally {
    clearTimeout(watchdog);
  }
  return "Reconnecting…";
}

async function stayConnected() {
  for (let failures = 0; following.get(); failures++) {
    const cause = await listen();
    if (state.line !== "lost") failures = 0;
    dispatch({ type: "lost", cause });
    // Spread out, so that a whole class does not call back in the same instant.
    const pause = Math.min(2000, 250 * 2 ** failures) * (1 + Math.random());
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Changing anything detaches, so that the lecturer's next move never wipes out a student's work. An answer to
// the lecturer's question is no such change.
const wander = () => dispatch({ type: "wandered" });
const isOwn = (/** @type {Event} */ { target }) =>
  !(/** @type {Element} */ (target).closest?.(".class-bar, .check-yourself, .guess"));
for (const name of ["pointerdown", "keydown"])
  addEventListener(name, (event) => (touched = isOwn(event)), true);
addEventListener("headscope:change", () => touched && wander());
addEventListener("input", (event) => isOwn(event) && wander());
addEventListener("submit", wander, true);
addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("a[href]") && wander());
// Back and Forward, within a page or to one that the browser has kept.
addEventListener("popstate", ({ isTrusted }) => isTrusted && wander());
addEventListener("pageshow", ({ persisted }) => persisted && wander());

// A phone that slept or changed network may hold a connection that is dead and does not know it.
addEventListener("online", () => connection.abort());
document.addEventListener("visibilitychange", () => document.hidden || connection.abort());

draw();
stayConnected();
