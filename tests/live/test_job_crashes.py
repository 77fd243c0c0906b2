"""A job's whole life, during which monoq is killed after each of its writes."""
import json
import threading

from control_plane import wait_for
from history import History
from job_manifests import job_set
from kueue_manifests import via
from live import Live, fate
from manifests import job
from operators import is_suspended, path_of
from queued_jobs import QueuedJobs, admission, batch_job, small, state

QUOTA = 3
# These say nothing that a later process acts on.
REPORTS = "/events", "/clusterqueues/", "/localqueues/"


class Crashes(QueuedJobs, Live):
    def setUp(self):
        super().setUp()
        self.set_up_queue(QUOTA)
        self.start_kubelet()
        self.gateway, self.scheduler, self.lock = self.open_gateway(), None, threading.Lock()
        self.gateway.rule = self.kill_after_a_write
        self.last_writes, self.refusals, self.versions = [], [], set()

    def kill_after_a_write(self, exchange):
        if exchange.verb != "write" or any(part in exchange.route for part in REPORTS):
            return exchange.forward()

        def is_fatal(status, body):
            if status == 403:
                self.refusals.append(body)
            version = json.loads(body).get("metadata", {}).get("resourceVersion")
            if status >= 300 or version in self.versions:
                return False
            # monoq's records hold times, so each process would write them anew and get no further.
            if "/configmaps" in exchange.route and "/configmaps" in "".join(self.last_writes[-1:]):
                return False
            self.versions |= {version} - {None}
            self.last_writes.append(f"{exchange.command} {exchange.route}")
            return True
        scheduler = self.scheduler
        with self.lock:
            exchange.forward_and_kill(scheduler, is_fatal)

    def restart_until(self, what, is_reached):
        def probe():
            with self.lock:
                if not self.scheduler or self.scheduler.process.poll() is not None:
                    self.assertIn(self.scheduler and self.scheduler.process.returncode, (None, -9))
                    self.assertLess(len(self.last_writes), 100, self.last_writes[-10:])
                    self.scheduler = self.start_behind(self.gateway, ready=False)
            return is_reached()
        wait_for(probe, what, 120)

    def runs(self, name, size):
        return lambda: [fate(pod) for pod in self.pods(name)
                        if pod["status"]["phase"] == "Running"] == ["root.q"] * size

    def check(self, history):
        """Returns how many times each job was admitted."""
        jobs, is_running, admissions = {}, {}, {}
        for change in history.in_order():
            thing, name = change["object"], change["object"]["metadata"]["name"]
            if "nodeName" in thing["spec"]:
                if name not in is_running:
                    self.assertEqual(state(jobs[name.partition("-")[0]]), "Admitted", name)
                is_running[name] = (change["type"] != "DELETED"
                                    and thing["status"]["phase"] != "Succeeded")
                self.assertLessEqual(sum(is_running.values()), QUOTA, is_running)
            elif "ownerReferences" not in thing["metadata"]:
                jobs[name] = thing
                if state(thing) == "Admitted":
                    admissions.setdefault(name, set()).add(admission(thing)["serial"])
        self.assertFalse(any(map(is_suspended, jobs.values())))
        return {name: len(serials) for name, serials in admissions.items()}

    def live_through(self, low):
        history = History(self.plane,
                          [path_of(kind, self.ns) for kind in {low["kind"], "Job", "Pod"}])
        self.addCleanup(history.close)
        self.apply(low)
        self.restart_until("the first job", self.runs("low", 3))
        self.apply(job("urgent", 1, own_labels=via("q"), priorityClassName="high",
                       spec={"suspend": True}))
        self.restart_until("the preemptor", self.runs("urgent", 1))
        self.assertEqual(self.pods("low"), [])
        self.finish_pods("urgent")
        self.restart_until("the victim's return", self.runs("low", 3))
        self.apply(batch_job("last", 1, suspend=True))
        self.finish_pods("low")
        self.restart_until("the last job", self.runs("last", 1))
        with self.lock:
            self.gateway.heal()
            self.scheduler.kill()
        wait_for(lambda: any(change["object"]["metadata"]["name"].startswith("last-")
                             and "nodeName" in change["object"]["spec"]
                             for change in history.in_order()), "the watch")
        self.assertEqual(self.refusals, [])
        self.assertEqual(self.check(history), {"low": 2, "urgent": 1, "last": 1})
        self.assertEqual(sum(write.endswith("/binding") for write in self.last_writes), 8)

    def test_a_job(self):
        self.live_through(batch_job("low", 3, suspend=True, backoffLimit=0))

    def test_a_job_set(self):
        self.start_operators("JobSet")
        self.live_through(small(job_set, "low", 2, spec={"suspend": True}, schedulerName="monoq"))
