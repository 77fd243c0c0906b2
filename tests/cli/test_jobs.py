"""The life of a job that is queued whole: waiting, admission, its pods, and suspension."""
import json

from harness import Case
from job_manifests import (ENDING, RENDER_KIND, SERVING, after, job_set, leader_worker_set,
                           pytorch_job, ray_cluster, ray_job, spark)
from kueue_manifests import K, cluster_queue, flavor, group, kueue, preempts, via
from manifests import (budget, claim, job, node, pod, priority_class, queue, queues, resource,
                       restart, storage_class, template, times, volume)

ANY = kueue("ResourceFlavor", "any")
CLASSES = [priority_class("high", 9)]
HOLD = "monoq.dev/hold"


def quota(cpu, name="q", **spec):
    return cluster_queue(name, group(any=cpu), preemption=preempts("LowerPriority"), **spec)


def queued(name, pods, cpu=1, to="q", notes=None, spec=None, **fields):
    made = job(name, pods, cpu, own_labels=via(to), spec={"suspend": True, **(spec or {})},
               **fields)
    made["metadata"].setdefault("annotations", {}).update(notes or {})
    return made


def training(name, kind=job_set, workers=2, cpu=1, run_for=None, fields=None, **more):
    made = template(cpu, run_for=run_for, **(fields or {}))
    return kind(name, made, made, workers, **{"labels": via("q"), **more})


def restarts(*seconds):
    return [[], *([restart(at)] for at in seconds)]


class Jobs(Case):
    def made(self, report, name):
        return [p for p in report.json["pods"] if p["workload"] == name]

    def assertWaits(self, report, name, reason, words=""):
        self.assertEqual(self.made(report, name), [])
        application = report.application(name)
        self.assertEqual(application["reason"], reason)
        self.assertIn(words, application["message"])


class Waiting(Jobs):
    def test_a_sweep_makes_no_pending_pods_and_goes_in_order(self):
        sweep = [queued(f"j{i:02}", 2, run_for=10, at=i // 10) for i in range(30)]
        for more in restarts(5, 45):
            report = self.simulate(node("n"), ANY, quota(4), sweep, more)
            self.assertEqual([report.starts(f"j{i:02}") for i in range(30)],
                             [[i // 2 * 10] * 2 for i in range(30)])
            self.assertEqual([p for p in report.json["pods"] if p["created_s"] != p["bound_s"]], [])

    def test_each_of_many_like_jobs_says_why_it_waits(self):
        report = self.simulate(node("n"), ANY, quota(2), queued("runs", 2),
                               queued("a", 2, at=1, delete_at=50), queued("b", 2, at=2),
                               queued("c", 2, at=3))
        for name in "bc":
            self.assertWaits(report, name, "OverQuota", "has no room for cpu 2")
        self.assertEqual(len(report.events("OverQuota")), 3)

    def test_a_job_that_fits_passes_one_that_does_not_unless_the_queue_is_strict(self):
        for strategy, started in (("BestEffortFIFO", 20), ("StrictFIFO", 110)):
            report = self.simulate(
                node("n"), ANY, quota(4, queueingStrategy=strategy), queued("a", 3, run_for=100),
                queued("large", 4, run_for=10, at=10), queued("small", 1, run_for=5, at=20))
            self.assertEqual(report.starts("small"), [started])

    def test_it_needs_nodes_as_well_as_quota(self):
        work = [node("a", 3), node("b", 3), ANY, quota(9), queued("j", 3, 2)]
        self.assertWaits(self.simulate(work), "j", "WaitingForNodes", "there is room for 2")
        self.assertEqual(self.simulate(work, node("c", 2, at=60)).starts("j"), [60] * 3)

    def test_every_kind_waits_for_all_its_pod_sets(self):
        for kind in ENDING + SERVING:
            with self.subTest(kind):
                work = [node("n"), ANY, kueue("ResourceFlavor", "ram"),
                        cluster_queue("q", group(any=4), group("memory", ram="9Gi")),
                        queued("first", 2, run_for=100), training("j", kind, at=10)]
                self.assertWaits(self.simulate(work, conf=RENDER_KIND, until="90s"), "j",
                                 "OverQuota")
                report = self.simulate(work, conf=RENDER_KIND)
                self.assertEqual([len(report.starts("j")), report.starts("j")[0]], [3, 100])
                self.assertEqual({p["application"] for p in report.pods("j")}, {"j"})

    def test_its_priority_can_change(self):
        later = queued("b", 2, at=2, run_for=10)
        raised = queued("b", 2, at=50, run_for=10)
        raised["metadata"]["labels"][K + "priority-class"] = "first"
        report = self.simulate(
            node("n"), ANY, cluster_queue("q", group(any=2)), queued("runs", 2, run_for=100),
            resource(K + "v1beta2", "WorkloadPriorityClass", "first", value=5),
            queued("a", 2, at=1), later, raised)
        self.assertEqual([report.starts("b"), report.starts("a")], [[100] * 2, [110] * 2])

    def test_the_gang_label_queues_a_job_whole_in_any_queue(self):
        def work(label):
            made = job("j", 3, queue="a", own_labels={"monoq.dev/gang": label})
            return self.report("simulate", "-o", "json", self.write("in.yaml", node("n"), made),
                               self.write("queues.yaml", queues(queue("a", max=2))))
        self.assertWaits(work("true"), "j", "OverQuota")
        self.assertFates(work("false"), j={"root.a": 2, "OverQuota": 1})

    def test_a_job_that_is_no_longer_queued_whole_is_resumed(self):
        plain = job("j", 2, spec={"suspend": True}, at=50)
        report = self.simulate(node("n"), ANY, quota(1), queued("j", 2), plain)
        self.assertEqual(report.starts("j"), [50, 50])

    def test_a_job_that_cannot_be_read_stops_nobody_else(self):
        report = self.simulate(
            node("n"), ANY, quota(9, queueingStrategy="StrictFIFO"), queued("huge", 200000),
            training("lost", fields={"priorityClassName": "gone"}), queued("good", 1, at=5))
        self.assertWaits(report, "huge", "Unsupported", "150000")
        self.assertWaits(report, "lost", "Unsupported", "template.spec.priorityClassName")
        self.assertEqual(report.starts("good"), [5])

    def test_a_limit_range_counts_before_there_are_pods(self):
        default = resource("v1", "LimitRange", "r", spec={
            "limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]})
        report = self.simulate(node("n"), ANY, quota(3), default,
                               queued("j", 2, container={"resources": {}}))
        self.assertWaits(report, "j", "OverQuota", "needs 4")


class Admission(Jobs):
    def staged(self, name="j", **more):
        return job_set(name, template(1, run_for=2000), template(2, run_for=50), 2,
                       stage=after("leader", "Complete"), **{"labels": via("q"), **more})

    def test_room_is_kept_for_a_stage_however_late_it_comes(self):
        for more in restarts(1, 1500):
            report = self.simulate(node("n", 5), ANY, quota(99), self.staged(), more,
                                   pod("other", 2, at=10))
            self.assertEqual(report.starts("j"), [0, 2000, 2000])
            self.assertEqual(report.starts("other"), [2050])

    def test_a_restart_keeps_the_nodes_that_were_reserved(self):
        def late(name, cpu, count, at):
            return job_set(name, template(0, run_for=500), template(cpu), count, at=at,
                           stage=after("leader", "Complete"), labels=via("q"))
        for more in restarts(100):
            report = self.simulate(node("x", 4), node("y", 4), ANY, quota(99), more,
                                   late("z-large", 4, 1, 0), late("a-small", 2, 2, 1))
            self.assertEqual([report.starts("z-large"), report.starts("a-small")],
                             [[0, 500], [1, 501, 501]])

    def test_room_on_a_node_that_goes_is_reserved_anew(self):
        report = self.simulate(node("head", 1), node("old", 4, delete_at=100),
                               node("new", 4, at=50), ANY, quota(99), self.staged(),
                               pod("other", 4, at=200))
        self.assertEqual(report.starts("j"), [0, 2000, 2000])

    def test_a_set_that_has_ended_gives_its_room_back(self):
        report = self.simulate(node("n"), ANY, quota(5), self.staged(), queued("next", 1, at=5))
        self.assertEqual(report.starts("next"), [2000])

    def larger_pods(self, cpu):
        """A LimitRange that comes after the admission makes the workers larger."""
        workers = template(2, initContainers=[{"name": "side", "image": "pause",
                                               "restartPolicy": "Always"}])
        default = resource("v1", "LimitRange", "r", at=50, spec={"limits": [
            {"type": "Container", "defaultRequest": {"cpu": cpu, "memory": "1Mi"}}]})
        made = job_set("j", template(0, run_for=100), workers, 2, labels=via("q"),
                       stage=after("leader", "Complete"))
        return self.simulate(node("n"), ANY, quota(4), made, default)

    def test_pods_that_are_somewhat_larger_than_their_template_start(self):
        self.assertEqual(self.larger_pods("200m").starts("j"), [0, 100, 100])

    def test_pods_that_are_much_larger_get_no_way_round_quota(self):
        report = self.larger_pods("1")
        self.assertLessEqual(len(report.pods("j", "Running")), 1)
        self.assertEqual(report.pods("j", "Pending")[0]["reason"], "OverQuota")

    def test_growth_is_admitted_pod_by_pod(self):
        for more in restarts(30, 90):
            report = self.simulate(node("n"), ANY, quota(5), training("j", ray_cluster), more,
                                   training("j", ray_cluster, workers=9, at=60))
            self.assertFates(report, j={"root.q": 5, "OverQuota": 5})

    def test_it_keeps_its_flavor(self):
        work = [node(name, labels={"flavor": name}) for name in "ab"] + [
            flavor("a"), flavor("b"), cluster_queue("q", group(a=5, b=5)),
            queued("first", 5, run_for=100), self.staged(at=1)]
        for more in restarts(500):
            self.assertEqual(self.simulate(work, more).count("j", "node"), {"b": 3})

    def test_partial_admission_takes_what_fits_and_is_restored(self):
        sweep = queued("j", 8, notes={K + "job-min-parallelism": "2"}, spec={"completions": 99})
        for more in restarts(50, 120):
            report = self.simulate(
                node("n"), ANY, quota(8), CLASSES, queued("first", 3, run_for=90), more,
                {**sweep, "metadata": {**sweep["metadata"], "annotations": {
                    **sweep["metadata"]["annotations"], **times(at=1)}}},
                queued("urgent", 1, 8, priorityClassName="high", at=100, run_for=100))
            self.assertEqual(report.starts("j"), [1] * 5 + [230] * 8)

    def test_completions_are_cut_only_where_that_drops_no_work(self):
        notes = {K + "job-min-parallelism": "2", K + "job-completions-equal-parallelism": "true"}
        for spec in ({"completionMode": "Indexed", "completions": 99}, {}):
            report = self.simulate(node("n"), ANY, quota(4), queued("j", 8, notes=notes, spec=spec))
            self.assertWaits(report, "j", "Unsupported", "only for an Indexed Job")
        report = self.simulate(node("n"), ANY, quota(4), queued(
            "j", 8, notes=notes, spec={"completionMode": "Indexed"}, run_for=10))
        self.assertFates(report, j={"Succeeded": 4})

    def test_a_job_whose_end_is_decided_takes_no_room_while_its_last_pod_lingers(self):
        for verdict in ("FailureTarget", "SuccessCriteriaMet"):
            ending = queued("j", 4, priorityClassName="high", at=10)
            ending["status"] = {"conditions": [{"type": verdict, "status": "True"}]}
            report = self.simulate(node("n"), ANY, quota(4), CLASSES, queued("low", 4), ending)
            self.assertEqual((report.starts("low"), report.evictions()), ([0] * 4, 0))

    def test_a_record_of_another_job_admits_nothing(self):
        record = json.dumps({"version": 1, "uid": "another", "serial": 7, "stage": "Admitted"})
        report = self.simulate(node("n"), ANY, quota(1),
                               queued("j", 2, notes={"monoq.dev/admission": record}))
        self.assertWaits(report, "j", "OverQuota")

    def test_a_waiting_job_takes_no_place_among_running_applications(self):
        jobs = [job(name, 1, queue="a", own_labels={"monoq.dev/gang": "true"}, run_for=10, at=at)
                for at, name in enumerate("xyz")]
        report = self.report("simulate", "-o", "json", self.write("in.yaml", node("n"), jobs),
                             self.write("queues.yaml", queues(queue("a", maxapplications=1))))
        self.assertEqual([report.starts(name) for name in "xyz"], [[0], [10], [20]])


class Volumes(Jobs):
    NODES = [node(name, 4, labels={"kubernetes.io/hostname": name}) for name in "ab"]
    DATA = [storage_class("local"), volume("v", "local", on="b"),
            claim("data", "local", volume="v")]

    def test_it_waits_for_the_node_that_has_its_volume_and_preempts_only_there(self):
        def on(name, **fields):
            return queued("on-" + name, 1, 4, nodeSelector={"kubernetes.io/hostname": name},
                          **fields)
        work = [self.NODES, self.DATA, ANY, quota(99), CLASSES, on("b")]
        self.assertWaits(self.simulate(work, queued("j", 2, claims=["data"], at=5)), "j",
                         "WaitingForNodes", "no volume for claim data")
        report = self.simulate(work, on("a", at=1),
                               queued("j", 2, claims=["data"], priorityClassName="high", at=5))
        self.assertEqual([report.nodes("j"), report.nodes("on-a")], [{"b": 2}, {"a": 1}])
        self.assertEqual(report.evictions(), 1)

    def test_a_job_whose_claim_is_missing_holds_nothing_until_it_comes(self):
        report = self.simulate(self.NODES, ANY, quota(2), self.DATA[:2],
                               claim("data", "local", volume="v", at=100),
                               queued("j", 2, claims=["data"]), queued("other", 2, at=5, run_for=9))
        self.assertEqual([report.starts("other"), report.starts("j")], [[5, 5], [100, 100]])

    def test_an_operator_may_create_the_claim_once_the_job_is_resumed(self):
        report = self.simulate(self.NODES, ANY, quota(9),
                               training("j", fields={"claims": ["data"]}))
        self.assertEqual(len(report.pods("j")), 3)


class Suspension(Jobs):
    URGENT = queued("urgent", 1, 2, priorityClassName="high", at=60, run_for=100)

    def test_preemption_suspends_every_kind_whole_and_names_the_preemptor(self):
        for kind in (job_set, pytorch_job, ray_job, ray_cluster):
            for more in restarts(61, 100):
                report = self.simulate(node("n"), ANY, quota(4), CLASSES, training("j", kind),
                                       self.URGENT, queued("younger", 3, at=10), more)
                self.assertEqual(report.starts("j"), [0] * 3 + [190] * 3)
                self.assertIn("Suspended for Job default/urgent of queue root.q, by priority",
                              report.events("Preempted"))
                self.assertEqual(self.made(report, "younger"), [])

    def test_a_disruption_budget_protects_it(self):
        report = self.simulate(node("n"), ANY, quota(3), CLASSES, queued("j", 3), budget("j", 3),
                               self.URGENT)
        self.assertFates(report, j={"root.q": 3})

    def test_a_job_that_cannot_be_suspended_waits_as_a_gang_and_is_evicted_whole(self):
        stays = training("j", ray_job, spec={"shutdownAfterJobFinishes": False}, at=1)
        report = self.simulate(node("n"), ANY, quota(4), CLASSES, queued("first", 2, run_for=30),
                               stays, self.URGENT)
        self.assertEqual(report.starts("j"), [30] * 3 + [190] * 3)
        self.assertEqual(report.pods("j")[0]["created_s"], 1)

    def test_each_group_of_a_leader_worker_set_is_admitted_by_itself(self):
        report = self.simulate(node("n"), ANY, quota(7),
                               training("j", leader_worker_set, spec={"replicas": 3}))
        self.assertFates(report, j={"root.q": 6, "OverQuota": 3})

    def test_a_hold_stops_a_running_job_and_frees_its_quota(self):
        for more in restarts(55, 150):
            report = self.simulate(
                node("n"), ANY, quota(2), queued("j", 2), queued("other", 2, at=5, run_for=50),
                queued("j", 2, at=50, notes={HOLD: "true"}), more,
                queued("j", 2, at=200, notes={HOLD: "false"}))
            self.assertEqual(report.starts("other"), [80, 80])
            self.assertEqual(report.starts("j"), [0, 0, 200, 200])

    def test_a_hold_stops_a_job_that_cannot_be_suspended(self):
        def stays(**more):
            return training("j", ray_job, spec={"shutdownAfterJobFinishes": False}, **more)
        report = self.simulate(node("n"), ANY, quota(4), stays(),
                               stays(at=50, annotations={HOLD: "true"}))
        self.assertFates(report, j={"Evicted": 3, "WaitingForAdmission": 3})

    def test_a_hold_stops_a_leader_worker_set(self):
        report = self.simulate(node("n"), ANY, quota(4), training("j", leader_worker_set),
                               training("j", leader_worker_set, at=50, annotations={HOLD: "true"}))
        self.assertEqual(report.pods("j", "Running"), [])

    def test_a_pod_can_be_held(self):
        report = self.simulate(node("n"), pod("p", annotations={HOLD: "true"}),
                               pod("p", annotations={HOLD: "false"}, at=50))
        self.assertEqual(report.starts("p"), [50])

    def test_a_queue_that_drains_suspends_it_until_it_opens(self):
        report = self.simulate(node("n"), ANY, quota(4), queued("j", 2),
                               quota(4, stopPolicy="HoldAndDrain", at=50), quota(4, at=200))
        self.assertEqual([(p["created_s"], p["bound_s"]) for p in report.pods("j")],
                         [(0, 0)] * 2 + [(200, 200)] * 2)

    def test_after_a_suspension_its_queue_can_change(self):
        report = self.simulate(node("n"), ANY, quota(2), quota(2, "other"), CLASSES,
                               queued("j", 2), self.URGENT, queued("j", 2, to="other", at=120))
        self.assertFates(report, j={"Evicted": 2, "root.other": 2})

    def test_the_queue_of_a_running_job_does_not_change(self):
        for more in restarts(100):
            report = self.simulate(node("n"), ANY, quota(2), quota(2, "other"), queued("j", 2),
                                   queued("j", 2, to="other", at=50), more)
            self.assertFates(report, j={"root.q": 2})

    def test_a_failed_job_is_a_failed_application(self):
        failing = queued("j", 1, spec={"activeDeadlineSeconds": 10})
        self.assertEqual(self.simulate(node("n"), ANY, quota(2), failing).application("j")["phase"],
                         "Failed")

    def test_a_spark_job_is_one_application(self):
        report = self.simulate(node("n"), training("j", spark, labels={}))
        self.assertEqual(report.count("j", "application"), {"j": 3})


class Upgrade(Jobs):
    """Jobs as the first release left them."""

    def stored(self, mark, suspend, at=None, **notes):
        made = queued("j", 2, notes={"monoq.dev/suspension": mark, **notes},
                      spec={"suspend": suspend}, at=at)
        made["metadata"].update(uid="u1", generation=3)
        made["status"] = {"startTime": "2020-01-01T00:00:00Z"}
        return made

    def test_one_that_a_person_suspended_stays_held_until_it_is_released(self):
        work = [node("n"), ANY, quota(4), self.stored("resumed", True), restart(50)]
        self.assertWaits(self.simulate(work), "j", "WaitingForAdmission", HOLD)
        released = self.stored("resumed", True, at=100, **{HOLD: "false"})
        self.assertEqual(self.simulate(work, released).starts("j"), [100, 100])

    def test_one_that_monoq_suspended_is_queued(self):
        report = self.simulate(node("n"), ANY, quota(4), self.stored("preempted", True))
        self.assertEqual(report.starts("j"), [0, 0])

    def test_one_that_was_resumed_to_wait_does_so_as_a_gang_of_pending_pods(self):
        report = self.simulate(node("n"), ANY, quota(1), self.stored("resumed", False),
                               quota(2, at=100))
        self.assertEqual([(p["created_s"], p["bound_s"]) for p in report.pods("j")], [(0, 100)] * 2)
