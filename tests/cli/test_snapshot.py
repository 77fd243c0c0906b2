"""A snapshot simulates like its source. A stand-in server has the fields of newer releases."""
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from control_plane import collection
from device_manifests import (ATTRIBUTES, allocated_claim, claim_template, device_class,
                              from_template, gpu_node, request)
from group_manifests import member_of, pods, volcano_group, volcano_queue
from harness import Case
from job_manifests import KINDS, RENDER_KIND, after, job_set, spark
from manifests import (claim, config_map, flatten, job, namespace, node, owned_by, pod, queue,
                       queues, resource, template, volume, workload)
from test_newer_filters import (DRIVER, FEATURES, csi_driver, csi_node, declaring, tainted,
                                tolerating)

RUNS = "root.default"
SECRET = "hunter2"
YUNIKORN = "yunikorn.apache.org/"


def lister(objects):
    class Lister(BaseHTTPRequestHandler):
        def do_GET(self):
            plural = self.path.split("?")[0].split("/")[-1]
            items = [each for each in objects if collection(each).split("/")[-1] == plural
                     and f"/{each['apiVersion']}/" in self.path]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"metadata": {}, "items": items}).encode())

        def log_message(self, *_):
            pass
    return Lister


def webhook(selector):
    return resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "monoq",
                    webhooks=[{"name": "admit.monoq.dev", "namespaceSelector": selector,
                               "clientConfig": {"url": f"https://{SECRET}.example"}}])


def checkpoint(name, **record):
    return resource("v1", "ConfigMap", name, "monoq",
                    data={"record.json": json.dumps({"version": 1, **record})})


class Snapshots(Case):
    def replay(self, *objects):
        server = HTTPServer(("127.0.0.1", 0), lister(flatten(objects)))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.write("kubeconfig", {
            "clusters": [{"name": "c", "cluster": {
                "server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"})
        self.taken = self.monoq("snapshot", "--kubeconfig", "kubeconfig", "--webhook")
        self.assertNotIn(SECRET, self.taken.stdout)
        return self.simulate(self.taken.stdout)

    def assertReplays(self, *objects):
        source, replayed = self.simulate(*objects), self.replay(*objects)
        for key in ("pods", "applications", "queues", "nodes"):
            self.assertCountEqual(replayed.json[key], source.json[key])
        return replayed

    def test_it_keeps_what_the_newer_filters_read(self):
        for feature, fields in FEATURES:
            report = self.assertReplays(node("a"), declaring("b", feature), pod("p", **fields))
            self.assertEqual(report.nodes("p"), {"b": 1})
        report = self.assertReplays(
            node("a"), tainted("b", "9"), csi_node("b", DRIVER), csi_driver(True), volume("v", "s"),
            claim("c", "s", volume="v"), pod("p", claims=["c"], tolerations=tolerating("Gt", "5")))
        self.assertEqual(report.nodes("p"), {"b": 1})

    def test_it_keeps_what_tells_one_disk_from_another(self):
        disks = [volume(name, "s", spec={"csi": None, "azureDisk": {"diskURI": f"/disks/{name}"}})
                 for name in "ab"]
        report = self.assertReplays(
            node("n"), disks, [[claim(v, "s", volume=v), pod(v, claims=[v])] for v in "ab"],
            resource("storage.k8s.io/v1", "CSINode", "n", spec={"drivers": [
                {"name": "disk.csi.azure.com", "allocatable": {"count": 1}}]}))
        self.assertFates(report, a=RUNS, b="Unschedulable")

    def test_it_keeps_the_past_usage_with_its_age_and_not_the_history(self):
        now_ms = int(time.time() * 1000)
        conf = config_map('usage_half_life = "1h"; queues = ({name = "a";}, {name = "b";});',
                          ns="monoq")
        for hours_ago, winner in ((1, "b"), (9, "a")):
            past = [{"queue": "root.a", "at": now_ms - hours_ago * 3600000, "average": {"cpu": 8}},
                    {"queue": "root.b", "at": now_ms, "average": {"cpu": 1}}]
            report = self.replay(
                node("n", 8), conf, [pod(name, 8, queue=name) for name in "ab"],
                checkpoint("monoq-usage", end=now_ms, past=past, series=[{"user": SECRET}]))
            self.assertFates(report, **{winner: f"root.{winner}"})

    def test_it_keeps_a_jobs_pods_and_nothing_of_its_program(self):
        def secretive(cpu):
            return template(cpu, annotations={"token": SECRET}, container={
                "env": [{"name": "KEY", "value": SECRET}], "args": [SECRET]})
        spec = {"entrypoint": SECRET, "trainer": {"numNodes": 2, "command": [SECRET]},
                "sparkConf": {"spark.executorEnv.memory": SECRET, "spark.ssl.password": SECRET,
                              "spark.executor.memoryOverhead": "1g"}}
        jobs = [kind(f"j{i}", secretive(1), secretive(2), 2, spec=spec, ns="default",
                     labels={"monoq.dev/queue": "root.a"}) for i, kind in enumerate(KINDS)]
        jobs.append(job_set("staged", secretive(1), secretive(2), 2, ns="default",
                            stage=after("leader", "Complete")))
        report = self.assertReplays(node("n", 100, room={"memory": "1Ti"}), jobs,
                                    {**config_map(RENDER_KIND), "metadata": {
                                        "name": "monoq-configs", "namespace": "default"}})
        self.assertEqual(len(report.pods("staged")), 1)
        self.assertEqual({each["gang_pods"] for each in report.json["applications"]
                          if each["name"] != "staged"}, {3})
        self.assertEqual(report.application(f"j{KINDS.index(spark)}")["requests"]["memory"],
                         "2816Mi")

    def test_it_keeps_the_room_of_a_pod_that_is_being_resized(self):
        for status in ({"resources": {"requests": {"cpu": "4"}}},
                       {"resources": {}, "allocatedResources": {"cpu": "4"}}):
            self.assertFates(self.assertReplays(node("n", 4), pod("new"), pod(
                "old", nodeName="n", resources={"requests": {"cpu": "1"}}, status=status)),
                new="Unschedulable")

    def test_it_keeps_what_holds_a_pod_back(self):
        devices = resource("resource.k8s.io/v1", "DeviceClass", "gpu", spec={
            "extendedResourceName": "example.com/gpu", "config": [{"opaque": SECRET}]})
        self.assertFates(self.assertReplays(
            node("n"), devices, pod("grouped", schedulingGroup={"podGroupName": "g"}),
            pod("device", container={"resources": {"limits": {"example.com/gpu": "1"}}})),
            grouped="WaitingForGang", device="Unschedulable")

    def test_it_keeps_who_has_which_device_and_nothing_of_the_drivers(self):
        config = [{"opaque": {"parameters": {"key": SECRET}}}]
        held = allocated_claim("old-gpu", "a", "gpu-0", pods=["old"], ns="default")
        held["metadata"].update(owned_by("Pod", "old"))
        held["spec"]["devices"]["config"] = config
        held["status"]["allocation"]["devices"]["config"] = config
        held["status"]["devices"] = [{"device": "gpu-0", "data": SECRET, "conditions": [
            {"type": "Ready", "status": "True", "message": SECRET}]}]
        large = request(1, f"{ATTRIBUTES}.model == 'large'")
        large["devices"]["config"] = config
        report = self.assertReplays(
            gpu_node("a", 1, model="large"), gpu_node("b", 1), device_class(), held,
            claim_template("t", large, {"annotations": {"key": SECRET}}),
            pod("old", nodeName="a", **from_template("t"), status={
                "resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "old-gpu"}]}),
            pod("new", **from_template("t")))
        self.assertFates(report, new="Unschedulable")
        ended = pod("old", at=9, status={"phase": "Succeeded"})
        later = self.simulate(f"{self.taken.stdout}---\n{json.dumps(ended)}")
        self.assertEqual((later.starts("new"), later.nodes("new")), ([9], {"a": 1}))

    def test_it_has_volcanos_queues_only_once_they_are_handed_over(self):
        objects = [node("n"), pod("p"), volcano_queue("q", capability={"cpu": "1"}),
                   volcano_group("g", 2, queue="q"), pods("g", 2, **member_of("g"))]
        self.assertIsNone(self.replay(objects).queue("root.q"))
        report = self.assertReplays(objects, config_map('scheduler_names = ["monoq", "volcano"];'))
        self.assertIn("OverQuota", report.fate("g0"))

    def test_it_keeps_the_marks_of_mirror_pods_and_placeholders(self):
        report = self.assertReplays(
            node("n"), pod("p"),
            pod("static", nodeName="n", annotations={"kubernetes.io/config.mirror": "1f"},
                meta=owned_by("Node", "n")),
            pod("tg", nodeName="n", app_id="a", schedulerName="yunikorn",
                annotations={f"internal.{YUNIKORN}placeholder": "true"}),
            config_map('scheduler_names = ["monoq", "yunikorn"];'))
        self.assertFates(report, tg="Deleted")
        self.assertEqual(report.queue(RUNS)["allocated"]["cpu"], "1")

    def test_it_keeps_what_a_jobs_failure_rules_read(self):
        rules = [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}]
        ended = {"phase": "Failed", "containerStatuses": [
            {"name": "main", "state": {"terminated": {"exitCode": 42, "message": SECRET}}}]}
        self.assertFates(self.assertReplays(
            node("n"), job("etl", 1, spec={"podFailurePolicy": {"rules": rules}}),
            pod("etl-0", nodeName="n", meta=owned_by("Job", "etl"), status=ended)), etl="Failed")

    def test_other_schedulers_pods_are_charged_only_where_the_webhook_governs(self):
        cluster = [node("n"), pod("own"), namespace("in", labels={"governed": "yes"}),
                   namespace("out"), [pod(ns, ns=ns, schedulerName="x", nodeName="n")
                                      for ns in ("in", "out")]]
        for extra, cpu in (([webhook({"matchLabels": {"governed": "yes"}})], "2"), ([], "1")):
            self.assertEqual(self.replay(cluster, extra).queue("root")["allocated"]["cpu"], cpu)

    def test_a_stamp_that_was_sealed_for_another_template_is_not_believed(self):
        stamped = {"user": "ann", "annotations": {"monoq.dev/stamped-template": "sha256:0"}}
        report = self.replay(
            node("n"), config_map('queues = ({name = "ann";}, {name = "nobody";});'
                                  'placement = ({rule = "user";});'),
            workload("ReplicaSet", "web", {"replicas": 2}, **stamped, ns="default"),
            pod("web-a", meta=owned_by("ReplicaSet", "web"), **stamped, ns="default"))
        self.assertFates(report, web={"root.nobody": 2})

    def test_it_has_the_last_good_configuration_if_the_present_one_is_bad(self):
        good = config_map(queues(queue("default", 1)), ns="monoq")
        report = self.replay(node("n"), pod("p", 2), config_map("queues = (", ns="monoq"),
                             checkpoint("monoq-last-good", configMaps=[
                                 {"metadata": good["metadata"], "data": good["data"]}]))
        self.assertFates(report, p="OverQuota")
        self.assertIn("the last good one", self.taken.stderr)
