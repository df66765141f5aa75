interface Notices {
  count: number;
  first: { line: number; reason: string }[];
}

interface Scan {
  format: "headscope-scan";
  version: number;
  model: string;
  kind: Kind;
  rows: number;
  roles: Record<string, { rows: number; scores: number[][]; examples: [number, number][][][] }>;
  texts: Record<string, string>;
  skipped: Notices;
  cut: Notices;
}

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
