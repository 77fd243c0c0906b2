"""Kinds that monoq can do without, when they cannot be listed."""
import json

from control_plane import free_port, wait_for
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from live import Live, install_crds
from manifests import namespace, node, pod

DEFINITION = "crd/localqueues.kueue.x-k8s.io"


class WithoutConversion(Live):
    """Kueue's controller has gone, and with it the conversion of LocalQueues."""

    def setUp(self):
        super().setUp()
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors,localqueues",
                        "--all", "-A")
        self.addCleanup(self.store_as, "v1beta2")
        self.addCleanup(self.convert_by, {"strategy": "None", "webhook": None})
        self.store_as("v1beta1")
        self.apply(node("n", labels={"flavor": "a"}), flavor("a"), cluster_queue("q", group(a=1)))

    def store_as(self, version):
        self.plane.kubectl("patch", DEFINITION, "--type=json", "-p", json.dumps([
            {"op": "add", "path": f"/spec/versions/{i}/storage", "value": name == version}
            for i, name in enumerate(("v1beta2", "v1beta1"))]))

        def is_stored():
            self.plane.kubectl("apply", "-f", "-", text=json.dumps(kueue(
                "LocalQueue", "probe", ns="default", clusterQueue="none")))
            stored = self.plane.etcd_read("/registry/kueue.x-k8s.io/localqueues/default/probe")
            self.plane.kubectl("-n", "default", "delete", "localqueue/probe")
            return json.loads(stored)["apiVersion"].endswith(version)
        wait_for(is_stored, "the storage version")

    def convert_by(self, conversion):
        self.plane.kubectl("patch", DEFINITION, "--type=merge", "-p",
                           json.dumps({"spec": {"conversion": conversion}}))

    def lose_the_controller(self):
        self.convert_by({"strategy": "Webhook", "webhook": {
            "conversionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/convert"}}})

    def test_the_stored_version_is_read(self):
        self.lose_the_controller()
        self.apply([pod(f"p{i}", labels=via("q")) for i in range(2)])
        self.start()
        self.await_fates("p", "root.q", "OverQuota")

    def test_with_mixed_storage_only_pods_that_may_be_kueues_wait(self):
        other = f"{self.ns}-plain"
        self.store_as("v1beta2")
        self.apply(kueue("LocalQueue", "default", clusterQueue="q"), namespace(other))
        self.addCleanup(self.plane.kubectl, "-n", other, "delete", "pods", "--all", "--force")
        self.lose_the_controller()
        self.apply(pod("p0", labels=via("q")), pod("p1"), pod("free", ns=other))
        self.start().await_log("cannot be listed")
        wait_for(lambda: self.plane.items(f"/api/v1/namespaces/{other}/pods")[0]["spec"].get(
            "nodeName"), "the pod that does not depend on Kueue")
        self.await_fates("p", *["WaitingForAdmission"] * 2)
        self.convert_by({"strategy": "None", "webhook": None})
        self.await_fates("p", "root.q", "OverQuota")
