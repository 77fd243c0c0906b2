"""`monoq doctor` on a real API server, where its cures are run as it prints them."""
import base64
import json
import os
import shutil
import subprocess
import unittest

from control_plane import ControlPlane, free_port
from kueue_manifests import cluster_queue, group, kueue
from live import install_chart, install_crds
from manifests import MONOQ, SOURCE, config_map, flatten, namespace, node
from takeover_manifests import kueue_job, kueue_pod


class Doctor(unittest.TestCase):
    def setUp(self):
        self.plane = ControlPlane(controllers=False)
        self.addCleanup(self.plane.close)
        self.admin = self.plane.folder / "doctor's.kubeconfig"
        shutil.copy(self.plane.admin, self.admin)
        self.admin.chmod(0o600)

    def examine(self, *wanted):
        done = subprocess.run([MONOQ, "doctor", "-ojson", "--kubeconfig", self.admin],
                              capture_output=True, text=True, timeout=60)
        errors = {"{check} {name}".format(**each): each
                  for each in json.loads(done.stdout)["findings"] if each["severity"] == "error"}
        self.login_warnings = [each["kind"] for each in json.loads(done.stdout)["findings"]
                               if (each["check"], each["severity"]) == ("login", "warning")]
        self.definition_warnings = [
            each for each in json.loads(done.stdout)["findings"]
            if (each["check"], each["severity"]) == ("definition", "warning")]
        self.assertEqual((sorted(errors), done.returncode), (sorted(wanted), int(bool(wanted))),
                         done.stdout)
        return errors

    def cure(self, *findings):
        for each in findings:
            done = subprocess.run(
                ["bash", "-c", f'monoq() {{ "{MONOQ}" "$@"; }}; {each["cure"]}'], cwd=SOURCE,
                capture_output=True, text=True, timeout=60,
                env={"PATH": os.environ["PATH"], "HOME": str(self.plane.folder)})
            self.assertEqual(done.returncode, 0, each["cure"] + done.stderr)

    def apply(self, *objects):
        self.plane.kubectl("apply", "-n", "team", "-f-", text=json.dumps(
            {"apiVersion": "v1", "kind": "List", "items": flatten(objects)}))

    def remove(self, name, path):
        self.plane.kubectl("patch", name, "--type=json", "-p",
                           json.dumps([{"op": "remove", "path": path}]))

    def expire_certificate(self):
        """Signs the chart's key again, with an end that is a day ago."""
        path = "/api/v1/namespaces/monoq/secrets/monoq-tls"
        data = self.plane.call("GET", path)["data"]
        key, old = self.plane.folder / "monoq.key", self.plane.folder / "monoq.crt"
        key.write_bytes(base64.b64decode(data["tls.key"]))
        old.write_bytes(base64.b64decode(data["tls.crt"]))
        expired = subprocess.run(["openssl", "x509", "-in", old, "-signkey", key, "-days", "-1"],
                                 check=True, capture_output=True).stdout
        self.plane.call("PATCH", path, {"data": {"tls.crt": base64.b64encode(expired).decode()}})

    def check_what_goes_stale(self):
        self.expire_certificate()
        self.remove("mutatingwebhookconfiguration/monoq", "/webhooks/1/rules/0")
        self.plane.call("PATCH", "/api/v1/namespaces/monoq/configmaps/monoq-configs",
                        {"data": {"queues.yaml": "partitions: 5"}})
        self.remove("clusterrole/monoq-caller", "/rules/1/resourceNames")
        self.remove("validatingadmissionpolicy/monoq-logins", "/spec/validations/2")
        self.plane.kubectl("delete", "validatingadmissionpolicybinding/monoq-proxy",
                           "rolebinding/monoq-caller")
        found = self.examine("certificate monoq-tls", "webhook monoq", "login monoq-caller",
                             "login monoq-logins", "login monoq-proxy",
                             "configuration monoq-configs")
        self.assertIn("differs in spec.validations", found["login monoq-logins"]["message"])
        self.assertRegex(found["login monoq-proxy"]["message"], "missing, .* more than logins")
        self.assertEqual(self.login_warnings, ["RoleBinding"])
        self.assertIn("has expired", found["certificate monoq-tls"]["message"])
        self.assertIn("jobs.monoq.dev lacks some", found["webhook monoq"]["message"])
        self.assertRegex(found["configuration monoq-configs"]["message"], "queues.yaml.*partitions")
        self.assertIn("edit configmaps/monoq-configs", found["configuration monoq-configs"]["cure"])
        self.remove("configmap/monoq-configs", "/data/queues.yaml")
        self.cure(found["login monoq-caller"], found["certificate monoq-tls"])
        self.examine()
        self.assertEqual(self.login_warnings, [])
        self.assertEqual(found["login monoq-caller"]["cure"], found["webhook monoq"]["cure"])

    def test_its_cures_work(self):
        plane = self.plane
        install_crds(plane, "--kueue")
        self.apply(namespace("team"), node("n"), kueue("ResourceFlavor", "any"),
                   cluster_queue("q", group(any=2)), kueue_pod("gated"), kueue_job("queued", 2))
        before = plane.kubectl("get", "-n", "team", "pods,jobs,clusterqueues,events", "-oyaml")
        stranded = ("stranded gated", "stranded queued")
        self.examine(*stranded)
        self.assertEqual(
            plane.kubectl("get", "-n", "team", "pods,jobs,clusterqueues,events", "-oyaml"), before)

        plane.kubectl("delete", "crd", "applications.monoq.dev")
        install_chart(plane, f"--set=admission.url=https://127.0.0.1:{free_port()}/admit")
        plane.create([config_map("replace_kueue = true;", ns="monoq")])
        plane.kubectl("delete", "validatingwebhookconfiguration/monoq", "rolebinding/monoq")
        self.remove("mutatingwebhookconfiguration/monoq", "/webhooks/0/clientConfig/caBundle")
        self.remove("crd/applications.monoq.dev",
                    "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/taskGroups")
        plane.kubectl("delete", "crd", "admissionchecks.kueue.x-k8s.io")
        found = self.examine(*stranded, "webhook monoq", "rights monoq", "certificate monoq-tls",
                             "definition applications.monoq.dev")
        outdated, = self.definition_warnings
        self.assertEqual(outdated["name"], "admissionchecks.kueue.x-k8s.io")
        self.cure(outdated)
        self.assertIn("create leases", found["rights monoq"]["message"])
        self.assertIn("taskGroups", found["definition applications.monoq.dev"]["message"])
        self.assertIn(found["webhook monoq"]["cure"], found["certificate monoq-tls"]["cure"])
        self.cure(*(found[key] for key in ("stranded gated", "certificate monoq-tls",
                                           "definition applications.monoq.dev")))
        self.examine()
        self.assertEqual(self.definition_warnings, [])
        self.check_what_goes_stale()

        # What an account may not list is said.
        plane.kubectl("delete", "clusterrolebinding/monoq")
        plane.kubectl("--kubeconfig", self.admin, "config", "set-credentials", "limited",
                      "--token", plane.monoq_token)
        plane.kubectl("--kubeconfig", self.admin, "config", "set-context", "--current",
                      "--user=limited")
        done = subprocess.run([MONOQ, "doctor", "--kubeconfig", self.admin], capture_output=True,
                              text=True, timeout=60)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, "error: List pods: it could not be read.* forbidden")
        self.assertIn("were not examined", done.stderr)
