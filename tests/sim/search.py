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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from manifests import flatten
from scenarios import draw

FRESH = 1000


def failure(program, seed, traced=False):
    """What went wrong, or None."""
    text = "\n---\n".join(map(json.dumps, flatten(draw(random.Random(seed)))))
    if traced:
        Path(program).with_name("scenario.yaml").write_text(text)
    try:
        done = subprocess.run([program, str(seed), "-", *["-v"] * traced], input=text, text=True,
                              stderr=subprocess.PIPE, timeout=600)
    except subprocess.TimeoutExpired:
        return "it hangs"
    violation = re.search("^violation at .*", done.stderr, re.MULTILINE)
    if violation:
        return violation[0]
    return f"exit {done.returncode}: {done.stderr[-3000:].strip()}" if done.returncode else None


def search(program, seeds):
    def fails(seed):
        cause = failure(program, seed, traced=len(seeds) == 1)
        if cause:
            print(f"make sim SEED={seed} fails: {cause}", flush=True)
        return bool(cause)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(pool.map(fails, seeds))
    print(f"sim: {len(seeds)} seeds from {seeds.start}, {failed} failed")
    return bool(seeds) and not failed


def seeds_of(text):
    if not text:
        first = random.randrange(1 << 31)
        return range(first, first + FRESH)
    first, _, end = text.partition(":")
    return range(int(first), int(end) if end else int(first) + 1)


if __name__ == "__main__":
    sys.exit(not search(sys.argv[1], seeds_of("".join(sys.argv[2:]))))
