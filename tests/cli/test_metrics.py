"""The values of the series for waiting work, room, time, surges and devices."""
from device_manifests import (DRIVER, allocated_claim, device, device_class, devices,
                              resource_slice)
from manifests import SOURCE, deployment, node, owned_by, pod
from serving import Serving
from timed_manifests import task

GPU = "nvidia.com/gpu"


def of(name, resource="cpu", queue="root"):
    return f'queue_{name}{{queue="{queue}",resource="{resource}",flavor=""}}'


def reservations(start, queue="root"):
    return f'queue_reservations{{queue="{queue}",start="{start}"}}'


class Values(Serving):
    maxDiff = None

    def check(self, api, wanted):
        found = api.metrics()
        self.assertEqual({name: found.get("monoq_" + name) for name in wanted}, wanted)

    def test_a_job_is_backfilled_and_another_runs_into_its_limit(self):
        example = [SOURCE / "examples/time-limits"]
        api = self.serve(paths=example, until="30m")
        passing = api.items("timeline?state=backfill")
        self.assertEqual([each["subject"]["name"] for each in passing], ["smoke-test"])
        self.check(api, {
            reservations("known", "root.default"): 1, reservations("known"): 1,
            reservations("unknown"): 0, of("pending", GPU): 48, of("without_time_limit", GPU): None,
            of("backfill", GPU, "root.default"): int(passing[0]["request"][GPU]),
            "time_limits_reached_total": 0})
        self.check(self.serve(paths=example), {"time_limits_reached_total": 1,
                                               reservations("known"): 0, of("backfill", GPU): None})

    def test_a_reservation_behind_work_without_a_limit_has_no_start(self):
        api = self.serve(node("n", 4), task("endless", 2, None), task("limited", 1, None, 9000),
                         pod("gated", schedulingGates=[{"name": "example.com/gate"}]),
                         task("wide", 4, 60, at=100), task("small", 1, None, at=500), until="1000s")
        self.check(api, {reservations("unknown"): 1, reservations("known"): 0,
                         of("without_time_limit"): 2, of("backfill"): None,
                         'queue_longest_pod_wait_seconds{queue="root.default"}': 900})

    def test_who_has_the_room(self):
        lost = node("lost", 3)
        lost["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
        api = self.serve(
            node("n", 12), node("closed", 6, spec={"unschedulable": True}), lost,
            pod("foreign", 1, schedulerName="other", nodeName="closed", meta=owned_by("Node", "n"),
                annotations={"kubernetes.io/config.mirror": "x"}),
            pod("stays", 4, priority=99, queue="a"),
            pod("low", 8, terminationGracePeriodSeconds=600, queue="a"),
            pod("high", 7, priority=9, at=10, queue="a"), until="100s",
            conf='queues = ({name = "a"; guaranteed = "cpu=1";}, '
                 '{name = "b"; guaranteed = "cpu=20";});')
        self.check(api, {of("allocated", queue="root.a"): 19, of("stopping"): 8, of("reserved"): 7,
                         of("borrowed", queue="root.a"): 3, of("lent", queue="root.b"): 3,
                         'cluster_allocated{resource="cpu"}': 13, "nodes_not_ready": 1,
                         'cluster_unavailable{resource="cpu"}': 8})

    def test_a_surge_begins_and_is_given_up(self):
        world = [node("a", 4), node("b", 4), pod("rock", 2, nodeName="b"), pod("new", 4, at=600),
                 deployment("web", 1, annotations={"sim.monoq.dev/ready-after": "400s",
                                                   "sim.monoq.dev/start-on": "a"})]
        for until, under_way in (("700s", 1), ("1000s", 0)):
            self.check(self.serve(world, conf="rebalance = { make_room = true; };", until=until), {
                "surges_total": 1, "surging_pods": under_way,
                'surge_withdrawals_total{reason="not_ready"}': 1 - under_way})

    def test_devices(self):
        broken = device("broken", taints=[{"key": "example.com/fault", "effect": "NoSchedule"}])
        partial = resource_slice("m", devices(8))
        partial["spec"]["pool"]["resourceSliceCount"] = 2
        api = self.serve(node("n"), node("m"), device_class(), partial,
                         resource_slice("n", [*devices(5), broken]),
                         allocated_claim("kept", "n", "gpu-0", "gpu-1"), until="1s")
        self.check(api, {"device_pools_skipped": 1, **{
            f'devices{{driver="{DRIVER}",state="{state}"}}': count
            for state, count in {"free": 3, "used": 2, "tainted": 1}.items()}})
