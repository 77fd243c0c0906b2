"""Objects as Kueue, YuniKorn and Volcano leave them. The fields follow their sources."""
import json

from kueue_manifests import K, via
from manifests import job, pod, resource

DEFAULT = "default-scheduler"
IN_USE, MANAGED = K + "resource-in-use", K + "managed"
VOLCANO_GATE = "scheduling.volcano.sh/queue-allocation-gate"
Y = "yunikorn.apache.org/"


def gates(*names):
    return [{"name": name} for name in names]


def kueue_job(name, size, queue="q", suspend=True, **fields):
    return job(name, size, own_labels=via(queue), spec={"suspend": suspend},
               **{"schedulerName": DEFAULT, **fields})


def kueue_pod(name, cpu=1, node=None, queue="q", labels=None, **fields):
    """A plain pod, which Kueue has gated, or has admitted if it has a node."""
    place = {"nodeName": node} if node else {
        "schedulingGates": gates(K + "admission", K + "topology")}
    return pod(name, cpu, labels={**via(queue, managed="true"), **(labels or {})},
               **{"schedulerName": DEFAULT, "meta": {"finalizers": [MANAGED]}, **place, **fields})


def kueue_workload(owner, count, template, **spec):
    name = owner["metadata"]["name"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name,
                 "uid": owner["metadata"].get("uid", name), "controller": True}
    return resource(K + "v1beta2", "Workload", f"{owner['kind'].lower()}-{name}-1a2b3",
                    meta={"ownerReferences": [reference], "finalizers": [IN_USE]},
                    spec={"queueName": "q", "priority": 0, **spec,
                          "podSets": [{"name": "main", "count": count, "template": template}]})


def kueue_admission(flavor, count):
    """The status of a Workload whose pods have one CPU each."""
    return {"admission": {"clusterQueue": "q", "podSetAssignments": [
        {"name": "main", "count": count, "flavors": {"cpu": flavor},
         "resourceUsage": {"cpu": str(count)}}]},
        "conditions": [{"type": name, "status": "True", "reason": name, "message": "",
                        "lastTransitionTime": "2026-01-01T00:00:00Z"}
                       for name in ("QuotaReserved", "Admitted")]}


def yunikorn_pod(name, app, queue, cpu=1, gang=0, placeholder=False, **fields):
    """`gang` is the size of a Hard gang."""
    annotations = {
        Y + "task-group-name": "main",
        Y + "task-groups": json.dumps([{"name": "main", "minMember": gang,
                                        "minResource": {"cpu": str(cpu)}}]),
        Y + "schedulingPolicyParameters":
            "placeholderTimeoutInSeconds=600 gangSchedulingStyle=Hard",
    } if gang else {}
    if placeholder:
        annotations["internal." + Y + "placeholder"] = "true"
    return pod(name, cpu, schedulerName="yunikorn", annotations=annotations,
               labels={Y + "app-id": app, Y + "queue": queue}, **fields)
