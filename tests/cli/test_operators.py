"""The embedded cluster plays CronJobs and the operator of every kind of job."""
from harness import Case
from job_manifests import (ENDING, KINDS, RENDER_KIND, SERVING, after, job_set, leader_worker_set,
                           mpi_job, pytorch_job, ray_job, render, spark, train_job, volcano_job)
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (SOURCE, config_map, flatten, job, node, pod, priority_class, resource,
                       template, times)

SLOW = {"sim.monoq.dev/ready-after": "40s"}


def quota(cpu, name="q", **spec):
    """It covers memory, since the operators of Spark and Ray ask for some."""
    made = group(any=cpu)
    made["coveredResources"].append("memory")
    made["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Ti"})
    return [kueue("ResourceFlavor", "any"), cluster_queue(name, made, **spec)]


def work(kind, name="j", workers=2, **more):
    return kind(name, template(), template(), workers, **more)


def lives(report, workload, *fields):
    return sorted(tuple(each[field] for field in fields) for each in report.pods(workload))


def reference(owner):
    return {"ownerReferences": [{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]}


class Operators(Case):
    def simulate(self, *objects, **options):
        return super().simulate(node("n"), *objects, **{"conf": RENDER_KIND, **options})

    def test_every_kind_makes_its_pods(self):
        for kind in KINDS:
            with self.subTest(flatten([work(kind)])[-1]["kind"]):
                report = self.simulate(work(kind))
                self.assertEqual(report.count("j", "state"), {"Running": 3})
                self.assertEqual([each["kind"] for each in report.json["applications"]],
                                 [flatten([work(kind)])[-1]["kind"]])

    def test_a_job_that_ends_gives_its_quota_to_the_next(self):
        for kind in [*ENDING, volcano_job]:
            with self.subTest(flatten([work(kind)])[-1]["kind"]):
                report = self.simulate(
                    quota(3), work(kind, labels=via("q"), annotations=times(run_for=100)),
                    work(kind, "next", labels=via("q"), at=1))
                # Ray's cluster is deleted, and takes its grace period.
                start = 130 if kind is ray_job else 100
                self.assertEqual(lives(report, "j", "bound_s", "ended_s"), [(0, 100)] * 3)
                self.assertEqual(lives(report, "next", "bound_s"), [(start,)] * 3)
                self.assertGreaterEqual(min(lives(report, "next", "created_s")), (100,))
                self.assertEqual(report.application("j")["phase"], "Completed")

    def test_suspending_stops_every_pod_and_resuming_makes_them_anew(self):
        for kind in [*ENDING, *SERVING]:
            with self.subTest(flatten([work(kind)])[-1]["kind"]):
                report = self.simulate(
                    quota(3, preemption=preempts("LowerPriority")), priority_class("high", 9),
                    work(kind, labels=via("q")),
                    job("urgent", 1, own_labels=via("q"), priorityClassName="high", run_for=100,
                        at=50))
                self.assertEqual(lives(report, "j", "bound_s", "state"),
                                 [(0, "Evicted")] * 3 + [(180, "Running")] * 3)
                self.assertEqual(report.evictions(), 3)

    def test_later_stages_wait_for_the_earlier(self):
        slow, plain = template(annotations=SLOW), template()
        ready = {"launcherCreationPolicy": "WaitForWorkersReady"}
        for made, created in [
                (job_set("j", slow, plain, 2, stage=after("leader")), [0, 40, 40]),
                (job_set("j", template(run_for=70), plain, 2, stage=after("leader", "Complete")),
                 [0, 70, 70]),
                (job_set("j", slow, plain, 2, {"startupPolicy": {"startupPolicyOrder": "InOrder"}}),
                 [0, 40, 40]),
                (train_job("j", slow, plain, 2, stage=after("leader")), [0, 40, 40]),
                (spark("j", slow, plain, 2), [0, 40, 40]),
                (ray_job("j", plain, slow, 2, spec={"submissionMode": "K8sJobMode"}),
                 [0, 0, 0, 40]),
                (mpi_job("j", plain, slow, 2, ready), [0, 0, 40]),
                (leader_worker_set("j", slow, plain, 2, {"startupPolicy": "LeaderReady"}),
                 [0, 40, 40])]:
            with self.subTest(flatten([made])[-1]["kind"], created=created):
                self.assertEqual(lives(self.simulate(made), "j", "created_s"),
                                 [(each,) for each in created])

    def test_an_operators_pods_reach_monoq_under_any_of_its_names(self):
        bare = template(schedulerName="default-scheduler")
        report = self.simulate(job_set("j", bare, bare, 2), conf='scheduler_names = ["batch"];')
        self.assertEqual((report.nodes("j"), report.stderr), ({"n": 3}, ""))

    def test_lost_workers_are_replaced(self):
        for kind in KINDS:
            with self.subTest(flatten([work(kind)])[-1]["kind"]):
                report = self.simulate(
                    node("a", labels={"pool": "w"}, delete_at=50),
                    node("b", labels={"pool": "w"}, at=60),
                    kind("j", template(nodeSelector={"kubernetes.io/hostname": "n"}),
                         template(nodeSelector={"pool": "w"}), 2))
                self.assertEqual(report.nodes("j"), {"n": 1, "b": 2})
                # A LeaderWorkerSet makes the whole group anew.
                self.assertEqual(report.count("j", "node", "Deleted").get("n"),
                                 1 if kind is leader_worker_set else None)

    def test_a_leader_worker_set_has_groups_and_scales(self):
        def groups(count, **more):
            return leader_worker_set("j", None, template(), 2, {"replicas": count}, **more)
        report = self.simulate(groups(3), groups(2, at=10))
        self.assertEqual(sorted(each["name"] for each in report.pods("j", "Running")),
                         ["j-0", "j-0-1", "j-0-2", "j-1", "j-1-1", "j-1-2"])
        self.assertEqual(len(report.pods("j", "Deleted")), 3)

    def test_each_of_many_groups_starts_whole_after_scaling_down_and_up(self):
        def groups(count, **more):
            return leader_worker_set("j", None, template(), 2, {"replicas": count}, **more)
        report = self.simulate(groups(12), groups(2, at=10), groups(11, at=100),
                               node("m", cpu=64))
        self.assertEqual(sorted(each["name"] for each in report.pods("j", "Running")),
                         sorted(f"j-{i}{end}" for i in range(11) for end in ("", "-1", "-2")))

    def test_an_ended_job_may_keep_running_pods(self):
        def master_only(**spec):
            return pytorch_job("j", template(run_for=10), template(), 2, spec)
        for made, states in [
                (master_only(), {"Succeeded": 1, "Running": 2}),
                (master_only(runPolicy={"cleanPodPolicy": "Running"}),
                 {"Succeeded": 1, "Deleted": 2}),
                (work(ray_job, spec={"shutdownAfterJobFinishes": False},
                      annotations=times(run_for=10)), {"Running": 3}),
                (spark("j", template(run_for=10), template(), 2), {"Succeeded": 3})]:
            self.assertEqual(self.simulate(made).count("j", "state"), states)

    def test_suspending_the_wrong_ray_job_fails_it_for_good(self):
        def ray(suspend, **more):
            return work(ray_job, spec={"shutdownAfterJobFinishes": False, "suspend": suspend},
                        **more)
        self.assertEqual(self.simulate(ray(True), ray(False, at=10)).json["pods"], [])

    def test_a_deadline_counts_from_the_resume(self):
        def limited(suspend, **more):
            return job("j", 1, spec={"activeDeadlineSeconds": 60, "suspend": suspend}, **more)
        report = self.simulate(limited(False), limited(True, at=50), limited(False, at=500))
        self.assertEqual(lives(report, "j", "bound_s", "ended_s"), [(0, 50), (500, 560)])

    def test_a_dump_replays_without_duplicates(self):
        def dumped(made, owner=None):
            made["metadata"].update(uid=made["kind"] + made["metadata"]["name"],
                                    creationTimestamp="2026-01-01T00:00:00Z",
                                    **(reference(owner) if owner else {}))
            return made

        def running(name, owner, labels):
            return dumped(pod(name, nodeName="n", labels=labels), owner)
        torch, driven, sets = (dumped(work(kind, labels=via("q")))
                               for kind in (pytorch_job, spark, job_set))
        driver = running("d", driven, {"spark-role": "driver"})
        role = "jobset.sigs.k8s.io/replicatedjob-name"
        children = {name: dumped(job(f"j-{name}-0", pods, own_labels={role: name}), sets)
                    for name, pods in (("leader", 1), ("worker", 2))}
        roles = list(enumerate(["leader", "worker", "worker"]))
        for dump in [
                [torch, [running(f"p{i}", torch, {"training.kubeflow.org/replica-type": name})
                         for i, name in enumerate(["master", "worker", "worker"])]],
                [driven, driver, [running(name, driver, {"spark-role": "executor"})
                                  for name in "xy"]],
                [sets, *children.values(),
                 [running(f"p{i}", children[name], {role: name}) for i, name in roles]]]:
            for objects in (flatten(dump), flatten(dump)[::-1]):
                report = self.simulate(quota(1), objects)
                self.assertEqual(report.count("j", "state"), {"Running": 3})
                self.assertEqual(report.json["actions"], [])

    def test_volcanos_job_and_a_batch_job_may_share_a_name(self):
        report = self.simulate(work(volcano_job), job("j", 4, delete_at=10))
        self.assertEqual(report.count("j", "state"), {"Running": 3, "Deleted": 4})

    def test_job_kinds_may_come_after_the_job_or_not_at_all(self):
        made = work(render, labels=via("q"))
        self.assertFates(self.simulate(made, quota(3), config_map(RENDER_KIND), conf=None),
                         j={"root.q": 3})
        self.assertIn("describe it in job_kinds", self.simulate(made, conf=None).stderr)

    def test_an_unreadable_job_stops_nobody_else(self):
        report = self.simulate(quota(3), work(pytorch_job, "bad", "many", labels=via("q")),
                               work(pytorch_job, labels=via("q")))
        self.assertFates(report, j={"root.q": 3})
        self.assertIn("Worker.replicas", report.application("bad")["message"])

    def test_a_kind_in_the_wrong_case_is_an_error(self):
        name = self.write("in.yaml", {**work(pytorch_job), "kind": "PytorchJob"})
        self.assertIn("did you mean PyTorchJob?", self.monoq("simulate", name, status=1).stderr)

    def test_a_misspelt_annotation_in_any_template_is_an_error(self):
        misspelt = template(annotations={"sim.monoq.dev/run-fro": "1s"})
        made = pytorch_job("j", misspelt, template(), 1)
        self.assertIn("did you mean sim.monoq.dev/run-for",
                      self.monoq("simulate", self.write("in.yaml", made), status=1).stderr)


class Webhook(Case):
    def test_a_job_meets_the_local_queue_of_its_own_instant(self):
        for at in (None, 100):
            report = self.simulate(job("j", 3, at=at), node("n"), quota(2, "default", at=at))
            self.assertEqual(report.json["pods"], [])
            self.assertEqual(report.application("j")["reason"], "OverQuota")

    def test_applying_a_job_again_changes_nothing(self):
        for kind, spec in [(job_set, {}), (job_set, {"suspend": True}), (pytorch_job, {}),
                           (pytorch_job, {"runPolicy": {"backoffLimit": 3}})]:
            report = self.simulate(node("n"), quota(3), [
                work(kind, name, spec=spec, labels=via("q"), at=at + offset)
                for offset, name in enumerate(["runs", "waits"]) for at in (0, 100)])
            self.assertEqual([(each["workload"], each["state"]) for each in report.json["pods"]],
                             [("runs", "Running")] * 3)

    def test_what_starts_on_a_node_is_left_alone(self):
        report = self.simulate(node("n"), quota(1), job(
            "j", 2, own_labels=via("q"), annotations={"sim.monoq.dev/start-on": "n,n"}))
        self.assertEqual(report.nodes("j"), {"n": 2})


def cron_job(schedule, run_for=10, at=None, **spec):
    return resource("batch/v1", "CronJob", "c", at=at, spec={
        "schedule": schedule, **spec, "jobTemplate": {"spec": job("", 1, run_for=run_for)["spec"]}})


class CronJobs(Case):
    def starts(self, *objects, until):
        report = self.simulate(node("n"), *objects, until=until)
        return [each["bound_s"] for each in report.json["pods"]]

    def test_schedules(self):
        hour, day = 3600, 86400  # Time 0 is Friday, the first of January.
        for schedule, until, starts in [
                ("* * * * *", "150s", [60, 120]), ("*/20 * * * *", "1h", [1200, 2400, hour]),
                ("5,7-9/2 1 * * ?", "2h", [hour + 300, hour + 420, hour + 540]),
                ("0 22/1 * * *", "25h", [22 * hour, 23 * hour]),
                ("@daily", "50h", [day, 2 * day]), ("@every 90s", "200s", [90, 180]),
                ("0 0 * * MON", "200h", [3 * day]), ("0 0 2 * 1", "200h", [day, 3 * day]),
                ("0 0 1 feb *", "1000h", [31 * day]), ("0 0 30 2 *", "100000h", [])]:
            with self.subTest(schedule):
                self.assertEqual(self.starts(cron_job(schedule), until=until), starts)

    def test_policies(self):
        for spec, starts in [({}, [60, 120, 180, 240]), ({"suspend": True}, []),
                             ({"concurrencyPolicy": "Forbid"}, [60, 150, 240]),
                             ({"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 5},
                              [60, 180])]:
            self.assertEqual(self.starts(cron_job("* * * * *", 90, **spec), until="250s"), starts)
        report = self.simulate(node("n"), cron_job("* * * * *", 90, concurrencyPolicy="Replace"),
                               until="190s")
        self.assertEqual(report.count("c", "state"), {"Deleted": 2, "Running": 1})

    def test_a_run_that_never_ends_lets_the_simulation_rest(self):
        report = self.simulate(node("n"), cron_job("* * * * *", None, concurrencyPolicy="Forbid"))
        self.assertLess(report.json["stats"]["simulated_s"], 3600)

    def test_each_run_is_queued_by_itself(self):
        report = self.simulate(node("n"), quota(1, "default"), cron_job("* * * * *", 100),
                               until="190s")
        self.assertEqual(lives(report, "c", "created_s"), [(60,), (160,)])
        self.assertEqual([(each["kind"], each["workload"], each["started_s"], each["reason"])
                          for each in report.json["applications"]],
                         [("CronJob", "c", 60, None), ("CronJob", "c", 160, None),
                          ("CronJob", "c", None, "OverQuota")])

    def test_a_bad_schedule_is_an_error(self):
        for schedule, advice in [("61 * * * *", "bad minute"), ("* * * *", "five fields"),
                                 ("* * * * * *", "five fields"), ("*/0 * * * *", "bad minute"),
                                 ("* * 5-1 * *", "bad day of the month"),
                                 ("@every day", "not a duration")]:
            done = self.monoq("simulate", self.write("in.yaml", cron_job(schedule)), status=1)
            self.assertRegex(done.stderr, f"in.yaml:\\d+: spec.schedule: .*{advice}")


class Reports(Case):
    def setUp(self):
        super().setUp()
        self.write("cluster.yaml", node("n"), node("tiny", 1), quota(5))

    def test_a_job_that_waits_without_pods_is_shown_with_its_reason(self):
        self.write("in.yaml", pytorch_job("j", template(), template(2), 3, labels=via("q")),
                   job("parked", 1, spec={"suspend": True}))
        report = self.report("simulate", "-o", "json", ".")
        wanted = {"workload": "j", "kind": "PyTorchJob", "reason": "OverQuota", "gang_pods": 4,
                  "queue": "root.q", "started_s": None, "expected_start_s": None}
        self.assertEqual({key: report.application("j")[key] for key in wanted}, wanted)
        self.assertEqual(report.application("j")["requests"]["cpu"], "7")
        self.assertEqual(report.application("parked")["kind"], "Job")
        text = self.monoq("simulate", ".").stdout
        self.assertIn("1 job waits without pods", text)
        self.assertIn("OverQuota: PyTorchJob default/j", text)
        self.assertRegex(self.monoq("get", "applications", "-f", ".").stdout,
                         r"j +root.q .*OverQuota")

    def tried(self, *objects):
        answer = self.report("try", self.write("new.yaml", *objects), "-f", "cluster.yaml", "-o",
                             "json").json
        self.assertEqual(answer["total"], len(answer["pods"]))
        return [(each["state"], each["reason"], each["queue"], sorted(each["feasible_nodes"]))
                for each in answer["pods"]]

    def test_try_gives_the_pods_that_a_job_would_make(self):
        for kind in (job_set, pytorch_job, spark):
            for workers, state, reason in [(2, "Running", None), (3, "Pending", "OverQuota")]:
                self.assertEqual(
                    self.tried(kind("j", template(), template(2), workers, labels=via("q"))),
                    [(state, reason, "root.q", ["n", "tiny"])]
                    + [(state, reason, "root.q", ["n"])] * workers)

    def test_try_tells_of_later_stages_and_of_a_cron_jobs_run(self):
        staged = work(job_set, stage=after("leader", "Complete"), labels=via("q"))
        self.assertEqual([each[:2] for each in self.tried(staged)],
                         [("Running", None), ("Pending", None), ("Pending", None)])
        self.assertIn("j-worker-1 would come later",
                      self.monoq("try", "new.yaml", "-f", "cluster.yaml").stdout)
        self.assertEqual([each[0] for each in self.tried(cron_job("@yearly"))], ["Running"])
        self.assertEqual([each[0] for each in self.tried(work(spark))], ["Running"] * 3)

    def test_the_example(self):
        report = self.report("simulate", "-o", "json", SOURCE / "examples/ml-jobs")
        self.assertEqual(lives(report, "train", "bound_s", "ended_s", "state"),
                         [(0, 600, "Evicted")] * 4 + [(2460, 9660, "Succeeded")] * 4)
        self.assertEqual(lives(report, "embed", "created_s", "ended_s"), [(630, 2430)] * 6)
        self.assertEqual(lives(report, "report", "bound_s", "state"), [(2460, "Succeeded")] * 5)
        self.assertEqual({each["name"]: (each["queue"], each["phase"])
                          for each in report.json["applications"]},
                         {"train": ("root.company.research", "Completed"),
                          "embed": ("root.company.analytics", "Completed"),
                          "report": ("root.company.analytics", "Completed")})
