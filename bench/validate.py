"""Times `validate` on a large policy, and its refusal of hostile files."""
import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator


def inputs() -> Iterator[tuple[str, str, int]]:
    """Each is a file's name, its text and the exit status to expect."""
    leaves = [{"name": f"q{i}", "resources": {"max": {"vcore": 8, "memory": "1Gi"}}}
              for i in range(10000)]
    yield "10000-queues.yaml", json.dumps({"partitions": [
        {"queues": [{"name": "root", "submitacl": "*", "queues": leaves}]}]}, indent=1), 0
    yield "10000-queues.conf", "queues = (" + ",\n".join(
        f'{{ name = "q{i}"; max = "cpu=8, memory=1Gi"; }}' for i in range(10000)) + ");", 0
    yield "alias-bomb.yaml", "a0: &a0 [x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(30)), 1
    yield "deep.yaml", "[" * 10**7, 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, text, status in inputs():
            path = Path(folder) / name
            path.write_text(text)
            seconds = []
            for _ in range(5):
                began = time.monotonic()
                done = subprocess.run([args.monoq.resolve(), "validate", path],
                                      capture_output=True)
                seconds.append(time.monotonic() - began)
                if done.returncode != status:
                    raise SystemExit(done.stderr.decode())
            print(f"validate {name:20}{statistics.median(seconds):6.2f} s")


if __name__ == "__main__":
    main()
