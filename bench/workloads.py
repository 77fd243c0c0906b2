"""The benchmarks' clusters, each as its nodes and its pods."""
import csv
from pathlib import Path
from typing import Collection, Optional

from control_plane import Json

Workload = tuple[list[Json], list[Json]]
GPU, HOST, ZONE = "nvidia.com/gpu", "kubernetes.io/hostname", "topology.kubernetes.io/zone"
DRIVER = "gpu.example.com"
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


def devices(nodes: int = 500, pods: int = 4000) -> Workload:
    """Each pod claims one of a node's 8 GPUs. The first list has the GPUs' objects too."""
    def thing(kind: str, metadata: Json, spec: Json) -> Json:
        return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata,
                "spec": spec}

    def gpus(name: str) -> Json:
        return thing("ResourceSlice", {"name": f"{name}-gpus"}, {
            "driver": DRIVER, "nodeName": name,
            "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": f"gpu-{i}", "capacity": {"memory": {"value": "80Gi"}},
                         "attributes": {"type": {"string": "gpu"}, "index": {"int": i},
                                        "uuid": {"string": f"{name}-{i}"},
                                        "driverVersion": {"version": "570.1.0"}}}
                        for i in range(8)]})

    def selecting(expression: str) -> Json:
        return {"selectors": [{"cel": {"expression": expression}}]}
    large = selecting(f"device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('40Gi'))")
    shared = [
        thing("DeviceClass", {"name": DRIVER}, selecting(
            f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'")),
        thing("ResourceClaimTemplate", {"name": "gpu", "namespace": "default"}, {"spec": {
            "devices": {"requests": [
                {"name": "gpu", "exactly": {"deviceClassName": DRIVER, **large}}]}}})]
    claims = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
    return (shared + [each for i in range(nodes)
                      for each in (node(f"node-{i}", MACHINE), gpus(f"node-{i}"))],
            [pod(f"pod-{i}", f"app-{i // 100}", SMALL, claims) for i in range(pods)])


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
