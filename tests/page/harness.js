// Starts `monoq simulate --serve` and Chromium, and watches every page for what must never happen.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";

// Only a test that fails waits this long.
const PATIENCE_MS = 1000 * Number(process.env.PATIENCE ?? 60);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Resolves, once it listens, to its origin and ways to signal and stop it. */
export async function serve(objects, { address = "127.0.0.1:0", until = "24h" } = {}) {
  const monoq = spawn(process.env.MONOQ, ["simulate", "--serve", address, "--until", until, "-"],
    { stdio: ["pipe", "ignore", "pipe"] });
  const exited = once(monoq, "exit");
  monoq.stdin.end(JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));
  let log = "";
  const origin = await new Promise((resolve, reject) => {
    monoq.stderr.on("data", (chunk) => {
      log += chunk;
      const url = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec(log);
      if (url) resolve(url[1]);
    });
    exited.then(() => reject(new Error(`monoq ended: ${log}`)), reject);
  });
  return {
    origin,
    pid: monoq.pid,
    signal: (name) => monoq.kill(name),
    async stop() {
      monoq.kill();
      monoq.kill("SIGCONT");
      await exited;
    },
  };
}

export function launch(...flags) {
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: [...QUIET, ...flags] });
}

/** Opens a simulation of the test's own. */
export async function visit(page, context, objects, hash = "", options = {}) {
  const server = await serve(objects, options);
  context.after(server.stop);
  await page.goto(`${server.origin}/${hash}`);
  return server;
}

/**
 * Returns a `test` whose body gets a blank page, on a simulation of these objects. Each also fails
 * if the page throws, breaks its content security policy, or asks another origin for anything.
 * A file's tests share one window, since opening it costs more than most tests do.
 */
export function pageTests(objects, options) {
  let browser, server, page, offences = [];
  before(async () => {
    server = await serve(objects, options);
    browser = await launch();
    page = await browser.newPage({ baseURL: server.origin });
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => offences.push(error.stack));
    page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && offences.push(line.text()));
    page.on("request", (request) => {
      const isHome = new URL(request.url()).origin === new URL(page.url()).origin;
      if (!isHome && !request.isNavigationRequest()) offences.push(`asked for ${request.url()}`);
    });
  });
  after(() => Promise.all([browser?.close(), server?.stop()]));

  return (name, body) => test(name, async (context) => {
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.goto("about:blank");
    await page.setViewportSize({ width: 1440, height: 900 });
    await page.emulateMedia({ colorScheme: "light" });
    offences = [];
    await body(page, context);
    assert.deepEqual(offences, []);
  });
}

export function link(scope, name) {
  return scope.getByRole("link", { name, exact: true });
}

/** Waits for the text to be visible in the scope. */
export function sees(scope, text) {
  return scope.getByText(text).locator("visible=true").first().waitFor();
}

/** Waits until the table has this many rows, and returns the link that names each. */
export async function rows(page, table, count) {
  const body = page.getByRole("table", { name: table }).locator("tbody");
  await body.locator(`tr:nth-child(${count}):last-child`).waitFor();
  return body.locator("td.name a").allTextContents();
}

export function focused(locator) {
  return locator.and(locator.page().locator(":focus")).waitFor();
}

/** Presses Tab until the target has the focus. */
export async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; presses < 100; presses++) {
    await target.page().keyboard.press("Tab");
    if (await target.evaluate((element) => element === document.activeElement)) return;
  }
  assert.fail(`Tab does not reach ${target}`);
}
