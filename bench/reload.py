"""Times a quota change, from editing the ConfigMap to the Binding that it allows."""
import statistics
import sys
import time
from pathlib import Path

import workloads
from control_plane import ControlPlane, Json, wait_for
from race import start

CONFIG = "/api/v1/namespaces/monoq/configmaps/monoq-configs"
BOUND = "/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName!%3D"
EDITS = 20


def config_map(pods: int) -> Json:
    return {"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "monoq-configs", "namespace": "monoq"},
            "data": {"monoq.conf": f'queues = ({{ name = "default"; max = "pods={pods}"; }});'}}


def main() -> None:
    plane = ControlPlane()
    try:
        plane.create([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "monoq"}},
                      config_map(1), workloads.node("n", workloads.MACHINE),
                      *(workloads.pod(f"p{i}", "a", workloads.SMALL) for i in range(EDITS + 1))])
        start(plane, str(Path(sys.argv[1]).resolve()))
        seconds = []
        for pods in range(1, EDITS + 2):
            began = time.monotonic()
            plane.request("PUT", CONFIG, config_map(pods))
            wait_for(lambda: len(plane.items(BOUND)) == pods, "a Binding")
            seconds += [time.monotonic() - began] * (pods > 1)
        print(f"reload: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")
    finally:
        plane.close()


if __name__ == "__main__":
    main()
