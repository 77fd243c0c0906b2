"""The chart with its webhooks and policies, on a control plane of its own, and two tenants."""
import atexit
import base64
import functools
import json
import ssl
import subprocess

from control_plane import ControlPlane, free_port, wait_for
from live import Live, install_chart
from manifests import application, flatten, pod
from rest import Api

STAMP = "yunikorn.apache.org/user.info"
PORT = free_port()
CONF = """queues = ({ name = "default"; }, { name = "xyz"; },
                    { name = "secret"; submit = { users = ["bob"]; }; },
                    { name = "small"; max = "cpu=4"; },
                    { name = "org"; max = "cpu=4"; queues = ({ name = "a"; }, { name = "b"; }); },
                    { name = "each"; limits = ({ users = ["*"]; max = "cpu=4"; }); },
                    { name = "one"; max_applications = 1; });"""


def guard(plane):
    (plane.folder / "monoq.conf").write_text(CONF)
    install_chart(plane, "--set", f"admission.url=https://127.0.0.1:{PORT}/admit",
                  "--set=jobKinds[0].group=example.com,jobKinds[0].plural=renders",
                  "--set-file", f"config={plane.folder / 'monoq.conf'}")
    for name, text in plane.call("GET",
                                 "/api/v1/namespaces/monoq/secrets/monoq-tls")["data"].items():
        (plane.folder / name).write_bytes(base64.b64decode(text))
    plane.kubectl("create", "clusterrole", "powerful", "--verb=*", "--resource=pods/status,"
                  "pods/binding,pods/resize,applications.monoq.dev/status")


@functools.cache
def guarded_plane():
    plane = ControlPlane(controllers=True)
    atexit.register(plane.close)
    guard(plane)
    return plane


def api_of(scheduler):
    return Api(scheduler.port, tls=ssl._create_unverified_context())


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": flatten(objects)})


class Guarded(Live):
    find_plane = staticmethod(guarded_plane)

    def setUp(self):
        super().setUp()
        self.plane.kubectl("label", "namespace", self.ns, "monoq.dev/scheduling=enabled")
        for role in ("edit", "powerful"):
            self.kubectl("create", "rolebinding", role, f"--clusterrole={role}", "--user=alice",
                         "--user=bob")
        wait_for(lambda: not self.refusal(application("probe")), "the tenant's role")
        wait_for(lambda: self.tenant("create", "--dry-run=server", "-f", "-",
                                     text=json.dumps(pod("probe", user="bob"))), "the policies")

    def sweep(self):
        self.kubectl("delete", "cronjobs,deployments,statefulsets,jobs,pods", "--all", "--force")
        self.plane.request("DELETE", "/api/v1/nodes")

    def configure(self, conf):
        """Replaces CONF for this test, and leaves no draining queues to later tests."""
        path = "/api/v1/namespaces/monoq/configmaps"
        self.plane.request("PATCH", f"{path}/monoq-configs", {"data": {"monoq.conf": conf}})
        self.addCleanup(self.plane.request, "DELETE",
                        f"{path}?fieldSelector=metadata.name!%3Dmonoq-configs")
        self.addCleanup(self.plane.request, "PATCH", f"{path}/monoq-configs",
                        {"data": {"monoq.conf": CONF}})

    def start_webhook(self, port=PORT, elect=True, **options):
        folder = self.plane.folder
        return self.start("--admission-listen", f"127.0.0.1:{port}", "--tls-cert",
                          folder / "tls.crt", "--tls-key", folder / "tls.key",
                          *["--leader-elect"] * elect, tls=True, **options)

    def start_alone(self):
        """Starts monoq with no Lease, so that a successor need not wait after a crash."""
        return self.start_webhook(elect=False)

    def start_leader(self, port=PORT):
        scheduler = self.start_webhook(port)
        scheduler.await_log("leading")
        return scheduler

    def run_as(self, *args, text=None, user="alice"):
        return subprocess.run(
            ["kubectl", "--kubeconfig", self.plane.admin, f"--as={user}", "-n", self.ns,
             f"--cache-dir={self.plane.folder}/cache", *map(str, args)],
            input=text, capture_output=True, text=True)

    def tenant(self, *args, **options):
        """Runs kubectl as a tenant. Returns its error, or nothing if it worked."""
        done = self.run_as(*args, **options)
        return done.stderr if done.returncode else ""

    def refusal(self, *objects, **options):
        return self.tenant("apply", "-f", "-", text=as_list(objects), **options)

    def warnings(self, *objects):
        done = self.run_as("apply", "-f", "-", text=as_list(objects))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def users(self, prefix):
        return [json.loads(p["metadata"]["annotations"]["monoq.dev/assignment"])["user"]
                for p in self.pods(prefix) if "nodeName" in p["spec"]
                and "deletionTimestamp" not in p["metadata"]]
