// A student's tab: it goes where the lecturer goes, and sends nothing back.

import { addBar, goTo, ROOT } from "headscope/classroom/place.js";
import { detached, following } from "headscope/classroom/roles.js";
import { ApiError, call, lines } from "headscope/core/api.js";
import { html, nothing, render } from "lit-html";

const SILENCE = 25_000; // the server speaks every ten seconds
const bar = addBar("Class");
/** @type {string | null | undefined} The lecturer's view; null once the class has ended. */
let view;
let trouble = "Joining the class…";
let touched = false;
let connection = new AbortController();

function draw() {
  if (!following.get()) return bar.remove();
  const away = detached.get();
  const ended = view === null && "The class has ended.";
  render(
    html`<p role="status"><i class="lamp ${trouble || ended || away ? "" : "on"}"></i>${
      trouble || ended || (away ? "On your own" : "Following the lecturer")
    }</p>
      ${ended || trouble ? nothing : html`<button class=${away ? "primary" : ""} @click=${() => detach(!away)}>${away ? "Rejoin" : "Detach"}</button>`}
      <button class="link" @click=${leave}>Leave</button>`,
    bar,
  );
}

function catchUp() {
  draw();
  if (!view || detached.get()) return;
  touched = false;
  goTo(view);
}

/** @param {boolean} away */
function detach(away) {
  detached.set(away);
  catchUp();
}

function leave() {
  following.set("");
  connection.abort();
  if (location.pathname.startsWith(`${ROOT}/join/`)) goTo("/learn");
  draw();
}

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
      [view, trouble] = [message.view, ""];
      catchUp();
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
    if (!trouble) failures = 0;
    trouble = cause;
    draw();
    // Spread out, so that a whole class does not call back in the same instant.
    const pause = Math.min(2000, 250 * 2 ** failures) * (1 + Math.random());
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Changing anything detaches, so that the lecturer's next move never wipes out a student's work.
for (const name of ["pointerdown", "keydown"])
  addEventListener(name, (event) => (touched = !bar.contains(/** @type {Node} */ (event.target))), true);
addEventListener("headscope:change", () => touched && detach(true));
addEventListener("input", ({ target }) => {
  if (/** @type {Element} */ (target).matches(":not([type=radio])")) detach(true);
});
addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("a[href]") && detach(true));

// A phone that slept or changed network may hold a connection that is dead and does not know it.
addEventListener("online", () => connection.abort());
document.addEventListener("visibilitychange", () => document.hidden || connection.abort());

draw();
stayConnected();
