"""500 high-priority pods get onto a full 500-node cluster, under kube-scheduler and under monoq."""
import sys
import time
from pathlib import Path

import workloads
from control_plane import ControlPlane, wait_for
from race import PODS, Bindings, start

NODES, PODS_PER_NODE = 500, 4


def race(entrant: str) -> str:
    plane = ControlPlane()
    try:
        # With no kubelet, only a pod without a grace period ever stops.
        low = [workloads.pod(f"low-{i}", f"low-{i // 100}", {"cpu": "8"}, {
            "nodeName": f"node-{i % NODES}", "terminationGracePeriodSeconds": 0})
            for i in range(NODES * PODS_PER_NODE)]
        for pod in low:
            pod["metadata"]["annotations"] = {"monoq.dev/assigned-queue": "root.default"}
        plane.create([{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                       "metadata": {"name": "high"}, "value": 1000}])
        nodes = [workloads.node(f"node-{i}", workloads.MACHINE) for i in range(NODES)]
        high = [workloads.pod(f"high-{i}", "high", {"cpu": "16"}, {"priorityClassName": "high"})
                for i in range(NODES)]
        plane.create(nodes + low + high, 16)
        times, began = Bindings(plane).times, time.monotonic()
        start(plane, entrant)
        wait_for(lambda: len(times) == NODES, "the pods", 900)
        evicted = len(low) + NODES - len(plane.items(PODS))
        return f"{times[-1] - began:.1f} s, {evicted} evictions"
    finally:
        plane.close()


if __name__ == "__main__":
    print("kube-scheduler:", race("kube-scheduler"))
    print("monoq:         ", race(str(Path(sys.argv[1]).resolve())))
