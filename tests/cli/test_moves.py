"""Moves: making room, returning, spreading and packing, and the descheduler's policies."""
import json

from harness import Case
from manifests import (HOST, REQUIRED, SOURCE, ZONE, budget, claim, deployment, gang, job, node,
                       pod, prefers, priority_class, queue, queues, resource, restart,
                       stateful_set, storage_class, volume)

ROOM = "rebalance = { make_room = true; };"
RETURN = "rebalance = { return_to_preferred = true; };"
ALL = ("rebalance = { make_room = true; return_to_preferred = true; duplicates = true;"
       ' spread = "cpu=75"; pack = "cpu=50"; };')
POLICY = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"}


def on(nodes, name, cpu=1, annotations=None, make=deployment, **fields):
    return make(name, len(nodes.split(",")), cpu, **fields,
                annotations={"sim.monoq.dev/start-on": nodes, **(annotations or {})})


def policy(plugin, args=None, evictor=None, **top):
    return {**POLICY, **top, "profiles": [{
        "name": "p", "plugins": {"balance": {"enabled": [plugin]}},
        "pluginConfig": [{"name": plugin, "args": args or {}},
                         {"name": "DefaultEvictor", "args": evictor or {}}]}]}


def evictions(report):
    return [a["at_s"] for a in report.json["actions"] if a["verb"] == "evict"]


class MakeRoom(Case):
    NODES = [node("a", 4), node("b", 4), pod("rock", 2, nodeName="b"), pod("new", 4, at=10)]

    def test_the_example(self):
        report = self.report("simulate", "-o", "json", SOURCE / "examples/make-room")
        self.assertFates(report, big={"root.default": 2}, new="root.default",
                         small={"root.default": 2, "Evicted": 1})
        self.assertRegex(report.events("Moved")[0],
                         r"from n\d to move to n\d, to make room for .*new")

    def test_the_waiting_pod_gets_the_room_that_two_moves_free(self):
        work = [[node(n, 8) for n in "abc"], pod("new", 4, at=10),
                [on(n, f"{n}{size}", size) for n,
                 sizes in dict(a=(4, 2, 1), b=(4, 2), c=(4, 2, 1)).items()
                 for size in sizes]]
        for more in ([], [restart(10)], [restart(20)]):
            report = self.simulate(work, more, conf=ROOM)
            self.assertEqual((report.starts("new"), report.evictions()), ([40], 2))
            self.assertEqual(len([p for p in report.json["pods"] if p["state"] == "Running"]), 9)

    def test_the_fewest_pods_and_then_the_smallest(self):
        report = self.simulate(
            node("a", 8), node("b", 8), node("c", 3), on("a,a", "ones"), on("a", "three", 3),
            on("b", "two", 2), pod("rock-a", 1, nodeName="a"), pod("rock-b", 4, nodeName="b"),
            pod("new", 4, at=10), conf=ROOM)
        self.assertEqual((report.fate("two")["Evicted"], report.evictions()), (1, 1))

    def test_what_is_never_moved(self):
        ignore = {"podFailurePolicy": {"rules": [
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}}
        for moves, work in [
                (1, on("a", "x", 2)), (1, on("a", "x", 2, make=job, spec=ignore)),
                (0, on("a", "x", 2, make=stateful_set)), (0, on("a", "x", 2, make=job)),
                (0, on("a", "x", 2, {"monoq.dev/movable": "false"})),
                (0, on("a", "x", 2, volumes=[{"name": "v", "emptyDir": {}}])),
                (0, on("a", "x", 2, schedulerName="other")), (0, [on("a", "x", 2), budget("x", 2)]),
                (0, [gang("g", 1, 2), on("a", "x", 2, app="g")]),
                (0, on("a", "x", 2, nodeSelector={HOST: "a"})),
                (0, [on("a", "x", 2, claims=["c"]), storage_class("s"), volume("v", "s", on="a"),
                     claim("c", "s", volume="v")])]:
            with self.subTest(work=work):
                report = self.simulate(self.NODES, work, conf=ROOM)
                self.assertEqual([report.evictions(), len(report.starts("new"))], [moves] * 2)

    def test_it_comes_before_preemption(self):
        report = self.simulate(priority_class("high", 9), self.NODES[:3], on("a", "x", 2),
                               pod("new", 4, at=10, priorityClassName="high"), conf=ROOM)
        self.assertEqual((report.nodes("x"), report.events("Preempted")), ({"b": 1}, []))

    def test_for_a_gang_with_replicas_one_at_a_time_within_their_budget(self):
        report = self.simulate([node(n, 4) for n in "abc"], on("a,b,c", "web"), budget("web", 2),
                               gang("g", 2, 4), job("g", 2, 4, app="g", at=10), conf=ROOM)
        self.assertEqual(([*report.nodes("web").values()], report.starts("g")), ([3], [40, 40]))
        verbs = [a["verb"] for a in report.json["actions"]]
        self.assertEqual(verbs[:4], ["bind", "evict", "bind", "evict"])

    def test_a_replacement_in_a_full_queue_keeps_its_place(self):
        report = self.simulate(
            queues(queue("full", 2), queue("default")), self.NODES,
            on("a", "x", 2, {"monoq.dev/movable": "true"}, queue="root.full"),
            pod("thief", 2, queue="root.full", at=5), conf=ROOM)
        self.assertEqual((report.nodes("x"), report.starts("x")), ({"b": 1}, [0, 40]))
        self.assertFates(report, thief="OverQuota", new="root.default")

    def test_fairness_and_proportion_apply(self):
        def run(size, **guarantees):
            return self.simulate(
                queues(*[queue(q, guaranteed=guarantees.get(q)) for q in ("ours", "theirs")]),
                node("a", size), node("b", 16), on("a", "x", size, queue="root.theirs"),
                pod("new", 1, queue="root.ours", nodeSelector={HOST: "a"}, at=10), conf=ROOM)
        self.assertEqual([run(2).evictions(), run(2, theirs=8).evictions(), run(16).evictions()],
                         [1, 0, 0])

    def test_a_replacement_that_never_comes_frees_its_room_and_pauses_the_workloads_moves(self):
        orphans = [pod(f"x{i}", 1, nodeName=n, meta={"ownerReferences": [
            {"apiVersion": "x.io/v1", "kind": "Thing", "name": "x", "uid": "x",
             "controller": True}]})
            for i, n in enumerate("aa")]
        report = self.simulate(self.NODES, orphans, pod("late", 2, at=20, nodeSelector={HOST: "b"}),
                               conf=ROOM,
                               until="25m")
        self.assertEqual((evictions(report), report.starts("late")), ([10], [370]))


class Return(Case):
    SPOT = {"pool": "spot"}

    def test_only_to_a_node_that_is_better_and_has_room(self):
        work = [node("od1"), node("od2"),
                on("od1,od1,od1", "web", 2, affinity=prefers("pool", spot=9))]
        self.assertEqual(self.simulate(work, node("spot", 1, self.SPOT), conf=RETURN).evictions(),
                         0)
        report = self.simulate(work, node("spot", 2, self.SPOT, at=100), conf=RETURN)
        self.assertEqual((report.nodes("web"), evictions(report)), ({"od1": 2, "spot": 1}, [300]))

    def test_replicas_go_one_at_a_time_and_within_the_cap(self):
        nodes = [node("od", 64), node("spot", 64, self.SPOT)]
        report = self.simulate(nodes, on("od,od,od", "web", affinity=prefers("pool", spot=9)),
                               conf=RETURN)
        self.assertEqual([a["verb"] for a in report.json["actions"]], ["bind", "evict"] * 3)
        report = self.simulate(nodes, [on("od", f"d{i}", affinity=prefers("pool", spot=9))
                                       for i in range(25)],
                               conf=RETURN)
        self.assertEqual(evictions(report), [300] * 20 + [360] * 5)

    def test_a_setting_spares_few_replicas(self):
        conf = "rebalance = { return_to_preferred = true; min_replicas = 2; };"
        report = self.simulate(node("od"), node("spot", 9, self.SPOT), conf=conf, *[
            on(nodes, name, affinity=prefers("pool", spot=9)) for name,
            nodes in (("one", "od"), ("two", "od,od"))])
        self.assertEqual([report.nodes("one"), report.nodes("two")], [{"od": 1}, {"spot": 2}])

    def test_to_a_better_flavor_when_its_quota_frees(self):
        conf = RETURN + """flavors = ({ name = "a"; node_labels = "f=a"; },
            { name = "b"; node_labels = "f=b"; });
            queues = ({ name = "default"; max = "cpu@a=1";
                        resource_groups = ({ resources = ["cpu"]; flavors = ["a", "b"]; }); });"""
        report = self.simulate([node(f, 9, {"f": f}) for f in "ab"], pod("first", run_for=600),
                               deployment("web", 2, at=1), conf=conf)
        self.assertEqual((report.nodes("web"), evictions(report)), ({"a": 1, "b": 1}, [600]))

    def test_off_nodes_whose_rules_are_broken(self):
        apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOST,
                                                 "labelSelector": {"matchLabels": {"app": "x"}}}]}}
        skew = [{"topologyKey": ZONE, "maxSkew": 1, "labelSelector": {"matchLabels": {"app": "x"}}}]
        taint = {"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]}
        required = {"nodeAffinityType": [REQUIRED]}
        for plugin, args, spec, work, nodes in [
                ("NodeTaints", {}, taint, on("a", "x"), {"b": 1}),
                ("NodeTaints", {"excludedTaints": ["k=v"]}, taint, on("a", "x"), {"a": 1}),
                ("NodeTaints", {}, {"unschedulable": True}, on("a", "x"), {"a": 1}),
                ("NodeAffinity", required, {}, on("a", "x", nodeSelector={ZONE: "b"}), {"b": 1}),
                ("NodeAffinity", required, taint, on("a", "x"), {"a": 1}),
                ("InterPodAntiAffinity", {}, {}, on("a,a", "x", affinity=apart), {"a": 1, "b": 1}),
                ("TopologySpreadConstraint", {}, {},
                 on("a,a,a,a", "x", topologySpreadConstraints=skew),
                 {"a": 2, "b": 2})]:
            with self.subTest(plugin=plugin, args=args, spec=spec):
                report = self.simulate(node("a", 9, {ZONE: "a"}, spec), node("b", 9, {ZONE: "b"}),
                                       work,
                                       policy("RemovePodsViolating" + plugin, args))
                self.assertEqual(report.nodes("x"), nodes)


class Load(Case):
    def test_spread_only_to_nodes_that_stay_below(self):
        low = policy("LowNodeUtilization",
                     {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}})
        report = self.simulate([node(n, 10) for n in "ab"], on(",".join("a" * 8), "web"), low)
        self.assertEqual(report.nodes("web"), {"a": 5, "b": 3})
        self.assertEqual(self.simulate([node(n, 10) for n in "ab"], on("a", "big", 8),
                                       low).evictions(), 0)

    def test_pack_empties_a_node_whole_or_not_at_all(self):
        high = policy("HighNodeUtilization", {"thresholds": {"cpu": 60}})
        work = [[node(n, 10) for n in "abc"], on("a,a", "web"), on("b", "mid", 3),
                on("c", "full", 5), high]
        report = self.simulate(work)
        self.assertEqual({p["node"] for p in report.json["pods"] if p["state"] == "Running"}, {"c"})
        report = self.simulate(work, pod("rock", "100m", nodeName="a"),
                               pod("stone", "100m", nodeName="b"),
                               pod("pebble", "100m", nodeName="c"))
        self.assertEqual(report.evictions(), 0)

    def test_duplicates(self):
        work = [[node(n) for n in "abc"], on("a,a,a", "web")]
        self.assertEqual(self.simulate(work, policy("RemoveDuplicates")).nodes("web"),
                         dict(a=1, b=1, c=1))
        self.assertEqual(self.simulate(
            work, policy("RemoveDuplicates", {"excludeOwnerKinds": ["ReplicaSet"]})).evictions(), 0)

    def test_all_kinds_at_once_come_to_rest(self):
        report = self.simulate([node(n, 8, {"pool": n}) for n in "abcd"],
                               on("a,a,a,a,a,a,a", "web"),
                               on("b,c", "picky", 2, affinity=prefers("pool", d=9)),
                               pod("new", 8, at=900), conf=ALL)
        self.assertLess(report.json["stats"]["simulated_s"], 3 * 3600)
        self.assertGreater(report.evictions(), 0)


class Policies(Case):
    WORK = [node("a", 9, {"pool": "x"}), node("b", 9, {"pool": "x"}), priority_class("top", 5)]

    def test_the_evictors_filters_and_the_limits(self):
        disk = {"volumes": [{"name": "v", "emptyDir": {}}]}
        for moves, fields, args, evictor, top in [
                (1, {}, {}, {}, {}), (0, disk, {}, {}, {}),
                (1, disk, {}, {"evictLocalStoragePods": True}, {}),
                (1, {**disk, "annotations": {"descheduler.alpha.kubernetes.io/evict": ""}}, {}, {},
                 {}),
                (0, {}, {"namespaces": {"exclude": ["default"]}}, {}, {}),
                (0, {}, {}, {"labelSelector": {"matchLabels": {"a": "b"}}}, {}),
                (0, {}, {}, {"minReplicas": 3}, {}),
                (0, {}, {}, {"ignorePodsWithoutPDB": True}, {}),
                (0, {"priorityClassName": "top"}, {}, {"priorityThreshold": {"name": "top"}}, {}),
                (1, {}, {}, {"priorityThreshold": {"name": "top"}}, {}),
                (0, {}, {}, {"minPodAge": "48h"}, {}),
                (0, {}, {}, {}, {"maxNoOfPodsToEvictPerNode": 0}),
                (0, {}, {}, {}, {"nodeSelector": "pool notin (x, y)"}),
                (1, {}, {}, {}, {"nodeSelector": "pool in (x,y),!gone"})]:
            with self.subTest(fields=fields, args=args, evictor=evictor, top=top):
                report = self.simulate(self.WORK, on("a,a", "x", **fields),
                                       policy("RemoveDuplicates", args, evictor, **top))
                self.assertEqual(report.evictions(), moves)

    def test_in_its_config_map(self):
        stored = resource("v1", "ConfigMap", "descheduler",
                          data={"policy.yaml": json.dumps(policy("RemoveDuplicates"))})
        self.assertEqual(self.simulate(self.WORK, on("a,a", "x"), stored).evictions(), 1)

    def test_mistakes_and_other_plugins_are_named(self):
        for document, status, message in [
                (policy("Reaper"), 0, "Reaper has no effect"),
                (policy("RemoveDuplicate"), 0, "did you mean RemoveDuplicates"),
                (policy("LowNodeUtilization", {"thresholds": {"cpu": 20}}), 1,
                 "has no targetThresholds"),
                (policy("HighNodeUtilization", {"thresholds": {"cpu": 200}}), 1, "above 100"),
                ({**POLICY, "nodeSelector": "a b"}, 1, "is not a selector"),
                ({**POLICY, "nodeSelector": "a>b"}, 1, "is not a selector"),
                ({**POLICY, "apiVersion": "descheduler/v2"}, 1, "descheduler/v1alpha2")]:
            self.assertIn(message, self.monoq("validate", self.write("p.yaml", document),
                                              status=status).stderr)


class Profile(Case):
    def test_it_gives_the_longest_pass_only_when_asked(self):
        self.write("in.yaml", node("n"), deployment("web", 20))
        plain, profiled = (self.report("simulate", "-o", "json", *flag, "in.yaml").json["stats"]
                           for flag in ([], ["--profile"]))
        self.assertEqual(profiled.keys() - plain.keys(), {"longest_pass_s"})
        self.assertGreater(profiled["longest_pass_s"], 0)
