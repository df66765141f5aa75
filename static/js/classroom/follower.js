// A student's tab: it goes where the lecturer goes, and sends nothing back but answers to their questions.

import { describe, isFollowing, joining, nextState } from "headscope/classroom/follower-state.js";
import { addBar, currentView, goTo, pageOf, ROOT } from "headscope/classroom/navigation.js";
import { forgetAnswers, poll, resendAnswer } from "headscope/classroom/poll.js";
import { detached, following, sentTo } from "headscope/classroom/tab-state.js";
import { ApiError, call, lines } from "headscope/core/api.js";
import { html, nothing, render } from "lit-html";

const TIMEOUT_MS = 25_000; // the server sends a heartbeat every ten seconds
const bar = addBar("Class");
const onJoinPage = location.pathname.startsWith(`${ROOT}/join/`);
const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const cameByOwnChoice = onJoinPage
  ? arrival?.type === "back_forward"
  : sentTo.get() !== pageOf(currentView());
let state = joining(detached.get() || cameByOwnChoice);
let touched = false;
let connection = new AbortController();

/** @param {import("headscope/classroom/follower-state.js").FollowEvent} event */
function dispatch(event) {
  state = nextState(state, event);
  draw();
  const leavesJoinPage = onJoinPage && state.status === "waiting" && !state.away;
  if (!following.get() || !(isFollowing(state) || leavesJoinPage)) return;
  touched = false;
  sentTo.set(pageOf(state.view));
  // Back returns to each earlier page and to the student's own work, but skips the lecturer's moves within a page.
  const rejoined = event.type === "rejoined";
  goTo(state.view, { afresh: rejoined, push: rejoined || pageOf(state.view) !== pageOf(currentView()) });
}

function draw() {
  const { status, away } = state;
  detached.set(away);
  poll.set({ follows: Boolean(following.get()) && !away && status !== "ended" });
  if (!following.get()) return bar.remove();
  const toggle = () => dispatch({ type: away ? "rejoined" : "detached" });
  render(
    html`<p role="status"><i class="status-dot ${isFollowing(state) ? "on" : ""}"></i>${describe(state)}</p>
      ${status === "live" ? html`<button class=${away ? "primary" : ""} @click=${toggle}>${away ? "Rejoin" : "Detach"}</button>` : nothing}
      <button class="link" @click=${leave}>Leave</button>`,
    bar,
  );
}

function leave() {
  following.set("");
  connection.abort();
  if (onJoinPage) goTo("/learn");
  draw();
}

/** @returns {Promise<string>} Why it ended. */
async function listen() {
  connection = new AbortController();
  const disconnect = connection.abort.bind(connection);
  let watchdog = setTimeout(disconnect, TIMEOUT_MS);
  try {
    const response = await call(`rooms/${following.get()}/views`, { signal: connection.signal });
    for await (const message of lines(response)) {
      clearTimeout(watchdog);
      watchdog = setTimeout(disconnect, TIMEOUT_MS);
      if (!("view" in message)) continue;
      if (message.view === null) forgetAnswers();
      else if (state.status !== "live") resendAnswer(); // a restarted server has forgotten it
      dispatch({ type: "received", ...message });
    }
  } catch (error) {
    // Any broken connection is retried. Only a refusal has a message that is worth showing.
    if (error instanceof ApiError && error.code !== "unreachable") return error.message;
  } finally {
    clearTimeout(watchdog);
  }
  return "Reconnecting…";
}

async function stayConnected() {
  for (let failures = 0; following.get(); failures++) {
    const cause = await listen();
    if (state.status !== "lost") failures = 0;
    dispatch({ type: "lost", cause });
    // The jitter keeps a whole class from reconnecting in the same instant.
    const pause = Math.min(2000, 250 * 2 ** failures) * (1 + Math.random());
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Changing anything detaches, so that the lecturer's next move never wipes out a student's work. An answer to
// the lecturer's question does not count as a change.
const detach = () => dispatch({ type: "detached" });
const isOwnWork = (/** @type {Event} */ { target }) =>
  !(/** @type {Element} */ (target).closest?.(".class-bar, .check-yourself, .guess"));
for (const name of ["pointerdown", "keydown"])
  addEventListener(name, (event) => (touched = isOwnWork(event)), true);
addEventListener("headscope:change", () => touched && detach());
addEventListener("input", (event) => isOwnWork(event) && detach());
addEventListener("submit", detach, true);
addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("a[href]") && detach());
// Back and Forward, within a page or to one that the browser has kept.
addEventListener("popstate", ({ isTrusted }) => isTrusted && detach());
addEventListener("pageshow", ({ persisted }) => persisted && detach());

// A phone that slept or changed network may hold a dead connection, so it reconnects.
addEventListener("online", () => connection.abort());
document.addEventListener("visibilitychange", () => document.hidden || connection.abort());
// A page that the browser keeps for Back must not stay connected, or it would count as another student.
addEventListener("pagehide", () => connection.abort());

draw();
stayConnected();
