"""Short ways to write the objects of dynamic resource allocation."""
from manifests import given, node, resource

API, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
GPU = DRIVER  # The name of the class, and so of its quota.
FINALIZER = "resource.kubernetes.io/delete-protection"
ATTRIBUTES = f"device.attributes['{DRIVER}']"


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name=GPU, selects=f"device.driver == '{DRIVER}'", spec=None, **more):
    return resource(API, "DeviceClass", name, **more,
                    spec={"selectors": selectors(selects), **(spec or {})})


def device(name, model="small", memory="16Gi", **fields):
    return {"name": name, "attributes": {"model": {"string": model}},
            "capacity": {"memory": {"value": memory}}, **fields}


def devices(count, **fields):
    return [device(f"gpu-{i}", **fields) for i in range(count)]


def resource_slice(pool, listed, generation=1, reach=None, **more):
    """Unless `reach` says otherwise, the pool is the node of that name."""
    return resource(API, "ResourceSlice", pool, **more, spec={
        "driver": DRIVER, "devices": listed, **(reach or {"nodeName": pool}),
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": 1}})


def gpu_node(name, count, cpu=32, labels=None, **fields):
    return [node(name, cpu, labels), resource_slice(name, devices(count, **fields))]


def request(count=1, *expressions, of=GPU, **fields):
    return {"devices": {"requests": [{"name": "gpu", "exactly": {
        "deviceClassName": of, "count": count, "selectors": selectors(*expressions), **fields}}]}}


def claim_template(name, spec=1, claim_meta=None, **more):
    """A number stands for so many GPUs."""
    spec = request(spec) if isinstance(spec, int) else spec
    return resource(API, "ResourceClaimTemplate", name, **more,
                    spec=given(spec=spec, metadata=claim_meta))


def resource_claim(name, spec=1, **more):
    return resource(API, "ResourceClaim", name, **more,
                    spec=request(spec) if isinstance(spec, int) else spec)


def allocated_claim(name, on, *names, pods=(), **more):
    results = [{"request": "gpu", "driver": DRIVER, "pool": on, "device": each} for each in names]
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [on]}]}
    return resource_claim(name, len(names), **more, meta={"finalizers": [FINALIZER]}, status={
        "allocation": {"devices": {"results": results},
                       "nodeSelector": {"nodeSelectorTerms": [here]}},
        "reservedFor": [{"resource": "pods", "name": each} for each in pods]})


def from_template(name):
    """The fields of a pod that gets a claim of its own."""
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def sharing(name):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}


def held_by(claim):
    """The pool and name of each device that a claim has."""
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [(each["pool"], each["device"]) for each in results]
