"""Kinds of job that come and go, fail, or come from job_kinds. No operator runs here."""
import json
import threading

from control_plane import wait_for
from job_manifests import RENDER_KIND, kubeflow, render, train_job
from live import Live
from manifests import config_map, definition, node, pod, resource, template
from rest import Api, documents

QUEUE = 'queues = ({ name = "ml"; max = "cpu=4"; });'
QUEUED = {"labels": {"monoq.dev/queue": "ml"}}
paddle_job = kubeflow("PaddleJob", "paddleReplicaSpecs", "Master")


def kind_of(sample):
    return definition(sample["apiVersion"], sample["kind"], has_status=False)


class JobKinds(Live):
    def setUp(self):
        super().setUp()
        self.apply(node("n"), config_map(QUEUE, ns="monoq"))

    def get(self, job):
        return json.loads(self.kubectl("get", job["kind"], job["metadata"]["name"], "-o", "json"))

    def await_admitted(self, job):
        wait_for(lambda: "monoq.dev/admission" in self.get(job)["metadata"].get("annotations", {}),
                 f"{job['metadata']['name']} to be admitted")

    def await_told(self, job, text):
        def is_told():
            return any(text in event["message"] for event in self.plane.items(
                f"/api/v1/namespaces/{self.ns}/events")
                if event["involvedObject"]["name"] == job["metadata"]["name"])
        wait_for(is_told, f"an Event with {text!r}")

    def pod_of(self, job, name, **fields):
        return pod(name, meta={"ownerReferences": [{
            "apiVersion": job["apiVersion"], "kind": job["kind"], "controller": True,
            "name": job["metadata"]["name"], "uid": self.get(job)["metadata"]["uid"]}]}, **fields)

    def test_an_absent_kind_is_not_asked_for_until_it_is_installed(self):
        job = paddle_job("first", template(), template(), 3,
                         spec={"runPolicy": {"suspend": True}}, **QUEUED)
        gateway, etags = self.open_gateway(), []

        def note_discovery(exchange):
            if exchange.route == "/apis":
                etags.append(exchange.headers["If-None-Match"])
            exchange.forward()
        gateway.impose(note_discovery)
        scheduler = self.start_behind(gateway)
        # These take 14 s, in which polling for one absent kind would come round. The fifth would
        # come 16 s later, so the watch of definitions must bring the news.
        wait_for(lambda: len(etags) >= 4, "discovery to repeat")
        self.assertTrue(all(etags[1:]), etags)
        self.assertEqual(len(gateway.asked("list", "paddlejobs")), 1)
        self.assertNotIn("paddlejobs", scheduler.log())
        self.assertEqual(len(etags), 4)
        self.define(kind_of(job))
        wait_for(lambda: len(etags) > 4, "discovery of the new kind", 8)
        self.apply(job)
        self.await_admitted(job)
        self.assertIs(self.get(job)["spec"]["runPolicy"]["suspend"], False)
        self.apply(pod("p", queue="ml"))
        self.await_fates("p", "OverQuota")
        self.undefine(kind_of(job))
        self.await_fates("p", "root.ml")
        self.assertTrue(scheduler.is_ready())

    def test_try_meets_the_jobs_that_exist_and_leaves_no_trace(self):
        def sized(name, workers):
            return paddle_job(name, template(), template(), workers,
                              spec={"runPolicy": {"suspend": True}}, **QUEUED)

        def attempt(job):
            tried = api.ask(f"/api/v1/try?namespace={self.ns}", documents(job))["pods"]
            return [(each["node"] or each["reason"], each["feasible_nodes"]) for each in tried]
        old = sized("old", 1)
        self.define(kind_of(old))
        api = Api(self.start().port)
        self.apply(old)
        self.await_admitted(old)
        before = api.names("applications")
        self.assertEqual(attempt(sized("fits", 1)), [("n", ["n"])] * 2)
        self.assertEqual(attempt(sized("wide", 2)), [("OverQuota", ["n"])] * 3)
        self.assertEqual(attempt(old), [])
        self.assertIn("old", before)
        self.assertEqual(api.names("applications"), before)

    def test_a_kind_whose_list_hangs_holds_up_only_its_own_pods(self):
        job, released = paddle_job("j", template(), template(), 1, **QUEUED), threading.Event()
        self.define(kind_of(job))
        self.apply(job, pod("free", queue="ml"))
        self.apply([self.pod_of(job, f"own-{role}",
                                labels={"training.kubeflow.org/replica-type": role})
                    for role in ("master", "worker")])

        def hang(exchange):
            if exchange.resource == "paddlejobs":
                released.wait()
            exchange.forward()
        gateway = self.open_gateway()
        gateway.impose(hang)
        self.addCleanup(released.set)
        self.start_behind(gateway).await_log("paddlejobs of kubeflow.org/v1 cannot be listed")
        self.await_fates("free", "root.ml")
        self.await_fates("own", *["WaitingForAdmission"] * 2)
        released.set()
        self.await_fates("own", *["root.ml"] * 2)

    def allow_renders(self):
        self.addCleanup(self.plane.kubectl, "delete", "clusterrole,clusterrolebinding", self.ns)
        self.plane.kubectl("create", "clusterrole", self.ns, "--verb=list,watch,patch",
                           "--resource=renders.example.com")
        self.plane.kubectl("create", "clusterrolebinding", self.ns, f"--clusterrole={self.ns}",
                           "--serviceaccount=monoq:monoq")

    def test_job_kinds_is_followed_on_reload_and_at_a_restart(self):
        def configure(text):
            self.apply(config_map(text + QUEUE, ns="monoq"))
        running = render("running", template(), template(), 2, **QUEUED)
        waiting = render("waiting", template(), template(), 1, spec={"paused": True}, **QUEUED)
        self.define(kind_of(running))
        self.allow_renders()
        self.apply(running)
        # These pods name no queue, and are read before their owner's kind is known.
        self.apply([self.pod_of(running, f"p{i}", labels={"example.com/role": role})
                    for i, role in enumerate(("director", "painter", "painter"))])
        scheduler = self.start()
        self.await_fates("p", *["ApplicationRejected"] * 3)
        configure(RENDER_KIND)
        self.await_fates("p", *["root.ml"] * 3)
        self.apply(waiting)
        self.await_told(waiting, "root.ml")
        scheduler.kill()
        self.start()
        self.assertIs(self.get(waiting)["spec"]["paused"], True)
        self.kubectl("patch", "render/running", "--type=merge", '-p={"status": {"stage": "Done"}}')
        self.kubectl("delete", "pods", "--all", "--force")
        # Only the changed row tells that the first job, which has not changed since, has ended.
        configure(RENDER_KIND.replace("status.progress", "status.stage"))
        self.await_admitted(waiting)
        self.apply(pod("q", 3, queue="ml"))
        self.await_fates("q", "OverQuota")
        configure("")
        self.await_fates("q", "root.ml")

    def test_a_forbidden_kind_is_named_and_blocks_nothing(self):
        self.define(kind_of(render("any", template(), template(), 1)))
        self.apply(config_map(RENDER_KIND + QUEUE, ns="monoq"), pod("p", queue="ml"))
        self.start().await_log("renders of example.com/v1 are taken to be absent: HTTP 403")
        self.await_fates("p", "root.ml")

    def test_the_rights_of_an_older_chart_will_do(self):
        def refuse(exchange):
            if (exchange.verb, exchange.resource) in (("watch", "limitranges"),
                                                      ("list", "paddlejobs")):
                return exchange.refuse(403)
            exchange.forward()
        gateway = self.open_gateway()
        gateway.impose(refuse)
        scheduler = self.start_behind(gateway)
        scheduler.await_log("cannot watch limitranges", 2)
        self.assertTrue(scheduler.is_ready())
        self.assertNotIn("paddlejobs", scheduler.log())

    def test_a_job_is_sized_again_when_its_defaults_or_its_runtime_change(self):
        bare = template(container={"resources": {}})
        runtime, job = train_job("t", template(), bare, 1, spec={"suspend": True}, **QUEUED)
        self.define(kind_of(runtime))
        self.define(kind_of(job))
        self.start()

        def default_to(cpu):
            self.apply(resource("v1", "LimitRange", "r", spec={
                "limits": [{"type": "Container", "defaultRequest": {"cpu": cpu}}]}))
        default_to("3")
        self.apply(pod("p", queue="ml"))
        self.await_fates("p", "root.ml")
        self.apply(job)
        self.await_told(job, 'there is no TrainingRuntime "t"')
        self.apply(runtime)
        self.await_told(job, "root.ml")
        default_to("2")
        self.await_admitted(job)
