"""The embedded cluster's readiness, owners, volumes and autoscaler."""
from harness import Case
from manifests import (claim, deployment, job, node, owned_by, pod, priority_class, resource,
                       stateful_set, storage_class, times, volume)

RUNS = "root.default"
STAYS = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def pool(annotations=None):
    return resource("sim.monoq.dev/v1alpha1", "NodePool", "p", spec={"max": 3, "template": {
        "metadata": {"annotations": annotations or {}},
        "status": {"allocatable": {"cpu": "2", "pods": "9"}}}})


def ready(status):
    return {"conditions": [{"type": "Ready", "status": str(status)}]}


def owned_by_pod(name):
    return {"ownerReferences": [
        {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": name, "controller": True}]}


class Deadlines(Case):
    def test_a_kubelet_fails_a_pod_at_its_deadline_and_its_job_tries_again(self):
        report = self.simulate(
            node("n", 3), pod("late", activeDeadlineSeconds=100),
            pod("prompt", activeDeadlineSeconds=100, run_for=100), pod("next", 3, at=1),
            job("retries", 1, spec={"backoffLimit": 1}, activeDeadlineSeconds=50))
        self.assertFates(report, late="Failed", prompt="Succeeded", retries={"Failed": 2})
        self.assertEqual(report.pods("late")[0]["ended_s"], 100)
        self.assertEqual([report.starts("retries"), report.starts("next")], [[0, 80], [160]])


class Readiness(Case):
    def test_a_stateful_set_waits_for_each_pod_to_be_ready(self):
        report = self.simulate(node("n"), stateful_set("db", 3, annotations=times(ready_after=120)))
        self.assertEqual(report.starts("db"), [0, 120, 240])

    def test_a_given_condition_stands_until_another_is_given(self):
        first = dict(name="db-0", nodeName="n", meta=owned_by("StatefulSet", "db"))
        report = self.simulate(node("n"), stateful_set("db", 2), pod(**first, status=ready(False)),
                               pod(**first, at=20), pod(**first, status=ready(True), at=50))
        self.assertEqual(report.starts("db"), [0, 50])

    def test_scaling_in_drops_the_pod_that_is_not_ready(self):
        pods = [pod(name, nodeName="n", meta=owned_by("ReplicaSet", "web-1"), status=ready(is_up))
                for name, is_up in (("a", False), ("b", True))]
        report = self.simulate(node("n"), pods, deployment("web", 2), deployment("web", 1, at=9))
        self.assertEqual([p["name"] for p in report.pods("web", "Running")], ["b"])

    def test_a_pod_that_has_failed_stays_so(self):
        report = self.simulate(node("n", 1), pod("p"), pod("p", status={"phase": "Failed"}, at=5),
                               pod("p", status={"phase": "Running"}, at=6), pod("next", at=9))
        self.assertFates(report, p="Failed", next=RUNS)


class Owners(Case):
    def test_a_workload_is_the_topmost_owner_in_any_order(self):
        chain = [pod("top"), pod("middle", meta=owned_by_pod("top")),
                 pod("low", meta=owned_by_pod("middle"))]
        for pods in (chain, chain[::-1]):
            self.assertFates(self.simulate(node("n"), pods), top={RUNS: 3})

    def test_a_pod_of_an_earlier_owner_of_the_same_name_is_not_counted(self):
        etl = job("etl", 1)
        etl["metadata"]["uid"] = "new"
        report = self.simulate(node("n"), etl, pod("old", meta=owned_by("Job", "etl")))
        self.assertFates(report, etl={RUNS: 2})

    def test_what_is_deleted_and_applied_at_one_instant_is_made_anew(self):
        runs = [job("etl", 1, delete_at=9), job("etl", 1, at=9)]
        for jobs in (runs, runs[::-1]):
            self.assertFates(self.simulate(node("n"), jobs), etl={"Deleted": 1, RUNS: 1})

    def test_a_lost_node_is_a_disruption_without_an_exit_code(self):
        rules = [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}},
                 {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
        report = self.simulate(node("a", delete_at=5), node("b", at=5), job("etl", 1, spec={
            "backoffLimit": 0, "podFailurePolicy": {"rules": rules}}))
        self.assertFates(report, etl={"Deleted": 1, RUNS: 1})


class Volumes(Case):
    def fate_with(self, *objects):
        return self.simulate(node("n"), pod("p", claims=["c"]), *objects).fate("p")

    def test_a_claim_is_bound_to_a_volume_that_it_matches_or_names(self):
        named = claim("c", "s")
        named["spec"]["volumeName"] = "v"
        reserved = {"claimRef": {"namespace": "default", "name": "c"}}
        for objects in ([claim("c", "s"), volume("v", "s")],
                        [claim("c", "s"), volume("v", "s", at=9)],
                        [claim("c", "s", at=9), volume("v", "s")],
                        [claim("c", "s"), volume("v", "s", spec=reserved)],
                        [named, volume("v", "s"), storage_class("s")]):
            with self.subTest(objects):
                self.assertEqual(self.fate_with(objects), {RUNS: 1})

    def test_it_is_not_bound_to_one_that_does_not_suit_or_is_taken(self):
        for objects in ([claim("c", "s", "2Gi"), volume("v", "s")],
                        [claim("c", "s", mode="ReadWriteMany"), volume("v", "s")],
                        [claim("c", "s"), volume("v", "other")],
                        [claim("first", "s"), claim("c", "s"), volume("v", "s")]):
            with self.subTest(objects):
                self.assertEqual(self.fate_with(objects), {"Unschedulable": 1})

    def test_it_takes_the_smallest_that_will_do(self):
        report = self.simulate(node("a"), node("b"), claim("c", "s"), pod("p", claims=["c"]),
                               volume("large", "s", "a", "9Gi"), volume("small", "s", "b"))
        self.assertEqual(report.nodes("p"), {"b": 1})


class Autoscaler(Case):
    def test_an_annotated_node_stays_though_it_is_empty(self):
        work = [pod("first", run_for=10), pod("second", at=2000)]
        self.assertEqual(self.simulate(pool(), work).starts("second"), [2060])
        self.assertEqual(self.simulate(pool({STAYS: "true"}), work).starts("second"), [2000])

    def test_a_pod_below_the_priority_cutoff_buys_no_node(self):
        for priority, fate in ((-10, RUNS), (-11, "Unschedulable")):
            report = self.simulate(pool(), priority_class("low", priority),
                                   pod("p", priorityClassName="low"))
            self.assertFates(report, p=fate)

    def test_nor_does_it_keep_one(self):
        report = self.simulate(pool(), priority_class("low", -11), pod("buyer", run_for=10),
                               pod("filler", priorityClassName="low"))
        self.assertFates(report, filler="Deleted")
