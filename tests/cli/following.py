"""Follows one piece of advice from its JSON, as a user would: with further manifests.

There is one method for each kind of change, and it gets the change's fields.
"""
import copy
import json

from advice_worlds import ASKED_S, NOT_READY, REQUIRED
from kueue_manifests import K
from manifests import HOST, flatten, node, priority_class, times

NOW_S = ASKED_S + 1


def annotate(item, **seconds):
    item["metadata"].setdefault("annotations", {}).update(times(**seconds))
    return item


def name_of(item):
    return item["metadata"]["name"]


def set_limit(holder, resource, value):
    if resource == "applications":
        holder["max_applications"] = int(value)
    else:
        holder["max"] = f"{resource}={value}"


class Follower:
    def __init__(self, world, line, prefix):
        """`self.objects` is the world's whole story, with the advice followed at NOW_S.

        The names of added nodes begin with `prefix`.
        """
        self.prefix = prefix
        self.world = world = copy.deepcopy(world)
        self.before = flatten(world.objects())
        self.later, self.updated = [], {}
        self.deadline_s, self.name = NOW_S + 1, "subject"
        self.again = []
        if line["resubmits"]:
            self.resubmit()
        for change in line["changes"]:
            getattr(self, change["kind"])(**{k: v for k, v in change.items() if k != "kind"})
        self.objects = [self.before, world.configuration(at=NOW_S),
                        [annotate(each, at=NOW_S)
                         for each in [*self.updated.values(), *self.later, *self.again]]]

    def find(self, name, kind=None):
        return next(each for each in self.before
                    if name_of(each) == name and kind in (None, each["kind"]))

    def update(self, name, kind):
        return self.updated.setdefault((kind, name), copy.deepcopy(self.find(name, kind)))

    def resubmit(self):
        self.name = "again"
        text = json.dumps(self.world.subject)
        self.again = json.loads(text.replace('"subject', '"again').replace('"own"', '"own-again"'))
        for each in self.world.subject:
            annotate(each, delete_at=NOW_S)

    def own(self, kind):
        return [each for each in self.again if each["kind"] == kind]

    def replicated_jobs(self, pod_set):
        return [each["template"]["spec"] for job in self.own("JobSet")
                for each in job["spec"]["replicatedJobs"] if pod_set in (None, each["name"])]

    def pods(self, pod_set=None):
        return self.own("Pod") + [each["template"] for each in self.replicated_jobs(pod_set)]

    def specs(self, pod_set=None):
        return [each["spec"] for each in self.pods(pod_set)]

    def claim(self):
        return self.own("ResourceClaimTemplate")[0]["spec"]["spec"]["devices"]

    def wait(self, seconds):
        self.deadline_s += seconds

    def end_prefer_wait(self):
        self.deadline_s += 3600

    def add_system_namespace(self, namespace):
        self.world.conf["system_namespaces"] = [namespace]

    def end_work(self, work, count):
        assert len(work) == count
        for each in work:
            if each["name"].startswith("web-"):
                self.update("web", "Deployment")["spec"]["replicas"] -= 1
            else:
                annotate(self.find(each["name"]), delete_at=NOW_S)

    delete_waiting = end_work

    def wait_for_turn(self):
        """All that can end does so in the end, and what starts meanwhile soon does too."""
        self.deadline_s += 3600
        for each in self.world.others:
            limit = each["metadata"].get("annotations", {}).get("monoq.dev/time-limit")
            if each["kind"] == "JobSet" or limit or each["spec"].get("restartPolicy") == "Never":
                annotate(each, delete_at=NOW_S + 10 * name_of(each).startswith("ahead"))

    def raise_max(self, queue, resource, value, user=None, group=None):
        holder = self.world.queues[queue]
        if user or group:
            holder = next(each for each in holder["limits"]
                          if each.get("users" if user else "groups") == [user or group])
        set_limit(holder, resource, value)

    def quota(self, resource, flavor, queue, cluster_queue=None, cohort=None):
        holder = self.update(cohort or cluster_queue, "Cohort" if cohort else "ClusterQueue")
        return next(
            quota for group in holder["spec"]["resourceGroups"]
            for each in group["flavors"] for quota in each["resources"]
            if (each["name"], quota["name"]) == (flavor, resource))

    def raise_nominal_quota(self, value, **where):
        self.quota(**where)["nominalQuota"] = value

    def raise_borrowing_limit(self, value, **where):
        self.quota(**where)["borrowingLimit"] = value

    def add_nodes(self, count, like=None, allocatable=None, labels=None):
        for _ in range(count):
            name = f"{self.prefix}{len(self.later):03}"
            if not like:
                self.later.append(node(name, labels=labels))
                self.later[-1]["status"]["capacity"] = allocatable
                continue
            made = copy.deepcopy(self.find(like, "Node"))
            made["metadata"] = {"name": name, "labels": {**made["metadata"]["labels"], HOST: name}}
            made["spec"] = {"taints": [t for t in made["spec"].get("taints", []) if t != NOT_READY]}
            self.later.append(made)
            self.later += json.loads(json.dumps(
                [each for each in self.world.slices if name_of(each) == like]).replace(like, name))

    def uncordon(self, nodes):
        for name in nodes:
            self.update(name, "Node")["spec"]["unschedulable"] = False

    def repair_nodes(self, nodes):
        for name in nodes:
            self.update(name, "Node")["spec"]["taints"].remove(NOT_READY)

    def create_members(self, count):
        members = self.own("Pod") or [each for each in self.world.subject if each["kind"] == "Pod"]
        for number in range(count):
            made = copy.deepcopy(members[0])
            made["metadata"]["name"] += f"-late-{number}"
            (self.again or self.later).append(made)

    def turn_on_make_room(self):
        self.world.conf["rebalance"] = {"make_room": True}
        self.deadline_s += 600

    def loosen_disruption_budgets(self):
        self.update("db", "PodDisruptionBudget")["spec"]["minAvailable"] = 0

    def restart_gang(self):
        """Submitting it again is all."""

    def lower_request(self, resource, value, pod_set=None):
        for spec in self.specs(pod_set):
            spec["containers"][0]["resources"]["requests"][resource] = value

    def lower_pod_count(self, count, pod_set):
        for spec in self.replicated_jobs(pod_set):
            spec.update(parallelism=count, completions=count)
        for each in self.own("Application"):
            each["spec"]["taskGroups"][0]["minMember"] = count

    def lower_device_count(self, request, count, pod_set=None):
        next(each for each in self.claim()["requests"]
             if each["name"] == request)["exactly"]["count"] = count

    def remove_device_constraints(self):
        del self.claim()["constraints"]

    def raise_priority(self, priority):
        self.later.append(priority_class("advised", priority))
        for spec in self.specs():
            spec["priorityClassName"] = "advised"

    def allow_preemption(self):
        for spec in self.specs():
            spec.pop("preemptionPolicy", None)

    def set_time_limit(self, seconds):
        for each in self.pods() + self.own("JobSet"):
            each["metadata"]["annotations"]["monoq.dev/time-limit"] = f"{seconds}s"

    def add_toleration(self, key):
        for spec in self.specs():
            spec.setdefault("tolerations", []).append({"key": key, "operator": "Exists"})

    def remove_node_selector(self, key):
        for spec in self.specs():
            spec.get("nodeSelector", {}).pop(key, None)

    def remove_affinity(self, section):
        for spec in self.specs():
            spec.get("affinity", {}).get(section, {}).pop(REQUIRED, None)

    def remove_node_affinity(self):
        self.remove_affinity("nodeAffinity")

    def remove_pod_affinity(self):
        self.remove_affinity("podAffinity")

    def remove_pod_anti_affinity(self):
        self.remove_affinity("podAntiAffinity")

    def remove_host_ports(self):
        for spec in self.specs():
            spec["containers"][0]["ports"] = []

    def relax_spread(self):
        for spec in self.specs():
            for each in spec.get("topologySpreadConstraints", []):
                each["whenUnsatisfiable"] = "ScheduleAnyway"

    def prefer_topology(self, level):
        for each in self.pods():
            annotations = each["metadata"]["annotations"]
            if annotations.pop(K + "podset-required-topology", None) == level:
                annotations[K + "podset-preferred-topology"] = level
