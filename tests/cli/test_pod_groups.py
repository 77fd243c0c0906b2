"""Volcano's PodGroup, and Kubernetes' own in each of its versions."""
from group_manifests import (in_native_group, in_volcano_queue, kai_queue, member_of, native_group,
                             volcano_group, volcano_queue)
from harness import Case
from job_manifests import after, job_set, mpi_job, ray_cluster, spark, train_job, volcano_job
from manifests import ZONE, deployment, job, node, pod, priority_class, resource, restart, template


class VolcanoGroups(Case):
    def test_groups_start_whole_within_their_queue(self):
        report = self.simulate(
            node("n"), volcano_queue("q", capability={"cpu": "5"}), restart(30),
            [[volcano_group(name, 3, queue="q", at=at),
              job(name, 3, at=at, run_for=60, **member_of(name))]
             for name, at in (("first", 0), ("second", 10))])
        self.assertEqual([report.starts(name) for name in ("first", "second")], [[0] * 3, [60] * 3])
        self.assertEqual(report.count("second", "queue"), {"root.q": 3})

    def test_pods_wait_for_a_group_that_comes_later(self):
        objects = node("n"), volcano_queue("q"), job("j", 2, **member_of("g"))
        self.assertIn("no PodGroup g of scheduling.volcano", self.simulate(*objects).message("j"))
        report = self.simulate(*objects, volcano_group("g", 2, queue="q", at=600))
        self.assertFates(report, j={"root.q": 2})
        self.assertEqual(report.starts("j"), [600] * 2)

    def test_each_task_has_its_minimum(self):
        report = self.simulate(
            node("n"), volcano_group("g", 3, minTaskMember={"ps": 1, "worker": 1}),
            job("worker", 4, **member_of("g", "worker")),
            job("ps", 1, at=50, **member_of("g", "ps")))
        self.assertEqual(report.starts("worker") + report.starts("ps"), [50] * 5)

    def test_members_beyond_the_tasks_minimums_are_of_any_task(self):
        for room, running in (3, 0), (4, 4):
            report = self.simulate(
                node("n", room), volcano_group("g", 4, minTaskMember={"ps": 1}),
                job("ps", 2, **member_of("g", "ps")), job("rest", 2, **member_of("g", "worker")))
            self.assertEqual(len(report.starts("ps") + report.starts("rest")), running)

    def test_minimums_above_min_member_are_ignored(self):
        report = self.simulate(node("n"), volcano_group("g", 2, minTaskMember={"a": 2, "b": 1}),
                               job("a", 2, **member_of("g", "a")))
        self.assertFates(report, a={"root.default": 2})

    def test_the_groups_class_is_its_pods_priority(self):
        report = self.simulate(
            node("n", 2), pod("busy", 2, run_for=60, priority=99), priority_class("high", 9, at=30),
            job("old", 2, at=5), volcano_group("g", 2, priorityClassName="high"),
            job("new", 2, at=10, **member_of("g")))
        self.assertFates(report, new={"root.default": 2})
        self.assertEqual(report.evictions(), 0)

    def test_a_group_makes_no_pod_critical(self):
        report = self.simulate(
            node("n", 1), volcano_queue("a"), pod("safe", queue="a", priority=5),
            volcano_queue("b"),
            priority_class("top", 2000000000), pod("p", at=5, **member_of("g")),
            volcano_group("g", 1, queue="b", priorityClassName="top"))
        self.assertFates(report, safe="root.a")

    def test_min_resources_above_the_max_hold_the_driver(self):
        for cpu, fate in ("4", "root.q"), ("5", "OverQuota"):
            report = self.simulate(
                node("n"), volcano_queue("q", capability={"cpu": "4"}), pod("p", **member_of("g")),
                volcano_group("g", 1, queue="q", minResources={"cpu": cpu}))
            self.assertFates(report, p=fate)

    def test_what_is_not_honoured_is_named(self):
        report = self.simulate(node("n"), [
            [volcano_group(mode, 2, networkTopology={"mode": mode}),
             job(mode, 2, **member_of(mode))]
            for mode in ("hard", "soft")])
        self.assertFates(report, hard={"Unsupported": 2}, soft={"root.default": 2})
        self.assertIn("networkTopology", report.message("hard"))
        self.assertEqual(len(report.events("FeatureIgnored")), 1)

    def test_an_application_id_keeps_its_gang_and_a_second_group_is_named(self):
        report = self.simulate(
            node("n", 2), volcano_group("g", 3), volcano_group("h", 2),
            job("j", 3, app_id="spark", **member_of("g")),
            job("k", 2, at=5, app_id="spark", **member_of("h")))
        self.assertEqual(report.starts("j"), [])
        self.assertIn("do not form a gang", report.events("FeatureIgnored")[0])

    def test_pods_wait_for_the_group_that_volcanos_controller_will_make(self):
        asking = job("j", 2, schedulerName="volcano")
        asking["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": "2"}
        self.assertFates(self.simulate(node("n"), asking), j={"WaitingForGang": 2})


def group_of(owner, least, **spec):
    """The PodGroup that an operator would make."""
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True,
                 "name": owner["metadata"]["name"]}
    return volcano_group("g", least, meta={"ownerReferences": [reference]}, **spec)


class GroupsOfJobs(Case):
    QUEUE = volcano_queue("q", capability={"cpu": "5"})

    def volcano_job(self, name, run_for=None, spec=None, **more):
        member = template(schedulerName="volcano", run_for=run_for)
        return volcano_job(name, member, member, 2, {"queue": "q", **(spec or {})}, **more)

    def created(self, report, name):
        return [each["created_s"] for each in report.json["pods"] if each["workload"] == name]

    def test_a_volcano_job_has_no_pods_until_it_is_admitted(self):
        report = self.simulate(node("n"), self.QUEUE, self.volcano_job("a", 60), restart(30),
                               self.volcano_job("b", 60, at=10))
        self.assertEqual(self.created(report, "b"), [60] * 3)
        self.assertEqual(report.starts("a") + report.starts("b"), [0] * 3 + [60] * 3)
        self.assertEqual(report.count("b", "queue"), {"root.q": 3})

    def test_a_preempted_volcano_job_waits_without_pods(self):
        report = self.simulate(
            node("n"), self.QUEUE, priority_class("high", 9), self.volcano_job("low"),
            self.volcano_job("high", 100, {"priorityClassName": "high"}, at=10), restart(80))
        again = report.starts("high")[0] + 100
        self.assertEqual(self.created(report, "low"), [0] * 3 + [again] * 3)
        self.assertEqual(report.starts("low"), [0] * 3 + [again] * 3)

    def test_a_volcano_job_with_a_closed_queue_says_so(self):
        report = self.simulate(node("n"), volcano_queue("q", state="Closed"), self.volcano_job("j"))
        self.assertEqual(self.created(report, "j"), [])
        self.assertIn("Queue q is Closed", report.events("WaitingInLine")[0])

    def test_an_aborted_volcano_job_gives_up_its_room(self):
        aborted = {**self.volcano_job("a", at=20), "status": {"state": {"phase": "Aborted"}}}
        report = self.simulate(node("n"), self.QUEUE, self.volcano_job("a"), aborted,
                               self.volcano_job("b", at=10), until="10m")
        self.assertFates(report, b={"root.q": 3})

    def test_a_job_that_names_a_queue_is_queued_whole(self):
        for label in "volcano.sh/queue-name", "kai.scheduler/queue":
            report = self.simulate(node("n"), self.QUEUE, kai_queue("k", cpu={"limit": 5000}), [
                ray_cluster(name, template(), template(), 2, at=at,
                            labels={label: "q" if "volcano" in label else "k"})
                for name, at in (("a", 0), ("b", 10))])
            self.assertEqual((len(report.starts("a")), self.created(report, "b")), (3, []))

    def test_a_min_member_that_counts_later_stages_does_not_deadlock(self):
        member = template(run_for=60, **member_of("g"))
        for made in (train_job("j", member, member, 3, stage=after("leader", "Complete")),
                     [mpi_job("j", member, member, 3,
                              {"launcherCreationPolicy": "WaitForWorkersReady"})]):
            report = self.simulate(node("n"), self.QUEUE, made, group_of(made[-1], 4, queue="q"))
            self.assertEqual(len(report.starts("j")), 4)
            self.assertEqual(report.count("j", "queue"), {"root.q": 4})

    def test_sparks_driver_waits_until_its_executors_fit(self):
        member = template(**member_of("g"))
        made = spark("s", member, member, 3)
        report = self.simulate(
            node("n"), self.QUEUE, job("busy", 2, run_for=60, **in_volcano_queue("q")), {
                **made, "metadata": {"name": "s", "annotations": {"sim.monoq.dev/at": "5s"}}},
            group_of(made, 1, at=5, queue="q", minResources={"cpu": "4"}))
        self.assertEqual(report.starts("s")[0], 60)

    def test_a_queued_job_is_admitted_within_its_groups_topology(self):
        member = template(**in_native_group("g"))
        report = self.simulate(
            [node(name, 2, {ZONE: name[0]}) for name in ("a1", "b1", "b2", "c1")],
            native_group("g", 4, schedulingConstraints={"topology": [{"key": ZONE}]}),
            job_set("j", member, member, 3, labels={"monoq.dev/gang": "true"}, at=5))
        self.assertEqual(report.nodes("j"), {"b1": 2, "b2": 2})


class NativeGroups(Case):
    def test_a_gang_in_each_version(self):
        for version in "v1alpha2", "v1alpha3", "v1beta1":
            with self.subTest(version):
                report = self.simulate(
                    node("n", 5), [[native_group(name, 3, version, at=at),
                                    job(name, 3, at=at, run_for=60, **in_native_group(name))]
                                   for name, at in (("a", 0), ("b", 10))])
                self.assertEqual(report.starts("a") + report.starts("b"), [0] * 3 + [60] * 3)

    def test_the_basic_policy_is_no_gang_but_is_waited_for(self):
        report = self.simulate(node("n", 2), native_group("g", at=30),
                               job("j", 3, **in_native_group("g")))
        self.assertEqual(report.starts("j"), [30, 30])

    def test_a_lower_min_count_lets_the_gang_start(self):
        report = self.simulate(node("n", 2), native_group("g", 3), native_group("g", 2, at=30),
                               job("j", 3, **in_native_group("g")))
        self.assertEqual(report.starts("j"), [30, 30])

    def test_each_replica_of_a_workloads_group_is_a_gang(self):
        workload = resource("scheduling.k8s.io/v1alpha1", "Workload", "w", spec={"podGroups": [
            {"name": "driver", "policy": {"basic": {}}},
            {"name": "workers", "policy": {"gang": {"minCount": 2}}}]})

        def of(group, key=""):
            return {"workloadRef": {"name": "w", "podGroup": group, "podGroupReplicaKey": key}}
        report = self.simulate(
            node("n", 4), workload, pod("driver", **of("driver")), pod("lost", **of("nobody")),
            job("a", 2, **of("workers", "0")), job("b", 2, at=5, **of("workers", "1")))
        self.assertFates(report, driver="root.default", a={"root.default": 2},
                         lost="WaitingForGang")
        self.assertEqual(report.starts("b"), [])

    def test_all_pods_keep_to_one_domain(self):
        nodes = [node(name, 2, {ZONE: name[0]}) for name in ("a1", "b1", "b2")]
        for least in 3, None:
            report = self.simulate(
                nodes, job("j", 6, **in_native_group("g")),
                native_group("g", least, schedulingConstraints={"topology": [{"key": ZONE}]}))
            zones = {name[0] for name in report.nodes("j")}
            self.assertEqual(len(zones), 1)
            self.assertGreaterEqual(len(report.starts("j")), least or 2)

    def test_the_disruption_mode(self):
        for version, mode, evictions in (
                ("v1beta1", {"single": {}}, 1), ("v1beta1", {"all": {}}, 4),
                ("v1alpha2", "Pod", 1), ("v1alpha2", "PodGroup", 4)):
            report = self.simulate(
                node("n", 4), native_group("g", 2, version, disruptionMode=mode),
                deployment("d", 4, **in_native_group("g")), pod("urgent", at=10, priority=9))
            self.assertEqual(report.evictions(), evictions, mode)

    def test_the_groups_priority_and_preemption_policy(self):
        for policy, evictions in ("PreemptLowerPriority", 1), ("Never", 0):
            report = self.simulate(
                node("n", 1), pod("low", priority=5), pod("p", at=10, **in_native_group("g")),
                native_group("g", 1, priority=9, preemptionPolicy=policy))
            self.assertEqual(report.evictions(), evictions)

    def test_a_composite_group_is_unsupported(self):
        report = self.simulate(node("n"), native_group("g", 1, parentCompositePodGroupName="all"),
                               pod("p", **in_native_group("g")), pod("other"))
        self.assertFates(report, p="Unsupported", other="root.default")

    def test_a_group_without_a_policy_is_refused(self):
        name = self.write("g.yaml", native_group("g", schedulingPolicy={}))
        self.assertIn("needs either basic", self.monoq("validate", name, status=1).stderr)
