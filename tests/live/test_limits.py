"""Absurd objects that a real API server accepts."""
import json
import re
from pathlib import Path

from live import Live, fate
from manifests import REQUIRED, node, pod


class Limits(Live):
    def test_a_tenant_s_absurd_pods_harm_nobody(self):
        terms = [{"topologyKey": "none", "namespaceSelector": {}, "labelSelector": {
            "matchExpressions": [{"key": f"k{i}", "operator": "DoesNotExist"}]}}
            for i in range(3000)]
        repels = {"affinity": {"podAntiAffinity": {REQUIRED: terms}}}
        invented = {f"a.example/r{i}": "1" for i in range(900)}
        groups = json.dumps([{"name": "g", "minMember": 10**9, "minResource": {"cpu": "1"}}])
        scheduler = self.start(wrapper=("prlimit", "--cpu=90"))
        self.plane.create([node("n", 2)] + [{**each, "metadata": {
            **each["metadata"], "namespace": self.ns}} for each in (
            pod("terms", **repels), pod("bound", nodeName="n", **repels),
            pod("labels", labels={f"k{i}": "v" for i in range(20000)}),
            pod("names", container={"resources": {"limits": invented}}),
            pod("queue", annotations={"yunikorn.apache.org/queue": "q" * 255 * 1024}),
            pod("gang", annotations={"yunikorn.apache.org/task-groups": groups}))])
        self.await_value(lambda: {p["metadata"]["name"]: fate(p) for p in self.pods()}, {
            "terms": "Unsupported", "labels": "Unsupported", "names": "Unsupported",
            "bound": f"root.{self.ns}", "queue": "ApplicationRejected", "gang": "WaitingForGang"})
        for name, message in (("terms", "more than 64 terms in podAffinity"),
                              ("labels", "metadata.labels: has more than 1000 entries"),
                              ("names", "requests more than 64 different resources")):
            self.assertIn(message, self.pods(name)[0]["status"]["conditions"][0]["message"])
        self.apply(pod("other-1"), pod("other-2"))
        self.await_fates("other", f"root.{self.ns}", "Unschedulable")
        status = Path(f"/proc/{scheduler.process.pid}/status").read_text()
        self.assertLess(int(re.search(r"VmHWM:\s*(\d+)", status)[1]), 1 << 20)

    def test_a_flood_of_unreadable_pods_is_no_flood_in_the_log(self):
        labels = {f"k{i}": "v" for i in range(1001)}
        self.plane.create([pod(f"p{i}", ns=self.ns, labels=labels) for i in range(40)])
        scheduler = self.start()
        self.await_fates("p", *["Unsupported"] * 40)
        self.assertIn(scheduler.log().count("has more than 1000 entries"), range(1, 40))

    def test_a_pod_that_would_take_years_to_stop_is_the_last_choice_of_victim(self):
        self.start()
        self.plane.create([{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                            "metadata": {"name": self.ns}, "value": 9}])
        self.apply(node("n", 2), pod("other"), pod("slow", terminationGracePeriodSeconds=2**62))
        self.await_nodes("", "n", "n")
        self.apply(pod("urgent", priorityClassName=self.ns))
        self.await_value(lambda: [p["metadata"]["name"] for p in self.pods()
                                  if "deletionTimestamp" in p["metadata"]], ["other"])
