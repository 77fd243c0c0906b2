"""What is counted for a kind of job, as `simulate` and `validate` show it."""
import re

from harness import Case
from job_manifests import job_set, spark, train_job
from manifests import SOURCE, node, resource, template

QUEUED = {"labels": {"monoq.dev/queue": "a"}}


class JobKinds(Case):
    def test_the_manuals_kind_is_queued_whole(self):
        conf = re.search(r"```conf\n(.*?)```", (SOURCE / "docs/job-kinds.md").read_text(), re.S)[1]
        render = resource("example.com/v1", "Render", "j", **QUEUED, spec={
            "director": {"template": template(1, run_for=10)},
            "painters": {"replicas": 3, "template": template(2, run_for=10)}})
        report = self.simulate(node("small", 6), node("late", 1, at=60), render, conf=conf)
        self.assertEqual(report.starts("j"), [60] * 4)

    def test_a_train_job_keeps_the_runtime_that_its_job_set_was_made_from(self):
        runtime, job = train_job("j", template(1), template(2), 2, **QUEUED)
        edited = train_job("j", template(1), template(8), 2, at=10)[0]
        report = self.simulate(node("n", 5, at=60), runtime, job, edited)
        self.assertEqual(report.starts("j"), [60] * 3)

    def test_validate_warns_of_a_job_that_would_wait_as_unreadable(self):
        bad = spark("j", template(), template(), 1)
        bad["spec"]["driver"]["memory"] = "1.5g"
        without_runtime = train_job("t", template(), template(), 1)[1]
        done = self.monoq("validate", self.write(
            "jobs.yaml", bad, without_runtime, job_set("s", template(), template(), 1)))
        self.assertRegex(done.stderr, r'^jobs.yaml:\d+: warning: spec.driver.memory: "1.5g" is not')
        self.assertIn(" 1 warning", done.stdout)
