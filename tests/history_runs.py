"""The pods and jobs of a history, as its audits see them.

A pod names its queue and its work in the labels below, which monoq does not read. It asks for whole
CPUs, and for one device by each claim. Work that is stopped whole has pods of one CPU.
"""
from collections import Counter
from dataclasses import dataclass, field
from math import inf

from device_manifests import GPU

QUEUE, WORK, WHOLE = "example.com/queue", "example.com/work", "example.com/whole"


@dataclass(eq=False)
class Run:
    """A pod, or one wait of a suspended job and the admission that ends it."""
    name: str
    work: str
    queue: str
    request: Counter  # Of each pod.
    is_urgent: bool
    is_whole: bool
    created: float
    pods: int = 1
    node: str = None
    started: float = inf
    stopped: float = inf
    ended: float = inf
    nominations: list = field(default_factory=list)  # Each change, as (time, node or None).
    cause: str = None  # What monoq gave as the reason for its eviction.

    def waits_until(self):
        return min(self.started, self.ended)

    def is_in(self, queue):
        return f"{self.queue}.".startswith(f"{queue}.")

    def is_with(self, other):
        """Whether the two start and stop as one."""
        return other.work == self.work if self.is_whole else other.name == self.name

    def nominated_at(self, at):
        return next((node for since, node in reversed(self.nominations) if since <= at), None)


def new_run(name, template, at, pods=1):
    labels, spec = template["metadata"]["labels"], template["spec"]
    request = +Counter({"cpu": int(spec["containers"][0]["resources"]["requests"]["cpu"]),
                        GPU: len(spec.get("resourceClaims", []))})
    return Run(name, labels[WORK], labels[QUEUE], request, "priorityClassName" in spec,
               WHOLE in labels, at, pods)


def total(runs):
    amounts = Counter()
    for run in runs:
        amounts.update({name: amount * run.pods for name, amount in run.request.items()})
    return amounts
