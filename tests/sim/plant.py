"""Plants bugs, to show that the tests can fail.

Usage: plant.py SOURCE COMPILE LINK_RUN LINK_BUDGET LINK_MONOQ

Each bug is planted in a copy of one file, which is linked ahead of the library. The last four
arguments are the commands that built the programs. ONLY=PATTERN picks bugs by their names.
"""
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import floods
from search import play

SEEDS = range(1000)
# The first match of `right` becomes `wrong`, in the first file that matches the glob `file`. `test`
# is "seeds", "floods" or a file of tests/cli, and its failure must match `symptom`.
Bug = namedtuple("Bug", "name file right wrong symptom test", defaults=["seeds"])
BUGS = [
    Bug("parent queues' limits go unchecked", "core/quota/account.c",
        r"!has_room\(\*each", r"(*each)->queue == app->queue && \g<0>",
        "exceeds the max|overfills"),
    Bug("a spread allows one pod too many", "core/nodes/filter.c",
        r"check->rule->max_skew", r"\g<0> + 1", "spread"),
    Bug("min_run_time protects nobody", "core/plan/victims.c",
        r"if \(!min_run_ms", r"\g<0> || true", "before its min_run_time"),
    Bug("a time limit is over at its warning", "shim/apps/countdown.c",
        r"shim->now_ms < stop_ms \|\|", "", "before its time"),
    Bug("nothing is stopped at its time limit", "shim/jobs/time_writer.c",
        r"if \(expired\)", "if (expired && false)", "outlasts its time limit"),
    Bug("host ports are not read", "shim/decode/pod_requirements.c",
        r'"hostPort"', '"hostPorts"', "takes the host port"),
    Bug("the node index misses a change in usage", "core/nodes/nodes.c",
        r"node_index_update\(", r"if (sign > 0) \g<0>", "the index picks"),
    Bug("cached filter results outlive a change to the node", "core/nodes/nodes.c",
        r"filter_cache_update\(", r"if (!node->footprints.count || !node->present) \g<0>",
        "the index picks|in spite of taints"),
    Bug("packing misses that a node's accelerators were freed", "core/nodes/nodes.c",
        r"packing_touch\(", r"if (sign > 0) \g<0>", "the index picks"),
    Bug("a bound on quota forgets what lower priority has", "core/quota/holdings.c",
        r"sum->priority < priority", "false", "victims would free its quota"),
    Bug("a bound on room is kept when room is freed", "core/nodes/layout.c",
        r"bound->free.counted != when \+ 1", "!bound->free.counted", "though it has room"),
    Bug("freed quota wakes nobody", "core/pending/footprint.c",
        r"account_relieve\(", r"if (false) \g<0>", "stays blocked"),
    Bug("a waitlist wakes one class for each offer", "core/pending/waitlist.c",
        r"if \(choice->in_waitlist && choice->in_waitlist->waitlist->cursor", r"\g<0> && false",
        "stays blocked"),
    Bug("a waitlist forgets its smallest classes", "core/pending/waitlist.c",
        r"MIN\(least->amounts", "MAX(least->amounts", "!=", "test_waitlists"),
    Bug("a review misses that victims have come", "core/pending/outdated.c",
        r"if \(victim_floor_has_fallen\(core\)", r"\g<0> && false", "no review looks at it"),
    Bug("a report misses that usage has changed", "core/pending/outdated.c",
        r"list_append\([^;]*queue->subtree->unmeasured\);", "", "only a report on all classes"),
    Bug("an undone trial keeps the quota that it charged", "core/pending/undo.c",
        r"account_charge\(entry.subject, [^;]*;", "", "differs from its recount"),
    Bug("an undone trial leaves its victims marked as removed", "core/pending/undo.c",
        r"is_removed = sign > 0", "is_removed = true", "a trial did not put"),
    Bug("plans ignore disruption budgets", "core/plan/victims.c",
        r"(bool breaks_budget =) [^;]*", r"\1 false", "disruption budget"),
    Bug("a pod's change wakes no budget", "sim/selection.c",
        r"return;\s*selection_wake_budgets\(sim, pod\);", "return;", "status of budget"),
    Bug("a node's load keeps the pods that have gone", "sim/loads.c",
        r"add_share\(pod->share, -1\);", "", "load of node"),
    Bug("the autoscaler never tries a node twice", "sim/packing.c",
        r"items\[\*next\]\.node", "items[(*next)++].node", "packs .* elsewhere"),
    Bug("a search for moves skips nodes that one move would clear", "core/plan/make_room.c",
        r"least_pods > count", "least_pods >= count", "search for moves"),
    Bug("the record of moves misses replacements", "core/pending/move.c",
        r"moves_remember\(core, pod\);", "", "overlooks"),
    Bug("a victim is taken out of its gang", "core/plan/victims.c",
        r"(bool victim_breaks_gang\(.*\)\s*\{)", r"\1 return false;", "gang .* in part"),
    Bug("a Binding with no answer is taken to have failed", "shim/pods/binding.c",
        r"binding_uncertain \|= [^;]*;", "binding_uncertain = false;", "overfills"),
    Bug("pods pile up while the configuration is broken", "shim/step.c",
        r"forget_gone\(shim\);", "", "are kept"),
    Bug("a required topology level is only preferred", "core/plan/domain.c",
        r"request->mode != TOPOLOGY_REQUIRED && depth", "depth", "not in one"),
    Bug("the webhook lets a job through unsuspended", "shim/admission/suspension.c",
        r"review_creation\(review\);", "(void)review_creation;", "has pods while it waits"),
    Bug("a job's children are taken for a CronJob's runs", "shim/jobs/facts.c",
        r"owner_facts_read\([^;]*;",
        r"\g<0> ((struct owner_facts *)job->owner)->owner.kind = KIND_CRON_JOB;",
        "though it is a child"),
    Bug("later stages get no room", "shim/jobs/pod_sets.c",
        r"return MIN\(least, left\);",
        "return job_set_rare(set)->comes_later ? 0 : MIN(least, left);",
        "without room for every pod set"),
    Bug("gangs and jobs need no quota", "core/quota/account.c",
        r"!has_room\(\*each", r"!app->gang && \g<0>", "resumed without quota"),
    Bug("a job that was preempted never queues again", "shim/jobs/review.c",
        r"->serial > job->facts.common->serial", "->serial", "stays suspended"),
    Bug("a restart forgets an admission", "shim/jobs/record.c",
        r"(job->stage = JOB_WAITING) \+ [^;]*", r"\1", "admitted twice"),
    Bug("an admitted job gives up its room", "core/pending/workload_review.c",
        r"job_is\(gang, ADMISSION_REVOKED\) \? 0", r"job_is(gang, ADMISSION_DONE) || \g<0>",
        "left partial"),
    Bug("the end of a job goes unnoticed", "shim/jobs/facts.c",
        r"(job->ending =) [^;]*", r"\1 JOB_NOT_ENDED", "which has ended"),
    Bug("a surge does not wait for its replacement to be Ready", "core/plan/move_steps.c",
        r"if \(is_replaced\(core, move\) &&", "if (move->replacement && pod->is_detached &&",
        "before its replacement is Ready"),
    Bug("a lone replica is stopped first", "core/plan/surge.c",
        r"return pod->disruption->may_stop_first", "return true", "takes its service down"),
    Bug("a detached pod is never given back", "shim/pods/surge.c",
        r"return !core_pod_is_surging\(pod->info\)", "return false", "is left detached"),
    Bug("a restart forgets the moves", "core/cycle/checkpoint.c",
        r"restore_move\(core, &finder, saved\)", "(void)saved", "Lists differ", "test_surge"),
    Bug("an allocation is read without its pools", "shim/devices/claim_facts.c",
        r'item, "pool"', 'item, "driver"', "given out twice"),
    Bug("an allocation that no Binding followed is never undone", "shim/devices/claim_cleanup.c",
        r"\bunreserve\(shim, claim\)", "(void)unreserve", "Lists differ",
        "test_device_allocator"),
    Bug("a Binding does not wait for its claims", "shim/pods/binding.c",
        r"return progress == CLAIMS_READY", "return progress != CLAIMS_FAILED",
        "without its devices"),
    Bug("a restart forgets the cascades", "core/cycle/checkpoint.c",
        r"pod->footprint.won_ms = saved->won_ms", "(void)0", "Lists differ", "test_surge"),
    Bug("a reservation keeps no room on nodes", "core/nodes/filter.c",
        r"!spare_lacking\(spare, &shape->requirements->request\)", "true",
        "delays the reservation"),
    Bug("work passes a reservation though it ends too late", "core/pending/advance.c",
        r"end_ms <= terms->start_ms", r"\g<0> + 300000", "delays the reservation",
        "test_time_search"),
    Bug("a forecast makes no reservations", "core/cycle/forecast.c",
        r"backfill_reserve_before_plan\(&plan\)", "false", "misses expected starts",
        "test_time_search"),
    Bug("a check that is Pending has passed", "shim/jobs/admission_checks.c",
        r'is_in\(entry, "Ready"\)\)\s*continue', "entry) continue", "without the approval"),
    Bug("a rejection goes unnoticed", "shim/jobs/workload.c",
        r'checks_find\(own, "Rejected"\)', "NULL", "is not heeded"),
    Bug("no victim is spared", "core/plan/victims.c",
        r"if \(!can_spare", r"\g<0> || true", "preempted needlessly"),
    Bug("equal priority preempts", "core/plan/preemption_rules.c",
        r"victim->priority < rules->priority \?", "victim->priority <= rules->priority ?",
        "no better right"),
    Bug("any critical pod takes a guarantee", "core/plan/preemption_rules.c",
        r"rules->system \|\| theirs ==", "true || theirs ==", "within its .*guarantee"),
    Bug("a reclaim waits for any grace period", "core/plan/victims.c",
        r"MIN\(asked_ms, longest_grace_ms\(core\)\)", "asked_ms", "kept from its guarantee"),
    Bug("a cascade protects what a tenant has borrowed", "core/plan/preemption_rules.c",
        r"(bool takes_back_guarantee\([^{]*\{)", r"\1 return false;", "kept from its guarantee"),
    Bug("a forged record is believed", "shim/pods/foreign.c",
        r"(needs_confirmed_record =) [^;]*", r"\1 false", "is charged to"),
    Bug("the webhook forgets what it has just allowed", "shim/admission/promises.c",
        r"!is_admitted \|\| !uid", "true", "gets round its max"),
    Bug("a gang that is blocked is not tried again", "core/cycle/schedule.c",
        r"shortfall_retry_units\(core\);", "", "a search of every placement"),
    Bug("a kind that cannot be listed blocks all", "shim/pods/unreadable.c",
        r"store.complete\[kind\] = true", "store.complete[kind] = !is_unreadable",
        "never gets ready"),
    Bug("an annotation is ignored in silence", "shim/admission/validate.c",
        r"if \(each->is_warning", r"\g<0> && false", "nothing names its"),
    Bug("a restart forgets a service's replacement", "core/cycle/held_room.c",
        r"if \(checkpoint->vacancies.count", r"\g<0> && false", "drops the room"),
    Bug("a restart forgets a gang's lost member", "core/cycle/held_room.c",
        r"if \(!set \|\|", "if (true ||", "!=", "test_replacements"),
    Bug("a search for victims goes by nodes as they were", "core/plan/node_costs.c",
        r"changed_at <= costs->clock", r"\g<0> + 4", "kept order of nodes"),
    Bug("a search for victims overlooks the queues that borrow", "core/plan/victim_reach.c",
        r"lends == LENDS_ALL \|\|", "", "search for victims"),
    Bug("a step has no budget", "shim/step.c",
        r"\{PASS_BUDGET\}", "{INT64_MAX / 2}", "one step looked at", "floods"),
    Bug("a trial has no budget", "core/**/*.c",
        r"TRIAL_BUDGET = 2", r"\g<0>00", "gang .* one step looked at", "floods"),
    Bug("unlike members are tried in one order only", "core/**/*.c",
        r"other->shape != stuck->shape && is_next", r"false && \g<0>", "though they fit",
        "test_gang_search"),
    Bug("an exempt queue is explained as a guarantee", "core/**/*.c",
        "in queues that are exempt", "within the guarantee of another queue", "It still says",
        "test_obstacles"),
    Bug("advice forgets those ahead in line", "core/advice/*.c",
        r"!eclass->front \|\| !is_woken", r"true || \g<0>", "It did not start", "test_advice"),
]


def plant(bug, source, folder):
    for path in sorted(source.glob(bug.file)):
        text, count = re.subn(bug.right, bug.wrong, path.read_text(), count=1)
        if count:
            (folder / "bug.c").write_text(text)
            return folder / "bug.c"
    sys.exit(f"{bug.file} no longer has {bug.right}; plant '{bug.name}' anew in {__file__}")


def build(planted, compiler, linker):
    compiled, program = planted.with_suffix(".o"), planted.with_suffix("")
    subprocess.run([*compiler, "-w", "-c", planted, "-o", compiled], check=True)
    at = linker.index("libmonoq.a")
    subprocess.run([*linker[:at], compiled, *linker[at:], "-o", program], check=True)
    return program


def failures(test, source, program):
    """Yields a line for each failure of the test."""
    if test == "seeds":
        for seed in SEEDS:
            if failure := play(program, seed).failure:
                yield f"seed {seed}, {failure}"
    elif test == "floods":
        yield from floods.faults(program)
    else:
        done = subprocess.run([source / "tests/run", "cli", test], capture_output=True, text=True,
                              env={**os.environ, "MONOQ": str(program)})
        yield from re.findall("^AssertionError: (.*)", done.stderr, re.MULTILINE)


def is_caught(bug, source, compiler, linker):
    with tempfile.TemporaryDirectory() as folder:
        program = build(plant(bug, source, Path(folder)), compiler, linker)
        for failure in failures(bug.test, source, program):
            if re.search(bug.symptom, failure):
                print(f"caught: {bug.name}\n    {failure}", flush=True)
                return True
    print(f"MISSED: {bug.name}", flush=True)
    return False


def main(source, *commands):
    compiler, link_run, link_budget, link_monoq = map(shlex.split, commands)
    linkers = {"seeds": link_run, "floods": link_budget}
    return all([is_caught(bug, Path(source), compiler, linkers.get(bug.test, link_monoq))
                for bug in BUGS if re.search(os.environ.get("ONLY", ""), bug.name)])


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
