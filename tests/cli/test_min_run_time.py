"""Work that has just started is no victim."""
from harness import Case
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import deployment, job, node, pod, priority_class, restart

CLASSES = [priority_class("high", 9), priority_class("filler", -1)]
TEN = 'min_run_time = "10m";'


def high(**more):
    return pod("high", 4, at=60, priorityClassName="high", **more)


class MinRunTime(Case):
    def start(self, *objects, conf=TEN):
        return self.simulate(node("n", 4), CLASSES, *objects, conf=conf).starts("high")

    def test_a_victim_is_taken_the_moment_that_it_has_run_long_enough(self):
        self.assertEqual(self.start(pod("low", 4), high(), conf=None), [90])
        self.assertEqual(self.start(pod("low", 4), high()), [630])
        self.assertEqual(self.start(pod("low", 4), high(), restart(300)), [630])
        self.assertEqual(self.start(pod("low", 4, at=20), high()), [650])

    def test_the_older_victim_goes_instead(self):
        report = self.simulate(node("n", 8), CLASSES, pod("old", 4), pod("young", 4, at=700),
                               pod("high", 4, at=710, priorityClassName="high"), conf=TEN)
        self.assertFates(report, old="Evicted", young="root.default", high="root.default")

    def test_filler_and_system_pods_are_exceptions(self):
        self.assertEqual(self.start(pod("low", 4, priorityClassName="filler"), high()), [90])
        for namespace, start in ("kube-system", 90), ("default", 630):
            critical = pod("high", 4, namespace, at=60, priorityClassName="system-cluster-critical")
            self.assertEqual(self.start(pod("low", 4), critical), [start])

    def test_the_victims_queue_decides_and_inherits(self):
        for setting, start in ("", 1230), ('min_run_time = "0s";', 120), (TEN, 630):
            conf = ('min_run_time = "1h"; queues = ({ name = "a"; guaranteed = "cpu=4"; },'
                    '{ name = "b"; min_run_time = "20m"; queues = ({ name = "c"; %s }); });')
            self.assertEqual(self.start(pod("low", 4, queue="root.b.c"), high(queue="root.a"),
                                        conf=conf % setting), [start])

    def test_a_job_counts_from_its_admission_even_if_its_pods_are_replaced(self):
        queue = cluster_queue("q", group(any=4), preemption=preempts("LowerPriority"))
        queue[0]["metadata"]["annotations"] = {"monoq.dev/min-run-time": "10m"}
        sweep = job("low", 2, 2, {"completions": 100}, own_labels=via("q"), run_for=250)
        self.assertEqual(self.start(kueue("ResourceFlavor", "any"), queue, sweep,
                                    high(labels=via("q")), conf=None), [630])

    def test_a_queue_is_trimmed_to_its_max_only_after_that_time(self):
        conf = TEN + """queues = ({ name = "default"; max = "cpu=1";
                                    preemption = { trim_after = "1m"; }; });"""
        report = self.simulate(node("n"), [pod(name, nodeName="n") for name in "ab"], conf=conf)
        self.assertEqual({p["ended_s"] for p in report.json["pods"]}, {600, None})

    def test_a_pod_is_not_moved_before_that_time(self):
        def moved_at(conf):
            report = self.simulate(node("a"), node("b", at=10), deployment("web", 2),
                                   conf=conf + "rebalance = { duplicates = true; };")
            return report.starts("web")[-1]
        self.assertLess(moved_at(""), 1800)
        self.assertEqual(moved_at('min_run_time = "30m";'), 1800)

    def test_the_waiter_is_told(self):
        files = self.write("in.yaml", node("n", 4), CLASSES, pod("low", 4), high())
        text = " ".join(self.monoq("explain", "pod/high", "-f", files, "-f",
                                   self.write("monoq.conf", TEN), "--until", "1m").stdout.split())
        self.assertIn("1 pod still protected by min_run_time", text)
        self.assertIn("In 9m at most it may preempt 1 pod", text)
