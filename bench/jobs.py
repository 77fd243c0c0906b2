"""The core's CPU for each admission, on a workload in the shape of Kueue's own scale test.

That has 5 cohorts of 6 ClusterQueues, each of which gets 350 small, 100 medium and 50 large Jobs.
Here its times are multiplied by ten, and the Jobs have pods and nodes.
"""
import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

Json = dict[str, Any]
KUEUE = "kueue.x-k8s.io/"
# The name, the count, the seconds between two, the seconds that one runs, the CPUs, the priority.
CLASSES = [("small", 350, 1, 2, 1, 50), ("medium", 100, 5, 5, 5, 100),
           ("large", 50, 12, 10, 20, 200)]


def kueue(kind: str, name: str, namespace: str | None = None, **body: Any) -> Json:
    return {"apiVersion": KUEUE + "v1beta2", "kind": kind,
            "metadata": {"name": name, "namespace": namespace}, **body}


def job(queue: str, name: str, size: str, at: int, seconds: int, cpu: int) -> Json:
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {
        "name": name, "namespace": queue, "annotations": {"sim.monoq.dev/at": f"{at}s"},
        "labels": {KUEUE + "queue-name": queue, KUEUE + "priority-class": size}},
        "spec": {"suspend": True, "template": {
            "metadata": {"annotations": {"sim.monoq.dev/run-for": f"{seconds}s"}},
            "spec": {"schedulerName": "monoq", "restartPolicy": "Never",
                     "terminationGracePeriodSeconds": 0, "containers": [
                         {"name": "main", "image": "pause",
                          "resources": {"requests": {"cpu": str(cpu)}}}]}}}}


def objects(at_once: bool, share: float) -> Iterator[Json]:
    yield kueue("ResourceFlavor", "any")
    for size, *_, priority in CLASSES:
        yield kueue("WorkloadPriorityClass", size, value=priority)
    for i in range(30):
        queue = f"q{i}"
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{i}"},
               "status": {"allocatable": {"cpu": "64", "pods": "110"}}}
        yield kueue("LocalQueue", queue, queue, spec={"clusterQueue": queue})
        yield kueue("ClusterQueue", queue, spec={
            "cohortName": f"cohort{i % 5}", "namespaceSelector": {},
            "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [{
                "name": "any",
                "resources": [{"name": "cpu", "nominalQuota": 20, "borrowingLimit": 100}]}]}]})
        for size, count, every, seconds, cpu, _ in CLASSES:
            for n in range(int(count * share)):
                yield job(queue, f"{size}-{n}", size, 0 if at_once else n * every, seconds, cpu)


def measure(monoq: Path, at_once: bool, share: float) -> None:
    items = list(objects(at_once, share))
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"apiVersion": "v1", "kind": "List", "items": items}, file)
        file.flush()
        report = json.loads(subprocess.run([monoq, "simulate", "-o", "json", file.name],
                                           check=True, stdout=subprocess.PIPE).stdout)
    jobs = sum(item["kind"] == "Job" for item in items)
    ended = sum(pod["state"] == "Succeeded" for pod in report["pods"])
    if ended != jobs:
        raise SystemExit(f"only {ended} of {jobs} Jobs ended")
    # Each admission makes one pod, unless the Job is suspended again before that.
    admissions, stats = len(report["pods"]), report["stats"]
    print(f"{'all at once' if at_once else 'as they come':13}{jobs} Jobs, {admissions} admissions, "
          f"{stats['core_cpu_s'] * 1e6 / admissions:.0f} us of the core for each", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of the 15,000 Jobs")
    args = parser.parse_args()
    for at_once in (False, True):
        measure(args.monoq.resolve(), at_once, args.share)


if __name__ == "__main__":
    main()
