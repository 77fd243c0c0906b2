"""In a cohort, work is not started only to be evicted, nor evicted while there is other room."""
from harness import Case
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import deployment, job, node, restart

FAIR = "fair_sharing = true;"


def cohort(shared=0, **nominal):
    return [kueue("ResourceFlavor", "any"),
            kueue("Cohort", "all", resourceGroups=[group(any=shared)]),
            [cluster_queue(name, group(any=cpu), cohortName="all", preemption=preempts(None, "Any"))
             for name, cpu in nominal.items()]]


def queued(name, cpu, at, run_for=None, pods=1):
    """A Job of the queue that its name begins with."""
    return job(name, pods, cpu, {"suspend": True}, own_labels=via(name[0]), at=at, run_for=run_for)


def preempted(report):
    return [(event["at_s"], event["name"]) for event in report.json["events"]
            if event["reason"] == "Preempted" and event["kind"] == "Job"]


class Turns(Case):
    # `a-big` gets a reservation when `b2` comes, and starts when `b1` ends.
    RESERVED = [node("n"), cohort(8, a=0, b=0), queued("b1", 4, 1, 999), queued("b2", 4, 400, 100)]

    def test_work_that_had_its_turn_is_not_evicted_by_those_that_waited_for_it(self):
        work = [self.RESERVED, queued("a-big", 6, 2, 2000), restart(1500)]
        report = self.simulate(work, conf=FAIR)
        self.assertEqual(preempted(report), [])
        self.assertEqual([report.starts("a-big"), report.starts("b2")], [[1000], [3000]])
        files = ["-f", self.write("work.yaml", work), "-f", self.write("monoq.conf", FAIR)]
        self.assertIn("It may not preempt 1 pod that started in turn while it waited", " ".join(
            self.monoq("explain", "job", "b2", *files, "--until", "2000s").stdout.split()))

    def test_a_newcomer_still_evicts_it(self):
        report = self.simulate(self.RESERVED, queued("a-big", 6, 2, 2000), queued("b3", 3, 1200),
                               conf=FAIR, until="1300s")
        self.assertEqual(preempted(report), [(1200, "a-big")])

    def test_a_service_does_not_keep_more_than_its_share_for_ever(self):
        report = self.simulate(self.RESERVED, deployment("web", 1, 6, labels=via("a"), at=2),
                               conf=FAIR, until="2000s")
        self.assertEqual(report.evictions(), 1)
        self.assertLess(min(report.starts("b2")), 1100)

    def test_jobs_are_evicted_down_to_an_equal_share_and_no_further(self):
        running = [node("n"), cohort(8, a=0, b=0), [queued(f"b{i}", 1, 1 + i) for i in range(8)]]
        for cpu, victims in ((4, ["b4", "b5", "b6", "b7"]), (5, [])):
            report = self.simulate(running, queued("a1", cpu, 60), conf=FAIR)
            self.assertEqual(sorted(name for _, name in preempted(report)), victims)

    def test_a_reclaim_takes_a_borrowers_reserved_room_before_its_running_work(self):
        report = self.simulate(
            node("n"), cohort(3, a=2, c=0, d=2), queued("a1", 2, 1), queued("c1", 1, 2),
            queued("c4", 4, 3), queued("a-extra", 3, 60), queued("d1", 2, 70), conf=FAIR)
        self.assertEqual(preempted(report), [(60, "c4")])
        self.assertEqual([report.starts("d1"), report.starts("a-extra")], [[90], []])


class Guarantees(Case):
    def test_a_reservation_that_awaits_borrowers_leaves_its_own_queue_the_guarantee(self):
        report = self.simulate(
            node("n"), cohort(6, a=2, b=0), queued("b1", 4, 1, 1499), queued("a-big", 8, 2, 100),
            queued("b2", 1, 400, 2000), queued("a-small", 2, 500, 100))
        self.assertEqual([report.starts(name) for name in ("a-small", "a-big", "b2")],
                         [[500], [1500], [1600]])
        self.assertEqual(preempted(report), [])

    def test_its_own_queue_does_not_starve_it_once_the_borrowers_have_gone(self):
        stream = [queued(f"a{i}", 1, 100 * i, 250) for i in range(1, 30)]
        report = self.simulate(node("n"), cohort(4, a=4, b=0), queued("b1", 4, 1, 999),
                               queued("a-big", 8, 2, 100), stream)
        self.assertLessEqual(min(report.starts("a-big")), 1000 + 2 * 250)
        self.assertEqual(preempted(report), [])

    def test_a_guarantee_that_needs_an_unknown_end_keeps_no_idle_node_from_a_present_one(self):
        report = self.simulate(
            [node(f"n{i}", 2) for i in range(3)], cohort(a=4, b=2, c=0), queued("c1", 2, 1),
            queued("a1", 2, 2), queued("a2", 2, 3, pods=2), queued("c2", 2, 400),
            queued("b1", 2, 500), until="600s")
        self.assertEqual([report.starts("c2"), report.starts("b1")], [[], [500]])
        self.assertEqual(preempted(report), [])


class Noise(Case):
    def test_a_job_that_swings_between_two_reasons_for_quota_soon_stops_saying_so(self):
        """`a` takes its guarantee again and again, and in between that is reserved for `b-big`."""
        stream = [queued(f"a{i}", 4, 420 + 20 * i, 10) for i in range(12)]
        report = self.simulate(node("n"), cohort(4, a=4, b=0), queued("b1", 4, 1),
                               queued("b-big", 8, 2), queued("b2", 2, 400), stream, until="690s")
        self.assertEqual([(event["at_s"], event["reason"]) for event in report.json["events"]
                          if event["name"] == "b2"],
                         [(400, "WaitingInLine"), (420, "OverQuota"), (430, "WaitingInLine")])

    def test_autoscalers_see_only_a_few_of_the_borrowers_that_count_on_the_same_victims(self):
        names = "bcdefg"
        work = [queued(f"{name}1", 1, 60) for name in names]
        for each in work:
            each["spec"]["template"]["spec"]["nodeSelector"] = {"kind": "absent"}
        report = self.simulate(node("n"), cohort(8, a=0, **dict.fromkeys(names, 0)),
                               queued("a1", 8, 1), work, conf=FAIR, until="100s")
        self.assertEqual([report.fate(f"{name}1") for name in names],
                         [{"WaitingForNodes": 1}] * 4 + [{"OverQuota": 1}] * 2)

    def test_a_queue_that_is_within_its_quota_does_not_pass_for_a_borrower(self):
        report = self.simulate(
            node("n"), cohort(a=4, b=4), queued("b1", 4, 1, 1499), queued("a-big", 8, 2, 100),
            queued("a-small", 2, 500, 5000))
        self.assertEqual([report.starts("a-big"), report.starts("a-small")], [[1500], [1600]])
