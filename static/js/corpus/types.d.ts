type Notices = Api.Notices;
type Scan = Api.Scan;
type MeansResult = Api.MeanEffects | Api.MeanContributions | Api.MeanAttention;
type Experiment = MeansResult | Api.Circuit;
type CorpusState = typeof import("headscope/corpus/state.js").DEFAULTS;
type CorpusPage = Page<CorpusState> & { catalogue: Catalogue };

/** A finished experiment, and the request that gave it unless it came from a file. */
interface Finished {
  result: Experiment;
  request?: string;
}

/** A corpus or a table of examples: its text or else its bytes in base64, and how the user chose to read it. */
interface TableFile {
  text: string;
  file: string;
  name: string;
  choices: { of?: string; options?: Json };
}
