"""Advice must work: each piece is followed in a simulation, and the subject must then start.

SEEDS=FIRST:END tries other clusters.
"""
import json
import random
from collections import Counter

from advice_worlds import ASKED_S, World
from following import Follower
from harness import Case, seeds


def advice_in(answer):
    return next((each["lines"] for each in answer["sections"]
                 if each["title"] == "What would help"), [])


class Following(Case):
    def explain(self, world):
        return json.loads(self.monoq("explain", world.explained, "-o", "json", "--until",
                                     f"{ASKED_S}s", "-f",
                                     self.write("in.yaml", world.objects())).stdout)

    def follow(self, world, line):
        follower = Follower(world, line)
        report = self.simulate(follower.objects, until=f"{follower.deadline_s}s")
        own = [each for each in report.json["pods"] if each["name"].startswith(follower.name)]
        self.assertTrue(any(each["bound_s"] is not None for each in own),
                        f"It did not start, in spite of: {line['text']}\n{report.stderr}"
                        f"{[each['message'] for each in own + report.json['applications']]}")

    def test_all_advice_that_is_given_works(self):
        followed = Counter()
        for seed in seeds(60):
            world = World(random.Random(seed))
            answer = self.explain(world)
            for line in advice_in(answer) if answer.get("reason") else []:
                with self.subTest(seed=seed):
                    if "changes" in line:
                        self.follow(world, line)
                        followed.update(each["kind"] for each in line["changes"])
        self.assertGreater(len(followed), 15)
