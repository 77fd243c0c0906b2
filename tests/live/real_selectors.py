"""Asks kube-scheduler about the selectors in tests/unit/cel.c, and prints where it disagrees.

Run it as `PYTHONPATH=tests python3 tests/live/real_selectors.py`, with the control plane's
programs on PATH.
"""
import ast
import re
import sys
from contextlib import closing

from control_plane import ApiError, ControlPlane, wait_for
from device_manifests import (ATTRIBUTES, DRIVER, device_class, request, resource_claim,
                              resource_slice, sharing)
from live import fate
from manifests import SOURCE, node, pod

DEVICE = {"capacity": {"memory": {"value": "80Gi"}}, "attributes": {
    "model": {"string": "Big H100"}, "index": {"int": 3}, "healthy": {"bool": True},
    "resource.kubernetes.io/pcieRoot": {"string": "pci0000:10"},
    "driverVersion": {"version": "570.133.20"}}}
ANSWERS = {"unrecorded": "true", "Unschedulable": "false", "SchedulerError": "failed"}


def rows(table):
    text = (SOURCE / "tests/unit/cel.c").read_text().split(f"{table}[] = {{")[1].split("\n};")[0]
    return map(ast.literal_eval, re.findall(r'^    \{?("(?:[^"\\]|\\.)*")', text, re.MULTILINE))


def ask(plane, name, expression):
    """Returns None if the API server refuses it, for its types, its cost or a feature gate."""
    whole = f"cel.bind(a, {ATTRIBUTES}, cel.bind(c, device.capacity['{DRIVER}'], {expression}))"
    try:
        plane.create([resource_claim(name, request(1, whole), ns="default"),
                      pod(name, 0, ns="default", **sharing(name))])
    except ApiError:
        return None
    path = f"/api/v1/namespaces/default/pods/{name}"
    return wait_for(lambda: ANSWERS.get(fate(plane.call("GET", path))), name)


def main():
    wanted = {**{f"({row})": "true" for row in rows("truths")},
              **{f"!({row})": "false" for row in rows("truths")},
              **{f"({row})": "failed" for row in rows("failures")}}
    with closing(ControlPlane()) as plane:
        plane.create([node("n", room={"pods": "999"}), device_class(), resource_slice(
            "n", [{"name": f"gpu-{i}", **DEVICE} for i in range(128)])])
        plane.start_kube_scheduler({})
        got = {row: ask(plane, f"p{i}", row) for i, row in enumerate(wanted)}
    answered = [row for row in wanted if got[row]]
    wrong = [row for row in answered if got[row] != wanted[row]]
    for row in wrong:
        print(f"{row}\n    is {wanted[row]} here, but there {got[row]}")
    print(f"kube-scheduler answered {len(answered)} of {len(wanted)}, and {len(wrong)} differ")
    return bool(wrong) or len(answered) < len(wanted) * 0.8


if __name__ == "__main__":
    sys.exit(main())
