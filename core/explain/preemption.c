/* What is under way for an ask, or why displacing others does not help it. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/plan/plan.h"

static const char *const protection_words[] = {
    [PROTECTION_NONE] = "it may displace",
    [PROTECTION_NO_QUEUE] = "of other schedulers",
    [PROTECTION_CRITICAL] = "of DaemonSets, or system-critical",
    [PROTECTION_STOPPING] = "starting or stopping",
    [PROTECTION_BUDGET] = "protected by a disruption budget",
    [PROTECTION_EXEMPT] = "in queues that are exempt",
    [PROTECTION_FENCE] = "outside its queue's fence or cohort",
    [PROTECTION_PRIORITY] = "whose priority is not lower",
    [PROTECTION_GUARANTEE] = "within their queue's guarantee",
    [PROTECTION_SHARE] = "within their queue's fair share",
    [PROTECTION_CASCADE] = "that have just won their place by preemption",
    [PROTECTION_POLICY] = "beyond the reach of its queue's policy",
};

static long long seconds_until(const struct core *core, int64_t at_ms)
{
    return (MAX(at_ms - core->now_ms, 0) + 999) / 1000;
}

static struct ruling judge(const struct core *core, const struct preemption_rules *rules,
                           const struct pod_info *victim)
{
    if (victim->disruption.leaves_by_ms)
        return PROTECTED_BY(PROTECTION_STOPPING);
    if (!victim->app)
        return PROTECTED_BY(PROTECTION_NO_QUEUE);
    if (!victim->disruption.evictable)
        return PROTECTED_BY(PROTECTION_STOPPING);
    struct ruling ruling =
        preemption_judge(rules, victim, requirements_charge(victim->requirements));
    if (ruling.rule && !budgets_allow(&core->budgets, victim))
        ruling.protection = PROTECTION_BUDGET;
    return ruling;
}

static void note_on_protections(const struct explainer *explainer,
                                const struct preemption_rules *rules)
{
    size_t counts[PROTECTION_COUNT] = {0}, total = 0;
    bool budget_delays = false;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        LIST_EACH (pod, &(*node)->pods, struct pod_info, member) {
            if (pod->is_reservation || !pod->namespace)
                continue;
            struct ruling ruling = judge(explainer->core, rules, pod);
            counts[ruling.protection]++;
            budget_delays |= ruling.protection && ruling.rule == EVICT_RECLAIM;
        }
    }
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
    if (budget_delays)
        SAY(explainer, TOPIC_PREEMPTION,
            "Disruption budgets delay its reclaim of borrowed quota for %lld s more at most.",
            seconds_until(explainer->core, rules->budgets_yield_ms));
    if (counts[PROTECTION_BUDGET])
        SAY(explainer, TOPIC_ADVICE,
            "Loosen the disruption budgets of the pods that it may displace.");
}

void note_on_preemption_policy(const struct explainer *explainer, const struct queue *queue)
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

static void note_on_reservations(const struct explainer *explainer,
                                 const struct scheduling_unit *unit)
{
    static const char *const purposes[] = {
        [RESERVED_SEATS] = "for members of its gang",
        [RESERVED_VACANCY] = "for a replacement",
        [RESERVED_VACATED] = "for it, while pods that are in the way stop",
        [RESERVED_COLLECTED] = "for it as pods end, since it was overtaken for too long",
    };
    const char *purpose = unit->purpose < ARRAY_COUNT(purposes) ? purposes[unit->purpose] : NULL;
    size_t leaving = 0;
    for (size_t i = 0; i < MIN(unit->reservations.count, NOTES_LISTED_MAX); i++) {
        const struct node *node = unit->reservations.items[i]->node;
        if (i && node == unit->reservations.items[i - 1]->node)
            continue;
        note(explainer, (struct note){TOPIC_PREEMPTION, .node = node->name},
             "Room on %s is held %s.", node->name, text_or(purpose, "for it"));
        LIST_EACH (pod, &node->pods, struct pod_info, member) {
            if (!pod->is_reservation && pod->disruption.leaves_by_ms &&
                leaving++ < NOTES_LISTED_MAX)
                note(explainer, (struct note){TOPIC_PREEMPTION, .pod = pod->owner},
                     "is stopping there.");
        }
    }
    if (unit->purpose >= RESERVED_VACATED)
        SAY(explainer, TOPIC_ADVICE, "Wait: the room is held for %lld s more at most.",
            seconds_until(explainer->core, unit->deadline_ms));
}

/* Tries the plan as it will be once the queue's delay for reclaim is over. True if it works. */
static bool try_plan(const struct explainer *explainer, struct plan *plan)
{
    struct core *core = explainer->core;
    struct pod_info *pod = explainer->pod;
    const struct queue *queue = pod->app->queue;
    int64_t now_ms = core->now_ms,
            due_ms = MAX(pod->created_ms + queue->spec.traits.preemption.delay_ms,
                         pod->disruption.backoff_until_ms);
    long long delay_s = seconds_until(core, due_ms);
    core->now_ms = MAX(now_ms, due_ms);
    struct preemption_rules rules =
        preemption_of(core, pod, requirements_charge(pod->requirements), false);
    if (pod->eclass->choices.count)
        rules = preemption_of(core, pod, choice_charge(pod->eclass->choices.items), false);
    bool works = plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT) && plan->victims.count;
    core->now_ms = now_ms;
    if (queue->spec.traits.preemption.reclaim != RECLAIM_NOTHING && !rules.reclaims &&
        !rules.takes_borrowed)
        SAY(explainer, TOPIC_PREEMPTION, "It cannot reclaim, since %s.",
            queue->spec.quota.guaranteed.count ? "it does not fit within its queue's guarantee"
                                               : "its queue is guaranteed nothing");
    note_on_protections(explainer, &rules);
    if (works && delay_s)
        SAY(explainer, TOPIC_PREEMPTION, "In %lld s it may evict %u pod%s, which would make room.",
            delay_s, plan->victims.count, plural(plan->victims.count));
    else if (works)
        SAY(explainer, TOPIC_PREEMPTION, "Evicting %u pod%s would make room, once its turn comes.",
            plan->victims.count, plural(plan->victims.count));
    else
        SAY(explainer, TOPIC_PREEMPTION, "No eviction that it may cause would let it start.");
    return works;
}

/* The planner is asked again, for the same pod with a priority just above every victim's. */
static void advise_on_priority(const struct explainer *explainer)
{
    struct pod_info *pod = explainer->pod;
    int32_t priority = pod->priority, highest = INT32_MIN;
    pod->priority = SYSTEM_CRITICAL_PRIORITY - 1;
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, explainer->core, pod->unit, pod) &&
        plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT)) {
        VEC_EACH (victim, &plan.victims)
            highest = MAX(highest, victim->pod->priority);
    }
    pod->priority = priority;
    if (plan.victims.count && highest >= priority)
        SAY(explainer, TOPIC_ADVICE, "Give it a priority above %d; it could then evict %u pod%s.",
            highest, plan.victims.count, plural(plan.victims.count));
}

/* Likewise, for a critical pod as if it were in a system namespace. */
static void advise_on_namespace(const struct explainer *explainer)
{
    struct pod_info *pod = explainer->pod;
    pod->disruption.in_system_namespace = true;
    SCOPED(plan_clear) struct plan plan;
    bool works = plan_init(&plan, explainer->core, pod->unit, pod) &&
                 plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT) && plan.victims.count;
    pod->disruption.in_system_namespace = false;
    if (!works)
        return;
    SAY(explainer, TOPIC_PREEMPTION,
        "Only in system_namespaces may a DaemonSet's or system-critical pod take another queue's "
        "guarantee.");
    SAY(explainer, TOPIC_ADVICE,
        "If the cluster needs this pod, add %s to system_namespaces; it could then evict %u pod%s.",
        pod->namespace, plan.victims.count, plural(plan.victims.count));
}

/* False if members are missing, so that there is nothing to plan. */
static bool explain_plan(const struct explainer *explainer, bool *waits_for_pvc)
{
    SCOPED(plan_clear) struct plan plan;
    bool is_complete = plan_init(&plan, explainer->core, explainer->pod->unit, explainer->pod);
    if (is_complete) {
        note_on_preemption_policy(explainer, explainer->pod->app->queue);
        *waits_for_pvc = !try_plan(explainer, &plan);
    }
    return is_complete;
}

void explain_preemption(const struct explainer *explainer)
{
    const struct pod_info *pod = explainer->pod;
    bool waits_for_pvc = false;
    if (pod->unit && pod->unit->reservations.count)
        note_on_reservations(explainer, pod->unit);
    else if (pod->disruption.never_preempts)
        SAY(explainer, TOPIC_PREEMPTION, "Its preemptionPolicy is Never.");
    else if (!explain_plan(explainer, &waits_for_pvc))
        SAY(explainer, TOPIC_PREEMPTION, "Nobody is evicted for a gang that is not complete.");
    else
        advise_on_priority(explainer);
    if (waits_for_pvc && pod_info_is_critical(pod) && !pod_info_is_system(pod))
        advise_on_namespace(explainer);
}
