"""Pods with ever-new names come and go on a real API server: memory must stay flat, and nothing
may be left."""
import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Optional

from control_plane import ControlPlane, Json, free_port, wait_for
from workloads import HOST, REQUIRED, ZONE, node, pod

TEAMS, APPLICATIONS, MEMBERS, NODES = 4, 40, 5, 6
PODS_IN_A_ROUND = APPLICATIONS * MEMBERS
HEAP_GROWTH_MAX_KIB = 256  # At 50,000 pods, 9 bytes for each.
# What is freed stays resident, so this follows the largest burst so far, and could hide a leak.
RESIDENT_GROWTH_MAX_KIB = 4096
PATIENCE_SECONDS = 600
CONF = """
application_linger = "1s";
trust_user_annotation = true;
queues = ({ name = "teams"; template = { max = "cpu=1000"; };
            limits = ({ users = ["*"]; max = "cpu=100"; }); });
placement = ({ rule = "provided"; create = true; parent = { rule = "fixed"; value = "teams"; }; });
"""


class Round:
    """Every name in it is new: namespace, nodes, queues, users, applications, labels, taints and
    resources."""

    def __init__(self, number: int) -> None:
        self.name = f"round-{number}"
        self.device = f"example.com/{self.name}"
        self.declared: list[Json] = []
        self.pods = [each for i in range(APPLICATIONS) for each in self.application(i)]
        self.nodes = [
            node(f"{self.name}-{i}", {"cpu": "64", self.device: "8"},
                 {ZONE: f"{self.name}-{i % 2}", self.name: str(i)},
                 {"taints": [{"key": self.name, "effect": "NoSchedule"}]}) for i in range(NODES)]

    def declare(self, name: str, spec: Json) -> Json:
        self.declared.append({"apiVersion": "monoq.dev/v1alpha1", "kind": "Application",
                              "metadata": {"name": name, "namespace": self.name}, "spec": spec})
        return {"monoq.dev/application": name}

    def application(self, index: int) -> list[Json]:
        name, queue = f"{self.name}-app-{index}", f"{self.name}-team-{index % TEAMS}"
        own = {"labelSelector": {"matchLabels": {name: name}}}
        labels = {name: name, "monoq.dev/queue": queue}
        size = {"cpu": f"{100 + index}m"}
        spec: Json = {"tolerations": [{"key": self.name, "operator": "Exists"}]}
        if index == 0:
            spec["nodeSelector"] = {name: "nowhere"}
        elif index == 1:
            size[self.device] = "1"
        elif index % 8 == 2:
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [{**own, "topologyKey": HOST}]}}
        elif index % 8 == 3:
            spec["topologySpreadConstraints"] = [
                {**own, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
        elif index == 4:
            labels |= self.declare(name, {"queue": queue})
        elif index == 5:
            labels |= self.declare(name, {"queue": queue, "taskGroups": [
                {"name": name, "minMember": MEMBERS, "minResource": size}]})
        pods = [pod(f"{name}-{i}", name, size, spec) for i in range(MEMBERS)]
        for each in pods:
            metadata = each["metadata"]
            metadata["namespace"] = self.name
            metadata["labels"] |= {**labels, "serial": metadata["name"]}
            metadata["annotations"] = {"yunikorn.apache.org/user.info": json.dumps(
                {"user": name, "groups": [queue]})}
        if index == 4:
            pods[-1]["metadata"]["labels"]["monoq.dev/queue"] = f"{name}-stray"
        return pods


class Soak:
    def __init__(self, plane: ControlPlane, monoq: Path) -> None:
        self.plane, self.port = plane, free_port()
        crds = subprocess.run([monoq, "crds"], check=True, capture_output=True, text=True).stdout
        plane.kubectl("apply", "-f", "-", text=crds)
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        (plane.folder / "soak.conf").write_text(CONF)
        self.log = plane.folder / f"{monoq.name}.log"
        self.process = plane.start(str(monoq), "run", f"--kubeconfig={plane.admin}",
                                   "--config=soak.conf", f"--listen=127.0.0.1:{self.port}")
        wait_for(lambda: "scheduling" in self.log.read_text(), "monoq", PATIENCE_SECONDS)

    def fetch(self, target: str) -> str:
        assert self.process.poll() is None, self.log.read_text()[-5000:]
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", target)
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            return answer.read().decode()

    def ask(self, what: str) -> Any:
        return json.loads(self.fetch(f"/api/v1/{what}"))

    def await_summary(self, **wanted: Any) -> None:
        def read() -> Json:
            summary = self.ask("summary")
            return {key: summary[key] for key in wanted}
        try:
            wait_for(lambda: read() == wanted, str(wanted), PATIENCE_SECONDS)
        except AssertionError as error:
            sys.exit(f"{error}, but found {read()}")

    def play(self, each: Round) -> None:
        scope, at_once = f"namespaces/{each.name}", {"gracePeriodSeconds": 0}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": each.name}}
        self.plane.create([namespace, *each.nodes, *each.declared])
        self.plane.create(each.pods, 4)
        self.await_summary(pods_running=PODS_IN_A_ROUND - MEMBERS - 1,
                           waiting_by_reason={"Unschedulable": MEMBERS, "QueueMismatch": 1})
        self.ask(f"explain/pod/{each.name}/{each.pods[0]['metadata']['name']}")
        for finisher in each.pods[-MEMBERS:]:
            path = f"/api/v1/{scope}/pods/{finisher['metadata']['name']}/status"
            self.plane.request("PATCH", path, {"status": {"phase": "Succeeded"}})
        for path in (f"/api/v1/{scope}/pods", f"/apis/monoq.dev/v1alpha1/{scope}/applications",
                     "/api/v1/nodes"):
            self.plane.request("DELETE", path, at_once)
        # No controller runs, so the namespace is finalized from here.
        self.plane.request("DELETE", f"/api/v1/{scope}")
        self.plane.request("PUT", f"/api/v1/{scope}/finalize", namespace)
        self.await_summary(pods_running=0, pods_waiting=0)

    def sample(self) -> Json:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        heap = self.fetch("/metrics").split("\nmonoq_heap_bytes ")[1].split()[0]
        return {"rss_kib": int(status.split("VmRSS:")[1].split()[0]),
                "heap_kib": round(float(heap) / 1024),
                "descriptors": len(os.listdir(f"/proc/{self.process.pid}/fd"))}

    def leftovers(self) -> Json:
        self.await_summary(applications=0, nodes=0)
        queues = self.ask("queues")["items"]
        return {"applications": self.ask("applications")["total"],
                "pods": self.ask("pods")["total"],
                "created_queues": sum(q["path"] not in ("root", "root.teams") for q in queues),
                "queues_in_use": sum(any(q["allocated"].values()) or q["running"] or q["waiting"]
                                     for q in queues)}

    def stop(self) -> Optional[str]:
        """A build with sanitizers reports its leaks here."""
        self.process.terminate()
        status = self.process.wait(PATIENCE_SECONDS)
        return f"monoq exited with {status}:\n{self.log.read_text()[-5000:]}" if status else None


def growth(samples: list[Json], key: str) -> int:
    """From the second fifth of the run to the last; the first is for warming up. The lowest sample
    of each counts, since others catch writes under way."""
    fifth = max(len(samples) // 5, 1)
    early, late = samples[fifth:2 * fifth], samples[-fifth:]
    return int(min(each[key] for each in late) - min(each[key] for each in early))


def run(soak: Soak, rounds: int, judges_memory: bool) -> list[str]:
    began, samples = time.monotonic(), []
    for number in range(1, rounds + 1):
        soak.play(Round(number))
        samples.append(soak.sample())
        if number % max(rounds // 25, 1) == 0:
            print(json.dumps({"pods": number * PODS_IN_A_ROUND, **samples[-1],
                              "seconds": round(time.monotonic() - began)}), flush=True)
    grown = {key: growth(samples, key) for key in samples[0]}
    left = soak.leftovers()
    print(json.dumps({"growth_after_warm_up": grown, "left": left}))
    return [problem for problem in (
        judges_memory and grown["heap_kib"] > HEAP_GROWTH_MAX_KIB and "the heap is not flat",
        judges_memory and grown["rss_kib"] > RESIDENT_GROWTH_MAX_KIB and "the RSS is not flat",
        grown["descriptors"] > 1 and "descriptors are left open",
        any(left.values()) and "something is left", soak.stop()) if problem]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("--pods", type=int, default=50000)
    parser.add_argument("--sanitized", action="store_true",
                        help="judge leaks at exit, not memory: ASan holds on to what is freed")
    args = parser.parse_args()
    os.environ.setdefault("GOGC", "400")  # The control plane sets the pace.
    plane = ControlPlane()
    try:
        problems = run(Soak(plane, args.monoq.resolve()),
                       max(-(-args.pods // PODS_IN_A_ROUND), 2), not args.sanitized)
    finally:
        plane.close()
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
