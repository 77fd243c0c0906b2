// Measures what each view costs with 5,000 nodes and 15,000 waiting jobs.  Usage: MONOQ=build/monoq node scale.js
import { readFileSync } from "node:fs";
import { numbered, object } from "./cluster.js";
import { launch, serve } from "./harness.js";
import { gpuNode, job } from "./lab.js";

const TEAMS = 50, TICK_MS = 10;
const teams = numbered(TEAMS, (number) => `team-${number}`);
const server = await serve([
  object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf":
    `queues = (${teams.map((name) => `{ name = "${name}"; guaranteed = "nvidia.com/gpu=790"; }`)});` } }),
  ...numbered(5000, gpuNode),
  ...numbered(17500, (number) => job(teams[number % TEAMS], `job-${number}`, 2, 8, 0, 2 + number % 23)),
], { until: "10m" });

/** Of the scheduler itself, and of the forked copies that answer for it. */
function serverMs() {
  const [user, system, copiesUser, copiesSystem] =
    readFileSync(`/proc/${server.pid}/stat`, "utf8").split(" ").slice(13, 17).map((ticks) => ticks * TICK_MS);
  return [user + system, copiesUser + copiesSystem];
}

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
page.setDefaultTimeout(120_000);
const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });
const browserMs = async () => 1000 * (await session.send("Performance.getMetrics")).metrics
  .find(({ name }) => name === "TaskDuration").value;
const asked = new Map();
page.on("request", (request) => asked.set(new URL(request.url()).pathname, request.url()));
await page.goto(`${server.origin}/#/decisions`);
await page.getByText("guaranteed").first().waitFor();
console.log((await page.locator(".counts").innerText()).replaceAll(/\s+/g, " "));

const results = { summary: {}, queues: {} };
for (const [view, route, shown] of [["jobs", "jobs", "[aria-label=jobs] td"], ["timeline", "timeline", "li.lane"],
  ["gpus", "racks", ".slot"], ["nodes", "nodes", "[aria-label=nodes] td"],
  ["usage", "usage", "[aria-label=usage] td"]]) {
  const before = await browserMs();
  await page.goto(`${server.origin}/#/${view}`);
  await page.locator(shown).first().waitFor();
  results[route] = { "browser ms": Math.round(await browserMs() - before),
    elements: await page.locator("main > div:not([hidden]) *").count() };
  if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${view}.png` });
}
await page.goto("about:blank");

const TIMES = 5;
for (const [route, result] of Object.entries(results)) {
  await page.waitForTimeout(1000);
  const before = serverMs();
  for (let time = 0; time < TIMES; time++) {
    result.kB = Math.round((await (await page.request.get(asked.get(`/api/v1/${route}`))).body()).length / 1000);
  }
  await page.waitForTimeout(1000);
  [result["scheduler ms"], result["copy ms"]] = serverMs().map((ms, index) => (ms - before[index]) / TIMES);
}
console.table(results);
await Promise.all([browser.close(), server.stop()]);
