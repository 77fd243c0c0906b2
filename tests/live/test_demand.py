"""The API server takes the demand pods that show a flavor's nodes to autoscalers."""
from control_plane import wait_for
from guarded import Guarded
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from live import fate, install_crds
from manifests import (HOST, REQUIRED, ZONE, among, claim, gang, job, namespace, node, pod,
                       priority_class, resource, storage_class, volume)

SPOT = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
Q = {"labels": {**via("q"), "app": "web"}}


def terms(demand):
    return demand["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]


class Demand(Guarded):
    def setUp(self):
        super().setUp()
        install_crds(self.plane, "--kueue")
        self.addCleanup(self.plane.kubectl, "delete", "clusterqueues,resourceflavors", "--all")
        self.apply(node("idle"), flavor("a", tolerations=[SPOT]), cluster_queue("q", group(a=99)))

    def demands(self):
        return self.plane.items("/api/v1/pods?labelSelector=monoq.dev/demand")

    def namespaces(self):
        return sorted(p["metadata"]["namespace"] for p in self.demands())

    def await_demand(self):
        self.await_fates("web", "WaitingForNodes")
        self.await_value(lambda: list(map(fate, self.demands())), ["Unschedulable"])
        self.assertEqual(self.events("DemandRefused"), [])
        return self.demands()[0]

    def add_node(self, **more):
        self.apply(node("new", labels={"flavor": "a"}, **more))
        self.await_nodes("web", "new")
        self.await_value(self.demands, [])

    def shown_once(self):
        """Returns the only demand pod, and checks that a crash does not replace it."""
        scheduler = self.start_alone()
        demand = self.await_demand()
        self.assertEqual(terms(demand)[0]["matchExpressions"][0],
                         among("flavor", "a")["matchExpressions"][0])
        scheduler.kill()
        self.start_alone()
        # Once a new pod has its reason, the successor has dealt with the old ones.
        self.apply(namespace(f"{self.ns}-probe"), pod("probe", 999, ns=f"{self.ns}-probe"))
        self.plane.kubectl("-n", f"{self.ns}-probe", "wait", "pod/probe",
                           "--for=condition=PodScheduled=False")
        self.plane.kubectl("-n", f"{self.ns}-probe", "delete", "pod/probe")
        self.assertEqual(self.await_demand()["metadata"]["uid"], demand["metadata"]["uid"])
        return demand

    def test_it_has_all_that_keeps_its_pod_off_a_node(self):
        gpu = {"cpu": "2", "example.com/gpu": "1", "hugepages-2Mi": "4Mi", "memory": "1500M"}
        ports = [{"containerPort": 53, "hostPort": 53, "protocol": "UDP"},
                 {"containerPort": 80, "hostPort": 8080, "hostIP": "127.0.0.1"}]
        apart = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
        own = {"key": "old", "value": "x", "effect": "NoExecute", "tolerationSeconds": 5}
        others = {f"any{i}": name for i, name in enumerate(gpu) if name != "cpu"}
        self.apply([kueue("ResourceFlavor", name) for name in others], cluster_queue(
            "q", group(a=2), *[group(each, **{name: gpu[each]}) for name, each in others.items()]))
        self.apply(storage_class(self.ns), volume(self.ns, self.ns), claim("data", self.ns), pod(
            "web", **Q, priorityClassName="system-node-critical", claims=["data"],
            container={"ports": ports, "resources": {"limits": gpu}}, tolerations=[own],
            initContainers=[{"name": "sidecar", "image": "pause", "restartPolicy": "Always",
                             "ports": ports[:1]}],
            affinity={"podAntiAffinity": {REQUIRED: [apart, {**apart, "namespaceSelector": {}}]}},
            topologySpreadConstraints=[
                {**apart, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]))
        spec = self.shown_once()["spec"]
        self.assertEqual(spec["priorityClassName"], "system-node-critical")
        self.assertEqual(spec["containers"][0]["resources"], {"limits": gpu, "requests": gpu})
        self.assertEqual(sorted(p["hostPort"] for p in spec["containers"][0]["ports"]), [53, 8080])
        self.assertEqual(spec["volumes"][0]["persistentVolumeClaim"], {"claimName": "data"})
        self.assertEqual(len(spec["affinity"]["podAntiAffinity"][REQUIRED]), 3)
        self.assertIn(SPOT, spec["tolerations"])
        self.assertIn("old", [t["key"] for t in spec["tolerations"]])
        self.add_node(spec={"taints": [{"key": "spot", "effect": "NoSchedule"}]},
                      room={"example.com/gpu": "1", "hugepages-2Mi": "1Gi"})

    def test_a_jobs_demand_pods_keep_to_each_other_as_its_pods_will(self):
        own = {"labelSelector": {"matchLabels": {"app": "web"}}}
        spread = {"topologyKey": "rack", "maxSkew": 2, "minDomains": 2, "nodeTaintsPolicy": "Honor",
                  "nodeAffinityPolicy": "Ignore", "whenUnsatisfiable": "DoNotSchedule"}
        self.apply(job("web", 2, own_labels=via("q"), spec={"suspend": True}, affinity={
            "podAffinity": {REQUIRED: [{**own, "topologyKey": ZONE}]},
            "podAntiAffinity": {REQUIRED: [{**own, "topologyKey": HOST}]}},
            topologySpreadConstraints=[{**own, **spread}]))
        self.start_alone()
        self.await_value(lambda: list(map(fate, self.demands())), ["Unschedulable"] * 2)
        for demand in self.demands():
            labels, spec = demand["metadata"]["labels"], demand["spec"]
            self.assertNotIn("app", labels)
            peers = {"labelSelector": among("monoq.dev/demand-set", labels["monoq.dev/demand-set"])}
            self.assertEqual(spec["topologySpreadConstraints"], [{**peers, **spread}])
            for kind, key in (("podAffinity", ZONE), ("podAntiAffinity", HOST)):
                self.assertIn({**peers, "topologyKey": key}, spec["affinity"][kind][REQUIRED])
        self.kubectl("annotate", "job/web", "monoq.dev/hold=true")
        self.await_value(self.demands, [])

    def test_a_priority_class_that_was_deleted(self):
        self.apply(priority_class("gone", 7))
        wait_for(lambda: not self.refusal(pod("web", **Q, priorityClassName="gone")), "the class")
        self.kubectl("delete", "priorityclass/gone")
        self.assertEqual(self.shown_once()["metadata"]["namespace"], self.ns)
        self.add_node()

    def test_restricted_pod_security(self):
        self.apply(pod("web", **Q))
        self.kubectl("label", "namespace", self.ns, "pod-security.kubernetes.io/enforce=restricted")
        self.assertIn("violates PodSecurity", self.refusal(pod("lax")))
        self.assertEqual(self.shown_once()["metadata"]["namespace"], self.ns)
        self.add_node()

    def test_a_limit_range_that_each_container_meets_but_not_their_sum(self):
        made = pod("web", 2, **Q)
        made["spec"]["containers"].append({**made["spec"]["containers"][0], "name": "second"})
        self.apply(resource("v1", "LimitRange", "small", spec={"limits": [
            {"type": "Container", "max": {"cpu": "2"}}]}), made)
        requests = self.shown_once()["spec"]["containers"][0]["resources"]["requests"]
        self.assertEqual(requests, {"cpu": "4"})
        self.add_node()

    def limit(self, **hard):
        self.apply(resource("v1", "ResourceQuota", "cap", spec={"hard": hard}))
        self.kubectl("wait", "--for=jsonpath={.status.used}", "resourcequota/cap")

    def test_a_resource_quota_that_its_pod_has_used_up(self):
        self.apply(pod("web", 4, **Q, priorityClassName="system-node-critical"))
        self.limit(cpu="4")
        self.assertNotIn("priorityClassName", self.shown_once()["spec"])
        self.add_node()

    def test_outside_its_namespace_it_asks_for_the_nodes_of_its_pods_volume(self):
        self.apply(volume(self.ns, self.ns, "new"), claim("data", self.ns, volume=self.ns),
                   pod("web", claims=["data"], **Q))
        self.limit(pods="1")
        demand = self.shown_once()
        self.assertNotIn("volumes", demand["spec"])
        self.assertIn(among(HOST, "new")["matchExpressions"][0],
                      terms(demand)[0]["matchExpressions"])
        self.add_node()

    def test_a_gang_is_shown_as_far_as_its_resource_quota_would_let_it_grow(self):
        self.limit(pods="3")
        self.apply(gang("g", 5), pod("web", app="g", **Q))
        self.start_alone()
        event, = wait_for(lambda: self.events("DemandRefused"), "the Event")
        self.assertIn("exceeded quota", event["message"])
        self.await_value(self.namespaces, ["monoq", self.ns, self.ns])
        self.add_node()

    def test_a_present_members_demand_pod_leaves_the_quota_to_an_absent_ones(self):
        self.apply(gang("g", 2), pod("web", app="g", claims=["data"], **Q), claim("data", self.ns),
                   storage_class(self.ns), volume(self.ns, self.ns))
        scheduler = self.start_alone()
        self.await_value(self.namespaces, [self.ns] * 2)
        scheduler.kill()
        absent, = [p for p in self.demands() if "volumes" not in p["spec"]]
        self.kubectl("delete", "pod", absent["metadata"]["name"])
        self.limit(pods="2")
        self.start_alone()
        self.await_value(self.namespaces, ["monoq", self.ns])
        self.add_node()
