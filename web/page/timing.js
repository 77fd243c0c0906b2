// When waiting work is expected to start, and when running work is stopped.
import { html } from "./dom.js";
import { counted, duration } from "./format.js";
import { explainLink } from "./route.js";

/** @typedef {import("./api.js").Timing} Timing */

/** @param {Timing} timing */
function awaited({ waits_for = [], waits_for_others = 0 }) {
  const all = [...waits_for.map((link) => explainLink(link)),
    ...(waits_for_others ? [counted(waits_for_others, "other application")] : [])];
  return all.flatMap((each, index) => (index ? [", ", each] : [each]));
}

/** @param {Timing} timing */
function words(timing) {
  const names = awaited(timing);
  if (timing.expected_wait_s !== undefined) {
    const after = names.length ? [", after ", ...names] : [];
    return [`Expected to start in ${duration(timing.expected_wait_s)}`, ...after];
  }
  if (timing.start_outlook === "after_unlimited") return ["Start unknown; no time limit on ", ...names];
  return timing.time_left_s === undefined ? [] : [`${duration(timing.time_left_s)} left of its time limit`];
}

/** A line for a row's status, if there is anything to say. @param {Timing} timing */
export function timingDetail(timing) {
  const said = words(timing);
  return said.length > 0 && html("div", { class: "detail" }, ...said);
}
