"""The chart with its webhook and policies, on a control plane of its own."""
import json
import os
import ssl
import subprocess
import unittest

from control_plane import ControlPlane, free_port
from guarded import PORT, STAMP, Guarded
from live import helm
from manifests import SOURCE, application, deployment, job, node, pod, resource
from rest import Api


class Admission(Guarded):
    def test_the_size_of_a_review_has_a_limit(self):
        self.start_webhook()
        hook = Api(PORT, tls=ssl._create_unverified_context())
        review = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
                             "request": {"uid": "u", "operation": "CREATE", "object": pod("p")}})
        self.assertEqual(hook.send("POST", "/admit", review.ljust(4 << 20), {})[0], 200)
        huge = json.loads(review)
        huge["request"]["uid"] = "u" * 129
        self.assertEqual(hook.send("POST", "/validate", json.dumps(huge), {})[0], 400)
        status, text = hook.send("POST", "/admit", review.ljust((4 << 20) + 1), {})
        self.assertEqual((status, json.loads(text)), (413, {"error": "the body is over 4 MiB"}))

    def test_another_queue_is_refused_at_apply(self):
        self.start_webhook()
        self.assertIn(
            "the pod names queue root.xyz, but its application etl is in queue root.default",
            self.tenant("apply", "-f", SOURCE / "examples/one-queue/etl.yaml"))
        self.assertEqual(self.pods("stray"), [])
        self.assertIn("only one queue", self.refusal(job("j", 1, app="etl", queue="xyz")))
        self.assertEqual(self.refusal(pod("fine", app="etl", queue="default")), "")
        self.assertIn("did you mean root.default", self.refusal(application("a", "root.defalt")))
        self.assertIn("user alice may not submit", self.refusal(application("a", "root.secret")))
        self.assertEqual(self.refusal(application("a", "root.secret"), user="bob"), "")

    def test_pods_come_under_quota_and_carry_the_person_who_applied_them(self):
        self.start_webhook()
        self.start_kubelet()
        self.apply(node("n"))
        web = deployment("web", 2, schedulerName="default-scheduler")
        del web["spec"]["template"]["metadata"]["annotations"]
        self.assertEqual(self.refusal(web), "")
        self.await_value(lambda: self.users("web"), ["alice"] * 2)
        # Without --raw, kubectl adds a resourceVersion, which the controller's writes outdate.
        path = f"/apis/apps/v1/namespaces/{self.ns}/deployments/web"
        self.assertEqual(
            self.tenant("replace", "--raw", path, "-f", "-", text=json.dumps(web), user="bob"), "")
        self.assertEqual(self.tenant("scale", "deployment/web", "--replicas=3", user="bob"), "")
        self.await_value(lambda: self.users("web"), ["alice"] * 3)
        self.assertEqual(self.tenant("set", "image", "deployment/web", "main=other", user="bob"),
                         "")
        self.await_value(lambda: self.users("web"), ["bob"] * 3)

    def test_a_tenant_forges_neither_user_nor_queue(self):
        scheduler = self.start_webhook()
        record = {"monoq.dev/assigned-queue": "root.secret", "monoq.dev/run-time": "{}",
                  "monoq.dev/detached": "{}"}
        self.assertIn("it now names you", self.warnings(deployment("copy", 0, user="bob")))
        self.assertIn("not yours", self.warnings(pod("m", user="alice", groups=["system:masters"])))
        self.assertNotIn("masters", self.pods("m")[0]["metadata"]["annotations"][STAMP])
        self.assertEqual(self.refusal(pod("p", 999, annotations=record), deployment("d", 0)), "")
        self.assertNotIn("monoq.dev/assigned-queue", self.pods("p")[0]["metadata"]["annotations"])
        self.assertEqual(self.refusal(deployment("bobs", 0), user="bob"), "")
        scheduler.stop()

        def patch(what, body, *more):
            return self.tenant("patch", what, "--type=merge", "-p", json.dumps(body), *more)
        binding = resource("v1", "Binding", "p", annotations=record, target={"name": "n"})
        condition = {"type": "monoq.dev/QueueAssigned", "status": "True", "message": "{}"}
        for complaint, expected in [
                (self.refusal(pod("q", user="bob")), "must be absent"),
                (self.refusal(job("q", 1, user="bob")), "must be absent"),
                (patch("deployment/bobs", {"spec": {"template": {"metadata": {"annotations": {
                    "monoq.dev/stamped-template": None}}}}}), "must be absent"),
                (patch("pod/p", {"metadata": {"annotations": {STAMP: '{"user":"bob"}'}}}),
                 "must be absent"),
                (self.refusal(pod("q", nodeName="n", annotations=record)), "only monoq"),
                (patch("pod/p", {"metadata": {"annotations": record}}, "--subresource=status"),
                 "only monoq"),
                (patch("pod/p", {"status": {"conditions": [condition]}}, "--subresource=status"),
                 "only monoq"),
                (patch("applications.monoq.dev/probe", {"status": {"queue": "root.secret"}},
                       "--subresource=status"),
                 "only monoq"),
                (self.tenant("create", "--raw", f"/api/v1/namespaces/{self.ns}/pods/p/binding",
                             "-f", "-",
                             text=json.dumps(binding)), "only monoq")]:
            self.assertIn(expected, complaint)
        self.assertEqual(self.refusal(pod("honest"), deployment("bobs", 2)), "")

    def test_kube_system_and_other_namespaces_are_left_alone(self):
        self.start_webhook()
        self.plane.kubectl("label", "--overwrite", "namespace/kube-system",
                           "monoq.dev/scheduling=enabled")
        for namespace in ("kube-system", "default"):
            made = self.plane.call("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All",
                                   pod("p", schedulerName="default-scheduler"))
            self.assertEqual(made["spec"]["schedulerName"], "default-scheduler")

    def test_a_new_certificate_is_taken_up_and_a_broken_one_is_not(self):
        def make_pair():
            self.plane.openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=x",
                               "-keyout", "own.key", "-out", "own.crt")
            return (self.plane.folder / "own.crt").read_text()
        first, port = make_pair(), free_port()
        scheduler = self.start("--admission-listen", f"127.0.0.1:{port}", "--tls-cert",
                               self.plane.folder / "own.crt",
                               "--tls-key", self.plane.folder / "own.key", tls=True)
        (self.plane.folder / "own.key").write_text("broken")
        scheduler.await_log("the old one stays")
        self.assertEqual(ssl.get_server_certificate(("127.0.0.1", port)), first)
        second = make_pair()
        scheduler.await_log("certificate reloaded", 2)
        self.assertEqual(ssl.get_server_certificate(("127.0.0.1", port)), second)

    def test_the_chart_upgrades_and_its_arguments_run(self):
        def secret():
            return self.plane.call("GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")["data"]
        before = secret()
        helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "--reuse-values")
        self.assertEqual(secret(), before)
        template = self.plane.call("GET", "/apis/apps/v1/namespaces/monoq/deployments/monoq")[
            "spec"]["template"]
        self.plane.kubectl("label", "namespace", self.ns,
                           "pod-security.kubernetes.io/enforce=restricted")
        self.plane.call("POST", f"/api/v1/namespaces/{self.ns}/pods?dryRun=All",
                        resource("v1", "Pod", "p", spec=template["spec"]))
        quota, = self.plane.items("/api/v1/namespaces/monoq/resourcequotas")
        self.assertEqual(quota["spec"]["scopeSelector"]["matchExpressions"][0]["values"],
                         [template["spec"]["priorityClassName"]])
        folder = self.plane.folder
        arguments = [a.replace("=:9443", f"=127.0.0.1:{PORT}").replace("/tls/", f"{folder}/")
                     for a in template["spec"]["containers"][0]["args"][1:]
                     if not a.startswith("--listen")]
        scheduler = self.start(*arguments, tls=True)
        scheduler.await_log("leading")
        self.assertEqual({json.loads(line)["level"]
                          for line in scheduler.log().splitlines()} - {"warning"}, {"info"})
        self.assertNotIn(self.plane.monoq_token, scheduler.log())
        old = subprocess.run(["helm", "template", SOURCE / "deploy/chart", "--kube-version=1.29.0"],
                             capture_output=True, text=True)
        self.assertIn("kubeVersion", old.stderr)


class PlainManifests(unittest.TestCase):
    def test_they_install_and_get_a_certificate(self):
        plane = ControlPlane()
        self.addCleanup(plane.close)
        plane.kubectl("apply", "-f", str(SOURCE / "deploy/monoq.yaml"))
        subprocess.run([SOURCE / "deploy/make-certificate"], check=True, capture_output=True,
                       env={**os.environ, "KUBECONFIG": str(plane.admin)})
        found = json.loads(plane.kubectl(
            "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o", "json"))
        secret = plane.call("GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")
        self.assertEqual([hook["clientConfig"]["caBundle"]
                          for each in found["items"] for hook in each["webhooks"]],
                         [secret["data"]["tls.crt"]] * 4)
