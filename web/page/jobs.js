// The jobs that are queued whole, and at first those that wait, in the order of their lines.
import { badge, choice, detail } from "./controls.js";
import { count, counted, describe, duration } from "./format.js";
import { listView } from "./list-view.js";
import { reasonTone } from "./pods.js";
import { explainLink, route } from "./route.js";
import { cluster } from "./summary.js";
import { timingDetail } from "./timing.js";

/** @typedef {import("./api.js").Job} Job */

function state() {
  return ["admitted", "all"].includes(route().state) ? route().state : "waiting";
}

/** @param {Job} job */
function status(job) {
  if (job.state === "admitted") return [badge("Admitted", "good")];
  const now = cluster()?.now_s;
  return [badge(job.reason || "Waiting", reasonTone(job.reason ?? "")),
    now !== undefined && ` for ${duration(now - (job.waiting_since_s ?? now))}`, detail(job.message)];
}

/** @type {import("./controls.js").Column<Job>[]} */
const COLUMNS = [
  { title: "Job", style: "name", cell: (job) => [
    explainLink({ ...job, kind: job.explain_as }), detail(`${job.kind} in ${job.namespace}`)] },
  { title: "Queue", style: "minor", cell: ({ queue }) => queue && explainLink({ kind: "queue", name: queue }) },
  { title: "Place", style: "number", cell: ({ place_in_line }) => (place_in_line ? count(place_in_line) : "") },
  { title: "Size", style: "minor", cell: (job) => [counted(job.pods, "pod"), detail(describe(job.request))] },
  { title: "Status", style: "wide", cell: (job) => [...status(job), timingDetail(job)] },
];

export const jobsView = listView({
  name: "jobs",
  filters: ["queue", "namespace", "application"],
  query: () => ({ state: state() === "all" ? "" : state() }),
  choices: () => choice("State", "state", state(),
    [["waiting", "Waiting"], ["admitted", "Admitted"], ["all", "All"]]),
  columns: COLUMNS,
  key: (job) => `${job.explain_as}/${job.namespace}/${job.name}`,
  whenEmpty(isFiltered) {
    if (state() === "all") return isFiltered ? "No job matches." : "No job is queued whole.";
    return isFiltered ? `No ${state()} job matches.` : `No job is ${state()}.`;
  },
});

// Waits are told against the scheduler's clock, which comes with the summary.
addEventListener("summary", () => jobsView.element.hidden || jobsView.show());
