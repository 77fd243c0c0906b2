"""Devices that pods claim: their life, and their part in quota, gangs, jobs and preemption."""
import json

from device_manifests import (API, ATTRIBUTES, DRIVER, GPU, allocated_claim, claim_template, device,
                              device_class, devices, from_template, gpu_node, request,
                              resource_claim, resource_slice, sharing)
from group_manifests import in_native_group, native_group, pods
from harness import Case
from job_manifests import job_set
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import (SOURCE, deployment, job, node, owned_by, pod, priority_class, resource,
                       restart, template, times)

RUNS, WAITS = "root.default", "Unschedulable"
ONE, TWO, LARGE = from_template("one"), from_template("two"), from_template("large")
BASE = [device_class(), claim_template("one"), claim_template("two", 2), priority_class("high", 9),
        claim_template("large", request(1, f"{ATTRIBUTES}.model == 'large'"))]
HIGH = {"priorityClassName": "high"}


def restarts(*seconds):
    return [[], *([restart(at)] for at in seconds)]


def whole_job(name, count, queue="default", **fields):
    return job(name, count, own_labels={"monoq.dev/gang": "true", "monoq.dev/queue": queue},
               **fields)


class Devices(Case):
    def simulate(self, *objects, stuck=0, **options):
        """No pod may be bound without its devices."""
        report = super().simulate(BASE, *objects, **options)
        self.assertEqual(len(report.events("FailedPrepareDynamicResources")), stuck)
        return report


class Claims(Devices):
    def test_a_device_serves_one_pod_after_another_across_restarts(self):
        for more in restarts(5, 10, 15):
            report = self.simulate(gpu_node("n", 2), job("j", 5, run_for=10, **ONE), more)
            self.assertEqual(report.starts("j"), [0, 0, 10, 10, 20])

    def test_a_deleted_pod_keeps_its_device_until_it_has_gone(self):
        report = self.simulate(gpu_node("n", 1), pod("old", delete_at=10, **ONE),
                               pod("new", at=1, **ONE))
        self.assertEqual(report.starts("new"), [40])

    def test_a_shared_claim_ties_its_pods_to_one_node_and_is_freed_by_the_last(self):
        for more in restarts(15):
            report = self.simulate(
                gpu_node("a", 1, cpu=2), node("b"), resource_claim("c"), more,
                pod("first", run_for=10, **sharing("c")), pod("second", run_for=20, **sharing("c")),
                pod("third", at=1, run_for=20, **sharing("c")), pod("other", 0, at=2, **ONE),
                pod("again", at=100, **sharing("c")))
            self.assertEqual([report.starts(name) for name in ("second", "third", "other")],
                             [[0], [10], [30]])
            self.assertFates(report, again=WAITS)

    def test_a_pod_waits_for_what_is_missing_and_names_it(self):
        for fields, missing in ((from_template("late"), claim_template("late", at=9)),
                                (sharing("late"), resource_claim("late", at=9)),
                                (from_template("t"), device_class("late", at=9))):
            work = [gpu_node("n", 1), claim_template("t", request(of="late")), pod("p", **fields)]
            self.assertIn("late", self.simulate(work).message("p"))
            self.assertEqual(self.simulate(work, missing).starts("p"), [9])

    def test_a_claim_that_is_deleted_in_use_keeps_its_device_and_takes_no_new_pod(self):
        report = self.simulate(
            gpu_node("n", 1), resource_claim("c", delete_at=5), pod("late", at=6, **sharing("c")),
            pod("user", run_for=50, **sharing("c")), pod("next", at=1, **ONE))
        self.assertEqual([report.starts("late"), report.starts("next")], [[], [50]])

    def test_devices_of_other_schedulers_pods_and_of_unused_claims_are_taken(self):
        report = self.simulate(
            gpu_node("n", 2), allocated_claim("theirs", "n", "gpu-0", pods=["other"]),
            pod("other", nodeName="n", schedulerName="another", run_for=10, **sharing("theirs")),
            allocated_claim("idle", "n", "gpu-1", delete_at=30), deployment("d", 2, **ONE))
        self.assertEqual(report.starts("d"), [10, 30])

    def test_a_pod_that_names_its_node_starts_only_with_an_allocated_claim(self):
        report = self.simulate(
            gpu_node("n", 2), allocated_claim("c", "n", "gpu-0"), pod("stuck", nodeName="n", **ONE),
            pod("runs", nodeName="n", **sharing("c")), stuck=1)
        self.assertEqual([report.pods(name)[0]["ready_s"] for name in ("stuck", "runs")], [None, 0])

    def test_selectors_that_fail_or_are_outside_the_subset_say_why(self):
        report = self.simulate(
            gpu_node("n", 1), claim_template("a", request(1, f"{ATTRIBUTES}.colour == 'red'")),
            claim_template("b", request(1, "isURL(device.driver)")),
            pod("a", **from_template("a")), pod("b", **from_template("b")))
        self.assertIn("no such key: colour", report.message("a"))
        self.assertIn("isURL()", report.message("b"))
        self.assertFates(report, b="Unsupported")

    def test_files_of_the_beta_api_are_read(self):
        beta = {"apiVersion": "resource.k8s.io/v1beta1"}
        basic = [{"name": "g", "basic": {"attributes": {"model": {"string": "large"}}}}]
        wanted = {"name": "gpu", **request(1, f"{ATTRIBUTES}.model == 'large'")
                  ["devices"]["requests"][0]["exactly"]}
        self.assertFates(self.simulate(
            node("n"), {**resource_slice("n", basic), **beta}, pod("p", **sharing("c")),
            {**resource_claim("c", {"devices": {"requests": [wanted]}}), **beta}), p=RUNS)

    def test_the_example(self):
        report = self.report("simulate", "-o", "json", SOURCE / "examples/devices")
        self.assertFates(report, train={"Succeeded": 2},
                         notebook={"root.notebooks": 3, "OverQuota": 1, "Evicted": 1})
        self.assertEqual((report.nodes("notebook"), report.count("train", "node")),
                         ({"small": 2, "large": 1}, {"large": 2}))


class Drivers(Devices):
    def test_a_pod_is_bound_once_its_devices_binding_conditions_are_met(self):
        attached = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
        for more in restarts(20):
            report = self.simulate(
                gpu_node("n", 1, **attached), pod("p", **from_template("slow")), more,
                claim_template("slow", claim_meta={"annotations": times(ready_after=45)}),
                pod("q", at=1, **ONE))
            self.assertEqual([report.starts("p"), report.starts("q")], [[45], []])

    def test_a_no_execute_taint_moves_the_pods_that_do_not_tolerate_it(self):
        broken = {"key": "broken", "effect": "NoExecute"}
        rule = resource(API, "DeviceTaintRule", "r", at=10,
                        spec={"deviceSelector": {"pool": "a"}, "taint": broken})
        patient = request(tolerations=[{"operator": "Exists", "effect": "NoExecute",
                                        "tolerationSeconds": 50}])
        for taint in (rule, resource_slice("a", devices(2, taints=[broken]), 2, at=10)):
            report = self.simulate(
                gpu_node("a", 2), node("b"), resource_slice("b", devices(2), at=5), taint,
                claim_template("t", patient), deployment("d", 1, **ONE),
                pod("p", **from_template("t")))
            self.assertEqual((report.starts("d"), report.nodes("d")), ([0, 10], {"b": 1}))
            self.assertEqual(report.pods("p")[0]["ended_s"], 60)

    def test_a_node_that_comes_back_has_no_devices_until_its_driver_says_so(self):
        report = self.simulate(node("n", delete_at=10), resource_slice("n", devices(1)),
                               node("n", at=20), resource_slice("n", devices(1), at=50),
                               deployment("d", 1, **ONE))
        self.assertEqual(report.starts("d"), [0, 50])

    def test_a_pool_with_devices_grows_for_pods_and_for_jobs_that_claim_them(self):
        def pool(name, **spec):
            return resource("sim.monoq.dev/v1alpha1", "NodePool", name, spec={
                "max": 3, "template": {"status": node("n")["status"]}, **spec})
        pools = [pool("cpu"), pool("gpu", resourceSlices=[{"driver": DRIVER,
                                                           "devices": devices(2)}])]
        for work in (deployment("w", 2, **TWO), whole_job("w", 2, **TWO)):
            report = self.simulate(pools, work)
            self.assertEqual(report.nodes("w"), {"gpu-1": 1, "gpu-2": 1})
            self.assertEqual(len(report.json["nodes"]), 2)


class Quota(Devices):
    CONF = f'queues = ({{ name = "default"; max = "{GPU}=3"; }});'

    def test_devices_count_under_their_class_also_after_a_restart(self):
        for more in restarts(5):
            report = self.simulate(gpu_node("n", 8), pod("two", **TWO), more,
                                   deployment("d", 3, at=10, **ONE), conf=self.CONF)
            self.assertFates(report, two=RUNS, d={RUNS: 1, "OverQuota": 2})
            self.assertEqual(report.queue(RUNS)["allocated"][GPU], "3")

    def test_a_shared_claim_is_charged_once_and_for_as_long_as_any_pod_has_it(self):
        for more in restarts(5, 15):
            report = self.simulate(
                gpu_node("n", 8), resource_claim("c", 2), pod("first", run_for=10, **sharing("c")),
                deployment("d", 3, at=1, **sharing("c")), deployment("e", 2, at=20, **ONE), more,
                conf=self.CONF)
            self.assertEqual(report.starts("d"), [1] * 3)
            self.assertFates(report, e={RUNS: 1, "OverQuota": 1})

    def test_no_form_of_request_gets_round_it(self):
        every = {"devices": {"requests": [{"name": "gpu", "exactly": {
            "deviceClassName": GPU, "allocationMode": "All"}}]}}
        later = {"devices": {"requests": [{"name": "gpu", "firstAvailable": [
            {"name": "a", **request(1, "false")["devices"]["requests"][0]["exactly"]},
            {"name": "b", "deviceClassName": GPU, "count": 4}]}]}}
        implicit = {"resources": {"limits": {f"deviceclass.resource.kubernetes.io/{GPU}": "4"}}}
        for more, fields in ((claim_template("t", every), from_template("t")),
                             (claim_template("t", later), from_template("t")),
                             (allocated_claim("c", "n", *(f"gpu-{i}" for i in range(4))),
                              sharing("c")), ([], {"container": implicit})):
            with self.subTest(more):
                work = [gpu_node("n", 4), more, pod("p", **fields)]
                self.assertFates(self.simulate(work), p=RUNS)
                self.assertEqual(self.simulate(work, conf=self.CONF).starts("p"), [])

    def test_a_class_and_a_device_plugin_fill_one_quota_and_one_set_of_devices(self):
        name = "example.com/gpu"
        limits = {"container": {"resources": {"limits": {name: "1"}}}}
        work = [device_class(spec={"extendedResourceName": name}, at=1), gpu_node("claimed", 2),
                node("plugin", room={name: "2"}), pod("p", at=2, **ONE),
                job("j", 4, at=3, run_for=10, **limits)]
        for more in restarts(5):
            self.assertEqual(self.simulate(work, more).starts("j"), [3, 3, 3, 13])
            self.assertEqual(self.simulate(work, more, conf=self.CONF.replace(GPU, name))
                             .starts("j"), [3, 3, 13, 13])

    def test_a_claim_for_devices_that_are_all_gone_does_not_let_its_pod_go_without(self):
        name = "example.com/gpu"
        work = [device_class(spec={"extendedResourceName": name}),
                pod("p", meta={"uid": "p"}, container={"resources": {"limits": {name: "1"}}})]
        # An earlier attempt left it. Its name ends in a hash of the pod's uid.
        held = allocated_claim("p-extended-resources-4093e970", "gone", "gpu-0", pods=["p"])
        held["metadata"].update(owned_by("Pod", "p"), annotations={
            "resource.kubernetes.io/extended-resource-claim": "true"})
        held["metadata"]["ownerReferences"][0]["uid"] = "p"
        self.assertFates(Case.simulate(self, work, node("plain"), held), p=WAITS)


class Gangs(Devices):
    def test_a_gang_takes_all_its_devices_or_none(self):
        for more in restarts(5):
            report = self.simulate(
                gpu_node("a", 2), gpu_node("b", 2), pod("first", run_for=50, **ONE), more,
                native_group("g", 2), pods("g", 2, at=1, **TWO, **in_native_group("g")),
                pod("passes", at=10, run_for=10, **TWO))
            self.assertEqual([report.starts(name) for name in ("passes", "g0", "g1")],
                             [[10], [50], [50]])

    def test_a_job_waits_without_pods_until_its_devices_are_free(self):
        for more in restarts(5, 50):
            work = [gpu_node("a", 2), gpu_node("b", 1), pod("first", run_for=50, **ONE), more,
                    whole_job("j", 3, at=1, **ONE)]
            waiting = self.simulate(work, until="40s")
            self.assertEqual([p["name"] for p in waiting.json["pods"]], ["first"])
            self.assertIn("gpu", waiting.application("j")["message"])
            self.assertEqual(self.simulate(work).starts("j"), [50] * 3)

    def test_a_later_stage_keeps_its_devices_from_other_pods(self):
        made = template(annotations=times(ready_after=30), **ONE)
        for more in restarts(5):
            report = self.simulate(
                gpu_node("n", 3), pod("other", at=10, **ONE), more,
                job_set("j", made, made, 2, stage={"dependsOn": [
                    {"name": "leader", "status": "Ready"}]}, labels={"monoq.dev/queue": "default"}))
            self.assertEqual([report.starts("j"), report.starts("other")], [[0, 30, 30], []])

    def test_the_pods_of_a_job_may_share_one_claim(self):
        report = self.simulate(gpu_node("a", 1), gpu_node("b", 1), resource_claim("c"),
                               whole_job("j", 3, **sharing("c")), pod("p", at=1, **ONE))
        self.assertEqual((list(report.nodes("j").values()), report.starts("p")), ([3], [1]))


class Preemption(Devices):
    def test_only_the_pod_with_the_wanted_device_is_evicted(self):
        for more in restarts(70, 90):
            report = self.simulate(
                node("n"), resource_slice("n", [device("s"), device("l", "large")]), more,
                deployment("holder", 1, **LARGE), deployment("bystander", 1, at=1, **ONE),
                pod("idle"), pod("urgent", at=60, **LARGE, **HIGH))
            self.assertFates(report, urgent=RUNS, bystander=RUNS, holder={"Evicted": 1, WAITS: 1})
            self.assertEqual((len(report.starts("holder")), report.evictions()), (1, 1))

    def test_a_shared_device_is_freed_only_if_all_its_pods_may_go(self):
        work = [gpu_node("n", 1), resource_claim("c"), pod("a", **sharing("c")),
                pod("urgent", at=60, **ONE, **HIGH)]
        report = self.simulate(work, pod("b", **sharing("c")))
        self.assertFates(report, a="Evicted", b="Evicted", urgent=RUNS)
        report = self.simulate(work, pod("b", **sharing("c"), **HIGH))
        self.assertFates(report, a=RUNS, b=RUNS, urgent=WAITS)

    def test_a_device_that_every_node_reaches_is_taken_from_another_node(self):
        report = self.simulate(
            node("a", labels={"here": "a"}), node("b", labels={"here": "b"}),
            resource_slice("fabric", devices(1), reach={"allNodes": True}),
            pod("holder", nodeSelector={"here": "a"}, **ONE),
            pod("urgent", at=60, nodeSelector={"here": "b"}, **ONE, **HIGH))
        self.assertFates(report, holder="Evicted", urgent=RUNS)

    def test_a_cluster_queue_reclaims_the_devices_that_it_lent(self):
        def team(name):
            return cluster_queue(name, group(any=99), group(GPU, gpus=2), cohortName="all",
                                 preemption=preempts(reclaim="Any"))

        def queued(name, team, **fields):
            return job(name, 2, own_labels=via(team), **ONE, **fields)
        for more in restarts(70):
            report = self.simulate(
                gpu_node("n", 4), [kueue("ResourceFlavor", name) for name in ("any", "gpus")],
                team("a"), team("b"), queued("own", "a"), queued("borrows", "a", at=1), more,
                queued("owed", "b", at=60, run_for=100))
            self.assertEqual([report.starts(name) for name in ("own", "owed", "borrows")],
                             [[0, 0], [90, 90], [1, 1, 190, 190]])


class Try(Devices):
    def test_it_makes_the_claims_and_says_what_each_node_lacks(self):
        cluster = self.write("cluster.yaml", BASE, gpu_node("a", 1), node("c"),
                             gpu_node("b", 2, model="large"), pod("old", **LARGE))

        def attempt(*objects):
            return json.loads(self.monoq("try", self.write("new.yaml", *objects), "-f", cluster,
                                         "-o", "json").stdout)["pods"]
        tried = attempt(deployment("d", 2, **LARGE))
        self.assertEqual([(p["node"] or p["reason"], p["feasible_nodes"]) for p in tried],
                         [("b", ["b"]), (WAITS, ["b"])])
        self.assertIn("gpu", tried[1]["message"])
        tried = attempt(claim_template("new"), whole_job("j", 2, **from_template("new")))
        self.assertEqual(sorted(p["node"] for p in tried), ["a", "b"])
