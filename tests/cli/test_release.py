"""What 0.1.0 stored opens whole. tests/live/test_upgrade.py has saved the objects from it."""
import json

from harness import Case
from kueue_manifests import cluster_queue, group
from manifests import SOURCE, node, pod

FIXTURES = SOURCE / "tests/release-0.1.0"
CONF, OBJECTS = FIXTURES / "monoq.conf", FIXTURES / "objects.yaml"


def stored_pods():
    objects = map(json.loads, OBJECTS.read_text().split("\n---\n"))
    return {each["metadata"]["name"]: each for each in objects
            if each["kind"] == "Pod" and each["status"]["phase"] == "Running"}


class Release(Case):
    maxDiff = None

    def replay(self, *files, until="0s"):
        return self.report("simulate", "-o", "json", "--until", until, *files)

    def test_its_configuration_and_objects_load_without_a_warning(self):
        self.assertRegex(self.monoq("validate", CONF, OBJECTS).stdout, r"^valid: .* 0 warnings")

    def test_every_queue_has_the_usage_that_it_showed(self):
        report = self.replay(CONF, OBJECTS)
        self.assertEqual({each["path"]: each["allocated"] for each in report.json["queues"]},
                         json.loads((FIXTURES / "usage.json").read_text()))
        self.assertEqual(report.json["actions"], [])

    def test_its_records_outrank_the_rules(self):
        rules = CONF.read_text().partition("placement =")[0]
        moved = self.write("monoq.conf", rules + 'placement = ({rule = "fixed"; value = "late";});')
        found = {each["name"]: each for each in self.replay(moved, OBJECTS).json["pods"]}
        wanted = {name: (each["metadata"]["annotations"]["monoq.dev/assigned-queue"],
                         each["spec"]["nodeName"]) for name, each in stored_pods().items()}
        self.assertGreater(len(wanted), 20)
        self.assertEqual({name: (found[name]["queue"], found[name]["node"]) for name in wanted},
                         wanted)
        self.assertEqual(found["trainer"]["flavors"], {"cpu": "spot"})
        # Only a condition says so.
        self.assertEqual({each["queue"] for name, each in found.items() if name.startswith("etl")},
                         {"root.batch"})

    def test_its_gangs_fill_up_and_only_the_jobs_that_it_suspended_are_resumed(self):
        more = self.write("more.yaml", cluster_queue("q", group(any=20), at=1)[0],
                          [pod(f"half-{i}", ns="team", app="half", at=1) for i in (2, 3)])
        report = self.replay(CONF, OBJECTS, more, until="30s")
        self.assertFates(report, victim={"root.q": 3}, queued={"root.q": 3},
                         **{f"half-{i}": "root.gangs" for i in range(4)})
        self.assertEqual(report.evictions(), 0)
        self.assertFalse({each["workload"] for each in report.json["pods"]}
                         & {"paused", "halted", "idle"})

    def test_its_snapshots_have_no_webhook_and_still_charge_no_system_pod(self):
        report = self.simulate(node("n"), [
            pod(ns, ns=ns, schedulerName="other-default-scheduler", nodeName="n")
            for ns in ("kube-system", "monoq")])
        self.assertEqual(report.queue("root")["allocated"], {})
