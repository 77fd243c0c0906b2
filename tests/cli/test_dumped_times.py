"""Work that was dumped from a cluster keeps its age, for every rule that counts time."""
import json
import time

import test_snapshot
from harness import Case
from manifests import config_map, job, node, owned_by, pod, priority_class

LIMIT, TAKEN = "monoq.dev/time-limit", 1767225600


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Dumps(Case):
    """A dump tells its time only by its node's last heartbeat. The simulation begins 1 s later."""
    slack = 0

    def setUp(self):
        super().setUp()
        self.taken_s = TAKEN

    def ago(self, seconds):
        return stamp(self.taken_s + 1 - seconds)

    def made(self, name, age, **meta):
        return {"uid": name, "creationTimestamp": self.ago(age), **meta}

    def running(self, name, cpu, age, meta=None, **more):
        status = {"phase": "Running", "startTime": self.ago(age), "conditions": [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": self.ago(age)}]}
        made = pod(name, cpu, nodeName="n", ns="default", **more)
        made["metadata"].update(self.made(name, age + 5000, **(meta or {})))
        return {**made, "status": status}

    def replay(self, *objects, conf=""):
        machine = node("n", 4)
        machine["status"]["conditions"] = [
            {"type": "Ready", "status": "True", "lastHeartbeatTime": self.ago(1)}]
        return self.simulate(machine, config_map(conf), *objects)

    def assertAt(self, times, wanted):
        self.assertEqual(len(times), 1)
        self.assertAlmostEqual(times[0], wanted, delta=self.slack)

    def ends(self, report, name):
        return [each["ended_s"] for each in report.pods(name)]

    def test_a_pod_has_the_time_that_it_had_left(self):
        record = {"version": 1, "uid": "recorded", "since": self.ago(400)[:-1] + ".000000Z",
                  "stopsAt": self.ago(-200)}
        report = self.replay(
            self.running("limited", 1, 400, annotations={LIMIT: "10m"}),
            self.running("deadline", 1, 400, activeDeadlineSeconds=600),
            self.running("recorded", 1, 100, annotations={
                LIMIT: "10m", "monoq.dev/run-time": json.dumps(record)}),
            self.running("ancient", 1, 20 * 365 * 86400, annotations={LIMIT: "1h"}))
        for name in "limited", "deadline", "recorded":
            self.assertAt(self.ends(report, name), 200)
        self.assertEqual(self.ends(report, "ancient"), [0])

    def test_so_has_a_job(self):
        made = job("w", 1, 4, spec={"activeDeadlineSeconds": 600}, ns="default")
        made["metadata"].update(self.made("w", 900))
        made["status"] = {"startTime": self.ago(400)}
        owner = owned_by("Job", "w")
        owner["ownerReferences"][0]["uid"] = "w"
        self.assertAt(self.ends(self.replay(made, self.running("w-0", 4, 300, owner)), "w"), 200)

    def test_min_run_time_protects_for_what_is_left_of_it(self):
        report = self.replay(
            priority_class("high", 9), self.running("low", 4, 400),
            pod("urgent", 4, priorityClassName="high", meta=self.made("urgent", 300)),
            conf='min_run_time = "10m";')
        self.assertAt(self.ends(report, "low"), 200)

    def test_only_work_that_has_waited_long_enough_has_a_reservation(self):
        for waited, start in (100, 0), (400, 230):
            report = self.replay(
                self.running("w", 3, 400, annotations={LIMIT: "10m"}),
                pod("large", 4, meta=self.made("large", waited), annotations={LIMIT: "1s"},
                    terminationGracePeriodSeconds=0),
                pod("small", 1, meta=self.made("small", 50)))
            self.assertAt(report.starts("small"), start and start + 1)


class Snapshots(Dumps):
    """A snapshot says when it was taken, which is a moment after the test has read the clock."""
    slack = 60

    def setUp(self):
        super().setUp()
        self.taken_s = int(time.time())

    def replay(self, *objects, conf=""):
        return test_snapshot.Snapshots.replay(self, node("n", 4), config_map(conf), *objects)
