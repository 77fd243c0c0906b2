"""The benchmarks' clusters, each as its nodes and its pods."""
import csv
from pathlib import Path
from typing import Optional

from control_plane import Json

Workload = tuple[list[Json], list[Json]]
GPU, HOST, ZONE = "nvidia.com/gpu", "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MACHINE, SMALL = {"cpu": "32", "memory": "128Gi"}, {"cpu": "500m", "memory": "1Gi"}


def node(name: str, room: Json, labels: Optional[Json] = None, spec: Optional[Json] = None) -> Json:
    return {"apiVersion": "v1", "kind": "Node", "spec": spec or {},
            "metadata": {"name": name, "labels": {HOST: name, **(labels or {})}},
            "status": {"capacity": {"pods": "110", **room}}}


def pod(name: str, app: str, size: Json, spec: Optional[Json] = None) -> Json:
    main = {"name": "main", "image": "pause", "resources": {"limits": size}}
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": "default",
                         "labels": {"app": app, "applicationId": app}},
            "spec": {"schedulerName": "monoq", "containers": [main], **(spec or {})}}


def among(key: str, values: list[str]) -> Json:
    return {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}


def plain(nodes: int = 2000, pods: int = 10000) -> Workload:
    return ([node(f"node-{i}", MACHINE) for i in range(nodes)],
            [pod(f"pod-{i}", f"app-{i // 100}", SMALL) for i in range(pods)])


def spread(nodes: int = 2000, pods: int = 5000) -> Workload:
    def rules(app: str) -> Json:
        own = {"labelSelector": {"matchLabels": {"app": app}}}
        return {
            "tolerations": [{"key": "batch", "operator": "Exists"}],
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **own}],
            "affinity": {
                "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
                    {"weight": 2, "preference": among("pool", ["spot"])}]},
                "podAntiAffinity": {REQUIRED: [{"topologyKey": HOST, **own}]}}}
    tainted = {"taints": [{"key": "batch", "effect": "NoSchedule"}]}
    return ([node(f"node-{i}", MACHINE, {ZONE: f"zone-{i % 10}",
                                         "pool": "spot" if i % 3 else "on-demand"}, tainted)
             for i in range(nodes)],
            [pod(f"pod-{i}", f"app-{i // 50}", SMALL, rules(f"app-{i // 50}"))
             for i in range(pods)])


def trace(folder: Path) -> Workload:
    """Alibaba's cluster-trace-gpu-v2023, all submitted at once, each pod taking whole GPUs."""
    def rows(name: str) -> list[dict[str, str]]:
        with open(folder / name, newline="") as file:
            return list(csv.DictReader(file))

    def size(row: dict[str, str], gpus: str) -> Json:
        return {"cpu": row["cpu_milli"] + "m", "memory": row["memory_mib"] + "Mi",
                **({GPU: gpus} if int(gpus) else {})}

    def on_models(models: str) -> Json:
        terms = [among("gpu-model", sorted(set(models.split("|"))))]
        return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}
    return ([node(row["sn"], size(row, row["gpu"]), {"gpu-model": row["model"]})
             for row in rows("openb_node_list_all_node.csv")],
            [pod(row["name"], row["name"], size(row, row["num_gpu"]),
                 on_models(row["gpu_spec"]) if row["gpu_spec"] else None)
             for row in rows("openb_pod_list_gpuspec33.csv")])
