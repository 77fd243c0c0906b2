// Every node as a small tank on one canvas, since thousands of elements would be slow.
import { html } from "./dom.js";
import { amount, counted, listParts } from "./format.js";
import { href, route, subjectKey } from "./route.js";

/** @typedef {import("./fragmentation.js").Room} Room */

const PREFERRED_HEIGHT = 460;
const SMALLEST_CELL = 8, LARGEST_CELL = 64;
const HINT = "Point at a node, or focus the map and use the arrow keys. Click or Enter explains it.";

export class NodeMap {
  #canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": "Map of nodes" });
  #readout = html("p", { class: "readout", "aria-live": "polite" });
  element = html("div", { class: "node-map" }, this.#canvas, this.#readout);

  /** @type {Room[]} */
  #rooms = [];
  #resource = "";
  #size = 1;
  #cell = 1;
  #columns = 1;
  /** By name, so that it stays on its node when the order changes. */
  #cursor = "";

  constructor() {
    const canvas = this.#canvas;
    canvas.addEventListener("pointermove", (event) => this.#point(this.#indexAt(event)));
    canvas.addEventListener("pointerleave", () => document.activeElement !== canvas && this.#point(-1));
    canvas.addEventListener("focus", () => this.#point(Math.max(this.#cursorIndex(), 0)));
    canvas.addEventListener("keydown", (event) => this.#press(event));
    canvas.addEventListener("click", (event) => {
      this.#point(this.#indexAt(event));
      this.#explain();
    });
    // Painting resizes the element, which an observer may not do in its own callback.
    new ResizeObserver(() => requestAnimationFrame(() => this.#paint())).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#paint());
  }

  /** @param {Room[]} rooms @param {string} resource @param {number} size Of the request to fit. */
  show(rooms, resource, size) {
    this.#rooms = rooms;
    this.#resource = resource;
    this.#size = size;
    this.#paint();
  }

  #cursorIndex() {
    return this.#rooms.findIndex(({ name }) => name === this.#cursor);
  }

  /** @param {MouseEvent} event */
  #indexAt({ offsetX, offsetY }) {
    const column = Math.floor(offsetX / this.#cell);
    return column < this.#columns ? Math.floor(offsetY / this.#cell) * this.#columns + column : -1;
  }

  /** @param {number} index */
  #point(index) {
    const name = this.#rooms[index]?.name ?? "";
    if (name === this.#cursor) return;
    this.#cursor = name;
    this.#paint();
  }

  #explain() {
    if (this.#cursor) location.hash = href({ explain: subjectKey({ kind: "node", name: this.#cursor }) });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const at = Math.max(this.#cursorIndex(), 0);
    const target = {
      ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - this.#columns, ArrowDown: at + this.#columns,
      Home: 0, End: this.#rooms.length - 1,
    }[event.key];
    if (event.key === "Enter") this.#explain();
    else if (target === undefined) return;
    else if (this.#rooms[target]) this.#point(target);
    event.preventDefault();
  }

  /** @param {Room} room */
  #describe({ node, used, stopping, reserved, whole, free }) {
    const [inUse, all, left] = [used, whole, free].map((value) => amount(this.#resource, value, whole));
    const passing = listParts(this.#resource, whole, { stopping, reserved });
    return `${node.name}: ${this.#resource} ${inUse} of ${all} in use, ${passing && `${passing}, `}${left} free; ` +
      `${counted(node.pods, "pod")}${node.ready ? "" : "; NotReady"}${node.cordoned ? "; cordoned" : ""}`;
  }

  #paint() {
    const canvas = this.#canvas, rooms = this.#rooms, width = this.element.clientWidth;
    const context = canvas.getContext("2d");
    if (!context || !width) return;
    const filling = Math.floor(Math.sqrt(width * PREFERRED_HEIGHT / Math.max(rooms.length, 1)));
    const cell = this.#cell = Math.max(SMALLEST_CELL, Math.min(filling, LARGEST_CELL));
    const columns = this.#columns = Math.max(Math.floor(width / cell), 1);
    const side = cell - Math.ceil(cell / 12);
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(Math.ceil(rooms.length / columns) * cell * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);

    const style = getComputedStyle(canvas);
    const [used, stopping, reserved, fits, stranded, closed, text] =
      ["used", "stopping", "reserved", "fits", "stranded", "unavailable", "text"]
        .map((name) => style.getPropertyValue(`--${name}`));
    const explained = route().explain;
    context.strokeStyle = text;
    context.lineWidth = 2;
    rooms.forEach((room, index) => {
      const x = (index % columns) * cell, y = Math.floor(index / columns) * cell;
      /**
       * Fills from the bottom up. Rounding down leaves a pixel for any room that is free.
       * @param {string} colour @param {number} level
       */
      const pour = (colour, level) => {
        const height = Math.floor(side * Math.min(level / room.whole, 1));
        context.fillStyle = colour;
        context.fillRect(x, y + side - height, side, height);
      };
      pour(room.isClosed ? closed : stranded, room.whole);
      pour(fits, room.whole - room.free + room.fitting * this.#size);
      pour(reserved, room.used + room.stopping + room.reserved);
      pour(stopping, room.used + room.stopping);
      pour(used, room.used);
      if (room.name === this.#cursor || explained === `node/${room.name}`) {
        context.strokeRect(x + 1, y + 1, side - 2, side - 2);
      }
    });
    const pointed = rooms[this.#cursorIndex()], readout = pointed ? this.#describe(pointed) : HINT;
    if (this.#readout.textContent !== readout) this.#readout.textContent = readout;
  }
}
