// Whether this browser tab presents, hosts or follows. It is stored for each tab, so a lecturer's other tabs stay private.

import { stored } from "headscope/core/storage.js";

export const presenting = stored(sessionStorage, "presenting", false);
export const hosting = stored(sessionStorage, "hosting", /** @type {RoomKey | null} */ (null));
export const following = stored(sessionStorage, "following", "");
export const detached = stored(sessionStorage, "detached", false);
/** The page that the lecturer last sent this tab to. On any other page, the student has detached. */
export const sentTo = stored(sessionStorage, "sent", "");
/** The place in the list of saved views, or -1 while the list is not being played. */
export const playing = stored(sessionStorage, "playing", -1);
/** What the class was last sent, which it keeps while the lecturer is on a private page. */
export const lastShown = stored(sessionStorage, "shown", "/learn");

/** Whether this tab lost its class to a newer one. */
export const takenOver = stored(sessionStorage, "taken", false);

/** An anonymous id for a tab or a phone. */
export const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const savedViews = stored(localStorage, "views", /** @type {SavedView[]} */ ([]));
/** Outlives the tab, so that the same join link works next week. */
export const roomKey = stored(localStorage, "room", /** @type {RoomKey | null} */ (null));
