"""Demand pods, with the real API server. Moves are in test_surge.py."""
from live import Live, fate
from manifests import namespace, node, pod, prefers


class Moves(Live):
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
