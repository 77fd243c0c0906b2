"""Filters, the rank, and volumes. tests/live compares the filters with kube-scheduler's."""
import json

from harness import Case
from manifests import (HOST, PREFERRED, REQUIRED, ZONE, among, claim, deployment, gang, job,
                       namespace, node, pod, priority_class, resource, restart, stateful_set,
                       storage_class, volume)

RUNS = "root.default"
ZONES = [node(f"{zone}{i}", labels={ZONE: zone}) for zone in "ab" for i in (1, 2)]
LOCAL = storage_class("local", "kubernetes.io/no-provisioner")


def term(app, key=HOST, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **more}


def spread(app, key=ZONE, when="DoNotSchedule"):
    return {"topologySpreadConstraints": [term(app, key, maxSkew=1, whenUnsatisfiable=when)]}


def taint(key, effect="NoSchedule"):
    return {"taints": [{"key": key, "effect": effect}]}


class Filters(Case):
    def test_the_message_groups_nodes_by_cause(self):
        report = self.simulate([node(f"s{i}", 1) for i in range(3)],
                               [node(f"g{i}", spec=taint("gpu")) for i in range(2)],
                               node("c", spec={"unschedulable": True}), pod("p", 2))
        self.assertEqual(report.message("p"), (
            "0/6 nodes are available: 3 lack cpu, 2 have taint gpu, 1 is cordoned; "
            "the pod needs cpu 2; the most "
            "free on an eligible node is cpu 1; number 1 in line in root.default"))

    def test_a_sleeping_pod_wakes_for_whatever_clears_its_cause(self):
        anti = {"podAntiAffinity": {REQUIRED: [term("x", ZONE)]}}
        port = {"ports": [{"containerPort": 80}]}
        elsewhere = term("x", namespaceSelector={"matchLabels": {"env": "prod"}})
        x = {"app": "x"}
        for cause, objects, fields in [
            ("cordon", [node("n", spec={"unschedulable": True}), node("n", at=9)], {}),
            ("taint", [node("n", spec=taint("t")), node("n", at=9)], {}),
            ("label", [node("n"), node("n", labels=x, at=9)], {"nodeSelector": x}),
            ("size", [node("n", 0), node("n", at=9)], {}),
            ("port", [node("n"), pod("x", container=port, hostNetwork=True, run_for=9)],
             {"container": port, "hostNetwork": True}),
            ("affinity", [node("n"), pod("x", labels=x, at=9)],
             {"affinity": {"podAffinity": {REQUIRED: [term("x")]}}}),
            ("anti-affinity on another node", [ZONES[:2], pod("x", 32, labels=x, run_for=9)],
             {"affinity": anti, "nodeSelector": {HOST: "a2"}}),
            ("repelled", [ZONES[:2], pod("x", affinity=anti, run_for=9)], {"labels": x}),
            ("relabelled", [ZONES[:2], pod("x", labels=x), pod("x", at=9)], {"affinity": anti}),
            ("namespace", [node("n"), pod("x", ns="o", labels=x),
                           namespace("o", labels={"env": "prod"}, at=9)],
             {"affinity": {"podAffinity": {REQUIRED: [elsewhere]}}}),
            ("claim", [node("n"), volume("v", "s"), claim("c", "s", volume="v", at=9)],
             {"claims": ["c"]}),
            ("volume", [node("n"), LOCAL, claim("c", "local"), volume("v", "local", at=9)],
             {"claims": ["c"]}),
        ]:
            with self.subTest(cause):
                self.assertEqual(self.simulate(objects, pod("p", at=1, **fields)).starts("p"), [9])

    def test_a_gated_pod_waits_for_its_gate(self):
        gates = [{"name": "example.com/gate"}]
        report = self.simulate(node("n"), pod("p", schedulingGates=gates), pod("p", at=9),
                               pod("q", schedulingGates=gates))
        self.assertEqual(report.starts("p"), [9])
        self.assertFates(report, q="SchedulingGated")

    def test_spread_holds_back_what_would_skew_it(self):
        report = self.simulate(node("a", labels={ZONE: "a"}), node("b", 1, labels={ZONE: "b"}),
                               node("unlabelled"), deployment("web", 5, **spread("web")))
        self.assertEqual(report.nodes("web"), {"a": 2, "b": 1})

    def test_the_servers_defaults_count(self):
        report = self.simulate(
            node("n"), resource("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm",
                                overhead={"podFixed": {"cpu": "250m"}}),
            resource("v1", "LimitRange", "r", "ranged", spec={"limits": [
                {"type": "Container", "default": {"cpu": "3"}}]}),
            pod("a", ns="vm", runtimeClassName="vm"),
            pod("b", ns="limited", container={"resources": {"limits": {"cpu": "2"}}}),
            pod("c", ns="ranged", container={"resources": {}}),
            pod("d", ns="whole", container={"resources": {}}, resources={"limits": {"cpu": "4"}}))
        self.assertEqual([report.queue(f"root.{name}")["allocated"]["cpu"]
                          for name in ("vm", "limited", "ranged", "whole")],
                         ["1250m", "2", "3", "4"])


class Rank(Case):
    def test_each_key_only_breaks_the_ties_of_the_one_before(self):
        liked = {"tier": "liked"}
        preference = among("tier", "liked")
        affinity = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": preference}]},
                    "podAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term("x")}]}}
        report = self.simulate(
            node("a-soft-taint", 1, labels=liked, spec=taint("t", "PreferNoSchedule")),
            node("b-fuller", 2), node("c-emptier", 1), node("d-near", 2),
            node("e-liked", 2, labels=liked), pod("x", labels={"app": "x"}, nodeName="d-near"),
            pod("y", nodeName="b-fuller"), pod("z", nodeName="e-liked"),
            deployment("web", 5, affinity=affinity))
        self.assertEqual([p["node"][0] for p in report.pods("web")], list("edcba"))

    def test_soft_rules_outrank_the_node_policy(self):
        nodes = [node("a", 1000, labels={ZONE: "a"}), node("b", 8, labels={ZONE: "b"})]
        apart = {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term("web")}]}}
        for fields in (spread("web", when="ScheduleAnyway"), {"affinity": apart}):
            report = self.simulate(nodes, deployment("web", 6, **fields))
            self.assertEqual(report.nodes("web"), {"a": 3, "b": 3})

    def test_an_existing_pods_preference_counts(self):
        shy = {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term("web")}]}}
        report = self.simulate(node("a"), node("b"), pod("shy", 0, nodeName="a", affinity=shy),
                               deployment("web", 2))
        self.assertEqual(report.nodes("web"), {"b": 2})

    def test_replicas_spread_over_zones_and_nodes_where_nothing_else_decides(self):
        report = self.simulate(ZONES, deployment("web", 4, 0))
        self.assertEqual([p["node"] for p in report.pods("web")], ["a1", "b1", "a2", "b2"])
        report = self.simulate(ZONES, deployment("web", 4, 0),
                               conf='nodes = { policy = "binpacking"; };')
        self.assertEqual(report.nodes("web"), {"a1": 4})

    def test_weights_say_what_fullness_means(self):
        work = [node("a"), node("b"), pod("cpu", 1, nodeName="a"), pod("memory", nodeName="b",
                container={"resources": {"requests": {"memory": "32Gi"}}}), pod("p", at=1)]
        self.assertEqual(self.simulate(work).nodes("p"), {"a": 1})
        self.assertEqual(self.simulate(work, conf='nodes = { weights = "cpu=1"; };').nodes("p"),
                         {"b": 1})


class Volumes(Case):
    def test_a_claim_that_is_not_ready_is_named(self):
        report = self.simulate(node("n"), storage_class("now", volumeBindingMode="Immediate"),
                               claim("unbound", "now"), pod("p", claims=["unbound"]),
                               pod("q", claims=["missing"]))
        self.assertIn("waits for claim unbound, which is not bound yet", report.message("p"))
        self.assertIn("claim missing, which does not exist", report.message("q"))

    def test_each_replica_gets_its_own_local_volume(self):
        report = self.simulate(
            ZONES, LOCAL, volume("v1", "local", "a2"), volume("v2", "local", "b2"),
            volume("small", "local", "b1", "1Mi"),
            stateful_set("db", 3, storage_class="local", spec={"podManagementPolicy": "Parallel"}))
        self.assertEqual(report.nodes("db"), {"a2": 1, "b2": 1})
        self.assertIn("4 have no volume for claim data-db-2", report.message("db"))

    def test_a_provisioned_volume_ties_its_pod_to_the_zone(self):
        report = self.simulate(
            ZONES, storage_class("ssd"), stateful_set("db", 1, storage_class="ssd"), restart(5),
            node("a1", labels={ZONE: "a"}, delete_at=9, at=1), pod("busy", 9, nodeName="a2"))
        self.assertEqual([p["node"] for p in report.pods("db")], ["a1", "a2"])

    def test_a_class_limits_where_it_provisions(self):
        zone_b = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
        scratch = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {
            "spec": claim("", "ssd")["spec"]}}}
        report = self.simulate(ZONES, storage_class("ssd", allowedTopologies=zone_b),
                               pod("p", volumes=[scratch]))
        self.assertEqual(report.nodes("p"), {"b1": 1})

    def test_published_capacity_is_honoured(self):
        api = "storage.k8s.io/v1"
        report = self.simulate(
            ZONES, storage_class("ssd"), claim("c", "ssd", "5Gi"), pod("p", claims=["c"]),
            resource(api, "CSIDriver", "disks.example", spec={"storageCapacity": True}),
            [resource(api, "CSIStorageCapacity", host, storageClassName="ssd", capacity=size,
                      nodeTopology={"matchLabels": {HOST: host}})
             for host, size in (("a1", "1Gi"), ("b2", "9Gi"))])
        self.assertEqual(report.nodes("p"), {"b2": 1})

    def test_one_pod_at_a_time_has_a_read_write_once_pod_claim(self):
        report = self.simulate(ZONES, volume("v", "s"),
                               claim("c", "s", mode="ReadWriteOncePod", volume="v"),
                               deployment("web", 1, claims=["c"], delete_at=10),
                               pod("next", claims=["c"], at=1))
        self.assertEqual(report.starts("next"), [40])

    def test_attach_limits_count_volumes_and_leftover_attachments(self):
        api = "storage.k8s.io/v1"
        report = self.simulate(
            node("n"), [[volume(v, "s"), claim(v, "s", volume=v)] for v in "abc"],
            resource(api, "CSINode", "n", spec={"drivers": [
                {"name": "disks.example", "allocatable": {"count": 2}}]}),
            resource(api, "VolumeAttachment", "left", delete_at=9, spec={
                "nodeName": "n", "source": {"persistentVolumeName": "c"}}),
            pod("a1", claims=["a"]), pod("a2", claims=["a"]), pod("b", claims=["b"]))
        self.assertEqual([report.starts(name) for name in ("a1", "a2", "b")], [[0], [0], [9]])

    def test_a_gang_that_shares_a_volume_evicts_to_attach_it(self):
        report = self.simulate(
            node("n"), [[volume(v, "s"), claim(v, "s", volume=v)] for v in "ab"],
            resource("storage.k8s.io/v1", "CSINode", "n", spec={"drivers": [
                {"name": "disks.example", "allocatable": {"count": 1}}]}),
            priority_class("high", 9), pod("low", claims=["a"]), gang("g", 2, 1, at=60),
            job("g", 2, app="g", claims=["b"], priorityClassName="high", at=60), until="1h")
        self.assertEqual((report.starts("g"), report.evictions()), ([90, 90], 1))


class Try(Case):
    def test_it_gives_the_queue_the_node_and_a_cause_for_each_node(self):
        self.write("world.yaml", node("big", 4), node("small", 1), node("gpu", spec=taint("gpu")))
        self.write("new.yaml", stateful_set("db", 2, 3))
        args = ["try", "new.yaml", "-f", "world.yaml", "-n", "shop"]
        first, second = json.loads(self.monoq(*args, "-o", "json").stdout)["pods"]
        self.assertEqual((first["queue"], first["node"], second["reason"]),
                         ("root.shop", "big", "Unschedulable"))
        self.assertEqual(second["feasible_nodes"], ["big"])
        self.assertEqual(second["infeasible"], [{"cause": "has taint gpu", "nodes": ["gpu"]},
                                                {"cause": "lacks cpu", "nodes": ["small"]}])
        self.assertIn("shop/db-0 would run on big\n  queue root.shop", self.monoq(*args).stdout)
