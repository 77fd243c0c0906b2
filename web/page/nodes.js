// The nodes: a map and a table of one resource, and how much of what is free can be used.
import { get, queryString } from "./api.js";
import { PAGE_SIZE, badge, choice, empty, pageOffset, pager, searchBox, table, textBox } from "./controls.js";
import { html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, inOrder, parseQuantity } from "./format.js";
import { fragmentation, roomsOf, typicalSize } from "./fragmentation.js";
import { meter } from "./meter.js";
import { NodeMap } from "./node-map.js";
import { explainLink, route, viewHref } from "./route.js";
import { strandedOn } from "./stranded.js";

/** @typedef {import("./api.js").ClusterNode} ClusterNode */
/** @typedef {import("./fragmentation.js").Room} Room */

const MOST_PER_REQUEST = 5000;

/** The map needs every node, so search and paging happen here. @param {string} path */
async function allNodes(path) {
  /** @type {ClusterNode[]} */
  const nodes = [];
  for (;;) {
    /** @type {import("./api.js").List<ClusterNode>} */
    const { items, total } = await get(path + queryString({ limit: MOST_PER_REQUEST, offset: nodes.length }));
    nodes.push(...items);
    if (nodes.length >= total || items.length === 0) return nodes;
  }
}

const feed = new Feed(draw, allNodes);
const map = new NodeMap();
const tools = html("span", { class: "tools" });
const sizeBox = textBox("size", "page", { type: "text", class: "size" });
const finding = html("span");
const strandedLine = html("p", { class: "finding" });
const list = html("div");
const picture = html("div", { class: "picture" }, strandedLine,
  html("p", { class: "finding" }, html("label", {}, "Pods that ask for ", sizeBox), finding),
  map.element,
  html("p", { class: "legend" },
    html("span", { class: "used" }, "in use"), html("span", { class: "fits" }, "free, and such a pod fits"),
    html("span", { class: "stranded" }, "free, but too small"), html("span", { class: "cordoned" }, "cordoned")));

/** @param {ClusterNode[]} nodes */
function resourcesOf(nodes) {
  /** @type {Set<string>} */
  const found = new Set();
  for (const { allocatable } of nodes) {
    for (const name in allocatable) if (!found.has(name) && parseQuantity(allocatable[name]) > 0) found.add(name);
  }
  return inOrder([...found]);
}

/** @param {Room[]} rooms @param {string} resource @param {number} size */
function describeFit(rooms, resource, size) {
  const { free, largest, fitting, inOnePiece, stranded } = fragmentation(rooms, size);
  return [
    ` ${resource}: `, html("b", {}, `${count(fitting)} would fit`),
    `, and ${count(inOnePiece)} if the free room were in one piece. `,
    html("span", { class: "detail" },
      `${amount(resource, free)} free on ${counted(rooms.length, "node")}, at most ${amount(resource, largest)} on ` +
      `one; pieces too small add up to ${amount(resource, stranded)}. Other resources and filters are not counted. `,
      explainLink({ kind: "rebalance" }, "Would moving pods help?"))];
}

/** @param {Room[]} rooms @param {string} resource */
function describeStranded(rooms, resource) {
  const { isAny, total, causes } = strandedOn(rooms.map(({ stranded }) => stranded));
  return [html("b", {}, `${total} ${resource} stranded`), isAny ? `: ${causes}.` : ".",
    html("span", { class: "detail" }, "These are free but unusable, on average over the pods that run and wait.")];
}

/** @type {import("./controls.js").Column<Room>} */
const STRANDED_COLUMN = { title: "Stranded", cell: ({ stranded }) => strandedOn([stranded]).causes };

/** @param {string} resource @param {boolean} isAccelerator @returns {import("./controls.js").Column<Room>[]} */
function columns(resource, isAccelerator) {
  return [
    { title: "Node", style: "name", cell: ({ name, cordoned }) => [
      explainLink({ kind: "node", name }), " ", cordoned && badge("cordoned")] },
    { title: resource, style: "wide minor", cell: ({ used, whole }) => meter(used, whole) },
    { title: "In use", style: "number",
      cell: ({ used, whole }) => `${amount(resource, used)} of ${amount(resource, whole)}` },
    { title: "Free", style: "number", cell: ({ free }) => amount(resource, free) },
    ...(isAccelerator ? [STRANDED_COLUMN] : []),
    { title: "Pods", style: "number", cell: ({ name, pods }) => html("a", {
      href: viewHref("pods", { queue: "", node: name, state: "running" }),
      "aria-label": `${counted(pods, "pod")} on ${name}`,
    }, count(pods)) },
  ];
}

function draw() {
  const now = route(), nodes = feed.data ?? [], resources = resourcesOf(nodes);
  const resource = resources.includes(now.resource) ? now.resource
    : resources.find((name) => nodes.some(({ stranded }) => Object.hasOwn(stranded, name))) ?? resources[0];
  const rooms = roomsOf(nodes.filter(({ name }) => name.includes(now.q.toLowerCase())), resource);
  if (now.order === "free") rooms.sort((a, b) => b.free - a.free);
  patch(tools, resources.length > 0 && [
    choice("Resource", "resource", resource, resources.map((name) => [name]), { size: "" }),
    choice("Order", "order", now.order, [["", "By name"], ["free", "Most free first"]])]);
  picture.hidden = rooms.length === 0;
  if (picture.hidden) {
    patch(list, feed.data && empty(nodes.length > 0 ? "No node matches." : "There are no nodes."));
    return;
  }
  const typical = typicalSize(rooms, resource), asked = parseQuantity(now.size.trim());
  const isUsable = asked > 0 && Number.isFinite(asked), isWrong = now.size !== "" && !isUsable;
  const size = isUsable ? asked : typical;
  sizeBox.placeholder = amount(resource, typical);
  sizeBox.ariaInvalid = String(isWrong);
  patch(finding, isWrong ? ` ${resource}: give an amount such as 2, 500m or 4Gi.` : describeFit(rooms, resource, size));
  const isAccelerator = rooms.some(({ stranded }) => stranded);
  strandedLine.hidden = !isAccelerator;
  patch(strandedLine, isAccelerator && describeStranded(rooms, resource));
  map.show(rooms, resource, size);
  const shown = rooms.slice(pageOffset(), pageOffset() + PAGE_SIZE);
  patch(list, table("nodes", columns(resource, isAccelerator), shown, ({ name }) => name), pager(rooms.length));
}

/** @type {import("./list-view.js").View} */
export const nodesView = {
  element: html("div", {},
    html("div", { class: "toolbar" }, searchBox("Search nodes"), tools), feed.notice, picture, list),
  show() {
    feed.follow("nodes");
    draw();
  },
  hide: () => feed.stop(),
};
