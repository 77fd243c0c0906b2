"""JobSets and LeaderWorkerSets whose operators keep each Job or group in a domain of its own."""
import random
from collections import Counter

from harness import Case, seeds
from job_manifests import leader_worker_set, replicated
from kueue_manifests import preempts, via
from manifests import node, priority_class, resource, restart, template
from test_operators import quota

ALPHA = "alpha.jobset.sigs.k8s.io/"
BY_POOL = {"leaderworkerset.sigs.k8s.io/exclusive-topology": "pool"}


def pools(**sizes):
    return [node(f"{pool}{i}", 1, {"pool": pool}) for pool, size in sizes.items()
            for i in range(size)]


def slices(name, *jobs, pod=None, annotations=None, **more):
    """Each of `jobs` is the number of Jobs of one replicated job, and their size."""
    return resource(
        "jobset.x-k8s.io/v1alpha2", "JobSet", name, labels=via("q"), **more,
        annotations={ALPHA + "exclusive-topology": "pool", **(annotations or {})},
        spec={"replicatedJobs": [replicated(f"r{i}", size, pod or template(), count)
                                 for i, (count, size) in enumerate(jobs)]})


def pools_of(report, workload):
    """How many of its pods run in each pool."""
    return dict(Counter(each["node"][0] for each in report.pods(workload, "Running")))


class JobSets(Case):
    def test_each_job_gets_a_whole_pool_or_the_set_waits_without_pods(self):
        report = self.simulate(
            pools(a=1, b=3, c=4, d=8), quota(99), slices("j", (2, 4), pod=template(run_for=100)),
            slices("next", (2, 3), at=1), until="50s")
        self.assertEqual(pools_of(report, "j"), {"c": 4, "d": 4})
        self.assertEqual({each["workload"] for each in report.json["pods"]}, {"j"})
        self.assertIn("in slices of 3 within one pool that no other slice or job shares",
                      report.message("next"))

    def test_a_small_job_keeps_out_of_the_gap_beside_a_large_one(self):
        report = self.simulate(pools(a=1, b=5, c=3), quota(99), slices("j", (2, 1), (1, 4)))
        self.assertEqual(pools_of(report, "j"), {"a": 1, "b": 4, "c": 1})

    def test_it_starts_exactly_when_each_job_can_have_a_pool(self):
        for seed in seeds(15):
            draw = random.Random(seed)
            sizes = {pool: draw.randint(1, 5) for pool in "abcde"}
            jobs = [(draw.randint(1, 2), draw.randint(1, 4)) for _ in range(draw.randint(1, 2))]
            wanted = sorted((size for count, size in jobs for _ in range(count)), reverse=True)
            fits = all(a <= b for a, b in zip(wanted, sorted(sizes.values(), reverse=True)))
            with self.subTest(seed=seed, sizes=sizes, jobs=jobs):
                report = self.simulate(pools(**sizes), quota(99), slices("j", *jobs), until="1m")
                self.assertEqual(len(report.json["pods"]), sum(wanted) if fits else 0)
                self.assertEqual(sorted(pools_of(report, "j").values(), reverse=True),
                                 wanted if fits else [])

    def test_a_pool_passes_to_the_next_when_it_is_left_or_preempted(self):
        for pod, start in [(template(), 100), (template(priorityClassName="high"), 40)]:
            report = self.simulate(
                pools(a=4, b=4), quota(99, preemption=preempts("LowerPriority")),
                priority_class("high", 9), slices("j", (2, 3), pod=template(run_for=100)),
                slices("next", (2, 2), pod=pod, at=10), until="2m")
            self.assertEqual((report.starts("next"), pools_of(report, "next")),
                             ([start] * 4, {"a": 2, "b": 2}))

    def test_a_lost_pod_is_replaced_in_its_pool_after_a_restart(self):
        report = self.simulate(
            pools(a=2, b=1), node("b1", 1, {"pool": "b"}, delete_at=20),
            [node(name, 1, {"pool": name[0]}, at=30) for name in ("a2", "c0", "c1")],
            node("b2", 1, {"pool": "b"}, at=40), quota(4), restart(10), slices("j", (2, 2)))
        self.assertEqual(report.nodes("j"), {"a0": 1, "a1": 1, "b0": 1, "b2": 1})

    def test_nodes_that_were_labelled_and_tainted_for_each_job(self):
        taints = {"taints": [{"key": ALPHA + "no-schedule", "effect": "NoSchedule"}]}
        report = self.simulate(
            [node(f"{pool}{i}", 1, {ALPHA + "namespaced-job": f"default_j-r0-{index}"}, taints)
             for index, pool in enumerate("ba") for i in range(2)],
            quota(4), slices("j", (2, 2), annotations={ALPHA + "node-selector": "true"}),
            until="1m")
        self.assertEqual(report.starts("j"), [0] * 4)


class LeaderWorkerSets(Case):
    def test_a_leader_starts_only_in_a_pool_that_holds_its_workers(self):
        for leader in (template(), None):
            with self.subTest(has_leader_template=bool(leader)):
                report = self.simulate(pools(a=1, b=2, c=3, d=2, e=7), quota(99), leader_worker_set(
                    "j", leader, template(), 2, {"replicas": 3}, labels=via("q"),
                    annotations=BY_POOL), until="1m")
                self.assertEqual(pools_of(report, "j"), {"c": 3, "e": 3})
