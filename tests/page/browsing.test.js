// What a user does with the page, on the real server.
import assert from "node:assert/strict";
import { smallCluster } from "./cluster.js";
import { focused, link, pageTests, rows, sees, tabTo } from "./harness.js";

const test = pageTests(smallCluster());
const explanation = (page) => page.getByRole("complementary", { name: "Explanation" });
const queue = (page, path) => page.locator(".queue", { has: link(page, path) });

test("a click on a queue and one on a waiting pod explain the pod", async (page) => {
  await page.goto("/");
  await link(page.locator("#queues"), "root.web").click();
  assert.deepEqual(await rows(page, "pods", 1), ["wide"]);
  await link(page.locator("#queues"), "root.batch").click();
  await link(page, "etl-05").click();
  await sees(explanation(page), "root.batch has no room for cpu 1 under its max of 4");
  await link(explanation(page), "data/etl").waitFor();
  assert.equal(new URL(page.url()).hash, "#/pods?queue=root.batch&explain=pod/data/etl-05");

  await explanation(page).getByRole("link", { name: "root.batch" }).first().click();
  await explanation(page).getByRole("heading", { name: "root.batch", level: 2 }).waitFor();
  await page.goBack();
  await explanation(page).getByRole("heading", { name: "etl-05", level: 2 }).waitFor();
});

test("the keyboard does the same, and Escape leads back to the pod", async (page) => {
  await page.goto("/");
  await tabTo(link(page.locator("#queues"), "root.web"));
  await page.keyboard.press("Enter");
  await rows(page, "pods", 1);
  await tabTo(link(page, "wide").first());
  await page.keyboard.press("Enter");
  await focused(explanation(page));
  await sees(explanation(page), "3 lack cpu");
  await page.keyboard.press("Escape");
  await focused(link(page, "wide").first());
  assert.equal(await explanation(page).count(), 0);
});

test("a queue shows its use against guarantee and max", async (page) => {
  await page.goto("/");
  const batch = queue(page, "root.batch");
  await batch.waitFor();
  assert.match(await batch.textContent(), /full60 waiting.*4 running.*cpu4 of 42\sown, 2\sborrowed, 2\sguaranteed/);
  assert.equal(await batch.locator("rect.used").first().getAttribute("width"), "50.00%");
  assert.equal(await batch.locator("rect.borrowed").first().getAttribute("width"), "50.00%");
});

test("search narrows the pods, and the address keeps it", async (page) => {
  await page.goto("/");
  const box = page.getByRole("searchbox", { name: "Search pods" });
  await box.fill("etl-6");
  const found = ["etl-60", "etl-61", "etl-62", "etl-63", "etl-64"];
  assert.deepEqual(await rows(page, "pods", 5), found);
  await page.reload();
  assert.deepEqual(await rows(page, "pods", 5), found);
  assert.equal(await box.inputValue(), "etl-6");
  await box.fill("etl&state=running");
  await sees(page, "No pod matches.");
});

test("the pages hold every pod once", async (page) => {
  await page.goto("/");
  const first = await rows(page, "pods", 50);
  await link(page, "Next").click();
  assert.equal(new Set([...first, ...await rows(page, "pods", 11)]).size, 61);
  await sees(page, "51–61 of 61");
  await page.goto("/#/pods?page=9");
  await sees(page, "Past the end");
  await link(page, "Previous").click();
  await sees(page, "51–61 of 61");
});

test("an application leads to its explanation and its pods", async (page) => {
  await page.goto("/#/applications?queue=root.batch");
  assert.deepEqual(await rows(page, "applications", 1), ["etl"]);
  await link(page, "etl").click();
  await sees(explanation(page), "root.batch");
  await link(page, "4 running in etl").click();
  assert.deepEqual(await rows(page, "pods", 4), ["etl-01", "etl-02", "etl-03", "etl-04"]);
  for (const filter of ["application etl", "namespace data", "queue root.batch"]) {
    await link(page, `Remove the filter ${filter}`).click();
    await link(page, `Remove the filter ${filter}`).waitFor({ state: "hidden" });
  }
  await rows(page, "pods", 7);
});

test("the map shows free room that is too scattered to use", async (page) => {
  await page.goto("/#/nodes");
  const strandedPixels = () => page.locator("canvas").evaluate((canvas) => {
    const wanted = getComputedStyle(canvas).getPropertyValue("--stranded").slice(1).match(/../g)
      .map((pair) => parseInt(pair, 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((_, at) => at % 4 === 0 && wanted.every((value, i) => data[at + i] === value)).length;
  });
  await page.getByLabel("Pods that ask for").fill("3");
  await sees(page, "0 would fit, and 1 if the free room were in one piece");
  assert.ok(await strandedPixels() > 0);
  await page.getByLabel("Pods that ask for").fill("500m");
  await sees(page, "10 would fit, and 10 if");
  assert.equal(await strandedPixels(), 0);
  await page.getByLabel("and memory").fill("8Gi");
  await sees(page, "6 would fit, and 6 if");
  await sees(page, "5 free on 3 nodes, at most 2 on one. 2 would do, but for a lack of other resources.");
  await page.getByLabel("Pods that ask for").fill("lots");
  await sees(page, "give an amount such as");
});

test("the map explains a node by pointer and by keyboard", async (page) => {
  await page.goto("/#/nodes");
  const map = page.getByRole("application", { name: "Map of nodes" });
  await tabTo(map);
  await page.keyboard.press("End");
  await sees(page, "node-d: cpu 0 of 4 in use, 4 free; 0 pods; cordoned");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("Enter");
  await explanation(page).getByRole("heading", { name: "node-c", level: 2 }).waitFor();
  await map.click({ position: { x: 5, y: 5 } });
  await explanation(page).getByRole("heading", { name: "node-a", level: 2 }).waitFor();
  await link(explanation(page), "List this node's pods").click();
  await link(page, "Remove the filter node node-a").waitFor();
  await sees(page.getByRole("table", { name: "pods" }), "front-0");
});

test("the nodes lead to the explanation of moves", async (page) => {
  await page.goto("/#/nodes");
  await link(page, "Would moving pods help?").click();
  await sees(explanation(page).locator(".verdict"), /mov/i);
});

test("decisions come newest first, and a queue filters them", async (page) => {
  await page.goto("/#/decisions");
  const pods = await rows(page, "decisions", 7);
  assert.deepEqual([pods[0], pods[6]], ["etl-04", "front-01"]);
  await sees(page.locator("tbody tr").first(), "at 1m");
  await link(page.locator("#queues"), "root.web").click();
  assert.deepEqual(await rows(page, "decisions", 3), ["front-03", "front-02", "front-01"]);
});

test("history plots each queue, and the slider reads it", async (page) => {
  await page.goto("/");
  await link(page, "History").click();
  const batch = page.locator("figure", { has: link(page, "root.batch") });
  await sees(batch, /4 at \w+, peak 4/);
  assert.match(await batch.locator(".line").getAttribute("d"), /V0\.0H1000$/);
  await page.getByRole("slider").press("Home");
  await sees(batch, "0 at 0s, peak 4");
  await sees(page.locator("figure", { has: link(page, "root.web") }), "3 at 0s");
});

test("an address that names nothing says so", async (page) => {
  await page.goto("/#/nonsense?page=-1&explain=pod/data/gone");
  await sees(explanation(page).getByRole("status"), "gone");
  await sees(page, "1–50 of 61");
});

test("text is legible in light and dark mode, and dark is dark", async (page) => {
  const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, channel) => sum + value * [0.2126, 0.7152, 0.0722][channel], 0);
  await page.goto("/#/pods?queue=root.batch&explain=pod/data/etl-05");
  await Promise.all([rows(page, "pods", 50), sees(page, /2\sguaranteed/), sees(explanation(page), "no room")]);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const texts = await page.locator("body *:visible").evaluateAll((elements) => elements
      .filter((element) => [...element.childNodes].some((child) => child.nodeValue?.trim()))
      .map((element) => {
        let behind = element;
        while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
        return [element.textContent, getComputedStyle(element).color, getComputedStyle(behind).backgroundColor];
      }));
    assert.ok(texts.length > 100);
    for (const [text, ...colours] of texts) {
      const [ink, paper] = colours.map((colour) => luminance(colour) + 0.05);
      // WCAG's ratio for ordinary text; its direction tells light from dark.
      assert.ok((colorScheme === "dark" ? ink / paper : paper / ink) >= 4.5, `${colorScheme}: ${text}`);
    }
  }
});

test("no view is wider than a phone", async (page) => {
  await page.setViewportSize({ width: 400, height: 800 });
  for (const view of ["pods", "applications", "nodes", "decisions", "history"]) {
    await page.goto(`/#/${view}`);
    await page.locator(`main table[aria-label=${view}], main figure`).locator("visible=true").first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400, view);
  }
});

test("quantities are read in all of Kubernetes' spellings", async (page) => {
  await page.goto("/");
  const written = await page.evaluate(async () => {
    const { amount, parseQuantity } = await import("/format.js");
    return [["cpu", "1500m"], ["cpu", "2k"], ["cpu", "1e2"], ["cpu", ".5"], ["memory", "1536Mi"], ["memory", "1G"],
      ["memory", "512"], ["memory", "1280Gi"], ["memory", "2Ei"]]
      .map(([resource, quantity]) => amount(resource, parseQuantity(quantity)));
  });
  assert.deepEqual(written, ["1.5", "2,000", "100", "0.5", "1.5Gi", "953.7Mi", "512", "1,280Gi", "2,048Pi"]);
});
