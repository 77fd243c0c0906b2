"""Running work stays, and a replacement gets what its pod had, with the real controllers."""
from control_plane import wait_for
from guarded import Guarded
from live import fate
from manifests import HOST, deployment, gang, job, node, pod, stateful_set

SMALL = "root.small"


class Replacements(Guarded):
    def fill(self, service):
        """The service uses all of its queue's quota, and pods older than its replacements wait."""
        self.start_kubelet()
        self.start_alone()
        self.apply(node("n"), service)
        self.await_fates("web", SMALL, SMALL)
        self.apply(job("backlog", 2, 2, queue=SMALL))
        self.await_fates("backlog", "OverQuota", "OverQuota")

    def await_replaced(self, count, *command):
        old = {p["metadata"]["uid"] for p in self.pods("web")}
        self.kubectl(*command)
        self.await_value(lambda: sorted((p["metadata"]["uid"] not in old, fate(p))
                                        for p in self.pods("web")),
                         [(False, SMALL)] * (2 - count) + [(True, SMALL)] * count)
        self.await_fates("backlog", "OverQuota", "OverQuota")

    def keeps_its_quota(self, service):
        self.fill(service)
        name = f"{service['kind']}/web"
        self.await_replaced(2, "rollout", "restart", name)
        for how in ("--wait=false", "--force"):
            self.await_replaced(1, "delete", "pod", self.pods("web")[0]["metadata"]["name"], how)
        self.kubectl("scale", name, "--replicas=1")
        wait_for(lambda: SMALL in map(fate, self.pods("backlog")), "the freed quota", 30)

    def test_a_rolling_deployment(self):
        self.keeps_its_quota(deployment("web", 2, 2, queue=SMALL, spec={
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}}))

    def test_a_recreated_deployment(self):
        self.keeps_its_quota(deployment("web", 2, 2, {"strategy": {"type": "Recreate"}},
                                        queue=SMALL))

    def test_a_stateful_set(self):
        self.keeps_its_quota(stateful_set("web", 2, 2, queue=SMALL))

    def test_a_deleted_pod_is_charged_until_its_grace_period_is_over_and_its_node_is_dead(self):
        self.start_alone()
        self.apply(node("a"), node("b"),
                   pod("old", 4, queue=SMALL, nodeSelector={HOST: "a"}))
        self.await_nodes("old", "a")
        self.kubectl("delete", "pod/old", "--grace-period=2", "--wait=false")
        self.apply(pod("new", 4, queue=SMALL, nodeSelector={HOST: "b"}))
        self.await_fates("new", "OverQuota")
        self.plane.request("PATCH", "/api/v1/nodes/a/status",
                           {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
        self.await_nodes("new", "b")
        self.assertEqual(self.stopping(), ["old"])

    def test_a_gang_outlives_a_member_whose_replacement_comes_first_also_after_a_crash(self):
        self.configure('gang_patience = "1s";')
        scheduler = self.start_alone()
        self.apply(node("a", 2), node("b", 2), gang("g", 2, 2), job("g", 2, 2, app="g"))
        self.await_nodes("g-", "a", "b")
        self.apply(pod("other", 2))
        self.await_fates("other", "Unschedulable")
        names = {p["spec"]["nodeName"]: p["metadata"]["name"] for p in self.pods("g-")}
        self.kubectl("delete", "node/b", f"pod/{names['b']}", "--force")
        # The Job's backoff outlasts the gang's patience.
        self.await_nodes("g-", "a", "")
        scheduler.kill()
        self.start_alone()
        self.apply(node("c", 2))
        self.await_nodes("g-", "a", "c")
        self.assertEqual((len(self.pods(names["a"])), self.stopping()), (1, []))

    def test_a_crash_does_not_take_a_member_that_left_for_one_to_come(self):
        scheduler = self.start_alone()
        self.apply(node("n", 4), gang("g", 2, 2), pod("first", 2, app="g"))
        self.await_nodes("first", "n")
        self.apply(pod("second", 2, app="g"))
        self.await_nodes("second", "n")
        self.kubectl("delete", "pod/second", "--force")
        wait_for(lambda: any(condition.get("reason") == "GangLostMembers" for condition
                             in self.pods("first")[0]["status"]["conditions"]), "the mark", 30)
        scheduler.kill()
        self.start_alone()
        self.apply(pod("other", 2))
        self.await_nodes("other", "n")

    def test_a_place_under_max_applications_outlasts_a_crash(self):
        one = {"queue": "root.one"}
        scheduler = self.start_alone()
        self.apply(node("small", 4), pod("first", app_id="flow", **one))
        self.await_nodes("first", "small")
        self.apply(pod("other", **one), pod("second", 8, app_id="flow", **one))
        self.await_fates("second", "Unschedulable")
        self.kubectl("delete", "pod/first", "--force")
        scheduler.kill()
        self.start_alone()
        self.apply(node("large", 8))
        self.await_nodes("second", "large")
        self.await_fates("other", "OverQuota")
