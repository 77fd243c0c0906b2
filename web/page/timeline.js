// What runs, what is reserved and what is expected, from now on: their sum, and then one lane for each.
import { queryString } from "./api.js";
import { axis, moment, ticks } from "./clock.js";
import {
  PAGE_SIZE, badge, choice, chosenOf, detail, empty, filterChips, legend, pageOffset, pager, resourceChoice, searchBox,
} from "./controls.js";
import { html, patch, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, parseQuantity, present, roughAmount, roughly } from "./format.js";
import { percent } from "./meter.js";
import { explainLink, route, subjectKey } from "./route.js";
import { HEIGHT, WIDTH, stack, totals } from "./stack.js";
import { cluster } from "./summary.js";

/**
 * @typedef {import("./api.js").Subject} Subject
 * @typedef {{subject: Subject, queue: string, state: string, pods: number, request: import("./api.js").Amounts,
 *   start_s?: number, end_s?: number, reserved_nodes?: number, passed?: Subject}} Span
 * @typedef {import("./api.js").List<Span> & {resource: ?string, now_s: number, to_s: number, unknown_starts: number,
 *   later_starts: number, by_state: Record<string, number>, load: Record<string, number[]>}} Timeline
 */

/** @type {Record<string, string>} */
const TITLES = { running: "Running", backfill: "Backfill", reserved: "Reserved", expected: "Expected" };
const STATES = [["", "All"], ...Object.entries(TITLES)];
const SPANS = [["", "Fit"], ["1h"], ["6h"], ["1d"], ["7d"]];

/** @type {Feed<Timeline>} */
const feed = new Feed(draw);
const tools = html("span", { class: "tools" });
const body = html("div", { class: "timeline" });
addEventListener("summary", () => feed.data && draw());

/** @param {Span} span @param {number} now */
function story({ state, start_s, end_s, reserved_nodes, passed }, now) {
  if (start_s === undefined) return ["Its start is unknown, since work with no time limit is in its way."];
  if (state === "running" || state === "backfill") {
    const end = end_s === undefined ? "no time limit" : `${roughly(end_s - now)} left`;
    const holder = passed ? explainLink(passed) : "another namespace's work";
    const ahead = state === "backfill" ? [", ahead of ", holder] : [];
    return [`Started ${roughly(now - start_s)} ago`, ...ahead, `; ${end}.`];
  }
  const held = reserved_nodes ? `, with ${counted(reserved_nodes, "node")} kept for it` : "";
  const end = end_s === undefined ? "no time limit" : `may run for ${roughly(end_s - start_s)}`;
  return [`Starts in ${roughly(start_s - now)}, by ${moment(start_s)}${held}; ${end}.`];
}

/** @param {Span} span @param {Timeline} timeline */
function bar({ state, start_s, end_s }, { now_s, to_s }) {
  const length = to_s - now_s;
  /** @param {number} at */
  const x = (at) => Math.min(Math.max(at - now_s, 0), length);
  // What starts beyond the edge, or is very short, still gets a sliver.
  const from = Math.min(x(start_s ?? now_s), length * 0.995), size = Math.max(x(end_s ?? to_s) - from, length * 0.005);
  return svg("svg", { class: "bar", "aria-hidden": "true" },
    ticks(0, length).map((at) => svg("line", { x1: percent(at, length), x2: percent(at, length), y2: "100%" })),
    svg("rect", {
      class: `${state} ${start_s === undefined ? "unknown" : ""}`,
      x: percent(from, length), width: percent(size, length), y: 3, height: 12, rx: 3,
    }),
    (end_s ?? Infinity) > to_s && svg("text", { x: "100%", dx: 2, y: 13 }, "›"));
}

/** @param {Span} span @param {Timeline} timeline */
function lane(span, timeline) {
  const { subject, state, pods, request, queue } = span, resource = timeline.resource ?? "";
  const asked = parseQuantity(request[resource]);
  const size = [counted(pods, "pod"), asked > 0 && `${amount(resource, asked)}\u00a0${resource.replace(/.*\//, "")}`];
  return html("li", { class: "lane", "data-key": `${subjectKey(subject)} ${state}` },
    html("div", { class: "name" }, explainLink(subject), " ", html("span", { class: "detail" }, subject.namespace),
      detail([queue, ...size].filter(Boolean).join(" · "))),
    html("div", {}, bar(span, timeline),
      html("div", { class: "detail" }, badge(TITLES[state], `state ${state}`), " · ", story(span, timeline.now_s))));
}

/** @param {Timeline} timeline */
function load({ resource, load: means, now_s, to_s }) {
  const name = resource ?? "", whole = parseQuantity(cluster()?.capacity[name]);
  const layers = Object.keys(TITLES).map((kind) => ({ kind, values: means[kind].map((mean) => mean * 1000) }));
  const heights = totals(layers), peak = Math.max(...heights);
  // One team's work would be a flat line under a large cluster's capacity.
  const showsWhole = peak > whole / 4, top = showsWhole ? Math.max(peak, whole) : peak;
  const edges = Array.from({ length: heights.length + 1 }, (_, step) => step / heights.length);
  const limit = showsWhole && svg("path", { class: "cursor", d: `M0 ${HEIGHT * (1 - whole / top)}H${WIDTH}` });
  return html("div", { class: "lane sum" },
    html("div", {}, html("b", {}, name),
      detail(`up to ${roughAmount(name, peak, whole)} of the cluster's ${amount(name, whole)}`),
      legend({ running: "running", backfill: "backfill", reserved: "reserved", expected: "expected" })),
    html("div", {}, stack(`${name} in use from now on`, layers, edges, top, limit),
      axis(0, to_s - now_s, (at) => (at ? `+${roughly(at)}` : "now"))));
}

/** @param {Timeline} timeline */
function caveat({ unknown_starts: unknown, later_starts: later }) {
  return html("p", { class: "detail caveat" },
    "This assumes that nothing new arrives, and that all work takes its whole time limit. ",
    later > 0 && `${count(later)} more ${later === 1 ? "job or pod does" : "jobs or pods do"} not start within ` +
      "the time shown; look further ahead, or search, to see them. ",
    unknown > 0 && `It leaves out ${count(unknown)} waiting ${unknown === 1 ? "job or pod" : "jobs or pods"} ` +
      "whose start is not known.");
}

function draw() {
  const timeline = feed.data;
  const states = STATES.map(([state, title]) => (
    [state, state && timeline ? `${title} ${count(timeline.by_state[state])}` : title]));
  const resources = present(cluster()?.capacity ?? {}).filter((name) => name !== "pods");
  patch(tools, choice("State", "state", chosenOf("state", STATES), states),
    choice("How far ahead", "span", chosenOf("span", SPANS), SPANS, { page: route().page }),
    timeline?.resource && resourceChoice(timeline.resource, resources), filterChips(["queue", "namespace"]));
  if (!timeline) patch(body);
  else if (!timeline.total) patch(body, empty("No such work runs, or has a start in sight."), caveat(timeline));
  else {
    patch(body, load(timeline),
      html("ul", { "aria-label": "timeline" }, timeline.items.map((span) => lane(span, timeline))),
      pager(timeline.total), caveat(timeline));
  }
}

/** @type {import("./list-view.js").View} */
export const timelineView = {
  element: html("div", {},
    html("div", { class: "toolbar" }, searchBox("Search work"), tools), feed.notice, body),
  show() {
    const { q, queue, namespace, resource } = route();
    feed.follow(`timeline${queryString({ q, queue, namespace, resource, state: chosenOf("state", STATES),
      ahead: chosenOf("span", SPANS), limit: PAGE_SIZE, offset: pageOffset() })}`);
    draw();
  },
  hide: () => feed.stop(),
};
