"""Kueue's objects and labels, and the same in monoq.conf."""
from harness import Case
from kueue_manifests import K, cluster_queue, flavor, group, kueue, preempts, via
from manifests import (HOST, SOURCE, ZONE, application, budget, deployment, gang, job, namespace,
                       node, pod, priority_class, resource, restart, stateful_set)

ANY = kueue("ResourceFlavor", "any")
CLASSES = [priority_class(f"p{value}", value) for value in (1, 5, 9)]


def flavored(*names, cpu=32):
    return [[flavor(name), node(name, cpu, {"flavor": name})] for name in names]


def one(name, queue, cpu=1, priority=None, **fields):
    return deployment(name, 1, cpu, labels=via(queue),
                      **({"priorityClassName": f"p{priority}"} if priority else {}), **fields)


class Quota(Case):
    def test_the_examples(self):
        def run(name, *options):
            return self.report("simulate", "-o", "json", *options, SOURCE / "examples" / name)
        self.assertFates(run("kueue-deployment", "--until", "90s"),
                         web={"root.serving": 4, "OverQuota": 2})
        self.assertFates(run("kueue-deployment"), web={"root.serving": 2, "Deleted": 4})
        report = run("hopsworks")
        self.assertFates(report, workers={"root.cluster.other": 100, "OverQuota": 3})
        self.assertEqual(report.nodes("workers"), {"europe-1": 100})
        self.assertIn("queue root.cluster, in flavor default-flavor, has no room for 1 more pod "
                      "under "
                      "its max of 100", report.message("workers"))

    def test_the_three_numbers(self):
        report = self.simulate(
            node("n"), ANY,
            kueue("Cohort", "team", parentName="root", resourceGroups=[group(any=1)]),
            cluster_queue("a", group(any=(6, 1, 2)), cohortName="team"),
            cluster_queue("b", group(any=2), cohort="root", version="v1beta1"),
            deployment("b", 9, labels=via("b")), deployment("a", 9, labels=via("a"), at=60))
        self.assertFates(report, b={"root.root.b": 5, "OverQuota": 4},
                         a={"root.root.team.a": 4, "OverQuota": 5})
        self.assertEqual(report.queue("root.root.team.a")["flavors"], {"any": {
            "allocated": {"cpu": "4"}, "guaranteed": {"cpu": "6"}, "max": {"cpu": "7"},
            "kept": {"cpu": "4"}}})
        self.assertEqual(report.queue("root.root")["allocated"], {"cpu": "9", "pods": "9"})

    def test_resource_groups_each_have_a_flavor_and_one_node_serves_both(self):
        gpus = {"resources": {"limits": {"cpu": "1", "x.io/gpu": "1"}}}
        room = {"x.io/gpu": "8"}
        report = self.simulate(
            node("n1", 8, {"flavor": "spot", "gpu": "a"}, room=room), flavor("spot"), flavor("od"),
            node("n2", 8, {"flavor": "od", "gpu": "b"}, room=room),
            [kueue("ResourceFlavor", g, nodeLabels={"gpu": g}) for g in "ab"],
            cluster_queue("q", group(spot=8, od=8), group("x.io/gpu", a=1, b=1)),
            deployment("d", 3, labels=via("q"), container=gpus), restart(60))
        self.assertEqual([p["flavors"] for p in report.pods("d")], [
            {"cpu": "spot", "x.io/gpu": "a"}, {"cpu": "od", "x.io/gpu": "b"}, {}])

    def test_a_flavor_needs_both_quota_and_a_node(self):
        full = [flavored("a", "b", cpu=2), cluster_queue("q", group(a=9, b=1))]
        report = self.simulate(full, deployment("d", 4, labels=via("q")))
        self.assertEqual(report.nodes("d"), {"a": 2, "b": 1})
        self.assertFates(report, d={"root.q": 3, "WaitingForNodes": 1})
        self.assertRegex(report.message("d"), "in flavor a, 0/2 nodes.*in flavor b, has no room")
        report = self.simulate(
            CLASSES, flavored("a"), flavor("b"),
            node("b", 9, {"flavor": "b"}, {"unschedulable": True}),
            cluster_queue("q", group(a=1, b=9), preemption=preempts("LowerPriority")),
            one("low", "q"), one("high", "q", priority=9, at=60))
        self.assertEqual((report.nodes("high"), report.evictions()), ({"a": 1}, 1))

    def test_a_flavor_that_the_pod_rules_out_is_skipped(self):
        work = [flavored("a"), cluster_queue("q", group(a=9))]
        report = self.simulate(work, one("p", "q", nodeSelector={"flavor": "z"}))
        self.assertFates(report, p="OverQuota")
        self.assertIn("a is ruled out by the pod's node selector", report.message("p"))

    def test_a_flavors_tolerations_open_its_nodes(self):
        taint = {"key": "spot", "effect": "NoSchedule"}
        report = self.simulate(
            node("n", 4, {"flavor": "a"}, {"taints": [taint]}),
            flavor("a", tolerations=[{**taint, "operator": "Exists"}], nodeTaints={}),
            cluster_queue("q", group(a=9)), one("p", "q"), pod("plain"))
        self.assertFates(report, p="root.q", plain="Unschedulable")

    def test_a_pod_that_already_runs_is_charged_in_its_nodes_flavor(self):
        report = self.simulate(flavored("a", "b"), cluster_queue("q", group(a=1, b=1)),
                               pod("old", labels=via("q"), nodeName="b"),
                               deployment("d", 2, labels=via("q")))
        self.assertEqual(report.pods("old")[0]["flavors"], {"cpu": "b"})
        self.assertEqual(report.nodes("d"), {"a": 1})

    def test_a_cluster_queue_takes_its_usage_to_another_cohort(self):
        moved = kueue("ClusterQueue", "q", at=60, namespaceSelector={}, cohortName="new",
                      resourceGroups=[group(any=2)])
        for more in ([], [restart(60)], [restart(90)]):
            report = self.simulate(node("n"), ANY,
                                   cluster_queue("q", group(any=2), cohortName="old"),
                                   deployment("d", 3, labels=via("q")), moved, more)
            self.assertFates(report, d={"root.new.q": 2, "OverQuota": 1})
            self.assertIsNone(report.queue("root.old"))

    def test_a_stalled_rollout_says_so(self):
        report = self.simulate(node("n"), ANY, cluster_queue("q", group(any=2)),
                               deployment("web", 2, labels=via("q")),
                               deployment("web", 2, labels=via("q"), at=60, annotations={"v": "2"}))
        self.assertIn("the rollout waits", report.message("web"))

    def test_a_stateful_set_labelled_only_on_itself_runs_in_part(self):
        report = self.simulate(node("n"), ANY, cluster_queue("q", group(any=2)),
                               stateful_set("s", 3, own_labels=via("q")))
        self.assertFates(report, s={"root.q": 2, "OverQuota": 1})


class Reach(Case):
    def test_only_a_local_queue_and_the_selector_lead_to_a_cluster_queue(self):
        report = self.simulate(
            node("n"), ANY, namespace("team", labels={"ok": "yes"}),
            cluster_queue("team", group(any=9), namespaceSelector={"matchLabels": {"ok": "yes"}}),
            kueue("LocalQueue", "lq", ns="team", clusterQueue="team"),
            pod("good", ns="team", labels=via("lq")), pod("outsider", labels=via("team")),
            pod("direct", ns="team", queue="root.team"), pod("unlabelled", ns="team"),
            pod("typo", ns="team", labels=via("lqq")))
        self.assertFates(report, good="root.team", unlabelled="root.team#namespace",
                         outsider="ApplicationRejected", direct="ApplicationRejected",
                         typo="ApplicationRejected")
        self.assertIn("namespaceSelector", report.message("outsider"))

    def test_the_selector_follows_the_namespace_s_labels_for_an_application_that_runs(self):
        def fate_with(*changes):
            return self.simulate(
                node("n"), ANY, namespace("default", labels={"ok": "yes"}),
                cluster_queue("q", group(any=1), namespaceSelector={"matchLabels": {"ok": "yes"}}),
                pod("first", app_id="x", labels=via("q"), run_for=60),
                pod("second", app_id="x", labels=via("q"), at=10, run_for=5),
                namespace("default", at=20), *changes)

        self.assertFates(fate_with(), second="ApplicationRejected")
        report = fate_with(pod("third", app_id="x", labels=via("q"), at=30),
                           namespace("default", labels={"ok": "yes"}, at=90))
        self.assertEqual((report.starts("second"), report.starts("third")), ([90], [95]))

    def test_a_rejection_lifts_when_the_queue_comes(self):
        report = self.simulate(node("n"), ANY, pod("p", labels=via("q")),
                               cluster_queue("q", group(any=1), at=60))
        self.assertEqual(report.starts("p"), [60])

    def test_the_default_local_queue_and_mismatches(self):
        report = self.simulate(
            node("n"), ANY, cluster_queue("default", group(any=9)),
            cluster_queue("b", group(any=9)),
            kueue("LocalQueue", "alias", clusterQueue="default"), pod("a", app_id="x"),
            pod("b", app_id="x", labels=via("alias")), pod("c", app_id="x", labels=via("b")))
        self.assertFates(report, a="root.default", b="root.default", c="QueueMismatch")
        self.assertEqual(report.pods("a")[0]["flavors"], {"cpu": "any"})

    def test_a_bad_object_deactivates_only_itself(self):
        objects = [node("n"), ANY, cluster_queue("good", group(any=1)),
                   cluster_queue("bad", group(any="lots")), cluster_queue("bare", group(gone=1)),
                   cluster_queue("checked", group(any=1), admissionChecks=["multikueue"]),
                   kueue("Cohort", "x", parentName="y"), kueue("Cohort", "y", parentName="x"),
                   cluster_queue("cyclic", group(any=1), cohortName="x"),
                   [pod(q, labels=via(q)) for q in ("good", "bad", "bare", "checked", "cyclic")]]
        report = self.simulate(objects)
        self.assertFates(report, good="root.good", bad="ApplicationRejected", bare="WaitingInLine",
                         checked="WaitingForAdmission", cyclic="ApplicationRejected")
        for name, cause in dict(bad="nominalQuota", bare="ResourceFlavor gone", cyclic="cycle",
                                checked="no AdmissionCheck multikueue").items():
            self.assertIn(cause, report.message(name))
            self.assertIn(cause, report.stderr)
        self.assertRegex(self.monoq("validate", "in.yaml", status=1).stderr,
                         r"in.yaml:\d+: spec.resourceGroups.*nominalQuota")

    def test_names_that_collide(self):
        long = "a.b-" + "c" * 70
        report = self.simulate(
            node("n"), ANY, cluster_queue("x", group(any=1)), pod("x", labels=via("x")),
            cluster_queue(long, group(any=1), cohortName="x"), pod("long", labels=via(long)),
            cluster_queue("mine", group(any=1)), pod("mine", labels=via("mine")), restart(9),
            conf='queues = ({ name = "mine"; });')
        self.assertFates(report, x="root.x#queue", mine="ApplicationRejected")
        self.assertRegex(report.pods("long")[0]["queue"], r"^root\.x\.a_dot_b-c+#\w{8}$")

    def test_stop_policies(self):
        for kind in ("ClusterQueue", "LocalQueue"):
            for policy, running in (("Hold", {"root.q": 2}), ("HoldAndDrain", {"Evicted": 2})):
                made = cluster_queue("q", group(any=9))
                stopped = next(o for o in cluster_queue("q", group(any=9), at=60)
                               if o["kind"] == kind)
                stopped["spec"]["stopPolicy"] = policy
                report = self.simulate(node("n"), ANY, made, stopped,
                                       pod("late", labels=via("q"), at=90),
                                       [pod(p, app_id="a", labels=via("q")) for p in "ab"])
                self.assertFates(report, late="WaitingInLine")
                self.assertEqual({state: 2 for state in report.fate("a")}, running)

    def test_leave_to_kueue(self):
        report = self.simulate(
            node("n"), ANY, cluster_queue("q", group(any=1)), deployment("d", 3, labels=via("q")),
            job("j", 1, own_labels=via("q"), spec={"suspend": True}), conf="leave_to_kueue = true;")
        self.assertFates(report, d={"root.default": 3})
        self.assertEqual(len(report.json["pods"]), 3)

    def test_what_monoq_does_not_do_is_named(self):
        report = self.simulate(
            node("n"), ANY, cluster_queue("q", group(any=9)), kueue("Workload", "w"),
            kueue("MultiKueueCluster", "m"), pod("p", labels=via("q", prebuilt_workload_name="9")),
            pod("sliced", labels=via("q"),
                annotations={K + "podset-slice-required-topology": HOST}))
        self.assertFates(report, p="root.q", sliced="Unsupported")
        self.assertRegex(report.stderr, "(?s)Workload.*MultiKueueCluster.*prebuilt-workload-name")
        self.assertIn("prebuilt-workload-name", report.events("FeatureIgnored")[0])


class Order(Case):
    def test_strict_holds_back_unlike_pods_until_the_head_goes(self):
        report = self.simulate(
            node("n"), ANY, cluster_queue("q", group(any=4), queueingStrategy="StrictFIFO"),
            pod("first", 3, labels=via("q"), run_for=100),
            pod("big", 4, labels=via("q"), at=1, run_for=100),
            pod("small", 1, labels=via("q"), at=2))
        self.assertEqual([report.starts(p) for p in ("big", "small")], [[100], [200]])
        report = self.monoq("simulate", "--until", "50s", "in.yaml").stdout
        self.assertRegex(report, r"WaitingInLine: default/small\s+queue root.q is strict.*: big")

    def test_a_started_gangs_replacement_does_not_wait_behind_a_strict_head(self):
        report = self.simulate(
            CLASSES, ANY, cluster_queue("q", group(any=4), queueingStrategy="StrictFIFO"),
            node("a", 1), node("lost", 1, delete_at=100), node("spare", 1, at=50),
            gang("g", 2), deployment("g", 2, app="g", labels=via("q")),
            pod("huge", 4, labels=via("q"), priorityClassName="p9", at=20))
        self.assertEqual(report.nodes("g"), {"a": 1, "spare": 1})

    def test_a_strict_head_keeps_borrowers_off_until_it_is_deleted(self):
        report = self.simulate(
            node("n"), ANY, cluster_queue("b", group(any=2), cohortName="c"),
            cluster_queue("a", group(any=4), cohortName="c", queueingStrategy="StrictFIFO"),
            pod("b1", 3, labels=via("b")), pod("a1", 4, labels=via("a"), at=1, delete_at=60),
            pod("b2", 1, labels=via("b"), at=2))
        self.assertEqual(report.starts("b2"), [60])

    def test_a_strict_head_keeps_them_off_over_a_restart_though_their_share_is_lower(self):
        for head in (pod("a1", 4, labels=via("a"), at=1), job("a1", 2, 2, labels=via("a"), at=1)):
            report = self.simulate(
                node("n", 16), ANY, cluster_queue("d", group(any=3), cohortName="c"),
                cluster_queue("a", group(any=4), cohortName="c", queueingStrategy="StrictFIFO"),
                cluster_queue("b", group(any=0), cohortName="c", fairSharing={"weight": 10}),
                pod("a0", 1, labels=via("a")), pod("d1", 3, labels=via("d"), run_for=100), head,
                pod("b1", 3, labels=via("b"), at=2, delete_at=90), restart(50),
                conf="fair_sharing = true;")
            self.assertEqual((min(report.starts("a1")), report.starts("b1")), (100, []))

    def test_a_queue_within_its_quota_goes_before_a_borrower_of_higher_priority(self):
        report = self.simulate(
            CLASSES, node("n"), ANY, cluster_queue("a", group(any=2), cohortName="c"),
            cluster_queue("b", group(any=0), cohortName="c"), one("b", "b", 2, 9), one("a", "a", 2))
        self.assertFates(report, a="root.c.a", b="OverQuota")

    def test_fair_sharing_admits_by_weight(self):
        report = self.simulate(
            node("n"), ANY, kueue("Cohort", "c", resourceGroups=[group(any=8)]),
            [[cluster_queue(q, group(any=0), cohortName="c", fairSharing={"weight": weight}),
              deployment(q, 9, labels=via(q))] for q,
             weight in (("a", "500m"), ("b", "1.5"), ("z", 0))],
            conf="fair_sharing = true;")
        self.assertEqual([len(report.pods(q, "Running")) for q in "abz"], [2, 6, 0])

    def test_a_workload_priority_class(self):
        urgent = resource(K + "v1beta2", "WorkloadPriorityClass", "urgent", value=2**31 - 1)
        work = [node("n"), ANY, urgent, one("low", "q"),
                deployment("high", 1, own_labels=via("q", priority_class="urgent"), at=60),
                pod("odd", labels=via("q", priority_class="typo"))]
        report = self.simulate(work, cluster_queue("q", group(any=1),
                                                   preemption=preempts("LowerPriority")))
        self.assertFates(report, high="root.q", odd="ApplicationRejected")
        self.assertFates(self.simulate(work, cluster_queue("q", group(any=1))), high="OverQuota")


class Preemption(Case):
    def test_fairness_is_checked_after_victims_are_spared(self):
        """A uses 2 + 2 and wants 4, and B uses 4 + 3. Evicting B's 4 would leave 8 against 3."""
        report = self.simulate(
            CLASSES, node("n"), ANY, kueue("Cohort", "c", resourceGroups=[group(any=11)]),
            [cluster_queue(q, group(any=0), cohortName="c",
                           preemption=preempts("LowerPriority", "Any"))
             for q in "ab"],
            one("a1", "a", 2, 1), one("a2", "a", 2, 9), one("b4", "b", 4, 1), one("b3", "b", 3, 5),
            one("new", "a", 4, 5, at=60), conf="fair_sharing = true;")
        self.assertFates(report, new="OverQuota", b4="root.c.b")
        self.assertEqual(report.evictions(), 0)

    def test_a_borrower_does_not_reserve_what_a_reclaim_frees(self):
        """`first` evicts 2 CPUs for 1. The other is for `second`, which need not evict `own`."""
        report = self.simulate(
            node("n"), ANY,
            [cluster_queue(q, group(any=2), cohortName="c",
                           preemption=preempts("LowerPriority", "Any")) for q in "ab"],
            [job(name, 1, cpu=cpu, own_labels=via(queue), at=at, spec={"suspend": True})
             for name, queue, cpu, at in (("own", "b", 2, 1), ("lent", "b", 2, 2),
                                          ("first", "a", 1, 60), ("extra", "b", 1, 61),
                                          ("second", "a", 1, 70))])
        self.assertEqual([report.starts("first"), report.starts("second")], [[90], [90]])
        self.assertFates(report, own="root.c.b", extra="OverQuota")
        self.assertEqual(report.evictions(), 1)

    def test_a_job_that_cannot_start_does_not_hold_its_queues_turn(self):
        """`small` is within its queue's guarantee, and so goes before the older borrower."""
        report = self.simulate(
            node("n"), ANY,
            [cluster_queue(q, group(any=n), cohortName="c") for q, n in (("a", 2), ("b", 0))],
            [job(name, 1, cpu=cpu, own_labels=via(queue), at=at, run_for=100,
                 spec={"suspend": True})
             for name, queue, cpu, at in (("first", "b", 2, 1), ("borrower", "b", 2, 2),
                                          ("huge", "a", 3, 3), ("small", "a", 2, 4))])
        self.assertEqual([report.starts("small"), report.starts("borrower")], [[101], [201]])

    def test_only_a_long_search_for_victims_is_put_off_and_only_for_5_seconds(self):
        """The job's search fails at 60 s for a budget, which goes at 62 s."""
        for nodes, start in ((1, 92), (20, 95)):
            report = self.simulate(
                CLASSES, [node(f"n{i}", 10) for i in range(nodes)], ANY,
                cluster_queue("q", group(any=10 * nodes), preemption=preempts("LowerPriority")),
                deployment("low", 100 * nodes, "100m", labels=via("q")),
                budget("low", 100 * nodes, delete_at=62),
                job("high", 2, cpu="100m", own_labels=via("q"), priorityClassName="p9", at=60,
                    spec={"suspend": True}), until="2m")
            self.assertEqual(report.starts("high"), [start] * 2)

    def test_a_budget_protects_a_borrower_for_a_while(self):
        work = [node("n"), ANY, cluster_queue("b", group(any=0), cohortName="c"), one("b", "b"),
                cluster_queue("a", group(any=1), cohortName="c", preemption=preempts(None, "Any")),
                one("a", "a", at=60)]
        self.assertEqual(self.simulate(work).starts("a"), [90])
        self.assertFates(self.simulate(work, budget("b", 1), until="15m"), a="OverQuota")
        self.assertFates(self.simulate(work, budget("b", 1), until="20m"), a="root.c.a")

    def test_evicting_early_survives_a_restart(self):
        report = self.simulate(
            CLASSES, flavored("a", "b"), one("low", "q"), one("high", "q", 1, 9, at=60),
            restart(70),
            cluster_queue("q", group(a=1, b=2), preemption=preempts("LowerPriority"),
                          flavorFungibility={"whenCanPreempt": "Preempt"}, version="v1beta1"))
        self.assertEqual([report.nodes("high"), report.nodes("low")], [{"a": 1}, {"b": 1}])


class Jobs(Case):
    QUEUE = [CLASSES, node("n"), ANY,
             cluster_queue("q", group(any=4), preemption=preempts("LowerPriority"))]

    def test_a_job_is_a_gang_that_keeps_its_room_to_the_end(self):
        report = self.simulate(
            self.QUEUE, job("a", 3, own_labels=via("q"), run_for=100, spec={"completions": 7}),
            job("b", 3, labels=via("q"), run_for=100, at=5))
        self.assertEqual(report.starts("a"), [0] * 3 + [100] * 3 + [200])
        self.assertEqual(report.starts("b"), [200] * 3)

    def test_preemption_suspends_it_and_it_comes_back_whole_with_its_age(self):
        for more in ([], [restart(60)], [restart(70)]):
            report = self.simulate(
                self.QUEUE,
                job("j", 3, own_labels=via("q"), spec={"backoffLimit": 0, "suspend": True}),
                job("younger", 3, labels=via("q"), at=10), more,
                pod("urgent", 2, labels=via("q"), priorityClassName="p9", at=60, run_for=100))
            self.assertEqual(report.starts("j"), [0] * 3 + [190] * 3)
            self.assertEqual(report.evictions(), 3)

    def test_only_a_hold_stops_a_running_job(self):
        for created_suspended in (False, True):
            first = job("j", 2, labels=via("q"), spec={"suspend": created_suspended})
            again = job("j", 2, labels=via("q"), spec={"suspend": True}, at=60)
            self.assertFates(self.simulate(self.QUEUE, first, again, restart(200)), j={"root.q": 2})
            again["metadata"]["annotations"]["monoq.dev/hold"] = "true"
            self.assertFates(self.simulate(self.QUEUE, first, again, restart(200)),
                             j={"Evicted": 2})

    def test_other_suspended_jobs_are_left_alone(self):
        report = self.simulate(self.QUEUE, job("plain", 1, spec={"suspend": True}),
                               job("foreign", 1, labels=via("q"), schedulerName="other",
                                   spec={"suspend": True}))
        self.assertEqual(report.json["pods"], [])

    def test_try_resumes_it_too(self):
        done = self.monoq("try", self.write("j.yaml",
                                            job("j", 1, labels=via("q"), spec={"suspend": True})),
                          "-f", self.write("in.yaml", self.QUEUE))
        self.assertIn("would run on n", done.stdout)

    def test_a_pod_group_gives_each_pod_set_its_flavor(self):
        def member(name, cpu, **fields):
            return pod(name, cpu, labels=via("q", pod_group_name="g"),
                       annotations={K + "pod-group-total-count": "3"}, **fields)
        work = [flavored("a", "b"), cluster_queue("q", group(a=3, b=9)), member("driver", 1),
                member("w1", 2)]
        self.assertFates(self.simulate(work), driver="WaitingForGang")
        report = self.simulate(work, member("w2", 2, at=9))
        self.assertEqual([report.nodes(p) for p in ("driver", "w1", "w2")],
                         [{"a": 1}, {"b": 1}, {"b": 1}])


class Topology(Case):
    LEVELS = kueue("Topology", "t", levels=[{"nodeLabel": ZONE}, {"nodeLabel": HOST}])
    NODES = [node(name, cpu, {ZONE: name[0], "flavor": "t"})
             for name,
             cpu in dict(a1=4, a2=4, b3=3, b2=2, c1=1).items()] + [node("big", 99, {"flavor": "t"})]
    QUEUE = [CLASSES, LEVELS, NODES, flavor("t", topologyName="t"),
             cluster_queue("q", group(t=99), preemption=preempts("LowerPriority"))]

    @staticmethod
    def wants(mode, level):
        return {f"{K}podset-{mode}-topology": level}

    def test_the_tightest_domain(self):
        for mode, level, pods, nodes in [
                ("required", ZONE, 4, dict(b3=3, b2=1)), ("required", ZONE, 6, dict(a1=4, a2=2)),
                ("required", ZONE, 9, {}), ("preferred", ZONE, 9, dict(a1=4, a2=4, c1=1)),
                ("preferred", HOST, 2, dict(b2=2)), ("preferred", HOST, 5, dict(b3=3, b2=2)),
                ("unconstrained", "true", 3, dict(b3=3)),
                ("unconstrained", "true", 6, dict(c1=1, b2=2, b3=3))]:
            with self.subTest(mode=mode, level=level, pods=pods):
                report = self.simulate(self.QUEUE, job("j", pods, labels=via("q"),
                                                       annotations=self.wants(mode, level)))
                self.assertEqual(report.nodes("j"), nodes)

    def test_an_applications_gang_and_its_later_members(self):
        report = self.simulate(
            self.LEVELS, self.NODES, gang("g", 4), restart(30),
            deployment("d", 2, app="g", annotations=self.wants("required", ZONE)),
            deployment("d", 7, app="g", annotations=self.wants("required", ZONE), at=60))
        self.assertEqual(report.nodes("d"), dict(b3=3, b2=2))

    def test_it_preempts_within_one_domain(self):
        report = self.simulate(
            self.QUEUE, deployment("low", 14, labels=via("q")),
            job("j", 6, labels=via("q"), priorityClassName="p9",
                annotations=self.wants("required", ZONE), at=60))
        self.assertEqual((set(report.nodes("j")), report.evictions()), ({"a1", "a2"}, 6))

    def test_a_flavor_without_the_level_is_named(self):
        report = self.simulate(flavored("a"), cluster_queue("q", group(a=9)), application("x"),
                               job("j", 2, labels=via("q"),
                                   annotations=self.wants("required", ZONE)))
        self.assertIn("a has no topology", report.message("j"))


class Values(Case):
    def test_fragments_replace_only_their_lists(self):
        flavors = self.write("flavors.yaml", "global: {}\nhw-kueue:\n  resourceFlavours:\n"
                             "  - name: default-flavor\n    labels: {}\n"
                             "    spec: {nodeTaints: {}, tolerations: {}}\n")
        cohorts = self.write("cohorts.yaml", {"hw-kueue": {"cohorts": [
            {"name": "cluster", "spec": {"resourceGroups": [{
                "coveredResources": ["cpu", "pods"],
                "flavors": [{"name": "default-flavor", "resources": [
                    {"name": "cpu", "nominalQuota": 9},
                    {"name": "pods", "nominalQuota": "2"}]}]}]}}]}})
        work = self.write("in.yaml", node("n"), deployment("d", 3, labels=via("lq")))
        report = self.report("simulate", "-o", "json", flavors, cohorts, work)
        self.assertRegex(report.stderr,
                         "other has no LocalQueue.*kind: LocalQueue.*clusterQueue: other")
        self.assertIn("create a LocalQueue of that name with spec.clusterQueue: other",
                      report.message("d"))
        local = self.write("lq.yaml", kueue("LocalQueue", "lq", clusterQueue="other"))
        self.assertFates(self.report("simulate", "-o", "json", flavors, cohorts, work, local),
                         d={"root.cluster.other": 2, "OverQuota": 1})

    def test_a_bad_value_has_its_line(self):
        self.write("v.yaml",
                   "hw-kueue:\n  clusterQueues:\n  - name: q\n    spec:\n      cohrt: c\n")
        self.assertRegex(self.monoq("simulate", "v.yaml", status=1).stderr,
                         "v.yaml:5: .*did you mean cohort")


class Native(Case):
    CONF = """
        flavors = ({ name = "a"; node_labels = "flavor=a"; },
                   { name = "b"; node_labels = "flavor=b"; });
        queues = ({ name = "c"; cohort = true; guaranteed = "cpu@a=4, cpu@b=1";
          max = "cpu@a=4, cpu@b=1";
          resource_groups = ({ resources = ["cpu"]; flavors = ["a", "b"]; });
          queues = ({ name = "owner"; guaranteed = "cpu@a=4, cpu@b=0"; kept = "cpu@a=1";
                      preemption = { reclaim = "any"; delay = "0s"; }; },
                    { name = "guest"; guaranteed = "cpu@a=0, cpu@b=1"; },
                    { name = "closed"; stop = "hold"; }); });"""

    def test_monoq_conf_says_the_same(self):
        nodes = [node(name, 32, {"flavor": name}) for name in "ab"]
        guest = [deployment("guest", 5, queue="root.c.guest"), pod("held", queue="root.c.closed")]
        report = self.simulate(nodes, guest, conf=self.CONF)
        self.assertEqual(report.nodes("guest"), {"a": 3, "b": 1})
        self.assertFates(report, held="WaitingInLine")
        report = self.simulate(nodes, guest, pod("owner", 3, queue="root.c.owner", at=60),
                               conf=self.CONF)
        self.assertEqual((report.nodes("guest"), report.starts("owner")), ({"a": 1, "b": 1}, [90]))

    def test_its_mistakes(self):
        for old, new, message in [('["a", "b"]', '["a", "zz"]', "there is no flavor zz"),
                                  ('kept = "cpu@a=1"', 'kept = "cpu@a=5"', "keeps more cpu@a"),
                                  ('"cpu@a=0, cpu@b=1"', '"memory@a=1"',
                                   "no pod here is charged memory@a")]:
            self.write("monoq.conf", self.CONF.replace(old, new))
            self.assertIn(message, self.monoq("validate", "monoq.conf", status=1).stderr)
