// The jobs that are queued whole, and at first those that wait, in the order of their lines.
import { badge, choice, detail, reasonTone } from "./controls.js";
import { matchingDecisions } from "./decisions.js";
import { count, counted, describe, roughly } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink, route } from "./route.js";
import { cluster } from "./summary.js";
import { timingCell } from "./timing.js";

/** @typedef {import("./api.js").Job} Job */

const STATES = [["waiting", "Waiting"], ["admitted", "Admitted"], ["all", "All"]];

/** Whoever searches for a job may not know its state. */
function state() {
  const now = route();
  if (STATES.some(([value]) => value === now.state)) return now.state;
  return now.q.trim() ? "all" : "waiting";
}

/** @param {Job} job */
function status(job) {
  if (job.state === "admitted") return [badge("Admitted", "good")];
  const now = cluster()?.now_s;
  return [badge(job.reason || "Pending", reasonTone(job.reason ?? "")),
    now !== undefined && ` for ${roughly(now - (job.waiting_since_s ?? now))}`, detail(job.message)];
}

/** @type {import("./controls.js").Column<Job>[]} */
const COLUMNS = [
  { title: "Place", style: "number place", cell: ({ place_in_line }) => (place_in_line ? count(place_in_line) : "") },
  { title: "Job", style: "name", cell: (job) => [
    explainLink({ ...job, kind: job.explain_as }), detail(`${job.kind} in ${job.namespace}`)] },
  { title: "Queue", cell: ({ queue }) => queue && explainLink({ kind: "queue", name: queue }) },
  { title: "Size", style: "size", cell: (job) => [counted(job.pods, "pod"), detail(describe(job.request))] },
  { title: "Status", style: "reason", cell: status },
  { title: "Expected start", style: "start", cell: timingCell },
];

export const jobsView = listView({
  name: "jobs",
  filters: ["queue", "namespace", "application", "reason"],
  query: () => ({ state: state() === "all" ? "" : state() }),
  choices: () => choice("State", "state", state(), STATES, { reason: "" }),
  below: matchingDecisions(),
  columns: COLUMNS,
  key: (job) => `${job.explain_as}/${job.namespace}/${job.name}`,
  whenEmpty(isFiltered) {
    if (state() === "all") return isFiltered ? "No job matches." : "No job is queued whole.";
    return isFiltered ? `No ${state()} job matches.` : `No job is ${state()}.`;
  },
});

// Waits are told against the scheduler's clock, which comes with the summary.
addEventListener("summary", () => jobsView.element.hidden || jobsView.show());
