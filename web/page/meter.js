// A bar of use. It is SVG because the content security policy forbids style attributes.
import { svg } from "./dom.js";

/**
 * @typedef {{used: number, borrowed?: number, stopping?: number, reserved?: number, stranded?: number,
 *   unavailable?: number, lent?: number, guaranteed?: number}} Parts `borrowed` is part of `used`.
 */

/**
 * The parts side by side, in a box of this height. Room that is reserved while its pods still stop
 * lies over their lower half.
 * @param {Parts} parts @param {number} scale @param {number} top @param {number} height
 */
export function segments(parts, scale, top, height) {
  const { used, borrowed = 0, stopping = 0, reserved = 0, stranded = 0, unavailable = 0, lent = 0 } = parts;
  /** @param {string} kind @param {number} from @param {number} size */
  const bar = (kind, from, size, inset = 0) => size > 0 && svg("rect", {
    class: kind, x: percent(from, scale), width: percent(size, scale), y: top + inset, height: height - inset,
  });
  const reservedFrom = Math.max(Math.min(used + stopping, scale - reserved), used);
  return [
    bar("track", 0, scale), bar("lent", (parts.guaranteed ?? 0) - lent, lent),
    bar("used", 0, used - borrowed), bar("borrowed", used - borrowed, borrowed),
    bar("reserved", reservedFrom, reserved), bar("stopping", used, stopping),
    reservedFrom < used + stopping && bar("reserved", reservedFrom, reserved, height / 2),
    bar("unavailable", scale - stranded - unavailable, unavailable), bar("stranded", scale - stranded, stranded)];
}

/** @param {number} value @param {number} scale */
export function percent(value, scale) {
  return `${(100 * value / scale).toFixed(2)}%`;
}

/** @param {Parts} parts @param {number} whole */
export function meter(parts, whole) {
  const { used, stopping = 0, reserved = 0, guaranteed = 0 } = parts;
  const scale = Math.max(whole, used + Math.max(stopping, reserved), guaranteed, 1), at = percent(guaranteed, scale);
  return svg("svg", { class: "meter", "aria-hidden": "true" }, segments(parts, scale, 2, 8),
    guaranteed > 0 && svg("line", { class: "guarantee", x1: at, x2: at, y1: 0, y2: 12 }));
}
