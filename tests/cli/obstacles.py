"""Small seeded clusters in which a pod or job waits, and a way to remove each thing that stops it.

It is called `subject` and is in the queue root.p.a. Each row of REMOVALS recognises one kind
of obstacle in a line of `monoq explain`, and changes the cluster so that only that one is gone.
"""
import json
import re
from dataclasses import dataclass, field
from types import SimpleNamespace

from job_manifests import job_set
from manifests import (HOST, REQUIRED, among, application, budget, config_map, given, node, pod,
                       priority_class, template)

ARRIVAL_S, TOP_PRIORITY = 60, 9
OWN, PARENT, OTHERS = "root.p.a", "root.p", ("root.p.b", "root.c")
BESIDE_WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
SPREAD = {"maxSkew": 1, "labelSelector": {"matchLabels": {"tier": "x"}}, "topologyKey": HOST}
BESIDE_SUBJECT = {"labelSelector": {"matchLabels": {"role": "subject"}}, "topologyKey": HOST}


class World:
    explained = "pod/subject"

    def __init__(self, rng):
        # In a crowded world little else is wrong, so that preemption decides.
        self.is_crowded = rng.random() < 0.5

        def rarely():
            return rng.random() < (0.03 if self.is_crowded else 0.2)
        self.nodes = {name: SimpleNamespace(
            cpu=rng.choice([3, 4, 6]), tainted=rarely(), cordoned=rarely(),
            labels={key: rng.choice(["yes", "no"]) for key in ("selected", "liked")})
            for name in ("n0", "n1", "n2")[:rng.randint(1, 3)]}
        self.queues = {path: SimpleNamespace(
            max=rng.randint(1, 5) if rarely() or rarely() else None,
            guaranteed=rng.choice([None, None, 2, 4]) if path != PARENT else None,
            user_max=rng.randint(2, 3) if rarely() else None,
            group_max=rng.randint(2, 3) if rarely() else None,
            max_applications=1 if rarely() else None, stopped=rarely() and rng.random() < 0.5,
            fenced=rng.random() < 0.15,
            priority_fenced=rng.random() < 0.2,
            offset=rng.choice([0, 0, 0, 1]),
            exempt=path != PARENT and rng.random() < 0.15,
            reach=rng.choice(["nowhere", "own_queue", "any_queue", "any_queue"]),
            delay=rng.choice(["1s", "2m"])) for path in (OWN, PARENT, *OTHERS)}
        self.running = []
        for name, each in self.nodes.items():
            free = each.cpu - (0 if self.is_crowded else rng.randint(0, each.cpu))
            while free:
                cpu = rng.randint(1, min(free, 3))
                free -= cpu
                self.running.append(SimpleNamespace(
                    node=name, cpu=cpu, queue=rng.choice([OWN, *OTHERS]),
                    priority=rng.randint(0, 2), user=rng.choice(["ann", "bob"]),
                    app=rng.choice(["web", "db"]), has_port=rng.random() < 0.3, repels=rarely()))
        self.subject = SimpleNamespace(
            cpu=rng.randint(1, 3), priority=rng.randint(0, 2), selects=rarely(), likes=rarely(),
            has_port=rarely(), spreads=rarely() or rarely(), seeks=rarely(), avoids=rarely(),
            never_preempts=rng.random() < 0.1)
        self.gang_minimum, self.members = 2 if rarely() else None, 1
        self.has_strict_head, self.has_budget = rarely(), rng.random() < 0.3
        self.until_s = ARRIVAL_S + 10
        self.keep_valid()

    def keep_valid(self):
        """A configuration is refused if a max is below what is promised or allowed under it."""
        for path in sorted(self.queues, reverse=True):
            queue = self.queues[path]
            inside = [q for name, q in self.queues.items() if name.startswith(path)]
            for key in ("user_max", "group_max"):
                if getattr(queue, key):
                    setattr(queue, key, max(getattr(q, key) or 0 for q in inside))
            if queue.max:
                queue.max = max(sum(q.guaranteed or 0 for q in inside),
                                *(most or 0 for q in inside
                                  for most in (q.max, q.user_max, q.group_max)))

    def used(self, **where):
        return sum(p.cpu for p in self.running if where.items() <= vars(p).items())

    def queue_conf(self, path, children=""):
        q = self.queues[path]
        limits = [f'{{ {who}; max = "cpu={most}"; }}' for who, most in (
            ('users = ["ann"]', q.user_max), ('groups = ["dev"]', q.group_max)) if most]
        values = given(
            name=path.rpartition(".")[2], max=q.max and f"cpu={q.max}",
            guaranteed=q.guaranteed and f"cpu={q.guaranteed}", max_applications=q.max_applications,
            stop="hold" if q.stopped else None, strict=path == OWN and self.has_strict_head)
        preemption = dict(priority=q.reach, delay=q.delay, fence=q.fenced, exempt=q.exempt)
        return (f"{{ {settings(values)} limits = ({', '.join(limits)}); {children}"
                f"priority = {{ {settings(dict(fence=q.priority_fenced, offset=q.offset))} }};"
                f"preemption = {{ {settings(preemption)} }}; }}")

    def subject_fields(self):
        s = self.subject
        affinity = given(
            nodeAffinity={REQUIRED: {"nodeSelectorTerms": [among("liked", "yes")]}}
            if s.likes else None,
            podAffinity={REQUIRED: [BESIDE_WEB]} if s.seeks else None,
            podAntiAffinity={REQUIRED: [BESIDE_WEB]} if s.avoids else None)
        return given(
            **common_fields(s, "ann"), queue=OWN, at=ARRIVAL_S,
            labels={"role": "subject", "tier": "x"},
            app="gang" if self.gang_minimum else None, affinity=affinity,
            nodeSelector={"selected": "yes"} if s.selects else None,
            topologySpreadConstraints=[SPREAD] if s.spreads else None,
            preemptionPolicy="Never" if s.never_preempts else None)

    def subject_objects(self):
        return [pod(name, **self.subject_fields()) for name in ("subject", "twin")[:self.members]]

    def objects(self):
        inner = f"queues = ({self.queue_conf(OWN)}, {self.queue_conf('root.p.b')});"
        made = [config_map(f"queues = ({self.queue_conf(PARENT, inner)}, "
                           f"{self.queue_conf('root.c')});")]
        made += [priority_class(f"p{value}", value) for value in range(TOP_PRIORITY + 1)]
        made += [node(name, n.cpu, n.labels, {
            "unschedulable": n.cordoned,
            "taints": [{"key": "busy", "effect": "NoSchedule"}] * n.tainted})
            for name, n in self.nodes.items()]
        made += [pod(f"running-{i}", **common_fields(p, p.user), queue=p.queue, nodeName=p.node,
                     labels={"app": p.app, "tier": "x"},
                     affinity={"podAntiAffinity": {REQUIRED: [BESIDE_SUBJECT] * p.repels}})
                 for i, p in enumerate(self.running)]
        made += self.subject_objects()
        if self.gang_minimum:
            made.append(application("gang", spec={"taskGroups": [
                {"name": "all", "minMember": self.gang_minimum}]}))
        if self.has_budget:
            made.append(budget("db", len(self.running)))
        if self.has_strict_head:
            made.append(pod("head", 99, queue=OWN, at=ARRIVAL_S - 1,
                            priorityClassName=f"p{TOP_PRIORITY}"))
        return made


class JobWorld(World):
    """The subject is a JobSet. Its first pod set asks for nothing, so the second is what waits."""
    explained = "job/subject"

    def __init__(self, rng):
        super().__init__(rng)
        self.gang_minimum, self.members = None, rng.randint(1, 2)

    def subject_objects(self):
        fields = self.subject_fields()
        arrival = fields.pop("at")
        worker = template(**fields)
        return [job_set("subject", template(0), worker, self.members, at=arrival,
                        labels={"monoq.dev/queue": OWN},
                        annotations=worker["metadata"]["annotations"])]


def settings(values):
    return " ".join(f"{key} = {json.dumps(value)};" for key, value in values.items())


def common_fields(each, user):
    ports = [{"containerPort": 80, "hostPort": 80}] * each.has_port
    return dict(cpu=each.cpu, user=user, groups=["dev"], priorityClassName=f"p{each.priority}",
                container={"ports": ports}, terminationGracePeriodSeconds=0)


def change(items, **values):
    for item in items:
        vars(item).update(values)


def raise_limit(key):
    return lambda world, path, cpu: change([world.queues[path]], **{key: int(cpu)})


def label_node(key):
    return lambda world, name: world.nodes[name].labels.update({key: "yes"})


def grow_node(world, name):
    world.nodes[name].cpu = world.used(node=name) + world.subject.cpu


def grow_nodes(world, _):
    for each in world.nodes.values():
        each.cpu += world.subject.cpu


def pods_on(world, name):
    return [p for p in world.running if p.node == name]


def guarantee_own_queue(world):
    world.queues[OWN].guaranteed = world.used(queue=OWN) + world.members * world.subject.cpu


def wait(world, minutes, seconds):
    world.until_s += 60 * int(minutes or 0) + int(seconds or 0) + 1


def outrank(world, priority):
    world.subject.priority = int(priority) + 1


def on_node(words):
    """Matches the first node that a line names."""
    return rf"^\d+ nodes? .*{words}.*: (n\d)"


def protected(words):
    return rf"^It may not preempt \d+ pods? .*{words}"


# The kind of obstacle, the line that names it, and how to remove it. The function is also given the
# groups of the pattern.
REMOVALS = {
    "its queue's max": (r"aise the max of cpu in queue (root\.p\.a) to (\d+)", raise_limit("max")),
    "a parent's max": (r"aise the max of cpu in queue (root\.p) to (\d+)", raise_limit("max")),
    "a user's limit": (r"aise the max of cpu for user ann in queue (\S+) to (\d+)",
                       raise_limit("user_max")),
    "a group's limit": (r"aise the max of cpu for group dev in queue (\S+) to (\d+)",
                        raise_limit("group_max")),
    "max_applications": (r"^Queue (\S+) is at its max of 1 running application",
                         lambda w, path: change([w.queues[path]], max_applications=None)),
    "a stopped queue": (r"[Qq]ueue (\S+) is stopped",
                        lambda w, path: change([w.queues[path]], stopped=False)),
    "a strict queue": (r"default/head holds up the line",
                       lambda w: change([w], has_strict_head=False)),
    "a missing member": (r"reate the gang's 1 missing member", lambda w: change([w], members=2)),
    "a gang's minimum": (r"ower the gang's minimum",
                         lambda w: change([w], gang_minimum=None, members=1)),

    "a cordon": (on_node("cordoned"), lambda w, name: change([w.nodes[name]], cordoned=False)),
    "a taint": (on_node("taint busy"), lambda w, name: change([w.nodes[name]], tainted=False)),
    "a node selector": (on_node("the node selector"), label_node("selected")),
    "node affinity": (on_node("the node affinity"), label_node("liked")),
    "a host port": (on_node("host port 80"),
                    lambda w, name: change(pods_on(w, name), has_port=False)),
    "room": (on_node("lacks? cpu"), grow_node),
    "spread": (on_node("topology spread"), lambda w, _: change([w.subject], spreads=False)),
    "pod affinity": (on_node("the pod affinity"), lambda w, _: change([w.subject], seeks=False)),
    "its anti-affinity": (on_node("the pod anti-affinity"),
                          lambda w, name: change(pods_on(w, name), app="cache")),
    "another's anti-affinity": (on_node("another pod's anti-affinity"),
                                lambda w, name: change(pods_on(w, name), repels=False)),

    "preemptionPolicy": (r"^Its preemptionPolicy is Never",
                         lambda w: change([w.subject], never_preempts=False)),
    "the victims' priority": (protected("of equal or higher priority"),
                              lambda w: change([w.subject], priority=TOP_PRIORITY - 1)),
    "a priority fence": (protected("priority fence"),
                         lambda w: change(w.queues.values(), priority_fenced=False)),
    "a preemption fence": (protected("preemption fence"),
                           lambda w: change(w.queues.values(), fenced=False)),
    "an exempt queue": (protected("exempt"), lambda w: change(w.queues.values(), exempt=False)),
    "the victims' guarantee": (protected("within the guarantee"),
                               lambda w: change(map(w.queues.get, OTHERS), guaranteed=None)),
    "a disruption budget": (protected("disruption budget"),
                            lambda w: change([w], has_budget=False)),
    "its queue's policy": (protected("does not cover"),
                           lambda w: change([w.queues[OWN]], reach="any_queue")),
    "its own guarantee": (r"^It cannot take quota back", guarantee_own_queue),
    "the delay of reclaim": (r"^In (?:(\d+)m)?(?:(\d+)s)? it may preempt", wait),
    "a priority that is advised": (r"^Give it a PriorityClass .* above (\d+)\.", outrank),
}
JOB_REMOVALS = {
    "room for a pod set": (r"^That is room for at most (\d+) of", grow_nodes),
    "a job's size": (r"^There is room for each of its pods", lambda w: change([w], members=1)),
}
GANG_KINDS = {"a missing member", "a gang's minimum"}
ALL_REMOVALS = {**REMOVALS, **JOB_REMOVALS}
# These say that the pod would then start.
PROMISES = {"the delay of reclaim", "a priority that is advised"}


@dataclass(frozen=True)
class Obstacle:
    kind: str
    details: tuple
    line: str = field(compare=False)

    def remove_from(self, world):
        ALL_REMOVALS[self.kind][1](world, *self.details)
        world.keep_valid()


def obstacles_in(lines):
    return [Obstacle(kind, found.groups(), line) for line in lines
            for kind, (pattern, _) in ALL_REMOVALS.items() if (found := re.search(pattern, line))]
