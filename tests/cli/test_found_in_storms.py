"""More of what `make sim` found, each cut down to its cause."""
from device_manifests import (claim_template, device_class, from_template, gpu_node, resource_claim,
                              sharing)
from harness import Case
from job_manifests import job_set, ray_cluster, ray_job, volcano_job
from kueue_manifests import K, admission_check, checks, cluster_queue, group, kueue, via
from manifests import (HOST, budget, deployment, job, node, pod, prefers, priority_class, resource,
                       restart, template)

CLASSES = [priority_class(f"p{i}", i) for i in range(3)]
WHOLE = {"monoq.dev/gang": "true"}


def approval(name, at, api="batch/v1", kind="Job"):
    owner = {"apiVersion": api, "kind": kind, "name": name, "controller": True}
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

    def test_a_running_job_queues_for_checks_once_a_pod_can_start_no_other_way(self):
        work = [node("a", 1, delete_at=200), node("b", 1), node("c", 1, at=200),
                kueue("ResourceFlavor", "old"), kueue("ResourceFlavor", "new"),
                admission_check("budget"), cluster_queue("q", group(old=4)),
                cluster_queue("q", group(new=4), at=100, admissionChecksStrategy=checks(budget=[])),
                job("j", 2, own_labels=via("q"))]
        self.assertEqual(self.simulate(work, until="199s").nodes("j"), {"a": 1, "b": 1})
        for more in [], restart(150):
            report = self.simulate(work, more, approval("j", 600), until="20m")
            self.assertEqual(report.starts("j"), [0, 0, 600, 600])

    def test_a_job_that_was_admitted_with_no_pods_passes_its_checks_when_it_grows(self):
        report = self.simulate(
            node("n"), kueue("ResourceFlavor", "any"), admission_check("budget"),
            cluster_queue("q", group(any=4), admissionChecksStrategy=checks(budget=[])),
            job("j", 2, own_labels=via("q"), spec={"parallelism": 0}),
            job("j", 2, own_labels=via("q"), at=100), approval("j", 600), until="20m")
        self.assertEqual(report.starts("j"), [600, 600])

    def test_workers_grow_from_none_only_into_a_flavor_whose_checks_their_job_has_passed(self):
        def starts(pool):
            def cluster(workers, **more):
                return ray_cluster("r", template(), template(nodeSelector={"pool": pool}), workers,
                                   labels=via("q"), annotations={K + "elastic-job": "true"}, **more)
            return self.simulate(
                [[node(name, 4, {"pool": name}),
                  kueue("ResourceFlavor", name, nodeLabels={"pool": name})] for name in "ab"],
                admission_check("budget"),
                cluster_queue("q", group(a=4, b=4), admissionChecksStrategy=checks(budget=[])),
                cluster(0), approval("r", 50, "ray.io/v1", "RayCluster"), cluster(2, at=100),
                until="20m").starts("r")
        self.assertEqual(starts("a"), [50, 100, 100])
        self.assertEqual(starts("b"), [50])

    def test_victims_for_quota_do_not_use_up_what_may_be_taken_from_the_only_node(self):
        def work(into, **more):
            return [node("x", 2), node("y", 2),
                    [pod(f"{on}{i}", at=at, nodeSelector={HOST: on},
                         labels={"app": "low", **into("b")})
                     for on, at in (("x", 1), ("y", 5)) for i in range(2)],
                    pod("owner", 2, at=100, nodeSelector={HOST: "x"}, **more)]

        def named(queue):
            return {"monoq.dev/queue": "root.team." + queue}
        cohort = [kueue("ResourceFlavor", "any"),
                  [cluster_queue(name, group(any=2), cohortName="team",
                                 preemption={"reclaimWithinCohort": "Any"}) for name in "ab"]]
        conf = '''queues = ({ name = "team"; max = "cpu=4"; queues = (
            { name = "a"; guaranteed = "cpu=2"; }, { name = "b"; guaranteed = "cpu=2"; }); });'''
        for report in (
                self.simulate(cohort, work(via, labels=via("a")), until="10m"),
                self.simulate(work(named, labels=named("a")), conf=conf, until="10m"),
                self.simulate(CLASSES, budget("low", 2), conf=conf, until="10m",
                              *work(named, labels=named("b"), priorityClassName="p1"))):
            self.assertEqual((report.nodes("owner"), report.evictions()), ({"x": 1}, 2))

    def test_room_that_is_held_for_a_pod_meets_no_affinity_for_it(self):
        beside = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "zone"}]}}
        report = self.simulate(
            CLASSES, node("a", 4, {"zone": "z"}), node("b", 1, {"zone": "z"}),
            pod("low", 4, terminationGracePeriodSeconds=60),
            pod("db", 4, at=100, priorityClassName="p1", labels={"app": "db"}),
            pod("side", 1, at=100, affinity=beside), until="10m")
        self.assertGreaterEqual(report.starts("db")[0], 160)
        self.assertEqual(report.starts("side"), report.starts("db"))
