"""What the API says of the parts of usage, of loans and limits, of racks, and of the timeline."""
from kueue_manifests import cluster_queue, flavor, group, via
from manifests import SOURCE, deployment, job, node, pod
from rest import lines
from serving import Serving

GPU = "nvidia.com/gpu"


def gpus(count, cpu=1):
    return {"resources": {"limits": {"cpu": str(cpu), GPU: str(count)}}}


def by_path(api, query=""):
    return {queue["path"]: queue for queue in api.items(f"queues{query}")}


class Standing(Serving):
    def test_a_preemption_shows_used_stopping_and_reserved_apart(self):
        lost = node("n2", 1, room={"memory": "16393296Ki"})
        lost["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
        api = self.serve(node("n1", 12), lost, pod("stays", 4, priority=99, nodeName="n1"),
                         pod("cut-off", nodeName="n2", container={
                             "resources": {"requests": {"memory": "1000000001"}}}),
                         pod("low", 8, terminationGracePeriodSeconds=600),
                         pod("high", 8, priority=9, at=10), until="100s")
        for row in (api.items("nodes")[0], api.ask("/api/v1/summary"), by_path(api)["root"]):
            self.assertEqual([row[part]["cpu"] for part in ("allocated", "stopping", "reserved")],
                             ["20", "8", "8"])
        self.assertIn("Of cpu, 4 of 12 in use, 8 held by pods that are stopping, 8 reserved for "
                      "pods that have yet to start, 0 free.", lines(api.explain("node/n1")))
        self.assertEqual({p["name"]: (p["stopping"], p.get("node_ready"))
                          for p in api.items("pods")},
                         {"stays": (False, True), "low": (True, True), "high": (False, None),
                          "cut-off": (False, False)})
        self.assertEqual([n["ready"] for n in api.items("nodes")], [True, False])
        self.assertRegex(api.explain("node/n2")["summary"], "^NotReady")
        self.assertIn("Of memory, 0.93Gi of 15.63Gi in use, 14.7Gi free.",
                      lines(api.explain("node/n2")))
        self.assertEqual(api.items("timeline?q=low")[0]["end_s"], 610)
        for search in ("default/low", "+low%20", "evict+LOW"):
            self.assertEqual(api.items(f"decisions?q={search}")[0]["verb"], "evict", search)
        self.assertEqual(api.items("decisions?q=low+nonsense"), [])

    def test_loans_add_up_through_the_tree(self):
        api = self.serve(node("n1", 20), deployment("d", 11, queue="guest"),
                         deployment("x", 2, queue="root.lab.x"), conf="""queues = (
            {name = "guest";}, {name = "idle"; guaranteed = "cpu=4";},
            {name = "lab"; guaranteed = "cpu=14"; queues = (
               {name = "x"; guaranteed = "cpu=1";}, {name = "y"; guaranteed = "cpu=13";});});""")
        self.assertEqual({path: (q["borrowed"].get("cpu"), q["lent"].get("cpu"))
                          for path, q in by_path(api).items()},
                         {"root": (None, None), "root.guest": ("11", None), "root.idle": ("0", "2"),
                          "root.lab": ("0", "7"), "root.lab.x": ("1", None),
                          "root.lab.y": ("0", "8")})
        self.assertEqual(list(by_path(api, "?only=borrowing")), ["root.guest", "root.lab.x"])
        self.assertIn("Of cpu, 2 in use (1 its own and 1 borrowed), 1 guaranteed.",
                      lines(api.explain("queue/root.lab.x")))

    def test_a_cluster_queue_with_no_quota_borrows_a_flavor(self):
        api = self.serve(node("n1", labels={"flavor": "f"}), flavor("f"),
                         deployment("d", 5, labels=via("poor")),
                         cluster_queue("poor", group(f=0), cohortName="all"),
                         cluster_queue("rich", group(f=4), cohortName="all"))
        poor, rich = (by_path(api)[f"root.all.{name}"] for name in ("poor", "rich"))
        self.assertEqual((poor["flavors"]["f"]["borrowed"], rich["flavors"]["f"]["lent"]),
                         ({"cpu": "4"}, {"cpu": "4"}))
        self.assertEqual((poor["fullness"], rich["fullness"]), (1, 0))

    def test_full_queues_and_the_limits_of_users(self):
        api = self.serve(
            node("n1"), deployment("a", 2, 3, queue="nearly"), pod("b", queue="counted"),
            deployment("c", 2, queue="shared", user="ann"), pod("d", queue="shared", user="bob"),
            pod("lost", queue="root.nowhere"), conf="""queues = (
            {name = "shared"; max = "cpu=30"; limits = (
                {users = ["*"]; max = "cpu=2";}, {groups = ["ops"]; max_applications = 3;});},
            {name = "nearly"; max = "cpu=4";}, {name = "counted"; max_applications = 1;});""")
        self.assertEqual([(q["name"], q["fullness"], q["full"])
                          for q in api.items("queues?order=fullest")],
                         [("counted", 1, True), ("nearly", 0.75, True), ("shared", 0.1, False),
                          ("root", 0, False)])
        self.assertEqual(list(by_path(api, "?only=full")), ["root.counted", "root.nearly"])
        self.assertEqual(list(by_path(api, "?only=waiting")), ["root", "root.nearly"])
        self.assertEqual([(each["kind"], each["name"], each["allocated"].get("cpu"))
                          for each in by_path(api)["root.shared"]["limits"]],
                         [("user", "ann", "2"), ("user", "bob", "1"), ("user", "*", None),
                          ("group", "ops", None)])
        self.assertIn("User ann uses cpu 2 of 2.", lines(api.explain("queue/shared")))
        self.assertEqual(api.ask("/api/v1/summary")["pods_without_queue"], 1)
        for query in ("queues?only=x", "racks?order=x", "timeline?state=x", "timeline?ahead=0s"):
            api.ask(f"/api/v1/{query}", status=400)

    def test_history_keeps_a_brief_peak_and_every_queue(self):
        api = self.serve(
            node("n1", 64), [pod(f"p{i}", at=2 * i, run_for=1) for i in range(600)],
            pod("spike", 40, at=701, run_for=1),
            conf="queues = (%s);" % ",".join(
                f'{{name = "{name}";}}' for name in [*(f"a{i}" for i in range(210)), "default"]))
        self.assertEqual(api.ask("/api/v1/history")["total"], 212)
        points = api.items("history?q=root.default")[0]["points"]
        self.assertLess(len(points), 400)
        peak = max(points, key=lambda at: int(at.get("peak", at["allocated"]).get("cpu", 0)))
        self.assertEqual(peak.get("peak", peak["allocated"])["cpu"], "40")
        self.assertAlmostEqual(peak["at_s"], 701, delta=20)

    def test_racks_sum_their_nodes_over_all_pages(self):
        def gpu_node(name, rack, cpu=32, **more):
            return node(name, cpu, {"example.com/rack": rack} if rack else {}, room={GPU: "4"},
                        **more)
        api = self.serve(gpu_node("a", "r10"), gpu_node("b", "r2", 1), gpu_node("c", "r2"),
                         gpu_node("d", None), node("plain"),
                         pod("p", container=gpus(1), nodeName="b"))
        racks = api.ask("/api/v1/racks?limit=1")
        self.assertEqual((racks["resource"], racks["label"], racks["total"]),
                         (GPU, "example.com/rack", 4))
        self.assertEqual(racks["racks"], [{"name": "r2", "nodes": 2, "room": {
            "whole": 8, "used": 1, "stopping": 0, "reserved": 0, "stranded": 3, "unavailable": 0,
            "free": 4}}])
        self.assertEqual(api.ask("/api/v1/summary")["stranded"], {GPU: {"cpu": "3"}})
        for query, names in {"": "bcad", "order=free": "cbad", "q=r10": "a",
                             "label=%FF": "abcd"}.items():
            self.assertEqual("".join(api.names(f"racks?{query}")), names)
        self.assertEqual(api.ask("/api/v1/racks?resource=cpu")["all"]["room"]["whole"], 129)

    def test_the_timeline_has_running_work_backfill_and_reservations(self):
        api = self.serve(paths=[SOURCE / "examples/time-limits"], until="30m")
        timeline = api.ask("/api/v1/timeline?ahead=10h")
        self.assertEqual([(span["subject"]["name"], span["state"], span["start_s"], span["end_s"])
                          for span in timeline["items"]],
                         [("smoke-test", "backfill", 1200, 3000), ("tune", "running", 0, 7200),
                          ("train", "reserved", 7230, 28830),
                          ("evaluate", "expected", 28860, 32460)])
        self.assertEqual(timeline["items"][0]["passed"]["name"], "train")
        self.assertEqual(timeline["unknown_starts"], 1)
        hours = {state: round(sum(means) / 12, 2) for state, means in timeline["load"].items()}
        self.assertEqual(hours, {"running": 18, "backfill": 1.33, "reserved": 96, "expected": 16})
        self.assertEqual(api.ask("/api/v1/timeline?state=reserved")["total"], 1)
        self.assertEqual(api.ask("/api/v1/timeline?namespace=other")["by_state"],
                         dict.fromkeys(hours, 0))

    def test_a_page_has_the_same_times_although_less_of_the_future_is_played(self):
        api = self.serve(node("n", 2), [
            pod(f"p{i:04}", annotations={"monoq.dev/time-limit": f"{10 + i % 7}m"})
            for i in range(1200)], until="1m")
        pods = api.items("pods?limit=1000")
        self.assertEqual([api.items(f"pods?limit=1&offset={i}")[0] for i in (1, 2, 700)],
                         [pods[i] for i in (1, 2, 700)])
        self.assertTrue(pods[700]["waits_for"])
        near, far = (api.ask(f"/api/v1/timeline?limit=9&ahead={ahead}") for ahead in ("1h", "30d"))
        self.assertEqual((far["total"], far["later_starts"]), (1200, 0))
        self.assertGreater(near["later_starts"], 150)
        self.assertEqual(near["total"] + near["later_starts"], 1200)
        self.assertEqual(near["items"], far["items"])
        for query in ("offset=1199", "q=p1199"):
            self.assertEqual([span["subject"]["name"] for span in api.items(f"timeline?{query}")],
                             ["p1199"])

    def test_the_timeline_groups_pods_by_application(self):
        hour = {"monoq.dev/time-limit": "1h"}
        api = self.serve(node("n1", 4), deployment("web", 2), pod("first", annotations=hour),
                         pod("large", 2, at=1, annotations=hour),
                         pod("short", at=600, annotations={"monoq.dev/time-limit": "20m"}),
                         job("later", 3, 1, at=700, annotations=hour), until="15m")
        self.assertEqual([(*map(span["subject"].get, ("kind", "name")), span["state"], span["pods"],
                           "end_s" in span) for span in api.items("timeline")][:4],
                         [("pod", "short", "backfill", 1, True),
                          ("pod", "first", "running", 1, True),
                          ("pod", "large", "reserved", 1, True),
                          ("application", "later", "expected", 2, True)])
        self.assertEqual([(span["pods"], "end_s" in span) for span in api.items("timeline?q=web")],
                         [(2, False)])
