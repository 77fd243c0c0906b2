"""The limits on files and on the server, each at and past its edge."""
import base64
import contextlib
import gzip
import json
import os
import socket
import threading
import time

from capped import Capped
from control_plane import wait_for
from kueue_manifests import cluster_queue, flavor, group, kueue
from manifests import deployment, node, pod, queue, queues, resource
from rest import documents

MIB = 1 << 20
HEAD = "apiVersion: v1\nkind: Service\nmetadata: {name: s}\n"


class FileLimit(Capped):
    def check(self, make, limit, message, name="f.yaml", absurd=None):
        self.monoq("validate", self.write(name, make(limit)))
        for size in (limit + 1, absurd or limit + 1):
            done = self.monoq("validate", self.write(name, make(size)), status=1)
            self.assertIn(message, done.stderr)


class Files(FileLimit):
    def test_size_of_a_configuration(self):
        self.check(lambda n: "\n" * n, 16 * MIB, "larger than 16 MiB", "monoq.conf")

    def test_size_of_a_packed_configuration(self):
        def packed(size):
            text = json.dumps(queues(queue("a"))).ljust(size).encode()
            return resource("v1", "ConfigMap", "c", binaryData={
                "queues.yaml.gz": base64.b64encode(gzip.compress(text)).decode()})
        self.check(packed, 16 * MIB, "is not gzip data of at most 16 MiB", absurd=100 * MIB)

    def test_size_of_any_other_file(self):
        os.truncate(self.folder / self.write("f.yaml", ""), 1024 * MIB + 1)
        self.assertIn("larger than 1024 MiB", self.monoq("validate", "f.yaml", status=1).stderr)

    def test_a_file_below_the_limits_costs_no_more_than_its_size(self):
        keys = "".join(f"k{i}: 1\n" for i in range(300000))
        for text, warns in (
                ("\ufeff" * 4 * MIB + HEAD, False),
                ("apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: f}\n"
                 + keys, True)):
            done = self.monoq("validate", self.write("f.yaml", text))
            self.assertEqual("has no effect" in done.stderr, warns)

    def test_values_in_a_document(self):
        self.check(lambda n: HEAD + "spec: [" + "1," * (n - 6) + "]", 2000000,
                   "one document holds more than 2000000 values; split it")

    def test_nesting(self):
        for head, tail in ((HEAD + "spec: ", ""), ('{"apiVersion": "v1", "kind": "Service", '
                                                   '"metadata": {"name": "s"}, "spec": ', "}")):
            self.check(lambda n: head + "[" * n + "]" * n + tail, 128,
                       "nested more than 128 levels deep", absurd=10**6)

    def test_nesting_and_keys_of_a_conf_file(self):
        for text in ("a = " + "(" * 129, "a = " + "(" * 10**6,
                     "".join(f"k{i} = 1;" for i in range(1001))):
            done = self.monoq("validate", self.write("monoq.conf", text), status=1)
            self.assertIn("more than 128 levels of nesting or 1000 keys in a group", done.stderr)
        text = "".join(f"k{i} = 1;" for i in range(1000))
        done = self.monoq("validate", self.write("monoq.conf", text), status=1)
        self.assertIn("unknown key", done.stderr)
        self.assertIn("and 900 more errors", done.stderr)

    def test_aliases(self):
        self.check(lambda n: HEAD + f"a: &a {'x' * (MIB - 1000)}\nb: [{'*a,' * (n - 1)}]", 64,
                   "aliases expand to more than 64 MiB")
        bomb = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20))
        done = self.monoq("validate", self.write("f.yaml", HEAD + "a0: &a0 x\n" + bomb), status=1)
        self.assertIn("aliases expand", done.stderr)

    def test_folders(self):
        deepest = self.folder.joinpath(*"d" * 17)
        deepest.mkdir(parents=True)
        (deepest / "f.yaml").write_text(json.dumps(node("n")))
        self.monoq("validate", "d")
        (deepest / "d").mkdir()
        self.assertIn("more than 16 deep", self.monoq("validate", "d", status=1).stderr)

    def test_depth_of_queues(self):
        def nest(depth):
            return queue("a", queues=[nest(depth - 1)] if depth > 1 else [])
        self.check(lambda n: queues(nest(n)), 32, "is more than 32 queues deep; flatten the tree")

    def test_labels(self):
        self.check(lambda n: pod("p", labels={f"k{i}": "v" for i in range(n)}), 1000,
                   "metadata.labels: has more than 1000 entries; use fewer", absurd=100000)

    def test_resources(self):
        self.check(lambda n: node("n", room={f"a.example/{i}": "1" for i in range(n - 3)}), 64,
                   "status.capacity: has more than 64 entries; use fewer", absurd=100000)

    def test_durations(self):
        self.check(lambda n: f'gang_patience = "{n}h";', 100 * 365 * 24, "is over 100 years",
                   "monoq.conf", 10**400)

    def test_kueue_s_groups_flavors_and_levels(self):
        def with_groups(*groups):
            names = [each["name"] for made in groups for each in made["flavors"]]
            return [[flavor(name) for name in names], cluster_queue("q", *groups)]
        self.check(lambda n: with_groups(*(group(f"a.example/{i}", **{f"f{i}": 1})
                                           for i in range(n))), 16, "has more than 16 groups")
        self.check(lambda n: with_groups(group(**{f"f{i}": 1 for i in range(n)})), 64,
                   "has more than 64 resources or flavors")
        self.check(lambda n: kueue("Topology", "t", levels=[{"nodeLabel": f"k{i}"}
                                                            for i in range(n)]),
                   16, "must have 1 to 16 levels")

    def test_replicas_and_pools(self):
        self.check(lambda n: deployment("web", n), 500000, "use 0 to 500000", absurd=10**9)
        self.check(lambda n: resource("sim.monoq.dev/v1alpha1", "NodePool", "p", spec={
            "max": n, "template": {"status": node("n")["status"]}}), 5000, "use 0 to 5000")


def heavy_nodes(count):
    """Nodes whose manifests take a MiB each."""
    return resource("sim.monoq.dev/v1alpha1", "NodePool", "p", spec={
        "min": count, "max": count,
        "template": {"metadata": {"labels": {"k": "v" * MIB}}, "status": node("n")["status"]}})


def trickle(client):
    """Reads just fast enough not to be closed as idle."""
    with contextlib.suppress(OSError), client.makefile("rb") as reader:
        for _ in range(90):
            if not reader.read(MIB):
                break
            time.sleep(1)


class Server(Capped):
    def connect(self, api, request=b""):
        client = socket.socket()
        self.addCleanup(client.close)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(120)
        client.connect(("127.0.0.1", api.port))
        client.sendall(request)
        return client

    def test_size_of_a_request(self):
        api = self.serve(node("n"))
        api.ask("/api/v1/try", documents(pod("p")).ljust(MIB))
        for size in (MIB + 1, 100 * MIB):
            self.assertIn("over 1 MiB", api.ask("/api/v1/try", " " * size, status=413)["error"])

    def test_a_question_that_takes_too_much_ends_only_its_copy(self):
        api = self.serve(node("n"))
        labels = {f"k{i}": "v" * 60 for i in range(900)}
        answer = api.ask("/api/v1/try", documents(deployment("web", 500000, labels=labels)),
                         status=500)
        self.assertIn("within 30 s, 1024 MiB of memory and 128 MiB of text", answer["error"])
        api.ask("/api/v1/try", documents(pod("p")))

    def test_size_of_an_answer(self):
        api = self.serve(heavy_nodes(129))
        status, text = api.send("GET", "/ws/v1/partition/default/nodes", None, {})
        self.assertEqual(status, 500)
        self.assertIn("128 MiB of text", text)
        api.ask("/api/v1/summary")

    def test_size_of_a_page(self):
        api = self.serve([node(f"n{i}") for i in range(5001)], deployment("web", 1001))
        for what, most in (("pods", 1000), ("nodes", 5000)):
            for limit in (most, most + 1):
                self.assertEqual(len(api.items(f"{what}?limit={limit}")), most)

    def test_answers_that_nobody_reads(self):
        api = self.serve(heavy_nodes(100))
        target = "/ws/v1/partition/default/nodes"
        size = len(api.send("GET", target, None, {})[1])
        self.assertEqual(256 * MIB // size, 2)
        unread = []
        for _ in range(2):
            unread.append(self.connect(api, f"GET {target} HTTP/1.0\r\n\r\n".encode()))
            self.assertIn(b" 200", unread[-1].recv(12))
            threading.Thread(target=trickle, args=(unread[-1],), daemon=True).start()
        status, text = api.send("GET", target, None, {})
        self.assertEqual(status, 503)
        self.assertIn("too many large answers are under way; try again", text)
        api.ask("/api/v1/summary")
        for client in unread:
            client.shutdown(socket.SHUT_RDWR)
            client.close()
        wait_for(lambda: api.send("GET", target, None, {})[0] == 200, "room for a large answer")

    def test_connections_and_their_times(self):
        api = self.serve(node("n"))
        request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
        idle = [self.connect(api) for _ in range(126)]
        slow, last = self.connect(api, request), self.connect(api, request + b"\r\n")
        self.assertIn(b" 200", last.recv(12))
        extra = self.connect(api, request + b"\r\n")
        extra.settimeout(1)
        self.assertRaises(TimeoutError, extra.recv, 12)
        slow.settimeout(2)
        for _ in range(60):
            try:
                slow.sendall(b"A: b\r\n")
                self.assertEqual(slow.recv(1), b"")
                break
            except TimeoutError:
                continue
            except ConnectionError:
                break
        else:
            self.fail("a request that trickles in was never cut off")
        self.assertEqual({client.recv(1) for client in idle}, {b""})
        self.assertIn(b" 200", extra.recv(12))
