"""What `monoq doctor` says of an installation, and of what it cannot read, on a stand-in server."""
import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from control_plane import collection
from harness import Case
from manifests import definition, deployment, flatten, pod, resource


def serving(objects, forbidden, denied):
    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            path, _, query = self.path.partition("?")
            *_, plural, name = path.split("/")
            plural, name = (name, None) if query else (plural, name)
            found = [each for each in objects if collection(each).endswith("/" + plural)
                     and f"/{each['apiVersion']}/" in path
                     and name in (None, each["metadata"]["name"])]
            if plural in forbidden:
                self.answer(403, {"kind": "Status", "message": f"{plural} is forbidden"})
            elif query or found:
                self.answer(200, {"metadata": {}, "items": found} if query else found[0])
            else:
                self.answer(404, {})

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            right = "{verb} {resource}/{subresource}".format(**asked["spec"]["resourceAttributes"])
            self.answer(403 if "reviews" in forbidden else 201,
                        {"status": {"allowed": right not in denied}})

        def log_message(self, *_):
            pass
    return Handler


MONOQ = deployment("monoq", 2, ns="ops", own_labels={"app.kubernetes.io/name": "monoq"},
                   container={"args": ["run", "--admission-listen=:9443"]},
                   serviceAccountName="monoq",
                   volumes=[{"name": "tls", "secret": {"secretName": "monoq-tls"}}])


class Installation(Case):
    def examine(self, *objects, forbidden=(), denied=()):
        """Returns the lines of each check's findings."""
        server = HTTPServer(("127.0.0.1", 0), serving(flatten(objects), forbidden, denied))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.write("my config", {
            "clusters": [{"name": "c", "cluster": {
                "server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"})
        done = self.monoq("doctor", "-ojson", "--kubeconfig", "my config", status=1)
        found = {}
        for each in json.loads(done.stdout)["findings"]:
            found[each["check"]] = (found.get(each["check"], "") +
                                    "{severity} {name}: {message} | {cure}\n".format(**each))
        return found

    def certificate(self, days=100, host="monoq.ops.svc"):
        made = subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key", "-days",
             str(days), "-subj", "/CN=monoq", "-addext", f"subjectAltName=DNS:{host}"],
            cwd=self.folder, check=True, capture_output=True)
        return base64.b64encode(made.stdout).decode()

    def judge(self, served, trusted=None):
        config = {"service": {"name": "monoq", "namespace": "ops"}, "caBundle": trusted or served}
        return self.examine(
            MONOQ, resource("v1", "Secret", "monoq-tls", "ops", data={"tls.crt": served}),
            resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "monoq",
                     webhooks=[{"name": "admit.monoq.dev", "clientConfig": config}])
        ).get("certificate")

    def test_certificates(self):
        good = self.certificate()
        self.assertIsNone(self.judge(good))
        self.assertRegex(self.judge(good, self.certificate()), "^error .* admit.monoq.dev: ")
        self.assertRegex(self.judge(self.certificate(host="other")), "^error .* hostname mismatch")
        self.assertRegex(self.judge(self.certificate(days=10)), "^warning .* expires within 1[01] ")
        self.assertRegex(self.judge("bm9uZQ=="), "^error .* holds no certificate")

    def test_what_is_missing(self):
        kueues = definition("kueue.x-k8s.io/v1beta2", "Workload")
        kueues["spec"]["conversion"] = {"strategy": "Webhook"}
        found = self.examine(MONOQ, kueues, denied=["create pods/binding"])
        self.assertIn("error monoq-tls: it is missing", found["certificate"])
        self.assertIn("make-certificate --kubeconfig 'my config' && ", found["certificate"])
        self.assertIn("error applications.monoq.dev: it is missing", found["definition"])
        self.assertIn("patch crd workloads.kueue.x-k8s.io", found["definition"])
        self.assertIn("quota.monoq.dev is missing", found["webhook"])
        self.assertIn("none of its replicas is ready", found["deployment"])
        self.assertEqual(found["rights"],
                         "error monoq: in the cluster, monoq may not create pods/binding | "
                         "kubectl --kubeconfig 'my config' apply -f deploy/rbac.yaml\n")

    def test_its_own_definitions_of_kueues_kinds_go_stale_and_kueues_are_left_alone(self):
        def findings(description):
            schema = {"properties": {"spec": {"properties": {
                "cohort": {"description": description}}}}}
            return self.examine(MONOQ, definition("kueue.x-k8s.io/v1beta2", "ClusterQueue",
                                                  "Cluster", schema=schema))["definition"]
        found = findings("The older spelling of cohortName.")
        self.assertRegex(found, r"warning clusterqueues.kueue.x-k8s.io: .* differs in spec\.")
        self.assertIn("warning workloads.kueue.x-k8s.io: it is missing | monoq crds --kueue", found)
        self.assertNotIn("kueue", findings("Any other words."))

    def test_what_may_not_be_read_is_not_taken_for_empty(self):
        stray = pod("p", ns="default", labels={"kueue.x-k8s.io/queue-name": "q"}, meta={"uid": "p"})
        self.assertIn("no LocalQueue q", self.examine(MONOQ, stray)["queue"])
        found = self.examine(MONOQ, stray, forbidden=["localqueues", "secrets", "reviews"])
        self.assertFalse({"queue", "certificate", "rights"} & set(found))
        self.assertRegex(found["unread"], "^error localqueues.kueue.x-k8s.io: .* is forbidden.*\n"
                                          "error monoq: .*\nerror monoq-tls: .*\n$")
