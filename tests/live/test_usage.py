"""The usage history in the API server."""
import json
import time

from control_plane import wait_for
from kueue_manifests import cluster_queue, group, kueue, via
from live import Live, install_crds
from manifests import config_map, node, pod
from rest import Api, lines

RECORDS = "/api/v1/namespaces/monoq/configmaps"
CONF = ('usage_half_life = "10s"; queues = ({ name = "a"; });'
        'admission_fair_sharing = { sampling_interval = "1s"; };')


class Usage(Live):
    def stored(self):
        return next((each["data"]["record.json"] for each in self.plane.items(RECORDS)
                     if each["metadata"]["name"] == "monoq-usage"), None)

    def consumed(self):
        status = json.loads(self.kubectl("get", "lq/q", "-o", "json")).get("status", {})
        past = status.get("fairSharing", {}).get("admissionFairSharingStatus", {})
        amount = past.get("consumedResources", {}).get("cpu", "0")
        return int(amount[:-1]) / 1000 if amount.endswith("m") else int(amount)

    def test_the_history_outlasts_a_failover_and_damage_costs_nothing_else(self):
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors,localqueues",
                        "--all", "-A")
        self.addCleanup(self.plane.kubectl, "-n", "monoq", "delete", "lease", "--all")
        self.apply(config_map(CONF, ns="monoq"), node("n", 8), kueue("ResourceFlavor", "any"),
                   cluster_queue("q", group(any=2), admissionScope={
                       "admissionMode": "UsageBasedAdmissionFairSharing"}),
                   pod("ends", 4, queue="a"), pod("stays", 2, labels=via("q")))
        leader = self.start("--leader-elect", "--lease-duration=3s")
        self.await_fates("", "root.a", "root.q")
        began = time.time()
        standby = self.start("--leader-elect", "--lease-duration=3s")
        wait_for(self.stored, "the record")
        first = self.stored()
        self.kubectl("delete", "pod/ends", "--force")
        wait_for(lambda: self.consumed() > 0.4, "the LocalQueue's status")
        leader.stop()
        standby.await_log("leading")

        api = Api(standby.port)
        self.await_value(lambda: len(api.ask("/api/v1/usage")["queues"]), 2)
        ran = time.time() - began
        a, q = api.ask("/api/v1/usage")["queues"]
        self.assertEqual((a["name"], a["started"], q["started"]), ("root.a", 1, 1))
        self.assertTrue(2 < a["resource_hours"]["cpu"] * 3600 / 4 < ran + 3, a)
        self.assertAlmostEqual(q["resource_hours"]["cpu"] * 3600 / 2, ran, delta=5)
        self.assertRegex(" ".join(lines(api.explain("queue/root.a"))), r" 0.0% now plus (?!0.0%)")
        self.assertEqual(self.stored(), first, "it was written twice in a minute")
        standby.stop()

        self.plane.call("PATCH", RECORDS + "/monoq-usage",
                        {"data": {"record.json": first.replace('"cells":[[0', '"cells":[[7')}})
        last = self.start()
        last.await_log("the usage history begins afresh")
        self.apply(pod("next", queue="a"))
        self.await_fates("next", "root.a")
        wait_for(lambda: json.loads(self.stored())["start"] > json.loads(first)["end"], "a record")
