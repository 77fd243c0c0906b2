"""Judges the history of a cluster's objects, with no help from monoq.

A change is {"at": SECONDS, "deleted": BOOL, "object": OBJECT}, and they come in etcd's order. A pod
names its queue and its work in the labels below, which monoq does not read. It asks for whole CPUs,
and for one device by each claim. Work that is stopped whole has pods of one CPU.
"""
import json
from collections import Counter
from dataclasses import dataclass
from math import inf

from device_manifests import GPU, held_by

QUEUE, WORK, WHOLE = "example.com/queue", "example.com/work", "example.com/whole"
# In seconds: how old the scheduler's view may be, and by how much a write may pass an earlier one.
LAG, OVERTAKING = 5, 1
# How long an admitted job may take to get its pods bound, and how long any work may wait. Both
# leave time for several faults in a row.
START_MAX, WAIT_MAX = 120, 420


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

    def waits_until(self):
        return min(self.started, self.ended)

    def is_in(self, queue):
        return f"{self.queue}.".startswith(f"{queue}.")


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


def has_condition(thing, kind):
    return any((each["type"], each["status"]) == (kind, "True")
               for each in thing.get("status", {}).get("conditions", []))


class Audit:
    def __init__(self, queues, changes):
        """`queues` has the `max` and `guaranteed` amounts of each path."""
        self.queues, self.findings, self.now = queues, [], 0
        self.room, self.claims, self.pods, self.jobs = {}, {}, {}, {}
        self.on_nodes, self.admissions, self.evictions, self.last_evicted = set(), [], [], {}
        readers = {"Node": self.read_node, "ResourceSlice": self.read_slice, "Pod": self.read_pod,
                   "ResourceClaim": self.read_claim, "Job": self.read_job}
        for change in changes:
            self.now = change["at"]
            if reader := readers.get(change["object"]["kind"]):
                reader(change["object"], change["deleted"])
        self.check_evictions()
        self.check_waits()

    def find(self, kind, at, text):
        self.findings.append((kind, f"at {at:.1f} s, {text}"))

    def read_node(self, node, _):
        self.room.setdefault(node["metadata"]["name"], Counter())["cpu"] = int(
            node["status"]["capacity"]["cpu"])

    def read_slice(self, pool, _):
        self.room.setdefault(pool["spec"]["nodeName"], Counter())[GPU] = len(
            pool["spec"]["devices"])

    def read_claim(self, claim, is_deleted):
        self.claims.pop(claim["metadata"]["uid"], None)
        if is_deleted or not held_by(claim):
            return
        for other in self.claims.values():
            if shared := set(held_by(other)) & set(held_by(claim)):
                self.find("device given twice", self.now, f"{claim['metadata']['name']} and "
                          f"{other['metadata']['name']} both have {shared}")
        self.claims[claim["metadata"]["uid"]] = claim

    def read_pod(self, pod, is_deleted):
        metadata = pod["metadata"]
        labels = metadata.get("labels", {})
        if "monoq.dev/demand" in labels or QUEUE not in labels:
            return
        if metadata["uid"] not in self.pods:
            self.pods[metadata["uid"]] = new_run(metadata["name"], pod, self.now)
        run = self.pods[metadata["uid"]]
        if "nodeName" in pod["spec"] and not run.node:
            run.node, run.started = pod["spec"]["nodeName"], self.now
            self.on_nodes.add(run)
            self.check_binding(run, metadata["uid"])
        has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        is_stopping = is_deleted or "deletionTimestamp" in metadata
        if is_stopping and not has_ended and run in self.on_nodes and run.stopped == inf:
            run.stopped = self.now
            # Only services are deleted while they run.
            if has_condition(pod, "DisruptionTarget") or not any(
                    each["kind"] == "ReplicaSet" for each in metadata.get("ownerReferences", [])):
                self.note_eviction(run)
        if has_ended or is_deleted:
            run.ended = min(run.ended, self.now)
            self.on_nodes.discard(run)

    def check_binding(self, run, uid):
        if over := total(each for each in self.on_nodes
                         if each.node == run.node) - self.room[run.node]:
            self.find("node overfilled", self.now, f"{run.name} took {run.node} over by {over}")
        for path in filter(run.is_in, self.queues):
            if self.is_over_max(path, self.on_nodes):
                self.find("queue over its max", self.now, f"{run.name} was bound in {path}")
        pools = [pool for claim in self.claims.values() for pool, _ in held_by(claim)
                 if any(each["uid"] == uid for each in claim["status"].get("reservedFor", []))]
        if pools != [run.node] * run.request[GPU]:
            self.find("device missing", self.now, f"{run.name} is on {run.node}, and its devices "
                      f"are on {pools}")

    def read_job(self, job, is_deleted):
        name, spec = job["metadata"]["name"], job["spec"]
        is_suspended, last = spec.get("suspend", False), self.jobs.get(name)
        if last and not is_suspended and last.started == inf:
            last.started = self.now
            record = job["metadata"].get("annotations", {}).get("monoq.dev/admission", "{}")
            if json.loads(record).get("stage") != "Admitted":
                self.find("job not admitted", self.now, f"{name} was resumed")
        if not last or (is_suspended and last.started < inf):
            if last:
                last.ended = self.now
                self.note_eviction(last)
            left = spec["parallelism"] - job.get("status", {}).get("succeeded", 0)
            self.jobs[name] = last = new_run(name, spec["template"], self.now, left)
            if is_suspended:
                self.admissions.append(last)
            else:
                last.started = self.now
        if has_condition(job, "Complete"):
            last.ended = min(last.ended, self.now)

    def note_eviction(self, run):
        """The pods of a gang or job count as one."""
        if not run.is_whole or run.started > self.last_evicted.get(run.work, -inf):
            self.evictions.append((self.now, run))
            self.last_evicted[run.work] = self.now

    def is_over_max(self, path, runs):
        used = total(each for each in runs if each.is_in(path))
        return any(used[name] > most for name, most in self.queues[path]["max"].items())

    def could_start(self, waiter, placed, waiting):
        """Whether it has quota and room, even if all else that waits starts before it."""
        if any(self.is_over_max(path, placed + waiting)
               for path in filter(waiter.is_in, self.queues)):
            return False
        free = [room - total(each for each in placed if each.node == node)
                for node, room in self.room.items()]
        places = sum(min(room[name] // amount for name, amount in waiter.request.items())
                     for room in free)
        return places - total(each for each in waiting if each is not waiter)["cpu"] >= waiter.pods

    def above_guarantee(self, queue, runs):
        return (total(each for each in runs if each.queue == queue)["cpu"]
                - self.queues[queue]["guaranteed"]["cpu"])

    def displacers(self, victim, seen, near):
        """The work that lacked room at the time `seen`, and had a right to the victim's."""
        placed = [each for each in near if each.node and each.started <= seen <= each.ended]
        staying = [each for each in placed if seen < min(each.stopped, each.ended)]
        # An admitted job's pods are yet to be made.
        waiting = [each for each in near if each.created <= seen <= each.waits_until() + (
            0 if each.node else LAG)]
        # Reserved room counts as a queue's usage, and shows only in who gets it.
        reserving = [each for each in waiting if each.is_urgent or each.started <= seen + LAG]
        borrows = self.above_guarantee(victim.queue, placed + reserving) > 0

        def has_right(waiter):
            if waiter.queue == victim.queue:
                return waiter.is_urgent > victim.is_urgent
            return (borrows and waiter.is_urgent >= victim.is_urgent
                    and self.above_guarantee(waiter.queue, [*staying, waiter]) <= 0)
        return {each for each in waiting
                if has_right(each) and not self.could_start(each, placed, waiting)}

    def beneficiaries(self, at, victim):
        near = [each for each in (*self.pods.values(), *self.admissions)
                if each.created <= at and each.ended >= at - LAG]
        moments = {at, at - LAG, *(time for each in near for time in (
            each.created, each.started, each.stopped, each.ended) if at - LAG < time < at)}
        return [each for each in set().union(*(self.displacers(victim, seen, near)
                                               for seen in moments))
                if each.waits_until() >= at - OVERTAKING]

    def check_evictions(self):
        """Each victim frees at least one CPU, so work needs at most one for each CPU that it asks
        for. This matches the evictions to those CPUs."""
        choices = [[(waiter, cpu) for waiter in self.beneficiaries(at, victim)
                    for cpu in range(total([waiter])["cpu"])] for at, victim in self.evictions]
        matched = {}

        def match(index, tried):
            for choice in sorted(choices[index], key=matched.__contains__):
                if choice not in tried:
                    tried.add(choice)
                    if choice not in matched or match(matched[choice], tried):
                        matched[choice] = index
                        return True
            return False
        for index, (at, victim) in enumerate(self.evictions):
            if not match(index, set()):
                self.find("needless eviction", at, f"{victim.name} was stopped, but " + (
                    "those who may displace it had victims enough" if choices[index]
                    else "nothing that may displace it lacked room"))

    def check_waits(self):
        """The history must go on until all work has had time to end."""
        starts = {}
        for run in self.pods.values():
            starts.setdefault(run.work, []).append(run.started)
        for run in (*self.pods.values(), *self.admissions):
            if run.waits_until() - run.created > WAIT_MAX:
                self.find("stranded", run.created, f"{run.name} began to wait, and " + (
                    "never started" if run.waits_until() == inf else "waited too long"))
        for run in self.admissions:
            if run.ended > run.started + START_MAX and run.pods > sum(
                    run.started <= at <= run.started + START_MAX
                    for at in starts.get(run.work, [])):
                self.find("stranded", run.started, f"{run.name} was admitted, but did not start")
        for run in self.jobs.values():
            if run.ended == inf and run.started < inf:
                self.find("stranded", run.started, f"{run.name} was resumed, and never completed")

    def figures(self):
        runs = [*self.pods.values(), *self.admissions]
        return {"bindings": sum(bool(run.node) for run in runs),
                "bindings_with_devices": sum(bool(run.node and run.request[GPU]) for run in runs),
                "admissions": sum(run.started < inf for run in self.admissions),
                "evictions": len(self.evictions),
                "evictions_of_gangs_and_jobs": sum(run.is_whole for _, run in self.evictions),
                "longest_wait_s": round(max(
                    (min(run.waits_until(), self.now) - run.created for run in runs), default=0))}
