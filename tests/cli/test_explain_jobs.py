"""Jobs that wait without pods, as `explain`, `get`, the REST API and the metrics show them."""
import json

from job_manifests import (ENDING, RENDER_KIND, SERVING, after, job_set, leader_worker_set,
                           pytorch_job, ray_job, tf_job, train_job, volcano_job)
from kueue_manifests import admission_check, cluster_queue, flavor, group, kueue, via
from manifests import deployment, job, node, pod, resource, restart, template
from rest import lines
from serving import Serving
from test_jobs import ANY, CLASSES, HOLD, queued, quota, training
from test_workloads import answer

ADVICE = "What would help"
SWEEP = [node("n1", 8), ANY, quota(4),
         [queued(f"run-{i:03}", 2, 2, at=i) for i in range(30)],
         queued("paused", 1, notes={HOLD: "true"}), queued("lost", 1, to="nowhere")]
PREEMPTED = [node("n1", 8), ANY, CLASSES, quota(3), training("low"),
             training("urgent", pytorch_job, at=100, fields={"priorityClassName": "high"})]


class Views(Serving):
    def explain(self, what, *objects, conf=None, until="1h", status=0, flags=()):
        files = ["-f", self.write("in.yaml", *objects)]
        files += ["-f", self.write("monoq.conf", conf)] if conf else []
        done = self.monoq("explain", what, "-o", "json", "--until", until, *files, *flags,
                          status=status)
        return done.stderr if status else json.loads(done.stdout)

    def assertSays(self, explanation, title, *texts):
        for text in texts:
            self.assertIn(text, "\n".join(lines(explanation, title)))


class Naming(Views):
    def test_every_kind_is_found_as_a_job_and_by_its_own_name(self):
        kinds = [*ENDING, *SERVING]
        api = self.serve(node("n1"), ANY, quota(2), conf=RENDER_KIND,
                         paths=[self.write("jobs.yaml", [training(f"j{i}", kind)
                                                         for i, kind in enumerate(kinds)])])
        rows = api.items("jobs")
        self.assertEqual(len({row["kind"] for row in rows}), len(kinds))
        for row in rows:
            found = api.explain(f"job/default/{row['name']}")
            self.assertEqual((found["kind"], found["reason"], found["place_in_line"]),
                             (row["kind"].lower(), "OverQuota", row["place_in_line"]))
            for word in (row["explain_as"], row["kind"], row["kind"].lower() + "s"):
                self.assertEqual(api.explain(f"{word}/default/{row['name']}"), found)

    def test_namesakes_are_told_apart(self):
        pods = template(), template(), 1
        world = [node("n1"), ANY, quota(0), queued("x", 1), training("x", tf_job),
                 volcano_job("x", *pods)]
        self.assertIn("job.batch/x, tfjob/x, job.batch.volcano.sh/x",
                      self.explain("job/x", world, status=1))
        for word, kind in (("job.batch", "job.batch"), ("TFJobs.kubeflow.org", "tfjob"),
                           ("vcjob", "job.batch.volcano.sh")):
            self.assertEqual(self.explain(f"{word}/x", world)["kind"], kind)
        self.assertIn("there is no rayjob x", self.explain("rayjob/x", world, status=1))
        self.assertIn("knows no kind render", self.explain("render/x", world, status=2))

    def test_a_child_that_has_its_jobs_name_does_not_hide_it(self):
        world = [node("n1"), ANY, quota(9), training("t", train_job)]
        self.assertEqual(self.explain("job/t", world)["kind"], "trainjob")
        child = self.explain("jobset/t", world)
        self.assertIn("Part of TrainJob t", child["summary"])
        self.assertSays(child, "Its job", "TrainJob default/t: admitted to root.q")

    def test_a_queue_by_the_name_of_its_cluster_queue_or_local_queue(self):
        world = [ANY, cluster_queue("team", group(any=1), cohortName="all"),
                 kueue("LocalQueue", "mine", ns="lab", clusterQueue="team")]
        self.assertEqual(self.explain("queue/team", world)["name"], "root.all.team")
        self.assertEqual(self.explain("queue/mine", world, flags=["-n", "lab"])["name"],
                         "root.all.team")
        self.assertIn("there is no queue mine", self.explain("queue/mine", world, status=1))

    def test_a_deployment_is_explained_by_its_oldest_waiting_pod(self):
        found = self.explain("deploy/web", node("n1", 5), deployment("web", 3, 2),
                             deployment("other", 1, 9))
        self.assertEqual(found["summary"], "Of its pods, 2 running, 1 waiting")
        self.assertSays(found, "Nodes", "1 node lacks cpu: n1")
        self.assertSays(found, ADVICE, "Ask for at most cpu 1")

    def test_a_cron_job_lists_its_runs(self):
        run = queued("run", 1)
        cron = resource("batch/v1", "CronJob", "nightly", spec={
            "schedule": "*/20 * * * *",
            "jobTemplate": {"metadata": {"labels": via("q")}, "spec": run["spec"]}})
        runs = lines(self.explain("cronjob/nightly", node("n1"), ANY, quota(1), cron, until="50m"),
                     "Its jobs")
        self.assertIn("waiting as OverQuota", runs[0])
        self.assertIn("admitted to root.q", runs[-1])


class Standing(Views):
    def test_the_first_sentence(self):
        other = template(schedulerName="other")
        api = self.serve(
            node("n1", 16), ANY, quota(8), quota(0, "full"),
            queued("done", 1, run_for=5), queued("held", 1, notes={HOLD: "true"}),
            queued("template", 1, annotations={HOLD: "true"}),
            queued("lost", 1, to="nowhere"), queued("gone", 1, delete_at=60), job("plain", 1),
            training("staged", stage=after("leader", "Complete")),
            job_set("foreign", other, other, 1, labels=via("q")),
            queued("remote", 1, spec={"managedBy": "kueue.x-k8s.io/multikueue"}),
            training("groups", leader_worker_set, labels=via("full")),
            training("ray", ray_job, labels=via("full"), spec={"shutdownAfterJobFinishes": False}))
        for name, start in dict(
                done="Ended: it has succeeded",
                held="Held as WaitingForAdmission: .*monoq.dev/hold",
                template="Held as WaitingForAdmission: .*template of its pod set",
                lost="Rejected as ApplicationRejected: .*nowhere", gone="Gone: it was admitted",
                plain="Not queued whole, since it names no LocalQueue",
                staged="Admitted to root.q .*: 1 running, .*; yet to come: 2 of pod set worker",
                foreign="Not queued whole, since the schedulerName",
                remote="Not queued whole, since its managedBy .*; it is suspended",
                groups="Waiting as OverQuota, with pending pods since it cannot be suspended",
                ray="Waiting as OverQuota, with pending pods .* the job alone needs 3").items():
            self.assertRegex(api.explain(f"job/default/{name}")["summary"], "^" + start)
        self.assertSays(api.explain("job/default/ray"), "Pod sets",
                        "shutdownAfterJobFinishes: true")
        self.assertSays(api.explain("job/default/staged"), "Nodes", "n1 is held for 2 of its pods")
        self.assertSays(api.explain("node/n1"), "Room", "JobSet default/staged has room held here")

    def test_a_suspension_names_the_job_that_it_was_for(self):
        api = self.serve(PREEMPTED)
        cause = "for PyTorchJob default/urgent of queue root.q, by priority"
        self.assertRegex(api.explain("job/default/low")["summary"],
                         f"^Suspended .* ago {cause}; now waiting as OverQuota")
        self.assertSays(api.explain("job/default/urgent"), "Recent decisions",
                        "JobSet default/low was suspended", "default/urgent was admitted")
        of_jobs = [(d["verb"], d["kind"], d["job"]) for d in api.items("decisions?jobs=true")
                   if "job" in d]
        self.assertEqual(of_jobs, [("admit", "PyTorchJob", "urgent"), ("suspend", "JobSet", "low"),
                                   ("admit", "JobSet", "low")])
        of_pods = api.items("decisions")
        self.assertEqual([d["verb"] for d in of_pods], ["bind"] * 3 + ["evict"] * 3 + ["bind"] * 3)
        self.assertEqual(len(api.ask("/ws/v1/events/batch")["EventRecords"]), len(of_pods))
        victim = api.explain(f"pod/default/{of_pods[3]['pod']}")
        self.assertEqual(victim["sections"][0]["lines"], [
            {"text": "PyTorchJob default/urgent is what it was evicted for.",
             "link": {"kind": "pytorchjob", "namespace": "default", "name": "urgent"}}])

    def test_each_pod_set_is_judged_against_the_nodes(self):
        worker = template(2, nodeSelector={"gpu": "yes"})
        found = self.explain("job/j", node("n1", 8), node("n2", 5, {"gpu": "yes"}), ANY, quota(99),
                             pytorch_job("j", template(1), worker, 3, labels=via("q")))
        self.assertIn("4 pods of the job must start together", found["summary"])
        self.assertIn("of pod set worker", found["summary"])
        self.assertSays(found, "Pod sets", "Pod set worker has 3 pods, with cpu 2 each")
        self.assertSays(found, "Nodes", "master (1 pod) alone:\nIn flavor any:\n2 nodes could take",
                        "1 node does not match the node selector for gpu: n1", "at most 2 of the 3")
        self.assertIn("Run it with at most 2 pods in pod set worker.",
                      lines(found, ADVICE))
        self.assertNotRegex(" ".join(lines(found)), "gang|task group")

    def test_a_later_pod_set_that_no_flavor_suits_is_named(self):
        worker = template(nodeSelector={"flavor": "b"})
        found = self.explain("job/j", node("n1", labels={"flavor": "a"}), flavor("a"),
                             cluster_queue("q", group(a=9)),
                             pytorch_job("j", template(), worker, 1, labels=via("q")))
        self.assertSays(found, "Quota", "No flavor of queue root.q suits pod set worker")

    def test_a_job_behind_others_like_it_is_explained_as_fully(self):
        first, later = (self.explain(f"job/run-{i:03}", SWEEP) for i in (1, 20))
        self.assertEqual((first["place_in_line"], later["place_in_line"]), (1, 20))
        for title in ("Quota", "Nodes", "Preemption"):
            self.assertEqual(lines(first, title), lines(later, title))
        self.assertSays(later, "Quota", "4 in use, 0 free", "Job default/run-000 holds cpu 4")
        self.assertSays(later, ADVICE, "the 19 ahead of it in line, have ended")

    def test_only_the_job_for_which_pods_stop_is_told_that_room_is_held(self):
        api = self.serve(
            node("n1", 8), ANY, CLASSES, quota(2),
            pod("old", 2, labels=via("q"), terminationGracePeriodSeconds=60),
            [queued(name, 2, at=100, priorityClassName="high") for name in "ab"], until="101s")
        first, second = (api.explain(f"job/default/{name}") for name in "ab")
        self.assertSays(first, "Preemption", "Room on n1 is held for it", "default/old is stopping")
        self.assertIn("room is held for it", first["summary"])
        self.assertEqual(second["reason"], "OverQuota")

    def test_a_job_in_its_checks_holds_quota_and_no_node(self):
        found = self.explain("job/j", node("n1"), ANY, admission_check("budget"), queued("j", 2),
                             quota(4, admissionChecks=["budget"]))
        self.assertRegex(found["summary"], "^Waiting as WaitingForAdmission: .*budget is Pending")
        self.assertEqual(lines(found, "Quota"),
                         ["Quota is held for 2 of its pods, but no node yet."])
        self.assertNotIn("place_in_line", found)

    def test_a_job_that_has_passed_its_checks_is_told_which_nodes_it_lacks(self):
        found = self.explain("job/j", node("n1", 1), ANY, admission_check("budget"), queued("j", 2),
                             answer("j", "Ready"), quota(4, admissionChecks=["budget"]))
        self.assertIn("2 pods of the job must start together, and there is room for 1",
                      found["summary"])
        self.assertSays(found, ADVICE, "Add 1 node like n1")

    def test_a_job_in_an_inactive_queue_waits_and_is_not_held(self):
        api = self.serve(node("n1"), ANY, quota(4, admissionChecks=["absent"]), queued("j", 2),
                         pod("clock", at=1000))
        self.assertRegex(api.explain("job/default/j")["summary"], "^Waiting as WaitingForAdmission")
        self.assertGreaterEqual(
            api.metrics()['monoq_queue_longest_job_wait_seconds{queue="root.q"}'], 1000)

    def test_its_application_and_its_held_pods_lead_to_the_job(self):
        held = training("j", leader_worker_set, annotations={HOLD: "true"})
        api = self.serve(SWEEP, held)
        application = api.explain("application/default/run-005")
        self.assertSays(application, "Jobs", "Job default/run-005: waiting as OverQuota")
        self.assertSays(application, "Place in line", "It is number 5 of 29")
        self.assertSays(api.explain("pod/default/j-0"), "Its job", "Set default/j: held")


class Counting(Views):
    def test_a_queue_with_only_jobs_waiting_does_not_look_idle(self):
        api = self.serve(SWEEP)
        summary = api.ask("/api/v1/summary")
        self.assertEqual((summary["pods_waiting"], summary["jobs_waiting"]), (0, 31))
        self.assertEqual(summary["jobs_admitted"], 1)
        self.assertEqual(summary["jobs_waiting_by_reason"],
                         {"OverQuota": 29, "WaitingForAdmission": 1, "ApplicationRejected": 1})
        self.assertEqual([(q["waiting"], q["jobs_waiting"]) for q in api.items("queues?q=root.q")],
                         [(0, 30)])
        self.assertRegex(self.monoq("get", "queues", "--server", api.url).stdout,
                         r"WAITING-JOBS\n(.*\n)*root\.q .* 30\n")
        queue = api.explain("queue/q")
        self.assertIn("0 waiting, and 30 waiting jobs", queue["summary"])
        self.assertSays(queue, "Waiting jobs", "29 OverQuota, such as default/run-001",
                        "Together they ask for cpu 117", "default/run-001 is number 1 in root.q")
        self.assertSays(api.explain("node/n1"), "Waiting jobs", "default/run-001 (and 28 like it)")
        application = api.ask("/ws/v1/partition/default/application/run-001")
        self.assertEqual(application["pendingResource"]["vcore"], 4000)
        self.assertNotIn("rejectedMessage", application)

    def test_the_list_follows_the_line_in_which_pods_stand_too(self):
        api = self.serve(SWEEP, CLASSES, pod("lone", 9, labels=via("q"), at=2),
                         queued("z", 5, 1, at=50, priorityClassName="high"))
        self.assertEqual([(j["name"], j["place_in_line"]) for j in api.items("jobs?limit=3")],
                         [("z", 1), ("run-001", 2), ("run-002", 4)])
        row = api.items("jobs?q=run-002")[0]
        self.assertEqual((row["pods"], row["request"]["cpu"], row["waiting_since_s"]), (2, "4", 2))
        for query, names in {"state=admitted": ["run-000"], "reason=ApplicationRejected": ["lost"],
                             "queue=root.q&reason=WaitingForAdmission": ["paused"],
                             "namespace=other": [], "offset=3&limit=1": ["run-003"]}.items():
            self.assertEqual(api.names(f"jobs?{query}"), names)
        api.ask("/api/v1/jobs?state=running", status=400)
        self.assertRegex(self.monoq("get", "jobs", "--server", api.url).stdout,
                         r"\ndefault +job.batch/z +root.q +OverQuota +1 +5 +cpu=5\n")

    def test_metrics_of_waiting_jobs(self):
        metrics = self.serve(SWEEP, pod("clock", at=1001)).metrics()
        for name, value in {
                'queue_waiting_jobs{queue="root.q",reason="OverQuota"}': 29,
                'queue_waiting_jobs{queue="root",reason="WaitingForAdmission"}': 1,
                'queue_admitted_jobs{queue="root.q"}': 1, "jobs_without_queue": 1,
                'pending_workloads{cluster_queue="q",status="inadmissible"}': 30,
                'queue_resource{queue="root.q",resource="vcore",state="pending"}': 117000,
                'job_suspensions_total{reason="Preempted"}': 0}.items():
            self.assertEqual(metrics["monoq_" + name], value, name)

    def test_the_longest_wait_skips_held_jobs_and_begins_again_at_a_suspension(self):
        api = self.serve(PREEMPTED, queued("paused", 1, notes={HOLD: "true"}), restart(50),
                         pod("clock", at=1000))
        metrics, now = api.metrics(), api.ask("/api/v1/summary")["now_s"]
        for name, value in {'queue_longest_job_wait_seconds{queue="root.q"}': now - 100,
                            "job_admissions_total": 2, "job_wait_duration_seconds_count": 2,
                            'job_wait_duration_seconds_bucket{le="0.1"}': 1,
                            'job_suspensions_total{reason="Preempted"}': 1}.items():
            self.assertEqual(metrics["monoq_" + name], value, name)
