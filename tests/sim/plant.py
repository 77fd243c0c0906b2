"""Shows that the search can fail.  Usage: plant.py SOURCE COMPILE LINK

Each bug is planted in a copy of one file, which is linked ahead of the library. COMPILE and
LINK are the commands that built the search.
"""
import re
import shlex
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

from search import failure

SEEDS = range(300)
Bug = namedtuple("Bug", "name file right wrong symptom")
BUGS = [
    Bug("parent queues' limits go unchecked", "core/quota/account.c",
        r"if \(!has_room\(", "if (account->queue == app->queue && !has_room(",
        "exceeds the max|overfills"),
    Bug("a spread allows one pod too many", "core/nodes/fit.c",
        r"check->rule->max_skew", r"\g<0> + 1", "spread"),
    Bug("host ports are not read", "shim/decode/pod_requirements.c",
        r'"hostPort"', '"hostPorts"', "takes the host port"),
    Bug("the node index misses a change in usage", "core/pending/pod_info.c",
        r"node_index_update\(", r"if (sign > 0) \g<0>", "the index picks"),
    Bug("cached verdicts outlive a change to the node", "core/cycle/core.c",
        r"verdicts_update\(", r"if (!node->asks.count || !node->present) \g<0>",
        "the index picks|in spite of taints"),
    Bug("freed quota wakes nobody", "core/pending/pod_info.c",
        r"if \(ask->app\)(\s+account_relieve)", r"if (false)\1", "stays parked"),
    Bug("plans ignore disruption budgets", "core/plan/victims.c",
        r"(bool breaks_budget =) [^;]*", r"\1 false", "disruption budget"),
    Bug("a victim is taken out of its gang", "core/plan/victims.c",
        r"(bool would_break_gang\(.*\)\s*\{)", r"\1 return false;", "gang .* in part"),
    Bug("a Binding with no answer is taken to have failed", "shim/pods/binding.c",
        r"binding_uncertain \|= [^;]*;", "binding_uncertain = false;", "overfills"),
    Bug("pods pile up while the configuration is broken", "shim/step.c",
        r"forget_gone\(shim\);", "", "are kept"),
]


def build(bug, source, compiler, linker, folder):
    text, count = re.subn(bug.right, bug.wrong, (source / bug.file).read_text(), count=1)
    if not count:
        sys.exit(f"{bug.file} no longer has {bug.right}; plant '{bug.name}' anew in {__file__}")
    (folder / "bug.c").write_text(text)
    subprocess.run([*compiler, "-w", "-c", folder / "bug.c", "-o", folder / "bug.o"], check=True)
    at = linker.index("libmonoq.a")
    subprocess.run([*linker[:at], folder / "bug.o", *linker[at:], "-o", folder / "run"], check=True)
    return folder / "run"


def is_caught(bug, program):
    for seed in SEEDS:
        cause = failure(program, seed)
        if cause and re.search(bug.symptom, cause):
            print(f"caught: {bug.name}\n    seed {seed}, {cause}", flush=True)
            return True
    print(f"MISSED: {bug.name}", flush=True)
    return False


def main(source, compiler, linker):
    with tempfile.TemporaryDirectory() as folder:
        return all([is_caught(bug, build(bug, Path(source), shlex.split(compiler),
                                         shlex.split(linker), Path(folder))) for bug in BUGS])


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
