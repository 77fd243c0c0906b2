"""More of what `make sim` found, each cut down to its cause."""
from device_manifests import (claim_template, device_class, from_template, gpu_node, resource_claim,
                              sharing)
from harness import Case
from job_manifests import job_set, ray_job, volcano_job
from kueue_manifests import K, admission_check, checks, cluster_queue, group, kueue, via
from manifests import (HOST, budget, deployment, job, node, pod, prefers, priority_class, resource,
                       restart, template)

CLASSES = [priority_class(f"p{i}", i) for i in range(3)]
WHOLE = {"monoq.dev/gang": "true"}


def approval(name, at):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "controller": True}
    return resource(K + "v1beta2", "Workload", name, at=at, meta={"ownerReferences": [owner]},
                    status={"admissionChecks": [{"name": "budget", "state": "Ready"}]})


class FoundInStorms(Case):
    def test_min_run_time_does_not_count_the_wait_for_a_check(self):
        work = [
            node("n", 4), CLASSES, kueue("ResourceFlavor", "any"), admission_check("budget"),
            cluster_queue("q", group(any=4), admissionChecksStrategy=checks(budget=[]),
                          preemption={"withinClusterQueue": "LowerPriority"}),
            job("low", 1, 4, own_labels=via("q"), at=10), approval("low", 1000),
            job("high", 1, 4, at=1010, priorityClassName="p1", own_labels=via("q"))]
        for until, evictions in ("1599s", 0), ("1601s", 1):
            report = self.simulate(work, conf='min_run_time = "10m";', until=until)
            self.assertEqual(report.evictions(), evictions)

    def test_a_surge_is_planned_only_with_quota_beside_the_whole_job(self):
        def simulate(quota):
            return self.simulate(
                node("a", 2), node("b", 2, {"zone": "b"}), budget("web", 1),
                deployment("web", 1, annotations={"sim.monoq.dev/start-on": "a"}),
                job_set("j", template(2, nodeSelector={HOST: "a"}), template(1), 1, at=400,
                        labels=WHOLE), until="500s",
                conf='rebalance = { make_room = true; };'
                     f'queues = ({{ name = "default"; max = "cpu={quota}"; }});')
        self.assertEqual(len(simulate(5).starts("j")), 2)
        self.assertEqual(simulate(4).fate("j"), {"WaitingForNodes": 2})

    def test_no_budget_keeps_a_held_job_that_cannot_be_suspended_running(self):
        def work(**more):
            each = template(labels={"app": "j"})
            return volcano_job("j", each, each, 2, labels=WHOLE, **more)
        report = self.simulate(node("n"), budget("j", 2), work(),
                               work(at=100, annotations={"monoq.dev/hold": "true"}), until="200s")
        self.assertEqual((report.starts("j"), report.nodes("j")), ([0, 0, 0], {}))
        self.assertEqual(len(report.events("BudgetOverridden")), 2)

    def test_a_preference_that_was_waited_for_is_no_requirement_once_the_pod_runs(self):
        report = self.simulate(
            node("a", 4, {"pool": "spot"}), node("a", 4, at=600), node("b", 4),
            deployment("d", 1, affinity=prefers("pool", spot=1),
                       annotations={"monoq.dev/prefer-wait": "1m"}),
            conf="rebalance = { return_to_preferred = true; };", until="20m")
        self.assertEqual((report.nodes("d"), report.evictions()), ({"a": 1}, 0))

    def test_the_cluster_that_an_ended_ray_job_leaves_gets_no_pods_after_its_limit(self):
        work = [node("a", delete_at=150), node("b", at=1000),
                ray_job("j", template(run_for=100), template(), 1, labels={"monoq.dev/queue": "a"},
                        annotations={"monoq.dev/time-limit": "10m"},
                        spec={"shutdownAfterJobFinishes": False})]
        for more in [], restart(800):
            self.assertLess(max(self.simulate(work, more, until="20m").starts("j")), 600)

    def test_replacements_do_not_keep_a_shared_claim_that_its_victims_are_to_free(self):
        report = self.simulate(
            CLASSES, device_class(), claim_template("one"), gpu_node("n", 1), resource_claim("c"),
            deployment("d", 2, **sharing("c")),
            pod("urgent", at=60, priorityClassName="p1", **from_template("one")), until="1h")
        self.assertEqual((report.starts("urgent"), report.evictions()), ([90], 2))

    def test_an_admitted_job_whose_pod_was_lost_does_not_wait_behind_a_strict_line(self):
        report = self.simulate(
            CLASSES, kueue("ResourceFlavor", "any"), node("a", 1, delete_at=100),
            node("b", 1, at=2000), cluster_queue("q", group(any=8), queueingStrategy="StrictFIFO"),
            job("j", 1, own_labels=via("q")),
            pod("big", 4, at=50, priorityClassName="p1", labels=via("q")), until="1h")
        self.assertEqual(report.starts("j"), [0, 2000])
