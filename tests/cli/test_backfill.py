"""Work that has waited gets quota and nodes reserved, and others pass if they cannot delay it."""
from harness import Case
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from manifests import HOST, REQUIRED, node, priority_class, queue, queues, restart
from timed_manifests import queued, task

HOUR = 3600
ANY = kueue("ResourceFlavor", "any")
QUOTA = [node("n"), ANY, cluster_queue("q", group(any=8))]


def line(make, **fields):
    """`large` can start at 2000. `long` and `short` are alike but for their limits."""
    return [make("running", 5, 2000, 2001, **fields), make("large", 7, 100, 200, at=10, **fields),
            make("long", 2, 4000, 5000, at=600, **fields),
            make("short", 2, 500, 600, at=700, **fields),
            make("beside", 1, 9000, at=800, **fields)]


class Backfill(Case):
    def assertStarts(self, report, **starts):
        self.assertEqual({name: min(report.starts(name), default=None) for name in starts}, starts)
        self.assertEqual(report.evictions(), 0)

    def test_only_what_ends_in_time_or_fits_beside_passes_on_nodes_and_under_every_quota(self):
        user = {"limit": "each", "users": ["*"], "maxresources": {"vcore": 8}}
        rooms = {
            "node": [node("n", 8), line(task)],
            "leaf": [node("n"), queues(queue("a", 8)), line(task, queue="root.a")],
            "user": [node("n"), queues(queue("a", limits=[user])),
                     line(task, queue="root.a", user="ann")],
            "ClusterQueue": [QUOTA, line(queued)],
            "pods that weigh their flavors": [
                node("n", 8), ANY, cluster_queue("lender", group(any=99), cohortName="c"),
                cluster_queue("q", group(any=0), cohortName="c",
                              flavorFungibility={"whenCanBorrow": "TryNextFlavor"}),
                line(task, labels=via("q"))],
            "jobs' node": [node("n", 8), ANY, cluster_queue("q", group(any=99)), line(queued)]}
        for name, objects in rooms.items():
            for again in [], restart(650), restart(1500):
                with self.subTest(name, restart=bool(again)):
                    self.assertStarts(self.simulate(objects, again),
                                      short=700, beside=800, large=2000, long=2100)

    def test_siblings_leave_it_the_quota_of_their_parent_or_cohort(self):
        parent = queues(queue("p", 8, queues=[queue("a"), queue("b")]))
        cohort = [ANY, [cluster_queue(name, group(any=nominal), cohortName="c")
                        for name, nominal in (("a", 7), ("b", 1))]]
        for make, policy, a, b in ((task, parent, {"queue": "root.p.a"}, {"queue": "root.p.b"}),
                                   (queued, cohort, {"to": "a"}, {"to": "b"})):
            work = line(make, **b)
            work[1] = line(make, **a)[1]
            self.assertStarts(self.simulate(node("n"), policy, work[:4]),
                              short=700, large=2000, long=2100)

    def test_a_gang_takes_the_nodes_that_are_being_freed_and_leaves_the_idle_one(self):
        report = self.simulate(
            [node(name, 8) for name in "abc"], ANY, cluster_queue("q", group(any=99)),
            queued("running", 8, 2000, 2001, pods=2), queued("gang", 8, 100, pods=2, at=10),
            queued("long", 8, 9000, at=600))
        self.assertStarts(report, long=600, gang=2000)

    def test_each_flavor_has_a_first_in_line(self):
        def work(name):
            on = {"nodeSelector": {"flavor": name}}
            return [node(name, labels={"flavor": name}), flavor(name),
                    queued(f"{name}-running", 4, 2000, 2001, **on),
                    queued(f"{name}-large", 8, 100, at=10, **on),
                    queued(f"{name}-long", 4, 9000, at=600, **on)]
        report = self.simulate(work("x"), work("y"), cluster_queue("q", group(x=8, y=8)))
        self.assertStarts(report, **{"x-large": 2000, "y-large": 2000, "y-long": 2100})

    def test_nothing_is_reserved_in_the_first_minutes_or_for_what_could_never_start(self):
        for large, at in ((task("large", 8, 100, at=10), 309), (task("large", 9, 100), 600),
                          (task("large", 8, 100, nodeSelector={"no": "where"}), 600)):
            self.assertStarts(self.simulate(node("n", 8), task("a-running", 4, 2000, 2001), large,
                                            task("long", 4, 9000, at=at)), long=at)

    def test_hopeless_work_at_the_front_leaves_the_reservation_to_the_next(self):
        hopeless = [queued(f"hopeless-{i}", 3, 100, pods=3 + i, at=1) for i in range(40)]
        self.assertStarts(self.simulate(QUOTA, hopeless, line(queued)), large=2000, long=2100)

    def test_priority_and_a_guarantee_pass_it(self):
        policy = queues(queue("a"), queue("b", guaranteed=2))
        for fields in {"queue": "root.a", "priorityClassName": "high"}, {"queue": "root.b"}:
            report = self.simulate(node("n", 8), policy, priority_class("high", 9),
                                   line(task, queue="root.a")[:3],
                                   task("urgent", 2, 3000, 3001, at=700, **fields))
            self.assertStarts(report, urgent=700, large=3700, long=3800)

    def test_what_would_keep_it_off_its_node_does_not_fit_beside_it(self):
        port = {"container": {"ports": [{"containerPort": 80, "hostPort": 80}]}}
        apart = {"affinity": {"podAntiAffinity": {REQUIRED: [
            {"topologyKey": HOST, "labelSelector": {"matchLabels": {"kind": "loud"}}}]}}}
        loud = {"labels": {"kind": "loud"}}
        for own, other in (port, port), (apart, loud), (loud, apart):
            report = self.simulate(node("n", 8), task("running", 5, 2000, 2001),
                                   task("large", 7, 100, at=10, **own),
                                   task("other", 1, 9000, at=600, **other))
            self.assertStarts(report, large=2000, other=2100)

    def test_it_moves_when_its_node_goes_and_ends_when_its_holder_does(self):
        work = [task("on-a", 5, 2000, 2001, nodeSelector={HOST: "a"}),
                task("on-b", 5, 3000, 3001, nodeSelector={HOST: "b"}),
                task("long", 3, 9000, at=600, nodeSelector={HOST: "a"}),
                task("later", 3, 9000, at=1100, nodeSelector={HOST: "b"})]
        report = self.simulate(node("a", 8, delete_at=1000), node("b", 8), work,
                               task("large", 8, 100, at=10))
        self.assertStarts(report, large=3000, later=3100)
        report = self.simulate(node("a", 8), node("b", 8), work,
                               task("large", 8, 100, at=10, delete_at=900))
        self.assertStarts(report, long=900)

    def test_unknown_ends_are_awaited_for_a_while_that_no_restart_renews(self):
        work = [node("n", 8), task("running", 4, 99 * HOUR), task("large", 8, 100, at=10),
                task("small", 4, 60, 70, at=600)]
        for again in [], restart(HOUR), [restart(HOUR * i) for i in range(1, 9)]:
            self.assertStarts(self.simulate(work, again), small=4 * HOUR + 10)
        self.assertStarts(self.simulate(work, conf='collect_patience = "1h";'), small=HOUR + 10)
        self.assertStarts(self.simulate(work, conf='overtake_patience = "1h";'), small=600)

    def test_one_with_no_known_start_moves_soon_if_higher_priority_takes_its_room(self):
        on_a, on_b = ({"nodeSelector": {HOST: name}} for name in "ab")
        # The tiny nodes make each search costly, so that it is not made again at once.
        for tiny, asks_at in (0, 701), (900, 821):
            report = self.simulate(
                node("a", 8), node("b", 8), [node(f"tiny-{i}", 1) for i in range(tiny)],
                priority_class("high", 9), task("old", 5, 2000, **on_b),
                task("young", 5, 3000, at=5, **on_a), task("large", 8, 100, at=10),
                task("held", 3, 9000, at=600, **on_a),
                task("urgent", 2, 9000, at=700, priorityClassName="high", **on_a),
                task("passer", 3, 9000, at=asks_at, **on_b))
            self.assertStarts(report, urgent=700, large=2000, passer=2100)

    def test_one_holder_after_another_does_not_idle_the_room(self):
        report = self.simulate(
            node("n", 8), task("running", 4, 99 * HOUR), task("small", 4, 60, at=600),
            [task(f"large-{i}", f"{8000 - i}m", 100, at=10 + i * HOUR) for i in range(12)])
        self.assertStarts(report, small=4 * HOUR + 10)

    def test_it_outwaits_a_stream_of_pods_that_each_run_longer_than_its_patience(self):
        stream = [task(f"small-{i}", 4, 10 * HOUR, at=5 * HOUR * i) for i in range(20)]
        report = self.simulate(node("n", 8), stream, task("large", 8, 100, at=10), until="200h")
        self.assertLess(report.starts("large")[0], 40 * HOUR)

    def test_a_queue_at_its_max_idles_no_node_of_others(self):
        report = self.simulate(
            node("n", 8), queues(queue("a", 6), queue("b")),
            task("running", 4, 9000, queue="root.a"), task("large", 6, 100, at=10, queue="root.a"),
            task("own", 2, 100, at=600, queue="root.a"),
            task("other", 4, 100, at=700, queue="root.b"))
        self.assertStarts(report, other=700, large=9000, own=9100)

    def test_shares_hold_though_every_queue_has_waited_for_long(self):
        work = [task(f"{name}-{i}", 1, HOUR + 60 * i, queue=f"root.{name}")
                for name in "ab" for i in range(40)]
        report = self.simulate(node("n", 8), work, until="4h",
                               conf='queues = ({ name = "a"; weight = 3; }, { name = "b"; });')
        running = [p["queue"] for p in report.json["pods"] if p["state"] == "Running"]
        self.assertEqual(sorted(running), ["root.a"] * 6 + ["root.b"] * 2)

    def test_the_reason_names_the_reservation_and_the_advice_a_limit(self):
        for objects, reason, kind in (([node("n", 8), line(task)], "Unschedulable", "pod"),
                                      ([QUOTA, line(queued)], "WaitingInLine", "job")):
            report = self.simulate(objects, until="650s")
            self.assertEqual(report.fate("long"), {reason: 1})
            self.assertRegex(report.message("long"),
                             "for work that has waited longer.*; the reservation is for large")
            held, holder = (self.monoq("explain", f"{kind}/{name}", "-f", "in.yaml", "--until",
                                       "650s").stdout for name in ("long", "large"))
            self.assertRegex(held, f"large has a reservation that this {kind} would delay")
            self.assertRegex(held, r"Give it a time limit of at most 2\dm")
            self.assertIn("Room on n is reserved for it.", holder)

    def test_a_reason_names_nothing_of_another_namespace(self):
        work = line(task, queue="root.a")[:3]
        work[1]["metadata"]["namespace"] = "secret"
        report = self.simulate(node("n", 8), queues(queue("a")), work, until="650s")
        self.assertIn("the reservation is for a pod in root.a, and starts", report.message("long"))
        work = line(task)[:3]
        work[1]["metadata"]["namespace"] = "secret"
        self.assertIn("the reservation is for a pod of another namespace, and starts",
                      self.simulate(node("n", 8), work, until="650s").message("long"))
