// A published course carries Plotly deflated, since not every web host compresses what it sends.

import { inflate } from "headscope/core/inflate.js";

const packed = document.querySelector("#packed-plotly")?.getAttribute("href");
if (packed && !("Plotly" in globalThis)) {
  const source = new Blob([await inflate(await (await fetch(packed)).blob())], {
    type: "text/javascript; charset=utf-8",
  });
  const script = Object.assign(document.createElement("script"), { src: URL.createObjectURL(source) });
  await new Promise((onload) => document.head.append(Object.assign(script, { onload })));
}
