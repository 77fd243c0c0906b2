// Keeps one panel's data fresh, and says so when it cannot.
import { ApiError, get } from "./api.js";
import { html, patch } from "./dom.js";
import { askForToken, isAskingForToken } from "./token.js";

const INTERVAL_MS = 2000;
// The API shares the scheduler's thread, so an answer that takes long is asked for less often.
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 30_000;

/** @param {ApiError} error */
function complaint({ status, message }) {
  if (status === 403) return html("p", { class: "notice" }, `Your token may not see this: ${message}`);
  return html("p", { class: status === 404 ? "notice" : "notice bad" }, message);
}

/** @template T */
export class Feed {
  /** @type {?T} The latest answer; null while there is none for what is followed. */
  data = null;
  /** @type {?ApiError} */
  error = null;
  /** Says what is wrong, or that the first answer is awaited. The panel places it. */
  notice = html("div", { role: "status" });

  #path = "";
  #isAwaited = false;
  #askedAt = Infinity;
  #lastWork = 0;
  #interval;
  #latestRequest = 0;
  #timer = 0;
  #changed;
  #load;

  /** @param {() => void} changed @param {(path: string) => Promise<T>} load */
  constructor(changed, load = get, interval = INTERVAL_MS) {
    this.#interval = interval;
    this.#changed = changed;
    this.#load = load;
  }

  /**
   * Polls this path from now on. The last path's data stays until the answer comes, so that
   * typing in a search box does not flicker.
   * @param {string} path
   */
  follow(path) {
    if (path === this.#path) return;
    this.#path = path;
    this.#isAwaited = true;
    if (!this.data) patch(this.notice, html("p", { class: "empty" }, "Loading…"));
    // An answer can cost a second, so typing must not pile up questions.
    if (this.#askedAt === Infinity) this.#poll();
  }

  /** For how many milliseconds a question has gone unanswered. */
  get unanswered() {
    return Math.max(performance.now() - this.#askedAt, 0);
  }

  stop() {
    this.#askedAt = Infinity;
    clearTimeout(this.#timer);
    this.#latestRequest++;
    this.#path = "";
    this.data = this.error = null;
  }

  async #poll() {
    clearTimeout(this.#timer);
    const request = ++this.#latestRequest;
    const started = performance.now(), path = this.#path;
    if (!isAskingForToken() && (this.#isAwaited || !document.hidden)) {
      this.#askedAt = started;
      const outcome = await this.#load(path).catch((error) => {
        return error instanceof ApiError ? error : new ApiError(500, String(error));
      });
      if (request !== this.#latestRequest) return;
      this.#askedAt = Infinity;
      if (path !== this.#path) {
        this.#poll();
        return;
      }
      this.#take(outcome);
    }
    // One slow answer was a stall, after which the page should catch up at once.
    const work = performance.now() - started;
    const rest = Math.min(REST_PER_WORK * Math.min(work, this.#lastWork), LONGEST_REST_MS);
    this.#lastWork = this.error ? 0 : work;
    this.#timer = window.setTimeout(() => this.#poll(), Math.max(this.error ? INTERVAL_MS : this.#interval, rest));
    this.#changed();
  }

  /** @param {T | ApiError} outcome */
  #take(outcome) {
    if (outcome instanceof ApiError) {
      // Through an outage the last answer is still worth showing, but not for another question.
      const isOutage = outcome.status === 0 || outcome.status >= 500;
      if (!isOutage || this.#isAwaited) this.data = null;
      this.error = outcome;
      if (outcome.status === 401) askForToken();
    } else {
      this.data = outcome;
      this.error = null;
    }
    this.#isAwaited = false;
    // The header says that the scheduler is gone; every panel need not repeat it.
    const isSaidAbove = this.error?.status === 0 && this.data;
    patch(this.notice, this.error && !isSaidAbove && complaint(this.error));
  }
}
