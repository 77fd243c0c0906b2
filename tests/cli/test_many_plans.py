"""Many unlike pods that all want moves or victims, where one search speaks for others."""
from harness import Case
from manifests import budget, deployment, node, pod, priority_class, queue, queues

ROOM = "rebalance = { make_room = true; };"


def running(name, nodes, cpu, **fields):
    return deployment(name, len(nodes), cpu, **fields,
                      annotations={"sim.monoq.dev/start-on": ",".join(nodes)})


def asks(name, cpu, memory, **fields):
    made = pod(name, cpu, at=10, **fields)
    made["spec"]["containers"][0]["resources"]["requests"]["memory"] = memory
    return made


class Moves(Case):
    def test_no_room_is_reserved_for_moves_that_would_wait_long(self):
        # One move clears a node, and one may start in a minute.
        work = [[[node(f"n{i}", 4, room={"memory": "8Gi"}), running(f"small{i}", [f"n{i}"], 1)]
                 for i in range(40)], [asks(f"new{i:02}", 4, f"{i + 1}Mi") for i in range(20)]]
        conf = "rebalance = { make_room = true; per_minute = 1; };"
        early = self.simulate(work, conf=conf, until="20s")
        self.assertEqual(["room is held" in early.message(f"new{i:02}") for i in range(20)],
                         [True] * 8 + [False] * 12)
        report = self.simulate(work, conf=conf)
        self.assertEqual([report.starts(f"new{i:02}") for i in range(20)],
                         [[40 + 60 * i] for i in range(20)])

    def test_a_failure_for_memory_does_not_speak_for_a_pod_with_less(self):
        room = {"memory": "8Gi"}
        rock = asks("rock", "100m", "4Gi", nodeName="a")
        rock["metadata"]["annotations"] = {}
        report = self.simulate(
            node("a", 4, room=room), node("b", 2, room=room), rock, running("small", ["a"], 2),
            asks("first", 3, "6Gi"), asks("second", 3, "2Gi"), conf=ROOM)
        self.assertEqual((report.starts("first"), report.starts("second")), ([], [40]))

    def test_a_failure_behind_a_fence_does_not_speak_for_another_queue(self):
        report = self.simulate(
            queues(queue("a", properties={"preemption.policy": "fence"}), queue("b")),
            node("n", 4), node("m", 2), running("small", ["n"], 2, queue="root.b"),
            pod("fenced", 4, at=10, queue="root.a"), pod("free", 4, at=10, queue="root.b"),
            conf=ROOM)
        self.assertEqual((report.starts("fenced"), report.starts("free")), ([], [40]))


class Victims(Case):
    def test_a_failure_speaks_only_for_larger_pods_of_the_same_priority(self):
        cluster = [priority_class(f"p{value}", value) for value in (10, 20, 30)] + [
            node("n", 8), running("kept", ["n"], 4, labels={"app": "kept"}), budget("kept", 1),
            running("low", ["n"], 2), running("middle", ["n"], 2, priorityClassName="p20")]
        report = self.simulate(cluster, [pod(name, cpu, at=10, priorityClassName="p10")
                                         for name, cpu in dict(a=3, b=4, c=2).items()])
        self.assertEqual([report.starts(name) for name in "abc"], [[], [], [40]])
        report = self.simulate(cluster, pod("a", 3, at=10, priorityClassName="p10"),
                               pod("b", 4, at=20, priorityClassName="p30"))
        self.assertEqual([report.starts(name) for name in "ab"], [[], [50]])
