// A chart of amounts over time, stacked on each other.
import { svg } from "./dom.js";

export const WIDTH = 1000, HEIGHT = 100;

/** @typedef {{kind: string, values: number[]}} Layer One value for each step. `kind` is its class. */

/** The height of each step. @param {Layer[]} layers */
export function totals(layers) {
  return (layers[0]?.values ?? []).map((_, step) => layers.reduce((sum, { values }) => sum + values[step], 0));
}

/**
 * @param {string} label @param {Layer[]} layers From the bottom up.
 * @param {number[]} edges Of the steps, from 0 to 1; one more than there are steps.
 * @param {number} top The amount at the chart's top. @param {import("./dom.js").Child[]} marks
 */
export function stack(label, layers, edges, top, ...marks) {
  const xs = edges.map((edge) => (WIDTH * edge).toFixed(1));
  // Each layer is drawn from the ground, in front of those above it, so no gap shows between two.
  const areas = layers.map(({ kind }, index) => svg("path", {
    class: `layer ${kind}`,
    d: `M${xs[0]} ${HEIGHT}${totals(layers.slice(0, index + 1)).map(
      (total, step) => `V${(HEIGHT * (1 - total / (top || 1))).toFixed(2)}H${xs[step + 1]}`).join("")}V${HEIGHT}Z`,
  }));
  return svg("svg", {
    class: "plot stack", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img",
    "aria-label": label,
  }, areas.filter((_, index) => layers[index].values.some(Boolean)).reverse(), marks);
}
