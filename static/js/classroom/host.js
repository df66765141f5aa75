// The lecturer's end of a room: it sends this tab's view whenever that changes.

import { currentView, isPrivate, onViewChange } from "headscope/classroom/place.js";
import { poll } from "headscope/classroom/poll.js";
import { following, hosting, lastShown, randomId, roomKey, takenOver } from "headscope/classroom/roles.js";
import { call } from "headscope/core/api.js";
import { Store } from "headscope/core/store.js";

const REPEAT = 3000; // counts the class, and opens the room again after a restart
const RECOUNT = 400; // while the class is answering
const PAUSE = 80; // a dragged slider need not send every value

export const room = new Store({
  followers: 0,
  trouble: "",
  invitation: /** @type {Invitation | null} */ (null),
});
let sending = Promise.resolve();
let waiting = false;
let tab = randomId(); // new to the room at each load, so that the tab which was opened last is the one that presents

/** @param {string} path @param {RequestInit} [options] */
const ask = async (path, options) =>
  (await call(path, { ...options, signal: AbortSignal.timeout(5000) })).json();

/** @param {RoomKey} key @param {string | null} view */
const steer = (key, view) =>
  ask(`rooms/${key.room}`, {
    method: "PUT",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${key.secret}` },
    body: JSON.stringify({ view, tab, question: poll.state.question }),
  });

/** One call at a time, so that an older view can never overtake a newer. @param {() => Promise<unknown>} work */
function inTurn(work) {
  sending = sending
    .then(work)
    .catch((error) =>
      error.code === "taken_over" ? stopHosting(true) : room.set({ trouble: error.message }),
    )
    .then(() => new Promise((resolve) => setTimeout(resolve, PAUSE)));
}

function broadcast() {
  if (waiting) return;
  waiting = true;
  inTurn(async () => {
    waiting = false;
    const key = hosting.get();
    if (!key) return;
    const view = isPrivate() ? lastShown.get() : currentView();
    const { question } = poll.state;
    const { followers, answers } = await steer(key, view);
    if (answers && question === poll.state.question) poll.set({ counts: answers });
    lastShown.set(view);
    const invitation = room.state.invitation ?? (await ask(`rooms/${key.room}/invitation`));
    room.set({ followers, trouble: "", invitation });
  });
}

/** @param {RoomKey | null} key Without one, a new room is made. */
export function openRoom(key) {
  inTurn(async () => {
    roomKey.set(key ?? (await ask("room-key")));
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
  room.set({ invitation: null, trouble: "" });
}

export function endRoom() {
  const key = hosting.get();
  stopHosting(false);
  if (key) inTurn(() => steer(key, null));
}

onViewChange(broadcast);
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) tab = randomId();
});
setInterval(broadcast, REPEAT);
setInterval(() => poll.state.question && broadcast(), RECOUNT);
broadcast();
