// How one resource's free room is spread over the nodes.
import { isBytes, parseQuantity } from "./format.js";

/**
 * @typedef {{name: string, cordoned: boolean, pods: number, whole: number, used: number, free: number,
 *   stranded?: import("./api.js").Amounts}} Room
 */

/**
 * The nodes that have this resource at all.
 * @param {import("./api.js").ClusterNode[]} nodes @param {string} resource @returns {Room[]}
 */
export function roomsOf(nodes, resource) {
  return nodes.map(({ name, cordoned, pods, allocatable, allocated, stranded }) => {
    const whole = parseQuantity(allocatable[resource]), used = parseQuantity(allocated[resource]);
    return { name, cordoned, pods, whole, used, free: Math.max(whole - used, 0), stranded: stranded[resource] };
  }).filter(({ whole }) => whole > 0);
}

/**
 * How many requests of this size fit, against how many would if the free room were in one piece.
 * @param {Room[]} rooms @param {number} size
 */
export function fragmentation(rooms, size) {
  let free = 0, largest = 0, fitting = 0;
  for (const room of rooms) {
    if (room.cordoned) continue;
    free += room.free;
    largest = Math.max(largest, room.free);
    fitting += Math.floor(room.free / size);
  }
  return { free, largest, fitting, inOnePiece: Math.floor(free / size), stranded: free - fitting * size };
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
