"""Gangs, and reservations for pods that keep being overtaken."""
import json

from harness import Case
from manifests import (application, claim, gang, job, node, pod, priority_class, queue,
                       queues, resource, restart, storage_class, volume, workload)

RUNS = "root.default"


def member(app, group, cpu, **fields):
    return pod(f"{app}-{group}", cpu, app=app, annotations={"monoq.dev/task-group": group},
               **fields)


def spark(name, **when):
    return application(name, spec={"taskGroups": [
        {"name": "driver", "minMember": 1, "minResource": {"cpu": "1"}},
        {"name": "executor", "minMember": 1, "minResource": {"cpu": "2"}}]}, **when)


def yunikorn(parameters, groups=None):
    groups = groups or json.dumps([{"name": "w", "minmember": 3, "minResource": {"cpu": "1"}}])
    return job("g", 3, app_id="g", annotations={
        "yunikorn.apache.org/task-groups": groups, "yunikorn.apache.org/task-group-name": "w",
        "yunikorn.apache.org/schedulingPolicyParameters": parameters})


class Gangs(Case):
    def test_all_or_nothing_and_every_member_is_demand(self):
        report = self.simulate(node("n", 4), gang("g", 2, 4), job("g", 2, 4, app="g"))
        self.assertFates(report, g={"Unschedulable": 2})
        self.assertIn("2 pods of the gang must start together, and there is room for 1",
                      report.message("g"))
        report = self.simulate(node("n"), queues(queue("default", 7)), gang("g", 2, 4),
                               job("g", 2, 4, app="g"))
        self.assertFates(report, g={"OverQuota": 2})
        self.assertIn("the gang alone needs 8", report.message("g"))

    def test_room_is_reserved_for_members_that_do_not_exist_yet_restart_or_not(self):
        for restarts in ([], [restart(15)]):
            report = self.simulate(
                node("n", 3), spark("x"), spark("y"), restarts,
                member("x", "driver", 1, run_for=100),
                member("x", "executor", 2, run_for=80, at=20), member("y", "driver", 1, at=1),
                member("y", "executor", 2, at=10), pod("small", at=5, run_for=1))
            self.assertEqual([report.starts(name) for name in ("x-executor", "y-driver")],
                             [[20], [100]])

    def test_room_for_absent_members_is_given_up_after_900_seconds_restart_or_not(self):
        work = [node("n", 3), spark("x"), member("x", "driver", 1), restart(500), pod("p", at=5)]
        self.assertIn("the room on n is held", self.simulate(work, until="10s").message("p"))
        self.assertEqual(self.simulate(work).starts("p"), [900])

    def test_a_member_is_placed_at_its_real_size_or_told_both_sizes(self):
        work = [spark("x"), member("x", "driver", 1), member("x", "executor", "2500m", at=5)]
        report = self.simulate(node("n", 4), work)
        self.assertEqual(report.queue(RUNS)["allocated"]["cpu"], "3500m")
        self.assertIn("needs cpu 2500m, where its task group declares cpu 2",
                      self.simulate(node("n", 3), work, until="60s").message("x-executor"))

    def test_only_the_missing_member_is_sought_unless_gang_recovery_is_set(self):
        work = [node("a", 2), node("b", 1, delete_at=100), gang("g", 3), job("g", 3, app="g"),
                restart(200)]
        self.assertEqual(self.simulate(work, node("c", 1, at=300)).starts("g"), [0, 0, 0, 300])
        self.assertFates(self.simulate(work), g={"Deleted": 1, RUNS: 2, "Unschedulable": 1})
        report = self.simulate(work, conf='gang_recovery = "15m";')
        self.assertFates(report, g={"Deleted": 1, "Evicted": 2, "Unschedulable": 3})
        self.assertEqual({a["at_s"] for a in report.json["actions"] if a["verb"] == "evict"},
                         {1000})

    def test_members_do_not_count_on_the_same_volume(self):
        work = [node("a"), node("b"), storage_class("local", "kubernetes.io/no-provisioner"),
                volume("on-a", "local", on="a"), gang("g", 2),
                [[claim(f"c{i}", "local"), pod(f"g{i}", app="g", claims=[f"c{i}"])]
                 for i in range(2)]]
        report = self.simulate(work)
        self.assertFates(report, g0="Unschedulable", g1="Unschedulable")
        self.assertIn("no volume for claim", report.message("g0"))
        for host in "ab":
            report = self.simulate(work, volume("late", "local", on=host, at=50))
            self.assertEqual(report.starts("g0") + report.starts("g1"), [50, 50])
        report = self.simulate(work, claim("own", "local"), pod("p", claims=["own"], at=10))
        self.assertEqual(report.starts("p"), [10])

    def test_members_may_share_a_claim_that_is_yet_to_be_provisioned(self):
        nodes = [node(name, 1, labels={"topology.kubernetes.io/zone": "z"}) for name in "ab"]
        report = self.simulate(nodes, storage_class("files"), gang("g", 2),
                               claim("data", "files", mode="ReadWriteMany"),
                               job("g", 2, app="g", claims=["data"]))
        self.assertEqual(report.starts("g"), [0, 0])

    def test_members_that_must_be_together_find_the_zone_that_takes_them_all(self):
        together = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone", "labelSelector": {"matchLabels": {"role": "g"}}}]}}
        work = [node("a", 3, labels={"zone": "small"}), node("b", 2, labels={"zone": "large"}),
                gang("g", 4), job("g", 4, app="g", labels={"role": "g"}, affinity=together)]
        self.assertFates(self.simulate(work), g={"Unschedulable": 4})
        report = self.simulate(work, node("c", 2, labels={"zone": "large"}))
        self.assertEqual(report.nodes("g"), {"b": 2, "c": 2})

    def test_succeeded_members_count_as_present(self):
        report = self.simulate(node("n", 2), gang("g", 2),
                               job("g", 2, app="g", run_for=10, spec={"completions": 3}))
        self.assertEqual(report.starts("g"), [0, 0, 10])

    def test_members_of_mixed_sizes_are_packed_if_they_must_be(self):
        groups = [{"name": "big", "minMember": 1, "minResource": {"cpu": "4"}},
                  {"name": "small", "minMember": 2, "minResource": {"cpu": "3"}}]
        report = self.simulate(node("a", 6), node("b", 4), member("g", "big", 4),
                               application("g", spec={"taskGroups": groups}))
        self.assertEqual(report.nodes("g-big"), {"b": 1})

    def test_yunikorns_styles(self):
        timeout = "placeholderTimeoutInSeconds=60"
        report = self.simulate(node("n", 2), yunikorn(timeout))
        self.assertEqual(report.starts("g"), [60, 60])
        report = self.simulate(node("n", 2), node("late", at=90),
                               yunikorn(timeout + " gangSchedulingStyle=Hard"))
        self.assertFates(report, g={"Failed": 3, RUNS: 3})  # The Job tries again.
        report = self.simulate(node("n", 2), yunikorn("", "{oops"))
        self.assertEqual((report.starts("g"), len(report.events("InvalidTaskGroups"))), ([0, 0], 1))

    def test_a_pod_group_waits_for_its_members(self):
        label = {"scheduling.x-k8s.io/pod-group": "g"}
        work = [node("n"), resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g",
                                    spec={"minMember": 2}), pod("a", labels=label)]
        self.assertFates(self.simulate(work), a="WaitingForGang")
        self.assertEqual(self.simulate(work, pod("b", labels=label, at=9)).starts("a"), [9])

    def test_an_absurd_gang_harms_nobody(self):
        report = self.simulate(node("n"), gang("g", 10**9, 2**62), pod("p", app="g"), pod("q"))
        self.assertFates(report, p="WaitingForGang", q=RUNS)


class Starvation(Case):
    STREAM = [pod(f"small-{i}", run_for=60, at=10 * i, nodeSelector={"type": "a"})
              for i in range(150)]
    NODE = node("a", 8, labels={"type": "a"})

    def test_a_large_job_starts_in_bounded_time_while_other_work_flows(self):
        on_a = {"nodeSelector": {"type": "a"}, "run_for": 10, "at": 100}
        for large in ([gang("large", 2, 4), job("large", 2, 4, app="large", **on_a)],
                      pod("large", 8, **on_a)):
            report = self.simulate(self.NODE, node("b", 1), self.STREAM, large,
                                   pod("other", at=430))
            self.assertEqual((set(report.starts("large")), report.starts("other")), ({450}, [430]))
            self.assertFates(report, **{"small-149": "Succeeded"})

    def test_a_reservation_yields_to_higher_priority_and_to_a_daemon_set(self):
        work = [self.NODE, queues(queue("default")), self.STREAM, pod("large", 8, at=100)]
        report = self.simulate(work, priority_class("high", 9),
                               pod("urgent", 4, priorityClassName="high", at=420, run_for=5))
        self.assertEqual(report.starts("urgent"), [420])
        self.assertEqual(self.simulate(work, workload("DaemonSet", "agent", {}, at=420))
                         .starts("agent"), [420])

    def test_a_reservation_that_makes_no_progress_expires(self):
        work = [node("n", 8), job("slow", 1), pod("large", 8, at=1), job("first", 1, at=2),
                pod("second", at=400)]
        self.assertIn("1 is reserved for work", self.simulate(work, until="500s").message("second"))
        report = self.simulate(work, conf='collect_patience = "15m";')
        self.assertEqual(report.starts("second"), [901])

    def test_a_pod_that_no_node_could_take_reserves_nothing(self):
        report = self.simulate(node("a", 50), node("b", 50), queues(queue("default", 100)),
                               pod("wide", 70), pod("first", at=1), pod("narrow", 40, at=400))
        self.assertEqual(report.starts("narrow"), [400])


class LateLeader(Case):
    """Pods made in one second are ordered by name, so a later one can become the gang's first."""

    def test_the_gang_is_tried_again(self):
        counted = application("g", spec={"taskGroups": [{"name": "worker", "minMember": 2}]})
        members = pod("b", app="g"), pod("a", app="g", at=0.5)
        self.assertFates(self.simulate(node("n", 2), counted, *members),
                         a="root.default", b="root.default")
        self.assertFates(self.simulate(node("n", 1), gang("g", 2), *members),
                         a="Unschedulable", b="Unschedulable")
