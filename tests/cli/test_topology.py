"""Topology for each pod set, with groups, slices and ranks. See also test_slice_search.py."""
import json

from harness import Case
from job_manifests import leader_worker_set
from kueue_manifests import K, via
from manifests import (HOST, REQUIRED, application, deployment, gang, job, node, pod,
                       priority_class, restart, stateful_set, template)
from topology_manifests import QUEUE, job_set, where, wishes

IN_RACK = wishes(required_topology="rack")
HIGH = priority_class("high", 9)
INDEXED = {"completionMode": "Indexed"}


def nodes(**cpus):
    """A node's name spells its block and its rack."""
    return [node(name, cpu, {"block": name[0], "rack": name[1]}) for name, cpu in cpus.items()]


def slices(size, level="rack", **more):
    return wishes(slice_required_topology=level, slice_size=size, **more)


def pods(count, annotations, cpu=1, jobs=1, **fields):
    return jobs, count, {"cpu": cpu, "annotations": annotations, **fields}


def racks(report, prefix):
    return " ".join(host[:2] for host in where(report, prefix))


def reason(report, name="j"):
    return report.application(name)["message"]


def member(name, annotations, rank=None, **fields):
    """A pod of the Application g."""
    labels = {} if rank is None else {K + "pod-group-pod-index": str(rank)}
    return pod(name, app="g", annotations=annotations, labels=labels, **fields)


def led(leader, worker, workers):
    return leader_worker_set("s", template(annotations=leader), template(annotations=worker),
                             workers, labels=via("q"))


def squatter(host, cpu=1, **fields):
    return pod(f"on-{host}", cpu, nodeName=host, schedulerName="another", **fields)


class PodSets(Case):
    def test_sets_that_ask_for_one_level_need_not_share_a_domain(self):
        report = self.simulate(QUEUE, nodes(xa=2, xb=3),
                               job_set("j", {"a": pods(2, IN_RACK), "b": pods(3, IN_RACK)}))
        self.assertEqual((racks(report, "j-a"), racks(report, "j-b")), ("xa xa", "xb xb xb"))

    def test_the_sets_of_a_job_that_cannot_be_suspended_have_their_own_domains_too(self):
        report = self.simulate(QUEUE, nodes(xa=1, xb=2), led(IN_RACK, IN_RACK, 2))
        self.assertEqual(report.nodes("s"), {"xa": 1, "xb": 2})

    def test_a_set_that_asks_for_nothing_may_go_anywhere(self):
        report = self.simulate(QUEUE, nodes(xa=2, xb=1, ya=1),
                               job_set("j", {"a": pods(2, IN_RACK), "b": pods(2, {})}))
        self.assertEqual((racks(report, "j-a"), sorted(where(report, "j-b"))),
                         ("xa xa", ["xb", "ya"]))

    def test_many_sets_each_fill_a_rack(self):
        names = [block + rack for block in "xyz" for rack in "abcdefghijklmnop"]
        sets = {f"s{i}": pods(2, IN_RACK) for i in range(len(names))}
        report = self.simulate(QUEUE, nodes(**dict.fromkeys(names, 3)), job_set("j", sets))
        self.assertEqual(sorted(racks(report, f"j-{name}") for name in sets),
                         [f"{name} {name}" for name in names])
        report = self.simulate(QUEUE, nodes(**dict.fromkeys(names[1:], 3)), job_set("j", sets))
        self.assertRegex(reason(report), "pod set s47 .* room for 1 beside the other pod sets")

    def test_a_set_gives_up_the_only_domain_that_another_can_use(self):
        report = self.simulate(QUEUE, nodes(xa=3, xb=4), job_set("j", {
            "a": pods(3, IN_RACK), "b": pods(1, IN_RACK, nodeSelector={"rack": "a"})}))
        self.assertEqual((racks(report, "j-a"), racks(report, "j-b")), ("xb xb xb", "xa"))

    def test_task_groups_share_a_domain_unless_their_group_names_differ(self):
        def run(*names):
            groups = [{"name": each, "minMember": 2} for each in "ab"]
            return self.simulate(
                nodes(xa=2, xb=2), application("g", spec={"taskGroups": groups}),
                [deployment(each, 2, app="g", annotations={
                    "monoq.dev/task-group": each, **wishes(required_topology="rack",
                                                           group_name=name)})
                 for each, name in zip("ab", names)])
        self.assertIn("4 pods of the gang must start within one rack, and the best rack has "
                      "room for 2", run("", "").message("a"))
        report = run("one", "two")
        self.assertEqual((report.nodes("a"), report.nodes("b")), ({"xa": 2}, {"xb": 2}))

    def test_a_job_in_a_task_group_may_share_its_group_name_with_another_workload(self):
        def fields(task_group):
            return {"app": "g", "labels": via("q"), "annotations": {
                "monoq.dev/task-group": task_group, **IN_RACK, **wishes(group_name="one")}}
        groups = [{"name": each, "minMember": 2} for each in "ab"]
        report = self.simulate(
            QUEUE, nodes(xa=2, xb=4), application("g", spec={"taskGroups": groups}),
            job("a", 2, **fields("a")), deployment("b", 2, **fields("b")))
        self.assertEqual((report.nodes("a"), report.nodes("b")), ({"xb": 2}, {"xb": 2}))

    def test_a_group_shares_a_domain_that_has_room_for_its_leader_too(self):
        grouped = wishes(required_topology="rack", group_name="g")
        work = job_set("j", {"lead": pods(1, grouped), "work": pods(2, grouped, cpu=2)})
        report = self.simulate(QUEUE, nodes(xa=4, xb=1, xc1=2, xc2=3), work)
        self.assertEqual((racks(report, "j-lead"), racks(report, "j-work")), ("xc", "xc xc"))
        self.assertRegex(reason(self.simulate(QUEUE, nodes(xa=4, xb=1), work)),
                         "3 pods of the pod set group g .* the best rack has room for 2")

    def test_room_for_absent_members_is_kept_in_their_domain_after_a_restart(self):
        report = self.simulate(
            nodes(xa=3, xb=9), gang("g", 3), member("first", IN_RACK), restart(10),
            pod("other", 2, nodeSelector={"rack": "a"}, at=20),
            [member(name, IN_RACK, at=30) for name in ("second", "third")], until="1m")
        self.assertEqual([report.nodes(name) for name in ("first", "second", "third")],
                         [{"xa": 1}] * 3)

    def test_a_set_that_has_lost_its_rack_starts_again_in_one_that_holds_all_of_it(self):
        lost = node("xa", 3, {"block": "x", "rack": "a"}, delete_at=100)
        report = self.simulate(
            QUEUE, lost, nodes(xb=1, xc1=2, xc2=2), node("xd", 64, {"block": "x", "rack": "d"},
                                                         room={"pods": "2"}),
            job_set("j", {"a": pods(3, IN_RACK), "b": pods(1, IN_RACK)}), until="20m")
        self.assertEqual((racks(report, "j-a"), racks(report, "j-b")), ("xc xc xc", "xb"))


class Slices(Case):
    def test_each_job_of_a_job_set_gets_a_rack_in_the_block_that_has_whole_slices(self):
        work = job_set("j", {"w": pods(3, slices(3, required_topology="block"), jobs=3)})
        report = self.simulate(QUEUE, nodes(xa=5, xb=5, ya=6, yb1=2, yb2=2, yc=2), work)
        self.assertEqual(racks(report, "j-w"), "ya ya ya ya ya ya yb yb yb")
        self.assertIn("9 pods of pod set w must start within one block, in slices of "
                      "3 within one rack, and the best block has room for 6",
                      reason(self.simulate(QUEUE, nodes(xa=5, xb=5), work)))

    def test_slices_alone_fill_the_smallest_gaps_and_the_last_may_be_short(self):
        report = self.simulate(QUEUE, nodes(xa=1, xb=3, ya=2, yb=3),
                               job_set("j", {"w": pods(7, slices(2))}))
        found = racks(report, "j-w").split()
        self.assertEqual((found[0:6:2], sorted(found[0:6:2]), len(found)),
                         (found[1:6:2], ["xb", "ya", "yb"], 7))

    def test_slices_within_slices(self):
        layers = json.dumps([{"topology": "rack", "size": 4}, {"topology": HOST, "size": 2}])
        report = self.simulate(
            QUEUE, nodes(xa1=3, xa2=1, xa3=1, xb1=3, xb2=2, ya1=5),
            job_set("j", {"w": pods(8, wishes(slice_required_topology_constraints=layers))}))
        found = where(report, "j-w")
        self.assertEqual(sorted([found[:4], found[4:]]), [["xb1"] * 2 + ["xb2"] * 2, ["ya1"] * 4])

    def test_a_slice_moves_on_if_a_filter_refuses_the_domain_that_seemed_to_have_room(self):
        apart = {"labelSelector": {"matchLabels": {"app": "w"}}, "topologyKey": "rack"}
        report = self.simulate(QUEUE, nodes(xa=2, ya=2, yb=2), job_set("j", {"w": pods(
            2, slices(2, "block"), affinity={"podAntiAffinity": {REQUIRED: [apart]}})}))
        self.assertEqual(sorted(where(report, "j-w")), ["ya", "yb"])

    def test_pods_take_their_room_by_rank_in_whatever_order_they_come(self):
        for wish, more in ((slices(2), restart(25)), (wishes(required_topology="block"), [])):
            report = self.simulate(
                nodes(xa=2, xb=2), gang("g", 4), more,
                [member(f"m-{rank}", wish, rank, at=10 * turn)
                 for turn, rank in enumerate((2, 0, 3, 1))])
            self.assertEqual(racks(report, "m"), "xa xa xb xb")

    def test_a_replacement_waits_for_its_slices_domain_though_another_has_room(self):
        for ranks in ((0, 1, 2, 3), (None,) * 4):
            def slot(name, index, **fields):
                return member(name, slices(2), ranks[index], **fields)
            report = self.simulate(
                nodes(xa=2, xb=2), node("xc", 9, {"block": "x", "rack": "c"}, at=5), gang("g", 4),
                [slot(f"m-{i}", i) for i in range(3)], slot("m-lost", 3, delete_at=10),
                squatter("xb", at=10, run_for=90), restart(30), slot("m-3", 3, at=50))
            self.assertEqual((racks(report, "m"), report.starts("m-3")), ("xa xa xb xb", [100]))

    def test_a_replacement_without_a_rank_does_not_join_the_short_slice(self):
        report = self.simulate(
            nodes(xa=1, xb=3), gang("g", 4), [member(f"m-{i}", slices(3)) for i in (1, 2, 3)],
            member("m-0", slices(3), delete_at=10), restart(15), member("m-4", slices(3), at=60))
        self.assertEqual(racks(report, "m"), "xb xb xa xb")

    def test_room_is_kept_for_the_rank_that_was_lost_and_not_for_one_that_succeeded(self):
        ends = {0: {"run_for": 10}, 3: {"delete_at": 20}}
        report = self.simulate(
            nodes(xa=2, xb=2), gang("g", 4),
            [member(f"m-{rank}", slices(2), rank, **ends.get(rank, {})) for rank in range(4)],
            pod("other", nodeSelector={"rack": "b"}, at=15), member("again", slices(2), 3, at=70))
        self.assertEqual(report.nodes("again"), {"xb": 1})

    def test_pods_above_the_minimum_keep_to_their_slices(self):
        report = self.simulate(
            nodes(xa=2, xb=8, xc=8), gang("g", 2),
            stateful_set("s", 6, app="g", annotations=slices(2),
                         spec={"podManagementPolicy": "Parallel"}))
        self.assertEqual(racks(report, "s"), "xa xa xb xb xc xc")

    def test_indexes_beyond_the_parallelism_take_the_room_that_is_left(self):
        report = self.simulate(QUEUE, nodes(xa=2, xb=2), job(
            "j", 4, labels=via("q"), annotations=slices(2), run_for=100,
            spec={**INDEXED, "completions": 10}))
        self.assertEqual(report.starts("j"), [0] * 4 + [100] * 4 + [200] * 2)

    def test_a_job_sets_pod_that_loses_its_node_returns_to_the_rack_of_its_job(self):
        report = self.simulate(
            QUEUE, nodes(xa1=1, xa2=1, xb1=1),
            node("xb2", 1, {"block": "x", "rack": "b"}, delete_at=100), restart(110),
            [node(name, cpu, {"block": "x", "rack": name[1]}, at=at)
             for name, cpu, at in (("xa3", 9, 50), ("xc", 9, 50), ("xb3", 1, 300))],
            job_set("j", {"w": pods(2, slices(2), jobs=2)}), until="10m")
        self.assertEqual(where(report, "j-w"), ["xa1", "xa2", "xb1", "xb3"])

    def test_partial_admission_counts_only_the_pods_that_fit_in_slices(self):
        work = job("j", 8, labels=via("q"), annotations=slices(3), spec=INDEXED)
        work["metadata"]["annotations"] = {K + "job-min-parallelism": "3"}
        report = self.simulate(QUEUE, nodes(xa=3, xb=2, xc=2, xd=2), work)
        self.assertEqual(racks(report, "j"), "xa xa xa xb xb")

    def test_it_preempts_only_where_whole_slices_come_free(self):
        full = [f"x{rack}" for rack in "abcdefghijklmnopqrstuvwxyz"]
        full += [f"y{name[1]}" for name in full]
        report = self.simulate(
            QUEUE, HIGH, nodes(**dict.fromkeys(full, 2), za=2, zb=2), [*map(squatter, full)],
            deployment("low", 2, 2, labels=via("q")),
            job_set("j", {"w": pods(4, slices(2), priorityClassName="high")}, at=10))
        self.assertEqual((racks(report, "j-w"), report.evictions()), ("za za zb zb", 2))

    def test_workers_that_are_numbered_from_one(self):
        report = self.simulate(QUEUE, nodes(xa=2, xb=2, xc=1), led({}, slices(2), 4))
        self.assertEqual(racks(report, "s-0"), "xa xa xb xb")


class Refusals(Case):
    def test_a_job_that_kueue_would_refuse_waits_and_names_the_annotation(self):
        def layers(*pairs):
            return wishes(slice_required_topology_constraints=json.dumps(
                [{"topology": level, "size": size} for level, size in pairs]))
        grouped = wishes(required_topology="rack", group_name="g")
        for words, *sets in [
                ("more than one of", (1, {**IN_RACK, **wishes(preferred_topology="rack")})),
                ("podset-required-topology, which is not", (1, wishes(required_topology="a b"))),
                ("neither true nor false", (1, wishes(unconstrained_topology="yes"))),
                ("podset-slice-size without", (2, wishes(slice_size=2))),
                ("podset-slice-size; add", (2, wishes(slice_required_topology="rack"))),
                ("podset-slice-size, which is not a number above 0", (2, slices(0))),
                ("podset-slice-size, which is larger than the pod set", (2, slices(3))),
                ("keep one form", (2, {**slices(2), **layers(("rack", 2))})),
                ("list of 1 to 3", (2, layers())),
                ("list of 1 to 3", (2, layers(*((level, 1) for level in "abcd")))),
                ("a size above 0", (2, layers(("rack", "many")))),
                ("twice", (2, layers(("rack", 2), ("rack", 1)))),
                ("does not divide", (3, layers(("block", 3), ("rack", 2)))),
                ("wider than the one around it", (2, {**IN_RACK, **slices(2, "block")})),
                ("without the level", (2, slices(2, "row"))),
                ("podset-group-name without", (1, wishes(group_name="g"))),
                ("podset-group-name together with slices", (1, {**grouped, **slices(1)})),
                ("exactly two", (1, grouped)),
                ("must be a single pod", (2, grouped), (2, grouped)),
                ("different topologies", (1, grouped),
                 (2, wishes(required_topology="block", group_name="g")))]:
            with self.subTest(words):
                report = self.simulate(
                    QUEUE, nodes(xa=9), job_set("good", {"w": pods(1, IN_RACK)}),
                    job_set("j", {name: pods(*each) for name, each in zip("ab", sets)}))
                self.assertIn(words, reason(report))
                self.assertEqual([each["workload"] for each in report.json["pods"]], ["good"])

    def test_slices_outside_a_gang_are_not_ignored(self):
        report = self.simulate(nodes(xa=9), deployment("d", 2, annotations=slices(2)))
        self.assertFates(report, d={"Unsupported": 2})
        self.assertIn("in no gang", report.message("d"))

    def test_a_gang_may_not_ask_for_any_number_of_domains(self):
        report = self.simulate(nodes(xa=999), gang("g", 129), [
            member(f"m{i}", wishes(required_topology="rack", group_name=f"g{i}"))
            for i in range(129)], until="1m")
        self.assertIn("more than 128 separate topology domains", report.message("m0"))
