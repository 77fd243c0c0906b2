"""The REST API and the metrics, under `simulate --serve`."""
import json
import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from manifests import SOURCE, deployment, job, node, owned_by, pod, priority_class, queue, queues
from rest import OPENAPI, documents
from serving import Serving

PARTITION = "/ws/v1/partition/default"
LIMITS = [{"groups": ["dev"], "maxresources": {"vcore": 3}},
          {"users": ["ann"], "maxresources": {"vcore": 3}, "maxapplications": 9}]
WORLD = [
    node("n1", 8), node("n2", 8, spec={"unschedulable": True}),
    queues(queue("a", max=3, guaranteed=1, limits=LIMITS), queue("b", queues=[queue("c")])),
    deployment("web", 5, queue="root.a", app_id="web", user="ann", groups=["dev"], ns="shop"),
    pod("batch", 2, queue="root.b.c"), pod("lost", queue="root.nowhere"),
    pod("foreign", 1, schedulerName="other", nodeName="n1", meta=owned_by("Node", "n1"),
        annotations={"kubernetes.io/config.mirror": "x"})]


class Routes(Serving):
    def test_every_route_answers_as_documented(self):
        api = self.serve(WORLD)
        values = {"partition": "default", "queue": "root.a", "state": "active", "name": "web",
                  "namespace": "shop", "node": "n1", "user": "ann", "group": "dev",
                  "file": "app.js", "kind": "deployment"}
        bodies = {"/api/v1/try": documents(pod("new")),
                  "/ws/v1/validate-conf": documents(queues())}
        for path in OPENAPI["paths"]:
            name = {"name": api.names("pods?namespace=shop")[0]} if "/pod/" in path else {}
            api.ask(path.format(**{**values, **name}), bodies.get(path))
        self.assertEqual(api.answered, set(OPENAPI["paths"]))
        self.assertEqual(api.ask("/openapi.json"), OPENAPI)

    def test_every_route_is_documented(self):
        code = "".join(path.read_text() for path in (SOURCE / "web").glob("*.c")
                       if path.name != "admission.c")  # The webhook has a listener of its own.
        code = code.replace('IN_PARTITION "', '"/ws/v1/partition/*')
        served = {(method.lower(), path.replace("**", "*"))
                  for method, path in re.findall(r'{"(GET|POST)",\s+"(/[^"]*)"', code)}
        self.assertEqual(served, {(method, re.sub(r"{\w+}", "*", path))
                                  for path, item in OPENAPI["paths"].items() for method in item})

    def test_summary_and_queues_count_subtrees(self):
        api = self.serve(WORLD)
        summary = api.ask("/api/v1/summary")
        self.assertEqual((summary["pods_running"], summary["allocated"]["cpu"]), (4, "6"))
        self.assertEqual(summary["waiting_by_reason"], {"ApplicationRejected": 1, "OverQuota": 2})
        self.assertEqual([(q["path"], q["running"], q["waiting"]) for q in api.items("queues")],
                         [("root", 4, 2), ("root.a", 3, 2), ("root.b", 1, 0), ("root.b.c", 1, 0)])

    def test_filters(self):
        api = self.serve(WORLD)
        for query, count in {"queue=root.b": 1, "queue=root.b.": 0, "namespace=shop": 5,
                             "application=web&state=waiting": 2, "node=n1": 5, "q=BATC": 1,
                             "reason=OverQuota": 2, "queue=&q=": 7}.items():
            self.assertEqual(api.ask(f"/api/v1/pods?{query}")["total"], count, query)
        self.assertEqual(api.names("applications?queue=root.b"), ["batch"])
        self.assertEqual([n["cordoned"] for n in api.items("nodes")], [False, True])

    def test_pages_cover_a_large_list_once_and_in_order(self):
        api = self.serve(node("n1"), deployment("many", 20500))
        first = api.ask("/api/v1/pods?limit=99999")
        self.assertEqual((len(first["items"]), first["total"]), (1000, 20500))
        names = [name for offset in range(0, 1000, 125)
                 for name in api.names(f"pods?limit=125&offset={offset}")]
        self.assertEqual(names, sorted(item["name"] for item in first["items"]))
        self.assertEqual(len(api.names("pods?offset=20400")), 100)
        self.assertEqual(api.names("pods?limit=0"), [])

    def test_bindings_do_not_push_evictions_out(self):
        api = self.serve(node("n1", 1), pod("low"), pod("high", priority=9, at=10, run_for=10),
                         job("flood", 1, spec={"completions": 1100}, run_for=1, at=100))
        self.assertEqual(api.ask("/api/v1/decisions")["total"], 1001)
        self.assertEqual([(d["pod"], d["at_s"]) for d in api.items("decisions?q=evict")],
                         [("low", 10)])
        self.assertRegex(api.explain("pod/default/low")["summary"],
                         "Gone: it was evicted from n1 for default/high .* by priority")

    def test_history_is_bounded_and_ends_right(self):
        api = self.serve(node("n1"), pod("stays", 2),
                         [pod(f"p{i}", at=2 * i, run_for=1) for i in range(600)])
        points = api.items("history?q=root.default")[0]["points"]
        self.assertTrue(50 < len(points) <= 400, len(points))
        self.assertEqual((points[0]["at_s"], points[0]["allocated"]["cpu"]), (0, "3"))
        self.assertEqual((points[-1]["at_s"], points[-1]["allocated"]["cpu"]), (1199, "2"))

    def test_try_changes_nothing(self):
        api = self.serve(WORLD)
        before = api.items("pods")
        for _ in range(2):
            tried = api.ask("/api/v1/try?namespace=x", documents(pod("new", 2, queue="root.b.c")))
            self.assertEqual([(p["namespace"], p["node"]) for p in tried["pods"]], [("x", "n1")])
        self.assertEqual(api.items("pods"), before)
        self.assertRegex(api.ask("/api/v1/try", "a: [", status=400)["error"], r"^body:\d")
        api.ask("/api/v1/try", "", status=400)

    def test_try_says_how_many_pods_it_would_evict(self):
        world = [node("n", 3), priority_class("high", 9), [pod(name) for name in "abc"]]
        urgent = pod("urgent", 2, priorityClassName="high")
        self.assertEqual(self.serve(world).ask("/api/v1/try", documents(urgent))["evictions"], 2)
        files = self.write("urgent.yaml", urgent), "-f", self.write("world.yaml", world)
        self.assertIn("It would evict 2 running pods at once.", self.monoq("try", *files).stdout)

    def test_the_partition_has_its_preemption_switches_and_node_weights(self):
        def ask(**partition):
            found, = self.serve([queues(queue("a"), **partition)]).ask("/ws/v1/partitions")
            return (found["preemptionEnabled"], found["quotaPreemptionEnabled"],
                    found["nodeSortingPolicy"]["resourceWeights"])
        self.assertEqual(ask(), (True, False, {"vcore": 1, "memory": 1}))
        self.assertEqual(ask(preemption={"enabled": False, "quotapreemptionenabled": True},
                             nodesortpolicy={"resourceweights": {"vcore": 2.5}}),
                         (False, True, {"vcore": 2.5}))

    def test_yunikorn_s_fields(self):
        api = self.serve(WORLD)
        root = api.ask(f"{PARTITION}/queues")
        self.assertEqual(root["children"][1]["children"][0]["queuename"], "root.b.c")
        self.assertEqual([root["children"][0][key]["vcore"] for key in (
            "maxResource", "allocatedResource", "pendingResource", "absUsedCapacity")],
            [3000, 3000, 2000, 100])
        self.assertNotIn("children", api.ask(f"{PARTITION}/queue/root.b"))
        self.assertIn("children", api.ask(f"{PARTITION}/queue/root.b?subtree"))
        web = api.ask(f"{PARTITION}/application/web")
        self.assertEqual((len(web["allocations"]), len(web["requests"]), web["user"]),
                         (3, 2, "ann"))
        self.assertEqual([a["applicationID"] for a in api.ask(
            f"{PARTITION}/applications/rejected")], ["lost"])
        n1 = api.ask(f"{PARTITION}/nodes")[0]
        self.assertEqual([n1[key]["vcore"] for key in ("allocated", "occupied", "available")],
                         [5000, 1000, 2000])
        ann = api.ask(f"{PARTITION}/usage/user/ann")
        leaf = ann["queues"]["children"][0]
        self.assertEqual((ann["groups"], leaf["resourceUsage"]["vcore"], leaf["maxResources"]),
                         ({"web": "dev"}, 3000, {"vcore": 3000}))
        for name, allowed in (("a b", False), ("ab", True)):
            verdict = api.ask("/ws/v1/validate-conf", documents(queues(queue(name))))
            self.assertEqual(verdict["allowed"], allowed)
        for path in ("/queue/root.x", "/node/x", "/application/x", "/usage/user/x"):
            self.assertEqual(api.ask(PARTITION + path, status=404)["status_code"], 404)
        api.ask("/ws/v1/partition/other/queues", status=404)
        api.ask(f"{PARTITION}/applications/odd", status=400)

    def test_yunikorn_s_properties_are_those_in_force(self):
        api = self.serve(node("n1"), queues(queue(
            "b", queues=[queue("c", properties={"priority.offset": "7"})],
            properties={"application.sort.policy": "fair", "preemption.delay": "90s"})))
        found = api.ask(f"{PARTITION}/queue/root.b.c")["properties"]
        self.assertEqual([found[key] for key in (
            "application.sort.policy", "priority.offset", "preemption.delay")],
            ["fair", "7", "1m30s"])

    def test_ended_applications_are_remembered_up_to_a_bound(self):
        api = self.serve(node("n1"), pod("stays"), pod("never", 99, delete_at=5),
                         [pod(f"p{i}", at=i, run_for=1) for i in range(1010)])
        ended = api.ask(f"{PARTITION}/applications/completed")
        self.assertEqual([a["applicationID"] for a in ended],
                         [f"p{i}" for i in range(1009, 9, -1)])
        self.assertEqual((ended[0]["applicationState"], ended[0]["queueName"]),
                         ("Completed", "root.default"))
        self.assertGreater(ended[0]["finishedTime"], ended[0]["submissionTime"])

    def test_history_has_each_minute_of_a_day(self):
        def totals(api, what, key):
            return [int(minute[key]) for minute in api.ask(f"/ws/v1/history/{what}")]
        world = [node("n1"), deployment("web", 2), pod("brief", at=70, run_for=120)]
        api = self.serve(world, pod("late", at=300))
        self.assertEqual(totals(api, "containers", "totalContainers"), [2, 3, 3, 2, 2, 3])
        self.assertEqual(totals(api, "apps", "totalApplications"), [1, 2, 2, 1, 1, 2])
        api = self.serve(world, pod("late", at=48 * 3600), until="72h")
        self.assertEqual(totals(api, "containers", "totalContainers"), [2] * 1439 + [3])

    def test_events_are_numbered_without_gaps(self):
        api = self.serve(node("n1", 1), pod("low"), pod("high", priority=9, at=10))
        batch = api.ask("/ws/v1/events/batch")
        self.assertEqual([(e["objectID"], e["eventChangeDetail"]) for e in batch["EventRecords"]],
                         [("low", 200), ("low", 501), ("high", 200)])
        self.assertEqual(batch["EventRecords"][2]["referenceID"], api.ask(
            f"{PARTITION}/application/high")["allocations"][0]["allocationKey"])
        for query, wanted in (("start=1&count=1", slice(1, 2)), ("start=3", slice(0))):
            self.assertEqual(api.ask(f"/ws/v1/events/batch?{query}")["EventRecords"],
                             batch["EventRecords"][wanted])
        api.ask("/ws/v1/events/batch?count=0", status=400)
        batch = self.serve(node("n1", 1), job("flood", 1, spec={"completions": 1100},
                                              run_for=1)).ask("/ws/v1/events/batch")
        self.assertEqual((batch["LowestID"], batch["HighestID"], len(batch["EventRecords"])),
                         (100, 1099, 1000))


class Guards(Serving):
    def test_bad_requests_are_told_why(self):
        api = self.serve(WORLD)
        for target, status, words in (("/api/v1/pods?limit=-1", 400, "limit must be"),
                                      ("/api/v1/pods?offset=%ff", 400, "offset must be"),
                                      ("/api/v1/pods?state=odd", 400, "waiting or running"),
                                      ("/api/v1/explain/node/n1%00", 404, "no node"),
                                      ("/api/v1/explain/pod/shop/%", 404, "no pod"),
                                      ("/api/v1/try", 405, "only POST"),
                                      ("/a/b", 404, "no such route"),
                                      ("/nothing.js", 404, "no such route")):
            self.assertIn(words, api.ask(target, status=status)["error"])
        self.assertIn("1 MiB", api.ask("/api/v1/try", "#" * (2 << 20), status=413)["error"])

    def test_an_address_without_a_host_claims_both_families(self):
        """The test takes the port first each time, so that nothing listens off loopback."""
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            try:
                taken = socket.create_server((host, 0), family=family)
            except OSError:
                self.skipTest(f"this machine has no {host}")
            with taken:
                done = self.monoq("simulate", "--serve", f":{taken.getsockname()[1]}",
                                  self.write("in.yaml", node("n")), status=(1, 2))
            self.assertIn("Address already in use", done.stderr)

    def test_a_foreign_host_is_refused(self):
        api = self.serve(WORLD)
        for host in ("example.test", "127.0.0.1.example.test:80", "localhost.example.test"):
            api.ask("/api/v1/summary", status=403, Host=host)
        for host in ("localhost:1234", "[::1]:80", "127.0.0.1"):
            api.ask("/api/v1/summary", Host=host)

    def test_stalled_clients_hold_up_nobody(self):
        api = self.serve(WORLD)
        for _ in range(20):
            stalled = socket.create_connection(("127.0.0.1", api.port))
            self.addCleanup(stalled.close)
            stalled.sendall(b"POST /api/v1/try HTTP/1.1\r\nContent-Length: 99\r\n\r\nkind")
        with socket.create_connection(("127.0.0.1", api.port)) as gone:
            gone.sendall(b"GET /api/v1/explain/node/n1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with ThreadPoolExecutor(12) as pool:
            answers = list(pool.map(lambda _: api.send("GET", "/api/v1/explain/node/n1", None, {}),
                                    range(36)))
        self.assertEqual({(status, json.loads(text)["name"]) for status, text in answers},
                         {(200, "n1")})

    def test_the_page_is_served_whole_under_a_strict_policy(self):
        api = self.serve(node("n1"))
        for path in (SOURCE / "web/page").iterdir():
            self.assertEqual(api.ask(f"/{path.name}"), path.read_text())
        self.assertEqual(api.ask("/"), api.ask("/index.html"))
        self.assertRegex(api.headers["Content-Security-Policy"], "^default-src 'self';")

    def test_a_name_may_hold_a_slash(self):
        api = self.serve(node("n1"), pod("p", annotations={"yunikorn.apache.org/app-id": "a/b c?"}))
        self.assertEqual(api.explain("application/default/" + quote("a/b c?", safe=""))["name"],
                         "a/b c?")

    def test_a_taken_port_is_an_error(self):
        api = self.serve(node("n1"))
        done = self.monoq("simulate", "in.yaml", "--serve", f"127.0.0.1:{api.port}", status=1)
        self.assertIn("cannot listen", done.stderr)


class Metrics(Serving):
    def test_values(self):
        found = self.serve(WORLD, pod("high", 4, queue="root.b.c", at=5, run_for=9)).metrics()
        for series, value in {
                'monoq_queue_allocated{queue="root.a",resource="cpu",flavor=""}': 3,
                'monoq_queue_guaranteed{queue="root.a",resource="cpu",flavor=""}': 1,
                'monoq_queue_waiting_pods{queue="root.a",reason="OverQuota"}': 2,
                'monoq_queue_running_pods{queue="root"}': 4, "monoq_pods_without_queue": 1,
                'monoq_queue_resource{queue="root.a",resource="vcore",state="pending"}': 2000,
                'monoq_schedule_duration_seconds_bucket{le="0.1"}': 4, "monoq_bindings_total": 4,
                'monoq_cluster_capacity{resource="cpu"}': 16, "monoq_ready": 1}.items():
            self.assertEqual(found[series], value, series)

    def test_evictions_and_waits(self):
        found = self.serve(node("n1", 1), pod("low"), pod("high", priority=9, at=10)).metrics()
        self.assertEqual((found['monoq_evictions_total{cause="priority"}'],
                          found["monoq_schedule_duration_seconds_sum"]), (1, 30))

    def test_series_are_bounded(self):
        found = self.serve([pod("p", ns=f"team-{i}") for i in range(1100)]).metrics()
        self.assertEqual(sum(name.startswith("monoq_queue_running_pods") for name in found), 1000)
        self.assertEqual(found["monoq_queues_left_out"], 101)

    def test_promtool_accepts_them(self):
        if not shutil.which("promtool") and "CI" not in os.environ:
            self.skipTest("promtool is missing; install Debian's prometheus")
        api = self.serve(node("odd", room={'example.com/a"b\\c': "1"}),
                         paths=[SOURCE / "examples/kueue-deployment"])
        text = api.ask("/metrics")
        self.assertRegex(text, r'monoq_cluster_queue_nominal_quota{cohort=.*resource="cpu"} \d')
        self.assertIn(r'resource="example.com/a\"b\\c"', text)
        done = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                              capture_output=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
