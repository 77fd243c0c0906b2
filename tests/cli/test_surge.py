"""A move starts the new replica before it stops the old one, and outlasts a restart."""
import json

from harness import Case
from manifests import (HOST, REQUIRED, ZONE, budget, claim, config_map, deployment, gang, job, node,
                       pod, prefers, priority_class, queue, queues, resource, restart,
                       stateful_set, storage_class)

ROOM = "rebalance = { make_room = true; };"
RETURN = "rebalance = { return_to_preferred = true; };"
SPLIT = [node("a", 4), node("b", 4), pod("rock", 2, nodeName="b"), pod("new", 4, at=600)]
POOLS = [node("od", 16, {ZONE: "z"}), node("spot", 16, {"pool": "spot", ZONE: "z"}, at=600)]
MOVABLE = {"monoq.dev/movable": "true"}


def web(replicas=1, make=deployment, start_on="a", ready_after=120, annotations=None, name="web",
        **fields):
    return make(name, replicas, **fields, annotations={
        "sim.monoq.dev/ready-after": f"{ready_after}s", **(annotations or {}),
        **({"sim.monoq.dev/start-on": ",".join([start_on] * replicas)} if start_on else {})})


def picky(replicas=1, **fields):
    return web(replicas, start_on=None, affinity=prefers("pool", spot=9), **fields)


def evictions(report):
    return [a["at_s"] for a in report.json["actions"] if a["verb"] == "evict"]


def fewest_ready(report, workload="web", since=500):
    spans = [(p["ready_s"], p["ended_s"]) for p in report.pods(workload)
             if p["ready_s"] is not None]
    moments = {since} | {end for _, end in spans if end is not None and end >= since}
    return min(sum(ready <= t and (end is None or t < end) for ready, end in spans)
               for t in moments)


def lives(report, workload="web"):
    return [(p["node"], p["bound_s"], p["ended_s"], p["state"]) for p in report.pods(workload)]


class Surge(Case):
    MOVED = [("a", 0, 720, "Evicted"), ("b", 600, None, "Running")]

    def explain(self, *what, until="24h"):
        return " ".join(self.monoq("explain", *what, "-f", "in.yaml", "-f", "monoq.conf", "--until",
                                   until).stdout.split())

    def test_the_only_replica_serves_until_its_replacement_is_ready(self):
        report = self.simulate(SPLIT, web(), conf=ROOM)
        self.assertEqual((lives(report), report.starts("new")), (self.MOVED, [750]))
        self.assertEqual([len(report.events(each)) for each in ("Moving", "Moved")], [1, 1])
        self.assertIn("keeps serving until its replacement is Ready",
                      self.explain("rebalance", until="700s"))
        self.assertIn("is moving from a to b to make room", self.explain("pod/new", until="700s"))

    def test_both_pods_are_charged_and_the_room_is_kept(self):
        report = self.simulate(
            queues(queue("web", 2), queue("default")), SPLIT, web(queue="root.web"),
            pod("thief", "500m", queue="root.web", at=610),
            pod("squatter", 2, at=610, nodeSelector={HOST: "a"}), conf=ROOM)
        self.assertEqual((lives(report), report.starts("thief")), (self.MOVED, [750]))
        self.assertFates(report, squatter="Unschedulable", new="root.default")

    def test_min_ready_seconds_count(self):
        report = self.simulate(SPLIT, web(spec={"minReadySeconds": 250}), conf=ROOM)
        self.assertEqual(evictions(report), [970])

    def test_a_replacement_that_never_turns_ready_is_withdrawn(self):
        report = self.simulate(SPLIT, web(ready_after=400), pod("late", 2, at=700), conf=ROOM,
                               until="40m")
        self.assertEqual(lives(report), [("a", 0, None, "Running"), ("b", 600, 900, "Deleted")])
        self.assertEqual((evictions(report), report.starts("late")), ([], [900]))
        self.assertIn("not Ready within rebalance.patience", report.events("MoveWithdrawn")[0])

    def test_it_is_withdrawn_when_its_cause_or_its_room_goes(self):
        for more in (pod("new", 4, at=601, delete_at=650), node("b", 4, at=1, delete_at=650)):
            with self.subTest(more=more["kind"]):
                report = self.simulate(SPLIT, web(), more, conf=ROOM)
                self.assertEqual(lives(report)[0], ("a", 0, None, "Running"))
                self.assertEqual((report.nodes("web"), evictions(report)), ({"a": 1}, []))

    def test_a_withdrawn_replacement_evicts_nobody(self):
        """The destination goes before the replacement, which outranks rock, can be bound there."""
        report = self.simulate(
            priority_class("high", 9), node("od", 2), pod("rock", 1, nodeName="od"),
            node("spot", 1, {"pool": "spot"}, delete_at=620), picky(priorityClassName="high", at=1),
            pod("slow", 1, nodeName="spot", delete_at=600, terminationGracePeriodSeconds=100),
            conf=RETURN)
        self.assertEqual((evictions(report), len(report.events("MoveWithdrawn"))), ([], 1))

    def test_scaling_a_rollout_or_a_deletion_half_way_leaves_no_stray(self):
        for later, running, fewest in [
                (picky(1, at=650), 1, 1), (picky(4, at=650), 4, 2), (picky(0, at=650), 0, 0),
                (picky(2, cpu=2, at=650), 2, 2), (picky(2, at=1, delete_at=650), 0, 0)]:
            with self.subTest(later=later):
                report = self.simulate(POOLS, picky(2), later, conf=RETURN)
                self.assertEqual((report.nodes("web"), fewest_ready(report)),
                                 ({"spot": running} if running else {}, fewest))
                if not running:
                    self.assertEqual({p["ended_s"] for p in report.pods("web")}, {650})

    def test_nothing_moves_in_a_stopped_queue(self):
        stops = RETURN + 'queues = ({ name = "default"; stop = "hold"; });'
        report = self.simulate(POOLS, picky(2), config_map(RETURN), config_map(stops, at=500))
        self.assertEqual((report.nodes("web"), len(report.pods("web"))), ({"od": 2}, 2))

    def test_budgets(self):
        def spec(**fields):
            return resource("policy/v1", "PodDisruptionBudget", "web",
                            spec={"selector": {"matchLabels": {"app": "web"}}, **fields})
        for moves, guard in [(2, budget("web", 2)), (2, spec(maxUnavailable=1)),
                             (0, budget("web", 3)), (0, spec(maxUnavailable=0)),
                             (0, spec(minAvailable="100%"))]:
            with self.subTest(guard=guard):
                report = self.simulate(POOLS, picky(2), guard, conf=RETURN)
                self.assertEqual((report.evictions(), fewest_ready(report)), (moves, 2))
                self.assertEqual(len(report.pods("web")), 2 + moves)

    def test_one_spare_pods_quota_is_enough_for_all(self):
        report = self.simulate(queues(queue("default", 4)), POOLS, picky(3), conf=RETURN)
        self.assertEqual((report.nodes("web"), fewest_ready(report)), ({"spot": 3}, 3))
        report = self.simulate(queues(queue("default", 3)), POOLS, picky(), picky(name="api"),
                               conf=RETURN)
        self.assertEqual((evictions(report), fewest_ready(report), fewest_ready(report, "api")),
                         ([720, 870], 1, 1))

    def test_the_destination_must_suit_it_beside_the_old_pod(self):
        apart = {"podAntiAffinity": {REQUIRED: [
            {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}}]}}
        work = [node("a", 4, {ZONE: "x"}), node("b", 3, {ZONE: "x"}), web(affinity=apart), SPLIT[3]]
        report = self.simulate(work, node("c", 1, {ZONE: "y"}), conf=ROOM)
        self.assertEqual((report.nodes("web"), fewest_ready(report)), ({"c": 1}, 1))
        self.assertEqual(self.simulate(work, conf=ROOM).evictions(), 0)
        self.assertIn("a second one fits on no suitable node", self.explain("rebalance"))

    def test_where_no_second_pod_can_exist(self):
        disk = [storage_class("s"), claim("c", "s")]
        for words, more, fields in [
                ("only a Deployment can", [], {"make": stateful_set}),
                ("strategy", [], {"spec": {"strategy": {"type": "Recreate"}}}),
                ("strategy", [], {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}),
                ("its volume is for one node", disk, {"claims": ["c"]}),
                ("quota has no room", None, {})]:
            def run(replicas, until="24h", **options):
                full = queues(queue("default", replicas))
                return self.simulate(POOLS, full if more is None else more,
                                     picky(replicas, **fields, **options), conf=RETURN, until=until)
            with self.subTest(words=words, fields=fields):
                self.assertEqual(run(1).evictions(), 0)
                self.assertRegex(self.explain("rebalance"),
                                 f"only Ready replica, and [^.]*{words}.*monoq.dev/movable")
                self.assertEqual(evictions(run(1, annotations=MOVABLE)), [600])
                report = run(2)
                self.assertEqual((report.nodes("web"), fewest_ready(report)), ({"spot": 2}, 1))
                self.write("monoq.conf", "")
                self.assertRegex(self.explain("rebalance"),
                                 f"stops before its replacement is Ready, since [^.]*{words}")

    def test_a_pod_that_may_go_down_or_shares_its_volume_still_surges(self):
        for work in (picky(annotations=MOVABLE), [
                storage_class("s"), claim("c", "s", mode="ReadWriteMany"), picky(claims=["c"])]):
            self.assertEqual(evictions(self.simulate(POOLS, work, conf=RETURN)), [720])


class Restart(Case):
    def assert_same(self, times, *work, conf, until="24h"):
        """Whenever the scheduler restarts, the same pods must start and stop at the same times."""
        def actions(*more):
            report = self.simulate(*work, *more, conf=conf, until=until)
            return sorted((a["at_s"], a["verb"], a["pod"], a["node"])
                          for a in report.json["actions"])
        wanted = actions()
        for at in times:
            with self.subTest(at=at):
                self.assertEqual(actions(restart(at)), wanted)
        return wanted

    def test_a_surge_and_the_room_that_it_makes(self):
        squatters = [pod(f"squatter-{n}", 2, at=605, nodeSelector={HOST: n}) for n in "ab"]
        self.assert_same([601, 660, 719, 721, 749], SPLIT, web(), squatters, conf=ROOM)

    def test_queued_moves_for_a_gang_and_for_a_job(self):
        nodes = [node("a", 4), node("b", 2), web(2), pod("squatter", 1, at=605)]
        on_a = {"nodeSelector": {HOST: "a"}, "at": 600}
        for waiter in ([gang("g", 2, 2), job("g", 2, 2, app="g", **on_a)],
                       job("g", 2, 2, own_labels={"monoq.dev/gang": "true"}, **on_a)):
            done = self.assert_same([610, 730, 850], nodes, waiter, conf=ROOM)
            self.assertEqual([at for at, verb, *_ in done if verb == "evict"], [720, 840])

    def test_the_room_of_a_replacement_that_does_not_exist_yet(self):
        self.assert_same([610], SPLIT, web(make=stateful_set, annotations=MOVABLE),
                         pod("squatter", 2, at=605, nodeSelector={HOST: "b"}), conf=ROOM)

    def test_a_rest(self):
        done = self.assert_same([700, 910, 1500], POOLS, picky(ready_after=400), conf=RETURN,
                                until="50m")
        self.assertEqual([at for at, *_ in done], [0, 600, 2700])

    def test_the_rate_of_moves(self):
        work = [picky(name=f"d{i}", ready_after=0) for i in range(3)]
        done = self.assert_same([630], POOLS, work,
                                conf="rebalance = { return_to_preferred = true; per_minute = 2; };")
        self.assertEqual([at for at, verb, *_ in done if verb == "evict"], [600, 600, 660])

    def test_a_cascade(self):
        """Once `second` runs, queue a is above its guarantee, and only the cascade spares `won`."""
        on_a = {"nodeSelector": {HOST: "a"}}
        done = self.assert_same(
            [140, 170, 300], priority_class("high", 9), node("a", 1), node("b", 1, at=200),
            deployment("victim", 1, queue="root.b", priorityClassName="high", **on_a),
            pod("won", queue="root.a", at=100, **on_a), pod("second", queue="root.a", at=200),
            conf="""queues = ({ name = "a"; guaranteed = "cpu=1";
                                preemption = { reclaim = "any"; }; },
                              { name = "b"; preemption = { priority = "any_queue"; }; });""")
        self.assertEqual([name[:6] for _, verb, name, _ in done if verb == "evict"], ["victim"])

    def test_a_cascade_that_a_later_one_has_followed(self):
        """The first victim's replacement is older than the second cascade, and is still bound."""
        def on(pool):
            return {"nodeSelector": {"pool": pool}}
        done = self.assert_same(
            [700], priority_class("high", 9), node("a", 2, {"pool": "x"}),
            node("b", 2, {"pool": "y"}, at=500),
            deployment("victim", 2, queue="root.b", priorityClassName="high", **on("x")),
            [pod(f"won{at}", queue="root.a", at=at, **on("x")) for at in (100, 300)],
            pod("second", 2, queue="root.a", at=500, **on("y")),
            conf="""queues = ({ name = "a"; guaranteed = "cpu=2";
                                preemption = { reclaim = "any"; }; },
                              { name = "b"; preemption = { priority = "any_queue"; }; });""")
        evicted = [name[:6] for _, verb, name, _ in done if verb == "evict"]
        self.assertEqual((evicted.count("victim"), "won300" in evicted), (2, False))

    def test_the_backoff_of_a_preferred_pool(self):
        waits = {"affinity": prefers("pool", spot=9),
                 "annotations": {"monoq.dev/prefer-wait": "90s"}}
        done = self.assert_same([100], node("od"), pod("first", **waits),
                                pod("second", at=200, **waits), conf=" ")
        self.assertEqual([at for at, *_ in done], [90, 200])

    def test_a_damaged_record_is_ignored(self):
        rows = [7, {}, {"kind": "sideways"}, {
            "kind": "makeRoom", "application": "x", "controller": "x", "group": "x", "from": "a",
            "to": "b", "startedMs": -1}]
        for text in ("{", json.dumps({"version": 1, "moves": rows, "pods": rows, "rests": "no"})):
            record = resource("v1", "ConfigMap", "monoq-moves", "monoq", data={"record.json": text})
            report = self.simulate(SPLIT, web(), record, conf=ROOM)
            self.assertEqual(lives(report), Surge.MOVED)
