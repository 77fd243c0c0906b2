"""The limits on a tenant, each at and past its edge. Another tenant's pod must not be delayed."""
import json

from capped import Capped
from kueue_manifests import cluster_queue, flavor, group, kueue, via
from manifests import (HOST, PREFERRED, REQUIRED, among, application, claim, config_map, deployment,
                       gang, node, pod, priority_class, queue, queues, resource, storage_class,
                       volume)

RUNS = "root.default"
OTHER_TENANT = pod("innocent", ns="good", at=1)


def term(selector, key="none", **more):
    return {"labelSelector": selector, "topologyKey": key, **more}


def avoids(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def lacks(key):
    return {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}


def having(**labels):
    return {"matchLabels": {key: str(value) for key, value in labels.items()}}


def requests(names):
    return {"resources": {"requests": {"cpu": "1m", **{f"a.example/{n}": "1" for n in names}}}}


def task_groups(*sizes, **fields):
    return {"yunikorn.apache.org/task-group-name": "g0", "yunikorn.apache.org/task-groups":
            json.dumps([{"name": f"g{i}", "minMember": size, "minResource": {"cpu": "1m"}, **fields}
                        for i, size in enumerate(sizes)])}


def roomy(name="n", pods=10**6, **more):
    return node(name, 1000, room={"pods": str(pods)}, **more)


class Tenant(Capped):
    def beside_bystander(self, *objects, cluster=None, **options):
        report = self.simulate(cluster or roomy(), OTHER_TENANT, *objects, **options)
        self.assertEqual(report.starts("innocent"), [1])
        return report

    def assertRefused(self, report, name, *parts):
        self.assertFates(report, **{name: "Unsupported"})
        for part in parts:
            self.assertIn(part, report.message(name))


class OnePod(Tenant):
    def check(self, make, limit, absurd, message, *objects, edge=RUNS):
        """A pod over the limit that is created on a node takes room, but its rules are ignored."""
        report = self.beside_bystander(
            pod("edge", **make(limit)), pod("past", **make(limit + 1)),
            pod("absurd", **make(absurd)), pod("bound", nodeName="n", at=1, **make(absurd)),
            *objects)
        self.assertFates(report, edge=edge, bound=RUNS)
        self.assertRefused(report, "past", "the pod is over a limit: " + message)
        self.assertRefused(report, "absurd", message)
        self.assertIn("warning: monoq will not schedule it: " + message, report.stderr)

    def test_affinity_terms(self):
        self.check(lambda n: avoids(*(term(lacks(f"k{i}"), namespaceSelector={})
                                      for i in range(n))),
                   64, 10000, "spec: has more than 64 terms in podAffinity, podAntiAffinity and "
                   "topologySpreadConstraints; use fewer")

    def test_values_in_affinity_terms(self):
        self.check(lambda n: avoids(term(among("k", *map(str, range(n - 1))))),
                   1000, 100000, "spec: has more than 1000 values in podAffinity")

    def test_values_in_node_affinity(self):
        self.check(lambda n: {"affinity": {"nodeAffinity": {REQUIRED: {
            "nodeSelectorTerms": [among(HOST, "n", *map(str, range(n - 1)))]}}}},
            10000, 100000, "spec: has more than 10000 values in nodeSelector and nodeAffinity")

    def test_preferences_count_once_for_each_required_term(self):
        self.check(lambda n: {"annotations": {"monoq.dev/prefer-wait": "1m"}, "affinity": {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [among(HOST, "n")] * n},
                PREFERRED: [{"weight": 1, "preference": among(HOST, *["n"] * (n - 1))}]}}},
            100, 12000, "spec: has more than 10000 values in nodeSelector and nodeAffinity")

    def test_tolerations_with_the_two_that_the_server_adds(self):
        self.check(lambda n: {"tolerations": [{"key": f"k{i}"} for i in range(n - 2)]},
                   1000, 50000, "spec.tolerations: has more than 1000 entries; use fewer")

    def test_host_ports(self):
        self.check(lambda n: {"container": {"ports": [{"hostPort": i + 1} for i in range(n)]}},
                   1024, 30000, "spec.containers[main].ports: gives the pod more than 1024 host")

    def test_resources_over_all_containers(self):
        self.check(lambda n: {"containers": [{"name": f"c{i}", **requests([i])}
                                             for i in range(n - 1)]},
                   64, 15000, "spec: requests more than 64 different resources; use fewer",
                   edge="Unschedulable")

    def test_claims(self):
        self.check(lambda n: {"claims": [f"c{i}" for i in range(n)]},
                   256, 10000, "spec.volumes: has more than 256 claims; use fewer",
                   storage_class("s"), [[claim(f"c{i}", "s", volume=f"v{i}"), volume(f"v{i}", "s")]
                                        for i in range(256)])

    def test_combinations_of_flavors(self):
        """Each of 8 resources has 64 flavors, and only one choice has quota."""
        wanted = {f"a.example/{g}": "1" for g in range(8)}

        def with_quota_in(*chosen):
            groups = [group(f"a.example/{g}", **{f"f{g}-{i}": int(i == at) for i in range(64)})
                      for g, at in enumerate((0,) * 6 + chosen)]
            return self.beside_bystander(
                [kueue("ResourceFlavor", f"f{g}-{i}") for g in range(8) for i in range(64)],
                cluster_queue("q", *groups), config_map('queues = ({ name = "default"; });'),
                pod("p", labels=via("q"), container={"resources": {"requests": wanted}}),
                cluster=node("n", 9, room=wanted))
        self.assertFates(with_quota_in(3, 63), p="root.q")
        self.assertFates(with_quota_in(4, 0), p="OverQuota")

    def test_a_bound_pod_over_a_limit_still_takes_its_room(self):
        many = [{"key": f"k{i}"} for i in range(1001)]
        report = self.simulate(node("n", 2), pod("odd", 2, nodeName="n", tolerations=many),
                               pod("p"))
        self.assertFates(report, p="Unschedulable")

    def test_annotations_as_large_as_the_server_allows(self):
        keys = ["yunikorn.apache.org/" + key for key in (
            "app-id", "queue", "user.info", "task-groups", "task-group-name",
            "schedulingPolicyParameters")] + ["monoq.dev/prefer-wait", "monoq.dev/assignment"] + [
            "kueue.x-k8s.io/" + key for key in ("pod-group-name", "podset-required-topology")]
        report = self.beside_bystander([
            pod(f"p{i}-{j}", annotations={key: text * (2**18 // len(text))})
            for i, key in enumerate(keys) for j, text in enumerate(("a", "[", "9", "root.", "1h"))])
        self.assertFates(report, **{"p0-0": RUNS, "p1-3": "ApplicationRejected"})
        texts = [each["message"] or "" for each in report.json["pods"] + report.json["events"]]
        self.assertLess(max(map(len, texts)), 2000)

    def test_extreme_numbers(self):
        report = self.beside_bystander(
            [pod(f"cpu{i}", "9" * 40 + "Ei") for i in range(3)], pod("tiny", "1e-999999"),
            pod("grace", terminationGracePeriodSeconds=2**31 - 1, delete_at=5),
            pod("timeout", annotations={**task_groups(10**9), "yunikorn.apache.org/scheduling"
                "PolicyParameters": f"placeholderTimeoutInSeconds={2**63 - 1}"}))
        self.assertFates(report, cpu2="Unschedulable", tiny=RUNS, timeout="WaitingForGang")

    def test_owners_that_loop(self):
        def owned(name):
            return {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "CronJob", "name": name,
                                         "uid": name, "controller": True}]}
        spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": {
            "spec": pod("x")["spec"]}}}}
        report = self.beside_bystander(
            [resource("batch/v1", "CronJob", name, meta=owned(other), spec=spec)
             for name, other in ("ab", "ba")], pod("p", meta=owned("a")))
        self.assertEqual({each["state"] for each in report.json["pods"]}, {"Running"})

    def test_a_long_grace_period_keeps_nobody_waiting_for_more_than_a_day(self):
        def start(grace, **stopping):
            return self.simulate(
                node("n", 2), priority_class("high", 9), pod("other"),
                pod("slow", at=1, terminationGracePeriodSeconds=grace, **stopping),
                pod("urgent", at=10, priorityClassName="high"), until="48h").starts("urgent")[0]
        day = 24 * 3600
        self.assertEqual(start(day), day + 10)
        self.assertEqual(start(day + 1), 40, "it is the last choice of victim")
        self.assertEqual(start(day, delete_at=5), day + 5)
        self.assertLess(start(10**9, delete_at=5), day + 200)

    def test_a_filter_gives_up_on_many_slow_names(self):
        def user(name, count):
            return pod(name, user="u", groups=[f"{'a' * 12}!{i}" for i in range(count)])
        rules = [{"name": "fixed", "value": "default",
                  "filter": {"type": "deny", "groups": ["^(a+)+$"]}}]
        report = self.beside_bystander(user("few", 5), user("many", 1000),
                                       config_map(queues(queue("default"), rules=rules)))
        self.assertFates(report, few=RUNS, many="ApplicationRejected")
        self.assertIn("takes too long on this name", report.message("many"))

    def test_users_and_groups(self):
        rules = [{"name": "fixed", "value": "a", "filter": {"groups": ["last"]}}]
        others = [str(i) for i in range(999)]
        report = self.beside_bystander(
            config_map(queues(queue("default"), queue("a"), rules=rules)),
            pod("edge", user="u" * 1024, groups=[*others, "last"]),
            pod("long", user="u" * 1025, groups=["last"]),
            pod("many", user="u", groups=[*others, "x", "last"]))
        self.assertFates(report, edge="root.a", long=RUNS, many=RUNS)

    def test_queue_names(self):
        def asks(name, path):
            return pod(name, "1m", annotations={"yunikorn.apache.org/queue": path})
        deep, long = "root" + ".a" * 32, "root." + "b" * 64
        report = self.beside_bystander(
            config_map(queues(queue("default"), rules=[{"name": "provided", "create": True}])),
            asks("deep", deep), asks("deeper", "root" + ".c" * 33), asks("long", long),
            asks("longer", long + "b"), [asks(f"p{i}", f"root.q{i}") for i in range(3000)])
        self.assertFates(report, deep=deep, long=long, deeper="ApplicationRejected",
                         longer="ApplicationRejected", p2999="root.q2999")
        self.assertIn("1 to 64 letters", report.message("longer"))
        self.assertIn("at most 32 deep", report.message("deeper"))

    def test_endless_created_queues(self):
        def asks(name, path, **fields):
            return pod(name, "1m", annotations={"yunikorn.apache.org/queue": path}, **fields)
        chains = [f"root.q{i}" + ".a" * 10 for i in range(909)]  # With root, 10,000 queues.
        world = [config_map(queues(queue("default"), rules=[{"name": "provided", "create": True}])),
                 asks("p0", chains[0], delete_at=100), asks("past", "root.more", at=1),
                 [asks(f"p{i}", chains[i]) for i in range(1, 909)], asks("twin", chains[1], at=1),
                 asks("listed", "root.default", at=1), asks("theirs", "root.x", ns="good", at=1)]
        report = self.beside_bystander(world, until="50s")
        self.assertFates(report, p908=chains[908], past="ApplicationRejected", twin=chains[1],
                         listed=RUNS, theirs="root.x")
        self.assertIn("may have at most 10000 queues that rules create", report.message("past"))
        self.assertFates(self.beside_bystander(world), past="root.more")


class OneNamespace(Tenant):
    def check(self, make, limit, message, **options):
        """The pod over the limit starts once another has gone. Each namespace has its own limit."""
        world = [pod("p0", delete_at=100, **make(0)),
                 [pod(f"p{i}", "1m", **make(i)) for i in range(1, limit)],
                 pod("past", at=1, **make(limit)), pod("twin", at=1, **make(1)),
                 pod("theirs", ns="good", at=1, **make(limit))]
        report = self.beside_bystander(world, until="50s", **options)
        self.assertFates(report, **{f"p{limit - 1}": RUNS}, twin=RUNS, theirs="root.good")
        self.assertRefused(report, "past", "namespace default may have at most " + message)
        self.assertEqual(self.beside_bystander(world, **options).starts("past"), [131])

    def test_rules_that_require_no_label(self):
        self.check(lambda i: avoids(term(lacks(f"k{i}"))), 256,
                   "256 different pod affinity terms and spread constraints that reach other")

    def test_rules_that_reach_other_namespaces(self):
        self.check(lambda i: avoids(term(having(app=i), namespaceSelector={})), 256,
                   "256 different pod affinity terms and spread constraints that reach other")

    def test_rules_that_are_indexed_under_one_label(self):
        self.check(lambda i: avoids(term({**having(app="x"), **lacks(f"k{i}")})), 256,
                   "256 different pod affinity terms and spread constraints that select by app=x")

    def test_rules_in_all_of_which_each_has_a_common_label_and_its_own(self):
        self.check(lambda i: avoids(*(term(having(a="helm", app=f"{i}-{j}")) for j in range(20))),
                   500, "10000 different pod affinity terms and spread constraints; use fewer")

    def test_resource_names(self):
        world = [pod(f"p{i}", container=requests([i])) for i in range(256)]
        report = self.beside_bystander(world, pod("past", at=1, container=requests([256])),
                                       pod("theirs", ns="good", container=requests([256])))
        self.assertFates(report, p255="Unschedulable", theirs="Unschedulable")
        self.assertRefused(report, "past", "at most 256 different extended resources")

    def test_pods_put_on_a_node_with_endless_resources_and_rules(self):
        report = self.beside_bystander([
            pod(f"p{i}", nodeName="n", container=requests(range(60 * i, 60 * i + 60)),
                **avoids(term(lacks(f"k{i}"), namespaceSelector={}))) for i in range(1500)])
        used = report.queue("root")["allocated"]
        self.assertEqual((used["cpu"], len(used)), ("2500m", 2 + 4 * 60))

    def test_budgets(self):
        def budget(name, values, ns=None):
            return resource("policy/v1", "PodDisruptionBudget", name, ns, spec={
                "maxUnavailable": 0, "selector": among("app", *["x"] * values)})
        report = self.simulate(
            node("n", 1), priority_class("high", 9), budget("edge", 10000), budget("past", 1),
            budget("theirs", 1, "good"), pod("urgent", at=5, priorityClassName="high"),
            pod("p", labels={"app": "x"}), until="1m")
        self.assertEqual(report.events("BudgetNotCounted"), [
            "The API server enforces this budget, but monoq plans without it: namespace default "
            "may have at most 10000 values in the selectors of its disruption budgets; use fewer, "
            "or wait until others are gone"])
        self.assertFates(report, p=RUNS)


class LocalQueues(Tenant):
    def test_a_stream_of_them_does_not_reload_everybody_s_queues(self):
        def local(name, target="q", **more):
            return kueue("LocalQueue", name, clusterQueue=target, **more)
        report = self.beside_bystander(
            flavor("f"), cluster_queue("q", group(f=9)), deployment("web", 20000, 2000, ns="good"),
            [local(f"l{i}", at=2 + i) for i in range(5000)],
            local("brief", at=10, delete_at=20), local("held", at=10, stopPolicy="Hold"),
            local("astray", "none", at=10),
            [pod(name, labels=via(name), at=30) for name in ("l4999", "brief", "held", "astray")],
            cluster=roomy(labels={"flavor": "f"}))
        self.assertEqual(report.starts("l4999"), [5001])
        self.assertFates(report, brief="ApplicationRejected", held="WaitingInLine",
                         astray="ApplicationRejected")


class Metrics(Capped):
    def test_one_namespace_s_queues_push_out_nobody_else_s(self):
        found = self.serve(
            config_map(queues(rules=[{"name": "provided", "create": True}])),
            [pod(f"p{i}", queue=f"a{i}") for i in range(1500)],
            [pod(f"p{i}", queue=f"z{i}", ns="good") for i in range(300)]).metrics()
        shown = [name for name in found if name.startswith("monoq_queue_running_pods")]
        self.assertEqual((len(shown), sum("root.z" in name for name in shown)), (1000, 300))
        self.assertEqual(found["monoq_queues_left_out"], 801)

    def test_invented_resources_push_out_no_real_ones(self):
        found = self.serve(node("n", 1), pod("big", 2, ns="good"), [
            pod(f"p{i}", container=requests(range(60 * i, 60 * i + 60))) for i in range(3000)
        ]).metrics()
        self.assertEqual(
            found['monoq_queue_resource{queue="root",resource="vcore",state="pending"}'], 5000)
        self.assertLess(len(found), 500)


class Gangs(Tenant):
    SMALL = node("n", 1000)

    def test_members(self):
        report = self.beside_bystander(
            [[gang(name, size), pod(name, app=name)]
             for name, size in (("edge", 150000), ("past", 150001), ("absurd", 2**31 - 1))],
            cluster=self.SMALL)
        self.assertFates(report, edge="Unschedulable", past="WaitingForGang")
        self.assertIn("has 2147483647 members, and monoq plans at most 150000; lower its minimum",
                      report.message("absurd"))

    def test_task_groups(self):
        report = self.beside_bystander([pod(f"p{n}", annotations=task_groups(*[9] * n))
                                        for n in (64, 65, 4000)], cluster=self.SMALL, until="1m")
        self.assertFates(report, p64="Unschedulable", p65=RUNS, p4000=RUNS)
        self.assertEqual(report.events("InvalidTaskGroups"), 2 * [
            "The task groups are ignored, so the pods do not form a gang: "
            "has more than 64 task groups; "
            "use fewer"])

    def test_a_task_group_has_the_limits_of_a_pod(self):
        group = {"name": "g", "minMember": 1, "minResource": {"cpu": "1"},
                 "tolerations": [{"key": "k"}] * 1001}
        done = self.monoq("simulate", self.write("f.yaml", application(
            "a", spec={"taskGroups": [group]})), status=1)
        self.assertIn("spec.taskGroups[g].tolerations: has more than 1000 entries", done.stderr)

    def test_members_of_all_a_namespace_s_gangs(self):
        world = [pod("a", annotations=task_groups(149998), delete_at=100),
                 pod("edge", annotations=task_groups(2)),
                 pod("past", at=1, annotations=task_groups(1)),
                 pod("theirs", ns="good", at=1, annotations=task_groups(2))]
        report = self.beside_bystander(world, cluster=self.SMALL, until="50s")
        self.assertFates(report, edge=RUNS, theirs="root.good")
        self.assertRefused(report, "past", "at most 150000 members in the minimums of its gangs")
        self.assertEqual(self.beside_bystander(world, cluster=self.SMALL).starts("past"), [101])

    def test_demand_pods(self):
        def refusals(gangs):
            return self.beside_bystander(
                [pod(f"p{i}", annotations=task_groups(1000)) for i in range(gangs)],
                pod("theirs", ns="good", annotations=task_groups(1000)),
                cluster=self.SMALL, until="1m").events("DemandRefused")
        self.assertEqual(refusals(4), [])
        refused = refusals(100)
        self.assertEqual(len(refused), 96)
        self.assertIn("at most 2000 demand pods for absent members of gangs", refused[0])

    def test_a_costly_gang_that_failed_backs_off_and_another_namespace_s_does_not(self):
        def wants(name, members, pool, **more):
            return pod(name, "1m", nodeSelector={"pool": pool}, **more,
                       annotations=task_groups(members, nodeSelector={"pool": pool}))
        report = self.beside_bystander(
            [[roomy(f"{pool}0", pods=pods, labels={"pool": pool}),
              roomy(f"{pool}1", labels={"pool": pool}, at=1)]
             for pool, pods in (("a", 50000), ("b", 5000))],
            wants("costly", 50001, "a"), wants("theirs", 5001, "b", ns="good"), until="1m")
        self.assertLess(report.starts("theirs")[0], 2)
        self.assertAlmostEqual(report.starts("costly")[0], 4.1, delta=0.2)  # One trial.
