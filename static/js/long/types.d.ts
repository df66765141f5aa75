type LongState = typeof import("headscope/long/state.js").DEFAULTS;

type LongExample = Api.Document;
type Reading = Api.Reading;

/** A reading, and the state that it answers. */
interface LongScene extends Page<LongState> {
  reading: Reading;
}
