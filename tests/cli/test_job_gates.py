"""A Job that is created suspended, behind an admission gate."""
from harness import Case
from kueue_manifests import K, cluster_queue, group, kueue, via
from manifests import job, node, resource, restart

GATE = {K + "admission-gated-by": "example.com/budget"}
KUEUE = [node("n"), kueue("ResourceFlavor", "any"), cluster_queue("q", group(any=4))]


def suspended(size=2, gate=(), suspend=True, **fields):
    made = job("j", size, own_labels=via("q"), spec={"suspend": suspend}, **fields)
    made["metadata"].setdefault("annotations", {}).update(gate)
    return made


class GatedJobs(Case):
    def test_it_stays_suspended_and_says_why(self):
        report = self.simulate(KUEUE, suspended(gate=GATE))
        self.assertEqual(report.json["pods"], [])
        self.assertEqual(len(report.events("WaitingForAdmission")), 1)
        for text in (report.events("WaitingForAdmission")[0],
                     self.monoq("explain", "app", "j", "-f", "in.yaml").stdout):
            self.assertRegex(text, r"gated\s+by\s+example.com/budget")

    def test_applying_it_without_the_gate_starts_it(self):
        for more in ([], restart(50)):
            report = self.simulate(KUEUE, suspended(gate=GATE), more, suspended(at=100))
            self.assertEqual(report.starts("j"), [100, 100])

    def test_an_edit_of_its_spec_does_not_keep_it_suspended(self):
        report = self.simulate(KUEUE, suspended(gate=GATE), suspended(4, GATE, at=20), restart(50),
                               suspended(3, at=100))
        self.assertEqual(report.starts("j"), [100] * 3)

    def test_resuming_it_by_hand_does_not_pass_the_gate(self):
        report = self.simulate(KUEUE, suspended(gate=GATE), suspended(2, GATE, False, at=20),
                               suspended(at=100))
        self.assertEqual(report.starts("j"), [100, 100])

    def test_the_gate_may_be_its_cron_jobs(self):
        def cron(**fields):
            return resource("batch/v1", "CronJob", "c", **fields, spec={
                "schedule": "@daily", "jobTemplate": {"spec": suspended()["spec"]}})
        made = suspended()
        made["metadata"]["ownerReferences"] = [
            {"apiVersion": "batch/v1", "kind": "CronJob", "name": "c", "controller": True}]
        report = self.simulate(KUEUE, cron(annotations=GATE), made, cron(at=100))
        self.assertIn("CronJob c", report.events("WaitingForAdmission")[0])
        self.assertEqual([(p["created_s"], p["bound_s"]) for p in report.json["pods"]],
                         [(100, 100)] * 2)
