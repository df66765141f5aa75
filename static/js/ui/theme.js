// Colours for what is drawn on canvases and in Plotly. static/css/base.css has the same ones for the page.

export const FONT = "Inter, system-ui, Helvetica, Arial, sans-serif";

export const LIGHT = {
  paper: "#ffffff",
  wash: "#eef1f7",
  ink: "#1a2030",
  muted: "#5d667a",
  line: "#e2e5ec",
  hatch: "#c4c9d4",
  accent: "#2b50c8",
  q: "#c2410c",
  k: "#08795f",
  v: "#8f35ad",
  // One hue with steadily changing lightness, so it reads the same to every kind of colour vision.
  ramp: ["#f1f5fd", "#b4cbf5", "#6f9be8", "#3563d0", "#172a78"],
  diverging: ["#9a3412", "#f0a273", "#f5f5f7", "#86abec", "#1e3a9a"],
};

/** @type {Theme} */
export const DARK = {
  paper: "#171b24",
  wash: "#222836",
  ink: "#e8ebf2",
  muted: "#9aa3b5",
  line: "#2a303d",
  hatch: "#434b5c",
  accent: "#8fb0ff",
  q: "#ff9a62",
  k: "#45d0a9",
  v: "#d69af0",
  ramp: ["#1e2638", "#28479a", "#4478e0", "#8fb6f7", "#e6f0ff"],
  diverging: ["#ffc39c", "#b85a22", "#222732", "#3f6fd4", "#bcd4ff"],
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export function currentTheme() {
  const chosen = document.documentElement.dataset.theme;
  return (chosen ? chosen === "dark" : prefersDark.matches) ? DARK : LIGHT;
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  prefersDark.addEventListener("change", listener);
  new MutationObserver(listener).observe(document.documentElement, { attributeFilter: ["data-theme"] });
}

/** @param {string[]} stops @param {number} share From 0 to 1. @returns {number[]} Red, green and blue. */
export function mix(stops, share) {
  const at = Math.max(0, Math.min(1, share || 0)) * (stops.length - 1);
  const index = Math.min(Math.floor(at), stops.length - 2);
  const [from, to] = [stops[index], stops[index + 1]].map((hex) => Number.parseInt(hex.slice(1), 16));
  return [16, 8, 0].map((shift) => {
    const [a, b] = [(from >> shift) & 255, (to >> shift) & 255];
    return Math.round(a + (b - a) * (at - index));
  });
}

const SHADES = 1024;
/** @type {WeakMap<string[], {fill: string, text: string}[]>} A long text asks for thousands at each render. */
const shades = new WeakMap();

/** A fill from a scale, with the text colour that contrasts most. @param {string[]} stops @param {number} share */
export function shade(stops, share) {
  const [known, level] = [shades.get(stops) ?? [], Math.round(Math.max(0, Math.min(1, share || 0)) * SHADES)];
  shades.set(stops, known);
  known[level] ??= newShade(stops, level / SHADES);
  return known[level];
}

/** @param {string[]} stops @param {number} share */
function newShade(stops, share) {
  const channels = mix(stops, share);
  const [r, g, b] = channels.map((channel) => (channel / 255) ** 2.2);
  return { fill: `rgb(${channels})`, text: 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.179 ? "#000" : "#fff" };
}

/** @param {string[]} stops */
export const colorscale = (stops) => stops.map((stop, index) => [index / (stops.length - 1), stop]);
