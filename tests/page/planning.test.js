// Expected starts, the timeline, the map of GPUs and the usage, on a lab whose GPUs are in demand.
import assert from "node:assert/strict";
import { timedLine } from "./cluster.js";
import { focused, link, pageTests, rows, sees, tabTo, visit } from "./harness.js";
import { lab } from "./lab.js";

const test = pageTests(lab(), { until: "48h" });
const explanation = (page) => page.getByRole("complementary", { name: "Explanation" });

test("a waiting job shows its place, reason and start, and leads to what it waits for", async (page, context) => {
  await visit(page, context, timedLine(), "#/jobs?state=all");
  assert.deepEqual(await rows(page, "jobs", 3), ["second", "third", "first"]);
  const row = (name) => page.locator("tr", { has: page.locator(".name").getByText(name, { exact: true }) });
  await sees(row("first"), "3d4h left of its time limit");
  await sees(row("second"), "by 100h, after first");
  assert.match(await row("second").textContent(), /^1second.*OverQuota.*in 3d4h/);
  assert.match(await row("third").textContent(), /^2third.*unknownno time limit on second/);
  await link(row("second"), "first").click();
  await sees(explanation(page), "It will be stopped in");
  await page.getByRole("link", { name: "Applications", exact: true }).click();
  await sees(row("second"), "Expected to start in 3d4h, after first");
});

test("the timeline shows backfill ending before the reservation that it passed", async (page) => {
  await page.goto("/#/timeline");
  const lane = (name) => page.locator("li.lane", { has: page.locator(".name").getByText(name, { exact: true }) });
  const box = (name, state) => lane(name).locator(`rect.${state}`).boundingBox();
  await sees(lane("evaluate"), "Backfill · Started 30m ago, ahead of pretrain; 1h30m left.");
  await sees(lane("pretrain"), /Reserved · Starts in 3h1m, by 51h1m, with 20 nodes kept for it/);
  const [backfill, running, reserved, expected] = await Promise.all([box("evaluate", "backfill"),
    box("finetune", "running"), box("pretrain", "reserved"), box("distill", "expected")]);
  assert.ok(Math.abs(running.width - 2 * backfill.width) < 2);
  assert.ok(Math.abs(running.x + running.width - reserved.x) < 2);
  assert.ok(Math.abs(reserved.x + reserved.width - expected.x) < 2);
  assert.equal(await page.locator(".sum .layer").count(), 4);
  await link(page, "Reserved 1").click();
  await lane("evaluate").waitFor({ state: "detached" });
  await tabTo(link(lane("pretrain"), "pretrain"));
  await page.keyboard.press("Enter");
  await sees(explanation(page), "It has a reservation");
});

test("the map has GPUs by rack, marks the stranded, and follows the arrow keys", async (page) => {
  await page.goto("/#/gpus?order=stranded");
  const slot = (name) => page.getByRole("link", { name: `${name}:` });
  const rack = page.getByRole("region", { name: "rack-3" });
  await sees(rack, /56 of 64 in use, 8\sfree \(8\sstranded\)/);
  assert.deepEqual(await page.locator(".rack h3 b").allTextContents(), ["rack-4", "rack-3", "rack-1", "rack-2"]);
  assert.equal(await rack.locator(".slot").first().locator("rect.stranded").getAttribute("width"), "37.50%");
  await sees(slot("gpu-32"), "cordoned");
  await link(page, "By name").click();
  await page.locator(".rack:first-child[aria-label=rack-1]").waitFor();
  await tabTo(slot("gpu-01"));
  for (const [key, name] of [["ArrowDown", "gpu-02"], ["ArrowRight", "gpu-10"], ["End", "gpu-32"]]) {
    await page.keyboard.press(key);
    await focused(slot(name));
  }
  assert.equal(await page.locator(".slot[tabindex='0']").count(), 1);
  await page.keyboard.press("Enter");
  await sees(explanation(page), /^Cordoned/);
  await page.getByRole("searchbox", { name: "Search nodes and racks" }).fill("rack-2 ");
  await sees(page, /64 of 64 in use on 8 nodes/);
});

test("usage is stacked by queue, and the slider reads each hour", async (page) => {
  await page.goto("/#/usage");
  assert.deepEqual(await rows(page, "usage", 3), ["root.language", "root.vision", "root.students"]);
  await sees(page, "gpu-hours");
  assert.equal(await page.locator(".usage .layer").count(), 3);
  await sees(page, "47h to 48h:root.language 72root.vision 88");
  await page.getByRole("slider", { name: "Period" }).press("Home");
  await sees(page, "0s to 1h:root.language 72root.vision 0");
  await link(page.locator("#queues"), "root.vision").click();
  assert.deepEqual(await rows(page, "usage", 1), ["root.vision"]);
});

test("a live scheduler's times are those of the reader's clock", async (page) => {
  const START_S = new Date(2031, 2, 10, 9).getTime() / 1000 - 48 * 3600;
  const shift = (key, value) => (key === "simulated" ? false
    : /^(now|start|end|from|to|expected_start)_s$/.test(key) ? value + START_S : value);
  await page.route(/v1\/(summary|jobs|usage)/, async (route) => (
    route.fulfill({ json: JSON.parse(await (await route.fetch()).text(), shift) })));
  await page.goto("/#/jobs");
  await sees(page, "by 12:00, after segment");
  await link(page, "Usage").click();
  await sees(page, "08:00 to 09:00:");
  await sees(page.locator(".usage .axis"), "Mar 10");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("a phone shows each view whole, and a job's start", async (page) => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const [view, text] of [["jobs", "in 3h1m"], ["timeline", "Backfill ·"], ["gpus", "rack-4"], ["usage", "47h"]]) {
    await page.goto(`/#/${view}`);
    await sees(page.getByRole("main"), text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
  }
});
