"""Runs the fuzzer on one target at a time, and gives more turns to those that still find edges."""
import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import seeds

TURN_SECONDS = 40.0
CORPUS_FILES_MAX = 4000
FINDINGS = seeds.TESTS / "fuzz/findings"
# Recording where each block came from is a fifth of the time. A replay gives the whole stack.
SANITIZERS = {"ASAN_OPTIONS": "malloc_context_size=3:quarantine_size_mb=16",
              "UBSAN_OPTIONS": "print_stacktrace=1"}


@dataclass
class Progress:
    """Of one target, over all runs in a folder. Times are CPU seconds."""
    executions: int = 0
    edges: int = 0
    seconds: float = 0
    quiet_seconds: float = 0
    gain: int = 0  # Edges found in its last turn.

    def promise(self) -> float:
        return (1 + self.gain ** 0.5) / (1 + self.seconds + self.quiet_seconds)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def prune(fuzzer: Path, folder: Path, corpus: Path, env: dict[str, str]) -> None:
    """Each turn adds shorter forms of known inputs, and loading them all soon outlasts a turn."""
    kept = folder / "pruned"
    kept.mkdir(exist_ok=True)
    subprocess.run([fuzzer, "-merge=1", "-use_counters=0", "-close_fd_mask=3",
                    f"-artifact_prefix={folder}/found/{corpus.name}/", kept, corpus],
                   env=env, check=True, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    shutil.rmtree(corpus)
    shutil.move(kept, corpus)


def command_for(fuzzer: Path, folder: Path, target: str) -> list[str]:
    (folder / "found" / target).mkdir(parents=True, exist_ok=True)
    # With counters, libFuzzer would spend five sixths of the time weighing its corpus.
    return [str(fuzzer), f"-dict={folder}/seeds/{target}.dict", f"-max_len={seeds.SIZE_MAX}",
            f"-artifact_prefix={folder}/found/{target}/", "-timeout=120", "-close_fd_mask=3",
            "-reload=0", "-len_control=20", "-use_counters=0", "-print_final_stats=1"]


def first_inputs(folder: Path, target: str) -> list[Path]:
    return [each for each in (folder / "seeds" / target, FINDINGS / target) if each.exists()]


def report_finding(folder: Path, target: str, log: str) -> None:
    print(re.sub(r"^(#\d+\s+[A-Zp]|\tNEW_FUNC).*\n", "", log, flags=re.M), file=sys.stderr)
    print(f"fuzz: {target} failed. Once it is mended, move the input from {folder}/found/{target} "
          f"to {FINDINGS / target}", file=sys.stderr)


def repeat(fuzzer: Path, folder: Path, target: str, mutations: int) -> bool:
    """Tries a number of mutations, from a fixed seed. False after a finding."""
    inputs = sorted(path for each in first_inputs(folder, target) for path in each.iterdir())
    listing = folder / "inputs.txt"
    listing.write_text(",".join(map(str, inputs)))
    # What libFuzzer learns from times and from comparisons differs between runs.
    done = subprocess.run(
        [*command_for(fuzzer, folder, target), f"-seed_inputs=@{listing}", "-seed=1", "-use_cmp=0",
         "-use_memmem=0", f"-runs={len(inputs) + mutations}"], stdin=subprocess.DEVNULL,
        env={**os.environ, "MONOQ_FUZZ": target, **SANITIZERS}, stderr=subprocess.PIPE,
        encoding="latin-1")
    if done.returncode:
        report_finding(folder, target, done.stderr)
    else:
        print(f"{target:12}", *re.findall(r"^#\d+\s+DONE +(.*) lim:", done.stderr, re.M))
    return not done.returncode


def take_turn(fuzzer: Path, folder: Path, corpus: Path, seconds: float, progress: Progress) -> bool:
    """Mutates for `seconds`, once the corpus is loaded. False after a finding."""
    target = corpus.name
    log = folder / "last.log"
    corpus.mkdir(parents=True, exist_ok=True)
    command = [*command_for(fuzzer, folder, target), "-entropic_scale_per_exec_time=1", str(corpus),
               *map(str, first_inputs(folder, target))]
    env = {**os.environ, "MONOQ_FUZZ": target, **SANITIZERS}
    edges: list[int] = []
    began = last_new = now = 0.0
    with log.open("w") as out:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=out, env=env)
    try:
        while child.poll() is None:
            now = cpu_seconds(child.pid)
            counts = re.findall(r"(?:INITED|NEW|REDUCE) +cov: (\d+)", log.read_text("latin-1"))
            if counts and not edges:
                began, edges = now, [int(counts[0])]
            if counts and int(counts[-1]) > edges[-1]:
                last_new = now
                edges.append(int(counts[-1]))
            if edges and now - began >= seconds:
                child.send_signal(signal.SIGUSR1)
                child.wait()
            time.sleep(0.25)
    finally:
        child.kill()
    text = log.read_text("latin-1")
    if edges:
        runs = [int(count) for count in re.findall(r"(?:^#|executed_units: )(\d+)", text, re.M)]
        progress.executions += runs[-1] - int(re.findall(r"#(\d+)\s+INITED", text)[0])
        progress.edges, progress.gain = edges[-1], edges[-1] - edges[0]
        progress.seconds += now - began
        progress.quiet_seconds = now - (last_new or began - progress.quiet_seconds)
    if child.returncode:
        report_finding(folder, target, text)
    elif len(os.listdir(corpus)) > CORPUS_FILES_MAX:
        prune(fuzzer, folder, corpus, env)
    return not child.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("folder", type=Path, help="keeps this fuzzer's findings and progress")
    parser.add_argument("corpus", type=Path, help="keeps the inputs that reached new edges")
    parser.add_argument("seconds", type=float, help="CPU time for each target, on average")
    parser.add_argument("targets", nargs="*", default=list(seeds.READERS))
    parser.add_argument("--mutations", type=int, help="for each target, in place of a time")
    options = parser.parse_args()
    if set(options.targets) - set(seeds.READERS):
        parser.error("the targets are " + ", ".join(seeds.READERS))
    seeds.write_all(options.folder / "seeds")
    if options.mutations is not None:
        return int(not all(repeat(options.fuzzer.resolve(), options.folder, target,
                                  options.mutations) for target in options.targets))
    ledger = options.folder / "progress.json"
    known = json.loads(ledger.read_text()) if ledger.exists() else {}
    progress = {target: Progress(**known.get(target, {})) for target in seeds.READERS}
    turns_each = max(round(options.seconds / TURN_SECONDS), 1)
    sound = list(options.targets)
    for turn in range(turns_each * len(options.targets)):
        if not sound:
            break
        target = (options.targets[turn] if turn < len(options.targets)
                  else max(sound, key=lambda name: progress[name].promise()))
        if not take_turn(options.fuzzer.resolve(), options.folder, options.corpus / target,
                         options.seconds / turns_each, progress[target]):
            sound.remove(target)
        ledger.write_text(json.dumps({name: asdict(each) for name, each in progress.items()}))
    print(f"{'TARGET':12}{'EXECUTIONS':>12}{'EDGES':>8}{'CPU':>8}{'SINCE A NEW EDGE':>18}")
    for target in options.targets:
        each = progress[target]
        print(f"{target:12}{each.executions:12,}{each.edges:8}{each.seconds:7.0f}s"
              f"{each.quiet_seconds:17.0f}s")
    return int(len(sound) < len(options.targets))


if __name__ == "__main__":
    sys.exit(main())
