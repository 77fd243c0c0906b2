"""Four teams that keep a small cluster full, and the kubelets that run their pods.

Both read the objects from an EtcdHistory, and try each write again until it shows there.
"""
import itertools
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from control_plane import collection
from device_manifests import GPU, claim_template, device_class, from_template, gpu_node
from eviction_audit import OVERTAKE_PATIENCE
from history_audit import has_condition
from history_runs import QUEUE, WHOLE, WORK
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (application, deployment, flatten, job, namespace, node, pod,
                       priority_class)
from replicas import UNREACHABLE

NAMESPACE, RUN_FOR = "busy", "example.com/run-for"
QUEUES = {"root.research": {"max": {"cpu": 48, GPU: 8}, "guaranteed": {"cpu": 36}},
          "root.research.a": {"max": {"cpu": 36}, "guaranteed": {"cpu": 18}},
          "root.research.b": {"max": {"cpu": 36}, "guaranteed": {"cpu": 18}},
          "root.serving": {"max": {"cpu": 24, GPU: 6}, "guaranteed": {"cpu": 12}},
          "root.q": {"max": {"cpu": 10}, "guaranteed": {"cpu": 10}}}
CONF = f"""
overtake_patience = "{OVERTAKE_PATIENCE}s";
queues = ({{ name = "research"; max = "cpu=48, {GPU}=8"; guaranteed = "cpu=36";
             preemption = {{ delay = "2s"; }};
             queues = ({{ name = "a"; max = "cpu=36"; guaranteed = "cpu=18"; }},
                       {{ name = "b"; max = "cpu=36"; guaranteed = "cpu=18"; }}); }},
          {{ name = "serving"; max = "cpu=24, {GPU}=6"; guaranteed = "cpu=12";
             preemption = {{ delay = "2s"; }}; }});
"""
TEAMS = [path for path in QUEUES if path != "root.research"]
KINDS = ["pod"] * 5 + ["job", "job", "gang", "service"]
# So that an eviction is no failure of the Job.
IGNORE_EVICTIONS = {"podFailurePolicy": {"rules": [
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}}
SEASON_SECONDS, SERVICE_SECONDS, STOP_SECONDS, RETRY_SECONDS = 30, 30, 2, 2


def cluster():
    """It has 64 CPUs and 12 devices, which is less than the queues' limits allow."""
    local = cluster_queue("q", group(any=10), preemption=preempts("LowerPriority"))
    local[1]["metadata"]["namespace"] = NAMESPACE
    return flatten([
        namespace(NAMESPACE, labels={"monoq.dev/scheduling": "enabled"}), device_class(),
        claim_template("one", ns=NAMESPACE), priority_class("high", 1000),
        kueue("ResourceFlavor", "any"), local, [node(f"cpu-{i}", 8) for i in range(5)],
        [gpu_node(f"gpu-{i}", 4, 8) for i in range(3)]])


class Work:
    """A pod, a service, a gang or a job that is queued whole. The first object is the main one."""

    def __init__(self, dice, number, team):
        is_kueue = team == "root.q"
        kind = dice.choice(["pod", "job"] if is_kueue else KINDS)
        name, size = f"{kind}-{number}", 1 if kind == "pod" else dice.randint(2, 4)
        has_device = not is_kueue and kind != "gang" and dice.random() < 0.25
        cpu = dice.choice([1, 1, 1, 2, 4]) if kind == "pod" and not has_device else 1
        named = via("q") if is_kueue else {"monoq.dev/queue": team}
        labels = {QUEUE: team, WORK: name, **named}
        if kind in ("job", "gang"):
            labels[WHOLE] = "true"
        fields = {"ns": NAMESPACE, "labels": labels, **(from_template("one") if has_device else {}),
                  **({"priorityClassName": "high"} if dice.random() < 0.2 else {})}
        if kind != "service":
            fields["annotations"] = {RUN_FOR: str(dice.randint(3, 15))}
        if kind == "pod":
            self.objects = [pod(name, cpu, **fields)]
        elif kind == "service":
            self.objects = [deployment(name, size, **fields)]
        elif kind == "gang":
            self.objects = [job(name, size, 1, IGNORE_EVICTIONS, app=name, **fields), application(
                name, team, ns=NAMESPACE, spec={"taskGroups": [
                    {"name": "w", "minMember": size, "minResource": {"cpu": "1"}}]})]
        else:
            # Half of them count on the webhook to suspend them.
            self.objects = [job(name, size, 1, {**IGNORE_EVICTIONS, "suspend": dice.random() < 0.5},
                                own_labels={**named, "monoq.dev/gang": "true"}, **fields)]
        self.team, self.cpu, self.first_seen, self.is_over = team, cpu * size, None, False


class Actor(threading.Thread):
    writers = 1

    def __init__(self, plane, history):
        super().__init__(daemon=True)
        self.plane, self.history, self.stopping, self.sent = plane, history, threading.Event(), {}
        self.due = []

    def write(self, method, path, body):
        now, key = self.history.now(), (method, path, json.dumps(body))
        self.sent = {old: at for old, at in self.sent.items() if at > now - RETRY_SECONDS}
        if key not in self.sent:
            self.sent[key] = now
            self.due.append((method, path, body))

    def send(self, request):
        with suppress(*UNREACHABLE):
            self.plane.request(*request)

    def run(self):
        with ThreadPoolExecutor(self.writers) as pool:
            while not self.stopping.wait(0.2):
                self.act()
                list(pool.map(self.send, self.due))
                self.due.clear()

    def stop(self):
        self.stopping.set()
        self.join()


def path_of(thing):
    return f"{collection(thing)}/{thing['metadata']['name']}"


class Teams(Actor):
    """Each keeps so many CPUs' worth of work submitted. That amount changes from season to season,
    so they borrow and reclaim."""

    def __init__(self, plane, history, seed):
        super().__init__(plane, history)
        self.seed, self.dice, self.numbers = seed, random.Random(seed), itertools.count()
        self.work, self.submits = [], True

    def appetite(self, team):
        season = int(self.history.now() / SEASON_SECONDS)
        share = random.Random(f"{self.seed} {season} {team}").choice([0.2, 1, 1.3, 1.3])
        return share * QUEUES[team]["max"]["cpu"] if self.submits else 0

    def tend(self, work):
        """Returns whether it is still there."""
        main, *_ = found = [self.history.objects.get((each["kind"], each["metadata"]["name"]))
                            for each in work.objects]
        if main and work.first_seen is None:
            work.first_seen = self.history.now()
        if work.first_seen is not None:
            work.is_over |= not main or has_condition(main, "Complete") or (
                main.get("status", {}).get("phase") == "Succeeded") or (
                main["kind"] == "Deployment"
                and self.history.now() > work.first_seen + SERVICE_SECONDS)
        for wanted, there in reversed(list(zip(work.objects, found))):
            if work.is_over and there:
                self.write("DELETE", path_of(wanted), {"propagationPolicy": "Background"})
            elif not work.is_over and not there:
                self.write("POST", collection(wanted), wanted)
        return not work.is_over or any(found)

    def act(self):
        self.work = list(filter(self.tend, self.work))
        for team in TEAMS:
            if sum(each.cpu for each in self.work if each.team == team) < self.appetite(team):
                self.work.append(Work(self.dice, next(self.numbers), team))


class Kubelets(Actor):
    """A pod runs for as long as its annotation says, and takes a moment to stop."""
    writers = 8  # With one, pods ran three times as long on a loaded machine.

    def __init__(self, plane, history):
        super().__init__(plane, history)
        self.since = {}

    def set_status(self, each, **status):
        self.write("PATCH", f"{path_of(each)}/status", {"status": status, "metadata": {
            "resourceVersion": each["metadata"]["resourceVersion"]}})

    def tend(self, each, seconds):
        metadata, phase = each["metadata"], each["status"]["phase"]
        run_for = float(metadata.get("annotations", {}).get(RUN_FOR, "inf"))
        if "deletionTimestamp" in metadata:
            if phase in ("Succeeded", "Failed"):
                self.write("DELETE", path_of(each), {"gracePeriodSeconds": 0})
            elif seconds > STOP_SECONDS:
                self.set_status(each, phase="Failed")
        elif phase == "Pending":
            self.set_status(each, phase="Running", conditions=[{"type": "Ready", "status": "True"}])
        elif phase == "Running" and seconds > run_for:
            self.set_status(each, phase="Succeeded")

    def act(self):
        now = self.history.now()
        pods = {(each["metadata"]["uid"], "deletionTimestamp" in each["metadata"]): each
                for each in list(self.history.objects.values()) if each["kind"] == "Pod"
                and each["metadata"]["namespace"] == NAMESPACE and "nodeName" in each["spec"]}
        self.since = {state: self.since.get(state, now) for state in pods}
        for state, each in pods.items():
            self.tend(each, now - self.since[state])
