// The scheduler's REST API: its shapes, and one way to ask it.
import { token } from "./token.js";

/** @typedef {Record<string, string>} Amounts Kubernetes quantities, by resource. */
/** @typedef {{allocated: Amounts, stopping: Amounts, reserved: Amounts}} Usage */
/**
 * @typedef {Usage & {guaranteed: Amounts, max: Amounts, kept: Amounts, ceiling: Amounts,
 *   borrowed: Amounts, lent: Amounts}} Quota
 * @typedef {{running_applications: number, max_applications?: number}} Counted
 * @typedef {Counted & {kind: string, name: string, allocated: Amounts, max: Amounts}} Limit
 */
/**
 * @typedef {Usage & {version: string, simulated: boolean, dry_run: boolean, ready: boolean, now_s: number,
 *   nodes: number, pods_running: number, pods_waiting: number, applications: number,
 *   configuration_error?: string, nodes_not_ready: number, pods_without_queue: number, jobs_without_queue: number,
 *   capacity: Amounts, accelerators: string[], waiting_by_reason: Record<string, number>,
 *   jobs_admitted: number, jobs_waiting: number, jobs_waiting_by_reason: Record<string, number>,
 *   stranded: Stranded}} Summary
 * @typedef {Record<string, Amounts>} Stranded
 * @typedef {Quota & Counted & {path: string, name: string, depth: number, leaf: boolean, draining: boolean,
 *   stopped: boolean, full: boolean, fullness: number, limits: Limit[], limits_total: number,
 *   flavors: Record<string, Quota>, running: number, waiting: number, jobs_waiting: number}} Queue
 * @typedef {{expected_wait_s?: number, expected_start_s?: number, start_outlook?: string, waits_for?: Subject[],
 *   waits_for_others?: number, time_left_s?: number, time_limit_s?: number}} Timing
 * @typedef {Timing & {namespace: string, name: string, queue: ?string, phase: string, message: ?string,
 *   running: number, waiting: number, allocated: Amounts}} Application
 * @typedef {Timing & {namespace: string, name: string, application: ?string, queue: ?string, state: string,
 *   node: ?string, reason: ?string, message: ?string, request: Amounts,
 *   stopping: boolean, node_ready?: boolean, flavors: ?Record<string, string>}} Pod
 * @typedef {Timing & {namespace: string, name: string, kind: string, explain_as: string, queue: ?string,
 *   state: string, reason: ?string, message: ?string, pods: number, request: Amounts,
 *   waiting_since_s?: number, place_in_line?: number}} Job
 * @typedef {Usage & {name: string, allocatable: Amounts, cordoned: boolean, ready: boolean,
 *   pods: number, stranded: Stranded}} ClusterNode
 * @typedef {{at_s: number, verb: string, namespace: string, pod?: string, node?: string,
 *   job?: string, kind?: string, explain_as?: string, message: ?string}} Decision
 * @typedef {{path: string, points: {at_s: number, allocated: Amounts, peak?: Amounts}[]}} QueueHistory
 * @typedef {{kind: string, namespace?: ?string, name?: ?string}} Subject
 * @typedef {Subject & {summary: string,
 *   sections: {title: string, lines: {text: string, link?: Subject}[]}[]}} Explanation
 */
/** @template T @typedef {{items: T[], total: number}} List */

const PATIENCE_MS = 30_000;
const TRIES_FOR_LEADER = 8;

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {Record<string, string | number>} values Those that are empty or 0 are left out. */
export function queryString(values) {
  const pairs = Object.entries(values).filter(([, value]) => value);
  const query = pairs.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
  return query && `?${query}`;
}

let contact = new AbortController();

/**
 * While the leader is lost, `get` gives up what it has asked, and asks nothing new. That closes the connections
 * that have died, and leaves the few that a browser may open to the heartbeat.
 * @param {boolean} isLost
 */
export function setLeaderLost(isLost) {
  if (isLost) contact.abort();
  else if (contact.signal.aborted) contact = new AbortController();
}

/** @param {string} path Below /api/v1/, already encoded. @returns {Promise<any>} */
export function get(path) {
  return ask(path, AbortSignal.any([contact.signal, AbortSignal.timeout(PATIENCE_MS)]), TRIES_FOR_LEADER);
}

/** @param {string} path @param {AbortSignal} signal @returns {Promise<any>} */
export async function ask(path, signal, tries = 1) {
  let response, text;
  try {
    // Relative, so that the page also works below a proxy's prefix.
    response = await fetch(`api/v1/${path}`, {
      headers: token() ? { Authorization: `Bearer ${token()}` } : {},
      cache: "no-store",
      signal,
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The scheduler does not answer.");
  }
  // A standby closes the connection, and a Service picks an instance anew for the next.
  if (response.status === 503 && response.headers.has("Monoq-Leader") && tries > 1) {
    return ask(path, signal, tries - 1);
  }
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    throw new ApiError(response.status, `The answer (HTTP ${response.status}) is not JSON.`);
  }
  if (!response.ok) throw new ApiError(response.status, body?.error ?? `HTTP ${response.status}`);
  return body;
}
