"""What monoq shows to autoscalers, and how the simulator's autoscaler responds."""
from harness import Case
from manifests import (HOST, REQUIRED, SOURCE, application, deployment, gang, job, node, pod,
                       prefers,
                       priority_class, queue, queues, resource, restart, workload)

SPOT = prefers("pool", spot=100, od=10)
WAIT = {"monoq.dev/prefer-wait": "120s"}
ON_DEMAND = node("od", 64, {"pool": "od"})


def pool(name, most, cpu=4, at=None, **spec):
    return resource("sim.monoq.dev/v1alpha1", "NodePool", name, at=at, spec={
        "max": most, "bootTime": "60s", **spec, "template": {
            "metadata": {"labels": {"pool": name}},
            "status": {"allocatable": {"cpu": str(cpu), "pods": "110"}}}})


def names(report):
    return [each["name"] for each in report.json["nodes"]]


class Demand(Case):
    def test_headroom_is_spent_once_across_the_tree(self):
        report = self.simulate(queues(queue("p", 4, queues=[queue("a"), queue("b")])),
                               pool("p", 9, 1),
                               [deployment(q, 4, queue=f"root.p.{q}") for q in "ab"])
        self.assertEqual(len(names(report)), 4)

    def test_a_whole_gang_is_demand_and_so_are_its_absent_members(self):
        self.assertEqual(names(self.simulate(pool("p", 9, min=1), gang("g", 2, 4),
                                             job("g", 2, 4, app="g"))),
                         ["p-1", "p-2"])
        spark = application("s", spec={"taskGroups": [
            {"name": "driver", "minMember": 1, "minResource": {"cpu": "1"}},
            {"name": "executor", "minMember": 2, "minResource": {"cpu": "4"}}]})
        for more in ([], [restart(30)]):
            report = self.simulate(pool("p", 9), spark, more,
                                   pod("driver", app="s",
                                       annotations={"monoq.dev/task-group": "driver"}))
            self.assertEqual((len(names(report)), report.starts("driver")), (3, [60]))
            self.assertEqual(len(report.json["pods"]), 1)

    def test_preemptors_buy_no_nodes_while_their_victims_stop(self):
        report = self.simulate(priority_class("high", 9), node("n", 4), pool("p", 9),
                               [pod(f"low{i}") for i in range(4)],
                               deployment("high", 4, priorityClassName="high", at=10))
        self.assertEqual((names(report), report.starts("high")), (["n"], [40] * 4))

    def test_a_node_that_comes_within_the_preemption_delay_spares_everyone(self):
        delayed = queue("a", guaranteed=4, properties={"preemption.delay": "60s"})
        report = self.simulate(queues(delayed, queue("b")), node("n", 4),
                               pool("p", 1, bootTime="40s"),
                               pod("old", 4, queue="root.b"), pod("new", 4, queue="root.a", at=10))
        self.assertEqual((report.starts("new"), report.evictions()), ([50], 0))


class Fallback(Case):
    def test_replicas_all_take_the_preferred_node(self):
        report = self.simulate(ON_DEMAND, node("spot", 8, {"pool": "spot"}),
                               deployment("web", 2, affinity=SPOT))
        self.assertEqual(report.nodes("web"), {"spot": 2})

    def test_a_preferred_pool_grows_from_zero_only_with_a_wait(self):
        work = [ON_DEMAND, pool("spot", 9)]
        self.assertEqual(self.simulate(work, deployment("web", 2, 3, affinity=SPOT)).nodes("web"),
                         {"od": 2})
        waiting = deployment("web", 2, 3, affinity=SPOT, annotations=WAIT)
        self.assertFates(self.simulate(work, waiting, until="30s"), web={"WaitingForPreferred": 2})
        for more in ([], [restart(30)]):
            report = self.simulate(work, waiting, more)
            self.assertEqual((names(report), report.starts("web")),
                             (["od", "spot-1", "spot-2"], [60, 60]))

    def test_a_queue_sets_the_default_and_quota_bounds_the_demand(self):
        report = self.simulate(ON_DEMAND, pool("spot", 9), deployment("web", 5, 4, affinity=SPOT),
                               pod("now", 0, affinity=SPOT,
                                   annotations={"monoq.dev/prefer-wait": "0s"}),
                               conf='queues = ({ name = "default"; max = "cpu=8";'
                                    ' prefer_wait = "2m"; });')
        self.assertEqual((report.nodes("web"), report.starts("now")),
                         ({"spot-1": 1, "spot-2": 1}, [0]))
        self.assertEqual(len(names(report)), 3)

    def test_a_gang_falls_back_whole_and_the_pool_is_backed_off(self):
        def train(name, at):
            return [gang(name, 10, 4),
                    job(name, 10, 4, app=name, affinity=SPOT, annotations=WAIT, at=at, run_for=60)]
        report = self.simulate(ON_DEMAND, pool("spot", 5), train("a", 0), train("b", 200),
                               train("c", 1000))
        self.assertEqual([set(report.starts(name)) for name in "abc"], [{120}, {200}, {1120}])

    def test_work_returns_when_the_stock_does(self):
        report = self.report("simulate", "-o", "json", SOURCE / "examples/spot-fallback")
        self.assertEqual(report.starts("render")[:3], [120] * 3)
        self.assertEqual(report.nodes("render"), {f"spot-{i}": 1 for i in (1, 2, 3)})
        self.assertGreater(min(a["at_s"] for a in report.json["actions"] if a["verb"] == "evict"),
                           1860 - 1)

    def test_no_demand_outlives_its_waiter(self):
        stale = pod("monoq-demand-0-0", 4, labels={"monoq.dev/demand": "true"},
                    schedulerName="monoq-demand",
                    status={"conditions": [{"type": "PodScheduled", "status": "False",
                                            "reason": "Unschedulable"}]})
        report = self.simulate(ON_DEMAND, pool("spot", 0), pool("spot", 9, at=60), stale,
                               pod("p", 4, affinity=SPOT, annotations=WAIT, delete_at=30),
                               restart(30))
        self.assertEqual(names(report), ["od"])


class Pools(Case):
    def test_the_first_by_name_that_helps_with_its_daemons_and_anti_affinity(self):
        apart = {"podAntiAffinity": {
            REQUIRED: [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}]}}
        report = self.simulate(pool("c", 9, 16), pool("b", 1, 16), pool("a", 9, 4),
                               workload("DaemonSet", "ds", {}),
                               deployment("web", 2, 4, affinity=apart))
        self.assertEqual(report.nodes("web"), {"b-1": 1, "c-1": 1})
        self.assertEqual(len(names(report)), 2)

    def test_empty_nodes_go_after_ten_minutes_but_not_below_the_min(self):
        def run(second_at):
            return self.simulate(pool("p", 9, min=1), job("a", 2, 4, run_for=100),
                                 job("b", 2, 4, at=second_at))
        self.assertEqual([run(600).starts("b"), run(800).starts("b")], [[600, 600], [800, 860]])

    def test_a_lost_node_is_replaced_unless_the_stock_is_out(self):
        work = [pool("p", 1), deployment("web", 1, 4)]
        self.assertEqual(self.simulate(work, pool("p", 1, at=100, lost=["p-1"])).nodes("web"),
                         {"p-2": 1})
        self.assertEqual(self.simulate(work, pool("p", 0, at=100, lost=["p-1"])).nodes("web"), {})
        self.assertEqual(names(self.simulate(work, pool("p", 0, at=30))), [])

    def test_a_bad_pool(self):
        self.write("p.yaml", pool("p", 1, bootTime="soon"))
        self.assertRegex(self.monoq("validate", "p.yaml", status=1).stderr,
                         r"p.yaml:\d+: spec.bootTime")
