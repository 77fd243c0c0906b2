"""What the live checks of surges share: a slow kubelet, crashes, and a count of endpoints."""
import json
import threading
import time

from control_plane import wait_for
from history import History
from kubelet import Kubelet
from live import Live, condition
from manifests import deployment, node, prefers, resource

DETACHED = "monoq.dev/detached"
# A pod autoscaler ignores the load of a pod that has only just started.
LONG_AGO = "2020-01-01T00:00:00Z"


class SlowKubelet(Kubelet):
    """Gives pods addresses, and makes each Ready a moment after it starts, unless `is_stuck`."""

    def __init__(self, plane, namespace):
        super().__init__(plane, namespace)
        self.started, self.is_stuck = {}, lambda pod: False

    def tend(self, pod):
        name = pod["metadata"]["name"]
        since = self.started.setdefault(name, time.monotonic())
        if "deletionTimestamp" in pod["metadata"]:
            super().tend(pod)
        elif pod["status"]["phase"] == "Pending" and time.monotonic() > since + 0.2 and \
                not self.is_stuck(pod):
            self.plane.call("PATCH", f"{self.pods}/{name}/status", {"status": {
                "phase": "Running", "podIP": f"10.0.0.{list(self.started).index(name) + 1}",
                "startTime": LONG_AGO,
                "conditions": [
                    {"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}]}})


def step_of(exchange):
    """Names a write by what it means, so that one that is only repeated is no new step."""
    body = json.loads(exchange.body or "{}")
    if "configmaps" in exchange.route:
        record = json.loads(body.get("data", {}).get("record.json") or "{}")
        return record.get("moves") and ("record", "")
    if "labels" in body.get("metadata", {}) and exchange.command == "PATCH":
        return "detach" if body["metadata"]["annotations"][DETACHED] else "return", exchange.route
    if exchange.resource in ("binding", "eviction") or \
            "nominatedNodeName" in body.get("status", {}):
        return exchange.resource, exchange.route
    return None


class Surging(Live):
    def setUp(self):
        super().setUp()
        self.kubelet = SlowKubelet(self.plane, self.ns)
        self.kubelet.start()
        self.addCleanup(self.kubelet.stop)
        self.gateway, self.lock, self.steps = None, threading.Lock(), []
        self.scheduler, self.config = None, self.plane.folder / "moves.conf"
        self.changes = History(self.plane, [f"/api/v1/namespaces/{self.ns}/pods"])
        self.addCleanup(self.changes.close)

    def restart(self):
        if self.scheduler and self.scheduler.process.poll() is None:
            return
        self.assertIn(self.scheduler and self.scheduler.process.returncode, (None, -9))
        self.scheduler = self.start("--config", self.config, ready=False,
                                    kubeconfig=self.gateway and self.kubeconfig_for(self.gateway))

    def crash_from_now_on(self):
        self.scheduler.kill()
        self.gateway = self.open_gateway()
        self.gateway.rule = self.kill_after_each_step

    def kill_after_each_step(self, exchange):
        step = exchange.verb == "write" and step_of(exchange)
        if not step:
            return exchange.forward()

        def is_fatal(status, _):
            if status >= 300 or step in self.steps:
                return False
            self.steps.append(step)
            return True
        scheduler = self.scheduler
        with self.lock:
            exchange.forward_and_kill(scheduler, is_fatal)

    def run_until(self, read, wanted):
        def probe():
            with self.lock:
                self.restart()
            return read()
        self.await_value(probe, wanted)
        # One that has only just been started would die of the SIGTERM that ends the test.
        self.scheduler.await_log("configuration loaded")

    def places(self, app):
        """A pod that is stopping, not running or detached spoils the list."""
        return sorted(
            p["spec"]["nodeName"] if p["status"]["phase"] == "Running" and
            "deletionTimestamp" not in p["metadata"] and
            DETACHED not in p["metadata"]["annotations"] and
            p["metadata"]["ownerReferences"][0]["controller"] else "?" for p in self.pods(app))

    def serve(self, app, replicas):
        """Makes a Service, and returns a function that gives its fewest ready endpoints since."""
        self.apply(resource("v1", "Service", app,
                            spec={"selector": {"app": app}, "ports": [{"port": 80}]}))
        history = History(self.plane, [
            f"/apis/discovery.k8s.io/v1/namespaces/{self.ns}/endpointslices"])
        self.addCleanup(history.close)

        def counts():
            slices = {}
            for change in history.in_order():
                endpoints = change["type"] != "DELETED" and change["object"]["endpoints"] or []
                slices[change["object"]["metadata"]["name"]] = sum(
                    each["conditions"]["ready"] for each in endpoints)
                yield sum(slices.values())
        wait_for(lambda: replicas in counts(), "the endpoints")
        first = list(counts()).index(replicas)

        def fewest():
            self.await_value(lambda: list(counts())[-1], len(self.pods(app)))
            return min(list(counts())[first:])
        return fewest

    def evictions(self):
        return len({change["object"]["metadata"]["name"] for change in self.changes.in_order()
                    if condition(change["object"], "DisruptionTarget")})

    def on_demand(self, replicas, *more, patience="5m"):
        self.config.write_text('rebalance = { return_to_preferred = true; min_age = "0s";'
                               f' patience = "{patience}"; }};')
        self.apply(node("od", 8), *more,
                   deployment("web", replicas, affinity=prefers("pool", spot=9)))
        self.run_until(lambda: self.places("web"), ["od"] * replicas)
        return self.serve("web", replicas)

    def add_spot(self):
        """A new process looks for moves at once, and an old one only every 10 s."""
        self.scheduler.kill()
        self.apply(node("spot", 8, {"pool": "spot"}))

    def stop_half_way(self, replicas, **options):
        """Returns once the replacement has started, which never turns Ready."""
        fewest = self.on_demand(replicas, **options)
        self.kubelet.is_stuck = lambda pod: len(self.kubelet.started) == replicas + 1
        self.add_spot()
        self.run_until(lambda: len(self.kubelet.started), replicas + 1)
        return fewest
