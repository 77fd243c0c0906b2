// Change, outages, refusals and hostile text. A simulation on loopback never asks for a token, so
// the browser puts those refusals in front of the real server.
import assert from "node:assert/strict";
import { flavoredCluster, manyNodes, pod, smallCluster, strandedGpus } from "./cluster.js";
import { focused, link, pageTests, rows, sees, serve, visit } from "./harness.js";

const MARKUP = "<img src=/injected onerror=alert(1)>";
const test = pageTests(smallCluster());

test("a configuration that was refused is named", async (page, context) => {
  const metadata = { name: "monoq-configs", annotations: { "sim.monoq.dev/at": "5m" } };
  const bad = { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "monoq.conf": "queus = ();" } };
  await visit(page, context, [...smallCluster(), bad]);
  await sees(page, /The configuration was refused, and the previous one stays in force: .*queus/);
});

test("an outage is shown, and the update after it keeps focus, text and scroll", async (page, context) => {
  const first = await visit(page, context, smallCluster());
  const box = page.getByRole("searchbox", { name: "Search pods" });
  await box.fill("etl");
  await sees(page, "1–50 of 64");
  await link(page, "etl-30").focus();
  const top = async () => Math.round((await link(page, "etl-30").boundingBox()).y);
  const before = await top();
  assert.ok(await page.evaluate(() => scrollY) > 0);

  await first.stop();
  await sees(page, "Stale: no answer, so this is the last state seen");
  assert.equal((await rows(page, "pods", 50))[0], "etl-01");

  const fewer = smallCluster().filter(({ metadata }) => metadata.name !== "etl-40");
  context.after((await serve(fewer, { address: new URL(first.origin).host })).stop);
  await sees(page, "1–50 of 63");
  await sees(page, /^Connected$/);
  await focused(link(page, "etl-30"));
  assert.equal(await box.inputValue(), "etl");
  assert.ok(Math.abs(await top() - before) <= 1);
});

test("a 401 asks for a token, which is then sent as a bearer", async (page) => {
  await page.route("**/api/v1/**", (route) => (route.request().headers().authorization === "Bearer right"
    ? route.continue() : route.fulfill({ status: 401, json: { error: "no token" } })));
  await page.goto("/");
  const signIn = async (token) => {
    await focused(page.getByLabel("Token"));
    await page.keyboard.insertText(token);
    await page.keyboard.press("Enter");
  };
  await signIn("wrong");
  await sees(page, "The token was refused");
  await signIn(" right ");
  await rows(page, "pods", 50);
  await page.reload();
  await rows(page, "pods", 50);
  assert.ok(!page.url().includes("right"));
  assert.equal(await page.evaluate(() => localStorage.length + document.cookie.length), 0);
  await page.getByRole("button", { name: "Forget token" }).click();
  await sees(page, "needs a Kubernetes token");
});

test("a 403 or a 500 on one panel leaves the others working", async (page) => {
  await page.route("**/api/v1/summary", (route) => route.fulfill({ status: 500, body: "oops" }));
  await page.route("**/api/v1/nodes*", (route) => route.fulfill({ status: 403, json: { error: "not yours" } }));
  await page.goto("/#/nodes");
  await sees(page.getByRole("main"), "Your token may not see this: not yours");
  await sees(page.locator("#summary"), "HTTP 500");
  await link(page.locator("#queues"), "root.web").click();
  assert.deepEqual(await rows(page, "pods", 1), ["wide"]);
});

test("hostile names and labels stay text, and can be explained", async (page, context) => {
  const id = `${MARKUP}?a=#%2F`;
  await visit(page, context, [...smallCluster(), pod("evil", "lure", undefined, "1", {
    annotations: { "yunikorn.apache.org/app-id": id, "yunikorn.apache.org/queue": MARKUP },
  })], "#/pods?namespace=evil");
  await sees(page.locator("td.wide"), MARKUP);
  await link(page, id).click();
  await sees(page.locator("#explanation .verdict"), id);
  assert.equal(await page.locator("img").count(), 0);
});

test("markup in any answer or in the address stays text", async (page) => {
  const FIELDS = ["name", "path", "pod", "node", "queue", "namespace", "message", "summary", "text", "title"];
  const spoil = (key, value) => (typeof value === "string" && FIELDS.includes(key) ? value + MARKUP : value);
  await page.route("**/api/v1/**", async (route) => {
    const answer = await (await route.fetch()).text();
    await route.fulfill({ json: JSON.parse(answer, spoil) });
  });
  for (const view of ["pods", "applications", "timeline", "nodes", "usage", "decisions", "history"]) {
    await page.goto(`/#/${view}?explain=pod/shop/wide`);
    await page.locator(`[aria-current=page][href^="#/${view}"]`).waitFor();
    for (const panel of ["main", "#queues", "#explanation"]) await sees(page.locator(panel), MARKUP);
    assert.equal(await page.locator("img").count(), 0);
  }
  await page.goto(`/#/pods?queue=${encodeURIComponent(MARKUP)}`);
  await sees(page.locator(".chip"), MARKUP);
  assert.equal(await page.locator("img").count(), 0);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("the server allows the page its own origin only", async (page) => {
  const policy = (await page.goto("/")).headers()["content-security-policy"];
  assert.match(policy, /default-src '(self|none)'/);
  assert.doesNotMatch(policy, /unsafe|\*|:/);
});

test("an empty cluster says what it lacks", async (page, context) => {
  await visit(page, context, []);
  await sees(page, "No pod is waiting.");
  for (const [tab, text] of [["Applications", "There are no applications."], ["Nodes", "There are no nodes."],
    ["Timeline", "No such work"], ["Usage", "Nothing was used"], ["Decisions", "Nothing has been decided yet."]]) {
    await link(page, tab).click();
    await sees(page, text);
  }
});

test("flavors have their own meters", async (page, context) => {
  await visit(page, context, flavoredCluster(), "#/pods?state=running");
  await sees(page.getByRole("main"), "flavor spot");
  const team = page.locator(".queue", { hasText: "team" });
  assert.match(await team.textContent(), /flavor spotcpu1 of 2/);
  assert.match(await team.textContent(), /flavor reservedcpu0 of 3/);
});

test("stranded GPUs are counted, with their causes", async (page, context) => {
  await visit(page, context, strandedGpus());
  await link(page, "4 stranded").click();
  await sees(page, /4 of 10 in use, 6\sfree \(4\sstranded\)/);
  await link(page, "Nodes").click();
  await sees(page, "4 nvidia.com/gpu stranded: 3 by a lack of cpu; 1 by being too few on one node.");
  assert.deepEqual(await rows(page, "nodes", 2), ["gpu-a", "gpu-b"]);
  await sees(page.getByRole("row", { name: "gpu-b" }), "1 by being too few on one node");
  await link(page, "gpu-a").click();
  await sees(page.getByRole("complementary"), "Of nvidia.com/gpu, 3 of the 3 free are stranded");
  await link(page.getByRole("group", { name: "Resource" }), "cpu").click();
  await rows(page, "nodes", 3);
  assert.equal(await page.getByRole("columnheader", { name: "Stranded" }).count(), 0);
  assert.equal(await page.getByText("free but unusable").locator("visible=true").count(), 0);
});

test("thousands of nodes are all mapped, with one page of elements", async (page, context) => {
  await visit(page, context, manyNodes(), "#/nodes");
  await sees(page, "free on 5,100 nodes");
  await rows(page, "nodes", 50);
  assert.ok(await page.locator("*").count() < 2000);
});

test("a standby's refusal is tried again, and shown if no leader answers", async (page, context) => {
  let refusals = 3;
  await page.route("**/api/v1/pods*", (route) => (refusals-- <= 0 ? route.continue() : route.fulfill({
    status: 503, headers: { "Monoq-Leader": "monoq-1" }, json: { error: "the leader is monoq-1" },
  })));
  await visit(page, context, smallCluster());
  await rows(page, "pods", 50);
  refusals = Infinity;
  await sees(page, "the leader is monoq-1");
});
