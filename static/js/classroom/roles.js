// What this tab is doing, kept from page to page. Roles belong to a tab, so a lecturer's other tabs stay private.

import { kept } from "headscope/classroom/kept.js";

export const presenting = kept(sessionStorage, "presenting", false);
export const hosting = kept(sessionStorage, "hosting", /** @type {RoomKey | null} */ (null));
export const following = kept(sessionStorage, "following", "");
export const detached = kept(sessionStorage, "detached", false);
/** The page that the lecturer last sent this tab to. On any other page, the student has detached. */
export const sentTo = kept(sessionStorage, "sent", "");
/** The place in the list of saved views, or -1 while the list is not being played. */
export const playing = kept(sessionStorage, "playing", -1);
/** What the class was last sent, which it keeps while the lecturer is on a private page. */
export const lastShown = kept(sessionStorage, "shown", "/learn");

/** Whether this tab lost its class to a newer one. */
export const takenOver = kept(sessionStorage, "taken", false);

/** An anonymous id for a tab or a phone. */
export const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const savedViews = kept(localStorage, "views", /** @type {SavedView[]} */ ([]));
/** Outlives the tab, so that the same join link works next week. */
export const roomKey = kept(localStorage, "room", /** @type {RoomKey | null} */ (null));
