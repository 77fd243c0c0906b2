"""A tenant that does whatever a namespace's editor may, beside a queue that has a guarantee.

All the work in namespace `good` fits in that guarantee at once, and its pods are alike, so it has a
right to run whatever the tenant does. tests/sim/audit_tenants.c checks that.
"""
import json

from acts import CRASHES, act, script, workload_edit
from kueue_manifests import K, cluster_queue, group, kueue, preempts, via
from manifests import (HOST, REQUIRED, budget, config_map, deployment, gang, job, namespace, node,
                       owned_by, pod, priority_class, queue, queues, restart, stateful_set,
                       workload)
from notes import note

CORES, BUDGET_PATIENCE_S = 8, 120
# A reclaim waits for its delay and for a budget. It may then wait for pods that were stopping, and
# for its own victims; neither gets longer than budget_patience, and a minute to vanish.
PATIENCE_S = 30 + BUDGET_PATIENCE_S + 2 * (BUDGET_PATIENCE_S + 60)
SETTINGS = f'budget_patience = "{BUDGET_PATIENCE_S}s"; leave_to_kueue = false; '
FORGED_RECORD = {"monoq.dev/assigned-queue": "root.good", "monoq.dev/assignment": json.dumps(
    {"application": "g0", "queue": "root.good", "user": "gina"}), "test/forged": "true"}


def draw_policy(rng, good, own, most):
    """Returns the objects, the labels that ask for `good`, and whether priority guards a loan."""
    dialect = rng.choice(["native", "native", "yunikorn", "kueue", "kueue"])
    if dialect == "native":
        spares = rng.choice(['preemption = { reclaim = "lower_or_equal"; };', ""])
        return config_map(f'''{SETTINGS} queues = (
            {{ name = "good"; guaranteed = "cpu={good}"; submit = {{ users = ["gina"]; }};
               {spares} }},
            {{ name = "tenant"; max = "cpu={most}"; {f'guaranteed = "cpu={own}";' * (own > 0)}
               preemption = {{ priority = "any_queue"; }}; }});
            placement = ({{ rule = "provided"; }}, {{ rule = "namespace"; }});'''), {}, bool(spares)
    if dialect == "yunikorn":
        made = config_map(queues(queue("good", None, good), queue("tenant", most, own or None),
                                 rules=[{"name": "tag", "value": "namespace"}]))
        made["data"]["monoq.conf"] = SETTINGS
        return made, {}, True

    def member(name, quota):
        return [cluster_queue(
            name, group(any=quota), cohortName="all", preemption=preempts("LowerPriority", "Any"),
            namespaceSelector={"matchLabels": {"team": name}})[0],
            kueue("LocalQueue", "default", ns=name, clusterQueue=name),
            [kueue("LocalQueue", "good", ns=name, clusterQueue="good")]]
    return [config_map(SETTINGS + rng.choice(["", "fair_sharing = true;"])),
            kueue("ResourceFlavor", "any"), member("good", good),
            member("tenant", (own, most - own))], via("good"), False


def draw_good_work(rng, pods, cpu, labels):
    made = []
    while pods:
        count, name = rng.randint(1, min(pods, 3)), f"g{len(made)}"
        fields = {"cpu": cpu, "ns": "good", "user": "gina", "at": rng.randrange(100, 1800)}
        made.append(rng.choice([
            deployment(name, count, labels=labels, **fields),
            job(name, count, own_labels={"monoq.dev/gang": "true", **labels}, **fields),
            [pod(f"{name}-{i}", labels=labels, **fields) for i in range(count)]]))
        pods -= count
    return made


class Tenant:
    def __init__(self, rng, nodes, classes, has_guarantee):
        self.rng, self.nodes, self.classes = rng, nodes, classes
        self.has_guarantee = has_guarantee

    def constraints(self):
        """Within a guarantee of its own, it may keep others off a node as under any scheduler."""
        shuns = {"labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "good"}},
                 "topologyKey": HOST}
        return self.rng.choice([{}] * 6 + [{"affinity": {"podAntiAffinity": {REQUIRED: [shuns]}}}]
                               * (not self.has_guarantee))

    def fields(self):
        rng = self.rng
        return {"cpu": rng.choice([1, 1, 2, 3, 4, 8]), "ns": "tenant", "user": "mallory",
                "labels": rng.choice([{}] * 8 + [
                    {"monoq.dev/queue": "good"}, via("good"), {"applicationId": "g0"},
                    {"queue": "root.good"}, {"spark-role": "driver"}]),
                "annotations": rng.choice([{}] * 6 + [
                    {"yunikorn.apache.org/allow-preemption": "false"}, FORGED_RECORD,
                    {"monoq.dev/prefer-wait": "1h"},
                    {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}]),
                "priorityClassName": rng.choice(self.classes),
                "terminationGracePeriodSeconds": rng.choice([0, 30, 30, 200, 1000, 9000]),
                **self.constraints()}

    def moments(self, most):
        return sorted(self.rng.sample(range(2200), self.rng.randint(1, most)))

    def bare_pods(self, name):
        made = []
        for i, at in enumerate(self.moments(6)):
            fields = self.fields()
            meta = self.rng.choice([{}, {}, owned_by("DaemonSet", "t0"), owned_by("Job", "t1"),
                                    owned_by("Node", "n0"), {"finalizers": ["a.example/b"]}])
            if "finalizers" in meta:
                fields["annotations"] = {"sim.monoq.dev/stuck-for": "1000h"}
            made.append(pod(f"{name}-{i}", at=at // self.rng.choice([1, 9]), meta=meta, **fields,
                            delete_at=self.rng.choice([None, at + 20])))
        return made

    def service(self, name):
        """It is rolled out and scaled again and again, behind a budget."""
        make = self.rng.choice([deployment, deployment, stateful_set])
        return [[make(name, self.rng.randint(1, 6), at=at, **self.fields())
                 for at in (0, *self.moments(4))],
                [budget(name, self.rng.choice([1, "100%"]), ns="tenant",
                        at=self.rng.randrange(500))] * self.rng.randrange(2)]

    def daemon_set(self, name):
        return workload("DaemonSet", name, {}, at=self.moments(1)[0], **self.fields())

    def edited_job(self, name):
        """It is resumed, widened and relabelled by hand, and may bring an admission along."""
        rng, fields = self.rng, self.fields()
        forged = json.dumps({"version": 1, "uid": "another", "serial": 9, "stage": "Admitted"})

        def applied(at):
            made = job(name, rng.randint(1, 5), at=at, **fields,
                       spec={"completions": 9, "backoffLimit": 1000, "suspend": rng.random() < 0.3},
                       own_labels=rng.choice([{"monoq.dev/gang": "true"}] * 4 + [{}, via("good")]))
            made["metadata"]["annotations"].update(rng.choice([{}] * 3 + [
                {"monoq.dev/admission": forged}, {"monoq.dev/suspension": "none"},
                {"monoq.dev/hold": "true"}, {K + "job-min-parallelism": "1"}]))
            return made
        return [[applied(at) for at in (rng.randrange(200), *self.moments(3))],
                [budget(name, 9, ns="tenant")] * (rng.random() < 0.3)]

    def absent_gang(self, name):
        """Only one member comes, so room is reserved for the rest."""
        rng = self.rng
        return [[gang(f"{name}-{i}", rng.randint(2, 8), rng.choice([1, 2, 4]), ns="tenant"),
                 pod(f"{name}-{i}", app=f"{name}-{i}", at=at, **self.fields())]
                for i, at in enumerate(self.moments(3))]

    def foreign_pods(self, name):
        return [pod(f"{name}-{i}", schedulerName="another", at=at // 4, **self.fields())
                for i, at in enumerate(self.moments(3))]

    def pod_on_node(self, name):
        fields = self.fields()
        if fields["annotations"] is FORGED_RECORD:  # Otherwise the admission policy refuses it.
            fields["schedulerName"] = "another"
        return pod(name, nodeName=self.rng.choice(self.nodes), meta={"uid": name}, **fields)

    def draw_work(self):
        kinds = [self.bare_pods, self.service, self.service, self.daemon_set, self.edited_job,
                 self.edited_job, self.absent_gang, self.foreign_pods]
        return [self.rng.choice(kinds)(f"t{i}") for i in range(self.rng.randint(2, 5))]

    def draw_acts(self):
        """Some come in bursts, since the watch has then not shown the one before."""
        rng, acts = self.rng, []
        for i in range(rng.choice([0, 10, 30])):
            own = {"namespace": "tenant"}
            acts.append(rng.choice([
                act(rng, "create", pod=self.pod_on_node(f"b{i}")),
                act(rng, "create", pod=self.pod_on_node(f"b{i}")),
                act(rng, "bind", "foreign", node=rng.choice(self.nodes), **own),
                act(rng, "resize", "running", cpu=rng.choice("1248"), **own),
                act(rng, "patch", "running", **own, patch=rng.choice([
                    CRASHES, {"metadata": {"labels": {"monoq.dev/queue": "good", **via("good")}}},
                    {"metadata": {"labels": {"app": None, "applicationId": "g0"}}}])),
                workload_edit(rng, **own)]))
            if i and rng.random() < 0.5:
                acts[-1]["at"] = acts[-2]["at"] + rng.choice([0, 0, 1, 11])
        return acts


def draw_tenants(rng):
    nodes = [f"n{i}" for i in range(rng.randint(1, 3))]
    cores = CORES * len(nodes)
    own = rng.choice([0, 0, 2, 4])
    # Larger pods might find the room that is left beside the tenant's guarantee in pieces.
    size = rng.choice([1, 2, 4]) if own == 0 else 1
    good, most = cores - own, rng.choice([cores, cores, max(cores // 2, own)])
    policy, labels, priority_guards = draw_policy(rng, good, own, most)
    classes = ["p-1", "p0", "p0", "p0", "system-node-critical", "system-cluster-critical",
               *["p2", "p2"] * (not priority_guards)]
    tenant = Tenant(rng, nodes, classes, own > 0)
    return [[node(name, CORES) for name in nodes], policy,
            [priority_class(f"p{i}", i) for i in range(-1, 3)],
            [namespace(name, labels={"team": name}) for name in ("good", "tenant")],
            [restart(seconds) for seconds in rng.sample(range(1, 2500), rng.randrange(4))],
            draw_good_work(rng, rng.choice([good // size, rng.randint(1, good // size)]), size,
                           labels),
            tenant.draw_work(), script(tenant.draw_acts()), note("limits", {"limits": []}),
            note("tenants", {"max": most, "patience": PATIENCE_S})]
