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
