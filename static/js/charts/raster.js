import { mix } from "headscope/ui/theme.js";

/** A small image as a URL, to be scaled up. @param {number} width @param {number} height @param {(x: number, y: number) => number[]} rgba */
export function raster(width, height, rgba) {
  const image = new ImageData(width, height);
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++) image.data.set(rgba(x, y), 4 * (y * width + x));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas.toDataURL();
}

/** @param {string[]} stops @param {number} share */
export const opaque = (stops, share) => [...mix(stops, share), 255];
