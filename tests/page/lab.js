// A lab in which three teams share 256 GPUs. `node tests/page/lab.js FILE` takes the manual's picture of it.
import { launch, serve } from "./harness.js";
import { node, numbered, object } from "./cluster.js";

const GPU = "nvidia.com/gpu";
const CONFIGURATION = `queues = (
  { name = "language"; guaranteed = "${GPU}=128"; },
  { name = "vision"; guaranteed = "${GPU}=64"; max = "${GPU}=112";
    limits = ({ users = ["*"]; max = "${GPU}=96"; }); },
  { name = "students"; guaranteed = "${GPU}=32"; max = "${GPU}=48"; max_applications = 12; }
);`;

export function gpuNode(number) {
  const made = node(`gpu-${number}`, "96", { unschedulable: number === "32" });
  made.metadata.labels = { "example.com/rack": `rack-${Math.ceil(number / 8)}` };
  Object.assign(made.status.capacity, { memory: "1Ti", [GPU]: "8" });
  return made;
}

/** `at` and `hours` are in hours. It runs for nine tenths of its limit. */
export function job(team, name, pods, gpus, at, hours, cpu = 10 * gpus) {
  const limits = { cpu: String(cpu), memory: `${96 * gpus}Gi`, [GPU]: String(gpus) };
  const minutes = (value) => `${Math.round(60 * value)}m`;
  return object("batch/v1", "Job", {
    namespace: team, name, labels: { "monoq.dev/queue": `root.${team}`, "monoq.dev/gang": "true" },
    annotations: { "sim.monoq.dev/at": minutes(at), "monoq.dev/time-limit": minutes(hours) },
  }, { spec: { parallelism: pods, completions: pods, template: {
    metadata: { annotations: { "sim.monoq.dev/run-for": minutes(0.9 * hours) } },
    spec: { schedulerName: "monoq", restartPolicy: "Never",
      containers: [{ name: "main", image: "trainer", resources: { limits } }] },
  } } });
}

export function lab() {
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf": CONFIGURATION } }),
    numbered(32, gpuNode),
    numbered(5, (day) => job("language", `ablation-${day}`, 4 + day * 5 % 9, 8, 8 * day - 8, 7)),
    numbered(9, (run) => job("vision", `detect-${run}`, 2 + run * 3 % 5, 8, 4 * run, 5)),
    numbered(14, (run) => job("students", `course-${run}`, 1 + run % 3, 4, 2.7 * run, 4)),
    job("language", "finetune", 8, 8, 44, 7),
    job("vision", "segment", 11, 8, 45, 6),
    job("students", "thesis", 2, 5, 45.5, 12, 96),
    job("students", "notebook", 3, 2, 46, 10),
    job("language", "pretrain", 20, 8, 47, 8),
    job("language", "evaluate", 2, 8, 47.5, 2),
    job("students", "homework", 2, 4, 47.7, 1),
    job("vision", "diffusion", 8, 8, 47.8, 5),
    job("language", "distill", 12, 8, 47.9, 4),
  ].flat();
}

if (process.argv[1] === new URL(import.meta.url).pathname) {
  const [server, browser] = await Promise.all([serve(lab(), { until: "48h" }), launch()]);
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(`${server.origin}/#/timeline`);
  await page.getByText("Backfill", { exact: true }).first().waitFor();
  await page.getByText("guaranteed").first().waitFor();
  await page.screenshot({ path: process.argv[2] });
  await Promise.all([browser.close(), server.stop()]);
}
