"""Moves and demand pods, with the real controllers."""
import time

from live import Live, fate
from manifests import SOURCE, deployment, namespace, node, pod, prefers

EXAMPLE = SOURCE / "examples/make-room"


class Moves(Live):
    def placed(self):
        return {p["metadata"]["name"]: p["spec"].get("nodeName") for p in self.pods()}

    def test_one_small_pod_restarts_on_the_other_node_and_all_five_run(self):
        self.start_kubelet()
        self.kubectl("apply", "-f", EXAMPLE / "cluster.yaml")
        self.await_nodes("", *[""] * 4)
        self.await_value(lambda: [n["spec"].get("taints")
                                  for n in self.plane.items("/api/v1/nodes")], [None] * 2)
        self.start("--config", EXAMPLE / "policy.yaml")
        self.await_nodes("small", "n1", "n2")
        self.await_nodes("big", "n1", "n2")
        before = self.placed()
        self.kubectl("apply", "-f", EXAMPLE / "new.yaml")
        self.await_fates("new", f"root.{self.ns}")
        self.await_value(lambda: [p["status"]["phase"] for p in self.pods()], ["Running"] * 5)
        after = self.placed()
        gone, = before.keys() - after.keys()
        replacement, = (name for name in after.keys() - before.keys() if name.startswith("small"))
        self.assertTrue(gone.startswith("small"))
        self.assertNotEqual(before[gone], after[replacement])
        self.await_value(lambda: len(self.events("Moved")), 1)

    def test_the_next_replica_waits_until_the_replacement_is_ready(self):
        def make_ready(pods):
            for each in pods:
                self.plane.call(
                    "PATCH", f"/api/v1/namespaces/{self.ns}/pods/{each['metadata']['name']}/status",
                                {"status": {"phase": "Running",
                                            "conditions": [{"type": "Ready", "status": "True"}]}})
        conf = self.plane.folder / "moves.conf"
        conf.write_text("rebalance = { make_room = true; };")
        self.start("--config", conf)
        self.apply(node("a", 4), deployment("web", 2, terminationGracePeriodSeconds=0))
        self.await_nodes("web", "a", "a")
        make_ready(self.pods("web"))
        self.apply(node("b", 2), pod("new", 4))
        self.await_nodes("web", "a", "b")
        time.sleep(2)
        self.await_nodes("web", "a", "b")
        make_ready(self.pods("web"))
        self.await_nodes("web", "b", "b")
        self.await_nodes("new", "a")

    def test_a_demand_pod_passes_pod_security_and_does_not_outlive_a_crash(self):
        self.apply(node("od", 8), pod("p", 2, affinity=prefers("pool", spot=9),
                                      annotations={"monoq.dev/prefer-wait": "1h"}))
        self.apply(namespace(self.ns, labels={"pod-security.kubernetes.io/enforce": "restricted"}))
        scheduler = self.start()
        self.await_fates("p", "WaitingForPreferred")
        self.await_fates("monoq-demand", "Unschedulable")
        demand, = self.pods("monoq-demand")
        self.assertEqual(demand["spec"]["containers"][0]["resources"]["requests"], {"cpu": "2"})
        self.assertIn("'values': ['spot']", str(demand["spec"]["affinity"]["nodeAffinity"]))
        scheduler.kill()
        self.kubectl("annotate", "pod/p", "--overwrite", "monoq.dev/prefer-wait=0s")
        self.start()
        self.await_fates("monoq-demand")
        self.await_value(lambda: fate(self.pods("p")[0]), f"root.{self.ns}")
