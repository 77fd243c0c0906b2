// How one resource's free room is spread over the nodes.
import { isBytes, parseQuantity, partsOf } from "./format.js";

/**
 * @typedef {import("./api.js").ClusterNode} ClusterNode
 * @typedef {{node: ClusterNode, name: string, isClosed: boolean, whole: number, used: number, stopping: number,
 *   reserved: number, free: number, fitting: number, stranded?: import("./api.js").Amounts}} Room
 */

/** @param {ClusterNode} node @param {string} resource */
function freeOf({ allocatable, allocated }, resource) {
  return Math.max(parseQuantity(allocatable[resource]) - parseQuantity(allocated[resource]), 0);
}

/**
 * The nodes that have this resource at all.
 * @param {ClusterNode[]} nodes @param {string} resource @returns {Room[]}
 */
export function roomsOf(nodes, resource) {
  return nodes.map((node) => ({
    node, name: node.name, isClosed: node.cordoned || !node.ready, whole: parseQuantity(node.allocatable[resource]),
    ...partsOf(node, resource), free: freeOf(node, resource), fitting: 0, stranded: node.stranded[resource],
  })).filter(({ whole }) => whole > 0);
}

/**
 * How many such pods fit, against how many would if the free room were in one piece. It sets each
 * room's `fitting`. Only open nodes that have some of the resource free count.
 * @param {Room[]} rooms @param {string} resource @param {Record<string, number>} request
 */
export function fragmentation(rooms, resource, request) {
  const open = rooms.filter(({ isClosed, free }) => !isClosed && free > 0), size = request[resource];
  const sums = Object.fromEntries(Object.keys(request).map((name) => [name, 0]));
  let largest = 0, fitting = 0, lackingOthers = 0;
  for (const room of open) {
    room.fitting = Infinity;
    for (const [name, wanted] of Object.entries(request)) {
      const free = freeOf(room.node, name);
      sums[name] += free;
      room.fitting = Math.min(room.fitting, Math.floor(free / wanted));
    }
    largest = Math.max(largest, room.free);
    fitting += room.fitting;
    lackingOthers += (Math.floor(room.free / size) - room.fitting) * size;
  }
  const inOnePiece = Math.min(...Object.entries(request).map(([name, wanted]) => Math.floor(sums[name] / wanted)));
  const free = sums[resource], tooSmall = free - fitting * size - lackingOthers;
  return { free, nodes: open.length, largest, fitting, inOnePiece, tooSmall, lackingOthers };
}

/**
 * A size to start from: the power of two at or below half of the median node.
 * @param {Room[]} rooms @param {string} resource
 */
export function typicalSize(rooms, resource) {
  const sizes = rooms.map(({ whole }) => whole).sort((a, b) => a - b);
  const unit = parseQuantity(isBytes(resource) ? "1Mi" : "1");
  return unit * 2 ** Math.max(Math.floor(Math.log2((sizes[sizes.length >> 1] ?? 0) / 2 / unit)), 0);
}
