"""Two instances and one Lease."""
import signal
from collections import Counter

from control_plane import wait_for
from live import Live
from manifests import node, pod, priority_class

LEASE = "/apis/coordination.k8s.io/v1/namespaces/monoq/leases/monoq"
BACKLOG, QUOTA, NODES = 400, 300, 8


class Election(Live):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.plane.kubectl, "-n", "monoq", "delete", "lease", "--all")
        self.conf = self.plane.folder / "election.conf"
        self.conf.write_text(f'queues = ({{ name = "default"; max = "cpu={QUOTA}"; }});')

    def start_pair(self, duration="6s"):
        def start():
            return self.start("--leader-elect", f"--lease-duration={duration}", "--config",
                              self.conf)
        leader = start()
        leader.await_log("leading")
        standby = start()
        standby.await_log("the leader is")
        return leader, standby

    def bound(self):
        return Counter(p["spec"]["nodeName"] for p in self.pods() if "nodeName" in p["spec"])

    def interrupt_backlog(self, leader, how):
        self.plane.create([pod(f"p{i}", ns=self.ns) for i in range(BACKLOG)], at_once=4)
        self.plane.create([node(f"n{i}", 40) for i in range(NODES)])
        leader.process.send_signal(how)

    def assert_finishes_within_limits(self, standby):
        standby.await_log("leading")
        self.await_fates("", *["root.default"] * QUOTA, *["OverQuota"] * (BACKLOG - QUOTA))
        self.assertLessEqual(max(self.bound().values()), 40)

    def test_the_standby_carries_on_after_a_kill(self):
        leader, standby = self.start_pair()
        self.interrupt_backlog(leader, signal.SIGKILL)
        leader.kill()
        self.assert_finishes_within_limits(standby)
        self.assertEqual(self.plane.call("GET", LEASE)["spec"]["leaseTransitions"], 1)

    def test_a_leader_that_exits_releases_its_lease(self):
        leader, standby = self.start_pair("1h")
        self.interrupt_backlog(leader, signal.SIGTERM)
        self.assertEqual(leader.process.wait(30), 0)
        self.assert_finishes_within_limits(standby)

    def test_unwritten_reasons_and_events_do_not_keep_the_lease(self):
        leader = self.start("--leader-elect", "--lease-duration=1h")
        leader.await_log("leading")
        leader.process.send_signal(signal.SIGSTOP)
        self.plane.create([pod(f"p{i}", ns=self.ns) for i in range(3 * BACKLOG)], at_once=4)
        leader.process.send_signal(signal.SIGCONT)
        wait_for(lambda: self.events("FailedScheduling") or any(
            p["status"].get("conditions") for p in self.pods()), "the first reasons")
        leader.stop()
        self.assertEqual(self.plane.call("GET", LEASE)["spec"]["holderIdentity"], "")

    def test_a_frozen_leader_writes_nothing_when_it_wakes(self):
        leader, standby = self.start_pair()
        self.interrupt_backlog(leader, signal.SIGSTOP)
        self.assert_finishes_within_limits(standby)
        # With the standby gone, any write would be the old leader's.
        standby.kill()
        self.apply(pod("bait", 0))
        before = {p["metadata"]["resourceVersion"] for p in self.pods()}
        leader.process.send_signal(signal.SIGCONT)
        self.assertEqual(leader.process.wait(30), 1)
        self.assertIn("not renewed in time", leader.log())
        self.assertEqual({p["metadata"]["resourceVersion"] for p in self.pods()}, before)

    def test_a_standby_writes_nothing_and_takes_up_a_plan(self):
        leader, standby = self.start_pair("1h")
        self.apply(priority_class("high", 1000), node("n", 2), pod("a"), pod("b"))
        self.await_nodes("", "n", "n")
        self.apply(pod("urgent", priorityClassName="high"))
        wait_for(lambda: self.events("Preempted") and self.events("Preempting"), "the plan")
        leader.stop()
        standby.await_log("leading")
        self.start_kubelet()
        self.await_nodes("urgent", "n")
        self.await_value(lambda: [len(self.events(r)) for r in ("Preempted", "Scheduled")], [1, 3])
