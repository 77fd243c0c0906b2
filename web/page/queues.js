// The queue tree, with use against guarantee and max. Choosing a queue filters the lists.
import { queryString } from "./api.js";
import { badge, empty, pageOffset, pager, searchBox } from "./controls.js";
import { byId, html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, inOrder, parseQuantity, present } from "./format.js";
import { meter } from "./meter.js";
import { explainLink, href, route, viewHref } from "./route.js";
import { cluster } from "./summary.js";

/** @typedef {import("./api.js").Queue} Queue */
/** @typedef {import("./api.js").Quota} Quota */

const QUEUES_PER_PAGE = 100;

const tree = html("div", { class: "tree" });
/** @type {Feed<import("./api.js").List<Queue>>} */
const feed = new Feed(draw);
byId("queues").append(
  html("div", { class: "toolbar" }, searchBox("Search queues", "queue_q", "queue_page")),
  feed.notice, tree,
  html("p", { class: "legend" },
    html("span", { class: "used" }, "in use"), html("span", { class: "borrowed" }, "over guarantee"),
    html("span", { class: "guarantee" }, "guarantee"), html("span", { class: "track" }, "max, or the cluster")));
// A queue without a max is drawn against the cluster's capacity.
addEventListener("summary", draw);

/** @param {Quota} quota @param {string} resource */
function gauge(quota, resource) {
  const [used, guaranteed, kept] = [quota.allocated, quota.guaranteed, quota.kept]
    .map((amounts) => parseQuantity(amounts[resource]));
  const hasMax = resource in quota.max;
  const whole = parseQuantity(hasMax ? quota.max[resource] : cluster()?.capacity[resource]);
  const promises = [
    guaranteed > 0 && `${amount(resource, guaranteed)} guaranteed`,
    kept > 0 && `${amount(resource, kept)} kept`].filter(Boolean).join(", ");
  return html("div", { class: "gauge", "data-key": resource },
    html("span", { title: resource }, resource.replace(/.*\//, "")),
    meter(used, whole, guaranteed),
    html("span", {}, html("b", {}, amount(resource, used)), hasMax && ` of ${amount(resource, whole)}`),
    promises && html("small", {}, promises));
}

/** @param {Quota} quota */
function gauges(quota) {
  const limited = [...Object.keys(quota.max), ...present(quota.guaranteed)];
  const used = present(quota.allocated).filter((resource) => resource !== "pods");
  return inOrder([...limited, ...used]).map((resource) => gauge(quota, resource));
}

/** @param {Queue} queue */
function row(queue) {
  const now = route(), isChosen = now.queue === queue.path;
  const filter = { queue: isChosen ? "" : queue.path, page: "" };
  const isFiltered = ["pods", "jobs", "applications", "decisions"].includes(now.view);
  return html("div", { class: isChosen ? "queue chosen" : "queue" },
    html("div", { class: "heading" },
      html("a", {
        class: "name",
        href: isFiltered ? href(filter) : viewHref("pods", { queue: queue.path }),
        "aria-current": isChosen && "true",
        "aria-label": queue.path,
      }, now.queue_q ? queue.path : queue.name),
      queue.draining && badge("draining"),
      queue.waiting > 0 && badge(`${count(queue.waiting)} waiting`, "warn"),
      queue.jobs_waiting > 0 && html("a", { class: "jobs", href: viewHref("jobs", { queue: queue.path }) },
        badge(`${counted(queue.jobs_waiting, "job")} waiting`, "warn")),
      html("span", { class: "detail" }, `${count(queue.running)} running`),
      explainLink({ kind: "queue", name: queue.path },
        html("span", { class: "why", role: "img", "aria-label": `Explain ${queue.path}`, title: "Explain" }, "?"))),
    html("div", { class: "gauges" }, gauges(queue),
      Object.entries(queue.flavors).flatMap(([flavor, quota]) => [
        html("p", { class: "flavor" }, `flavor ${flavor}`), ...gauges(quota)])));
}

/**
 * Nests the depth-first list. A queue whose parent is not on this page, or was not found by the
 * search, goes under its nearest ancestor that is.
 * @param {Queue[]} queues
 */
function nest(queues) {
  const top = html("ul");
  /** @type {{path: string, list: HTMLElement}[]} */
  let ancestors = [];
  for (const queue of queues) {
    ancestors = ancestors.filter(({ path }) => queue.path.startsWith(`${path}.`));
    const list = html("ul");
    (ancestors.at(-1)?.list ?? top).append(html("li", { "data-key": queue.path }, row(queue), !queue.leaf && list));
    if (!queue.leaf) ancestors.push({ path: queue.path, list });
  }
  return top;
}

function draw() {
  const list = feed.data;
  if (!list) patch(tree);
  else if (!list.total) patch(tree, empty(route().queue_q ? "No queue matches." : "There are no queues."));
  else patch(tree, nest(list.items), pager(list.total, "queue_page", QUEUES_PER_PAGE));
}

export const queuesPanel = {
  show() {
    const offset = pageOffset("queue_page", QUEUES_PER_PAGE);
    feed.follow(`queues${queryString({ q: route().queue_q, limit: QUEUES_PER_PAGE, offset })}`);
    draw();
  },
  hide: () => feed.stop(),
};
