"""The cost of watchers: `race plain`, alone and under 10 REST requests and a scrape a second."""
import argparse
import http.client
import itertools
import json
import statistics
import threading
import time
from pathlib import Path

import workloads
from control_plane import ControlPlane, Json, free_port, wait_for
from race import Bindings, cpu_seconds

INTERVAL_SECONDS = 1 / 11


class Watcher(threading.Thread):
    """Each request has a thread of its own, so that slow answers do not lighten the load."""

    def __init__(self, port: int, pod: str) -> None:
        super().__init__(daemon=True)
        self.port, self.done = port, threading.Event()
        self.statuses: list[int] = []
        self.targets = [
            "/metrics", "/api/v1/summary", "/api/v1/queues", "/api/v1/pods?state=waiting",
            "/api/v1/applications", "/api/v1/nodes?limit=5000", "/api/v1/decisions",
            f"/api/v1/explain/pod/default/{pod}", "/api/v1/pods?q=1",
            "/ws/v1/partition/default/queues", "/ws/v1/partitions"]

    def fetch(self, target: str) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET", target)
            response = connection.getresponse()
            response.read()
            self.statuses.append(response.status)
        except OSError:
            self.statuses.append(0)
        finally:
            connection.close()

    def run(self) -> None:
        began = time.monotonic()
        for count, target in enumerate(itertools.cycle(self.targets)):
            if self.done.wait(began + count * INTERVAL_SECONDS - time.monotonic()):
                return
            threading.Thread(target=self.fetch, args=[target], daemon=True).start()


def race(monoq: Path, watched: bool, nodes: list[Json], pods: list[Json]) -> Json:
    plane, port = ControlPlane(), free_port()
    watcher = Watcher(port, pods[-1]["metadata"]["name"])
    try:
        plane.create(nodes + pods, 16)
        times = Bindings(plane).times
        process = plane.start(str(monoq), "run", f"--kubeconfig={plane.admin}",
                              f"--listen=127.0.0.1:{port}")
        wait_for(lambda: times, "the first binding", 900)
        if watched:
            watcher.start()
        wait_for(lambda: len(times) == len(pods), "pods", 900)
        return {"watched": watched, "pods_per_s": round(len(times) / (times[-1] - times[0])),
                "cpu_us_per_pod": round(cpu_seconds(process) * 1e6 / len(times)),
                "answered": watcher.statuses.count(200),
                "failed": sum(status != 200 for status in watcher.statuses)}
    finally:
        watcher.done.set()
        plane.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    rates: dict[bool, list[int]] = {False: [], True: []}
    for _, watched in itertools.product(range(args.runs), rates):
        result = race(args.monoq.resolve(), watched, *workloads.plain())
        rates[watched].append(result["pods_per_s"])
        print(json.dumps(result), flush=True)
    alone, loaded = statistics.median(rates[False]), statistics.median(rates[True])
    print(json.dumps({"median_alone": alone, "median_watched": loaded,
                      "loss_percent": round(100 * (1 - loaded / alone), 1)}))


if __name__ == "__main__":
    main()
