"""Services that have cause to move, and that change while they do."""
from manifests import ZONE, budget, deployment, node, prefers, stateful_set


def draw_service(rng, name, policy):
    replicas, at = rng.choice([1, 1, 2, 3]), rng.randrange(0, 200, 10)
    # One that is too slow to replace would be tried for ever, so it is deleted in the end.
    start_s = rng.choice([0, 20, 200, 400])
    fields = {"cpu": "500m", "labels": policy.labels_for(rng.choice("abc")), "user": "bob",
              "affinity": prefers("pool", late=9), "priorityClassName": rng.choice(["p0", "p2"]),
              "annotations": {"sim.monoq.dev/ready-after": f"{start_s}s",
                              **rng.choice([{}, {}, {}, {"monoq.dev/movable": "true"}])}}
    spec = rng.choice([{}, {}, {}, {"minReadySeconds": 30}, {"strategy": {"type": "Recreate"}}])
    is_stateful = rng.random() < 0.15
    delete_at = rng.choice([2400] + [None, None] * (start_s < 300 and not is_stateful))
    if delete_at:
        fields["labels"]["test/ends"] = "true"
    if is_stateful:
        return stateful_set(name, replicas, at=at, delete_at=delete_at, **fields)
    made = [deployment(name, replicas, spec=spec, at=at, delete_at=delete_at, **fields)]
    if rng.random() < 0.4:  # It is scaled, and perhaps rolled out, about when it moves.
        made.append(deployment(name, rng.randint(0, 3), spec=spec, at=rng.randrange(600, 900, 10),
                               **{**fields, **rng.choice([{}, {"cpu": "600m"}])}))
    return [made, [budget(name, rng.randint(0, replicas))] * (rng.random() < 0.3)]


def draw_services(rng, policy):
    if rng.random() < 0.6:
        return []
    return [node("late", 4, {"pool": "late", ZONE: "x", "flavor": "x", "rack": "5"}, at=600,
                 delete_at=rng.choice([None, None, None, 700])),
            [draw_service(rng, f"s{i}", policy) for i in range(rng.randint(1, 2))]]
