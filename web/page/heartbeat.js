// Notices a scheduler that has gone silent. The panels cannot: on a large cluster they ask seldom.
import { ask, setLeaderLost } from "./api.js";
import { isAskingForToken } from "./token.js";

const INTERVAL_MS = 1000, PATIENCE_MS = 3000, LOOK_MS = 500;
// A proxy answers these for a scheduler that does not.
const SILENCES = [0, 502, 504];
const FROM_STANDBY = 503;
// One late answer may be a slow network, on which the panels' answers must be left to arrive.
const LOST_AFTER_MS = 2 * PATIENCE_MS;
const CONNECTIONS_MAX = 6;

/** Resolves once the leader has answered one of so many pings, or else to the status of each. @param {number} count */
async function ping(count) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const pings = Array.from({ length: count }, () => ask("ping", signal).catch(({ status }) => {
    if (SILENCES.includes(status) || status === FROM_STANDBY) throw status;
  }));
  /** @type {number[]} */
  const statuses = await Promise.any(pings).then(() => [], ({ errors }) => errors);
  return { statuses, hasHung: signal.aborted };
}

export class Heartbeat {
  #hasFailed = false;
  #askedAt = Infinity;
  #hangsSince = Infinity;
  #pings = 1;

  /** @param {() => void} look Called twice a second, since silence sends no event. */
  constructor(look) {
    setInterval(look, LOOK_MS);
    setTimeout(() => this.#beat(), INTERVAL_MS);
  }

  get isSilent() {
    return this.#hasFailed || performance.now() - this.#askedAt >= PATIENCE_MS;
  }

  async #beat() {
    if (!document.hidden && !isAskingForToken()) {
      this.#askedAt = performance.now();
      const { statuses, hasHung } = await ping(this.#pings);
      this.#hasFailed = statuses.length > 0 && !statuses.includes(FROM_STANDBY);
      if (!statuses.length) {
        this.#hangsSince = Infinity;
        this.#pings = 1;
      } else if (hasHung) {
        this.#hangsSince = Math.min(this.#hangsSince, this.#askedAt);
        // A browser lets a request wait for a handshake that hangs, so only a further one gets a new connection.
        if (this.#hasFailed) this.#pings = Math.min(this.#pings + 1, CONNECTIONS_MAX);
      }
      setLeaderLost(performance.now() - this.#hangsSince >= LOST_AFTER_MS);
      this.#askedAt = Infinity;
    }
    setTimeout(() => this.#beat(), INTERVAL_MS);
  }
}
