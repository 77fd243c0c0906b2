"""What monoq says of work that does not run names the true cause, and all of it."""
from harness import Case
from kueue_manifests import cluster_queue, flavor, group, via
from manifests import job, node, pod
from rest import lines

HOUR = {"monoq.dev/time-limit": "1h"}
WHOLE = {"monoq.dev/gang": "true"}


class Messages(Case):
    def explain(self, name, *objects, until="1m"):
        return self.report("explain", name, "-ojson", "--until", until, "-f",
                           self.write("in.yaml", *objects)).json

    def test_over_quota_names_each_flavor_that_is_full(self):
        objects = [[node(name, 8, {"flavor": name}) for name in "abc"], [flavor(f) for f in "abc"],
                   cluster_queue("q", group(a=2, b=3, c=1)),
                   [pod(f"old-{i}", 2, labels=via("q")) for i in range(2)],
                   job("whole", 2, 1, at=1, own_labels=via("q")),
                   pod("lone", 2, at=2, labels=via("q"))]
        report = self.simulate(objects, until="1m")
        answer = self.explain("job/whole", objects)
        for said in (report.application("whole")["message"], report.message("lone"),
                     *report.events("OverQuota"), answer["summary"],
                     " ".join(lines(answer, "Quota"))):
            self.assertRegex(said, "flavor a, has no room for cpu 2 under its max of 2.*"
                                   "flavor b, has no room for cpu 2 under its max of 3.*"
                                   "flavor c, has a max of cpu 1, .* waiting for this flavor will")

    def test_over_quota_says_who_gets_what_is_free_in_other_flavors(self):
        report = self.simulate(node("n", 1), flavor("a"), flavor("b"),
                               cluster_queue("q", group(a=2, b=2)),
                               [pod(f"p{i}", 2, at=i, labels=via("q")) for i in range(3)],
                               until="1m")
        self.assertEqual(report.fate("p2"), {"OverQuota": 1})
        self.assertIn("; what is free in other flavors is for work ahead", report.message("p2"))

    def test_a_job_is_said_to_wait_only_if_it_does(self):
        report = self.simulate(node("n", 1), job("lost", 1, own_labels=via("nowhere")),
                               job("large", 1, 2, own_labels=WHOLE), until="1m")
        self.assertRegex(*report.events("ApplicationRejected"), "^The Job is rejected: ")
        self.assertRegex(*report.events("WaitingForNodes"), "^The Job waits: ")

    def test_work_that_was_stopped_at_its_time_limit_says_so(self):
        objects = [node("n"), job("whole", 1, own_labels=WHOLE, annotations=HOUR),
                   job("plain", 1, annotations=HOUR), pod("lone", annotations=HOUR)]
        report = self.simulate(objects)
        table = self.monoq("simulate", "in.yaml").stdout
        for name in ("whole", "plain", "lone"):
            self.assertEqual(report.application(name)["message"],
                             "it was stopped at its time limit")
            self.assertRegex(table, rf" {name} .* Failed +1 \w+ \(TimeLimitReached\)\n")
        for name in ("lone", report.pods("whole")[0]["name"]):
            self.assertRegex(*lines(self.explain(f"pod/{name}", objects, until="2h"), "Time"),
                             "was stopped at a time limit")
