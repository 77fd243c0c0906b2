// The accelerators, by rack and node. The scheduler sums the racks, and gives one page of nodes.
import { queryString } from "./api.js";
import {
  choice, chosenOf, empty, legend, nodeBadges, pageOffset, pager, resourceChoice, searchBox,
} from "./controls.js";
import { html, patch, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { count, counted, listParts } from "./format.js";
import { segments } from "./meter.js";
import { explainLink, href, route, subjectKey } from "./route.js";
import { strandedOn } from "./stranded.js";
import { cluster } from "./summary.js";

/**
 * @typedef {{whole: number, used: number, stopping: number, reserved: number, stranded: number,
 *   unavailable: number, free: number}} Room
 * @typedef {{name: ?string, nodes: number, room: Room}} Rack
 * @typedef {{name: string, rack: ?string, cordoned: boolean, ready: boolean, room: Room}} RackedNode
 * @typedef {import("./api.js").List<RackedNode> & {resource: ?string, label: ?string, labels: string[],
 *   racks: Rack[], all: Rack}} Racks
 */

const NODES_PER_PAGE = 240, TALLEST_RACK = 20, MOST_CELLS = 32;
const ORDERS = [["", "By name"], ["stranded", "Most stranded"], ["free", "Most free"]];

/** @type {Feed<Racks>} */
const feed = new Feed(draw);
const tools = html("span", { class: "tools" });
const body = html("div", { class: "gpus" });
/** The map is one stop for the Tab key: this node. The arrow keys reach the others. */
let cursor = "";

addEventListener("summary", () => gpusView.element.hidden || gpusView.show());
body.addEventListener("focusin", ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches(".slot"))) return;
  cursor = target.dataset.key ?? "";
  for (const other of body.querySelectorAll(".slot[tabindex='0']")) other.setAttribute("tabindex", "-1");
  target.tabIndex = 0;
});
body.addEventListener("keydown", (event) => {
  const slots = [...body.querySelectorAll("a")].filter((link) => link.matches(".slot"));
  const from = slots.find((each) => each === event.target);
  if (!from || event.altKey || event.ctrlKey || event.metaKey || !/^(Arrow|Home|End)/.test(event.key)) return;
  event.preventDefault();
  (event.key === "Home" ? slots[0] : event.key === "End" ? slots.at(-1) : neighbour(slots, from, event.key))?.focus();
});

/** The nearest in the key's direction. @param {HTMLElement[]} slots @param {HTMLElement} from @param {string} key */
function neighbour(slots, from, key) {
  const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1] }[key] ?? [0, 1];
  const here = from.getBoundingClientRect();
  return slots.map((each) => {
    const { x, y } = each.getBoundingClientRect(), right = x - here.x, down = y - here.y;
    return { each, ahead: right * dx + down * dy, aside: Math.abs(right * dy + down * dx) };
  }).filter(({ ahead }) => ahead > 1).sort((a, b) => a.ahead + 4 * a.aside - b.ahead - 4 * b.aside)[0]?.each;
}

/** @param {Room} room */
function describe({ whole, used, stopping, reserved, stranded, unavailable, free }) {
  /** @param {Record<string, number>} parts */
  const inTenths = (parts) => listParts("", 0,
    Object.fromEntries(Object.entries(parts).map(([words, part]) => [words, 100 * Math.round(10 * part)])));
  const idle = Math.round(free + stranded + unavailable), lost = inTenths({ stranded, unavailable });
  return [`${count(used)} of ${count(whole)} in use`, inTenths({ stopping, reserved }),
    idle > 0 && `${count(idle)}\u00a0free${lost && ` (${lost})`}`].filter(Boolean).join(", ");
}

/** One cell for each device. The gaps are the dashes of one line, which saves thousands of elements. */
function cells(/** @type {Room} */ room) {
  return svg("svg", { class: "cells", "aria-hidden": "true" }, segments(room, room.whole, 0, 14),
    room.whole <= MOST_CELLS && svg("line", { x1: 0, x2: "100%", y1: 7, y2: 7, pathLength: room.whole }));
}

/** @param {RackedNode} node @param {boolean} isStop */
function slot(node, isStop) {
  const explain = subjectKey({ kind: "node", name: node.name });
  const words = `${node.name}: ${describe(node.room)}` +
    `${node.ready ? "" : "; NotReady"}${node.cordoned ? "; cordoned" : ""}`;
  return html("a", {
    class: "slot", "data-key": node.name, href: href({ explain }), title: words, "aria-label": words,
    tabindex: isStop ? 0 : -1, "aria-current": explain === route().explain && "true",
  }, html("span", {}, html("bdi", {}, node.name)), cells(node.room), nodeBadges(node));
}

/** @param {Rack} rack @param {Racks} page @param {string} stop */
function card({ name, nodes, room }, { items, label }, stop) {
  const here = items.filter(({ rack }) => rack === name);
  const title = name ?? (label ? `Without ${label}` : "All nodes");
  const shown = here.length < nodes ? `${count(here.length)} of ${count(nodes)} nodes` : counted(nodes, "node");
  return html("section", {
    class: here.length > TALLEST_RACK || !label ? "rack broad" : "rack", "data-key": name, "aria-label": title,
  },
  html("h3", {}, html("b", {}, title), ` ${shown}`), html("p", { class: "detail" }, describe(room)),
  html("div", { class: "slots" }, here.map((node) => slot(node, node.name === stop))));
}

/** @param {Racks} page */
function finding({ resource, all, label }) {
  const { isAny, causes } = strandedOn([cluster()?.stranded[resource ?? ""]]);
  return html("p", { class: "finding" },
    html("b", {}, `${resource}: ${describe(all.room)}`), ` on ${counted(all.nodes, "node")}. `,
    html("span", { class: "detail" },
      isAny && "Stranded means free but unusable, on average over the pods that run and wait. " +
        `In the cluster: ${causes}. `,
      isAny && explainLink({ kind: "rebalance" }, "Would moving pods help?"),
      !label && " No label of these nodes names a rack or a zone."));
}

/** @param {Racks} page */
function map(page) {
  const stop = (page.items.find(({ name }) => name === cursor) ?? page.items[0])?.name;
  return [
    html("div", { class: "picture" }, finding(page),
      legend({ used: "in use", stopping: "stopping", reserved: "reserved", track: "free", stranded: "stranded",
        unavailable: "on a cordoned or NotReady node" }),
      html("div", { class: "racks", role: "group", "aria-label": "Map of GPUs; the arrow keys move in it" },
        page.racks.map((rack) => card(rack, page, stop)))),
    pager(page.total, "page", NODES_PER_PAGE)];
}

function draw() {
  const page = feed.data, accelerators = cluster()?.accelerators;
  const labels = [...new Set([...page?.labels ?? [], page?.label ?? ""])].filter(Boolean);
  patch(tools, page?.resource && resourceChoice(page.resource, accelerators ?? []),
    labels.length > 1 && choice("Group by", "label", page?.label ?? "",
      labels.map((key) => [key, `By ${key.replace(/.*\//, "")}`])),
    choice("Order", "order", chosenOf("order", ORDERS), ORDERS));
  if (accelerators?.length === 0) patch(body, empty("No node has a GPU or another accelerator."));
  else patch(body, page && (page.total ? map(page) : empty("No node or rack matches.")));
}

/** @type {import("./list-view.js").View} */
export const gpusView = {
  element: html("div", {},
    html("div", { class: "toolbar" }, searchBox("Search nodes and racks"), tools), feed.notice, body),
  show() {
    const { q, label, resource } = route();
    feed.follow(`racks${queryString({
      q, label, resource: cluster()?.accelerators.includes(resource) ? resource : "",
      order: chosenOf("order", ORDERS), limit: NODES_PER_PAGE, offset: pageOffset("page", NODES_PER_PAGE),
    })}`);
    draw();
  },
  hide: () => feed.stop(),
};
