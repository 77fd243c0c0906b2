// The nodes: a map and a table of one resource, and how much of what is free can be used.
import { get, queryString } from "./api.js";
import {
  PAGE_SIZE, choice, detail, empty, legend, nodeBadges, pageOffset, pager, resourceChoice, searchBox, table, textBox,
} from "./controls.js";
import { html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { amount, count, counted, inOrder, listParts, parseQuantity } from "./format.js";
import { fragmentation, roomsOf, typicalSize } from "./fragmentation.js";
import { meter } from "./meter.js";
import { NodeMap } from "./node-map.js";
import { explainLink, route, viewHref } from "./route.js";
import { strandedOn } from "./stranded.js";

/** @typedef {import("./api.js").ClusterNode} ClusterNode */
/** @typedef {import("./fragmentation.js").Room} Room */

const MOST_PER_REQUEST = 5000;
const BESIDES = /** @type {const} */ (["cpu", "memory"]);
/** @type {Record<string, (room: Room) => number>} */
const RANKS = {
  free: ({ isClosed, free }) => (isClosed ? -1 : free), closed: ({ node }) => 2 * +!node.ready + +node.cordoned,
};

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
const sizeName = html("span");
const besides = BESIDES.map((name) => {
  const box = textBox(name, "page", { type: "text", class: "size", placeholder: "any" });
  return { name, box, label: html("label", {}, " and ", box, ` ${name}`) };
});
const finding = html("span");
const strandedLine = html("p", { class: "finding" });
const list = html("div");
const picture = html("div", { class: "picture" }, strandedLine,
  html("p", { class: "finding" },
    html("label", {}, "Pods that ask for ", sizeBox, sizeName), besides.map(({ label }) => label), finding),
  map.element,
  legend({ used: "in use", stopping: "stopping", reserved: "reserved", fits: "free, and such a pod fits",
    stranded: "free, but it does not", unavailable: "cordoned or NotReady" }));

/** @param {ClusterNode[]} nodes */
function resourcesOf(nodes) {
  /** @type {Set<string>} */
  const found = new Set();
  for (const { allocatable } of nodes) {
    for (const name in allocatable) if (!found.has(name) && parseQuantity(allocatable[name]) > 0) found.add(name);
  }
  return inOrder([...found]);
}

/** @param {Room[]} rooms @param {string} resource @param {Record<string, number>} request */
function describeFit(rooms, resource, request) {
  const { free, nodes, largest, fitting, inOnePiece, tooSmall, lackingOthers } =
    fragmentation(rooms, resource, request);
  /** @param {number} part */
  const some = (part) => amount(resource, part, free);
  return [
    ": ", html("b", {}, `${count(fitting)} would fit`),
    `, and ${count(inOnePiece)} if the free room were in one piece. `,
    html("span", { class: "detail" },
      `${some(free)} free on ${counted(nodes, "node")}, at most ${some(largest)} on one. `,
      tooSmall > 0 && `Pieces that are too small add up to ${some(tooSmall)}. `,
      lackingOthers > 0 && `${some(lackingOthers)} would do, but for a lack of other resources. `,
      "Labels and taints are not counted. ",
      explainLink({ kind: "rebalance" }, "Would moving pods help?"))];
}

/** @param {Room[]} rooms @param {string} resource */
function describeStranded(rooms, resource) {
  const { isAny, total, causes } = strandedOn(rooms.map(({ stranded }) => stranded));
  return [html("b", {}, `${total} ${resource} stranded`), isAny ? `: ${causes}.` : ".",
    html("span", { class: "detail" }, "These are free but unusable, on average over the pods that run and wait.")];
}

/** @type {import("./controls.js").Column<Room>} */
const STRANDED_COLUMN = { title: "Stranded", style: "minor", cell: ({ stranded }) => strandedOn([stranded]).causes };

/** @param {string} resource @param {boolean} isAccelerator @returns {import("./controls.js").Column<Room>[]} */
function columns(resource, isAccelerator) {
  return [
    { title: "Node", style: "name", cell: ({ name, node }) => [
      explainLink({ kind: "node", name }), " ", ...nodeBadges(node)] },
    { title: resource, style: "bar minor", cell: ({ used, stopping, reserved, whole }) => (
      meter({ used, stopping, reserved }, whole)) },
    { title: "In use", style: "number", cell: ({ used, whole, stopping, reserved }) => [
      `${amount(resource, used, whole)} of ${amount(resource, whole)}`,
      detail(listParts(resource, whole, { stopping })), detail(listParts(resource, whole, { reserved }))] },
    { title: "Free", style: "number", cell: ({ free, whole }) => amount(resource, free, whole) },
    ...(isAccelerator ? [STRANDED_COLUMN] : []),
    { title: "Pods", style: "number", cell: ({ node: { name, pods } }) => html("a", {
      href: viewHref("pods", { queue: "", node: name, state: "running" }),
      "aria-label": `${counted(pods, "pod")} on ${name}`,
    }, count(pods)) },
  ];
}

/** Returns `otherwise` for an empty box, and NaN for a wrong one. @param {HTMLInputElement} box */
function readAmount(box, text = "", otherwise = 0) {
  const asked = text.trim() ? parseQuantity(text.trim()) : otherwise, isUsable = asked > 0 && Number.isFinite(asked);
  box.ariaInvalid = String(!isUsable);
  return isUsable ? asked : NaN;
}

/** Every pod takes a place on its node, and at least a little cpu and memory. @param {string} resource */
function readRequest(resource, typical = 1, /** @type {string[]} */ resources = []) {
  /** @type {Record<string, number>} */
  const request = resources.includes("pods") ? { pods: parseQuantity("1") } : {};
  for (const { name, box, label } of besides) {
    label.hidden = name === resource || !resources.includes(name);
    if (!label.hidden) request[name] = readAmount(box, route()[name], 1);
  }
  sizeName.textContent = ` ${resource}`;
  sizeBox.placeholder = amount(resource, typical).replaceAll(",", "");
  return { ...request, [resource]: readAmount(sizeBox, route().size, typical) };
}

function draw() {
  const now = route(), nodes = feed.data ?? [], resources = resourcesOf(nodes);
  const resource = resources.includes(now.resource) ? now.resource
    : resources.find((name) => nodes.some(({ stranded }) => Object.hasOwn(stranded, name))) ?? resources[0];
  const words = now.q.toLowerCase().split(/\s+/);
  const rooms = roomsOf(nodes.filter(({ name }) => words.every((word) => name.includes(word))), resource);
  if (Object.hasOwn(RANKS, now.order)) rooms.sort((a, b) => RANKS[now.order](b) - RANKS[now.order](a));
  patch(tools, resources.length > 0 && [
    resourceChoice(resource, resources),
    choice("Order", "order", now.order, [["", "By name"], ["free", "Most free"], ["closed", "NotReady first"]])]);
  picture.hidden = rooms.length === 0;
  if (picture.hidden) {
    patch(list, feed.data && empty(nodes.length > 0 ? "No node matches." : "There are no nodes."));
    return;
  }
  const typical = typicalSize(rooms, resource), request = readRequest(resource, typical, resources);
  const isWrong = Object.values(request).some(Number.isNaN), size = request[resource] || typical;
  const fit = describeFit(rooms, resource, isWrong ? { [resource]: size } : request);
  patch(finding, isWrong ? ": give an amount such as 2, 500m or 4Gi." : fit);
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
