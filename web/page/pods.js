// The pods, and at first those that wait.
import { badge, choice, detail, reasonTone } from "./controls.js";
import { matchingDecisions } from "./decisions.js";
import { html } from "./dom.js";
import { describe } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink, route, viewHref } from "./route.js";
import { timingDetail } from "./timing.js";

/** @typedef {import("./api.js").Pod} Pod */

const STATES = [["waiting", "Waiting"], ["running", "Running"], ["all", "All"]];

/** Whoever searches for a pod may not know its state. */
function state() {
  const now = route();
  if (STATES.some(([value]) => value === now.state)) return now.state;
  return now.q.trim() ? "all" : "waiting";
}

/** A pod that has a node and a reason still waits there, as for its volumes. @param {Pod} pod */
function standing({ node, reason, stopping, node_ready }) {
  if (stopping) return badge("Stopping", "stop");
  if (node_ready === false) return badge("Node NotReady", "bad");
  return node && !reason ? badge("Running", "good") : badge(reason || "Pending", reasonTone(reason ?? ""));
}

/** @param {Pod} pod */
function status(pod) {
  return [standing(pod), pod.node && " on ", pod.node && explainLink({ kind: "node", name: pod.node }),
    detail(pod.message)];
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
  filters: ["queue", "namespace", "application", "node", "reason"],
  query: () => ({ state: state() === "all" ? "" : state() }),
  choices: () => choice("State", "state", state(), STATES, { reason: "" }),
  below: matchingDecisions(),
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
