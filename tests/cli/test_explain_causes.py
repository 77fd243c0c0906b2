"""`explain` on work that has failed, or that waiting will not help."""
import json

from harness import Case
from manifests import deployment, node, pod, queue, queues, workload

YUNIKORN = "yunikorn.apache.org/"


class Causes(Case):
    def explain(self, what, *objects, conf=None):
        files = ["-f", self.write("in.yaml", *objects)]
        files += ["-f", self.write("monoq.conf", conf)] if conf else []
        return " ".join(self.monoq("explain", *what.split(), *files).stdout.split())

    def test_a_hard_gang_that_timed_out(self):
        groups = [{"name": "w", "minMember": 8, "minResource": {"cpu": "1"}}]
        world = [node("n", 4), pod("driver", app_id="e", annotations={
            YUNIKORN + "task-group-name": "w", YUNIKORN + "task-groups": json.dumps(groups),
            YUNIKORN + "schedulingPolicyParameters":
                "placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard"})]
        self.assertIn("Failed: the gang of application e did not", self.explain("app e", world))
        for what in ("app e", "pod driver"):
            self.assertIn("as ResourceReservationTimeout: the gang", self.explain(what, world))

    def test_a_pod_that_its_kubelet_failed(self):
        ended = {"name": "main", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
        for status, said in (({"reason": "Evicted", "message": "no disk"}, "Evicted: no disk"),
                             ({"containerStatuses": [ended]}, "OOMKilled: container main exited")):
            world = [node("n"), pod("p", app_id="a"),
                     pod("p", app_id="a", at=9, status={"phase": "Failed", **status})]
            self.assertIn("Failed as " + said, self.explain("pod p", world))

    def test_a_critical_pod_that_guarantees_block(self):
        world = [node("n", 4), queues(queue("default"), queue("prod", guaranteed=4)),
                 deployment("db", 2, 2, queue="prod")]
        daemon = workload("DaemonSet", "gpu", {}, ns="ops", at=60)
        said = self.explain("pod gpu-00001 -n ops", world, daemon)
        self.assertIn("add ops to system_namespaces", said)
        self.assertNotIn("Add 1 node", said)
        self.assertIn("Running on n", self.explain("pod gpu-00001 -n ops", world, daemon,
                                                   conf='system_namespaces = ["ops"];'))
        critical = pod("p", ns="ops", at=60, priorityClassName="system-node-critical")
        self.assertIn("add ops to system_namespaces", self.explain("pod p -n ops", world, critical))
        self.assertNotIn("system_namespaces", self.explain("pod p", world, pod("p", at=60)))

    def test_waiting_is_advised_only_if_it_can_help(self):
        def explain(cpu):
            return self.explain("pod big --until 20s", node("n", 8), deployment("svc", 1, 2),
                                pod("batch", 4, run_for=900), pod("big", cpu, at=5))
        self.assertIn("Wait for pod default/batch to end", explain(6))
        self.assertNotIn("Wait for", explain(8))
        self.assertRegex(explain(8), r"no room is held.*svc-\S+ never ends")
