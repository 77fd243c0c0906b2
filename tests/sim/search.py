"""Runs seeded scenarios through a storm.  Usage: search.py PROGRAM [FIRST:END | SEED]

With no seeds it tries fresh ones. A single seed is traced, and its scenario is kept beside the
program.
"""
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from manifests import flatten
from notes import note
from scenarios import draw, install
from tenants import draw_tenants
from timed_manifests import draw_backlog, draw_cluster

FRESH = 1000
# How many seeds may skip a check for one reason: this share, or this many in a short search.
SKIPPED_SHARE_MAX, SKIPPED_ANYWAY = 0.05, 5
Outcome = namedtuple("Outcome", "failure skipped", defaults=(None, ()))


def scenario(seed):
    """One in ten is a backlog of work with limits, since few others have a reservation. Two have a
    tenant that tries everything."""
    rng = random.Random(seed)
    if seed % 10 < 7:
        return install(draw(rng))
    if seed % 10 < 9:
        return install(draw_tenants(rng))
    cluster, make = draw_cluster(rng, "abc"[:rng.randint(1, 3)])
    work, limits = draw_backlog(rng, make, 20)
    times = {"workloads": {name: {"least": each, "most": each} for name, each in limits.items()}}
    return [cluster, work, note("limits", {"limits": []}), note("times", times)]


def play(program, seed, traced=False):
    text = "\n---\n".join(map(json.dumps, flatten(scenario(seed))))
    if traced:
        Path(program).with_name("scenario.yaml").write_text(text)
    try:
        done = subprocess.run([program, str(seed), "-", *["-v"] * traced], input=text, text=True,
                              stderr=subprocess.PIPE, timeout=600)
    except subprocess.TimeoutExpired:
        return Outcome("it hangs")
    if violation := re.search("^violation at .*", done.stderr, re.MULTILINE):
        return Outcome(violation[0])
    if done.returncode:
        return Outcome(f"exit {done.returncode}: {done.stderr[-3000:].strip()}")
    return Outcome(skipped=set(re.findall("^skipped: (.*)", done.stderr, re.MULTILINE)))


def search(program, seeds):
    def play_and_report(seed):
        outcome = play(program, seed, traced=len(seeds) == 1)
        if outcome.failure:
            print(f"make sim SEED={seed} fails: {outcome.failure}", flush=True)
        return outcome
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(play_and_report, seeds))
    failed = sum(bool(each.failure) for each in outcomes)
    print(f"sim: {len(seeds)} seeds from {seeds.start}, {failed} failed, "
          f"{sum(bool(each.skipped) for each in outcomes)} skipped a check")
    skipped = Counter(reason for each in outcomes for reason in each.skipped)
    allowed = max(len(seeds) * SKIPPED_SHARE_MAX, SKIPPED_ANYWAY)
    for reason, count in skipped.most_common():
        print(f"sim: {count} skipped {reason}"
              + f"; at most {allowed:.0f} may, or it proves too little" * (count > allowed))
    return bool(seeds) and not failed and all(count <= allowed for count in skipped.values())


def seeds_of(text):
    if not text:
        first = random.randrange(1 << 31)
        return range(first, first + FRESH)
    first, _, end = text.partition(":")
    return range(int(first), int(end) if end else int(first) + 1)


if __name__ == "__main__":
    sys.exit(not search(sys.argv[1], seeds_of("".join(sys.argv[2:]))))
