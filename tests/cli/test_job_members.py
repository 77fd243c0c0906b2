"""The room that a job reserves goes to its own pods, and is kept only for those that will come."""
from harness import Case
from job_manifests import leader_worker_set, spark
from kueue_manifests import via
from manifests import job, node, pod, resource, template
from test_operators import quota


def wrapped(*components):
    return resource("workload.codeflare.dev/v1beta2", "AppWrapper", "j", labels=via("q"),
                    spec={"components": list(components)})


class Members(Case):
    def test_pods_that_its_pods_own_take_its_room(self):
        plain = template()
        for made in [
                leader_worker_set("j", None, plain, 2, labels=via("q")),
                leader_worker_set("j", None, plain, 2, {"startupPolicy": "LeaderReady"},
                                  labels=via("q")),
                wrapped({"template": leader_worker_set("inner", plain, plain, 2)}),
                wrapped({"template": leader_worker_set("inner", None, plain, 2)}),
                wrapped({"template": spark("inner", plain, plain, 2)})]:
            with self.subTest(made):
                report = self.simulate(node("n"), quota(3), made, until="1m")
                self.assertEqual(report.starts("j"), [0, 0, 0])
                self.assertEqual([each["name"] for each in report.json["applications"]], ["j"])

    def test_an_app_wrapper_knows_the_pods_of_an_unknown_component_by_their_label(self):
        owner = {"apiVersion": "example.com/v1", "kind": "Mesh", "name": "mesh"}
        component = {"template": resource("example.com/v1", "Mesh", "mesh",
                                          spec={"template": template()}),
                     "podSets": [{"path": "template.spec.template", "replicas": 2}]}

        def made(name, wrapper):
            return pod(name, at=5, labels={"workload.codeflare.dev/appwrapper": wrapper},
                       meta={"ownerReferences": [{**owner, "uid": wrapper, "controller": True}]})
        report = self.simulate(node("n", 2), quota(2), wrapped(component), made("a", "other"),
                               made("b", "j"), made("c", "j"), until="1m")
        self.assertEqual({each["name"]: each["bound_s"] for each in report.json["pods"]},
                         {"a": None, "b": 5, "c": 5})

    def test_no_room_is_kept_for_an_index_that_has_failed(self):
        rules = [{"action": "FailIndex", "onPodConditions": [{"type": "DisruptionTarget"}]}]
        sweep = job("sweep", 3, own_labels=via("q"), spec={
            "completionMode": "Indexed", "backoffLimitPerIndex": 0,
            "podFailurePolicy": {"rules": rules}})
        report = self.simulate(node("kept", 1), node("lost", 2, delete_at=100), node("new", at=50),
                               quota(3), sweep, job("next", 2, own_labels=via("q"), at=1))
        self.assertEqual((report.nodes("sweep"), report.starts("next")), ({"kept": 1}, [100, 100]))
