"""Past usage in the order, `monoq usage`, and the waits at the end of `simulate`."""
import csv
import io
import json

from device_manifests import claim_template, device_class, from_template, gpu_node
from kueue_manifests import cluster_queue, group, kueue, preempts, via
from manifests import config_map, deployment, job, node, pod, priority_class, resource, restart
from rest import lines
from serving import Serving

HOUR, DAY, EPOCH_MS = 3600, 86400, 4102444800000
HALF_LIFE = 'usage_half_life = "24h";'
TEAMS = 'queues = ({ name = "a"; }, { name = "b"; });'
THREE = 'queues = ({ name = "a"; }, { name = "b"; }, { name = "c"; });'
ANY = kueue("ResourceFlavor", "any")
OLD = {"creationTimestamp": "2026-01-01T00:00:00Z"}
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}


def contest(hours=20, a="a", b="b"):
    """Queue a has the node to itself, and then both want all of it. A tie would go to a."""
    return [node("n", 8), job("before", 8, queue=a, run_for=hours * HOUR),
            job("a", 8, queue=a, at=hours * HOUR - 60), job("b", 8, queue=b, at=hours * HOUR - 30)]


def record(text):
    return resource("v1", "ConfigMap", "monoq-usage", "monoq", data={"record.json": text})


class Order(Serving):
    def split(self, *objects, conf, until="20h1m"):
        report = self.simulate(*objects, conf=conf, until=until)
        return [len(report.pods(name, "Running")) for name in "ab"]

    def test_siblings_go_by_present_plus_past_share(self):
        # After 20 h, a's past share is 1 - 2^(-20/24) = 0.44, which is 3.5 of the 8 CPUs.
        self.assertEqual(self.split(contest(), conf=TEAMS), [4, 4])
        self.assertEqual(self.split(contest(), conf=TEAMS + HALF_LIFE), [2, 6])
        self.assertEqual(self.split(contest(), restart(HOUR), restart(20 * HOUR),
                                    conf=TEAMS + HALF_LIFE), [2, 6])
        self.assertEqual(self.split(contest(), conf=TEAMS + 'usage_half_life = "1h";'), [0, 8])
        weighted = TEAMS.replace('"a";', '"a"; weight = 2;')
        self.assertEqual(self.split(contest(), conf=weighted + HALF_LIFE), [4, 4])

    def test_the_past_fades_and_outlives_a_queue_that_was_created(self):
        def later(hours):
            at = (20 + hours) * HOUR
            return self.split(contest()[:2], restart(20 * HOUR), job("a", 8, queue="a", at=at),
                              job("b", 8, queue="b", at=at), conf=HALF_LIFE, until="999h")
        self.assertEqual([later(hours) for hours in (1, 24, 240)], [[2, 6], [3, 5], [4, 4]])

    def test_jobs_shorter_than_a_sample_count_in_full(self):
        bursts = [job(f"burst{i}", 8, queue="a", at=60 * i + 5, run_for=50) for i in range(20)]
        self.assertEqual(self.split(
            node("n", 8), bursts, [job(name, 8, queue=name, at=1200) for name in "ab"],
            conf=TEAMS + 'usage_half_life = "10m";'), [2, 6])

    def test_a_guarantee_comes_first_at_any_depth_and_evicts_nobody(self):
        leaf = '{ name = "a"; guaranteed = "cpu=5"; }'
        for queue, path in (leaf, "a"), (f'{{ name = "p"; queues = ({leaf}); }}', "root.p.a"):
            report = self.simulate(contest(a=path), until="21h",
                                   conf=f'queues = ({queue}, {{ name = "b"; }});' + HALF_LIFE)
            self.assertEqual((report.starts("a"), report.evictions()), ([20 * HOUR] * 5, 0))

    def test_in_a_cohort_the_past_orders_borrowers_and_only_delays_evictions(self):
        def cohort(conf, until):
            return self.simulate(
                node("n", 8), ANY, kueue("Cohort", "c", resourceGroups=[group(any=8)]),
                [cluster_queue(name, group(any=0), cohortName="c", preemption=preempts(None, "Any"))
                 for name in "ab"], pod("before", 8, labels=via("a"), run_for=HOUR),
                [deployment(name, 8, labels=via(name), at=HOUR) for name in "ab"],
                conf='usage_half_life = "1h";' + conf, until=until)
        for conf in "", "fair_sharing = true;":
            report = cohort(conf, "61m")
            self.assertEqual((len(report.starts("b")), report.evictions()), (6, 0))
        report = cohort("fair_sharing = true;", "999h")
        self.assertEqual((len(report.pods("a", "Running")), report.evictions()), (4, 2))
        self.assertLess(report.json["stats"]["simulated_s"], DAY)

    def test_explanations_show_the_past_share_where_it_decides(self):
        objects = [contest()[:2], pod("holder", 8, queue="c", at=1),
                   [pod(name, 8, queue=name, at=20 * HOUR + 60) for name in "ab"]]
        api = self.serve(objects, conf=THREE + HALF_LIFE)
        said = ("Past usage puts root.a behind root.b: its share is 0.0% now plus 43.9% in the "
                "past, against 0.0% plus 0.0%.")
        self.assertIn(said, lines(api.explain("pod/default/a")))
        self.assertIn(said, lines(api.explain("queue/root.a")))
        self.assertIn("100.0% now plus 0.0% in the past, which fades",
                      " ".join(lines(api.explain("queue/root.c"))))
        self.assertNotIn("Past usage", " ".join(lines(api.explain("pod/default/b"))))


class AdmissionFairSharing(Serving):
    def queues(self, weight=1, **spec):
        return [node("n", 8), ANY, cluster_queue("q", group(any=6), **{**BY_USAGE, **spec}),
                kueue("LocalQueue", "a", clusterQueue="q", fairSharing={"weight": weight}),
                kueue("LocalQueue", "b", clusterQueue="q"), priority_class("high", 9)]

    def jobs(self, name, count, cpu=1, **more):
        return [job(f"{name}{i}", 1, cpu, own_labels=via(name), **more) for i in range(count)]

    def admitted(self, *objects, conf=HALF_LIFE):
        report = self.simulate(*objects, conf=conf)
        running = [pod["workload"][0] for pod in report.json["pods"] if pod["state"] == "Running"]
        return running.count("a"), running.count("b")

    def test_the_entry_penalty_shares_a_burst_by_weight(self):
        burst = self.jobs("a", 6), self.jobs("b", 6)
        self.assertEqual(self.admitted(self.queues(), *burst), (3, 3))
        self.assertEqual(self.admitted(self.queues(weight=2), *burst), (4, 2))
        self.assertEqual(self.admitted(self.queues(weight=0), *burst), (1, 5))
        self.assertEqual(self.admitted(self.queues(admissionScope=None), *burst), (6, 0))

    def test_past_usage_goes_before_priority_and_outlasts_a_restart(self):
        work = [pod("x", 6, labels=via("a"), run_for=HOUR), restart(HOUR - 10),
                self.jobs("a", 6, at=1, priorityClassName="high"), self.jobs("b", 4, at=2)]
        self.assertEqual(self.admitted(self.queues(), work), (2, 4))
        self.assertEqual(self.admitted(self.queues(), work, conf=None), (6, 0))
        self.assertIn("no effect without a half-life", self.simulate(self.queues()).stderr)
        self.assertEqual(self.admitted(
            self.queues(), work, kueue("LocalQueue", "a", 600, clusterQueue="q",
                                       fairSharing={"weight": 1000})), (5, 1))

    def test_resource_weights_decide_what_counts(self):
        def first(weights):
            memory = {"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
            return self.admitted(
                self.queues()[:2], self.queues()[3:],
                cluster_queue("q", group(any=6), group("memory", other="9Gi"), **BY_USAGE),
                kueue("ResourceFlavor", "other"), pod("x", 5, labels=via("a"), run_for=HOUR),
                pod("y", labels=via("b"), run_for=HOUR, container=memory),
                self.jobs("a", 1, 6, at=9), self.jobs("b", 1, 6, at=9),
                conf=f'admission_fair_sharing = {{ half_life = "1h"; {weights} }};')
        self.assertEqual(first(""), (1, 0))
        self.assertEqual(first('resource_weights = "cpu=1, memory=1e-9";'), (0, 1))

    def test_kueues_configuration_sets_the_half_life_the_interval_and_the_weights(self):
        def admitted(*objects, conf=None, **settings):
            return self.admitted(*objects, {
                "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
                "admissionFairSharing": {"usageHalfLifeTime": "24h", **settings}}, conf=conf)
        # a has used much long ago, and b a little just now.
        past = [self.queues(), pod("x", 6, labels=via("a"), run_for=HOUR),
                pod("y", 1, labels=via("b"), at=HOUR, run_for=2 * HOUR),
                self.jobs("a", 1, 6, at=2 * HOUR), self.jobs("b", 1, 6, at=2 * HOUR)]
        self.assertEqual(admitted(past), (0, 1))
        self.assertEqual(admitted(past, usageHalfLifeTime="10m"), (1, 0))
        self.assertEqual(admitted(past, usageHalfLifeTime="10m",
                                  conf='admission_fair_sharing = { half_life = "24h"; };'), (0, 1))
        # The longer the interval, the larger the entry penalty beside a's past.
        burst = [self.queues(), pod("x", 2, labels=via("a"), run_for=HOUR),
                 self.jobs("a", 6, at=2 * HOUR), self.jobs("b", 6, at=2 * HOUR)]
        self.assertEqual(admitted(burst, usageSamplingInterval="1m"), (0, 6))
        self.assertEqual(admitted(burst, usageSamplingInterval="24h"), (2, 4))
        self.assertEqual(admitted(past, resourceWeights={"cpu": 0}), (1, 0))

    def test_a_strict_queue_gets_a_new_first_in_line_as_time_passes(self):
        objects = [self.queues(queueingStrategy="StrictFIFO"),
                   pod("x", 6, labels=via("b"), run_for=HOUR), pod("y", 4, labels=via("a"), at=1),
                   self.jobs("a", 1, 6, at=2), self.jobs("b", 1, at=3)]
        conf = 'usage_half_life = "1h";'
        # b's usage is 3 * 2^-t after the first hour, and a's is 4 * (1 - 2^-t): equal at 48 min.
        self.assertAlmostEqual(self.simulate(objects, conf=conf).starts("b0")[0], 108 * 60,
                               delta=10 * 60)
        api = self.serve(objects, conf=conf, until="90m")
        said = " ".join(lines(api.explain("job/default/b0")))
        self.assertIn("Past usage puts its LocalQueue default/b behind 1 other", said)

    def test_a_reload_turns_it_on_and_off(self):
        self.assertEqual(self.admitted(
            self.queues(), pod("x", 6, labels=via("b"), run_for=HOUR), self.jobs("b", 6, at=1),
            self.jobs("a", 2, at=2), [config_map(conf, at=at) for at, conf in (
                (0, HALF_LIFE), (600, "strict_queues = true;"), (1200, HALF_LIFE))], conf=None),
            (2, 4))

    def test_bad_settings_are_named(self):
        for conf, said in (('usage_half_life = "soon";', "usage_half_life"),
                           ("admission_fair_sharing = {};", "needs a half-life"),
                           *((HALF_LIFE + f'admission_fair_sharing = {{ resource_weights = '
                              f'"cpu={weight}"; }};', "is not a weight")
                             for weight in ("-1", "nan", "1Gi", "1e999"))):
            self.assertIn(said, self.monoq("validate", self.write("monoq.conf", conf),
                                           status=1).stderr)


GPU = {"resources": {"requests": {"cpu": "2", "memory": "4Gi"}, "limits": {"nvidia.com/gpu": "1"}}}
WORK = [node("n", 8, room={"nvidia.com/gpu": "1"}),
        pod("first", ns="x", queue="a", user="ann", container=GPU, run_for=90 * 60),
        job("whole", 1, ns="y", user="bob", container=GPU, run_for=HOUR, at=1800,
            own_labels={"monoq.dev/gang": "true", "monoq.dev/queue": "b"}),
        deployment("web", 3, ns="x", queue="b", user="bob"),
        pod("huge", 9, ns="y", queue="a", user="ann", at=HOUR), restart(10 * DAY)]


class Usage(Serving):
    def usage(self, *objects, args=("-o", "json", "--since", "30d")):
        done = self.monoq("usage", "-f", self.write("in.yaml", *objects), "--until", "9999h", *args)
        return json.loads(done.stdout) if "json" in args else done.stdout

    def test_hours_and_waits_by_queue_namespace_and_user(self):
        report = self.usage(WORK)
        self.assertEqual(self.usage(WORK, restart(2000), restart(7000)), report)
        self.assertEqual(report["total"], {
            "resource_hours": {"cpu": 725, "memory": 10 * 2**30, "nvidia.com/gpu": 2.5,
                               "pods": 722.5},
            "started": 5, "mean_wait_s": 720, "worst_wait_s": HOUR, "waiting": 1,
            "longest_waiting_s": 10 * DAY - HOUR})
        self.assertEqual(
            [(row["name"], row["resource_hours"]["cpu"], row["worst_wait_s"], row["waiting"])
             for key in ("queues", "namespaces", "users") for row in report[key]],
            [("root.a", 3, 0, 1), ("root.b", 722, HOUR, 0), ("x", 723, 0, 0), ("y", 2, HOUR, 1),
             ("ann", 3, 0, 1), ("bob", 722, HOUR, 0)])
        self.assertEqual([(p["from_s"], p["to_s"], p["mean"]["nvidia.com/gpu"])
                          for p in report["queues"][0]["points"]],
                         [(0, HOUR, 1), (HOUR, 2 * HOUR, 0.5)])
        text = self.usage(WORK, args=["-n", "y", "--since", "10d"])
        self.assertRegex(text, r"QUEUE +cpu hours +memory GiB-hours +nvidia.com/gpu hours +STARTED")
        self.assertRegex(text, r"\nbob +2.00 +4.00 +1.00 +1 +1h +1h +0 +-\n")

    def test_claimed_devices_count_like_any_resource(self):
        work = [gpu_node("n", 4), device_class(spec={"extendedResourceName": "example.com/gpu"}),
                claim_template("two", 2), pod("p", run_for=3 * HOUR, **from_template("two"))]
        self.assertEqual(self.usage(work)["total"]["resource_hours"]["example.com/gpu"], 6)
        self.assertEqual(self.simulate(work).json["stats"]["utilisation"]["example.com/gpu"], 0.5)

    def test_the_route_filters_by_time_and_queue(self):
        api = self.serve(WORK, until="9999h")
        for query, start, cpu in (("", 3 * DAY, 7 * 72), ("since=1d90m", 9 * DAY - 2 * HOUR, 78),
                                  ("since=99d&queue=root.a", 0, 3)):
            report = api.ask("/api/v1/usage?" + query)
            self.assertEqual((report["from_s"], report["to_s"],
                              report["total"]["resource_hours"]["cpu"]), (start, 10 * DAY, cpu))
        self.assertIn("root.b", self.monoq("usage", "--server", api.url).stdout)
        for since in "7", "-1d", "d", "1e3d", "99999999d":
            refusal = api.ask(f"/api/v1/usage?since={since}", status=400)
            self.assertIn("like 12h or 7d", refusal["error"])
            self.monoq("usage", "--server", api.url, f"--since={since}", status=2)
        self.assertIn("json or csv", self.monoq("usage", "-o", "xml", status=2).stderr)
        self.monoq("get", "pods", "--server", api.url, "-o", "csv", status=2)

    def test_csv_is_safe_in_a_spreadsheet(self):
        names = {"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "＝a": "'＝a",
                 'a","=b': 'a","=b', "a;=b": "a;'=b", "zoë": "zoë"}
        work = [pod(f"p{i}", 2, user=name, run_for=HOUR) for i, name in enumerate(names)]
        rows = list(csv.DictReader(io.StringIO(self.usage(node("n"), work, args=["-o", "csv"]))))
        self.assertEqual({row["name"]: row["cpu hours"] for row in rows if row["by"] == "user"},
                         dict.fromkeys(names.values(), "2"))
        self.assertEqual([row["cpu hours"] for row in rows if row["by"] == "queue"], ["16"])

    def test_the_smallest_of_too_many_users_are_summed_and_no_total_changes(self):
        report = self.usage(node("n", 9999, room={"pods": "9999"}), restart(HOUR + 9), [
            pod(f"p{i}", 1 + (i < 9), user=f"u{i}", run_for=2 * HOUR) for i in range(1100)])
        users = {row["name"]: row["resource_hours"]["cpu"] for row in report["users"]}
        self.assertEqual((len(users), users["u8"], round(sum(users.values()))), (1000, 4, 2218))
        self.assertEqual([row["name"] for row in report["namespaces"]], ["default"])

    def test_a_damaged_record_costs_only_the_history(self):
        past = {"queue": "root.a", "at": EPOCH_MS, "average": {"cpu": 8}}
        good = {"version": 1, "start": EPOCH_MS - HOUR * 1000, "end": EPOCH_MS, "past": [past],
                "periods": [[EPOCH_MS - HOUR * 1000, EPOCH_MS]], "resources": ["cpu"],
                "series": [{"queue": "root.a", "cells": [[0, 1, 0, 0, 0, 8]]}]}
        damages = [{"version": 2}, {"end": EPOCH_MS * 2}, {"periods": [[9, 1]]}, {"periods": 7},
                   {"resources": []}, {"past": [{**past, "average": {"cpu": -1}}]},
                   *({"series": [{"cells": [cell]}]} for cell in (
                       [1, 0, 0, 0], [0, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1e300], "x"))]
        work = [node("n", 8), [job(name, 8, queue=name) for name in "ab"]]
        for text in [json.dumps(good), "{", "[]", *(json.dumps(good | each) for each in damages)]:
            is_good = text == json.dumps(good)
            report = self.simulate(work, record(text), conf=TEAMS + HALF_LIFE)
            self.assertEqual((len(report.starts("b")), "monoq-usage" in report.stderr),
                             (8, False) if is_good else (4, True), text)
        self.assertEqual(self.usage(node("n"), record(json.dumps(good)))["total"]["resource_hours"],
                         {"cpu": 8})


class Waits(Serving):
    def test_waits_by_queue_and_utilisation(self):
        work = [node("n", 4), [pod(f"p{i:02}", 2, queue="a", run_for=100) for i in range(40)],
                job("whole", 2, 2, at=2000, run_for=1000, queue="b",
                    own_labels={"monoq.dev/gang": "true"}),
                pod("late", 2, queue="b", at=2500, run_for=1000), restart(550), restart(2600)]
        stats = self.simulate(work).json["stats"]
        self.assertEqual(stats["waits"]["queues"], [
            {"queue": "root.a", "started": 40, "never_started": 0, "mean_s": 950, "p95_s": 1800,
             "worst_s": 1900},
            {"queue": "root.b", "started": 2, "never_started": 0, "mean_s": 250, "p95_s": 500,
             "worst_s": 500}])
        self.assertEqual((stats["waits"]["started"], stats["utilisation"]["cpu"]), (42, 0.875))
        text = self.monoq("simulate", "in.yaml").stdout
        self.assertRegex(text, r"root.a +40 +0 +15m50s +30m +31m40s\n")
        self.assertIn("Utilisation: cpu 87.5%.", text)

    def test_work_that_never_starts_does_not_flatter(self):
        whole = {"own_labels": {"monoq.dev/gang": "true"}}
        report = self.simulate(
            node("n", 4), pod("runs", queue="a", meta=OLD), pod("stuck", 9, queue="a", meta=OLD),
            job("job", 3, 9, queue="b", **whole), pod("rejected", queue="none", at=HOUR),
            pod("gave-up", 9, queue="c", delete_at=60),
            job("gone", 3, 9, queue="c", delete_at=120, **whole),
            pod("gated", queue="a", schedulingGates=[{"name": "x"}]),
            conf=THREE + 'placement = ({ rule = "provided"; });', until="10h")
        self.assertEqual([(row["queue"], row["started"], row["never_started"], row["mean_s"])
                          for row in report.json["stats"]["waits"]["queues"]],
                         [(None, 0, 1, 9 * HOUR), ("root.a", 1, 1, 5 * HOUR),
                          ("root.b", 0, 1, 10 * HOUR), ("root.c", 0, 2, 90)])
        self.assertRegex(self.monoq("simulate", "in.yaml", "monoq.conf").stdout,
                         r"root.b +0 +1 +≥ 24h")
