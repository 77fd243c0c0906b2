"""Pods that other schedulers bind, and what YuniKorn and Kueue leave behind."""
import json

from harness import Case
from kueue_manifests import K, cluster_queue, group, kueue, via
from manifests import (application, deployment, job, node, owned_by, pod, queue, queues,
                       restart)

A, B, Y = "root.default", "root.b", "yunikorn.apache.org/"
BASE = [node("n", 8), queues(queue("default", 4), queue("b", guaranteed=8))]
THEIRS = {"schedulerName": "other", "nodeName": "n"}
KUEUE = [node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2))]


class OtherSchedulers(Case):
    def test_their_pods_are_charged_once_bound_and_never_bound_by_monoq(self):
        report = self.simulate(BASE, pod("waits", 4, schedulerName="other"),
                               pod("theirs", 3, **THEIRS), restart(20), pod("ours", 2, at=30))
        self.assertFates(report, waits="Pending", theirs=A, ours="OverQuota")

    def test_they_are_reclaimed_even_where_no_rule_places_them(self):
        for name in (None, "root.made-up"):
            report = self.simulate(BASE, pod("theirs", 3, queue=name, **THEIRS),
                                   pod("owner", 8, queue=B, at=5))
            self.assertFates(report, theirs="Evicted", owner=B)

    def test_only_a_real_mirror_pod_is_exempt(self):
        mark, owner = {"kubernetes.io/config.mirror": "hash"}, owned_by("Node", "n")
        report = self.simulate(
            BASE, pod("mirror", annotations=mark, meta=owner, **THEIRS),
            pod("owned", meta=owner, **THEIRS), pod("marked", annotations=mark, **THEIRS),
            pod("demand", labels={"monoq.dev/demand": "true"}, schedulerName="monoq-demand",
                nodeName="n"))
        self.assertEqual(report.queue(A)["allocated"]["cpu"], "3")

    def test_a_record_that_the_pod_brought_along_is_not_believed(self):
        forged = {"monoq.dev/assigned-queue": B, "monoq.dev/assignment": json.dumps(
            {"application": "x", "queue": B, "user": "bob"})}
        for restarts in ([], [restart(20)]):
            report = self.simulate(
                BASE, restarts, pod("theirs", annotations=forged, **THEIRS),
                pod("ours", annotations=forged, nodeName="n", at=5), pod("next", app_id="x", at=30))
            self.assertFates(report, theirs=A, ours=A, next=A)

    def test_their_gangs_and_placeholders_are_their_own_business(self):
        groups = json.dumps([{"name": "w", "minMember": 4, "minResource": {"cpu": "1"}}])
        member = {Y + "task-groups": groups, Y + "task-group-name": "w"}
        report = self.simulate(
            BASE, pod("first", app_id="g", annotations=member, **THEIRS),
            pod("holder", app_id="g", annotations={**member, Y + "placeholder": "true"}, **THEIRS),
            pod("ours", 2, at=5))
        self.assertFates(report, first=A, holder=A)
        self.assertEqual(report.starts("ours"), [5])

    def test_a_pod_that_no_scheduler_takes_up_gets_an_event(self):
        answered = {"conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
        report = self.simulate(BASE, pod("lost", schedulerName="other"),
                               pod("known", schedulerName="other", status=answered),
                               pod("gated", schedulerName="other", schedulingGates=[{"name": "g"}]))
        (text,) = report.events("OtherScheduler")
        self.assertRegex(text, "schedulerName is other.* schedulerName: monoq")


class YuniKorn(Case):
    def test_placeholders_are_deleted_and_never_bound(self):
        report = self.simulate(
            node("n"), pod("new", annotations={"internal." + Y + "placeholder": "true"}),
            pod("old", annotations={Y + "placeholder": "true"}, nodeName="n"),
            pod("real", annotations={Y + "placeholder": "false"}))
        self.assertFates(report, new="Deleted", old="Deleted", real=A)
        self.assertEqual(report.starts("new"), [])

    def test_absent_members_tolerate_the_taint_of_their_extended_resource(self):
        def fate(key, effect):
            tainted = node("gpu", room={"example.com/gpu": "1"},
                           spec={"taints": [{"key": key, "effect": effect}]})
            return self.simulate(node("cpu"), tainted, application("x", spec={"taskGroups": [
                {"name": "d", "minMember": 1, "minResource": {"cpu": "1"}},
                {"name": "e", "minMember": 1, "minResource": {"example.com/gpu": "1"},
                 "tolerations": [{"key": "other", "operator": "Exists"}]}]}),
                pod("driver", app="x", annotations={"monoq.dev/task-group": "d"})).starts("driver")
        self.assertEqual([fate("example.com/gpu", "NoSchedule"), fate("reserved", "NoSchedule"),
                          fate("example.com/gpu", "NoExecute")], [[0], [], []])


class Kueue(Case):
    GATE = {K + "admission-gated-by": "example.com/budget"}

    def gated(self, work):
        return {**work, "metadata": {**work["metadata"], "annotations": self.GATE}}

    def test_gated_work_takes_no_quota_until_the_gate_is_lifted(self):
        for make in (lambda **at: pod("w", 2, labels=via("q"), **at),
                     lambda **at: job("w", 1, 2, labels=via("q"), **at),
                     lambda **at: deployment("w", 1, 2, own_labels=via("q"), **at)):
            work = [KUEUE, self.gated(make()), pod("next", 2, labels=via("q"), at=5, run_for=10)]
            report = self.simulate(work)
            self.assertFates(report, w="WaitingForAdmission", next="Succeeded")
            self.assertIn("gated by example.com/budget", report.message("w"))
            self.assertEqual(self.simulate(work, make(at=100)).starts("w"), [100])

    def test_the_gate_is_kueues_own_while_it_admits(self):
        report = self.simulate(node("n"), self.gated(pod("w")), conf="leave_to_kueue = true;")
        self.assertFates(report, w=A)

    def test_newer_ways_to_ask_for_a_gang_are_unsupported(self):
        report = self.simulate(
            KUEUE,
            pod("slices", annotations={K + "podset-slice-required-topology-constraints": "[]"}))
        self.assertFates(report, slices="Unsupported")

    def test_the_topology_gate_gets_a_warning(self):
        report = self.simulate(KUEUE, job("w", 1, schedulingGates=[{"name": K + "topology"}]))
        self.assertIn("set replace_kueue = true", report.events("GatedByKueue")[0])


class FailurePolicies(Case):
    def test_a_jobs_pod_moves_only_if_no_earlier_rule_could_count_it(self):
        def on(action, kind="DisruptionTarget", **more):
            return {"action": action, "onPodConditions": [{"type": kind, **more}]}

        def codes(action):
            return {"action": action, "onExitCodes": {"operator": "In", "values": [42]}}
        ignore = on("Ignore")
        for moves, rules in [(1, [ignore, codes("FailJob")]), (1, [codes("Ignore"), ignore]),
                             (1, [on("FailJob", status="False"), ignore]),
                             (0, [codes("FailJob"), ignore]), (0, [codes("Count"), ignore]),
                             (0, [on("FailJob", "ConfigIssue"), ignore]),
                             (0, [on("Ignore", status="False")])]:
            with self.subTest(rules=rules):
                report = self.simulate(
                    node("a", 4), node("b", 4), pod("fixed", 2, nodeName="b"), pod("new", 4, at=10),
                    job("j", 1, annotations={"sim.monoq.dev/start-on": "a"},
                        spec={"podFailurePolicy": {"rules": rules}}),
                    conf="rebalance = { make_room = true; };")
                self.assertEqual(report.evictions(), moves)
