"""kube-scheduler and monoq each bind the same backlog, on a fresh control plane."""
import argparse
import json
import os
import re
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import workloads
from control_plane import ControlPlane, Json, free_port, wait_for

PODS = "/api/v1/namespaces/default/pods"
QUIET_SECONDS = 6
UNITS = {"": 1000, "m": 1, "k": 10**6, "Mi": 1000 << 20, "Gi": 1000 << 30, "Ti": 1000 << 40}


class Bindings(threading.Thread):
    """Notes when each pod gets a node, resuming whenever the busy server drops the watch."""

    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(daemon=True)
        self.plane = plane
        self.times: list[float] = []
        self.version = plane.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"]
        self.start()

    def follow(self) -> None:
        connection = self.plane.connect()
        connection.request("GET", f"{PODS}?watch=1&resourceVersion={self.version}&"
                           "fieldSelector=spec.nodeName!%3D",
                           headers={"Authorization": f"Bearer {self.plane.token}"})
        for line in connection.getresponse():
            if version := re.search(rb'"resourceVersion":"(\d+)"', line):
                self.version = version[1].decode()
                self.times += [time.monotonic()] * line.startswith(b'{"type":"ADDED"')

    def run(self) -> None:
        while "kube-apiserver" in self.plane.processes:
            try:
                self.follow()
            except Exception:
                time.sleep(0.01)


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().split(") ")[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process: subprocess.Popen[bytes]) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def thousandths(quantity: str) -> int:
    digits = quantity.rstrip("mkMGTi")
    return int(digits) * UNITS[quantity[len(digits):]]


def broken_rules(nodes: list[Json], pods: list[Json]) -> int:
    """So that a fast wrong answer cannot win."""
    by_name = {node["metadata"]["name"]: node for node in nodes}
    used: Counter[tuple[str, str]] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    zones: dict[str, Counter[str]] = {}
    broken = 0
    for pod in (pod for pod in pods if "nodeName" in pod["spec"]):
        spec, app = pod["spec"], pod["metadata"]["labels"]["app"]
        labels = by_name[spec["nodeName"]]["metadata"]["labels"]
        for name, text in {"pods": "1", **spec["containers"][0]["resources"]["requests"]}.items():
            used[spec["nodeName"], name] += thousandths(text)
        affinity = spec.get("affinity", {})
        if required := affinity.get("nodeAffinity", {}).get(workloads.REQUIRED):
            wanted = required["nodeSelectorTerms"][0]["matchExpressions"][0]
            broken += labels[wanted["key"]] not in wanted["values"]
        together[spec["nodeName"], app] += "podAntiAffinity" in affinity
        if "topologySpreadConstraints" in spec:
            zones.setdefault(app, Counter({f"zone-{i}": 0 for i in range(10)}))[
                labels[workloads.ZONE]] += 1
    broken += sum(amount > thousandths(by_name[node]["status"]["capacity"].get(name, "0"))
                  for (node, name), amount in used.items())
    broken += sum(max(counts.values()) - min(counts.values()) > 1 for counts in zones.values())
    return broken + sum(count > 1 for count in together.values())


def count_events(plane: ControlPlane) -> int:
    page = plane.call("GET", "/api/v1/namespaces/default/events?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def start(plane: ControlPlane, entrant: str) -> subprocess.Popen[bytes]:
    if entrant == "kube-scheduler":
        return plane.start_kube_scheduler({})
    return plane.start(entrant, "run", f"--kubeconfig={plane.admin}",
                       f"--listen=127.0.0.1:{free_port()}")


def race(entrant: str, nodes: list[Json], pods: list[Json]) -> Json:
    plane = ControlPlane()
    try:
        plane.create(nodes + pods, 16)
        times = Bindings(plane).times
        process = start(plane, entrant)
        wait_for(lambda: times and (len(times) == len(pods)
                                    or time.monotonic() - times[-1] > QUIET_SECONDS), "pods", 900)
        # Events are part of the cost, whenever they are written.
        events = -1
        while events != (events := count_events(plane)):
            time.sleep(2)
        return {"bound": len(times), "pods_per_s": round(len(times) / (times[-1] - times[0])),
                "cpu_us_per_pod": round(cpu_seconds(process) * 1e6 / len(times)),
                "peak_mib": peak_mib(process), "events": events,
                "broken_rules": broken_rules(nodes, plane.items(PODS))}
    finally:
        plane.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("workload", help="plain, spread, or the folder of the trace's CSV files")
    args = parser.parse_args()
    made = {"plain": workloads.plain, "spread": workloads.spread}
    workload = made.get(args.workload, lambda: workloads.trace(Path(args.workload)))()
    theirs, ours = race("kube-scheduler", *workload), race(str(args.monoq.resolve()), *workload)
    ratio = {key: round(ours[key] / theirs[key], 3) for key in ours if theirs[key]}
    for name, result in (("kube-scheduler", theirs), ("monoq", ours), ("ratio", ratio)):
        print(f"{name:15}{json.dumps(result)}")


if __name__ == "__main__":
    main()
