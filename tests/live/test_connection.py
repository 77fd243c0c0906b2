"""Credentials, and staying connected."""
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys

from control_plane import wait_for
from live import Live
from manifests import node, pod, resource

ACCOUNT = "system:serviceaccount:monoq:monoq"
PLUGIN = """
import json, os, pathlib, sys
cluster = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]
assert cluster["server"] and cluster["config"] == {"audience": "a"}
runs = pathlib.Path(sys.argv[1])
token = os.environ["TOKEN"] if runs.exists() else "stale"
runs.touch()
print(json.dumps({"kind": "ExecCredential", "status": {"token": token}}))
"""


class Connection(Live):
    def setUp(self):
        super().setUp()
        self.queue, self.folder = f"root.{self.ns}", self.plane.folder
        self.plane.create([node("n", 1), pod("p", ns=self.ns)])

    def encoded(self, name):
        return base64.b64encode((self.folder / name).read_bytes()).decode()

    def make_certificate(self, trusted=True):
        signer = ["-CA", "clients.crt", "-CAkey", "clients.key"] if trusted else []
        self.plane.openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                           f"/CN={ACCOUNT}", *signer, "-keyout", "monoq.key", "-out", "monoq.crt")

    def test_a_rotated_authority_and_client_certificate_are_taken_up(self):
        shutil.copy(self.folder / "clients.crt", self.folder / "rotating.crt")
        self.make_certificate(trusted=False)
        scheduler = self.start(ready=False, kubeconfig=self.plane.kubeconfig(
            "rotating", {"client-certificate": "monoq.crt", "client-key": "monoq.key"},
            {"certificate-authority": "rotating.crt"}))
        scheduler.await_log("SSL")
        shutil.copy(self.plane.authority, self.folder / "rotating.crt")
        scheduler.await_log("HTTP 401")
        self.make_certificate()
        self.await_fates("p", self.queue)

    def test_a_socks_proxy_is_given_the_servers_name_to_resolve(self):
        with socket.create_server(("127.0.0.1", 0)) as proxy:
            proxy.settimeout(60)
            self.start(ready=False, kubeconfig=self.plane.kubeconfig("socks", {}, {
                "server": f"https://localhost:{self.plane.port}",
                "proxy-url": f"socks5://127.0.0.1:{proxy.getsockname()[1]}"}))
            with proxy.accept()[0] as client:
                client.settimeout(60)
                client.recv(100)
                client.sendall(b"\5\0")
                self.assertIn(b"localhost", client.recv(100))

    def test_a_client_certificate_and_a_server_name(self):
        self.make_certificate()
        self.start(kubeconfig=self.plane.kubeconfig(
            "certificate", {"client-certificate-data": self.encoded("monoq.crt"),
                            "client-key": "monoq.key"},
            {"certificate-authority-data": self.encoded("apiserver.crt"),
             "tls-server-name": "kubernetes.default.svc"}))
        self.await_fates("p", self.queue)

    def test_a_server_that_is_not_the_expected_one_is_refused(self):
        for cluster in ({"certificate-authority": "clients.crt"},
                        {"certificate-authority": "apiserver.crt", "tls-server-name": "other"}):
            scheduler = self.start(ready=False, kubeconfig=self.plane.kubeconfig(
                "wrong", {"token": self.plane.monoq_token}, cluster))
            scheduler.await_log("SSL")
            self.assertFalse(scheduler.is_ready())
            scheduler.stop()
        self.await_fates("p", "untold")

    def test_a_token_file_is_read_again_after_a_refusal(self):
        (self.folder / "token").write_text("expired\n")
        listed = f"{self.folder}/missing:{self.plane.kubeconfig('file', {'tokenFile': 'token'})}"
        scheduler = self.start(kubeconfig="", ready=False, env={**os.environ, "KUBECONFIG": listed})
        scheduler.await_log("HTTP 401")
        (self.folder / "token").write_text(self.plane.monoq_token + "\n")
        self.await_fates("p", self.queue)
        self.assertNotIn(self.plane.monoq_token, scheduler.log())

    def test_an_exec_plugin_is_run_again_after_a_refusal(self):
        self.start(kubeconfig=self.plane.kubeconfig("plugin", {"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable,
            "args": ["-c", PLUGIN, str(self.folder / "plugin-ran")], "provideClusterInfo": True,
            "env": [{"name": "TOKEN", "value": self.plane.monoq_token}]}}, {
            "certificate-authority": "apiserver.crt", "extensions": [
                {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]}))
        self.await_fates("p", self.queue)

    def test_a_pods_service_account(self):
        private_mounts = ["unshare", "--map-root-user", "--mount"]
        if subprocess.run([*private_mounts, "true"], capture_output=True).returncode:
            self.skipTest("this user may not make a mount namespace")
        script = ('mount -t tmpfs none /var/run && d=/var/run/secrets/kubernetes.io/serviceaccount '
                  '&& mkdir -p $d && cp "$CA" $d/ca.crt && echo "$TOKEN" >$d/token '
                  '&& echo monoq >$d/namespace && exec "$@"')
        self.start(kubeconfig="", wrapper=[*private_mounts, "sh", "-c", script, "sh"], env={
            **os.environ, "KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.plane.port), "CA": str(self.plane.authority),
            "TOKEN": self.plane.monoq_token})
        self.await_fates("p", self.queue)

    def test_it_finds_what_changed_while_the_server_was_away(self):
        scheduler = self.start()
        self.await_fates("p", self.queue)
        self.plane.create([pod("q", ns=self.ns)])
        self.await_fates("q", "Unschedulable")
        self.plane.stop("kube-apiserver")
        wait_for(lambda: not scheduler.is_ready(), "readiness to drop")
        # A change that only a new list can show: the second restart expires every version.
        scheduler.process.send_signal(signal.SIGSTOP)
        try:
            self.plane.start_api_server()
            self.kubectl("delete", "pod", "p", "--force")
            self.plane.stop("kube-apiserver")
            self.plane.start_api_server()
        finally:
            scheduler.process.send_signal(signal.SIGCONT)
        self.await_fates("q", self.queue)
        wait_for(scheduler.is_ready, "readiness to return")
        self.plane.restart_controllers()

    def test_throttled_writes_are_sent_again(self):
        api = "flowcontrol.apiserver.k8s.io/v1"
        self.plane.create([
            resource(api, "PriorityLevelConfiguration", "narrow", spec={
                "type": "Limited", "limited": {"nominalConcurrencyShares": 1,
                                               "borrowingLimitPercent": 0,
                                               "limitResponse": {"type": "Reject"}}}),
            resource(api, "FlowSchema", "narrow", spec={
                "priorityLevelConfiguration": {"name": "narrow"}, "matchingPrecedence": 500,
                "rules": [{"subjects": [{"kind": "User", "user": {"name": ACCOUNT}}],
                           "resourceRules": [{"verbs": ["create"], "apiGroups": [""],
                                              "resources": ["pods/binding"],
                                              "namespaces": ["*"]}]}]})])
        self.addCleanup(self.kubectl, "delete", "flowschema/narrow",
                        "prioritylevelconfiguration/narrow")
        self.kubectl("wait", "--for=condition=Dangling=False", "flowschema/narrow")
        self.plane.create([pod(f"p{i}", 0, ns=self.ns) for i in range(19)])
        scheduler = self.start()
        self.await_fates("p", *[self.queue] * 20)
        self.assertIn("will be sent again: HTTP 429", scheduler.log())
