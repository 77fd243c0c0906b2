"""Autoscalers buy the nodes that waiting pods can use, and keep nodes with reserved room."""
import json
from functools import partial

from harness import Case
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (HOST, REQUIRED, ZONE, among, application, claim, deployment, gang, job, node,
                       owned_by, pod, priority_class, queue, queues, resource, restart,
                       storage_class, volume, workload)
from topology_manifests import job_set, wishes

Q = {"labels": via("q")}


def pool(name, most, cpu=4, at=None, labels=None, taints=()):
    return resource("sim.monoq.dev/v1alpha1", "NodePool", name, at=at, spec={
        "max": most, "bootTime": "60s", "template": {
            "metadata": {"labels": labels or {"pool": name}}, "spec": {"taints": list(taints)},
            "status": {"allocatable": {"cpu": str(cpu), "memory": "64Gi", "pods": "110"}}}})


def flavored(tolerations=None, **quotas):
    return [[kueue("ResourceFlavor", name, nodeLabels={"pool": name}, tolerations=tolerations)
             for name in quotas], cluster_queue("q", group(**quotas))]


def bought(report):
    return sorted(n["name"] for n in report.json["nodes"] if "-" in n["name"])


def spark(executors, cpu):
    return [application("etl", spec={"taskGroups": [
        {"name": "driver", "minMember": 1, "minResource": {"cpu": "1"}},
        {"name": "executor", "minMember": executors, "minResource": {"cpu": str(cpu)}}]})]


def task_group(name, **more):
    return {"app": "etl", "annotations": {"monoq.dev/task-group": name}, **more}


class Flavors(Case):
    def test_only_the_flavors_pool_grows_though_it_is_tainted_and_another_node_has_room(self):
        taint = {"key": "spot", "effect": "NoSchedule"}
        work = [node("idle"), pool("ondemand", 3), pool("spot", 3, taints=[taint]),
                flavored([{**taint, "operator": "Exists"}], spot=8), restart(30)]
        self.assertFates(self.simulate(work, deployment("web", 3, 4, **Q), until="10s"),
                         web={"WaitingForNodes": 2, "OverQuota": 1})
        for kind in (deployment, job):
            report = self.simulate(work, kind("web", 2, 4, **Q))
            self.assertEqual((bought(report), report.starts("web")),
                             (["spot-1", "spot-2"], [60, 60]))

    def test_absent_members_are_shown_in_their_flavor(self):
        report = self.simulate(pool("ondemand", 3), pool("spot", 3), flavored(spot=9), spark(2, 4),
                               pod("driver", **task_group("driver", **Q)))
        self.assertEqual(bought(report), ["spot-1", "spot-2", "spot-3"])

    def test_each_flavor_is_shown_as_far_as_it_has_quota(self):
        report = self.simulate(pool("a", 9), pool("b", 9), flavored(b=4, a=8),
                               deployment("web", 5, 4, **Q))
        self.assertEqual((bought(report), report.starts("web")), (["a-1", "a-2", "b-1"], [60] * 3))

    def test_the_next_flavor_is_shown_if_no_node_comes_and_then_the_first_again(self):
        for kind in (deployment, job):
            work = [pool("a", 0), flavored(a=8, b=8), kind("web", 2, 4, **Q)]
            report = self.simulate(work, pool("b", 2))
            self.assertEqual((bought(report), report.starts("web")), (["b-1", "b-2"], [660, 660]))
            report = self.simulate(work, pool("b", 0), pool("a", 2, at=700))
            self.assertEqual(report.starts("web"), [1260, 1260])

    def test_a_job_that_has_lost_its_quota_must_keep_it_for_ten_seconds_to_be_shown_again(self):
        def start(*others):
            work = [node("small", 1, {"pool": "a"}), flavored(a=8), pool("a", 0),
                    pool("a", 2, at=20), job("train", 2, 4, own_labels=via("q"))]
            return self.simulate(work, *others).starts("train")
        self.assertEqual(start(), [80, 80])
        self.assertEqual(start(pod("p", at=5, run_for=25, **Q)), [100, 100])

    def test_a_simulation_with_no_autoscaler_comes_to_rest(self):
        report = self.simulate(flavored(a=8, b=8), pod("p", **Q))
        self.assertEqual(report.json["stats"]["simulated_s"], 0)

    def test_what_keeps_a_pod_off_the_flavors_nodes_keeps_its_demand_pod_off_too(self):
        term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
        for rule in ({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}},
                     {"topologySpreadConstraints": [{**term, "maxSkew": 1, "minDomains": 2}]},
                     {"container": {"ports": [{"containerPort": 80, "hostPort": 80}]}}):
            with self.subTest(rule):
                report = self.simulate(node("n", labels={"pool": "a"}), pool("a", 1), flavored(a=8),
                                       deployment("web", 2, **rule, **Q))
                self.assertEqual(report.nodes("web"), {"n": 1, "a-1": 1})

    def test_a_spread_over_zones_grows_the_zone_that_lacks_pods(self):
        spread = {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "w"}}}
        zones = {zone: {"pool": "a", ZONE: zone} for zone in "xy"}
        report = self.simulate(node("roomy", labels=zones["x"]), node("full", 0, zones["y"]),
                               [pool(zone, 1, labels=labels) for zone, labels in zones.items()],
                               flavored(a=8),
                               deployment("w", 2, topologySpreadConstraints=[spread], **Q))
        self.assertEqual((bought(report), report.nodes("w")), (["y-1"], {"roomy": 1, "y-1": 1}))

    def test_a_daemon_sets_pod_needs_no_demand_pod(self):
        report = self.simulate(node("n", 0, {"pool": "a"}), flavored(a=8, b=8), pool("a", 1),
                               workload("DaemonSet", "agent", {}, **Q))
        self.assertFates(report, agent="Unschedulable")

    def test_expendable_work_buys_nothing(self):
        report = self.simulate(pool("a", 1), flavored(a=8), priority_class("spare", -100),
                               pod("p", priorityClassName="spare", **Q))
        self.assertEqual(bought(report), [])


class AbsentMembers(Case):
    """No pod of these exists, so its demand pod is all that an autoscaler can go by."""
    WHOLE = {"own_labels": {"monoq.dev/gang": "true"}}
    ZONES = [pool(zone, 9, labels={"pool": "a", ZONE: zone}) for zone in "xy"]

    def near(self, app, key, kind="podAffinity"):
        return {"affinity": {kind: {REQUIRED: [
            {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}}}

    def assertBuys(self, nodes, *objects):
        """With a flavor and without one, the Job web starts once it has bought these nodes."""
        *cluster, make = objects
        for quota, labels in (([], self.WHOLE), (flavored(a=999), {"own_labels": via("q")})):
            report = self.simulate(cluster, quota, make(**labels), until="9m")
            self.assertEqual((bought(report), list(report.count("web", "state"))),
                             (nodes, ["Running"]))

    def test_members_that_keep_apart_get_a_domain_each(self):
        spread = {"maxSkew": 1, "minDomains": 3, "topologyKey": HOST,
                  "labelSelector": {"matchLabels": {"app": "web"}}}
        for rule in (self.near("web", HOST, "podAntiAffinity"),
                     {"topologySpreadConstraints": [spread]}):
            self.assertBuys(["x-1", "x-2", "x-3"], self.ZONES, partial(job, "web", 3, **rule))
        self.assertBuys(["x-1", "y-1"], self.ZONES,
                        partial(job, "web", 2, **self.near("web", ZONE, "podAntiAffinity")))

    def test_the_members_of_a_task_group_keep_apart_too(self):
        etl, = spark(3, 1)
        etl["spec"]["taskGroups"][1].update(labels={"app": "executor"},
                                            **self.near("executor", HOST, "podAntiAffinity"))
        report = self.simulate(self.ZONES, etl, pod("driver", **task_group("driver")), until="9m")
        self.assertEqual((bought(report), report.starts("driver")), (["x-1", "x-2", "x-3"], [60]))

    def test_members_that_share_a_zone_are_not_content_with_a_node_in_each(self):
        nodes = [node(zone, 4, {"pool": "a", ZONE: zone}) for zone in "xy"]
        for rule in (self.near("web", ZONE), {"annotations": wishes(required_topology=ZONE)}):
            report = self.simulate(nodes, self.ZONES, job("web", 2, 4, **rule, **self.WHOLE))
            self.assertEqual(report.starts("web"), [60, 60])

    def test_the_nodes_come_where_its_volume_and_other_pods_let_it_go(self):
        disk = volume("v", "s", spec={
            "nodeAffinity": {"required": {"nodeSelectorTerms": [among(ZONE, "y")]}}})
        self.assertBuys(["y-1"], self.ZONES, storage_class("s"), disk,
                        claim("data", "s", volume="v"), partial(job, "web", 1, claims=["data"]))
        for zone, kind in (("y", "podAffinity"), ("x", "podAntiAffinity")):
            self.assertBuys(["y-1"], self.ZONES, node("n", 1, {ZONE: zone}),
                            pod("db", labels={"app": "db"}, nodeName="n"),
                            partial(job, "web", 1, **self.near("db", ZONE, kind)))

    def test_a_pod_set_that_must_join_another_is_still_shown_in_its_flavor(self):
        report = self.simulate(pool("a-other", 9), pool("b", 9, labels={"pool": "b", ZONE: "x"}),
                               flavored(b=8), job_set("web", {
                                   "head": (1, 1, {"cpu": 4}),
                                   "worker": (1, 1, {"cpu": 4, **self.near("head", ZONE)})}),
                               until="9m")
        self.assertEqual((bought(report), report.starts("web")), (["b-1", "b-2"], [60, 60]))

    def test_a_job_with_more_pods_than_it_may_have_demand_pods_gets_all_its_nodes(self):
        report = self.simulate(pool("a", 99, cpu=100), job("web", 1100, **self.WHOLE), until="9m")
        self.assertEqual(report.starts("web"), [60] * 1100)
        self.assertIn(len(bought(report)), (11, 12))


class HiddenDemand(Case):
    def test_pods_and_gangs_that_no_pool_serves_hide_others_for_the_patience_in_all(self):
        any_flavor = [kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=8))]
        for kind in (deployment, job):
            backlog = [kind(f"big{i}", 1, 8, nodeSelector={"pool": f"gone{i}"}, **Q)
                       for i in range(6)]
            report = self.simulate(pool("small", 9), any_flavor, backlog,
                                   kind("web", 2, 4, at=10, **Q))
            self.assertEqual((report.starts("web"), len(bought(report))), ([660, 660], 2))

    def test_a_backlog_that_is_being_served_buys_no_more_than_its_quota(self):
        backlog = [job(f"j{i:02}", 1, f"{3000 + i}m", nodeSelector={"pool": f"p{i:02}"}, run_for=1)
                   for i in range(30)]
        report = self.simulate([pool(f"p{i:02}", 1) for i in range(30)],
                               queues(queue("default", 7)), backlog, until="12m")
        self.assertLessEqual(len(bought(report)) - report.json["stats"]["bindings"], 2)
        self.assertLess(report.json["stats"]["bindings"], 26)

    STUCK = [pool("small", 40), queues(queue("default", 8)),
             pod("stuck", 8, nodeSelector={"pool": "gone"})]

    def test_unlike_pods_that_come_out_of_hiding_buy_no_more_than_the_quota(self):
        unlike = [job(f"web{i}", 1, f"{4000 - i}m", at=10) for i in range(30)]
        report = self.simulate(self.STUCK, unlike, until="15m")
        self.assertEqual(report.json["stats"]["bindings"], 2)
        self.assertLessEqual(len(bought(report)), 4)

    def test_a_restart_does_not_renew_the_patience(self):
        more = [pod(f"big{i}", 8, nodeSelector={"pool": f"gone{i}"}) for i in range(5)]
        report = self.simulate(self.STUCK, more, deployment("web", 2, 4, at=10), restart(500))
        self.assertEqual(report.starts("web"), [660, 660])


class Reclaim(Case):
    def test_work_that_needs_both_its_quota_back_and_a_node_gets_both(self):
        cohort = [kueue("ResourceFlavor", "any"),
                  cluster_queue("guest", group(any=0), cohortName="c"),
                  cluster_queue("q", group(any=8), cohortName="c",
                                preemption=preempts(reclaim="Any"))]
        work = [node("n"), cohort, deployment("guest", 2, 4, labels=via("guest"))]
        wanted = {"nodeSelector": {"pool": "new"}, "at": 10, **Q}
        for kind in (job("train", 2, 4, **wanted), deployment("train", 5, 4, **wanted)):
            report = self.simulate(work, pool("new", 9), kind)
            self.assertEqual((report.starts("train"), bought(report), report.evictions()),
                             ([100, 100], ["new-1", "new-2"], 2))
            self.assertEqual(self.simulate(work, pool("new", 0), kind).evictions(), 0)


class PartOfAGang(Case):
    def test_the_nodes_that_it_has_stay_while_it_waits_for_the_rest(self):
        report = self.simulate(pool("p", 2), gang("g", 3, 4), job("g", 3, 4, app="g"),
                               restart(1000), pool("p", 3, at=5000))
        self.assertEqual((report.starts("g"), bought(report)), ([5060] * 3, ["p-1", "p-2", "p-3"]))

    def test_absent_members_are_shown_for_each_gang_that_a_running_pod_launches(self):
        def executor(session, at):
            groups = json.dumps([{"name": "e", "minMember": 2, "minResource": {"cpu": "4"}}])
            return pod(session, 4, app_id=session, at=at, meta=owned_by("Pod", "notebook"),
                       annotations={"yunikorn.apache.org/task-groups": groups,
                                    "yunikorn.apache.org/task-group-name": "e"})
        report = self.simulate(node("n", 1), pool("p", 9), pod("notebook"), executor("s", 10),
                               executor("t", 100), until="5m")
        self.assertEqual([p["bound_s"] for p in report.pods("notebook")], [0, 70, 160])
        self.assertEqual(len(bought(report)), 4)

    def test_a_gang_that_grows_while_it_waits_is_shown_at_its_new_size(self):
        report = self.simulate(node("z", 0), pool("a", 9, cpu=1), gang("g", 2), gang("g", 5, at=10),
                               pod("web", app="g"), until="50m")
        self.assertEqual((report.starts("web"), len(bought(report))), ([70], 5))

    def test_they_go_once_it_has_given_up(self):
        report = self.simulate(pool("p", 1), gang("g", 2, 4),
                               job("g", 2, 4, app="g", delete_at=900), pod("late", 4, at=3000))
        self.assertEqual(report.nodes("late"), {"p-2": 1})


class ReservedRoom(Case):
    def test_a_pod_that_would_fit_in_reserved_room_gets_a_node_of_its_own(self):
        report = self.simulate(node("n", 4), pool("p", 3), spark(1, 3),
                               pod("driver", **task_group("driver")), pod("web", 3, at=5))
        self.assertEqual((report.starts("web"), bought(report)), ([70], ["p-1"]))

    def test_a_node_stays_while_it_has_a_reservation_and_goes_afterwards_also_over_a_restart(self):
        def work(*more):
            return self.simulate(node("n", 1), pool("p", 1), spark(1, 4), restart(300),
                                 pod("driver", **task_group("driver")), *more)
        report = work(pod("executor", 4, at=900, **task_group("executor")))
        self.assertEqual((report.starts("executor"), bought(report)), ([900], ["p-1"]))
        for again in ([], [restart(959)]):
            report = work(again, pod("late", 4, at=2000))
            self.assertEqual(report.nodes("late"), {"p-2": 1})

    def test_a_reason_stops_naming_a_reservation_that_has_ended(self):
        work = [node("n", 4), spark(1, 3), pod("driver", **task_group("driver")),
                pod("web", 3, at=5), pod("executor", 3, at=100, **task_group("executor"))]
        self.assertIn("is held", self.simulate(work, until="50s").message("web"))
        self.assertNotIn("is held", self.simulate(work).message("web"))
