// The applications, each with the way to its pods.
import { badge, detail } from "./controls.js";
import { html } from "./dom.js";
import { count, describe } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink, viewHref } from "./route.js";
import { timingDetail } from "./timing.js";

/** @typedef {import("./api.js").Application} Application */

/** @type {Record<string, string>} */
const TONES = { Running: "good", Accepted: "warn", Rejected: "bad", Failed: "bad" };

/** @param {Application} application @param {"running" | "waiting"} state */
function podCount(application, state) {
  const { namespace, name } = application, number = count(application[state]);
  if (!application[state]) return number;
  return html("a", {
    href: viewHref("pods", { namespace, application: name, state }),
    "aria-label": `${number} ${state} in ${name}`,
  }, number);
}

/** @type {import("./controls.js").Column<Application>[]} */
const COLUMNS = [
  { title: "Application", style: "name", cell: (each) => [
    explainLink({ ...each, kind: "application" }), detail(each.namespace)] },
  { title: "Queue", style: "minor", cell: ({ queue }) => queue && explainLink({ kind: "queue", name: queue }) },
  { title: "Phase", cell: (each) => [
    badge(each.phase, TONES[each.phase]), detail(each.message), timingDetail(each)] },
  { title: "Running", style: "number", cell: (each) => podCount(each, "running") },
  { title: "Waiting", style: "number", cell: (each) => podCount(each, "waiting") },
  { title: "In use", style: "minor", cell: (each) => describe(each.allocated) },
];

export const applicationsView = listView({
  name: "applications",
  filters: ["queue", "namespace"],
  columns: COLUMNS,
  key: (each) => `${each.namespace}/${each.name}`,
  whenEmpty: (isFiltered) => (isFiltered ? "No application matches." : "There are no applications."),
});
