"""Kueue's objects on a real API server, with monoq's own definitions of them."""
import json

from control_plane import wait_for
from kueue_manifests import cluster_queue, flavor, group, kueue, preempts, via
from live import Live, install_crds
from manifests import SOURCE, deployment, job, node, pod, priority_class

EXAMPLES = SOURCE / "examples"
PLURALS = "clusterqueues", "cohorts", "resourceflavors", "topologies", "localqueues"


class Kueue(Live):
    def setUp(self):
        super().setUp()
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", ",".join(PLURALS), "--all", "-A")

    def get(self, what):
        return json.loads(self.kubectl("get", what, "-o", "json"))

    def counts(self, what):
        status = self.get(what).get("status", {})
        return status.get("admittedWorkloads"), status.get("pendingWorkloads")

    def test_a_gate_on_a_job_or_deployment_holds_until_it_is_removed(self):
        gate = "kueue.x-k8s.io/admission-gated-by"
        work = [job("train", 1, labels=via("q")), deployment("web", 1, labels=via("q"))]
        for each in work:
            each["metadata"]["annotations"] = {gate: "example.com/budget"}
        self.apply(node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2)))
        self.start()
        self.apply(work)
        self.await_fates("", *["WaitingForAdmission"] * 2)
        self.kubectl("annotate", "job/train", "deployment/web", gate + "-")
        self.await_fates("", "root.q", "root.q")

    def test_a_deployment_scales_out_past_its_quota_and_in_again(self):
        self.start_kubelet()
        self.start()
        for name in ("nodes", "queues", "web"):
            self.kubectl("apply", "-f", EXAMPLES / f"kueue-deployment/{name}.yaml")
        self.await_fates("web", *["root.serving"] * 3)
        self.kubectl("scale", "deployment/web", "--replicas=6")
        self.await_fates("web", *["root.serving"] * 4, *["OverQuota"] * 2)
        self.await_value(lambda: [self.counts("cq/serving"), self.counts("lq/serving")],
                         [(4, 2)] * 2)
        self.assertRegex(self.kubectl("get", "cq"), r"serving +True +2 +4")
        self.kubectl("scale", "deployment/web", "--replicas=2")
        self.await_fates("web", *["root.serving"] * 2)
        self.await_value(lambda: self.get("lq/serving")["status"]["flavorsUsage"],
                         [{"name": "any", "resources": [{"name": "cpu", "total": "2"}]}])

    def test_a_queue_without_quota_borrows_its_cohorts_pods_in_the_flavors_region(self):
        self.start("--config", EXAMPLES / "hopsworks/values.yaml")
        self.kubectl("apply", "-f", EXAMPLES / "hopsworks/nodes.yaml")
        local, workers = (EXAMPLES / "hopsworks/work.yaml").read_text().split("---\n")
        self.kubectl("apply", "-f", "-", text=local)
        self.await_value(lambda: self.counts("lq/default"), (0, 0))
        self.kubectl("apply", "-f", "-", text=workers)
        self.await_fates("workers", *["root.cluster.other"] * 100, *["OverQuota"] * 3)
        self.await_nodes("workers", *["europe-1"] * 100, *[""] * 3)

    def test_tolerations_flavors_and_borrowing_survive_a_restart(self):
        taint = {"key": "spot", "value": "true", "effect": "NoExecute"}
        self.apply(node("n", 9, {"flavor": "a"}, {"taints": [taint]}),
                   flavor("a", tolerations=[{**taint, "tolerationSeconds": 900}]),
                   kueue("Cohort", "c", resourceGroups=[group(a=1)]), pod("p", 2, labels=via("q")),
                   cluster_queue("q", group(a=1), cohort="c", version="v1beta1"),
                   cluster_queue("idle", group(missing=1)))
        scheduler = self.start()
        self.await_fates("p", "root.c.q")
        bound, = self.pods("p")
        self.assertEqual([t for t in bound["spec"]["tolerations"] if t["key"] == "spot"],
                         [{**taint, "tolerationSeconds": 900}])
        self.assertEqual(bound["metadata"]["annotations"]["monoq.dev/assigned-flavors"], "cpu=a")
        scheduler.kill()
        self.start()
        self.apply(pod("more", labels=via("q")))
        self.await_fates("more", "OverQuota")
        for what, borrowed in (("cq/q", "1"), ("cohort/c", "0")):
            self.await_value(lambda: self.get(what).get("status", {}).get("flavorsUsage"), [
                {"name": "a", "resources": [{"name": "cpu", "total": "2", "borrowed": borrowed}]}])
        self.await_value(lambda: self.get("cq/idle")["status"]["conditions"][0]["reason"],
                         "FlavorNotFound")

    def test_a_job_is_resumed_and_suspended_to_preempt(self):
        self.start_kubelet()
        self.start()
        self.apply(node("n"), kueue("ResourceFlavor", "any"), priority_class("high", 1000),
                   cluster_queue("q", group(any=2), preemption=preempts("LowerPriority")),
                   job("j", 2, own_labels=via("q"), spec={"suspend": True, "backoffLimit": 0}))
        self.await_fates("j-", *["root.q"] * 2)
        self.apply(pod("urgent", labels=via("q"), priorityClassName="high"))
        self.await_fates("urgent", "root.q")
        self.await_fates("j-")
        self.await_value(lambda: self.counts("cq/q"), (1, 1))
        self.kubectl("delete", "pod/urgent")
        self.await_fates("j-", *["root.q"] * 2)
        self.assertNotIn("failed", self.get("job/j")["status"])

    def test_a_gated_job_stays_suspended_until_its_gate_goes(self):
        gate = "kueue.x-k8s.io/admission-gated-by"
        gated = job("j", 2, own_labels=via("q"), spec={"suspend": True})
        gated["metadata"]["annotations"] = {gate: "example.com/approval"}
        self.start()
        self.apply(node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2)),
                   gated)
        wait_for(lambda: self.events("WaitingForAdmission"), "an Event about the gate")
        self.assertTrue(self.get("job/j")["spec"]["suspend"])
        self.kubectl("annotate", "job/j", f"{gate}-")
        self.await_fates("j-", *["root.q"] * 2)

    def test_only_the_older_version_is_served(self):
        for plural in PLURALS:
            self.plane.kubectl("patch", f"crd/{plural}.kueue.x-k8s.io", "--type=json", "-p",
                               '[{"op": "replace", "path": "/spec/versions/0/served",'
                               ' "value": false}]')
        self.addCleanup(install_crds, self.plane, "--kueue")
        wait_for(lambda: not any(f'"{plural}"'.encode() in self.plane.request(
            "GET", "/apis/kueue.x-k8s.io/v1beta2") for plural in PLURALS),
                 "v1beta2 to go")
        queues = [kueue("ResourceFlavor", "any", version="v1beta1"),
                  *cluster_queue("q", group(any=1), version="v1beta1")]
        self.apply(node("n"), queues, pod("p", labels=via("q")))
        self.start()
        self.await_fates("p", "root.q")
        path = f"/apis/kueue.x-k8s.io/v1beta1/namespaces/{self.ns}/localqueues/q"
        wait_for(lambda: "flavorUsage" in self.plane.call("GET", path).get("status", {}),
                 "a status")
