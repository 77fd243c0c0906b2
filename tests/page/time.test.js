// Expected starts and time limits in the lists.
import assert from "node:assert/strict";
import { timedLine } from "./cluster.js";
import { link, pageTests, rows, sees } from "./harness.js";

const test = pageTests(timedLine());

test("a waiting job shows when it starts, and leads to what it waits for", async (page) => {
  await page.goto("/#/jobs?state=all");
  assert.deepEqual(await rows(page, "jobs", 3), ["second", "third", "first"]);
  const row = (name) => page.getByRole("row", { name: new RegExp(`^${name}`) });
  await sees(row("first"), /\d+h\w* left of its time limit/);
  await sees(row("second"), /Expected to start in \d+h\w*, after first/);
  await sees(row("third"), "Start unknown; no time limit on second");
  await link(row("second"), "first").click();
  await sees(page.getByRole("complementary", { name: "Explanation" }), "It will be stopped in");
  await page.goto("/#/applications");
  await sees(row("second"), /Expected to start in \d+h\w*, after first/);
});
