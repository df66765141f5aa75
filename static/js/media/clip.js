// The transcript's tokens against seconds, over the spectrogram, with playback.

import { colourBar } from "headscope/charts/backdrop.js";
import { axis, frame, headroom, plain, toSvg } from "headscope/charts/plot.js";
import { memo } from "headscope/core/store.js";
import { caveatsOf, cellsOf, subjectOf, titleOf, tokensIn } from "headscope/explorer/scene.js";
import { viewOf } from "headscope/explorer/state.js";
import { opaque, raster } from "headscope/media/raster.js";
import { askSeen } from "headscope/media/seen.js";
import { arrow } from "headscope/ui/controls.js";
import { caption, whenReady } from "headscope/ui/feedback.js";
import { clamp, largest, number, percent, range, shorten } from "headscope/ui/format.js";
import { colorscale } from "headscope/ui/theme.js";
import { html } from "lit-html";

const SPECTROGRAM = 110;

const sound = memo((/** @type {SeenClip} */ { spectrogram: { shape, data } }, /** @type {Theme} */ theme) =>
  raster(shape[1], shape[0], (x, y) =>
    opaque([theme.paper, theme.ink], (data[(shape[0] - 1 - y) * shape[1] + x] / 255) ** 2),
  ),
);

const alignment = memo(
  /** @param {AttentionMap} map @param {SeenClip} seen @param {Token[]} rows @param {string} scale @returns {Draw} */
  (map, seen, rows, scale) => (width, theme, title) => {
    const seconds = seen.frames * seen.frame_seconds;
    const tall = clamp(rows.length * 20, 460);
    const split = SPECTROGRAM / (tall + SPECTROGRAM + 8);
    const labels = rows.map(({ predicts, label }) =>
      plain(shorten(predicts ?? label, width < 480 ? 10 : 18)),
    );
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
    const yaxis = {
      domain: [split + 0.015, 1],
      range: [rows.length - 0.5, -0.5],
      tick0: 0,
      dtick: Math.ceil((rows.length * 14) / tall),
    };
    return {
      data: [cells],
      backdrop: width < 480 ? undefined : colourBar(bar, place, theme),
      layout: {
        ...frame(theme, title),
        height: tall + SPECTROGRAM + 60 + headroom(title),
        margin: { l: width < 480 ? 76 : 130, r: width < 480 ? 6 : 76, t: 6 + headroom(title), b: 46 },
        xaxis: axis(theme, "Seconds", {
          range: [0, seconds],
          anchor: "free",
          position: 0,
          showgrid: false,
          zeroline: false,
        }),
        yaxis: {
          ...yaxis,
          labelalias: { ...labels },
          tickformat: "d",
          ticklabelstandoff: 4,
          showgrid: false,
          zeroline: false,
          fixedrange: true,
        },
        images: [
          {
            source: sound(seen, theme),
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
function play({ note }, { samples, rate }, from) {
  stop();
  const audio = new AudioContext();
  const buffer = audio.createBuffer(1, samples.data.length, rate);
  buffer.getChannelData(0).set(Float32Array.from(samples.data, (sample) => sample / 32768));
  const source = new AudioBufferSourceNode(audio, { buffer });
  source.connect(audio.destination);
  source.start(0, from);
  playing = { audio, began: from };
  const timer = setInterval(() => {
    if (playing?.audio === audio && from + audio.currentTime > buffer.duration) stop();
    if (playing?.audio !== audio) clearInterval(timer);
    note({});
  }, 60);
  note({});
}

function stop() {
  playing?.audio.close();
  playing = undefined;
}

/** @param {Scene} scene @param {SeenClip} seen @returns {Answer<AttentionMap>} */
const askMap = ({ use, state }, seen) =>
  use(
    "attention",
    { ...viewOf({ ...state, hide: [] }), cols: [0, seen.frames], format: "safetensors" },
    `${state.media} ${state.level} ${JSON.stringify(state.edits)}`,
  );

/** @param {Scene} scene @param {SeenClip} seen @param {AttentionMap} map */
function notes(scene, seen, map) {
  const padding =
    1 -
    range(map.weights.data.length).reduce((sum, at) => sum + map.weights.data[at], 0) / map.weights.shape[0];
  const seconds = number(scene.run.tokens.length * seen.frame_seconds, 0);
  return [
    `The model pads the clip to ${seconds} s; that padding is not drawn, and holds ${percent(Math.max(0, padding))} of the attention.`,
    ...caveatsOf(scene).filter((sentence) => !/^(Pooled|Merged|Hidden)/.test(sentence)),
  ];
}

/** @param {Scene} scene @param {SeenClip} seen @param {AttentionMap} map */
function view(scene, seen, map) {
  const { queries, query, theme, set } = scene;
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
  /** @param {number} unit */
  const choose = (unit, replace = false) =>
    set({ query: tokensIn(scene, "queries", clamp(unit, queries.length - 1))[0] }, { replace });
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    const move = arrow(event);
    if (move) choose(query + move[0] + move[1], true);
  };
  return html`<p class="output" dir="auto">“${scene.run.prediction.text}”</p>
    <div class="toolbar listening">
      <button class="primary" @click=${() => (playing ? stop() : play(scene, seen, 0))}>${playing ? "Stop" : "Play"}</button>
      <p><bdi class="q">${queries[query].predicts}</bdi> listens most at <b>${number(peak)} s</b> <span class="muted">${subjectOf(scene.state)}</span></p>
      <button class="link" @click=${() => play(scene, seen, Math.max(0, peak - 0.15))}>Play from there</button>
    </div>
    <plot-figure class="alignment" tabindex="0" role="application" aria-label="Tokens against seconds. Arrow keys choose a token."
      .draw=${alignment(map, seen, queries, scene.state.scale)} .theme=${theme} .shapes=${shapes} @keydown=${onKey}
      @pick=${(/** @type {CustomEvent<PlotPoint>} */ { detail }) => choose(detail.y)}></plot-figure>
    ${caption(["Each row is the step that writes that token.", ...notes(scene, seen, map)])}`;
}

/** @type {Tab} */
export const clipTab = {
  name: "clip",
  title: "Sound",
  view: (scene) =>
    scene.kind === "cross"
      ? whenReady(askSeen(scene), (seen) => whenReady(askMap(scene, seen), (map) => view(scene, seen, map)))
      : html`<p class="empty">Tokens meet seconds in cross-attention. Choose Cross, or see this kind under Heatmap.</p>`,
  async picture(scene) {
    const seen = askSeen(scene).value;
    const map = scene.kind === "cross" && seen && askMap(scene, seen).value;
    return map
      ? toSvg(
          alignment(map, seen, scene.queries, scene.state.scale),
          titleOf(scene, undefined, notes(scene, seen, map)),
        )
      : null;
  },
};
