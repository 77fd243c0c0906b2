// The header and the figures for the whole cluster. It also tells whether the scheduler answers.
import { badge } from "./controls.js";
import { byId, html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, duration, parseQuantity, present } from "./format.js";
import { meter } from "./meter.js";
import { reasonTone } from "./pods.js";
import { viewHref } from "./route.js";
import { strandedOn } from "./stranded.js";

/** @typedef {import("./api.js").Summary} Summary */

const trouble = html("div", { role: "status" });
const figures = html("div", { class: "figures" });
/** @type {Feed<Summary>} */
const feed = new Feed(() => {
  draw();
  dispatchEvent(new Event("summary"));
});
byId("summary").append(feed.notice, trouble, figures);

/** The latest summary. The window gets a "summary" event with each. */
export function cluster() {
  return feed.data;
}

/** @param {string} label @param {number} number @param {string} href */
function figure(label, number, href) {
  return html("a", { class: "figure", href }, html("b", {}, count(number)), " ", html("span", {}, label));
}

/** @param {Summary} summary */
function capacity(summary) {
  return present(summary.capacity).filter((name) => name !== "pods").map((name) => {
    const used = parseQuantity(summary.allocated[name]), whole = parseQuantity(summary.capacity[name]);
    const { isAny, total, causes } = strandedOn([summary.stranded[name]]);
    return html("div", { class: "gauge" }, html("span", { title: name }, name), meter(used, whole),
      html("span", {}, html("b", {}, amount(name, used)), ` of ${amount(name, whole)}`),
      isAny && html("small", {},
        html("a", { href: viewHref("nodes", { resource: name }), title: causes }, `${total} stranded`)));
  });
}

/** @param {Record<string, number>} byReason @param {"pods" | "jobs"} view */
function reasonChips(byReason, view) {
  return Object.entries(byReason).filter(([, number]) => number > 0)
    .sort((a, b) => b[1] - a[1]).map(([reason, number]) => html("a", {
      class: `chip ${reasonTone(reason)}`, "data-key": `${view} ${reason}`,
      href: viewHref(view, { queue: "", q: reason }),
    }, html("b", {}, view === "jobs" ? counted(number, "job") : count(number)), ` ${reason}`));
}

/** @param {Summary} summary */
function reasons(summary) {
  const chips = [
    ...reasonChips(summary.jobs_waiting_by_reason, "jobs"), ...reasonChips(summary.waiting_by_reason, "pods")];
  return chips.length > 0 ? chips : html("span", { class: "detail" }, "Nothing waits.");
}

function connection() {
  if (feed.error?.status === 0) {
    return badge(`Disconnected${feed.data ? ": this is the last state seen" : ""}. Retrying…`, "bad");
  }
  if (!feed.data) return null;
  if (feed.error) return badge("Not updating", "bad");
  return feed.data.ready ? badge("Connected", "good") : badge("Not ready: not scheduling yet", "warn");
}

function draw() {
  const summary = feed.data;
  patch(byId("connection"), connection());
  patch(byId("mode"), summary && [
    html("span", {}, summary.version),
    summary.simulated && badge(`Simulation, at ${duration(summary.now_s)}`),
    summary.dry_run && badge("Dry run: nothing is written", "warn")]);
  patch(trouble, summary?.configuration_error ? html("p", { class: "notice bad" }, summary.configuration_error) : null);
  const hasJobs = summary && summary.jobs_waiting + summary.jobs_admitted > 0;
  patch(figures, summary && [
    html("div", { class: "card counts" },
      hasJobs && figure(
        `job${summary.jobs_waiting === 1 ? "" : "s"} waiting`, summary.jobs_waiting, viewHref("jobs", { queue: "" })),
      figure(hasJobs ? "pods waiting" : "waiting", summary.pods_waiting, viewHref("pods", { queue: "" })),
      figure("running", summary.pods_running, viewHref("pods", { queue: "", state: "running" })),
      figure(summary.applications === 1 ? "application" : "applications", summary.applications,
        viewHref("applications", { queue: "" })),
      figure(summary.nodes === 1 ? "node" : "nodes", summary.nodes, viewHref("nodes"))),
    html("div", { class: "card" }, html("h2", {}, "Why work waits"),
      html("div", { class: "chips" }, reasons(summary))),
    html("div", { class: "card" }, html("h2", {}, "Cluster in use"),
      html("div", { class: "gauges" }, capacity(summary)))]);
}

export const summaryPanel = {
  show() {
    feed.follow("summary");
    draw();
  },
  hide: () => feed.stop(),
};
