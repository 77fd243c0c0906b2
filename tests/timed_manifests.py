"""Work that has time limits and no grace period, and seeded clusters for it."""
from kueue_manifests import cluster_queue, group, kueue, via
from manifests import job, node, pod, queue, queues


def ends(limit):
    limited = {"monoq.dev/time-limit": f"{limit}s"} if limit else {}
    return {"annotations": limited, "terminationGracePeriodSeconds": 0}


def task(name, cpu, run_for, limit=None, **fields):
    return pod(name, cpu, run_for=run_for, restartPolicy="Never", **ends(limit), **fields)


def queued(name, cpu, run_for, limit=None, pods=1, to="q", **fields):
    labels = via(to, max_exec_time_seconds=str(limit)) if limit else via(to)
    return job(name, pods, cpu, own_labels=labels, spec={"suspend": True}, run_for=run_for,
               terminationGracePeriodSeconds=0, **fields)


def draw_cluster(rng, names):
    """Returns the objects for queues of these names, and a function that makes work."""
    has_gpus = rng.random() < 0.5

    def gpus(count):
        return {"example.com/gpu": str(count)} if has_gpus else {}

    def size(*counts):
        count = rng.choice(counts)
        limits = {"cpu": str(count), **gpus(count)}
        return {"cpu": count, "container": {"resources": {"limits": limits}}}

    def make_pod(name, **more):
        return task(name, queue="root.p." + rng.choice(names), **size(1, 1, 2, 4, 8), **more)

    def make_job(name, **more):
        return queued(name, pods=rng.choice((1, 1, 2)), to=rng.choice(names), **size(1, 2, 4),
                      **more)
    nodes = [node(f"n{i}", count, room=gpus(count))
             for i, count in enumerate(rng.choices((4, 8, 8), k=rng.randint(1, 4)))]
    if rng.random() < 0.5:
        leaves = [queue(name, rng.choice((None, 8))) for name in names]
        policy = queues(queue("p", rng.choice((None, 8, 12)), queues=leaves))
        return [nodes, policy], make_pod
    strategy = rng.choice(("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"))
    policy = [cluster_queue(name, group(any=rng.choice((8, 12))), group("example.com/gpu", gpu=99),
                            cohortName="c", queueingStrategy=strategy) for name in names]
    flavors = [kueue("ResourceFlavor", name) for name in ("any", "gpu")]
    return [nodes, flavors, policy], make_job


def draw_backlog(rng, make, count=40):
    """Returns work that comes for an hour and ends before its limits, and those limits by name."""
    limits = {f"t{i:02}": rng.randint(100, 3000) for i in range(count)}
    return [make(name, limit=limit, run_for=rng.randint(limit // 2, limit - 1),
                 at=rng.randrange(300 if i < 8 else 3000))
            for i, (name, limit) in enumerate(limits.items())], limits
