"""`explain`, `get` and `try`, on files and against a server."""
import json
import os
import pty
import random
import subprocess

from manifests import (MONOQ, SOURCE, ZONE, budget, config_map, deployment, gang, node, owned_by,
                       pod, priority_class, queue, queues, storage_class)
from rest import lines
from serving import Serving
from test_random import policy, work

ADVICE = "What would help"
MAKE_ROOM = SOURCE / "examples/make-room"


class Explain(Serving):
    def explain(self, what, *objects, conf=None, until="24h"):
        files = ["-f", self.write("in.yaml", *objects)]
        files += ["-f", self.write("monoq.conf", conf)] if conf else []
        return json.loads(self.monoq("explain", what, "-o", "json", "--until", until,
                                     *files).stdout)

    def assertSays(self, explanation, title, *patterns):
        for pattern in patterns:
            self.assertRegex("\n".join(lines(explanation, title)), pattern)

    def test_quota_with_who_uses_it_and_the_place_in_line(self):
        world = [node("n1"), queues(queue("a", max=5)), pod("big", 3, queue="a", ns="other"),
                 pod("small", 1, queue="a"), pod("first", 4, queue="a", at=1),
                 pod("late", 3, queue="a", app_id="mine", at=2)]
        found = self.explain("pod/late", world)
        self.assertEqual((found["reason"], found["place_in_line"]), ("OverQuota", 2))
        self.assertSays(found, "Application", "mine. That name comes from label applicationId")
        self.assertSays(found, "Quota", "cpu 3 under its max of 5; 4 in use, 1 free",
                        "other/big holds cpu 3 of it.\nApplication default/small holds cpu 1")
        self.assertSays(found, "Place in line", "default/first is number 1")
        self.assertSays(found, ADVICE, "max of cpu in queue root.a to 7", "at most cpu 1")

    def test_the_advice_works(self):
        def world(most=5, priority=0):
            return [node("n1"), pod("old", 4, queue="a", priority=7),
                    pod("late", 3, queue="a", at=2, priority=priority)], \
                f'queues = ({{name = "a"; max = {{cpu = "{most}";}};}});'
        objects, conf = world()
        self.assertSays(self.explain("pod/late", objects, conf=conf), ADVICE,
                        "root.a to 7", "priority above 7")
        for change, fate in (({"most": 7}, "root.a"), ({"most": 6}, "OverQuota"),
                             ({"priority": 8}, "root.a"), ({"priority": 7}, "OverQuota")):
            objects, conf = world(**change)
            self.assertFates(self.simulate(objects, conf=conf), late=fate)

    def test_the_priority_that_is_advised_allows_for_offsets_and_fences(self):
        def world(priority):
            return [node("n1", 1), pod("old", queue="b", priority=7),
                    pod("late", queue="a", at=2, priority=priority)]
        for ours, theirs, above in (("", "offset = 3;", 10), ("offset = 2;", "", 5),
                                    ("offset = -2;", "fence = true;", 2)):
            conf = f"""queues = ({{ name = "b"; priority = {{ {theirs} }}; }},
                                 {{ name = "a"; priority = {{ {ours} }};
                                    preemption = {{ priority = "any_queue"; }}; }});"""
            self.assertSays(self.explain("pod/late", world(0), conf=conf), ADVICE,
                            rf"priority above {above}\.")
            self.assertFates(self.simulate(world(above), conf=conf), late="Unschedulable")
            self.assertFates(self.simulate(world(above + 1), conf=conf), late="root.a")

    def test_each_placement_rule(self):
        rules = [{"name": "provided"}, {"name": "user"}, {"name": "fixed", "value": "root.a"}]
        found = self.explain("pod/p", node("n1"), queues(queue("a"), rules=rules),
                             pod("p", user="ann"))
        self.assertSays(found, "Queue", r"Rule 1 \(provided\) does not match: no queue is",
                        r"Rule 2 \(user\) does not match: queue root.ann does not exist",
                        r"Rule 3 \(fixed\) matches: root.a")
        found = self.explain("pod/p", queues(queue("batch")), pod("p", queue="root.btach"))
        self.assertRegex(found["summary"], "^Rejected as ApplicationRejected")
        self.assertSays(found, "Queue", "did you mean root.batch", "last resort refuses it")

    def test_nodes_by_cause(self):
        taint = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
        found = self.explain("pod/p", [node(f"s{i}", 2 + i % 2) for i in range(6)],
                             node("g", spec=taint), pod("p", 4))
        self.assertEqual(lines(found, "Nodes"), ["6 nodes lack cpu: s0, s1, s2, s3 and 2 more.",
                                                 "1 node has taint gpu: g."])
        self.assertSays(found, ADVICE, "at most cpu 3", "toleration for the taint gpu")
        found = self.explain("pod/p", node("small", 2), node("g", 2, spec=taint), pod("p", 4))
        self.assertNotRegex(" ".join(lines(found, ADVICE)), "toleration|[Ww]ait for")

    def test_why_preemption_does_not_help(self):
        found = self.explain("pod/p", node("n1", 3), deployment("web", 1), budget("web", 1),
                             pod("peer", priority=5),
                             pod("f", schedulerName="x", nodeName="n1", meta=owned_by("Node", "n1"),
                                 annotations={"kubernetes.io/config.mirror": "x"}),
                             pod("p", priority=5, at=9))
        self.assertSays(found, "Preemption", "1 pod of other schedulers", "1 pod protected by a",
                        "1 pod of equal or higher priority", "cannot make enough room")
        found = self.explain("pod/p", node("n1", 1), pod("low"),
                             pod("p", priority=5, at=9, preemptionPolicy="Never"))
        self.assertSays(found, "Preemption", "preemptionPolicy is Never")

    def test_a_priority_fence_is_named(self):
        found = self.explain(
            "pod/p", node("n1", 1), pod("low", queue="b"), pod("p", queue="a", priority=5, at=9),
            conf="""queues = ({ name = "b"; }, { name = "a"; priority = { fence = true; };
                                preemption = { priority = "any_queue"; }; });""")
        self.assertSays(found, "Preemption", "1 pod outside a priority fence")

    def test_preemption_that_is_due_under_way_and_done(self):
        world = [node("n1", 1), queues(queue("a", guaranteed=1), queue("b")),
                 pod("low", queue="b"), pod("p", queue="a", at=10)]
        self.assertSays(self.explain("pod/p", world, until="10s"), "Preemption",
                        "In 30s it may preempt 1 pod")
        self.assertSays(self.explain("pod/p", world, until="45s"), "Preemption",
                        "Room on n1 is held", "default/low is stopping")
        self.assertSays(self.explain("node/n1", world, until="45s"), "Room",
                        "default/p has room held here")
        self.assertSays(self.explain("pod/p", world), "Recent decisions", "low was evicted from n1")
        self.assertRegex(self.explain("pod/low", world)["summary"], "^Gone: .* by reclaim")

    def test_a_gang(self):
        members = [pod(f"w{i}", 2, app="g", annotations={"monoq.dev/task-group": "worker"})
                   for i in range(3)]
        found = self.explain("pod/w2", node("n1", 5), gang("g", 3, 2), members)
        self.assertSays(found, "Place in line", '3 pods of task group "worker": 0 on nodes, 3 wait')
        self.assertSays(found, ADVICE, "Add 1 node like n1", "minimum to 2 pods")

    def test_moves(self):
        files = ["-f", MAKE_ROOM / "cluster.yaml", "-f", MAKE_ROOM / "new.yaml", "-o", "json"]
        waiting = next(p["name"] for p in self.report("get", "pods", *files).json["items"]
                       if p["state"] == "waiting")
        found = self.report("explain", "pod", waiting, *files).json
        self.assertSays(found, "Moves", r"default/small\S+ could move from n1 to n2")
        self.assertSays(found, ADVICE, "Turn on rebalance.make_room")
        self.assertSays(self.report("explain", "rebalance", *files).json, "make_room",
                        rf"small\S+ would move from n1 to n2, .* for default/{waiting}", "is off")
        bare = [node("n1", 3), node("n2", 3), pod("a"), pod("b"), pod("p", 3, at=9)]
        self.assertSays(self.explain("pod/p", bare), "Moves", "No pods can be moved", "controller")
        self.assertSays(self.explain("rebalance", bare), "make_room", "default/p: .*controller")
        self.assertSays(self.explain("rebalance", [node("n1", 3), pod("p", 4)]), "make_room",
                        "default/p: .*no node can be cleared for it")

    def test_queue_application_and_node(self):
        world = [node("n1", 8), queues(queue("a", max=3, queues=[queue("b")])),
                 deployment("web", 5, queue="root.a.b", app_id="web")]
        found = self.explain("queue/a.b", world)
        self.assertSays(found, "Limits above it", "root.a uses cpu 3 of its max of 3")
        self.assertSays(found, "Waiting pods", "2 OverQuota")
        self.assertRegex(self.explain("app/web", world)["summary"], "3 running, 2 waiting")
        self.assertSays(self.explain("node/n1", world), "Room", "cpu, 3 of 8 in use, 5 free")

    def test_everything_in_the_examples_can_be_explained_and_links_lead_somewhere(self):
        for example in sorted((SOURCE / "examples").iterdir()):
            for until in ("70s", "24h"):
                api = self.serve(paths=[example], until=until)
                todo = [("pod", p["namespace"], p["name"]) for p in api.items("pods?limit=30")]
                seen = set()
                while todo:
                    subject = todo.pop()
                    if subject not in seen:
                        seen.add(subject)
                        found = api.explain("/".join(filter(None, subject)))
                        todo += [tuple(line["link"].values()) for section in found["sections"]
                                 for line in section["lines"] if "link" in line]
                api.explain("rebalance")

    def test_every_waiting_pod_of_a_seeded_cluster_is_told_its_obstacle(self):
        sections = {"OverQuota": "Quota", "Unschedulable": "Nodes"}
        told = 0
        for seed in range(*map(int, os.environ.get("SEEDS", "30:55").split(":"))):
            rng = random.Random(seed)
            api = self.serve([node(f"n{i}", 6, {ZONE: rng.choice("xy")}) for i in range(3)],
                             [priority_class(f"p{i}", i) for i in range(3)], storage_class("ssd"),
                             config_map(policy(rng)), [work(rng, f"w{i}") for i in range(9)],
                             until=f"{rng.randrange(300, 1200, 10)}s")
            for each in api.items("pods?state=waiting"):
                with self.subTest(seed=seed, pod=each["name"]):
                    found = api.explain(f"pod/default/{each['name']}")
                    self.assertEqual(found["reason"], each["reason"])
                    if each["reason"] in sections:
                        self.assertTrue(lines(found, ADVICE), found)
                        said = lines(found, sections[each["reason"]])
                        self.assertTrue(said and said != ["No limit is in the way."], found)
                        told += 1
            for what in ("rebalance", "node/n0", "queue/root"):
                api.explain(what)
        self.assertGreater(told, 0)


class Commands(Serving):
    WORLD = [node("n1", 3), deployment("web", 2, 2, ns="shop"), pod("solo")]

    def test_a_server_and_files_give_the_same(self):
        api = self.serve(self.WORLD)
        self.write("new.yaml", deployment("new", 25))
        for args in (["get", "queues"], ["get", "apps"], ["get", "pods", "-n", "shop"],
                     ["get", "nodes", "-o", "json"], ["explain", "pod/solo"],
                     ["explain", "queue/root.shop"], ["try", "new.yaml"],
                     ["try", "new.yaml", "-o", "json", "-n", "x"]):
            local = self.monoq(*args, "-f", "in.yaml").stdout
            self.assertGreater(local.count("\n") + local.count("{"), 1, args)
            self.assertEqual(self.monoq(*args, "--server", api.url).stdout, local)

    def test_a_table(self):
        self.write("in.yaml", node("n1", 3), pod("a", 2), pod("b", 2))
        self.assertEqual(self.monoq("get", "pods", "-f", "in.yaml").stdout, (
            "NAMESPACE   NAME   QUEUE          STATUS          NODE     REQUEST\n"
            "default     a      root.default   Running         n1       cpu=2\n"
            "default     b      root.default   Unschedulable   <none>   cpu=2\n"))

    def test_get_follows_the_pages(self):
        self.write("in.yaml", deployment("web", 2300))
        listed = self.report("get", "pods", "-f", "in.yaml", "-o", "json").json["items"]
        self.assertEqual(len({item["name"] for item in listed}), 2300)

    def test_colour_is_for_terminals(self):
        self.write("in.yaml", self.WORLD)
        for environment, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
            ours, theirs = pty.openpty()
            subprocess.run([MONOQ, "get", "pods", "-f", "in.yaml"], cwd=self.folder, stdout=theirs,
                           env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment},
                           check=True)
            self.assertEqual(b"\033[32mRunning" in os.read(ours, 4096), coloured)
            os.close(ours)
            os.close(theirs)

    def test_names_cannot_steer_the_terminal(self):
        self.write("in.yaml", pod("p", annotations={"yunikorn.apache.org/app-id": "a\033[2Jb"}))
        for args in (["get", "apps"], ["explain", "pod/p"]):
            self.assertRegex(self.monoq(*args, "-f", "in.yaml").stdout, r"a[^\033]+\[2Jb")

    def test_mistakes(self):
        api = self.serve(self.WORLD)
        for args, status, words in (
                (["explain", "pod/x", "-f", "in.yaml"], 1, "no pod x in namespace default"),
                (["explain", "node/x", "--server", api.url], 1, "no node x"),
                (["explain", "thing/x", "-f", "in.yaml"], 2, "pod/NAME"),
                (["explain", "pod", "-f", "in.yaml"], 2, "pod/NAME"),
                (["explain"], 2, "something to explain"),
                (["get", "things", "-f", "in.yaml"], 2, "queues, apps"),
                (["get", "pods", "-f", "in.yaml", "--server", api.url], 2, "--server URL or"),
                (["get", "pods", "--server", "localhost"], 2, "takes a URL"),
                (["get", "pods", "--server", api.url, "--token-file", "none"], 1, "none: cannot"),
                (["run", "--admission-listen", "127.0.0.1:0"], 2, "needs --tls-cert"),
                (["run", "--dry-run", "--leader-elect"], 2, "changes nothing"),
                (["run", "--lease-duration", "1s"], 2, "from 3s"),
                (["run", "--log-format", "xml"], 2, "text or json"),
                (["run", "--log-level", "loud"], 2, "info, warning or error"),
                (["run", "--tls-key", "key"], 2, "go together")):
            self.assertIn(words, self.monoq(*args, status=status).stderr)
