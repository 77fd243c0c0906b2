"""A surge under the real HorizontalPodAutoscaler controller, which looks only every 15 s.

Usage: MONOQ=build/monoq PYTHONPATH=tests tests/live/real_pod_autoscaler.py
"""
import http.server
import json
import ssl
import time
import unittest

from live import condition
from manifests import resource
from proxies import in_background
from surging import Surging

METRICS, SYNC_S = "metrics.k8s.io/v1beta1", 17


class Metrics(http.server.BaseHTTPRequestHandler):
    """Shares the server's `millicores` among the pods that are Ready."""

    def log_message(self, *args):
        pass

    def do_GET(self):
        answer = {"kind": "APIResourceList", "groupVersion": METRICS, "resources": [
            {"name": "pods", "namespaced": True, "kind": "PodMetrics", "verbs": ["list"]}]}
        if "/pods" in self.path:
            ready = [pod for pod in self.server.pods() if condition(pod, "Ready")]
            self.server.seen.append((len(ready), len(self.server.pods())))
            answer = {"apiVersion": METRICS, "kind": "PodMetricsList", "items": [
                {"metadata": {"name": pod["metadata"]["name"]}, "window": "1s",
                 "timestamp": time.strftime("%FT%TZ", time.gmtime()), "containers": [
                     {"name": "main",
                      "usage": {"cpu": f"{self.server.millicores // len(ready)}m"}}]}
                for pod in ready]}
        self.send_response(200 if METRICS in self.path else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


class PodAutoscaler(Surging):
    def serve_metrics(self, millicores):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Metrics)
        server.pods, server.millicores, server.seen = self.pods, millicores, []
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.plane.authority, self.plane.folder / "apiserver.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        in_background(server.serve_forever)
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.apply(resource("v1", "Service", "metrics",
                            spec={"type": "ExternalName", "externalName": "localhost"}))
        self.plane.create([resource(
            "apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io", spec={
                "group": "metrics.k8s.io", "version": "v1beta1", "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100, "versionPriority": 100, "service": {
                    "namespace": self.ns, "name": "metrics", "port": server.server_address[1]}})])
        return server

    def test_it_keeps_its_count_through_a_surge_and_still_follows_the_load(self):
        def scaled():
            return [event["message"] for event in self.events("SuccessfulRescale")]

        def await_look(ready, existing):
            self.await_value(lambda: (ready, existing) in metrics.seen, True)
            time.sleep(2)
            self.assertEqual(scaled(), [])
        fewest = self.on_demand(2)
        metrics = self.serve_metrics(950)
        self.kubectl("patch", "deployment/web", "-p",
                     json.dumps({"spec": {"minReadySeconds": SYNC_S}}))
        self.apply(resource("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec={
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 9, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}},
            "metrics": [{"type": "Resource", "resource": {
                "name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}]}))
        await_look(2, 2)
        self.kubelet.is_stuck = lambda pod: True
        self.add_spot()
        self.restart()
        await_look(2, 3)
        self.kubelet.is_stuck = lambda pod: False
        await_look(3, 3)
        self.run_until(lambda: self.places("web"), ["spot"] * 2)
        self.assertEqual((fewest(), scaled()), (2, []))
        metrics.millicores = 1900
        self.await_value(lambda: len(self.pods()), 4)


if __name__ == "__main__":
    unittest.main()
