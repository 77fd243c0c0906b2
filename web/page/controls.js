// The parts that lists share: text boxes, choices, filters, tables and pagers, all tied to the route.
import { html } from "./dom.js";
import { count } from "./format.js";
import { amend, href, route } from "./route.js";

/** @typedef {import("./route.js").Route} Route */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"page" | "queue_page"} PageKey */

export const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

/**
 * A box whose text is kept in the route. It is made once and never patched.
 * @param {keyof Route} key @param {PageKey} pageKey @param {import("./dom.js").Attributes} attributes
 */
export function textBox(key, pageKey, attributes) {
  const input = html("input", { autocomplete: "off", spellcheck: "false", ...attributes });
  let typing = 0;
  input.value = route()[key];
  input.addEventListener("input", () => {
    const { view } = route();
    clearTimeout(typing);
    typing = window.setTimeout(() => {
      typing = 0;
      if (route().view === view) amend({ [key]: input.value, [pageKey]: "" });
      else input.value = route()[key];
    }, TYPING_PAUSE_MS);
  });
  addEventListener("hashchange", () => {
    if (!typing && input.value !== route()[key]) input.value = route()[key];
  });
  return input;
}

/** @param {string} label @param {keyof Route} key @param {PageKey} pageKey */
export function searchBox(label, key = "q", pageKey = "page") {
  return textBox(key, pageKey, { type: "search", "aria-label": label, placeholder: label });
}

/**
 * @param {string} label @param {keyof Route} key @param {string} chosen
 * @param {string[][]} options Each a value and its label. @param {Partial<Route>} cleared
 */
export function choice(label, key, chosen, options, cleared = {}) {
  return html("span", { class: "choice", role: "group", "aria-label": label }, options.map(
    ([value, text = value]) => html("a", {
      href: href({ page: "", ...cleared, [key]: value }),
      "aria-current": value === chosen && "true",
    }, text)));
}

/**
 * The route's value if it is one of the options, and else the first option's.
 * @param {keyof Route} key @param {string[][]} options
 */
export function chosenOf(key, options) {
  return (options.find(([value]) => value === route()[key]) ?? options[0])[0];
}

/** Nothing, if there is no more than one. @param {string} chosen @param {string[]} names */
export function resourceChoice(chosen, names) {
  return names.length > 1 && choice("Resource", "resource", chosen, names.map((name) => [name]), { size: "" });
}

/** @param {Record<string, string>} entries The words for each class that has a colour. */
export function legend(entries) {
  return html("p", { class: "legend" },
    Object.entries(entries).map(([kind, words]) => html("span", { class: kind }, words)));
}

/** One removable chip for each of these filters that is set. @param {(keyof Route)[]} keys */
export function filterChips(keys) {
  const now = route();
  return keys.filter((key) => now[key]).map((key) => html("a", {
    class: "chip filter",
    "data-key": key,
    href: href({ [key]: "", page: "" }),
    "aria-label": `Remove the filter ${key} ${now[key]}`,
  }, `${key} `, html("b", {}, now[key]), " ×"));
}

/** @param {PageKey} pageKey @param {number} size */
export function pageOffset(pageKey = "page", size = PAGE_SIZE) {
  const page = route()[pageKey];
  return /^[1-9]\d{0,5}$/.test(page) ? (Number(page) - 1) * size : 0;
}

/** @param {number} total @param {PageKey} pageKey @param {number} size */
export function pager(total, pageKey = "page", size = PAGE_SIZE) {
  const offset = pageOffset(pageKey, size);
  if (total === 0 || (total <= size && offset === 0)) return null;
  const page = offset / size + 1, last = Math.ceil(total / size);
  // A step that leads nowhere stays a link, so that it keeps the focus on the last page.
  /** @param {string} label @param {number} to */
  const step = (label, to) => {
    const target = Math.max(1, Math.min(to, last));
    return html("a", {
      href: href({ [pageKey]: target > 1 ? String(target) : "" }),
      "aria-disabled": target === page && "true",
    }, label);
  };
  const range = page > last ? "Past the end" : `${count(offset + 1)}–${count(Math.min(offset + size, total))}`;
  return html("nav", { class: "pager", "aria-label": "Pages" },
    html("span", {}, `${range} of ${count(total)}`),
    step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", last));
}

/** @param {import("./dom.js").Child | import("./dom.js").Child[]} text */
export function empty(text) {
  return html("p", { class: "empty" }, text);
}

/** @param {string} text @param {string} tone */
export function badge(text, tone = "") {
  return html("span", { class: `badge ${tone}` }, text);
}

const REJECTIONS = ["QueueMismatch", "ApplicationRejected"];

/** @param {string} reason */
export function reasonTone(reason) {
  return REJECTIONS.includes(reason) ? "bad" : "warn";
}

/** @param {{ready: boolean, cordoned: boolean}} node */
export function nodeBadges({ ready, cordoned }) {
  return [!ready && badge("NotReady", "bad"), cordoned && badge("cordoned")];
}

/** @param {Child} text */
export function detail(text) {
  return text && html("div", { class: "detail" }, text);
}

/**
 * @template T
 * @typedef {{title: string, style?: string, cell: (item: T) => Child | Child[]}} Column
 */

/**
 * @template T
 * @param {string} label @param {Column<T>[]} columns @param {T[]} items
 * @param {(item: T) => string} key
 */
export function table(label, columns, items, key) {
  return html("table", { "aria-label": label },
    html("thead", {}, html("tr", {}, columns.map(
      ({ title, style }) => html("th", { scope: "col", class: style }, title)))),
    html("tbody", {}, items.map((item) => html("tr", { "data-key": key(item) }, columns.map(
      ({ cell, style }) => html("td", { class: style }, cell(item)))))));
}
