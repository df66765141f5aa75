import { inputOf } from "headscope/explorer/state.js";

/** The picture or clip as the model received it, which no edit changes.
 * @param {Scene} scene @returns {Answer<SeenPicture & SeenClip>} Whichever the model reads. */
export const askSeen = ({ use, state }) =>
  use("seen", { ...inputOf({ ...state, edits: [] }), format: "safetensors" });
