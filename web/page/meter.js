// A bar of use. It is SVG because the content security policy forbids style attributes.
import { svg } from "./dom.js";

/**
 * Use beyond a guarantee has its own colour, since it can be taken back.
 * @param {number} used @param {number} whole @param {number} guaranteed 0 for none.
 */
export function meter(used, whole, guaranteed = 0) {
  const scale = Math.max(whole, used, guaranteed, 1);
  /** @param {number} value */
  const percent = (value) => `${(100 * value / scale).toFixed(2)}%`;
  /** @param {string} kind @param {number} value */
  const bar = (kind, value) => svg("rect", { class: kind, y: 2, height: 8, rx: 2, width: percent(value) });
  return svg("svg", { class: "meter", "aria-hidden": "true" },
    bar("track", scale),
    bar(guaranteed ? "borrowed" : "used", used),
    guaranteed > 0 && [
      bar("used", Math.min(used, guaranteed)),
      svg("line", { class: "guarantee", x1: percent(guaranteed), x2: percent(guaranteed), y1: 0, y2: 12 })]);
}
