"""monoq's feasible nodes equal kube-scheduler's, which tells them to an extender.

SEEDS=FIRST:END tries other clusters.
"""
import http.server
import json
import os
import subprocess
import threading
import unittest

from control_plane import ControlPlane, wait_for
from live import fate
from manifests import MONOQ
from worlds import World

PROBES = 80


class Extender(http.server.BaseHTTPRequestHandler):
    """Notes the nodes that passed every filter, and turns them all down."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.feasible[asked["Pod"]["metadata"]["name"]] = sorted(asked["NodeNames"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"NodeNames": []}')

    def log_message(self, *args):
        pass


class Differential(unittest.TestCase):
    def setUp(self):
        self.plane = ControlPlane()
        self.addCleanup(self.plane.close)
        self.extender = http.server.HTTPServer(("127.0.0.1", 0), Extender)
        threading.Thread(target=self.extender.serve_forever, daemon=True).start()
        self.addCleanup(self.extender.server_close)
        self.addCleanup(self.extender.shutdown)

    def ask_kube_scheduler(self, world, objects, probes):
        self.plane.create(objects + probes)
        for each in (o["metadata"]["name"] for o in objects if o["kind"] == "PersistentVolume"):
            self.plane.call("PATCH", f"/api/v1/persistentvolumes/{each}/status",
                            {"status": {"phase": "Available"}})
        self.extender.feasible = {}
        self.plane.start_kube_scheduler(
            {"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}},
            percentageOfNodesToScore=100, extenders=[{
                "urlPrefix": f"http://127.0.0.1:{self.extender.server_port}",
                "filterVerb": "filter", "nodeCacheCapable": True}])
        wait_for(lambda: "untold" not in map(fate, self.plane.items("/api/v1/pods")), "verdicts")
        self.plane.stop("kube-scheduler")
        for path in [f"namespaces/{name}/pods" for name in world.namespaces] + ["nodes"]:
            self.plane.request("DELETE", f"/api/v1/{path}", {"gracePeriodSeconds": 0})
        return self.extender.feasible

    def ask_monoq(self, objects, probes):
        for name, items in (("world.json", objects), ("probes.json", probes)):
            (self.plane.folder / name).write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        done = subprocess.run([MONOQ, "try", "probes.json", "-f", "world.json", "-o", "json"],
                              cwd=self.plane.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {pod["name"]: pod for pod in json.loads(done.stdout)["pods"]}

    def test_feasible_nodes(self):
        sizes = set()
        for seed in range(*map(int, os.environ.get("SEEDS", "1:7").split(":"))):
            world = World(seed)
            objects, probes = list(world.objects()), world.probes(PROBES)
            theirs = self.ask_kube_scheduler(world, objects, probes)
            ours = self.ask_monoq(objects, probes)
            for probe in probes:
                name = probe["metadata"]["name"]
                sizes.add(len(theirs.get(name, [])))
                self.assertEqual(ours[name]["feasible_nodes"], theirs.get(name, []),
                                 f"seed {seed}: {json.dumps(probe)}\n{ours[name]['infeasible']}")
        self.assertGreater(len(sizes), 4, "the clusters are too alike to show anything")
