"""A real control plane on loopback: etcd, kube-apiserver and, if asked, the controllers.

No kubelet runs, so nodes are only objects. The programs are taken from PATH.
"""
import base64
import http.client
import json
import os
import random
import secrets
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Callable, Iterable, Optional

Json = dict[str, Any]
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# These are below the kernel's ephemeral ports, so no client takes one before its server starts.
UNUSED_PORTS = iter(random.sample(range(20000, 32768), 12768))


class ApiError(Exception):
    pass


def free_port() -> int:
    for port in UNUSED_PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is left")


def wait_for(probe: Callable[[], Any], what: str, seconds: float = 60) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return found


def collection(item: Json) -> str:
    kind, api = item["kind"].lower(), item["apiVersion"]
    plural = kind + "es" if kind.endswith("s") else kind[:-1] + "ies" if kind.endswith("y") \
        else kind + "s"
    namespace = item["metadata"].get("namespace")
    scope = f"namespaces/{namespace}/" if namespace else ""
    return f"/{'apis' if '/' in api else 'api'}/{api}/{scope}{plural}"


class ControlPlane:
    def __init__(self, controllers: bool = False, server_flags: Iterable[str] = ()) -> None:
        self.server_flags = tuple(server_flags)
        # etcd syncs every write, so it lives in memory where it can.
        self.scratch = tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
        self.folder = Path(self.scratch.name)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.server = f"https://127.0.0.1:{self.port}"
        self.authority = self.folder / "apiserver.crt"
        self.etcd_port, self.peer_port = free_port(), free_port()
        self.etcd = f"http://127.0.0.1:{self.etcd_port}"
        self.local = threading.local()
        try:
            self.boot(controllers)
        except BaseException:
            self.close()
            raise

    def boot(self, controllers: bool) -> None:
        (self.folder / "tokens.csv").write_text(
            f"{self.token},admin,admin,system:masters\n"
            f"{self.token}c,system:kube-controller-manager,controllers,system:masters\n")
        self.openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=clients",
                     "-keyout", "clients.key", "-out", "clients.crt")
        self.start_etcd()
        self.start_api_server()
        self.admin = self.kubeconfig("admin", {"token": self.token})
        if controllers:
            self.restart_controllers()

    def restart_controllers(self) -> None:
        if "kube-controller-manager" in self.processes:
            self.stop("kube-controller-manager")
        kubeconfig = self.kubeconfig("controllers", {"token": self.token + "c"})
        # The node lifecycle controller would evict every pod from nodes with no heartbeat.
        self.start("kube-controller-manager", f"--kubeconfig={kubeconfig}", "--secure-port=0",
                   "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000",
                   "--pvclaimbinder-sync-period=2s", "--controllers=*,-node-lifecycle-controller")

    def start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{self.peer_port}"
        self.start("etcd", "--data-dir=etcd-data", f"--listen-client-urls={self.etcd}",
                   f"--advertise-client-urls={self.etcd}", f"--listen-peer-urls={peer}",
                   f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")

    def etcd_call(self, verb: str, **fields: str) -> Json:
        body = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.etcd_port, timeout=60)) as etcd:
            etcd.request("POST", f"/v3/kv/{verb}", json.dumps(body))
            if (response := etcd.getresponse()).status != 200:
                raise ApiError(f"etcd {verb}: {response.read()!r}")
            answer: Json = json.load(response)
            return answer

    def etcd_read(self, key: str) -> bytes:
        return base64.b64decode(self.etcd_call("range", key=key)["kvs"][0]["value"])

    def start_api_server(self) -> None:
        self.start(
            "kube-apiserver", f"--etcd-servers={self.etcd}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", "--cert-dir=.", "--token-auth-file=tokens.csv",
            "--client-ca-file=clients.crt", "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16", "--service-account-key-file=clients.key",
            "--service-account-signing-key-file=clients.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self.server_flags)
        wait_for(self.is_ready, "the API server", 120)

    def is_ready(self) -> bool:
        try:
            return self.request("GET", "/readyz") == b"ok" and bool(
                self.call("GET", "/api/v1/namespaces/default"))
        except (OSError, ApiError, http.client.HTTPException):
            return False

    def openssl(self, *args: str) -> None:
        subprocess.run(["openssl", *args], cwd=self.folder, check=True, capture_output=True)

    def start(self, program: str, *args: str) -> subprocess.Popen[bytes]:
        with open(self.folder / f"{Path(program).name}.log", "ab") as log:
            self.processes[program] = subprocess.Popen(
                [program, *args], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self.processes[program]

    def start_kube_scheduler(self, profile: Json, **settings: Any) -> subprocess.Popen[bytes]:
        (self.folder / "scheduler.json").write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.admin), "qps": 10000, "burst": 10000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": "monoq", **profile}], **settings}))
        return self.start("kube-scheduler", "--config=scheduler.json", "--secure-port=0")

    def stop(self, program: str) -> None:
        process = self.processes.pop(program)
        process.kill()
        process.wait()

    def close(self) -> None:
        for program in list(self.processes):
            self.stop(program)
        self.scratch.cleanup()

    def kubeconfig(self, name: str, user: Json, cluster: Optional[Json] = None) -> Path:
        path = self.folder / f"{name}.kubeconfig"
        cluster = cluster or {"certificate-authority": self.authority.name}
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.server, **cluster}}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "test", "context": {
                "cluster": "test", "user": name, "namespace": "monoq"}}]}))
        return path

    def trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.authority)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def connect(self, context: Optional[ssl.SSLContext] = None) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context or self.trust(),
                                           timeout=120)

    def request(self, method: str, path: str, body: Optional[Json] = None) -> bytes:
        patch = "merge-patch" if path.startswith("/apis") else "strategic-merge-patch"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type":
                   f"application/{patch}+json" if method == "PATCH" else "application/json"}
        for last_try in (False, True):
            try:
                if not getattr(self.local, "connection", None):
                    self.local.connection = self.connect()
                self.local.connection.request(method, path, body and json.dumps(body), headers)
                response = self.local.connection.getresponse()
                data: bytes = response.read()
                break
            except (OSError, http.client.HTTPException):
                # The server closes idle connections.
                self.local.connection = None
                if last_try:
                    raise
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {data[:500]!r}")
        return data

    def call(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        answer: Json = json.loads(self.request(method, path, body))
        return answer

    def create(self, items: Iterable[Json], at_once: int = 1) -> None:
        def post(item: Json) -> None:
            self.request("POST", collection(item), item)
        if at_once == 1:
            list(map(post, items))
        else:
            with ThreadPoolExecutor(at_once) as pool:
                list(pool.map(post, items))

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def await_definitions(self) -> None:
        """`kubectl wait` fails on a definition that has no conditions yet."""
        wait_for(lambda: all(
            any((each["type"], each["status"]) == ("Established", "True")
                for each in definition["status"].get("conditions") or [])
            for definition in self.items(DEFINITIONS)),
            "the definitions")

    def kubectl(self, *args: str, text: Optional[str] = None) -> str:
        done = subprocess.run(
            ["kubectl", f"--kubeconfig={self.admin}", f"--cache-dir={self.folder}/cache", *args],
            input=text, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise ApiError(done.stderr)
        return done.stdout
