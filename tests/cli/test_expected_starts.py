"""Where an expected start is shown, and what it says that the work waits for."""
import json

from manifests import SOURCE, job, node, pod
from serving import Serving

LIMIT = "monoq.dev/time-limit"
EXAMPLE = SOURCE / "examples/time-limits"


def whole(name, limit=None, **more):
    return job(name, 2, 2, own_labels={"monoq.dev/gang": "true"},
               annotations={LIMIT: limit} if limit else {}, **more)


LINE = [node("n", 4), whole("running", "1h"), pod("second", 4, at=10, annotations={LIMIT: "30m"}),
        whole("third", at=20), whole("fourth", "1m", at=30), pod("huge", 5, at=40)]


class ExpectedStarts(Serving):
    def test_the_simulation_predicts_what_then_happens(self):
        def starts(until, key):
            report = self.report("simulate", "-o", "json", "--until", until, EXAMPLE)
            return {a["name"]: a[key] for a in report.json["applications"]}
        expected, real = starts("30m", "expected_start_s"), starts("24h", "started_s")
        self.assertEqual(expected, {"tune": None, "smoke-test": None, "pretrain": None,
                                    "train": 7230, "evaluate": 7230 + 6 * 3600 + 30})
        self.assertEqual((real["train"], real["evaluate"]), (7230, 7230 + 5 * 3600))
        self.assertIn("expected at 2h0m30s",
                      self.monoq("simulate", "--until", "30m", EXAMPLE).stdout)

    def test_the_lists_give_the_start_and_what_it_waits_for(self):
        api = self.serve(*LINE, until="10m")
        rows = {(kind, row["name"]): row for kind in ("jobs", "pods", "applications")
                for row in api.ask(f"/api/v1/{kind}")["items"]}

        def timing(*key):
            row = rows[key]
            return (row.get("start_outlook"), row.get("expected_start_s"),
                    [f"{each['kind']}/{each['name']}" for each in row.get("waits_for", [])])
        for kind in "pods", "applications":
            self.assertEqual(timing(kind, "second"), ("known", 3630, ["job.batch/running"]))
            self.assertEqual(timing(kind, "huge"), ("not_by_waiting", None, []))
        for kind in "jobs", "applications":
            self.assertEqual(timing(kind, "running"), (None, None, []))
            self.assertEqual(timing(kind, "third"), ("known", 5460, ["pod/second"]))
            self.assertEqual(timing(kind, "fourth"), ("after_unlimited", None, ["job.batch/third"]))
            running = rows[kind, "running"]
            self.assertEqual((running["stops_at_s"], running["time_left_s"]), (3600, 3000))
        second = rows["pods", "second"]
        self.assertEqual((second["expected_wait_s"], second["time_limit_s"]), (3030, 1800))

    def test_get_and_explain_say_the_same(self):
        source = "-f", self.write("in.yaml", *LINE), "--until", "10m"
        table = self.monoq("get", "jobs", *source).stdout.splitlines()
        self.assertEqual([line.split()[-2:] for line in table], [
            ["STARTS-IN", "TIME-LEFT"], ["1h21m", "<none>"], ["<unknown>", "1m"],
            ["<none>", "50m"]])

        def told(subject):
            answer = json.loads(self.monoq("explain", subject, *source, "-o", "json").stdout)
            return " ".join(line["text"] for section in answer["sections"]
                            if section["title"] == "Time" for line in section["lines"])
        for subject in "pod/second", "app/second":
            self.assertRegex(told(subject), "^It is expected to start in 50m30s, at "
                             "2100-01-01T01:00:30Z.* Job default/running must end first. Once it "
                             "starts, it will be stopped when it reaches its time limit of 30m.$")
        for subject in "job/fourth", "app/fourth":
            self.assertRegex(told(subject), r"^Its start is unknown[^.]*\. Job default/third has "
                             r"no time limit, and is in its way\. Once it starts")
        self.assertIn("It will be stopped in 50m", told("job/running"))
        self.assertEqual(told("pod/huge"), "")
        self.assertIn("A time limit above 8h is rejected",
                      self.monoq("explain", "queue/default", "-f", EXAMPLE).stdout)

    def test_a_waiter_that_was_promised_nothing_keeps_no_limit_from_growing(self):
        edits = [pod("w", 4, at=at, annotations={LIMIT: limit})
                 for at, limit in ((None, "10m"), (100, "1h"))]
        report = self.simulate(node("n", 4), edits, pod("huge", 5))
        self.assertEqual(report.pods("w")[0]["ended_s"], 3600)
