"""Times what needs no cluster: simulations, a large policy, and the refusal of hostile files."""
import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator, Optional

import workloads


def as_list(workload: workloads.Workload) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": workload[0] + workload[1]})


def inputs(trace: Optional[Path]) -> Iterator[tuple[str, str, str, int]]:
    """Each is a command, a file's name, its text and the exit status to expect."""
    yield "simulate", "plain.json", as_list(workloads.plain()), 0
    yield "simulate", "spread.json", as_list(workloads.spread()), 0
    if trace:
        yield "simulate", "trace.json", as_list(workloads.trace(trace)), 0
    leaves = [{"name": f"q{i}", "resources": {"max": {"vcore": 8, "memory": "1Gi"}}}
              for i in range(10000)]
    yield "validate", "10000-queues.yaml", json.dumps({"partitions": [
        {"queues": [{"name": "root", "submitacl": "*", "queues": leaves}]}]}, indent=1), 0
    yield "validate", "10000-queues.conf", "queues = (" + ",\n".join(
        f'{{ name = "q{i}"; max = "cpu=8, memory=1Gi"; }}' for i in range(10000)) + ");", 0
    yield "validate", "alias-bomb.yaml", "a0: &a0 [x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(30)), 1
    yield "validate", "deep.yaml", "[" * 10**7, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("trace", type=Path, nargs="?", help="the folder of the trace's CSV files")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for command, name, text, status in inputs(args.trace):
            path = Path(folder) / name
            path.write_text(text)
            seconds = []
            for _ in range(5):
                began = time.monotonic()
                done = subprocess.run([args.monoq.resolve(), command, path], capture_output=True)
                seconds.append(time.monotonic() - began)
                if done.returncode != status:
                    raise SystemExit(done.stderr.decode())
            print(f"{command} {name:20}{statistics.median(seconds):6.2f} s")


if __name__ == "__main__":
    main()
