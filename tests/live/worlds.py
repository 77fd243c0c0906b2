"""Seeded clusters and pods that use every filter."""
import random

from manifests import (HOST, REQUIRED, ZONE, claim, given, namespace, node, pod, resource,
                       storage_class, volume)

NAMESPACES = ("red", "blue")
TAINTS = [("a", "1", "NoSchedule"), ("a", "2", "NoExecute"), ("b", "", "PreferNoSchedule")]


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.prefix = f"w{seed}"
        self.hosts = [f"{self.prefix}-n{i}" for i in range(7)]
        self.namespaces = [f"{self.prefix}-{name}" for name in NAMESPACES]
        self.claims = {name: [] for name in self.namespaces}

    def pick(self, *choices):
        return self.random.choice(choices)

    def maybe(self, chance, make):
        return make() if self.random.random() < chance else None

    def some(self, make, most=2):
        return [make() for _ in range(self.random.randint(1, most))]

    def node(self, name):
        labels = given(**{ZONE: self.pick("a", "a", "b", "c", None),
                          "size": self.pick("1", "5", "x", None)})
        taints = [dict(zip(("key", "value", "effect"), taint)) for taint in TAINTS
                  if self.random.random() < 0.12]
        return node(name, self.pick(2, 4, "4500m"), labels,
                    {"taints": taints, "unschedulable": self.random.random() < 0.1},
                    {"pods": self.pick("3", "110", "110"), "example.com/gpu": self.pick("0", "2")})

    def expression(self, key, values, *more):
        operator = self.pick("In", "NotIn", "Exists", "DoesNotExist", *more)
        return {"key": key, "operator": operator,
                **({} if "Exist" in operator else {"values": [self.pick(*values)]})}

    def selector(self, key, values):
        return self.pick({"matchLabels": {key: self.pick(*values)}}, {}, *[
            {"matchExpressions": [self.expression(key, values)]}] * 2)

    def pod_term(self):
        label_keys = self.pick("matchLabelKeys", "mismatchLabelKeys")
        return given(
            topologyKey=self.pick(HOST, ZONE), labelSelector=self.selector("app", "xyz"),
            namespaces=self.maybe(0.2, lambda: [self.pick(*self.namespaces)]),
            namespaceSelector=self.maybe(0.3, lambda: self.selector("colour", NAMESPACES)),
            **{label_keys: self.maybe(0.2, lambda: ["version"])})

    def node_term(self):
        by_name = {"key": "metadata.name", "operator": self.pick("In", "NotIn"),
                   "values": [self.pick(*self.hosts)]}
        return self.pick({"matchFields": [by_name]}, *[{"matchExpressions": self.some(
            lambda: self.pick(self.expression("size", "135", "Gt", "Lt"),
                              self.expression(ZONE, "abc")))}] * 3)

    def toleration(self):
        key, value, effect = self.pick(*TAINTS, ("node.kubernetes.io/unschedulable", "", ""))
        return self.pick({"operator": "Exists"}, {"key": key, "operator": "Exists"},
                         {"key": key, "value": value, "effect": effect})

    def spread(self, key):
        policies = {name: self.pick("Honor", "Ignore", None)
                    for name in ("nodeAffinityPolicy", "nodeTaintsPolicy")}
        return given(topologyKey=key, maxSkew=self.pick(1, 1, 2), whenUnsatisfiable="DoNotSchedule",
                     labelSelector=self.selector("app", "xyz"), **policies,
                     minDomains=self.maybe(0.2, lambda: self.pick(2, 4)),
                     matchLabelKeys=self.maybe(0.2, lambda: ["version"]))

    def container(self, name="main", **more):
        amounts = given(cpu=self.pick("0", "250m", "0.5", "1"),
                        **{"example.com/gpu": self.maybe(0.1, lambda: "1")})
        port = self.maybe(0.2, lambda: [given(
            containerPort=80, hostPort=80, protocol=self.pick("TCP", "UDP"),
            hostIP=self.pick(None, "127.0.0.1", "127.0.0.2"))])
        return given(name=name, image="pause", resources={"limits": amounts}, ports=port, **more)

    def pod(self, name, host=None):
        ns, rarely = self.pick(*self.namespaces), 0.15 if host else 0.25
        affinity = given(
            nodeAffinity=self.maybe(0.3, lambda: {
                REQUIRED: {"nodeSelectorTerms": self.some(self.node_term)}}),
            podAffinity=self.maybe(rarely, lambda: {REQUIRED: self.some(self.pod_term)}),
            podAntiAffinity=self.maybe(rarely, lambda: {REQUIRED: self.some(self.pod_term)}))
        claims = self.maybe(0.3, lambda: self.random.sample(self.claims[ns], self.pick(1, 1, 2)))
        return pod(name, ns=ns, container=self.container(), affinity=affinity, claims=claims or (),
                   labels={"app": self.pick(*"xyz"), "version": self.pick("1", "2")}, **given(
            nodeName=host, nodeSelector=self.maybe(0.1, lambda: {ZONE: self.pick(*"ab")}),
            tolerations=self.maybe(0.5, lambda: self.some(self.toleration)),
            resources=self.maybe(0.1, lambda: {"limits": {"cpu": "3"}}),
            initContainers=self.maybe(0.25, lambda: [
                self.container(f"init-{i}", restartPolicy=self.pick("Always", None))
                for i in (1, 2)]),
            topologySpreadConstraints=self.maybe(0.35, lambda: [
                self.spread(key) for key in self.random.sample([HOST, ZONE], self.pick(1, 2))])))

    def storage(self):
        local, dynamic = f"{self.prefix}-local", f"{self.prefix}-dynamic"
        yield storage_class(local, "kubernetes.io/no-provisioner")
        yield storage_class(dynamic, allowedTopologies=[
            {"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}])
        for i in range(6):
            yield volume(f"{self.prefix}-free{i}", local, self.pick(*self.hosts),
                         self.pick("1Gi", "5Gi"))
        for host in self.hosts:
            yield resource("storage.k8s.io/v1", "CSINode", host, spec={"drivers": [
                {"name": "disks.example", "nodeID": host,
                 "allocatable": {"count": self.pick(1, 3)}}]})
        for ns in self.namespaces:
            for i in range(4):
                name = f"{ns}-v{i}"
                yield volume(name, "", self.maybe(0.3, lambda: self.pick(*self.hosts)),
                             labels=self.maybe(0.4, lambda: {ZONE: self.pick("a", "b__c")}),
                             spec={"claimRef": {"namespace": ns, "name": name}})
                yield claim(name, "", mode=self.pick("ReadWriteOnce", "ReadWriteOncePod"),
                            volume=name, ns=ns)
                yield claim(f"late{i}", self.pick(local, dynamic), self.pick("1Gi", "2Gi"), ns=ns)
                self.claims[ns] += [name, f"late{i}"]

    def objects(self):
        for name, colour in zip(self.namespaces, NAMESPACES):
            yield namespace(name, labels={"colour": colour})
        yield from map(self.node, self.hosts)
        yield from self.storage()
        for i in range(12):
            yield self.pod(f"running-{i}", self.pick(*self.hosts))

    def probes(self, count):
        return [self.pod(f"probe-{i}") for i in range(count)]
