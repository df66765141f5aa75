// A published course has no server. Each call is looked up in a file that is named after it.

import { digest } from "headscope/core/digest.js";
import { inflate } from "headscope/core/inflate.js";

const { dataset } = document.documentElement;
export const PUBLISHED = "published" in dataset;

const LEFT_OUT = {
  detail:
    "This needs the running Headscope program. This copy of the course has only what was computed ahead.",
  code: "left_out",
};

/** What the server answered when the course was published. @param {string} path @param {RequestInit} [options] */
export async function computedAhead(path, { method = "GET", headers, body = null, signal } = {}) {
  const address = `${dataset.root}/answers/${digest(`${path} ${body}`)}.bin`;
  // `headscope publish` opens these very pages, and computes each file as it is asked for.
  const recording = { method: "PUT", body: JSON.stringify({ method, path, headers, body }) };
  const response = await fetch(address, { signal, ...("recording" in globalThis && recording) });
  // Some hosts send their front page in place of a missing file.
  const answer = response.ok && (await inflate(await response.blob()).catch(() => null));
  return answer ? new Response(answer) : Response.json(LEFT_OUT, { status: 404 });
}

/** The seed after this one. A published course has only a few. @param {number} seed */
export const nextSeed = (seed) => (PUBLISHED ? (seed + 1) % 3 : seed + 1);
