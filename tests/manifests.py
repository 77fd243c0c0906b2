"""Short ways to write Kubernetes objects."""
import json
import os
from pathlib import Path

MONOQ = os.path.abspath(os.environ.get("MONOQ", "build/monoq"))
SOURCE = Path(__file__).resolve().parent.parent
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def given(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def times(**seconds):
    return {"sim.monoq.dev/" + key.replace("_", "-"): f"{value}s"
            for key, value in given(**seconds).items()}


def resource(api, kind, name, ns=None, labels=None, annotations=None, at=None, delete_at=None,
             meta=None, **body):
    annotations = {**(annotations or {}), **times(at=at, delete_at=delete_at)}
    metadata = given(name=name, namespace=ns, labels=labels, annotations=annotations or None)
    return {"apiVersion": api, "kind": kind, "metadata": {**metadata, **(meta or {})}, **body}


def node(name, cpu=32, labels=None, spec=None, room=None, **more):
    room = {"cpu": str(cpu), "memory": "64Gi", "pods": "110", **(room or {})}
    return resource("v1", "Node", name, labels={HOST: name, **(labels or {})}, spec=spec or {},
                    status={"capacity": room}, **more)


def namespace(name, **more):
    return resource("v1", "Namespace", name, **more)


def definition(api, kind, scope="Namespaced", has_status=True, schema=ANYTHING):
    (group, version), plural = api.split("/"), f"{kind.lower()}s"
    return resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}",
        annotations={"api-approved.kubernetes.io": "unapproved, for tests"},
        spec={"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
              "versions": [{"name": version, "served": True, "storage": True,
                            "subresources": {"status": {}} if has_status else {},
                            "schema": {"openAPIV3Schema": schema}}]})


def restart(seconds):
    return namespace(f"restart-{seconds}", annotations=times(restart_at=seconds))


def template(cpu=1, queue=None, app=None, app_id=None, user=None, groups=(), run_for=None,
             labels=None, annotations=None, container=None, claims=(), **spec):
    named = {"monoq.dev/queue": queue, "monoq.dev/application": app, "applicationId": app_id}
    annotations = {**times(run_for=run_for), **(annotations or {})}
    if user:
        annotations["yunikorn.apache.org/user.info"] = json.dumps({"user": user, "groups": groups})
    if claims:
        spec["volumes"] = [{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims]
    main = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": str(cpu)}}}
    return {"metadata": {"labels": {**given(**named), **(labels or {})},
                         "annotations": annotations},
            "spec": {"schedulerName": "monoq", "containers": [{**main, **(container or {})}],
                     **spec}}


def pod(name, cpu=1, ns=None, at=None, delete_at=None, meta=None, status=None, **fields):
    made = template(cpu, **fields)
    return resource("v1", "Pod", name, ns, at=at, delete_at=delete_at, meta=meta,
                    **made["metadata"], spec=made["spec"], **given(status=status))


def workload(kind, name, spec, cpu=1, ns=None, at=None, delete_at=None, own_labels=None, **fields):
    made = template(cpu, **fields)
    made["metadata"]["labels"]["app"] = name
    if kind != "Job":
        spec = {"selector": {"matchLabels": {"app": name}}, **spec}
    return resource("batch/v1" if kind == "Job" else "apps/v1", kind, name, ns, own_labels, at=at,
                    delete_at=delete_at, spec={"template": made, **spec})


def deployment(name, replicas, cpu=1, spec=None, **fields):
    return workload("Deployment", name, {"replicas": replicas, **(spec or {})}, cpu, **fields)


def stateful_set(name, replicas, cpu=1, spec=None, storage_class=None, **fields):
    spec = {"replicas": replicas, **(spec or {})}
    if storage_class:
        spec["volumeClaimTemplates"] = [
            {"metadata": {"name": "data"}, "spec": claim("", storage_class)["spec"]}]
    return workload("StatefulSet", name, spec, cpu, **fields)


def job(name, parallelism, cpu=1, spec=None, **fields):
    spec = {"parallelism": parallelism, "completions": parallelism, **(spec or {})}
    return workload("Job", name, spec, cpu, restartPolicy="Never", **fields)


def owned_by(kind, name, uid=None):
    api = {"Job": "batch/v1", "Pod": "v1", "Node": "v1"}.get(kind, "apps/v1")
    return {"ownerReferences": [
        {"apiVersion": api, "kind": kind, "name": name, "uid": uid or name, "controller": True}]}


def application(name, queue=None, spec=None, **more):
    return resource("monoq.dev/v1alpha1", "Application", name,
                    spec={**given(queue=queue), **(spec or {})}, **more)


def gang(name, members, cpu=1, **more):
    return application(name, **more, spec={"taskGroups": [
        {"name": "worker", "minMember": members, "minResource": {"cpu": str(cpu)}}]})


def budget(app, available, **more):
    return resource("policy/v1", "PodDisruptionBudget", app, **more,
                    spec={"minAvailable": available, "selector": {"matchLabels": {"app": app}}})


def priority_class(name, value, **more):
    return resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def among(key, *values):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def storage_class(name, provisioner="disks.example", **more):
    return resource("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner,
                    **{"volumeBindingMode": "WaitForFirstConsumer", **more})


def claim(name, storage_class, size="1Gi", mode="ReadWriteOnce", volume=None, **more):
    if volume:
        more["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return resource("v1", "PersistentVolumeClaim", name, **more, spec=given(
        storageClassName=storage_class, accessModes=[mode], volumeName=volume,
        resources={"requests": {"storage": size}}))


def volume(name, storage_class, on=None, size="1Gi", spec=None, **more):
    affinity = on and {"required": {"nodeSelectorTerms": [among(HOST, on)]}}
    return resource("v1", "PersistentVolume", name, **more, spec={**given(
        storageClassName=storage_class, accessModes=["ReadWriteOnce"], capacity={"storage": size},
        csi={"driver": "disks.example", "volumeHandle": name}, nodeAffinity=affinity),
        **(spec or {})})


def queue(name, max=None, guaranteed=None, **fields):
    """A queue of queues.yaml; its amounts are CPUs."""
    amounts = {key: {"vcore": cpu} for key, cpu in given(max=max, guaranteed=guaranteed).items()}
    return {"name": name, "resources": amounts, **fields}


def queues(*children, rules=(), **partition):
    return {"partitions": [{"name": "default", "placementrules": list(rules), **partition,
                            "queues": [{"name": "root", "submitacl": "*", "queues": children}]}]}


def config_map(config, name="monoq-configs", **more):
    data = {"monoq.conf": config} if isinstance(config, str) else {
        "queues.yaml": json.dumps(config, indent=1)}
    return resource("v1", "ConfigMap", name, data=data, **more)


def flatten(items):
    return [x for item in items for x in (flatten(item) if isinstance(item, list) else [item])]


def prefers(key, **weights):
    return {"nodeAffinity": {PREFERRED: [{"weight": weight, "preference": among(key, value)}
                                         for value, weight in weights.items()]}}
