"""The audit of `make soak-faults` passes a sound history, and fails each doctored one."""
import json
import unittest

from device_manifests import GPU, allocated_claim, from_template, gpu_node
from history_audit import START_MAX, WAIT_MAX, Audit
from history_runs import QUEUE, WHOLE, WORK
from manifests import flatten, job, pod

QUEUES = {"root.p": {"max": {"cpu": 5, GPU: 1}, "guaranteed": {"cpu": 4}},
          "root.p.a": {"max": {"cpu": 4}, "guaranteed": {"cpu": 2}},
          "root.p.b": {"max": {"cpu": 4}, "guaranteed": {"cpu": 2}},
          "root.c": {"max": {"cpu": 20}, "guaranteed": {"cpu": 0}}}
URGENT, DEVICE = {"priorityClassName": "high"}, from_template("one")


def change(at, thing, deleted=False):
    thing = json.loads(json.dumps(thing))
    thing["metadata"]["uid"] = thing["metadata"]["name"]
    return {"at": at, "deleted": deleted, "object": thing}


def labels(name, queue):
    work, _, member = name.partition("-")
    return {QUEUE: f"root.{queue}", WORK: work, **({WHOLE: "true"} if member else {})}


def event(at, name, reason, message="", by="monoq"):
    return change(at, {"kind": "Event", "metadata": {"name": name}, "reportingComponent": by,
                       "involvedObject": {"uid": name}, "reason": reason, "message": message})


def cause(preemptor="high", rule="priority"):
    return f"for default/{preemptor} of queue root.p.a, by {rule}"


def life(name, queue, created=0, bound=None, evicted=None, ended=900, cpu=1, on="n", why=cause(),
         nominated=None, **fields):
    """A pod is bound as it comes, unless told otherwise. NAME-1 is a member of NAME."""
    def state(meta=None, status=None, **more):
        return pod(name, cpu, labels=labels(name, queue), meta=meta, status=status, **fields,
                   **more)
    changes = [change(created, state())]
    if nominated:
        changes.append(change(nominated, state(status={"nominatedNodeName": on})))
    if on:
        changes.append(change(created if bound is None else bound, state(nodeName=on)))
    if evicted:
        stopping = state({"deletionTimestamp": "now"}, nodeName=on)
        changes += [change(evicted, stopping), change(evicted + 1, stopping, True)]
        changes += [event(evicted, name, "Preempted", why)] if why else []
    elif on:
        changes.append(change(ended, state(status={"phase": "Succeeded"}, nodeName=on)))
    return changes


def job_life(name, queue, size, why=None, **stages):
    """Each stage is given the times at which it begins."""
    def state(stage):
        made = job(name, size, spec={"suspend": stage == "Waiting"},
                   labels=labels(f"{name}-0", queue))
        made["metadata"]["annotations"] = {"monoq.dev/admission": json.dumps(
            {"stage": stage, "eviction": {"message": why}})}
        return {**made, "status": {"conditions": [{"type": stage, "status": "True"}]}}
    return [change(at, state(stage)) for stage, times in stages.items() for at in times]


def claim(name, device="gpu-0", on="n", at=0, until=900):
    made = allocated_claim(name, on, device)
    made["status"]["reservedFor"] = [{"uid": name}]
    return [change(at, made), change(until, made, True)]


def audit(*changes):
    nodes = [change(0, each) for each in flatten([gpu_node("n", 2, 8), gpu_node("m", 2, 8)])]
    return Audit(QUEUES, sorted(flatten([nodes, *changes]), key=lambda each: each["at"]))


def full_queue(*evicted, **fields):
    """Four pods fill root.p.a, and some are evicted at these times."""
    return [life(f"low{i}", "p.a", evicted=at, **fields)
            for i, at in enumerate((*evicted, *[None] * 4)[:4])]


def two_members(name, queue, **times):
    return [life(f"{name}-{times.get('created', 0)}{i}", queue, **times) for i in range(2)]


FOR_B, HIGH = cause("b", "reclaim"), life("high", "p.a", 100, 103, **URGENT)


class HistoryAudit(unittest.TestCase):
    def test_sound_histories_pass(self):
        for name, (evictions, *changes) in {
            "priority": (2, full_queue(101, 101), life("high", "p.a", 100, 103, cpu=2, **URGENT)),
            "reclaim": (1, full_queue(101, why=FOR_B), life("b0", "p.b"),
                        life("b", "p.b", 100, 103)),
            "the Event was lost with the leader": (1, full_queue(101, why=None), HIGH),
            "more urgent work took the room": (
                1, full_queue(101, why=FOR_B), life("b0", "p.b"),
                life("b", "p.b", 100, 201, nominated=101),
                life("high", "p.b", 101.5, 103, ended=200, **URGENT), life("x", "c", 110)),
            "a job is one victim": (
                1, job_life("j", "p.a", 2, cause(), Waiting=[0, 101], Admitted=[1, 201],
                            Complete=[301]),
                two_members("j", "p.a", created=2, evicted=102), life("rest", "p.a", cpu=2),
                life("high", "p.a", 100, 104, ended=200, **URGENT),
                two_members("j", "p.a", created=202, ended=300)),
            "two jobs each had room for one pod on the node": (
                2, [job_life(name, "c", 2, cause(), Waiting=[0, 101], Admitted=[99, 201],
                             Complete=[301]) for name in "jk"],
                life("x", "c", cpu=6), life("y", "c", cpu=6, on="m"),
                life("high", "c", 100, 102, ended=200, cpu=2, **URGENT)),
            "a controller deletes its own pod": (
                0, life("x", "c", evicted=101, why=None),
                event(102, "j", "SuccessfulDelete", "Deleted pod: x", "job-controller")),
            "room and a device are used again": (
                0, claim("x", until=10), life("x", "c", ended=10, cpu=8, **DEVICE),
                claim("y", at=11), life("y", "c", 0, 11, cpu=8, **DEVICE)),
        }.items():
            with self.subTest(name):
                done = audit(*changes)
                self.assertEqual((done.findings, done.figures()["evictions"]), ([], evictions))

    def test_each_doctored_history_fails(self):
        for name, (kind, *changes) in {
            "a leaf": ("queue over its max", full_queue(), life("more", "p.a", 5)),
            "a parent": ("queue over its max", full_queue(), life("b", "p.b", 5, cpu=2)),
            "a victim that has yet to go": (
                "queue over its max", full_queue(101), life("high", "p.a", 100, 101.5, **URGENT)),
            "devices": ("queue over its max", claim("x"), life("x", "p.a", **DEVICE),
                        claim("y", "gpu-1"), life("y", "p.b", **DEVICE)),
            "a node": ("node overfilled", life("x", "c", cpu=8), life("y", "c", 5)),
            "two claims": ("device given twice", claim("x"), claim("y", at=5)),
            "no claim": ("device missing", life("x", "c", **DEVICE)),
            "another node's": ("device missing", claim("x", on="m"), life("x", "c", **DEVICE)),
            "no record": ("job not admitted", job_life("j", "c", 2, Waiting=[0], Resumed=[1],
                                                       Complete=[30])),
            "a pod never starts": ("stranded", life("x", "c", on=None)),
            "a job never starts": ("stranded", job_life("j", "c", 2, Waiting=[0])),
            "a job starts late": ("stranded", job_life(
                "j", "c", 2, Waiting=[0], Admitted=[WAIT_MAX + 1], Complete=[WAIT_MAX + 9])),
            "half a job starts": (
                "stranded", job_life("j", "c", 2, Waiting=[0], Admitted=[1], Complete=[900]),
                life("j-0", "c", 2), life("j-1", "c", 2, START_MAX + 2)),
            "a job never ends": ("stranded", job_life("j", "c", 2, Waiting=[0], Admitted=[1]),
                                 two_members("j", "c", created=2)),
        }.items():
            with self.subTest(name):
                self.assertEqual({found for found, _ in audit(*changes).findings}, {kind})

    def test_each_needless_eviction_is_found_with_its_fault(self):
        full = [life("x", "c", cpu=8, on="m"), life("y", "c", cpu=4)]
        busy = [event(at, "x", "Scheduled") for at in range(100, 120)]
        urgent_b = life("b", "p.b", 100, 103, **URGENT)
        for name, (fault, *changes) in {
            "nobody waits": ("was not waiting", full_queue(101)),
            "long after the start": ("was not waiting", full_queue(150), life("y", "c"),
                                     life("high", "c", 100, **URGENT)),
            "equal priority": ("no right", full_queue(101), life("high", "p.a", 100, 103)),
            "another waiter has the right": (
                "no right", full_queue(101, why=cause("x")), life("x", "p.a", 100, 201),
                life("high", "p.a", 100, 103, ended=200, **URGENT)),
            "the wrong rule": ("no right", full_queue(101, why=cause("b")), full, urgent_b),
            "beyond the waiter's guarantee": (
                "no right", full_queue(101, 101, why=FOR_B), life("b", "p.b", 100, 103, cpu=3)),
            "within the victim's guarantee": (
                "no right", full, life("z", "c", cpu=3), life("low", "p.a", evicted=101, why=FOR_B),
                urgent_b),
            "a device that is not guaranteed": (
                "no right", life("rest", "p.a", cpu=3), claim("low", until=102), claim("b", at=103),
                life("low", "p.a", evicted=101, why=FOR_B, **DEVICE),
                life("b", "p.b", 100, 103, **DEVICE)),
            "on another node": (
                "no use", life("x", "c", cpu=8, on="m", evicted=101),
                life("y", "c", cpu=8, ended=102),
                life("high", "c", 100, 103, nominated=101, **URGENT)),
            "one too many": ("victims enough", full_queue(101, 101), HIGH),
            "there was room": ("had room", life("low", "p.a", evicted=101), HIGH),
            "there was room, though others wait": (
                "had room", life("low", "p.a", evicted=101), HIGH,
                life("large", "c", 99, 200, cpu=8, on="m"),
                life("b", "p.b", 99, 200, cpu=4, ended=201)),
            "the room goes to others": (
                "did not start", full_queue(101), life("x", "p.a", 100, 108, ended=200),
                life("high", "p.a", 100, 201, nominated=101, **URGENT)),
            "no room is kept": ("nominated for no node", full_queue(101), busy,
                                life("high", "p.a", 100, 108, **URGENT)),
            "no Event among others": ("named no preemptor", full_queue(101, why=None), HIGH, busy),
            "no Event, and nobody waits": ("nothing that may", full_queue(101, why=None)),
            "a job is suspended for nobody": (
                "named no preemptor", job_life("j", "c", 2, "because it can", Waiting=[0, 9],
                                               Admitted=[1, 20], Complete=[30])),
        }.items():
            with self.subTest(name):
                found = audit(*changes).findings
                self.assertEqual({(kind, fault in text) for kind, text in found},
                                 {("needless eviction", True)}, found)
