// The latest bindings and evictions of pods, and admissions and suspensions of jobs.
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

/** @type {Record<string, [string, string, string]>} The label, its tone, and what leads to the node. */
const VERBS = {
  bind: ["Bind", "good", " to "], evict: ["Evict", "bad", " from "],
  admit: ["Admit", "good", ""], suspend: ["Suspend", "bad", ""],
};

/** @type {import("./controls.js").Column<import("./api.js").Decision>[]} */
const COLUMNS = [
  { title: "When", style: "time", cell: ({ at_s }) => when(at_s) },
  { title: "Pod or job", style: "name", cell: ({ namespace, pod, job, kind, explain_as }) => [
    explainLink({ kind: explain_as ?? "pod", namespace, name: pod ?? job }),
    detail(kind ? `${kind} in ${namespace}` : namespace)] },
  { title: "Decision", style: "wide", cell: ({ verb, node, message }) => [
    badge(VERBS[verb][0], VERBS[verb][1]), VERBS[verb][2],
    node && explainLink({ kind: "node", name: node }), detail(message)] },
];

export const decisionsView = listView({
  name: "decisions",
  filters: ["queue"],
  query: () => ({ jobs: "true" }),
  columns: COLUMNS,
  key: ({ at_s, verb, namespace, pod, job, explain_as }) => `${at_s} ${verb} ${explain_as} ${namespace}/${pod ?? job}`,
  whenEmpty: (isFiltered) => (isFiltered ? "No recent decision matches." : "Nothing has been decided yet."),
});

// Times are told against the scheduler's clock, which comes with the summary.
addEventListener("summary", () => decisionsView.element.hidden || decisionsView.show());
