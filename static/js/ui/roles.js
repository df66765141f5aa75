import { number, percent } from "headscope/ui/format.js";

/** What a head can be measured on. `cross` marks those that make sense between two sequences.
 * @type {Record<string, {title: string, meaning: string, cross?: boolean}>} */
export const ROLES = {
  previous_token: { title: "Previous token", meaning: "Mean attention to the token just before." },
  next_token: { title: "Next token", meaning: "Mean attention to the token just after." },
  self: { title: "Self", meaning: "Mean attention of a token to itself." },
  first_token: { title: "First token", meaning: "Mean attention to the first token.", cross: true },
  separator: {
    title: "Separators",
    meaning: "Mean attention to special tokens after the first.",
    cross: true,
  },
  duplicate_token: {
    title: "Duplicate token",
    meaning: "A repeated token's attention to its earlier copies.",
  },
  induction: { title: "Induction", meaning: "A repeated token's attention to what followed it before." },
  entropy: { title: "Entropy", meaning: "How spread out a row is, in nats; 0 is a single key.", cross: true },
  distance: { title: "Mean distance", meaning: "How far attention reaches, in tokens." },
};

/** @param {string} role */
export const isShare = (role) => role !== "entropy" && role !== "distance";

/** @param {string} role @returns {(score: number) => string} */
export const formatOf = (role) => (isShare(role) ? percent : (score) => number(score, 1));
