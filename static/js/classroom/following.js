// The one state machine of a tab that follows a class. It knows nothing of the page; follower.js acts on it.

/**
 * @typedef {object} Following
 * @property {"joining" | "waiting" | "live" | "lost" | "ended"} line The connection to the room.
 * @property {boolean} away Whether the student has gone their own way.
 * @property {string} view The lecturer's last.
 * @property {string} cause Why the line is lost.
 *
 * @typedef {{type: "heard", view: string | null, waiting?: boolean} | {type: "lost", cause: string} | {type: "wandered" | "rejoined"}} FollowEvent
 */

/** @param {boolean} away @returns {Following} */
export const joining = (away) => ({ line: "joining", away, view: "", cause: "" });

/** @param {Following} state @param {FollowEvent} event @returns {Following} */
export function after(state, event) {
  switch (event.type) {
    case "heard":
      if (event.view === null) return { ...state, line: "ended" };
      return { ...state, line: event.waiting ? "waiting" : "live", view: event.view };
    case "lost":
      return { ...state, line: "lost", cause: event.cause };
    default:
      return { ...state, away: event.type === "wandered" };
  }
}

/** Only then is the tab on the lecturer's view. @param {Following} state */
export const isFollowing = ({ line, away }) => line === "live" && !away;

/** @param {Following} state */
export const statusOf = ({ line, away, cause }) =>
  ({
    joining: "Joining the class…",
    waiting: "Waiting for the lecturer…",
    live: away ? "On your own" : "Following the lecturer",
    lost: cause,
    ended: "The class has ended.",
  })[line];
