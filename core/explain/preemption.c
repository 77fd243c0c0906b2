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

static struct ruling judge(const struct core *core, const struct rights *rights,
                           const struct ask *victim)
{
    if (victim->conduct.leaves_by_ms)
        return PROTECTED_BY(PROTECTION_STOPPING);
    if (!victim->app)
        return PROTECTED_BY(PROTECTION_NO_QUEUE);
    if (!victim->conduct.evictable)
        return PROTECTED_BY(PROTECTION_STOPPING);
    struct ruling ruling = rights_judge(rights, victim, needs_charge(victim->needs));
    if (ruling.rule && !budgets_allow(&core->budgets, victim))
        ruling.protection = PROTECTION_BUDGET;
    return ruling;
}

static void remark_on_protections(const struct inquiry *inquiry, const struct rights *rights)
{
    size_t counts[PROTECTION_COUNT] = {0}, total = 0;
    bool budget_delays = false;
    VEC_EACH (node, &inquiry->core->fleet.sorted) {
        LIST_EACH (ask, &(*node)->asks, struct ask, member) {
            if (ask->is_hold || !ask->namespace)
                continue;
            struct ruling ruling = judge(inquiry->core, rights, ask);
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
        SAY(inquiry, TOPIC_PREEMPTION, "Of the %zu pod%s on nodes: %s.", total, plural(total),
            text.data);
    if (budget_delays)
        SAY(inquiry, TOPIC_PREEMPTION,
            "Disruption budgets delay its reclaim of borrowed quota for %lld s more at most.",
            seconds_until(inquiry->core, rights->budgets_yield_ms));
    if (counts[PROTECTION_BUDGET])
        SAY(inquiry, TOPIC_ADVICE,
            "Loosen the disruption budgets of the pods that it may displace.");
}

void remark_on_preemption_policy(const struct inquiry *inquiry, const struct queue *queue)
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
    SAY(inquiry, TOPIC_PREEMPTION, "Pods of %s %s, and reclaim its guarantee from %s%s.",
        queue->spec.path, reaches[policy->reach], reclaims[policy->reclaim],
        policy->fence ? "; it is fenced" : "");
}

static void remark_on_holds(const struct inquiry *inquiry, const struct party *party)
{
    static const char *const purposes[] = {
        [HOLDING_SEATS] = "for members of its gang",
        [HOLDING_VACANCY] = "for a replacement",
        [HOLDING_VACATED] = "for it, while pods that are in the way stop",
        [HOLDING_COLLECTED] = "for it as pods end, since it was overtaken for too long",
    };
    const char *purpose = party->holding < ARRAY_COUNT(purposes) ? purposes[party->holding] : NULL;
    size_t leaving = 0;
    for (size_t i = 0; i < MIN(party->holds.count, REMARKS_LISTED_MAX); i++) {
        const struct node *node = party->holds.items[i]->node;
        if (i && node == party->holds.items[i - 1]->node)
            continue;
        remark(inquiry, (struct remark){TOPIC_PREEMPTION, .node = node->name},
               "Room on %s is held %s.", node->name, text_or(purpose, "for it"));
        LIST_EACH (ask, &node->asks, struct ask, member) {
            if (!ask->is_hold && ask->conduct.leaves_by_ms && leaving++ < REMARKS_LISTED_MAX)
                remark(inquiry, (struct remark){TOPIC_PREEMPTION, .pod = ask->owner},
                       "is stopping there.");
        }
    }
    if (party->holding >= HOLDING_VACATED)
        SAY(inquiry, TOPIC_ADVICE, "Wait: the room is held for %lld s more at most.",
            seconds_until(inquiry->core, party->deadline_ms));
}

/* Tries the plan as it will be once the queue's delay for reclaim is over. True if it works. */
static bool try_plan(const struct inquiry *inquiry, struct plan *plan)
{
    struct core *core = inquiry->core;
    struct ask *ask = inquiry->ask;
    const struct queue *queue = ask->app->queue;
    int64_t now_ms = core->now_ms,
            due_ms = MAX(ask->created_ms + queue->spec.traits.preemption.delay_ms,
                         ask->conduct.rests_until_ms);
    long long delay_s = seconds_until(core, due_ms);
    core->now_ms = MAX(now_ms, due_ms);
    struct rights rights = rights_of(core, ask, needs_charge(ask->needs), false);
    if (ask->lane->choices.count)
        rights = rights_of(core, ask, choice_charge(ask->lane->choices.items), false);
    bool works = plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT) && plan->victims.count;
    core->now_ms = now_ms;
    if (queue->spec.traits.preemption.reclaim != RECLAIM_NOTHING && !rights.reclaims &&
        !rights.takes_borrowed)
        SAY(inquiry, TOPIC_PREEMPTION, "It cannot reclaim, since %s.",
            queue->spec.quota.guaranteed.count ? "it does not fit within its queue's guarantee"
                                               : "its queue is guaranteed nothing");
    remark_on_protections(inquiry, &rights);
    if (works && delay_s)
        SAY(inquiry, TOPIC_PREEMPTION, "In %lld s it may evict %u pod%s, which would make room.",
            delay_s, plan->victims.count, plural(plan->victims.count));
    else if (works)
        SAY(inquiry, TOPIC_PREEMPTION, "Evicting %u pod%s would make room, once its turn comes.",
            plan->victims.count, plural(plan->victims.count));
    else
        SAY(inquiry, TOPIC_PREEMPTION, "No eviction that it may cause would let it start.");
    return works;
}

/* The planner is asked again, for the same pod with a priority just above every victim's. */
static void advise_on_priority(const struct inquiry *inquiry)
{
    struct ask *ask = inquiry->ask;
    int32_t priority = ask->priority, highest = INT32_MIN;
    ask->priority = SYSTEM_CRITICAL_PRIORITY - 1;
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, inquiry->core, ask->party, ask) &&
        plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT)) {
        VEC_EACH (victim, &plan.victims)
            highest = MAX(highest, victim->ask->priority);
    }
    ask->priority = priority;
    if (plan.victims.count && highest >= priority)
        SAY(inquiry, TOPIC_ADVICE, "Give it a priority above %d; it could then evict %u pod%s.",
            highest, plan.victims.count, plural(plan.victims.count));
}

/* Likewise, for a critical pod as if it were in a system namespace. */
static void advise_on_namespace(const struct inquiry *inquiry)
{
    struct ask *ask = inquiry->ask;
    ask->conduct.in_system_namespace = true;
    SCOPED(plan_clear) struct plan plan;
    bool works = plan_init(&plan, inquiry->core, ask->party, ask) &&
                 plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT) && plan.victims.count;
    ask->conduct.in_system_namespace = false;
    if (!works)
        return;
    SAY(inquiry, TOPIC_PREEMPTION,
        "Only in system_namespaces may a DaemonSet's or system-critical pod take another queue's "
        "guarantee.");
    SAY(inquiry, TOPIC_ADVICE,
        "If the cluster needs this pod, add %s to system_namespaces; it could then evict %u pod%s.",
        ask->namespace, plan.victims.count, plural(plan.victims.count));
}

/* False if members are missing, so that there is nothing to plan. */
static bool inquire_plan(const struct inquiry *inquiry, bool *is_blocked)
{
    SCOPED(plan_clear) struct plan plan;
    bool is_complete = plan_init(&plan, inquiry->core, inquiry->ask->party, inquiry->ask);
    if (is_complete) {
        remark_on_preemption_policy(inquiry, inquiry->ask->app->queue);
        *is_blocked = !try_plan(inquiry, &plan);
    }
    return is_complete;
}

void inquire_preemption(const struct inquiry *inquiry)
{
    const struct ask *ask = inquiry->ask;
    bool is_blocked = false;
    if (ask->party && ask->party->holds.count)
        remark_on_holds(inquiry, ask->party);
    else if (ask->conduct.never_preempts)
        SAY(inquiry, TOPIC_PREEMPTION, "Its preemptionPolicy is Never.");
    else if (!inquire_plan(inquiry, &is_blocked))
        SAY(inquiry, TOPIC_PREEMPTION, "Nobody is evicted for a gang that is not complete.");
    else
        advise_on_priority(inquiry);
    if (is_blocked && ask_is_critical(ask) && !ask_is_system(ask))
        advise_on_namespace(inquiry);
}
