"""Policies in every dialect. Each is reloaded in mid-run, within limits that always hold."""
import json
from collections import namedtuple

from job_manifests import RENDER_KIND
from kueue_manifests import cluster_queue, flavor, group, kueue, preempts, via
from manifests import HOST, ZONE, config_map, given, queue, queues, restart

# `labels_for` gives the labels by which a pod asks for the queue a, b or c. `paths` has those of
# the queues that have limits.
Policy = namedtuple("Policy", "objects limits labels_for is_kueue paths")
NAMESPACES = ("default", "other")
MOVES = ["make_room = true;", "return_to_preferred = true;", "duplicates = true;",
         'spread = "cpu=70";', 'pack = "cpu=40";']
PLUGINS = {
    "RemoveDuplicates": {}, "RemovePodsViolatingNodeTaints": {},
    "RemovePodsViolatingInterPodAntiAffinity": {},
    "RemovePodsViolatingTopologySpreadConstraint": {},
    "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [
        "requiredDuringSchedulingIgnoredDuringExecution",
        "preferredDuringSchedulingIgnoredDuringExecution"]},
    "LowNodeUtilization": {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 70}},
    "HighNodeUtilization": {"thresholds": {"cpu": 30}},
    # Any pod would be moved for ever, so only those of services that are deleted in the end are.
    "PodLifeTime": {"maxPodLifeTimeSeconds": 400,
                    "labelSelector": {"matchLabels": {"test/ends": "true"}}},
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 5},
    "RemoveFailedPods": {"minPodLifetimeSeconds": 100}}


def limit(path, most, resource="cpu", user=None):
    return given(queue=path, max=most, resource=resource, user=user and json.dumps(user))


def descheduler(rng):
    chosen = rng.sample(list(PLUGINS), 4)
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [{
        "name": "p", "pluginConfig": [{"name": name, "args": PLUGINS[name]} for name in chosen],
        "plugins": {"balance": {"enabled": chosen}}}]}


def settings(rng, moves):
    return " ".join([
        RENDER_KIND,
        rng.choice(["", 'nodes = { policy = "binpacking"; };']),
        rng.choice(["", "", "strict_queues = false;"]), rng.choice(["", "fair_sharing = true;"]),
        rng.choice(["", 'gang_patience = "2m"; overtake_patience = "1m";']),
        rng.choice(["", 'gang_recovery = "5m";']), rng.choice(["", 'budget_patience = "5m";']),
        # Past usage must have faded away within the quiet hour that ends a run.
        rng.choice(["", "", 'usage_half_life = "1m";']),
        rng.choice(["", 'system_namespaces = ["default"];']),
        f"rebalance = {{ {' '.join(rng.sample(MOVES, 2))} }};" if moves else ""])


def yunikorn_tree(rng, most):
    def leaf(name):
        return queue(name, rng.choice([most[name], 7]), rng.choice([None, 2, 3]),
                     maxapplications=rng.choice([0, 0, 2]), properties={
                         "application.sort.policy": rng.choice(["fifo", "fair"]),
                         "priority.offset": rng.choice(["0", "0", "1"]),
                         "preemption.policy": rng.choice(["default"] * 4 + ["fence", "disabled"]),
                         "quota.preemption.delay": "50s"})
    users = [{"users": ["ann"], "maxresources": {"vcore": most["ann"]}},
             *[{"groups": ["dev"], "maxresources": {"vcore": 9}, "maxapplications": 2}]
             * rng.randrange(2)]
    parent = queue("p", most["p"], queues=[leaf("a"), leaf("b")], limits=users)
    parent["resources"]["max"]["memory"] = most["memory"]
    made = {"name": "made", "parent": True, "childtemplate": {"resources": {"max": {"vcore": 6}}}}
    return queues(parent, made, *[leaf("c")] * (rng.random() < 0.8), rules=[
        {"name": "provided"},
        {**rng.choice([{"name": "user"}, {"name": "tag", "value": "namespace"}]),
         "create": True, "parent": {"name": "fixed", "value": "made"}}],
        preemption={"quotapreemptionenabled": rng.random() < 0.5})


def native_tree(rng, most):
    def leaf(name):
        return f'{{ name = "{name}"; max = "cpu={rng.choice([most[name], 7])}"; ' + " ".join([
            rng.choice(["", 'guaranteed = "cpu=3";', 'guaranteed = "cpu=3"; kept = "cpu=2";']),
            rng.choice(["", 'order = "fair";', 'order = "fifo";', "strict = true;"]),
            rng.choice(["", "", "max_applications = 2;", "weight = 2;", 'prefer_wait = "30s";']),
            rng.choice(["", 'preemption = { reclaim = "any"; priority = "any_queue"; };',
                        'preemption = { trim_after = "40s"; };']),
            rng.choice([""] * 12 + ['stop = "hold";', 'stop = "drain";'])]) + " }"
    return f'''queues = ({{ name = "p"; max = "cpu={most["p"]}, memory={most["memory"]}";
            limits = ({{ users = ["*"]; max = "cpu={most["ann"]}"; }});
            queues = ({leaf("a")}, {leaf("b")}); }}, {leaf("c")},
          {{ name = "made"; template = {{ max = "cpu=6"; }}; }});
        placement = ({{ rule = "provided"; }}, {{ rule = "{rng.choice(["user", "namespace"])}";
            create = true; parent = {{ rule = "fixed"; value = "made"; }}; }});'''


def files_policy(rng, moves):
    most = {"p": rng.choice([14, 30]), "ann": rng.choice([6, 12]), "memory": "20Gi",
            **{name: rng.choice([8, 12]) for name in "abc"}}

    def version(at):
        if rng.random() < 0.5:
            return config_map(settings(rng, moves) + native_tree(rng, most), at=at)
        made = config_map(yunikorn_tree(rng, most), at=at)
        made["data"]["monoq.conf"] = settings(rng, moves) + " application_linger = \"30s\";"
        return made
    # The queue c may be removed, and then has no limit after a restart.
    limits = [limit("root.p", most["p"]), limit("root.p", most["memory"], "memory"),
              limit("root.p", most["ann"], user="ann"), limit("root.p.a", most["a"]),
              limit("root.p.b", most["b"])]
    at = rng.randrange(100, 1500)
    broken = [config_map("queues = (", at=at // 2), restart(at // 2 + 20)] * (rng.random() < 0.2)
    paths = {"a": "root.p.a", "b": "root.p.b", "c": "root.c"}
    return Policy([version(None), broken, version(at)], limits,
                  lambda name: {"monoq.dev/queue": paths[name]}, False, paths)


def builtin_policy(rng, moves):
    return Policy([config_map(settings(rng, moves) + " application_linger = \"10s\";")], [],
                  lambda name: {"monoq.dev/queue": name}, False, {})


def kueue_objects(rng, most, at):
    def member(name):
        nominal = rng.randint(1, 4)
        quota = (nominal, most[name] // 2 - nominal, rng.choice([None, None, 1]))
        preemption = preempts(rng.choice([None, "LowerPriority", "LowerOrNewerEqualPriority"]),
                              rng.choice([None, "Any", "LowerPriority"]))
        if "reclaimWithinCohort" in preemption and rng.random() < 0.3:
            preemption["borrowWithinCohort"] = {"policy": "LowerPriority"}
        return cluster_queue(
            name, group(x=quota, y=quota), cohortName="all" if name == "c" else "team", at=at,
            queueingStrategy=rng.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"]),
            preemption=preemption, stopPolicy=rng.choice([None] * 12 + ["Hold", "HoldAndDrain"]),
            admissionScope=rng.choice([None, {"admissionMode": "UsageBasedAdmissionFairSharing"}]),
            flavorFungibility=rng.choice([None, None, {"whenCanBorrow": "TryNextFlavor"},
                                          {"whenCanPreempt": "MayStopSearch"}]))[0]
    made = [member(name) for name in "abc"]
    for each in made:
        covered, = each["spec"]["resourceGroups"]
        for name in ("memory", "example.com/gpu"):
            covered["coveredResources"].append(name)
            for quota in covered["flavors"]:
                quota["resources"].append({"name": name, "nominalQuota": "12Gi"})
    return made


def kueue_policy(rng, moves, as_values):
    most = {name: rng.choice([8, 12, 40]) for name in "abc"}
    tolerates = rng.choice([None, [{"key": "dedicated", "operator": "Exists"}]])
    first = [flavor("x", topologyName="racks"),
             flavor("y", topologyName="racks", tolerations=tolerates),
             kueue("Topology", "racks", levels=[{"nodeLabel": key} for key in (ZONE, HOST)]),
             kueue("Cohort", "team", parentName="all"), *kueue_objects(rng, most, None)]
    if as_values:
        keys = {"resourceFlavours": "ResourceFlavor", "topologies": "Topology",
                "cohorts": "Cohort", "clusterQueues": "ClusterQueue"}
        later = []
        first = [{"hw-kueue": {key: [
            {"name": each["metadata"]["name"],
             **(each["spec"] if kind == "Topology" else {"spec": each["spec"]})}
            for each in first if each["kind"] == kind] for key, kind in keys.items()}}]
    else:
        later = kueue_objects(rng, most, rng.randrange(100, 1500))
    paths = {"a": "root.all.team.a", "b": "root.all.team.b", "c": "root.all.c"}
    return Policy([first, later, config_map(settings(rng, moves) + " leave_to_kueue = false;"),
                   [kueue("LocalQueue", name, ns=ns, clusterQueue=name)
                    for name in "abc" for ns in NAMESPACES]],
                  [limit(paths[name], most[name]) for name in "abc"], via, True, paths)


def draw_policy(rng):
    mover, dialect = rng.choice([None, "monoq", "monoq", "descheduler"]), rng.random()
    moves = mover == "monoq"
    policy = (files_policy(rng, moves) if dialect < 0.5 else
              builtin_policy(rng, moves) if dialect < 0.62 else
              kueue_policy(rng, moves, as_values=dialect > 0.92))
    if mover == "descheduler":
        policy.objects.append(descheduler(rng))
    return policy
