// Every choice that a figure offers, found from its controls.

import { range } from "headscope/ui/format.js";

const MOST_CELLS = 400; // past this, one cell of each row stands for the row

/**
 * @typedef {object} Choice
 * @property {string} name
 * @property {(() => unknown)[]} presses One after another, each on the figure as the last one left it.
 * @property {string} [group] The label of its row of buttons.
 */

/**
 * @param {Element} figure
 * @param {number} most Of a long run of like choices, such as a slider's stops, this many are taken.
 * @param {boolean} withPairs Whether to include each pair of words, and each cell of a map.
 * @returns {Choice[]}
 */
export function choicesIn(figure, most, withPairs) {
  /** Drawing again may replace a control, so it is found anew for each press. @param {string} selector */
  const controls = (selector) =>
    [...figure.querySelectorAll(selector)].map((element, at) => ({
      element: /** @type {HTMLInputElement} */ (element),
      name: (element.ariaLabel ?? element.textContent).trim().replaceAll(/\s+/g, " "),
      /** @param {Event} event @param {Json} [properties] */
      send: (event, properties) =>
        Object.assign(figure.querySelectorAll(selector)[at], properties).dispatchEvent(event),
    }));
  /** @typedef {ReturnType<typeof controls>[number]} Control */
  /** @param {Control} control */
  const click = (control) => () => control.send(new MouseEvent("click", { bubbles: true, cancelable: true }));
  /** @param {Choice[]} all */
  const some = (all) =>
    all.length <= most ? all : range(most).map((at) => all[Math.round((at * (all.length - 1)) / (most - 1))]);
  /** @param {Control} control @param {string} type @param {string[]} values */
  const settings = (control, type, values) =>
    values.map((value) => ({
      name: `${control.name}: ${value}`,
      presses: [() => control.send(new Event(type), { value })],
    }));
  /** @param {Control} control @param {object[]} details */
  const picks = (control, details) =>
    details.map((detail) => ({
      name: `${control.name}: ${JSON.stringify(detail)}`,
      presses: [() => control.send(new CustomEvent("pick", { detail }))],
    }));

  const clickable = controls("button:enabled, [type=checkbox], [role=option], .pick");
  const runs = Map.groupBy(
    clickable,
    ({ element }) => element.closest("table, ol, [role=listbox], svg") ?? element,
  );
  const words = controls(".sentence [id*=queries]");
  return [
    ...[...runs.values()].map((run) =>
      run.map((each) => ({
        name: each.name,
        presses: [click(each)],
        group: each.element.closest(".segmented")?.ariaLabel ?? "",
      })),
    ),
    ...controls("select").flatMap((each) => {
      const values = [...each.element.children].map((option) => option.getAttribute("value") ?? "");
      // Numbered options are one run of like choices. Each worded option is a run of its own.
      const alike = Map.groupBy(values, (value) => (/^\d+$/.test(value) ? "numbered" : value));
      return [...alike.values()].map((run) => settings(each, "change", run));
    }),
    ...controls("[type=range]").map((each) => settings(each, "input", stopsOf(each.element))),
    ...controls("head-grid").map((each) => picks(each, Reflect.get(each.element, "tiles"))),
    ...controls("plot-figure").map((each) => picks(each, withPairs ? cellsOf(each.element) : [])),
    words.flatMap((from) =>
      (withPairs ? words : []).map((to) => ({
        name: `${from.name} → ${to.name}`,
        presses: [click(from), click(to)],
      })),
    ),
  ].flatMap(some);
}

/** @param {HTMLInputElement} slider */
function stopsOf(slider) {
  const [min, max, step] = [Number(slider.min), Number(slider.max), Number(slider.step) || 1];
  return range(Math.round((max - min) / step) + 1).map((at) => `${min + at * step}`);
}

/** @param {Element} plot */
function cellsOf(plot) {
  /** @type {{z?: unknown[][]}[]} */
  const traces = Reflect.get(plot.querySelector("div") ?? {}, "data") ?? [];
  const rows = traces.findLast(({ z }) => z)?.z ?? [];
  return rows.flatMap((row, y) =>
    range(rows.length * row.length > MOST_CELLS ? 1 : row.length).map((x) => ({ x, y })),
  );
}
