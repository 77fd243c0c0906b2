// The latest bindings and evictions.
import { badge, detail } from "./controls.js";
import { duration } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink } from "./route.js";
import { cluster } from "./summary.js";

/** @param {number} seconds */
function when(seconds) {
  const summary = cluster();
  if (!summary) return "";
  return summary.simulated ? `at ${duration(seconds)}` : `${duration(summary.now_s - seconds)} ago`;
}

/** @type {import("./controls.js").Column<import("./api.js").Decision>[]} */
const COLUMNS = [
  { title: "When", style: "time", cell: ({ at_s }) => when(at_s) },
  { title: "Pod", style: "name", cell: ({ namespace, pod }) => [
    explainLink({ kind: "pod", namespace, name: pod }), detail(namespace)] },
  { title: "Decision", style: "wide", cell: ({ verb, node, message }) => [
    ...(verb === "evict" ? [badge("Evict", "bad"), " from "] : [badge("Bind", "good"), " to "]),
    explainLink({ kind: "node", name: node }), detail(message)] },
];

export const decisionsView = listView({
  name: "decisions",
  filters: ["queue"],
  columns: COLUMNS,
  key: ({ at_s, verb, namespace, pod }) => `${at_s} ${verb} ${namespace}/${pod}`,
  whenEmpty: (isFiltered) => (isFiltered ? "No recent decision matches." : "Nothing has been decided yet."),
});

// Times are told against the scheduler's clock, which comes with the summary.
addEventListener("summary", () => decisionsView.element.hidden || decisionsView.show());
