"""Kueue's Configuration, kube-scheduler's, Helm values, releases and kustomizations."""
import json

import test_snapshot
from harness import Case
from kueue_manifests import K, cluster_queue, group, kueue, via
from manifests import SOURCE, deployment, job, node, pod, resource

ANY = kueue("ResourceFlavor", "any")
QUEUES = """partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues: [{name: ml, resources: {max: {vcore: 2}}}]
"""
DUPLICATES = {"profiles": [{"plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}]}
CROWDED = [node("a"), node("b"),
           deployment("web", 2, annotations={"sim.monoq.dev/start-on": "a,a"})]
DISK = [node("n", room={"ephemeral-storage": "9Gi"}), ANY, pod("build", labels=via("q"), container={
    "resources": {"requests": {"cpu": "1", "ephemeral-storage": "1Gi"}}})]


def settings(version="v1beta2", **fields):
    return {"apiVersion": f"config.{K}{version}", "kind": "Configuration", **fields}


EXCLUDING = settings(resources={"excludeResourcePrefixes": ["ephemeral-"]})


def stored(document, name="kueue-manager-config", key="controller_manager_config.yaml", **more):
    return resource("v1", "ConfigMap", name, "kueue-system", **more,
                    data={key: document if isinstance(document, str) else json.dumps(document)})


def scheduler(*profiles, **fields):
    return {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "profiles": list(profiles), **fields}


def scoring(name="default-scheduler", **strategy):
    return {"schedulerName": name,
            "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}]}


def flux(chart, **spec):
    return resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", "r",
                    spec={"chart": {"spec": {"chart": chart}}, **spec})


def argo(chart, **helm):
    return resource("argoproj.io/v1alpha1", "Application", "r",
                    spec={"sources": [{"ref": "other"}, {"chart": chart, "helm": helm}]})


class Files(Case):
    def warnings(self, *documents, name="in.yaml", status=0):
        return self.monoq("validate", self.write(name, *documents), status=status).stderr

    def assertNames(self, document, *texts):
        """Each text is in a warning of its own, and there is no other."""
        lines = self.warnings(document).splitlines()
        self.assertEqual([sum(text in line for line in lines) for text in texts] + [len(lines)],
                         [1] * len(texts) + [len(texts)], lines)


class KueueConfiguration(Files):
    def test_a_resource_need_not_be_covered(self):
        queue = cluster_queue("q", group(any=4))
        self.assertFates(self.simulate(DISK, queue), build="OverQuota")
        values = {"managerConfig": {"controllerManagerConfigYaml": json.dumps(EXCLUDING)}}
        for form in (EXCLUDING, stored(EXCLUDING), values, {"kueue": values},
                     flux("kueue", values=values), argo("kueue", valuesObject=values),
                     settings(resources={"quotaCheckStrategy": "IgnoreUndeclared"})):
            report = self.simulate(DISK, queue, form)
            self.assertEqual((report.fate("build"), report.stderr), ({"root.q": 1}, ""), form)
        self.assertEqual(self.simulate(DISK, queue, stored(EXCLUDING, at=60)).starts("build"), [60])

    def test_an_excluded_resource_is_not_charged_even_where_it_is_covered(self):
        queue = cluster_queue("q", group(any=4), group("ephemeral-storage", other=0))
        self.assertFates(self.simulate(DISK, kueue("ResourceFlavor", "other"), queue, EXCLUDING),
                         build="root.q")

    def test_fair_sharing_is_switched_as_its_version_says_and_monoq_conf_wins(self):
        work = [node("n"), ANY, kueue("Cohort", "c", resourceGroups=[group(any=8)]),
                [[cluster_queue(q, group(any=0), cohortName="c", fairSharing={"weight": weight}),
                  deployment(q, 9, labels=via(q))] for q, weight in (("a", 1), ("b", 3))]]
        both = {"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]}
        for document, conf, is_fair in [
                (settings(fairSharing=both), None, True),
                (settings("v1beta1", fairSharing=both), None, False),
                (settings("v1beta1", fairSharing={"enable": True}), None, True),
                (settings(fairSharing=both), "fair_sharing = false;", False)]:
            report = self.simulate(work, document, conf=conf)
            self.assertEqual(len(report.pods("b", "Running")) == 6, is_fair, document)
            self.assertEqual("monoq.conf sets fair_sharing" in report.stderr, bool(conf))

    def test_waiting_for_pods_equals_monoqs_own_setting(self):
        work = [node("n"), ANY, cluster_queue("q", group(any=4)),
                job("slow", 1, own_labels=via("q"),
                    annotations={"sim.monoq.dev/ready-after": "9h"})]
        report = self.simulate(work, settings(waitForPodsReady={
            "timeout": "2m",
            "requeuingStrategy": {"backoffLimitCount": 2, "backoffBaseSeconds": 10}}))
        own = self.simulate(work, conf='wait_for_pods_ready = { timeout = "2m"; backoff_limit = 2;'
                                       ' backoff_base = "10s"; };')
        self.assertEqual(len(report.starts("slow")), 3)
        self.assertEqual(report.starts("slow"), own.starts("slow"))
        off = settings("v1beta1", waitForPodsReady={"enable": False, "timeout": "2m"})
        self.assertEqual(self.simulate(work, off).starts("slow"), [0])

    def test_a_snapshot_has_it_without_its_credentials(self):
        secret = {"clusterProfile": {"accessProviders": [{"name": test_snapshot.SECRET}]}}
        report = test_snapshot.Snapshots.replay(self, DISK, cluster_queue("q", group(any=4)),
                                                stored({**EXCLUDING, "multiKueue": secret}))
        self.assertFates(report, build="root.q")

    def test_each_device_class_is_mapped_once(self):
        mappings = [{"name": name, "deviceClassNames": ["big"]} for name in ("gpu", "tpu")]
        self.assertNames(settings(resources={"deviceClassMappings": mappings[:1]}))
        self.assertIn("big is mapped twice", self.warnings(
            settings(resources={"deviceClassMappings": mappings}), status=1))

    def test_all_that_is_not_obeyed_is_named(self):
        self.assertNames(settings(
            health={"healthProbeBindAddress": ":8081"}, featureGates={"A": True},
            admissionFairSharing={"usageHalfLifeTime": "1h", "resourceWeights": {"cpu": 2}},
            integrations={"frameworks": ["batch/job", "kubeflow.org/mxjob"], "externalFrameworks": [
                "AppWrapper.v1beta2.workload.codeflare.dev", "Run.v1.example.com"]},
            waitForPodsReady={"timeout": "1m", "invented": {"later": 1}}, empty={},
            resources={"transformations": [{"input": "a", "round": "up"}]}),
            "featureGates", "mxjob", "Run.v1", "waitForPodsReady.invented", "round")

    def test_a_bad_one_is_an_error_in_a_file_and_stops_nothing_in_the_cluster(self):
        bad = settings(waitForPodsReady={"timeout": "soon"})
        self.assertIn("waitForPodsReady.timeout", self.warnings(bad, status=1))
        report = self.simulate(node("n"), stored(bad, at=5), pod("p", at=10),
                               resource("v1", "ConfigMap", "monoq-configs", at=6, data={
                                   "monoq.conf": 'queues = ({ name = "new"; });'}))
        self.assertIsNotNone(report.queue("root.new"))


class KubeScheduler(Files):
    WORK = [node("a", 8), node("b", 8), pod("first", 4), pod("second", 1, at=1)]

    def packs(self, document, **more):
        report = self.simulate(self.WORK, document, **more)
        return report.nodes("first") == report.nodes("second")

    def test_the_scoring_strategy_becomes_the_node_policy(self):
        def ratio(*scores):
            return scheduler(scoring(type="RequestedToCapacityRatio", requestedToCapacityRatio={
                "shape": [{"utilization": 10 * i, "score": s} for i, s in enumerate(scores)]}))
        most = scheduler(scoring(type="MostAllocated"))
        for document, packs in [
                (most, True), (stored(most, "my-scheduler", "config.yaml"), True),
                (scheduler(scoring(type="LeastAllocated")), False),
                (ratio(0, 10), True), (ratio(10, 0), False), (ratio(0, 10, 0), False),
                (scheduler({}, scoring("packer", type="MostAllocated")), False),
                (scheduler({}, scoring("monoq", type="MostAllocated")), True)]:
            self.assertEqual(self.packs(document), packs, document)
        self.assertFalse(self.packs(most, conf='nodes = { policy = "fair"; };'))

    def test_its_weights_count(self):
        def asking(name, cpu, memory, on):
            return pod(name, nodeName=on,
                       container={"resources": {"requests": {"cpu": cpu, "memory": memory}}})
        work = [node("a"), node("b"), asking("x", 16, "1Gi", "a"), asking("y", 1, "32Gi", "b"),
                pod("new", at=1)]
        for name, on in (("cpu", "a"), ("memory", "b")):
            document = scheduler(scoring(type="MostAllocated", resources=[{"name": name}]))
            self.assertEqual(self.simulate(work, document).nodes("new"), {on: 1})

    def test_all_else_is_named(self):
        profile = scoring("gpu", type="MostAllocated")
        profile["pluginConfig"].append(
            {"name": "PodTopologySpread", "args": {"defaultingType": "List"}})
        profile["plugins"] = {"score": {
            "enabled": [{"name": "Trimaran"}, {"name": "NodeAffinity"}],
            "disabled": [{"name": "ImageLocality"}, {"name": "TaintToleration"}]}}
        self.assertNames(
            scheduler(profile, extenders=[{"urlPrefix": "x"}], parallelism=8),
            "scheduler_names", "defaultingType", "Trimaran", "TaintToleration", "extenders")


class Helm(Files):
    def test_monoqs_own_values(self):
        conf = 'queues = ({ name = "ml"; max = "cpu=2"; });'
        policy = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": []}
        for form in ({"config": conf, "deschedulerPolicy": json.dumps(policy)},
                     {"queuesYaml": QUEUES, "deschedulerPolicy": policy, "login": {}},
                     {"monoq": {"config": conf.replace(" = ", "=")}},
                     argo("monoq", values=json.dumps({"config": conf}))):
            report = self.simulate(node("n"), deployment("web", 3, queue="root.ml"), form)
            self.assertEqual((report.fate("web"), report.stderr),
                             ({"root.ml": 2, "OverQuota": 1}, ""))
        self.assertEqual(self.warnings((SOURCE / "deploy/chart/values.yaml").read_text()), "")
        text = ("image: {repository: a/monoq}\nconfig: |\n  queues=(\n"
                '    { name = "a"; max = "cpu=two"; });\n')
        self.assertIn("in.yaml:4: ", self.warnings(text, status=1))

    def test_yunikorns_values(self):
        values = {"image": {"tag": "1"},
                  "yunikornDefaults": {"queues.yaml": QUEUES, "log.level": "INFO"}}
        for form in (values, {"configuration": QUEUES}, {"queues.yaml": QUEUES},
                     {"yunikorn": values}, argo("yunikorn", values=json.dumps(values))):
            report = self.simulate(node("n"), deployment("web", 3, queue="root.ml"), form)
            self.assertEqual((report.fate("web"), report.stderr),
                             ({"root.ml": 2, "OverQuota": 1}, ""))

    def test_a_fault_has_its_line_in_the_outermost_file(self):
        inner = "".join(f"            {line}\n" for line in QUEUES.replace("2", "two").splitlines())
        text = ("apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n"
                "    chart: yunikorn\n    helm:\n      values: |\n        yunikornDefaults:\n"
                f"          queues.yaml: |\n{inner}")
        self.assertIn("in.yaml:15: ", self.warnings(text, status=1))

    def test_yunikorns_settings_are_obeyed_or_named(self):
        self.assertNames({"surprise": 1, "yunikornDefaults": {
            "service.volumeBindTimeout": "1m", "service.clusterId": "c", "service.new": "x",
            "service.disableGangScheduling": "true",
            "admissionController.filtering.processNamespaces": "^ml-"}},
            "surprise", "service.new", "disableGangScheduling", "processNamespaces")

    def test_the_deschedulers_values_merge_with_its_charts(self):
        def older(**strategies):
            return {"deschedulerPolicy": {"strategies": strategies}}
        values = {"kind": "CronJob", "deschedulerPolicy": DUPLICATES}
        for form, moves in [
                (values, 1), (flux("descheduler", values=values), 1), (flux("descheduler"), 1),
                (older(LowNodeUtilization={"enabled": True}), 1),
                (older(RemoveDuplicates={"enabled": False}), 0),
                ({"deschedulerPolicy": {"maxNoOfPodsToEvictPerNode": 0}}, 0),
                ({"descheduler": {"enabled": False, **values}}, 0),
                ({**values, "suspend": True}, 0), ({**values, "cmdOptions": {"dry-run": None}}, 0),
                (flux("descheduler", valuesFrom=[{"name": "v"}]), 0),
                (flux("nginx", values={"a": 1}), 0)]:
            self.assertEqual(self.simulate(CROWDED, form).evictions(), moves, form)

    def test_values_that_are_out_of_sight_are_named(self):
        self.assertNames(flux("kueue", valuesFrom=[{"name": "v"}]), "valuesFrom")
        self.assertNames(argo("yunikorn", parameters=[{"name": "a", "value": "b"}]), "parameters")
        self.assertNames(argo("nginx", values="a: [", valueFiles=["v.yaml"]))

    def test_a_template_is_to_be_rendered(self):
        for text in ("{{- if .Values.on }}\nkind: Pod\n{{- end }}\n",
                     "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n",
                     "{% for team in teams %}\nkind: Pod\n",
                     QUEUES.replace("{vcore: 2}", '{vcore: "${cores}"}'),
                     json.dumps(deployment("web", "{{ replicas }}"))):
            self.assertIn("render it first", self.warnings(text, status=1))

    def test_other_schedulers_objects_are_named(self):
        self.assertNames(resource("operator.openshift.io/v1", "Kubedescheduler", "c"), "ConfigMap")
        self.assertIn("is not a kind", self.warnings(kueue("\uff23ohort", "c"), status=1))
        for api, kind in [("scheduling.x-k8s.io/v1alpha1", "ElasticQuota"),
                          ("operator.openshift.io/v1", "KubeDescheduler"),
                          ("topology.volcano.sh/v1alpha1", "HyperNode")]:
            self.assertNames(resource(api, kind, "x"), kind)
        self.assertNames(stored('actions: "enqueue"\ntiers: []\n', "v", "volcano-scheduler.conf"),
                         "Volcano's configuration")

    def test_configuration_in_a_place_where_monoq_does_not_look_is_named(self):
        queue = cluster_queue("q", group(any=1))[0]
        self.assertNames(flux("raw", values={"resources": [queue]}), "look for a ClusterQueue")
        self.assertNames(resource("example.com/v1", "Machine", "m", spec={
            "files": [{"content": json.dumps(scheduler())}]}), "look for a KubeSchedulerConf")
        self.assertNames(stored(QUEUES, "mine", "teams.yaml"), "look for a queues.yaml")


class Kustomize(Files):
    def test_a_folder_with_patches_and_generators(self):
        self.write("kustomization.yaml", {
            "resources": ["web.yaml"], "namespace": "prod",
            "patches": [{"path": "./more.yaml"}, {"path": "ops.json"}, {"patch": "inline"}],
            "configMapGenerator": [{"name": "c", "files": ["a=app.yaml", "queues.yaml"]}]})
        self.write("web.yaml", node("n"), deployment("web", 3, queue="root.ml"))
        self.write("more.yaml", resource("apps/v1", "Deployment", "web", spec={"replicas": 9}))
        self.write("ops.json", '[{"op": "remove", "path": "/a"}]')
        self.write("app.yaml", "colour: blue\n")
        self.write("queues.yaml", QUEUES)
        self.write("Chart.yaml", "apiVersion: v2\nname: mine\nversion: 1.0.0\n")
        report = self.report("simulate", "-o", "json", ".")
        self.assertFates(report, web={"root.ml": 2, "OverQuota": 1})
        self.assertRegex(report.stderr,
                         r"\A[^\n]*namespace, patches, configMapGenerator; .*kustomize build.*\n\Z")
        self.write("kustomization.yaml", {"resources": ["web.yaml"]})
        self.assertIn("app.yaml:1: this is neither", self.monoq("validate", ".", status=1).stderr)
