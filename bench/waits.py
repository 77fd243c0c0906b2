"""How long the GPU jobs of a trace wait under monoq's defaults, beside three textbook schedulers.

The trace is a CSV file with the columns submit_s, duration_s and gpus. Each job is a suspended Job
in one ClusterQueue, over nodes of 8 GPUs, and one of more than 8 GPUs is a gang.
"""
import argparse
import json
import math
import random
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import workloads

NODE_GPUS = 8
HOUR_S = 3600
KUEUE = "kueue.x-k8s.io/"
COLOURS = {"FIFO": "#999999", "greedy": "#e69f00", "EASY": "#009e73", "monoq": "#0072b2",
           "monoq, no limits": "#cc79a7"}


class Job(NamedTuple):
    name: str
    submit_s: int
    run_s: int
    limit_s: int
    pods: int
    gpus: int


class Run(NamedTuple):
    job: Job
    start_s: int
    nodes: list[int]


def read_jobs(path: Path, slack: float) -> list[Job]:
    """A job's limit is its run time, times a random factor of up to `slack`."""
    draw, jobs = random.Random(1), []
    for i, row in enumerate(workloads.rows(path)):
        gpus, run_s = int(row["gpus"]), max(1, round(float(row["duration_s"])))
        pods = math.ceil(gpus / NODE_GPUS)
        jobs.append(Job(f"j{i:05}", round(float(row["submit_s"])), run_s,
                        math.ceil(run_s * draw.uniform(1, slack)) + 1, pods,
                        math.ceil(gpus / pods)))
    return sorted(jobs, key=lambda job: job.submit_s)


def free_gpus(node_count: int, runs: list[Run]) -> list[int]:
    free = [NODE_GPUS] * node_count
    for run in runs:
        for node in run.nodes:
            free[node] -= run.job.gpus
    return free


def tightest_nodes(job: Job, free: list[int]) -> list[int]:
    """Empty if the job does not fit. Each pod of a gang needs over half a node."""
    fitting = sorted((gpus, node) for node, gpus in enumerate(free) if gpus >= job.gpus)
    return [node for _, node in fitting[:job.pods]] if len(fitting) >= job.pods else []


def would_delay(run: Run, first: Job, node_count: int, runs: list[Run]) -> bool:
    """Whether `first` starts later for it, if all jobs run to their limits."""
    def end_s(each: Run) -> int:
        return each.start_s + each.job.limit_s

    def fits_at(time_s: int, among: list[Run]) -> bool:
        staying = [each for each in among if end_s(each) > time_s]
        return bool(tightest_nodes(first, free_gpus(node_count, staying)))
    return not fits_at(next(time_s for time_s in sorted(map(end_s, runs)) if fits_at(time_s, runs)),
                       [*runs, run])


def textbook(jobs: list[Job], node_count: int, rule: str) -> dict[str, float]:
    """Under FIFO nobody passes the first in line, under greedy anybody does, and under EASY those
    do who cannot delay it."""
    coming, starts = jobs[::-1], dict[str, float]()
    waiting, runs = list[Job](), list[Run]()
    while coming or waiting:
        now_s = min([run.start_s + run.job.run_s for run in runs] +
                    [job.submit_s for job in coming[-1:]])
        runs = [run for run in runs if run.start_s + run.job.run_s > now_s]
        while coming and coming[-1].submit_s <= now_s:
            waiting.append(coming.pop())
        free, left = free_gpus(node_count, runs), list[Job]()
        for job in waiting:
            run = Run(job, now_s, [] if left and rule == "FIFO" else tightest_nodes(job, free))
            if not run.nodes or (left and rule == "EASY" and
                                 would_delay(run, left[0], node_count, runs)):
                left.append(job)
                continue
            runs.append(run)
            free, starts[job.name] = free_gpus(node_count, runs), now_s
        waiting = left
    return starts


def manifest(job: Job, has_limit: bool) -> dict[str, Any]:
    limit = {KUEUE + "max-exec-time-seconds": str(job.limit_s)} if has_limit else {}
    container = {"name": "main", "image": "pause",
                 "resources": {"limits": {workloads.GPU: job.gpus}}}
    return {"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": job.name, "labels": {KUEUE + "queue-name": "q", **limit},
                         "annotations": {"sim.monoq.dev/at": f"{job.submit_s}s"}},
            "spec": {"suspend": True, "parallelism": job.pods, "completions": job.pods,
                     "template": {
                         "metadata": {"annotations": {"sim.monoq.dev/run-for": f"{job.run_s}s"}},
                         "spec": {"restartPolicy": "Never", "containers": [container]}}}}


def simulate(monoq: Path, jobs: list[Job], node_count: int, has_limits: bool) -> dict[str, float]:
    quota = {"name": workloads.GPU, "nominalQuota": node_count * NODE_GPUS}
    group = {"coveredResources": [workloads.GPU],
             "flavors": [{"name": "any", "resources": [quota]}]}
    specs = [("ResourceFlavor", "any", {}), ("LocalQueue", "q", {"clusterQueue": "q"}),
             ("ClusterQueue", "q", {"namespaceSelector": {}, "resourceGroups": [group]})]
    items = [*({"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{i:03}"},
                "status": {"capacity": {"pods": 110, workloads.GPU: NODE_GPUS}}}
               for i in range(node_count)),
             *({"apiVersion": KUEUE + "v1beta2", "kind": kind, "metadata": {"name": name},
                "spec": spec} for kind, name, spec in specs),
             *(manifest(job, has_limits) for job in jobs)]
    done = subprocess.run([monoq, "simulate", "--until", "9000h", "-o", "json", "-"], check=True,
                          input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
                          text=True, stdout=subprocess.PIPE)
    return {pod["workload"]: pod["bound_s"] for pod in json.loads(done.stdout)["pods"]
            if pod["state"] == "Succeeded"}


def plot(hours: dict[str, list[float]]) -> str:
    """For each wait, the share of jobs that waited longer. Both axes are logarithmic."""
    def x(wait_h: float) -> float:
        return round(70 + 130 * math.log10(wait_h * 10), 1)

    def y(share: float) -> float:
        return round(20 - 75 * math.log10(max(share, 1e-4)), 1)
    parts = ['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 620 370" '
             'font-family="sans-serif" font-size="13" text-anchor="middle">',
             "<title>The share of jobs that waited longer than each time</title>",
             '<rect width="620" height="370" fill="white"/>',
             '<text x="330" y="360">Wait, in hours</text>',
             '<text transform="translate(16 170) rotate(-90)">Jobs that waited longer</text>']
    for power in range(5):
        at_x, at_y = x(10.0 ** (power - 1)), y(10.0 ** -power)
        parts += [f'<path d="M{at_x} 20V320M70 {at_y}H590" stroke="#ddd"/>',
                  f'<text x="{at_x}" y="338">{10.0 ** (power - 1):g}</text>',
                  f'<text x="66" y="{at_y + 4}" text-anchor="end">{100 / 10 ** power:g}%</text>']
    for row, (name, waits) in enumerate(hours.items()):
        steps = [10 ** (step / 20) for step in range(-20, 61)]
        shares = [sum(wait > step for wait in waits) / len(waits) for step in steps]
        points = " ".join(f"{x(step)},{y(share)}" for step, share, before
                          in zip(steps, shares, [1.0, *shares]) if before)
        stroke = f'fill="none" stroke="{COLOURS[name]}" stroke-width="2"'
        parts += [f'<polyline points="{points}" {stroke}/>',
                  f'<path d="M85 {225 + 20 * row}h24" {stroke}/>',
                  f'<text x="116" y="{229 + 20 * row}" text-anchor="start">{name}</text>']
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("monoq", type=Path)
    parser.add_argument("trace", type=Path, help="the CSV file")
    parser.add_argument("--nodes", type=int, default=22)
    parser.add_argument("--plot", type=Path, help="where to write an SVG of the waits")
    args = parser.parse_args()
    for slack in 1, 3:
        jobs = read_jobs(args.trace, slack)
        starts = {rule: textbook(jobs, args.nodes, rule) for rule in ("FIFO", "greedy", "EASY")}
        starts["monoq"] = simulate(args.monoq.resolve(), jobs, args.nodes, True)
        if slack == 1:
            starts["monoq, no limits"] = simulate(args.monoq.resolve(), jobs, args.nodes, False)
        hours = {name: [(started[job.name] - job.submit_s) / HOUR_S for job in jobs]
                 for name, started in starts.items()}
        for name, waits in hours.items():
            print(f"limits up to {slack} x the run time  {name:17} mean "
                  f"{sum(waits) / len(waits):5.2f} h  worst {max(waits):5.1f} h", flush=True)
        if args.plot and slack == 1:
            args.plot.write_text(plot(hours))


if __name__ == "__main__":
    main()
