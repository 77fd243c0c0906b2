"""Checks placements against the rules of the benchmarks' pods, with no help from monoq."""
from collections import Counter

import workloads
from control_plane import Json

UNITS = {"": 1000, "m": 1, "k": 10**6, "Mi": 1000 << 20, "Gi": 1000 << 30, "Ti": 1000 << 40}


def thousandths(quantity: str) -> int:
    digits = quantity.rstrip("mkMGTi")
    return int(digits) * UNITS[quantity[len(digits):]]


def broken_rules(nodes: list[Json], pods: list[Json]) -> int:
    """So that a fast wrong answer cannot win."""
    by_name = {node["metadata"]["name"]: node for node in nodes}
    used: Counter[tuple[str, str]] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    zones: dict[str, Counter[str]] = {}
    broken = 0
    for pod in (pod for pod in pods if "nodeName" in pod["spec"]):
        spec, app = pod["spec"], pod["metadata"]["labels"]["app"]
        labels = by_name[spec["nodeName"]]["metadata"]["labels"]
        for name, text in {"pods": "1", **spec["containers"][0]["resources"]["limits"]}.items():
            used[spec["nodeName"], name] += thousandths(text)
        affinity = spec.get("affinity", {})
        if required := affinity.get("nodeAffinity", {}).get(workloads.REQUIRED):
            wanted = required["nodeSelectorTerms"][0]["matchExpressions"][0]
            broken += labels[wanted["key"]] not in wanted["values"]
        together[spec["nodeName"], app] += "podAntiAffinity" in affinity
        if "topologySpreadConstraints" in spec:
            zones.setdefault(app, Counter({f"zone-{i}": 0 for i in range(10)}))[
                labels[workloads.ZONE]] += 1
    broken += sum(amount > thousandths(by_name[node]["status"]["capacity"].get(name, "0"))
                  for (node, name), amount in used.items())
    broken += sum(max(counts.values()) - min(counts.values()) > 1 for counts in zones.values())
    return broken + sum(count > 1 for count in together.values())


def broken_claims(claims: list[Json], pods: list[Json]) -> int:
    """Each bound pod that claims a device has one on its node, and no device is in two claims."""
    uses: Counter[tuple[str, str]] = Counter()
    pools: dict[str, list[str]] = {}
    for status in (claim["status"] for claim in claims if "allocation" in claim["status"]):
        results = status["allocation"]["devices"]["results"]
        uses.update((each["pool"], each["device"]) for each in results)
        for consumer in status.get("reservedFor", []):
            pools[consumer["uid"]] = [each["pool"] for each in results]
    return sum(count > 1 for count in uses.values()) + sum(
        pools.get(pod["metadata"]["uid"]) != [pod["spec"]["nodeName"]]
        for pod in pods if "nodeName" in pod["spec"] and "resourceClaims" in pod["spec"])
