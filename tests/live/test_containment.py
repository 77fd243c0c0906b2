"""Pods that go round the scheduler still answer to their queue."""
import contextlib
import json
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from control_plane import ApiError, ControlPlane, free_port, wait_for
from device_manifests import GPU, claim_template, device_class, from_template
from guarded import CONF, PORT, Guarded, api_of, guard
from kueue_manifests import cluster_queue, flavor, group, via
from live import install_crds
from manifests import job, namespace, node, owned_by, pod, priority_class, resource
from proxies import Wire
from rest import lines

MIRROR = {"kubernetes.io/config.mirror": "x"}


class Containment(Guarded):
    def setUp(self):
        super().setUp()
        self.apply(node("n", labels={"flavor": "a"}))

    def await_cpu(self, scheduler, path, cpu):
        api = api_of(scheduler)
        self.await_value(lambda: next(q["allocated"].get("cpu") for q in api.items("queues")
                                      if q["path"] == path), cpu)

    def bind(self, name, **more):
        return self.tenant(
            "create", "--raw", f"/api/v1/namespaces/{self.ns}/pods/{name}/binding", "-f", "-",
            text=json.dumps(resource("v1", "Binding", name, target={"name": "n"}, **more)))

    def resize(self, name, cpu):
        return self.tenant("patch", "pod", name, "--subresource=resize", "-p", json.dumps({"spec": {
            "containers": [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]}}))

    def test_a_pod_with_a_node_or_another_scheduler_is_charged_and_refused_over_quota(self):
        scheduler = self.start_leader()
        self.assertEqual(self.refusal(pod("a", 3, queue="small", nodeName="n",
                                          schedulerName="other")), "")
        self.await_cpu(scheduler, "root.small", "3")
        for fields in ({"nodeName": "n"}, {"schedulerName": "other"},
                       {"nodeName": "n", "schedulerName": "other"}):
            self.assertIn("root.small has no room for cpu 3 under its max of 4",
                          self.refusal(pod("b", 3, queue="small", **fields)))
        self.assertIn("did you mean root.small", self.refusal(pod("b", queue="smal", nodeName="n")))
        self.assertIn("may not submit", self.refusal(pod("b", queue="secret", nodeName="n")))
        self.assertIn("no Application", self.refusal(pod("b", app="absent", nodeName="n")))
        self.assertEqual(self.refusal(pod("waits", 3, queue="small")), "")

    def test_parents_users_and_slots_limit_it_too(self):
        self.start_leader()
        self.assertEqual(self.refusal(
            pod("a", 3, queue="root.org.a", nodeName="n"), pod("u", 3, queue="each", nodeName="n"),
            [pod(f"s{i}", queue="one", app_id="x", nodeName="n") for i in range(2)]), "")
        self.assertIn("root.org has", self.refusal(pod("b", 3, queue="root.org.b", nodeName="n")))
        self.assertIn("alice", self.refusal(pod("v", 3, queue="each", nodeName="n")))
        self.assertEqual(self.refusal(pod("v", 3, queue="each", nodeName="n"), user="bob"), "")
        self.assertIn("1 running application", self.refusal(pod("t", queue="one", nodeName="n")))

    def test_flavors_limit_it_too(self):
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors", "--all")
        self.apply(node("m", labels={"flavor": "b"}), node("elsewhere"), flavor("a"), flavor("b"),
                   cluster_queue("q", group(a=2, b=8)))
        self.start_leader()
        self.assertIn("in flavor a", self.refusal(pod("p", 3, labels=via("q"), nodeName="n")))
        self.assertIn("in no flavor", self.refusal(pod("p", labels=via("q"), nodeName="elsewhere")))
        self.assertEqual(self.refusal(pod("p", 3, labels=via("q"), nodeName="m"),
                                      pod("o", 3, labels=via("q"), schedulerName="other")), "")

    def test_it_may_not_take_room_that_is_reserved_for_another(self):
        self.start_leader()
        self.apply(priority_class("urgent", 1000))
        self.assertEqual(self.refusal(pod("victim", 30, queue="xyz", nodeName="n")), "")
        wait_for(lambda: not self.refusal(
            pod("urgent", 31, queue="xyz", priorityClassName="urgent")), "the PriorityClass")
        wait_for(lambda: self.pods("urgent")[0]["status"].get("nominatedNodeName"), "a plan")
        self.assertIn("held for other pods",
                      self.refusal(pod("again", 2, queue="xyz", nodeName="n")))

    def test_nor_room_that_is_reserved_for_later_though_short_work_may(self):
        def task(name, cpu, limit):
            return pod(name, cpu, queue="xyz", restartPolicy="Never", activeDeadlineSeconds=limit)
        self.configure(CONF + 'overtake_patience = "1s";')
        self.start_leader()
        self.apply(task("a-running", 20, 3600))
        wait_for(lambda: self.pods("a-running")[0]["spec"].get("nodeName"), "a node")
        self.apply(task("b-large", 31, 60))
        time.sleep(2)
        self.apply(task("c-long", 4, 7200), task("d-short", 4, 60))
        wait_for(lambda: self.pods("d-short")[0]["spec"].get("nodeName"), "backfill")
        wait_for(lambda: "is for b-large" in str(self.pods("c-long")[0]["status"]), "a reason")
        self.assertIn("held for other pods",
                      self.refusal(pod("pushy", 2, queue="xyz", nodeName="n")))
        self.assertEqual(self.refusal(pod("beside", 1, queue="xyz", nodeName="n")), "")

    def burst(self, prefix, **fields):
        def create(i):
            with contextlib.suppress(ApiError):
                self.plane.create([pod(f"{prefix}{i}", ns=self.ns, **fields)])
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(create, range(32)))
        return len(self.pods(prefix))

    def test_a_burst_gets_no_more_than_the_quota(self):
        scheduler = self.start_leader()
        self.assertEqual(self.burst("bound", queue="small", nodeName="n"), 4)
        self.assertEqual(self.burst("other", queue="root.org.a", schedulerName="other"), 4)
        self.await_cpu(scheduler, "root.small", "4")
        self.await_cpu(scheduler, "root.org", None)

    def test_a_standby_sends_the_question_back_and_then_answers_it(self):
        self.start_leader(free_port())
        self.start_webhook()
        self.assertEqual(self.burst("bound", queue="small", nodeName="n"), 4)
        self.assertRegex(self.plane.request("GET", "/metrics").decode(),
                         r'rest_client_requests_total{code="429"')

    def test_two_replicas_behind_one_address_give_no_more_than_the_quota(self):
        ports = free_port(), free_port()
        self.start_leader(ports[0])
        self.start_webhook(ports[1])
        self.addCleanup(Wire(self.plane, PORT, ports).close)
        self.assertEqual(self.burst("bound", queue="small", nodeName="n"), 4)

    def test_requests_that_keep_failing_do_not_starve_the_queue(self):
        self.start_leader()
        self.assertEqual(self.refusal(pod("taken", 0, queue="small")), "")
        again = json.dumps(pod("taken", 4, queue="small", nodeName="n"))
        wait_for(lambda: "already exists" in self.tenant("create", "-f", "-", text=again), "a try")
        self.assertIn("no room", self.tenant("create", "-f", "-", text=again))
        wait_for(lambda: "already exists" in self.tenant("create", "-f", "-", text=again), "room")
        self.assertEqual(self.refusal(pod("honest", 4, queue="small")), "")
        wait_for(lambda: self.pods("honest")[0]["spec"].get("nodeName"), "its Binding")
        self.assertEqual([e for e in self.events("FailedScheduling")
                          if e["involvedObject"]["name"] == "honest"], [])

    def test_a_binding_and_a_resize_answer_to_the_quota(self):
        self.assertEqual(self.refusal(
            pod("other", 2, queue="small", schedulerName="other"),
            pod("tiny", "500m", queue="small", schedulerName="other")), "")
        scheduler = self.start_leader()
        self.assertEqual(self.refusal(pod("runs", 3, queue="small")), "")
        self.await_fates("runs", "root.small")
        self.assertEqual(self.refusal(pod("waits", 3, queue="small")), "")
        self.assertIn("no room", self.bind("waits"))
        self.assertIn("no room", self.bind("other"))
        self.assertIn("may not name",
                      self.bind("tiny", annotations={"yunikorn.apache.org/app-id": "x"}))
        self.assertEqual(self.bind("tiny"), "")
        self.assertIn("no room for cpu 1 ", self.resize("runs", 4))
        self.assertEqual(self.resize("runs", 3.5), "")
        self.await_cpu(scheduler, "root.small", "4")
        self.assertEqual(self.resize("runs", 3), "")

    def test_devices_answer_to_the_quota_even_if_their_template_comes_later(self):
        self.configure(f'queues = ({{ name = "default"; max = "{GPU}=1"; }});')
        self.addCleanup(self.plane.kubectl, "delete", "deviceclass", GPU)
        self.plane.create([device_class(), claim_template("one", ns=self.ns),
                           claim_template("two", 2, ns=self.ns)])
        self.start_leader()

        def foreign(name):
            return pod(name, queue="default", schedulerName="other", **from_template(name))
        self.assertIn(f"max of {GPU} 1", self.refusal(foreign("two")))
        self.assertEqual(self.refusal(foreign("one"), foreign("late")), "")
        self.plane.create([claim_template("late", 2, ns=self.ns)])
        wait_for(lambda: self.pods("late")[0]["status"].get("resourceClaimStatuses"), "its claim")
        self.assertIn(f"max of {GPU} 1", self.bind("late"))

    def test_a_tenant_passes_for_neither_a_mirror_pod_nor_a_demand_pod(self):
        mirror = pod("m", 9, queue="small", nodeName="n", annotations=MIRROR,
                     meta=owned_by("Node", "n"))
        demand = pod("d", 1, schedulerName="monoq-demand", labels={"monoq.dev/demand": "true"})
        self.assertIn("only a kubelet", self.refusal(mirror))
        self.assertIn("only monoq", self.refusal(demand))
        self.start_leader()
        self.assertIn("only a kubelet", self.refusal(mirror))
        self.assertIn("max of cpu 4", self.refusal(
            pod("m", 9, queue="small", nodeName="n", meta=owned_by("Node", "n"))))
        self.kubectl("create", "rolebinding", "node", "--clusterrole=edit", "--user=system:node:n")
        wait_for(lambda: not self.refusal(mirror, user="system:node:n"), "the kubelet's pod")

    def test_the_webhooks_selector_says_which_namespaces_are_governed(self):
        self.assertEqual(self.refusal([pod(name, 3, queue="small", nodeName="n",
                                           schedulerName="other") for name in "ab"]), "")
        scheduler = self.start_leader()
        self.await_cpu(scheduler, "root.small", "6")
        self.plane.kubectl("label", "namespace", self.ns, "monoq.dev/scheduling-")
        self.await_cpu(scheduler, "root.small", None)

        def select(labels):
            self.plane.kubectl("patch", "mutatingwebhookconfiguration/monoq", "--type=json", "-p",
                               json.dumps([{"op": "add", "value": labels,
                                            "path": "/webhooks/0/namespaceSelector/matchLabels"}]))
        self.addCleanup(select, {"monoq.dev/scheduling": "enabled"})
        select({"kubernetes.io/metadata.name": self.ns})
        self.await_cpu(scheduler, "root.small", "6")

    def test_refused_executors_show_even_if_a_standby_answered(self):
        leader = self.start_leader(free_port())
        standby = self.start_webhook()
        self.assertEqual(self.refusal(pod("driver", app_id="etl", queue="xyz")), "")
        self.await_fates("driver", "root.xyz")
        owner = owned_by("Pod", "driver", self.pods("driver")[0]["metadata"]["uid"])
        executor = pod("executor", app_id="etl", queue="small", meta=owner)
        self.assertIn("only one queue", self.tenant("create", "--dry-run=server", "-f", "-",
                                                    text=json.dumps(executor)))
        for _ in range(3):
            self.assertIn("only one queue", self.refusal(executor))
        event, = wait_for(lambda: self.events("PodRefused"), "an Event")
        self.assertEqual(event["involvedObject"]["name"], "driver")
        self.assertIn("names queue small", event["message"])
        self.assertEqual(
            api_of(standby).metrics()['monoq_admission_refusals_total{reason="QueueMismatch"}'], 3)
        wait_for(lambda: "refused 3 pods" in "".join(
            lines(api_of(leader).explain(f"application/{self.ns}/etl"))), "the explanation")

    def test_a_jobs_refused_pods_show_on_the_job(self):
        self.start_leader()
        self.assertEqual(self.refusal(job("j", 1, 5, queue="small", nodeName="n")), "")
        event = wait_for(lambda: self.events("PodRefused"), "an Event")[0]
        self.assertEqual(event["involvedObject"]["kind"], "Job")

    def test_monoq_may_change_only_its_own_annotations_on_a_node(self):
        def patch(body):
            with contextlib.closing(self.plane.connect()) as connection:
                connection.request("PATCH", "/api/v1/nodes/n", json.dumps(body), {
                    "Authorization": f"Bearer {self.plane.monoq_token}",
                    "Content-Type": "application/merge-patch+json"})
                return json.load(connection.getresponse()).get("message", "")
        for value in ("true", None):
            self.assertEqual(patch({"metadata": {"annotations": {
                "monoq.dev/reserved": value, "karpenter.sh/do-not-disrupt": value}}}), "")
        for body in ({"metadata": {"annotations": {"other": "x"}}},
                     {"spec": {"unschedulable": True}},
                     {"metadata": {"labels": {"flavor": None}}}):
            self.assertIn("may change only", patch(body))


class WithMutatingPolicy(unittest.TestCase):
    def test_pods_reach_monoq_while_the_webhook_is_down(self):
        plane = ControlPlane(server_flags=[
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true"])
        self.addCleanup(plane.close)
        guard(plane)
        plane.create([namespace("team", labels={"monoq.dev/scheduling": "enabled"})])

        def scheduler_of(ns, name):
            return plane.call("POST", f"/api/v1/namespaces/{ns}/pods?dryRun=All",
                              pod("p", schedulerName=name))["spec"]["schedulerName"]

        def is_in_force():
            with contextlib.suppress(ApiError):
                return scheduler_of("team", None) == "monoq"
        wait_for(is_in_force, "the policy")
        self.assertEqual([scheduler_of("team", "default-scheduler"), scheduler_of("team", "other"),
                          scheduler_of("default", None)], ["monoq", "other", "default-scheduler"])
