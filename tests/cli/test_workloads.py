"""Workloads, admission checks, provisioning requests and the wait for pods, in a simulation."""
from device_manifests import GPU, claim_template, device_class, from_template, gpu_node
from harness import Case
from job_manifests import volcano_job
from kueue_manifests import (K, admission_check, checks, cluster_queue, flavor, group, kueue,
                             preempts, provisioning_check, via)
from manifests import job, node, pod, priority_class, resource, restart, template

ANY = kueue("ResourceFlavor", "any")
BUDGET = [node("n"), ANY, admission_check("budget"),
          cluster_queue("q", group(any=4), admissionChecksStrategy=checks(budget=[]))]


def queued(name, pods=2, cpu=1, annotations=None, ready_after=None, **fields):
    slow = {"sim.monoq.dev/ready-after": f"{ready_after}s"} if ready_after else None
    made = job(name, pods, cpu, own_labels=via("q"), spec={"suspend": True}, annotations=slow,
               **fields)
    made["metadata"].setdefault("annotations", {}).update(annotations or {})
    made["metadata"]["uid"] = name
    return made


def workload(owner, at=None, status=None, **spec):
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": owner, "controller": True}
    return resource(K + "v1beta2", "Workload", f"of-{owner}", at=at, spec=spec,
                    status=status or {}, meta={"ownerReferences": [reference]})


def answer(owner, state, at=None, **more):
    return workload(owner, at, {"admissionChecks": [{"name": "budget", "state": state, **more}]})


def pool(most, **labels):
    template = node("template", 4, labels)
    del template["metadata"]["labels"]["kubernetes.io/hostname"]
    return resource("sim.monoq.dev/v1alpha1", "NodePool", "pool", spec={
        "max": most, "bootTime": "100s",
        "template": {"metadata": {"labels": labels}, "status": template["status"]}})


class Jobs(Case):
    def assertWaits(self, report, name, *words, reason="WaitingForAdmission"):
        application = next(a for a in report.json["applications"] if a["workload"] == name)
        self.assertEqual(application["reason"], reason, application["message"])
        for word in words:
            self.assertIn(word, application["message"])
        self.assertEqual([p for p in report.json["pods"] if p["workload"] == name
                          and p["state"] in ("Pending", "Running")], [])


class Active(Jobs):
    CLUSTER = [node("n"), ANY, cluster_queue("q", group(any=2))]

    def test_an_inactive_workload_evicts_and_holds_until_it_is_active_again(self):
        objects = [self.CLUSTER, queued("train"), workload("train", 100, active=False),
                   queued("next", run_for=50, at=10), restart(300)]
        report = self.simulate(objects)
        self.assertWaits(report, "train", "deactivated", "of-train")
        self.assertEqual(report.fate("next"), {"Succeeded": 2})
        report = self.simulate(objects, workload("train", 500, active=True))
        self.assertEqual(report.starts("train"), [0, 0, 500, 500])

    def test_a_priority_on_the_workload_outranks_the_jobs(self):
        report = self.simulate(self.CLUSTER, queued("first", run_for=100), queued("older", at=10),
                               queued("raised", at=20), workload("raised", 30, priority=5))
        self.assertEqual(report.starts("raised"), [100, 100])

    def test_a_workload_without_a_job_is_named(self):
        self.write("in.yaml", kueue("Workload", "alone", queueName="q"))
        self.assertIn("no job controls it", self.monoq("validate", "in.yaml").stderr)


class Checks(Jobs):
    def test_a_pending_check_holds_quota_across_a_restart_and_is_named(self):
        report = self.simulate(BUDGET, queued("train", 3), queued("late", at=10), restart(50))
        self.assertWaits(report, "train", "budget is Pending")
        self.assertWaits(report, "late", reason="OverQuota")

    def test_ready_starts_the_job_on_the_nodes_that_the_check_selects(self):
        updates = [{"name": "main", "nodeSelector": {"booked": "yes"},
                    "tolerations": [{"key": "booked", "operator": "Exists"}]}]
        report = self.simulate(
            BUDGET, node("z", 2, {"booked": "yes"},
                         {"taints": [{"key": "booked", "effect": "NoSchedule"}]}),
            queued("train"), answer("train", "Ready", 100, podSetUpdates=updates))
        self.assertEqual((report.starts("train"), report.nodes("train")), ([100, 100], {"z": 2}))

    def test_a_job_that_a_check_updates_still_gets_nodes_with_its_devices(self):
        updates = [{"name": "main", "labels": {"booked": "yes"}}]
        report = self.simulate(
            node("n"), gpu_node("z", 1), device_class(), claim_template("one"), ANY,
            kueue("ResourceFlavor", "gpu"), admission_check("budget"),
            cluster_queue("q", group(any=4), group(GPU, gpu=4), admissionChecks=["budget"]),
            queued("train", **from_template("one")),
            answer("train", "Ready", 100, podSetUpdates=updates))
        self.assertWaits(report, "train", reason="WaitingForNodes")

    def test_a_volcano_job_in_its_checks_keeps_its_quota_across_a_restart(self):
        report = self.simulate(
            BUDGET, priority_class("high", 9), restart(50),
            volcano_job("train", template(1), template(1), 2, labels=via("q")),
            queued("late", at=10, priorityClassName="high"))
        self.assertWaits(report, "train", "budget is Pending")
        self.assertWaits(report, "late", reason="OverQuota")

    def test_all_checks_must_be_ready(self):
        report = self.simulate(
            node("n"), ANY, admission_check("budget"), admission_check("legal"),
            cluster_queue("q", group(any=4), admissionChecks=["budget", "legal"]),
            queued("train"), answer("train", "Ready"))
        self.assertWaits(report, "train", "legal is Pending")

    def test_retry_after_the_start_evicts_frees_the_quota_and_backs_off(self):
        objects = [BUDGET, queued("train", 4), answer("train", "Ready"), restart(200),
                   answer("train", "Retry", 100, message="out of funds", requeueAfterSeconds=900)]
        report = self.simulate(objects, until="10m")
        self.assertWaits(report, "train", "backs off until 2100-01-01T00:16:40Z")
        self.assertEqual(report.queue("root.q")["allocated"], {})
        self.assertWaits(self.simulate(objects), "train", "budget is Pending")

    def test_rejected_deactivates_and_gives_the_quota_to_the_next(self):
        report = self.simulate(BUDGET, queued("train", 4), queued("next", at=10), restart(200),
                               answer("train", "Rejected", 100, message="no funds"),
                               answer("next", "Ready"))
        self.assertWaits(report, "train", "deactivated", "budget is Rejected: no funds")
        self.assertEqual(report.starts("next"), [100, 100])

    def test_a_preempted_job_must_pass_its_checks_again(self):
        report = self.simulate(
            node("n"), ANY, admission_check("budget"), priority_class("high", 9),
            cluster_queue("q", group(any=2), admissionChecks=["budget"],
                          preemption=preempts("LowerPriority")),
            queued("train"), answer("train", "Ready"), answer("urgent", "Ready", 100),
            queued("urgent", at=100, run_for=50, priorityClassName="high"))
        self.assertEqual(report.fate("urgent"), {"Succeeded": 2})
        self.assertWaits(report, "train", "budget is Pending")

    def test_a_job_that_grows_past_what_was_approved_must_pass_its_checks_again(self):
        def resized(before, after, **annotations):
            jobs = [queued("train", pods, at=at, annotations=annotations)
                    for pods, at in ((before, None), (after, 200))]
            for each in jobs:
                each["spec"]["completions"] = 99
            del jobs[1]["spec"]["suspend"]
            return self.simulate(BUDGET, jobs, answer("train", "Ready", 100), restart(150))
        report = resized(1, 4)
        self.assertWaits(report, "train", "budget is Pending")
        self.assertIn("has grown to 4 pods, and its admission checks were for 1",
                      report.events("Changed")[0])
        self.assertEqual(resized(4, 3).fate("train")["root.q"], 3)
        self.assertEqual(resized(1, 4, **{K + "elastic-job": "true"}).fate("train"), {"root.q": 4})

    def test_a_missing_or_inactive_check_closes_only_its_own_flavors(self):
        for check, words in (([], "no AdmissionCheck budget"),
                             (admission_check("budget", active=False), "budget is inactive")):
            report = self.simulate(
                [node(name, labels={"flavor": name}) for name in "ab"], flavor("a"), flavor("b"),
                cluster_queue("q", group(a=9, b=2), admissionChecksStrategy=checks(budget=["a"])),
                check, queued("first"), queued("second", at=10))
            self.assertEqual(report.nodes("first"), {"b": 2})
            self.assertWaits(report, "second", words, reason="OverQuota")

    def test_a_lone_pod_cannot_get_round_a_check(self):
        self.assertFates(self.simulate(BUDGET, pod("p", labels=via("q"))), p="WaitingForAdmission")

    def test_multikueue_is_named(self):
        objects = [node("n"), ANY, admission_check("far", K + "multikueue"), queued("train"),
                   cluster_queue("q", group(any=4), admissionChecks=["far"])]
        self.assertWaits(self.simulate(objects), "train", "far", "MultiKueue")
        self.assertRegex(self.monoq("validate", "in.yaml").stderr, "warning: .*MultiKueue")

    def test_a_job_that_multikueue_manages_is_named(self):
        far = queued("train")
        far["spec"]["managedBy"] = K + "multikueue"
        message, = self.simulate(BUDGET, far).events("FeatureIgnored")
        self.assertIn("MultiKueue", message)

    def test_a_check_on_a_flavor_that_the_queue_lacks_is_an_error(self):
        self.write("in.yaml", ANY, admission_check("budget"), cluster_queue(
            "q", group(any=4), admissionChecksStrategy=checks(budget=["anny"])))
        self.assertRegex(self.monoq("validate", "in.yaml", status=1).stderr,
                         r"in.yaml:\d+: .*onFlavors: names anny")


class Provisioning(Jobs):
    def cluster(self, most, **config):
        return [pool(most, flavor="a"), flavor("a"), provisioning_check("nodes", **config),
                cluster_queue("q", group(a=99), admissionChecks=["nodes"])]

    def test_a_request_brings_all_the_nodes_despite_a_restart(self):
        report = self.simulate(self.cluster(5), queued("train", 3, 4), restart(50))
        self.assertEqual((report.starts("train"), len(report.json["nodes"])), ([100] * 3, 3))

    def test_no_node_is_bought_for_a_job_that_the_pool_cannot_hold(self):
        report = self.simulate(self.cluster(2), queued("train", 3, 4), until="5m")
        self.assertWaits(report, "train", "ProvisioningRequest job-train-", "cannot grow")
        self.assertEqual(report.json["nodes"], [])

    def test_a_failed_request_is_retried_after_a_back_off_and_then_rejected(self):
        def ends(attempt, condition, at):
            return resource("autoscaling.x-k8s.io/v1", "ProvisioningRequest",
                            f"job-train-b9f44-nodes-{attempt}", at=at, status={"conditions": [
                                {"type": condition, "status": "True", "message": "sold out"}]})

        cluster = [self.cluster(0, retryStrategy={"backoffLimitCount": 2}), queued("train")]
        endings = [ends(1, "Failed", 10), ends(2, "BookingExpired", 100), ends(3, "Failed", 300)]
        for count, until, words in ((1, "60s", "backs off until 2100-01-01T00:01:10Z"),
                                    (2, "200s", "backs off until 2100-01-01T00:03:40Z"),
                                    (2, "1h", "job-train-b9f44-nodes-3 is not Provisioned"),
                                    (3, "1h", "deactivated, since admission check nodes is Rej")):
            report = self.simulate(cluster, endings[:count], restart(150), until=until)
            self.assertWaits(report, "train", words)

    def test_pod_sets_that_are_alike_are_asked_for_as_one(self):
        roles = [{"name": name, "template": {"spec": job(name, pods, 4)["spec"]}}
                 for name, pods in (("leader", 1), ("worker", 2))]
        report = self.simulate(
            self.cluster(9, podSetMergePolicy="IdenticalWorkloadSchedulingRequirements"),
            resource("jobset.x-k8s.io/v1alpha2", "JobSet", "train", labels=via("q"),
                     spec={"replicatedJobs": roles}))
        self.assertEqual((report.starts("train"), len(report.json["nodes"])), ([100] * 3, 3))

    def test_a_job_without_a_managed_resource_needs_no_request(self):
        report = self.simulate(self.cluster(0, managedResources=["nvidia.com/gpu"]),
                               node("n", labels={"flavor": "a"}), queued("train"))
        self.assertEqual(report.starts("train"), [0, 0])

    def test_a_check_without_its_config_is_inactive(self):
        check, _ = provisioning_check("nodes")
        report = self.simulate(node("n"), ANY, check, queued("train"),
                               cluster_queue("q", group(any=4), admissionChecks=["nodes"]))
        self.assertWaits(report, "train", "no usable ProvisioningRequestConfig nodes")


class PodsReady(Jobs):
    CLUSTER = [node("n"), ANY, cluster_queue("q", group(any=8))]

    def run_with(self, settings, *objects, **options):
        return self.simulate(self.CLUSTER, *objects, **options,
                             conf=f"wait_for_pods_ready = {{ {settings} }};")

    def test_it_is_off_unless_configured(self):
        report = self.simulate(self.CLUSTER, queued("slow", ready_after=9999))
        self.assertEqual(report.fate("slow"), {"root.q": 2})

    def test_the_back_off_doubles_up_to_its_limit_whatever_restarts_come(self):
        settings = 'timeout = "100s"; backoff_base = "200s"; backoff_max = "500s"; ' \
            "backoff_limit = 3;"
        for restarts in ([], [restart(at) for at in (50, 200, 350, 700, 1200, 2000)]):
            report = self.run_with(settings, queued("slow", 1, ready_after=9999),
                                   queued("quick", 1, ready_after=90), restarts)
            self.assertEqual(report.starts("slow"), [0, 300, 800, 1400])
            self.assertWaits(report, "slow", "deactivated", "3 retries")
            self.assertEqual(report.starts("quick"), [0])

    def test_a_job_that_loses_a_pod_has_the_recovery_timeout(self):
        objects = [node("n", 1), node("lost", 1, delete_at=500), ANY, queued("train"),
                   cluster_queue("q", group(any=8)), restart(550)]
        for recovery, running in (("100s", 0), ("0s", 1)):
            report = self.simulate(objects, until="620s", conf=(
                f'wait_for_pods_ready = {{ timeout = "1h"; recovery_timeout = "{recovery}"; }};'))
            self.assertEqual(len(report.pods("train", "Running")), running)

    def test_a_job_that_timed_out_queues_by_its_eviction_or_its_creation(self):
        objects = [queued("slow", 8, ready_after=9999), queued("second", 8, run_for=300, at=10),
                   queued("third", 8, at=20)]
        for order, first in (("eviction", "third"), ("creation", "slow")):
            report = self.run_with(f'timeout = "100s"; requeue_by = "{order}";', objects,
                                   until="480s")
            self.assertEqual({p["workload"] for p in report.json["pods"]
                              if p["state"] == "Running"}, {first})

    def test_block_admission_starts_one_unready_job_at_a_time(self):
        objects = [[queued(name, ready_after=100) for name in "abc"], restart(50)]
        report = self.run_with("block_admission = true;", objects)
        self.assertEqual([report.starts(name) for name in "abc"], [[0, 0], [100, 100], [200, 200]])
        self.assertWaits(self.run_with("block_admission = true;", objects, until="60s"), "b",
                         "Ready", reason="WaitingInLine")

    def test_a_bad_setting_is_refused(self):
        self.write("monoq.conf", 'wait_for_pods_ready = { timeout = "0s"; };')
        self.assertIn("monoq.conf:1: wait_for_pods_ready.timeout: must be above 0",
                      self.monoq("validate", "monoq.conf", status=1).stderr)
