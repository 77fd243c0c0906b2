"""Volcano's and KAI's Queues as policy, and the labels that name them."""
from group_manifests import (in_kai_queue, in_volcano_queue, kai_queue, member_of, volcano_group,
                             volcano_queue)
from harness import Case
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from manifests import deployment, job, node, pod

GPU = "nvidia.com/gpu"


def gpus(count):
    return {"resources": {"limits": {GPU: str(count)}}}


class VolcanoQueues(Case):
    def test_a_queue_is_found_by_its_own_name_and_limited_by_its_parent(self):
        report = self.simulate(
            node("n"), volcano_queue("root"), volcano_queue("eng", capability={"cpu": "5"}),
            volcano_queue("prod", parent="eng", capability={"cpu": "3"}),
            volcano_queue("dev.old", parent="eng"),
            job("a", 4, **in_volcano_queue("prod")),
            job("b", 4, at=5, annotations={"scheduling.volcano.sh/queue-name": "dev.old"}),
            pod("parent", **in_volcano_queue("eng")))
        self.assertFates(report, a={"root.eng.prod": 3, "OverQuota": 1},
                         b={"root.eng.dev_dot_old": 2, "OverQuota": 2})
        self.assertNotIn("root.eng", report.fate("parent"))

    def test_amounts(self):
        report = self.simulate(volcano_queue(
            "q", capability={"cpu": "4", "memory": "0", GPU: "0"}, deserved={"cpu": "6"},
            guarantee={"resource": {"memory": "1Gi"}}))
        queue = report.queue("root.q")
        self.assertEqual((queue["max"], queue["guaranteed"]),
                         ({"cpu": "4", GPU: "0"}, {"cpu": "4", "memory": "1Gi"}))
        self.assertIn("0 is no limit", report.stderr)
        self.assertIn("guarantee is lent while it is idle", report.stderr)

    def test_a_guarantee_stays_free_within_its_parent(self):
        report = self.simulate(
            node("n"), volcano_queue("all", capability={"cpu": "6"}),
            volcano_queue("a", parent="all", guarantee={"resource": {"cpu": "2"}}),
            volcano_queue("b", parent="all"), job("b", 6, **in_volcano_queue("b")))
        self.assertFates(report, b={"root.all.b": 4, "OverQuota": 2})

    def test_weights_divide_the_cluster_whatever_the_priority_of_pods(self):
        report = self.simulate(
            node("n", 8), volcano_queue("a", weight=3), volcano_queue("b"),
            job("a", 8, **in_volcano_queue("a")), job("b", 8, priority=9, **in_volcano_queue("b")))
        self.assertEqual([len(report.pods(name, "Running")) for name in "ab"], [6, 2])

    def test_the_queue_of_higher_priority_goes_first(self):
        report = self.simulate(
            node("n", 4), volcano_queue("a"), volcano_queue("b", priority=1),
            job("a", 4, priority=9, **in_volcano_queue("a")), job("b", 4, **in_volcano_queue("b")))
        self.assertFates(report, b={"root.b": 4})

    def test_what_is_deserved_is_reclaimed_unless_the_borrower_is_not_reclaimable(self):
        for reclaimable, evictions in (True, 2), (False, 0):
            report = self.simulate(
                node("n", 4), volcano_queue("a", deserved={"cpu": "2"}),
                volcano_queue("b", priority=5, reclaimable=reclaimable),
                deployment("b", 4, **in_volcano_queue("b")),
                job("a", 3, at=10, **in_volcano_queue("a")))
            self.assertEqual(report.evictions(), evictions)

    def test_a_pod_outside_does_not_outrank_a_queues_pods_by_their_hidden_priority(self):
        report = self.simulate(node("n", 1), volcano_queue("q"), pod("small", at=5, priority=1),
                               pod("big", priority=1000, **in_volcano_queue("q")))
        self.assertFates(report, big="root.q")

    def test_a_closed_queue_holds_its_subtree_and_evicts_nothing(self):
        report = self.simulate(
            node("n"), volcano_queue("q"), volcano_queue("leaf", parent="q"),
            volcano_queue("q", state="Closed", at=10), pod("old", **in_volcano_queue("leaf")),
            pod("new", at=20, **in_volcano_queue("leaf")))
        self.assertFates(report, old="root.q.leaf", new="WaitingInLine")
        self.assertIn("Queue q is Closed", report.message("new"))

    def test_a_bad_queue_stops_only_itself(self):
        required = {"nodeGroupAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": ["g"]}}
        for spec, said in (({"capability": {"cpu": "lots"}}, "capability.cpu"),
                           ({"parent": "nobody"}, "parent nobody does not exist"),
                           ({"parent": "bad"}, "cycle"), ({"affinity": required}, "node groups")):
            with self.subTest(said):
                report = self.simulate(
                    node("n"), volcano_queue("bad", **spec), volcano_queue("good"),
                    pod("bad", **in_volcano_queue("bad")), pod("good", **in_volcano_queue("good")))
                self.assertFates(report, good="root.good")
                self.assertIn(said, report.message("bad"))

    def test_validate_refuses_a_bad_queue_with_its_line(self):
        name = self.write("q.yaml", "apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue\n"
                                    "metadata: {name: q}\nspec:\n  weight: heavy\n")
        self.assertIn("q.yaml:5: spec.weight", self.monoq("validate", name, status=1).stderr)

    def test_a_kind_in_the_wrong_case_is_not_skipped(self):
        name = self.write("q.yaml", {**volcano_queue("q"), "kind": "queue"})
        self.assertIn("did you mean Queue?", self.monoq("validate", name, status=1).stderr)

    def test_a_chain_of_queues_ends_at_the_deepest_level(self):
        chain = [volcano_queue(f"q{i}", parent=f"q{i - 1}" if i else "root") for i in range(2000)]
        report = self.simulate(node("n"), chain, pod("p", **in_volcano_queue("q1999")))
        self.assertIn("more than 32 queues deep", report.stderr)
        self.assertFates(report, p="ApplicationRejected")

    def test_a_misspelt_name_gets_no_queue_until_it_exists(self):
        objects = node("n"), volcano_queue("research"), pod("p", **in_volcano_queue("reserch"))
        report = self.simulate(*objects)
        self.assertFates(report, p="ApplicationRejected")
        self.assertIn("Volcano has no Queue reserch", report.message("p"))
        self.assertFates(self.simulate(*objects, volcano_queue("reserch", at=9)), p="root.reserch")

    def test_volcanos_pods_fall_to_its_default_queue(self):
        report = self.simulate(node("n"), volcano_queue("default", capability={"cpu": "1"}),
                               job("j", 2, ns="team", schedulerName="volcano"), pod("p", ns="team"))
        self.assertFates(report, j={"root.default": 1, "OverQuota": 1}, p="root.team")

    def test_the_default_queue_opens_no_way_round_configured_queues(self):
        objects = node("n"), volcano_queue("default"), job("j", 2, **in_volcano_queue("default"))
        self.assertFates(self.simulate(*objects, conf='queues = ({ name = "a"; });'),
                         j={"ApplicationRejected": 2})
        self.assertFates(
            self.simulate(*objects, conf='queues = ({ name = "default"; max = "cpu=1"; });'),
            j={"root.default": 1, "OverQuota": 1})

    def test_an_acl_on_root_covers_the_queues(self):
        report = self.simulate(
            node("n"), volcano_queue("q"), pod("ann", user="ann", **in_volcano_queue("q")),
            pod("bob", user="bob", **in_volcano_queue("q")),
            conf='queues = ({ name = "root"; submit = { users = ["ann"]; }; });')
        self.assertFates(report, ann="root.q", bob="ApplicationRejected")

    def test_kueues_label_on_an_owner_outranks_what_volcano_copies_onto_pods(self):
        report = self.simulate(
            node("n", labels={"flavor": "a"}), flavor("a"), cluster_queue("q", group(a=9)),
            volcano_queue("q"), volcano_group("g", 2, queue="default"),
            deployment("d", 2, own_labels=via("q"), labels={"volcano.sh/queue-name": "default"},
                       **member_of("g")),
            pod("p", **in_volcano_queue("q")))
        self.assertFates(report, d={"root.q": 2}, p="root.q#volcano")
        self.assertEqual(report.events("QueueLabelsDisagree"), [])

    def test_the_default_local_queue_outranks_volcanos_default(self):
        report = self.simulate(
            node("n", labels={"flavor": "a"}), flavor("a"), cluster_queue("q", group(a=9)),
            kueue("LocalQueue", "default", clusterQueue="q"), volcano_queue("default"),
            pod("named", **in_volcano_queue("default")), pod("plain", schedulerName="volcano"))
        self.assertFates(report, named="root.q", plain="root.q")

    def test_an_application_outlasts_a_new_parent(self):
        fields = {"app_id": "app", **in_volcano_queue("q")}
        report = self.simulate(node("n"), volcano_queue("top"), volcano_queue("q"),
                               volcano_queue("q", parent="top", at=10),
                               pod("first", **fields), pod("second", at=20, **fields))
        self.assertFates(report, first="root.q", second="root.q")


class KaiQueues(Case):
    def test_units(self):
        queue = self.simulate(kai_queue("top"), kai_queue(
            "q", {"parentQueue": "top"}, gpu={"quota": 0.5, "limit": 2},
            cpu={"quota": -1, "limit": 2500}, memory={"quota": 100})).queue("root.top.q")
        self.assertEqual(queue["max"], {GPU: "2", "cpu": "2500m", "memory": "100M"})
        self.assertEqual(queue["guaranteed"], {GPU: "500m", "cpu": "2500m", "memory": "100M"})

    def test_a_quantity_with_a_unit_is_refused(self):
        name = self.write("q.yaml", kai_queue("q", memory={"limit": "4Gi"}))
        self.assertIn("megabytes", self.monoq("validate", name, status=1).stderr)

    def test_the_top_owner_goes_first_and_the_default_queue_last(self):
        report = self.simulate(
            node("n"), [kai_queue(name) for name in ("a", "b", "default-queue")],
            deployment("d", 1, own_labels={"kai.scheduler/queue": "a"}, **in_kai_queue("b")),
            pod("p", schedulerName="kai-scheduler"))
        self.assertFates(report, d="root.a", p="root.default-queue")

    def test_a_quota_of_cpus_reclaims_no_gpus(self):
        for quota, evictions in ({}, 0), ({"gpu": {"quota": 1, "limit": -1}}, 1):
            report = self.simulate(
                node("n", room={GPU: "2"}), kai_queue("b"),
                kai_queue("a", cpu={"quota": 9000, "limit": -1}, **quota),
                deployment("b", 2, container=gpus(1), **in_kai_queue("b")),
                job("a", 2, at=10, container=gpus(1), **in_kai_queue("a")))
            self.assertEqual(report.evictions(), evictions)

    def test_priority_and_weight(self):
        def running(a):
            report = self.simulate(node("n", 8), a, kai_queue("b"),
                                   [job(name, 8, **in_kai_queue(name)) for name in "ab"])
            return len(report.pods("a", "Running"))
        self.assertEqual(running(kai_queue("a", {"priority": 99})), 0)
        self.assertEqual(running(kai_queue("a", {"priority": 101})), 8)
        self.assertEqual(running(kai_queue("a", gpu={"limit": -1, "overQuotaWeight": 3})), 6)

    def test_a_namespace_with_a_parents_name_keeps_a_queue(self):
        report = self.simulate(node("n"), kai_queue("default"),
                               kai_queue("q", {"parentQueue": "default"}), pod("p"))
        self.assertFates(report, p="root.default#namespace")

    def test_what_is_not_honoured_is_named(self):
        report = self.simulate(
            node("n"), kai_queue("q", {"reclaimMinRuntime": "5m"}),
            pod("p", annotations={"gpu-fraction": "0.5"}, **in_kai_queue("q")))
        self.assertIn("reclaimMinRuntime: has no effect", report.stderr)
        self.assertFates(report, p="Unsupported")
