"""A guarantee of CPU gives no right to accelerators, and protects none that are borrowed."""
import device_manifests as dra
from harness import Case
from manifests import node, queue, queues
from timed_manifests import task

GPU, A, B, C = "nvidia.com/gpu", "root.p.a", "root.p.b", "root.c"
CPUS = 'guaranteed = "cpu=4";'


def conf(a=CPUS, b=CPUS, p="", c=""):
    return f"""queues = ({{ name = "p"; {p} queues = ({{ name = "a"; {a} }},
                                                      {{ name = "b"; {b} }}); }},
                         {{ name = "c"; {c} }});"""


def machine(cpu=16):
    return node("n", cpu, room={GPU: "4"})


def on_gpus(name, count, cpu, to, run_for=1000, **fields):
    limits = {"resources": {"limits": {"cpu": str(cpu), GPU: str(count)}}}
    return task(name, cpu, run_for, queue=to, container=limits, **fields)


def outcome(report, name):
    return report.starts(name), report.evictions()


class Reclaim(Case):
    WAITS, RECLAIMS = ([1000], 0), ([40], 1)

    def test_only_a_guarantee_of_gpus_takes_gpus(self):
        work = [machine(), on_gpus("old", 4, 8, A), on_gpus("new", 1, 1, B, at=10)]
        both = f'guaranteed = "cpu=4, {GPU}=1";'
        self.assertEqual(outcome(self.simulate(work, conf=conf()), "new"), self.WAITS)
        self.assertEqual(outcome(self.simulate(work, conf=conf(b=both)), "new"), self.RECLAIMS)
        told = self.monoq("explain", "pod/new", "-f", "in.yaml", "--until", "1m", "-f",
                          self.write("monoq.conf", conf())).stdout
        self.assertIn("1 pod with accelerators that its queue is not guaranteed", told)

    def test_nor_does_it_take_devices(self):
        work = [dra.device_class(), dra.claim_template("one"), dra.gpu_node("n", 1, 16),
                task("old", 8, 1000, queue=A, **dra.from_template("one")),
                task("new", 1, 1000, queue=B, at=10, **dra.from_template("one"))]
        self.assertEqual(outcome(self.simulate(work, conf=conf()), "new"), self.WAITS)

    def test_a_parents_guarantee_counts_only_against_queues_outside_it(self):
        policy = conf(p=f'guaranteed = "cpu=8, {GPU}=8";')
        for owner, expected in (A, self.WAITS), (C, self.RECLAIMS):
            report = self.simulate(machine(), on_gpus("old", 4, 6, owner),
                                   on_gpus("new", 1, 1, B, at=10), conf=policy)
            self.assertEqual(outcome(report, "new"), expected)

    def test_guaranteed_cpus_still_come_back(self):
        for old, new in ((task("old", 8, 1000, queue=A), on_gpus("new", 1, 1, B, at=10)),
                         (on_gpus("old", 4, 8, A), task("new", 1, 1000, queue=B, at=10))):
            self.assertEqual(outcome(self.simulate(machine(8), old, new, conf=conf()), "new"),
                             self.RECLAIMS)

    def test_a_guarantee_of_cpus_keeps_no_gpus_from_the_queue_that_is_guaranteed_them(self):
        gpus = f'guaranteed = "{GPU}=4";'
        # The pod without GPUs finds no victim, which must not hold for the larger one too.
        work = [machine(4), on_gpus("old", 4, 4, A), task("plain", 1, 1, queue=B, at=10),
                on_gpus("new", 2, 1, B, at=10)]
        for b in gpus, f'guaranteed = "cpu=4, {GPU}=4";':
            self.assertEqual(outcome(self.simulate(work, conf=conf(b=b)), "new"), self.RECLAIMS)
        self.assertEqual(outcome(self.simulate(work, conf=conf(gpus, gpus)), "new"), self.WAITS)

    def test_under_yunikorns_file_any_guarantee_counts(self):
        report = self.simulate(
            machine(), queues(queue("a", guaranteed=4), queue("b", guaranteed=4)),
            on_gpus("old", 4, 8, "root.a"), on_gpus("new", 1, 1, "root.b", at=10))
        self.assertEqual(outcome(report, "new"), self.RECLAIMS)


class Reservations(Case):
    @staticmethod
    def stream(make):
        """Two of these run at any time, until long after `large` should have started."""
        return [make(f"small{i}", run_for=100, at=50 * i) for i in range(40)]

    def test_a_stream_of_pods_within_their_cpus_does_not_starve_another_queue_of_gpus(self):
        work = [self.stream(lambda name, **more: on_gpus(name, 1, 1, B, **more)),
                on_gpus("large", 4, 6, A, run_for=10, at=10)]
        for room, policy in (
                (machine(), conf()), (machine(), conf() + 'usage_half_life = "1h";'),
                (node("n", 16, room={GPU: "16"}), conf(p=f'max = "{GPU}=4";'))):
            report = self.simulate(room, work, conf=policy)
            self.assertEqual(outcome(report, "large"), ([400], 0))

    def test_pods_that_are_guaranteed_what_they_use_still_pass(self):
        large = on_gpus("large", 4, 16, A, run_for=10, at=10)
        for b, make in ((CPUS, lambda name, **more: task(name, 1, queue=B, **more)),
                        (f'guaranteed = "{GPU}=2";',
                         lambda name, **more: on_gpus(name, 1, 1, B, **more))):
            report = self.simulate(machine(), large, self.stream(make), conf=conf(b=b))
            self.assertEqual(report.starts("small39"), [1950])
            self.assertEqual(outcome(report, "large"), ([2050], 0))
