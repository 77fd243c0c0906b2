"""`helm test`, and `helm upgrade` against a definition that an earlier release left."""
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from control_plane import wait_for
from live import Live, fate, helm, install_crds
from manifests import MONOQ, SOURCE, application, node, resource

DEFINITION = "crd/applications.monoq.dev"
STATUS = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"
RBAC = "rbac.authorization.k8s.io"
PODS = "/api/v1/namespaces/monoq/pods"


class Chart(Live):
    def upgrade(self):
        helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "--reuse-values",
             "--dry-run=server")

    def edit_definition(self, **operation):
        self.kubectl("patch", DEFINITION, "--type=json", "-p", json.dumps([operation]))

    def test_an_upgrade_refuses_a_stale_definition_and_names_the_cure(self):
        self.addCleanup(install_crds, self.plane)
        self.apply(application("kept", "root.a"))
        self.addCleanup(self.kubectl, "delete", "applications.monoq.dev/kept")
        self.edit_definition(op="remove", path=STATUS + "/expectedStartTime")
        with self.assertRaisesRegex(AssertionError, r"differs in \S+\.expectedStartTime") as caught:
            self.upgrade()
        program, *cure = str(caught.exception).strip().splitlines()[-1].split()
        subprocess.run([program, "--kubeconfig", self.plane.admin, *cure], cwd=SOURCE, check=True,
                       capture_output=True)
        # A later release's definition does not stop a return to this one.
        self.edit_definition(op="add", path=STATUS + "/later", value={"type": "string"})
        self.upgrade()
        self.assertIn("root.a", self.kubectl("get", "applications.monoq.dev/kept", "-oyaml"))

    def test_no_right_to_log_in_is_granted_by_one_who_may_not_create_its_policies(self):
        def upgrade(*options):
            helm(self.plane, "upgrade", "monoq", SOURCE / "deploy/chart", "--reuse-values",
                 *options)

        def granted():
            return "monoq-caller" in self.kubectl("get", "clusterrolebindings")

        but_create = ["get", "list", "watch", "delete"]
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": but_create},
                 {"apiGroups": ["", "apps", "policy", RBAC], "resources": ["*"], "verbs": ["*"]}]
        self.apply(resource(f"{RBAC}/v1", "ClusterRole", "installer", rules=rules))
        self.kubectl("create", "clusterrolebinding", "installer", "--clusterrole=installer",
                     "--user=installer")
        self.addCleanup(self.kubectl, "delete", "clusterrole,clusterrolebinding", "installer")
        upgrade("--set=login.enabled=false")
        with self.assertRaisesRegex(AssertionError, "validatingadmissionpolicies"):
            upgrade("--set=login.enabled=true", "--kube-as-user=installer")
        was_granted = granted()
        upgrade("--set=login.enabled=true")
        self.assertEqual((was_granted, granted()), (False, True))
        self.assertNotIn("install-check", self.kubectl("get", "validatingadmissionpolicies"))

    def test_helm_test_passes_once_monoq_has_placed_its_pod(self):
        self.plane.kubectl("label", "namespace", "monoq",
                           "pod-security.kubernetes.io/enforce=restricted")
        self.addCleanup(self.plane.kubectl, "label", "namespace", "monoq",
                        "pod-security.kubernetes.io/enforce-")
        self.apply(node("n"))
        with ThreadPoolExecutor() as pool:
            test = pool.submit(helm, self.plane, "test", "monoq", "--timeout=1m")
            pod, = wait_for(lambda: self.plane.items(PODS), "the test's pod")
            self.assertNotIn("app.kubernetes.io/name", pod["metadata"].get("labels", {}))
            self.start()
            self.await_value(lambda: list(map(fate, self.plane.items(PODS))), ["root.monoq"])
            self.assertFalse(test.done())
            # This is the kubelet's part.
            subprocess.run([MONOQ, *pod["spec"]["containers"][0]["args"]], check=True,
                           capture_output=True)
            self.plane.call("PATCH", f"{PODS}/monoq-test/status",
                            {"status": {"phase": "Succeeded"}})
            test.result()
        self.assertEqual(self.plane.items(PODS), [])
