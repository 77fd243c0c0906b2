"""What `monoq doctor` finds in a cluster that is given as files."""
import json
import shlex

from group_manifests import volcano_queue
from harness import Case
from kueue_manifests import K, cluster_queue, flavor, group, kueue, via
from manifests import (config_map, deployment, job, namespace, node, pod, queue, queues, resource)
from takeover_manifests import DEFAULT, gates, kueue_job, kueue_pod, kueue_workload, yunikorn_pod

KUEUE = [node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2))]
REPLACE = "replace_kueue = true;"
LABEL = "monoq.dev/scheduling"


def webhook(name, own, **more):
    return resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name,
                    webhooks=[{"name": own, **more}])


def installed(conf="# A comment needs no line end."):
    return [config_map(conf, ns="monoq"),
            webhook("monoq", "admit.monoq.dev",
                    namespaceSelector={"matchLabels": {LABEL: "enabled"}})]


def peer(name, replicas=1):
    return deployment(name, replicas, ns="peers", schedulerName=DEFAULT, nodeName="n")


def left_by_kueue():
    made = kueue_job("queued", 2)
    made["metadata"].update(uid="queued", generation=3)
    return [KUEUE, made, kueue_workload(made, 2, made["spec"]["template"]), kueue_pod("gated")]


GOVERNED = namespace("default", labels={LABEL: "enabled"})
KUEUES_WEBHOOK = webhook("kueue-mutating-webhook-configuration", "mclusterqueue.kb.io")


class Doctor(Case):
    def examine(self, *objects):
        """Returns each finding by its severity, check and name."""
        done = self.monoq("doctor", "-ojson", "-f", self.write("in.yaml", *objects), status=(0, 1))
        report = json.loads(done.stdout or self.fail(done.stderr))
        self.assertEqual(done.returncode, int(any(each["severity"] == "error"
                                                  for each in report["findings"])))
        return {"{severity} {check} {name}".format(**each): each for each in report["findings"]}

    def assertFinds(self, objects, *wanted):
        found = self.examine(objects)
        self.assertEqual(sorted(found), sorted(wanted), found)
        return [found[key] for key in wanted]

    def test_work_that_only_waits_its_turn_is_no_finding(self):
        work = [KUEUE, job("big", 2, own_labels=via("q")), job("next", 2, own_labels=via("q")),
                deployment("web", 50), pod("theirs", ns="kube-system", schedulerName=DEFAULT)]
        done = self.monoq("doctor", "-f", self.write("in.yaml", work))
        self.assertEqual(done.stdout, "nothing would go wrong, 0 warnings\n")

    def test_a_deschedulers_cron_job_and_yunikorns_admission_controller(self):
        def cron_job(name, image="registry.example/descheduler:v0.34.0", **spec):
            made = job(name, 1, schedulerName=DEFAULT)["spec"]
            made["template"]["spec"]["containers"][0]["image"] = image
            return resource("batch/v1", "CronJob", name, "peers", spec={
                "schedule": "0 0 1 1 *", "jobTemplate": {"spec": made}, **spec})
        found, = self.assertFinds(
            [node("n"), installed(), cron_job("tidy"), cron_job("off", suspend=True),
             cron_job("backup", "backup:1")], "warning peer tidy")
        self.assertEqual((found["kind"], shlex.split(found["cure"])[3:]), (
            "CronJob", ["patch", "cronjobs.batch/tidy", "-p", '{"spec": {"suspend": true}}']))
        name = "yunikorn-admission-controller"
        left = [node("n"), peer(name)]
        self.assertFinds([left, installed()], f"error peer {name}")
        self.assertFinds([left, installed('scheduler_names = ["yunikorn"];')],
                         f"warning peer {name}")
        self.assertFinds([left, installed(), peer("yunikorn-scheduler")], f"warning peer {name}",
                         "warning peer yunikorn-scheduler")

    def test_each_step_of_the_switch_from_kueue(self):
        work, runs = left_by_kueue(), peer("kueue-controller-manager")
        stranded = ("error stranded queued", "error stranded gated")
        self.assertFinds([work, runs, KUEUES_WEBHOOK], "warning peer kueue-controller-manager")
        for each in self.assertFinds(work, *stranded):
            self.assertEqual(each["cure"], f"echo '{REPLACE}' >> monoq.conf")
        for each in self.assertFinds([work, installed(), GOVERNED], *stranded):
            self.assertEqual(each["cure"], "kubectl -n monoq edit configmaps/monoq-configs")
            self.assertIn("replace_kueue = true", each["message"])
        self.assertFinds([work, installed(), runs], "error peer kueue-controller-manager")
        self.assertFinds([work, installed("leave_to_kueue = true;"), runs])
        self.assertFinds([work, installed("leave_to_kueue = true;")], *stranded)
        self.assertFinds([work, installed(REPLACE), runs, KUEUES_WEBHOOK],
                         "warning peer kueue-controller-manager")
        stopped = peer("kueue-controller-manager", 0)
        hook, = self.assertFinds([work, installed(REPLACE), stopped, KUEUES_WEBHOOK],
                                 "error peer kueue-mutating-webhook-configuration")
        self.assertIn("/kueue-validating-webhook-configuration", hook["cure"])
        for each in self.assertFinds([work, installed(REPLACE), stopped], *stranded):
            self.assertIn(f"namespace default {LABEL}=enabled", each["cure"])
        self.assertFinds([work, installed(REPLACE), stopped, GOVERNED])

    def test_a_job_that_is_yet_to_be_created_was_not_left_by_kueue(self):
        for suspend in (False, True):
            made = job("new", 1, own_labels=via("q"), schedulerName=DEFAULT)
            made["spec"]["suspend"] = suspend
            for around in ([], installed(), [installed(), GOVERNED]):
                self.assertFinds([KUEUE, around, made])
            self.assertFinds([node("n"), made], "error queue new")

    def test_pods_of_a_scheduler_that_is_gone(self):
        work = [node("n"), yunikorn_pod("waits", "a", "root.a"),
                deployment("many", 30, schedulerName="volcano"),
                deployment("runs", 2, schedulerName="volcano", nodeName="n"),
                pod("odd", schedulerName="my-scheduler")]
        found = self.assertFinds(work, "error scheduler waits", "error scheduler many",
                                 "warning scheduler runs", "error scheduler odd")
        self.assertEqual(shlex.split(found[0]["cure"])[1],
                         'scheduler_names = ["monoq", "yunikorn"];')
        peers = [peer("yunikorn-scheduler"), peer("volcano-scheduler"), peer("my-scheduler")]
        self.assertFinds([work, peers, installed('scheduler_names = ["monoq", "volcano"];')],
                         "error peer volcano-scheduler", "warning peer yunikorn-scheduler")
        # A snapshot renames the schedulers that are not monoq.
        self.assertFinds([node("n"), pod("p", schedulerName="other-" + DEFAULT), installed()])

    def test_labels_that_name_no_queue(self):
        work = [KUEUE, config_map(queues(queue("etl"), rules=[{"name": "provided"}])),
                job("typo", 2, own_labels=via("qq")), pod("runs", queue="root.nil", nodeName="n"),
                deployment("web", 3, queue="root.elt", schedulerName=DEFAULT),
                pod("fine", queue="root.etl"), kueue("LocalQueue", "lost", clusterQueue="nil")]
        typo, web, *_ = self.assertFinds(work, "error queue typo", "error queue web",
                                         "error queue runs", "error queue lost")
        self.assertIn("did you mean q?", typo["message"])
        self.assertEqual(web["cure"], "kubectl -n default edit deployments.apps/web")

    def test_quota_that_no_node_can_serve(self):
        work = [node("n", 8, {"flavor": "a"}), flavor("a"), flavor("b"),
                cluster_queue("fine", group(a=8, b=0)), cluster_queue("large", group(a=9)),
                cluster_queue("empty", group(b=1)),
                cluster_queue("gpus", group("nvidia.com/gpu", a=1)),
                volcano_queue("v", capability={"nvidia.com/gpus": "1"}),
                installed('scheduler_names = ["monoq", "volcano"];')]
        empty, _, v, large = self.assertFinds(work, "error quota empty", "error quota gpus",
                                              "error quota v", "warning quota large")
        self.assertIn("no node has the flavor's labels: flavor=b", empty["message"])
        self.assertIn("of 9, but the nodes have only 8", large["message"])
        self.assertEqual(v["cure"], "kubectl edit queues.scheduling.volcano.sh/v")
        self.assertFinds([work, peer("cluster-autoscaler")],
                         *(f"warning quota {name}" for name in ("empty", "gpus", "v", "large")))

    def test_features_that_are_ignored_or_unsupported(self):
        work = [KUEUE, cluster_queue("new", group(any=1), somethingNew=True),
                pod("gated", schedulingGates=gates("example.com/own")),
                pod("sliced", labels=via("q"), annotations={
                    K + "podset-slice-required-topology": "rack", K + "podset-slice-size": "2"})]
        new, *_ = self.assertFinds(work, "warning ignored new", "warning gated gated",
                                   "error unsupported sliced")
        self.assertEqual(new["cure"], "kubectl edit clusterqueues.kueue.x-k8s.io/new")

    def test_the_switch_from_yunikorn_has_its_queues(self):
        work = [node("n"), peer("yunikorn-scheduler"), yunikorn_pod("fine", "a", "root.a"),
                yunikorn_pod("typo", "b", "root.b"),
                config_map(queues(queue("a", properties={"application.unschedasks.backoff": "3"}),
                                  rules=[{"name": "provided"}]), "yunikorn-configs", ns="peers")]
        ignored, *_ = self.assertFinds(work, "warning ignored yunikorn-configs", "error queue typo",
                                       "warning peer yunikorn-scheduler",
                                       "warning queue yunikorn-scheduler")
        self.assertEqual(ignored["cure"], "kubectl -n peers edit configmaps/yunikorn-configs")

    def test_names_stay_text_in_a_shell_and_on_a_terminal(self):
        name = "a'; touch $(x) \"`y`"
        found, = self.assertFinds([node("n"), pod("p", schedulerName=name)], "error scheduler p")
        self.assertEqual(shlex.split(found["cure"]),
                         ["echo", f'scheduler_names = ["monoq", "{name}"];', ">>", "monoq.conf"])
        path = self.write("in.yaml", pod("p", schedulerName="a\x1b[2J\nerror: b"))
        text = self.monoq("doctor", "-f", path, status=1).stdout
        self.assertNotIn("\x1b", text)
        self.assertRegex(text,
                         r"\Aerror: Pod default/p: .*\n    echo .*\n\n1 error, 0 warnings\n\Z")
        self.monoq("doctor", "-f", path, "--context", "other", status=2)
