"""What make_room gains on the production trace.  Usage: moves.py MONOQ [TRACE]"""
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional

import workloads
from control_plane import Json

LARGE, SEARCHES, SEED = 200, 200, 1


def deployment(pod: Json, delete_at: Optional[str] = None, node: Optional[str] = None) -> Json:
    metadata = {"name": pod["metadata"]["name"],
                "annotations": {"sim.monoq.dev/delete-at": delete_at} if delete_at else {}}
    start = {"annotations": {"sim.monoq.dev/start-on": node}} if node else {}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"template": {"metadata": start, "spec": pod["spec"]}}}


def large(name: str, millicores: int, at: str) -> Json:
    pod = workloads.pod(name, name, {"cpu": f"{millicores}m", "memory": "64Gi", workloads.GPU: "8"})
    pod["metadata"]["annotations"] = {"sim.monoq.dev/at": at}
    return pod


def simulate(objects: list[Json], make_room: bool) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.json").write_text(
            json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        Path(folder, "monoq.conf").write_text(
            f"rebalance = {{ make_room = {str(make_room).lower()}; }};")
        report: Json = json.loads(subprocess.run(
            [Path(sys.argv[1]).resolve(), "simulate", "-o", "json", folder], check=True,
            capture_output=True).stdout)
    return report


def running(report: Json) -> dict[str, str]:
    return {pod["workload"]: pod["node"] for pod in report["pods"] if pod["state"] == "Running"}


def main() -> None:
    nodes, pods = workloads.trace(Path(sys.argv[2]))
    doomed = set(random.Random(SEED).sample(range(len(pods)), len(pods) // 3))
    work = [deployment(pod, "1m" if i in doomed else None) for i, pod in enumerate(pods)]
    arrivals = [large(f"large-{i}", 32000, "2m") for i in range(LARGE)]
    for make_room in (False, True):
        report = simulate(nodes + work + arrivals, make_room)
        placed = running(report)
        started = sum(name.startswith("large-") for name in placed)
        print(f"make_room {'on ' if make_room else 'off'}: {started} of {LARGE} 8-GPU pods run, "
              f"and {len(placed) - started} others, after {report['stats']['evictions']} moves "
              f"and {report['stats']['simulated_s'] / 60:.0f} min")

    # At rest nothing more can be cleared. Each new size is searched for once.
    rest = nodes + [deployment(pod, node=placed[pod["metadata"]["name"]])
                    for pod in pods + arrivals if pod["metadata"]["name"] in placed]
    hopeless = [large(f"more-{i}", 32001 + i, "1m") for i in range(SEARCHES)]
    idle, searched = simulate(rest, True), simulate(rest + hopeless, True)
    assert searched["stats"]["evictions"] == searched["stats"]["bindings"] == 0, searched["stats"]
    seconds = searched["stats"]["core_cpu_s"] - idle["stats"]["core_cpu_s"]
    print(f"a search that finds nothing: {seconds * 1000 / SEARCHES:.1f} ms of CPU")


if len(sys.argv) > 2:
    main()
