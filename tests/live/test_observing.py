"""The REST API, tokens, try, snapshot and dry runs, on a real control plane."""
import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from control_plane import wait_for
from kueue_manifests import cluster_queue, flavor, group, via
from live import Live, fate, install_crds
from manifests import (MONOQ, config_map, deployment, job, namespace, node, pod, priority_class,
                       queue, queues, resource, stateful_set, storage_class, volume, workload)
from rest import Api, documents, lines

SECRET = {"env": [{"name": "PASSWORD", "value": "hunter2"}], "command": ["run", "hunter2"],
          "livenessProbe": {"exec": {"command": ["hunter2"]}}}


def monoq(*args, status=0, **options):
    done = subprocess.run([MONOQ, *map(str, args)], capture_output=True, text=True, timeout=120,
                          **options)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


@contextmanager
def forwarder(ports):
    """Plays a Service: each connection, of one GET, goes to the next port."""
    def forward():
        for port in ports:
            with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
                far.sendall(near.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                while data := far.recv(65536):
                    near.sendall(data)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        pool.submit(forward)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


class Observing(Live):
    def configure(self, config):
        self.apply(config_map(config, ns="monoq"))

    def token(self, name, *grants):
        self.kubectl("create", "serviceaccount", name)
        for scope, *rule in grants:
            role = f"{self.ns}-{name}"
            self.kubectl("create", f"{scope}role", role, *rule)
            self.kubectl("create", f"{scope}rolebinding", role, f"--{scope}role={role}",
                         f"--serviceaccount={self.ns}:{name}")
        return self.kubectl("create", "token", name).strip()

    def elsewhere(self):
        other = f"{self.ns}-hidden"
        self.plane.create([namespace(other)])
        self.addCleanup(self.plane.request, "DELETE", f"/api/v1/namespaces/{other}/pods",
                        {"gracePeriodSeconds": 0})
        return other

    def assertReplays(self, api):
        text = monoq("snapshot", "-n", "monoq", "--kubeconfig",
                     self.plane.kubeconfig("monoq", {"token": self.plane.monoq_token}))
        self.assertNotIn("hunter2", text)
        for what in ("queues", "pods", "nodes"):
            replayed = json.loads(monoq("get", what, "-f", "-", "-o", "json", input=text))
            self.await_value(lambda: api.items(what), replayed["items"])

    def test_a_snapshot_replays_to_the_same_usage_and_reasons(self):
        self.configure(queues(queue("a", max=3), queue("b"), queue("default")))
        self.apply(node("n1", 4), node("n2", 4))
        api = Api(self.start().port)
        self.start_kubelet()
        self.apply(pod("theirs", schedulerName="default-scheduler", nodeName="n1"),
                   deployment("web", 5, queue="a", container=SECRET),
                   pod("wide", 9, queue="b", annotations={"note": "hunter2"}),
                   pod("fine", 2, queue="b", container=SECRET), pod("lost", queue="nowhere"))
        self.await_fates("", *["root.a"] * 3, *["OverQuota"] * 2, "Unschedulable", "root.b",
                         "ApplicationRejected", "unrecorded")
        self.assertReplays(api)

    def test_so_does_one_with_kueue_jobs_and_volumes(self):
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors,localqueues",
                        "--all", "-A")
        self.addCleanup(self.kubectl, "delete", "daemonsets,cronjobs", "--all")
        secret = {"csi": {"driver": "disks.example", "volumeHandle": "disk",
                          "volumeAttributes": {"password": "hunter2"}}}
        nightly = {"spec": job("x", 1, container=SECRET)["spec"]}
        self.apply(node("n1", 9, {"flavor": "spot"}), flavor("spot"),
                   cluster_queue("team", group(spot=3)),
                   storage_class(self.ns, parameters={"key": "hunter2"}),
                   volume(self.ns, self.ns, on="n1", spec=secret),
                   resource("batch/v1", "CronJob", "nightly",
                            spec={"schedule": "@yearly", "suspend": True, "jobTemplate": nightly}))
        api = Api(self.start().port)
        self.start_kubelet()
        self.apply(job("first", 2, labels=via("team"), container=SECRET))
        self.await_fates("first", *["root.team"] * 2)
        self.apply(job("second", 2, labels=via("team")), workload("DaemonSet", "agent", {}),
                   stateful_set("db", 1, storage_class=self.ns, container=SECRET))
        self.await_fates("", *["root.team", "OverQuota", f"root.{self.ns}"] * 2)
        self.assertReplays(api)

    def test_a_snapshot_tells_revisions_apart_that_differ_in_what_it_cuts(self):
        self.apply(node("n1"), deployment("web", 2))
        api = Api(self.start().port)
        self.start_kubelet()
        for value in "abc":
            self.kubectl("set", "env", "deployment/web", f"KEY={value}")
            self.kubectl("rollout", "status", "deployment/web", "--timeout=60s")
        self.await_value(lambda: len(api.names("pods")), 2)
        replayed = json.loads(monoq("simulate", "-", "-o", "json",
                                    input=monoq("snapshot", "--kubeconfig", self.plane.admin)))
        self.assertEqual(sorted((p["name"], p["state"]) for p in replayed["pods"]),
                         [(name, "Running") for name in api.names("pods")])

    def test_a_snapshot_takes_the_policy_from_files(self):
        conf = self.plane.folder / f"{self.ns}.conf"
        conf.write_text('queues = ({name = "mine"; max = {cpu = "7";};});')
        text = monoq("snapshot", "--kubeconfig", self.plane.admin, "--config", conf)
        self.assertRegex(monoq("get", "queues", "-f", "-", input=text), "root.mine .* cpu=7")

    def test_a_snapshot_believes_stamped_users_only_with_the_webhook(self):
        self.configure('queues = ({name = "ann";}, {name = "nobody";});'
                       'placement = ({rule = "user";});')
        self.apply(pod("p", user="ann"))
        for flags, user in ((["--webhook"], "ann"), ([], "nobody")):
            text = monoq("snapshot", "-n", "monoq", "--kubeconfig", self.plane.admin, *flags)
            self.assertIn(f"root.{user}", monoq("get", "pods", "-f", "-", input=text))

    def test_try_sees_the_real_state_and_leaves_no_trace(self):
        self.apply(node("n1", 2), priority_class(self.ns, 50), pod("old", 2), resource(
            "v1", "LimitRange", "defaults", spec={"limits": [
                {"type": "Container", "defaultRequest": {"cpu": "1"}}]}))
        self.kubectl("annotate", "namespace", self.ns,
                     'yunikorn.apache.org/namespace.quota={"cpu": 9}')
        api = Api(self.start().port)
        self.await_fates("old", f"root.{self.ns}")

        def attempt(*objects):
            return json.loads(monoq("try", "-", "-n", self.ns, "--server", api.url, "-o", "json",
                                    input=documents(*objects)))["pods"]
        self.assertEqual([p["reason"] for p in attempt(
            deployment("web", 2, container={"resources": {}}))], ["Unschedulable"] * 2)
        self.assertEqual(attempt(pod("wide", 8))[0]["reason"], "OverQuota")
        self.assertIn("room is held", attempt(pod("high", priorityClassName=self.ns))[0]["message"])
        self.assertEqual([p["node"] for p in attempt(workload("DaemonSet", "d", {}, 0))], ["n1"])
        self.assertEqual([p["metadata"].get("deletionTimestamp") for p in self.pods()], [None])
        self.assertEqual((api.names("pods"), len(api.items("decisions"))), (["old"], 1))

    def test_try_updates_a_workload_that_exists(self):
        def web(replicas, cpu="0.5", **fields):
            return deployment("web", replicas, cpu, **fields)

        def attempt(manifest):
            tried = api.ask(f"/api/v1/try?namespace={self.ns}", documents(manifest))["pods"]
            return [p["node"] or p["reason"] for p in tried]
        selector = {"nodeSelector": {"disk": "ssd"}}
        self.apply(node("n1", 4, {"disk": "ssd"}), storage_class(self.ns))
        api = Api(self.start().port)
        self.start_kubelet()
        self.kubectl("apply", "-f", "-", text=documents(
            web(4, **selector), stateful_set("db", 1, 0), job("once", 1, 0),
            workload("DaemonSet", "agent", {}, 0)))
        self.addCleanup(self.kubectl, "delete", "daemonsets", "--all")
        for what in ("deployment/web", "statefulset/db", "daemonset/agent"):
            self.kubectl("rollout", "status", what, "--timeout=60s")
        self.await_nodes("once", "n1")
        self.assertEqual(attempt([web(4, **selector), stateful_set("db", 1, 0), job("once", 1, 0),
                                  workload("DaemonSet", "agent", {}, 0)]), [])
        self.assertEqual(attempt(stateful_set("db", 3, 0)), ["n1"] * 2)
        self.assertEqual(attempt(web(9, **selector)), ["n1"] * 4 + ["Unschedulable"])
        # A rollout's first pods, while those that they replace are still there.
        self.assertEqual(attempt(web(4, 2, **selector)), ["n1", "Unschedulable"])
        self.assertEqual(set(attempt(web(4))), {"n1"})
        self.assertEqual(len(self.pods()), 7)

    def test_a_standby_names_the_leader_and_explains_nothing(self):
        self.addCleanup(self.plane.kubectl, "-n", "monoq", "delete", "lease", "--all")
        self.apply(node("n1"), pod("wide", 99))
        leader = self.start("--leader-elect")
        leader.await_log("leading")
        standby = self.start("--leader-elect")
        standby.await_log("the leader is")
        api = Api(standby.port)
        holder = self.plane.kubectl("-n", "monoq", "get", "lease", "monoq", "-o",
                                    "jsonpath={.spec.holderIdentity}").rpartition("_")[0]
        for what in ("summary", "pods", "decisions", f"explain/pod/{self.ns}/wide"):
            self.assertIn(f"the leader is {holder};",
                          api.ask(f"/api/v1/{what}", status=503)["error"])
        self.assertEqual(len(api.ask("/ws/v1/partition/default/nodes")), 1)
        self.assertEqual((api.headers["Monoq-Leader"], api.headers["Connection"]),
                         (holder, "close"))
        self.assertNotIn("monoq_queue_waiting_pods{", api.ask("/metrics"))
        self.assertIn("stands by", monoq("get", "pods", "--server", api.url, status=1))
        self.await_fates("wide", "Unschedulable")
        with forwarder([standby.port] * 3 + [leader.port]) as service:
            self.assertIn("Unschedulable", monoq("get", "pods", "--server", service))
        leader.stop()
        standby.await_log("leading")
        self.assertEqual(api.names("pods"), ["wide"])
        self.assertNotIn("Monoq-Leader", api.headers)

    def test_a_dry_run_writes_nothing(self):
        def writes():
            text = self.plane.request("GET", "/metrics").decode()
            return sorted(line for line in text.splitlines()
                          if line.startswith("apiserver_request_total") and any(
                              f'resource="{name}"' in line for name in ("pods", "applications"))
                          and 'verb="LIST"' not in line and 'verb="WATCH"' not in line
                          and 'verb="GET"' not in line)
        self.apply(node("n1", 3), priority_class(self.ns, 50),
                   pod("low", 2, schedulerName="default-scheduler", nodeName="n1"),
                   pod("fits", schedulerName="default-scheduler"), pod("wide", 9),
                   pod("high", 2, priorityClassName=self.ns))
        before, writes_before = self.pods(), writes()
        scheduler = self.start("--dry-run")
        api = Api(scheduler.port)
        scheduler.await_log(f"would evict {self.ns}/low from n1")
        self.await_value(lambda: {p["name"]: p["reason"] for p in api.items("pods?q=wide")},
                         {"wide": "Unschedulable"})
        self.assertIn("would have been evicted", " ".join(lines(api.explain(f"pod/{self.ns}/low"))))
        self.assertTrue(api.ask("/api/v1/summary")["dry_run"])
        scheduler.stop()
        self.assertEqual((self.pods(), writes()), (before, writes_before))
        self.assertEqual(self.plane.items(f"/api/v1/namespaces/{self.ns}/events"), [])

    def test_a_dry_run_follows_the_real_scheduler(self):
        self.apply(node("n1", 8), node("n2", 2), pod("p", schedulerName="default-scheduler"))
        scheduler = self.start("--dry-run")
        scheduler.await_log(f"would bind {self.ns}/p to n1")
        self.plane.request("POST", f"/api/v1/namespaces/{self.ns}/pods/p/binding",
                           resource("v1", "Binding", "p", target={"name": "n2"}))
        self.await_value(lambda: [n["pods"] for n in Api(scheduler.port).items("nodes")], [0, 1])

    def test_a_tenant_sees_only_their_namespaces(self):
        other = self.elsewhere()
        self.configure('queues = ({name = "shared"; max = {cpu = "3";};'
                       '  limits = ({users = ["hidden-user"]; max_applications = 9;});});'
                       'placement = ({rule = "provided";}, {rule = "namespace"; create = true;});')
        self.apply(node("n1"), priority_class(self.ns, 50), pod("victim", 3, queue="shared"))
        port = self.start("--require-token").port
        self.start_kubelet()
        self.await_fates("victim", "root.shared")
        self.apply(pod("hidden-holder", 3, queue="shared", ns=other, priorityClassName=self.ns),
                   pod("hidden-waiter", 2, queue="shared", ns=other), pod("hidden-own", ns=other))
        self.await_fates("victim")
        self.apply(pod("mine", queue="shared"))
        self.await_fates("mine", "OverQuota")
        tenant = Api(port, self.token("tenant", ("", "--verb=list", "--resource=pods")))
        admin = Api(port, self.plane.token)
        partition = "/ws/v1/partition/default"
        for target in ("/api/v1/pods?node=n1", "/api/v1/applications", "/api/v1/queues",
                       "/api/v1/decisions", "/api/v1/usage", f"/api/v1/explain/pod/{self.ns}/mine",
                       f"/api/v1/explain/pod/{self.ns}/victim", "/api/v1/explain/node/n1",
                       "/api/v1/timeline", "/api/v1/explain/queue/shared",
                       "/api/v1/explain/queue/root", f"{partition}/nodes", f"{partition}/queues",
                       f"{partition}/applications/active", f"{partition}/usage/users"):
            wait_for(lambda: "hidden" in json.dumps(admin.ask(target)), target)
            self.assertNotIn("hidden", json.dumps(tenant.ask(target)), target)
        self.assertIn("An application of another namespace holds cpu 3 of it.",
                      lines(tenant.explain(f"pod/{self.ns}/mine")))
        self.assertEqual(tenant.names("pods"), ["mine"])
        for what in (f"pod/{other}/hidden-own", f"application/{other}/hidden-own",
                     f"queue/root.{other}"):
            admin.explain(what)
            tenant.explain(what, status=404)
        for target in ("/metrics", "/ws/v1/config", "/api/v1/explain/rebalance"):
            tenant.ask(target, status=403)
        tried = tenant.ask("/api/v1/try", documents(pod("new", queue="shared", ns=self.ns)))
        self.assertEqual(tried["pods"][0]["reason"], "OverQuota")
        for ns in (other, "absent"):
            self.assertIn(f"a Pod in namespace {ns}", tenant.ask(
                "/api/v1/try", documents(pod("new", ns=ns)), status=403)["error"])
        tenant.ask("/api/v1/try", documents(node("n9")), status=403)

    def test_a_tenant_is_not_told_which_job_has_suspended_theirs(self):
        def whole(name, **more):
            labels = {"monoq.dev/queue": "shared", "monoq.dev/gang": "true"}
            return job(name, 1, 3, {"suspend": True}, own_labels=labels, **more)
        other = self.elsewhere()
        self.addCleanup(self.plane.request, "DELETE", f"/apis/batch/v1/namespaces/{other}/jobs",
                        {"propagationPolicy": "Background"})
        self.configure('queues = ({name = "shared"; max = {cpu = "3";};});')
        self.apply(node("n1"), priority_class(self.ns, 50), whole("mine"))
        port = self.start("--require-token").port
        self.start_kubelet()
        self.await_fates("mine", "root.shared")
        self.apply(*(whole(f"hidden-{i}", ns=other, priorityClassName=self.ns) for i in range(2)))
        tenant = Api(port, self.token("tenant", ("", "--verb=list", "--resource=pods")))
        admin = Api(port, self.plane.token)
        self.await_value(lambda: [(j["name"], j["reason"]) for j in admin.items("jobs")],
                         [("hidden-1", "OverQuota"), ("mine", "OverQuota"), ("hidden-0", None)])
        for target in ("jobs", "timeline", "decisions?jobs=true",
                       f"explain/job/{self.ns}/mine",
                       f"explain/application/{self.ns}/mine", "explain/queue/shared",
                       "explain/node/n1"):
            self.assertIn("hidden", json.dumps(admin.ask(f"/api/v1/{target}")), target)
            self.assertNotIn("hidden", json.dumps(tenant.ask(f"/api/v1/{target}")), target)
        self.assertIn("for a job of another namespace",
                      tenant.explain(f"job/{self.ns}/mine")["summary"])
        self.assertEqual(tenant.ask("/api/v1/summary")["jobs_waiting"], 1)
        tenant.explain(f"job/{other}/hidden-0", status=404)

    def test_tokens_are_demanded_reviewed_once_and_sent_over_tls(self):
        def reviews():
            return sum(float(line.split()[-1])
                       for line in self.plane.request("GET", "/metrics").decode().splitlines()
                       if line.startswith("apiserver_request_total") and "tokenreviews" in line)
        cert, key = (self.plane.folder / f"{self.ns}.{end}" for end in ("crt", "key"))
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", cert,
                        "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1",
                        "-subj", "/CN=monoq"], check=True, capture_output=True)
        self.apply(node("n1"))
        scheduler = self.start("--require-token", "--tls-cert", cert, "--tls-key", key, ready=False)
        scheduler.await_log("every list is complete")

        def caller(token=None):
            return Api(scheduler.port, token, ssl.create_default_context(cafile=cert))
        for target in ("/healthz", "/"):
            caller().ask(target)
        for target in ("/api/v1/nodes", "/metrics", "/ws/v1/partitions"):
            caller().ask(target, status=401)
            caller("wrong").ask(target, status=401)
        caller(self.token("nobody")).ask("/api/v1/nodes", status=403)
        scraper = caller(self.token("scraper", ("cluster", "--verb=get",
                                                "--non-resource-url=/metrics")))
        before = reviews()
        self.assertEqual([scraper.metrics()["monoq_nodes"] for _ in range(5)], [1] * 5)
        self.assertEqual(reviews(), before + 1)
        scraper.ask("/api/v1/pods", status=403)
        remote = ["get", "nodes", "--server", scraper.url, "--certificate-authority", cert]
        self.assertIn("n1", monoq(*remote, "--token-file", "-", input=self.plane.token + "\n"))
        self.assertIn("--token", monoq(*remote, status=1))
        self.assertIn("certificate", monoq(*remote[:4], status=1))
        self.assertIn("must be PEM", monoq("run", "--kubeconfig", self.plane.admin, "--listen",
                                           "127.0.0.1:0", "--tls-cert", key, "--tls-key", key,
                                           status=1))

    def test_a_flood_of_bad_tokens_leaves_a_good_one_working(self):
        port = self.start("--require-token").port
        admin = Api(port, self.plane.token)
        admin.ask("/api/v1/summary")
        with ThreadPoolExecutor(8) as pool:
            statuses = set(pool.map(
                lambda i: Api(port, f"bad-{i}").send("GET", "/metrics", None, {})[0], range(600)))
        self.assertEqual(statuses, {401})
        admin.ask("/api/v1/summary")

    def test_metrics_follow_bindings_and_reloads(self):
        self.apply(node("n1"), pod("p"))
        api = Api(self.start().port)
        self.await_value(lambda: api.metrics()["monoq_bindings_total"], 1)
        self.assertEqual(fate(self.pods()[0]), f"root.{self.ns}")
        self.configure("queues = oops")
        self.await_value(lambda: api.metrics()["monoq_config_last_reload_successful"], 0)
        self.assertFalse(api.ask("/ws/v1/scheduler/healthcheck")["Healthy"])
        self.configure("strict_queues = true;")
        self.await_value(lambda: api.metrics()["monoq_config_last_reload_successful"], 1)
        self.assertEqual(api.metrics()['monoq_config_reloads_total{result="failure"}'], 1)

    def test_refused_requests_are_counted(self):
        token = self.token("blind")
        scheduler = self.start(kubeconfig=self.plane.kubeconfig("blind", {"token": token}),
                               ready=False)
        scheduler.await_log("cannot list")
        api = Api(scheduler.port)
        self.assertGreater(api.metrics()['monoq_api_errors_total{code="403"}'], 0)
        self.assertFalse(api.ask("/api/v1/summary")["ready"])
        api.explain("node/n1", status=503)
