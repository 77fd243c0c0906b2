"""Kueue's ConfigMap and the descheduler's plugins, with the chart's rights."""
import json

from control_plane import wait_for
from kueue_manifests import K, cluster_queue, group, kueue, via
from live import Live, install_crds
from manifests import deployment, job, namespace, node, pod, resource


class OtherTools(Live):
    def test_kueues_config_map_is_followed_and_has_no_say_in_anything_else(self):
        def store(text):
            self.apply(resource("v1", "ConfigMap", "kueue-manager-config", "kueue-system", data={
                "controller_manager_config.yaml": text, "monoq.conf": "leave_to_kueue = true;"}))
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors,localqueues",
                        "--all", "-A")
        scheduler = self.start()
        self.apply(node("n", room={"ephemeral-storage": "9Gi"}), kueue("ResourceFlavor", "any"),
                   cluster_queue("q", group(any=2)), pod("build", labels=via("q"), container={
                       "resources": {"requests": {"ephemeral-storage": "1Gi"}}}))
        self.await_fates("build", "OverQuota")
        self.apply(namespace("kueue-system"))
        self.addCleanup(self.plane.request, "DELETE", "/api/v1/namespaces/kueue-system/configmaps")
        store(f"apiVersion: config.{K}v1beta2\nkind: Configuration\nresources: [")
        scheduler.await_log("ConfigMap kueue-manager-config: controller_manager_config.yaml:")
        self.assertNotIn("previous one stays", scheduler.log())
        store(json.dumps({"apiVersion": f"config.{K}v1beta2", "kind": "Configuration",
                          "resources": {"excludeResourcePrefixes": ["ephemeral-storage"]}}))
        self.await_fates("build", "root.q")
        store(json.dumps({"apiVersion": f"config.{K}v1beta2", "kind": "Configuration",
                          "manageJobsWithoutQueueName": True, "featureGates": {"A": True},
                          "resources": {"transformations": [{
                              "input": "memory", "strategy": "Replace",
                              "outputs": {"cpu": "1n"}}]}}))
        scheduler.await_log("has no feature gates")
        self.assertNotRegex(scheduler.log(), "warning: .*warning: ")
        self.apply(job("bare", 1, container={"resources": {"requests": {"memory": "1500M"}}},
                       spec={"suspend": True}))
        wait_for(lambda: any("manageJobsWithoutQueueName" in each["message"]
                             for each in self.events("ApplicationRejected")), "the refusal")
        self.assertEqual(self.pods("bare"), [])
        self.kubectl("label", "job/bare", K + "queue-name=q")
        self.await_fates("bare", "root.q")
        self.await_value(lambda: self.kubectl(
            "get", "workloads", "-ojsonpath={..podSetAssignments[0].resourceUsage}"),
            '{"cpu":"1500m"}')

    def test_a_failed_pod_is_removed_and_a_crashing_one_replaced(self):
        def report(name, status):
            self.plane.call("PATCH", f"/api/v1/namespaces/{self.ns}/pods/{name}/status",
                            {"status": status})
        plugins = {"RemoveFailedPods": {"minPodLifetimeSeconds": 0},
                   "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 3}}
        self.apply(resource("v1", "ConfigMap", "descheduler", "monoq", data={
            "policy.yaml": json.dumps({
                "apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [{
                    "pluginConfig": [{"name": k, "args": v} for k, v in plugins.items()],
                    "plugins": {"deschedule": {"enabled": list(plugins)}}}]})}))
        self.apply(node("n"), [deployment(name, 1, terminationGracePeriodSeconds=0)
                               for name in ("crashes", "fails")])
        self.start()
        self.await_nodes("", "n", "n")
        crashes, fails = (each["metadata"]["name"] for each in self.pods())
        report(fails, {"phase": "Failed", "reason": "Evicted"})
        report(crashes, {"phase": "Running", "containerStatuses": [{
            "name": "main", "image": "pause", "imageID": "", "ready": False, "restartCount": 3,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]})
        self.await_value(lambda: {crashes, fails} & {p["metadata"]["name"] for p in self.pods()},
                         set())
        self.await_nodes("", "n", "n")
        self.await_value(lambda: [len(self.events(why)) for why in ("Removed", "Moved")], [1, 1])
