"""Floods the scheduler, and checks that no step goes over its budget.  Usage: floods.py PROGRAM

The budgets are those of docs/limits.md. They count the nodes and pods that are looked at, so the
result is the same on any machine. PROGRAM is built from budget.c.
"""
import json
import subprocess
import sys
from collections import namedtuple

from manifests import (HOST, REQUIRED, ZONE, application, config_map, deployment, flatten, job,
                       node, pod, prefers, priority_class)

PASS, TRIAL, REBALANCING = 2_000_000, 4_000_000, 8_000_000
# What one try costs, and a step of a backlog: much less than a try for each pod that waits.
TRY, BUSY = 64, 30_000
# The core checks its budget between two searches of all nodes, so it may go a little over.
SLACK = 1.1
NODES, SECONDS = 1000, 600
DECIDING, REASONS = range(2)
# `column` is the kind of work in the program's output. The flood must cause `total` of it, or it is
# too small to prove anything, and one step may do `most`.
Flood = namedtuple("Flood", "name objects column total most")


def nodes(cpu):
    return [node(f"n{i}", cpu, {ZONE: f"z{i % 50}"}) for i in range(NODES)]


def unlike_requests(cpu, serial):
    """Equal pods would share one search, so each asks for another amount of memory."""
    return {"resources": {"requests": {"cpu": str(cpu), "memory": f"{100 + serial}Mi"}}}


def unlike_pods(count, cpu, **fields):
    return [pod(f"p{i}", at=10, container=unlike_requests(cpu, i), **fields) for i in range(count)]


def unrelated_pods(count, cpu, **fields):
    """With other tolerations, no pod's failed search says anything about the next."""
    return [pod(f"p{i}", cpu, at=10, tolerations=[{"key": f"t{i}", "operator": "Exists"}], **fields)
            for i in range(count)]


def need_moves():
    return [nodes(8), config_map("rebalance = { make_room = true; };"),
            deployment("old", 2 * NODES, 3), unrelated_pods(1500, 7)]


def need_victims(make=unrelated_pods):
    """Evicting the lower pod of a node is never enough."""
    return [nodes(2), priority_class("middle", 1), priority_class("high", 2),
            [pod(f"{name}{i}", nodeName=f"n{i}", **fields) for i in range(NODES)
             for name, fields in (("low", {}), ("high", {"priorityClassName": "high"}))],
            make(1200, 2, priorityClassName="middle")]


def need_reasons():
    return [nodes(1), unlike_pods(3000, 2)]


def busy(conf):
    """3,000 unlike pods come within a minute, and then some end every second."""
    return [[node(f"n{i}", 8) for i in range(50)], config_map(conf),
            [pod(f"p{i}", at=1 + i // 50, run_for=20 + i % 90, queue="q",
                 container=unlike_requests(1 + i * 7 % 300 / 100, i)) for i in range(3000)]]


def jobs_beyond_quota():
    """600 unlike jobs wait for quota that is in use for good, and a pod ends every second."""
    return [node("n", 100), config_map('queues = ({ name = "q"; max = "cpu=20"; });'),
            pod("stays", 10, queue="q"),
            [job(f"j{i}", 1, at=1 + i // 5, queue="q", own_labels={"monoq.dev/gang": "true"},
                 container=unlike_requests(15, i)) for i in range(600)],
            [pod(f"p{i}", at=i, run_for=1, queue="q") for i in range(200)]]


def huge_gang():
    """Each group needs a node for each member, and together they need one node too many."""
    apart = {"podAntiAffinity": {REQUIRED: [
        {"labelSelector": {"matchLabels": {"app": "g"}}, "topologyKey": HOST}]}}
    groups = [{"name": f"g{i}", "minMember": NODES // 4 + (i == 0), "labels": {"app": "g"},
               "minResource": {"cpu": str(i + 1)}, "affinity": apart} for i in range(4)]
    return [nodes(8), application("g", spec={"taskGroups": groups}),
            pod("first", app="g", labels={"app": "g"}, affinity=apart,
                annotations={"monoq.dev/task-group": "g0"})]


def need_rebalancing():
    """All pods would rather be in one zone, which is full."""
    return [nodes(15), config_map("rebalance = { return_to_preferred = true; };"),
            deployment("web", 15 * NODES, affinity=prefers(ZONE, z0=1))]


# A step may begin a last trial just before its own budget runs out.
FLOODS = [Flood("pods that need others moved", need_moves, DECIDING, 4 * PASS, PASS + TRIAL),
          Flood("pods that need victims", need_victims, DECIDING, 4 * PASS, PASS + TRIAL),
          Flood("ever larger pods that need victims", lambda: need_victims(unlike_pods), DECIDING,
                1200 * TRY, PASS // 5),
          Flood("pods that need a reason", need_reasons, REASONS, 1.4 * PASS, PASS),
          Flood("a backlog for nodes", lambda: busy('queues = ({ name = "q"; });'), DECIDING,
                3000 * TRY, BUSY),
          Flood("a backlog for quota", lambda: busy('queues = ({ name = "q"; max = "cpu=300"; });'),
                DECIDING, 3000 * TRY, BUSY),
          Flood("jobs that are beyond their quota", jobs_beyond_quota, DECIDING, 600 * TRY, 1500),
          Flood("a gang that almost fits", huge_gang, DECIDING, TRIAL, PASS + TRIAL),
          Flood("pods that would move", need_rebalancing, DECIDING, REBALANCING,
                PASS + REBALANCING)]


def fault(program, flood):
    """What is wrong with the steps that the flood causes, or None."""
    text = "\n---\n".join(map(json.dumps, flatten(flood.objects())))
    output = subprocess.run([program, str(SECONDS)], input=text, text=True, check=True,
                            stdout=subprocess.PIPE, timeout=600).stdout
    steps = [int(line.split()[flood.column]) for line in output.splitlines()]
    if max(steps) > flood.most * SLACK:
        return f"one step looked at {max(steps):,} nodes and pods, and may look at {flood.most:,}"
    if sum(steps) < flood.total:
        return f"all steps looked at only {sum(steps):,} nodes and pods; make the flood larger"
    return None


def faults(program):
    return (f"{flood.name}: {found}" for flood in FLOODS if (found := fault(program, flood)))


def main(program):
    found = list(faults(program))
    print(*found, f"budget: {len(FLOODS)} floods, {len(found)} failed", sep="\n")
    return not found


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
