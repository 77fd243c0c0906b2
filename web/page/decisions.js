// The latest bindings and evictions of pods, and admissions and suspensions of jobs.
import { queryString } from "./api.js";
import { moment } from "./clock.js";
import { badge, detail, table } from "./controls.js";
import { html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { count, roughly } from "./format.js";
import { listView } from "./list-view.js";
import { explainLink, route, viewHref } from "./route.js";
import { cluster } from "./summary.js";

/** @typedef {import("./api.js").Decision} Decision */

const SHOWN_IN_SEARCH = 5;

/** @param {number} seconds */
function when(seconds) {
  const summary = cluster();
  if (!summary) return "";
  return summary.simulated ? `at ${moment(seconds)}` : `${roughly(summary.now_s - seconds)} ago`;
}

/** @type {Record<string, [string, string, string]>} The label, its tone, and what leads to the node. */
const VERBS = {
  bind: ["Bind", "good", " to "], evict: ["Evict", "bad", " from "],
  admit: ["Admit", "good", ""], suspend: ["Suspend", "bad", ""],
};

/** @type {import("./controls.js").Column<Decision>[]} */
const COLUMNS = [
  { title: "When", style: "time", cell: ({ at_s }) => when(at_s) },
  { title: "Pod or job", style: "name", cell: ({ namespace, pod, job, kind, explain_as }) => [
    explainLink({ kind: explain_as ?? "pod", namespace, name: pod ?? job }),
    detail(kind ? `${kind} in ${namespace}` : namespace)] },
  { title: "Decision", style: "wide", cell: ({ verb, node, message }) => [
    badge(VERBS[verb][0], VERBS[verb][1]), VERBS[verb][2],
    node && explainLink({ kind: "node", name: node }), detail(message)] },
];

/** @param {Decision} decision */
function key({ at_s, verb, namespace, pod, job, explain_as }) {
  return `${at_s} ${verb} ${explain_as} ${namespace}/${pod ?? job}`;
}

/**
 * The decisions that a search finds, for below a list: what was evicted is in no list any more.
 * @returns {import("./list-view.js").View}
 */
export function matchingDecisions() {
  const element = html("section", { class: "story" });
  /** @type {Feed<import("./api.js").List<Decision>>} */
  const feed = new Feed(draw);

  function draw() {
    const list = feed.data;
    patch(element, list?.total ? [
      html("h2", {}, "Recent decisions that match, also about work that is gone"),
      table("recent decisions", COLUMNS, list.items, key),
      list.total > list.items.length && html("p", { class: "pager" },
        html("a", { href: viewHref("decisions", { q: route().q }) }, `All ${count(list.total)} decisions`))] : null);
  }

  return {
    element,
    show() {
      const { q, queue, namespace } = route();
      if (!q.trim()) feed.stop();
      else feed.follow(`decisions${queryString({ q, queue, namespace, jobs: "true", limit: SHOWN_IN_SEARCH })}`);
      draw();
    },
    hide: () => feed.stop(),
  };
}

export const decisionsView = listView({
  name: "decisions",
  filters: ["queue"],
  query: () => ({ jobs: "true" }),
  columns: COLUMNS,
  key,
  whenEmpty: (isFiltered) => (isFiltered ? "No recent decision matches." : "Nothing has been decided yet."),
});

// Times are told against the scheduler's clock, which comes with the summary.
addEventListener("summary", () => decisionsView.element.hidden || decisionsView.show());
