"""Taking over the work that Kueue, YuniKorn or Volcano had admitted or queued."""
from harness import Case
from kueue_manifests import K, cluster_queue, group, kueue, via
from manifests import config_map, node, owned_by, pod, queue, queues, restart
from takeover_manifests import (VOLCANO_GATE, gates, kueue_admission, kueue_job, kueue_pod,
                                kueue_workload, yunikorn_pod)

KUEUE = [node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2))]
REPLACE, Q = "replace_kueue = true;", "root.q"


def with_workload(made, meta=None, **spec):
    """A Job with Kueue's Workload. Its generation shows that Kueue has resumed and evicted it."""
    made["metadata"].update(uid=made["metadata"]["name"], generation=3, **(meta or {}))
    return [made, kueue_workload(made, 2, made["spec"]["template"], **spec)]


class FromKueue(Case):
    def test_gated_pods_wait_in_line_only_once_monoq_is_told(self):
        work = [KUEUE, kueue_pod("runs", node="n", run_for=100), kueue_pod("first", 2, run_for=50),
                kueue_pod("later", 2, at=10), kueue_pod("last", 2, at=20),
                kueue_pod("theirs", 0, schedulingGates=gates(K + "admission", "example.com/own"))]
        report = self.simulate(work, conf=REPLACE)
        self.assertEqual((report.starts("first"), report.starts("later")), ([100], [150]))
        self.assertFates(report, later=Q, last="OverQuota", theirs="SchedulingGated")
        self.assertEqual(report.events("GatedByKueue"), [])
        report = self.simulate(work)
        self.assertFates(report, first="SchedulingGated")
        self.assertIn("set replace_kueue = true", report.events("GatedByKueue")[0])

    def test_a_job_with_kueues_gate_in_its_template_is_still_queued_whole(self):
        for gate in ("topology", "elastic-job"):
            report = self.simulate(KUEUE, pod("busy", labels=via("q"), nodeName="n", run_for=60),
                                   kueue_job("j", 2, schedulingGates=gates(K + gate)), conf=REPLACE)
            self.assertEqual(report.starts("j"), [60, 60])
            self.assertEqual(len(report.events("Admitted")), 1)

    def test_a_job_that_kueue_suspended_queues_again_unless_it_is_deactivated(self):
        owner = {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Flow",
                                      "name": "owned", "uid": "f", "controller": True}]}
        by_hand = with_workload(kueue_job("by-hand", 2))[0]
        work = [KUEUE, with_workload(kueue_job("a-off", 2), active=False), by_hand,
                with_workload(kueue_job("evicted", 2, run_for=60)),
                with_workload(kueue_job("owned", 2), owner), restart(30)]
        report = self.simulate(work, conf=REPLACE)
        self.assertEqual((report.starts("evicted"), report.starts("owned")), ([0, 0], [60, 60]))
        self.assertIn("deactivated", report.message("a-off"))
        self.assertIn("suspended by someone else", report.message("by-hand"))
        self.assertEqual(self.simulate(work).starts("evicted"), [])

    def test_a_job_that_runs_keeps_the_flavor_that_kueue_gave_it(self):
        made, workload = with_workload(kueue_job("runs", 2, suspend=False))
        work = [node("n"), kueue("ResourceFlavor", "first"), kueue("ResourceFlavor", "second"),
                cluster_queue("q", group(first=3, second=2)), made,
                {**workload, "status": kueue_admission("second", 2)},
                [pod(f"runs-{i}", nodeName="n", meta=owned_by("Job", "runs")) for i in range(2)],
                kueue_pod("fits", 3), kueue_pod("over", at=10)]
        for more in ([], [restart(5)]):
            self.assertFates(self.simulate(work, more, conf=REPLACE), runs={Q: 2}, fits=Q,
                             over="OverQuota")

    def test_pods_that_ran_beside_kueue_move_to_their_cluster_queue(self):
        def settings(text, at=None):
            return config_map(text, ns="monoq", at=at)
        work = [KUEUE, settings("leave_to_kueue = true;"), settings(REPLACE, 60),
                pod("runs", 2, labels=via("q")), pod("plain"), pod("new", labels=via("q"), at=90)]
        self.assertFates(self.simulate(work, until="50s"), runs="root.default")
        for more in ([], [restart(30)], [restart(60)], [restart(70)]):
            report = self.simulate(work, more)
            self.assertFates(report, runs=Q, plain="root.default", new="OverQuota")
            self.assertEqual(report.evictions(), 0)

    def test_a_job_that_is_not_taken_over_is_told_what_would_help(self):
        report = self.simulate(KUEUE, with_workload(kueue_job("j", 2, schedulerName="other")),
                               conf=REPLACE)
        self.assertIn("scheduler_names in monoq.conf has other", report.events("QueuedByKueue")[0])

    def test_the_two_settings_contradict(self):
        name = self.write("monoq.conf", REPLACE + "leave_to_kueue = true;")
        self.assertIn("contradicts", self.monoq("validate", name, status=1).stderr)


class FromSchedulers(Case):
    def test_volcanos_gate_is_lifted_in_the_pods_turn(self):
        report = self.simulate(node("n", 1), pod("busy", nodeName="n", run_for=60), pod(
            "p", schedulerName="volcano", schedulingGates=gates(VOLCANO_GATE)))
        self.assertEqual(report.starts("p"), [60])

    def test_a_pod_gets_its_queue_afresh_only_when_its_scheduler_is_replaced(self):
        def settings(target, names, at=None):
            return config_map(f"""scheduler_names = [{names}];
                queues = ({{ name = "a"; }}, {{ name = "b"; }});
                placement = ({{ rule = "fixed"; value = "{target}"; }});""", ns="monoq", at=at)
        work = [node("n"), pod("theirs", schedulerName="other", nodeName="n"), pod("ours"),
                settings("a", '"monoq"'), settings("b", '"monoq"', 10),
                settings("b", '"monoq", "other"', 60), settings("a", '"monoq", "other"', 90)]
        for more in ([], [restart(30)], [restart(120)]):
            self.assertFates(self.simulate(work, more, until="50s"), theirs="root.a")
            self.assertFates(self.simulate(work, more), theirs="root.b", ours="root.a")

    def test_a_hard_gang_gets_its_whole_timeout_from_the_takeover(self):
        def old(made):
            made["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
            return made
        machine = node("n")
        machine["metadata"]["creationTimestamp"] = "2020-01-02T00:00:00Z"
        work = [machine, queues(queue("a", 2)),
                yunikorn_pod("busy", "busy", "root.a", nodeName="n", run_for=500),
                [old(yunikorn_pod(f"g{i}", "g", "root.a", gang=2)) for i in range(2)]]
        placeholder = old(yunikorn_pod("tg-g", "g", "root.a", gang=2, placeholder=True))
        self.assertEqual(self.simulate(work, placeholder).starts("g0"), [500])
        self.assertEqual(self.simulate(work).starts("g0"), [])
