// Each queue's use over simulated time: one plot a queue, and a slider that reads them all.
import { queryString } from "./api.js";
import { axis } from "./clock.js";
import { choice, empty, pageOffset, pager, searchBox } from "./controls.js";
import { html, patch, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, duration, inOrder, parseQuantity, present } from "./format.js";
import { explainLink, route } from "./route.js";
import { cluster } from "./summary.js";

/** @typedef {{at: number, used: number, peak: number}} Step */

const PLOTS_PER_PAGE = 12;
const WIDTH = 1000, HEIGHT = 100;
// The last state lasts for no time, so the axis runs on a little to show it.
const OVERRUN = 1.04;

/** @type {Feed<import("./api.js").List<import("./api.js").QueueHistory>>} */
const feed = new Feed(draw);
const tools = html("span", { class: "tools" });
const plots = html("div", { class: "plots" });
const slider = html("input", { type: "range", min: 0, "aria-label": "Simulated time" });
const moment = html("output");
const scrubber = html("div", { class: "scrubber" }, moment, slider);
/** The time that is read out; until the user picks one, the end. */
let chosenTime = Infinity;

// The summary gives the resources, and the time at which the simulation ended.
addEventListener("summary", draw);
slider.addEventListener("input", () => {
  chosenTime = slider.valueAsNumber;
  draw();
});
plots.addEventListener("pointermove", ({ target, clientX }) => {
  const box = target instanceof Element && target.closest("svg")?.getBoundingClientRect();
  if (!box) return;
  chosenTime = Math.max(Math.round((clientX - box.left) / box.width * endTime() * OVERRUN), 0);
  draw();
});

function endTime() {
  const lastChanges = (feed.data?.items ?? []).map(({ points }) => points.at(-1)?.at_s ?? 0);
  return Math.ceil(Math.max(cluster()?.now_s ?? 0, ...lastChanges, 1));
}

/** @param {string} path @param {Step[]} steps @param {string} resource @param {number} time @param {number} end */
function plot(path, steps, resource, time, end) {
  const peak = steps.reduce((most, step) => Math.max(most, step.used, step.peak), 0);
  const usedThen = steps.filter(({ at }) => at <= time).at(-1)?.used ?? 0;
  /** @param {number} at */
  const x = (at) => (WIDTH * at / end / OVERRUN).toFixed(1);
  /** @param {number} used */
  const rise = (used) => `V${(HEIGHT * (1 - used / (peak || 1))).toFixed(1)}`;
  const line = `M0 ${HEIGHT}${steps.map(
    (step) => `H${x(step.at)}${step.peak > step.used ? rise(step.peak) : ""}${rise(step.used)}`).join("")}H${WIDTH}`;
  return html("figure", { "data-key": path },
    html("figcaption", {}, explainLink({ kind: "queue", name: path }),
      html("span", {}, html("b", {}, amount(resource, usedThen, peak)),
        ` at ${duration(time)}, peak ${amount(resource, peak)}`)),
    svg("svg", {
      class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img",
      "aria-label": `${resource} in use by ${path} over time`,
    },
    svg("path", { class: "area", d: `${line}V${HEIGHT}Z` }),
    svg("path", { class: "line", d: line }),
    svg("path", { class: "cursor", d: `M${x(time)} 0V${HEIGHT}` })),
    axis(0, end * OVERRUN, duration));
}

function draw() {
  const list = feed.data, queues = list?.items ?? [];
  scrubber.hidden = queues.length === 0;
  if (!list?.total) {
    patch(tools);
    patch(plots, list && empty(route().q ? "No queue matches." : "Only a simulation keeps a history."));
    return;
  }
  const resources = inOrder(["cpu", ...present(cluster()?.capacity ?? {})]);
  const resource = resources.includes(route().resource) ? route().resource
    : cluster()?.accelerators[0] ?? resources[0];
  const end = endTime(), time = Math.min(chosenTime, end);
  slider.max = String(end);
  slider.valueAsNumber = time;
  slider.ariaValueText = moment.value = duration(time);
  patch(tools, choice("Resource", "resource", resource, resources.map((name) => [name])));
  patch(plots, queues.map(({ path, points }) => {
    const steps = points.map(({ at_s, allocated, peak }) => (
      { at: at_s, used: parseQuantity(allocated[resource]), peak: parseQuantity(peak?.[resource]) }));
    return plot(path, steps, resource, time, end);
  }), pager(list.total, "page", PLOTS_PER_PAGE));
}

/** @type {import("./list-view.js").View} */
export const historyView = {
  element: html("div", {},
    html("div", { class: "toolbar" }, searchBox("Search plots"), tools), feed.notice, scrubber, plots),
  show() {
    const offset = pageOffset("page", PLOTS_PER_PAGE);
    feed.follow(`history${queryString({ q: route().q, limit: PLOTS_PER_PAGE, offset })}`);
    draw();
  },
  hide: () => feed.stop(),
};
