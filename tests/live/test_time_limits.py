"""Time limits and expected starts on a real API server, with the chart's webhook and policies."""
import json

from control_plane import wait_for
from guarded import Guarded
from job_manifests import job_set
from kueue_manifests import K
from live import condition
from manifests import application, pod
from operators import is_suspended
from queued_jobs import QueuedJobs, batch_job, small

LIMIT, RECORD = "monoq.dev/time-limit", "monoq.dev/run-time"
EXPECTED = "monoq.dev/ExpectedStart"


class TimeLimits(QueuedJobs, Guarded):
    def annotate(self, what, *changes):
        return self.tenant("annotate", "--overwrite", what, *changes)

    def test_limits_are_checked_recorded_and_enforced_across_a_crash(self):
        self.configure('time_limit = { max = "1h"; }; queues = ({ name = "default"; });')
        self.set_up_queue(3)
        self.start_kubelet()
        self.start_operators("JobSet")
        scheduler = self.start_alone()
        wait_for(lambda: self.tenant("create", "--dry-run=server", "-f", "-", text=json.dumps(
            batch_job("probe", 1, {LIMIT: "2h"}))), "the webhook to know the queue")
        for limit, words in ("2d", "which is no time limit"), ("2h", "above the max of 1h"):
            self.assertIn(words, self.refusal(batch_job("bad", 1, {LIMIT: limit})))
            self.assertIn(words, self.refusal(
                pod("bad", queue="root.default", annotations={LIMIT: limit})))

        other = small(job_set, "set", labels={K + "queue-name": "q",
                                              K + "max-exec-time-seconds": "3600"})
        self.apply(application("app", "root.default"))
        self.warnings(batch_job("batch", 1, {LIMIT: "1h"}), pod("bare", app="app",
                                                                annotations={LIMIT: "1h"}))
        self.apply(other)
        self.await_fates("", "root.default", *["root.q"] * 3)
        record = json.loads(self.job("batch")["metadata"]["annotations"][RECORD])
        forged = json.dumps({**record, "stopsAt": "2100-01-01T00:00:00Z"})
        self.assertIn("only monoq writes", self.annotate("pod/bare", f"{RECORD}={forged}"))
        self.assertIn("above the max", self.annotate("job/batch", f"{LIMIT}=2h"))
        scheduler.kill()
        self.assertIn("only monoq writes", self.annotate("job/batch", f"{RECORD}={forged}"))
        for what in "job/batch", "pod/bare":
            self.assertIn("only monoq writes", self.annotate(what, f"{RECORD}-"))
            self.assertEqual(self.annotate(what, f"{LIMIT}=2s"), "")
        self.kubectl("label", "--overwrite", "jobset/set", K + "max-exec-time-seconds=2")
        scheduler = self.start_alone()

        self.await_value(lambda: condition(self.job("batch"), "Failed").get("reason"),
                         "DeadlineExceeded")
        wait_for(lambda: is_suspended(self.job("set", "JobSet")), "the JobSet to be suspended")
        self.await_value(lambda: [(p["metadata"]["name"], p["status"]["phase"])
                                  for p in self.pods()], [("bare", "Failed")])
        self.await_value(lambda: self.told("TimeLimitReached"), {"batch", "set", "bare"})
        self.await_value(lambda: condition(self.status_of("app"), "Failed").get("reason"),
                         "TimeLimitReached")
        self.await_value(lambda: condition(self.workload("set"), "Finished").get("reason"),
                         "Failed")
        self.assertNotIn("cannot record or enforce", scheduler.log())

    def test_an_expected_start_is_written_once_and_not_as_it_drifts(self):
        self.set_up_queue(1)
        self.start_kubelet()
        scheduler = self.start_alone()
        self.warnings(batch_job("first", 1, {LIMIT: "2h"}))
        self.await_fates("first", "root.q")
        self.apply(application("app"))
        self.warnings(batch_job("second", 1, {LIMIT: "1h"}))
        self.warnings(pod("third", app="app", labels={K + "queue-name": "q"}))

        def told():
            return [condition(each, EXPECTED).get("message")
                    for each in (self.workload("second"), self.status_of("app"))]

        def change_limit(limit, scheduler):
            """A new process looks at once."""
            scheduler.stop()
            self.assertEqual(self.annotate("job/first", f"{LIMIT}={limit}"), "")
            return self.start_alone()
        scheduler = change_limit("2h", scheduler)
        before = wait_for(lambda: all(told()) and told(), "the expected starts")
        self.assertRegex(before[0], "^It is expected to start by 2.*Z, after the end of Job first")
        self.assertIn(self.status_of("app")["status"]["expectedStartTime"], before[1])
        scheduler = change_limit("110m", scheduler)
        self.warnings(batch_job("last", 1))
        wait_for(lambda: condition(self.workload("last"), "QuotaReserved"), "a later write")
        self.assertEqual(told(), before)
        change_limit("10m", scheduler)
        wait_for(lambda: all(new != old for new, old in zip(told(), before)), "the new starts")

    def status_of(self, name):
        return {"status": {}, **self.plane.call(
            "GET", f"/apis/monoq.dev/v1alpha1/namespaces/{self.ns}/applications/{name}")}

    def workload(self, owner):
        workloads = self.plane.items(f"/apis/{K}v1beta2/namespaces/{self.ns}/workloads")
        return {"status": {}, **next((each for each in workloads
                                      if each["metadata"]["ownerReferences"][0]["name"] == owner),
                                     {})}
