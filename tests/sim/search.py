"""Runs seeded scenarios through a storm.  Usage: search.py PROGRAM FIRST:END | SEED

A single seed is traced, and its scenario is kept beside the program.
"""
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from manifests import flatten
from scenarios import draw


def run(seed, *options):
    text = "\n---\n".join(map(json.dumps, flatten(draw(random.Random(seed)))))
    if options:
        Path(sys.argv[1]).with_name("scenario.yaml").write_text(text)
    try:
        done = subprocess.run([sys.argv[1], str(seed), "-", *options], input=text, text=True,
                              stderr=subprocess.PIPE, timeout=120)
        last_words = done.returncode and f"exit {done.returncode}: {done.stderr[-3000:]}"
    except subprocess.TimeoutExpired:
        last_words = "it hangs"
    if last_words:
        print(f"make sim SEED={seed} fails: {last_words.strip()}", flush=True)
    return bool(last_words)


if ":" not in sys.argv[2]:
    sys.exit(run(int(sys.argv[2]), "-v"))
with ThreadPoolExecutor(os.cpu_count()) as pool:
    failed = list(pool.map(run, range(*map(int, sys.argv[2].split(":")))))
print(f"sim: {len(failed)} seeds, {sum(failed)} failed")
sys.exit(any(failed) or not failed)
