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
# In seconds: how old the scheduler's view may be, how long an admitted job may take to get its pods
# bound, and how long any work may wait. The last two leave time for several faults in a row.
LAG, START_MAX, WAIT_MAX = 5, 120, 420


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
            used = total(each for each in self.on_nodes if each.is_in(path))
            if any(used[name] > most for name, most in self.queues[path]["max"].items()):
                self.find("queue over its max", self.now, f"{run.name} took {path} to {used}")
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

    def has_right(self, waiter, victim, at, near):
        if waiter.queue == victim.queue:
            return waiter.is_urgent > victim.is_urgent
        # Each side gets the benefit of the doubt about what the scheduler had seen or reserved.
        least = total(each for each in near if each.node and each.queue == waiter.queue
                      and each.started < at - LAG and min(each.stopped, each.ended) > at + LAG)
        most = total(each for each in near if each.queue == victim.queue
                     and (each.started <= at + LAG or each.is_urgent) and
                     (each.node or each.started > at - LAG))
        return (waiter.is_urgent >= victim.is_urgent and
                (least + total([waiter]))["cpu"] <= self.queues[waiter.queue]["guaranteed"]["cpu"]
                and most["cpu"] > self.queues[victim.queue]["guaranteed"]["cpu"])

    def could_start(self, waiter, at, near):
        """Whether it has quota and room, even if all else that waits starts before it."""
        placed = [each for each in near if each.node and each.started <= at]
        others = [each for each in near if each is not waiter and each not in placed
                  and each.created <= at and each.waits_until() >= at - LAG]
        for path in filter(waiter.is_in, self.queues):
            used = total(each for each in [waiter, *placed, *others] if each.is_in(path))
            if any(used[name] > most for name, most in self.queues[path]["max"].items()):
                return False
        free = [room - total(each for each in placed if each.node == node)
                for node, room in self.room.items()]
        places = sum(min(room[name] // amount for name, amount in waiter.request.items())
                     for room in free)
        return places - total(others)["cpu"] >= waiter.pods

    def beneficiaries(self, at, victim):
        near = [each for each in (*self.pods.values(), *self.admissions)
                if each.created <= at + LAG and each.ended >= at - LAG]
        return [each for each in near if each.waits_until() >= at - LAG
                and self.has_right(each, victim, at, near) and not self.could_start(each, at, near)]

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
