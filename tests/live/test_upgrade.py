"""A rolling `helm upgrade` from the last release, with work of every kind in every state.

With SAVE_FIXTURES=1 it also writes what that release has stored, for tests/cli/test_release.py.
"""
import json
import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import release
from control_plane import ControlPlane, wait_for
from guarded import as_list
from history import History
from job_manifests import job_set
from kubelet import Kubelet
from kueue_manifests import K, cluster_queue, group, kueue, preempts, via
from live import Live, condition, fate, helm
from manifests import (MONOQ, SOURCE, application, definition, deployment, gang, job, namespace,
                       node, owned_by, pod, priority_class, resource, stateful_set, template,
                       workload)
from operators import API, Operators, is_suspended, path_of
from queued_jobs import HOLD, MARK, batch_job, state
from replicas import Replicas
from rest import documents

CONF = release.FIXTURES / "monoq.conf"
Y = "yunikorn.apache.org/"
ALICE = "--as=alice", "--as-group=research"
HIGH = {"priorityClassName": "high"}
YUNIKORN_GANG = {"queue": "gangs", "app_id": "yuni", "schedulerName": "yunikorn", "annotations": {
    Y + "task-group-name": "w",
    Y + "task-groups": json.dumps([{"name": "w", "minMember": 2, "minResource": {"cpu": "1"}}])}}
POD_GROUP = {"labels": via("q", pod_group_name="grouped"),
             "annotations": {K + "pod-group-total-count": "2"}}
ON_NEW_NODES = {"nodeSelector": {"pool": "new"}}
SPARK = {"labels": {"spark-app-selector": "spark-1"}}
BEFORE = {
    "web": {"root.batch": 2}, "etl": {"root.batch": 2, "OverQuota": 1},
    "db": {"root.default": 1}, "agent": {"root.default": 1}, "cron": {"root.default": 1},
    "pinned": {"root.default": 1}, "driver": {"root.default": 1}, "executor": {"root.default": 1},
    "set": {"root.default": 2}, "done": {"root.default": 1}, "trainer": {"root.ml.train": 1},
    "red": {"root.teams.red": 1}, "mine": {"root.each": 1, "OverQuota": 1},
    "first": {"root.one": 1}, "second": {"OverQuota": 1}, "lost": {"ApplicationRejected": 1},
    "half": {"root.gangs": 2}, "yuni": {"root.gangs": 1}, "homeless": {"Unschedulable": 1},
    "stuck": {"root.tight": 1}, "spared": {"root.tight": 1}, "urgent": {"Unschedulable": 1},
    "kept": {"root.q": 2}, "winner": {"root.q": 3}, "queued": {"OverQuota": 3},
    "grouped": {"WaitingForGang": 1}}
DURING = {"meanwhile": {"root.late": 1}, "whole": {"root.late": 2}, "local": {"root.other": 2}}
AFTER = {
    **BEFORE, **DURING, "etl": {"root.batch": 3}, "mine": {"root.each": 2},
    "second": {"root.one": 1}, "lost": {"root.nowhere": 1}, "half": {"root.gangs": 4},
    "yuni": {"root.gangs": 2}, "homeless": {"root.gangs": 2}, "stuck": {},
    "urgent": {"root.tight": 1}, "queued": {"root.q": 3}, "victim": {"root.q": 3},
    "grouped": {"root.q": 2}}
# It keeps the old release from resuming the Job that it has preempted, which takes only a moment.
NO_RESUMING = [
    resource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "no-resuming", spec={
        "matchConstraints": {"resourceRules": [{
            "operations": ["UPDATE"], "apiGroups": ["batch"], "apiVersions": ["v1"],
            "resources": ["jobs"], "resourceNames": ["victim"]}]},
        "validations": [{"expression": "object.spec.suspend || !oldObject.spec.suspend"}]}),
    resource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "no-resuming",
             spec={"policyName": "no-resuming", "validationActions": ["Deny"]})]
ROUTES = [f"/api/v1/{each}" for each in (
    "summary", "queues", "nodes", "applications", "pods", "explain/pod/team/urgent",
    "explain/application/team/half", "explain/queue/root.batch", "explain/node/n",
    "explain/rebalance")] + ["/ws/v1/partitions", "/ws/v1/clusters"] + [
    f"/ws/v1/partition/default/{each}" for each in (
        "queues", "nodes", "applications/active", "placementrules", "usage/users")]
STORED = ("namespaces,nodes,priorityclasses,clusterqueues,resourceflavors,localqueues,jobsets,"
          "applications.monoq.dev,deployments,replicasets,statefulsets,daemonsets,jobs,pods")


class SlowKubelet(Kubelet):
    def tend(self, each):
        if each["metadata"]["name"] != "stuck" or "deletionTimestamp" not in each["metadata"]:
            super().tend(each)


def quota(name, cpu):
    return cluster_queue(name, group(any=cpu), preemption=preempts("LowerPriority"))


def is_demand(each):
    return "monoq.dev/demand" in each["metadata"].get("labels", {})


def user_of(each):
    return json.loads(each["metadata"]["annotations"]["monoq.dev/assignment"])["user"]


def fields(value, path):
    """The path and type of each value that is not null."""
    inner = [(f".{key}", each) for key, each in value.items()] if isinstance(value, dict) else \
        [("[]", each) for each in value] if isinstance(value, list) else []
    kind = "float" if type(value) is int else type(value).__name__
    return {f"{path}: {kind}"}.union(*(fields(each, path + key) for key, each in inner
                                       if each is not None))


def interface(replica):
    """What scripts and dashboards count on: the fields of answers, and the labels of metrics."""
    return {re.sub(r'="[^"]*"', "", series) for series in replica.metrics()}.union(
        *(fields(json.loads(replica.get(route)), route) for route in ROUTES))


def usage(replica):
    return {each["path"]: each["allocated"]
            for each in json.loads(replica.get("/api/v1/queues"))["items"]}


class Upgrade(Live):
    maxDiff = None

    def setUp(self):
        release.skip_without_history()
        with ThreadPoolExecutor() as pool:
            built = pool.submit(release.build)
            self.plane, self.ns = ControlPlane(controllers=True), "team"
            self.addCleanup(self.plane.close)
            built.result()
        self.plane.create([
            namespace(self.ns, labels={"monoq.dev/scheduling": "enabled"}), *NO_RESUMING,
            node("n", 64, {"pool": "spot"}), priority_class("high", 1000),
            definition(API["JobSet"], "JobSet")])
        self.plane.kubectl("apply", "-f", "-", text=self.run_program(release.PROGRAM, "crds",
                                                                     "--kueue"))
        self.plane.await_definitions()
        self.apply(kueue("ResourceFlavor", "any"), quota("q", 7), quota("other", 2))
        self.kubectl("create", "rolebinding", "alice", "--clusterrole=cluster-admin",
                     "--user=alice")
        self.replicas = Replicas(self.plane, {"old": release.PROGRAM, "new": MONOQ})
        self.replicas.install(release.CHART, "--set-file", f"config={CONF}", "--set=image.tag=old")
        self.addCleanup(lambda: self.assertEqual(set(self.replicas.close()), {0},
                                                 self.replicas.logs()))
        kubelet = SlowKubelet(self.plane, self.ns)
        kubelet.start()
        self.addCleanup(kubelet.stop)

    def run_program(self, *command, text=None):
        done = subprocess.run(command, input=text, capture_output=True, text=True, cwd=SOURCE)
        self.assertEqual(done.returncode, 0, done.stderr or done.stdout)
        return done.stdout

    def submit(self, *objects):
        self.kubectl(*ALICE, "apply", "-f", "-", text=as_list(objects))

    def admitted(self, thing):
        """The object as the webhook would leave it."""
        return json.loads(self.kubectl(*ALICE, "create", "--dry-run=server", "-ojson", "-f", "-",
                                       text=json.dumps(thing)))

    def job(self, name):
        return self.plane.call("GET", path_of("Job", self.ns, name))

    def await_work(self, wanted, only=False):
        def read():
            found = {name: Counter() for name in wanted}
            for each in self.pods():
                name = each["metadata"]["name"].partition("-")[0]
                if not is_demand(each) and (only or name in found):
                    found.setdefault(name, Counter())[fate(each)] += 1
            return {name: dict(fates) for name, fates in found.items()}
        self.await_value(read, wanted)

    def await_demand_pods(self, count):
        self.await_value(lambda: sum(map(is_demand, self.pods())), count)

    def await_before(self, *names):
        self.await_work({name: BEFORE[name] for name in names})

    def start_work(self):
        wait_for(lambda: Y + "user.info" in self.admitted(pod("probe"))["metadata"].get(
            "annotations", {}), "the webhook")
        self.submit(
            deployment("web", 2, queue="batch"), stateful_set("db", 1),
            workload("DaemonSet", "agent", {}, nodeSelector={"pool": "spot"}),
            resource("batch/v1", "CronJob", "cron", spec={
                "schedule": "0 0 30 2 *", "jobTemplate": {"spec": job("cron", 1)["spec"]}}),
            job_set("set", template(), template(), 1), job("idle", 1, spec={"suspend": True}),
            pod("pinned", nodeName="n"), pod("driver", **SPARK), pod("first", queue="one"),
            pod("trainer", labels={"kind": "training"}), pod("red", labels={"team": "red"}),
            [pod(f"mine-{i}", queue="each") for i in range(2)], pod("lost", queue="root.nowhere"),
            application("done"), pod("done", app="done"), application("etl", "root.batch"),
            gang("half", 4, queue="root.gangs"), [pod(f"half-{i}", app="half") for i in range(2)],
            pod("yuni-0", **YUNIKORN_GANG), pod("grouped-0", **POD_GROUP),
            application("homeless", "root.gangs", {"taskGroups": [
                {"name": "w", "minMember": 2, "minResource": {"cpu": "1"}, **ON_NEW_NODES}]}),
            pod("homeless-0", app="homeless", **ON_NEW_NODES),
            pod("spared", queue="tight", **HIGH),
            pod("stuck", queue="tight", terminationGracePeriodSeconds=3600),
            job("kept", 2, own_labels=via("q"), spec={"suspend": True}, **HIGH),
            batch_job("victim", 3), batch_job("paused", 1, suspend=True), batch_job("halted", 1))
        self.kubectl(*ALICE, "create", "job", "cron-1", "--from=cronjob/cron")
        Operators(self.plane, self.ns, ["JobSet"]).reconcile()
        self.await_before("web", "first", "done", "stuck", "spared", "kept")
        self.await_work({"victim": {"root.q": 3}, "paused": {"root.q": 1}, "halted": {"root.q": 1}})
        self.plane.call("PATCH", path_of("Pod", self.ns, "done/status"),
                        {"status": {"phase": "Succeeded"}})
        for name in "paused", "halted":
            self.kubectl(*ALICE, "patch", "job", name, "-p", '{"spec": {"suspend": true}}')
        self.await_work({"paused": {}, "halted": {}})
        driver, = self.pods("driver")
        self.submit([pod(f"etl-{i}", app="etl") for i in range(3)], pod("second", queue="one"),
                    pod("executor", meta=owned_by("Pod", "driver", driver["metadata"]["uid"]),
                        **SPARK),
                    pod("urgent", queue="tight", **HIGH),
                    job("winner", 3, own_labels=via("q"), **HIGH))
        self.await_before("winner")
        self.submit(batch_job("queued", 3, suspend=True))
        self.await_work(BEFORE, only=True)
        self.await_value(lambda: [
            self.stopping(), self.pods("urgent")[0]["status"].get("nominatedNodeName"),
            self.job("victim")["metadata"]["annotations"][MARK],
            sum(bool(condition(each, "monoq.dev/QueueAssigned")) for each in self.pods("etl"))],
            [["stuck"], "n", "preempted", 1])

    def save_fixtures(self, leader):
        self.await_demand_pods(1)
        objects = json.loads(self.plane.kubectl("get", STORED, "-A", "-ojson"))["items"]
        objects = [each for each in objects if each["metadata"].get("namespace") != "monoq"]
        for each in objects:
            each["metadata"].get("annotations", {}).pop(
                "kubectl.kubernetes.io/last-applied-configuration", None)
        (release.FIXTURES / "objects.yaml").write_text(documents(objects) + "\n")
        (release.FIXTURES / "usage.json").write_text(json.dumps(usage(leader), indent=1) + "\n")

    def upgrade(self):
        """Takes the steps of the changelog, and submits work while both releases run."""
        self.run_program(MONOQ, "validate", CONF)
        self.plane.kubectl("apply", "-f", str(SOURCE / "deploy/chart/crds"))
        self.replicas.delays_stops = True
        helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "--reset-then-reuse-values",
             "--set=image.tag=new")
        self.plane.kubectl("rollout", "status", "deployment/monoq", "--timeout=100s")
        wait_for(lambda: is_suspended(self.admitted(batch_job("probe", 1))), "the new webhook")
        self.submit(deployment("meanwhile", 1, queue="late"), batch_job("local", 2, queue="other"),
                    job("whole", 2, own_labels={"monoq.dev/queue": "late",
                                                "monoq.dev/gang": "true"}))
        self.await_work({"meanwhile": DURING["meanwhile"]})
        self.await_demand_pods(1)
        self.assertEqual(self.replicas.leader().tag, "old")
        self.replicas.delays_stops = False
        self.await_value(lambda: [each.tag for each in self.replicas.running()], ["new"] * 2)
        self.plane.kubectl("delete", "validatingadmissionpolicybinding", "no-resuming")

    def make_room(self):
        roomy = self.plane.folder / "roomy.conf"
        roomy.write_text(CONF.read_text().replace('max = "cpu=4"', 'max = "cpu=9"').replace(
            'max = "cpu=1"', 'max = "cpu=2"').replace('max_applications = 1;', "").replace(
            '{ name = "late"; }', '{ name = "late"; }, { name = "nowhere"; }'))
        helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "--reuse-values",
             "--set-file", f"config={roomy}")
        self.apply(quota("q", 20), node("m", labels={"pool": "new"}),
                   node("f", labels={"pool": "fixed"}))
        self.submit([pod(f"half-{i}", app="half") for i in (2, 3)], pod("yuni-1", **YUNIKORN_GANG),
                    pod("homeless-1", app="homeless", **ON_NEW_NODES),
                    pod("grouped-1", **POD_GROUP))
        self.plane.call("DELETE", path_of("Pod", self.ns, "stuck"), {"gracePeriodSeconds": 0})

    def test_nothing_is_evicted_no_usage_changes_and_all_waiting_work_starts(self):
        self.start_work()
        old = self.replicas.leader()
        if os.environ.get("SAVE_FIXTURES"):
            self.save_fixtures(old)
        used, promised = usage(old), interface(old)
        snapshot = self.run_program(release.PROGRAM, "snapshot", "--kubeconfig", self.plane.admin,
                                    "--webhook")
        history = History(self.plane, [path_of("Pod", self.ns)])
        self.addCleanup(history.close)

        self.upgrade()
        self.await_work(DURING)
        self.await_value(lambda: state(self.job("victim")), "Waiting")
        new = self.replicas.leader()
        del used["root"], used["root.late"], used["root.other"]
        self.await_value(lambda: {path: usage(new).get(path) for path in used}, used)
        # Only the process that has evicted a pod shows it as preempted.
        self.await_value(lambda: {each for each in promised - interface(new)
                                  if not re.search(r"\.preempt(ed|ingResource)", each)}, set())
        replayed = json.loads(self.run_program(MONOQ, "simulate", "--until=0s", "-ojson", "-",
                                               text=snapshot))
        self.assertEqual({each["path"]: each["allocated"] for each in replayed["queues"]
                          if each["path"] in used}, used)

        self.make_room()
        self.await_work(AFTER, only=True)
        self.kubectl(*ALICE, "annotate", "jobs", "paused", "halted", f"{HOLD}=false")
        self.kubectl(*ALICE, "patch", "job", "idle", "-p", '{"spec": {"suspend": false}}')
        self.await_work({"paused": {"root.q": 1}, "halted": {"root.q": 1},
                         "idle": {"root.default": 1}})
        self.await_demand_pods(0)
        self.assertFalse(is_suspended(self.plane.call("GET", path_of("JobSet", self.ns, "set"))))
        self.run_program(MONOQ, "doctor", "--kubeconfig", self.plane.admin)
        wait_for(lambda: any(change["object"]["metadata"]["name"].startswith("idle")
                             for change in history.in_order()), "the watch")
        self.assertEqual({change["object"]["metadata"]["name"] for change in history.in_order()
                          if "deletionTimestamp" in change["object"]["metadata"]
                          and not is_demand(change["object"])}, {"stuck"})
        # The JobSet's pods carry the name of its operator.
        self.assertEqual({user_of(each) for each in self.pods()
                          if not each["metadata"]["name"].startswith("set")}, {"alice"})
