"""Has a real Prometheus scrape two replicas, and evaluates the dashboard and the alerts there.

Usage: PYTHONPATH=tests MONOQ=build/monoq python3 tests/live/real_prometheus.py
`scripts/unpack-program prometheus prometheus` gets the server. CI does not run this.
"""
import base64
import json
import re
import unittest
import urllib.request
from urllib.parse import urlencode

from control_plane import free_port, wait_for
from device_manifests import device_class, devices, resource_slice
from live import Live
from manifests import SOURCE, config_map, job, node, pod, priority_class

GPU = "nvidia.com/gpu"
CONF = """overtake_patience = "1s";
    queues = ({name = "a"; guaranteed = "nvidia.com/gpu=2"; max = "nvidia.com/gpu=99";},
              {name = "b"; guaranteed = "nvidia.com/gpu=30";}, {name = "c"; max = "cpu=1";},
              {name = "d";});"""
DASHBOARD = json.loads((SOURCE / "deploy/grafana-dashboard.json").read_text())
VARIABLES = {"job": "monoq", "queue": ".*", "resource": GPU, "accelerator": GPU,
             "__rate_interval": "5m", "__range": "5m"}
# These need a day, or many evictions, errors or failed surges, or else an outage.
QUIET = {"MonoqJobWaitsLong", "MonoqEvictionChurn", "MonoqApiErrors", "MonoqSurgesFail",
         "MonoqMissing", "MonoqNotReady", "MonoqNoLeader"}


def work(name, gpus, queue, on, limit=None, cpu=1, make=pod, **more):
    return make(name, **more, queue=queue, nodeSelector={"kubernetes.io/hostname": on},
                annotations={"monoq.dev/time-limit": limit} if limit else {},
                container={"resources": {"limits": {"cpu": str(cpu), GPU: str(gpus)}}})


def whole(name, **more):
    return job(name, 1, spec={"suspend": True}, **more,
               own_labels={"monoq.dev/gang": "true", "monoq.dev/queue": more["queue"]})


class Prometheus(Live):
    def start_prometheus(self, replicas):
        """It scrapes as the chart's ServiceMonitor does. The alerts have no delay."""
        folder, self.port = self.plane.folder, free_port()
        self.kubectl("create", "serviceaccount", "prometheus")
        self.kubectl("create", "clusterrole", "scrape", "--verb=get", "--non-resource-url=/metrics")
        self.kubectl("create", "clusterrolebinding", "scrape", "--clusterrole=scrape",
                     f"--serviceaccount={self.ns}:prometheus")
        targets = [f"127.0.0.1:{each.port}" for each in replicas]
        self.alerts = (SOURCE / "deploy/alerts.yaml").read_text()
        (folder / "alerts.yaml").write_text(re.sub(r"for: \w+", "for: 0s", self.alerts))
        (folder / "prometheus.yaml").write_text(json.dumps({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": ["alerts.yaml"],
            "scrape_configs": [{
                "job_name": "monoq", "scheme": "https",
                "tls_config": {"ca_file": "ca.crt", "server_name": "monoq.monoq.svc"},
                "bearer_token": self.kubectl("create", "token", "prometheus").strip(),
                "static_configs": [{"targets": targets}]}]}))
        self.plane.start("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb",
                         f"--web.listen-address=127.0.0.1:{self.port}")
        wait_for(lambda: self.value("sum(up)") == len(replicas), "the first scrapes")

    def ask(self, route, **query):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/api/v1/{route}?{urlencode(query)}") as said:
            return json.load(said)["data"]

    def values(self, query):
        query = re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]], query)
        return [float(each["value"][1]) for each in self.ask("query", query=query)["result"]]

    def value(self, query):
        try:
            return sum(self.values(query))
        except OSError:
            return None

    def firing(self):
        return {each["labels"]["alertname"] for each in self.ask("alerts")["alerts"]}

    def start_replicas(self):
        folder = self.plane.folder
        for name, text in self.plane.call(
                "GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")["data"].items():
            (folder / name).write_bytes(base64.b64decode(text))
        return [self.start("--leader-elect", "--lease-duration=10m", "--require-token",
                           "--tls-cert", folder / "tls.crt", "--tls-key", folder / "tls.key",
                           tls=True) for _ in range(2)]

    def be_busy(self):
        partial = resource_slice("closed", devices(2))
        partial["spec"]["pool"]["resourceSliceCount"] = 2
        self.apply(device_class(), partial, resource_slice("n1", devices(4)),
                   work("timed", 4, "a", "n1", "2h", make=whole),
                   work("endless", 1, "d", "n2", restartPolicy="Never"),
                   work("low", 1, "a", "n3", cpu=8), work("brief", 0, "a", "n2", "2s"))
        self.await_value(lambda: self.value("monoq_bindings_total"), 4)
        self.apply(work("next", 8, "a", "n1", "1h", make=whole), work("wide", 8, "d", "n2"),
                   work("high", 1, "a", "n3", cpu=8, priorityClassName="high"),
                   work("starved", 1, "b", "closed"), work("over", 0, "c", "n1", cpu=2),
                   work("lost", 1, "nowhere", "n1", make=whole))
        wait_for(lambda: self.value("max(monoq_queue_longest_job_wait_seconds)") > 3, "patience")
        # Room is reserved only once later work would take it.
        self.apply(work("quick", 2, "a", "n1", "30m"), work("late", 1, "d", "n2"))
        self.await_value(lambda: self.value("max(monoq_queue_backfill{resource='$resource'})"), 2)
        self.apply(config_map("queus = ();", ns="monoq"))

    def test_every_panel_has_data_and_the_right_alerts_fire(self):
        self.apply(config_map(CONF, ns="monoq"), priority_class("high", 9),
                   [node(name, 8, room={GPU: "8"}, spec={"unschedulable": name == "closed"})
                    for name in ("n1", "n2", "n3", "closed")])
        self.start_kubelet()
        leader, standby = self.start_replicas()
        self.start_prometheus([leader, standby])
        self.assertEqual(self.firing() - {"MonoqMissing", "MonoqAcceleratorsUnavailable"}, set())
        self.be_busy()
        self.await_value(self.firing, set(re.findall(r"alert: (\w+)", self.alerts)) - QUIET)
        for panel in DASHBOARD["panels"]:
            for target in panel.get("targets", []):
                found = wait_for(lambda: self.values(target["expr"]), target["expr"], 90)
                print(panel["title"], target.get("legendFormat", ""), found, sep=" | ")
                self.assertTrue(all(value >= 0 for value in found), target["expr"])
        for variable in DASHBOARD["templating"]["list"][1:]:
            self.assertTrue(self.values(re.search(r"\((.*), ", variable["query"])[1]), variable)
        self.assertEqual({rule["health"] for rule in self.ask("rules")["groups"][0]["rules"]},
                         {"ok"})
        leader.kill()
        wait_for(lambda: "MonoqNoLeader" in self.firing(), "the lack of a leader")
        standby.stop()
        wait_for(lambda: "MonoqMissing" in self.firing(), "the lack of replicas")


if __name__ == "__main__":
    unittest.main()
