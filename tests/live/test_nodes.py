"""Preferences and volumes, with the real controllers."""
from control_plane import wait_for
from live import Live
from manifests import (SOURCE, claim, config_map, node, pod, stateful_set, storage_class, volume)

SELECTED = "volume.kubernetes.io/selected-node"


class Nodes(Live):
    def test_the_instance_fallback_example(self):
        example = SOURCE / "examples/instance-fallback"
        self.start()
        self.kubectl("apply", "-f", example / "nodes.yaml")
        manifest = (example / "render.yaml").read_text()
        self.kubectl("apply", "-f", "-", text=manifest.replace("replicas: 3", "replicas: 1"))
        self.await_nodes("render", "spot-economy-1")
        self.kubectl("scale", "deployment/render", "--replicas=2")
        self.await_nodes("render", "spot-economy-1", "spot-compute-1")
        self.kubectl("scale", "deployment/render", "--replicas=3")
        self.await_nodes("render", "spot-economy-1", "spot-compute-1", "on-demand-1")

    def test_a_stateful_set_on_local_volumes(self):
        self.start_kubelet()
        self.start()
        self.apply([node(name) for name in "abc"],
                   storage_class(self.ns, "kubernetes.io/no-provisioner"),
                   volume(f"{self.ns}-large", self.ns, "b", "9Gi"),
                   volume(f"{self.ns}-small", self.ns, "b"), volume(f"{self.ns}-c", self.ns, "c"))
        self.kubectl("wait", "--for=jsonpath={.status.phase}=Available",
                     *[f"pv/{self.ns}-{name}" for name in ("large", "small", "c")])
        self.apply(stateful_set("db", 2, storage_class=self.ns))
        self.await_nodes("db", "b", "c")
        self.assertEqual(self.kubectl("get", "pvc", "-o=jsonpath={..volumeName}").split(),
                         [f"{self.ns}-small", f"{self.ns}-c"])

    def await_mark(self, name):
        path = f"/api/v1/namespaces/{self.ns}/persistentvolumeclaims/{name}"
        return wait_for(lambda: (c := self.plane.call("GET", path)["metadata"]).get(
            "annotations", {}).get(SELECTED) and c, "the claim to be marked")

    def test_a_pod_is_bound_only_once_its_claim_is_provisioned(self):
        self.start()
        self.apply(node("a"), node("b"), storage_class(self.ns),
                   stateful_set("db", 1, storage_class=self.ns))
        self.await_fates("db", "WaitingForVolumes")
        self.assertEqual(self.await_mark("data-db-0")["annotations"][SELECTED], "a")
        # A provisioner asks for another node by removing the mark.
        self.kubectl("cordon", "a")
        self.kubectl("annotate", "pvc", "data-db-0", f"{SELECTED}-")
        marked = self.await_mark("data-db-0")
        self.assertEqual(marked["annotations"][SELECTED], "b")
        self.await_nodes("db", "")
        self.apply(volume(self.ns, self.ns, "b", spec={"claimRef": {
            "namespace": self.ns, "name": "data-db-0", "uid": marked["uid"]}}))
        self.await_nodes("db", "b")

    def test_room_is_released_when_provisioning_times_out(self):
        self.apply(node("n", 1), storage_class(self.ns), claim("c", self.ns),
                   config_map('volume_timeout = "1s";', ns="monoq"),
                   pod("a", claims=["c"]), pod("b"))
        scheduler = self.start()
        self.await_nodes("b", "n")
        self.assertIn("its claims were not bound within 1s", scheduler.log())
        self.await_fates("a", "Unschedulable")
