// Accelerators that are free, but of no use to the pods that run and wait.
import { parseQuantity } from "./format.js";

const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
/** @type {Record<string, string>} */
const CAUSES = { size: "being too few on one node", node_rules: "labels, taints or cordons" };

/**
 * Sums the causes of several nodes, and puts the largest first.
 * @param {(import("./api.js").Amounts | undefined)[]} nodes
 */
export function strandedOn(nodes) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [cause, quantity] of nodes.flatMap((causes) => Object.entries(causes ?? {}))) {
    sums.set(cause, (sums.get(cause) ?? 0) + parseQuantity(quantity) / 1000);
  }
  const causes = [...sums].filter(([, sum]) => sum >= 0.05).sort((a, b) => b[1] - a[1]);
  return {
    isAny: causes.length > 0,
    total: TENTHS.format(causes.reduce((total, [, sum]) => total + sum, 0)),
    causes: causes.map(([cause, sum]) =>
      `${TENTHS.format(sum)} by ${Object.hasOwn(CAUSES, cause) ? CAUSES[cause] : `a lack of ${cause}`}`).join("; "),
  };
}
