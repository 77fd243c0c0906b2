"""kube-scheduler and monoq each bind the same backlog, on a fresh control plane.

So does `limit`, which decides nothing and only sends Bindings, 64 at a time.
"""
import argparse
import json
import os
import re
import statistics
import subprocess
import threading
import time
from itertools import cycle
from pathlib import Path

import workloads
from audit import broken_claims, broken_rules
from control_plane import ControlPlane, Json, free_port, wait_for

PODS = "/api/v1/namespaces/default/pods"
CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"
QUIET_SECONDS, PROBES = 6, 41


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
                self.take(line)

    def take(self, line: bytes) -> None:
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


def percent_of_a_core(process: subprocess.Popen[bytes], seconds: float) -> float:
    """The CPU that a process of one thread takes from now on. Clock ticks are too coarse for it."""
    def nanoseconds() -> int:
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
    before = nanoseconds()
    time.sleep(seconds)
    return round((nanoseconds() - before) / 1e7 / seconds, 3)


def plane_cpu_seconds(plane: ControlPlane) -> float:
    return sum(cpu_seconds(plane.processes[name]) for name in ("etcd", "kube-apiserver"))


def peak_mib(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) / 1024, 1)


def count(plane: ControlPlane, path: str) -> int:
    page = plane.call("GET", f"{path}?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def count_events(plane: ControlPlane) -> int:
    return count(plane, "/api/v1/namespaces/default/events")


def make_claims(plane: ControlPlane, pods: list[Json]) -> None:
    """Kubernetes' own controller makes them, and is stopped before the race."""
    plane.restart_controllers()
    wait_for(lambda: count(plane, CLAIMS) >= len(pods), "claims", 900)
    wait_for(lambda: all("resourceClaimStatuses" in pod["status"] for pod in plane.items(PODS)),
             "the pods' statuses", 900)
    plane.stop("kube-controller-manager")


def start(plane: ControlPlane, entrant: str) -> subprocess.Popen[bytes]:
    if entrant == "kube-scheduler":
        return plane.start_kube_scheduler({})
    return plane.start(entrant, "run", f"--kubeconfig={plane.admin}",
                       f"--listen=127.0.0.1:{free_port()}")


def limit(nodes: list[Json], pods: list[Json]) -> Json:
    plane = ControlPlane()
    try:
        plane.create(nodes + pods, 16)

        def request(pod: Json, node: Json) -> str:
            name = pod["metadata"]["name"]
            binding = {"metadata": {"name": name}, "target": {"name": node["metadata"]["name"]}}
            options = {"url": f"{plane.server}{PODS}/{name}/binding", "json": json.dumps(binding),
                       "oauth2-bearer": plane.token, "cacert": str(plane.authority), "noproxy": "*"}
            return "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())
        (plane.folder / "requests").write_text("next\n".join(map(request, pods, cycle(nodes))))
        times = Bindings(plane).times
        plane.start("curl", "--silent", "--parallel", "--parallel-max", "64", "-K", "requests")
        wait_for(lambda: len(times) == len(pods), "pods", 900)
        return {"bound": len(times), "pods_per_s": round(len(times) / (times[-1] - times[0]))}
    finally:
        plane.close()


def create_to_bound_ms(plane: ControlPlane, times: list[float]) -> float:
    waits = []
    for i in range(PROBES):
        time.sleep(0.05)
        seen, sent = len(times), time.monotonic()
        plane.create([workloads.pod(f"probe-{i}", f"probe-{i}", {"cpu": "1m"},
                                    {"tolerations": [{"operator": "Exists"}]})])
        wait_for(lambda: len(times) > seen, "a probe")
        waits.append(times[seen] - sent)
    return round(statistics.median(waits) * 1000, 1)


def wait_for_events(plane: ControlPlane) -> int:
    events = -1
    while events != (events := count_events(plane)):
        time.sleep(2)
    return events


def race(entrant: str, nodes: list[Json], pods: list[Json]) -> Json:
    plane = ControlPlane()
    try:
        plane.create(nodes + pods, 16)
        if "resourceClaims" in pods[0]["spec"]:
            make_claims(plane, pods)
        times = Bindings(plane).times
        process = start(plane, entrant)
        wait_for(lambda: times, "the first Binding", 900)
        cpu_before = cpu_seconds(process) + plane_cpu_seconds(plane)
        wait_for(lambda: times and (len(times) == len(pods)
                                    or time.monotonic() - times[-1] > QUIET_SECONDS), "pods", 900)
        # This bounds the rate, and unlike the rate it hardly depends on what else the machine does.
        all_cpu = cpu_seconds(process) + plane_cpu_seconds(plane) - cpu_before
        # Events are part of the cost, whenever they are written.
        events, placed = wait_for_events(plane), plane.items(PODS)
        broken = broken_rules(nodes, placed) + broken_claims(plane.items(CLAIMS), placed)
        return {"bound": len(times), "pods_per_s": round(len(times) / (times[-1] - times[0])),
                "cpu_us_per_pod": round(cpu_seconds(process) * 1e6 / len(times)),
                "with_plane_us_per_pod": round(all_cpu * 1e6 / len(times)),
                "peak_mib": peak_mib(process), "events": events,
                "broken_rules": broken,
                "create_to_bound_ms": create_to_bound_ms(plane, times)}
    finally:
        plane.close()


def print_beside(name: str, theirs: Json, ours: Json) -> None:
    ratio = {key: round(ours[key] / value, 3) for key, value in theirs.items() if value}
    print(f"{name:15}{json.dumps(theirs)}\n{'  monoq over it':15}{json.dumps(ratio)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("workload",
                        help="plain, spread, devices, or the folder of the trace's CSV files")
    args = parser.parse_args()
    made = {"plain": workloads.plain, "spread": workloads.spread, "devices": workloads.devices}
    workload = (made[args.workload]() if args.workload in made
                else workloads.trace(Path(args.workload)))
    ours = race(str(args.monoq.resolve()), *workload)
    print(f"{'monoq':15}{json.dumps(ours)}", flush=True)
    peers = {"limit": limit(*workload)} if args.workload == "plain" else {}
    peers["kube-scheduler"] = race("kube-scheduler", *workload)
    for name, theirs in peers.items():
        print_beside(name, theirs, ours)
    if ours["broken_rules"]:
        raise SystemExit("monoq broke a rule")


if __name__ == "__main__":
    main()
