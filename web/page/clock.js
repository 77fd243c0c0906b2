// Moments and axes of time: by the reader's clock, or since a simulation began.
import { svg } from "./dom.js";
import { duration } from "./format.js";
import { percent } from "./meter.js";
import { cluster } from "./summary.js";

const HOUR = 3600, DAY = 24 * HOUR;
const ROUND_STEPS = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
const MOST_TICKS = 6;
const TIME = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number} seconds As the API gives times. */
export function moment(seconds) {
  const summary = cluster();
  if (summary?.simulated) return duration(seconds < HOUR ? seconds : 60 * Math.round(seconds / 60));
  const day = DATE.format(seconds * 1000), isToday = summary && day === DATE.format(summary.now_s * 1000);
  return `${isToday ? "" : `${day}, `}${TIME.format(seconds * 1000)}`;
}

/** The round times in between. @param {number} from @param {number} to @param {number} shift From UTC. */
export function ticks(from, to, shift = 0) {
  const step = ROUND_STEPS.find((each) => (to - from) / each <= MOST_TICKS) ??
    DAY * Math.ceil((to - from) / MOST_TICKS / DAY);
  const first = Math.ceil((from + shift) / step) * step - shift;
  return Array.from({ length: Math.floor((to - first) / step) + 1 }, (_, index) => first + index * step);
}

/** @param {number} from @param {number} to @param {(at: number) => string} label */
export function axis(from, to, label, shift = 0) {
  return svg("svg", { class: "axis", "aria-hidden": "true" }, ticks(from, to, shift).map((at) => {
    const along = (at - from) / (to - from);
    const anchor = along < 0.04 ? "start" : along > 0.95 ? "end" : "middle";
    return svg("text", { x: percent(along, 1), y: 13, "text-anchor": anchor }, label(at));
  }));
}

/** An axis of moments, on which a midnight shows its date. @param {number} from @param {number} to */
export function calendarAxis(from, to) {
  if (cluster()?.simulated) return axis(from, to, duration);
  const shift = -60 * new Date(to * 1000).getTimezoneOffset();
  return axis(from, to, (at) => ((at + shift) % DAY ? TIME : DATE).format(at * 1000), shift);
}
