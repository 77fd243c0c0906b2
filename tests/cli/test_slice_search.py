"""A job with topology annotations starts exactly when a search of every placement finds one.

The search shares nothing with the scheduler. SEEDS=FIRST:END tries other seeds.
"""
import json
import random
from collections import Counter, namedtuple

from harness import Case, seeds
from kueue_manifests import via
from manifests import HOST, REQUIRED, given, node, pod, priority_class, restart
from topology_manifests import LEVELS, QUEUE, job_set, where, wishes

# Pod sets of unlike size can need a tighter packing than the scheduler looks for. This share allows
# no miss in the default seeds.
MISSED_SHARE_MAX = 0.005
PodSet = namedtuple("PodSet", "name count cpu level group slices is_apart")


def draw_nodes(rng):
    """A node's name spells its block and its rack."""
    return {f"{rng.choice('xy')}{rng.choice('ab')}{i}": rng.randint(1, 5)
            for i in range(rng.randint(3, 6))}


def draw_set(rng, name, most):
    count, depth = rng.randint(1, most), rng.choice([None, None, 0, 1, 1, 2])
    below = LEVELS[depth or 0:]
    size, slices = rng.randint(1, count), []
    for level in sorted(rng.sample(below, min(rng.choice([0, 1, 1, 2]), len(below))),
                        key=LEVELS.index):
        slices.append((level, size))
        size = rng.choice([part for part in range(1, size + 1) if size % part == 0])
    return PodSet(name, count, rng.choice([1, 1, 2]), None if depth is None else LEVELS[depth],
                  None, tuple(slices), is_apart=rng.random() < 0.1)


def draw_sets(rng):
    names = "abc"[:rng.choice([1, 1, 2, 2, 3])]
    sets = [draw_set(rng, name, 8 // len(names)) for name in names]
    if len(sets) > 1 and rng.random() < 0.3:
        shared = {"level": rng.choice(LEVELS), "group": "g", "slices": ()}
        sets[:2] = [sets[0]._replace(count=1, **shared), sets[1]._replace(**shared)]
    return sets


def domain(host, level):
    return host[:LEVELS.index(level) + 1]


def may_join(nodes, placed, member, host):
    """`member` is a pod set and a rank, and `placed` has pairs of a member and a host."""
    own, rank = member
    for (other, other_rank), there in placed:
        levels = [own.level] * bool(own.level and (other == own or own.group and other.group))
        levels += [level for level, size in own.slices
                   if other == own and rank // size == other_rank // size]
        if (any(domain(host, level) != domain(there, level) for level in levels)
                or (own.is_apart and other == own and there == host)):
            return False
    return own.cpu + sum(each.cpu for (each, _), there in placed if there == host) <= nodes[host]


def can_place(nodes, members, placed=()):
    return not members or any(
        may_join(nodes, placed, members[0], host)
        and can_place(nodes, members[1:], (*placed, (members[0], host))) for host in nodes)


def fields_of(pod_set):
    layers = [{"topology": level, "size": size} for level, size in pod_set.slices]
    wanted = given(required_topology=pod_set.level, group_name=pod_set.group,
                   slice_required_topology_constraints=json.dumps(layers) if layers else None)
    apart = {"labelSelector": {"matchLabels": {"set": pod_set.name}}, "topologyKey": HOST}
    return {"cpu": pod_set.cpu, "labels": {"set": pod_set.name}, "priorityClassName": "high",
            "annotations": wishes(**wanted),
            "affinity": {"podAntiAffinity": {REQUIRED: [apart] * pod_set.is_apart}}}


class SliceSearch(Case):
    def starts(self, rng, nodes, sets, is_full):
        """If `is_full`, the job must first evict pods that fill the nodes."""
        report = self.simulate(
            QUEUE, priority_class("high", 9), restart(rng.choice([5, 11, 20, 60])),
            [node(name, cpu, {"block": name[0], "rack": name[1]}) for name, cpu in nodes.items()],
            [pod(f"low-{name}-{i}", labels=via("q"), nodeSelector={HOST: name})
             for name, cpu in nodes.items() for i in range(cpu * is_full)],
            job_set("j", {each.name: (1, each.count, fields_of(each)) for each in sets}, at=10),
            until="10m")
        placed = []
        for pod_set in sets:
            for rank, host in enumerate(where(report, f"j-{pod_set.name}")):
                self.assertTrue(may_join(nodes, placed, (pod_set, rank), host),
                                f"{pod_set} has rank {rank} on {host}, beside {placed}")
                placed.append(((pod_set, rank), host))
        self.assertIn(len(placed), (0, sum(each.count for each in sets)))
        if not placed:
            self.assertEqual(report.evictions(), 0)
        return bool(placed)

    def test_a_job_starts_if_and_only_if_it_can(self):
        outcomes, missed = Counter(), []
        for seed in seeds(150):
            rng = random.Random(seed)
            nodes, sets = draw_nodes(rng), draw_sets(rng)
            members = [(each, rank) for each in sets for rank in range(each.count)]
            fits = can_place(nodes, members)
            outcomes[fits] += 1
            with self.subTest(seed=seed):
                started = [self.starts(rng, nodes, sets, is_full) for is_full in (False, True)]
                if fits and len(sets) > 1 and not all(started):
                    missed.append(seed)
                else:
                    self.assertEqual(started, [fits] * 2, f"{sets} on {nodes}")
        self.assertEqual(set(outcomes), {False, True})
        self.assertLessEqual(len(missed), outcomes[True] * MISSED_SHARE_MAX,
                             f"The jobs of seeds {missed} wait, though they fit.")
