type Notices = Api.Notices;
type Scan = Api.Scan;

interface CorpusState {
  model: string;
  text: string;
  name: string;
  column: string;
  /** A scan that was opened, in place of one to run. */
  opened: Scan | null;
  x: string;
  y: string;
  layer: number;
  head: number;
}
