"""The network and the control plane fail. monoq carries on by itself, keeps to its quota, and is
ready only while it can see."""
import atexit
import contextlib
import functools
import os
import shutil
import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from control_plane import ApiError, ControlPlane, wait_for
from live import Live, install_chart, install_crds
from manifests import MONOQ, application, gang, node, pod, priority_class, resource
from proxies import Exchange, Gateway, Wire
from rest import Api

QUOTA, EARLY, LATE = 10, 4, 12
QUEUE = "root.default"


@functools.cache
def own_plane():
    plane = ControlPlane()
    atexit.register(plane.close)
    install_chart(plane, "--set=admission.enabled=false,admissionPolicy.enabled=false")
    return plane


class Faults(Live):
    """Pods run before the fault, and come and go during it. None is deleted afterwards, so a quota
    that was broken at any time is still broken at the end."""
    find_plane = staticmethod(own_plane)

    def sweep(self):
        self.plane.request("DELETE", f"/api/v1/namespaces/{self.ns}/pods",
                           {"gracePeriodSeconds": 0})

    def pod(self, name, cpu=1, **fields):
        return pod(name, cpu, self.ns, schedulerName=self.ns, nodeSelector={"test": self.ns},
                   **fields)

    def begin(self, through=None, user=None):
        self.proxy = through and through(self.plane)
        cluster = {"certificate-authority": self.plane.authority.name}
        if through:
            self.addCleanup(self.proxy.close)
            cluster["server"] = f"https://127.0.0.1:{self.proxy.port}"
        conf = self.plane.folder / f"{self.ns}.conf"
        conf.write_text(f'scheduler_names = ["{self.ns}"];'
                        f'queues = ({{ name = "default"; max = "cpu={QUOTA}"; }});')
        self.plane.create([node(self.ns, labels={"test": self.ns}),
                           *(self.pod(f"early{i}") for i in range(EARLY))])
        self.kubeconfig = self.plane.kubeconfig(
            self.ns, user or {"token": self.plane.monoq_token}, cluster)
        self.launch = functools.partial(self.start, "--config", conf, kubeconfig=self.kubeconfig)
        self.monoq = self.launch()
        self.await_fates("early", *[QUEUE] * EARLY)

    def delete(self, name):
        self.plane.request("DELETE", f"/api/v1/namespaces/{self.ns}/pods/{name}",
                           {"gracePeriodSeconds": 0})

    def try_to_create(self, item):
        with contextlib.suppress(ApiError):
            self.plane.create([item])
            return True

    def churn(self, **fields):
        self.delete("early0")
        self.plane.create([self.pod(f"late{i}", **fields) for i in range(LATE)])

    def refuse_evictions(self, message):
        self.begin(Gateway)
        self.proxy.rule = lambda each: each.refuse(429, message, 60) \
            if each.resource == "eviction" else each.forward()
        self.plane.create([priority_class(self.ns, 1000)])
        wait_for(lambda: self.try_to_create(self.pod("urgent", QUOTA, priorityClassName=self.ns)),
                 "the PriorityClass")
        wait_for(lambda: self.events("EvictionRefused"), "the plan to be given up", 45)
        self.assertNotIn("will be sent again", self.monoq.log())
        self.delete("urgent")
        self.churn()
        self.assert_recovers()

    def snapshot(self):
        done = subprocess.run([MONOQ, "snapshot", "--kubeconfig", self.kubeconfig],
                              capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def await_unready(self, seconds=60):
        wait_for(lambda: not self.monoq.is_ready(), "readiness to drop", seconds)

    def await_requests(self, verb, resource, count):
        wait_for(lambda: len(self.proxy.asked(verb, resource)) >= count, f"{verb} {resource}")

    def assert_recovers(self):
        waiting = EARLY - 1 + LATE - QUOTA
        self.await_fates("", *[QUEUE] * QUOTA, *["OverQuota"] * waiting)
        wait_for(self.monoq.is_ready, "readiness to return")
        summary = functools.partial(Api(self.monoq.port).ask, "/api/v1/summary")
        self.await_value(lambda: [summary()[f"pods_{s}"] for s in ("running", "waiting")],
                         [QUOTA, waiting])


def at_once(case):
    """The chosen tests of the class all start together, and each then waits for its own outcome."""
    bodies = {name: body for name, body in vars(case).items() if name.startswith("test")}
    chosen, outcomes = set(), {}

    def play(name):
        actor = Faults()
        try:
            actor.setUp()
            bodies[name](actor)
        finally:
            while actor._cleanups:  # doCleanups would swallow their failures.
                cleanup, args, options = actor._cleanups.pop()
                cleanup(*args, **options)

    def choose(self, name):
        unittest.TestCase.__init__(self, name)
        chosen.add(name)

    def start_all(cls):
        own_plane()
        pool = ThreadPoolExecutor(len(chosen))
        cls.addClassCleanup(pool.shutdown)
        outcomes.update({name: pool.submit(play, name) for name in chosen})

    return type(case.__name__, (unittest.TestCase,), {
        "__module__": __name__, "__init__": choose, "setUpClass": classmethod(start_all),
        **{name: lambda self, name=name: outcomes[name].result() for name in bodies}})


@at_once
class NetworkFaults(Faults):
    def test_connections_cut_in_the_middle_of_an_event(self):
        self.begin(Wire)
        for cuts in range(1, 4):
            wait_for(self.monoq.is_ready, "readiness")
            self.proxy.cut_after(100_000)
            self.plane.create([self.pod(f"large{cuts}", 0, annotations={"a": "x" * 200_000})])
            self.await_fates("large", *[QUEUE] * cuts)
            self.assertEqual(self.proxy.cuts, cuts)
        for cuts in range(1, 4):
            self.delete(f"large{cuts}")
        self.delete("early0")
        for i in range(LATE):
            self.plane.create([self.pod(f"late{i}")])
            time.sleep(0.002 * i)  # Before, during and after its Binding.
            self.proxy.cut_all()
            wait_for(self.monoq.is_ready, "readiness")
        self.assert_recovers()

    def test_connections_that_stall_in_silence(self):
        self.begin(Wire)
        self.await_value(lambda: len(self.events("Scheduled")), EARLY)
        time.sleep(1)  # With no write under way, only the watches can notice.
        self.proxy.stall()
        self.churn()
        self.await_unready(120)
        self.proxy.heal()
        self.assert_recovers()
        self.assertNotIn("in doubt", self.monoq.log(), "a write took a dead connection")

    def test_a_storm_of_429(self):
        self.begin(Gateway)
        self.proxy.impose(lambda each: each.send(429, b"Too many requests", retry_after=2))
        began = time.monotonic()
        self.await_unready()
        self.churn()
        self.await_requests("watch", "pods", 4)
        self.assertGreaterEqual(time.monotonic() - began, 3 * 2)
        self.assertFalse(self.monoq.is_ready())
        # With no Retry-After, as a load balancer would say it.
        self.proxy.rule = lambda each: each.refuse(429) if each.verb == "write" else each.forward()
        self.await_requests("write", "binding", 3)
        self.proxy.heal()
        self.assert_recovers()
        self.assertEqual(self.proxy.asked("list", "pods"), [])
        self.assertNotIn("will be tried again", self.monoq.log())

    def test_nobody_is_evicted_for_room_that_was_freed_unseen(self):
        self.begin(Gateway)
        self.plane.create([priority_class(self.ns, 1000)])
        urgent = self.pod("urgent", QUOTA - EARLY + 1, priorityClassName=self.ns)
        urgent["spec"]["nodeSelector"]["open"] = "yes"
        wait_for(lambda: self.try_to_create(urgent), "the PriorityClass")
        self.await_fates("urgent", "Unschedulable")
        self.proxy.impose(lambda each: each.refuse(429, retry_after=1)
                          if each.resource == "pods" else each.forward())
        self.await_requests("watch", "pods", 3)
        self.delete("early0")
        self.plane.call("PATCH", f"/api/v1/nodes/{self.ns}",
                        {"metadata": {"labels": {"open": "yes"}}})
        self.await_requests("watch", "pods", 6)
        self.proxy.heal()
        self.await_fates("urgent", QUEUE)
        self.assertEqual(self.proxy.asked("write", "eviction"), [])

    def test_an_eviction_in_doubt_is_not_followed_at_once_by_another(self):
        self.begin(Gateway)
        self.proxy.rule = lambda each: each.refuse(500) if each.resource == "eviction" \
            else each.forward()
        self.plane.create([priority_class(self.ns, 1000)])
        urgent = self.pod("urgent", QUOTA - EARLY + 1, priorityClassName=self.ns)
        wait_for(lambda: self.try_to_create(urgent), "the PriorityClass")
        began = time.monotonic()
        wait_for(lambda: len(self.events("EvictionRefused")) > 1, "a second victim")
        self.assertGreater(time.monotonic() - began, 10)

    def test_a_snapshot_outlasts_throttling(self):
        self.begin(Gateway)
        refusals = iter([True] * 2)
        self.proxy.rule = lambda each: each.refuse(429, retry_after=1) \
            if each.resource == "nodes" and next(refusals, False) else each.forward()
        self.assertIn("early0", self.snapshot())
        self.assertIsNone(next(refusals, None))

    def test_a_storm_of_500(self):
        def fail_after_doing(each):
            if each.verb == "write":
                each.ask_server().read()
            each.refuse(500)
        self.begin(Gateway)
        self.proxy.rule = fail_after_doing
        self.churn()
        self.await_requests("write", "binding", QUOTA - EARLY + 1)
        self.proxy.impose(fail_after_doing)
        self.await_unready()
        self.await_requests("list", "pods", 1)
        self.assertFalse(self.monoq.is_ready())
        self.proxy.heal()
        self.assert_recovers()

    def test_an_expired_version_and_an_expired_page(self):
        troubles = iter([410, 429, 500])

        def expire(each):
            if each.resource != "pods":
                return each.forward()
            if each.verb == "watch" and not self.proxy.asked("list", "pods"):
                return each.send_error_event(410)
            if each.verb == "list":
                each.query["limit"] = "40" if "continue" in each.query else "2"
            code = "continue" in each.query and next(troubles, None)
            return each.refuse(code) if code else each.forward()
        self.begin(Gateway)
        self.proxy.impose(lambda each: each.refuse(429) if each.resource == "pods"
                          else each.forward())
        self.await_unready()
        self.churn()
        self.proxy.rule = expire
        self.assert_recovers()
        lists = self.proxy.asked("list", "pods")
        self.assertEqual([each["limit"] for each in lists if "continue" not in each],
                         ["500", "1000"])
        self.assertEqual(lists[3:6], [lists[3]] * 3)

    def test_an_event_that_the_server_cannot_send(self):
        def stick(each):
            is_stuck = each.verb == "watch" and not self.proxy.asked("list", "pods")
            return each.send_error_event(500) if each.resource == "pods" and is_stuck \
                else each.forward()
        self.begin(Gateway)
        self.proxy.impose(stick)
        self.await_requests("watch", "pods", 1)
        self.churn()
        self.assert_recovers()
        self.assertEqual(len(self.proxy.asked("list", "pods")), 1)

    def test_a_watch_that_is_always_garbled_brings_ever_rarer_lists(self):
        self.begin(Gateway)
        began = time.monotonic()
        self.proxy.impose(lambda each: each.send(200, b'{"type": <html>\n')
                          if (each.verb, each.resource) == ("watch", "pods") else each.forward())
        self.await_requests("list", "pods", 1)
        self.churn()
        self.await_requests("list", "pods", 6)
        self.assertGreater(time.monotonic() - began, 7)
        self.await_fates("", *[QUEUE] * QUOTA, *["OverQuota"] * (EARLY - 1 + LATE - QUOTA))
        self.proxy.heal()
        self.assert_recovers()

    def test_a_server_that_has_yet_to_read_its_roles(self):
        self.begin(Gateway)
        self.proxy.impose(lambda each: each.refuse(403))
        self.await_unready()
        self.churn()
        self.await_requests("list", "applications", 4)
        self.proxy.heal()
        self.assert_recovers()
        self.assertNotIn("cannot be read for now", self.monoq.log())

    def test_a_watch_that_the_old_server_still_feeds_does_not_vouch_for_the_new_one(self):
        self.begin(Gateway)
        wait_for(lambda: "nodes" in list(self.proxy.watches.values()), "the watch on nodes")
        self.proxy.impose(lambda each: each.refuse(403), sparing={"nodes"})
        self.churn()
        wait_for(lambda: len(self.proxy.asked("list", "applications")) >= 4
                 or "cannot be read for now" in self.monoq.log(), "a verdict on applications")
        self.assertNotIn("cannot be read for now", self.monoq.log())
        self.assertEqual(self.proxy.asked("watch", "nodes"), [])
        self.proxy.heal()
        self.assert_recovers()

    def test_a_right_that_is_really_missing(self):
        self.begin(Gateway)
        self.proxy.impose(lambda each: each.refuse(403) if "monoq.dev" in each.route
                          else each.forward())
        self.monoq.await_log("Application objects cannot be read for now")
        self.churn()
        self.assert_recovers()

    def test_a_budget_that_asks_for_patience_holds_up_no_other_write(self):
        self.refuse_evictions("Cannot evict pod as it would violate the pod's disruption budget.")

    def test_a_webhook_that_refuses_an_eviction_with_429_holds_up_no_other_write(self):
        self.refuse_evictions('admission webhook "virt.example" denied the request: not migratable')

    def test_a_token_that_is_revoked_and_replaced(self):
        def issue(name):
            self.plane.create([resource("v1", "Secret", name, "monoq")])
            token = self.plane.kubectl("create", "token", "monoq", "--bound-object-kind=Secret",
                                       f"--bound-object-name={name}")
            (self.plane.folder / "next-token").write_text(token)
            os.replace(self.plane.folder / "next-token", self.plane.folder / "rotating-token")
            return token.strip()

        def is_refused(token):
            with contextlib.closing(self.plane.connect()) as connection:
                connection.request("GET", "/api", headers={"Authorization": f"Bearer {token}"})
                return connection.getresponse().status == 401
        first = issue("first")
        self.begin(Wire, {"tokenFile": "rotating-token"})
        self.plane.request("DELETE", "/api/v1/namespaces/monoq/secrets/first")
        wait_for(lambda: time.sleep(1) or is_refused(first), "the server to forget the token")
        self.churn()
        self.monoq.await_log("HTTP 401")
        self.proxy.cut_all()
        self.await_unready()
        issue("second")
        self.assert_recovers()


class ServerFaults(Faults):
    def bound_pods(self, prefix):
        return {each["metadata"]["uid"]: each["spec"]["nodeName"] for each in self.pods(prefix)
                if "deletionTimestamp" not in each["metadata"]}

    def test_the_api_server_is_killed_under_a_backlog(self):
        self.begin()
        with self.frozen():
            self.churn()
        self.plane.stop("kube-apiserver")
        self.await_unready()
        self.plane.start_api_server()
        self.assert_recovers()

    @contextlib.contextmanager
    def frozen(self, process=None):
        process = process or self.monoq.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def test_etcd_is_killed_under_a_backlog(self):
        self.begin()
        with self.frozen():
            self.churn()
            self.plane.stop("etcd")
        time.sleep(2)  # Its Bindings now wait in the API server, or fail.
        self.plane.start_etcd()
        self.assert_recovers()

    def test_etcd_comes_back_from_a_backup(self):
        self.begin()
        data, backup = self.plane.folder / "etcd-data", self.plane.folder / "etcd-backup"
        with self.frozen(self.plane.processes["etcd"]):
            shutil.copytree(data, backup)
        # So many resourceVersions are lost that the server never gets back to monoq's.
        self.plane.create([resource("v1", "ConfigMap", f"c{i}", self.ns) for i in range(300)], 4)
        self.plane.create([self.pod("lost")])
        self.await_fates("lost", QUEUE)
        self.plane.stop("kube-apiserver")
        self.plane.stop("etcd")
        self.monoq.await_log("cannot list pods")
        shutil.rmtree(data)
        backup.rename(data)
        self.plane.start_etcd()
        self.plane.start_api_server()
        self.churn()
        self.assert_recovers()

    def test_a_corrupt_value_in_etcd(self):
        key = f"/registry/cronjobs/{self.ns}/corrupt"
        self.begin(Gateway)
        self.plane.etcd_call("put", key=key, value="k8s\0garbage")
        self.addCleanup(self.plane.etcd_call, "deleterange", key=key)
        # The server would take half a minute to end the watch by itself.
        self.proxy.impose(
            lambda each: each.send_error_event(410)
            if (each.verb, each.resource) == ("watch", "cronjobs") else each.forward())
        self.monoq.await_log("cannot list cronjobs")
        self.proxy.heal()
        self.await_value(lambda: "cronjobs" in Api(self.monoq.port).send(
            "GET", "/readyz", None, {})[1], True)
        self.assertFalse(self.monoq.is_ready())
        self.churn()
        self.await_fates("", *[QUEUE] * QUOTA, *["OverQuota"] * (EARLY - 1 + LATE - QUOTA))
        self.plane.etcd_call("deleterange", key=key)
        self.assert_recovers()

    def test_the_definition_of_applications_is_deleted_and_put_back(self):
        self.begin()
        declared = [application("etl", ns=self.ns), gang("mpi", 2, ns=self.ns)]
        self.plane.create([*declared, *(self.pod(f"late-{app}{i}", app=app)
                                        for app in ("etl", "mpi") for i in range(2))])
        self.await_fates("late", *[QUEUE] * 4)
        running = self.bound_pods("late")
        self.plane.kubectl("delete", "crd", "applications.monoq.dev")
        self.monoq.await_log("Application objects cannot be read for now")
        wait_for(self.monoq.is_ready, "readiness")
        self.delete("early0")
        self.plane.create([self.pod(f"member{i}", app="etl") for i in range(LATE - 5)])
        self.plane.create([self.pod("plain")])
        self.await_fates("plain", QUEUE)
        self.await_fates("member", *["ApplicationNotFound"] * (LATE - 5))
        install_crds(self.plane)
        self.plane.create(declared)
        self.assert_recovers()
        self.assertEqual(self.bound_pods("late"), running)
        self.await_value(lambda: self.kubectl("get", "mqapp", "-o=jsonpath={..status.phase}"),
                         "Running Running")

    def test_an_object_too_deep_to_parse_in_a_watch_and_in_a_list(self):
        self.begin(Gateway)
        self.proxy.impose(Exchange.forward)
        deep = gang("deep", 1, ns=self.ns)
        deep["spec"]["taskGroups"][0]["affinity"] = functools.reduce(
            lambda inner, _: {"a": inner}, range(300), {})
        self.plane.create([deep, application("etl", ns=self.ns)])
        self.addCleanup(self.kubectl, "delete", "mqapp", "--all")
        self.churn(app="etl")
        self.assert_recovers()
        self.assertNotIn("cannot watch applications", self.monoq.log())
        self.monoq.stop()
        self.monoq = self.launch()
        self.assert_recovers()
        self.assertEqual(sorted(set(Api(self.monoq.port).names("applications")) & {"deep", "etl"}),
                         ["deep", "etl"])
        self.assertIn("deep", self.snapshot())
