"""The settings of Kueue's Configuration that decide which work is queued, and what it costs."""
from harness import Case
from job_manifests import job_set
from kueue_manifests import K, cluster_queue, flavor, group, kueue, preempts, via
from manifests import (deployment, job, namespace, node, pod, priority_class, restart, template)
from test_other_tools import ANY, settings, stored

CLUSTER = [node("n"), ANY, cluster_queue("q", group(any=2))]
REJECTED = "ApplicationRejected"
GPU, MIG, CREDITS = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "example.com/credits"


def managing(*frameworks, **fields):
    return settings(manageJobsWithoutQueueName=True, integrations={"frameworks": frameworks},
                    **fields)


class Scope(Case):
    def test_a_job_that_names_no_queue_waits_suspended_until_it_names_one(self):
        report = self.simulate(
            CLUSTER, managing(), job("bare", 3), job("invents", 1, queue="root.mine"),
            job("both", 1, queue="root.mine", own_labels=via("q")),
            job("system", 1, ns="kube-system"),
            job("mended", 2), job("mended", 2, own_labels=via("q"), at=60),
            deployment("web", 1), pod("plain"), restart(30))
        self.assertFates(report, bare={REJECTED: 3}, invents=REJECTED, both=REJECTED,
                         system="root.kube-system", mended={"root.q": 2}, web="root.default",
                         plain="root.default")
        self.assertEqual((report.starts("mended"), report.stderr), ([60, 60], ""))
        self.assertFalse([each for each in report.json["pods"] if each["workload"] == "bare"])
        self.assertRegex(report.message("bare"), f"manageJobsWithoutQueueName.*{K}queue-name")
        self.assertNotIn("monoq.dev/queue", report.message("bare"))

    def test_only_integrated_kinds_are_held(self):
        work = [CLUSTER, job("job", 1), deployment("web", 1), pod("plain"),
                job_set("set", template(), template(), 1)]
        for frameworks, held in [(["batch/job"], {"job", "set"}), (["deployment"], {"web"}),
                                 (["jobset.x-k8s.io/jobset"], {"set"}),
                                 (["pod"], {"job", "web", "plain", "set"})]:
            report = self.simulate(work, managing(*frameworks))
            self.assertEqual({name for name in ("job", "web", "plain", "set")
                              if REJECTED in report.fate(name)}, held, frameworks)
        older = settings("v1beta1", manageJobsWithoutQueueName=True, integrations={
            "frameworks": ["pod"], "podOptions": {"podSelector": {"matchLabels": {"app": "web"}}}})
        self.assertFates(self.simulate(work, older), web=REJECTED, plain="root.default")

    def test_a_default_local_queue_or_a_configured_queue_will_do_but_no_rule(self):
        default = kueue("LocalQueue", "default", clusterQueue="q")
        self.assertFates(self.simulate(CLUSTER, managing(), default, job("bare", 1)), bare="root.q")
        self.assertFates(
            self.simulate(CLUSTER, managing(), job("bare", 1), job("own", 1, queue="root.default"),
                          conf='queues = ({ name = "default"; });'),
            bare=REJECTED, own="root.default")

    def test_a_default_local_queue_that_comes_late_takes_a_suspended_job_of_any_kind(self):
        report = self.simulate(
            CLUSTER, job_set("set", template(), template(), 1, spec={"suspend": True}),
            kueue("LocalQueue", "default", clusterQueue="q", at=60))
        self.assertEqual(report.starts("set"), [60, 60])

    def test_the_selector_leaves_a_namespace_out_until_it_is_labelled(self):
        chosen = {"managedJobsNamespaceSelector": {"matchLabels": {"kueue": "yes"}}}
        work = [CLUSTER, namespace("default"), namespace("in", labels={"kueue": "yes"}),
                kueue("LocalQueue", "default", clusterQueue="q"), job("inside", 1, ns="in"),
                job("bare", 1), job("named", 1, own_labels=via("q"))]
        self.assertFates(self.simulate(work, managing(**chosen)), inside=REJECTED,
                         bare="root.default", named="root.default")
        report = self.simulate(work, settings("v1beta1", **chosen))
        self.assertFates(report, inside="root.in", bare="root.default", named="root.q")
        self.assertIn("limits only work that names no queue", report.stderr)
        report = self.simulate(work, managing(**chosen), namespace("in", at=60),
                               namespace("default", labels={"kueue": "yes"}, at=60),
                               job("later", 1, at=90))
        self.assertFates(report, inside="root.in", later="root.q")
        self.assertEqual(report.starts("inside"), [60])


def asking(**amounts):
    names = {"gpu": GPU, "mig": MIG, "memory": "memory"}
    return {"resources": {"limits": {names[key]: str(value) for key, value in amounts.items()}}}


def transforming(*transformations):
    return settings(resources={"transformations": transformations})


def costs(name, factor, strategy="Replace", **more):
    return {"input": name, "strategy": strategy, "outputs": {CREDITS: factor}, **more}


class Transformations(Case):
    NODE = node("n", room={GPU: "8", MIG: "7"})

    def used(self, report):
        return report.queue("root.q")["allocated"]

    def test_outputs_are_charged_in_place_of_the_input_or_beside_it(self):
        queue = cluster_queue("q", group(CREDITS, any=25), group(GPU, own=8))
        report = self.simulate(
            self.NODE, ANY, kueue("ResourceFlavor", "own"), queue,
            transforming(costs(GPU, 10, "Retain"), costs(MIG, "2")),
            job("train", 2, own_labels=via("q"), container=asking(gpu=1)),
            deployment("serve", 3, at=1, labels=via("q"), container=asking(mig=1)),
            pod("outside", at=2, container=asking(gpu=3)), restart(30))
        self.assertFates(report, train={"root.q": 2}, serve={"root.q": 2, "OverQuota": 1},
                         outside="root.default")
        self.assertIn(CREDITS, report.message("serve"))
        self.assertEqual([self.used(report).get(name) for name in (CREDITS, GPU, MIG)],
                         ["24", "2", None])
        self.assertNotIn(CREDITS, report.queue("root.default")["allocated"])
        self.assertEqual(report.stderr, "")

    def test_the_arithmetic_is_kueues(self):
        for wanted, asked, *transformations in [
                ("2", dict(gpu=3), costs(GPU, 0.5)),
                ("3", dict(memory="3G"), costs("memory", "1n")),
                ("5000000000", dict(mig=1), costs(MIG, "5G")),
                ("60", dict(gpu=2, mig=3), costs(GPU, 10, multiplyBy=MIG), costs(MIG, 0)),
                ("20", dict(gpu=2), costs(GPU, "1e1", multiplyBy=MIG)),
                ("7", dict(gpu=1, mig=3), costs(GPU, 10), costs(MIG, -1)),
                (None, dict(gpu=1, mig=3), costs(GPU, 1), costs(MIG, -1)),
                (None, dict(gpu=1), {"input": GPU, "strategy": "Replace"})]:
            report = self.simulate(self.NODE, ANY, cluster_queue("q", group(CREDITS, any="9G")),
                                   transforming(*transformations),
                                   pod("p", labels=via("q"), container=asking(**asked)))
            self.assertEqual((report.fate("p"), self.used(report).get(CREDITS)),
                             ({"root.q": 1}, wanted), transformations)

    def test_flavors_preemption_and_nodes_see_their_own_amounts(self):
        queue = cluster_queue("q", group(CREDITS, a=10, b=90), preemption=preempts("LowerPriority"))
        report = self.simulate(
            [node(name, labels={"flavor": name}, room={GPU: "2"}) for name in "ab"],
            flavor("a"), flavor("b"), queue, transforming(costs(GPU, 10)),
            priority_class("high", 9),
            deployment("low", 3, labels=via("q"), container=asking(gpu=1)),
            job("urgent", 1, at=60, own_labels=via("q"), container=asking(gpu=1),
                priorityClassName="high", nodeSelector={"flavor": "a"}))
        self.assertEqual((report.nodes("low"), report.nodes("urgent"), report.evictions()),
                         ({"b": 2}, {"a": 1}, 1))

    def test_running_pods_are_charged_anew_after_an_edit(self):
        report = self.simulate(
            self.NODE, ANY, cluster_queue("q", group(CREDITS, any=10)),
            stored(transforming(costs(GPU, 2))), stored(transforming(costs(GPU, 5)), at=60),
            deployment("first", 2, labels=via("q"), container=asking(gpu=1)),
            pod("late", at=90, labels=via("q"), container=asking(gpu=1)))
        self.assertFates(report, first={"root.q": 2}, late="OverQuota")

    def test_doctor_seeks_no_node_that_has_an_output(self):
        work = [self.NODE, ANY, cluster_queue("q", group(CREDITS, any=10))]
        self.monoq("doctor", "-f", self.write("in.yaml", work), status=1)
        self.monoq("doctor", "-f", self.write("in.yaml", work, transforming(costs(GPU, 2))))

    def test_mistakes_are_named(self):
        said = self.monoq("validate", self.write("in.yaml", transforming(
            costs(GPU, "ten"), costs(MIG, 1), costs(MIG, 2), costs("cpu", 1, "Keep"),
            costs("memory", "1.2.3"), {"input": "a", "outputs": {"b@c": 1}})), status=1).stderr
        for text in ('"ten" is not a quantity', "transformed twice", "Keep", '"1.2.3" is not',
                     "no resource's name"):
            self.assertIn(text, said)
