"""A gang starts exactly when a search of every placement finds one that is within its quota.

The search shares nothing with the scheduler. Room only grows in these clusters, as pods end and
nodes come, so the last state decides. SEEDS=FIRST:END tries other seeds.
"""
import random
from collections import Counter, namedtuple

from harness import Case, seeds
from kueue_manifests import K
from manifests import HOST, REQUIRED, ZONE, application, config_map, given, node, pod

RACK, GROWS_S = "rack", 100
# The scheduler tries only some orders of unlike members, so it may miss a very tight packing. This
# share allows no miss in the default seeds.
MISSED_SHARE_MAX = 0.005
Node = namedtuple("Node", "labels cpu memory")
PodSet = namedtuple("PodSet", "name count cpu memory disk level is_apart")


def draw_nodes(rng):
    nodes = {}
    for name in (f"n{i}" for i in range(rng.randint(2, 5))):
        zone = rng.choice("xy")
        labels = {HOST: name, ZONE: zone, RACK: zone + rng.choice("12"), "disk": rng.choice("ssh")}
        nodes[name] = Node(labels, rng.randint(2, 7), rng.randint(3, 8))
    return nodes


def draw_sets(rng):
    # Sets with no level follow those that have one, so beside them only one level is drawn.
    levels = rng.choice([[None]] * 3 + [[ZONE, RACK, HOST]] * 2 + [[None, RACK]])
    return [PodSet(name, rng.randint(1, 3), rng.randint(1, 3), rng.randint(1, 3),
                   disk=rng.choice([None, None, None, "s"]), is_apart=rng.random() < 0.15,
                   level=rng.choice(levels))
            for name in "abc"[:rng.choice([1, 2, 2, 3])]]


def may_join(placed, pod_set, host):
    """Whether a member of `pod_set` may go to `host`. `placed` has pairs of a set and a host."""
    beside = [other for other, where in placed if where is host]
    return (pod_set.disk in (None, host.labels["disk"])
            and sum(each.cpu for each in (pod_set, *beside)) <= host.cpu
            and sum(each.memory for each in (pod_set, *beside)) <= host.memory
            and not (pod_set.is_apart and pod_set in beside)
            and all(where.labels[pod_set.level] == host.labels[pod_set.level]
                    for other, where in placed if pod_set.level and other.level == pod_set.level))


def members_of(sets):
    return [pod_set for pod_set in sets for _ in range(pod_set.count)]


def with_shared_level(sets):
    level = next((pod_set.level for pod_set in sets if pod_set.level), None)
    return [pod_set._replace(level=pod_set.level or level) for pod_set in sets]


def can_place(members, hosts, placed=()):
    return not members or any(
        may_join(placed, members[0], host)
        and can_place(members[1:], hosts, (*placed, (members[0], host))) for host in hosts)


def node_objects(rng, name, host):
    """The node has the room of `host` in the end. It may come late, or be full until then."""
    taken, growth = rng.randrange(2), rng.choice(["none", "none", "comes", "empties"])
    other = {"nodeName": name, "schedulerName": "another"}
    return [node(name, host.cpu + taken, host.labels, room={"memory": f"{host.memory}Gi"},
                 at=GROWS_S if growth == "comes" else None),
            [pod(f"stays-{name}", taken, **other)] * taken,
            [pod(f"ends-{name}", host.cpu, run_for=GROWS_S, **other)] * (growth == "empties")]


def member_object(name, pod_set, labels, annotations):
    apart = {"labelSelector": {"matchLabels": {"set": pod_set.name}}, "topologyKey": HOST}
    requests = {"cpu": str(pod_set.cpu), "memory": f"{pod_set.memory}Gi"}
    return pod(name, queue="q", labels={"set": pod_set.name, **labels},
               annotations=given(**annotations, **{K + "podset-required-topology": pod_set.level}),
               container={"resources": {"requests": requests}},
               nodeSelector=given(disk=pod_set.disk),
               affinity={"podAntiAffinity": {REQUIRED: [apart] * pod_set.is_apart}})


def gang_objects(rng, members, sets):
    """Declares the gang with a task group for each set, or as one group of unlike pods."""
    if rng.random() < 0.5:
        return [member_object(name, pod_set, {K + "pod-group-name": "g"},
                              {K + "pod-group-total-count": str(len(members))})
                for name, pod_set in members.items()]
    groups = [{"name": pod_set.name, "minMember": pod_set.count} for pod_set in sets]
    rng.shuffle(groups)
    return [application("g", spec={"taskGroups": groups}),
            [member_object(name, pod_set, {"monoq.dev/application": "g"},
                           {"monoq.dev/task-group": pod_set.name})
             for name, pod_set in members.items()]]


class GangSearch(Case):
    def starts(self, rng, nodes, sets, quota):
        """Simulates the gang with its pods in a random order, and checks where they went."""
        order = members_of(sets)
        rng.shuffle(order)
        members = {f"member-{i}": pod_set for i, pod_set in enumerate(order)}
        policy = rng.choice(["fair", "binpacking"])
        report = self.simulate(
            config_map(f'nodes = {{ policy = "{policy}"; }};'
                       f'queues = ({{ name = "q"; max = "cpu={quota}"; }});'),
            [node_objects(rng, *each) for each in nodes.items()], gang_objects(rng, members, sets))
        placed = []
        for each in report.json["pods"]:
            if each["name"] in members and each["state"] == "Running":
                pair = members[each["name"]], nodes[each["node"]]
                self.assertTrue(may_join(placed, *pair), f"{pair} beside {placed}")
                placed.append(pair)
        self.assertIn(len(placed), (0, len(members)))
        return bool(placed)

    def test_a_gang_starts_if_and_only_if_it_can(self):
        outcomes, missed = Counter(), []
        for seed in seeds(200):
            rng = random.Random(seed)
            nodes, sets = draw_nodes(rng), draw_sets(rng)
            spare_quota = rng.choice([-1, 0, 0, 0, 0, 5, 5, 5])
            quota = sum(pod_set.count * pod_set.cpu for pod_set in sets) + spare_quota
            fits = can_place(members_of(with_shared_level(sets)), nodes.values())
            outcome = "no room" if not fits else "no quota" if spare_quota < 0 else "starts"
            outcomes[outcome] += 1
            with self.subTest(seed=seed):
                started = [self.starts(rng, nodes, sets, quota) for _ in range(2)]
                if outcome == "starts" and len(sets) > 1 and not all(started):
                    missed.append(seed)
                else:
                    self.assertEqual(started, [outcome == "starts"] * 2, f"{sets} on {nodes}")
        self.assertEqual(set(outcomes), {"starts", "no room", "no quota"})
        self.assertLessEqual(len(missed), outcomes["starts"] * MISSED_SHARE_MAX,
                             f"The gangs of seeds {missed} wait, though they fit.")
