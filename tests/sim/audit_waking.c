/* Compares the shortcuts of core/pending/waitlist.h and outdated.h with a look at every class. */
#include "core/cycle/attempt.h"
#include "core/cycle/shortfall.h"
#include "core/explain.h"
#include "tests/sim/audit_state.h"
#include "tests/sim/violation.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_waitlists_wake(struct core *core);
void __wrap_waitlists_wake(struct core *core);
bool __real_core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                                void *context);
bool __wrap_core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                                void *context);

static bool has_news(const struct core *core)
{
    return core->waitlists.offered_at != core->nodes.freed_clock || core->accounts.relieved.count ||
           core->nodes.topology.grown.count || core->nodes.shapes.shrunk.size ||
           core->nodes.shapes.recheck_cross_node || core->plans_outdated || core->incoming.count;
}

static bool has_ready_class_ahead(const struct equivalence_class *eclass)
{
    ORDERED_EACH (ready, &eclass->queue->ready_eclasses, struct equivalence_class, ready) {
        if (pending_before(ready->head, eclass_first(eclass)))
            return true;
    }
    return false;
}

/* Nobody may be passed while it sleeps. */
void __wrap_waitlists_wake(struct core *core)
{
    /* These clusters are small, so every other second acts as if many had been held back or outrun.
     */
    if (core->now_ms / 1000 % 2)
        core->waitlists.held = core->waitlists.outrun = 1000;
    __real_waitlists_wake(core);
    if (has_news(core) || pending_stands_still(core))
        return;
    EACH_ECLASS (eclass, core) {
        if (waitlist_has(eclass) && !eclass->head && !has_ready_class_ahead(eclass))
            audit_blocked_pod(core, eclass_first(eclass));
    }
}

static void audit_unreviewed(struct core *core)
{
    outdated_find_unreviewed(core);
    attempt_release_seekers(core);
    EACH_ECLASS (eclass, core) {
        int64_t next_ms = NEVER;
        if (eclass->unreviewed.list != &core->outdated.unreviewed &&
            eclass->reason != WHY_STRICT_ORDER && !shortfall_blocks(core, eclass) &&
            (attempt_may_preempt(core, eclass, &next_ms) || next_ms != NEVER ||
             attempt_is_due(core, eclass)))
            violation("%s is worth a plan, but no review looks at it",
                      eclass_first(eclass)->footprint.name);
    }
}

struct second_report {
    struct counts was_unschedulable; /* By owner. */
    reason_receiver *receive;
    void *context;
};

/* The nodes' failures are counted afresh only for those whom a change could have helped. */
static void judge_news(void *owner, enum wait_reason reason, atom_t message, void *context)
{
    struct second_report *report = context;
    if (reason != WAIT_UNSCHEDULABLE || !counts_get(&report->was_unschedulable, owner))
        violation("only a report on all classes tells a pod that %s", message);
    report->receive(owner, reason, message, report->context);
}

static void audit_untold(struct core *core, reason_receiver *receive, void *context)
{
    struct second_report report = {.receive = receive, .context = context};
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app)
            counts_add(&report.was_unschedulable, pod->owner, pod->unschedulable);
    }
    EACH_ECLASS (eclass, core) {
        list_append(&core->outdated.untold, &eclass->untold);
        outdated_note_headroom(core, eclass);
    }
    __real_core_report_reasons(core, &(int64_t){INT64_MAX}, judge_news, &report);
    counts_clear(&report.was_unschedulable);
}

bool __wrap_core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                                void *context)
{
    audit_unreviewed(core);
    bool is_done = __real_core_report_reasons(core, budget, receive, context);
    /* A report that changes who is unschedulable changes the next measure too. So may the first
     * one, which finds who has been hidden for long. */
    if (is_done && !core->outdated.unmeasured_subtrees.count &&
        core_next_ms(core) > core->now_ms + 1)
        audit_untold(core, receive, context);
    return is_done;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
