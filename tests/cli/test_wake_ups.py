"""Changes that free no room, and that must still have waiting work looked at again."""
from harness import Case
from manifests import (deployment, gang, job, namespace, node, owned_by, pod, priority_class,
                       resource)
from test_moves import ROOM, evictions, on, policy


def by_namespace(settings=""):
    return f"""queues = ({{ name = "teams"; template = {{ {settings} }}; }});
        placement = ({{ rule = "namespace"; create = true;
                        parent = {{ rule = "fixed"; value = "teams"; }}; }});"""


def quota(name, at=None, **amounts):
    return namespace(name, at=at, annotations={
        f"yunikorn.apache.org/namespace.{key}": f'{{"cpu": "{cpu}"}}'
        for key, cpu in amounts.items()})


class WakeUps(Case):
    def test_a_gang_gets_the_place_of_an_application_whose_last_pod_only_waited(self):
        report = self.simulate(
            node("n", 4), pod("ran", 1, app_id="old", queue="q", run_for=10),
            pod("too-large", 9, app_id="old", queue="q", delete_at=100),
            gang("new", 2, queue="q", at=5), job("members", 2, app="new", at=5),
            conf='queues = ({ name = "q"; max_applications = 1; });')
        self.assertEqual(report.starts("members"), [100, 100])

    def test_a_gang_reclaims_once_a_namespace_has_lost_its_guarantee(self):
        report = self.simulate(
            node("n", 4), quota("a", guaranteed=4), quota("b", guaranteed=4),
            deployment("old", 4, ns="a"), gang("new", 2, ns="b", at=5),
            job("members", 2, ns="b", app="new", at=5), quota("a", guaranteed=2, at=500),
            conf=by_namespace())
        self.assertEqual((evictions(report), report.starts("members")), ([500, 500], [530, 530]))

    def test_a_pod_moves_once_it_is_annotated_to_allow_that(self):
        def cache(at=None, **annotations):
            return pod("cache", 2, at=at, nodeName="a", annotations=annotations,
                       labels={"app": "cache"}, volumes=[{"name": "tmp", "emptyDir": {}}],
                       meta=owned_by("ReplicaSet", "set"))
        movable = {"monoq.dev/movable": "true"}
        evictable = {**movable, "descheduler.alpha.kubernetes.io/evict": ""}
        report = self.simulate(
            node("a", 4), node("b", 4), pod("rock", 2, nodeName="b"), pod("new", 4, at=10),
            cache(**movable), cache(500, **evictable), conf=ROOM)
        self.assertEqual(evictions(report), [500])

    def test_pods_move_once_their_namespace_has_the_label_that_the_policy_wants(self):
        report = self.simulate(
            node("a", 4), node("b", 4), on("a,a", "web", ns="team"),
            namespace("team", labels={"moves": "yes"}, at=500),
            policy("RemoveDuplicates",
                   evictor={"namespaceLabelSelector": {"matchLabels": {"moves": "yes"}}}))
        self.assertEqual(evictions(report), [500])

    def test_pods_preempt_once_their_group_allows_that(self):
        def group(at, **spec):
            return resource("scheduling.k8s.io/v1alpha2", "PodGroup", "g", at=at,
                            spec={"schedulingPolicy": {"basic": {}}, **spec})
        report = self.simulate(
            node("n", 1), priority_class("high", 10), pod("old"),
            pod("new", at=5, priorityClassName="high", schedulingGroup={"podGroupName": "g"}),
            group(5, preemptionPolicy="Never"), group(500))
        self.assertEqual(evictions(report), [500])

    def test_a_created_queue_is_trimmed_as_its_template_says(self):
        report = self.simulate(
            node("n", 8), quota("a", quota=4), deployment("web", 4, ns="a"),
            quota("a", quota=3, at=100),
            conf=by_namespace('preemption = { trim_after = "1m"; };'))
        self.assertEqual(evictions(report), [160])
