"""What holds for a pod or a gang holds for a job that has no pods yet."""
from job_manifests import after, job_set, leader_worker_set, ray_cluster
from kueue_manifests import group, kueue, via
from manifests import (HOST, REQUIRED, deployment, job, node, prefers, priority_class, queue,
                       queues, restart, template)
from test_autoscalers import pool
from test_jobs import ANY, CLASSES, HOLD, Jobs, queued, quota, restarts, training

PREFERS = {"affinity": prefers("pool", spot=100), "annotations": {"monoq.dev/prefer-wait": "5m"}}


class PreferWait(Jobs):
    def test_it_waits_without_pods_and_then_falls_back(self):
        work = [node("n"), ANY, quota(9), queued("j", 2, 4, **PREFERS)]
        self.assertWaits(self.simulate(work, until="100s"), "j", "WaitingForPreferred", "until")
        for more in restarts(100, 301):
            self.assertEqual(self.simulate(work, more).starts("j"), [300, 300])

    def test_it_evicts_nobody_and_buys_only_what_it_needs(self):
        report = self.simulate(
            node("n", 8), pool("spot", 5), ANY, quota(99), CLASSES, queued("low", 2, 4),
            queued("j", 2, 4, priorityClassName="high", at=10, **PREFERS))
        self.assertEqual([report.nodes("j"), report.evictions(), len(report.json["nodes"])],
                         [{"spot-1": 1, "spot-2": 1}, 0, 3])

    def test_a_wait_that_brings_no_node_spares_the_next_job_its_own(self):
        report = self.simulate(node("n"), ANY, quota(9), queued("a", 2, **PREFERS),
                               queued("b", 2, at=400, **PREFERS))
        self.assertEqual(report.starts("b"), [400, 400])

    def test_growth_has_a_wait_of_its_own(self):
        def sized(pods, at):
            return queued("j", pods, spec={"completions": 9}, at=at, **PREFERS)
        report = self.simulate(node("n"), ANY, quota(9), sized(1, 0), sized(2, 5000))
        self.assertEqual(report.starts("j"), [300, 5300])


class Templates(Jobs):
    def test_nothing_is_evicted_for_pods_that_may_not_start(self):
        for fields, reason in (({"schedulingGates": [{"name": "a.example/b"}]}, "SchedulingGated"),
                               ({"annotations": {HOLD: "true"}}, "WaitingForAdmission")):
            report = self.simulate(node("n"), ANY, quota(4), CLASSES, queued("low", 4),
                                   queued("j", 4, priorityClassName="high", at=10, **fields))
            self.assertFates(report, low={"root.q": 4}, j={reason: 4})

    def test_affinity_can_select_the_labels_that_its_pods_will_get(self):
        def placed(rule, label):
            term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {label: "j"}}}
            return self.simulate(node("a", 2), node("b", 4), ANY, quota(9),
                                 queued("j", 3, affinity={rule: {REQUIRED: [term]}}))
        for label in "job-name", "batch.kubernetes.io/job-name":
            self.assertEqual(placed("podAffinity", label).nodes("j"), {"b": 3})
            self.assertWaits(placed("podAntiAffinity", label), "j", "WaitingForNodes")

    def test_a_class_that_is_deleted_changes_nothing_for_a_job_that_runs(self):
        def running(**more):
            return queued("j", 2, priorityClassName="high", **more)
        for more in restarts(40):
            work = [node("n"), ANY, quota(2), priority_class("high", 9, delete_at=20), running(),
                    priority_class("mid", 5), queued("next", 1, priorityClassName="mid", at=60)]
            self.assertEqual(self.simulate(work, more).evictions(), 0)
            report = self.simulate(work, more, running(at=100, notes={HOLD: "true"}))
            self.assertEqual(report.starts("next"), [130])
            self.assertIn("priorityClassName", report.application("j")["message"])

    def test_autoscalers_see_the_absent_workers_of_every_group(self):
        groups = leader_worker_set("j", template(0), template(4), 2, labels=via("q"),
                                   spec={"replicas": 2, "startupPolicy": "LeaderReady"})
        self.assertFates(self.simulate(pool("p", 9), ANY, quota(99), groups), j={"root.q": 6})


class Room(Jobs):
    def test_pods_are_moved_to_make_room(self):
        small = [deployment(name, 1, own_labels=via("q"),
                            annotations={"sim.monoq.dev/start-on": name})
                 for name in "abc"]
        report = self.simulate([node(name, 4) for name in "abc"], ANY, quota(99), small,
                               queued("j", 2, 4, at=10), conf="rebalance = { make_room = true; };")
        self.assertEqual([len(report.starts("j")), len(report.events("Moved"))], [2, 2])

    def test_none_is_kept_for_ever_behind_a_first_stage_that_cannot_start(self):
        stuck = job_set("j", template(claims=["data"]), template(4), 2, labels=via("q"),
                        stage=after("leader"))
        report = self.simulate(node("n"), ANY, quota(9), stuck, queued("other", 4, at=10))
        self.assertEqual(report.starts("other"), [900] * 4)

    def test_an_elastic_job_that_has_outgrown_its_queue_starts_again(self):
        def scaled(workers, at=None):
            return ray_cluster("j", template(), template(), workers, labels=via("q"), at=at,
                               annotations={"kueue.x-k8s.io/elastic-job": "true"})
        for more in restarts(201, 250):
            report = self.simulate(
                node("n"), ANY, quota(5), CLASSES, scaled(1), scaled(20, 50), more,
                queued("urgent", 1, 4, priorityClassName="high", at=200, run_for=50))
            self.assertEqual(report.starts("j")[5:], [280] * 5)


class Queues(Jobs):
    def test_an_admitted_job_goes_on_but_does_not_grow_if_its_queue_is_held_or_removed(self):
        def work(until):
            return [node("n"), ANY, kueue("LocalQueue", "q", clusterQueue="q", delete_at=until),
                    kueue("ClusterQueue", "q", namespaceSelector={}, delete_at=until,
                          resourceGroups=[group(any=9)]),
                    job_set("j", template(run_for=100), template(), 2, labels=via("q"),
                            stage=after("leader", "Complete")),
                    training("grows", ray_cluster), training("grows", ray_cluster, 3, at=60)]
        for change in work(50), work(None) + quota(9, stopPolicy="Hold", at=50):
            for more in restarts(70):
                report = self.simulate(change, more)
                self.assertEqual([report.starts("j"), report.starts("grows")],
                                 [[0, 100, 100], [0] * 3])

    def test_jobs_that_share_an_id_are_one_running_application(self):
        jobs = [job(name, 1, queue="a", own_labels={"monoq.dev/gang": "true"}, app_id=app, at=at)
                for at, (name, app) in enumerate(zip("wxyz", "ABAB"))]
        report = self.report("simulate", "-o", "json", self.write("in.yaml", node("n"), jobs),
                             self.write("queues.yaml", queues(queue("a", maxapplications=1))))
        self.assertEqual([p["workload"] for p in report.json["pods"]], ["w", "y"])

    def test_each_job_that_shares_an_id_follows_its_own_changes_and_its_queues(self):
        def member(name, **more):
            return queued(name, 1, app_id="A", **more)
        report = self.simulate(
            node("n"), ANY, quota(2), member("a"), member("b", run_for=50), member("c", at=1),
            member("d", at=2), member("a", at=100, notes={HOLD: "true"}), member("e", at=3),
            quota(9, stopPolicy="Hold", at=200), quota(9, at=300))
        self.assertEqual([report.starts(name) for name in "cde"], [[50], [130], [300]])

    def test_a_job_that_waits_again_follows_its_local_queue(self):
        work = [node("n"), ANY, quota(2), quota(2, "other"), CLASSES, queued("j", 2),
                queued("urgent", 2, priorityClassName="high", at=60),
                kueue("LocalQueue", "q", at=200, clusterQueue="other")]
        for more in [], [restart(300)]:
            self.assertEqual(self.simulate(work, more).starts("j"), [0, 0, 200, 200])

    def test_a_backlog_of_large_jobs_keeps_no_other_job_out(self):
        backlog = [queued(f"large{i}", 50000) for i in range(3)]
        report = self.simulate(node("n"), ANY, quota(4), backlog, training("j", at=10))
        self.assertEqual(report.starts("j"), [10] * 3)
