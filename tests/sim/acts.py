"""What kubelets and users do to the objects that happen to exist; tests/sim/actors.c does it."""
from notes import note

CRASHES = {"status": {"phase": "Failed"}}
CRASH_LOOPS = {"status": {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "False"}],
    "containerStatuses": [{"name": "main", "restartCount": 9,
                           "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}
RESTARTS = {"status": {"containerStatuses": [{"name": "main", "restartCount": 9}]}}


def act(rng, verb, among=None, **more):
    chosen = {"among": among, "pick": rng.randrange(1000)} if among else {}
    return {"at": rng.randrange(20, 2000), "verb": verb, **chosen, **more}


def script(acts):
    return note("acts", sorted(acts, key=lambda each: each["at"]))


def workload_edit(rng, **more):
    spec = rng.choice([{"active": True}, {"active": True}, {"active": False}, {"priority": 2},
                       {"queueName": "good"}])
    return act(rng, "patch", "workloads", patch={"spec": spec}, **more)


def draw_acts(rng, more):
    return script(
        more
        + [act(rng, "patch", "running", patch=rng.choice([CRASHES, CRASHES, CRASH_LOOPS, RESTARTS]))
           for _ in range(rng.choice([0, 2, 5]))]
        + [workload_edit(rng) for _ in range(rng.choice([0, 0, 4]))])
