"""Advice must work: each piece is followed in a simulation, and the subject must then start.

SEEDS=FIRST:END tries other clusters.
"""
import json
import random
from collections import Counter

from advice_worlds import ASKED_S, SPREAD, Scene, World
from device_manifests import GPU, claim_template, device, from_template, request, resource_slice
from following import NOW_S, Follower
from harness import Case, seeds
from job_manifests import job_set
from kueue_manifests import K, cluster_queue, flavor, group, kueue, via
from manifests import SOURCE, budget, claim, deployment, node, pod, prefers, template
from rest import OPENAPI, lines

ADVICE = "What would help"
AT_ONCE = {"terminationGracePeriodSeconds": 0}
FOUND = [
    810,  # Added nodes and a changed claim send the work ahead to other nodes.
    4606,  # A job that can never start would cost its queue the first turn, if it were woken.
    5866,  # The wait for a disruption budget to yield also ends for the work ahead.
    5889,  # Work behind that may preempt passes a subject that may not, while victims stop.
    8377,  # A queue whose lendingLimit is all of its nominal quota keeps what that is raised by.
    8801,  # An advance reservation moves to the node that the advice frees.
    11760,  # Work ahead that could not preempt can, once other work has borrowed.
    20325,  # Work that never ends takes a node while others ahead still run.
    20451,  # Such work passes the subject meanwhile.
    30276,  # A job's leader would evict the pod that its workers must run beside.
    40111,  # A pod within its guarantee goes before a job that would borrow.
    41001,  # After a reload, work behind the first of a strict queue reserves nothing.
    41498,  # A preemption frees quota for a preemptor that has had its turn.
    41919,  # Work ahead evicts the pod that the subject must run beside.
    42286,  # Work behind would at once reclaim what the subject borrows.
    42427,  # A job ahead that gets its quota then reserves nodes.
    43063,  # Work ahead that may not preempt takes what the victims of others leave.
    43100,  # A reservation that now fits in its guarantee binds a higher priority.
    43396,  # Work behind takes free room while the victims of those ahead stop.
    44111,  # The first of another queue can never start, and its second is ahead.
    44194,  # A job ahead that still lacks quota reserves no nodes.
]
KINDS = set(OPENAPI["components"]["schemas"]["Change"]["properties"]["kind"]["enum"])


def checked_in(answer):
    return [line for each in answer["sections"] for line in each["lines"] if "changes" in line]


def lost_rack():
    worker = template(2, annotations={K + "podset-required-topology": "rack"}, **AT_ONCE)
    return Scene([node("a1", 2, {"rack": "a"}), node("a2", 2, {"rack": "a"}, delete_at=60),
                  node("b1", 2, {"rack": "b"}), node("b2", 2, {"rack": "b"})], [],
                 [job_set("subject", template(0, **AT_ONCE), worker, 2,
                          labels={"monoq.dev/gang": "true"})])


def scenes():
    def two_queues(**own):
        return {"queues": [{"name": "a", "guaranteed": "cpu=2", **own}, {"name": "b"}]}
    hour = {"monoq.dev/time-limit": "1h"}
    in_flavor = [node("n", 8, {"flavor": "f"})]
    yield lost_rack()
    yield Scene([node("n", 2)], [pod("guest", 2, queue="b", **AT_ONCE)],
                [pod("subject", 2, queue="a", at=390)], two_queues(preemption={"delay": "2m"}))
    yield Scene([node("n", 2)], [pod("low", 2, labels={"app": "db"}, **AT_ONCE), budget("db", 1)],
                [pod("subject", 2, at=9, priority=5)])
    yield Scene([node("n", 2)], [pod("owner", 2, queue="a", **AT_ONCE)],
                [pod("subject", 2, queue="b", at=9, priorityClassName="system-node-critical")],
                two_queues())
    yield Scene([node("n", 4)], [pod("first", 2, annotations=hour), pod("large", 4, at=1)],
                [pod("subject", 2, at=390)])
    yield Scene([node("n", 1, {"kind": "best"}), node("other", 4)], [],
                [pod("subject", 2, affinity=prefers("kind", best=1),
                     annotations={"monoq.dev/prefer-wait": "30m"})])
    yield Scene([node("n1", 3), node("n2", 3)],
                [deployment("web", 2, annotations={"sim.monoq.dev/start-on": "n1,n2"}, **AT_ONCE)],
                [pod("subject", 3, at=9)])
    yield Scene([node("n1", 4), node("n2", 1)], [pod("peer", labels={"tier": "x"}, nodeName="n1")],
                [pod("subject", 2, labels={"tier": "x"}, topologySpreadConstraints=[SPREAD])])
    alike = request(2)
    alike["devices"]["constraints"] = [{"matchAttribute": f"{GPU}/model"}]
    yield Scene([node("n0")], [],
                [claim_template("own", alike), pod("subject", **from_template("own"))],
                slices=[resource_slice("n0", [device("gpu-0"), device("gpu-1", model="large")])])
    yield Scene(in_flavor, [], [pod("subject", 3, labels=via("a"))], kueue=[
        flavor("f"), cluster_queue("a", group(f=(1, 1)), cohortName="all"),
        cluster_queue("b", group(f=4), cohortName="all")])
    yield Scene(in_flavor, [], [pod("subject", 3, labels=via("a"))], kueue=[
        flavor("f"), cluster_queue("a", group(f=0), cohortName="all"),
        kueue("Cohort", "all", resourceGroups=[group(f=2)])])


class Advice(Case):
    def explain(self, world):
        return json.loads(self.monoq("explain", world.explained, "-o", "json", "--until",
                                     f"{ASKED_S}s", "-f",
                                     self.write("in.yaml", world.objects())).stdout)

    def assert_text_has_the_figures(self, line):
        for change in line["changes"]:
            for key in change.keys() & {"value", "key", "like", "cluster_queue", "user", "flavor"}:
                self.assertIn(change[key], line["text"])

    def follow(self, world, line):
        """Names break ties, so added nodes come both before and after the others."""
        adds_nodes = any(each["kind"] == "add_nodes" for each in line["changes"])
        for prefix in "xa" if adds_nodes else "x":
            self.assert_starts(Follower(world, line, prefix), line)

    def assert_starts(self, follower, line):
        report = self.simulate(follower.objects, until=f"{follower.deadline_s}s")
        own = [each for each in report.json["pods"] if each["name"].startswith(follower.name)]
        self.assertTrue(any((each["bound_s"] or 0) >= NOW_S for each in own),
                        f"It did not start, in spite of: {line['text']}\n{report.stderr}"
                        f"{[each['message'] for each in own + report.json['applications']]}")

    def test_all_advice_that_is_given_works(self):
        followed = Counter()
        drawn = [*seeds(50), *FOUND]
        for name, world in [*((f"seed {seed}", World(random.Random(seed))) for seed in drawn),
                            *((f"scene {i}", each) for i, each in enumerate(scenes()))]:
            for line in checked_in(self.explain(world)):
                with self.subTest(name):
                    followed.update(each["kind"] for each in line["changes"])
                    self.assert_text_has_the_figures(line)
                    self.follow(world, line)
        self.assertEqual(KINDS - followed.keys(), set(), "These kinds were never followed.")

    def advice_for(self, example, name, *more):
        return lines(self.report("explain", name, *more, "-o", "json", "-f",
                                 SOURCE / "examples" / example).json, ADVICE)

    def test_limits_allow_for_those_ahead_in_line(self):
        self.assertRegex("\n".join(self.advice_for("hopsworks", "pod/workers-da260f-00103")),
                         r"nominalQuota of pods .* Cohort cluster to 103\. This allows for 2 ahead")
        self.assertRegex(self.advice_for("tenants", "pod/train-00005", "-n", "research")[-1],
                         "^Do both .* user analyst in queue root.teams to 5; .*research to 5")

    def test_a_gang_that_lost_a_node_of_its_rack(self):
        answer = self.explain(lost_rack())
        said = "\n".join(lines(answer))
        self.assertIn("Add 1 node like a1, with the same label rack=a.", said)
        self.assertIn("1 more pod of pod set worker must start within the rack where the", said)
        self.assertIn("2 nodes are outside rack=a where its other pods run: b1, b2.", said)
        self.assertNotRegex(said, "(?i)node ?selector|gang of 1|is in its way")

    def test_a_flavor_is_not_taken_for_a_node_selector(self):
        answer = self.explain(Scene([node("n")], [], [pod("subject", labels=via("a"))],
                                    kueue=[flavor("f"), cluster_queue("a", group(f=9))]))
        self.assertIn("1 lacks the flavor's label flavor=f", answer["summary"])
        self.assertEqual(lines(answer, ADVICE),
                         ["Add 1 node with room for cpu 1, labelled flavor=f."])

    def test_it_says_so_when_nothing_is_known_to_help(self):
        answer = self.explain(Scene([node("n")], [claim("data", "gone")],
                                    [pod("subject", claims=["data"])]))
        self.assertEqual(checked_in(answer), [])
        self.assertRegex("\n".join(lines(answer, ADVICE)),
                         "^None of the changes that monoq tried .*\nIt may help to create")

    def test_memory_is_given_in_one_unit(self):
        def asks(name, memory, **more):
            return pod(name, queue="a", container={"resources": {"requests": {"memory": memory}}},
                       **more)
        answer = self.explain(Scene([node("n")], [asks("old", "3G")],
                                    [asks("subject", "1536Mi", at=9)],
                                    {"queues": [{"name": "a", "max": "memory=4Gi"}]}))
        self.assertIn("memory 1.5Gi under its max of 4Gi; 2.794Gi in use, 1.206Gi free",
                      lines(answer, "Quota")[0])
        self.assertIn("Raise the max of memory in queue root.a to 4398Mi.", lines(answer, ADVICE))

    def test_get_shows_nodes_that_are_not_ready_and_pods_that_stop(self):
        sick = node("sick", spec={"unschedulable": True})
        sick["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
        files = ["-f", self.write("in.yaml", node("n"), sick, pod("p", delete_at=10), pod("q")),
                 "--until", "20s"]
        self.assertRegex(self.monoq("get", "nodes", *files).stdout,
                         r"\nn +Schedulable .*\nsick +NotReady,Cordoned ")
        self.assertRegex(self.monoq("get", "pods", *files).stdout,
                         r" p +\S+ +Stopping .*\n.* q +\S+ +Running ")

    def test_get_shows_reserved_room_apart(self):
        world = self.write("in.yaml", node("n", 4), pod("low", 4), pod("high", 3, at=9, priority=1))
        self.assertRegex(self.monoq("get", "nodes", "-f", world, "--until", "20s").stdout,
                         r"cpu=4/4,\S+ reserved:cpu=3,pods=1\n")
