"""The benchmarks' clusters, each as its nodes and its pods."""
import csv
from pathlib import Path
from typing import Collection, Optional

from control_plane import Json

Workload = tuple[list[Json], list[Json]]
GPU, HOST, ZONE = "nvidia.com/gpu", "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TRACE_NODES, TRACE_PODS = "openb_node_list_all_node.csv", "openb_pod_list_gpuspec33.csv"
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


def rows(path: Path) -> list[dict[str, str]]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def on_models(models: Collection[str]) -> Optional[Json]:
    terms = [among("gpu-model", sorted(set(models)))]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}} if models \
        else None


def trace(folder: Path) -> Workload:
    """Alibaba's cluster-trace-gpu-v2023, all submitted at once, each pod taking whole GPUs."""
    def size(row: dict[str, str], gpus: str) -> Json:
        return {"cpu": row["cpu_milli"] + "m", "memory": row["memory_mib"] + "Mi",
                **({GPU: gpus} if int(gpus) else {})}
    return ([node(row["sn"], size(row, row["gpu"]), {"gpu-model": row["model"]})
             for row in rows(folder / TRACE_NODES)],
            [pod(row["name"], row["name"], size(row, row["num_gpu"]),
                 on_models(row["gpu_spec"].split("|")) if row["gpu_spec"] else None)
             for row in rows(folder / TRACE_PODS)])
