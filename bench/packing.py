"""How many GPUs are allocated when pods have asked for as many as there are, beside FGD.

The pods of Alibaba's trace arrive one at a time, in a random order, and none ends. Besides the
trace's own mix of pods, others are drawn from it.
"""
import argparse
import json
import math
import random
import subprocess
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Callable, NamedTuple

import workloads


class Size(NamedTuple):
    """What a pod asks for and the models that it may use, or what a node has and its model."""
    cpu: int
    memory: int
    gpus: int
    models: frozenset[str]

    def fits(self, node: "Size") -> bool:
        return (self.cpu <= node.cpu and self.memory <= node.memory and self.gpus <= node.gpus
                and (not self.models or node.models <= self.models))

    def without(self, pod: "Size") -> "Size":
        return Size(self.cpu - pod.cpu, self.memory - pod.memory, self.gpus - pod.gpus, self.models)

    def amounts(self) -> dict[str, str]:
        return {"cpu": f"{self.cpu}m", "memory": f"{self.memory}Mi",
                **({workloads.GPU: str(self.gpus)} if self.gpus else {})}


def read_sizes(path: Path, gpus: str, models: str) -> list[Size]:
    return [Size(int(row["cpu_milli"]), int(row["memory_mib"]), int(row[gpus]),
                 frozenset(filter(None, row[models].split("|")))) for row in workloads.rows(path)]


def any_model(pods: list[Size], draw: random.Random, share: float = 1) -> list[Size]:
    return [pod._replace(models=frozenset()) if draw.random() < share else pod for pod in pods]


def more(pods: list[Size], draw: random.Random, count: int, gpus: range) -> list[Size]:
    return pods + draw.choices([pod for pod in pods if pod.gpus in gpus], k=count)


MIXES: dict[str, Callable[[list[Size], random.Random], list[Size]]] = {
    "trace": lambda pods, draw: pods,
    "few-models": lambda pods, draw: any_model(pods, draw, 0.6),
    "no-models": any_model,
    "large": lambda pods, draw: more(pods, draw, 500, range(2, 9)),
    "large-no-models": lambda pods, draw: more(any_model(pods, draw), draw, 1200, range(2, 9)),
    "cpu-only": lambda pods, draw: more(pods, draw, 1000, range(1)),
    "all-unlike": lambda pods, draw: [
        pod._replace(cpu=round(pod.cpu * draw.uniform(0.8, 1.2))) for pod in pods],
}


def arrivals(mix: list[Size], capacity: int) -> list[Size]:
    pods: list[Size] = []
    while capacity > 0:
        pods.append(mix[len(pods) % len(mix)])
        capacity -= pods[-1].gpus
    return pods


def fgd(nodes: list[Size], pods: list[Size]) -> int:
    """Fragmentation Gradient Descent, which is told the commonest 95 % of the pods beforehand."""
    known: dict[Size, int] = {}
    total = 0
    for shape, count in Counter(pod._replace(memory=0) for pod in pods).most_common():
        if total < 0.95 * len(pods):
            known[shape], total = count, total + count

    @lru_cache(maxsize=None)
    def cpus_of_users(gpus: int, model: frozenset[str]) -> list[int]:
        return sorted(shape.cpu for shape, count in known.items() for _ in range(count)
                      if shape.gpus and shape.fits(Size(shape.cpu, 0, gpus, model)))

    def stranded(node: Size) -> float:
        users = bisect_right(cpus_of_users(node.gpus, node.models), node.cpu)
        return node.gpus * (total - users) / total

    def score(pod: Size, node: Size) -> int:
        return int(100 / (1 + math.exp(stranded(node.without(pod)) - stranded(node))))

    free, allocated = list(nodes), 0
    for pod in pods:
        fitting = [room for room in dict.fromkeys(free) if pod.fits(room)]
        if fitting:
            best = max(fitting, key=lambda room: score(pod, room))
            free[free.index(best)] = best.without(pod)
            allocated += pod.gpus
    return allocated


def simulate(monoq: Path, nodes: list[Size], pods: list[Size]) -> tuple[int, float]:
    """The GPUs that monoq allocates, and its core's microseconds for each placement."""
    items = [workloads.node(f"n{i:04}", node.amounts(), {"gpu-model": min(node.models)})
             for i, node in enumerate(nodes)]
    for i, pod in enumerate(pods):
        items.append(workloads.pod(f"p{i}", f"p{i}", pod.amounts(),
                                   workloads.on_models(pod.models)))
        items[-1]["metadata"]["annotations"] = {"sim.monoq.dev/at": f"{i * 10}ms"}
    report = json.loads(subprocess.run(
        [monoq, "simulate", "-o", "json", "-"], check=True, text=True, stdout=subprocess.PIPE,
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})).stdout)
    return (sum(pods[int(pod["name"][1:])].gpus for pod in report["pods"] if pod["node"]),
            report["stats"]["core_cpu_s"] * 1e6 / report["stats"]["bindings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("trace", type=Path, help="the folder of the trace's CSV files")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--mixes", nargs="+", choices=MIXES, default=list(MIXES))
    args = parser.parse_args()
    cluster = [node for node in read_sizes(args.trace / workloads.TRACE_NODES, "gpu", "model")
               if node.gpus]
    trace = read_sizes(args.trace / workloads.TRACE_PODS, "num_gpu", "gpu_spec")
    capacity = sum(node.gpus for node in cluster)
    for name in args.mixes:
        for seed in args.seeds:
            draw = random.Random(seed)
            nodes, mix = list(cluster), list(MIXES[name](trace, draw))
            draw.shuffle(nodes)
            draw.shuffle(mix)
            pods = arrivals(mix, capacity)
            allocated, core_us = simulate(args.monoq.resolve(), nodes, pods)
            print(f"{name:16} seed {seed}  FGD {fgd(nodes, pods) / capacity:6.1%}  monoq "
                  f"{allocated / capacity:6.1%}  {core_us:5.1f} us in the core", flush=True)


if __name__ == "__main__":
    main()
