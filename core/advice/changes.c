/* Makes each kind of change in a trial. */
#include "core/advice/changes.h"

/* An amount is wider than one entry of the undo log. */
static void try_add(struct core *core, struct resource *entry, amount_t more)
{
    if (!entry)
        return;
    try_save(core, &entry->amount, sizeof(int64_t));
    try_save(core, (char *)&entry->amount + sizeof(int64_t), sizeof(int64_t));
    entry->amount += more;
}

amount_t change_limit_now(const struct change *change)
{
    const struct quota *quota = change->account->quota;
    if (!change->subject)
        return quota->max_applications;
    amount_t max = resources_get(&quota->max, change->subject),
             guaranteed = resources_get(&quota->guaranteed, change->subject);
    if (change->kind != CHANGE_NOMINAL_QUOTA)
        return change->kind == CHANGE_BORROWING_LIMIT ? max - guaranteed : max;
    /* A cohort's guarantee is its own nominal quota and that of all that it holds. */
    ORDERED_EACH (child, &change->account->queue->children, struct queue, sibling)
        guaranteed -= resources_get(&child->spec.quota.guaranteed, change->subject);
    return guaranteed;
}

/* Each cohort above it has that much more to give. */
static void raise_nominal_quota(struct change_trial *trial, struct queue *own, atom_t resource,
                                amount_t more)
{
    struct core *core = trial->line.core;
    for (struct queue *queue = own; queue && queue->spec.traits.cohort; queue = queue->parent) {
        struct quota *quota = &queue->spec.quota;
        trial->changes_kept |= resources_find(&quota->kept, resource) != NULL;
        try_add(core, resources_find(&quota->guaranteed, resource), more);
        try_add(core, resources_find(&quota->max, resource), more);
        try_add(core, resources_find(&quota->kept, resource), more);
        try_add(core, resources_find(&queue->ceiling, resource), more);
    }
    if (trial->changes_kept)
        account_count_kept(core->queues.root);
}

static void raise_limit(struct change_trial *trial, const struct change *change)
{
    struct core *core = trial->line.core;
    struct queue *queue = change->account->queue;
    struct quota *quota = (struct quota *)change->account->quota;
    amount_t more = change->amount - change_limit_now(change);
    trial->line.woken = MAX(trial->line.woken, WAKE_OVER_QUOTA);
    if (!change->subject) {
        TRY_SET(core, quota->max_applications, (int64_t)change->amount);
    } else if (change->kind == CHANGE_NOMINAL_QUOTA) {
        raise_nominal_quota(trial, queue, change->subject, more);
        trial->line.woken = WAKE_ALL; /* Those that lack nodes may now reclaim them. */
    } else {
        try_add(core, resources_find(&quota->max, change->subject), more);
        if (change->kind == CHANGE_BORROWING_LIMIT)
            try_add(core, resources_find(&queue->ceiling, change->subject), more);
    }
}

static void end_works(struct change_trial *trial, const struct change *change)
{
    for (size_t i = 0; i < (size_t)change->amount; i++) {
        if (change->kind != CHANGE_AWAIT_TURN || !change->works[i].never_ends)
            work_try_end(trial->line.core, &change->works[i]);
    }
    trial->line.others_finish |= change->kind == CHANGE_AWAIT_TURN;
}

/* The subject's queue counts how long disruption budgets delay its reclaim, and once that is too
 * long, all its pods may override them. */
static void let_time_pass(struct line_trial *line, int64_t wait_ms)
{
    struct core *core = line->core;
    struct queue *queue = line->subject->eclass->queue;
    const struct footprint *own = &line->subject->footprint;
    int64_t since_ms =
        preemption_rules_of(core, line->subject, &(resources_t){0}, false).budgets_yield_ms -
        core->policy->patience.budget_ms;
    if (since_ms >= core->now_ms || line->is_resubmitted)
        since_ms = own->created_ms + queue->spec.traits.preemption.delay_ms;
    TRY_SET(core, core->now_ms, core->now_ms + wait_ms);
    if (own->disruption->never_preempts || since_ms >= core->now_ms)
        return;
    TRY_SET(core, queue->delayed_for_ms, core->now_ms - since_ms);
    TRY_SET(core, queue->delayed_at_ms, core->now_ms);
}

static void change_surroundings(struct change_trial *trial, const struct change *change)
{
    struct core *core = trial->line.core;
    switch (change->kind) {
    case CHANGE_MAX:
    case CHANGE_NOMINAL_QUOTA:
    case CHANGE_BORROWING_LIMIT:
        raise_limit(trial, change);
        return;
    case CHANGE_WAIT:
        let_time_pass(&trial->line, (int64_t)change->amount * 1000);
        break;
    case CHANGE_END:
    case CHANGE_AWAIT_TURN:
    case CHANGE_DELETE_AHEAD:
        end_works(trial, change);
        break;
    case CHANGE_MAKE_ROOM:
        trial->line.moves_for_all = true;
        break;
    case CHANGE_BUDGETS:
        TRY_SET(core, core->budgets.by_name.count, 0);
        break;
    case CHANGE_ADD_NODES:
    case CHANGE_UNCORDON:
    case CHANGE_REPAIR_NODES:
        break;
    default:
        return;
    }
    trial->line.woken = WAKE_ALL;
}

void change_trial_begin(struct change_trial *trial, struct core *core, struct pod_info *subject,
                        const struct advice *advice, enum naming naming, uint64_t work_limit)
{
    const struct change *end = advice->changes + advice->count;
    *trial = (struct change_trial){.advice = advice,
                                   .naming = naming,
                                   .recheck_cross_node = core->nodes.shapes.recheck_cross_node};
    packing_save(&core->nodes, &trial->weights);
    for (const struct change *change = advice->changes; change < end; change++)
        change_nodes(trial, core, change);
    /* A new kind of accelerator has all pods counted afresh, which must come before any is changed.
     */
    packing_learn(&core->nodes);
    line_trial_begin(&trial->line, core, subject, work_limit);
    change_pods(trial);
    for (const struct change *change = advice->changes; change < end; change++)
        change_surroundings(trial, change);
}

void change_trial_end(struct change_trial *trial)
{
    struct core *core = trial->line.core;
    line_trial_end(&trial->line);
    if (trial->changes_kept)
        account_count_kept(core->queues.root);
    VEC_EACH (each, &trial->templates)
        free(*each);
    VEC_EACH (each, &trial->requirements)
        requirements_drop(*each);
    VEC_CLEAR(&trial->templates);
    VEC_CLEAR(&trial->requirements);
    VEC_CLEAR(&trial->members);
    restore_nodes(trial, core);
    packing_restore(&core->nodes, &trial->weights);
    core->nodes.shapes.recheck_cross_node = trial->recheck_cross_node;
}
