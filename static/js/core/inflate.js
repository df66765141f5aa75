/** @param {Blob} deflated */
export const inflate = (deflated) =>
  new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
