// Notices a scheduler that has gone silent. The panels cannot: on a large cluster they ask seldom.
import { ApiError, get } from "./api.js";
import { isAskingForToken } from "./token.js";

const INTERVAL_MS = 1000, PATIENCE_MS = 3000, LOOK_MS = 500;
// A proxy answers these for a scheduler that does not.
const SILENCES = [0, 502, 504];

export class Heartbeat {
  #hasFailed = false;
  #askedAt = Infinity;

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
      this.#hasFailed = await get("ping", 1, PATIENCE_MS).then(
        () => false, (error) => error instanceof ApiError && SILENCES.includes(error.status));
      this.#askedAt = Infinity;
    }
    setTimeout(() => this.#beat(), INTERVAL_MS);
  }
}
