"""Where replicas, pods without requests and a gang's unlike members go."""
import itertools

from harness import Case
from kueue_manifests import K
from manifests import (HOST, REQUIRED, ZONE, deployment, job, node, pod, priority_class,
                       stateful_set)

RUNS = "root.default"


def members(*pods, level=None):
    """A pod group of pods that are each (name, cpu) or (name, cpu, fields)."""
    def member(name, cpu, fields=None):
        fields = dict(fields or {})
        own = fields.pop("level", level)
        wish = {K + "podset-required-topology": own} if own else {}
        return pod(name, cpu, **fields, labels={K + "pod-group-name": "g", "name": name},
                   annotations={K + "pod-group-total-count": str(len(pods)), **wish})
    return [member(*each) for each in pods]


def placed(report):
    return {p["name"]: p["node"] for p in report.json["pods"]}


class Rank(Case):
    def test_replicas_spread_over_zones_and_then_hosts_before_the_emptiest_node_counts(self):
        nodes = [node(name, 64 if name == "a1" else 4, {ZONE: name[0]})
                 for name in ("a1", "a2", "a3", "b1")]
        busy = [pod(f"on-{name}", 2, nodeName=name) for name in ("a2", "a3", "b1")]
        for kind in (deployment, stateful_set, job):
            report = self.simulate(nodes, busy, kind("web", 4, "100m", at=5))
            self.assertEqual(report.nodes("web"), {"a1": 1, "a2": 1, "b1": 2})

    def test_each_owner_of_one_application_spreads_by_itself(self):
        report = self.simulate(node("a", 64), node("b", 4), pod("on-b", 2, nodeName="b"),
                               [deployment(name, 2, "100m", app_id="shop") for name in "xy"])
        self.assertEqual([report.nodes(name) for name in "xy"], [{"a": 1, "b": 1}] * 2)

    def test_an_absent_request_counts_for_the_node_policy_alone(self):
        tasks = [pod(f"t{i}", container={"resources": {}}) for i in range(30)]
        report = self.simulate([node(name, 1) for name in "ab"], tasks)
        self.assertEqual(sorted(placed(report).values()), ["a"] * 15 + ["b"] * 15)


class Reservations(Case):
    def test_no_room_is_reserved_behind_a_pod_that_never_ends(self):
        def start(blocker):
            return self.simulate(node("n", 8), priority_class("filler", -1), blocker,
                                 pod("large", 8, at=1), job("first", 1, at=2, run_for=500),
                                 pod("small", at=400, run_for=9), until="10m").starts("small")
        self.assertEqual(start(deployment("service", 1)), [400])
        self.assertEqual(start(pod("bare")), [400])
        self.assertEqual(start(pod("limited", activeDeadlineSeconds=9999)), [])
        self.assertEqual(start(job("long", 1)), [])


class Gangs(Case):
    def test_a_leader_goes_where_it_costs_the_workers_nothing(self):
        for sizes in itertools.permutations((6, 7, 8)):
            report = self.simulate([node(name, cpu) for name, cpu in zip("abc", sizes)],
                                   members(("leader", 3), *[(f"w{i}", 2) for i in range(9)]))
            self.assertEqual(placed(report)["leader"], "abc"[sizes.index(7)])

    def test_the_names_of_unlike_members_do_not_matter(self):
        def needs(memory):
            return {"container": {"resources": {"requests": {"cpu": "2", "memory": memory}}}}
        rack = {"rack": "1"}
        for sizes in set(itertools.permutations(("3Gi", "1Gi", "3Gi"))):
            report = self.simulate(
                [node(name, 2, rack, room={"memory": memory})
                 for name, memory in zip("abc", ("32Gi", "32Gi", "1Gi"))],
                members(*[(name, 2, needs(size)) for name, size in zip("xyz", sizes)],
                        level="rack"))
            self.assertEqual(placed(report)["xyz"[sizes.index("1Gi")]], "c")

    def test_members_that_need_a_smaller_one_beside_them_come_after_it(self):
        near = {"affinity": {"podAffinity": {REQUIRED: [
            {"labelSelector": {"matchLabels": {"name": "leader"}}, "topologyKey": HOST}]}}}
        report = self.simulate(node("n", 8), members(("leader", 1), ("worker", 4, near)))
        self.assertFates(report, leader=RUNS, worker=RUNS)

    def test_each_pod_set_keeps_to_its_own_level(self):
        def hosts(*names):
            return placed(self.simulate(
                [node(name, 4, {"zone": name[0], "rack": name[:2]}) for name in names],
                members(("driver", 1, {"level": "zone"}), ("w1", 3), ("w2", 3), level="rack")))
        found = hosts("xa1", "yb1", "yc1", "yc2", "yd1")
        self.assertEqual(({found["w1"], found["w2"]}, found["driver"][0]), ({"yc1", "yc2"}, "y"))
        self.assertEqual(set(hosts("xa1", "xb1", "xc1").values()), {None})


class Nominations(Case):
    def starts(self, *more, **fields):
        def theirs(at, node_name):
            return pod("theirs", 2, schedulerName="other", priority=5, at=at,
                       status={"nominatedNodeName": node_name})
        return self.simulate(node("n", 3), theirs(0, "n"), [theirs(at, "") for at in more],
                             pod("ours", 2, at=10, **fields)).starts("ours")

    def test_another_schedulers_nomination_keeps_out_equal_and_lower_priority_while_it_lasts(self):
        self.assertEqual([self.starts(), self.starts(priority=5), self.starts(priority=6),
                          self.starts(100)], [[], [], [10], [100]])
