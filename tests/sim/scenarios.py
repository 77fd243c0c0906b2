"""Seeded clusters that mix every feature."""
from kueue_manifests import cluster_queue, flavor, group, preempts, via
from manifests import (HOST, REQUIRED, ZONE, budget, config_map, deployment, gang, job, namespace,
                       node, pod, prefers, priority_class, queue, queues, restart, stateful_set,
                       storage_class, workload)

MOVES = ["make_room = true;", "return_to_preferred = true;", "duplicates = true;",
         'spread = "cpu=70";', 'pack = "cpu=40";']


def files_policy(rng, limits):
    """In queues.yaml or monoq.conf. No max is above its queue's limit."""
    def max_of(name):
        return rng.choice([limits[name], 8]) if limits[name] else None

    def leaf(name):
        per_user = [{"users": ["*"], "maxresources": {"vcore": 6}}] * (rng.random() < 0.2)
        return queue(name, max_of(name), rng.choice([None, 2, 6]), limits=per_user,
                     maxapplications=rng.choice([0, 0, 2]), properties={
                         "application.sort.policy": rng.choice(["fifo", "fair"]),
                         "quota.preemption.delay": "50s"})
    if rng.random() < 0.5:
        return queues(*map(leaf, "ab"), preemption={"quotapreemptionenabled": rng.random() < 0.5})
    leaves = ", ".join(f'{{ name = "{name}"; max = "cpu={max_of(name) or 99}"; }}' for name in "ab")
    return f"queues = ({leaves}); rebalance = {{ {' '.join(rng.sample(MOVES, 2))} }};"


def kueue_policy(rng, limits, at):
    def member(name):
        most = (limits[name] or 40) // 2
        nominal = rng.randint(1, 4)
        quota = (nominal, most - nominal)
        return cluster_queue(
            name, group(x=quota, y=quota), cohortName="all", at=at,
            queueingStrategy=rng.choice(["BestEffortFIFO", "StrictFIFO"]),
            preemption=preempts(rng.choice([None, "LowerPriority"]), rng.choice([None, "Any"])))
    return [member(name) for name in "ab"]


def work(rng, name, naming):
    selector = {"labelSelector": {"matchLabels": {"app": rng.choice([name, "w0"])}},
                "topologyKey": rng.choice([HOST, ZONE])}
    fields = {**naming(rng.choice("ab")), "at": rng.randrange(0, 900, 10),
              "priorityClassName": rng.choice(["p0", "p0", "p1", "p2"]),
              "terminationGracePeriodSeconds": rng.choice([0, 30, 100]), **rng.choice([
                  {"nodeSelector": {ZONE: "x"}},
                  {"affinity": prefers(ZONE, y=1), "annotations": {"monoq.dev/prefer-wait": "40s"}},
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


def draw(rng):
    limits = {name: rng.choice([None, 8, 12]) for name in "ab"}
    nodes = [node(f"n{i}", rng.choice([4, 6, 8]), dict.fromkeys((ZONE, "flavor"), rng.choice("xy")),
                  at=rng.choice([0, 0, 0, 500]), delete_at=rng.choice([None] * 6 + [700]))
             for i in range(rng.randint(2, 5))]
    is_kueue = rng.random() < 0.3
    if is_kueue:
        policy = [flavor("x"), flavor("y"), [kueue_policy(rng, limits, at) for at in (None, 1200)]]
    else:
        policy = [config_map(files_policy(rng, limits), at=at) for at in (None, 1200)]
    top = "root.all" if is_kueue else "root"
    return [nodes, policy, [priority_class(f"p{i}", i) for i in range(3)], storage_class("ssd"),
            namespace("limits", annotations={f"{top}.{name}": str(most)
                                             for name, most in limits.items() if most}),
            [restart(rng.randrange(1, 2500)) for _ in range(rng.randrange(4))],
            [work(rng, f"w{i}", lambda name: {"labels": via(name)} if is_kueue else {"queue": name})
             for i in range(rng.randint(3, 10))]]
