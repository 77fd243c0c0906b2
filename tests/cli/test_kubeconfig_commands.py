"""What the commands do with a kubeconfig before any cluster answers, and kubectl's completion."""
import json
import os
import pty
import socket
import subprocess

from harness import Case
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from manifests import MONOQ, SOURCE, node, pod

KUBECTL = """#!/bin/sh
echo "$*" >asked
printf '%s\\n' job.batch/train job.batch/eval 'job.batch/t$(touch ran)'
"""


class KubeconfigCommands(Case):
    def run_with(self, *args, stdin=subprocess.DEVNULL, **env):
        return subprocess.run([MONOQ, *args], cwd=self.folder, stdin=stdin, capture_output=True,
                              text=True, timeout=60, env={**os.environ, "KUBECONFIG": "",
                                                          "KUBERNETES_SERVICE_HOST": "",
                                                          "HOME": str(self.folder), **env})

    def write_kubeconfig(self, path, user):
        """Returns the server, whose port is bound but refuses connections."""
        closed = socket.socket()
        self.addCleanup(closed.close)
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        self.write(path, json.dumps({
            "current-context": "c", "users": [{"name": "u", "user": user}],
            "clusters": [{"name": "k", "cluster": {"server": server}}],
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}]}))
        return server

    def test_mistakes(self):
        server = self.write_kubeconfig("config", {"token": "t"})
        for args, status, words in (
                (["get", "pods"], 1, "there is no kubeconfig"),
                (["--kubeconfig", "config", "-nx", "usage"], 1, f"ask the API server {server}"),
                (["ui", "--kubeconfig=config", "--context", "x"], 1, 'no context called "x"'),
                (["explain", "job"], 2, "job/NAME"),
                (["get", "pods", "--token", "t"], 2, "go with --server"),
                (["get", "pods", "--token", "t", "-f", "config"], 2, "go with --server"),
                (["get", "pods", "--server=http://127.0.0.1:1", "--token=t", "--token-file=t"], 2,
                 "not both"),
                (["get", "pods", "--context", "c", "-f", "config"], 2, "needs one cluster"),
                (["ui", "--port", "0.0.0.0:80"], 2, "takes a number"),
                (["-n", "x"], 2, "no command")):
            done = self.run_with(*args)
            self.assertEqual(done.returncode, status, args)
            self.assertIn(words, done.stderr)

    def test_a_kubeconfig_at_home_goes_before_a_pods_account(self):
        (self.folder / ".kube").mkdir()
        server = self.write_kubeconfig(".kube/config", {"token": "t"})
        self.assertIn(server, self.run_with("usage", KUBERNETES_SERVICE_HOST="127.0.0.1").stderr)

    def test_a_plugin_may_use_the_terminal(self):
        script = 'read -r code; echo "code $code $KUBERNETES_EXEC_INFO" >&2'
        self.write_kubeconfig("config", {"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
            "args": ["-c", script], "interactiveMode": "Always"}})
        self.assertIn("needs a terminal", self.run_with("usage", KUBECONFIG="config").stderr)
        keyboard, terminal = pty.openpty()
        for end in (keyboard, terminal):
            self.addCleanup(os.close, end)
        os.write(keyboard, b"123\n")
        self.assertRegex(self.run_with("usage", stdin=terminal, KUBECONFIG="config").stderr,
                         'code 123 .*"interactive":true')

    def test_namespaces_are_named_as_for_kubectl(self):
        self.write("in.yaml", pod("here"), pod("there", ns="x"))
        for before, after, names in (([], [], ["here", "there"]), (["-n", "x"], [], ["there"]),
                                     ([], ["-n=x"], ["there"]),
                                     (["--namespace=x"], ["-A"], ["here", "there"])):
            listed = self.monoq(*before, "get", "pods", "-f", "in.yaml", "-o", "json", *after)
            self.assertEqual([each["name"] for each in json.loads(listed.stdout)["items"]], names)

    def test_get_queues_shows_a_cluster_queues_quota(self):
        self.write("in.yaml", flavor("a"), flavor("b"),
                   cluster_queue("alone", group(a=3, b="500m")),
                   cluster_queue("member", group(a=(4, 1), b=2), cohortName="org"))
        rows = {line.split()[0]: line.split()[4:6]
                for line in self.monoq("get", "queues", "-f", "in.yaml").stdout.splitlines()}
        self.assertEqual(rows["root.alone"], ["cpu=3500m", "cpu@a=3,cpu@b=500m"])
        self.assertEqual(rows["root.org.member"], ["cpu=6", "cpu@a=5"])

    def test_try_names_the_head_of_a_strict_queue_only_in_its_namespace(self):
        self.write("in.yaml", node("n", labels={"flavor": "a"}), flavor("a"),
                   cluster_queue("q", group(a=4), queueingStrategy="StrictFIFO"),
                   kueue("LocalQueue", "q", ns="x", clusterQueue="q"),
                   pod("first", 3, labels=via("q")), pod("big", 4, labels=via("q"), at=1))
        self.write("new.yaml", pod("new", labels=via("q")))
        for ns in ("default", "x"):
            tried = self.monoq("try", "new.yaml", "-f", "in.yaml", "-n", ns).stdout
            self.assertIn("queue root.q is strict", tried)
            self.assertEqual("big" in tried, ns == "default", tried)

    def test_completion_for_kubectl(self):
        def complete(*words):
            return subprocess.run(
                ["bash", SOURCE / "deploy/completion/monoq", *words], cwd=self.folder, check=True,
                capture_output=True, text=True,
                env={"PATH": f"{self.folder}:{os.environ['PATH']}"}).stdout.split()
        self.write("kubectl", KUBECTL)
        (self.folder / "kubectl").chmod(0o755)
        self.assertEqual(complete("u"), ["usage", "ui", ":4"])
        self.assertEqual(complete("-n", "x", "explain", "j"), ["job/", ":6"])
        self.assertEqual(complete("usage", "--output=c"), ["csv", ":4"])
        self.assertEqual(complete("try", ""), [":0"])
        self.assertEqual(complete("explain", "-f", "in.yaml", "job/t"), [":4"])
        self.assertEqual(complete("--context=c", "explain", "-n", "x", "job/t"),
                         ["job/train", ":4"])
        self.assertRegex((self.folder / "asked").read_text(), "^get job .* --context c -n x$")
        self.assertFalse((self.folder / "ran").exists())
