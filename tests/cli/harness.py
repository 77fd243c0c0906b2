"""Runs the program on files in a scratch folder."""
import json
import os
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from manifests import MONOQ, flatten


def seeds(count):
    """The first `count` seeds, or those of SEEDS=FIRST:END."""
    return range(*map(int, os.environ.get("SEEDS", f"0:{count}").split(":")))


class Report:
    """The JSON of `simulate`, with lookups by the name of a workload."""

    def __init__(self, done):
        self.json, self.stderr = json.loads(done.stdout), done.stderr

    def pods(self, workload, *states):
        """A job that has never had a pod stands for each of those that it waits with."""
        found = [p for p in self.json["pods"] if p["workload"] == workload] or [
            {**a, "state": "Rejected" if a["phase"] == "Rejected" else "Pending", "node": None,
             "bound_s": None} for a in self.json["applications"]
            if a["workload"] == workload and a["reason"] for _ in range(a["gang_pods"])]
        assert found, f"no pod belongs to {workload}"
        return [p for p in found if not states or p["state"] in states]

    def count(self, workload, field, *states):
        return dict(Counter(p[field] for p in self.pods(workload, *states)))

    def fate(self, workload):
        """Counts running pods by queue, waiting pods by reason, and the rest by state."""
        return dict(Counter(p["queue"] if p["state"] == "Running" else p["reason"] or p["state"]
                            for p in self.pods(workload)))

    def nodes(self, workload):
        return self.count(workload, "node", "Running")

    def starts(self, workload):
        return sorted(p["bound_s"] for p in self.pods(workload) if p["bound_s"] is not None)

    def message(self, workload):
        return self.pods(workload, "Pending", "Rejected")[0]["message"]

    def queue(self, path):
        return next((q for q in self.json["queues"] if q["path"] == path), None)

    def application(self, name):
        return next(a for a in self.json["applications"] if a["name"] == name)

    def evictions(self):
        return self.json["stats"]["evictions"]

    def events(self, reason):
        return [e["message"] for e in self.json["events"] if e["reason"] == reason]


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, *content):
        """Writes text or bytes as they are, and objects as YAML documents."""
        data = content[0]
        if not isinstance(data, (str, bytes)):
            data = "\n---\n".join(json.dumps(item, indent=1) for item in flatten(content))
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def monoq(self, *args, status=0, **options):
        done = subprocess.run([MONOQ, *map(str, args)], cwd=self.folder, capture_output=True,
                              text=True, timeout=float(os.environ.get("PATIENCE", 60)),
                              **options)
        self.assertIn(done.returncode, status if isinstance(status, tuple) else [status],
                      done.stderr)
        return done

    def report(self, *args):
        return Report(self.monoq(*args))

    def simulate(self, *objects, conf=None, until="24h"):
        files = [self.write("in.yaml", *objects)]
        files += [self.write("monoq.conf", conf)] if conf else []
        return self.report("simulate", "-o", "json", "--until", until, *files)

    def assertFates(self, report, **fates):
        """Compares each workload with `Report.fate`. A text in place of counts means one pod."""
        wanted = {name: {fate: 1} if isinstance(fate, str) else fate
                  for name, fate in fates.items()}
        self.assertEqual({name: report.fate(name) for name in fates}, wanted)
