"""Small seeded clusters in which a pod, a gang or a job waits behind others.

What waits is called `subject`, and is in queue a. It is explained at ASKED_S.
"""
import json

from device_manifests import (ATTRIBUTES, GPU, claim_template, device, device_class, from_template,
                              request, resource_slice)
from job_manifests import job_set
from kueue_manifests import K, cluster_queue, flavor, group, kueue, preempts, via
from manifests import (HOST, REQUIRED, among, application, budget, config_map, given, namespace,
                       node, pod, priority_class, template)

ASKED_S, TOP_PRIORITY = 400, 4
BESIDE_WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
SPREAD = {"maxSkew": 1, "labelSelector": {"matchLabels": {"tier": "x"}}, "topologyKey": HOST}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


def libconfig(value):
    if isinstance(value, dict):
        return "{ %s }" % " ".join(f"{k} = {libconfig(v)};" for k, v in given(**value).items())
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "(%s)" % ", ".join(map(libconfig, value))
    return json.dumps(value)


def cpu_limit(amount):
    return amount and f"cpu={amount}"


class World:
    def __init__(self, rng):
        self.rng = rng
        self.trouble = rng.choice([0.03, 0.15])
        self.is_kueue, self.has_devices = rng.random() < 0.35, rng.random() < 0.25
        self.kind = rng.choice(["pod", "pod", "gang", "job"])
        self.conf, self.queues, self.kueue = {}, {}, []
        (self.draw_cohort if self.is_kueue else self.draw_tree)()
        self.nodes, self.slices, self.others, self.free = [], [], [], {}
        for number in range(rng.randint(1, 4)):
            self.draw_node(f"n{number}")
        self.draw_running()
        self.draw_waiting()
        self.subject = self.draw_subject()
        if rng.random() < 0.3:
            self.others.append(budget("db", 99))

    def rarely(self):
        return self.rng.random() < self.trouble

    def draw_tree(self):
        rng = self.rng

        def leaf(name):
            most = rng.choice([None, rng.randint(2, 6)])
            limits = [{who: [whom], "max": cpu_limit(rng.randint(2, most or 4))}
                      for who, whom in (("users", "ann"), ("groups", "dev")) if rng.random() < 0.2]
            return {"name": name, "max": cpu_limit(most), "limits": limits or None,
                    "guaranteed": cpu_limit(rng.choice([None, 2])), "strict": rng.random() < 0.15,
                    "max_applications": rng.choice([None] * 7 + [1]),
                    "preemption": {"delay": rng.choice(["1s", "2m"]), "priority": rng.choice(
                        ["nowhere", "own_queue", "any_queue"])}}
        self.queues = {"root.p.a": leaf("a"), "root.p.b": leaf("b")}
        self.queues["root.p"] = {"name": "p", "max": cpu_limit(rng.choice([None, None, 6, 8])),
                                 "queues": list(self.queues.values())}
        self.conf = {"queues": [self.queues["root.p"]]}

    def draw_cohort(self):
        rng = self.rng

        def quota():
            nominal = rng.randint(0, 5)
            return nominal, rng.choice([None, 0, 1]), rng.choice([None, None, nominal // 2])
        self.kueue = [flavor("spot", **given(nodeTaints=[{"key": "cheap", "effect": "NoSchedule"}]
                                             if self.rarely() else None)), flavor("fast")]
        for name in "ab":
            groups = [group(spot=quota(), fast=quota())]
            if self.has_devices:
                self.kueue.append(kueue("ResourceFlavor", f"any-{name}"))
                groups.append(group(GPU, **{f"any-{name}": rng.randint(1, 6)}))
            self.kueue += cluster_queue(
                name, *groups, cohortName="all",
                queueingStrategy="StrictFIFO" if rng.random() < 0.15 else None,
                preemption=preempts(rng.choice([None, "LowerPriority"]), rng.choice([None, "Any"])))

    def draw_node(self, name):
        rng = self.rng
        cpu = rng.choice([3, 4, 6])
        labels = {key: rng.choice(values) for key, values in (
            ("selected", ["yes", "no"]), ("liked", ["yes", "no"]), ("rack", ["r0", "r1"]),
            ("flavor", ["spot", "fast"]))}
        taints = [{"key": "busy", "effect": "NoSchedule"}] * self.rarely()
        self.nodes.append(node(name, cpu, labels, {"unschedulable": self.rarely(),
                                                   "taints": taints + [NOT_READY] * self.rarely()}))
        self.free[name] = cpu
        if self.has_devices:
            self.slices.append(resource_slice(name, [
                device(f"gpu-{i}", model=rng.choice(["small", "large"]))
                for i in range(rng.choice([1, 2, 3]))]))

    def in_queue(self, name, labels=None):
        return {**(via(name) if self.is_kueue else {"monoq.dev/queue": f"root.p.{name}"}),
                **(labels or {})}

    def common(self, queue, labels, user="ann", ports=False, annotations=None):
        """Work either has a time limit, or will end some day, or never ends."""
        rng = self.rng
        limit = rng.choice([None, None, "1h", "2h"])
        return dict(
            labels=self.in_queue(queue, labels), user=user, groups=["dev"],
            annotations={**given(**{"monoq.dev/time-limit": limit}), **(annotations or {})},
            restartPolicy=rng.choice(["Never", "Never", "Never", "Always"]),
            priorityClassName=f"p{rng.randint(0, 2)}", terminationGracePeriodSeconds=0,
            container={"ports": [{"containerPort": 80, "hostPort": 80}] * ports})

    def draw_running(self):
        rng = self.rng
        for name, free in self.free.items():
            free -= rng.choice([0, 0, 1, 2, 3])
            while free > 0:
                cpu = rng.randint(1, min(free, 3))
                free -= cpu
                labels = {"app": rng.choice(["web", "db"]), "tier": "x"}
                self.others.append(pod(f"running-{len(self.others)}", cpu, nodeName=name,
                                       **self.common(rng.choice("ab"), labels,
                                                     rng.choice(["ann", "bob"]), self.rarely())))

    def draw_waiting(self):
        rng = self.rng
        for number in range(rng.choice([0, 1, 2, 4])):
            queue, cpu, at = rng.choice("aab"), rng.randint(1, 4), rng.choice([5, 10, 380])
            fields = self.common(queue, {}, rng.choice(["ann", "bob"]))
            if self.has_devices and rng.random() < 0.6:
                fields.update(from_template("one"))
            if rng.random() < 0.75:
                self.others.append(pod(f"ahead-{number}", cpu, at=at, **fields))
            else:
                self.others.append(job_set(
                    f"ahead-{number}", template(0, terminationGracePeriodSeconds=0),
                    template(cpu, **fields), 2, at=at,
                    labels=self.in_queue(queue), annotations=template(**fields)["metadata"][
                        "annotations"]))

    def subject_fields(self):
        wants_rack = self.kind != "pod" and not self.is_kueue and self.rng.random() < 0.4
        fields = self.common("a", {"tier": "x"}, ports=self.rarely(), annotations={
            K + "podset-required-topology": "rack"} if wants_rack else None)
        affinity = given(
            nodeAffinity={REQUIRED: {"nodeSelectorTerms": [among("liked", "yes")]}}
            if self.rarely() else None,
            podAffinity={REQUIRED: [BESIDE_WEB]} if self.rarely() else None,
            podAntiAffinity={REQUIRED: [BESIDE_WEB]} if self.rarely() else None)
        return {**fields, **(from_template("own") if self.has_devices else {}), **given(
            affinity=affinity, nodeSelector={"selected": "yes"} if self.rarely() else None,
            topologySpreadConstraints=[SPREAD] if self.rarely() else None,
            preemptionPolicy="Never" if self.rarely() else None)}

    def draw_subject(self):
        rng = self.rng
        fields, cpu, at = self.subject_fields(), rng.randint(1, 4), rng.choice([20, 390])
        made = []
        if self.has_devices:
            spec = request(rng.randint(1, 3), *[f"{ATTRIBUTES}.model == 'large'"] * self.rarely())
            if rng.random() < 0.3:
                spec["devices"]["constraints"] = [{"matchAttribute": f"{GPU}/model"}]
            made.append(claim_template("own", spec))
        if self.kind == "pod":
            return made + [pod("subject", cpu, at=at, **fields)]
        size = rng.randint(2, 3)
        if self.kind == "gang":
            return made + [
                application("subject", spec={"taskGroups": [{"name": "all", "minMember": size}]}),
                *(pod("subject" + "-twin" * i, cpu, at=at, app="subject", **fields)
                  for i in range(size - self.rarely()))]
        worker = template(cpu, **fields)
        leader = template(rng.randint(0, 1), priorityClassName=fields["priorityClassName"],
                          terminationGracePeriodSeconds=0)
        own = {key: value for key, value in worker["metadata"]["annotations"].items()
               if not key.startswith(K)}
        return made + [job_set("subject", leader, worker, size, at=at, labels=self.in_queue("a"),
                               annotations=own)]

    @property
    def explained(self):
        return "job/subject" if self.kind == "job" else "pod/subject"

    def configuration(self, **more):
        return config_map(libconfig(self.conf)[1:-1], **more)

    def objects(self):
        devices = [device_class(), claim_template("one")] if self.has_devices else []
        # Without this, a simulation in which nothing more happens would end before it is asked.
        clock = namespace("clock", at=ASKED_S)
        return [self.configuration(), clock, self.kueue, self.nodes, devices, self.slices,
                [priority_class(f"p{value}", value) for value in range(TOP_PRIORITY + 1)],
                self.others, self.subject]


class Scene(World):
    """A cluster that is given, for what the seeds seldom draw."""

    def __init__(self, nodes, others, subject, conf=None, kueue=(), slices=()):
        self.nodes, self.others, self.subject = nodes, others, subject
        self.conf, self.kueue, self.slices = conf or {}, list(kueue), list(slices)
        self.has_devices = bool(slices)
        self.kind = "job" if subject[-1]["kind"] == "JobSet" else "pod"
