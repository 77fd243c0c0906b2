"""What `make sim` and `make fuzz` found, each cut down to its cause."""
import json

from harness import Case
from job_manifests import RENDER_KIND, job_set, pytorch_job, ray_cluster, render, spark
from kueue_manifests import (K, admission_check, checks, cluster_queue, flavor, group, kueue,
                             preempts, via)
from manifests import (HOST, REQUIRED, ZONE, application, claim, config_map, deployment, gang,
                       job, namespace, node, owned_by, pod, prefers, priority_class, resource,
                       restart, storage_class, template, volume, workload)

CLASSES = [priority_class(f"p{i}", i) for i in range(3)]


def member(task_group, level):
    return {"monoq.dev/task-group": task_group, K + "podset-required-topology": level}


def task_groups(name, **minimums):
    return application(name, spec={"taskGroups": [
        {"name": group, "minMember": least, "minResource": {"cpu": "1"}}
        for group, least in minimums.items()]})


class FoundBySearch(Case):
    def test_a_pod_that_started_before_its_job_was_seen_joins_it_but_does_not_pick_its_queue(self):
        early = pod("early", meta=owned_by("Job", "j"), app_id="other")
        early["metadata"]["ownerReferences"][0]["uid"] = "j"
        made = job("j", 2, spec={"completions": 9}, at=10, run_for=1000,
                   own_labels={"monoq.dev/queue": "root.a", "monoq.dev/gang": "true"})
        made["metadata"]["uid"] = "j"
        for more in [], restart(500):
            report = self.simulate(node("n"), early, made, more, until="1500s",
                                   conf='queues = ({ name = "a"; }, { name = "default"; });')
            self.assertEqual({(each["name"] == "early", each["application"], each["queue"])
                              for each in report.json["pods"] if each["node"]},
                             {(True, "j", "root.default"), (False, "j", "root.a")})

    def test_a_move_does_not_count_on_a_toleration_that_the_old_flavor_added(self):
        taint = {"taints": [{"key": "t", "effect": "NoSchedule"}]}
        report = self.simulate(
            flavor("x"), flavor("y", tolerations=[{"key": "t", "operator": "Exists"}]),
            cluster_queue("q", group(x=9, y=9)), node("x", 4, {"flavor": "x"}, taint),
            node("y", 4, {"flavor": "y"}), deployment("d", 1, labels=via("q")),
            conf="rebalance = { return_to_preferred = true; };")
        self.assertEqual((report.nodes("d"), report.evictions()), ({"y": 1}, 0))

    def test_a_count_that_is_first_made_in_a_trial_leaves_out_the_pod_that_moves(self):
        spread = {"maxSkew": 1, "topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "d"}}}
        report = self.simulate(
            node("a"), node("b"), deployment("d", 2, topologySpreadConstraints=[spread],
                                             annotations={"sim.monoq.dev/start-on": "a,b"}),
            conf="rebalance = { pack = true; };")
        self.assertEqual((report.nodes("d"), report.evictions()), ({"a": 1, "b": 1}, 0))

    def test_a_pod_that_is_applied_again_keeps_its_volumes(self):
        report = self.simulate(
            node("n"), storage_class("s"), volume("v", "s", on="far"), claim("c", "s", volume="v"),
            pod("p", claims=["c"]), pod("p", at=5),
            pod("same", claims=["c"]), pod("same", claims=["c"], at=5),
            node("other", annotations={"sim.monoq.dev/restart-at": "9s"}))
        self.assertFates(report, p="Unschedulable")
        self.assertEqual(report.stderr.count("the pod keeps its volumes"), 1)

    def test_a_moved_pod_is_not_displaced_as_newer(self):
        report = self.simulate(
            flavor("x"), node("a", 1, {"flavor": "x"}),
            node("b", 1, {"flavor": "x", ZONE: "b"}, at=100),
            cluster_queue("q", group(x=1), preemption=preempts("LowerOrNewerEqualPriority")),
            deployment("d", 1, labels=via("q"), affinity=prefers(ZONE, b=1),
                       annotations={"monoq.dev/movable": "true"}),
            pod("later", labels=via("q"), at=50),
            conf="rebalance = { return_to_preferred = true; };")
        self.assertFates(report, d={"root.q": 1, "Evicted": 1}, later="OverQuota")

    def test_a_stuck_victims_replacement_does_not_take_the_room(self):
        report = self.simulate(
            node("n", 1), deployment("d", 2, annotations={"sim.monoq.dev/stuck-for": "5m"}),
            workload("DaemonSet", "agent", {}, at=10))
        self.assertEqual((report.starts("agent"), report.evictions()), ([340], 1))

    def test_a_gang_leaves_its_domain_once_no_member_is_there(self):
        report = self.simulate(
            node("a", 1, {ZONE: "a"}), node("b", 1, {ZONE: "b"}, at=10), gang("g", 1), CLASSES,
            job("g", 3, app="g", run_for=100, annotations={K + "podset-required-topology": ZONE}),
            pod("squatter", priorityClassName="p2", preemptionPolicy="Never", at=20,
                nodeSelector={ZONE: "a"}))
        self.assertEqual(report.starts("g"), [0, 100, 200])

    def test_a_job_is_suspended_and_resumed_for_its_own_pods_only(self):
        report = self.simulate(
            CLASSES, flavor("x"), node("n", 9, {"flavor": "x"}), application("j"),
            cluster_queue("q", group(x=2), preemption=preempts("LowerPriority")),
            job("j", 1, app="j", labels=via("q")),
            deployment("side", 1, app="j", labels=via("q"), at=5),
            pod("urgent", 2, labels=via("q"), priorityClassName="p2", at=50, run_for=100))
        back = {"root.q": 1, "Evicted": 1}
        self.assertFates(report, j=back, side=back, urgent="Succeeded")

    def test_the_queue_that_is_named_as_stopped_is_the_one_to_resume(self):
        report = self.simulate(
            node("n"), pod("set", queue="root.p.a"), pod("made", queue="root.p.b"),
            conf="""queues = ({ name = "p"; stop = "hold"; queues = ({ name = "a"; }); });
                    placement = ({ rule = "provided"; create = true; });""")
        for name in ("set", "made"):
            self.assertRegex(report.message(name), r"^queue root\.p is stopped")

    def test_a_pod_set_may_have_affinity_for_one_with_another_topology_level(self):
        term = {"labelSelector": {"matchLabels": {"app": "worker"}}, "topologyKey": ZONE}
        report = self.simulate(
            node("n", 9, {ZONE: "a"}), task_groups("g", worker=1, driver=2),
            deployment("worker", 1, app="g", annotations=member("worker", HOST)),
            deployment("driver", 2, app="g", annotations=member("driver", ZONE),
                       affinity={"podAffinity": {REQUIRED: [term]}}))
        self.assertEqual((report.starts("worker"), report.starts("driver")), ([0], [0, 0]))

    def test_a_gang_fills_a_domain_that_its_spread_opens_node_by_node(self):
        spread = {"maxSkew": 1, "topologyKey": HOST, "labelSelector": {"matchLabels": {"t": "x"}}}
        report = self.simulate(
            node("a", 2, {ZONE: "a"}), node("b", 2, {ZONE: "a"}), task_groups("g", worker=3),
            pod("old", labels={"t": "x"}, nodeName="a"),
            deployment("d", 3, app="g", labels={"t": "x"}, annotations=member("worker", ZONE),
                       topologySpreadConstraints=[spread]))
        self.assertEqual(report.starts("d"), [0, 0, 0])

    def test_a_late_member_follows_its_own_pod_set_and_not_an_absent_one(self):
        report = self.simulate(
            [node(zone, 9, {ZONE: zone}) for zone in "ab"],
            task_groups("g", worker=1, driver=2, absent=1),
            pod("first", app="g", annotations=member("worker", ZONE), nodeSelector={ZONE: "a"}),
            deployment("driver", 2, app="g", annotations=member("driver", HOST),
                       nodeSelector={ZONE: "b"}),
            pod("late", app="g", annotations=member("worker", ZONE), at=10), until="20s")
        self.assertEqual((report.nodes("first"), report.nodes("late")), ({"a": 1}, {"a": 1}))

    def test_spare_members_choose_one_domain_after_the_minimum_has_lost_its_node(self):
        report = self.simulate(
            node("a", 1), node("b", 1), task_groups("g", worker=1),
            pod("lost", app="g", annotations=member("worker", HOST), nodeName="gone"),
            deployment("d", 2, app="g", annotations=member("worker", HOST)), until="5s")
        self.assertEqual(report.nodes("d"), {"a": 1})

    def test_a_nomination_that_ran_out_is_no_way_past_a_strict_queue_after_a_restart(self):
        report = self.simulate(
            node("n", 1), pod("stuck", queue="q", annotations={"sim.monoq.dev/stuck-for": "5m"}),
            pod("nominated", queue="q", priority=1, at=10),
            pod("head", 9, queue="q", priority=2, at=20), restart(1000),
            conf='queues = ({ name = "q"; strict = true; });')
        self.assertFates(report, nominated="WaitingInLine")

    def test_past_usage_holds_back_a_strict_queue_across_a_restart_and_until_it_has_faded(self):
        work = [node("n", 8), kueue("ResourceFlavor", "any"),
                cluster_queue("q", group(any=6), queueingStrategy="StrictFIFO",
                              admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"}),
                [kueue("LocalQueue", name, clusterQueue="q") for name in "ab"],
                pod("past", labels=via("a"), run_for=60), pod("huge", 7, labels=via("b"), at=70),
                pod("urgent", labels=via("a"), priority=1, at=900)]
        for restarts in [], [restart(300)], [restart(300), restart(1000)]:
            for until, nodes in ("20m", {}), ("2h", {"n": 1}):
                with self.subTest(restarts=len(restarts), until=until):
                    report = self.simulate(work, restarts, until=until,
                                           conf='usage_half_life = "1m";')
                    self.assertEqual(report.nodes("urgent"), nodes)


class Jobs(Case):
    IN_A = {"monoq.dev/queue": "a"}

    def test_a_job_that_runs_without_a_queue_is_charged_once_it_has_one(self):
        report = self.simulate(
            node("n", 8), kueue("ResourceFlavor", "any"),
            kueue("LocalQueue", "q", clusterQueue="q"),
            cluster_queue("q", group(any=2), at=50),
            job("j", 2, labels=via("q"), annotations={"sim.monoq.dev/start-on": "n,n"}),
            job("next", 1, labels=via("q"), at=60))
        self.assertEqual((report.nodes("j"), report.nodes("next")), ({"n": 2}, {}))

    def test_relabelling_the_namespace_of_an_admitted_job_does_not_hang(self):
        wide = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": HOST,
                "namespaceSelector": {"matchLabels": {"team": "r"}}}
        report = self.simulate(
            node("n"), pod("p", affinity={"podAntiAffinity": {REQUIRED: [wide]}}),
            pytorch_job("j", template(), template(), 1, labels=self.IN_A),
            namespace("default", labels={"team": "r"}, at=10))
        self.assertEqual(report.nodes("j"), {"n": 2})

    def test_a_job_that_starts_over_needs_room_for_what_had_succeeded(self):
        report = self.simulate(
            node("a", 1, delete_at=100), node("b", 1), pytorch_job(
                "j", template(), template(run_for=10), 1, labels=self.IN_A),
            pod("other", nodeName="b", at=20, delete_at=390), conf='gang_recovery = "5m";')
        self.assertEqual((len(report.events("Admitted")), report.nodes("j")), (1, {}))

    def test_a_job_whose_room_a_daemon_takes_does_not_start_in_part(self):
        report = self.simulate(
            node("a", 4), node("b", 4), kueue("ResourceFlavor", "any"),
            cluster_queue("q", group(any=4), stopPolicy="Hold"),
            cluster_queue("q", group(any=4), at=50),
            pytorch_job("j", template(), template(), 3, labels=via("q")),
            workload("DaemonSet", "d", {}, labels=via("q"), at=10))
        self.assertEqual((report.nodes("d"), report.nodes("j")), ({"a": 1, "b": 1}, {}))

    def test_a_limit_that_passes_without_a_configuration_is_enforced_once_one_loads(self):
        limited = pytorch_job("j", template(), template(), 1, labels=self.IN_A)
        limited["metadata"]["annotations"] = {"monoq.dev/time-limit": "2m"}
        good = 'queues = ({ name = "a"; });'
        lost = config_map("", "monoq-last-good", at=20, delete_at=30)
        lost["metadata"]["namespace"] = "monoq"
        work = [node("n"), limited, config_map(good), config_map("queues = (", at=10),
                lost, restart(30), config_map(good, at=500)]
        for until, running in ("499s", {"n": 2}), ("540s", {}):
            self.assertEqual(self.simulate(work, until=until).nodes("j"), running)

    def test_a_job_keeps_its_quota_through_its_checks_while_its_last_pods_stop(self):
        def answer(at, state):
            owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "j",
                     "controller": True}
            return resource(K + "v1beta2", "Workload", "answer", at=at,
                            meta={"ownerReferences": [owner]},
                            status={"admissionChecks": [{"name": "budget", "state": state}]})
        slow = template(terminationGracePeriodSeconds=300)
        report = self.simulate(
            node("n"), kueue("ResourceFlavor", "any"), admission_check("budget"),
            cluster_queue("q", group(any=8), admissionChecksStrategy=checks(budget=[])),
            ray_cluster("j", slow, slow, 1, labels=via("q")),
            answer(10, "Ready"), answer(100, "Retry"), answer(500, "Ready"))
        self.assertEqual(report.starts("j"), [10, 10, 500, 500])

    def test_a_soft_gang_that_timed_out_is_no_gang_after_a_restart(self):
        soft = {"yunikorn.apache.org/task-group-name": "w",
                "yunikorn.apache.org/task-groups": json.dumps(
                    [{"name": "w", "minMember": 3, "minResource": {"cpu": "2"}}]),
                "yunikorn.apache.org/schedulingPolicyParameters": "placeholderTimeoutInSeconds=90"}
        report = self.simulate(node("a", 2), node("b", 2, at=2000), restart(200),
                               job("j", 3, 2, app_id="j", annotations=soft),
                               conf='gang_recovery = "5m";')
        self.assertEqual((report.starts("j"), report.evictions()), ([90, 2000], 0))

    def test_a_job_does_not_evict_the_pod_that_it_must_run_beside(self):
        beside = {"podAffinity": {REQUIRED: [
            {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}]}}
        report = self.simulate(
            node("n", 3), CLASSES, pod("peer", labels={"app": "web"}),
            job_set("subject", template(1, priorityClassName="p1"),
                    template(1, priorityClassName="p1", affinity=beside), 2, at=9,
                    labels={"monoq.dev/gang": "true"}), until="5m")
        self.assertEqual(report.evictions(), 0)

    def test_a_job_that_waits_again_gives_up_its_place_under_max_applications(self):
        whole = {"monoq.dev/gang": "true", **self.IN_A}
        report = self.simulate(
            node("n", 4), CLASSES, job("j", 1, 4, own_labels=whole),
            pod("urgent", 2, at=10, priorityClassName="p1", labels=self.IN_A),
            pod("next", at=100, labels=self.IN_A),
            conf='queues = ({ name = "a"; max_applications = 2; });')
        self.assertEqual(report.starts("next"), [100])

    def test_jobs_in_checks_do_not_block_each_other_once_their_quota_is_lowered(self):
        def quota(cpu, at=None):
            return cluster_queue("q", group(any=cpu), admissionChecksStrategy=checks(budget=[]),
                                 at=at)

        def approved(name):
            return [job(name, 1, 3, own_labels=via("q")), resource(
                K + "v1beta2", "Workload", name, at=100, status={
                    "admissionChecks": [{"name": "budget", "state": "Ready"}]},
                meta={"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name,
                                           "controller": True}]})]
        report = self.simulate(node("n"), kueue("ResourceFlavor", "any"), admission_check("budget"),
                               quota(6), quota(4, at=50), approved("a"), approved("b"))
        self.assertEqual(report.starts("a") + report.starts("b"), [100])

    def test_a_restart_does_not_take_an_executor_that_has_gone_for_one_that_is_yet_to_come(self):
        unready = pod("j-driver-0", at=50, labels={"spark-role": "driver"})
        unready["status"] = {"conditions": [{"type": "Ready", "status": "False"}]}
        work = [node("a", 2), node("b", 1, delete_at=100), node("c", 1, at=200), unready,
                spark("j", template(1), template(1), 2, labels={"monoq.dev/gang": "true"}),
                pod("next", at=300)]
        conf = 'gang_patience = "5m"; queues = ({ name = "default"; max = "cpu=3"; });'
        for restarts, start in ([], 400), (restart(100), 400), (restart(150), 450):
            self.assertEqual(self.simulate(work, restarts, conf=conf).starts("next"), [start])

    def test_a_restart_keeps_the_time_limit_of_the_pods_that_a_failed_job_has_left(self):
        work = [node("n"), pod("j-painter-0", at=50, status={"phase": "Failed"}),
                render("j", template(1), template(1), 1, labels={"monoq.dev/gang": "true"},
                       annotations={"monoq.dev/time-limit": "10m"})]
        for more in [], restart(100):
            report = self.simulate(work, more, conf=RENDER_KIND)
            self.assertEqual([each["ended_s"] for each in report.pods("j")], [600, 50])

    def test_a_drain_suspends_a_job_whose_pods_all_wait(self):
        def queues(more, at=None):
            return config_map(f'queues = ({{ name = "a"; {more} }});', at=at)
        report = self.simulate(
            node("n", delete_at=50), queues(""), queues('stop = "drain";', at=60),
            job("j", 2, own_labels={"monoq.dev/gang": "true", **self.IN_A}), until="90s")
        self.assertEqual(len(report.events("ClusterQueueStopped")), 1)
        self.assertEqual(report.queue("root.a")["allocated"], {})

    def test_a_reclaim_cuts_the_grace_period_of_a_job_that_it_suspends(self):
        report = self.simulate(
            node("n", 2), pod("owner", 2, queue="b", at=100),
            job("j", 2, own_labels={"monoq.dev/gang": "true", **self.IN_A},
                terminationGracePeriodSeconds=9000),
            conf="""budget_patience = "2m";
                    queues = ({ name = "a"; }, { name = "b"; guaranteed = "cpu=2"; });""")
        self.assertEqual(report.starts("owner"), [250])
        self.assertEqual(len(report.events("Preempting")), 2)
