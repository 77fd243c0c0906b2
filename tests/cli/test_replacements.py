"""Running work stays, and the replacement of a pod that is lost gets what that pod had."""
from harness import Case
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (application, deployment, gang, job, node, pod, priority_class, queue, queues,
                       restart, stateful_set, workload)

RUNS = "root.default"
FULL = [node("n"), queues(queue("default", 6))]
BACKLOG = job("backlog", 3, 2, at=10)
SECOND = {"labels": {"version": "2"}, "at": 100}
# This filler pod makes every pod try to preempt, though none can use the filler's node.
FILLER = [priority_class("filler", -1), node("tiny", "1m"),
          pod("filler", "1m", nodeName="tiny", priorityClassName="filler")]
STUCK = {"sim.monoq.dev/stuck-for": "10h"}


def ready(name, status, **more):
    made = node(name, 4, **more)
    made["status"]["conditions"] = [{"type": "Ready", "status": status}]
    return made


def spark(executors):
    return application("etl", spec={"taskGroups": [
        {"name": "driver", "minMember": 1, "minResource": {"cpu": "1"}},
        {"name": "executor", "minMember": executors, "minResource": {"cpu": "2"}}]})


def member(name, group, cpu, **fields):
    return pod(name, cpu, app="etl", annotations={"monoq.dev/task-group": group}, **fields)


class Gangs(Case):
    def test_a_driver_outlives_an_executor_that_cannot_be_replaced(self):
        report = self.simulate(
            node("a", 1), node("b", 2, delete_at=1200), spark(1), member("driver", "driver", 1),
            member("first", "executor", 2), member("second", "executor", 2, at=1210), restart(3000))
        self.assertFates(report, driver=RUNS, second="Unschedulable")
        self.assertEqual(report.evictions(), 0)

    def test_a_lost_members_room_is_kept_for_a_minute_after_it_has_gone(self):
        def work(*more):
            return self.simulate(
                node("n", 3), spark(1), member("driver", "driver", 1), pod("other", 2, at=10),
                member("first", "executor", 2, delete_at=2000, terminationGracePeriodSeconds=100),
                *more)
        for more in [], [restart(2120)]:
            self.assertEqual(work(more).starts("other"), [2160])
        self.assertFates(work(member("second", "executor", 2, at=2150)), second=RUNS,
                         other="Unschedulable")

    def test_room_for_members_that_never_came_outlasts_that_of_one_that_left(self):
        report = self.simulate(node("n", 5), spark(2), member("driver", "driver", 1),
                               member("first", "executor", 2, delete_at=70),
                               deployment("other", 2, 2, at=10))
        self.assertEqual(report.starts("other"), [160, 900])

    def test_members_that_stop_one_after_another_each_keep_their_room(self):
        report = self.simulate(
            node("n"), queues(queue("default", 5)), spark(2), member("driver", "driver", 1),
            [member(name, "executor", 2, delete_at=100, terminationGracePeriodSeconds=grace)
             for name, grace in (("quick", 10), ("slow", 30))],
            pod("other", 2, at=10), [member(name, "executor", 2, at=140) for name in "ab"])
        self.assertFates(report, a=RUNS, b=RUNS, other="OverQuota")

    def test_a_replacement_keeps_the_gangs_age_over_a_restart(self):
        report = self.simulate(node("a", 4), node("b", 4, delete_at=2000), node("c", 4, at=2300),
                               gang("g", 2, 4), job("g", 2, 4, app="g"), job("other", 1, 4, at=100),
                               restart(2200))
        self.assertFates(report, g={RUNS: 2, "Deleted": 1}, other="Unschedulable")

    def test_a_member_that_goes_with_its_node_keeps_its_quota(self):
        only = {"pool": "gpu"}
        work = [node("a", 4, only), node("b", 4, only, delete_at=500), node("side", 2),
                kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=8)),
                pod("other", 2, labels=via("q"), at=10)]
        members = {"nodeSelector": only, "labels": via("q")}
        declared = [gang("g", 2, 4), deployment("g", 2, 4, app="g", **members)]
        for kind, kept_until in ((job("g", 2, 4, **members), 1400), (declared, 560)):
            report = self.simulate(work, kind, node("c", 4, only, at=530))
            self.assertEqual((report.starts("g"), report.starts("other")), ([0, 0, 530], []))
            self.assertEqual(self.simulate(work, kind).starts("other"), [kept_until])

    def test_an_admitted_jobs_replacement_starts_although_its_queue_is_on_hold(self):
        report = self.simulate(
            node("a", 4), node("b", 4, delete_at=100), node("c", 4, at=100),
            kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=8)),
            cluster_queue("q", group(any=8), stopPolicy="Hold", at=50),
            job("g", 2, 4, labels=via("q")), pod("other", 4, at=200))
        self.assertEqual((report.starts("g"), report.starts("other")), ([0, 0, 100], []))

    def test_a_backlog_that_may_preempt_does_not_count_on_a_member_that_is_stopping(self):
        report = self.simulate(
            node("n", 3), FILLER, spark(1), member("driver", "driver", 1), pod("other", 2, at=10),
            member("first", "executor", 2, delete_at=100), member("second", "executor", 2, at=140))
        self.assertFates(report, second=RUNS, other="Unschedulable")

    def test_a_restart_does_not_take_members_that_left_for_ones_to_come(self):
        for at in (70, 90, 200):
            report = self.simulate(node("n", 3), spark(1), member("driver", "driver", 1),
                                   member("first", "executor", 2, delete_at=60), restart(at),
                                   pod("other", 2, at=300))
            self.assertEqual(report.starts("other"), [300])

    def test_a_member_that_does_not_fit_its_reservation_keeps_it_for_gang_patience(self):
        report = self.simulate(node("n", 3), spark(1), member("driver", "driver", 1),
                               member("large", "executor", 8, at=100), pod("other", 2, at=10))
        self.assertEqual((report.starts("other"), report.evictions()), ([1000], 0))


class Services(Case):
    def assertKeeps(self, report, name, replicas, waiting="OverQuota"):
        running = report.pods(name, "Running")
        self.assertEqual([p["created_s"] >= 100 for p in running], [True] * replicas)
        self.assertFates(report, backlog={waiting: 3})

    def test_every_kind_of_rollout_keeps_its_quota(self):
        def strategy(**fields):
            return lambda *args, **more: deployment(*args, spec={"strategy": fields}, **more)
        for kind in (stateful_set, strategy(type="Recreate"),
                     strategy(rollingUpdate={"maxSurge": 0, "maxUnavailable": 1}),
                     strategy(rollingUpdate={"maxSurge": 1, "maxUnavailable": 1})):
            with self.subTest(kind("web", 3)["spec"].get("strategy")):
                report = self.simulate(FULL, kind("web", 3, 2), BACKLOG,
                                       kind("web", 3, 2, **SECOND))
                self.assertKeeps(report, "web", 3)

    def test_a_daemon_sets_rollout_keeps_its_quota_though_it_may_not_preempt(self):
        def agent(**more):
            return workload("DaemonSet", "agent", {}, 3, preemptionPolicy="Never", **more)
        report = self.simulate(node("a"), node("b"), queues(queue("default", 6)), agent(), BACKLOG,
                               agent(**SECOND))
        self.assertKeeps(report, "agent", 2)

    def test_a_rollout_keeps_its_room_on_full_nodes_from_another_queue(self):
        report = self.simulate(node("n", 6), stateful_set("db", 3, 2),
                               job("backlog", 3, 2, at=10, queue="root.other"),
                               stateful_set("db", 3, 2, **SECOND))
        self.assertKeeps(report, "db", 3, "Unschedulable")

    def test_a_backlog_that_may_preempt_does_not_count_on_the_old_pod(self):
        rollout = [stateful_set("db", 3, 2), stateful_set("db", 3, 2, **SECOND)]
        report = self.simulate(node("n", 6), FILLER, rollout, BACKLOG)
        self.assertKeeps(report, "db", 3, "Unschedulable")
        report = self.simulate(
            node("n"), kueue("ResourceFlavor", "any"), pod("guest", labels=via("other")),
            [cluster_queue(name, group(any=cpu), cohortName="c", preemption=preempts(reclaim="Any"))
             for name, cpu in (("q", 6), ("other", 1))],
            stateful_set("db", 3, 2, labels=via("q")), job("backlog", 3, 2, at=10, labels=via("q")),
            stateful_set("db", 3, 2, labels={**via("q"), "version": "2"}, at=100))
        self.assertKeeps(report, "db", 3)

    def test_nor_does_a_pod_that_reserves_room_on_its_node(self):
        report = self.simulate(
            node("n", 8), stateful_set("db", 1, 2), pod("long", 5, run_for=5000),
            pod("large", 6, at=10), pod("small", at=20, run_for=100),
            stateful_set("db", 1, 2, labels={"version": "2"}, at=500))
        self.assertEqual((report.starts("db"), report.starts("large")), ([0, 530], [5000]))

    def test_a_restart_just_as_the_old_pod_goes_loses_no_replica(self):
        report = self.simulate(FULL, stateful_set("db", 3, 2), BACKLOG, restart(130),
                               stateful_set("db", 3, 2, **SECOND))
        self.assertKeeps(report, "db", 3)

    def test_a_replacement_that_waits_for_a_node_stays_ahead_of_the_backlog(self):
        report = self.simulate(node("a", 2, delete_at=100), node("b", 2, at=400),
                               deployment("web", 1, 2), BACKLOG)
        self.assertKeeps(report, "web", 1, "Unschedulable")

    def test_replicas_that_come_back_one_by_one_each_have_their_minute(self):
        slow = {"sim.monoq.dev/ready-after": "45s"}
        for more in [], [restart(520), restart(560)]:
            report = self.simulate(node("a", delete_at=500), node("b", at=400), FULL[1],
                                   stateful_set("db", 3, 2, annotations=slow),
                                   job("backlog", 3, 2, at=200), more)
            self.assertKeeps(report, "db", 3)

    def test_a_replacement_that_has_preempted_takes_no_second_vacancy_after_a_restart(self):
        pool = {"pool": "db"}
        for more in [], restart(510):
            report = self.simulate(
                node("a", 6, pool, delete_at=500), node("b", 6, pool, at=100), node("side"),
                priority_class("high", 9), job("backlog", 3, 2, at=200), more,
                stateful_set("db", 3, 2, priorityClassName="high", nodeSelector=pool,
                             spec={"podManagementPolicy": "OrderedReady"}),
                pod("low", 4, queue="root.low", at=100, nodeSelector=pool),
                conf="""queues = ({ name = "low"; }, { name = "default"; max = "cpu=6";
                                    preemption = { priority = "any_queue"; }; });""")
            self.assertEqual((report.starts("backlog"), report.evictions()), ([], 1))
            self.assertKeeps(report, "db", 3)

    def test_larger_replacements_share_what_the_old_pods_had(self):
        recreate = {"strategy": {"type": "Recreate"}}
        report = self.simulate(FULL, deployment("web", 3, 2, recreate), BACKLOG,
                               deployment("web", 3, 3, recreate, **SECOND))
        self.assertKeeps(report, "web", 2)

    def test_quota_outlasts_a_lost_node_by_a_minute_and_no_more(self):
        def work(back_at, *more):
            only = {"pool": "db"}
            return self.simulate(FULL, node("a", labels=only, delete_at=100),
                                 node("b", labels=only, at=back_at),
                                 deployment("db", 1, 6, nodeSelector=only), BACKLOG, *more)
        for more in [], [restart(120)]:
            self.assertKeeps(work(150, more), "db", 1)
            self.assertEqual(work(170, more).starts("backlog"), [160] * 3)

    def test_a_restart_keeps_that_quota_in_its_flavor(self):
        only, labels = {"pool": "db"}, via("q")
        report = self.simulate(
            node("n"), node("a", 2, only), node("b", 2, only, delete_at=100), restart(120),
            kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=4)),
            deployment("db", 2, 2, nodeSelector=only, labels=labels),
            pod("other", 2, labels=labels, at=10))
        self.assertEqual(report.starts("other"), [160])

    def test_a_replacement_keeps_its_place_under_max_applications_and_in_a_strict_queue(self):
        report = self.simulate(node("n"), queues(queue("default", maxapplications=1)),
                               stateful_set("db", 1), BACKLOG, stateful_set("db", 1, **SECOND))
        self.assertKeeps(report, "db", 1)
        report = self.simulate(
            node("n"), kueue("ResourceFlavor", "any"),
            cluster_queue("q", group(any=6), queueingStrategy="StrictFIFO"),
            stateful_set("db", 2, 3, labels=via("q")), job("backlog", 3, 2, at=10, labels=via("q")),
            stateful_set("db", 2, 3, labels={**via("q"), "version": "2"}, at=100))
        self.assertKeeps(report, "db", 2)

    def test_a_replacement_still_goes_where_it_likes_best(self):
        taint = {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]}
        report = self.simulate(node("a"), node("b", at=50), node("a", spec=taint, at=60),
                               stateful_set("db", 1), stateful_set("db", 1, **SECOND))
        self.assertEqual(report.nodes("db"), {"b": 1})

    def test_nothing_is_kept_where_no_replacement_will_come(self):
        for kind in (deployment, stateful_set):
            for change in ([kind("web", 3, 2), kind("web", 2, 2, at=100)],
                           [kind("web", 3, 2, delete_at=100)]):
                self.assertEqual(self.simulate(FULL, change, BACKLOG).starts("backlog")[0], 130)

    def test_what_is_kept_yields_to_whoever_could_have_evicted_the_pod(self):
        report = self.simulate(
            node("n", 2), priority_class("high", 9), stateful_set("db", 1, 2),
            stateful_set("db", 1, 2, nodeSelector={"no": "where"}, **SECOND),
            pod("urgent", 2, priorityClassName="high", at=140))
        self.assertEqual((report.starts("urgent"), report.evictions()), ([140], 0))


class DeadNodes(Case):
    def starts(self, *states):
        return self.simulate(ready("a", "True"), node("b", 4, at=10), queues(queue("default", 4)),
                             pod("old", 4, annotations=STUCK, delete_at=400), pod("new", 4, at=20),
                             *states, until="2h").starts("new")

    def test_quota_is_freed_once_the_grace_period_is_over_and_the_node_is_dead(self):
        self.assertEqual(self.starts(ready("a", "Unknown", at=100)), [430])
        self.assertEqual(self.starts(ready("a", "False", at=1000)), [1000])
        self.assertEqual(self.starts(ready("a", "Unknown", at=100), ready("a", "True", at=200)), [])

    def test_the_pods_own_replacement_gets_it_before_the_backlog(self):
        dead = {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}
        report = self.simulate(
            node("a"), node("b", at=5), node("a", spec=dead, at=50), queues(queue("default", 6)),
            deployment("web", 1, 6, annotations=STUCK), BACKLOG,
            deployment("web", 1, 6, {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}},
                       **SECOND), until="2h")
        self.assertEqual((report.starts("web"), report.starts("backlog")), ([0, 130], []))


class Restarts(Case):
    ONE = [node("small", 4), node("large", 8, at=300), queues(queue("default", maxapplications=1))]

    def test_an_application_whose_pods_all_wait_keeps_its_place(self):
        report = self.simulate(self.ONE, pod("first", app_id="flow", run_for=100),
                               pod("other", at=9),
                               pod("second", 8, app_id="flow", at=90, run_for=100), restart(200))
        self.assertEqual((report.starts("second"), report.starts("other")), ([300], [400]))

    def test_one_that_had_given_up_its_place_does_not_get_it_back(self):
        report = self.simulate(
            self.ONE, application("idle"), pod("done", app="idle", run_for=10),
            pod("late", 8, app="idle", at=150), pod("first", app_id="flow", at=20, run_for=100),
            pod("second", 8, app_id="flow", at=90, run_for=100), restart(200))
        self.assertEqual((report.starts("second"), report.starts("late")), ([300], [400]))
