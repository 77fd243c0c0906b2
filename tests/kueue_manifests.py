"""Short ways to write Kueue's objects."""
from manifests import given, resource

K = "kueue.x-k8s.io/"


def kueue(kind, name, at=None, delete_at=None, version="v1beta2", ns=None, **spec):
    return resource(K + version, kind, name, ns, at=at, delete_at=delete_at, spec=given(**spec))


def flavor(name, **spec):
    """A ResourceFlavor whose nodes have the label flavor=NAME."""
    return kueue("ResourceFlavor", name, nodeLabels={"flavor": name}, **spec)


def group(resource_name="cpu", **flavors):
    """A flavor's value is its nominal quota, or that and its borrowing and lending limits."""
    def amounts(value):
        values = value if isinstance(value, tuple) else (value,)
        return given(**dict(zip(("nominalQuota", "borrowingLimit", "lendingLimit"), values)))
    return {"coveredResources": [resource_name], "flavors": [
        {"name": name, "resources": [{"name": resource_name, **amounts(value)}]}
        for name, value in flavors.items()]}


def cluster_queue(name, *groups, **spec):
    """A ClusterQueue, and a LocalQueue of the same name."""
    return [kueue("ClusterQueue", name, **{"namespaceSelector": {}, **spec},
                  resourceGroups=list(groups)),
            kueue("LocalQueue", name, spec.get("at"), version=spec.get("version", "v1beta2"),
                  clusterQueue=name)]


def via(name, **labels):
    return {K + "queue-name": name, **{K + key.replace("_", "-"): v for key, v in labels.items()}}


def preempts(within=None, reclaim=None):
    return given(withinClusterQueue=within, reclaimWithinCohort=reclaim)


def checks(**flavors):
    """An admissionChecksStrategy, from each check's name to its flavors, or [] for all."""
    return {"admissionChecks": [{"name": name, "onFlavors": on} for name, on in flavors.items()]}


def admission_check(name, controller="example.com/budget", active=True, **spec):
    return {**kueue("AdmissionCheck", name, controllerName=controller, **spec), "status": {
        "conditions": [{"type": "Active", "status": str(active), "reason": "Test", "message": "",
                        "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}


def provisioning_check(name, **config):
    """An AdmissionCheck, and its ProvisioningRequestConfig of the same name."""
    parameters = {"apiGroup": K[:-1], "kind": "ProvisioningRequestConfig", "name": name}
    return [kueue("AdmissionCheck", name, controllerName=K + "provisioning-request",
                  parameters=parameters),
            kueue("ProvisioningRequestConfig", name, provisioningClassName="queued.example.com",
                  **config)]
