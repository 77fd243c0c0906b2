"""Gives a scenario's nodes devices, and some of its workloads claims for them.

tests/sim/audit_devices.c knows the devices by name: a `gpu` serves one claim, the `half`s and the
`whole` are parts of one GPU, and `shared` has three units. The class of the `gpu`s also supplies
the extended resource that device plugins offer.
"""
from device_manifests import (ATTRIBUTES, GPU, claim_template, device, device_class, from_template,
                              request, resource_claim, resource_slice, sharing)
from manifests import flatten
from policies import NAMESPACES
from workloads import GPU as EXTENDED

# It is named so that it is no second accelerator.
PIECES = "net.example.com"


def part(name, size):
    return device(name, "part", consumesCounters=[
        {"counterSet": "split", "counters": {"memory": {"value": size}}}])


def draw_slice(rng, node):
    listed = [device(f"gpu-{i}", rng.choice(["small", "large"])) for i in range(rng.randint(1, 4))]
    listed += rng.choice([[], [], [device("shared", "shared", "3", allowMultipleAllocations=True)],
                          [part("half-0", "1"), part("whole", "2"), part("half-1", "1")]])
    at = node["metadata"].get("annotations", {}).get("sim.monoq.dev/at", "0s")
    made = resource_slice(node["metadata"]["name"], listed,
                          at=int(at[:-1]) + rng.choice([0, 0, 0, 30]))
    made["spec"]["sharedCounters"] = [{"name": "split", "counters": {"memory": {"value": "2"}}}]
    return made


def of_model(*models, count=1, **fields):
    return request(count, f"{ATTRIBUTES}.model in {list(models)}", **fields)


def either(*specs):
    return {"devices": {"requests": [{"name": "gpu", "firstAvailable": [
        {"name": f"choice{i}", **spec["devices"]["requests"][0]["exactly"]}
        for i, spec in enumerate(specs)]}]}}


SPECS = {"one": of_model("small", "large"), "large": of_model("large"),
         "part": of_model("part", of=PIECES),
         "two": of_model("small", "large", count=2),
         "share": of_model("shared", of=PIECES, capacity={"requests": {"memory": "1"}}),
         "either": either(of_model("large"), of_model("small", count=2))}


def pod_specs(tree):
    if isinstance(tree, dict) and "containers" in tree:
        yield tree
    elif isinstance(tree, (dict, list)):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from pod_specs(child)


def add_claims(rng, work):
    claims = rng.choice([{}, {}, {}, sharing("common"), from_template("one"), from_template("one"),
                         from_template(rng.choice(list(SPECS))),
                         from_template(rng.choice(list(SPECS)))])
    for spec in pod_specs(work):
        if "nodeName" not in spec and EXTENDED not in str(spec):
            spec.update(claims)


def cover_devices(objects):
    """A ClusterQueue admits no resource that it does not cover."""
    if isinstance(objects, dict) and "coveredResources" in objects:
        objects["coveredResources"].append(PIECES)
        for flavor in objects["flavors"]:
            flavor["resources"].append({"name": PIECES, "nominalQuota": 3})
            next(each for each in flavor["resources"] if each["name"] == EXTENDED).update(
                nominalQuota=3)
    elif isinstance(objects, (dict, list)):
        for child in objects.values() if isinstance(objects, dict) else objects:
            cover_devices(child)


def draw_devices(rng, nodes, works, policy):
    """Changes `works` and `policy`, and returns the new objects."""
    for work in works:
        add_claims(rng, work)
    cover_devices(policy.objects)
    firsts = {each["metadata"]["name"]: each for each in reversed(flatten(nodes))
              if each["kind"] == "Node"}
    fabric = resource_slice("fabric", [device("gpu-0", "large")], reach={"allNodes": True})
    return [device_class(GPU, f"{ATTRIBUTES}.model in ['small', 'large']",
                         {"extendedResourceName": EXTENDED}),
            device_class(PIECES), [fabric] * (rng.random() < 0.3),
            [draw_slice(rng, node) for node in firsts.values() if rng.random() < 0.8],
            [[resource_claim("common", SPECS["one"], ns=ns),
              [claim_template(name, spec, ns=ns) for name, spec in SPECS.items()]]
             for ns in NAMESPACES]]
