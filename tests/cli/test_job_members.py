"""The room that a job reserves goes to its own pods, and is kept only for those that will come."""
from harness import Case
from job_manifests import after, job_set, leader_worker_set, ray_job, spark, train_job
from kueue_manifests import preempts, via
from manifests import SOURCE, job, node, pod, priority_class, resource, template
from test_operators import quota, reference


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

    def test_a_stage_that_has_succeeded_needs_no_room_once_its_pods_are_gone(self):
        for kind in (job_set, train_job):
            with self.subTest(kind.__name__):
                report = self.simulate(
                    node("small", 1, {"pool": "small"}, delete_at=200), node("n", 2),
                    quota(3, preemption=preempts("LowerPriority")), priority_class("high", 9),
                    kind("j", template(run_for=10, nodeSelector={"pool": "small"}), template(), 2,
                         stage=after("leader", "Complete"), labels=via("q")),
                    job("urgent", 2, own_labels=via("q"), priorityClassName="high", run_for=50,
                        at=300))
                self.assertEqual(report.starts("j"), [0, 10, 10, 380, 380])

    def test_rays_cleanup_of_redis_runs_while_its_job_waits(self):
        waiting = ray_job("j", template(), template(), 9, labels=via("q"), meta={"uid": "1"},
                          spec={"shutdownAfterJobFinishes": False})
        cleanup = job("cleanup", 1, labels={"ray.io/node-type": "redis-cleanup",
                                            "ray.io/group": "headgroup"}, at=10)
        cleanup["metadata"].update(reference(waiting))
        report = self.simulate(node("n"), quota(3), waiting, cleanup, until="1m")
        self.assertEqual([(each["name"], each["queue"]) for each in report.pods("j", "Running")],
                         [("cleanup-00001", "root.q")])

    def test_an_app_wrapper_does_not_wait_for_a_claim_template_of_its_own(self):
        gpu = resource("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", spec={"spec": {
            "devices": {"requests": [
                {"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}}]}}})
        made = wrapped({"template": gpu}, {"template": job("inner", 1, resourceClaims=[
            {"name": "gpu", "resourceClaimTemplateName": "gpu"}])})
        made["metadata"]["labels"] = {"monoq.dev/queue": "research"}
        report = self.report("simulate", "-o", "json", SOURCE / "examples/devices/cluster.yaml",
                             self.write("in.yaml", made))
        self.assertEqual(report.starts("j"), [0])
        self.assertEqual(report.queue("root.research")["allocated"]["gpu.example.com"], "1")
