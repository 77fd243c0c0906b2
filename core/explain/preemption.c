/* What is reserved for a pod, or why evicting others does not help it. */
#include "core/explain/notes.h"
#include "core/plan/victims.h"

/* Each completes "It may not preempt 3 pods". */
static const char *const protection_words[] = {
    [PROTECTION_NO_QUEUE] = "of other schedulers",
    [PROTECTION_CRITICAL] = "of DaemonSets or with a system-critical priority",
    [PROTECTION_STOPPING] = "still starting or already stopping",
    [PROTECTION_OWN_GANG] = "of its own gang",
    [PROTECTION_BUDGET] = "protected by a disruption budget",
    [PROTECTION_EXEMPT] = "in queues that are exempt from preemption",
    [PROTECTION_FENCE] = "outside its queue's preemption fence or cohort",
    [PROTECTION_PRIORITY_FENCE] = "outside a priority fence, where its own priority does not count",
    [PROTECTION_PRIORITY] = "of equal or higher priority",
    [PROTECTION_GUARANTEE] = "within the guarantee of another queue",
    [PROTECTION_ACCELERATOR] = "with accelerators that its queue is not guaranteed",
    [PROTECTION_SHARE] = "within the fair share of another queue",
    [PROTECTION_TURN] = "that started in turn while it waited",
    [PROTECTION_CASCADE] = "that only just started by preempting others",
    [PROTECTION_POLICY] = "that its queue's preemption policy does not cover",
    [PROTECTION_MIN_RUN_TIME] = "still protected by min_run_time",
};

/* Tries to take each running pod as a victim, and counts what stops that. */
static void count_protections(struct plan *plan, size_t counts[PROTECTION_COUNT])
{
    /* A gang goes as a whole, so one try answers for all of a pod set. */
    SCOPED(counts_clear) struct counts known = {0};
    struct plan_mark mark = plan_mark(plan);
    VEC_EACH (node, &plan->core->nodes.sorted) {
        EACH_ON_NODE (pod, *node) {
            if (!as_pod(pod) || !pod->namespace)
                continue;
            const struct pod_set *set = victim_breaks_gang(pod) ? pod_set_of(pod) : NULL;
            int64_t answer = set ? counts_get(&known, set) : 0;
            enum protection protection =
                answer ? (enum protection)(answer - 1) : victims_take(plan, pod);
            plan_undo_to(plan, mark);
            if (set && !answer)
                counts_add(&known, set, 1 + protection);
            counts[protection && pod->disruption->leaves_by_ms ? PROTECTION_STOPPING
                                                               : protection]++;
        }
    }
}

static void explain_protections(const struct explainer *explainer,
                                const struct preemption_rules *rules)
{
    SCOPED(plan_clear) struct plan plan = plan_empty(explainer->core, AIM_PREEMPT);
    plan.unit = explainer->pod->unit;
    plan.leader = explainer->pod;
    plan.rules = *rules;
    /* Shares give a right to quota, and none to a node. */
    if (!account_admits(plan.leader->footprint.app, rules->charge, NULL))
        plan.rules.fairness = FAIRNESS_INITIAL;
    size_t counts[PROTECTION_COUNT] = {0};
    count_protections(&plan, counts);
    if (counts[PROTECTION_NONE])
        SAY(explainer, TOPIC_PREEMPTION, "It is allowed to preempt %zu pod%s.",
            counts[PROTECTION_NONE], plural(counts[PROTECTION_NONE]));
    for (enum protection each = PROTECTION_NONE + 1; each < PROTECTION_COUNT; each++) {
        if (counts[each])
            SAY(explainer, TOPIC_PREEMPTION, "It may not preempt %zu pod%s %s.", counts[each],
                plural(counts[each]), protection_words[each]);
    }
    if (plan.met_budget)
        SAY(explainer, TOPIC_PREEMPTION,
            "Disruption budgets protect the pods that borrow its queue's quota for at most %s "
            "more.",
            time_until(explainer->core, rules->budgets_yield_ms).text);
}

void explain_preemption_policy(const struct explainer *explainer, const struct queue *queue)
{
    static const char *const reaches[] = {
        [REACH_NOWHERE] = "do not preempt others for having a lower priority",
        [REACH_OWN_QUEUE] = "may preempt pods of lower priority in the same queue",
        [REACH_ANY_QUEUE] = "may preempt pods of lower priority in any queue, but leave each queue "
                            "its guarantee",
    };
    static const char *const reclaims[] = {
        [RECLAIM_LOWER] = "lower",
        [RECLAIM_LOWER_OR_EQUAL] = "lower or equal",
        [RECLAIM_ANY] = "any",
    };
    const struct preemption *policy = &queue->spec.traits.preemption;
    SAY(explainer, TOPIC_PREEMPTION, "Pods of %s %s.", queue->spec.path, reaches[policy->reach]);
    if (policy->reclaim != RECLAIM_NOTHING && queue_has_guarantee(queue))
        SAY(explainer, TOPIC_PREEMPTION,
            "To get the queue's guarantee back, they may preempt pods of %s priority in queues "
            "that "
            "use more than their own.",
            reclaims[policy->reclaim]);
    if (policy->fence)
        SAY(explainer, TOPIC_PREEMPTION,
            "They preempt nothing outside the queue, which is fenced.");
}

static void explain_leaving(const struct explainer *explainer, const struct node *node,
                            size_t *listed)
{
    EACH_ON_NODE (pod, node) {
        if (pod->disruption->leaves_by_ms && (*listed)++ < NOTES_LISTED_MAX)
            note(explainer, (struct note){TOPIC_PREEMPTION, .pod = as_pod(pod)->owner},
                 "is stopping on %s.", node->name);
    }
}

void explain_reservations(const struct explainer *explainer, const struct scheduling_unit *unit)
{
    static const char *const purposes[] = {
        [RESERVED_FOR_MEMBERS] = "for members of its gang",
        [RESERVED_FOR_REPLACEMENT] = "for a replacement",
        [RESERVED_AFTER_EVICTION] = "for it, while pods that are in the way stop",
    };
    bool is_admitted = unit_is_of_job(unit) && unit->purpose == RESERVED_FOR_MEMBERS;
    SCOPED(counts_clear) struct counts by_node = {0};
    size_t nodes = 0, leaving = 0;
    VEC_EACH (each, unit_reservations(unit))
        counts_add(&by_node, (*each)->footprint.node, 1);
    VEC_EACH (each, unit_reservations(unit)) {
        const struct node *node = (*each)->footprint.node;
        size_t pods = (size_t)counts_get(&by_node, node);
        if (!pods)
            continue;
        counts_add(&by_node, node, -(int64_t)pods);
        if (node->name == explainer->core->nodes.nowhere) {
            SAY(explainer, TOPIC_QUOTA, "Quota is held for %zu of its pods, but no node yet.",
                pods);
            continue;
        }
        if (nodes++ >= NOTES_LISTED_MAX)
            continue;
        if (is_admitted)
            note(explainer, (struct note){TOPIC_NODES, .node = node->name},
                 "Room on %s is held for %zu of its pods.", node->name, pods);
        else
            note(explainer, (struct note){TOPIC_PREEMPTION, .node = node->name},
                 "Room on %s is held %s.", node->name, purposes[unit->purpose]);
        explain_leaving(explainer, node, &leaving);
    }
    if (nodes > NOTES_LISTED_MAX)
        SAY(explainer, is_admitted ? TOPIC_NODES : TOPIC_PREEMPTION,
            "Room is held on %zu more node%s.", nodes - NOTES_LISTED_MAX,
            plural(nodes - NOTES_LISTED_MAX));
    if (unit_progress(unit)->queued_moves)
        explain_own_moves(explainer, unit);
    else if (unit->is_confined)
        SAY(explainer, TOPIC_ADVICE,
            "Nothing has to change. It replaces a pod that is moving, and room is held for it.");
    else if (unit_awaits_victims(unit))
        SAY(explainer, TOPIC_ADVICE,
            "Nothing has to change. It starts once the pods in its way have stopped, and its room "
            "is held for at most %s more.",
            time_until(explainer->core, unit_progress(unit)->deadline_ms).text);
}

/* Asks the planner, under whatever the caller has changed in a trial since `mark`, and undoes that.
 * Returns how many pods would be evicted. */
static size_t count_victims(const struct explainer *explainer, size_t mark)
{
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, explainer->core, explainer->pod->unit, explainer->pod))
        plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT);
    undo_to(explainer->core, mark);
    return plan.victims.count;
}

/* True if only min_run_time keeps it from evicting at `due_ms`. */
static bool explain_min_run_time(const struct explainer *explainer, int64_t due_ms)
{
    struct core *core = explainer->core;
    size_t mark = undo_mark(core);
    TRY_SET(core, core->now_ms, MAX(core->now_ms, due_ms));
    SCOPED(plan_clear) struct plan plan;
    bool is_complete = plan_init(&plan, core, explainer->pod->unit, explainer->pod);
    plan.ignores_min_run_time = true;
    if (is_complete)
        plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT);
    undo_to(core, mark);
    VEC_EACH (victim, &plan.victims)
        due_ms = MAX(due_ms, victim_spared_until_ms(core, victim->footprint));
    if (plan.victims.count)
        SAY(explainer, TOPIC_PREEMPTION,
            "In %s at most it may preempt %zu pod%s, which would make room; until then, "
            "min_run_time protects work that has just started.",
            time_until(core, due_ms).text, (size_t)plan.victims.count, plural(plan.victims.count));
    return plan.victims.count > 0;
}

/* True if evictions would help, once the queue's delay for reclaim is over. */
static bool explain_evictions(const struct explainer *explainer, const resources_t *charge)
{
    struct core *core = explainer->core;
    const struct footprint *pod = &explainer->pod->footprint;
    const struct queue_spec *queue = &pod->app->queue->spec;
    int64_t due_ms =
        MAX(pod->created_ms + queue->traits.preemption.delay_ms, pod->disruption->backoff_until_ms);
    size_t mark = undo_mark(core);
    TRY_SET(core, core->now_ms, MAX(core->now_ms, due_ms));
    struct preemption_rules rules = preemption_rules_of(core, explainer->pod, charge, false);
    size_t victims = count_victims(explainer, mark);
    explain_preemption_policy(explainer, pod->app->queue);
    if (queue->traits.preemption.reclaim != RECLAIM_NOTHING && !rules.reclaims &&
        !rules.takes_borrowed)
        SAY(explainer, TOPIC_PREEMPTION, "It cannot take quota back from other queues, since %s.",
            queue->quota.guaranteed.count ? "it does not fit within its queue's guarantee"
                                          : "its queue has no guarantee");
    explain_protections(explainer, &rules);
    if (victims && due_ms > core->now_ms)
        SAY(explainer, TOPIC_PREEMPTION, "In %s it may preempt %zu pod%s, which would make room.",
            time_until(core, due_ms).text, victims, plural(victims));
    else if (victims)
        SAY(explainer, TOPIC_PREEMPTION,
            "Preempting %zu pod%s would make room, once its turn comes.", victims, plural(victims));
    else if (explain_min_run_time(explainer, due_ms))
        return true;
    else
        SAY(explainer, TOPIC_PREEMPTION, "Preemption cannot make enough room for it.");
    return victims > 0;
}

void explain_preemption(const struct explainer *explainer)
{
    struct pod_info *pod = explainer->pod;
    SCOPED(plan_clear) struct plan plan;
    bool is_complete = plan_init(&plan, explainer->core, pod->unit, pod);
    if (pod->unit)
        explain_reservations(explainer, pod->unit);
    if (unit_holds_nodes(explainer->core, pod->unit))
        return;
    if (pod->footprint.disruption->never_preempts) {
        SAY(explainer, TOPIC_PREEMPTION, "Its preemptionPolicy is Never.");
    } else if (!is_complete) {
        SAY(explainer, TOPIC_PREEMPTION,
            "Nothing is preempted for a gang until all its members exist.");
    } else {
        /* A gang's right to reclaim goes by what all its members ask for. */
        if (plan.combinations)
            plan_assign(&plan, 0);
        bool evictions_help = explain_evictions(
            explainer, plan.combinations ? &plan.request : charge_of(&pod->footprint));
        if (!evictions_help && is_critical(&pod->footprint) && !is_system(&pod->footprint))
            SAY(explainer, TOPIC_PREEMPTION,
                "Only in system_namespaces may a DaemonSet's or system-critical pod take another "
                "queue's guarantee.");
    }
}
