"""What the live tests share: one control plane, and monoq with the chart's rights alone."""
import atexit
import functools
import http.client
import itertools
import json
import os
import ssl
import subprocess
import unittest

from control_plane import ControlPlane, free_port, wait_for
from kubelet import Kubelet
from manifests import MONOQ, SOURCE, flatten, namespace
from pod_network import EGRESS_FLAG
from proxies import Gateway

SERIAL = itertools.count(1)


def install_crds(plane, *options):
    crds = subprocess.run([MONOQ, "crds", *options], check=True, capture_output=True, text=True)
    plane.kubectl("apply", "-f", "-", text=crds.stdout)
    plane.await_definitions()


def helm(plane, *args):
    homes = {f"HELM_{name}_HOME": str(plane.folder / "helm")
             for name in ("CACHE", "CONFIG", "DATA")}
    done = subprocess.run(["helm", "--kubeconfig", plane.admin, "-n", "monoq", *map(str, args)],
                          capture_output=True, text=True, env={**os.environ, **homes})
    assert done.returncode == 0, done.stderr


def install_chart(plane, *options):
    """Installs the chart with no replicas, since no kubelet would run them."""
    helm(plane, "install", "monoq", SOURCE / "deploy/chart", "--create-namespace",
         "--set=replicas=0", *options)
    plane.monoq_token = plane.kubectl("create", "token", "monoq", "--duration=4h").strip()


@functools.cache
def shared_plane():
    plane = ControlPlane(controllers=True, server_flags=[EGRESS_FLAG])
    atexit.register(plane.close)
    # These tests set up earlier runs' records and other users' pods, which the policies forbid.
    install_chart(plane, "--set=admission.enabled=false,admissionPolicy.enabled=false")
    return plane


class Scheduler:
    def __init__(self, plane, args, wrapper=(), env=None, tls=False):
        self.tls = tls
        self.port, self.path = free_port(), plane.folder / f"monoq-{next(SERIAL)}.log"
        with open(self.path, "wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, MONOQ, "run", "--listen", f"127.0.0.1:{self.port}", *map(str, args)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)

    def log(self):
        return self.path.read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        if self.tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=10,
                                                     context=ssl._create_unverified_context())
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def await_log(self, text, times=1):
        wait_for(lambda: self.log().count(text) >= times, f"{text!r} in {self.path}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Every test ends by checking that SIGTERM gives a clean exit."""
        if self.process.returncode is None:
            self.process.terminate()
            try:
                assert self.process.wait(30) == 0, self.log()
            finally:
                self.kill()


class Live(unittest.TestCase):
    find_plane = staticmethod(shared_plane)

    def setUp(self):
        self.plane, self.ns = self.find_plane(), f"test-{next(SERIAL)}"
        self.plane.create([namespace(self.ns)])
        self.addCleanup(self.sweep)

    def sweep(self):
        for path in (f"/apis/apps/v1/namespaces/{self.ns}/deployments",
                     f"/apis/apps/v1/namespaces/{self.ns}/replicasets",
                     f"/apis/apps/v1/namespaces/{self.ns}/statefulsets",
                     f"/apis/batch/v1/namespaces/{self.ns}/jobs",
                     f"/api/v1/namespaces/{self.ns}/pods", "/api/v1/nodes",
                     "/api/v1/namespaces/monoq/configmaps"):
            self.plane.request("DELETE", path, {"gracePeriodSeconds": 0,
                                                "propagationPolicy": "Background"})

    def start(self, *args, kubeconfig=None, ready=True, **options):
        if kubeconfig is None:
            kubeconfig = self.plane.kubeconfig("monoq", {"token": self.plane.monoq_token})
        scheduler = Scheduler(self.plane, [*(["--kubeconfig", kubeconfig] if kubeconfig else []),
                                           *args], **options)
        self.addCleanup(scheduler.stop)
        if ready:
            wait_for(scheduler.is_ready, "monoq to be ready")
        return scheduler

    def kubeconfig_for(self, gateway):
        return self.plane.kubeconfig(self.ns, {"token": self.plane.monoq_token},
                                     {"certificate-authority": self.plane.authority.name,
                                      "server": f"https://127.0.0.1:{gateway.port}"})

    def start_behind(self, gateway, **options):
        return self.start(**options, kubeconfig=self.kubeconfig_for(gateway))

    def open_gateway(self):
        gateway = Gateway(self.plane)
        self.addCleanup(gateway.close)
        return gateway

    def define(self, *definitions):
        """Installs CustomResourceDefinitions for this test."""
        self.addCleanup(self.undefine, *definitions)
        self.plane.create(definitions)
        self.plane.await_definitions()

    def undefine(self, *definitions):
        self.plane.kubectl("delete", "--ignore-not-found", "crd",
                           *(each["metadata"]["name"] for each in definitions))

    def start_kubelet(self):
        kubelet = Kubelet(self.plane, self.ns)
        kubelet.start()
        self.addCleanup(kubelet.stop)

    def kubectl(self, *args, **options):
        return self.plane.kubectl("-n", self.ns, *map(str, args), **options)

    def apply(self, *objects):
        """Applies each object to the namespace that it names, else to the test's."""
        items = flatten(objects)
        for item in items:
            item["metadata"].setdefault("namespace", self.ns)
        self.plane.kubectl("apply", "-f", "-", text=json.dumps(
            {"apiVersion": "v1", "kind": "List", "items": items}))

    def pods(self, prefix=""):
        return [pod for pod in self.plane.items(f"/api/v1/namespaces/{self.ns}/pods")
                if pod["metadata"]["name"].startswith(prefix)]

    def stopping(self):
        return [p["metadata"]["name"] for p in self.pods() if "deletionTimestamp" in p["metadata"]]

    def events(self, reason, ns=None):
        return self.plane.items(
            f"/api/v1/namespaces/{ns or self.ns}/events?fieldSelector=reason%3D{reason}")

    def await_value(self, read, wanted):
        try:
            wait_for(lambda: read() == wanted, "")
        except AssertionError:
            self.assertEqual(read(), wanted)

    def await_fates(self, prefix, *fates):
        self.await_value(lambda: sorted(map(fate, self.pods(prefix))), sorted(fates))

    def await_nodes(self, prefix, *nodes):
        self.await_value(lambda: sorted(p["spec"].get("nodeName", "") for p in self.pods(prefix)),
                         sorted(nodes))


def condition(pod, kind):
    return next((c for c in pod["status"].get("conditions", []) if c["type"] == kind), {})


def fate(pod):
    """A bound pod's queue, or a waiting one's reason."""
    if "nodeName" in pod["spec"]:
        return pod["metadata"].get("annotations", {}).get("monoq.dev/assigned-queue", "unrecorded")
    return condition(pod, "PodScheduled").get("reason", "untold")
