"""Seeded clusters that mix every feature and dialect.

Annotations that start with `test/` tell the audit what to expect; the scheduler ignores them.
"""
from acts import draw_acts
from checks import draw_checks
from devices import draw_devices
from jobs import draw_job
from kueue_manifests import K
from manifests import (HOST, ZONE, flatten, namespace, node, priority_class, resource, restart,
                       storage_class)
from notes import note
from policies import draw_policy
from time_limits import draw_time_limits
from services import draw_services
from workloads import GPU, TAINT, draw_odd_pod, draw_storage, draw_work


def draw_node(rng, name):
    labels = {"flavor": rng.choice("xy"), "rack": rng.choice("123")}
    if rng.random() < 0.95:
        labels[ZONE] = rng.choice([labels["flavor"], "x", "y", "z"])
    room = {"memory": rng.choice(["8Gi", "16Gi"]), "pods": rng.choice(["4", "110", "110"]),
            **rng.choice([{}, {GPU: "2"}])}
    cpu, at = rng.choice([4, 6, 8]), rng.choice([0, 0, 0, 500])
    if GPU in room:
        room[GPU] = str(cpu // 2)

    def state():
        return rng.choice([{}, {}, {}, {}, {"unschedulable": True}, *(
            {"taints": [{"key": TAINT, "effect": effect}]}
            for effect in ("NoSchedule", "PreferNoSchedule"))])
    lost_at = rng.choice([None] * 5 + [rng.randrange(510, 1000)])
    made = [node(name, cpu, labels, state(), room, at=at, delete_at=lost_at)]
    if rng.random() < 0.3:  # The node changes or, if it was lost, comes back.
        shrinks = rng.random() < 0.3
        made.append(node(name, cpu - 2 * shrinks, labels, state(), room,
                         at=rng.randrange(1000, 2000), annotations={"test/shrunk": ""} if shrinks
                         else None))
    if rng.random() < 0.2:
        made.append(resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [
            {"name": "disks.example", "allocatable": {"count": rng.randint(1, 2)}}]}))
    return made


def draw_pool(rng):
    def pool(at, **spec):
        return resource("sim.monoq.dev/v1alpha1", "NodePool", "pool", at=at, spec={
            **spec, "template": {"metadata": {"labels": {ZONE: "y", "flavor": "y", "rack": "4"}},
                                 "status": {"allocatable": {
                                     "cpu": "6", "memory": "16Gi", "pods": "110"}}}})
    return [pool(0, max=rng.randint(1, 3), bootTime=rng.choice(["20s", "60s"])),
            [pool(rng.randrange(300, 1500), max=rng.randint(0, 2), lost=["pool-1"])]
            * (rng.random() < 0.4),
            # An autoscaler knows no volumes, and would buy useless nodes for ever.
            pool(4000, max=0)]


def install(objects):
    """Makes monoq run as it does once installed, rather than as a simulation."""
    for each in flatten(objects):
        if each.get("kind") == "ConfigMap":
            each["metadata"]["namespace"] = "monoq"
    return [objects, resource(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "monoq",
        webhooks=[{"name": "admit.monoq.dev"}])]


def draw_unlistable(rng, policy):
    """A neighbour's kind that nothing here uses, and whose conversion webhook is down."""
    kinds = [("scheduling.volcano.sh/v1beta1", "Queue"), ("scheduling.run.ai/v2", "Queue")]
    if not policy.is_kueue:
        kinds += [(K + "v1beta2", kind) for kind in ("ClusterQueue", "LocalQueue", "Workload")]
    return note("unlistable", dict(zip(("apiVersion", "kind"), rng.choice(kinds))))


def draw(rng):
    objects = draw_cluster(rng)
    return [objects, draw_time_limits(rng, objects)]


def draw_cluster(rng):
    policy = draw_policy(rng)
    # Now and then, enough nodes for more than one word of a bitmap.
    spare = [node(f"m{i}", 1, {ZONE: rng.choice("xz"), HOST: f"m{i}"})
             for i in range(70 * (rng.random() < 0.01))]
    nodes = [draw_node(rng, f"n{i}") for i in range(rng.randint(2, 6))]
    world = [spare, nodes, draw_pool(rng) if rng.random() < 0.25 else [],
             policy.objects, [priority_class(f"p{i}", i) for i in range(-1, 3)],
             storage_class("ssd"), draw_storage(rng),
             note("limits", {"limits": policy.limits}),
             [namespace(name, labels={"team": rng.choice("rs")}, at=at)
              for name in ("default", "other") for at in (None, rng.randrange(1, 2000))],
             [restart(seconds) for seconds in rng.sample(range(1, 2500), rng.randrange(4))]]
    works = [draw_work(rng, f"w{i}", policy) for i in range(rng.randint(3, 9))]
    works += [draw_job(rng, f"j{i}", policy) for i in range(rng.choice([0, 2, 4, 6]))]
    submission, named = draw_odd_pod(rng, policy)
    has_objects = any(each.get("kind") == "ClusterQueue" for each in flatten(policy.objects))
    return [world, works, draw_devices(rng, nodes, works, policy) if rng.random() < 0.3 else [],
            draw_services(rng, policy), draw_acts(rng, [submission]), named,
            draw_checks(rng, policy) if has_objects and rng.random() < 0.5 else [],
            draw_unlistable(rng, policy) if rng.random() < 0.1 else []]
