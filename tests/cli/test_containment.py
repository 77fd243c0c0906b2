"""No tenant takes another queue's guarantee, or keeps what it borrows."""
import json

from harness import Case
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (HOST, budget, deployment, gang, job, node, owned_by, pod, priority_class,
                       queue, queues, restart, stateful_set, workload)
from rest import lines

HALVES = [node("n", 8), queues(queue("owner", guaranteed=4), queue("guest", guaranteed=4))]
OWNER, GUEST = {"queue": "root.owner"}, {"queue": "root.guest"}
CRITICAL = {"priorityClassName": "system-node-critical"}
ANY = kueue("ResourceFlavor", "any")
FILLER = {"priorityClassName": "filler"}
CLASSES = [priority_class("filler", -10), priority_class("high", 9)]


def agent(cpu, **fields):
    return workload("DaemonSet", "agent", {}, cpu, **fields)


class CriticalPods(Case):
    KINDS = {"DaemonSet": agent,
             "priority": lambda cpu, **more: pod("agent", cpu, **CRITICAL, **more)}

    def test_only_in_a_system_namespace_do_they_take_a_guarantee(self):
        listed = 'system_namespaces = ["gpu-operator"];'
        for name, kind in self.KINDS.items():
            for ns, conf, evictions in (("guest", None, 0), ("kube-system", None, 1),
                                        ("monoq", listed, 1), ("gpu-operator", listed, 1),
                                        ("kube-system", listed, 0)):
                with self.subTest((name, ns, conf)):
                    report = self.simulate(
                        node("n", 4), queues(queue("owner", guaranteed=4), queue("guest")),
                        deployment("db", 2, 2, **OWNER), kind(2, ns=ns, at=60, **GUEST), conf=conf)
                    self.assertEqual(report.evictions(), evictions)

    def test_elsewhere_they_take_what_is_borrowed_and_their_own_queues_room(self):
        tree = queues(queue("owner", guaranteed=2), queue("guest"))
        for kind in self.KINDS.values():
            report = self.simulate(node("n", 6), tree, deployment("db", 2, 2, **OWNER),
                                   pod("own", 2, **GUEST), kind(4, at=60, **GUEST))
            self.assertFates(report, agent="root.guest", own="Evicted",
                             db={"root.owner": 1, "Evicted": 1, "Unschedulable": 1})

    def test_an_owner_reference_alone_gives_no_right(self):
        report = self.simulate(node("n", 2), pod("own", 2),
                               pod("liar", 2, at=60, meta=owned_by("DaemonSet", "none")))
        self.assertEqual(report.evictions(), 0)

    def test_they_give_back_what_they_borrow_but_yield_to_no_priority(self):
        for kind in self.KINDS.values():
            report = self.simulate(HALVES, kind(8, **GUEST), pod("back", 4, at=60, **OWNER))
            self.assertEqual((report.starts("back"), report.evictions()), ([120], 1))
        report = self.simulate(node("n", 2), CLASSES, agent(2),
                               pod("urgent", 2, priorityClassName="high", at=60))
        self.assertEqual(report.evictions(), 0)


class Reclaim(Case):
    def test_a_tenant_keeps_no_loan_by_preempting_its_own_slow_pod(self):
        report = self.simulate(
            node("n", 8), queues(queue("owner", guaranteed=8), queue("guest")),
            pod("slow", 8, terminationGracePeriodSeconds=80000, **GUEST),
            pod("next", 8, at=10, **CRITICAL, **GUEST), pod("back", 8, at=60, **OWNER))
        self.assertEqual(report.starts("back"), [910])

    def test_nor_by_reserving_room_behind_the_owner(self):
        report = self.simulate(
            node("n", 8), queues(queue("owner", guaranteed=4), queue("guest", guaranteed=4)),
            pod("slow", 4, terminationGracePeriodSeconds=80000, **GUEST),
            pod("quick", 4, at=5, **GUEST), pod("back", 4, at=60, **OWNER),
            pod("next", 4, at=100, **CRITICAL, **GUEST))
        self.assertEqual((report.starts("back"), report.starts("next")), ([120], [80100]))

    def test_nor_by_giving_a_job_a_system_priority(self):
        report = self.simulate(
            HALVES, job("big", 2, 4, own_labels={"monoq.dev/gang": "true"}, **CRITICAL, **GUEST),
            pod("back", 4, at=60, **OWNER))
        self.assertEqual(report.starts("back"), [120])

    def test_nor_by_filler_that_is_slow_to_stop(self):
        report = self.simulate(
            HALVES, CLASSES, pod("slow", 8, terminationGracePeriodSeconds=80000, **FILLER, **GUEST),
            pod("back", 4, at=60, **OWNER))
        self.assertEqual(report.starts("back"), [960])

    def test_nor_by_winning_room_while_the_owner_waits_for_its_victims(self):
        """The node that the owner waits for goes, and the guest has meanwhile won the other."""
        report = self.simulate(
            node("a", 4, delete_at=200), node("b", 4), CLASSES,
            queues(queue("owner", guaranteed=4), queue("guest")),
            pod("slow", 4, nodeName="a", terminationGracePeriodSeconds=600, **GUEST, **FILLER),
            pod("quick", 4, nodeName="b", **GUEST), pod("back", 4, at=60, **OWNER),
            pod("next", 4, at=100, **CRITICAL, **GUEST, nodeSelector={HOST: "b"}))
        self.assertEqual(report.starts("back"), [230])


class Budgets(Case):
    GUARDED = [deployment("guest", 4, 2, **GUEST), budget("guest", 4)]

    def test_a_budget_delays_reclaim_by_its_patience_which_a_restart_does_not_renew(self):
        work = [HALVES, self.GUARDED, pod("back", 4, at=60, **OWNER), restart(500)]
        report = self.simulate(work)
        self.assertEqual(report.starts("back"), [1020])
        self.assertEqual(len(report.events("BudgetOverridden")), 2)
        self.assertEqual(self.simulate(work, conf='budget_patience = "1m";').starts("back"), [180])

    def test_so_do_two_budgets_over_one_pod_and_a_budget_in_a_cohort(self):
        twice = budget("guest", 0)
        twice["metadata"]["name"] = "again"
        report = self.simulate(HALVES, self.GUARDED, twice, pod("back", 4, at=60, **OWNER))
        self.assertEqual(report.starts("back"), [1020])
        report = self.simulate(
            node("n"), ANY, cluster_queue("guest", group(any=0), cohortName="c"),
            cluster_queue("owner", group(any=4), cohortName="c",
                          preemption=preempts(reclaim="Any")),
            deployment("guest", 2, 2, labels=via("guest")), budget("guest", 2),
            pod("back", 2, labels=via("owner"), at=60))
        self.assertEqual(report.starts("back"), [990])

    def test_neither_waiters_that_give_up_nor_later_ones_renew_the_patience(self):
        tries = [pod(f"try{i}", 4, at=60 + 600 * i, delete_at=660 + 600 * i, **OWNER)
                 for i in range(3)]
        report = self.simulate(HALVES, self.GUARDED, tries)
        self.assertEqual((report.starts("try0"), report.starts("try1")), ([], [1020]))
        report = self.simulate(HALVES, self.GUARDED, stateful_set("back", 2, 2, at=60, **OWNER))
        self.assertEqual(report.starts("back"), [1020, 1080])
        report = self.simulate(HALVES, self.GUARDED, tries[0], pod("back", 4, at=5000, **OWNER))
        self.assertEqual(report.starts("back"), [5960])

    def test_no_budget_is_broken_while_another_victim_will_do(self):
        report = self.simulate(
            HALVES, deployment("free", 2, 2, **GUEST), deployment("guest", 2, 2, at=5, **GUEST),
            budget("guest", 2), pod("back", 4, at=60, **OWNER), conf='budget_patience = "0s";')
        self.assertEqual((len(report.pods("free", "Evicted")), report.evictions()), (2, 2))

    def test_priority_never_breaks_a_budget(self):
        report = self.simulate(node("n", 8), CLASSES, self.GUARDED,
                               pod("urgent", 4, priorityClassName="high", at=60))
        self.assertEqual(report.evictions(), 0)

    def test_a_grace_period_delays_reclaim_no_longer_even_if_the_pod_is_stopping_already(self):
        for delete_at, start in ((None, 990), (10, 910)):
            slow = pod("slow", 8, terminationGracePeriodSeconds=10**7, delete_at=delete_at, **GUEST)
            report = self.simulate(HALVES, slow, pod("back", 4, at=60, **OWNER))
            self.assertEqual(report.starts("back"), [start])

    def test_a_pod_that_is_not_ready_goes_when_the_server_would_let_it(self):
        def evictions(healthy, **spec):
            guard = budget("db", 1)
            guard["spec"].update(spec)
            mine = {"labels": {"app": "db"}}
            return self.simulate(
                node("a", 4), node("b", 1, at=1), CLASSES, guard,
                pod("broken", 4, annotations={"sim.monoq.dev/ready-after": "100h"}, **mine),
                [pod("healthy", **mine, at=2)] * healthy,
                pod("urgent", 4, priorityClassName="high", at=60), until="1h").evictions()
        self.assertEqual([evictions(0), evictions(1),
                          evictions(0, unhealthyPodEvictionPolicy="AlwaysAllow")], [0, 1, 1])


class Filler(Case):
    def evictions(self, *work, **options):
        return self.simulate(node("n", 4), CLASSES, *work, **options).evictions()

    def test_it_yields_at_once_under_every_policy(self):
        fenced = queue("guest", properties={"preemption.policy": "fence"})
        report = self.simulate(
            node("n", 4), CLASSES, queues(queue("owner"), fenced, preemption={"enabled": False}),
            deployment("balloon", 2, 2, **FILLER, **OWNER), pod("web", 2, at=60, **GUEST))
        self.assertEqual((report.starts("web"), report.evictions()), ([90], 1))

    def test_it_gives_back_what_it_borrows_in_a_cohort_that_never_preempts(self):
        report = self.simulate(
            node("n"), CLASSES, ANY, cluster_queue("spare", group(any=2), cohortName="c"),
            cluster_queue("web", group(any=2), cohortName="c"),
            deployment("balloon", 2, 2, labels=via("spare"), **FILLER),
            deployment("web", 2, 2, labels=via("web"), at=60))
        self.assertEqual((report.starts("web"), report.evictions()), ([90], 1))

    def test_a_daemon_set_can_be_filler(self):
        report = self.simulate(node("n", 4), CLASSES, agent(2, **FILLER), pod("web", 4, at=60))
        self.assertEqual((report.starts("web"), report.evictions()), ([90], 1))

    def test_it_yields_its_users_limit_and_only_its_own_users(self):
        limited = queue("default", limits=[{"users": ["*"], "maxresources": {"vcore": 2}}])
        report = self.simulate(
            node("n"), CLASSES, queues(limited), deployment("mine", 1, 2, user="al", **FILLER),
            deployment("theirs", 1, 2, user="bo", at=5, **FILLER),
            pod("train", 2, user="al", at=60))
        self.assertEqual((report.starts("train"), len(report.pods("mine", "Evicted")),
                          report.evictions()), ([90], 1, 1))

    def test_it_yields_its_place_under_max_applications_and_gets_it_back(self):
        def work(*more, **fields):
            return self.simulate(
                node("n"), CLASSES, queues(queue("default", maxapplications=2)), pod("first"),
                deployment("balloon", 2, **fields), pod("train", at=60, run_for=100), *more)
        for more in [], [restart(70)]:
            report = work(more, **FILLER)
            self.assertEqual((report.starts("train"), report.starts("balloon"), report.evictions()),
                             ([60], [0, 0, 160, 160], 2))
        for report in work(), work(budget("balloon", 1), **FILLER):
            self.assertEqual((report.starts("train"), report.evictions()), ([], 0))

    def test_it_keeps_no_such_place_while_all_of_it_waits(self):
        report = self.simulate(
            node("n", 4), CLASSES, queues(queue("default", maxapplications=1), queue("owner")),
            deployment("balloon", 1, 4, **FILLER), pod("web", 3, at=60, **OWNER),
            pod("small", at=200))
        self.assertEqual(report.starts("small"), [200])

    def test_a_guarantee_an_exemption_a_budget_or_a_polite_pod_spare_it(self):
        balloon, web = deployment("balloon", 2, 2, **FILLER, **OWNER), pod("web", 2, at=60, **GUEST)
        plain = queues(queue("owner"), queue("guest"))
        exempt = queue("owner", properties={"preemption.policy": "disabled"})
        self.assertEqual([self.evictions(balloon, *more) for more in (
            [web, plain], [web, queues(queue("owner", guaranteed=4), queue("guest"))],
            [web, queues(exempt, queue("guest"))], [web, plain, budget("balloon", 2)],
            [pod("web", 2, at=60, preemptionPolicy="Never", **GUEST), plain],
            [pod("web", 2, at=60, **FILLER, **GUEST), plain])], [1, 0, 0, 0, 0, 0])


class Victims(Case):
    def test_a_gang_goes_last_though_it_is_younger_or_has_fewer_pods(self):
        report = self.simulate(
            node("a", 6), node("b", 6, at=5), CLASSES, deployment("singles", 3, 2),
            gang("g", 2, 3, at=10), job("g", 2, 3, app="g", at=10),
            pod("urgent", 6, priorityClassName="high", at=60))
        self.assertEqual((len(report.pods("singles", "Evicted")), report.evictions()), (3, 3))

    def test_in_a_cluster_queue_drivers_and_gangs_go_last(self):
        report = self.simulate(
            node("n"), CLASSES, ANY,
            cluster_queue("q", group(any=4), preemption=preempts("LowerPriority")),
            job("single", 1, labels=via("q")), job("pair", 2, labels=via("q"), at=5),
            pod("driver", labels={**via("q"), "spark-role": "driver"}, at=10),
            pod("urgent", labels=via("q"), priorityClassName="high", at=60))
        self.assertEqual((len(report.pods("single", "Evicted")), report.evictions()), (1, 1))

    def test_explain_names_the_fence_and_the_budgets_patience(self):
        def said(*work):
            done = self.monoq("explain", "pod/back", "-o", "json", "--until", "2m", "-f",
                              self.write("in.yaml", *work, pod("back", 4, at=60, **OWNER)))
            return " ".join(lines(json.loads(done.stdout), "Preemption"))
        fenced = queue("owner", guaranteed=4, properties={"preemption.policy": "fence"})
        self.assertIn("4 pods outside its queue's preemption fence", said(
            node("n", 8), queues(fenced, queue("guest")), deployment("guest", 4, 2, **GUEST)))
        self.assertRegex(said(HALVES, Budgets.GUARDED),
                         r"borrow its queue's quota for at most \d+m\S* more")


class Marks(Case):
    def moved_at(self, annotation, value):
        marked = {"annotations": {annotation: value}}
        report = self.simulate(
            node("a", 4), node("b", 4), deployment("web", 2, 2, **marked), pod("large", 4, at=10),
            conf="rebalance = { make_room = true; };")
        return [action["at_s"] for action in report.json["actions"] if action["verb"] == "evict"]

    def test_a_duration_puts_a_move_off_and_on_completion_forbids_it(self):
        undisturbed = "karpenter.sh/do-not-disrupt"
        self.assertEqual([self.moved_at(undisturbed, value) for value in ("false", "2m", "true")],
                         [[10], [120], []])
        self.assertEqual(
            self.moved_at("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"), [])
