"""Workloads of every kind, with every constraint."""
import json

from acts import act
from kueue_manifests import K
from manifests import (HOST, PREFERRED, REQUIRED, ZONE, among, application, budget, claim,
                       deployment, job, pod, prefers, resource, stateful_set, storage_class,
                       volume, workload)
from notes import note

GPU, TAINT = "example.com/gpu", "dedicated"


def draw_storage(rng):
    return [storage_class("local", "kubernetes.io/no-provisioner"),
            [volume(f"disk{i}", "local", on=f"n{rng.randrange(3)}") for i in range(3)],
            [claim("shared", "ssd", mode=rng.choice(["ReadWriteOnce", "ReadWriteOncePod"]), ns=ns)
             for ns in ("default", "other")]]


def draw_constraints(rng, name):
    term = {"labelSelector": {"matchLabels": {"app": rng.choice([name, name, "w0"])}},
            "topologyKey": rng.choice([HOST, ZONE])}
    wide = {**term, **rng.choice([{}, {}, {"namespaceSelector": {"matchLabels": {"team": "r"}}}])}
    soft = {PREFERRED: [{"weight": 5, "podAffinityTerm": wide}]}
    spread = {"maxSkew": 1, **term, **rng.choice([
        {}, {}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"},
        {"whenUnsatisfiable": "ScheduleAnyway"}])}
    return rng.choice([
        {}, {}, {}, {}, {}, {}, {}, {"nodeSelector": {ZONE: "x"}},
        {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [among("flavor", "y")]}}}},
        {"affinity": prefers(ZONE, y=2, x=1)},
        {"affinity": prefers(ZONE, y=1), "annotations": {"monoq.dev/prefer-wait": "40s"}},
        {"affinity": {"podAntiAffinity": {REQUIRED: [wide]}}},
        {"affinity": {"podAffinity": {REQUIRED: [wide]}}},
        {"affinity": {rng.choice(["podAffinity", "podAntiAffinity"]): soft}},
        {"topologySpreadConstraints": [spread]}, {"topologySpreadConstraints": [spread]},
        {"tolerations": [{"key": TAINT, "operator": "Exists"}]}, {"claims": ["shared"]}])


def draw_fields(rng, name, policy):
    requests = {"cpu": rng.choice(["500m", "1", "1", "2", "2", "3", "4", "5"]),
                **rng.choice([{}, {}, {}, {"memory": "3Gi"}, {"memory": "6Gi"}, {GPU: "1"}])}
    if GPU in requests and requests["cpu"] in ("2", "4"):
        requests[GPU] = "2"
    ports = [{"containerPort": 80, "hostPort": 80}] * (rng.random() < 0.1)
    fields = {"labels": policy.labels_for(rng.choice("aabbc")) if rng.random() < 0.9 else {},
              "annotations": {}, "ns": rng.choice(["default", "default", "other"]),
              "container": {"resources": {"requests": requests}, "ports": ports},
              "user": rng.choice(["ann", "bob"]), "groups": rng.choice([[], ["dev"]]),
              "at": rng.randrange(0, 900, 10),
              "priorityClassName": rng.choice(["p-1", "p0", "p0", "p0", "p1", "p1", "p2", "p2"]),
              "terminationGracePeriodSeconds": rng.choice([0, 0, 30, 30, 100, 100, 1500]),
              **draw_constraints(rng, name)}
    if rng.random() < 0.15:
        fields["annotations"]["sim.monoq.dev/stuck-for"] = rng.choice(["20s", "10m"])
    if rng.random() < 0.2:
        fields["delete_at"] = fields["at"] + rng.randrange(10, 900)
    return fields


def adding(fields, labels=None, annotations=None, **more):
    return {**fields, "labels": {**fields["labels"], **(labels or {})},
            "annotations": {**fields["annotations"], **(annotations or {})}, **more}


def batch(rng, name, count, fields, **spec):
    return job(name, count, run_for=rng.choice([None, 150]), **fields,
               spec={"backoffLimit": 1000, "completions": count + rng.randint(0, 2), **spec})


def bare_pod(rng, name, count, fields, policy):
    kind = rng.randrange(5)
    if kind == 0:
        return pod(name, **{**fields, "at": None, "schedulerName": "another", "nodeName": "n0"})
    if kind == 1:
        gated = {**fields, "at": None, "delete_at": None, "schedulingGates": [{"name": "x"}]}
        return [pod(name, **gated), pod(name, **{**fields, "at": fields["at"] + 1})]
    return pod(name, run_for=rng.choice([None, 200]), **fields,
               preemptionPolicy=rng.choice(["Never", "PreemptLowerPriority"]))


def disagreeing_pods(rng, name, count, fields, policy):
    """Pods of one application that name different queues."""
    return [pod(f"{name}-{i}", app_id=name, run_for=rng.choice([None, 100]), **{
        **fields, "labels": rng.choice([{}, *map(policy.labels_for, "abc")]), "delete_at": None,
        "at": fields["at"] + rng.choice([0, 0, 1, 2, 400])}) for i in range(count + 1)]


def guarded(rng, name, count, fields, policy):
    return [deployment(name, count, **fields), budget(name, rng.randint(0, count), ns=fields["ns"])]


def rollout(rng, name, count, fields, policy):
    later = {**draw_fields(rng, name, policy), "ns": fields["ns"], "at": 2000, "delete_at": None}
    return [deployment(name, count, **fields), deployment(name, rng.randint(1, 4), **later)]


def stateful(rng, name, count, fields, policy):
    more = {"storage_class": rng.choice(["ssd", "ssd", "local"]),
            "spec": {"podManagementPolicy": rng.choice(["OrderedReady", "Parallel"])}}
    update = adding(fields, {"version": "2"}, at=rng.randrange(1900, 2100), delete_at=None)
    return [stateful_set(name, count, **fields, **more),
            [stateful_set(name, count, **update, **more)] * (rng.random() < 0.5)]


def daemon(rng, name, count, fields, policy):
    return workload("DaemonSet", name, {}, **{
        **fields, "container": {"resources": {"requests": {"cpu": rng.choice("12")}}}})


def plain_job(rng, name, count, fields, policy):
    suspend = policy.is_kueue and bool(fields["labels"]) and rng.random() < 0.5
    if rng.random() < 0.3:
        return [batch(rng, name, count, fields, suspend=suspend),
                budget(name, rng.randint(0, count), ns=fields["ns"])]
    if policy.is_kueue and fields["labels"]:
        fields = member(fields, name, count)
    return batch(rng, name, count, fields, suspend=suspend)


def member(fields, gang, least, labels=None, annotations=None):
    return adding(fields, labels,
                  {"test/gang": gang, "test/least": str(least), **(annotations or {})})


def draw_slices(rng, pods):
    """The audit is told how many slices so many pods make."""
    size = rng.randint(2, 3)
    return {K + "podset-slice-required-topology": rng.choice([ZONE, HOST]),
            K + "podset-slice-size": str(size), "test/slices": str(-(-pods // size))}


def declared_gang(rng, name, count, fields, policy):
    least, cpu = rng.randint(1, count + 1), fields["container"]["resources"]["requests"]["cpu"]
    sizes = [{"minResource": {"cpu": each}} for each in ("1", cpu, cpu)]
    groups = [{"name": "worker", "minMember": least, **rng.choice([{}, *sizes])}]

    def pod_set(group, size, pods):
        level = rng.choice([{}, {}, {K + "podset-preferred-topology": HOST},
                            *({K + "podset-required-topology": key} for key in (ZONE, ZONE, HOST))])
        if HOST not in level.values() and rng.random() < 0.5:
            level = {**level, **draw_slices(rng, max(size, pods))}
        elif level and rng.random() < 0.3:
            level = {**level, K + "podset-group-name": rng.choice("ab")}
        return member(fields, name, size, {"monoq.dev/application": name},
                      {"monoq.dev/task-group": group, **level})
    workers = pod_set("worker", least, count)
    made = [rng.choice([deployment(name, count, **workers), batch(rng, name, count, workers),
                        stateful_set(name, count, spec={"podManagementPolicy": "Parallel"},
                                     **workers)])]
    if rng.random() < 0.5:
        drivers = rng.randint(1, 2)
        groups.append({"name": "driver", "minMember": drivers, "minResource": {"cpu": "1"}})
        made.append(deployment(name + "-driver", drivers, **{
            **pod_set("driver", drivers, drivers), "container": {},
            "at": max(fields["at"] - rng.choice([0, 20]), 0)}))
    return [made, application(name, spec={"taskGroups": groups}, ns=fields["ns"],
                              at=rng.choice([0, 0, fields["at"] + 5]))]


def foreign_gang(rng, name, count, fields, policy):
    """A gang as YuniKorn, coscheduling or Kueue declare one."""
    least, style = rng.randint(1, count), rng.choice(["Soft", "Hard", "PodGroup", "Kueue"])
    if style == "Kueue":
        return deployment(name, count, **member(fields, name, least, {K + "pod-group-name": name},
                                                {K + "pod-group-total-count": str(least)}))
    if style == "PodGroup":
        labels = {"scheduling.x-k8s.io/pod-group": name}
        return [resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, fields["ns"],
                         spec={"minMember": least}),
                batch(rng, name, count, member(fields, name, least, labels))]
    groups = [{"name": "w", "minMember": least,
               "minResource": fields["container"]["resources"]["requests"]}]
    fields = adding(fields, {"applicationId": name}, {
        "yunikorn.apache.org/task-groups": json.dumps(groups),
        "yunikorn.apache.org/task-group-name": "w",
        "yunikorn.apache.org/schedulingPolicyParameters":
            f"placeholderTimeoutInSeconds=90 gangSchedulingStyle={style}"})
    if style == "Hard":  # Each timeout fails its pods, and the Job must give up in the end.
        return batch(rng, name, count, member(fields, name, least), backoffLimit=30)
    return batch(rng, name, count, fields)


def draw_odd_pod(rng, policy):
    """A pod with a field that cannot be obeyed, and the words by which monoq must name that."""
    fields, words = rng.choice([
        ({"annotations": {"yunikorn.apache.org/task-groups": "[{"}}, "task groups"),
        ({"annotations": {"monoq.dev/prefer-wait": "soon"}}, "prefer-wait"),
        ({"annotations": {"monoq.dev/time-limit": "soon"}}, "time-limit"),
        ({"annotations": {K + "podset-slice-size": "many"}}, "slice-size")])
    return [act(rng, "submit", words=words, pod=pod("odd", "100m", ns="default", run_for=60,
                                                    **fields, labels=policy.labels_for("a"))),
            note("named", {"odd": words})]


def draw_work(rng, name, policy):
    kind = rng.choice([bare_pod, disagreeing_pods, guarded, guarded, rollout, stateful, daemon,
                       plain_job, declared_gang, declared_gang, foreign_gang])
    return kind(rng, name, rng.randint(1, 5), draw_fields(rng, name, policy), policy)
