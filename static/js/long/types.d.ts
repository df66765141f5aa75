type LongState = typeof import("headscope/long/state.js").DEFAULTS;

interface LongExample {
  title: string;
  text: string;
  question: string;
  answer: string;
  fact: number;
}

interface Reading {
  answer: string;
  lead_in: string;
  own_answer: string;
  probability: number;
  tokens: number;
  passages: { text: string; gap: string; tokens: number; share: number }[];
  elsewhere: { first_token: number; question: number; answer: number; other: number };
  fact_scores: number[][] | null;
  input: { text: string; output_ids: number[] | null; max_new_tokens: number | null };
  notes: string[];
}

/** A reading, and the state that it answers. */
interface LongScene extends Page<LongState> {
  reading: Reading;
}
