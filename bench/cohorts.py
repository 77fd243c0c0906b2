"""What a placement costs with 1,000 ClusterQueues, against one.  Usage: cohorts.py MONOQ"""
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

NODES, PODS, FLAVORS, RUNS = 2000, 40000, ["f0", "f1", "f2", "f3"], 5
Json = dict[str, Any]


def kueue(kind: str, name: str, **spec: Any) -> Json:
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name},
            "spec": spec}


def cluster(queues: int, cohorts: int, flavors: list[str]) -> list[Json]:
    """The quota is exactly enough, and every other queue must borrow a third of what it runs."""
    objects = [kueue("ResourceFlavor", f, nodeLabels={"flavor": f}) for f in flavors]
    objects += [{"apiVersion": "v1", "kind": "Node",
                 "metadata": {"name": f"n{i}", "labels": {"flavor": flavors[i % len(flavors)]}},
                 "status": {"allocatable": {"cpu": "32", "memory": "64Gi", "pods": "110"}}}
                for i in range(NODES)]
    each = PODS // queues // len(flavors)
    for i in range(queues):
        nominal = each + (each // 3 * (1 if i % 2 else -1) if cohorts else 0)
        groups = [{"coveredResources": ["cpu", "memory"], "flavors": [
            {"name": f, "resources": [{"name": "cpu", "nominalQuota": nominal},
                                      {"name": "memory", "nominalQuota": f"{nominal}Gi"}]}
            for f in flavors]}]
        cohort = {"cohortName": f"c{i * cohorts // queues}"} if cohorts else {}
        objects += [kueue("ClusterQueue", f"q{i}", namespaceSelector={}, resourceGroups=groups,
                          **cohort),
                    kueue("LocalQueue", f"q{i}", clusterQueue=f"q{i}")]
    # The same workloads either way, so that only the queues differ.
    objects += [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": f"d{i}"},
                 "spec": {"replicas": PODS // 1000, "template": {
                     "metadata": {"labels": {"kueue.x-k8s.io/queue-name": f"q{i % queues}"}},
                     "spec": {"schedulerName": "monoq", "containers": [{
                         "name": "c", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]}}}}
                for i in range(1000)]
    return objects


def cost_us(monoq: str, objects: list[Json], conf: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/in.json", "w") as file:
            json.dump({"apiVersion": "v1", "kind": "List", "items": objects}, file)
        with open(f"{folder}/monoq.conf", "w") as file:
            file.write(conf)
        stats = json.loads(subprocess.run([monoq, "simulate", "-o", "json", folder], check=True,
                                          capture_output=True).stdout)["stats"]
    assert stats["bindings"] == PODS, stats
    return float(stats["core_cpu_s"] * 1e6 / PODS)


def main() -> None:
    many = cluster(1000, 100, FLAVORS)
    cases = {"one queue, one flavor": (cluster(1, 0, FLAVORS[:1]), "fair_sharing = false;"),
             "1,000 queues": (many, "fair_sharing = false;"),
             "1,000 queues, fair sharing": (many, "fair_sharing = true;")}
    monoq = str(Path(sys.argv[1]).resolve())
    rounds = [[cost_us(monoq, *case) for case in cases.values()] for _ in range(RUNS)]
    costs = [statistics.median(column) for column in zip(*rounds)]
    for name, cost in zip(cases, costs):
        print(f"{name:28} {cost:5.1f} us a placement, {cost / costs[0]:.2f}x")


main()
