"""Constraints that came after Kubernetes 1.34."""
from harness import Case
from manifests import claim, node, pod, resource, storage_class, volume

RUNS = "root.default"
DRIVER = "disks.example"
RESTART_ALL = {"restartPolicy": "Never", "restartPolicyRules": [
    {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [88]}}]}
FEATURES = [
    ("RestartAllContainersOnContainerExits", {"container": RESTART_ALL}),
    ("RestartAllContainersOnContainerExits", {"initContainers": [{"name": "i", **RESTART_ALL}]}),
    ("UserNamespacesHostNetworkSupport", {"hostNetwork": True, "hostUsers": False}),
    ("VolumeBindMountOptions", {"container": {"volumeMounts": [
        {"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]}]}}),
]


def declaring(name, *features, **more):
    made = node(name, **more)
    made["status"]["declaredFeatures"] = features
    return made


def pool(name, template):
    return resource("sim.monoq.dev/v1alpha1", "NodePool", name, spec={"max": 1, "template": {
        "spec": template["spec"], "status": template["status"]}})


def tainted(name, value):
    return node(name, spec={"taints": [{"key": "sla", "value": value, "effect": "NoSchedule"}]})


def tolerating(operator, value):
    return [{"key": "sla", "operator": operator, "value": value, "effect": "NoSchedule"}]


def csi_driver(prevents, **more):
    return resource("storage.k8s.io/v1", "CSIDriver", DRIVER, **more,
                    spec={"preventPodSchedulingIfMissing": prevents})


def csi_node(name, driver, **more):
    return resource("storage.k8s.io/v1", "CSINode", name, **more,
                    spec={"drivers": [{"name": driver, "nodeID": name}]})


class DeclaredFeatures(Case):
    def test_a_pod_waits_for_a_node_that_declares_what_it_implies(self):
        for feature, fields in FEATURES:
            with self.subTest(fields):
                work = [declaring("n", "Other"), pod("p", **fields), pod("plain", hostUsers=False)]
                report = self.simulate(work)
                self.assertFates(report, p="Unschedulable", plain=RUNS)
                self.assertIn(f"not declare the feature {feature}", report.message("p"))
                report = self.simulate(work, declaring("n", "Other", feature, at=9))
                self.assertEqual(report.starts("p"), [9])

    def test_a_node_may_stop_declaring_it(self):
        feature, fields = FEATURES[0]
        report = self.simulate(declaring("n", feature), node("n", at=5), pod("p", **fields, at=9))
        self.assertFates(report, p="Unschedulable")

    def test_the_pool_that_declares_it_grows(self):
        feature, fields = FEATURES[0]
        report = self.simulate(pool("a", node("")), pool("b", declaring("", feature)),
                               pod("p", **fields))
        self.assertEqual([n["name"] for n in report.json["nodes"]], ["b-1"])


class NumericTolerations(Case):
    def test_they_compare_the_taints_value_as_an_integer(self):
        nodes = [tainted(f"n{i}", value)
                 for i, value in enumerate(["-5", "95", "950", "1000", "0990", "high", ""])]
        self.write("nodes.yaml", nodes)
        for operator, feasible in (("Gt", ["n3"]), ("Lt", ["n0", "n1"]), ("Equal", ["n2"])):
            tried = self.report("try", self.write("p.yaml", pod("p", tolerations=tolerating(
                operator, "950"))), "-f", "nodes.yaml", "-o", "json")
            self.assertEqual(tried.json["pods"][0]["feasible_nodes"], feasible)

    def test_pods_that_differ_only_in_the_operator_are_told_apart(self):
        report = self.simulate(tainted("n", "9"), pod("above", tolerations=tolerating("Gt", "5")),
                               pod("below", tolerations=tolerating("Lt", "5")))
        self.assertFates(report, above=RUNS, below="Unschedulable")

    def test_a_flavor_may_give_one(self):
        report = self.simulate(tainted("n", "9"), pod("p"), conf='''
            flavors = ({name = "any"; tolerations = ({key = "sla"; operator = "Gt"; value = 5;});});
            queues = ({name = "default"; max = "cpu@any=4";
                       resource_groups = ({resources = ["cpu"]; flavors = ["any"];});});''')
        self.assertFates(report, p=RUNS)

    def test_the_pool_whose_taint_is_tolerated_grows(self):
        report = self.simulate(pool("a", tainted("", "1")), pool("b", tainted("", "9")),
                               pod("p", tolerations=tolerating("Gt", "5")))
        self.assertEqual(report.nodes("p"), {"b-1": 1})

    def test_a_bound_that_is_no_integer_is_refused(self):
        self.write("in.yaml", pod("p", tolerations=tolerating("Gt", "9.5")))
        self.assertIn("needs an integer", self.monoq("simulate", "in.yaml", status=1).stderr)


class RequiredDrivers(Case):
    def test_a_pod_goes_only_where_its_volumes_driver_is_installed(self):
        nodes = [node(name) for name in "abc"] + [csi_node("b", "other"), csi_node("c", DRIVER)]
        for storage in ([volume("v", "s"), claim("c", "s", volume="v")],
                        [storage_class("s"), claim("c", "s")]):
            for prevents, place in ((True, "c"), (False, "a")):
                report = self.simulate(nodes, storage, csi_driver(prevents), pod("p", claims=["c"]))
                self.assertEqual(report.nodes("p"), {place: 1})

    def test_it_waits_until_the_driver_comes_or_is_no_longer_required(self):
        work = [node("n"), volume("v", "s"), claim("c", "s", volume="v"), pod("p", claims=["c"])]
        self.assertIn(f"the CSI driver {DRIVER}",
                      self.simulate(work, csi_driver(True)).message("p"))
        for change in ([csi_driver(True), csi_node("n", DRIVER, at=9)],
                       [csi_driver(True), csi_driver(False, at=9)],
                       [csi_driver(True, delete_at=9)]):
            self.assertEqual(self.simulate(work, change).starts("p"), [9])


class Others(Case):
    def test_a_pod_that_is_shrinking_keeps_its_room_until_it_has(self):
        def resized(has, **when):
            return pod("old", nodeName="n", resources={"requests": {"cpu": "1"}},
                       status={"resources": {"requests": {"cpu": has}}}, **when)
        report = self.simulate(node("n", 4), resized("4"), resized("1", at=9), pod("new", 2))
        self.assertEqual(report.starts("new"), [9])

    def test_kubernetes_composite_groups_are_named_and_skipped(self):
        api, kind = "scheduling.k8s.io/v1alpha3", "CompositePodGroup"
        report = self.simulate(node("n"), pod("p"), resource(api, kind, "x"))
        self.assertFates(report, p=RUNS)
        self.assertIn(f"does not read {kind} of {api}", report.stderr)
