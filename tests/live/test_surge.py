"""Surges with the real controllers. A Service's ready endpoints are counted at every change."""
from guarded import Guarded
from manifests import SOURCE, budget, deployment, node, prefers
from surging import DETACHED, Surging

EXAMPLE = SOURCE / "examples/make-room"


class Surges(Surging):
    def make_room(self, crashes):
        self.config = EXAMPLE / "policy.yaml"
        self.kubectl("apply", "-f", EXAMPLE / "cluster.yaml")
        self.await_nodes("", *[""] * 4)
        self.run_until(lambda: self.places("small") + self.places("big"), ["n1", "n2"] * 2)
        fewest = self.serve("small", 2)
        if crashes:
            self.crash_from_now_on()
        self.kubectl("apply", "-f", EXAMPLE / "new.yaml")
        self.run_until(lambda: sorted(self.places("new") + self.places("small")) in
                       (["n1", "n2", "n2"], ["n1", "n1", "n2"]), True)
        self.assertEqual((fewest(), self.evictions(), len(self.kubelet.started)), (2, 1, 6))

    def test_making_room(self):
        self.make_room(crashes=False)
        self.await_value(lambda: [len(self.events(each)) for each in ("Moving", "Moved")], [1, 1])

    def test_making_room_with_a_crash_at_each_step(self):
        self.make_room(crashes=True)
        self.assertLessEqual({"record", "detach", "binding", "eviction"},
                             {step for step, _ in self.steps})

    def return_to_spot(self, crashes):
        """The budget would refuse any eviction that came first."""
        fewest = self.on_demand(1, budget("web", 1))
        self.await_value(lambda: self.plane.items(
            f"/apis/policy/v1/namespaces/{self.ns}/poddisruptionbudgets")[0]["status"][
                "currentHealthy"], 1)
        self.add_spot()
        if crashes:
            self.crash_from_now_on()
        self.run_until(lambda: self.places("web"), ["spot"])
        self.assertEqual((fewest(), self.evictions(), len(self.kubelet.started)), (1, 1, 2))

    def test_back_to_spot(self):
        self.return_to_spot(crashes=False)

    def test_back_to_spot_with_a_crash_at_each_step(self):
        self.return_to_spot(crashes=True)
        self.assertEqual([step for step, _ in self.steps if step != "record"],
                         ["detach", "binding", "eviction"])

    def test_a_replacement_that_never_turns_ready_is_withdrawn(self):
        fewest = self.stop_half_way(1, patience="2s")
        self.run_until(lambda: self.places("web"), ["od"])
        self.assertEqual((fewest(), self.evictions(), self.pods()[0]["metadata"]["name"]),
                         (1, 0, next(iter(self.kubelet.started))))

    def test_a_standby_finishes_the_leaders_move(self):
        fewest = self.stop_half_way(1)
        self.scheduler.kill()
        leader = self.start("--config", self.config, "--leader-elect")
        leader.await_log("leading")
        self.scheduler = self.start("--config", self.config, "--leader-elect")
        leader.stop()
        self.scheduler.await_log("leading")
        self.kubelet.is_stuck = lambda pod: False
        self.run_until(lambda: self.places("web"), ["spot"])
        self.assertEqual((fewest(), self.evictions(), len(self.kubelet.started)), (1, 1, 2))

    def test_a_lost_record_leaves_no_stray(self):
        fewest = self.stop_half_way(1)
        self.scheduler.kill()
        self.plane.request("DELETE", "/api/v1/namespaces/monoq/configmaps/monoq-moves")
        self.config.write_text("rebalance = {};")
        self.run_until(lambda: self.places("web"), ["od"])
        self.assertEqual(fewest(), 1)

    def test_a_scale_down_half_way(self):
        fewest = self.stop_half_way(2)
        self.kubectl("scale", "deployment/web", "--replicas=1")
        self.run_until(lambda: self.places("web"), ["od"])
        self.assertEqual(fewest(), 1)

    def test_a_rollout_half_way(self):
        fewest = self.stop_half_way(1)
        stuck = list(self.kubelet.started)[-1]
        self.kubelet.is_stuck = lambda pod: pod["metadata"]["name"] == stuck
        self.kubectl("set", "image", "deployment/web", "main=next")
        self.run_until(lambda: [p["spec"]["containers"][0]["image"] for p in self.pods()], ["next"])
        self.run_until(lambda: self.places("web"), ["spot"])
        self.assertEqual(fewest(), 1)

    def test_a_deletion_half_way_needs_no_scheduler(self):
        self.stop_half_way(1)
        self.scheduler.kill()
        self.kubectl("delete", "deployment/web")
        self.await_value(self.pods, [])


class UnderTheChartsPolicies(Guarded):
    def test_monoq_detaches_a_tenants_pod_and_nobody_else_may(self):
        self.configure('rebalance = { return_to_preferred = true; min_age = "0s"; };')
        self.start_kubelet()
        scheduler = self.start_alone()
        self.apply(node("od"))
        self.assertEqual(self.refusal(deployment("web", 1, affinity=prefers("pool", spot=9))), "")
        self.await_value(lambda: [p["status"]["phase"] for p in self.pods()], ["Running"])
        self.assertIn("only monoq writes",
                      self.tenant("annotate", "pods", "--all", DETACHED + "={}"))
        scheduler.stop()
        self.apply(node("spot", labels={"pool": "spot"}))
        self.start_alone()
        self.await_value(lambda: len(self.events("Moved")), 1)
        self.await_nodes("web", "spot")
        self.assertEqual((len(self.events("Moving")), self.users("web")), (1, ["alice"]))
