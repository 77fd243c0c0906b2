"""How a gang's run ends, and how the next one under the same name begins."""
import json

from harness import Case
from kueue_manifests import K, cluster_queue, group, kueue, preempts, via
from manifests import (application, gang, job, node, owned_by, pod, priority_class, resource,
                       restart)

RUNS, Y = "root.default", "yunikorn.apache.org/"
POD_GROUP = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", spec={"minMember": 3})
IN_POD_GROUP = {"scheduling.x-k8s.io/pod-group": "g"}
ANY = kueue("ResourceFlavor", "any")
HARD = "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"


def task_groups(group="w", parameters="", **sizes):
    groups = [{"name": name, "minMember": size, "minResource": {"cpu": "1"}}
              for name, size in (sizes or {"w": 3}).items()]
    return {Y + "task-groups": json.dumps(groups), Y + "task-group-name": group,
            Y + "schedulingPolicyParameters": parameters}


WAYS = {
    "Application": ([gang("g", 3)], {"app": "g"}),
    "PodGroup": ([POD_GROUP], {"labels": IN_POD_GROUP}),
    "YuniKorn": ([], {"app_id": "g", "annotations": task_groups()}),
    "Kueue": ([], {"labels": {K + "pod-group-name": "g"},
                   "annotations": {K + "pod-group-total-count": "3"}}),
}


def bare(name, at, **fields):
    return [pod(f"{name}-{i}", at=at + i, **fields) for i in range(3)]


def starts(report, prefix):
    return [p["bound_s"] for p in report.json["pods"] if p["name"].startswith(prefix)]


class Reruns(Case):
    # It takes one of the three CPUs as soon as the first run ends, and has it until 600 s.
    BUSY = [node("n", 3), priority_class("first", 9, preemptionPolicy="Never"),
            pod("other", at=50, run_for=500, priorityClassName="first")]

    def test_every_kind_of_gang_starts_whole_again(self):
        for way, (objects, fields) in WAYS.items():
            for name, runs in {
                    "jobs": [job("one", 3, run_for=100, **fields), job("two", 3, at=110, **fields)],
                    "queued": [job("one", 3, run_for=100, **fields),
                               job("two", 3, at=60, **fields)],
                    "pods": [[pod(f"one-{i}", run_for=100, **fields) for i in range(3)],
                             bare("two", 110, **fields)]}.items():
                for restarts in ([], [restart(120)]):
                    with self.subTest(way=way, runs=name, restarts=restarts):
                        report = self.simulate(self.BUSY, objects, runs, restarts)
                        self.assertEqual(starts(report, "two"), [600] * 3)

    def test_a_driver_waits_for_room_for_its_executors_again(self):
        def spark(name, **fields):
            return pod(name, app_id="g", annotations=task_groups("d", d=1, e=2), **fields)
        report = self.simulate(self.BUSY, spark("one", run_for=100), spark("two", at=110))
        self.assertEqual(report.starts("two"), [600])

    def test_the_last_pods_of_a_run_still_count_those_that_succeeded(self):
        for way, (objects, fields) in WAYS.items():
            with self.subTest(way):
                report = self.simulate(node("n", 3), objects,
                                       job("w", 3, run_for=10, spec={"completions": 4}, **fields))
                self.assertEqual(report.starts("w"), [0, 0, 0, 10])
                report = self.simulate(node("n", 3), objects,
                                       [pod(f"w{i}", run_for=10, **fields) for i in range(4)])
                self.assertEqual(starts(report, "w"), [0, 0, 0, 10])
                report = self.simulate(
                    node("n", 3), objects, [pod(f"w{i}", run_for=10, **fields) for i in range(2)],
                    pod("lost", **fields), pod("lost", at=5, status={"phase": "Failed"}, **fields),
                    pod("replacement", at=20, **fields))
                self.assertEqual(report.starts("replacement"), [20])

    def test_a_second_run_has_its_timeout(self):
        fields = {"app_id": "g", "annotations": task_groups(parameters=HARD)}
        report = self.simulate(self.BUSY, job("one", 3, run_for=100, **fields),
                               pod("two", at=110, **fields))
        self.assertFates(report, two="Failed")


class HardGangs(Case):
    FIELDS = {"app_id": "g", "annotations": task_groups(parameters=HARD)}

    def test_all_its_pods_fail_at_once_and_it_can_be_submitted_again(self):
        work = [node("n", 2), pod("a", **self.FIELDS), pod("b", at=50, **self.FIELDS)]
        self.assertFates(self.simulate(work, until="59s"), a="Unschedulable")
        report = self.simulate(work, until="61s")
        self.assertFates(report, a="Failed", b="Failed")
        self.assertEqual(report.application("g")["phase"], "Failed")
        report = self.simulate(work, pod("again", at=70, **self.FIELDS), node("m", at=100))
        self.assertEqual(report.starts("again"), [100])

    def test_a_placeholder_on_a_node_is_no_start(self):
        holder = {**self.FIELDS["annotations"], Y + "placeholder": "true"}
        report = self.simulate(node("n", 2), pod("a", **self.FIELDS),
                               pod("tg", app_id="g", annotations=holder, nodeName="n"))
        self.assertFates(report, a="Failed", tg="Deleted")

    def test_the_time_behind_a_gate_does_not_count(self):
        gate = {K + "admission-gated-by": "example.com/approval", **self.FIELDS["annotations"]}
        report = self.simulate(node("n", at=530), pod("a", app_id="g", annotations=gate),
                               pod("a", at=500, **self.FIELDS))
        self.assertEqual(report.starts("a"), [530])


class LaunchedGangs(Case):
    def launch(self, cpu, objects, **fields):
        return self.simulate(
            node("n", cpu), node("late", at=100), objects, pod("top", meta={"uid": "top"}),
            [pod(f"w{i}", at=5, meta=owned_by("Pod", "top"), **fields) for i in range(3)])

    def test_pods_that_follow_their_owner_are_still_a_gang(self):
        for way, (objects, fields) in WAYS.items():
            with self.subTest(way):
                self.assertEqual(starts(self.launch(3, objects, **fields), "w"), [100] * 3)

    def test_a_hard_one_fails_without_its_owner(self):
        self.assertFates(self.launch(3, [], **HardGangs.FIELDS), top={RUNS: 1, "Failed": 3})
        sibling = pod("wide", 9, at=9, app_id="other", meta=owned_by("Pod", "top"))
        self.assertFates(self.launch(3, sibling, **HardGangs.FIELDS), top={RUNS: 2, "Failed": 3})


class JobsWithAnId(Case):
    def test_each_job_of_an_application_is_a_gang_by_itself(self):
        for objects, fields in (([], {"app_id": "x"}), ([application("x")], {"app": "x"})):
            report = self.simulate(
                node("n"), ANY, cluster_queue("q", group(any=4)), objects,
                pod("first", labels=via("q"), run_for=100, **fields),
                job("hopeless", 5, labels=via("q"), at=1, **fields),
                job("wide", 4, labels=via("q"), at=2, **fields),
                job("small", 2, labels=via("q"), at=3, run_for=150, **fields))
            self.assertEqual([report.starts(name) for name in ("hopeless", "small", "wide")],
                             [[], [3, 3], [153] * 4])

    def test_each_has_its_own_priority_class(self):
        high = resource(K + "v1beta2", "WorkloadPriorityClass", "high", value=9)
        report = self.simulate(
            node("n", at=9), ANY, high, cluster_queue("q", group(any=1)),
            job("plain", 1, app_id="x", own_labels=via("q")),
            job("urgent", 1, app_id="x", own_labels=via("q", priority_class="high"), at=1))
        self.assertFates(report, plain="OverQuota", urgent="root.q")

    def test_one_that_names_its_node_is_evicted_since_resuming_it_would_undo_that(self):
        report = self.simulate(
            node("n"), ANY, priority_class("high", 9),
            cluster_queue("q", group(any=1), preemption=preempts("LowerPriority")),
            job("train", 1, labels=via("q"), nodeName="n", spec={"backoffLimit": 0}),
            pod("urgent", labels=via("q"), priorityClassName="high", at=10))
        self.assertFates(report, train="Evicted", urgent="root.q")

    def test_it_is_preempted_by_suspension_and_comes_back_whole(self):
        report = self.simulate(
            node("n"), ANY, priority_class("high", 9),
            cluster_queue("q", group(any=2), preemption=preempts("LowerPriority")),
            job("train", 2, labels=via("q"), app_id="x", spec={"backoffLimit": 0}),
            pod("urgent", labels=via("q"), priorityClassName="high", at=10, run_for=100))
        self.assertFates(report, train={"Evicted": 2, "root.q": 2}, urgent="Succeeded")
        self.assertEqual(len(set(report.starts("train"))), 2)


class Phases(Case):
    def phase(self, *objects):
        return self.simulate(node("n"), *objects).application("x")["phase"]

    def test_it_has_failed_if_all_its_pods_have(self):
        def failing(name, **fields):
            return [pod(name, **fields), pod(name, at=10, status={"phase": "Failed"}, **fields)]
        own = application("x")
        self.assertEqual(self.phase(failing("a", app_id="x"), failing("b", app_id="x")), "Failed")
        self.assertEqual(self.phase(own, failing("a", app="x"), pod("b", app="x")), "Running")
        self.assertEqual(self.phase(own, failing("a", app="x"), pod("b", app="x", run_for=20)),
                         "Completed")
        self.assertEqual(self.phase(own, failing("a", app="x", delete_at=50), restart(99)),
                         "Failed")
        self.assertEqual(self.phase(own, failing("a", app="x"), pod("b", app="x", at=50)),
                         "Running")
