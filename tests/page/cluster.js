// The manifests that the tests simulate.

const CONFIGURATION = `queues = (
  { name = "batch"; guaranteed = "cpu=2"; max = "cpu=4"; },
  { name = "web"; }
);`;

export function object(apiVersion, kind, metadata, body) {
  return { apiVersion, kind, metadata, ...body };
}

export function node(name, cpu, spec = {}) {
  return object("v1", "Node", { name }, { spec, status: { capacity: { cpu, memory: "16Gi", pods: "110" } } });
}

function podSpec(cpu, more = {}) {
  const containers = [{ name: "main", image: "pause", resources: { requests: { cpu } } }];
  return { schedulerName: "monoq", containers, ...more };
}

export function pod(namespace, name, queue, cpu, { annotations, labels, spec } = {}) {
  const metadata = { namespace, name, annotations, labels: { "monoq.dev/queue": queue, ...labels } };
  return object("v1", "Pod", metadata, { spec: podSpec(cpu, spec) });
}

export function numbered(count, make) {
  return Array.from({ length: count }, (_, index) => make(String(index + 1).padStart(2, "0")));
}

/**
 * Four nodes of 4 CPUs, one of them cordoned. root.batch runs etl-01 to etl-04 from 1m on, which
 * is its max, and etl-05 to etl-64 wait. root.web runs a pod on each open node, and `wide` waits:
 * 3 CPUs would fit in the 5 that are free, if those were on one node.
 */
export function smallCluster() {
  const at = (time) => ({ "sim.monoq.dev/at": time });
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf": CONFIGURATION } }),
    node("node-a", "4"), node("node-b", "4"), node("node-c", "4"), node("node-d", "4", { unschedulable: true }),
    numbered(3, (number) => pod("shop", `front-${number}`, "root.web", "1")),
    numbered(64, (number) => pod("data", `etl-${number}`, "root.batch", "1", {
      annotations: at("1m"), labels: { applicationId: "etl" },
    })),
    pod("shop", "wide", "root.web", "3", { annotations: at("2m") }),
  ].flat();
}

function queuedJob(name, cpu, at, more = {}) {
  const labels = { "monoq.dev/queue": "root.batch", "monoq.dev/gang": "true" };
  const template = { spec: podSpec(cpu, { restartPolicy: "Never", terminationGracePeriodSeconds: 0, ...more }) };
  return object("batch/v1", "Job", { namespace: "data", name, labels, annotations: { "sim.monoq.dev/at": at } },
    { spec: { parallelism: 2, completions: 2, template } });
}

/** No pod waits. `urgent` has taken all of root.batch from run-01, and run-01 to run-60 wait. */
export function sweep() {
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf": CONFIGURATION } }),
    object("scheduling.k8s.io/v1", "PriorityClass", { name: "high" }, { value: 9 }),
    node("node-a", "8"),
    ...numbered(60, (number) => queuedJob(`run-${number}`, "2", "0s")),
    queuedJob("urgent", "2", "1m", { priorityClassName: "high" }),
  ];
}

/** On gpu-a the CPUs are used up beside 3 free GPUs. gpu-b has 3 free too, of which a pair would leave one. */
export function strandedGpus() {
  const GPU = "nvidia.com/gpu";
  const onNode = (name, nodeName, cpu, gpus) => pod("ml", name, "root.ml", cpu, { spec: { nodeName,
    containers: [{ name: "main", image: "pause", resources: { limits: { cpu, [GPU]: gpus } } }] } });
  const nodes = [node("gpu-a", "1"), node("gpu-b", "8"), node("plain", "8")];
  for (const { status } of nodes.slice(0, 2)) status.capacity[GPU] = "5";
  return [...nodes, onNode("pair-a", "gpu-a", "1", "2"), onNode("pair-b", "gpu-b", "1", "2")];
}

/** `first` has a limit of 100 hours and takes all of root.batch. `second` has none, and `third` waits for it. */
export function timedLine() {
  const [first, ...others] = ["first", "second", "third"].map((name, index) => queuedJob(name, "2", `${index}m`));
  first.metadata.annotations["monoq.dev/time-limit"] = "100h";
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf": CONFIGURATION } }),
    node("node-a", "8"), first, ...others,
  ];
}

/** More nodes than one request may list. */
export function manyNodes() {
  return numbered(5100, (number) => node(`node-${number}`, "4"));
}

/** A ClusterQueue with 2 CPUs of spot and 3 of reserved, and a pod that takes 1 of the first. */
export function flavoredCluster() {
  const kueue = (kind, name, spec) => object("kueue.x-k8s.io/v1beta2", kind, { name }, { spec });
  const flavors = [["spot", 2], ["reserved", 3]].map(
    ([name, nominalQuota]) => ({ name, resources: [{ name: "cpu", nominalQuota }] }));
  return [
    node("node-a", "8"),
    ...flavors.map(({ name }) => kueue("ResourceFlavor", name, {})),
    kueue("ClusterQueue", "team", { namespaceSelector: {}, resourceGroups: [{ coveredResources: ["cpu"], flavors }] }),
    kueue("LocalQueue", "team", { clusterQueue: "team" }),
    pod("default", "job", undefined, "1", { labels: { "kueue.x-k8s.io/queue-name": "team" } }),
  ];
}

/**
 * At 100s `high` waits on node-a for `low` to stop, and `brief` was evicted long ago. node-b is NotReady.
 * `overquota-lookalike` waits for another reason than its name says.
 */
export function preemption() {
  const lost = node("node-b", "1");
  lost.status.capacity.memory = "16393296Ki";
  lost.status.conditions = [{ type: "Ready", status: "Unknown" }];
  const memory = { containers: [{ name: "main", image: "pause", resources: { requests: { memory: "1000000001" } } }] };
  const at = (time) => ({ "sim.monoq.dev/at": time });
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" }, { data: { "monoq.conf": `queues = ({ name = "web"; },
      { name = "small"; max = "pods=1"; limits = ({ users = ["*"]; max = "cpu=3"; }); },
      { name = "counted"; max_applications = 2; });` } }),
    node("node-a", "12"), lost,
    pod("shop", "cut-off", "root.small", "0", { spec: { nodeName: "node-b", ...memory } }),
    pod("shop", "second", "root.small", "0"),
    pod("shop", "overquota-lookalike", "root.counted", "99"),
    pod("shop", "typo", "root.wbe", "1"),
    pod("shop", "brief", "root.web", "12", { spec: { terminationGracePeriodSeconds: 0 } }),
    pod("shop", "stays", "root.web", "4", { annotations: at("5s"), spec: { priority: 99 } }),
    pod("shop", "low", "root.web", "8", { annotations: at("10s"), spec: { terminationGracePeriodSeconds: 600 } }),
    pod("shop", "high", "root.web", "8", { annotations: at("20s"), spec: { priority: 9 } }),
  ];
}

/** `poor` has no quota, and borrows 3 CPUs and 3 pods of `rich`. */
export function cohort() {
  const kueue = (kind, name, spec) => object("kueue.x-k8s.io/v1beta2", kind, { name }, { spec });
  const clusterQueue = (name, cpu, pods) => kueue("ClusterQueue", name, {
    namespaceSelector: {}, cohortName: "all", resourceGroups: [{ coveredResources: ["cpu", "pods"], flavors: [
      { name: "any", resources: [{ name: "cpu", nominalQuota: cpu }, { name: "pods", nominalQuota: pods }] }] }] });
  return [
    node("node-a", "8"), kueue("ResourceFlavor", "any", {}), clusterQueue("poor", 0, 0), clusterQueue("rich", 8, 3),
    kueue("LocalQueue", "poor", { clusterQueue: "poor" }),
    ...numbered(4, (name) => pod("default", `p${name}`, undefined, "1",
      { labels: { "kueue.x-k8s.io/queue-name": "poor" } })),
  ];
}

/** Of 211 queues the last changes every second, and has 40 CPUs for one of them. */
export function briefPeak() {
  const names = [...numbered(210, (number) => `a${number}`), "zoo"];
  const second = (name, cpu, at) => pod("data", name, "root.zoo", cpu,
    { annotations: { "sim.monoq.dev/at": `${at}s`, "sim.monoq.dev/run-for": "1s" } });
  return [
    object("v1", "ConfigMap", { name: "monoq-configs" },
      { data: { "monoq.conf": `queues = (${names.map((name) => `{ name = "${name}"; }`)});` } }),
    node("node-a", "64"), second("spike", "40", 301), ...numbered(400, (at) => second(`p${at}`, "1", 2 * at)),
  ];
}
