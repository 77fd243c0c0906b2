"""Short ways to write Volcano's and KAI's objects, and Kubernetes' own PodGroups."""
from manifests import given, pod, resource

VOLCANO = "scheduling.volcano.sh/v1beta1"


def volcano_queue(name, state=None, at=None, **spec):
    return resource(VOLCANO, "Queue", name, at=at, spec=spec,
                    **given(status=state and {"state": state}))


def kai_queue(name, spec=None, **resources):
    free = {"quota": 0, "limit": -1}
    return resource("scheduling.run.ai/v2", "Queue", name, spec={
        "resources": {"gpu": free, "cpu": free, "memory": free, **resources}, **(spec or {})})


def volcano_group(name, least, at=None, meta=None, **spec):
    return resource(VOLCANO, "PodGroup", name, at=at, meta=meta, spec={"minMember": least, **spec})


def member_of(group, task=None):
    """The fields of a pod, or of a template, in Volcano's PodGroup."""
    return {"schedulerName": "volcano", "annotations": given(**{
        "scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": task})}


def in_volcano_queue(name):
    return {"schedulerName": "volcano", "labels": {"volcano.sh/queue-name": name}}


def in_kai_queue(name):
    return {"schedulerName": "kai-scheduler", "labels": {"kai.scheduler/queue": name}}


def native_group(name, least=None, version="v1beta1", at=None, **spec):
    policy = {"gang": {"minCount": least}} if least else {"basic": {}}
    return resource(f"scheduling.k8s.io/{version}", "PodGroup", name, at=at,
                    spec={"schedulingPolicy": policy, **spec})


def in_native_group(name):
    return {"schedulingGroup": {"podGroupName": name}}


def pods(prefix, count, cpu=1, **fields):
    return [pod(f"{prefix}{i}", cpu, **fields) for i in range(count)]
