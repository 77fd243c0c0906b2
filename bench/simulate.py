"""What `simulate` costs: the core's CPU for each placement, and the whole command."""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable

import workloads
from audit import broken_rules

RUNS = 5


def run(monoq: Path, folder: Path) -> tuple[float, float, float]:
    """The core's microseconds for each placement, the command's seconds, and its peak MiB."""
    began = time.monotonic()
    # A child of this large process would count its memory as its own.
    subprocess.run(["time", "-f", "%M", "-o", "peak", monoq, "simulate", "-o", "json", "in.json"],
                   cwd=folder, check=True, stdout=(folder / "out.json").open("w"))
    seconds = time.monotonic() - began
    # They come last, and parsing the rest would take longer than the run.
    last = (folder / "out.json").read_bytes().rpartition(b'"stats":')[2]
    stats = json.loads(b'{"stats":' + last)["stats"]
    return (stats["core_cpu_s"] * 1e6 / stats["bindings"], seconds,
            int((folder / "peak").read_text()) / 1024)


def measure(monoq: Path, name: str, workload: workloads.Workload) -> None:
    nodes, pods = workload
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.json").write_text(
            json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes + pods}))
        core_us, seconds, mib = map(statistics.median,
                                    zip(*(run(monoq, folder) for _ in range(RUNS))))
        placed = {pod["name"]: pod["node"] for pod in
                  json.loads((folder / "out.json").read_text())["pods"] if pod["node"]}
    for pod in pods:
        if pod["metadata"]["name"] in placed:
            pod["spec"]["nodeName"] = placed[pod["metadata"]["name"]]
    broken = broken_rules(nodes, pods)
    print(f"{name:8}{len(nodes):6} nodes {len(placed):7} of {len(pods):6} pods {core_us:6.2f} us "
          f"in the core {seconds:6.2f} s {mib:5.0f} MiB {broken} broken rules", flush=True)
    if broken:
        raise SystemExit("monoq broke a rule")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("trace", type=Path, nargs="?", help="the folder of the trace's CSV files")
    args = parser.parse_args()
    cases: list[tuple[str, Callable[[], workloads.Workload]]] = [
        ("plain", workloads.plain), ("plain", partial(workloads.plain, 20000, 100000)),
        ("spread", workloads.spread), ("spread", partial(workloads.spread, 20000, 50000)),
        ("plain", partial(workloads.plain, 5000, 150000))]
    if args.trace:
        cases.append(("trace", partial(workloads.trace, args.trace)))
    for name, make in cases:
        measure(args.monoq.resolve(), name, make())
    with tempfile.NamedTemporaryFile() as stripped:
        subprocess.run(["strip", "-o", stripped.name, args.monoq], check=True)
        print(f"the stripped binary has {os.path.getsize(stripped.name) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
