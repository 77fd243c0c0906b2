"""One queue per application."""
from harness import Case
from manifests import (application, config_map, deployment, job, node, owned_by, pod, queue, queues,
                       resource, restart)

A, B = "root.default", "root.b"
BASE = [node("n"), queues(queue("default", 10), queue("b", 10))]
TO_B = queues(queue("default", 10), queue("b", 10), rules=[{"name": "fixed", "value": B}])
TO_A = queues(queue("default", 10), queue("b", 10), rules=[{"name": "fixed", "value": A}])


class Membership(Case):
    def test_a_pod_that_names_another_queue_is_rejected_and_told_how_to_fix_it(self):
        report = self.simulate(BASE, application("etl", A), pod("silent", app="etl"),
                               pod("short", app="etl", queue="Default"),
                               pod("stray", 10, app="etl", queue="root.xyz"))
        self.assertFates(report, silent=A, short=A, stray="QueueMismatch")
        self.assertEqual(report.message("stray"), (
            "the pod names queue root.xyz, but its application etl is in queue root.default, and "
            "an application has only one queue. Remove the pod's label monoq.dev/queue, or set it "
            "to root.default"))
        self.assertEqual(report.queue(A)["allocated"], {"cpu": "2", "pods": "2"})

    def test_correcting_a_label_lifts_the_rejection(self):
        report = self.simulate(
            BASE, application("etl", A), pod("p", app="etl", queue=B), pod("p", app="etl", at=9),
            pod("typo", queue="root.c"), pod("typo", queue=B, at=9),
            deployment("web", 1, own_labels={"queue": "root.c"}),
            deployment("web", 1, own_labels={"queue": "b"}, at=9))
        self.assertFates(report, p=A, typo=B, web=B)
        self.assertEqual([report.starts(name) for name in ("p", "typo", "web")], [[9]] * 3)

    def test_every_spelling_of_an_application(self):
        for section, key in [("labels", "yunikorn.apache.org/app-id"),
                             ("annotations", "yunikorn.apache.org/app-id"),
                             ("labels", "applicationId"), ("labels", "spark-app-selector"),
                             ("labels", "kueue.x-k8s.io/pod-group-name"),
                             ("annotations", "kueue.x-k8s.io/pod-group-name"),
                             ("labels", "scheduling.x-k8s.io/pod-group")]:
            with self.subTest(key):
                report = self.simulate(BASE, pod("first", app_id="x", queue=B),
                                       pod("second", at=1, **{section: {key: "x"}}))
                self.assertFates(report, second=B)

    def test_every_spelling_of_a_queue_and_which_wins(self):
        yunikorn = "yunikorn.apache.org/queue"
        report = self.simulate(
            BASE, pod("a", queue=B, labels={yunikorn: A}),
            pod("b", labels={yunikorn: B}, annotations={yunikorn: A}),
            pod("c", labels={"queue": A}, annotations={yunikorn: B}),
            pod("d", labels={"queue": B}),
            pod("e", labels={"kueue.x-k8s.io/queue-name": "b"}))
        self.assertFates(report, a=B, b=B, c=B, d=B, e="ApplicationRejected")
        self.assertIn("LocalQueue", report.message("e"))

    def test_the_oldest_pod_decides_with_ties_by_name_and_never_across_namespaces(self):
        report = self.simulate(BASE, pod("z", app_id="x", queue=A), pod("m", app_id="x", queue=B),
                               pod("a", app_id="x", queue=A, at=5),
                               pod("far", ns="other", app_id="x", queue=A))
        self.assertFates(report, m=B, z="QueueMismatch", a="QueueMismatch", far=A)

    def test_owners_name_the_queue_when_the_pod_does_not(self):
        report = self.simulate(BASE, deployment("web", 2, own_labels={"queue": B}),
                               job("own", 1, own_labels={"queue": B}, queue=A),
                               pod("orphan", meta=owned_by("ReplicaSet", "lost")))
        self.assertFates(report, web={B: 2}, own=A, lost=A)

    def test_a_short_name_goes_through_the_parent_rule(self):
        rules = [{"name": "provided", "parent": {"name": "fixed", "value": "labs"}}]
        report = self.simulate(
            node("n"), queues(queue("labs", parent=True, queues=[queue("a"), queue("b")]),
                              rules=rules),
            application("x", "root.labs.a"), pod("same", app="x", queue="a"),
            pod("other", app="x", queue="b"))
        self.assertFates(report, same="root.labs.a", other="QueueMismatch")

    def test_a_rule_that_overrides_the_request_says_so(self):
        report = self.simulate(node("n"), TO_B, application("x", A), pod("p", app="x", queue=A),
                               restart(5), pod("q", app="x", queue=A, at=9))
        self.assertFates(report, p=B, q=B)
        self.assertEqual(report.events("QueueOverridden"), [
            "Application x asked for queue root.default, but the placement rules put it in root.b: "
            "rule 1 (fixed) matches first"])

    def test_leniency_warns(self):
        report = self.simulate(BASE, application("x", B), pod("p", app="x", queue=A),
                               pod("lost", queue="root.xyz"), conf="strict_queues = false;")
        self.assertFates(report, p=B, lost=A)
        self.assertEqual(len(report.events("QueueIgnored") + report.events("QueueOverridden")), 2)

    def test_yunikorns_application_object(self):
        report = self.simulate(
            BASE, resource("yunikorn.apache.org/v1alpha1", "Application", "my-etl", "my-ns",
                           spec={"queue": B}), pod("p", ns="my-ns", app_id="my-ns-my-etl"))
        self.assertFates(report, p=B)

    def test_what_monoq_cannot_honour_waits(self):
        report = self.simulate(
            BASE, pod("disk", volumes=[{"name": "d", "gcePersistentDisk": {"pdName": "d"}}]),
            pod("foreign", schedulerName="other"))
        self.assertFates(report, disk="Unsupported", foreign="Pending")


class Lifetime(Case):
    def test_an_application_ends_thirty_seconds_after_its_last_pod_restart_or_not(self):
        for restarts in ([], [restart(20)], [restart(45)]):
            for at, fate in ((39, "QueueMismatch"), (41, A), (50, A)):
                with self.subTest(restarts=restarts, at=at):
                    report = self.simulate(BASE, restarts,
                                           pod("p", app_id="x", queue=B, run_for=10),
                                           pod("q", app_id="x", queue=A, at=at))
                    self.assertFates(report, q=fate)

    def test_the_queue_outlives_a_reload_and_a_restart_with_only_a_waiting_pod_left(self):
        report = self.simulate(
            node("n", 2), config_map(TO_B), pod("driver", app_id="x", delete_at=10),
            pod("executor", 4, app_id="x", at=1), config_map(TO_A, at=50), restart(100),
            node("big", at=200), pod("new", at=200))
        self.assertFates(report, executor=B, new=A)

    def test_an_objects_queue_outlives_all_its_pods(self):
        report = self.simulate(node("n"), config_map(TO_B), application("x"),
                               pod("p", app="x", delete_at=10), config_map(TO_A, at=50),
                               restart(100), pod("q", app="x", at=200))
        self.assertFates(report, q=B)

    def test_a_pod_that_came_bound_is_pinned_too(self):
        report = self.simulate(node("n"), config_map(TO_B), pod("p", nodeName="n"),
                               config_map(TO_A, at=50), restart(100))
        self.assertFates(report, p=B)

    def test_relabelling_never_moves_the_charge(self):
        report = self.simulate(
            BASE, pod("p", 3, app_id="x", queue=B),
            pod("p", 3, app_id="y", queue=A, annotations={"monoq.dev/assigned-queue": A}, at=5),
            restart(9), pod("x2", app_id="x", at=20), pod("y2", app_id="y", at=20))
        self.assertFates(report, p=B, x2=B, y2=A)
        self.assertEqual(report.queue(B)["allocated"]["cpu"], "4")

    def test_running_pods_with_different_records_are_each_charged_to_their_own(self):
        report = self.simulate(BASE, [
            pod(name, app_id="x", nodeName="n", annotations={"monoq.dev/assigned-queue": path})
            for name, path in (("z", A), ("a", B))], pod("new", app_id="x", at=5))
        self.assertFates(report, a=B, z=A, new=B)

    def test_a_running_pod_that_no_rule_places_is_charged_but_opens_no_door(self):
        report = self.simulate(BASE, pod("p", app_id="x", queue="root.xyz", nodeName="n"),
                               pod("q", app_id="x", at=5))
        self.assertFates(report, p="root.@recovery@", q="ApplicationRejected")

    def test_a_late_object_that_disagrees_says_so(self):
        report = self.simulate(BASE, pod("p", app_id="x", queue=B), application("x", A, at=5),
                               pod("q", app="x", at=9))
        self.assertFates(report, p=B, q=B)
        self.assertIn("already running in root.b", report.application("x")["message"])

    def test_deleting_an_object_leaves_running_pods_alone(self):
        report = self.simulate(BASE, application("x", B, delete_at=5), pod("p", 10, app="x"),
                               pod("q", app="x", at=1))
        self.assertFates(report, p=B, q="ApplicationNotFound")

    def test_an_idle_object_changes_queue_only_by_being_created_again(self):
        report = self.simulate(
            BASE, application("x", B, delete_at=20), pod("p", app="x", run_for=1),
            application("x", A, at=5), pod("q", app="x", run_for=1, at=10),
            application("x", A, at=21), pod("r", app="x", at=22))
        self.assertIn("immutable", report.stderr)
        self.assertEqual([report.pods(name)[0]["queue"] for name in "pqr"], [B, B, A])

    def test_phases_follow_the_pods(self):
        report = self.simulate(
            BASE, [application(name, A) for name in ("idle", "busy", "done")],
            application("lost", "root.xyz"), pod("p", app="busy"), pod("q", app="done", run_for=5))
        self.assertEqual({a["name"]: a["phase"] for a in report.json["applications"]}, {
            "idle": "Accepted", "busy": "Running", "done": "Completed", "lost": "Rejected"})

    def test_records_of_the_first_release_are_read(self):
        record = ('{"application":"old","queue":"root.b","requestedQueue":"root.asked",'
                  '"user":"u1","groups":["g"]}')
        report = self.simulate(
            BASE, pod("p", nodeName="n", annotations={"monoq.dev/assigned-queue": B,
                                                      "monoq.dev/assignment": record}),
            pod("q", app_id="old", queue="root.asked"),
            pod("w", ns="other", app_id="old", status={"conditions": [
                {"type": "monoq.dev/QueueAssigned", "status": "True", "message": record}]}),
            application("s", status={"queue": B, "startTime": "2026-01-01T00:00:00Z"}),
            pod("r", app="s"))
        self.assertFates(report, p=B, q=B, w=B, r=B)
