"""Devices in the plans that look ahead: reservations, backfill, moves and replacements."""
from device_manifests import (ATTRIBUTES, claim_template, device, device_class, devices,
                              from_template, gpu_node, request, resource_claim, resource_slice,
                              sharing)
from harness import Case
from job_manifests import spark
from manifests import deployment, job, node, pod, priority_class, restart, template

RUNS = "root.default"
BASE = [device_class(), priority_class("high", 9), [claim_template(str(n), n) for n in (1, 2, 4)],
        claim_template("large", request(1, f"{ATTRIBUTES}.model == 'large'"))]
EVERYWHERE = {"allNodes": True}


def task(name, template, run_for=None, limit=None, **fields):
    return pod(name, run_for=run_for, restartPolicy="Never", terminationGracePeriodSeconds=0,
               annotations={"monoq.dev/time-limit": f"{limit}s"} if limit else {},
               **from_template(str(template)), **fields)


class Plans(Case):
    def simulate(self, *objects, **options):
        report = super().simulate(BASE, *objects, **options)
        self.assertEqual(report.events("FailedPrepareDynamicResources"), [])
        return report

    def test_a_stream_of_small_claims_does_not_starve_a_large_one(self):
        stream = [task(f"s{i}", 1, 350, at=i * 100) for i in range(60)]
        clusters = {
            "whole": gpu_node("n", 4), "shareable": gpu_node("n", 4, allowMultipleAllocations=True),
            "attached": [node("a"), node("b"), resource_slice("net", devices(4), reach=EVERYWHERE)]}
        for name, cluster in clusters.items():
            with self.subTest(name):
                report = self.simulate(cluster, stream, task("big", 4, 10, at=150))
                self.assertLess(report.starts("big")[0], 1200)
                self.assertEqual(report.evictions(), 0)

    def test_a_claim_that_ends_in_time_passes_a_reservation(self):
        report = self.simulate(gpu_node("n", 4), task("running", 2, 2000, 2001),
                               task("big", 4, 100, 200, at=10), task("long", 1, 4000, 5000, at=600),
                               task("short", 1, 500, 600, at=700))
        self.assertEqual([report.starts(name) for name in ("short", "big", "long")],
                         [[700], [2000], [2100]])

    def test_a_victim_is_spared_if_a_member_can_take_another_victims_device(self):
        report = self.simulate(
            gpu_node("n", 3), task("two", 2), task("one", 1, at=1),
            job("j", 2, at=10, priorityClassName="high", own_labels={"monoq.dev/gang": "true"},
                **from_template("1")))
        self.assertFates(report, two="Evicted", one=RUNS, j={RUNS: 2})

    def test_a_job_keeps_its_room_when_its_first_pod_allocates_a_shared_claim(self):
        each = template(1, priorityClassName="high", **sharing("c"))
        report = self.simulate(
            gpu_node("n", 1, cpu=4), resource_claim("c"), priority_class("middle", 5),
            pod("quick", 2, terminationGracePeriodSeconds=30),
            pod("slow", 2, terminationGracePeriodSeconds=1000, priorityClassName="middle"),
            spark("j", each, each, 1, labels={"monoq.dev/queue": "default"}, at=10),
            pod("later", 1, priorityClassName="high", at=20))
        self.assertEqual((report.starts("j"), report.starts("later")), ([40, 40], [1020]))

    def test_a_pod_moves_to_free_the_device_that_another_wants(self):
        cluster = [node("a"), resource_slice("a", [device("gpu", "large")]), node("b", at=5),
                   resource_slice("b", devices(1), at=5)]
        conf = "rebalance = { make_room = true; };"
        report = self.simulate(cluster, deployment("web", 1, **from_template("1")),
                               task("picky", "large", at=900), conf=conf)
        self.assertEqual((report.nodes("web"), report.nodes("picky")), ({"b": 1}, {"a": 1}))
        # Its replacement would be tied to the same device.
        report = self.simulate(cluster, resource_claim("c"), deployment("web", 1, **sharing("c")),
                               task("picky", "large", at=900), conf=conf)
        self.assertFates(report, web=RUNS, picky="Unschedulable")

    def test_a_pod_that_moves_keeps_a_device_that_every_node_reaches(self):
        report = self.simulate(
            node("a", 8), node("b", 8, at=5), resource_slice("net", devices(1), reach=EVERYWHERE),
            deployment("web", 1, annotations={"monoq.dev/movable": "true"}, **from_template("1")),
            pod("rock", 5, nodeName="b", at=6), task("rival", 1, at=7),
            conf='rebalance = { pack = "cpu=40"; };')
        self.assertEqual((report.nodes("web"), report.starts("rival")), ({"b": 1}, []))

    def test_a_service_keeps_its_device_through_a_rollout(self):
        def web(image, **more):
            return deployment("web", 1, spec={"strategy": {"type": "Recreate"}}, **more,
                              container={"image": image}, **from_template("large"))
        for more in [], restart(50):
            report = self.simulate(
                node("n"), resource_slice("n", [device("gpu-0", "large"), device("gpu-1")]), more,
                web("old"), task("rival", "large", at=10), web("new", at=100))
            self.assertEqual((report.nodes("web"), report.starts("rival")), ({"n": 1}, []))

    def test_a_gang_finds_the_rack_whose_devices_its_selector_passes(self):
        racks = [gpu_node(f"{rack}{i}", 2, labels={"rack": rack},
                          model="large" if rack == "c" or not i else "small")
                 for rack, size in {"a": 2, "b": 2, "c": 3}.items() for i in range(size)]
        report = self.simulate(racks, job(
            "j", 4, own_labels={"monoq.dev/gang": "true"}, **from_template("large"),
            annotations={"kueue.x-k8s.io/podset-preferred-topology": "rack"}))
        self.assertEqual(sorted(report.nodes("j").items()), [("c0", 2), ("c1", 2)])
