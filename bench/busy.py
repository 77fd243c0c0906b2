"""What `simulate` costs on full clusters with work waiting, at their usual size and ten times it.

A scale of 10 has ten times the nodes and the work, over the same simulated time.
"""
import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Optional

import workloads
from control_plane import Json
from workloads import GPU, HOST, REQUIRED, ZONE

Objects = Iterator[Json]
SIM = "sim.monoq.dev/"
KUEUE = "kueue.x-k8s.io"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Draw(random.Random):
    """The same choices in each run, and counts that grow with the scale."""

    def __init__(self, name: str, scale: float) -> None:
        super().__init__(name)
        self.scale = scale

    def scaled(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def team(self, teams: int = 20) -> str:
        return f"team-{self.randrange(teams)}"

    def size(self) -> Json:
        cpus = self.choices((1, 2, 4, 8, 16), weights=(2, 3, 3, 1, 1))[0]
        return {"cpu": str(cpus), "memory": f"{cpus * (4 if cpus > 4 else self.choice((2, 4)))}Gi"}

    def run_time(self) -> int:
        return self.randint(60, 1200)


SCENARIOS: dict[str, Callable[[Draw], Objects]] = {}


def scenario(make: Callable[[Draw], Objects]) -> Callable[[Draw], Objects]:
    SCENARIOS[make.__name__.replace("_", "-")] = make
    return make


def thing(api: str, kind: str, name: str, namespace: Optional[str] = None, at: int = 0,
          **body: Json) -> Json:
    metadata: Json = {"name": name, "annotations": {SIM + "at": f"{at}s"} if at else {}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def settings(text: str) -> Json:
    return thing("v1", "ConfigMap", "monoq-configs", "monoq", data={"monoq.conf": text})


def machines(count: int, room: Json = workloads.MACHINE) -> Objects:
    for i in range(count):
        yield workloads.node(f"node-{i}", room, {ZONE: f"zone-{i % 3}"})


def template(size: Json, run_for: int = 0, labels: Optional[Json] = None,
             spec: Optional[Json] = None) -> Json:
    main = {"name": "main", "image": "pause", "resources": {"limits": size}}
    return {"metadata": {"labels": labels or {},
                         "annotations": {SIM + "run-for": f"{run_for}s"} if run_for else {}},
            "spec": {"schedulerName": "monoq", "containers": [main], **(spec or {})}}


def pod(name: str, namespace: str, at: int, made: Json) -> Json:
    whole = thing("v1", "Pod", name, namespace, at, spec=made["spec"])
    whole["metadata"]["labels"] = made["metadata"]["labels"]
    whole["metadata"]["annotations"].update(made["metadata"]["annotations"])
    return whole


def job(name: str, namespace: str, at: int, pods: int, made: Json) -> Json:
    made["spec"]["restartPolicy"] = "Never"
    return thing("batch/v1", "Job", name, namespace, at, spec={
        "parallelism": pods, "completions": pods, "backoffLimit": 100, "template": made})


def deployment(name: str, namespace: str, at: int, replicas: int, made: Json) -> Json:
    made["metadata"]["labels"]["app"] = name
    return thing("apps/v1", "Deployment", name, namespace, at, spec={
        "replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": made})


def small_jobs(draw: Draw, count: int, within_s: int, teams: int = 20) -> Objects:
    for i in range(count):
        yield job(f"job-{i}", draw.team(teams), draw.randrange(within_s), draw.randint(1, 9),
                  template(draw.size(), draw.run_time()))


@scenario
def backlog(draw: Draw) -> Objects:
    """10,000 pods of 8 sizes wait for 300 nodes."""
    yield from machines(draw.scaled(300))
    yield from small_jobs(draw, draw.scaled(2000), within_s=300)


@scenario
def shapes(draw: Draw) -> Objects:
    """5,000 pods wait for 200 nodes, and no two ask for the same."""
    yield from machines(draw.scaled(200))
    for i in range(draw.scaled(5000)):
        size = {"cpu": f"{draw.randint(500, 8000)}m", "memory": f"{draw.randint(512, 24000)}Mi"}
        yield pod(f"task-{i}", draw.team(), draw.randrange(300), template(size, draw.run_time()))


@scenario
def tenants(draw: Draw) -> Objects:
    """1,000 namespaces overfill 300 nodes, each with a guarantee and a max."""
    yield settings("""
        queues = ({ name = "teams"; template = { guaranteed = "cpu=6"; max = "cpu=32"; }; });
        placement = ({ rule = "namespace"; create = true;
                       parent = { rule = "fixed"; value = "teams"; }; });""")
    yield from machines(draw.scaled(300))
    yield from small_jobs(draw, draw.scaled(1500), within_s=600, teams=draw.scaled(1000))


def kept_apart(name: str, key: str, is_required: bool) -> Json:
    own: Json = {"labelSelector": {"matchLabels": {"app": name}}}
    term: Json = {"topologyKey": key, **own}
    terms = {REQUIRED: [term]} if is_required else {
        PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}
    return {"affinity": {"podAntiAffinity": terms}, "topologySpreadConstraints": [
        {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **own}]}


@scenario
def affinity(draw: Draw) -> Objects:
    """600 services with anti-affinity and spread roll out. Some have more replicas than zones."""
    yield from machines(draw.scaled(300))
    for i in range(draw.scaled(600)):
        name, replicas = f"service-{i}", draw.choice((2, 3, 3, 5, 6, 10, 30))
        size = {"cpu": draw.choice(("250m", "500m", "1", "2")), "memory": "1Gi"}
        rules = kept_apart(name, HOST if i % 50 else ZONE, is_required=i % 2 == 0)
        for version, at in (("old", 0), ("new", draw.randint(60, 1800))):
            yield deployment(name, f"team-{i % 20}", at, replicas,
                             template(size, labels={"version": version}, spec=rules))


def racks(count: int) -> Objects:
    """Nodes of 8 GPUs, in racks of 16 and blocks of 128."""
    for i in range(count):
        yield workloads.node(f"node-{i}", {"cpu": "96", "memory": "768Gi", GPU: "8"}, {
            "pool": "gpu", "rack": f"rack-{i // 16}", "block": f"block-{i // 128}"})


def gpus(count: int) -> Json:
    return {"cpu": str(8 * count), GPU: str(count)}


def in_domain(made: Json, how: str, level: str) -> Json:
    made["metadata"]["annotations"][f"{KUEUE}/podset-{how}-topology"] = level
    return made


def kueue_thing(kind: str, name: str, namespace: Optional[str] = None, **spec: object) -> Json:
    return thing(KUEUE + "/v1beta2", kind, name, namespace, spec=spec)


def cohort(teams: int, flavor: str, each: Json) -> Objects:
    """Queues that lend each other all they have, and take it back by preemption."""
    amounts = [{"name": name, "nominalQuota": amount} for name, amount in each.items()]
    for i in range(teams):
        yield kueue_thing(
            "ClusterQueue", f"team-{i}", cohortName="everyone", namespaceSelector={},
            preemption={"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
            resourceGroups=[{"coveredResources": list(each),
                             "flavors": [{"name": flavor, "resources": amounts}]}])
        yield kueue_thing("LocalQueue", "main", f"team-{i}", clusterQueue=f"team-{i}")


def queued(whole: Json) -> Json:
    whole["metadata"]["labels"] = {KUEUE + "/queue-name": "main"}
    whole["spec"]["suspend"] = True
    return whole


@scenario
def gangs(draw: Draw) -> Objects:
    """400 Jobs of up to 512 GPUs each want a rack or a block, in a cohort with fair sharing."""
    count, teams = draw.scaled(256), draw.scaled(8)
    yield settings("fair_sharing = true;")
    yield from racks(count)
    yield kueue_thing("Topology", "halls",
                      levels=[{"nodeLabel": level} for level in ("block", "rack", HOST)])
    yield kueue_thing("ResourceFlavor", "gpu", topologyName="halls", nodeLabels={"pool": "gpu"})
    yield from cohort(teams, "gpu", {"cpu": 96 * count // teams, GPU: 8 * count // teams})
    for i in range(draw.scaled(400)):
        total = 2 ** draw.choices(range(10), weights=(1, 1, 1, 1, 2, 2, 2, 1, 1, 1))[0]
        made = in_domain(template(gpus(min(total, 8)), draw.randint(300, 1800)),
                         draw.choice(("preferred", "required")), "block" if total > 128 else "rack")
        yield queued(job(f"job-{i}", draw.team(teams), draw.randrange(3600), max(total // 8, 1),
                         made))


@scenario
def hopeless(draw: Draw) -> Objects:
    """10 gangs are too large for the rack that they require, and 3,000 small pods pass them."""
    yield from racks(draw.scaled(256))
    for i in range(draw.scaled(10)):
        name, team, pods = f"gang-{i}", draw.team(), draw.randint(17, 64)
        made = in_domain(template(gpus(8), labels={"scheduling.x-k8s.io/pod-group": name}),
                         "required", "rack")
        yield thing("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, team,
                    spec={"minMember": pods})
        yield job(name, team, 0, pods, made)
    for i in range(draw.scaled(3000)):
        yield pod(f"pod-{i}", draw.team(), draw.randrange(3600),
                  template(gpus(draw.choice((1, 1, 2, 4))), draw.run_time()))


@scenario
def kueue(draw: Draw) -> Objects:
    """2,000 Jobs of two priorities wait in 20 ClusterQueues that reclaim from each other."""
    count = draw.scaled(300)
    yield from machines(count)
    yield kueue_thing("ResourceFlavor", "plain")
    yield from cohort(20, "plain", {"cpu": 30 * count // 20, "memory": f"{6 * count}Gi"})
    yield {**thing(KUEUE + "/v1beta2", "WorkloadPriorityClass", "high"), "value": 100}
    for whole in map(queued, small_jobs(draw, draw.scaled(2000), within_s=300)):
        if draw.random() < 0.25:
            whole["metadata"]["labels"][KUEUE + "/priority-class"] = "high"
        yield whole


def services(draw: Draw, cpus_used: list[int], teams: int = 20) -> Objects:
    """Deployments of 8 running pods with a disruption budget, that take so much of each node."""
    hosts: dict[int, list[str]] = {1: [], 2: [], 4: []}
    for i, left in enumerate(cpus_used):
        while left:
            cpus = draw.choice([size for size in hosts if size <= left])
            hosts[cpus].append(f"node-{i}")
            left -= cpus
    for cpus, names in hosts.items():
        draw.shuffle(names)
        for first in range(0, len(names), 8):
            name, team, own = f"service-{cpus}-{first}", draw.team(teams), names[first:first + 8]
            yield running(name, team, own, {"cpu": str(cpus), "memory": f"{2 * cpus}Gi"})
            yield thing("policy/v1", "PodDisruptionBudget", name, team, spec={
                "maxUnavailable": "25%", "selector": {"matchLabels": {"app": name}}})


def running(name: str, namespace: str, nodes: list[str], size: Json) -> Json:
    made = template(size)
    made["metadata"]["annotations"][SIM + "start-on"] = ",".join(nodes)
    return deployment(name, namespace, 0, len(nodes), made)


def late_job(draw: Draw, name: str, namespace: str, spec: Optional[Json] = None) -> Json:
    return job(name, namespace, draw.randint(10, 900), draw.randint(1, 5),
               template(draw.size(), draw.randint(60, 600), spec=spec))


def short_pods(draw: Draw) -> Objects:
    for i in range(draw.scaled(600)):
        yield pod(f"short-{i}", "short", draw.randrange(1800),
                  template({"cpu": "1"}, draw.randint(30, 120)))


@scenario
def preempt(draw: Draw) -> Objects:
    """200 urgent Jobs displace the services that fill 300 nodes."""
    for value in (100, 1000):
        yield {**thing("scheduling.k8s.io/v1", "PriorityClass", f"p{value}"), "value": value}
    yield from machines(draw.scaled(300))
    yield from services(draw, [32] * draw.scaled(300))
    for i in range(draw.scaled(200)):
        yield late_job(draw, f"urgent-{i}", "urgent",
                       {"priorityClassName": draw.choice(("p100", "p1000"))})


@scenario
def reclaim(draw: Draw) -> Objects:
    """Ten teams' services fill 300 nodes, and ten more teams take back their guarantees."""
    nodes = draw.scaled(300)
    teams = ", ".join(f'{{ name = "team-{i}"; guaranteed = "cpu={nodes * 32 // 20}"; }}'
                      for i in range(20))
    yield settings(f'queues = ({teams}); placement = ({{ rule = "namespace"; }});')
    yield from machines(nodes)
    yield from services(draw, [32] * nodes, teams=10)
    for i in range(draw.scaled(200)):
        yield late_job(draw, f"late-{i}", f"team-{draw.randrange(10, 20)}")


@scenario
def make_room(draw: Draw) -> Objects:
    """120 large pods need moves on 300 nodes that are 85 % full."""
    yield settings("rebalance = { make_room = true; };")
    yield from machines(draw.scaled(300))
    yield from services(draw, [draw.randint(24, 30) for _ in range(draw.scaled(300))])
    yield from short_pods(draw)
    for i in range(draw.scaled(60)):
        size = {"cpu": str(draw.choice((10, 12, 16, 24))), "memory": f"{draw.randint(8, 64)}Gi"}
        yield deployment(f"large-{i}", draw.team(), draw.randint(10, 900), draw.randint(1, 3),
                         template(size))


@scenario
def crowded(draw: Draw) -> Objects:
    """800 unlike pods come at once to 500 nodes, and each needs three pods to move."""
    yield settings("rebalance = { make_room = true; };")
    yield from machines(draw.scaled(500), {"cpu": "8", "memory": "32Gi"})
    for i in range(draw.scaled(500)):
        yield running(f"service-{i}", draw.team(), [f"node-{i}"] * 3, {"cpu": "2"})
    for i in range(draw.scaled(800)):
        yield pod(f"new-{i}", "new", 10, template({"cpu": "7", "memory": f"{1024 + i}Mi"}))


@scenario
def rebalance(draw: Draw) -> Objects:
    """Every kind of rebalancing evens out 300 nodes, while short pods come and go."""
    yield settings(f"""rebalance = {{ pack = "cpu=30"; spread = "cpu=80"; duplicates = true;
                       return_to_preferred = true; per_minute = {draw.scaled(20)}; }};""")
    yield from machines(draw.scaled(300))
    yield from services(draw, [draw.randint(2, 32) for _ in range(draw.scaled(300))])
    yield from short_pods(draw)


def node_pool(name: str, most: int, at: int = 0, lost: Optional[list[str]] = None) -> Json:
    return thing("sim.monoq.dev/v1alpha1", "NodePool", name, at=at, spec={
        "min": most // 4, "max": most, "lost": lost or [],
        "template": {"status": {"allocatable": {"pods": "110", **workloads.MACHINE}}}})


@scenario
def autoscale(draw: Draw) -> Objects:
    """Pools with DaemonSets grow to 300 nodes for two waves of Jobs, lose some, and shrink."""
    most = draw.scaled(100)
    yield from (node_pool(name, most) for name in "abc")
    for loss in range(1, 6):
        yield node_pool("a", most, 200 * loss, [f"a-{i + 1}" for i in range(loss, most, 10)])
    for name in ("logs", "metrics", "network"):
        yield thing("apps/v1", "DaemonSet", name, "kube-system", spec={
            "selector": {"matchLabels": {"app": name}},
            "template": template({"cpu": "100m", "memory": "128Mi"}, labels={"app": name})})
    for i in range(draw.scaled(1000)):
        yield job(f"job-{i}", draw.team(), draw.choice((0, 2400)) + draw.randrange(300),
                  draw.randint(1, 9), template(draw.size(), draw.run_time()))


def local_disk(name: str, node: str) -> Json:
    return thing("v1", "PersistentVolume", name, spec={
        "storageClassName": "local", "capacity": {"storage": "500Gi"},
        "accessModes": ["ReadWriteOnce"], "local": {"path": f"/mnt/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [workloads.among(HOST, [node])]}}})


@scenario
def volumes(draw: Draw) -> Objects:
    """600 StatefulSets on 300 nodes claim local disks, and volumes with attach limits."""
    driver = "disks.example.com"
    yield from machines(draw.scaled(300))
    for name, provisioner in (("cloud", driver), ("local", "kubernetes.io/no-provisioner")):
        yield {**thing("storage.k8s.io/v1", "StorageClass", name), "provisioner": provisioner,
               "volumeBindingMode": "WaitForFirstConsumer"}
    for node in (f"node-{i}" for i in range(draw.scaled(300))):
        yield thing("storage.k8s.io/v1", "CSINode", node, spec={"drivers": [
            {"name": driver, "nodeID": node, "allocatable": {"count": 25}}]})
        yield from (local_disk(f"{node}-{disk}", node) for disk in "ab")
    for i in range(draw.scaled(600)):
        labels = {"app": f"db-{i}"}
        claim = {"storageClassName": "cloud" if i % 5 else "local",
                 "accessModes": ["ReadWriteOnce"],
                 "resources": {"requests": {"storage": f"{draw.choice((10, 50, 200))}Gi"}}}
        yield thing("apps/v1", "StatefulSet", f"db-{i}", draw.team(), draw.randrange(600), spec={
            "replicas": draw.choice((3, 5)), "selector": {"matchLabels": labels},
            "template": template({"cpu": "2", "memory": "8Gi"}, labels=labels),
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]})


class Cost(NamedTuple):
    cpu_s: float
    core_cpu_s: float
    mib: float
    longest_pass_s: float
    bindings: int


def manifests(name: str, scale: float) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List",
                       "items": list(SCENARIOS[name](Draw(name, scale)))})


def measure(monoq: Path, name: str, scale: float) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.json").write_text(manifests(name, scale))
        with open(folder / "out.json", "w+b") as out:
            # A child of this large process would count its memory as its own.
            subprocess.run(["time", "-f", "%U %S %M", "-o", "used", monoq, "simulate", "--profile",
                            "-o", "json", "in.json"], cwd=folder, check=True, stdout=out)
            out.seek(0)
            stats = json.loads(b'{"stats":' + out.read().rpartition(b'"stats":')[2])["stats"]
        user_s, system_s, kib = map(float, (folder / "used").read_text().split())
    return Cost(user_s + system_s, stats["core_cpu_s"], kib / 1024, stats["longest_pass_s"],
                stats["bindings"])


def report(monoq: Path, name: str, scales: list[float]) -> None:
    first: Optional[Cost] = None
    for scale in scales:
        cost = measure(monoq, name, scale)
        growth = f"  {cost.cpu_s / first.cpu_s:.1f} times the CPU, " \
                 f"{cost.mib / first.mib:.1f} the memory" if first else ""
        print(f"{name:10}{scale:6g}{cost.bindings:10}{cost.cpu_s:8.2f}{cost.core_cpu_s:8.2f}"
              f"{cost.mib:6.0f}{cost.longest_pass_s * 1000:17.0f}{growth}", flush=True)
        first = first or cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10])
    args = parser.parse_args()
    for name in set(args.names) - set(SCENARIOS):
        parser.error(f"there is no scenario {name}")
    print("scenario   scale  bindings   CPU s  core s   MiB  longest pass ms")
    for name in args.names or SCENARIOS:
        report(args.monoq.resolve(), name, args.scales)


if __name__ == "__main__":
    main()
