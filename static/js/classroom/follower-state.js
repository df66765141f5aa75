// The one state machine of a tab that follows a class. It knows nothing of the page; follower.js acts on it.

/**
 * @typedef {object} Following
 * @property {"joining" | "waiting" | "live" | "lost" | "ended"} status Of the connection to the room.
 * @property {boolean} away Whether the student has detached from the lecturer.
 * @property {string} view The last one that the lecturer sent.
 * @property {string} cause Why the connection was lost.
 *
 * @typedef {{type: "received", view: string | null, waiting?: boolean} | {type: "lost", cause: string} | {type: "detached" | "rejoined"}} FollowEvent
 */

/** @param {boolean} away @returns {Following} */
export const joining = (away) => ({ status: "joining", away, view: "", cause: "" });

/** @param {Following} state @param {FollowEvent} event @returns {Following} */
export function nextState(state, event) {
  switch (event.type) {
    case "received":
      if (event.view === null) return { ...state, status: "ended" };
      return { ...state, status: event.waiting ? "waiting" : "live", view: event.view };
    case "lost":
      return { ...state, status: "lost", cause: event.cause };
    default:
      return { ...state, away: event.type === "detached" };
  }
}

/** Only then is the tab on the lecturer's view. @param {Following} state */
export const isFollowing = ({ status, away }) => status === "live" && !away;

/** @param {Following} state */
export const describe = ({ status, away, cause }) =>
  ({
    joining: "Joining the class…",
    waiting: "Waiting for the lecturer…",
    live: away ? "On your own" : "Following the lecturer",
    lost: cause,
    ended: "The class has ended.",
  })[status];
