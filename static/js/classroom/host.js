// The lecturer's end of a room: it sends this tab's view whenever that changes.

import { currentView, isPrivate, onViewChange } from "headscope/classroom/place.js";
import { following, hosting, lastShown, roomKey } from "headscope/classroom/roles.js";
import { call } from "headscope/core/api.js";
import { Store } from "headscope/core/store.js";

const REPEAT = 3000; // counts the class, and opens the room again after a restart
const PAUSE = 80; // a dragged slider need not send every value

export const room = new Store({
  followers: 0,
  trouble: "",
  invitation: /** @type {Invitation | null} */ (null),
});
let sending = Promise.resolve();
let waiting = false;

/** @param {string} path @param {RequestInit} [options] */
const ask = async (path, options) =>
  (await call(path, { ...options, signal: AbortSignal.timeout(5000) })).json();

/** @param {RoomKey} key @param {string | null} view */
const steer = (key, view) =>
  ask(`rooms/${key.room}`, {
    method: "PUT",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${key.secret}` },
    body: JSON.stringify({ view }),
  });

/** One call at a time, so that an older view can never overtake a newer. @param {() => Promise<unknown>} work */
function inTurn(work) {
  sending = sending
    .then(work)
    .catch((error) => room.set({ trouble: error.message }))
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
    const { followers } = await steer(key, view);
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
    room.set({ invitation: null });
    broadcast();
  });
}

export function endRoom() {
  const key = hosting.get();
  hosting.set(null);
  room.set({ invitation: null, trouble: "" });
  if (key) inTurn(() => steer(key, null));
}

onViewChange(broadcast);
setInterval(broadcast, REPEAT);
broadcast();
