"""Volcano's objects and Kubernetes' own PodGroup, against definitions with no schema."""
import json

from control_plane import wait_for
from group_manifests import (VOLCANO, in_volcano_queue, kai_queue, member_of, native_group, pods,
                             volcano_group, volcano_queue)
from live import Live, condition
from manifests import config_map, definition, node, pod, resource, template
from proxies import Exchange

VOLCANO_JOB = "batch.volcano.sh/v1alpha1"
STAND_IN = "scheduling.example.com"
HANDED_OVER = 'scheduler_names = ["monoq", "volcano", "kai-scheduler"];'


class Volcano(Live):
    def setUp(self):
        super().setUp()
        self.define(definition(VOLCANO, "Queue", "Cluster"), definition(VOLCANO_JOB, "Job"),
                    definition(VOLCANO, "PodGroup", has_status=False),
                    definition("scheduling.run.ai/v2", "Queue", "Cluster"))
        self.apply(node("n"), volcano_queue("q", capability={"cpu": "3"}))

    def hand_over(self):
        self.apply(config_map(HANDED_OVER, ns="monoq"))

    def phases(self):
        groups = self.plane.items(f"/apis/{VOLCANO}/namespaces/{self.ns}/podgroups")
        return {each["metadata"]["name"].split("-")[0]: each.get("status", {}).get("phase")
                for each in groups}

    def queues(self):
        return [each["metadata"]["name"] for each in self.plane.items(f"/apis/{VOLCANO}/queues")]

    def set_state(self, state):
        self.plane.request("PATCH", f"/apis/{VOLCANO}/queues/q/status",
                           {"status": {"state": state}})

    def succeed(self, prefix):
        for each in self.pods(prefix):
            self.plane.request(
                "PATCH", f"/api/v1/namespaces/{self.ns}/pods/{each['metadata']['name']}/status",
                {"status": {"phase": "Succeeded"}})

    def test_nothing_of_volcanos_counts_until_it_is_handed_over(self):
        self.apply(volcano_group("theirs", 2, queue="q"), pods("theirs", 2, **member_of("theirs")),
                   pod("labelled", 9, labels={"volcano.sh/queue-name": "q"}), kai_queue("k"),
                   pod("old", nodeName="n", **in_volcano_queue("q")), volcano_group("ours", 1),
                   pod("ours", annotations=member_of("ours")["annotations"]))
        self.start()
        self.await_fates("labelled", f"root.{self.ns}")
        self.await_value(self.phases, {"ours": "Running", "theirs": None})
        self.assertEqual(self.queues(), ["q"])
        self.hand_over()
        self.apply(pod("kai", schedulerName="kai-scheduler", labels={"kai.scheduler/queue": "k"}))
        self.await_fates("theirs", "root.q", "root.q")
        self.await_fates("kai", "root.k")
        self.apply(pod("beyond", **in_volcano_queue("q")))
        self.await_fates("beyond", "OverQuota")
        self.await_value(self.queues, ["default", "q", "root"])

    def test_the_phases_of_a_group(self):
        self.set_state("Closed")
        self.hand_over()
        self.apply(volcano_group("g", 2, queue="q"))
        self.start()
        self.await_value(self.phases, {"g": "Pending"})
        self.set_state("Open")
        self.await_value(self.phases, {"g": "Inqueue"})
        self.apply(pods("g", 2, **member_of("g")))
        self.await_value(self.phases, {"g": "Running"})
        self.kubectl("delete", "pod/g1", "--force")
        self.apply(pod("g1", 3, **member_of("g")))
        self.await_value(self.phases, {"g": "Unknown"})
        self.kubectl("delete", "pod/g1", "--force")
        self.apply(pod("g1", **member_of("g")))
        self.await_fates("g", "root.q", "root.q")
        self.succeed("g")
        self.await_value(self.phases, {"g": "Completed"})

    def submit(self, name):
        """Creates a Volcano Job and its PodGroup. Returns the pods that it would get."""
        path = f"/apis/{VOLCANO_JOB}/namespaces/{self.ns}/jobs"
        made = self.plane.call("POST", path, resource(VOLCANO_JOB, "Job", name, spec={
            "schedulerName": "volcano", "queue": "q",
            "tasks": [{"name": "main", "replicas": 2,
                       "template": template(schedulerName="volcano")}]}))
        uid = made["metadata"]["uid"]
        meta = {"ownerReferences": [{"apiVersion": VOLCANO_JOB, "kind": "Job", "name": name,
                                     "uid": uid, "controller": True}]}
        self.apply(volcano_group(f"{name}-{uid}", 2, meta=meta, queue="q"))
        labels = {**in_volcano_queue("q")["labels"], "volcano.sh/task-spec": "main"}
        return pods(name, 2, meta=meta, labels=labels, **member_of(f"{name}-{uid}", "main"))

    def test_a_jobs_group_is_its_admission_and_outlasts_a_restart(self):
        self.hand_over()
        scheduler = self.start()
        first = self.submit("first")
        self.await_value(self.phases, {"first": "Inqueue"})
        second = self.submit("a")
        self.await_value(self.phases, {"first": "Inqueue", "a": "Pending"})
        # A tenant who may edit the group cannot admit its job that way.
        forged = next(name for name in self.kubectl(
            "get", "podgroups.scheduling.volcano.sh", "-o", "name").split() if "/a-" in name)
        self.kubectl("patch", forged, "--type=merge", "-p", '{"status": {"phase": "Inqueue"}}')
        self.await_value(self.phases, {"first": "Inqueue", "a": "Pending"})
        scheduler.kill()
        self.start()
        self.apply(pod("lone", 2, **in_volcano_queue("q")))
        self.await_fates("lone", "OverQuota")
        self.kubectl("delete", "pod/lone", "--force")
        self.apply(first)
        self.await_value(self.phases, {"first": "Running", "a": "Pending"})
        self.succeed("first")
        self.plane.request("PATCH", f"/apis/{VOLCANO_JOB}/namespaces/{self.ns}/jobs/first/status",
                           {"status": {"state": {"phase": "Completed"}}})
        self.await_value(self.phases, {"first": "Completed", "a": "Inqueue"})
        self.apply(second)
        self.await_fates("a", "root.q", "root.q")


class Renamed:
    """A response as a server of a later release would give it."""

    def __init__(self, response):
        self.response, self.status, self.getheader = response, response.status, response.getheader

    def rename(self, data):
        return data.replace(b'"nodeSelector"', b'"schedulingGroup"').replace(
            f'"{STAND_IN}/'.encode(), b'"scheduling.k8s.io/')

    def read(self):
        """The items in the list of a built-in kind have no apiVersion."""
        data = self.response.read()
        if self.status != 200:
            return data
        answer = json.loads(self.rename(data))
        for item in answer.get("items") or []:
            item.pop("apiVersion", None)
        return json.dumps(answer).encode()

    def read1(self, size):
        return self.rename(self.response.readline())


class Native(Live):
    """The tests' server is too old for these. A gateway passes off a definition in another API
    group as Kubernetes' PodGroup, and a pod's nodeSelector as its schedulingGroup."""

    def start_behind_gateway(self):
        def rule(exchange):
            if exchange.route == "/apis":
                return exchange.refuse(404)
            if "/podgroups" in exchange.route:
                exchange.route = exchange.route.replace("scheduling.k8s.io", STAND_IN)
            del exchange.headers["Accept-Encoding"]
            exchange.ask_server = lambda: Renamed(Exchange.ask_server(exchange))
            exchange.forward()
        gateway = self.open_gateway()
        gateway.rule = rule
        self.start_behind(gateway)

    def grant_as_the_chart_does(self):
        rbac = "rbac.authorization.k8s.io"
        role = self.plane.call("GET", f"/apis/{rbac}/v1/clusterroles/monoq")
        rules = [{**rule, "apiGroups": [STAND_IN]} for rule in role["rules"]
                 if "scheduling.k8s.io" in rule.get("apiGroups", [])]
        self.plane.create([resource(f"{rbac}/v1", "ClusterRole", self.ns, rules=rules)])
        self.plane.kubectl("create", "clusterrolebinding", self.ns, f"--clusterrole={self.ns}",
                           "--serviceaccount=monoq:monoq")

    def check_condition(self, version, name):
        api = f"{STAND_IN}/{version}"
        path = f"/apis/{api}/namespaces/{self.ns}/podgroups/g"
        self.define(definition(api, "PodGroup"))
        self.grant_as_the_chart_does()
        self.apply(node("a", 2), pods("p", 3, nodeSelector={"podGroupName": "g"}))
        self.plane.create([{**native_group("g", 3), "apiVersion": api,
                            "metadata": {"name": "g", "namespace": self.ns}}])
        self.plane.request("PATCH", f"{path}/status",
                           {"status": {"conditions": [{"type": "Other", "status": "True"}]}})
        self.start_behind_gateway()

        def said(kind=name):
            return condition({"status": {}, **self.plane.call("GET", path)}, kind)
        wait_for(lambda: "cpu" in said().get("message", ""), "the reason")
        self.assertEqual((said()["status"], said()["reason"]), ("False", "Unschedulable"))
        self.apply(node("b", 1))
        self.await_value(lambda: said()["status"], "True")
        self.await_nodes("p", "a", "a", "b")
        self.assertEqual(said("Other")["status"], "True")

    def test_kubernetes_1_36(self):
        self.check_condition("v1alpha2", "PodGroupScheduled")

    def test_kubernetes_1_37(self):
        self.check_condition("v1beta1", "PodGroupInitiallyScheduled")
