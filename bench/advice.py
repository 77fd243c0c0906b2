"""What checked advice costs on a full cluster of GPUs, at several places in a long line."""
import argparse
import json
import random
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Iterator

import workloads
from control_plane import Json, free_port, wait_for


def job(name: str, pods: int, gpus: int, at_s: int) -> Json:
    size = {"cpu": str(4 * gpus), "nvidia.com/gpu": str(gpus)}
    spec = {**workloads.pod(name, name, size)["spec"], "restartPolicy": "Never"}
    return {"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": name, "labels": {"monoq.dev/gang": "true"},
                         "annotations": {"sim.monoq.dev/at": f"{at_s}s"}},
            "spec": {"parallelism": pods, "completions": pods, "template": {"spec": spec}}}


def objects(nodes: int, waiting: int) -> Iterator[Json]:
    draw = random.Random(0)
    yield {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "monoq-configs"}, "data": {
        "monoq.conf": f'queues = ({{ name = "default"; max = "nvidia.com/gpu={8 * nodes}"; }});'}}
    for number in range(nodes):
        yield workloads.node(f"n{number}", {"cpu": "64", "nvidia.com/gpu": "8", "pods": "110"})
        yield job(f"running-{number}", 2, 4, 0)
    for number in range(waiting):
        yield job(f"waiting-{number:05}", draw.choice((1, 1, 2, 4)), draw.choice((1, 4, 8)), 10)


def children_cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / 100


def ask(pid: int, port: int, name: str) -> None:
    before = children_cpu_s(pid)
    url = f"http://127.0.0.1:{port}/api/v1/explain/job/default/{name}"
    with urllib.request.urlopen(url) as got:
        answer = json.load(got)
    time.sleep(0.5)  # The copy that answered must be reaped.
    print(f"number {answer['place_in_line']} in line: {children_cpu_s(pid) - before:.2f} s of CPU")
    for line in answer["sections"][0]["lines"]:
        print("   ", re.sub(r"\. .*", ".", line["text"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--waiting", type=int, default=15000)
    args = parser.parse_args()
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        manifests, log = Path(folder, "in.yaml"), Path(folder, "log")
        manifests.write_text("\n---\n".join(map(json.dumps, objects(args.nodes, args.waiting))))
        with log.open("w") as errors, subprocess.Popen(
                [args.monoq, "simulate", "--until", "60s", "--serve", f"127.0.0.1:{port}",
                 manifests], stdout=subprocess.DEVNULL, stderr=errors) as server:
            try:
                wait_for(lambda: "serving" in log.read_text(), "the simulation", 600)
                for place in (1, 20, args.waiting // 30, args.waiting):
                    ask(server.pid, port, f"waiting-{place - 1:05}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
