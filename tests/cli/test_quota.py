"""Limits, order, and which pods may make autoscalers buy nodes."""
from harness import Case
from manifests import (application, config_map, deployment, job, namespace, node, pod,
                       priority_class, queue, queues, restart)

A, B, DEFAULT = "root.a", "root.b", "root.default"


class Limits(Case):
    def test_the_reason_names_the_limit_the_need_and_what_is_free(self):
        report = self.simulate(node("n"), queues(queue("default", 10)), deployment("web", 4, 3),
                               pod("whale", 2**63 - 1))
        self.assertFates(report, web={DEFAULT: 3, "OverQuota": 1}, whale="OverQuota")
        self.assertEqual(report.message("web"), (
            "queue root.default has no room for cpu 3 under its max of 10; 9 in use, 1 free; "
            "number 1 in line in root.default"))
        self.assertIn("the pod alone needs 9223372036854775807", report.message("whale"))

    def test_a_pod_that_grows_past_the_max_stops_everything_new(self):
        report = self.simulate(node("n"), queues(queue("default", 10)), pod("p", 8),
                               pod("p", 12, at=5), pod("free", 0, at=9))
        self.assertEqual(report.queue(DEFAULT)["allocated"]["cpu"], "12")
        self.assertFates(report, free="OverQuota")

    def test_another_schedulers_pod_takes_room_but_no_quota(self):
        report = self.simulate(node("n", 4), pod("theirs", 3, schedulerName="x", nodeName="n",
                                                 run_for=50), pod("ours", 2))
        self.assertEqual(report.starts("ours"), [50])

    def test_user_and_group_limits_both_apply_at_every_level(self):
        limits = [{"users": ["vip"], "maxresources": {"vcore": 5}},
                  {"users": ["*"], "maxresources": {"vcore": 2}},
                  {"groups": ["ml"], "maxresources": {"vcore": 4}},
                  {"groups": ["*"], "maxresources": {"vcore": 3}}]
        leaf = "root.t.a"
        report = self.simulate(
            node("n"), queues(queue("t", limits=limits, queues=[queue("a")])),
            [deployment(user, 9, queue=leaf, user=user, groups=[group], at=i) for i, (user, group)
             in enumerate([("vip", "ml"), ("u1", "x"), ("u2", "y")])], restart(9))
        self.assertEqual([report.fate(user)[leaf] for user in ("vip", "u1", "u2")], [4, 2, 1])
        self.assertIn("group ml in queue root.t", report.message("vip"))
        self.assertIn("user u1 in queue root.t", report.message("u1"))

    def test_an_untrusted_user_annotation_is_nobody(self):
        report = self.simulate(node("n"), pod("p", user="u1"), conf=(
            'trust_user_annotation = false; placement = ({ rule = "user"; create = true; });'))
        self.assertFates(report, p="root.nobody")

    def test_applications_take_turns_but_a_rollout_counts_once(self):
        one = queues(queue("default", maxapplications=1))
        report = self.simulate(node("n"), one, job("a", 1, run_for=10, spec={"completions": 2}),
                               job("b", 2, run_for=10, at=1))
        self.assertEqual((report.starts("a"), report.starts("b")), ([0, 10], [20, 20]))
        report = self.simulate(node("n"), one, deployment("web", 2), pod("p", at=1),
                               deployment("web", 2, 2, at=5))
        self.assertFates(report, web={DEFAULT: 2, "Deleted": 2}, p="OverQuota")

    def test_created_queues_follow_the_template_and_the_namespace_and_go_when_empty(self):
        config = queues(queue("t", parent=True, childtemplate={"resources": {"max": {"vcore": 2}}}),
                        rules=[{"name": "tag", "value": "namespace", "create": True,
                                "parent": {"name": "fixed", "value": "t"}}])
        quota = "yunikorn.apache.org/namespace.quota"
        report = self.simulate(
            node("n"), config, namespace("rich", annotations={quota: '{"cpu": "3"}'}),
            namespace("rich", annotations={quota: '{"cpu": "4500m"}'}, at=9),
            deployment("plain", 5, ns="plain"), deployment("rich", 5, ns="rich"),
            pod("brief", ns="brief", run_for=1))
        self.assertEqual((report.starts("plain"), report.starts("rich")), ([0, 0], [0, 0, 0, 9]))
        self.assertIsNone(report.queue("root.t.brief"))

        split = namespace("rich", annotations={quota: '{"cpu": "3"},{"memory": "1Gi"}'})
        report = self.simulate(node("n"), config, split, deployment("rich", 5, ns="rich"))
        self.assertEqual(report.starts("rich"), [0, 0, 0])
        self.assertIn("has text after its first }", report.stderr)

    def test_monoq_conf_says_the_same(self):
        report = self.simulate(
            node("n", room={"nvidia.com/gpu": "8"}),
            deployment("gpu", 4, queue="ml", container={
                "resources": {"limits": {"nvidia.com/gpu": "1"}}}),
            deployment("mine", 4, queue="root.t.new", user="u1"), conf='''
            queues = ({ name = "ml"; max = "nvidia.com/gpu=3, memory=1.5Gi"; },
                      { name = "t"; template = { max = { cpu = 3; }; };
                        limits = ({ users = ["u1"]; max = "cpu=2"; }); });
            placement = ({ rule = "provided"; create = true; });''')
        self.assertFates(report, gpu={"root.ml": 3, "OverQuota": 1},
                         mine={"root.t.new": 2, "OverQuota": 2})
        self.assertEqual(report.queue("root.t.new")["max"], {"cpu": "3"})


class Order(Case):
    def split(self, a, b, a_pods=None):
        report = self.simulate(node("n", 8, at=5), queues(a, b), priority_class("high", 9),
                               deployment("a", 9, queue=A, **(a_pods or {})),
                               deployment("b", 9, queue=B))
        return report.fate("a").get(A, 0), report.fate("b").get(B, 0)

    def test_siblings_go_by_priority_then_share(self):
        high = {"priorityClassName": "high"}
        self.assertEqual(self.split(queue("a"), queue("b")), (4, 4))
        self.assertEqual(self.split(queue("a", guaranteed=6), queue("b", guaranteed=2)), (6, 2))
        self.assertEqual(self.split(queue("a"), queue("b"), a_pods=high), (8, 0))
        self.assertEqual(self.split(queue("a", properties={"priority.policy": "fence"}), queue("b"),
                                    a_pods=high), (4, 4))
        self.assertEqual(self.split(queue("a"), queue("b", properties={"priority.offset": "10"}),
                                    a_pods=high), (0, 8))

    def test_weights(self):
        report = self.simulate(node("n", 8), deployment("a", 9, queue=A),
                               deployment("b", 9, queue=B),
                               conf='queues = ({ name = "a"; weight = 3; }, { name = "b"; });')
        self.assertEqual((report.fate("a")[A], report.fate("b")[B]), (6, 2))

    def test_the_orders_within_a_leaf(self):
        work = [node("n", 4, at=9), deployment("old", 1), deployment("new", 4, at=1),
                deployment("old", 4, at=2)]
        for order, wanted in (("age", 1), ("fifo", 4), ("fair", 2)):
            report = self.simulate(work, conf=f'queues = ({{name="default"; order="{order}";}});')
            self.assertEqual(report.fate("old")[DEFAULT], wanted, order)

    def test_priority_can_be_demoted_to_a_tie_break(self):
        for setting, winner in (("enabled", "late"), ("disabled", "early")):
            report = self.simulate(
                node("n", 1, at=9), priority_class("high", 9, globalDefault=True),
                priority_class("low", 1), pod("early", priorityClassName="low"), pod("late", at=1),
                queues(queue("default", properties={"application.sort.priority": setting})))
            self.assertEqual(report.starts(winner), [9])


class Demand(Case):
    def test_headroom_is_spent_once_across_the_tree(self):
        report = self.simulate(queues(queue("t", 4, queues=[queue("a"), queue("b")])),
                               deployment("a", 4, queue="root.t.a"),
                               deployment("b", 4, queue="root.t.b"))
        self.assertEqual(report.fate("a")["Unschedulable"] + report.fate("b")["Unschedulable"], 4)

    def test_user_and_application_limits_are_headroom_too(self):
        limits = [{"users": ["*"], "maxresources": {"vcore": 2}}]
        report = self.simulate(queues(queue("default", limits=limits, maxapplications=1)),
                               deployment("a", 3), deployment("b", 1, user="u2", at=1))
        self.assertFates(report, a={"Unschedulable": 2, "OverQuota": 1}, b="OverQuota")

    def test_a_pod_that_no_node_serves_stops_hiding_other_shapes(self):
        work = [queues(queue("default", 4)), deployment("odd", 2, 4), pod("plain", 2, at=1)]
        odd = {"Unschedulable": 1, "OverQuota": 1}
        self.assertFates(self.simulate(work, until="599s"), odd=odd, plain="OverQuota")
        self.assertFates(self.simulate(work, restart(300), until="600s"), odd=odd,
                         plain="Unschedulable")

    def test_a_pod_that_fits_is_not_held_up_by_demand(self):
        report = self.simulate(node("n", 2), queues(queue("default", 4)), pod("wide", 4),
                               pod("narrow", 2, at=1))
        self.assertFates(report, narrow=DEFAULT, wide="OverQuota")


class Reload(Case):
    def test_a_lowered_max_evicts_nobody_and_a_raised_one_admits_at_once(self):
        report = self.simulate(
            node("n"), config_map(queues(queue("default", 8))), deployment("old", 8),
            config_map(queues(queue("default", 4)), at=10), restart(15), pod("new", at=20),
            config_map(queues(queue("default", 9)), at=30))
        self.assertFates(report, old={DEFAULT: 8})
        self.assertEqual(report.starts("new"), [30])

    def test_a_removed_queue_drains(self):
        work = [node("n"), config_map(queues(queue("a"), queue("b"))),
                pod("old", app_id="x", queue=A, run_for=100), config_map(queues(queue("b")), at=10),
                pod("sibling", app_id="x", run_for=10, at=20), pod("new", queue=A, at=20)]
        for restarts in ([], [restart(15)]):
            report = self.simulate(work, restarts, until="25s")
            self.assertFates(report, old=A, sibling=A, new="ApplicationRejected")
            self.assertIsNone(self.simulate(work, restarts).queue(A))

    def test_rejected_applications_are_tried_again(self):
        report = self.simulate(node("n"), config_map(queues(queue("a"))), application("x", B),
                               pod("p", app="x"), config_map(queues(queue("a"), queue("b")), at=10))
        self.assertEqual(report.starts("p"), [10])

    def test_a_bad_edit_changes_nothing_and_says_so(self):
        report = self.simulate(node("n"), config_map(queues(queue("default", 1))),
                               config_map(queues(queue("default", 5, 9)), at=10),
                               deployment("web", 2, at=20))
        self.assertFates(report, web={DEFAULT: 1, "OverQuota": 1})
        self.assertIn("the previous one stays in force", report.events("InvalidConfiguration")[0])

    def test_a_leaf_that_becomes_a_parent_still_serves_its_applications(self):
        report = self.simulate(
            node("n"), config_map(queues(queue("a"))), pod("p", app_id="x", queue=A),
            config_map(queues(queue("a", queues=[queue("c")])), at=10), pod("q", app_id="x", at=20),
            pod("r", queue="root.a.c", at=20))
        self.assertFates(report, q=A, r="root.a.c")
