/* What is reserved for a pod, or why evicting others does not help it. */
#include "core/explain/notes.h"
#include "core/plan/victims.h"

static const char *const protection_words[] = {
    [PROTECTION_NONE] = "it may displace",
    [PROTECTION_NO_QUEUE] = "of other schedulers",
    [PROTECTION_CRITICAL] = "of DaemonSets, or system-critical",
    [PROTECTION_STOPPING] = "starting or stopping",
    [PROTECTION_OWN_GANG] = "of its own gang",
    [PROTECTION_BUDGET] = "protected by a disruption budget",
    [PROTECTION_EXEMPT] = "in queues that are exempt",
    [PROTECTION_FENCE] = "outside its queue's fence or cohort",
    [PROTECTION_PRIORITY_FENCE] = "from which a priority fence hides its priority",
    [PROTECTION_PRIORITY] = "whose priority is not lower",
    [PROTECTION_GUARANTEE] = "within their queue's guarantee",
    [PROTECTION_SHARE] = "within their queue's fair share",
    [PROTECTION_CASCADE] = "that have just won their place by preemption",
    [PROTECTION_POLICY] = "beyond the reach of its queue's policy",
    [PROTECTION_MIN_RUN_TIME] = "that have yet to run for their queue's min_run_time",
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
            counts[protection && pod->disruption.leaves_by_ms ? PROTECTION_STOPPING : protection]++;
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
    size_t counts[PROTECTION_COUNT] = {0}, total = 0;
    count_protections(&plan, counts);
    SCOPED_BUFFER struct buffer text = {0};
    for (enum protection each = 0; each < PROTECTION_COUNT; each++) {
        total += counts[each];
        if (counts[each])
            buffer_printf(&text, "%s%zu %s", text.size ? "; " : "", counts[each],
                          protection_words[each]);
    }
    if (total)
        SAY(explainer, TOPIC_PREEMPTION, "Of the %zu pod%s on nodes: %s.", total, plural(total),
            text.data);
    if (plan.met_budget)
        SAY(explainer, TOPIC_PREEMPTION,
            "Disruption budgets delay its reclaim of borrowed quota for %lld s more at most.",
            seconds_until(explainer->core, rules->budgets_yield_ms));
}

void explain_preemption_policy(const struct explainer *explainer, const struct queue *queue)
{
    static const char *const reaches[] = {
        [REACH_NOWHERE] = "displace nobody by priority",
        [REACH_OWN_QUEUE] = "displace lower priority in their own queue",
        [REACH_ANY_QUEUE] = "displace lower priority in any queue that keeps its guarantee",
    };
    static const char *const reclaims[] = {
        [RECLAIM_NOTHING] = "nobody",
        [RECLAIM_LOWER] = "lower priority",
        [RECLAIM_LOWER_OR_EQUAL] = "lower or equal priority",
        [RECLAIM_ANY] = "any priority",
    };
    const struct preemption *policy = &queue->spec.traits.preemption;
    SAY(explainer, TOPIC_PREEMPTION, "Pods of %s %s, and reclaim its guarantee from %s%s.",
        queue->spec.path, reaches[policy->reach], reclaims[policy->reclaim],
        policy->fence ? "; it is fenced" : "");
}

static void explain_leaving(const struct explainer *explainer, const struct node *node,
                            size_t *listed)
{
    EACH_ON_NODE (pod, node) {
        if (pod->disruption.leaves_by_ms && (*listed)++ < NOTES_LISTED_MAX)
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
    VEC_EACH (each, &unit->reservations)
        counts_add(&by_node, (*each)->footprint.node, 1);
    VEC_EACH (each, &unit->reservations) {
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
    if (unit->queued_moves)
        explain_own_moves(explainer, unit);
    else if (unit->is_confined)
        SAY(explainer, TOPIC_ADVICE,
            "Wait: it replaces a pod that moves, and the room is its own.");
    else if (unit_awaits_victims(unit))
        SAY(explainer, TOPIC_ADVICE, "Wait: the room is held for %lld s more at most.",
            seconds_until(explainer->core, unit->deadline_ms));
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
            "In %lld s at most it may evict %zu pod%s, which would make room; until then, "
            "min_run_time protects work that has just started.",
            seconds_until(core, due_ms), (size_t)plan.victims.count, plural(plan.victims.count));
    return plan.victims.count > 0;
}

/* True if evictions would help, once the queue's delay for reclaim is over. */
static bool explain_evictions(const struct explainer *explainer, const resources_t *charge)
{
    struct core *core = explainer->core;
    const struct footprint *pod = &explainer->pod->footprint;
    const struct queue_spec *queue = &pod->app->queue->spec;
    int64_t due_ms =
        MAX(pod->created_ms + queue->traits.preemption.delay_ms, pod->disruption.backoff_until_ms);
    size_t mark = undo_mark(core);
    TRY_SET(core, core->now_ms, MAX(core->now_ms, due_ms));
    struct preemption_rules rules = preemption_rules_of(core, explainer->pod, charge, false);
    size_t victims = count_victims(explainer, mark);
    explain_preemption_policy(explainer, pod->app->queue);
    if (queue->traits.preemption.reclaim != RECLAIM_NOTHING && !rules.reclaims &&
        !rules.takes_borrowed)
        SAY(explainer, TOPIC_PREEMPTION, "It cannot reclaim, since %s.",
            queue->quota.guaranteed.count ? "it does not fit within its queue's guarantee"
                                          : "its queue is guaranteed nothing");
    explain_protections(explainer, &rules);
    if (victims && due_ms > core->now_ms)
        SAY(explainer, TOPIC_PREEMPTION, "In %lld s it may evict %zu pod%s, which would make room.",
            seconds_until(core, due_ms), victims, plural(victims));
    else if (victims)
        SAY(explainer, TOPIC_PREEMPTION, "Evicting %zu pod%s would make room, once its turn comes.",
            victims, plural(victims));
    else if (explain_min_run_time(explainer, due_ms))
        return true;
    else
        SAY(explainer, TOPIC_PREEMPTION, "No eviction that it may cause would let it start.");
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
    if (pod->footprint.disruption.never_preempts) {
        SAY(explainer, TOPIC_PREEMPTION, "Its preemptionPolicy is Never.");
    } else if (!is_complete) {
        SAY(explainer, TOPIC_PREEMPTION, "Nobody is evicted for a gang that is not complete.");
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
