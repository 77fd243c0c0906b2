"""Room that is reserved on a node is shown to autoscalers, and kept from others."""
from control_plane import ApiError, wait_for
from guarded import Guarded
from live import fate
from manifests import HOST, claim, gang, node, pod, priority_class, storage_class

CLUSTER_AUTOSCALER = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
KARPENTER, RESERVED = "karpenter.sh/do-not-disrupt", "monoq.dev/reserved"
THEIRS = {"plain": {}, "some": {KARPENTER: "true", "note": "x"},
          "both": {KARPENTER: "true", CLUSTER_AUTOSCALER: "true"}}


class ReservedNodes(Guarded):
    def annotations(self):
        return {n["metadata"]["name"]: {key: value for key, value in
                                        n["metadata"].get("annotations", {}).items()
                                        if "kubectl" not in key and not key.endswith("/ttl")}
                for n in self.plane.items("/api/v1/nodes")}

    def stand_ins(self):
        return {p["metadata"]["uid"]: (p["status"].get("nominatedNodeName", ""), fate(p),
                                       p["spec"]["containers"][0]["resources"]["requests"]["cpu"])
                for p in self.plane.items("/api/v1/namespaces/monoq/pods")}

    def reserve(self):
        """One member runs, and room is reserved for three more."""
        self.apply(node("first", 4), [node(name, 4, annotations=THEIRS[name]) for name in THEIRS],
                   gang("g", 4, 4), pod("m0", 4, app="g", nodeSelector={HOST: "first"}))
        both = THEIRS["both"]
        self.await_value(self.annotations, {
            "first": {}, "plain": {**both, RESERVED: f"{CLUSTER_AUTOSCALER},{KARPENTER}"},
            "some": {**both, "note": "x", RESERVED: CLUSTER_AUTOSCALER},
            "both": {**both, RESERVED: ""}})
        self.await_value(lambda: sorted(self.stand_ins().values()),
                         [(name, "Unschedulable", "4") for name in sorted(THEIRS)])

    def await_release(self):
        self.await_value(self.annotations, {"first": {}, **THEIRS})
        self.await_value(self.stand_ins, {})

    def test_the_marks_go_when_the_members_come(self):
        self.start_alone()
        self.reserve()
        self.apply([pod(f"m{i}", 4, app="g") for i in (1, 2, 3)])
        self.await_nodes("m", "first", *THEIRS)
        self.await_release()

    def test_they_outlast_a_crash_and_go_if_the_reservation_has_ended_meanwhile(self):
        scheduler = self.start_alone()
        self.reserve()
        before = self.annotations(), self.stand_ins()
        scheduler.kill()
        scheduler = self.start_alone()
        self.apply(pod("other", 4))
        self.await_fates("other", "Unschedulable")
        self.assertEqual((self.annotations(), self.stand_ins()), before)
        scheduler.kill()
        self.kubectl("delete", "pod/m0", "applications.monoq.dev/g", "--force")
        self.start_alone()
        self.await_release()

    def test_monoq_may_change_nothing_else_on_a_node(self):
        self.apply(node("n"))
        for change in (["patch", "node/n", "-p", '{"spec": {"unschedulable": true}}'],
                       ["label", "node/n", "a=b"], ["annotate", "node/n", "a=b"]):
            with self.subTest(change), self.assertRaisesRegex(ApiError, "monoq-nodes"):
                # The group lets kubectl read the node first.
                self.plane.kubectl(*change, "--as=system:serviceaccount:monoq:monoq",
                                   "--as-group=system:masters")


class Nominations(Guarded):
    def nominate(self, name, to):
        self.plane.request("PATCH", f"/api/v1/namespaces/{self.ns}/pods/{name}/status",
                           {"status": {"nominatedNodeName": to}})

    def test_a_pod_is_nominated_while_its_volume_is_made_also_after_a_crash(self):
        def nominated():
            return self.pods("db")[0]["status"].get("nominatedNodeName")
        scheduler = self.start_alone()
        self.apply(node("a"), storage_class(self.ns), claim("data", self.ns),
                   pod("db", claims=["data"]))
        self.await_fates("db", "WaitingForVolumes")
        self.await_value(nominated, "a")
        scheduler.kill()
        self.start_alone()
        self.apply(node("b"))
        self.kubectl("cordon", "a")
        self.kubectl("annotate", "pvc", "data", "volume.kubernetes.io/selected-node-")
        self.await_value(nominated, "b")

    def test_a_pod_that_another_scheduler_nominated_yields_only_to_higher_priority(self):
        self.apply(node("n", 4), priority_class("above", 5),
                   pod("theirs", 3, schedulerName="other"))
        self.nominate("theirs", "n")
        self.start_alone()
        self.apply(pod("equal", 2))
        self.await_fates("equal", "Unschedulable")
        wait_for(lambda: not self.refusal(pod("higher", 2, priorityClassName="above")),
                 "the PriorityClass")
        self.await_nodes("higher", "n")
        self.await_fates("equal", "Unschedulable")
        self.nominate("theirs", None)
        self.await_nodes("equal", "n")
