/** A weight that is not 0 or 1 is never rounded to either. @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.995 && share < 1) return ">99%";
  return `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/** With a true minus sign. @param {number} value */
export const number = (value, digits = 2) =>
  (Number(value.toFixed(digits)) || 0).toFixed(digits).replace("-", "−");

/** @param {number} value */
export const signed = (value, digits = 2) =>
  (Number(value.toFixed(digits)) > 0 ? "+" : "") + number(value, digits);

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });

/** 1st, 2nd, … @param {number} value */
export const ordinal = (value) =>
  `${value}${Reflect.get({ one: "st", two: "nd", few: "rd" }, ORDINALS.select(value)) ?? "th"}`;

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {number} time In seconds. */
export const duration = (time) => (time < 1 ? `${Math.round(time * 1000)} ms` : `${time.toFixed(1)} s`);

/** @param {string} text @param {number} most */
export function shorten(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, index) => index);

/** @param {number} value @param {number} last */
export const clamp = (value, last) => Math.max(0, Math.min(Math.trunc(value), last));

/** Spreading a long list into Math.max overflows the stack. @param {ArrayLike<number | null>} values */
export function largest(values) {
  let most = 0;
  for (let at = 0; at < values.length; at++) most = Math.max(most, Math.abs(values[at] ?? 0));
  return most;
}

/** @param {number[][]} scores `[layer][head]`. @returns The heads, the largest score first. */
export const ranked = (scores, size = (/** @type {number} */ score) => score) =>
  scores
    .flatMap((row, layer) => row.map((score, head) => ({ layer, head, score })))
    .sort((a, b) => size(b.score) - size(a.score));

/** A whole answer can be very unlikely, and how unlikely still matters. @param {number} probability */
export const chance = (probability) =>
  probability >= 0.001 || probability === 0
    ? percent(probability)
    : probability.toExponential(1).replace("-", "−");
