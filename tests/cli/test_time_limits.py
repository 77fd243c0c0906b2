"""Time limits: where they come from, how they are enforced, and what cannot lengthen them."""
import copy

from group_manifests import in_native_group, member_of, native_group, volcano_group
from harness import Case
from job_manifests import (ENDING, RENDER_KIND, leader_worker_set, ray_cluster, ray_service,
                           volcano_job)
from kueue_manifests import K, cluster_queue, group, kueue, preempts, via
from manifests import (application, config_map, deployment, job, node, owned_by, pod,
                       priority_class, queue, queues, resource, restart, template, times)

LIMIT, MAX_EXEC = "monoq.dev/time-limit", K + "max-exec-time-seconds"
WHOLE, RUNS = {"monoq.dev/gang": "true"}, "root.default"
KUEUE = [kueue("ResourceFlavor", "any"), priority_class("high", 9),
         cluster_queue("q", group(any=4), preemption=preempts("LowerPriority"))]


def in_queue(setting):
    return 'queues = ({ name = "default"; time_limit = { %s }; });' % setting


TEN_MINUTES = in_queue('default = "10m"; max = "1h";')


def limited(made, limit, at=None):
    """A copy with the annotation on the object itself. With `at`, it is an edit at that time."""
    made = copy.deepcopy(made)
    metadata = (made[-1] if isinstance(made, list) else made)["metadata"]
    metadata["annotations"] = {**metadata.get("annotations", {}), **times(at=at),
                               **({LIMIT: limit} if limit is not None else {})}
    return made


def member(name, **more):
    annotations = {K + "pod-group-total-count": "2", **more.pop("annotations", {})}
    return pod(name, labels={K + "pod-group-name": "g"}, annotations=annotations, **more)


class TimeLimits(Case):
    def ends(self, report, workload="w"):
        return [p["ended_s"] for p in report.pods(workload)]

    def told(self, report):
        return [(e["at_s"], e["reason"], e["kind"]) for e in report.json["events"]
                if e["reason"].startswith("TimeLimit")]

    def assertStopped(self, report, at, pods=1, name="w"):
        """It had no more pods than that, so none came back."""
        self.assertEqual(self.ends(report, name), [at] * pods)
        self.assertEqual(report.application(name)["phase"], "Failed")


class Sources(TimeLimits):
    def test_each_source_stops_a_pod_with_a_warning_and_frees_its_room(self):
        for work, conf, words in [
                (pod("w", 4, annotations={LIMIT: "10m"}), None, "its time limit of 10m"),
                (pod("w", 4, labels={MAX_EXEC: "600"}), None, "its time limit of 10m"),
                (pod("w", 4, activeDeadlineSeconds=600), None, "its activeDeadlineSeconds of 10m"),
                (pod("w", 4), TEN_MINUTES, "its queue's time limit of 10m"),
                (pod("w", 4, nodeName="n"), TEN_MINUTES, "its queue's time limit of 10m"),
                (pod("w", 4, annotations={LIMIT: "1h"}, labels={MAX_EXEC: "600"},
                     activeDeadlineSeconds=700), None, "its time limit of 10m")]:
            for more in [], restart(300):
                with self.subTest(work=work, more=more):
                    report = self.simulate(node("n", 4), work, pod("next", 4, at=1, run_for=1),
                                           more, conf=conf)
                    self.assertStopped(report, 600)
                    self.assertFates(report, w="Failed")
                    self.assertEqual(report.starts("next"), [630])
                    self.assertEqual(self.told(report), [(540, "TimeLimitNear", "Pod"),
                                                         (600, "TimeLimitReached", "Pod")])
                    self.assertIn(words, report.events("TimeLimitReached")[0])

    def test_each_source_stops_a_job_for_good_whether_or_not_it_is_queued_whole(self):
        for labels in WHOLE, {}:
            plain = job("w", 2, 2, {"backoffLimit": 100}, own_labels=labels)
            for work, conf in [
                    (limited(plain, "10m"), None), (plain, TEN_MINUTES),
                    (job("w", 2, 2, own_labels={**labels, MAX_EXEC: "600"}), None),
                    (job("w", 2, 2, {"activeDeadlineSeconds": 600}, own_labels=labels), None),
                    (job("w", 2, 2, own_labels=labels, annotations={LIMIT: "10m"}), None)]:
                with self.subTest(work=work, conf=conf):
                    report = self.simulate(node("n", 4), work, pod("next", 4, at=1, run_for=1),
                                           restart(300), restart(610), restart(700), conf=conf)
                    self.assertStopped(report, 600, 2)
                    self.assertEqual(report.starts("next"), [630])
                    self.assertEqual(self.told(report)[0][:2], (540, "TimeLimitNear"))
                    self.assertIn((600, "TimeLimitReached", "Job"), self.told(report))

    def test_a_jobs_deadline_counts_while_its_pods_wait(self):
        report = self.simulate(node("n", at=400), job("w", 1, 1, {"activeDeadlineSeconds": 600}))
        self.assertStopped(report, 600)
        self.assertEqual([at for at, _, _ in self.told(report)], [580, 600])

    def test_every_kind_of_job_is_stopped_and_stays_so(self):
        for make in *ENDING, ray_cluster, volcano_job:
            for labels in {"monoq.dev/queue": "default"}, None:
                with self.subTest(kind=make, labels=labels):
                    work = limited(make("w", template(), template(), 1, labels=labels), "10m")
                    report = self.simulate(node("n"), work, restart(1000),
                                           limited(work, "5h", 2000), conf=RENDER_KIND)
                    self.assertEqual(report.starts("w"), [0, 0])
                    self.assertEqual([p["ended_s"] for p in report.pods("w") if p["node"]],
                                     [600, 600])
                    self.assertEqual(len(report.events("TimeLimitReached")), 1)
                    self.assertEqual({a["phase"] for a in report.json["applications"]}, {"Failed"})

    def test_work_that_ends_in_time_is_left_alone(self):
        report = self.simulate(node("n"), pod("p", annotations={LIMIT: "100s"}, run_for=100),
                               limited(job("j", 1, own_labels=WHOLE, run_for=100), "100s"),
                               limited(job("k", 1, run_for=100), "100s"))
        self.assertEqual({a["phase"] for a in report.json["applications"]}, {"Completed"})
        self.assertEqual(report.events("TimeLimitReached"), [])

    def test_a_cron_jobs_limit_is_for_each_of_its_jobs_and_the_next_one_runs(self):
        cron = resource("batch/v1", "CronJob", "w", annotations={LIMIT: "10m"}, spec={
            "schedule": "30 * * * *", "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": job("", 1)["spec"]}})
        self.assertEqual(self.ends(self.simulate(node("n"), cron, until="2h")), [2400, 6000])

    def test_a_services_own_limit_is_for_each_pod(self):
        report = self.simulate(node("n"), limited(deployment("w", 1), "10h"))
        self.assertEqual(self.ends(report), [36000, 72000, None])
        self.assertEqual(report.json["applications"][0]["phase"], "Running")

    def test_a_templates_limit_is_for_each_pod(self):
        for labels in WHOLE, {}:
            report = self.simulate(node("n"), job("w", 2, 1, {"completions": 6}, own_labels=labels,
                                                  annotations={LIMIT: "10m"}, run_for=500))
            self.assertFates(report, w={"Succeeded": 6})

    def test_a_gang_shares_its_shortest_limit_and_a_replacement_gets_no_new_time(self):
        report = self.simulate(node("n"), member("a", annotations={LIMIT: "10m"}, delete_at=100),
                               member("b", at=50), member("c", at=200), restart(300))
        self.assertEqual([self.ends(report, name) for name in "abc"], [[100], [650], [650]])
        self.assertEqual(report.application("g")["phase"], "Failed")

    def test_a_gang_that_has_lost_all_its_pods_begins_a_new_run(self):
        def run(names, **when):
            return [member(name, annotations={LIMIT: "10m"}, **when) for name in names]
        report = self.simulate(node("n", 2), run("ab", delete_at=100), run("cd", at=50))
        self.assertEqual([self.ends(report, name) for name in "cd"], [[730], [730]])

    def test_an_applications_limit_is_for_its_pods(self):
        report = self.simulate(node("n"), limited(application("w"), "1h"), pod("p", app="w"),
                               limited(application("w"), "10m", 100))
        self.assertEqual(self.ends(report, "p"), [600])

    def test_executors_stop_with_their_driver_and_have_its_limit_for_the_queues(self):
        report = self.simulate(node("n"), pod("w", annotations={LIMIT: "30m"}, meta={"uid": "w"}),
                               pod("executor", at=100, meta=owned_by("Pod", "w")), restart(200),
                               conf=TEN_MINUTES)
        self.assertStopped(report, 1800, 2)

    def test_a_pod_group_of_any_kind_limits_its_gang(self):
        plugins = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", spec={"minMember": 2})
        for made, fields in [(volcano_group("g", 2), member_of("g")),
                             (native_group("g", 2), in_native_group("g")),
                             (plugins, {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}),
                             (plugins, {"app_id": "g"})]:
            work = [node("n"), pod("a", **fields), pod("b", at=50, **fields), restart(200)]
            for edits, end in ([], 650), (limited(made, "5m", at=250), 350):
                report = self.simulate(work, limited(made, "10m"), edits)
                self.assertEqual(self.ends(report, "a") + self.ends(report, "b"), [end] * 2)
            for limit in "2d", "2h":
                self.assertFates(self.simulate(work, limited(made, limit), conf=TEN_MINUTES),
                                 a="ApplicationRejected", b="ApplicationRejected")

    def test_a_job_is_stopped_at_its_pod_groups_limit(self):
        report = self.simulate(node("n"), limited(volcano_group("g", 2), "10m"),
                               job("w", 2, **member_of("g")))
        self.assertEqual(self.ends(report), [600] * 2)

    def test_kueues_label_is_left_to_kueue_where_that_runs(self):
        report = self.simulate(node("n"), pod("w", labels={MAX_EXEC: "600"}),
                               conf="leave_to_kueue = true;")
        self.assertFates(report, w=RUNS)


class Preemption(TimeLimits):
    def test_the_runs_of_a_job_add_up_across_a_restart(self):
        for work, other in [(job("w", 1, 4, own_labels=via("q")), {"labels": via("q")}),
                            (job("w", 1, 4), {})]:
            urgent = pod("urgent", 4, at=200, run_for=1000, priorityClassName="high", **other)
            for more in [], restart(500), restart(1300):
                report = self.simulate(node("n", 4), KUEUE, limited(work, "10m"), urgent, more)
                self.assertEqual((report.starts("w"), self.ends(report)), ([0, 1230], [200, 1630]))

    def test_active_deadline_seconds_begins_anew_but_the_queues_max_does_not(self):
        capped = copy.deepcopy(KUEUE)
        capped[2][0]["metadata"]["annotations"] = {"monoq.dev/max-time-limit": "700s"}
        for setting, end in (KUEUE, 730 + 600), (capped, 730 + 500):
            report = self.simulate(
                node("n", 4), setting,
                job("w", 1, 4, {"activeDeadlineSeconds": 600}, own_labels=via("q")),
                pod("urgent", 4, at=200, run_for=500, priorityClassName="high", labels=via("q")))
            self.assertEqual(self.ends(report), [200, end])


class Edits(TimeLimits):
    WORK = [pod("w", 4), job("w", 1, 4), job("w", 1, 4, own_labels=WHOLE)]

    def end_after(self, work, edit, *more, conf=None):
        report = self.simulate(node("n", 4), limited(work, "10m"), limited(work, edit, 100), *more,
                               conf=conf)
        return self.ends(report)[0], [e[1] for e in self.told(report) if e[0] == 100]

    def test_a_limit_is_not_lengthened_past_what_a_waiter_counts_on(self):
        waiter = pod("next", 4, at=1, run_for=1)
        for work in self.WORK:
            for edit in "5h", None:
                for more in [], restart(200):
                    self.assertEqual(self.end_after(work, edit, waiter, more),
                                     (600, ["TimeLimitKept"]))
        deadline = [job("w", 1, 4, {"activeDeadlineSeconds": seconds}, own_labels=WHOLE, at=at)
                    for seconds, at in ((600, None), (9000, 100))]
        self.assertStopped(self.simulate(node("n", 4), deadline, waiter, restart(200)), 600)

    def test_otherwise_it_changes_but_never_beyond_the_max(self):
        for work in self.WORK:
            self.assertEqual(self.end_after(work, "5m"), (300, []))
            self.assertEqual(self.end_after(work, "1m"), (100, ["TimeLimitReached"]))
            self.assertEqual(self.end_after(work, "soon"), (600, []))
            self.assertEqual(self.end_after(work, "5h", restart(200)),
                             (18000, ["TimeLimitExtended"]))
            self.assertEqual(self.end_after(work, "5h", conf=TEN_MINUTES)[0], 3600)
            self.assertEqual(self.end_after(work, "5h", pod("next", 4, at=1, delete_at=300))[0],
                             18000)

    def test_a_new_configuration_stops_nothing_without_notice(self):
        for work in self.WORK:
            report = self.simulate(node("n", 4), work, config_map(TEN_MINUTES, at=5000),
                                   restart(5300))
            self.assertStopped(report, 5600)

    def test_a_long_grace_period_is_no_way_past_the_max(self):
        for work in (pod("w", 4, terminationGracePeriodSeconds=80000),
                     pod("w", 4, terminationGracePeriodSeconds=80000, delete_at=590),
                     job("w", 1, 4, own_labels=WHOLE, terminationGracePeriodSeconds=80000)):
            report = self.simulate(node("n", 4), work, pod("next", 4, at=1, run_for=1),
                                   conf=TEN_MINUTES)
            self.assertAlmostEqual(report.starts("next")[0], 600 + 900, delta=10)


class Queues(TimeLimits):
    def test_limits_are_inherited(self):
        conf = """time_limit = { max = "2h"; };
            queues = ({ name = "a"; time_limit = { default = "10m"; max = "1h"; }; queues = (
                        { name = "same"; }, { name = "own"; time_limit = { default = "20m"; }; },
                        { name = "none"; time_limit = { default = "0s"; max = "5h"; }; },
                        { name = "tight"; time_limit = { max = "5m"; }; }); },
                      { name = "b"; },
                      { name = "made"; template = { time_limit = { default = "1m"; }; }; });
            placement = ({ rule = "provided"; create = true; });"""
        ends = {"a.same": 600, "a.own": 1200, "a.none": 3600, "a.tight": 300, "b": 7200,
                "made.x": 60}
        report = self.simulate(node("n"), [pod(path, queue="root." + path) for path in ends],
                               conf=conf)
        self.assertEqual({path: self.ends(report, path)[0] for path in ends}, ends)
        properties = {"monoq.dev/default-time-limit": "2m"}
        report = self.simulate(node("n"), queues(queue("default", properties=properties)), pod("w"))
        self.assertStopped(report, 120)

    def test_they_are_for_what_is_admitted_as_one_and_skip_services(self):
        named = {"monoq.dev/queue": "default"}
        report = self.simulate(
            node("n"), deployment("web", 1), job("sweep", 1, 1, {"completions": 3}, run_for=500),
            job("w", 1, 1, {"completions": 3}, own_labels=WHOLE, run_for=500),
            [make(make.__name__[:3], template(), template(), 1, labels=named)
             for make in (leader_worker_set, ray_service)],
            deployment("renewed", 1, annotations={LIMIT: "10h"}), conf=TEN_MINUTES)
        self.assertFates(report, web=RUNS, sweep={"Succeeded": 3}, lea={RUNS: 2}, ray={RUNS: 2},
                         renewed={"Deleted": 2, RUNS: 1})
        self.assertEqual(self.ends(report), [500, 600])

    def test_a_limit_that_is_too_long_or_unreadable_is_rejected_until_it_is_corrected(self):
        for work in Edits.WORK:
            for limit, words in [("2h", "limit of 2h is above the max of 1h in queue root.default"),
                                 *[(bad, f'is "{bad}", which is no time limit; write a duration')
                                   for bad in ("2d", "3600", "0s", "-1h", "")]]:
                report = self.simulate(node("n"), limited(work, limit), conf=TEN_MINUTES)
                self.assertEqual(report.application("w")["phase"], "Rejected")
                self.assertFates(report, w="ApplicationRejected")
                self.assertIn(words, report.message("w"))
            report = self.simulate(node("n"), limited(work, "2h"), limited(work, "1h", 50),
                                   conf=TEN_MINUTES)
            self.assertStopped(report, 3650)
        report = self.simulate(node("n"), pod("a", labels={MAX_EXEC: "1h"}),
                               pod("b", activeDeadlineSeconds=3601), conf=TEN_MINUTES)
        self.assertIn("write a number of seconds", report.message("a"))
        self.assertIn("above the max", report.message("b"))
        self.assertRegex(report.stderr, r"in.yaml:\d+: warning: .*max-exec-time-seconds")

    def test_a_bad_setting_names_its_cure(self):
        for conf, words in [(in_queue('default = "2h"; max = "1h";'), "is above the max of 1h"),
                            (in_queue('maximum = "1h";'), "maximum"),
                            ('time_limit = "1h";', "is a group; write time_limit = {"),
                            ('min_run_time = "1d";', "min_run_time")]:
            self.assertIn(words, self.monoq("validate", self.write("monoq.conf", conf),
                                            status=1).stderr)
