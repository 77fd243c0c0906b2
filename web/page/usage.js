// Use over time by queue, from the stored history, and who had the resource-hours and the waits.
import { get, queryString } from "./api.js";
import { calendarAxis, moment } from "./clock.js";
import {
  PAGE_SIZE, choice, chosenOf, empty, filterChips, pageOffset, pager, resourceChoice, table,
} from "./controls.js";
import { html, patch, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { count, inOrder, roughAmount, roughly } from "./format.js";
import { meter } from "./meter.js";
import { explainLink, route } from "./route.js";
import { HEIGHT, WIDTH, stack, totals } from "./stack.js";
import { cluster } from "./summary.js";

/**
 * @typedef {{name: ?string, resource_hours: Record<string, number>, started: number, mean_wait_s: number,
 *   worst_wait_s: number, points?: {from_s: number, to_s: number, mean: Record<string, number>}[]}} Row
 * @typedef {{from_s: number, to_s: number, total: Row, queues: Row[], namespaces: Row[], users: Row[]}} Report
 */

// The history has one point an hour.
const INTERVAL_MS = 30_000;
const COLOURS = 7;
const SPANS = [["1d", "Day"], ["", "Week"], ["30d", "Month"], ["365d", "Year"]];
const GROUPS = [["", "By queue"], ["namespaces", "By namespace"], ["users", "By user"]];

/** @type {Feed<Report>} */
const feed = new Feed(draw, get, INTERVAL_MS);
const tools = html("span", { class: "tools" });
const chart = html("div");
const slider = html("input", { type: "range", min: 0, "aria-label": "Period" });
const readout = html("div");
const picture = html("div", { class: "picture usage" }, chart, slider, readout);
const list = html("div");
/** The time that is read out; until the user picks one, the end. */
let chosenTime = Infinity;
/** @type {number[]} Where the chart's periods begin and end. */
let edges = [];

addEventListener("summary", () => feed.data && draw());
slider.addEventListener("input", () => choose(edges[slider.valueAsNumber]));
chart.addEventListener("pointermove", ({ clientX }) => {
  const { left, width } = chart.getBoundingClientRect(), { from_s = 0, to_s = 0 } = feed.data ?? {};
  choose(from_s + (clientX - left) / width * (to_s - from_s));
});

/** @param {number} time */
function periodAt(time) {
  return Math.max(edges.slice(0, -1).filter((edge) => edge <= time).length - 1, 0);
}

/** @param {number} time */
function choose(time) {
  const hasMoved = periodAt(time) !== periodAt(chosenTime);
  chosenTime = time;
  if (hasMoved) draw();
}

/** @param {Row} row */
function nameOf({ name }) {
  return name === "*" ? "all others" : name ?? "unknown";
}

/** In thousandths, like other amounts. @param {Row} row @param {string} resource */
function hoursOf(row, resource) {
  return 1000 * (row.resource_hours[resource] ?? 0);
}

/** @param {Row[]} rows @param {string} resource */
function largestFirst(rows, resource) {
  return [...rows].sort((a, b) => hoursOf(b, resource) - hoursOf(a, resource));
}

/** The largest queues get a layer each, and the rest share one. @param {Row[]} queues @param {string} resource */
function layersOf(queues, resource) {
  const steps = new Map(edges.map((edge, step) => [edge, step]));
  const layers = queues.slice(0, COLOURS + 1).map((row, index) => ({
    kind: `series-${index}`, values: edges.slice(1).map(() => 0),
    name: index === COLOURS && queues.length > COLOURS + 1 ? `${count(queues.length - COLOURS)} others` : nameOf(row),
  }));
  queues.forEach(({ points = [] }, index) => {
    for (const { from_s, mean } of points) {
      layers[Math.min(index, COLOURS)].values[steps.get(from_s) ?? 0] += 1000 * (mean[resource] ?? 0);
    }
  });
  return layers;
}

/** @param {Report} report @param {string} resource */
function drawChart({ queues, from_s, to_s }, resource) {
  const periods = queues.flatMap(({ points = [] }) => points.flatMap((point) => [point.from_s, point.to_s]));
  edges = [...new Set([from_s, to_s, ...periods])].sort((a, b) => a - b);
  const layers = layersOf(largestFirst(queues, resource).filter((row) => hoursOf(row, resource) > 0), resource);
  const heights = totals(layers), peak = Math.max(...heights), step = periodAt(chosenTime);
  const along = edges.map((edge) => (edge - from_s) / (to_s - from_s));
  const period = `${moment(edges[step])} to ${moment(edges[step + 1])}`;
  patch(chart,
    html("p", { class: "detail" }, html("b", {}, resource),
      ` in use by queue, as the mean of each hour or longer period. The highest is ${roughAmount(resource, peak)}.`),
    stack(`${resource} in use by queue over time`, layers, along, peak,
      svg("path", { class: "cursor", d: `M${WIDTH * (along[step] + along[step + 1]) / 2} 0V${HEIGHT}` })),
    calendarAxis(from_s, to_s));
  slider.max = String(edges.length - 2);
  slider.valueAsNumber = step;
  slider.ariaValueText = `${period}: ${roughAmount(resource, heights[step], peak)}`;
  patch(readout, html("p", { class: "legend" }, html("b", {}, `${period}:`), layers.map(({ kind, name, values }) => (
    html("span", { class: kind }, `${name} `, html("b", {}, roughAmount(resource, values[step], peak)))))));
}

/**
 * @param {string} group @param {string} resource @param {number} all
 * @returns {import("./controls.js").Column<Row>[]}
 */
function columns(group, resource, all) {
  return [
    { title: { namespaces: "Namespace", users: "User" }[group] ?? "Queue", style: "name", cell: (row) => (
      group || !row.name || row.name === "*" ? nameOf(row) : explainLink({ kind: "queue", name: row.name })) },
    { title: "Share", style: "bar minor", cell: (row) => meter({ used: hoursOf(row, resource) }, all) },
    { title: `${resource.replace(/.*\//, "")}-hours`, style: "number",
      cell: (row) => roughAmount(resource, hoursOf(row, resource), all) },
    { title: "Started", style: "number minor", cell: ({ started }) => count(started) },
    { title: "Mean wait", style: "number", cell: (row) => (row.started ? roughly(row.mean_wait_s) : "") },
    { title: "Worst wait", style: "number", cell: (row) => (row.started ? roughly(row.worst_wait_s) : "") },
  ];
}

function draw() {
  const report = feed.data, hours = report?.total.resource_hours ?? {}, group = chosenOf("by", GROUPS);
  const resources = inOrder(Object.keys(hours).filter((name) => hours[name] > 0 && !name.includes("@")));
  const resource = [route().resource, ...cluster()?.accelerators ?? [], ...resources]
    .find((name) => resources.includes(name));
  patch(tools, choice("How far back", "span", chosenOf("span", SPANS), SPANS),
    resource && resourceChoice(resource, resources), filterChips(["queue", "namespace"]));
  picture.hidden = !report || !resource;
  if (!report || !resource) {
    patch(list, report && empty("Nothing was used in this time."));
    return;
  }
  drawChart(report, resource);
  const rows = largestFirst(group === "users" ? report.users : group ? report.namespaces : report.queues, resource);
  patch(list, html("div", { class: "toolbar" }, choice("Rows", "by", group, GROUPS)),
    table("usage", columns(group, resource, hoursOf(report.total, resource)),
      rows.slice(pageOffset(), pageOffset() + PAGE_SIZE), ({ name }) => name ?? ""),
    pager(rows.length));
}

/** @type {import("./list-view.js").View} */
export const usageView = {
  element: html("div", {}, html("div", { class: "toolbar" }, tools), feed.notice, picture, list),
  show() {
    const { queue, namespace } = route();
    feed.follow(`usage${queryString({ queue, namespace, since: chosenOf("span", SPANS) })}`);
    draw();
  },
  hide: () => feed.stop(),
};
