"""Adds time limits and min_run_time to a scenario that has been drawn.

The Namespace `times` tells the audit what to expect, in seconds: `min_run`, and for each workload
that has a limit the `least` and the `most` that it may run.
"""
import re

from kueue_manifests import K
from manifests import flatten
from notes import note

SERVICES = ("Deployment", "StatefulSet", "DaemonSet", "LeaderWorkerSet", "RayService")
DEFAULT, MAX = 900, 3000


def declare(made, source, seconds):
    if source == "label":
        made["metadata"]["labels"] = {**made["metadata"].get("labels", {}),
                                      K + "max-exec-time-seconds": str(seconds)}
    elif source == "deadline" and made["apiVersion"] in ("v1", "batch/v1"):
        made["spec"] = {**made["spec"], "activeDeadlineSeconds": seconds}
    else:
        made["metadata"]["annotations"] = {**made["metadata"].get("annotations", {}),
                                           "monoq.dev/time-limit": f"{seconds}s"}


def limit_workload(rng, manifests, has_default):
    """Returns its least and most, or None. A manifest that is applied again may ask for more."""
    if rng.random() < 0.3:
        return has_default and {"least": DEFAULT, "most": DEFAULT}
    source, seconds = rng.choice(["annotation", "label", "deadline"]), rng.choice([120, 300, 1200])
    later, seen = rng.choice([seconds, seconds, 2400]), set()
    for made in manifests:
        is_edit = made["metadata"]["name"] in seen and made["kind"] != "Pod"
        declare(made, source, later if is_edit else seconds)
        seen.add(made["metadata"]["name"])
    # A Job's deadline also counts while its pods wait.
    is_early = source == "deadline" and manifests[0]["apiVersion"] == "batch/v1"
    return {"least": 1 if is_early else seconds, "most": later}


def draw_time_limits(rng, objects):
    """Changes the objects, and returns the Namespace."""
    objects, workloads, expected = flatten(objects), {}, {"workloads": {}}
    has_limits, has_default = rng.random() < 0.5, rng.random() < 0.4
    expected["min_run"] = rng.choice([0, 0, 60, 240])
    settings = f'min_run_time = "{expected["min_run"]}s"; ' + (
        f'time_limit = {{ default = "{DEFAULT}s"; max = "{MAX}s"; }}; ' * has_limits * has_default)
    for made in objects:
        name = re.fullmatch(r"([wj]\d+)(-\d+)?", made.get("metadata", {}).get("name", ""))
        if made.get("kind") == "ConfigMap":
            made["data"]["monoq.conf"] = settings + made["data"]["monoq.conf"]
        elif name and made["kind"] not in (*SERVICES, "Application", "PodGroup", "TrainingRuntime",
                                           "PodDisruptionBudget"):
            workloads.setdefault(name[1], []).append(made)
    for name, manifests in workloads.items() if has_limits else ():
        expected["workloads"][name] = limit_workload(rng, manifests, has_default) or None
    return note("times", expected)
