"""The settings of Kueue's Configuration that decide which work is queued, and what it costs."""
from harness import Case
from job_manifests import job_set
from kueue_manifests import K, cluster_queue, group, kueue, via
from manifests import (deployment, job, namespace, node, pod, restart, template)
from test_other_tools import ANY, settings

CLUSTER = [node("n"), ANY, cluster_queue("q", group(any=2))]
REJECTED = "ApplicationRejected"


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
