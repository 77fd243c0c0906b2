"""kube-scheduler and monoq each keep a full GPU cluster full, on a fresh control plane.

Pods end, unlike pods wait, and now and then an urgent one preempts. docs/performance.md has the
method. `limit` decides nothing: each deletion is followed at once by a bare Binding.
"""
import argparse
import http.client
import json
import random
import subprocess
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Optional

import workloads
from audit import broken_rules
from control_plane import ApiError, ControlPlane, Json, free_port, wait_for
from race import (PODS, Bindings, count_events, cpu_seconds, peak_mib, percent_of_a_core,
                  plane_cpu_seconds, print_beside, wait_for_events)
from workloads import GPU

NODES, WAITING, GPUS_IN_A_NODE = 500, 3000, 8
MACHINE = {"cpu": "96", "memory": "768Gi", GPU: str(GPUS_IN_A_NODE)}
SIZES = (1, 1, 1, 1, 1, 1, 2, 2, 4, 8)
ENDINGS_A_SECOND, STEADY_SECONDS, DRAIN_SECONDS = 20, 25, 10
FLAT_OUT_SECONDS, IDLE_SHARE = 15, 0.01
ENDINGS_FOR_AN_URGENT_POD, URGENT_GPUS = 25, 4
# An application outlasts its last pod by 30 s, and ending it is work.
LINGER_SECONDS, REST_SECONDS = 30, 60


def gpus_of(pod: Json) -> int:
    return int(pod["spec"]["containers"][0]["resources"]["limits"][GPU])


def percentile_ms(seconds: list[float], share: float) -> float:
    return round(sorted(seconds)[int(share * len(seconds))] * 1000, 1)


class Work:
    """Makes pods that all differ. Only GPUs run out, so a pod of one GPU fits any that is free."""

    def __init__(self) -> None:
        self.random, self.numbers = random.Random(1), count()

    def pod(self, gpus: int, **spec: object) -> Json:
        number = next(self.numbers)
        size = {"cpu": f"{gpus * self.random.randint(1000, 12000)}m", GPU: str(gpus),
                "memory": f"{gpus * self.random.randint(4096, 98304)}Mi"}
        limit = {"activeDeadlineSeconds": self.random.randint(3600, 86400)} if number % 2 else {}
        # With no kubelet, only a pod without a grace period ever stops.
        return workloads.pod(f"pod-{number}", f"app-{number}", size,
                             {"terminationGracePeriodSeconds": 0, **limit, **spec})

    def waiting(self) -> Json:
        return self.pod(self.random.choice(SIZES))

    def filling(self, node: Json) -> list[Json]:
        pods: list[Json] = []
        while free := GPUS_IN_A_NODE - sum(map(gpus_of, pods)):
            pods.append(self.pod(self.random.choice([size for size in SIZES if size <= free]),
                                 nodeName=node["metadata"]["name"]))
            pods[-1]["metadata"]["annotations"] = {"monoq.dev/assigned-queue": "root.default"}
        return pods


class Room(Bindings):
    """Follows each GPU from its pod's deletion to the next Binding that takes it."""

    def __init__(self, plane: ControlPlane, running: list[Json]) -> None:
        self.changed = threading.Condition()
        self.running = {pod["metadata"]["name"]: gpus_of(pod) for pod in running}
        self.ending: dict[str, int] = {}
        self.freed: defaultdict[str, deque[float]] = defaultdict(deque)
        self.refills: list[float] = []
        self.idle = self.overbooked = self.evicted = self.urgent = 0
        super().__init__(plane)

    def take(self, line: bytes) -> None:
        if line.startswith(b'{"type":"MODIFIED"'):
            return
        event = json.loads(line)
        with self.changed:
            (self.fill if event["type"] == "ADDED" else self.free)(event["object"])
            self.changed.notify()

    def free(self, pod: Json) -> None:
        self.running.pop(pod["metadata"]["name"], 0)
        self.evicted += not self.ending.pop(pod["metadata"]["name"], 0)
        self.freed[pod["spec"]["nodeName"]] += [time.monotonic()] * gpus_of(pod)
        self.idle += gpus_of(pod)

    def fill(self, pod: Json) -> None:
        now, freed = time.monotonic(), self.freed[pod["spec"]["nodeName"]]
        taken = min(gpus_of(pod), len(freed))
        self.overbooked += taken < gpus_of(pod)
        self.refills += [now - freed.popleft() for _ in range(taken)]
        self.idle -= taken
        self.times.append(now)
        if pod["spec"]["priority"]:
            self.urgent += 1
        else:
            self.running[pod["metadata"]["name"]] = gpus_of(pod)

    def unused(self) -> int:
        return self.idle + sum(self.ending.values())

    def waits(self) -> list[float]:
        """A GPU that is still free counts with the time that it has waited so far."""
        with self.changed:
            return self.refills + [time.monotonic() - since
                                   for freed in self.freed.values() for since in freed]


class Driver:
    """Ends pods and submits others. No request waits for the one before."""

    def __init__(self, plane: ControlPlane, room: Room, work: Work) -> None:
        self.plane, self.room, self.work = plane, room, work
        self.pool = ThreadPoolExecutor(16)
        self.endings = 0

    def submit(self, pod: Json) -> None:
        self.pool.submit(self.plane.create, [pod])

    def delete(self, name: str) -> None:
        # The scheduler may have evicted it first.
        with suppress(ApiError):
            self.plane.request("DELETE", f"{PODS}/{name}")

    def end_one(self) -> None:
        with self.room.changed:
            name = self.work.random.choice(list(self.room.running))
            self.room.ending[name] = self.room.running.pop(name)
        self.pool.submit(self.delete, name)
        self.endings += 1
        if self.endings % ENDINGS_FOR_AN_URGENT_POD == 0:
            self.submit(self.work.pod(URGENT_GPUS, priorityClassName="urgent"))

    def steady(self, seconds: float) -> None:
        began = time.monotonic()
        for i in range(round(seconds * ENDINGS_A_SECOND)):
            time.sleep(max(began + i / ENDINGS_A_SECOND - time.monotonic(), 0))
            self.end_one()
            self.submit(self.work.waiting())

    def drain(self) -> None:
        with self.room.changed:
            self.room.changed.wait_for(lambda: not self.room.unused(), DRAIN_SECONDS)

    def flat_out(self, most_unused: float, bindings: int) -> float:
        """Ends pods as fast as the scheduler refills their room. Returns Bindings a second."""
        began, before = time.monotonic(), len(self.room.times)
        while len(self.room.times) - before < bindings and \
                time.monotonic() - began < FLAT_OUT_SECONDS:
            with self.room.changed:
                if self.room.changed.wait_for(lambda: self.room.unused() < most_unused, 0.1):
                    self.end_one()
        return (len(self.room.times) - before) / (time.monotonic() - began)


class BindingDriver(Driver):
    """Stands in for the scheduler too. A pod of the same size takes the place of each that ends."""

    def __init__(self, plane: ControlPlane, room: Room, work: Work, pods: list[Json]) -> None:
        super().__init__(plane, room, work)
        self.pods = {pod["metadata"]["name"]: pod for pod in pods}
        self.waiting = {size: deque(pod for pod in pods
                                    if gpus_of(pod) == size and "nodeName" not in pod["spec"])
                        for size in SIZES}

    def delete(self, name: str) -> None:
        super().delete(name)
        ended = self.pods[name]
        pod = self.waiting[gpus_of(ended)].popleft()
        node = pod["spec"]["nodeName"] = ended["spec"]["nodeName"]
        self.plane.request("POST", f"{PODS}/{pod['metadata']['name']}/binding",
                           {"metadata": {"name": pod["metadata"]["name"]},
                            "target": {"name": node}})


class Reviews(threading.Thread):
    """Asks the webhook what the API server would for a new pod, ten times a second."""

    def __init__(self, plane: ControlPlane, port: int) -> None:
        super().__init__(daemon=True)
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=plane.trust())
        self.seconds: list[float] = []
        self.done = threading.Event()
        self.start()

    def ask(self, path: str, pod: Json) -> None:
        body = json.dumps({
            "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
                "uid": str(len(self.seconds)), "operation": "CREATE", "namespace": "default",
                "kind": {"group": "", "version": "v1", "kind": "Pod"}, "object": pod,
                "resource": {"group": "", "version": "v1", "resource": "pods"},
                "userInfo": {"username": "alice"}}}).encode()
        sent = time.monotonic()
        self.connection.request("POST", path, body, {"Content-Type": "application/json"})
        answer = json.load(self.connection.getresponse())
        self.seconds.append(time.monotonic() - sent)
        assert answer["response"]["allowed"], answer

    def run(self) -> None:
        work = Work()
        while not self.done.wait(0.1):
            pod = work.waiting()
            pod["metadata"]["name"] += "-new"
            self.ask("/admit", pod)
            self.ask("/validate", pod)

    def finish(self) -> Json:
        assert self.is_alive(), "the webhook failed"
        self.done.set()
        self.join()
        return {"webhook_median_ms": percentile_ms(self.seconds, 0.5),
                "webhook_p99_ms": percentile_ms(self.seconds, 0.99)}


def start(plane: ControlPlane, entrant: str, port: Optional[int]) -> subprocess.Popen[bytes]:
    if not port:
        return plane.start_kube_scheduler({})
    return plane.start(entrant, "run", f"--kubeconfig={plane.admin}",
                       f"--listen=127.0.0.1:{free_port()}", f"--admission-listen=127.0.0.1:{port}",
                       "--tls-cert=apiserver.crt", "--tls-key=apiserver.key")


def flat_out(driver: Driver, scale: float) -> Json:
    before, plane_cpu = len(driver.room.times), plane_cpu_seconds(driver.plane)
    driver_cpu = time.process_time()
    rate = driver.flat_out(IDLE_SHARE * NODES * scale * GPUS_IN_A_NODE, round(WAITING * scale / 3))
    driver.drain()
    bound = len(driver.room.times) - before
    return {"pods_per_s": round(rate),
            "plane_us_per_pod": round((plane_cpu_seconds(driver.plane) - plane_cpu) * 1e6 / bound),
            "driver_us_per_pod": round((time.process_time() - driver_cpu) * 1e6 / bound)}


def measure(driver: Driver, process: subprocess.Popen[bytes], scale: float) -> Json:
    room = driver.room
    cpu = cpu_seconds(process)
    driver.steady(STEADY_SECONDS * min(scale, 1))
    driver.drain()
    waits = room.waits()
    fast = flat_out(driver, scale)
    # monoq's Events are part of its cost, though it puts them off during a burst.
    if "kube-scheduler" not in driver.plane.processes:
        wait_for_events(driver.plane)
    bound = len(room.times)
    return {"bound": bound, **fast,
            "refill_median_ms": percentile_ms(waits, 0.5),
            "refill_p99_ms": percentile_ms(waits, 0.99),
            "cpu_us_per_pod": round((cpu_seconds(process) - cpu) * 1e6 / bound),
            "peak_mib": peak_mib(process), "evicted": room.evicted, "urgent_bound": room.urgent,
            "urgent": driver.endings // ENDINGS_FOR_AN_URGENT_POD, "gpus_left_free": room.idle}


def fill(plane: ControlPlane, work: Work, scale: float) -> tuple[list[Json], ...]:
    """Returns the nodes, the running pods and the waiting ones."""
    nodes = [workloads.node(f"node-{i}", MACHINE) for i in range(round(NODES * scale))]
    running = [pod for node in nodes for pod in work.filling(node)]
    waiting = [work.waiting() for _ in range(round(WAITING * scale))]
    plane.create([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "monoq"}},
                  {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                   "metadata": {"name": "urgent"}, "value": 1000}])
    plane.create(nodes + running + waiting, 16)
    return nodes, running, waiting


def limit(scale: float) -> Json:
    plane, work = ControlPlane(), Work()
    try:
        _, running, waiting = fill(plane, work, scale)
        return flat_out(BindingDriver(plane, Room(plane, running), work, running + waiting), scale)
    finally:
        plane.close()


def race(entrant: str, scale: float) -> Json:
    plane, work = ControlPlane(), Work()
    try:
        nodes, running, waiting = fill(plane, work, scale)
        room = Room(plane, running)
        port = None if entrant == "kube-scheduler" else free_port()
        process = start(plane, entrant, port)
        # kube-scheduler tries each waiting pod on each node.
        wait_for(lambda: count_events(plane) >= len(waiting), "every pod's reason",
                 900 * max(scale, 1))
        wait_for_events(plane)
        reviews = Reviews(plane, port) if port else None
        result = measure(Driver(plane, room, work), process, scale)
        if reviews:
            result |= reviews.finish()
            time.sleep(LINGER_SECONDS)
            result["idle_percent"] = percent_of_a_core(process, REST_SECONDS * min(scale, 1))
        return result | {"broken_rules": room.overbooked + broken_rules(nodes, plane.items(PODS))}
    finally:
        plane.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("--scale", type=float, default=1, help=f"1 is {NODES} nodes")
    parser.add_argument("--alone", action="store_true", help="race only monoq")
    args = parser.parse_args()
    ours = race(str(args.monoq.resolve()), args.scale)
    print(f"{'monoq':15}{json.dumps(ours)}", flush=True)
    if not args.alone:
        print_beside("limit", limit(args.scale), ours)
        print_beside("kube-scheduler", race("kube-scheduler", args.scale), ours)
    if ours["broken_rules"]:
        raise SystemExit("monoq broke a rule")


if __name__ == "__main__":
    main()
