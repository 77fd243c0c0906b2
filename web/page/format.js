// Reading Kubernetes' quantities, and writing amounts and times for people.

const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/** @type {Record<string, number>} */
const FACTORS = {
  n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
  ...Object.fromEntries(BINARY.map((suffix, power) => [suffix, 1024 ** power])),
};
const QUANTITY = /^(\d+\.?\d*|\.\d+)(?:[eE]([-+]?\d+)|([numkMGTPE]|[KMGTPE]i))?$/;
const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const HUNDREDTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

/**
 * In thousandths, so that sums and divisions of CPUs are exact. NaN if it is not a quantity.
 * @param {string | undefined} quantity
 */
export function parseQuantity(quantity = "0") {
  const parts = QUANTITY.exec(quantity);
  if (!parts) return NaN;
  return Math.round(Number(parts[1]) * 10 ** Number(parts[2] ?? 0) * FACTORS[parts[3] ?? ""] * 1000);
}

/** @param {string} resource */
export function isBytes(resource) {
  return /^memory$|storage$|^hugepages-/.test(resource);
}

/**
 * Amounts that stand together get the same `largest`, and so the same unit.
 * @param {string} resource @param {number} thousandths
 */
export function amount(resource, thousandths, largest = thousandths) {
  let units = thousandths / 1000, size = largest / 1000, power = 0;
  if (!isBytes(resource) || !units || size < 1024) return (units < 100 ? EXACT : SHORT).format(units);
  // 1,280Gi rounded to 1.3Ti would hide a difference that matters against a max.
  for (; power < BINARY.length - 1 && size >= (power < 3 ? 1024 : 10240); power++) {
    size /= 1024;
    units /= 1024;
  }
  return (units < 1 ? SMALL : units < 100 ? HUNDREDTHS : SHORT).format(units) + BINARY[power];
}

/** For a mean or a sum over time, of which thousandths say nothing. @type {typeof amount} */
export function roughAmount(resource, thousandths, largest = thousandths) {
  if (isBytes(resource)) return amount(resource, thousandths, largest);
  return (thousandths < 1000 ? SMALL : thousandths < 100_000 ? SHORT : WHOLE)
    .format(thousandths < 100_000 ? thousandths / 1000 : Math.round(thousandths / 1000));
}

/**
 * "2 own, 1 borrowed", without the parts that are 0.
 * @param {string} resource @param {number} largest @param {Record<string, number>} parts By their words.
 */
export function listParts(resource, largest, parts) {
  return Object.entries(parts).filter(([, part]) => part > 0)
    .map(([words, part]) => `${amount(resource, part, largest)}\u00a0${words}`).join(", ");
}

/**
 * Splits what is allocated. `used` is what the pods that run and stay have.
 * @param {import("./api.js").Usage} usage @param {string} resource
 */
export function partsOf(usage, resource) {
  const [allocated, stopping, reserved] = [usage.allocated, usage.stopping, usage.reserved]
    .map((amounts) => parseQuantity(amounts[resource]));
  return { used: Math.max(allocated - stopping - reserved, 0), stopping, reserved };
}

/** Each once: cpu and memory first, pods last. @param {string[]} names */
export function inOrder(names) {
  /** @param {string} name */
  const rank = (name) => (name === "cpu" ? 0 : name === "memory" ? 1 : name === "pods" ? 3 : 2);
  return [...new Set(names)].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

/** The resources of which there is any. @param {import("./api.js").Amounts} amounts */
export function present(amounts) {
  return inOrder(Object.keys(amounts).filter((name) => parseQuantity(amounts[name]) > 0));
}

/** "cpu 2, memory 4Gi"; pods are counted elsewhere. @param {import("./api.js").Amounts} amounts */
export function describe(amounts) {
  return present(amounts).filter((name) => name !== "pods")
    .map((name) => `${name}\u00a0${amount(name, parseQuantity(amounts[name]))}`).join(", ");
}

/** @param {number} number */
export function count(number) {
  return WHOLE.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** As simulated time is written in manifests: 1h30m. @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const parts = { h: Math.floor(whole / 3600), m: Math.floor(whole / 60) % 60, s: whole % 60 };
  return Object.entries(parts).map(([unit, number]) => (number ? number + unit : "")).join("") || "0s";
}

/** To the two largest units: 3d4h, 1h30m, 5m10s. @param {number} seconds */
export function roughly(seconds) {
  const step = seconds >= 2 * 86400 ? 3600 : seconds >= 3600 ? 60 : 1, whole = Math.round(seconds / step) * step;
  if (step < 3600) return duration(whole);
  return `${Math.floor(whole / 86400)}d${whole % 86400 ? duration(whole % 86400) : ""}`;
}
