"""`kubectl monoq`, with real kubectl, as users who have rights in one namespace."""
import base64
import hashlib
import http.client
import json
import os
import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from control_plane import ApiError, wait_for
from live import Live
from manifests import (MONOQ, SOURCE, config_map, job, namespace, node, pod, priority_class,
                       resource)
from pod_network import PodNetwork
from rest import OPENAPI, Api, documents

LOGINS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
UNSIGNED = "".join(line + "\n" for line in re.findall(
    r'^    "(.*)\\n";?$', (SOURCE / "web/login.c").read_text(), re.M))
CONF = """queues = ({name = "shared"; max = {cpu = "3";};});
          placement = ({rule = "provided";}, {rule = "user"; create = true;});
          trust_user_annotation = true;"""


def whole(name, **more):
    labels = {"monoq.dev/queue": "shared", "monoq.dev/gang": "true"}
    return job(name, 1, 3, {"suspend": True}, own_labels=labels, **more)


class Plugin(Live):
    def setUp(self):
        super().setUp()
        self.network = PodNetwork(self.plane)
        self.addCleanup(self.network.close)
        self.addCleanup(self.plane.kubectl, "-n", "monoq", "delete", "pods,leases", "--all",
                        "--force")
        self.folder = self.plane.folder / self.ns
        self.folder.mkdir()
        (self.folder / "kubectl-monoq").symlink_to(MONOQ)
        (self.folder / "kubectl_complete-monoq").symlink_to(SOURCE / "deploy/completion/monoq")
        secret = self.plane.call("GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")
        for name, text in secret["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(text))
        self.plane.openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                           "-nodes", "-subj", "/CN=ann/O=researchers", "-CA", "clients.crt",
                           "-CAkey", "clients.key", "-keyout", "ann.key", "-out", "ann.crt")
        self.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--group=researchers")
        self.ann = self.kubeconfig("ann", {"client-certificate": "ann.crt",
                                           "client-key": "ann.key"})
        wait_for(lambda: self.run_as(self.ann, "get", "pods").returncode == 0, "the edit role")

    def kubeconfig(self, name, user):
        path = self.plane.kubeconfig(f"{self.ns}-{name}", user)
        path.write_text(path.read_text().replace('"namespace": "monoq"',
                                                 f'"namespace": "{self.ns}"'))
        return path

    def token(self, name, role=None):
        self.kubectl("create", "serviceaccount", name)
        if role:
            self.kubectl("create", "rolebinding", name, f"--clusterrole={role}",
                         f"--serviceaccount={self.ns}:{name}")
        return self.kubectl("create", "token", name).strip()

    def environment(self, kubeconfig):
        return {**os.environ, "KUBECONFIG": str(kubeconfig), "HOME": str(self.folder),
                "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def run_as(self, kubeconfig, *args, text=""):
        return subprocess.run(["kubectl", *map(str, args)], env=self.environment(kubeconfig),
                              input=text, capture_output=True, text=True, timeout=120)

    def ask(self, *args, user=None, status=0, **options):
        done = self.run_as(user or self.ann, "monoq", *args, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout if status == 0 else done.stderr

    def start_replica(self, *args):
        """Runs monoq, and gives the chart's Service a ready pod that leads to it."""
        scheduler = self.start("--require-token", "--tls-cert", self.folder / "tls.crt",
                               "--tls-key", self.folder / "tls.key", *args, tls=True)
        address = f"10.244.0.{len(self.network.ports) + 1}"
        name = f"monoq-{len(self.network.ports)}"
        self.network.ports[address] = scheduler.port
        self.plane.create([pod(name, 0, ns="monoq", labels={"app.kubernetes.io/name": "monoq"},
                               schedulerName="default-scheduler", nodeName="n1",
                               container={"ports": [{"name": "https", "containerPort": 9080}]})])
        self.plane.call("PATCH", f"/api/v1/namespaces/monoq/pods/{name}/status", {"status": {
            "phase": "Running", "podIP": address,
            "conditions": [{"type": "Ready", "status": "True"}]}})
        wait_for(lambda: address in json.dumps(self.endpoints()), "the endpoint", 20)
        return scheduler

    def endpoints(self):
        return self.plane.call("GET", "/api/v1/namespaces/monoq/endpoints/monoq").get("subsets")

    def open_ui(self, user, *args, **env):
        """Returns the port, and the path that the page is at."""
        process = subprocess.Popen(["kubectl", "monoq", "ui", *args], stdout=subprocess.PIPE,
                                   stderr=subprocess.DEVNULL, text=True,
                                   env={**self.environment(user), **env})

        def stop():
            with process:
                process.terminate()
                self.assertEqual(process.wait(30), 0)
        self.addCleanup(stop)
        port, path = re.fullmatch(r"http://127\.0\.0\.1:(\d+)(/\w{64}/)\n",
                                  process.stdout.readline()).groups()
        return int(port), path

    def browse(self, port, path, status=200, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        text = response.read().decode()
        self.assertEqual(response.status, status, f"{path}: {text}")
        return text

    def be_preempted_from_elsewhere(self):
        """Everything of the other namespace has "hidden" in its name."""
        other = f"{self.ns}-hidden"
        self.plane.create([namespace(other)])
        for path in (f"/api/v1/namespaces/{other}/pods", f"/apis/batch/v1/namespaces/{other}/jobs"):
            self.addCleanup(self.plane.request, "DELETE", path,
                            {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        self.start_kubelet()
        self.await_fates("train", "root.shared")
        theirs = {"ns": other, "user": "hidden-user", "priorityClassName": self.ns,
                  "annotations": {"monoq.dev/time-limit": "1h"}}
        self.apply(whole("hidden-0", **theirs), whole("hidden-1", **theirs),
                   pod("hidden-own", **theirs), pod("waiter", queue="shared"))
        self.await_fates("train")
        self.await_fates("waiter", "OverQuota")
        return other

    def test_an_editor_reaches_the_leader_and_sees_only_their_namespace(self):
        self.apply(config_map(CONF, ns="monoq"), node("n1"), priority_class(self.ns, 50),
                   whole("train"))
        leader = self.start_replica("--leader-elect")
        leader.await_log("leading")
        standby = self.start_replica("--leader-elect")
        other = self.be_preempted_from_elsewhere()
        self.assertIn("for a job of another namespace", self.ask("explain", "job/train"))
        self.assertRegex(self.ask("get", "queues"), r"root\.shared .* cpu=3")
        self.assertIn("would wait: OverQuota",
                      self.ask("try", "-", text=documents(pod("new", queue="shared"))))
        self.assertIn("A job of another namespace waits.", self.ask("explain", "node/n1"))
        self.assertIn(self.ns, self.ask("usage"))
        self.assertIn("waiter", self.ask("get", "pods"))
        self.assertNotIn("hidden", self.ask("get", "jobs", "-A"))
        self.assertIn(f"may not list pods in namespace {other}",
                      self.ask("-n", other, "explain", "job/hidden-0", status=1))
        self.assertIn("ann may not list pods in all", self.ask("explain", "rebalance", status=1))
        self.assertIn("no job x in namespace " + self.ns, self.ask("explain", "job/x", status=1))
        self.assertIn("cannot be . or ..", self.ask("explain", "app/../../x", status=2))
        admin = ["--kubeconfig", self.plane.admin, "--context=test"]
        self.assertIn("hidden-1", self.ask(*admin, "get", "jobs", "-A"))
        self.assertEqual(self.ask(*admin, "get", "jobs"), "")
        self.assertIn("job/train\n:4",
                      self.run_as(self.ann, "__complete", "monoq", "explain", "job/t").stdout)

        # Whatever the page can ask.
        own, admins = (self.open_ui(user, "--no-browser") for user in (self.ann, self.plane.admin))
        lists = [path[1:] for path, methods in OPENAPI["paths"].items()
                 if path.startswith("/api/v1/") and "{" not in path and "get" in methods]
        telling = [f"api/v1/{what}" for what in (
            "jobs", "usage", "queues", "pods?node=n1", "decisions?jobs=true", "explain/node/n1",
            f"explain/job/{self.ns}/train", f"explain/pod/{self.ns}/waiter", "explain/queue/root",
            f"explain/application/{self.ns}/train", "explain/queue/shared")]
        for target in telling:
            wait_for(lambda: "hidden" in self.browse(admins[0], admins[1] + target), target)
        for target in lists + telling:
            status = 403 if target.endswith("rebalance") else 200
            self.assertNotIn("hidden", self.browse(own[0], own[1] + target, status), target)
        self.browse(own[0], f"{own[1]}api/v1/explain/job/{other}/hidden-0", 404)

        # The dead leader stays an endpoint, and the page's login was known only to it.
        leader.stop()
        with ThreadPoolExecutor(4) as pool:
            for jobs in pool.map(self.browse, [own[0]] * 4, [own[1] + "api/v1/jobs"] * 4):
                self.assertIn("train", jobs)
        self.assertIn("leading", standby.log())
        self.assertEqual(self.plane.items(LOGINS), [])
        standby.stop()
        self.assertIn("cannot reach monoq in namespace monoq", self.ask("get", "pods", status=1))
        self.plane.kubectl("-n", "monoq", "delete", "pods", "--all", "--force")
        wait_for(lambda: not self.endpoints(), "the endpoints to go")
        self.assertIn("monoq is down", self.ask("explain", "job/train", status=1))
        self.assertIn("monoq is down", self.ask("ui", "--no-browser", status=1))
        self.assertEqual(self.plane.items(LOGINS), [])

    def check_other_credentials(self):
        credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                      "status": {"token": self.token("viewer", "view")}}
        for user in (credential["status"], {"exec": {
                "apiVersion": credential["apiVersion"], "command": "echo",
                "args": [json.dumps(credential)], "interactiveMode": "IfAvailable"}}):
            self.assertIn("wide", self.ask("get", "pods", user=self.kubeconfig("viewer", user)))
        for token, words in ((self.token("nobody"), f"may not list pods in namespace {self.ns}"),
                             ("expired", "does not accept the kubeconfig's credentials")):
            self.assertIn(words, self.ask("get", "pods", status=1,
                                          user=self.kubeconfig("other", {"token": token})))
        self.assertIn("cannot be the name", self.ask("get", "pods", "-n", "a b", status=1))

    def check_guards_of_the_page(self):
        opened = self.folder / "opened"
        browser = self.folder / "browser"
        browser.write_text(f'#!/bin/sh\necho "$1" >{opened}\n')
        browser.chmod(0o755)
        port, path = self.open_ui(self.ann, BROWSER=str(browser))
        invitation = wait_for(lambda: opened.exists() and opened.read_text().strip(), "a browser")
        invitation = invitation.removeprefix(f"http://127.0.0.1:{port}")
        self.assertIn(f"url={path}", self.browse(port, invitation))
        self.assertEqual(self.browse(port, path), Path(SOURCE, "web/page/index.html").read_text())
        self.assertIn("wide", self.browse(port, path + "api/v1/pods?q=wi"))
        for target in (invitation, "/", "/app.js", f"/{'0' * 64}/api/v1/pods"):
            self.browse(port, target, 403)
        self.browse(port, "/api/v1/pods", 404)
        self.browse(port, path + "api/v1/pods", 403, Host="attacker.example")
        self.browse(port, path + "api/v1/try", 405, method="POST")
        for dots in ("../", "%2e%2E/", "..%2f"):
            self.browse(port, f"{path}api/v1/{dots * 7}pods", 400)

    def request(self, secret, signer="monoq.dev/login", pem=UNSIGNED, **metadata):
        name = "monoq-login-" + hashlib.sha256(secret.encode()).hexdigest()
        spec = {"signerName": signer, "usages": ["digital signature"], "username": "admin",
                "groups": ["system:masters"], "request": base64.b64encode(pem.encode()).decode()}
        item = resource("certificates.k8s.io/v1", "CertificateSigningRequest", name,
                        labels={"monoq.dev/login": self.ns}, spec=spec)
        item["metadata"].update(metadata)
        return item

    def create_as_ann(self, *items):
        """Returns the errors."""
        return self.run_as(self.ann, "create", "--validate=false", "-f", "-",
                           text="\n".join(map(json.dumps, items))).stderr

    def check_the_right_is_only_for_logins(self):
        self.plane.openssl("req", "-new", "-key", "ann.key", "-subj", "/CN=x", "-out", "ann.csr")
        self.assertEqual(self.create_as_ann(
            self.request("a", pem=(self.plane.folder / "ann.csr").read_text()),
            self.request("b", finalizers=["example.com/stay"]),
            self.request("c", annotations={"large": "x" * 9999})).count("may hold only"), 3)
        certificate = self.request("x", "kubernetes.io/kube-apiserver-client")
        for verbs in ("get,list,watch", "create"):
            role = f"{self.ns}-{verbs[:3]}"
            self.kubectl("create", "clusterrole", role, f"--verb={verbs}", "--resource=csr")
            self.kubectl("create", "clusterrolebinding", role, f"--clusterrole={role}",
                         "--user=ann")
            self.addCleanup(self.kubectl, "delete", "clusterrolebinding", role)
            if verbs != "create":
                wait_for(lambda: not self.run_as(self.ann, "get", "csr").returncode, role)
                self.assertIn("only to log in", self.create_as_ann(certificate))
        wait_for(lambda: not self.create_as_ann(certificate), "a right of her own to count")

    def check_the_proxy(self):
        def reach(user, target):
            done = self.run_as(user, "get", "--raw",
                               "/api/v1/namespaces/monoq/services/https:monoq:" + target)
            return done.stdout + done.stderr
        self.assertIn("Forbidden", reach(self.ann, f"admission/proxy/for/{self.ns}/"))
        self.assertIn("logged in", reach(self.ann, f"https/proxy/for/{self.ns}/api/v1/pods"))
        for scope in ("", "/for/default"):
            self.assertIn("must be allowed to list", reach(self.ann, f"https/proxy{scope}/healthz"))
        prober = self.kubeconfig("prober", {"token": self.token("prober")})
        self.kubectl("create", "clusterrole", self.ns, "--verb=get", "--resource=services/proxy")
        self.kubectl("create", "clusterrolebinding", self.ns, f"--clusterrole={self.ns}",
                     f"--serviceaccount={self.ns}:prober")
        wait_for(lambda: reach(prober, "https/proxy/healthz").strip() == "ok", "a right of its own")

    def check_logins(self, port):
        api = Api(port, tls=ssl._create_unverified_context())
        self.assertEqual(self.create_as_ann(self.request("forged")), "")
        self.assertIn("ann may not", api.explain("rebalance", status=403,
                                                 **{"Monoq-Login": "forged"})["error"])
        for secret in ("foreign", "never made"):
            api.ask("/api/v1/pods", status=410, **{"Monoq-Login": secret})
        with self.assertRaisesRegex(ApiError, "only its own logins"):
            self.kubectl("--token", self.plane.monoq_token, "delete", "--raw", LOGINS)
        self.assertEqual(len(self.plane.items(LOGINS)), 1)

    def check_missing_rights(self):
        for path, user, words in (
                ("namespaces/monoq/rolebindings/monoq-caller", self.ann, "may not reach monoq's"),
                ("clusterrolebindings/monoq-caller", self.ann, "not installed at .* login.groups"),
                ("clusterrolebindings/monoq", self.plane.admin, "not installed at .* --server")):
            binding = self.plane.call("GET", f"/apis/rbac.authorization.k8s.io/v1/{path}")
            self.plane.request("DELETE", f"/apis/rbac.authorization.k8s.io/v1/{path}")
            del binding["metadata"]["resourceVersion"]
            self.addCleanup(self.plane.create, [binding])
            wait_for(lambda: re.search(words, self.run_as(user, "monoq", "get", "pods").stderr),
                     words)

    def test_nobody_gets_more_than_their_rights(self):
        self.apply(node("n1"), pod("wide", 99))
        self.addCleanup(self.plane.request, "DELETE", LOGINS)
        self.plane.create([self.request("foreign", "example.com/other"),
                           *(self.request(f"unused {n}") for n in range(210))], at_once=4)
        # With no election both answer, and each knows only the logins that it has taken.
        replicas = [self.start_replica("--dry-run") for _ in range(2)]
        self.await_value(lambda: len(self.plane.items(LOGINS)), 1)
        self.check_other_credentials()
        self.check_guards_of_the_page()
        self.check_logins(replicas[0].port)
        self.check_the_right_is_only_for_logins()
        self.check_the_proxy()
        for replica in replicas:
            replica.stop()
        self.check_missing_rights()
