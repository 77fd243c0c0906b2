"""The search for devices: where it finds some, what it says if not, and what quota lets it take."""
import itertools
import json
import random
from collections import Counter

from device_manifests import (API, ATTRIBUTES, DRIVER, GPU, allocated_claim, claim_template, device,
                              device_class, devices, from_template, gpu_node, request,
                              resource_slice, selectors, sharing)
from harness import Case, seeds
from kueue_manifests import cluster_queue, group, kueue, via
from manifests import config_map, job, node, pod, priority_class, resource, restart

RUNS, WAITS = "root.default", "Unschedulable"
MODEL = f"{DRIVER}/model"
TAINT = {"taints": [{"key": "hot", "effect": "NoSchedule"}]}


def wants(count=1, model=None, of=GPU, memory=None, **fields):
    """A count of 0 asks for all."""
    return {"deviceClassName": of, **({"count": count} if count else {"allocationMode": "All"}),
            "selectors": selectors(*[f"{ATTRIBUTES}.model == '{model}'"] * bool(model)),
            **({"capacity": {"requests": {"memory": f"{memory}Gi"}}} if memory else {}), **fields}


def claim_of(*requests, **more):
    """A list stands for alternatives."""
    return {"devices": {**more, "requests": [
        {"name": f"r{i}", **({"exactly": each} if isinstance(each, dict) else {
            "firstAvailable": [{"name": f"a{j}", **one} for j, one in enumerate(each)]})}
        for i, each in enumerate(requests)]}}


def draws(amount):
    return {"consumesCounters": [{"counterSet": "gpu", "counters": {"parts": {"value": amount}}}]}


def partitioned(name, listed, parts):
    made = resource_slice(name, listed)
    made["spec"]["sharedCounters"] = [{"name": "gpu", "counters": {"parts": {"value": parts}}}]
    return [node(name), made]


def claiming(name, spec, **more):
    return [claim_template(name, spec), pod(name, **from_template(name), **more)]


class Exhaustive(Case):
    """Compares the search, with its short cuts, with one that tries every assignment."""
    PARTS = 4

    @staticmethod
    def draw_device(rng):
        return {"model": rng.choice("ab"), "root": rng.choice([None, 0, 0, 1, 1, 2]),
                "parts": rng.choice([0, 0, 0, 1, 2, 3]), "is_shared": rng.random() < .15,
                "is_tainted": rng.random() < .1, "is_held": rng.random() < .15}

    @staticmethod
    def draw_claim(rng):
        def one():
            return {"count": rng.choice([1, 1, 1, 2, 3]), "model": rng.choice([None, "a", "b"]),
                    "memory": rng.choice([None, None, 6, 10]), "tolerates": rng.random() < .3}
        requests = [[one() for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.randint(1, 3))]
        rule = rng.choice([None, "matchAttribute", "distinctAttribute"])
        return requests, rule, rng.sample(range(len(requests)), rng.randint(1, len(requests)))

    def holds(self, listed, picks, rule, ruled):
        """`picks` has a request's index, its alternative and a device's index, for each device."""
        used = Counter()
        for _, want, index in picks:
            each = listed[index]
            if (each["is_held"] or want["model"] not in (None, each["model"])
                    or each["is_tainted"] and not want["tolerates"]):
                return False
            used[index] += (want["memory"] or 16) if each["is_shared"] else 16
        parts = sum(each["parts"] for i, each in enumerate(listed) if used[i] or each["is_held"])
        roots = [listed[index]["root"] for at, _, index in picks if rule and at in ruled]
        return (max(used.values()) <= 16 and None not in roots
                and (parts <= self.PARTS or not any(listed[i]["parts"] for i in +used))
                and (not rule or len(set(roots)) == (1 if rule[0] == "m" else len(roots))))

    def fits(self, listed, requests, rule, ruled):
        ways = [[[(at, want, index) for index in chosen] for want in alternatives
                 for chosen in itertools.combinations(range(len(listed)), want["count"])]
                for at, alternatives in enumerate(requests)]
        ways = [[way for way in each if self.holds(listed, way, None, ())] for each in ways]
        return any(self.holds(listed, sum(way, []), rule, ruled)
                   for way in itertools.product(*ways))

    def node_objects(self, name, listed):
        made = []
        for i, each in enumerate(listed):
            made.append(device(f"d{i}", each["model"], allowMultipleAllocations=each["is_shared"],
                               **(draws(each["parts"]) if each["parts"] else {}),
                               **(TAINT if each["is_tainted"] else {})))
            if each["root"] is not None:
                made[-1]["attributes"]["root"] = {"int": each["root"]}
        held = [f"d{i}" for i, each in enumerate(listed) if each["is_held"]]
        return [partitioned(name, made, self.PARTS),
                [allocated_claim(name, name, *held)] if held else []]

    @staticmethod
    def pod_objects(name, requests, rule, ruled):
        def one(want):
            return wants(want["count"], want["model"], memory=want["memory"],
                         tolerations=[{"operator": "Exists"}] * want["tolerates"])
        constraints = [{rule: f"{DRIVER}/root", "requests": [f"r{at}" for at in ruled]}]
        return claiming(name, claim_of(
            *(one(each[0]) if len(each) == 1 else [*map(one, each)] for each in requests),
            constraints=constraints if rule else []))

    def test_a_node_fits_exactly_if_some_assignment_does(self):
        answers = Counter()
        for seed in seeds(2):
            rng = random.Random(seed)
            nodes = {f"n{i}": [self.draw_device(rng) for _ in range(rng.randint(2, 6))]
                     for i in range(40)}
            claims = {f"p{i}": self.draw_claim(rng) for i in range(40)}
            cluster = self.write("cluster.yaml", device_class(),
                                 [self.node_objects(*each) for each in nodes.items()])
            new = self.write("new.yaml", [self.pod_objects(name, *each)
                                          for name, each in claims.items()])
            tried = json.loads(self.monoq("try", new, "-f", cluster, "-o", "json").stdout)["pods"]
            self.assertEqual(len(tried), len(claims))
            for got in tried:
                wanted = [name for name in nodes if self.fits(nodes[name], *claims[got["name"]])]
                self.assertEqual(set(got["feasible_nodes"]), set(wanted), (seed, got["name"]))
                answers.update(fits=len(wanted), fails=len(nodes) - len(wanted))
        self.assertGreater(min(answers.values()), sum(answers.values()) / 10)


class Search(Case):
    def test_the_message_names_the_request_and_the_cause(self):
        incomplete = resource_slice("half", devices(1))
        incomplete["spec"]["pool"]["resourceSliceCount"] = 2
        cluster = [
            device_class(), gpu_node("plain", 2), gpu_node("hot", 1, **TAINT), node("half"),
            incomplete, gpu_node("busy", 1), allocated_claim("busy", "busy", "gpu-0"),
            gpu_node("many", 40), partitioned("mig", devices(2, **draws(2)), 3)]
        distinct = {"constraints": [{"distinctAttribute": MODEL}]}
        rows = {
            "none": ("plain", claim_of(wants(), wants(1, "large")), "no device that matches "
                     "request r1 of claim gpu"),
            "few": ("plain", claim_of(wants(3)), "too few devices that match request r0"),
            "rivals": ("plain", claim_of(wants(2), wants()), "too few free devices for request r1"),
            "small": ("plain", claim_of(wants(memory=20)), "allow the capacity of request r0"),
            "alike": ("plain", claim_of(wants(2), **distinct), "the constraints on request r0"),
            "all-alike": ("plain", claim_of(wants(0), **distinct), "break a constraint on request"),
            "tainted": ("hot", claim_of(wants()), "too few untainted devices for request r0"),
            "taken": ("busy", claim_of(wants()), "too few free devices for request r0"),
            "overlap": ("mig", claim_of(wants(2)), "overlapping partitions in use for request r0"),
            "large": ("many", claim_of(wants(20), wants(13)), "32 devices with request r1"),
            "pool": ("half", claim_of(wants()), f"incomplete or invalid pool {DRIVER}/half")}
        report = self.simulate(cluster, [
            claiming(name, spec, nodeSelector={"kubernetes.io/hostname": on})
            for name, (on, spec, _) in rows.items()])
        for name, (_, _, words) in rows.items():
            self.assertFates(report, **{name: WAITS})
            self.assertIn(words, report.message(name))

    def test_like_devices_are_tried_once_and_a_hopeless_search_ends(self):
        # Without the short cut, the first alternative would be tried in 15! orders.
        singles = [wants(1, "small")] * 15
        listed = devices(15) + [device("spare", "large")]
        report = self.simulate(
            device_class(), node("n"), resource_slice("n", listed),
            claiming("p", claim_of(*singles, [wants(1, "small"), wants(1, "large")])))
        self.assertFates(report, p=RUNS)
        report = self.simulate(device_class(), partitioned("n", devices(30, **draws(1)), 14),
                               claiming("p", claim_of(wants(15))))
        self.assertIn("too many combinations of devices to search for request r0",
                      report.message("p"))

    def test_a_node_with_an_earlier_alternative_is_preferred(self):
        either = claim_of([wants(1, "large"), wants(1, "small")])
        report = self.simulate(
            device_class(), gpu_node("a", 1), gpu_node("b", 2, model="large"), gpu_node("c", 1),
            claim_template("t", either),
            [pod(f"p{i}", at=i, **from_template("t")) for i in (1, 2, 3)])
        self.assertEqual([report.nodes(f"p{i}") for i in (1, 2, 3)],
                         [{"b": 1}, {"b": 1}, {"a": 1}])

    def test_more_selectors_than_one_pass_evaluates_all_get_their_turn(self):
        costly = f"{list(range(60))}.all(i, {ATTRIBUTES}.model.size() != 100 + i + %d)"
        report = self.simulate(device_class(), gpu_node("n", 120, cpu=200),
                               [claiming(f"p{i}", request(1, costly % i)) for i in range(110)])
        self.assertEqual({(p["state"], p["bound_s"]) for p in report.json["pods"]},
                         {("Running", 0)})
        self.assertEqual(report.events("FailedScheduling"), [])

    def test_a_taint_rule_bars_devices_for_as_long_as_it_exists(self):
        rule = resource(API, "DeviceTaintRule", "drain", at=5, delete_at=50, spec={
            "deviceSelector": {"pool": "n"}, "taint": TAINT["taints"][0]})
        report = self.simulate(device_class(), gpu_node("n", 1), rule, claiming("p", 1, at=10))
        self.assertEqual(report.starts("p"), [50])

    def test_a_device_in_use_that_leaves_its_slice_does_not_hide_a_free_one(self):
        report = self.simulate(
            device_class(), gpu_node("n", 1), claiming("old", 1), claiming("new", 1, at=5),
            resource_slice("n", [device("other")], generation=2, at=20))
        self.assertEqual(report.starts("new"), [20])

    def test_an_allocation_that_pins_a_pod_where_it_cannot_go_is_cleared(self):
        report = self.simulate(
            device_class(), gpu_node("full", 1, cpu=1), gpu_node("free", 1),
            allocated_claim("c", "full", "gpu-0"), pod("p", 2, **sharing("c")),
            claiming("other", 1, nodeSelector={"kubernetes.io/hostname": "full"}))
        self.assertEqual([report.nodes("p"), report.starts("p"), report.starts("other")],
                         [{"free": 1}, [5], [5]])


class Charges(Case):
    CLASSES = [device_class("large", f"{ATTRIBUTES}.model == 'large'"),
               device_class("small", f"{ATTRIBUTES}.model == 'small'"), priority_class("high", 9)]
    EITHER = claim_template("either", claim_of([wants(of="large"), wants(of="small")]))

    @staticmethod
    def limit(most):
        return f'queues = ({{ name = "default"; max = "{most}"; }});'

    def test_an_alternative_that_quota_refuses_is_passed_over(self):
        work = [self.CLASSES, self.EITHER, gpu_node("l", 4, model="large"), gpu_node("s", 4),
                job("j", 4, **from_template("either"))]
        for more in [], restart(5):
            report = self.simulate(work, more, conf=self.limit("large=1, small=2"))
            self.assertFates(report, j={RUNS: 3, "OverQuota": 1})
            self.assertEqual(report.nodes("j"), {"l": 1, "s": 2})

    def test_nobody_is_evicted_for_the_quota_of_an_alternative_that_is_not_taken(self):
        report = self.simulate(
            self.CLASSES, self.EITHER, gpu_node("l", 2, model="large"), gpu_node("s", 2),
            [claiming(name, claim_of(wants(of=name))) for name in ("large", "small")],
            pod("p", at=10, priorityClassName="high", **from_template("either")),
            conf=self.limit("large=1, small=1"))
        self.assertFates(report, large="Evicted", small=RUNS, p=RUNS)

    def test_a_job_takes_the_alternative_that_its_cluster_queue_covers(self):
        covers = {"coveredResources": ["cpu", "small"], "flavors": [{"name": "any", "resources": [
            {"name": name, "nominalQuota": 2} for name in ("cpu", "small")]}]}
        report = self.simulate(
            self.CLASSES, self.EITHER, gpu_node("l", 4, model="large"), gpu_node("s", 4),
            kueue("ResourceFlavor", "any"),
            resource("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q",
                     spec={"namespaceSelector": {}, "resourceGroups": [covers]}),
            resource("kueue.x-k8s.io/v1beta2", "LocalQueue", "q", spec={"clusterQueue": "q"}),
            job("j", 2, own_labels=via("q"), **from_template("either")))
        self.assertEqual(report.nodes("j"), {"s": 2})

    def test_all_goes_to_a_node_with_no_more_devices_than_quota_allows(self):
        report = self.simulate(device_class(), gpu_node("a", 8), gpu_node("b", 2),
                               claim_template("t", claim_of(wants(0))),
                               job("j", 2, **from_template("t")), conf=self.limit(f"{GPU}=9"))
        self.assertEqual((report.nodes("j"), len(report.pods("j", "Pending"))), ({"b": 1}, 1))

    def test_a_share_is_charged_its_part_of_the_device(self):
        work = [device_class(), gpu_node("n", 4, allowMultipleAllocations=True),
                claim_template("t", claim_of(wants(memory=4))), job("j", 5, **from_template("t"))]
        for more in [], restart(5):
            self.assertFates(self.simulate(work, more, conf=self.limit(f"{GPU}=1")),
                             j={RUNS: 4, "OverQuota": 1})

    def test_classes_may_share_one_quota(self):
        classes = [device_class(name, annotations={"monoq.dev/quota-resource": "gpus"})
                   for name in "ab"]
        report = self.simulate(
            classes, gpu_node("n", 4), claiming("a", claim_of(wants(of="a"))),
            claiming("b", claim_of(wants(of="b")), at=1),
            pod("c", at=2, container={"resources": {"limits": {
                "deviceclass.resource.kubernetes.io/b": "1"}}}), conf=self.limit("gpus=1"))
        self.assertFates(report, a=RUNS, b="OverQuota", c="OverQuota")

    def test_a_class_that_no_queue_limits_is_no_way_round_the_quota_of_its_devices(self):
        large = f"device.attributes['{DRIVER}'].model == 'large'"
        work = [device_class(), device_class("same"), device_class("large", large),
                gpu_node("l", 4, model="large"), gpu_node("s", 4),
                claiming("first", claim_of(wants(of="large"))),
                claiming("second", claim_of(wants(of="same")), at=1),
                claiming("third", claim_of(wants(of="large")), at=20)]
        for more in [], restart(5):
            report = self.simulate(work, more, conf=self.limit(f"{GPU}=1"))
            self.assertFates(report, first=RUNS, second="OverQuota", third="OverQuota")
        report = self.simulate(work, conf=self.limit(f"{GPU}=1, large=1"))
        self.assertFates(report, first=RUNS, second="OverQuota", third="OverQuota")
        report = self.simulate(work, config_map(self.limit(f"{GPU}=2"), at=10))
        self.assertFates(report, first=RUNS, second=RUNS, third="OverQuota")

    def test_a_limit_on_one_model_holds_for_those_who_ask_for_any(self):
        large = f"device.attributes['{DRIVER}'].model == 'large'"
        cluster = [device_class(spec={"extendedResourceName": "x.io/gpu"}),
                   device_class("large", large), gpu_node("l", 4, model="large"), gpu_node("s", 1)]
        conf, extended = self.limit("large=2"), {"resources": {"limits": {"x.io/gpu": "1"}}}
        for form, make in (
                ("claim", lambda name, at: claiming(name, claim_of(wants()), at=at)),
                ("extended", lambda name, at: pod(name, at=at, container=extended))):
            for times, more in ((0, 0, 0, 0), []), ((0, 1, 2, 20), restart(10)):
                with self.subTest(form, times=times):
                    work = [make(name, at) for name, at in zip("abcd", times)]
                    report = self.simulate(cluster, work, more, conf=conf)
                    self.assertFates(report, a=RUNS, b=RUNS, c=RUNS, d=WAITS)
                    self.assertIn("no room for large 1 under its max of 2", report.message("d"))
                    self.assertEqual([report.nodes(name) for name in "abc"],
                                     [{"s": 1}, {"l": 1}, {"l": 1}])

    def test_a_request_that_spans_two_limited_classes_is_charged_for_what_it_got(self):
        models = ["large", "small", "large", "small"]
        cluster = [device_class(), node("n"),
                   resource_slice("n", [device(f"gpu-{at}", model=model)
                                        for at, model in enumerate(models)]),
                   [device_class(model, f"device.attributes['{DRIVER}'].model == '{model}'")
                    for model in ("large", "small")]]
        three, one = claiming("three", claim_of(wants(3))), claiming("one", claim_of(wants()), at=9)
        report = self.simulate(cluster, three, one, conf=self.limit("large=3, small=3"))
        self.assertFates(report, three=RUNS, one=RUNS)
        report = self.simulate(cluster, three, one, conf=self.limit("large=0, small=3"))
        self.assertFates(report, three="OverQuota", one=RUNS)

    def test_a_cluster_queue_need_not_cover_a_class_that_only_others_limit(self):
        work = [device_class(), device_class("same"), gpu_node("n", 2),
                [kueue("ResourceFlavor", name) for name in ("any", "gpu")],
                cluster_queue("team", group(any=8), group(GPU, gpu=1)),
                claiming("first", claim_of(wants()), labels=via("team"))]
        self.assertEqual(self.simulate(work, conf=self.limit("same=1")).nodes("first"), {"n": 1})

    def test_kueues_mapping_names_the_quota_of_a_class(self):
        settings = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
                    "resources": {"deviceClassMappings": [
                        {"name": "example.com/gpus", "deviceClassNames": [GPU]}]}}
        report = self.simulate(settings, device_class(), gpu_node("n", 4), claim_template("t"),
                               job("j", 2, **from_template("t")),
                               conf=self.limit("example.com/gpus=1"))
        self.assertFates(report, j={RUNS: 1, "OverQuota": 1})

    def test_a_cluster_queue_charges_mapped_classes_together_also_from_kueues_config_map(self):
        settings = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
                    "resources": {"deviceClassMappings": [
                        {"name": "example.com/gpus", "deviceClassNames": ["a", "b"]}]}}
        stored = resource("v1", "ConfigMap", "kueue-manager-config", "kueue-system",
                          data={"controller_manager_config.yaml": json.dumps(settings)})
        work = [gpu_node("n", 8), [kueue("ResourceFlavor", name) for name in ("any", "gpu")],
                cluster_queue("q", group(any=8), group("example.com/gpus", gpu=3)),
                [[device_class(name), claim_template(name, claim_of(wants(of=name))),
                  job(name, 2, own_labels=via("q"), at=at, run_for=100, **from_template(name))]
                 for at, name in enumerate("ab")]]
        for source in settings, stored:
            report = self.simulate(work, source)
            self.assertEqual((report.starts("a"), report.starts("b")), ([0, 0], [100, 100]))
        self.assertEqual(self.simulate(work).starts("a"), [])

    def test_a_gang_needs_quota_for_its_shared_claim_once(self):
        report = self.simulate(
            device_class(), gpu_node("n", 4), resource(API, "ResourceClaim", "c", spec=request(2)),
            job("j", 3, own_labels={"monoq.dev/gang": "true"}, **sharing("c")),
            conf=self.limit(f"{GPU}=2"))
        self.assertEqual(report.starts("j"), [0] * 3)
