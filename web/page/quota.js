// A queue's use of each resource that limits it, and the limits on its applications, users and groups.
import { html } from "./dom.js";
import { amount, count, inOrder, listParts, parseQuantity, partsOf, present } from "./format.js";
import { meter } from "./meter.js";
import { explainLink } from "./route.js";
import { cluster } from "./summary.js";

/** @typedef {import("./api.js").Queue} Queue */
/** @typedef {import("./api.js").Quota} Quota */

const LIMITS_SHOWN = 3;

/** @param {string} resource */
function shortName(resource) {
  return resource.replace(/.*\//, "");
}

/** @param {Quota} quota @param {string} resource */
function gauge(quota, resource) {
  const [guaranteed, kept, borrowed, lent] = [quota.guaranteed, quota.kept, quota.borrowed, quota.lent]
    .map((amounts) => parseQuantity(amounts[resource]));
  const parts = partsOf(quota, resource), { used, stopping, reserved } = parts;
  const limit = quota.ceiling[resource] ?? quota.max[resource];
  const whole = parseQuantity(limit ?? cluster()?.capacity[resource]);
  const largest = Math.max(limit ? whole : 0, used, stopping, reserved, guaranteed);
  // Against a large cluster, one team's guarantee would be too small to read.
  const scale = limit || !guaranteed ? whole : Math.min(whole, 2 * guaranteed);
  const notes = [
    borrowed > 0 && `${amount(resource, used - borrowed, largest)}\u00a0own`,
    listParts(resource, largest, { borrowed, lent, stopping, reserved }),
    resource in quota.guaranteed && `${amount(resource, guaranteed, largest)}\u00a0guaranteed`,
    listParts(resource, largest, { kept })].filter(Boolean).join(", ");
  return html("div", { class: "gauge", "data-key": resource },
    html("span", { title: resource }, shortName(resource)),
    meter({ ...parts, borrowed, lent, guaranteed }, scale),
    html("span", {}, html("b", {}, amount(resource, used, largest)),
      limit && ` of ${amount(resource, whole, largest)}`),
    notes && html("small", {}, notes));
}

/** @param {Quota} quota */
function limitedIn(quota) {
  return [...Object.keys({ ...quota.max, ...quota.guaranteed }), ...present(quota.borrowed)];
}

/** @param {Queue} queue */
function applicationsGauge({ running_applications: running, max_applications: most }) {
  return most !== undefined && html("div", { class: "gauge", "data-key": "max_applications" },
    html("span", { title: "max_applications" }, "apps"), meter({ used: running }, most),
    html("span", {}, html("b", {}, count(running)), ` of ${count(most)}`));
}

/** @param {import("./api.js").Limit} limit */
function limitLine({ kind, name, allocated, max, running_applications, max_applications }) {
  const isEach = kind === "user" && name === "*";
  /** @param {string} label @param {string} used @param {string} most */
  const part = (label, used, most) => (isEach ? `${label} up to ${most}` : `${label} ${used} of ${most}`);
  const parts = inOrder(Object.keys(max)).map((resource) => {
    const most = parseQuantity(max[resource]), used = parseQuantity(allocated[resource]);
    return part(shortName(resource), amount(resource, used, most), amount(resource, most));
  });
  if (max_applications) parts.push(part("apps", count(running_applications), count(max_applications)));
  const who = name !== "*" ? `${kind} ${name}` : isEach ? "each user" : "other groups";
  return html("p", { class: "limit" }, html("b", {}, who), `: ${parts.join(", ")}`);
}

/** A flavor is shown where it has quota. The sum over flavors is then left out. @param {Queue} queue */
export function quotaGauges(queue) {
  const flavors = Object.entries(queue.flavors).filter(([, quota]) => limitedIn(quota).length > 0);
  const flavored = flavors.flatMap(([, quota]) => limitedIn(quota));
  const used = present(queue.allocated).filter((resource) => resource !== "pods" && !flavored.includes(resource));
  const more = queue.limits_total - LIMITS_SHOWN;
  return html("div", { class: "gauges" },
    inOrder([...limitedIn(queue), ...used]).map((resource) => gauge(queue, resource)),
    applicationsGauge(queue),
    flavors.flatMap(([flavor, quota]) => [
      html("p", { class: "flavor" }, `flavor ${flavor}`),
      ...inOrder(limitedIn(quota)).map((resource) => gauge(quota, resource))]),
    queue.limits.slice(0, LIMITS_SHOWN).map(limitLine),
    more > 0 && html("p", { class: "limit" },
      explainLink({ kind: "queue", name: queue.path }, `and ${count(more)} more, less full`)));
}
