"""Workloads, admission checks and provisioning requests on a real API server.

KUEUE_CRDS may name a file of Kueue's own definitions, to test against those instead of monoq's.
"""
import hashlib
import json
import os

from control_plane import wait_for
from guarded import Guarded
from job_manifests import spark
from kueue_manifests import (K, admission_check, cluster_queue, flavor, group, kueue,
                             provisioning_check, via)
from live import Live, condition, install_crds
from manifests import HOST, config_map, definition, job, node, resource, template

PLURALS = ("clusterqueues,resourceflavors,localqueues,admissionchecks,workloadpriorityclasses,"
           "provisioningrequestconfigs,workloads.kueue.x-k8s.io")
ANY = kueue("ResourceFlavor", "any")
MAX_EXECUTION = "maximumExecutionTimeSeconds"
NOW = "2026-01-01T00:00:00Z"
UPDATE = {"name": "main", "labels": {"a": "b"}, "annotations": {"c": "d"},
          "nodeSelector": {HOST: "n"}, "tolerations": [{"key": "e", "operator": "Exists"}]}


def queued(name, pods=2, queue="q", annotations=None, spec=None, **fields):
    made = job(name, pods, own_labels=via(queue), spec={"suspend": True, **(spec or {})}, **fields)
    made["metadata"]["annotations"] = annotations or {}
    return made


class WithKueue(Live):
    version = "v1beta2"

    def setUp(self):
        super().setUp()
        if "KUEUE_CRDS" in os.environ:
            self.plane.kubectl("apply", "--server-side", "-f", os.environ["KUEUE_CRDS"])
            self.plane.await_definitions()
        else:
            install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", PLURALS, "--all", "-A")
        self.start_kubelet()

    def path(self, name=""):
        return f"/apis/{K}{self.version}/namespaces/{self.ns}/workloads/{name}".rstrip("/")

    def workload(self, owner):
        return wait_for(lambda: next((each for each in self.plane.items(self.path())
                                      if each["metadata"]["ownerReferences"][0]["name"] == owner),
                                     None), f"the Workload of {owner}")

    def edit(self, owner, patch, subresource=""):
        self.plane.call("PATCH", self.path(self.workload(owner)["metadata"]["name"]) + subresource,
                        patch)

    def true_conditions(self, owner):
        return {c["type"] for c in self.workload(owner).get("status", {}).get("conditions", [])
                if c["status"] == "True"}

    def await_conditions(self, owner, *types):
        self.await_value(lambda: self.true_conditions(owner), set(types))

    def check(self, owner):
        return self.workload(owner).get("status", {}).get("admissionChecks", [{}])[0]

    def answer(self, owner, state, **more):
        self.edit(owner, {"status": {"admissionChecks": [{
            **self.check(owner), "state": state, "lastTransitionTime": NOW, **more}]}}, "/status")

    def apply_checked_queue(self):
        check = admission_check("budget")
        self.apply(node("n"), ANY, check,
                   cluster_queue("q", group(any=2),
                                 admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]}))
        self.kubectl("patch", "admissioncheck/budget", "--subresource=status", "--type=merge", "-p",
                     json.dumps({"status": check["status"]}))

    def assertUpdated(self, owner):
        self.await_fates(owner, "root.q", "root.q")
        for each in self.pods(owner):
            for key in ("labels", "annotations"):
                self.assertLessEqual(UPDATE[key].items(), each["metadata"][key].items())
            self.assertEqual(each["spec"]["tolerations"].count(UPDATE["tolerations"][0]), 1)

    def counts(self, what):
        status = json.loads(self.kubectl("get", what, "-o", "json")).get("status", {})
        return [status.get(key + "Workloads") for key in ("pending", "reserving", "admitted")]

    def assignment(self, owner):
        status = self.workload(owner).get("status", {})
        return status.get("admission", {}).get("podSetAssignments", [{}])[0]


class Workloads(WithKueue):
    def test_a_workload_follows_its_job_from_the_line_to_its_end(self):
        self.apply(node("n"), ANY, cluster_queue("q", group(any=2)),
                   cluster_queue("small", group(any=1)),
                   resource(K + "v1beta2", "WorkloadPriorityClass", "high", value=7))
        scheduler = self.start()
        twice = {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}
        train = queued("train", queue="small", container=twice)
        train["metadata"]["labels"][K + "max-exec-time-seconds"] = "3600"
        self.apply(train)
        self.await_value(lambda: self.counts("lq/small"), [1, 0, 0])
        wait_for(lambda: "status" in self.workload("train"), "a status")
        waiting = self.workload("train")
        uid = self.kubectl("get", "job/train", "-o", "jsonpath={.metadata.uid}")
        digest = hashlib.sha1(f"Job\nbatch\ntrain\n{uid}".encode()).hexdigest()
        self.assertEqual((waiting["metadata"]["name"], waiting["metadata"]["labels"]),
                         (f"job-train-{digest[:5]}", {K + "job-uid": uid}))
        self.assertIn("root.small", condition(waiting, "QuotaReserved")["message"])
        self.assertEqual(waiting["spec"][MAX_EXECUTION], 3600)
        self.kubectl("label", "job/train", K + "max-exec-time-seconds-")
        self.await_value(lambda: MAX_EXECUTION in self.workload("train")["spec"], False)

        self.kubectl("label", "job/train", "--overwrite", K + "queue-name=q",
                     K + "priority-class=high", K + "max-exec-time-seconds=7200")
        self.await_conditions("train", "QuotaReserved", "Admitted")
        spec = self.workload("train")["spec"]
        self.assertEqual((spec["queueName"], spec["priority"], spec["priorityClassRef"]["name"]),
                         ("q", 7, "high"))
        self.assertEqual(spec[MAX_EXECUTION], 7200)
        self.assertEqual(self.assignment("train"), {
            "name": "main", "count": 2, "flavors": {"cpu": "any"}, "resourceUsage": {"cpu": "2"}})
        self.await_fates("train", "root.q", "root.q")

        admitted = self.workload("train")
        scheduler.kill()
        self.start()
        self.apply(queued("next"))
        self.await_value(lambda: self.counts("cq/q"), [1, 1, 1])
        self.assertEqual(self.workload("train"), admitted)
        self.plane.call("DELETE", self.path(admitted["metadata"]["name"]))
        self.await_conditions("train", "QuotaReserved", "Admitted")

        self.edit("train", {"spec": {"active": False}})
        self.await_conditions("train", "Evicted")
        self.await_fates("train")
        self.await_fates("next", "root.q", "root.q")
        self.edit("train", {"spec": {"active": True}})
        for each in self.pods("next"):
            self.kubectl("patch", "pod", each["metadata"]["name"], "--subresource=status", "-p",
                         '{"status": {"phase": "Succeeded"}}')
        self.await_conditions("next", "QuotaReserved", "Admitted", "Finished")
        self.await_fates("train", "root.q", "root.q")

    def test_partial_admission_and_growth_are_shown(self):
        self.apply(node("n"), ANY, cluster_queue("q", group(any=3)),
                   cluster_queue("other", group(any=3)))
        self.start()
        self.apply(queued("sweep", 10, annotations={K + "job-min-parallelism": "2"}),
                   queued("grows", 1, "other", {K + "elastic-job": "true"}, {"completions": 99}))
        self.await_fates("sweep", *["root.q"] * 3)
        self.await_fates("grows", "root.other")
        self.kubectl("patch", "job/grows", "-p", '{"spec": {"parallelism": 5}}')
        for name, wanted in (("sweep", (10, 2, 3)), ("grows", (5, None, 3))):
            def counts():
                pod_set, = self.workload(name)["spec"]["podSets"]
                return pod_set["count"], pod_set.get("minCount"), self.assignment(name).get("count")
            self.await_value(counts, wanted)

    def test_a_workload_that_kueue_left_is_adopted_in_the_older_version(self):
        self.version = "v1beta1"
        served = '[{"op": "replace", "path": "/spec/versions/%d/served", "value": %s}]'
        crd = "crd/workloads.kueue.x-k8s.io"
        index = self.kubectl("get", crd, "-o", "jsonpath={.spec.versions[*].name}").split().index(
            "v1beta2")
        self.kubectl("patch", crd, "--type=json", "-p", served % (index, "false"))
        self.addCleanup(self.kubectl, "patch", crd, "--type=json", "-p", served % (index, "true"))
        wait_for(lambda: b'"workloads"' not in self.plane.request("GET", f"/apis/{K}v1beta2"),
                 "v1beta2 to go")
        self.apply(node("n"), ANY, cluster_queue("q", group(any=9)), queued("old"), queued("new"))
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "old", "controller": True,
                 "uid": self.kubectl("get", "job/old", "-o", "jsonpath={.metadata.uid}")}
        self.plane.call("POST", self.path(), resource(
            K + "v1beta1", "Workload", "left",
            meta={"ownerReferences": [owner], "finalizers": [K + "resource-in-use"]},
            spec={"queueName": "q", "active": False, "podSets": [
                {"name": "main", "count": 2, "template": queued("old")["spec"]["template"]}]}))
        self.apply(config_map("replace_kueue = true;", ns="monoq"))
        self.start()
        self.await_conditions("new", "QuotaReserved", "Admitted")
        self.await_value(lambda: self.workload("old")["metadata"].get("finalizers"), None)
        self.assertEqual((self.pods("old"), len(self.plane.items(self.path()))), ([], 2))
        self.edit("old", {"spec": {"active": True}})
        self.await_conditions("old", "QuotaReserved", "Admitted")

    def test_a_controller_answers_a_check_for_the_job_as_it_is(self):
        self.apply_checked_queue()
        scheduler = self.start()
        self.apply(queued("train"))
        self.await_value(lambda: self.check("train").get("state"), "Pending")
        self.await_value(lambda: self.counts("cq/q"), [0, 1, 0])

        # While monoq is away, the controller approves a spec that someone has made smaller.
        scheduler.kill()
        pod_sets = self.workload("train")["spec"]["podSets"]
        self.edit("train", {"spec": {"podSets": [{**pod_sets[0], "count": 1}]}})
        self.answer("train", "Ready")
        self.start()
        self.await_value(lambda: self.check("train")["state"], "Pending")
        self.assertEqual((self.workload("train")["spec"]["podSets"], self.pods()), (pod_sets, []))

        self.answer("train", "Ready", podSetUpdates=[UPDATE])
        self.assertUpdated("train")
        self.answer("train", "Retry")
        self.await_fates("train")
        self.await_value(lambda: [self.check("train").get(key) for key in ("state", "retryCount")],
                         ["Pending", 1])
        self.await_conditions("train", "QuotaReserved")
        self.answer("train", "Rejected", message="no funds")
        self.await_value(lambda: self.workload("train")["spec"]["active"], False)
        self.await_value(lambda: self.counts("cq/q")[1], 0)

    def test_a_provisioning_request_is_retried_consumed_and_cleaned_up(self):
        def requests():
            return self.plane.items(
                f"/apis/autoscaling.x-k8s.io/v1/namespaces/{self.ns}/provisioningrequests")

        def templates():
            return self.plane.items(f"/api/v1/namespaces/{self.ns}/podtemplates")

        def await_request(attempt):
            name = f"{self.workload('train')['metadata']['name']}-nodes-{attempt}"
            self.await_value(lambda: [r["metadata"]["name"] for r in requests()], [name])
            return requests()[0]

        def mark(request, *types, **status):
            conditions = [{"type": each, "status": "True", "message": "so"} for each in types]
            self.kubectl("patch", "provisioningrequest", request["metadata"]["name"],
                         "--subresource=status", "--type=merge", "-p",
                         json.dumps({"status": {"conditions": conditions, **status}}))

        self.define(definition("autoscaling.x-k8s.io/v1", "ProvisioningRequest"))
        selector = {"key": "booking", "valueFromProvisioningClassDetail": "Booking"}
        self.apply(node("other", labels={"flavor": "a"}), flavor("a"),
                   provisioning_check("nodes", parameters={"x": "1"},
                                      retryStrategy={"backoffBaseSeconds": 0},
                                      podSetUpdates={"nodeSelector": [selector]}),
                   cluster_queue("q", group(a=2),
                                 admissionChecksStrategy={"admissionChecks": [{"name": "nodes"}]}))
        scheduler = self.start()
        self.apply(queued("train", annotations={"provreq.kueue.x-k8s.io/y": "2"}))
        self.kubectl("wait", "--for=condition=Active", "admissioncheck/nodes")
        first = await_request(1)
        template, = templates()
        self.assertEqual(first["spec"], {
            "provisioningClassName": "queued.example.com", "parameters": {"x": "1", "y": "2"},
            "podSets": [{"count": 2, "podTemplateRef": {"name": template["metadata"]["name"]}}]})
        self.assertEqual(template["template"]["spec"]["nodeSelector"], {"flavor": "a"})
        mark(first, "Failed")
        second = await_request(2)

        scheduler.kill()
        self.apply(node("zone", labels={"flavor": "a", "booking": "b7"}))
        mark(second, "Provisioned", provisioningClassDetails={"Booking": "b7"})
        self.start()
        self.await_nodes("train", "zone", "zone")
        self.assertEqual(requests()[0]["metadata"]["uid"], second["metadata"]["uid"])
        self.assertEqual(
            self.pods()[0]["metadata"]["annotations"][
                "autoscaling.x-k8s.io/consume-provisioning-request"], second["metadata"]["name"])

        mark(second, "Provisioned", "CapacityRevoked")
        self.await_fates("train")
        self.await_value(lambda: (self.workload("train")["spec"]["active"], requests(),
                                  templates()), (False, [], []))

    def test_a_template_that_its_operator_completes_can_be_asked_for(self):
        driver = template(container={"volumeMounts": [{"name": "conf", "mountPath": "/conf"}]})
        etl = spark("etl", driver, template(), 2, labels=via("q"), spec={"suspend": True})
        del etl["spec"]["executor"]["template"]
        etl["spec"]["executor"]["schedulerName"] = "monoq"
        self.define(definition("autoscaling.x-k8s.io/v1", "ProvisioningRequest"))
        self.define(definition(etl["apiVersion"], etl["kind"]))
        self.apply(ANY, flavor("a"), provisioning_check("nodes"), cluster_queue(
            "q", group(any=9), group("memory", a="9Gi"),
            admissionChecksStrategy={"admissionChecks": [{"name": "nodes"}]}))
        self.start()
        self.apply(etl)
        request, = wait_for(lambda: self.plane.items(
            f"/apis/autoscaling.x-k8s.io/v1/namespaces/{self.ns}/provisioningrequests"), "it")
        self.assertEqual([each["count"] for each in request["spec"]["podSets"]], [1, 2])


class WithWebhook(WithKueue, Guarded):
    def test_a_tenant_reads_its_workload_and_its_pods_are_born_with_the_updates(self):
        self.apply_checked_queue()
        self.start_webhook()
        self.assertEqual(self.refusal(queued("train")), "")
        self.await_value(lambda: self.check("train").get("state"), "Pending")
        name = "workloads.kueue.x-k8s.io/" + self.workload("train")["metadata"]["name"]
        self.assertEqual(self.tenant("get", name), "")
        self.assertIn("Forbidden", self.tenant("patch", name, "--type=merge", "-p", "{}"))
        self.answer("train", "Ready", podSetUpdates=[UPDATE])
        self.assertUpdated("train")
        self.assertEqual([p["spec"]["nodeSelector"] for p in self.pods()], [{HOST: "n"}] * 2)
