// The page over TLS and behind the Service, with tokens that a real API server reviews. The steps
// build on each other, as a day in front of one open tab does.
// With FREEZE=1 the leader goes silent, as on a lost node, and the browser waits for its timeouts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { node, object, pod } from "./cluster.js";
import { focused, launch, rows, sees } from "./harness.js";
import { Installation } from "./installation.js";

// monoq trusts a token for a minute after its review.
const PATIENCE_MS = 1000 * (60 + Number(process.env.PATIENCE ?? 60));
const BRIEF_S = 15;
const CONNECTED = /^Connected$/;

async function signIn(page, token) {
  await focused(page.getByLabel("Token"));
  await page.keyboard.insertText(token);
  await page.keyboard.press("Enter");
}

/** Returns the token of someone who may list only the pods of `shop`. */
async function populate(cluster) {
  await cluster.create(node("node-a", "1"), ...["shop", "hidden"].flatMap((name) => [
    object("v1", "Namespace", { name }), pod(name, `${name}-1`, undefined, "9")]),
  object("v1", "ServiceAccount", { namespace: "shop", name: "ann" }));
  await cluster.kubectl("-n shop create role lister --verb=list --resource=pods");
  await cluster.kubectl("-n shop create rolebinding ann --role=lister --serviceaccount=shop:ann");
  return cluster.kubectl("-n shop create token ann");
}

test("an installed monoq", async (context) => {
  const cluster = new Installation();
  context.after(() => cluster.stop());
  await cluster.start();
  const token = await populate(cluster);
  const first = await cluster.addReplica();
  await first.says("leading");
  const second = await cluster.addReplica();
  const origin = await cluster.service.open();
  const browser = await launch(`--ignore-certificate-errors-spki-list=${cluster.pin}`);
  context.after(() => browser.close());
  const errors = [];
  async function open() {
    const tab = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    tab.setDefaultTimeout(PATIENCE_MS);
    tab.on("pageerror", (error) => errors.push(error.stack));
    return [tab, await tab.goto(`${origin}/#/pods`)];
  }
  const [page, response] = await open();
  let pods = 1;
  async function showsAnotherPod() {
    await cluster.create(pod("shop", `shop-${++pods}`, undefined, "9"));
    await rows(page, "pods", pods);
    await sees(page, CONNECTED);
  }

  await context.test("is served over TLS, and refuses a token that has expired", async () => {
    const { protocol, subjectName } = await response.securityDetails();
    assert.equal(protocol, "TLS 1.3");
    assert.match(subjectName, /^monoq/);
    await sees(page, "needs a Kubernetes token");
    assert.ok(await page.getByText("not encrypted").isHidden());
    await signIn(page, cluster.shorten(token, -5));
    await sees(page, "The token was refused. It may have expired.");
  });

  await context.test("shows a tenant the leader's answers about their own namespace", async () => {
    await signIn(page, token);
    assert.deepEqual(await rows(page, "pods", 1), ["shop-1"]);
    await page.getByRole("link", { name: "shop-1" }).first().click();
    await sees(page.getByRole("complementary"), "Unschedulable");
    await sees(page, CONNECTED);
    assert.doesNotMatch(await page.locator("body").innerText(), /hidden|stands by/);
  });

  await context.test("goes on when its certificate is renewed", async () => {
    await cluster.run("openssl", ["x509", "-in", "tls.crt", "-signkey", "tls.key", "-out", "renewed.crt"]);
    await cluster.run("mv", ["renewed.crt", "tls.crt"]);
    await first.says("certificate reloaded");
    await showsAnotherPod();
  });

  const [other] = await open();
  const brief = cluster.shorten(token, BRIEF_S);
  // A replica that first sees it after then has it reviewed, so no step need take a minute.
  const expired = sleep(1000 * (BRIEF_S + 1));
  await signIn(other, brief);
  await other.getByRole("searchbox", { name: "Search pods" }).fill("shop-2");
  await rows(other, "pods", 1);

  await context.test("follows a failover after the leader has died", async () => {
    first.process.kill(process.env.FREEZE ? "SIGSTOP" : "SIGKILL");
    await page.locator("#dashboard.stale").waitFor();
    assert.equal((await rows(page, "pods", pods)).length, pods);
    await second.says("leading");
    cluster.dropEndpoint(first);
    const began = Date.now();
    await showsAnotherPod();
    context.diagnostic(`The page caught up ${Date.now() - began} ms after the Service had only the new leader.`);
    await sees(page.getByRole("complementary"), "Unschedulable");
  });

  await context.test("follows a rollout, and asks again for a token that has expired meanwhile", async () => {
    const third = await cluster.addReplica();
    await expired;
    cluster.dropEndpoint(second);
    second.process.kill();
    assert.deepEqual(await second.exited, [0, null]);
    await third.says("leading");
    await showsAnotherPod();
    await sees(other, "The token was refused. It may have expired.");
    assert.doesNotMatch(await other.locator("body").innerText(), /shop-2/);
    await signIn(other, token);
    assert.deepEqual(await rows(other, "pods", 1), ["shop-2"]);
    await sees(other, CONNECTED);
  });
  assert.deepEqual(errors, []);
});
