"""Which label names a pod's queue, and what monoq says when it overrides a label."""
from harness import Case
from kueue_manifests import cluster_queue, group, kueue, via
from manifests import application, deployment, job, namespace, node, pod, queue, queues, restart

A, B, Q = "root.default", "root.b", "root.q"
YUNIKORN = "yunikorn.apache.org/"
BASE = [node("n"), queues(queue("default"), queue("b"))]
KUEUE = [kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=2))]
DEFAULT = [node("n"), KUEUE, kueue("LocalQueue", "default", ns="team", clusterQueue="q")]


class BareLabel(Case):
    def test_it_names_a_queue_beside_an_id_as_a_path_or_if_one_has_that_name(self):
        ids = [pod(f"id{i}", labels={"queue": "typo", key: f"app{i}"}) for i, key in
               enumerate((YUNIKORN + "app-id", "applicationId", "spark-app-selector"))]
        report = self.simulate(
            BASE, ids, pod("path", labels={"queue": "root.typo"}),
            pod("known", labels={"queue": "B"}), pod("other", labels={"queue": "celery"}),
            pod("group", labels={"queue": "celery", "scheduling.x-k8s.io/pod-group": "g"}))
        refused = "ApplicationRejected"
        self.assertFates(report, id0=refused, id1=refused, id2=refused, path=refused, known=B,
                         other=A, group=A)

    def test_an_unrelated_one_creates_no_queue_and_hides_no_other_label(self):
        self.assertFates(self.simulate(node("n"), pod("p", ns="t", labels={"queue": "celery"})),
                         p="root.t")
        report = self.simulate(
            BASE, application("x", B), pod("member", app="x", labels={"queue": "celery"}),
            deployment("web", 1, labels={"queue": "celery"}, own_labels={"monoq.dev/queue": B}))
        self.assertFates(report, member=B, web=B)

    def test_it_never_goes_against_kueues_label_wherever_that_is(self):
        bare = {"queue": B, "applicationId": "x"}
        for work in (job("w", 1, labels={**bare, **via("q")}),
                     job("w", 1, labels=bare, own_labels=via("q"), spec={"suspend": True}),
                     deployment("w", 1, labels=via("q"), own_labels=bare),
                     [pod("first", app_id="x", labels=via("q")), pod("w", labels=bare, at=5)]):
            self.assertFates(self.simulate(BASE, KUEUE, work), w=Q)

    def test_beside_kueue_itself_it_counts(self):
        report = self.simulate(BASE, pod("p", labels={"queue": B, **via("q")}),
                               conf="leave_to_kueue = true;")
        self.assertFates(report, p=B)


class DefaultLocalQueue(Case):
    def test_no_spelling_makes_up_a_queue(self):
        ways = {"ours": {"queue": "mine"}, "label": {"labels": {YUNIKORN + "queue": "root.mine"}},
                "annotation": {"annotations": {YUNIKORN + "queue": "mine"}},
                "bare": {"labels": {"queue": "root.mine"}}, "object": {"app": "x"},
                "neighbours": {"queue": "root.free"}, "own": {"queue": "root.team"}}
        report = self.simulate(
            DEFAULT, application("x", "root.mine", ns="team"), pod("elsewhere", ns="free"),
            [pod(name, ns="team", at=5, **fields) for name, fields in ways.items()],
            deployment("owner", 1, ns="team", own_labels={"monoq.dev/queue": "mine"}))
        self.assertFates(report, elsewhere="root.free",
                         **dict.fromkeys([*ways, "owner"], "ApplicationRejected"))
        self.assertIn("default LocalQueue", report.message("ours"))

    def test_an_object_without_a_queue_is_there_before_its_pods(self):
        report = self.simulate(DEFAULT, application("x", ns="team"))
        self.assertEqual(report.application("x")["queue"], Q)

    def test_what_runs_all_the_same_is_charged_there(self):
        report = self.simulate(DEFAULT, pod("p", ns="team", queue="mine", nodeName="n"))
        self.assertFates(report, p=Q)
        report = self.simulate(DEFAULT, pod("first"), deployment("web", 3, ns="team", queue=A),
                               conf="strict_queues = false;")
        self.assertFates(report, web={Q: 2, "OverQuota": 1})
        self.assertIn("default LocalQueue", report.events("QueueOverridden")[0])

    def test_it_reaches_what_already_waits(self):
        report = self.simulate(KUEUE, pod("p", ns="team", queue="mine"), node("n", at=9),
                               kueue("LocalQueue", "default", ns="team", clusterQueue="q", at=5))
        self.assertFates(report, p="ApplicationRejected")

    def test_configured_queues_stay_open(self):
        report = self.simulate(DEFAULT, queues(queue("b")), pod("p", ns="team", queue=B))
        self.assertFates(report, p=B)


class Warnings(Case):
    def test_an_override_says_whether_the_queue_is_missing_or_forbidden(self):
        report = self.simulate(
            node("n"), pod("typo", queue="root.defualt"), pod("guest", queue="secret", user="eve"),
            conf='queues = ({ name = "default"; },'
                 '{ name = "secret"; submit = { users = ["bob"]; }; });'
                 'placement = ({ rule = "provided"; }, { rule = "fixed"; value = "default"; });')
        self.assertEqual(sorted(text.split(": ")[1] for text in report.events("QueueOverridden")), [
            "queue root.defualt does not exist (did you mean root.default?)",
            "user eve may not submit to queue root.secret"])

    def test_labels_that_disagree_get_one_event(self):
        report = self.simulate(
            BASE, KUEUE, deployment("web", 3, queue=B, labels={YUNIKORN + "queue": A}),
            job("train", 1, queue=B, own_labels=via("q"), at=5),
            pod("same", queue=B, labels={YUNIKORN + "queue": "b", "queue": "celery"}))
        start = f"Two queue labels disagree, and the first counts: label monoq.dev/queue names {B}"
        self.assertEqual(report.events("QueueLabelsDisagree"), [
            f"{start}, but label {YUNIKORN}queue names root.default",
            f"{start}, but label kueue.x-k8s.io/queue-name of Job train names q"])


class BesideKueuesLabel(Case):
    def test_a_suspended_job_is_resumed_though_another_label_wins(self):
        report = self.simulate(BASE, KUEUE, job("j", 3, own_labels=via("q"), spec={"suspend": True},
                                                annotations={YUNIKORN + "queue": B}))
        self.assertFates(report, j={B: 3})
        self.assertEqual(len(report.events("QueueLabelsDisagree")), 1)

    def test_a_label_that_names_the_same_cluster_queue_agrees(self):
        for spec, path, name in (({}, Q, Q), ({}, Q, "q"), ({"cohortName": "c"}, "root.c.q", "q"),
                                 ({"cohortName": "c"}, "root.c.q", "root.c.q")):
            both = {**via("lq"), "monoq.dev/queue": name}
            report = self.simulate(
                node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=4), **spec),
                kueue("LocalQueue", "lq", clusterQueue="q"), restart(5),
                job("j", 2, own_labels=both, spec={"suspend": True}),
                deployment("d", 1, queue=name, own_labels=via("lq")), pod("p", labels=both),
                job("over", 1, labels=both, at=9), pod("alone", queue=path))
            self.assertFates(report, j={path: 2}, d=path, p=path, over="OverQuota",
                             alone="ApplicationRejected")
            self.assertEqual(report.events("QueueLabelsDisagree") +
                             report.events("QueueOverridden"), [])


class NamespaceQuota(Case):
    def test_under_the_built_in_policy_the_namespace_has_only_its_own_queue(self):
        report = self.simulate(
            node("n"), namespace("t", annotations={YUNIKORN + "namespace.quota": '{"cpu": "2"}'}),
            deployment("mine", 3, ns="t", queue="root.mine"))
        self.assertFates(report, mine={"root.t": 2, "OverQuota": 1})
        self.assertIn("has only one queue", report.events("QueueOverridden")[0])
