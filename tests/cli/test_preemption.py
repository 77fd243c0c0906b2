"""Which pods are evicted and for whom, and that evictions come to an end."""
from harness import Case
from manifests import (HOST, REQUIRED, ZONE, budget, config_map, deployment, gang, job, namespace,
                       node, pod, priority_class, queue, queues, restart, workload)

A, B, RUNS = "root.a", "root.b", "root.default"
CLASSES = [priority_class(f"p{value}", value) for value in (1, 5, 9)]
HIGH = {"priorityClassName": "p9", "at": 60}


def on(*nodes):
    return {"annotations": {"sim.monoq.dev/start-on": ",".join(nodes)}}


class Reclaim(Case):
    def contest(self, a, b, *more, cpus=4, a_pods=None, b_pods=None, **partition):
        """Queue a fills the node; then b asks for 2 CPUs."""
        report = self.simulate(node("n", cpus), CLASSES, queues(a, b, **partition), *more,
                               deployment("a", cpus, **{"queue": A, **(a_pods or {})}),
                               pod("b", 2, at=60, **{"queue": B, **(b_pods or {})}))
        return report.starts("b")

    def test_a_borrower_cannot_keep_a_guarantee_by_its_priority(self):
        work = [node("n", 4), CLASSES, deployment("a", 4, queue=A, priorityClassName="p9"),
                pod("b", 2, at=60, queue=B)]
        conf = 'queues = ({ name = "a"; }, { name = "b"; guaranteed = "cpu=2"; %s });'
        report = self.simulate(work, conf=conf % "")
        self.assertEqual((report.fate("b"), report.evictions()), ({B: 1}, 2))
        report = self.simulate(work, conf=conf % 'preemption = { reclaim = "lower_or_equal"; };')
        self.assertEqual((report.starts("b"), report.evictions()), ([], 0))

    def test_a_borrower_does_not_start_only_to_be_reclaimed(self):
        conf = 'queues = ({ name = "a"; }, { name = "b"; guaranteed = "cpu=2"; });'
        for priority in ({"priorityClassName": "p9"}, {}):
            work = [node("n", 4, at=60), CLASSES, pod("a", 4, queue=A, **priority),
                    pod("b", 2, at=1, queue=B)]
            report = self.simulate(work, conf=conf)
            self.assertEqual((report.starts("a"), report.starts("b"), report.evictions()),
                             ([], [60], 0))

    def test_a_system_pod_still_goes_before_a_guarantee(self):
        work = [node("n", 4, at=60), pod("b", 2, queue=B),
                pod("dns", 4, at=1, queue=A, ns="kube-system",
                    priorityClassName="system-cluster-critical")]
        report = self.simulate(
            work, conf='queues = ({ name = "a"; }, { name = "b"; guaranteed = "cpu=2"; });')
        self.assertEqual((report.starts("dns"), report.starts("b"), report.evictions()),
                         ([60], [], 0))

    def test_it_comes_to_rest_and_says_who_for_whom_and_why(self):
        report = self.simulate(
            node("n", 11), queues(queue("a", guaranteed=5), queue("b", guaranteed=5)),
            deployment("a", 5, 2, queue=A), deployment("b", 5, 2, queue=B, at=60))
        self.assertEqual((report.fate("a")[A], report.fate("b")[B], report.evictions()), (3, 2, 2))
        self.assertRegex(report.events("Preempted")[0], r"^Evicted from n for default/b-\S+ of "
                         "queue root.b, by reclaim of guaranteed quota$")
        self.assertRegex(report.events("Preempting")[0], r"^Evicted default/a-\S+ of queue root.a")

    def test_room_and_quota_stay_reserved_against_the_victims_replacement_across_restarts(self):
        team = queue("t", 5, queues=[queue("a", guaranteed=1), queue("b", guaranteed=4)])
        for cpus in (5, 50):
            for restarts in ([], [restart(100)], [restart(120)]):
                report = self.simulate(
                    node("n", cpus), queues(team), restarts,
                    deployment("a", 1, 4, queue="root.t.a"),
                    pod("b", 4, queue="root.t.b", at=60))
                self.assertEqual((report.starts("b"), report.evictions()), ([120], 1))

    def test_a_preemptor_waits_for_its_own_victims_and_not_for_those_of_later_ones(self):
        team = queue("t", 4, queues=[queue("a"), queue("b", guaranteed=4)])
        report = self.simulate(
            [node(f"n{i}", 50) for i in range(4)], queues(team),
            deployment("a", 4, 1, queue="root.t.a"),
            [pod(f"b{i}", 1, queue="root.t.b", at=60 + 20 * i) for i in range(4)])
        self.assertEqual([report.starts(f"b{i}") for i in range(4)], [[120], [140], [160], [180]])
        self.assertEqual(report.evictions(), 4)

    def test_what_entitles_and_what_protects(self):
        owed = queue("b", guaranteed=2)
        self.assertEqual(self.contest(queue("a"), owed), [120])
        self.assertEqual(self.contest(queue("a"), queue("b")), [])
        self.assertEqual(self.contest(queue("a"), queue("b", guaranteed=1)), [])
        self.assertEqual(self.contest(queue("a", guaranteed=4), owed), [])
        self.assertEqual(self.contest(queue("a"), owed, preemption={"enabled": False}), [])
        self.assertEqual(self.contest(queue("a"), owed, a_pods={"priorityClassName": "p1"}), [])
        self.assertEqual(self.contest(queue("a", properties={"priority.offset": "1"}), owed), [])
        self.assertEqual(
            self.contest(queue("a", properties={"preemption.policy": "disabled"}), owed), [])
        self.assertEqual(self.contest(queue("a"), {**owed, "properties": {
            "preemption.policy": "fence"}}), [])
        self.assertEqual(self.contest(queue("a"), {**owed, "properties": {
            "preemption.delay": "5s"}}), [95])

    def test_resources_that_the_guarantee_does_not_list_do_not_stop_it(self):
        both = {"resources": {"requests": {"cpu": "2", "memory": "9Gi"}}}
        self.assertEqual(self.contest(queue("a"), queue("b", guaranteed=2),
                                      b_pods={"container": both}), [120])

    def test_a_user_over_a_limit_waits(self):
        limits = [{"users": ["*"], "maxresources": {"vcore": 1}}]
        self.assertEqual(self.contest(queue("a"), queue("b", guaranteed=2, limits=limits)), [])

    def test_guarantees_beyond_the_cluster_come_to_rest(self):
        report = self.simulate(
            node("n", 32), queues(*[queue(n, guaranteed=g) for n, g in zip("abc", (24, 12, 12))]),
            [deployment(name, 32, queue=f"root.{name}", at=100 * i)
             for i, name in enumerate("abc")])
        self.assertEqual(report.evictions(), 8)

    def test_a_lowered_max_is_enforced_only_if_asked(self):
        def config(cpu, enabled, at=None):
            return config_map(queues(
                queue("default", cpu, properties={"quota.preemption.delay": "60s"}),
                preemption={"quotapreemptionenabled": enabled}), at=at)
        for enabled, times in ((False, []), (True, [70, 70])):
            report = self.simulate(node("n"), config(10, enabled), config(5, enabled, 10),
                                   deployment("web", 5, 2))
            self.assertEqual([a["at_s"] for a in report.json["actions"] if a["verb"] == "evict"],
                             times)

    def test_a_trimmed_pod_that_is_slow_to_stop_costs_no_other(self):
        report = self.simulate(
            node("n"), [pod(f"p{i}", queue="q", nodeName="n",
                            annotations={"sim.monoq.dev/stuck-for": "1h"}) for i in range(5)],
            [node(f"late-{i}", at=100 * i) for i in range(1, 5)],
            conf='queues = ({ name = "q"; max = "cpu=4"; preemption = { trim_after = "1m"; }; });')
        self.assertEqual(report.evictions(), 1)


class Priority(Case):
    def victims(self, *objects, conf=None):
        report = self.simulate(CLASSES, *objects, conf=conf)
        self.assertTrue(report.starts("high") or not report.evictions())
        return sorted(p["workload"] for p in report.json["pods"] if p["state"] == "Evicted")

    def test_how_far_it_reaches(self):
        def victims(low, conf=None, config=()):
            return self.victims(node("n", 1), list(config), pod("low", queue=low),
                                pod("high", queue=A, **HIGH), conf=conf)
        native = 'queues = ({ name = "a"; %s }, { name = "b"; %s });'
        anywhere = 'preemption = { priority = "any_queue"; };'
        self.assertEqual(victims(B), ["low"])
        self.assertEqual(victims(A, config=[queues(queue("a"), queue("b"))]), [])
        self.assertEqual([victims(low, native % ("", "")) for low in (A, B)], [["low"], []])
        self.assertEqual(victims(B, native % (anywhere, "")), ["low"])
        self.assertEqual(victims(B, native % (anywhere, 'guaranteed = "cpu=1";')), [])

    def test_plans_compare_by_priority_then_number_then_age(self):
        def full(name, *pods):
            return [node(name, 2), [pod(f"{name}{i}", 2 // len(pods), nodeName=name, **fields)
                                    for i, fields in enumerate(pods)]]
        middle, opted_out = {"priorityClassName": "p5"}, {"annotations": {
            "yunikorn.apache.org/allow-preemption": "false"}}
        high = pod("high", 2, **HIGH)
        self.assertEqual(self.victims(full("a", middle), full("b", {}, {}), high), ["b0", "b1"])
        self.assertEqual(self.victims(full("a", {}, {}), full("b", {}), high), ["b0"])
        self.assertEqual(self.victims(full("a", {}), full("b", {"at": 5}), high), ["b0"])
        for marks in [opted_out, *({place: {"volcano.sh/preemptable": "false"}}
                                   for place in ("annotations", "labels"))]:
            self.assertEqual(self.victims(full("a", marks), full("b", middle), high), ["b0"])

    def test_one_large_victim_beats_two_small_and_a_driver_goes_last(self):
        self.assertEqual(self.victims(node("n", 4), pod("large", 2), pod("s1", at=1),
                                      pod("s2", at=1), pod("high", 2, **HIGH)), ["large"])
        self.assertEqual(self.victims(
            node("n", 2), pod("driver", app_id="x"), pod("high", **HIGH),
            pod("executor", app_id="x", at=1, priorityClassName="p5")), ["executor"])

    def test_for_quota_with_room_to_spare(self):
        self.assertEqual(self.victims(node("n"), deployment("low", 4), pod("high", 2, **HIGH),
                                      conf='queues = ({ name = "default"; max = "cpu=4"; });'),
                         ["low", "low"])

    def test_for_any_filter_even_on_another_node(self):
        port = {"container": {"ports": [{"containerPort": 1, "hostPort": 1}]}}
        self.assertEqual(self.victims(node("n"), pod("low", **port), pod("other"),
                                      pod("high", **port, **HIGH)), ["low"])
        apart = {"podAntiAffinity": {REQUIRED: [
            {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "x"}}}]}}
        zone = [node(name, labels={ZONE: "z"}) for name in "ab"]
        on_b = {"nodeSelector": {HOST: "b"}, **HIGH}
        self.assertEqual(self.victims(zone, pod("low", labels={"app": "x"}),
                                      pod("high", affinity=apart, **on_b)), ["low"])
        self.assertEqual(self.victims(zone, pod("low", affinity=apart),
                                      pod("high", labels={"app": "x"}, **on_b)), ["low"])

    def test_never_is_obeyed_and_another_schedulers_pod_is_a_victim_like_any(self):
        self.assertEqual(self.victims(node("n", 1), pod("low"),
                                      priority_class("polite", 9, preemptionPolicy="Never"),
                                      pod("high", priorityClassName="polite", at=5)), [])
        self.assertEqual(self.victims(node("n", 1), pod("theirs", schedulerName="x", nodeName="n"),
                                      pod("high", **HIGH)), ["theirs"])

    def test_a_budget_is_counted_over_the_whole_plan(self):
        guarded = [deployment("web", 3), budget("web", 2)]
        self.assertEqual(self.victims(node("n", 3), guarded, pod("high", 2, **HIGH)), [])
        self.assertEqual(self.victims(node("n", 4), guarded, pod("free", priorityClassName="p5"),
                                      pod("high", 2, **HIGH)), ["free", "web"])
        self.assertEqual(self.victims(node("n", 3), guarded, pod("high", **HIGH),
                                      pod("second", **HIGH)), ["web"])

    def test_a_plan_waits_for_a_budget_to_allow_it(self):
        report = self.simulate(node("n", 1), CLASSES, deployment("web", 1), budget("web", 1),
                               budget("web", 0, at=500), pod("high", **HIGH))
        self.assertEqual(report.starts("high"), [530])

    def test_no_more_victims_during_a_grace_period(self):
        slow = pod("slow", nodeName="a", terminationGracePeriodSeconds=600, at=1)
        self.assertEqual(self.victims(node("a", 1), node("b", 1), slow, pod("other", nodeName="b"),
                                      pod("high", **HIGH)), ["slow"])

    def test_a_preemptor_plans_afresh_as_soon_as_its_node_is_lost(self):
        work = [CLASSES, node("b", 1), pod("other", nodeName="b"), pod("young", nodeName="a", at=1),
                pod("high", **HIGH)]
        for lost in ([node("a", 1, delete_at=70)],
                     [node("a", 1), node("a", 1, spec={"unschedulable": True}, at=70)]):
            report = self.simulate(work, lost)
            self.assertEqual((report.nodes("high"), report.starts("high")), ({"b": 1}, [100]))

    def test_a_daemon_set_pod_makes_its_room_under_any_policy(self):
        report = self.simulate(queues(queue("default")), node("n", 4), deployment("web", 10),
                               workload("DaemonSet", "agent", {}, "500m", at=1))
        self.assertEqual((report.starts("agent"), report.evictions()), ([31], 1))
        report = self.simulate(queues(queue("default")), node("n", 1), pod("low"),
                               pod("dns", priorityClassName="system-cluster-critical", at=5))
        self.assertEqual(report.starts("dns"), [35])


class GangVictims(Case):
    def test_members_above_the_minimum_go_singly_and_the_rest_together(self):
        for least, evictions in ((1, 1), (11, 11)):
            report = self.simulate(node("n", 11), CLASSES, gang("g", least), job("g", 11, app="g"),
                                   pod("high", **HIGH))
            self.assertEqual(report.evictions(), evictions)
            self.assertFates(report, high=RUNS)

    def test_a_gang_costs_all_its_members(self):
        report = self.simulate(
            [node(name, 4) for name in "abc"], CLASSES, gang("g", 2, 4), pod("high", 4, **HIGH),
            job("g", 2, 4, app="g", at=1), deployment("single", 1, 4))
        self.assertEqual(report.fate("g"), {RUNS: 2})

    def test_a_gang_spares_others_if_a_gang_that_it_must_evict_frees_enough(self):
        report = self.simulate(
            [node(name, 4) for name in "abcd"], CLASSES, gang("g", 3, 4), job("g", 3, 4, app="g"),
            deployment("small", 2, 2, at=1), gang("high", 2, 4),
            job("high", 2, 4, app="high", **HIGH))
        self.assertFates(report, high={RUNS: 2}, small={RUNS: 2})
        self.assertEqual(report.evictions(), 3)

    def test_a_gang_spares_a_small_pod_if_a_large_victim_frees_enough(self):
        report = self.simulate(
            node("a", 2), node("b", 4), CLASSES, pod("large", 4), pod("small", 2, at=1),
            gang("high", 2, 2), job("high", 2, 2, app="high", **HIGH))
        self.assertFates(report, high={RUNS: 2}, small=RUNS, large="Evicted")

    def test_an_evicted_gang_forms_again_whole(self):
        report = self.simulate(node("a", 4), node("b", 4), CLASSES, gang("g", 2, 4),
                               job("g", 2, 4, app="g"), pod("high", 4, run_for=100, **HIGH))
        self.assertEqual(report.starts("g"), [0, 0, 190, 190])

    def test_a_gang_preempts_across_nodes_or_not_at_all(self):
        for second, evictions in (("p1", 2), ("p9", 0)):
            for restarts in ([], [restart(75)]):
                report = self.simulate(
                    node("a", 4), node("b", 4), CLASSES, namespace("default"), restarts,
                    deployment("x", 1, 4, **on("a")),
                    deployment("y", 1, 4, priorityClassName=second, **on("b")), gang("g", 2, 4),
                    job("g", 2, 4, app="g", priorityClassName="p5", at=60))
                self.assertEqual((report.evictions(), report.starts("g")),
                                 (evictions, [90] * evictions))
