"""Seeded clusters in which all work has a time limit: expected starts are kept, and so are
reservations, whatever comes later and whatever ends early."""
import random
import re

from harness import Case, seeds
from timed_manifests import draw_backlog, draw_cluster

ASKED_AT = 900


def starts(report, field):
    return {each["workload"]: each[field] for each in report.json["applications"]
            if each[field] is not None}


class TimeSearch(Case):
    def test_no_expected_start_is_missed_while_work_runs_to_its_limits(self):
        expected_in_all = 0
        for seed in seeds(30):
            rng = random.Random(seed)
            cluster, make = draw_cluster(rng, "abc"[:rng.randint(1, 3)])
            work = [make(f"w{i:02}", run_for=99999, limit=rng.randint(100, 3000),
                         at=rng.randrange(ASKED_AT)) for i in range(rng.randint(5, 30))]
            early = self.simulate(cluster, work, until=f"{ASKED_AT}s")
            expected, had = starts(early, "expected_start_s"), starts(early, "started_s")
            started = starts(self.simulate(cluster, work, until="48h"), "started_s")
            missed = {name: (expected.get(name), started.get(name))
                      for name in {*expected, *started} - {*had}
                      if abs(expected.get(name, -9) - started.get(name, -9)) > 1}
            self.assertFalse(missed, f"seed {seed} misses expected starts")
            expected_in_all += len(expected)
        self.assertGreater(expected_in_all, 5 * len(seeds(30)))

    def test_no_later_arrival_and_no_early_end_delays_a_reservation(self):
        reserved = 0
        for seed in seeds(60):
            rng = random.Random(seed)
            cluster, make = draw_cluster(rng, "a")
            work, _ = draw_backlog(rng, make)
            early = self.simulate(cluster, work, until=f"{ASKED_AT}s").json
            message = str([early["pods"], early["applications"]])
            promised = sorted({*re.findall(r"the reservation is for (t\d+)", message)})
            for name in promised:
                kind = "job" if work[0]["kind"] == "Job" else "pod"
                said = self.monoq("explain", f"{kind}/{name}", "-f", "in.yaml", "--until",
                                  f"{ASKED_AT}s").stdout
                span = re.search(r"reservation, which starts in (\w+)", " ".join(said.split()))[1]
                seconds = sum(int(number) * {"h": 3600, "m": 60, "s": 1}[unit]
                              for number, unit in re.findall(r"(\d+)(\w)", span))
                self.assertLessEqual(self.simulate(cluster, work).starts(name)[0],
                                     ASKED_AT + seconds,
                                     f"seed {seed} delays the reservation of {name}")
            reserved += bool(promised)
        self.assertGreater(reserved, len(seeds(60)) // 10)
