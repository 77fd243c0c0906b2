"""Admission checks for a scenario's ClusterQueues.

tests/sim/check_controller.c answers `budget`, and the embedded autoscaler `nodes`. The controller
of `dead` is not running.
"""
from kueue_manifests import admission_check, checks, provisioning_check
from manifests import flatten
from notes import note

STRATEGIES = [{}, {"budget": []}, {"budget": []}, {"budget": ["x"]}, {"budget": ["y"]},
              {"budget": ["x"], "nodes": ["y"]}, {"budget": [], "nodes": ["y"]},
              {"budget": ["y"], "dead": ["x"]}, {"dead": ["y"]}]


def draw_checks(rng, policy):
    """Changes the policy's ClusterQueues, and returns the new objects."""
    chosen = {name: rng.choice(STRATEGIES) for name in "abc"}
    for each in flatten(policy.objects):
        if each.get("kind") == "ClusterQueue" and chosen[each["metadata"]["name"]]:
            each["spec"]["admissionChecksStrategy"] = checks(**chosen[each["metadata"]["name"]])

    def flavors(strategy, check):
        return (strategy[check] or ["x", "y"]) if check in strategy else []
    return [admission_check("budget"), admission_check("dead", active=False),
            provisioning_check("nodes"),
            note("checks", {policy.paths[name]: {"checked": flavors(strategy, "budget"),
                                                 "closed": flavors(strategy, "dead")}
                            for name, strategy in chosen.items()})]
