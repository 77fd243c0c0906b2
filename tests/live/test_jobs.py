"""Jobs that are queued whole, as tenants submit them through the webhook."""
import copy
import json

from control_plane import wait_for
from guarded import CONF, STAMP, Guarded
from job_manifests import (ENDING, RENDER_KIND, SERVING, job_set, kubeflow, leader_worker_set,
                           ray_job, render)
from kueue_manifests import K, cluster_queue, group, via
from manifests import ANYTHING, definition, flatten, job, resource
from operators import API, CUSTOM_KINDS, is_suspended, path_of
from queued_jobs import (ADMISSION, HOLD, MARK, QueuedJobs, admission, batch_job, member, small,
                         state)

SUSPENDABLE = [*ENDING, *SERVING, kubeflow("XGBoostJob", "xgbReplicaSpecs", "Master"),
               kubeflow("PaddleJob", "paddleReplicaSpecs", "Master"),
               kubeflow("JAXJob", "jaxReplicaSpecs", "Worker")]


class JobsTest(QueuedJobs, Guarded):
    def setUp(self):
        super().setUp()
        groups = sorted({API[kind].partition("/")[0] for kind in CUSTOM_KINDS})
        self.apply(resource("rbac.authorization.k8s.io/v1", "Role", "jobs",
                            rules=[{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]))
        self.kubectl("create", "rolebinding", "jobs", "--role=jobs", "--user=alice", "--user=bob")
        self.start_kubelet()

    def start_webhook(self, *args, **options):
        scheduler = super().start_webhook(*args, elect=False, **options)
        self.addCleanup(lambda: self.assertNotIn("HTTP 403", scheduler.log()))
        return scheduler

    def says(self, *args, manifest=None, **options):
        """Runs kubectl as a tenant, and returns its warnings."""
        done = self.run_as(*args, *["-f", "-"] * bool(manifest), **options,
                           text=manifest and json.dumps(manifest))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def patch(self, what, **spec):
        return self.says("patch", what, "--type=merge", "-p", json.dumps({"spec": spec}))

    def uids(self, prefix):
        return {pod["metadata"]["uid"] for pod in self.pods(prefix)}


class BatchJobs(JobsTest):
    def test_a_sweep_makes_no_pending_pods(self):
        self.set_up_queue(2)
        self.start_webhook()
        names = [f"trial-{i:02}" for i in range(30)]
        self.assertEqual(self.warnings([batch_job(name, 1) for name in names]), "")
        self.await_fates("", *["root.q"] * 2)
        wait_for(lambda: len(self.told("OverQuota") | self.told("WaitingInLine")) >= 28, "Events")
        self.assertEqual(sorted(map(state, self.plane.items(path_of("Job", self.ns)))),
                         ["Admitted"] * 2 + ["Waiting"] * 28)
        self.finish_pods("")
        self.await_fates("", *["root.q"] * 4)

    def test_applying_a_manifest_again_changes_nothing(self):
        self.set_up_queue(4)
        self.start_webhook()
        cut = {K + "job-min-parallelism": "2", K + "job-completions-equal-parallelism": "true"}
        manifests = [batch_job("runs", 2, suspend=True),
                     batch_job("cut", 5, cut, completionMode="Indexed"), batch_job("waits", 2)]
        for manifest in manifests[:2]:
            self.says("apply", manifest=manifest)
            self.await_fates(manifest["metadata"]["name"], *["root.q"] * 2)
        self.says("apply", manifest=manifests[2])

        def seen():
            jobs = self.plane.items(path_of("Job", self.ns))
            return self.uids(""), [(each["metadata"]["generation"], each["spec"], admission(each),
                                    each["metadata"]["annotations"][MARK]) for each in jobs]
        before = seen()
        for manifest in manifests:
            self.says("apply", manifest=manifest, user="bob")
            self.says("apply", "--server-side", "--force-conflicts", manifest=manifest)
        self.assertEqual(seen(), before)

    def test_only_a_hold_stops_a_job(self):
        self.set_up_queue(2)
        self.start_webhook()
        self.says("apply", manifest=batch_job("first", 2, backoffLimit=0))
        self.await_fates("first", *["root.q"] * 2)
        self.says("apply", manifest=batch_job("second", 2))
        self.assertIn(f"annotate it {HOLD}=true", self.patch("job/first", suspend=True))
        self.assertIn("when its queue admits it", self.patch("job/second", suspend=False))
        self.assertEqual([state(self.job(name)) for name in ("first", "second")],
                         ["Admitted", "Waiting"])
        self.says("annotate", "job/first", f"{HOLD}=true")
        self.await_fates("second", *["root.q"] * 2)
        self.assertEqual(self.pods("first"), [])
        self.assertIn("remove its annotation", self.patch("job/first", suspend=False))
        self.says("annotate", "job/first", f"{HOLD}-")
        self.finish_pods("second")
        self.await_fates("first", *["root.q"] * 2)

    def test_a_job_that_a_person_suspended_earlier_is_theirs_to_resume(self):
        self.set_up_queue(2)
        self.says("apply", manifest=batch_job("old", 2, {MARK: "resumed"}))
        self.patch("job/old", suspend=True)
        self.start_webhook()
        self.says("label", "job/old", "note=edited")
        wait_for(lambda: "old" in self.told("WaitingForAdmission"), "an Event")
        self.await_fates("old")
        self.patch("job/old", suspend=False)
        self.await_fates("old", *["root.q"] * 2)
        self.assertEqual(state(self.job("old")), "Admitted")

    def test_a_cron_jobs_run_waits_even_if_the_cron_job_is_older_than_the_webhook(self):
        self.set_up_queue(0)
        run = job("run", 1, schedulerName="default-scheduler", spec={"suspend": True})
        self.says("apply", manifest=resource("batch/v1", "CronJob", "nightly", spec={
            "schedule": "@yearly", "jobTemplate": {"metadata": {"labels": via("q")},
                                                   "spec": run["spec"]}}))
        self.start_webhook()
        self.plane.kubectl("--as=system:kube-controller-manager", "--as-group=system:masters", "-n",
                           self.ns, "create", "job", "run", "--from=cronjob/nightly")
        self.assertEqual(self.job("run")["metadata"]["annotations"][MARK], "queued")
        self.set_quota(1)
        self.await_fates("run", "root.q")

    def test_slips_get_a_warning(self):
        self.set_up_queue(2)
        self.apply(cluster_queue("other", group(any=2)))
        self.start_operators("JobSet")
        self.start_webhook()
        unreadable, mixed = small(job_set, "unreadable", -1), small(job_set, "mixed")
        mixed["spec"]["replicatedJobs"][1]["template"]["spec"]["template"] = member(
            labels=via("other"), restartPolicy="Never")
        for manifest, warning in [
                (batch_job("lost", 1, queue="nope"), "it will wait: .*nope"),
                (small(job_set, "lost", 1, via("nope")), "it will wait: .*nope"),
                (small(job_set, "secret", 1, {"monoq.dev/queue": "secret"}),
                 "alice may not submit"),
                (unreadable, "it will wait: monoq cannot read .*parallelism"),
                (mixed, "its pod set worker names queue other"),
                (small(job_set, "foreign", 1, schedulerName="other"),
                 "its schedulerName is other")]:
            line, = self.says("apply", manifest=manifest).splitlines()
            self.assertRegex(line, warning)
        self.assertFalse(is_suspended(self.job("foreign", "JobSet")))
        self.assertIn("nada", self.says("label", "--overwrite", "job/lost", K + "queue-name=nada"))
        self.assertEqual(self.says("label", "--overwrite", "job/lost", K + "queue-name=q"), "")
        self.await_state("lost", "Admitted")
        self.assertIn("but was admitted to root.q",
                      self.says("label", "--overwrite", "job/lost", K + "queue-name=other"))


class OtherKinds(JobsTest):
    def test_each_waits_without_pods_runs_as_its_submitter_and_is_held(self):
        self.configure(CONF + RENDER_KIND)
        self.set_up_queue(0)
        self.start_operators(*CUSTOM_KINDS)
        self.start_webhook()
        everything = flatten([small(make, f"j{i:02}") for i, make in enumerate(SUSPENDABLE)])
        jobs = {each["metadata"]["name"]: each for each in everything
                if each["kind"] != "TrainingRuntime"}
        self.warnings(everything)
        self.await_value(lambda: self.told("OverQuota"), set(jobs))
        self.assertEqual(self.pods(), [])
        self.set_quota(64)
        for name, manifest in jobs.items():
            self.await_fates(name, *["root.q"] * (1 if manifest["kind"] == "JAXJob" else 2))
        self.assertEqual(set(self.users("")), {"alice"})
        self.await_value(lambda: self.told("Admitted"), set(jobs))
        pods = self.uids("")
        for name, manifest in jobs.items():
            before = self.job(name, manifest["kind"])
            self.says("replace", manifest=manifest, user="bob")
            after = self.job(name, manifest["kind"])
            self.assertEqual(after["metadata"]["generation"], before["metadata"]["generation"])
            self.assertEqual(state(after), "Admitted")
            self.assertIn('"alice"', after["metadata"]["annotations"][STAMP])
        self.assertEqual(self.uids(""), pods)
        for name, manifest in jobs.items():
            self.hold(name, manifest["kind"])
        self.await_fates("")
        self.assertEqual({state(self.job(name, each["kind"])) for name, each in jobs.items()},
                         {"Waiting"})

    def test_those_that_cannot_be_suspended_wait_as_gangs(self):
        self.set_up_queue(1)
        self.start_operators("RayJob", "RayCluster", "LeaderWorkerSet")
        self.start_webhook()
        self.says("apply", manifest=small(ray_job, "edited"))
        cure = "to wait without pods, set spec.shutdownAfterJobFinishes: true"
        self.assertIn(cure, self.patch("rayjob/edited", shutdownAfterJobFinishes=False))
        self.assertIn(cure, self.warnings(small(ray_job, "kept", spec={
            "suspend": True, "shutdownAfterJobFinishes": False, "submissionMode": "K8sJobMode"})))
        self.assertIn("cannot be suspended", self.warnings(small(leader_worker_set, "lws")))
        self.await_fates("", *["OverQuota"] * 6)
        self.set_quota(64)
        self.await_fates("", *["root.q"] * 7)

    def test_a_tenant_forges_no_admission_and_no_submitter(self):
        self.set_up_queue(2)
        self.start_operators("JobSet")
        scheduler = self.start_webhook()
        # The twin's pods may be made before the webhook is back to name their scheduler.
        self.says("apply", manifest=small(job_set, "first", schedulerName="monoq"), user="bob")
        self.await_fates("first", *["root.q"] * 2)
        twin = copy.deepcopy(self.job("first", "JobSet"))
        twin["metadata"] = {"name": "twin", "labels": via("q"),
                            "annotations": twin["metadata"]["annotations"]}
        self.assertIn("it now names you", self.says("create", manifest=twin))
        twin = self.job("twin", "JobSet")
        self.assertEqual((state(twin), admission(twin)), ("Waiting", {}))
        forged = json.dumps({"version": 1, "uid": twin["metadata"]["uid"], "serial": 9,
                             "stage": "Admitted"})
        self.says("annotate", "jobset/twin", f"{ADMISSION}={forged}")
        self.assertEqual(admission(self.job("twin", "JobSet")), {})
        scheduler.stop()
        escaped = forged.replace("-", "\\u002d")
        for change, complaint in [(f"{ADMISSION}={forged}", "only monoq"),
                                  (f"{ADMISSION}={escaped}", "only monoq"),
                                  (f'{STAMP}={{"user":"bob"}}', "must be absent")]:
            self.assertIn(complaint, self.tenant("annotate", "--overwrite", "jobset/twin", change))
        self.says("annotate", "jobset/first", f"{ADMISSION}-")
        self.patch("jobset/twin", suspend=False)
        self.start_webhook()
        self.await_fates("twin", *["OverQuota"] * 2)
        self.await_value(lambda: admission(self.job("first", "JobSet")).get("stage"), "Admitted")

    def test_a_job_whose_definition_drops_the_suspend_field_is_still_preempted(self):
        self.set_up_queue(2)
        self.define(definition(API["Render"], "Render", schema={"type": "object", "properties": {
            "spec": {"type": "object", "properties": {
                "roles": {"type": "array", "items": ANYTHING}}}}}))
        self.start_operators("Render", define=False)
        self.configure(CONF + RENDER_KIND)
        self.start_webhook()
        self.says("apply", manifest=small(render, "old"))
        self.await_fates("old", *["root.q"] * 2)
        self.says("apply", manifest=job("urgent", 2, own_labels=via("q"), priorityClassName="high"))
        self.await_fates("urgent", *["root.q"] * 2)
        self.finish_pods("urgent")
        self.await_fates("old", *["root.q"] * 2)
