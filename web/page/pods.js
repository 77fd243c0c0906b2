// The pods, and at first those that wait.
import { badge, choice, detail } from "./controls.js";
import { html } from "./dom.js";
import { describe } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink, route, viewHref } from "./route.js";
import { timingDetail } from "./timing.js";

/** @typedef {import("./api.js").Pod} Pod */

const REJECTIONS = ["QueueMismatch", "ApplicationRejected"];

/** @param {string} reason */
export function reasonTone(reason) {
  return REJECTIONS.includes(reason) ? "bad" : "warn";
}

function state() {
  return ["running", "all"].includes(route().state) ? route().state : "waiting";
}

/** @param {Pod} pod */
function status({ node, reason, message }) {
  if (node) return [badge("Running", "good"), " on ", explainLink({ kind: "node", name: node })];
  return [badge(reason || "Waiting", reasonTone(reason ?? "")), detail(message)];
}

/** @param {Pod} pod */
function request(pod) {
  const flavors = [...new Set(Object.values(pod.flavors ?? {}))];
  return [describe(pod.request), detail(flavors.length > 0 && `flavor ${flavors.join(", ")}`)];
}

/** @type {import("./controls.js").Column<Pod>[]} */
const COLUMNS = [
  { title: "Pod", style: "name", cell: (pod) => [explainLink({ ...pod, kind: "pod" }), detail(pod.namespace)] },
  { title: "Application", style: "minor", cell: ({ namespace, application, queue }) => [
    application && explainLink({ kind: "application", namespace, name: application }), detail(queue)] },
  { title: "Request", style: "minor", cell: request },
  { title: "Status", style: "wide", cell: (pod) => [...status(pod), timingDetail(pod)] },
];

export const podsView = listView({
  name: "pods",
  filters: ["queue", "namespace", "application", "node"],
  query: () => ({ state: state() === "all" ? "" : state() }),
  choices: () => choice("State", "state", state(),
    [["waiting", "Waiting"], ["running", "Running"], ["all", "All"]]),
  columns: COLUMNS,
  key: (pod) => `${pod.namespace}/${pod.name}`,
  whenEmpty(isFiltered) {
    if (state() === "all") return isFiltered ? "No pod matches." : "There are no pods.";
    const none = isFiltered ? `No ${state()} pod matches.` : `No pod is ${state()}.`;
    if (state() === "running") return none;
    return [none, " A job that is queued whole waits without pods; see ",
      html("a", { href: viewHref("jobs") }, "the waiting jobs"), "."];
  },
});
