"""An explanation must agree with the decision: without the obstacle that it names, it changes.

Each seed draws a cluster in which a pod or a job waits. The test removes one obstacle that
`explain` names and asks again, until it starts. SEEDS=FIRST:END tries other seeds.
"""
import copy
import json
import random
import re
from collections import Counter

from harness import Case, seeds
from obstacles import (ALL_REMOVALS, GANG_KINDS, OTHERS, PROMISES, REMOVALS, JobWorld, World,
                       obstacles_in)

STEPS_MAX = 40


class Answer:
    """What `explain` says of the pod. The summary is the reason that the scheduler gave it."""

    def __init__(self, text):
        answer = json.loads(text)
        self.reason, self.summary = answer.get("reason"), answer["summary"]
        self.sections = {section["title"]: [line["text"] for line in section["lines"]]
                         for section in answer["sections"]}
        self.lines = [self.summary, *sum(self.sections.values(), [])]
        self.has_started = self.summary.startswith(("Running", "Admitted"))
        self.obstacles = obstacles_in(self.lines)

    def says(self, pattern):
        return any(re.search(pattern, line) for line in self.lines)

    def __str__(self):
        return "\n    ".join(["", *self.lines])


class Obstacles(Case):
    def explain(self, world):
        return Answer(self.monoq("explain", world.explained, "-o", "json", "--until",
                                 f"{world.until_s}s", "-f",
                                 self.write("in.yaml", world.objects())).stdout)

    def assert_same_causes(self, answer):
        """The sections must name the limit, or count the nodes, as the pod's reason does."""
        cause = answer.summary.partition(": ")[2]
        if answer.reason == "OverQuota":
            self.assertIn(cause.lower(), " ".join(answer.sections["Quota"]).lower(), answer)
        if counted := re.match(r"0/\d+ nodes are available: ([^;]*)", cause):
            listed = [f"{found[1]} {found[2]}" for line in answer.sections["Nodes"]
                      if (found := re.match(r"(\d+) nodes? (.*): n\d", line))]
            self.assertCountEqual(counted[1].split(", "), listed, answer)

    def assert_evictions_cannot_help(self, world, answer):
        """If it may displace every pod and yet waits, it must wait in an empty cluster too.

        That does not hold with budgets and guarantees, which may protect a second victim though not
        the first, nor with limits on a user, a group or applications, for which nobody is evicted.
        """
        if (answer.says("^It may not preempt") or not answer.says("^It is allowed to preempt")
                or not answer.says("^Preemption cannot make") or world.has_budget
                or any(world.queues[path].guaranteed for path in OTHERS)
                or any(q.user_max or q.group_max or q.max_applications
                       for q in world.queues.values())):
            return
        empty = copy.copy(world)
        empty.running = []
        self.assertFalse(self.explain(empty).has_started, answer)

    def choose(self, rng, world, answer):
        named = [each for each in answer.obstacles
                 if each.kind not in PROMISES or answer.reason != "WaitingInLine"]
        self.assertTrue(named, f"It names no obstacle: {answer}")
        # Room would end most runs before preemption has had its say.
        others = [each for each in named if each.kind != "room"]
        return rng.choice(others if world.is_crowded and others else named)

    def remove_all(self, rng, world, tried):
        answer = self.explain(world)
        for _ in range(STEPS_MAX):
            if answer.has_started:
                return
            self.assert_same_causes(answer)
            self.assert_evictions_cannot_help(world, answer)
            obstacle = self.choose(rng, world, answer)
            obstacle.remove_from(world)
            before, answer = answer, self.explain(world)
            story = f"\nRemoved {obstacle.kind}.\nBefore: {before}\nAfter: {answer}"
            if obstacle in answer.obstacles:
                self.fail(f"It still says: {obstacle.line}{story}")
            if obstacle.kind in PROMISES and not answer.has_started:
                self.fail(f"It did not start, in spite of: {obstacle.line}{story}")
            tried[obstacle.kind] += 1
        self.fail(f"It never starts: {answer}")

    def assert_obstacles_are_real(self, make_world, kinds):
        tried = Counter()
        for seed in seeds(100):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                self.remove_all(rng, make_world(rng), tried)
        self.assertEqual([kind for kind in kinds if not tried[kind]], [],
                         "These were never tried. Use more seeds, or follow the new wording.")

    def test_the_obstacle_that_is_named_is_the_one_in_the_way(self):
        self.assert_obstacles_are_real(World, REMOVALS)

    def test_that_also_holds_for_a_job_without_pods(self):
        self.assert_obstacles_are_real(JobWorld, ALL_REMOVALS.keys() - GANG_KINDS)
