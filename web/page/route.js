// All that the user has chosen lives in the address, so that any view can be linked to:
// #/pods?queue=root.batch&explain=pod/data/etl-0
import { queryString } from "./api.js";
import { html } from "./dom.js";

const BLANK = {
  queue: "", namespace: "", application: "", node: "", state: "", reason: "", q: "", page: "",
  resource: "", size: "", cpu: "", memory: "", order: "", label: "", span: "", by: "",
  queue_q: "", queue_only: "", queue_order: "", queue_page: "", explain: "",
};
const VIEWS = ["pods", "jobs", "applications", "timeline", "gpus", "nodes", "usage", "decisions", "history"];

/** @typedef {typeof BLANK & {view: string}} Route */

/** @param {string} hash @returns {Route} */
function parse(hash) {
  const [, view = "", query] = /^#\/(\w*)\??(.*)$/.exec(hash) ?? [];
  const given = [...new URLSearchParams(query)].filter(([name]) => Object.hasOwn(BLANK, name));
  return { ...BLANK, ...Object.fromEntries(given), view: VIEWS.includes(view) ? view : "pods" };
}

export function route() {
  return parse(location.hash);
}

/** The present address with these changes. @param {Partial<Route>} changes */
export function href(changes) {
  const { view, ...values } = { ...route(), ...changes };
  return `#/${view}${queryString(values).replaceAll("%2F", "/")}`;
}

/**
 * Another view, without the present one's search and filters. The queue tree's state stays.
 * @param {string} view @param {Partial<Route>} changes
 */
export function viewHref(view, changes = {}) {
  const kept = Object.entries(route()).filter(([name]) => /^(queue|explain$|resource$)/.test(name));
  return href({ ...BLANK, view, ...Object.fromEntries(kept), ...changes });
}

/** Changes the address without a step in the browser's history. @param {Partial<Route>} changes */
export function amend(changes) {
  location.replace(href(changes));
}

/** @param {import("./api.js").Subject} subject */
export function subjectKey({ kind, namespace, name }) {
  return [kind, namespace, name].filter(Boolean).join("/");
}

/** @param {string} key @returns {?import("./api.js").Subject} */
export function parseSubject(key) {
  if (key === "rebalance") return { kind: key };
  // Any other kind is in a namespace, and only the scheduler knows which kinds of job there are.
  const parts = /^(queue|node)\/()(.+)$/s.exec(key) ?? /^([a-z][a-z\d.-]*)\/([^/]+)\/(.+)$/s.exec(key);
  return parts && { kind: parts[1], namespace: parts[2], name: parts[3] };
}

/** @param {import("./api.js").Subject} subject @param {import("./dom.js").Child} label */
export function explainLink(subject, label = subject.name) {
  const explain = subjectKey(subject);
  const current = explain === route().explain && "true";
  return html("a", { href: href({ explain }), "aria-current": current }, label);
}
