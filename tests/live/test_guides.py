"""Runs the commands of the three "Coming from" guides, on the objects that each peer leaves."""
import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from control_plane import ControlPlane, free_port, wait_for
from group_manifests import VOLCANO, member_of, volcano_group, volcano_queue
from guarded import as_list
from job_manifests import job_set
from kueue_manifests import K, cluster_queue, group, kueue, via
from live import Live, fate, install_crds
from manifests import (HOST, MONOQ, SOURCE, application, config_map, definition, deployment, job,
                       namespace, node, pod, queue, queues, resource, template)
from operators import path_of
from queued_jobs import QueuedJobs, admission, small
from takeover_manifests import (DEFAULT, IN_USE, MANAGED, VOLCANO_GATE, gates, kueue_admission,
                                kueue_job, kueue_pod, kueue_workload, yunikorn_pod)

PORT = free_port()
VOLCANO_JOB = "batch.volcano.sh/v1alpha1"
# No kubelet would run the chart's pods, so the test starts monoq itself.
HELM = f"""helm() {{
    [ "$1" = uninstall ] ||
        set -- "$@" --set replicas=0,admission.url=https://127.0.0.1:{PORT}/admit
    command helm "$@"
}}
"""


def blocks_of(guide):
    text = (SOURCE / "docs" / guide).read_text()
    return [textwrap.dedent(each) for each in re.findall(r"^ *```sh\n(.*?)```", text, re.S | re.M)]


def webhooks(kind, name, webhook):
    """With no rules it is never called."""
    api = "admissionregistration.k8s.io/v1"
    return resource(api, f"{kind}WebhookConfiguration", name, webhooks=[
        {"name": webhook, "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
         "sideEffects": "None", "admissionReviewVersions": ["v1"]}])


def next_second():
    """Ages are in whole seconds."""
    time.sleep(1.01 - time.time() % 1)


class Guides(QueuedJobs, Live):
    @classmethod
    def setUpClass(cls):
        plane = ControlPlane(controllers=True)
        cls.addClassCleanup(plane.close)
        cls.find_plane = staticmethod(lambda: plane)
        plane.start_kube_scheduler({"schedulerName": DEFAULT})

    def setUp(self):
        super().setUp()
        self.folder = Path(tempfile.mkdtemp(dir=self.plane.folder))
        (self.folder / "deploy").symlink_to(SOURCE / "deploy")
        (self.folder / "monoq").symlink_to(MONOQ)
        shutil.copy(self.plane.admin, self.plane.folder / "guide.kubeconfig")
        (self.plane.folder / "guide.kubeconfig").chmod(0o600)
        self.addCleanup(self.shell, "helm uninstall monoq -n monoq --ignore-not-found")
        self.start_kubelet()

    def shell(self, commands):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", HELM + commands], cwd=self.folder, text=True,
            capture_output=True, timeout=120, env={
                "PATH": f"{self.folder}:{os.environ['PATH']}", "HOME": str(self.plane.folder),
                "KUBECONFIG": str(self.plane.folder / "guide.kubeconfig")})
        self.assertEqual(done.returncode, 0, commands + done.stdout + done.stderr)
        return done.stdout

    def start_installed(self):
        self.plane.monoq_token = self.plane.kubectl("create", "token", "monoq").strip()
        secret = self.plane.call("GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")
        for name, text in secret["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(text))
        return self.start("--admission-listen", f"127.0.0.1:{PORT}", "--tls-cert",
                          self.folder / "tls.crt", "--tls-key", self.folder / "tls.key", tls=True)

    def peer(self, ns, *names):
        """Its Deployments, whose pods never get a node."""
        self.addCleanup(self.plane.kubectl, "-n", ns, "delete", "deployments", "--all")
        return [namespace(ns), [deployment(name, 1, ns=ns, schedulerName=DEFAULT,
                                           nodeSelector={"pool": "none"}) for name in names]]

    def replicas(self, ns):
        return [each["spec"]["replicas"]
                for each in self.plane.items(f"/apis/apps/v1/namespaces/{ns}/deployments")]

    def create(self, made):
        made["metadata"]["namespace"] = self.ns
        return json.loads(self.plane.kubectl("create", "-ojson", "-f-", text=json.dumps(made)))

    def finalized(self):
        found = self.kubectl("get", "pods,workloads,clusterqueues,resourceflavors", "-ojson")
        return sorted(each["kind"] for each in json.loads(found)["items"]
                      if {IN_USE, MANAGED} & set(each["metadata"].get("finalizers", [])))

    def leave_job(self, name, size, **fields):
        made = kueue_job(name, size, **fields)
        self.create(kueue_workload(self.create(made), size, made["spec"]["template"]))

    def leave_kueues_work(self):
        """Four CPUs of quota are in use. The names sort against the order of the line."""
        flavor = kueue("ResourceFlavor", "a", nodeLabels={"pool": "a"})
        queue_objects = cluster_queue("q", group(a=4))
        for each in (flavor, queue_objects[0]):
            each["metadata"]["finalizers"] = [IN_USE]
        # kube-scheduler prefers the node that is outside the flavor.
        self.apply(node("n", 8, {"pool": "a"}), node("outside", 64), flavor, queue_objects,
                   kueue_pod("bare", node="n"), kueue_pod("ended", 0, node="n"))
        self.finish_pods("ended")
        self.kubectl("delete", "pod", "ended", "--wait=false")
        self.leave_job("runs", 3, suspend=False, nodeSelector={"pool": "a"},
                       schedulingGates=gates(K + "topology"))
        self.plane.call("PATCH", f"/apis/{K}v1beta2/namespaces/{self.ns}/workloads/"
                        "job-runs-1a2b3/status", {"status": kueue_admission("a", 3)})
        self.leave_job("z-evicted", 4)
        self.kubectl("patch", "job/z-evicted", "-p", '{"spec": {"backoffLimit": 5}}')
        next_second()
        self.create(kueue_pod("y-gated", 4))
        next_second()
        self.leave_job("x-queued", 4)
        next_second()
        self.leave_job("w-last", 4)
        self.start_operators("JobSet")
        self.apply(cluster_queue("sets", group(a=2)),
                   small(job_set, "set", labels=via("sets"), nodeSelector={"pool": "a"}))
        self.await_nodes("set", "n", "n")
        self.await_value(lambda: len(self.pods("runs")), 3)
        for each in self.pods("runs"):
            self.plane.call("PATCH", path_of("Pod", self.ns, each["metadata"]["name"]),
                            {"spec": {"schedulingGates": None}})
        self.await_nodes("runs", "n", "n", "n")

    def test_kueue(self):
        examine, install, switch, look, go_back = blocks_of("kueue.md")
        install_crds(self.plane, "--kueue")
        manifests = [self.peer("kueue-system", "kueue-controller-manager"),
                     webhooks("Mutating", "kueue-mutating-webhook-configuration",
                              "mclusterqueue.kb.io"),
                     webhooks("Validating", "kueue-validating-webhook-configuration",
                              "vclusterqueue.kb.io")]
        (self.folder / "manifests.yaml").write_text(as_list(manifests))
        self.apply(manifests)
        self.addCleanup(self.plane.kubectl, "delete", "--ignore-not-found", "-f-",
                        text=as_list(manifests[1:]))
        self.addCleanup(self.kubectl, "delete", "clusterqueues,localqueues,workloads",
                        "--all", "--wait=false")
        self.leave_kueues_work()
        left = self.finalized()
        self.assertEqual(left.count("Pod"), 3)

        self.assertIn("Kueue still runs", self.shell(examine))
        self.shell(install)
        scheduler = self.start_installed()
        self.await_fates("runs", *[f"root.{self.ns}"] * 3)
        self.assertEqual((self.finalized(), self.pods("z-")), (left, []))
        self.assertEqual(fate(self.pods("y-")[0]), "SchedulingGated")
        running = {each["metadata"]["uid"] for each in self.pods("runs")}

        self.shell(switch)
        self.await_fates("runs", *["root.q"] * 3)
        self.await_fates("bare", "root.q")
        self.await_fates("y-gated", "OverQuota")
        self.await_state("runs", "Admitted")
        self.await_fates("set", "root.sets", "root.sets")
        self.await_state("set", "Admitted", "JobSet")
        self.await_value(self.finalized, [])
        self.assertEqual(({each["metadata"]["uid"] for each in self.pods("runs")},
                          self.pods("ended")), (running, []))
        self.assertIn("job-x-queued", self.shell(look))
        self.assertEqual(admission(self.job("runs"))["podSets"][0]["flavors"], "cpu=a")
        # A lost pod's replacement has the gate of the template.
        self.kubectl("delete", "pod", self.pods("runs")[0]["metadata"]["name"])
        self.await_fates("runs", *["root.q"] * 3)

        scheduler.kill()
        scheduler = self.start_installed()
        self.finish_pods("bare")
        self.finish_pods("runs")
        self.await_fates("z-evicted", *["root.q"] * 4)
        self.assertEqual(len(self.pods("y-")[0]["spec"]["schedulingGates"]), 2)
        self.finish_pods("z-evicted")
        self.await_fates("y-gated", "root.q")
        spec = self.pods("y-")[0]["spec"]
        self.assertEqual((spec["nodeName"], spec["nodeSelector"]), ("n", {HOST: "n"}))
        self.assertEqual(self.pods("x-"), [])
        self.finish_pods("y-gated")
        self.await_nodes("x-queued", *["n"] * 4)
        self.create(kueue_pod("v-gated", 4))
        self.await_fates("v-gated", "OverQuota")
        self.await_value(lambda: self.kubectl("get", "workload/job-x-queued-1a2b3",
                                              "-ojsonpath={.status.admission.clusterQueue}"), "q")
        self.assertEqual(self.told("Preempted") | self.told("QueuedByKueue"), set())

        self.apply(pod("replica", 0, labels={**via("q"), K + "managed": "true"}),
                   pod("plain", 4, labels=via("q")))
        self.await_fates("replica", "root.q")
        self.await_fates("plain", "OverQuota")
        next_second()
        self.shell(go_back)
        scheduler.await_log("leaving admission to Kueue")
        self.await_fates("plain", "WaitingForAdmission")
        self.assertNotIn(K + "managed", self.pods("replica")[0]["metadata"]["labels"])
        self.assertIn(K + "managed", self.pods("v-gated")[0]["metadata"]["labels"])
        self.assertEqual(self.replicas("kueue-system"), [1])
        self.assertFalse(self.job("x-queued")["spec"]["suspend"])
        self.finish_pods("x-queued")
        # Kueue may now admit a job that was not next in monoq's line.
        self.apply(job("u-new", 1, own_labels=via("q"), spec={"suspend": True}))
        self.kubectl("patch", "job/u-new", "-p", '{"spec": {"suspend": false}}')
        self.await_fates("u-new", f"root.{self.ns}")
        self.assertEqual((self.pods("w-last"), admission(self.job("u-new"))), ([], {}))
        self.assertIn("schedulingGates", self.pods("v-")[0]["spec"])

    def test_yunikorn(self):
        examine, install, switch, look, go_back = blocks_of("yunikorn.md")
        self.apply(
            self.peer("yunikorn", "yunikorn-scheduler", "yunikorn-admission-controller"),
            webhooks("Mutating", "yunikorn-admission-controller-mutations", "a.example.com"),
            webhooks("Validating", "yunikorn-admission-controller-validations", "a.example.com"),
            config_map(queues(queue("a", 3), queue("default"), rules=[{"name": "provided"}]),
                       "yunikorn-configs", ns="yunikorn"), node("n"),
            yunikorn_pod("runs", "runs", "root.a", 2, nodeName="n"),
            yunikorn_pod("tg-0", "z", "root.a", gang=3, placeholder=True, nodeName="n"),
            yunikorn_pod("tg-1", "z", "root.a", gang=3, placeholder=True),
            [yunikorn_pod(f"z{i}", "z", "root.a", gang=3) for i in range(3)])
        next_second()
        self.apply(yunikorn_pod("later", "later", "root.a", 2))

        self.assertIn("YuniKorn's admission controller still runs", self.shell(examine))
        self.shell(install)
        scheduler = self.start_installed()
        self.apply(pod("probe", queue="root.default"))
        self.await_fates("probe", "root.default")
        self.assertEqual((len(self.pods("tg-")), self.stopping()), (2, []))

        self.shell(switch)
        self.await_fates("tg-")
        self.await_fates("runs", "root.a")
        self.await_fates("later", "OverQuota")
        self.assertRegex(self.shell(look), r"runs +root\.a")
        self.finish_pods("runs")
        self.await_fates("z", *["root.a"] * 3)
        self.apply(job("whole", 2, queue="root.a", schedulerName=DEFAULT,
                       own_labels={"monoq.dev/gang": "true"}))
        self.await_value(lambda: "whole" in self.told("OverQuota"), True)

        scheduler.stop()
        self.apply(application("kept"))
        self.shell(go_back)
        self.assertIn("kept", self.kubectl("get", "applications.monoq.dev"))
        self.assertEqual(self.replicas("yunikorn"), [1, 1])
        self.await_value(lambda: [each["spec"]["schedulerName"] for each in self.pods("whole")],
                         ["yunikorn"] * 2)
        self.assertEqual((self.stopping(), fate(self.pods("later")[0])), ([], "OverQuota"))

    def submit_volcano_job(self, name, phase):
        """Returns the pods that Volcano's controller would make."""
        uid = self.create(resource(VOLCANO_JOB, "Job", name, spec={
            "schedulerName": "volcano", "queue": "v",
            "tasks": [{"name": "main", "replicas": 2,
                       "template": template(schedulerName="volcano")}]}))["metadata"]["uid"]
        meta = {"ownerReferences": [{"apiVersion": VOLCANO_JOB, "kind": "Job", "name": name,
                                     "uid": uid, "controller": True}]}
        self.apply({**volcano_group(f"{name}-{uid}", 2, meta=meta, queue="v"),
                    "status": {"phase": phase}})
        labels = {"volcano.sh/queue-name": "v", "volcano.sh/task-spec": "main"}
        return lambda **fields: [pod(f"{name}-{i}", meta=meta, labels=labels, **fields,
                                     **member_of(f"{name}-{uid}", "main")) for i in range(2)]

    def await_phases(self, **wanted):
        path = f"/apis/{VOLCANO}/namespaces/{self.ns}/podgroups"
        self.await_value(lambda: {each["metadata"]["name"].split("-")[0]: each["status"]["phase"]
                                  for each in self.plane.items(path)}, wanted)

    def test_volcano(self):
        examine, stop, install, look, go_back = blocks_of("volcano.md")
        self.define(definition(VOLCANO, "Queue", "Cluster"), definition(VOLCANO_JOB, "Job"),
                    definition(VOLCANO, "PodGroup", has_status=False))
        self.apply(self.peer("volcano-system", "volcano-scheduler"), node("n"),
                   volcano_queue("v", capability={"cpu": "2"}))
        self.apply(self.submit_volcano_job("runs", "Running")(nodeName="n"))
        older = self.submit_volcano_job("older", "Pending")
        next_second()
        self.submit_volcano_job("newer", "Pending")

        self.assertIn("Volcano's scheduler still runs", self.shell(examine))
        self.shell(stop + install)
        scheduler = self.start_installed()
        self.await_fates("runs", "root.v", "root.v")
        self.assertIn("older", self.shell(look))
        self.await_phases(runs="Running", older="Pending", newer="Pending")
        self.kubectl("delete", "jobs.batch.volcano.sh/runs", "--wait=false")
        self.kubectl("delete", "pods", "--all")
        wait_for(lambda: "older" in self.told("Admitted"), "the older job")
        self.apply(older(schedulingGates=gates(VOLCANO_GATE)))
        self.await_fates("older", "root.v", "root.v")
        # The garbage collector may have been first.
        for name in re.findall(r"runs-\S+", self.shell(look)):
            self.kubectl("delete", "podgroups", "--ignore-not-found", name)
        self.await_phases(older="Running", newer="Pending")

        scheduler.stop()
        self.shell(go_back)
        self.assertEqual((self.replicas("volcano-system"), self.stopping()), ([1], []))
        self.await_phases(older="Running", newer="Pending")
