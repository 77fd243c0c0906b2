// The queue tree, with use against guarantee and max. Choosing a queue filters the lists.
import { queryString } from "./api.js";
import { badge, choice, chosenOf, empty, legend, pageOffset, pager, searchBox } from "./controls.js";
import { byId, html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { count, counted } from "./format.js";
import { quotaGauges } from "./quota.js";
import { explainLink, href, route, viewHref } from "./route.js";
import { cluster } from "./summary.js";

/** @typedef {import("./api.js").Queue} Queue */

const QUEUES_PER_PAGE = 100;
const FILTERS = [["", "All"], ["full", "Full"], ["waiting", "Waiting"], ["borrowing", "Borrowing"]];
const ORDERS = [["", "Tree"], ["fullest", "Fullest first"]];
const FILTERED_VIEWS = ["pods", "jobs", "applications", "timeline", "usage", "decisions"];

const tree = html("div", { class: "tree" });
const tools = html("span", { class: "tools" });
/** @type {Feed<import("./api.js").List<Queue>>} */
const feed = new Feed(draw);
byId("queues").append(
  html("div", { class: "toolbar" }, searchBox("Search queues", "queue_q", "queue_page"), tools),
  feed.notice, tree,
  legend({ used: "own", borrowed: "borrowed", lent: "lent", stopping: "stopping", reserved: "reserved",
    guarantee: "guarantee" }));
// A queue without a max is drawn against the cluster's capacity.
addEventListener("summary", draw);
// On a phone the queues are below the list that they filter.
tree.addEventListener("click", ({ target }) => {
  const isBelow = byId("queues").offsetTop > byId("main").offsetTop + byId("main").offsetHeight;
  if (isBelow && target instanceof Element && target.closest(".name, .jobs")) byId("main").scrollIntoView();
});

function question() {
  return { q: route().queue_q.trim(), only: chosenOf("queue_only", FILTERS), order: chosenOf("queue_order", ORDERS) };
}

function isWholeTree() {
  return !Object.values(question()).some(Boolean);
}

/** @param {"pods" | "jobs"} view @param {string} queue @param {string} text */
function waitingLink(view, queue, text) {
  return html("a", { class: "jobs", href: viewHref(view, { queue }) }, badge(text, "warn"));
}

/** @param {Queue} queue */
function row(queue) {
  const now = route(), isChosen = now.queue === queue.path;
  const filter = { queue: isChosen ? "" : queue.path, page: "" };
  const isFiltered = FILTERED_VIEWS.includes(now.view);
  return html("div", { class: isChosen ? "queue chosen" : "queue" },
    html("div", { class: "heading" },
      html("a", {
        class: "name",
        href: isFiltered ? href(filter) : viewHref(queue.jobs_waiting ? "jobs" : "pods", { queue: queue.path }),
        "aria-current": isChosen && "true",
        "aria-label": queue.path,
      }, isWholeTree() ? queue.name : queue.path),
      queue.draining && badge("draining"),
      queue.stopped && badge("stopped", "bad"),
      queue.full && badge(queue.fullness >= 1 ? "full" : "lacks quota", "stop"),
      queue.waiting > 0 && waitingLink("pods", queue.path, `${count(queue.waiting)} waiting`),
      queue.jobs_waiting > 0 && waitingLink("jobs", queue.path, `${counted(queue.jobs_waiting, "job")} waiting`),
      html("span", { class: "detail" }, `${count(queue.running)} running`),
      explainLink({ kind: "queue", name: queue.path },
        html("span", { class: "why", role: "img", "aria-label": `Explain ${queue.path}`, title: "Explain" }, "?"))),
    quotaGauges(queue));
}

/**
 * Nests the depth-first list. A queue whose parent is not on this page goes under its nearest
 * ancestor that is. What was searched, filtered or sorted stays flat.
 * @param {Queue[]} queues
 */
function nest(queues) {
  const top = html("ul");
  /** @type {{path: string, list: HTMLElement}[]} */
  let ancestors = [];
  for (const queue of queues) {
    ancestors = ancestors.filter(({ path }) => queue.path.startsWith(`${path}.`));
    const list = isWholeTree() && !queue.leaf && html("ul");
    (ancestors.at(-1)?.list ?? top).append(html("li", { "data-key": queue.path }, row(queue), list));
    if (list) ancestors.push({ path: queue.path, list });
  }
  return top;
}

/** The summary counts these too, so without this line the two would seem to disagree. */
function withoutQueue() {
  const { pods_without_queue: pods = 0, jobs_without_queue: jobs = 0 } = cluster() ?? {};
  const all = [jobs > 0 && counted(jobs, "job"), pods > 0 && counted(pods, "pod")].filter(Boolean).join(" and ");
  return all && isWholeTree() && html("p", { class: "detail unqueued" }, `Waiting in no queue: ${all}.`);
}

function draw() {
  const list = feed.data, { only, order } = question(), cleared = { queue_page: "", page: route().page };
  patch(tools, choice("Order of queues", "queue_order", order, ORDERS, cleared),
    choice("Which queues", "queue_only", only, FILTERS, cleared));
  if (!list) patch(tree);
  else if (!list.total) patch(tree, empty(isWholeTree() ? "There are no queues." : "No queue matches."));
  else patch(tree, withoutQueue(), nest(list.items), pager(list.total, "queue_page", QUEUES_PER_PAGE));
}

export const queuesPanel = {
  show() {
    const offset = pageOffset("queue_page", QUEUES_PER_PAGE);
    feed.follow(`queues${queryString({ ...question(), limit: QUEUES_PER_PAGE, offset })}`);
    draw();
  },
  hide: () => feed.stop(),
};
