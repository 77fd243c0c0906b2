// The header and the figures for the whole cluster. It also tells whether the scheduler answers.
import { badge, reasonTone } from "./controls.js";
import { byId, html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, duration, listParts, parseQuantity, partsOf, present } from "./format.js";
import { Heartbeat } from "./heartbeat.js";
import { meter } from "./meter.js";
import { viewHref } from "./route.js";
import { strandedOn } from "./stranded.js";

/** @typedef {import("./api.js").Summary} Summary */

// The heartbeat may get through while the summary hangs, as on a connection that has died.
const STALE_AFTER_MS = 4000;

const trouble = html("div", { role: "status" });
const figures = html("div", { class: "figures" });
/** @type {Feed<Summary>} */
const feed = new Feed(() => {
  draw();
  dispatchEvent(new Event("summary"));
});
const heartbeat = new Heartbeat(drawConnection);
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
    const parts = partsOf(summary, name), whole = parseQuantity(summary.capacity[name]);
    const { isAny, total, causes } = strandedOn([summary.stranded[name]]);
    const passing = listParts(name, whole, { stopping: parts.stopping, reserved: parts.reserved });
    return html("div", { class: "gauge" }, html("span", { title: name }, name), meter(parts, whole),
      html("span", {}, html("b", {}, amount(name, parts.used, whole)), ` of ${amount(name, whole)}`),
      (isAny || passing) && html("small", {}, passing, isAny && passing && ", ",
        isAny && html("a", { href: viewHref("gpus", { resource: name }), title: causes }, `${total} stranded`)));
  });
}

/** @param {Record<string, number>} byReason @param {"pods" | "jobs"} view */
function reasonChips(byReason, view) {
  return Object.entries(byReason).filter(([, number]) => number > 0)
    .sort((a, b) => b[1] - a[1]).map(([reason, number]) => html("a", {
      class: `chip ${reasonTone(reason)}`, "data-key": `${view} ${reason}`,
      href: viewHref(view, { queue: "", reason }),
    }, html("b", {}, view === "jobs" ? counted(number, "job") : count(number)), ` ${reason}`));
}

/** @param {Summary} summary */
function reasons(summary) {
  const chips = [
    ...reasonChips(summary.jobs_waiting_by_reason, "jobs"), ...reasonChips(summary.waiting_by_reason, "pods")];
  return chips.length > 0 ? chips : html("span", { class: "detail" }, "Nothing waits.");
}

function isStale() {
  return heartbeat.isSilent || feed.error?.status === 0 || feed.unanswered > STALE_AFTER_MS;
}

function connection() {
  if (isStale() && feed.data) return badge("Stale: no answer, so this is the last state seen. Retrying…", "bad");
  if (heartbeat.isSilent || feed.error?.status === 0) return badge("Disconnected. Retrying…", "bad");
  if (!feed.data) return null;
  if (feed.error) return badge("Not updating", "bad");
  return feed.data.ready ? badge("Connected", "good") : badge("Not ready: not scheduling yet", "warn");
}

function drawConnection() {
  patch(byId("connection"), connection());
  byId("dashboard").classList.toggle("stale", Boolean(feed.data && (isStale() || feed.error)));
}

function draw() {
  const summary = feed.data;
  drawConnection();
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
      figure(hasJobs ? "pods running" : "running", summary.pods_running,
        viewHref("pods", { queue: "", state: "running" })),
      figure(summary.applications === 1 ? "application" : "applications", summary.applications,
        viewHref("applications", { queue: "" })),
      figure(summary.nodes === 1 ? "node" : "nodes", summary.nodes, viewHref("nodes")),
      summary.nodes_not_ready > 0 &&
        figure("NotReady", summary.nodes_not_ready, viewHref("nodes", { order: "closed" }))),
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
