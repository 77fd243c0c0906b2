// States that are easy to show wrongly: a preemption under way, a lost node, loans, limits and a silent server.
import assert from "node:assert/strict";
import { briefPeak, cohort, preemption } from "./cluster.js";
import { link, pageTests, rows, sees, visit } from "./harness.js";

const test = pageTests(preemption(), { until: "100s" });
const explanation = (page) => page.getByRole("complementary", { name: "Explanation" });
const queue = (page, path) => page.locator(".queue", { has: link(page, path) });
const row = (page, name) => page.getByRole("row", { name: new RegExp(`^${name}\\b`) }).first();
const text = async (locator) => (await locator.textContent()).replaceAll("\u00a0", " ");

test("used, stopping and reserved are apart, states are real, and memory has one unit in a row", async (page) => {
  await page.goto("/#/nodes?resource=cpu");
  assert.match(await text(row(page, "node-a")), /4 of 128 stopping8 reserved0/);
  assert.match(await text(page.locator("#summary .gauge").first()), /^cpu4 of 138 stopping, 8 reserved$/);
  assert.match(await text(queue(page, "root.web")), /cpu48 stopping, 8 reserved/);
  await link(page, "node-a").click();
  await sees(explanation(page), "Of cpu, 4 of 12 in use, 8 held by pods that are stopping, 8 reserved");
  await link(page, "1 NotReady").click();
  await sees(page.locator("tbody tr").first(), "NotReady");
  await sees(page, "0 free on 0 nodes");
  await link(page, "node-b").click();
  await sees(explanation(page), /^NotReady/);
  await page.goto("/#/pods?state=running");
  await sees(row(page, "low"), "Stopping");
  await sees(row(page, "cut-off"), "Node NotReady");
  await sees(row(page, "stays"), "Running");

  await page.goto("/#/nodes?resource=memory");
  assert.match(await text(row(page, "node-b")), /0\.93Gi of 15\.63Gi14\.7Gi/);
  await link(page, "node-b").click();
  await sees(explanation(page), "Of memory, 0.93Gi of 15.63Gi in use, 14.7Gi free.");
  await sees(page.locator("#summary"), "0.93Gi of 31.63Gi");
});

test("a search finds an evicted pod and its story, however its name is pasted", async (page) => {
  await page.goto("/");
  await page.getByRole("searchbox", { name: "Search pods" }).fill("brief ");
  assert.deepEqual(await rows(page, "recent decisions", 2), ["brief", "brief"]);
  await sees(row(page, "at 5s"), /shop\/stays/);
  await link(page, "brief").first().click();
  await sees(explanation(page).locator(".verdict"), /evicted from node-a/);
  await page.getByRole("searchbox", { name: "Search pods" }).fill(" shop/stays ");
  assert.deepEqual(await rows(page, "pods", 1), ["stays"]);
  await page.goto("/#/decisions?q=shop/low%20");
  assert.deepEqual(await rows(page, "decisions", 2), ["low", "low"]);
  await page.goto("/#/nodes?q=node-b%20");
  assert.deepEqual(await rows(page, "nodes", 1), ["node-b"]);
});

test("each count of waiting pods leads to a list of that many", async (page) => {
  await page.goto("/#/pods?queue=root.web&q=high");
  await sees(page, "Waiting in no queue: 1 pod.");
  await link(page, "1 OverQuota").click();
  await link(page, "Remove the filter reason OverQuota").waitFor();
  await link(page, "second").first().waitFor();
  assert.deepEqual(await rows(page, "pods", 1), ["second"]);
  await link(page.locator("#summary"), "4 waiting").click();
  await rows(page, "pods", 4);
  await link(queue(page, "root"), "3 waiting").click();
  await rows(page, "pods", 3);
});

test("queues are filtered and sorted by how full they are, and show all their limits", async (page) => {
  await page.goto("/");
  assert.match(await text(queue(page, "root.small")), /pods1 of 1each user: cpu up to 3user nobody: cpu 0 of 3/);
  assert.match(await text(queue(page, "root.counted")), /apps0 of 2/);
  const names = page.locator("#queues .name");
  await link(page, "Fullest first").click();
  await names.first().getByText("root.small").waitFor();
  await link(page, "Full").click();
  await queue(page, "root.web").waitFor({ state: "detached" });
  assert.deepEqual(await names.allTextContents(), ["root.small"]);
});

test("a queue with no guarantee shows what it borrows, and the other what it lends", async (page, context) => {
  await visit(page, context, cohort());
  const poor = await text(queue(page, "root.all.poor"));
  assert.match(poor, /cpu3 of 80 own, 3 borrowed, 0 guaranteedpods3 of 30 own, 3 borrowed/);
  assert.match(await text(queue(page, "root.all.rich")), /cpu0 of 83 lent, 8 guaranteedpods0 of 33 lent/);
  await link(page, "Explain root.all.poor").click();
  await sees(explanation(page), "Of pods@any, 3 in use (0 its own and 3 borrowed)");
});

test("history has a brief peak, in the last of many queues", async (page, context) => {
  await visit(page, context, briefPeak(), "#/history");
  await link(page.getByRole("main"), "Last").click();
  const plot = page.locator("figure", { has: link(page, "root.zoo") });
  await sees(plot, "peak 40");
  assert.match(await plot.locator(".line").getAttribute("d"), /V0\.0\D/);
});

// This comes last, since the window keeps its false clock.
test("a server that stops answering is marked stale within five seconds", async (page, context) => {
  await page.clock.install();
  const server = await visit(page, context, preemption());
  await sees(page, /^Connected$/);
  // From here on only the test moves the page's clock, so a slow machine changes nothing.
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 600_000));
  const status = () => page.locator("#connection").textContent();
  for (let tries = 0; tries < 100 && (tries < 3 || await status() !== "Connected"); tries++) {
    await page.clock.runFor(500);
  }
  assert.equal(await status(), "Connected");
  server.signal("SIGSTOP");
  for (let step = 0; step < 10; step++) await page.clock.runFor(500);
  assert.match(await status(), /^Stale: no answer/);
  assert.equal(await page.locator("#dashboard.stale").count(), 1);
  server.signal("SIGCONT");
  await page.clock.resume();
  await sees(page, /^Connected$/);
});
