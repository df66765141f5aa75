// The lecturer's side of a room. It sends this tab's view whenever that changes.

import { currentView, isPrivate, onViewChange } from "headscope/classroom/navigation.js";
import { poll } from "headscope/classroom/poll.js";
import {
  following,
  hosting,
  lastShown,
  randomId,
  roomKey,
  takenOver,
} from "headscope/classroom/tab-state.js";
import { call } from "headscope/core/api.js";
import { Store } from "headscope/core/store.js";

const HEARTBEAT_MS = 3000; // counts the class, and opens the room again after a restart
const RECOUNT_MS = 400; // while the class is answering
const PAUSE_MS = 80; // a dragged slider need not send every value

export const room = new Store({
  followers: 0,
  failure: "",
  invitation: /** @type {Invitation | null} */ (null),
});
let sending = Promise.resolve();
let waiting = false;
let tab = randomId(); // the newest id takes over the room, so the tab that was loaded last presents

/** @param {string} path @param {RequestInit} [options] */
const fetchJson = async (path, options) =>
  (await call(path, { ...options, signal: AbortSignal.timeout(5000) })).json();

/** @param {RoomKey} key @param {string | null} view */
const putView = (key, view) =>
  fetchJson(`rooms/${key.room}`, {
    method: "PUT",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${key.secret}` },
    body: JSON.stringify({ view, tab, question: poll.state.question }),
  });

/** One call at a time, so that an older view can never overtake a newer. @param {() => Promise<unknown>} work */
function enqueue(work) {
  sending = sending
    .then(work)
    .catch((error) =>
      error.code === "taken_over" ? stopHosting(true) : room.set({ failure: error.message }),
    )
    .then(() => new Promise((resolve) => setTimeout(resolve, PAUSE_MS)));
}

function broadcast() {
  if (waiting) return;
  waiting = true;
  enqueue(async () => {
    waiting = false;
    const key = hosting.get();
    if (!key) return;
    const view = isPrivate() ? lastShown.get() : currentView();
    const { question } = poll.state;
    const { followers, answers } = await putView(key, view);
    if (answers && question === poll.state.question) poll.set({ counts: answers });
    lastShown.set(view);
    const invitation = room.state.invitation ?? (await fetchJson(`rooms/${key.room}/invitation`));
    room.set({ followers, failure: "", invitation });
  });
}

/** @param {RoomKey | null} key Without one, a new room is made. */
export function openRoom(key) {
  enqueue(async () => {
    roomKey.set(key ?? (await fetchJson("room-key")));
    hosting.set(roomKey.get());
    following.set("");
    takenOver.set(false);
    tab = randomId();
    poll.set({ hosts: true });
    room.set({ invitation: null });
    broadcast();
  });
}

/** @param {boolean} toAnotherTab */
function stopHosting(toAnotherTab) {
  hosting.set(null);
  takenOver.set(toAnotherTab);
  poll.set({ hosts: false });
  room.set({ invitation: null, failure: "" });
}

export function endRoom() {
  const key = hosting.get();
  stopHosting(false);
  if (key) enqueue(() => putView(key, null));
}

onViewChange(broadcast);
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) tab = randomId();
});
setInterval(broadcast, HEARTBEAT_MS);
setInterval(() => poll.state.question && broadcast(), RECOUNT_MS);
broadcast();
