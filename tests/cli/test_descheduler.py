"""The descheduler's plugins that go by a pod's age and status, and several profiles."""
import json
import time

import test_snapshot
from harness import Case
from manifests import (budget, deployment, job, node, owned_by, pod, resource, restart,
                       stateful_set, template)

DAWN = "2100-01-01T00:00:00Z"
NODES = [node("a", 8), node("b", 8)]
RESTARTS, FAILED, LIFETIME = "RemovePodsHavingTooManyRestarts", "RemoveFailedPods", "PodLifeTime"
CLUSTER = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}


def profile(plugin, evictor=None, **args):
    return {"name": plugin, "plugins": {"deschedule": {"enabled": [plugin]}},
            "pluginConfig": [{"name": plugin, "args": args},
                             {"name": "DefaultEvictor", "args": evictor or {}}]}


def policy(*profiles, **top):
    return {**CLUSTER, **top, "profiles": list(profiles)}


def containers(restarts=0, key="containerStatuses", **state):
    return {key: [{"name": "main", "restartCount": restarts, "state": state}]}


def served(name, status, labels=None, ns=None, **fields):
    """A ReplicaSet whose one pod runs on node a with this status, and may go down."""
    fields = {"annotations": {"monoq.dev/movable": "true"}, **fields}
    labels = {"app": name, **(labels or {})}
    return [resource("apps/v1", "ReplicaSet", name, ns, meta={"uid": name}, spec={
                "replicas": 1, "selector": {"matchLabels": labels},
                "template": template(0.1, labels=labels, **fields)}),
            pod(f"{name}-0", 0.1, ns, meta=owned_by("ReplicaSet", name), labels=labels,
                nodeName="a", status=status, **fields)]


def ended(name, owner="ReplicaSet", phase="Failed", status=None, **fields):
    return pod(name, meta=owned_by(owner, "gone") if owner else None, nodeName="a",
               status={"phase": phase, **(status or {})}, **fields)


def evicted(report):
    return {a["pod"].removesuffix("-0"): a["at_s"] for a in report.json["actions"]
            if a["verb"] == "evict"}


UNREADY = {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": DAWN,
                           "reason": "ContainersNotReady"}]}
CRASHING = {"reason": "CrashLoopBackOff"}


class Lifetime(Case):
    def test_replicas_are_replaced_one_at_a_time_and_again_when_those_are_old(self):
        web = deployment("web", 2, annotations={"sim.monoq.dev/ready-after": "30s"})
        report = self.simulate(NODES, web, policy(profile(LIFETIME, maxPodLifeTimeSeconds=600)),
                               until="25m")
        times = sorted(evicted(report).values())
        self.assertEqual([time // 600 for time in times], [1, 1, 2, 2])
        self.assertGreaterEqual(times[1] - times[0], 30)
        self.assertEqual(report.fate("web")["root.default"], 2)
        self.assertIn("at the end of its lifetime", report.events("Moved")[0])

    def test_a_lone_replica_that_serves_is_replaced_before_it_stops(self):
        web = deployment("web", 1, annotations={"sim.monoq.dev/ready-after": "30s"})
        old = policy(profile(LIFETIME, maxPodLifeTimeSeconds=600))
        for nodes, places in ((NODES, ["a", "b"]), (node("a", 2), ["a", "a"])):
            first, second = self.simulate(nodes, web, old, until="19m").pods("web")
            self.assertEqual([first["node"], second["node"]], places)
            self.assertEqual((second["bound_s"], second["ready_s"], first["ended_s"]),
                             (601, 631, 631))
        self.assertEqual(self.simulate(node("a", 1), web, old).evictions(), 0)

    def test_a_snapshot_keeps_a_pods_age_and_status(self):
        work = [served("old", UNREADY),
                served("ill", {**UNREADY, **containers(5, waiting=CRASHING)})]
        for _, each in work:
            each["metadata"]["creationTimestamp"] = time.strftime(
                "%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 3600))
        stored = resource("v1", "ConfigMap", "descheduler", data={"policy.yaml": json.dumps(policy(
            profile(LIFETIME, maxPodLifeTimeSeconds=7200, conditions=[{"status": "False"}]),
            profile(RESTARTS, podRestartThreshold=5, states=["CrashLoopBackOff"])))})
        times = evicted(test_snapshot.Snapshots.replay(self, NODES, work, stored))
        self.assertEqual((times["ill"], len(times)), (0, 2))
        self.assertAlmostEqual(times["old"], 3600, delta=120)

    def test_a_pod_with_nowhere_else_to_go_starts_afresh_in_place(self):
        report = self.simulate(node("a", 2), stateful_set("db", 2),
                               policy(profile(LIFETIME, maxPodLifeTimeSeconds=600)), until="19m")
        self.assertFates(report, db={"root.default": 2, "Evicted": 2})

    def test_the_guards_hold(self):
        work = [pod("bare"), job("job", 1), stateful_set("guarded", 2), budget("guarded", 2),
                deployment("marked", 2, annotations={"monoq.dev/movable": "false"}),
                deployment("cache", 2, volumes=[{"name": "v", "emptyDir": {}}])]
        report = self.simulate(NODES, work, policy(profile(LIFETIME, maxPodLifeTimeSeconds=60)),
                               until="1h")
        self.assertEqual(evicted(report), {})

    def test_every_filter(self):
        work = [served("well", {}), served("unready", UNREADY),
                served("pending", {"phase": "Pending", **containers(
                    key="initContainerStatuses", waiting={"reason": "ErrImagePull"})}),
                served("debugged", containers(key="ephemeralContainerStatuses",
                                              waiting={"reason": "ErrImagePull"})),
                served("killed", containers(terminated={"reason": "OOMKilled", "exitCode": 137})),
                ended("done", "Job", "Succeeded")]
        for args, wanted in [
                ({"states": ["Pending"], "maxPodLifeTimeSeconds": 100}, {"pending": 101}),
                ({"states": ["ErrImagePull"]}, {}),
                ({"states": ["ErrImagePull"], "includingInitContainers": True}, {"pending": 0}),
                ({"states": ["ErrImagePull"], "includingEphemeralContainers": True},
                 {"debugged": 0}),
                ({"states": ["OOMKilled", "Succeeded"]}, {"killed": 0, "done": 0}),
                ({"states": ["OOMKilled", "Succeeded"], "ownerKinds": {"include": ["Job"]}},
                 {"done": 0}),
                ({"states": ["OOMKilled", "Succeeded"], "ownerKinds": {"exclude": ["Job"]}},
                 {"killed": 0}),
                ({"exitCodes": [1, 137]}, {"killed": 0}),
                ({"exitCodes": [137], "states": ["Pending"]}, {}),
                ({"conditions": [{"type": "Ready", "status": "False", "reason": "Other"}]}, {}),
                ({"conditions": [{"reason": "ContainersNotReady",
                                  "minTimeSinceLastTransitionSeconds": 300}]}, {"unready": 300})]:
            with self.subTest(args):
                report = self.simulate(NODES, work, policy(profile(LIFETIME, **args)), until="1h")
                self.assertEqual({name: int(at) for name, at in evicted(report).items()}, wanted)

    def test_the_older_format(self):
        for params in ({"podLifeTime": {"maxPodLifeTimeSeconds": 60,
                                        "podStatusPhases": ["Running"]}},
                       {"maxPodLifeTimeSeconds": 60}):
            old = {**CLUSTER, "apiVersion": "descheduler/v1alpha1",
                   "strategies": {LIFETIME: {"enabled": True, "params": params}}}
            report = self.simulate(NODES, served("web", UNREADY), old, until="100s")
            self.assertEqual((evicted(report), report.stderr), ({"web": 61}, ""))


class Restarts(Case):
    WORK = [served("crashing", {**UNREADY, **containers(5, waiting=CRASHING)}),
            served("recovered", containers(5)), served("few", containers(4)),
            served("init", {**containers(2), **containers(3, "initContainerStatuses")})]

    def test_restarts_are_summed(self):
        for args, wanted in [({}, {"crashing", "recovered"}),
                             ({"includingInitContainers": True}, {"crashing", "recovered", "init"}),
                             ({"states": ["CrashLoopBackOff"]}, {"crashing"})]:
            report = self.simulate(NODES, self.WORK,
                                   policy(profile(RESTARTS, podRestartThreshold=5, **args)))
            self.assertEqual(set(evicted(report)), wanted)
            self.assertEqual(report.nodes("crashing"), {"b": 1})

    def test_a_policy_that_comes_later_looks_at_the_pods_that_run(self):
        later = resource("v1", "ConfigMap", "descheduler", at=100, data={
            "policy.yaml": json.dumps(policy(profile(RESTARTS, podRestartThreshold=5)))})
        self.assertEqual(evicted(self.simulate(NODES, self.WORK[0], later)), {"crashing": 100})


class Failed(Case):
    WORK = [ended("plain"), ended("of-job", "Job"), ended("bare", None),
            ended("done", phase="Succeeded"), ended("full", status={"reason": "OutOfcpu"}),
            ended("marked", annotations={"monoq.dev/movable": "false"}),
            ended("scratch", volumes=[{"name": "v", "emptyDir": {}}]),
            ended("init", status=containers(0, "initContainerStatuses",
                                            terminated={"reason": "Error", "exitCode": 3}))]

    def test_every_filter(self):
        usual = {"plain", "of-job", "full", "init"}
        for evictor, args, wanted in [
                ({}, {}, usual), ({}, {"excludeOwnerKinds": ["Job"]}, usual - {"of-job"}),
                ({"evictFailedBarePods": True, "evictLocalStoragePods": True}, {},
                 usual | {"bare", "scratch"}),
                ({}, {"reasons": ["OutOfcpu", "Error", "Failed"]}, {"full"}),
                ({}, {"exitCodes": [3], "includingInitContainers": True}, {"init"}),
                ({}, {"namespaces": {"exclude": ["default"]}}, set())]:
            with self.subTest((evictor, args)):
                report = self.simulate(NODES, self.WORK, policy(profile(FAILED, evictor, **args)))
                self.assertEqual(evicted(report), dict.fromkeys(wanted, 3600))

    def test_a_pod_of_an_exempt_queue_stays_when_it_was_the_last_of_its_application(self):
        work = [pod("p", meta=owned_by("Job", "gone")), restart(200), restart(4000),
                pod("p", at=100, meta=owned_by("Job", "gone"), status={"phase": "Failed"})]
        for exempt, wanted in ("false", {"p": 3600}), ("true", {}):
            report = self.simulate(NODES, work, policy(profile(FAILED)), conf=f"""queues = (
                {{ name = "default"; preemption = {{ exempt = {exempt}; }}; }});""")
            self.assertEqual(evicted(report), wanted)

    def test_the_limits_count_for_each_minute(self):
        report = self.simulate(NODES, [ended(f"p{i}") for i in range(5)], policy(
            profile(FAILED, minPodLifetimeSeconds=10), maxNoOfPodsToEvictPerNode=2))
        self.assertEqual(sorted(evicted(report).values()), [10, 10, 70, 70, 130])


class Profiles(Case):
    def test_each_has_its_own_pods_and_arguments(self):
        work = [served(name, UNREADY, {"tier": name}) for name in ("short", "long", "other")]
        profiles = [profile(LIFETIME, maxPodLifeTimeSeconds=seconds, states=["Running"],
                            conditions=[{"type": "Ready", "status": "False"}],
                            labelSelector={"matchLabels": {"tier": tier}})
                    for tier, seconds in (("short", 100), ("long", 1000))]
        report = self.simulate(NODES, work, policy(*profiles))
        self.assertEqual((evicted(report), report.stderr), ({"short": 101, "long": 1001}, ""))

    def test_each_has_its_own_taints_and_evictor(self):
        tainted = node("a", 8, spec={"taints": [{"key": "old", "effect": "NoSchedule"}]})
        plugin = "RemovePodsViolatingNodeTaints"
        profiles = [profile(plugin, {"labelSelector": {"matchLabels": {"app": "x"}}},
                            excludedTaints=["old"]),
                    profile(plugin, {"labelSelector": {"matchLabels": {"app": "y"}}})]
        report = self.simulate(tainted, node("b"), [served(name, {}) for name in "xyz"],
                               policy(*profiles))
        self.assertEqual(set(evicted(report)), {"y"})

    def test_each_has_its_own_thresholds(self):
        work = [node(name, 4) for name in "abcd"] + [
            deployment(app, 3, annotations={"sim.monoq.dev/start-on": f"{on},{on},{on}"})
            for app, on in (("x", "a"), ("y", "b"))]
        profiles = [profile("LowNodeUtilization", {"labelSelector": {"matchLabels": {"app": app}}},
                            thresholds={"cpu": 10}, targetThresholds={"cpu": most})
                    for app, most in (("x", 80), ("y", 50))]
        report = self.simulate(work, policy(*profiles))
        self.assertEqual((report.nodes("x"), report.nodes("y")["b"]), ({"a": 3}, 2))

    def test_what_is_wrong_or_unread_is_named(self):
        for document, status, message in [
                (policy(profile(LIFETIME)), 1, "would replace every pod"),
                (policy(profile(RESTARTS)), 1, "has no podRestartThreshold"),
                (policy(profile(FAILED, reason=["x"])), 1, "did you mean reasons?"),
                (policy(profile(LIFETIME, states=["Runing"])), 0, "did you mean Running?"),
                (policy(*[profile(FAILED)] * 33), 1, "at most 32"),
                (policy(profile(FAILED, thresholds={"cpu": 1})), 0, "args.thresholds: has no eff"),
                (policy(profile(FAILED), future={"a": 1}), 0, "future: has no effect")]:
            self.assertIn(message, self.monoq("validate", self.write("p.yaml", document),
                                              status=status).stderr)


class Summary(Case):
    def test_explain_rebalance_opens_with_one_sentence(self):
        room = [node("a", 4), node("b", 4), pod("rock", 2, nodeName="b"), pod("new", 4, at=10),
                deployment("web", 1, annotations={"sim.monoq.dev/start-on": "a"})]
        old = policy(profile(LIFETIME, maxPodLifeTimeSeconds=60))
        for work, sentence in [
                (NODES, "Nothing would move, since moves are off, and none would gain anything"),
                ([NODES, old], "Nothing would move, since no pod waits for room, and no pod has"),
                ([NODES, old, pod("p")], "Nothing would move, since a pod that "
                 "has cause to move has no controller to replace it"),
                ([node("a", 1), pod("p", 2)], "Nothing would move, since no moves would make room"),
                ([NODES, old, deployment("web", 1, at=86300, annotations={
                    "sim.monoq.dev/ready-after": "50s"})], r"Pod default/web-\S+ is moving from a "
                 "to b to start afresh at the end of a lifetime"),
                (room, r"Nothing would move, since rebalance.make_room is off; .*to make room for "
                       "default/new")]:
            summary = self.report("explain", "rebalance", "-o", "json", "-f",
                                  self.write("in.yaml", work)).json["summary"]
            self.assertRegex(summary, f"^{sentence}[^.]*\\.$")
