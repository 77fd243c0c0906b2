"""Jobs that are queued whole: of every kind, with stages, holds and manifests applied again.

The annotation test/job tells the audit a job's queue and, in order, its pod sets.
"""
import json

import job_manifests as kinds
from kueue_manifests import K
from manifests import (HOST, REQUIRED, ZONE, budget, flatten, given, job, template, times)

STAGES = {
    kinds.job_set: [{"stage": kinds.after("leader")}, {"stage": kinds.after("leader", "Complete")},
                    {"spec": {"startupPolicy": {"startupPolicyOrder": "InOrder"}}}],
    kinds.train_job: [{"stage": kinds.after("leader")}],
    kinds.mpi_job: [{"spec": {"launcherCreationPolicy": "WaitForWorkersReady"}}],
    kinds.leader_worker_set: [{"spec": {"replicas": 2}},
                              {"spec": {"replicas": 2, "startupPolicy": "LeaderReady"}}],
    kinds.ray_job: [{"spec": {"shutdownAfterJobFinishes": False}}]}


def draw_template(rng, name, shared, run_for):
    apart = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": HOST}
    return template(
        rng.choice(["500m", "1", "1", "2", "3"]), run_for=run_for,
        labels={"app": name, "test/job": name}, **shared,
        annotations=times(ready_after=rng.choice([None, None, 45])),
        **rng.choice([{}] * 6 + [{"nodeSelector": {ZONE: "x"}},
                                 {"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}}]))


def pod_set(least, made):
    return {"least": least, "cpu": made["spec"]["containers"][0]["resources"]["requests"]["cpu"]}


def batch_job(rng, name, worker, count):
    """Returns the Job and its pod sets. It may be admitted in part."""
    least = rng.choice([count, rng.randint(1, count)])
    made = job(name, count, spec={"template": kinds.ending(worker), "backoffLimit": 1000,
                                  "completions": count + rng.randint(0, 2),
                                  "suspend": rng.random() < 0.5})
    made["metadata"].update(
        labels={"monoq.dev/gang": "true"},
        annotations={K + "job-min-parallelism": str(least)} if least < count else {})
    return made, [pod_set(least, worker)]


def operators_job(rng, name, leader, worker, count):
    """Returns the job, and its pod sets if it waits suspended."""
    kind = rng.choice([kinds.job_set, kinds.job_set, kinds.spark, *kinds.KINDS])
    options = rng.choice([{}, *STAGES.get(kind, [])])
    sets = [pod_set(1, leader), pod_set(count, worker)]
    if options.get("stage") == kinds.after("leader", "Complete"):
        leader["metadata"]["annotations"].update(times(run_for=60))
    if kind is kinds.ray_job and not options and rng.random() < 0.5:
        options = {"spec": {"submissionMode": "K8sJobMode",
                            "submitterPodTemplate": kinds.ending(leader)}}
        sets.append(pod_set(1, leader))
    suspends = kind not in (kinds.leader_worker_set, kinds.volcano_job) and options.get(
        "spec", {}).get("shutdownAfterJobFinishes", True)
    if kind in (kinds.leader_worker_set, *kinds.SERVING):
        for each in (leader, worker):  # These pods would be replaced for ever.
            each["metadata"]["annotations"].pop("sim.monoq.dev/run-for", None)
    return kind(name, leader, worker, count, **options), sets if suspends else None


def draw_job(rng, name, policy):
    shared = {"priorityClassName": rng.choice(["p0", "p0", "p1", "p2"]),
              "terminationGracePeriodSeconds": rng.choice([0, 30, 100])}
    run_for, count = rng.choice([None, 150, 150, 400]), rng.randint(1, 4)
    leader, worker = (draw_template(rng, name, shared, run_for) for _ in range(2))
    made, sets = (batch_job(rng, name, worker, count) if rng.random() < 0.25 else
                  operators_job(rng, name, leader, worker, count))
    *others, made = flatten([made])
    queue, at = rng.choice("aabbc"), rng.randrange(0, 900, 10)

    def applied(at, hold=None, delete_at=None):
        metadata = made["metadata"]
        return {**made, "metadata": {
            **metadata, "labels": {**metadata.get("labels", {}), **policy.labels_for(queue)},
            "annotations": {**metadata.get("annotations", {}), **times(at=at, delete_at=delete_at),
                            **given(**{"monoq.dev/hold": hold, "test/job": sets and json.dumps({
                                "queue": policy.paths.get(queue), "sets": sets})})}}}
    first, second = sorted(rng.sample(range(at + 1, 2000), 2))
    return [others, rng.choice([
        applied(at), applied(at), applied(at, delete_at=first), [applied(at), applied(first)],
        [applied(at), applied(first), applied(second)], [applied(at, "true"), applied(first)],
        [applied(at), applied(first, "true"), applied(second, "false")],
        [applied(at), applied(first, "true")],
        [applied(at), budget(name, rng.randint(0, count))]])]
