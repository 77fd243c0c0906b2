// When waiting work is expected to start, and when running work is stopped.
import { moment } from "./clock.js";
import { html } from "./dom.js";
import { counted, roughly } from "./format.js";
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
    return [`Expected to start in ${roughly(timing.expected_wait_s)}`, ...after];
  }
  if (timing.start_outlook === "after_unlimited") return ["Start unknown; no time limit on ", ...names];
  return timing.time_left_s === undefined ? [] : [`${roughly(timing.time_left_s)} left of its time limit`];
}

/** A line for a row's status, if there is anything to say. @param {Timing} timing */
export function timingDetail(timing) {
  const said = words(timing);
  return said.length > 0 && html("div", { class: "detail" }, ...said);
}

/** @type {Record<string, string>} */
const UNKNOWN_BECAUSE = {
  not_by_waiting: "waiting alone will not start it", too_far: "it is too far back in line to work out",
};

/** The same as a column, which also says why a start is not known. @param {Timing} timing */
export function timingCell(timing) {
  const { expected_wait_s, expected_start_s = 0, start_outlook, time_limit_s, time_left_s } = timing;
  const names = awaited(timing);
  /** @param {import("./dom.js").Child[]} said */
  const below = (...said) => html("div", { class: "detail" }, ...said);
  const limit = time_limit_s !== undefined && below(`may then run for ${roughly(time_limit_s)}`);
  if (expected_wait_s !== undefined) {
    return [html("b", {}, `in ${roughly(expected_wait_s)}`),
      below(`by ${moment(expected_start_s)}`, ...(names.length ? [", after ", ...names] : [])), limit];
  }
  const unknown = html("span", { class: "unknown" }, "unknown");
  if (start_outlook === "after_unlimited") return [unknown, below("no time limit on ", ...names)];
  if (start_outlook) return [unknown, below(UNKNOWN_BECAUSE[start_outlook])];
  return time_left_s === undefined ? [] : ["Started", below(...words(timing))];
}
