"""A stand-in for the kubelet that runs the chart's own pods, and for their Service.

Each pod becomes a process on loopback, with its arguments, certificate and readiness probe, and is
started again if it exits. Kubernetes' own controllers do the rollouts.
"""
import base64
import http.client
import ssl
import subprocess
import threading
from contextlib import suppress

from control_plane import ApiError, free_port, wait_for
from live import condition, helm
from manifests import node
from proxies import Wire
from rest import Api, samples

PODS, SECRET = "/api/v1/namespaces/monoq/pods", "/api/v1/namespaces/monoq/secrets/monoq-tls"
UNREACHABLE = ApiError, OSError, http.client.HTTPException


class Replica:
    def __init__(self, pod, programs, folder, kubeconfig):
        container, = pod["spec"]["containers"]
        self.tag = container["image"].rpartition(":")[2]
        self.probe = container["readinessProbe"]["httpGet"]["path"]
        self.api, self.webhook_port = Api(free_port(), tls=ssl._create_unverified_context()), \
            free_port()
        ports = {"--listen": self.api.port, "--admission-listen": self.webhook_port}
        self.command = [programs[self.tag]]
        for arg in container["args"]:
            flag = arg.partition("=")[0]
            self.command.append(f"{flag}=127.0.0.1:{ports[flag]}" if flag in ports
                                else arg.replace("=/tls/", f"={folder}/"))
        self.command.append(f"--kubeconfig={kubeconfig}")
        self.path = folder / f"{pod['metadata']['name']}.log"
        self.exits, self.is_stopping, self.is_paused = [], False, False
        self.start()

    def start(self):
        with open(self.path, "ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log)

    def terminate(self):
        if not self.is_stopping:
            self.is_stopping = True
            self.process.terminate()

    def get(self, target):
        """The answer's text, or None if there is none or it is an error."""
        with suppress(*UNREACHABLE):
            status, text = (0, "") if self.is_paused else self.api.send("GET", target, None, {})
            return text if status == 200 else None

    def metrics(self):
        return samples(self.get("/metrics") or "")


class Replicas(threading.Thread):
    def __init__(self, plane, programs, interval=0.2):
        """`programs` has the program of each tag of the image."""
        super().__init__(daemon=True)
        self.plane, self.programs, self.folder = plane, programs, plane.folder / "replicas"
        self.interval, self.stopping = interval, threading.Event()
        self.by_name, self.service, self.endpoints = {}, Wire(plane), []
        self.delays_stops = False  # As a preStop hook would.
        self.service.lead_to([])
        self.folder.mkdir()

    def install(self, chart, *options):
        helm(self.plane, "install", "monoq", chart, "--create-namespace", *options,
             f"--set=admission.url=https://127.0.0.1:{self.service.port}/admit")
        token = self.plane.kubectl("create", "token", "monoq", "--duration=240h").strip()
        self.kubeconfig = self.plane.kubeconfig("monoq", {"token": token})
        self.plane.create([node("system", 0, spec={"unschedulable": True})])
        self.mount_secret()
        self.start()

    def mount_secret(self):
        for name, text in self.plane.call("GET", SECRET)["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(text))

    def admit(self, pod):
        name = pod["metadata"]["name"]
        if "nodeName" not in pod["spec"]:
            self.plane.call("POST", f"{PODS}/{name}/binding",
                            {"metadata": {"name": name}, "target": {"name": "system"}})
        self.by_name[name] = Replica(pod, self.programs, self.folder, self.kubeconfig)

    def tend(self, pod):
        name = pod["metadata"]["name"]
        replica = self.by_name[name]
        if "deletionTimestamp" in pod["metadata"] and not self.delays_stops:
            replica.terminate()
        if replica.process.poll() is not None:
            if replica.is_stopping:
                return self.plane.call("DELETE", f"{PODS}/{name}", {"gracePeriodSeconds": 0})
            replica.exits.append(replica.process.returncode)
            replica.start()
        ready = str(replica.get(replica.probe) is not None)
        if condition(pod, "Ready").get("status") != ready:
            self.plane.call("PATCH", f"{PODS}/{name}/status", {"status": {
                "phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}})

    def route(self, pods):
        endpoints = [self.by_name[pod["metadata"]["name"]].webhook_port for pod in pods
                     if condition(pod, "Ready").get("status") == "True"
                     and "deletionTimestamp" not in pod["metadata"]]
        if endpoints != self.endpoints:
            self.endpoints = endpoints
            self.service.lead_to(endpoints)
            self.service.cut_all()

    def run(self):
        while not self.stopping.wait(self.interval):
            with suppress(*UNREACHABLE):
                pods = self.plane.items(f"{PODS}?labelSelector=app.kubernetes.io/name")
                for pod in pods:
                    if pod["metadata"]["name"] not in self.by_name:
                        self.admit(pod)
                    self.tend(pod)
                self.route(pods)

    def running(self):
        return [each for each in list(self.by_name.values()) if each.process.poll() is None]

    def leader(self):
        return wait_for(lambda: next((each for each in self.running()
                                      if each.metrics().get("monoq_leader")), None),
                        "a leader", 120)

    def logs(self):
        return "\n".join(f"== {each.path.name}\n{each.path.read_text()[-5000:]}"
                         for each in self.by_name.values())

    def close(self):
        """Returns the status of each exit, the last ones included."""
        self.stopping.set()
        self.join()
        self.service.close()
        for each in self.by_name.values():
            each.terminate()
        for each in self.by_name.values():
            with suppress(subprocess.TimeoutExpired):
                each.process.wait(30)
            each.process.kill()
            each.exits.append(each.process.wait())
        return [status for each in self.by_name.values() for status in each.exits]
