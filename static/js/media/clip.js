// The transcript's tokens against seconds, over the spectrogram, with playback.

import { colourBar } from "headscope/charts/backdrop.js";
import { axis, frame, headingOf, headroom, toSvg } from "headscope/charts/plot.js";
import { opaque, raster } from "headscope/charts/raster.js";
import { lettering, ticks, widest } from "headscope/charts/ticks.js";
import { memo } from "headscope/core/store.js";
import { cellOf, cellsOf, firstUnits, tokensIn } from "headscope/explorer/scene.js";
import { inputOf, mapBody } from "headscope/explorer/state.js";
import { askSeen } from "headscope/media/seen.js";
import { arrow } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, number, percent, range, shorten } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { heatmapTab } from "headscope/views/heatmap.js";
import { html } from "lit-html";

const SPECTROGRAM = 110;

const spectrogramImage = memo(
  (/** @type {SeenClip} */ { spectrogram: { shape, data } }, /** @type {Theme} */ theme) =>
    raster(shape[1], shape[0], (x, y) =>
      opaque([theme.paper, theme.ink], (data[(shape[0] - 1 - y) * shape[1] + x] / 255) ** 2),
    ),
);

const alignment = memo(
  /** @param {AttentionMap} map @param {SeenClip} seen @param {string} scale @returns {Draw} */
  (map, seen, scale) => (width, theme, title) => {
    const seconds = seen.frames * seen.frame_seconds;
    const rows = map.labels.rows.map((label) => shorten(label, title ? 40 : width < 480 ? 12 : 26));
    const { font, pitch } = lettering(rows.length, { file: true, narrow: false });
    const tall = Math.max(clamp(rows.length * 20, 400), Math.min(rows.length, 128) * pitch);
    const down = ticks(rows, tall, pitch);
    const split = SPECTROGRAM / (tall + SPECTROGRAM + 8);
    const high = scale === "fixed" ? 1 : largest(map.weights.data) || 1;
    const cells = {
      ...{ type: "heatmap", z: cellsOf(map), x0: seen.frame_seconds / 2, dx: seen.frame_seconds },
      ...{ zmin: 0, zmax: high, colorscale: colorscale(theme.ramp), showscale: false },
      hovertemplate: "%{y} at %{x:.2f} s: <b>%{z:.4f}</b><extra></extra>",
    };
    const bar = { title: "Attention", stops: theme.ramp, low: 0, high, shares: true };
    const place = {
      x: width - 66,
      y: 6 + headroom(title),
      length: Math.min(220, Math.max(110, tall)),
      flat: false,
    };
    return {
      data: [cells],
      backdrop: width < 480 ? undefined : colourBar(bar, place, theme),
      layout: {
        ...frame(theme, title),
        height: tall + SPECTROGRAM + 60 + headroom(title),
        margin: { l: widest(rows, font) + 24, r: width < 480 ? 6 : 76, t: 6 + headroom(title), b: 46 },
        xaxis: axis(theme, `Seconds${down.note}`, {
          range: [0, seconds],
          anchor: "free",
          position: 0,
          showgrid: false,
          zeroline: false,
        }),
        yaxis: {
          ...down.axis,
          domain: [split + 0.015, 1],
          range: [rows.length - 0.5, -0.5],
          tickfont: { size: font },
          ticklabelstandoff: 4,
          showgrid: false,
          zeroline: false,
          fixedrange: true,
        },
        images: [
          {
            source: spectrogramImage(seen, theme),
            xref: "x",
            yref: "paper",
            x: 0,
            y: split,
            sizex: seconds,
            sizey: split,
            sizing: "stretch",
          },
        ],
      },
    };
  },
);

/** @type {{audio: AudioContext, began: number} | undefined} */
let playing;

/** @param {Scene} scene @param {SeenClip} seen @param {number} from Seconds. */
function play({ setTransient }, { samples, rate }, from, until = samples.data.length / rate) {
  stop();
  const audio = new AudioContext();
  const buffer = audio.createBuffer(1, samples.data.length, rate);
  buffer.getChannelData(0).set(Float32Array.from(samples.data, (sample) => sample / 32768));
  const source = new AudioBufferSourceNode(audio, { buffer });
  source.connect(audio.destination);
  source.start(0, from, until - from);
  playing = { audio, began: from };
  const timer = setInterval(() => {
    if (playing?.audio === audio && from + audio.currentTime > until) stop();
    if (playing?.audio !== audio) clearInterval(timer);
    setTransient({});
  }, 60);
  setTransient({});
}

function stop() {
  playing?.audio.close();
  playing = undefined;
}

/** The padding is cut off, so no key needs hiding. @param {Scene} scene @param {SeenClip} seen */
function ask({ use, state, run }, seen) {
  const hide = state.hide.filter((name) => name === "special_rows");
  const body = { ...mapBody({ ...state, hide }), cols: [0, seen.frames] };
  return {
    body,
    answer: /** @type {Answer<AttentionMap>} */ (use("attention", { ...body, format: "safetensors" }, run)),
  };
}

/** The transcript, each word with the time at which it was said. @param {Scene} scene @param {SeenClip} seen @param {number | undefined} now */
function transcript(scene, seen, now) {
  /** @type {Answer<Api.WordTimes>} */
  const { value } = scene.use("times", inputOf(scene.state));
  const rows = scene.run.output_tokens ?? [];
  /** @param {TimedWord} word */
  const chip = ({ label, row, start, end }) => {
    const choose = () => {
      scene.set({ query: rows.findIndex(({ word }) => word === row) });
      play(scene, seen, start, end);
    };
    const current = now === undefined ? rows[scene.state.query].word === row : start <= now && now < end;
    return html`<button aria-pressed=${current} title="${number(start)} to ${number(end)} s" @click=${choose}>
      <bdi>${label}</bdi><small>${number(start, 1)}</small></button>`;
  };
  return html`<div class="timed" role="group" aria-label="Words and their times in seconds">${value?.words.map(chip)}</div>`;
}

/** @param {Scene} scene @param {SeenClip} seen @param {AttentionMap} map */
function notes(scene, seen, map) {
  const padding =
    1 -
    range(map.weights.data.length).reduce((sum, at) => sum + map.weights.data[at], 0) / map.weights.shape[0];
  const seconds = number(scene.run.tokens.length * seen.frame_seconds, 0);
  return [
    scene.state.combine === "alignment" &&
      `The alignment heads are ${map.heads.map((pair) => pair.join(".")).join(", ")}.`,
    `The model pads the clip to ${seconds} s; that padding is not drawn${scene.state.combine === "max" ? "" : `, and holds ${percent(Math.max(0, padding))} of the attention`}.`,
  ];
}

/** @param {Scene} scene @param {SeenClip} seen @param {AttentionMap} map */
function view(scene, seen, map) {
  const { queries, theme, set } = scene;
  const units = firstUnits(map.query_spans);
  const query = Math.max(0, cellOf(map.query_spans, scene.query));
  const row = map.weights.data.slice(query * seen.frames, (query + 1) * seen.frames);
  const peak = row.indexOf(largest(row)) * seen.frame_seconds;
  const now = playing && playing.began + playing.audio.currentTime;
  const shapes = [
    {
      type: "rect",
      xref: "paper",
      x0: 0,
      x1: 1,
      y0: query - 0.5,
      y1: query + 0.5,
      line: { color: theme.q, width: 1.5 },
    },
    ...(now === undefined
      ? []
      : [
          { type: "line", x0: now, x1: now, yref: "paper", y0: 0, y1: 1, line: { color: theme.k, width: 2 } },
        ]),
  ];
  /** @param {number} cell */
  const choose = (cell, replace = false) =>
    set({ query: tokensIn(scene, "queries", units[clamp(cell, units.length - 1)])[0] }, { replace });
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    if (move) choose(query + move[0] + move[1], true);
  };
  if (!units.length) return html`<p class="empty">The model heard no words in this clip.</p>`;
  return html`<p class="output" dir="auto">“${scene.run.prediction.text}”</p>${transcript(scene, seen, now)}
    <div class="toolbar playback">
      <button class="primary" @click=${() => (playing ? stop() : play(scene, seen, 0))}>${playing ? "Stop" : "Play"}</button>
      <p><bdi class="q">${queries[units[query]]?.predicts}</bdi> listens most at <b>${number(peak)} s</b> <span class="muted">${map.labels.subject}</span></p>
      <button class="link" @click=${() => play(scene, seen, Math.max(0, peak - 0.15))}>Play from there</button>
    </div>
    <plot-figure class="alignment" tabindex="0" role="application" aria-label="Tokens against seconds. Arrow keys choose a token."
      .draw=${alignment(map, seen, scene.state.scale)} .theme=${theme} .shapes=${shapes} @keydown=${onKey}
      @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => choose(detail.y)}></plot-figure>
    ${caption([...map.labels.notes, ...notes(scene, seen, map)])}`;
}

/** @type {Tab} */
export const clipTab = {
  name: "clip",
  title: "Sound",
  view: (scene) =>
    scene.kind === "cross"
      ? whenReady(askSeen(scene), (seen) =>
          whenReady(ask(scene, seen).answer, (map) => view(scene, seen, map)),
        )
      : // Tokens meet seconds only in cross-attention.
        html`${scene.run.prediction.task === "tags" ? html`<p class="output" dir="auto">“${scene.run.prediction.text}”</p>` : ""}${heatmapTab.view(scene)}`,
  shown(scene) {
    if (scene.kind !== "cross") return heatmapTab.shown(scene);
    const seen = askSeen(scene).value;
    if (!seen) return;
    const { body, answer } = ask(scene, seen);
    const map = answer.value;
    if (!map?.labels.rows.length || answer.pending) return;
    const picture = () =>
      toSvg(alignment(map, seen, scene.state.scale), headingOf(map.labels, notes(scene, seen, map)));
    return { path: "attention", body, field: "weights", labels: map.labels, picture };
  },
};
