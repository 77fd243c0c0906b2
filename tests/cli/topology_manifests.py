"""What the tests of topology share: one Topology, a queue in it, and JobSets."""
import re

from kueue_manifests import K, cluster_queue, group, kueue, preempts, via
from manifests import HOST, job, resource

LEVELS = ["block", "rack", HOST]
QUEUE = [kueue("Topology", "t", levels=[{"nodeLabel": level} for level in LEVELS]),
         kueue("ResourceFlavor", "t", topologyName="t"),
         cluster_queue("q", group(t=9999), preemption=preempts("LowerPriority"))]


def wishes(**annotations):
    return {f"{K}podset-{key.replace('_', '-')}": str(value) for key, value in annotations.items()}


def job_set(name, pod_sets, **more):
    """Each pod set is how many Jobs, how many pods in each, and the fields of their template."""
    return resource("jobset.x-k8s.io/v1alpha2", "JobSet", name, labels=via("q"), **more, spec={
        "replicatedJobs": [
            {"name": key, "replicas": jobs, "template": {"spec": job(key, pods, **fields)["spec"]}}
            for key, (jobs, pods, fields) in pod_sets.items()]})


def where(report, prefix):
    """The nodes of the running pods that are named with the prefix and numbers, in that order. A
    Job makes its pods in the order of their indexes, and their names count up."""
    found = [(each["name"], each["node"]) for each in report.json["pods"]
             if each["state"] == "Running" and re.match(prefix + r"-\d", each["name"])]
    return [host for _, host in sorted(found)]
