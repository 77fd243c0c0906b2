"""Seeded clusters that mix every feature must come to rest within their limits.

SEEDS=FIRST:END tries others.
"""
import random
from collections import Counter

from harness import Case, seeds
from manifests import (HOST, REQUIRED, ZONE, budget, config_map, deployment, gang, job, node, pod,
                       priority_class, queue, queues, restart, stateful_set, storage_class,
                       workload)


def policy(rng):
    def leaf(name):
        limits = [{"users": ["*"], "maxresources": {"vcore": 6}}] * (rng.random() < 0.2)
        return queue(name, rng.choice([None, 8, 12]), rng.choice([None, 2, 6]), limits=limits,
                     maxapplications=rng.choice([0, 0, 2]), properties={
                         "application.sort.policy": rng.choice(["fifo", "fair"]),
                         "quota.preemption.delay": "50s"})
    return rng.choice(["", 'queues = ({ name = "a"; max = "cpu=9"; }, { name = "b"; });', *[queues(
        leaf("a"), leaf("b"), preemption={"quotapreemptionenabled": rng.random() < 0.5})] * 2])


def work(rng, name):
    selector = {"labelSelector": {"matchLabels": {"app": rng.choice([name, "w0"])}},
                "topologyKey": rng.choice([HOST, ZONE])}
    fields = {"queue": rng.choice("ab"), "at": rng.randrange(0, 900, 10),
              "priorityClassName": rng.choice(["p0", "p0", "p1", "p2"]),
              "terminationGracePeriodSeconds": rng.choice([0, 30, 100]), **rng.choice([
                  {}, {}, {}, {"affinity": {"podAntiAffinity": {REQUIRED: [selector]}}},
                  {"affinity": {"podAffinity": {REQUIRED: [selector]}}},
                  {"topologySpreadConstraints": [{"maxSkew": 1, **selector}]}])}
    if rng.random() < 0.2:
        fields["delete_at"] = fields["at"] + rng.randrange(10, 900)
    count, cpu, kind = rng.randint(1, 5), rng.randint(1, 5), rng.randrange(7)
    if kind == 0:
        return pod(name, cpu, run_for=rng.choice([None, 200]), **fields)
    if kind == 1:
        return [deployment(name, count, cpu, **fields), budget(name, rng.randint(0, count))]
    if kind == 2:
        return [deployment(name, count, cpu, **fields),
                deployment(name, count, 1, **{**fields, "at": 2000, "delete_at": None})]
    if kind == 3:
        return stateful_set(name, count, cpu, storage_class="ssd", **fields)
    if kind == 4:
        return workload("DaemonSet", name, {}, **fields)
    members = {"app": name, **fields}
    return [gang(name, rng.randint(1, count + 1), rng.choice([cpu, cpu, 1])),
            deployment(name, count, cpu, **members) if kind == 5 else
            job(name, count, cpu, run_for=rng.choice([None, 150]), **members,
                spec={"backoffLimit": 1000, "completions": count + rng.randint(0, 2)})]


class Random(Case):
    def test_every_cluster_comes_to_rest(self):
        evictions = 0
        for seed in seeds(150):
            rng = random.Random(seed)
            sizes = {f"n{i}": rng.choice([4, 6, 8]) for i in range(rng.randint(2, 5))}
            with self.subTest(seed=seed):
                report = self.simulate(
                    [node(name, cpu, {ZONE: rng.choice("xy")}, at=rng.choice([0, 0, 0, 500]),
                          delete_at=rng.choice([None] * 6 + [700])) for name, cpu in sizes.items()],
                    [priority_class(f"p{i}", i) for i in range(3)], storage_class("ssd"),
                    [config_map(policy(rng), at=at) for at in (None, 1200)],
                    [restart(rng.randrange(1, 2500)) for _ in range(rng.randrange(4))],
                    [work(rng, f"w{i}") for i in range(rng.randint(3, 10))])
                self.assertLess(report.json["stats"]["simulated_s"], 24 * 3600)
                for each in report.json["nodes"]:
                    self.assertLessEqual(int(each["allocated"].get("cpu", 0)), sizes[each["name"]])
                running = Counter(p["node"] for p in report.json["pods"] if p["state"] == "Running")
                self.assertEqual(running, {n["name"]: int(n["allocated"]["pods"])
                                           for n in report.json["nodes"] if n["allocated"]})
                self.assertTrue(all(p["reason"] for p in report.json["pods"]
                                    if p["state"] == "Pending"))
                evictions += report.evictions()
        self.assertGreater(evictions, 0)
