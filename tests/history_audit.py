"""Judges the history of a cluster's objects, and takes nothing that monoq says on trust.

A change is {"at": SECONDS, "deleted": BOOL, "object": OBJECT}, and they come in etcd's order.
history_runs.py says what the pods must be like.
"""
import json
from collections import Counter
from math import inf

from device_manifests import GPU, held_by
from eviction_audit import Eviction, EvictionAudit
from history_runs import QUEUE, WORK, new_run, total

# In seconds: how long an admitted job may take to get its pods bound, and how long any work may
# wait. Both leave time for several faults in a row.
START_MAX, WAIT_MAX = 120, 420


def has_condition(thing, kind):
    return any((each["type"], each["status"]) == (kind, "True")
               for each in thing.get("status", {}).get("conditions", []))


class Audit:
    def __init__(self, queues, changes):
        """`queues` has the `max` and `guaranteed` amounts of each path."""
        self.queues, self.findings, self.now = queues, [], 0
        self.room, self.claims, self.pods, self.jobs = {}, {}, {}, {}
        self.on_nodes, self.admissions, self.evictions, self.last_evicted = set(), [], [], {}
        self.whole, self.event_times, self.surplus = {}, [], set()
        readers = {"Node": self.read_node, "ResourceSlice": self.read_slice, "Pod": self.read_pod,
                   "ResourceClaim": self.read_claim, "Job": self.read_job,
                   "Event": self.read_event}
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
        nominated = pod.get("status", {}).get("nominatedNodeName")
        if nominated != run.nominated_at(self.now):
            run.nominations.append((self.now, nominated))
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
        record = json.loads(job["metadata"].get("annotations", {}).get("monoq.dev/admission", "{}"))
        self.whole[spec["template"]["metadata"]["labels"][WORK]] = new_run(
            name, spec["template"], self.now, spec["parallelism"])
        if last and not is_suspended and last.started == inf:
            last.started = self.now
            if record.get("stage") != "Admitted":
                self.find("job not admitted", self.now, f"{name} was resumed")
        if not last or (is_suspended and last.started < inf):
            if last:
                last.ended, last.cause = self.now, record.get("eviction", {}).get("message")
                self.note_eviction(last)
            left = spec["parallelism"] - job.get("status", {}).get("succeeded", 0)
            self.jobs[name] = last = new_run(name, spec["template"], self.now, left)
            if is_suspended:
                self.admissions.append(last)
            else:
                last.started = self.now
        if has_condition(job, "Complete"):
            last.ended = min(last.ended, self.now)

    def read_event(self, event, is_deleted):
        # With a stale cache, the Job controller makes a pod too many and then deletes it.
        if (event.get("reportingComponent"), event["reason"]) == ("job-controller",
                                                                  "SuccessfulDelete"):
            self.surplus.add(event["message"].split()[-1])
        if is_deleted or event.get("reportingComponent") != "monoq":
            return
        self.event_times.append(self.now)
        if event["reason"] == "Preempted" and event["involvedObject"]["uid"] in self.pods:
            self.pods[event["involvedObject"]["uid"]].cause = event["message"]

    def note_eviction(self, run):
        last = self.last_evicted.get(run.work)
        if not run.is_whole or not last or run.started > last.at:
            last = self.last_evicted[run.work] = Eviction(self.now, [])
            self.evictions.append(last)
        last.runs.append(run)

    def is_over_max(self, path, runs):
        used = total(each for each in runs if each.is_in(path))
        return any(used[name] > most for name, most in self.queues[path]["max"].items())

    def check_evictions(self):
        self.evictions = [each for each in self.evictions
                          if each.victim.cause or each.victim.name not in self.surplus]
        audit = EvictionAudit(self)
        for each in self.evictions:
            if fault := audit.judge(each):
                self.find("needless eviction", each.at,
                          f"{each.victim.name} was stopped, but {fault}")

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
                "evictions_of_gangs_and_jobs": sum(each.victim.is_whole for each in self.evictions),
                "evictions_with_a_named_preemptor": sum(
                    bool(each.named()) for each in self.evictions),
                "longest_wait_s": round(max(
                    (min(run.waits_until(), self.now) - run.created for run in runs), default=0))}
