// Jobs that wait without pods.
import assert from "node:assert/strict";
import { sweep } from "./cluster.js";
import { link, pageTests, rows, sees } from "./harness.js";

const test = pageTests(sweep());
const explanation = (page) => page.getByRole("complementary", { name: "Explanation" });

test("a queue in which only jobs wait leads to them, in their order", async (page) => {
  await page.goto("/");
  await rows(page, "jobs", 50);
  await link(page, "Pods").click();
  await sees(page, "No pod is waiting.");
  await link(page.locator("#summary"), "60 jobs waiting").waitFor();
  await link(page.locator(".queue", { has: link(page, "root.batch") }), "60 jobs waiting").click();
  assert.deepEqual((await rows(page, "jobs", 50)).slice(0, 2), ["run-01", "run-02"]);
  assert.equal(new URL(page.url()).hash, "#/jobs?queue=root.batch");
  const row = page.getByRole("row", { name: "run-07" });
  await sees(row, "for 1m");
  assert.match(await row.textContent(), /^7run-07Job in data.*root\.batch2 podscpu\s4.*OverQuota.*no room for cpu 4/);
  await link(page, "Admitted").click();
  assert.deepEqual(await rows(page, "jobs", 1), ["urgent"]);
});

test("a job's explanation leads to the job in its way", async (page) => {
  await page.goto("/");
  await link(page, "60 jobs OverQuota").click();
  await link(page, "run-07").click();
  await sees(explanation(page), "It is number 7 of 60 in line");
  await link(explanation(page), "data/urgent").first().click();
  await sees(explanation(page), "Admitted to root.batch");
  await page.reload();
  await explanation(page).getByRole("heading", { name: "urgent", level: 2 }).waitFor();
});

test("admissions and suspensions are among the decisions", async (page) => {
  await page.goto("/#/decisions?q=suspend");
  assert.deepEqual(await rows(page, "decisions", 1), ["run-01"]);
  await link(page, "run-01").click();
  await sees(explanation(page), /^Suspended .* for Job data\/urgent/);
  await page.goto("/#/decisions?q=admit");
  assert.deepEqual(await rows(page, "decisions", 2), ["urgent", "run-01"]);
});
