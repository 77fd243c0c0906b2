// A view that is a searchable table, which the scheduler filters and pages.
import { queryString } from "./api.js";
import { PAGE_SIZE, empty, filterChips, pageOffset, pager, searchBox, table } from "./controls.js";
import { html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { route } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./route.js").Route} Route */
/** @typedef {{element: HTMLElement, show: () => void, hide: () => void}} View */

/**
 * @template T
 * @param {{name: string, filters: (keyof Route)[], columns: import("./controls.js").Column<T>[],
 *   key: (item: T) => string, whenEmpty: (isFiltered: boolean) => Child | Child[],
 *   choices?: () => Node, query?: () => Record<string, string>, below?: View}} list
 * @returns {View}
 */
export function listView({ name, filters, columns, key, whenEmpty, choices, query, below }) {
  const tools = html("span", { class: "tools" });
  const body = html("div");
  /** @type {Feed<import("./api.js").List<T>>} */
  const feed = new Feed(draw);
  const narrowing = () => Object.fromEntries(
    [...filters, /** @type {const} */ ("q")].map((filter) => [filter, route()[filter]]));

  function draw() {
    const list = feed.data;
    patch(tools, choices?.(), filterChips(filters));
    if (!list) patch(body);
    else if (!list.total) patch(body, empty(whenEmpty(Object.values(narrowing()).some(Boolean))));
    else patch(body, table(name, columns, list.items, key), pager(list.total));
  }

  return {
    element: html("div", {},
      html("div", { class: "toolbar" }, searchBox(`Search ${name}`), tools), feed.notice, body, below?.element),
    show() {
      const paging = { limit: PAGE_SIZE, offset: pageOffset() };
      feed.follow(name + queryString({ ...narrowing(), ...query?.(), ...paging }));
      draw();
      below?.show();
    },
    hide() {
      feed.stop();
      below?.hide();
    },
  };
}
