/* Finds changes that are enough, and no larger than they must be.
 *
 * Each proposal is first tried at its most generous. If the subject then meets another obstacle,
 * the changes against that are added too. Once it starts, each change is dropped or made smaller
 * for as long as it still does. So what is left is always something that a trial has seen work. */
#include "base/text.h"
#include "core/advice/changes.h"

enum { SINGLES_MAX = 8, COMBINED_MAX = 3, WORKS_NAMED_MAX = 100, ROUNDS_MAX = 2 * CHANGES_MAX };

/* Changes with their ranges, and what the last trial in which they worked has found. */
struct remedy {
    struct proposal items[CHANGES_MAX];
    size_t count;
    struct advice seen;
};

struct search {
    struct core *core;
    struct pod_info *subject;
    uint64_t work_limit;
    bool ran_out;
    struct proposal_store store;
    VEC(struct work *) lists; /* Those that were thinned out. */
    VEC(struct advice) found;
};

/* What a caller wants to learn from a trial. Each part may be NULL. */
struct probe {
    proposals_t *next;          /* If the subject does not start. */
    const struct change *limit; /* If it does, `excess` is set for this change of quota. */
    amount_t excess;
    int64_t *priority_to_beat;
    struct counts *nodes; /* Those that it and the pods ahead of it get. */
};

static void observe(struct change_trial *trial, struct probe *probe)
{
    struct plan *plan = &trial->line.plan;
    if (probe->limit)
        probe->excess = change_excess(probe->limit, plan->leader->footprint.app, &plan->request);
    for (size_t i = 0; probe->priority_to_beat && i < plan->victims.count; i++)
        *probe->priority_to_beat =
            MAX(*probe->priority_to_beat,
                preemption_priority_to_beat(&plan->rules, plan->victims.items[i].footprint));
    if (!probe->nodes)
        return;
    VEC_EACH (member, &plan->members)
        counts_add(probe->nodes, member->node, 1);
    VEC_EACH (started, &plan->core->advances.started)
        counts_add(probe->nodes, (*started)->node, 1);
}

/* What the changes leave open, and advice must hold in spite of. */
struct circumstances {
    enum naming naming;
    /* A queue's turn depends on its first class that is ready, even one that cannot start, and the
     * cycle leaves many of those asleep. One trial lists them for the next. */
    struct counts *doubtful, *in_vain;
    /* The cycle keeps an advance reservation for a while after a change, and then seeks a better.
     */
    bool renews_advances;
};

/* If the subject starts, the rest of `advice` is filled in. */
static bool starts(struct search *search, struct advice *advice, struct circumstances given,
                   struct probe *probe)
{
    SCOPED(change_trial_end) struct change_trial trial;
    change_trial_begin(&trial, search->core, search->subject, advice, given.naming,
                       search->work_limit);
    trial.line.doubtful = given.doubtful;
    trial.line.renews_advances = given.renews_advances;
    if (!line_trial_play(&trial.line)) {
        search->ran_out |= !trial.line.had_turn;
        if (probe && probe->next && trial.line.had_turn)
            proposals_find(&trial, &search->store, probe->next);
        return false;
    }
    const struct plan *plan = &trial.line.plan;
    if (given.in_vain && trial.line.has_other_queues) {
        *given.in_vain = trial.line.in_vain;
        trial.line.in_vain = (struct counts){0};
    }
    advice->ahead = trial.line.ahead;
    advice->moves = plan->moves.count;
    advice->needs_checks = plan_needs_no_nodes(plan);
    advice->victims = 0;
    VEC_EACH (victim, &plan->victims)
        advice->victims += as_pod(victim->footprint) != NULL;
    if (probe)
        observe(&trial, probe);
    return true;
}

static bool works(struct search *search, struct remedy *remedy, struct probe *probe)
{
    if (search->core->nodes.work >= search->work_limit) {
        search->ran_out = true;
        return false;
    }
    struct advice advice = {.count = remedy->count};
    bool adds_nodes = false;
    for (size_t i = 0; i < remedy->count; i++) {
        advice.changes[i] = remedy->items[i].change;
        adds_nodes |= advice.changes[i].kind == CHANGE_ADD_NODES;
    }
    SCOPED(counts_clear) struct counts in_vain = {0};
    if (!starts(search, &advice, (struct circumstances){NAMED_LAST, .in_vain = &in_vain}, probe) ||
        (in_vain.size &&
         !starts(search, &advice, (struct circumstances){NAMED_LAST, &in_vain}, probe)))
        return false;
    if (advice.count && search->core->advances.all.count &&
        !starts(search, &advice, (struct circumstances){NAMED_LAST, .renews_advances = true},
                probe))
        return false;
    bool has_rivals = advice.ahead || as_gang(search->subject->unit);
    if (adds_nodes && has_rivals &&
        !starts(search, &advice, (struct circumstances){NAMED_FIRST}, probe))
        return false;
    remedy->seen = advice;
    return true;
}

/* Keeps the amount if that works. */
static bool works_with(struct search *search, struct remedy *remedy, size_t at, amount_t amount)
{
    amount_t *own = &remedy->items[at].change.amount, was = *own;
    *own = amount;
    if (amount == was || works(search, remedy, NULL))
        return true;
    *own = was;
    return false;
}

/* `least` is known not to work. Small amounts are the most likely, and the cheapest to try. */
static void bisect(struct search *search, struct remedy *remedy, size_t at)
{
    const struct proposal *own = &remedy->items[at];
    amount_t fails = 0, enough = (own->change.amount - own->least) / own->step;
    while (enough - fails > 1) {
        amount_t steps = fails + (enough - fails) / 2;
        steps = own->step > 0 ? MIN(steps, 4 * fails + 1) : steps;
        *(works_with(search, remedy, at, own->least + steps * own->step) ? &enough : &fails) =
            steps;
    }
}

/* Lowers a limit to what is in use once the subject has started. */
static bool fit_limit(struct search *search, struct remedy *remedy, size_t at)
{
    const struct change *change = &remedy->items[at].change;
    struct probe probe = {.limit = change};
    amount_t snug = works(search, remedy, &probe) ? change->amount + probe.excess : 0;
    snug = limit_round_up(change->subject, snug);
    return snug >= remedy->items[at].least && snug < change->amount &&
           works_with(search, remedy, at, snug);
}

static bool fit_priority(struct search *search, struct remedy *remedy, size_t at)
{
    int64_t to_beat = INT64_MIN;
    return works(search, remedy, &(struct probe){.priority_to_beat = &to_beat}) &&
           to_beat >= remedy->items[at].least && to_beat < remedy->items[at].change.amount &&
           works_with(search, remedy, at, to_beat + 1);
}

/* Keeps the shorter list if that works. It takes over `list`. */
static bool works_with_list(struct search *search, struct remedy *remedy, size_t at, works_t *list)
{
    struct change *change = &remedy->items[at].change, was = *change;
    change->works = list->items;
    change->amount = list->count;
    if (list->count && list->count < was.amount && works(search, remedy, NULL)) {
        VEC_PUSH(&search->lists, list->items);
        return true;
    }
    *change = was;
    VEC_CLEAR(list);
    return false;
}

/* Of the first so many to end, most are on other nodes, or free nothing that is needed. */
static void thin_out(struct search *search, struct remedy *remedy, size_t at)
{
    const struct change *change = &remedy->items[at].change;
    SCOPED(counts_clear) struct counts nodes = {0};
    if (change->kind == CHANGE_END && change->amount > 1 &&
        works(search, remedy, &(struct probe){.nodes = &nodes})) {
        works_t near = {0};
        for (size_t i = 0; i < (size_t)change->amount; i++) {
            if (work_is_on(&change->works[i], &nodes))
                VEC_PUSH(&near, change->works[i]);
        }
        works_with_list(search, remedy, at, &near);
    }
    for (size_t run = (size_t)change->amount / 2; run && !search->ran_out; run /= 2) {
        for (size_t first = 0; first < (size_t)change->amount && !search->ran_out;) {
            works_t rest = {0};
            for (size_t i = 0; i < (size_t)change->amount; i++) {
                if (i < first || i >= first + run)
                    VEC_PUSH(&rest, change->works[i]);
            }
            first += works_with_list(search, remedy, at, &rest) ? 0 : run;
        }
    }
}

static void tighten(struct search *search, struct remedy *remedy, size_t at)
{
    const struct proposal *own = &remedy->items[at];
    if (!own->step || works_with(search, remedy, at, own->least))
        return;
    if (own->change.account
            ? fit_limit(search, remedy, at)
            : own->change.kind == CHANGE_PRIORITY && fit_priority(search, remedy, at))
        return;
    bisect(search, remedy, at);
    if (own->change.account)
        fit_limit(search, remedy, at);
    if (own->change.works)
        thin_out(search, remedy, at);
}

/* The later changes are the larger ones, such as more nodes, so those go first if they can. */
static void drop_needless(struct search *search, struct remedy *remedy)
{
    for (size_t i = remedy->count; remedy->count > 1 && i-- > 0;) {
        struct remedy fewer = *remedy;
        memmove(&fewer.items[i], &fewer.items[i + 1], (--fewer.count - i) * sizeof *fewer.items);
        if (works(search, &fewer, NULL))
            *remedy = fewer;
    }
}

static struct proposal *find_same(struct remedy *remedy, const struct change *change)
{
    for (size_t i = 0; i < remedy->count; i++) {
        if (change_is_same(&remedy->items[i].change, change))
            return &remedy->items[i];
    }
    return NULL;
}

/* A configuration is refused if a limit is above one that it lies within. */
static bool raise_limits_above(struct search *search, struct remedy *remedy, size_t at)
{
    const struct change own = remedy->items[at].change;
    bool is_above = false;
    VEC_EACH (each, &search->subject->footprint.app->chain->accounts) {
        struct change above = own;
        is_above |= (*each)->queue == own.account->queue;
        above.account = *each;
        above.queue = (*each)->queue->spec.path;
        if ((*each)->kind == ACCOUNT_QUEUE)
            above.user = above.group = NULL;
        bool has_limit = own.subject ? resources_find(&(*each)->quota->max, own.subject) != NULL
                                     : (*each)->quota->max_applications != 0;
        if (!is_above || !has_limit || change_limit_now(&above) >= own.amount ||
            ((*each)->kind != ACCOUNT_QUEUE && (*each)->kind != own.account->kind))
            continue;
        struct proposal *same = find_same(remedy, &above);
        if (!same && remedy->count == CHANGES_MAX)
            return false;
        if (same)
            same->change.amount = MAX(same->change.amount, own.amount);
        else
            remedy->items[remedy->count++] = (struct proposal){above};
    }
    return true;
}

/* Whether a person would take the amount for advice, although a search may have been cut short. */
static bool is_sensible(const struct proposal *own, const struct proposal *generous)
{
    if (own->change.works)
        return own->change.amount <= WORKS_NAMED_MAX;
    return !own->change.account || !own->step || own->change.amount < generous->change.amount;
}

static bool refine(struct search *search, struct remedy *remedy)
{
    struct remedy generous = *remedy;
    drop_needless(search, remedy);
    for (size_t i = 0; i < remedy->count; i++)
        tighten(search, remedy, i);
    drop_needless(search, remedy);
    bool raises = false;
    for (size_t i = 0, count = remedy->count; i < count; i++) {
        const struct proposal *own = &remedy->items[i];
        raises |= own->change.kind == CHANGE_MAX;
        if (!is_sensible(own, find_same(&generous, &own->change)) ||
            (own->change.kind == CHANGE_MAX && !raise_limits_above(search, remedy, i)))
            return false;
    }
    bool is_as_seen = remedy->count == remedy->seen.count;
    for (size_t i = 0; raises && is_as_seen && i < remedy->count; i++)
        is_as_seen = remedy->items[i].change.amount == remedy->seen.changes[i].amount;
    return is_as_seen || works(search, remedy, NULL);
}

/* From 1, the order in which changes are added to a first one that is not enough; 0 is never. A
 * sacrifice, such as asking for less, is advised by itself or else as a last resort. */
static int rank_as_addition(enum change_kind kind, enum change_kind first, bool keeps_rules)
{
    static const int ranks[CHANGE_KINDS] = {
        [CHANGE_CREATE_MEMBERS] = 1, [CHANGE_DELETE_AHEAD] = 1,
        [CHANGE_ANY_NODE] = 1,       [CHANGE_MAX] = 2,
        [CHANGE_NOMINAL_QUOTA] = 2,  [CHANGE_UNCORDON] = 3,
        [CHANGE_REPAIR_NODES] = 3,   [CHANGE_ADD_NODES] = 5,
        [CHANGE_DEVICE_COUNT] = 7,   [CHANGE_REQUEST] = 8,
    };
    bool drops_rule = kind >= CHANGE_TOLERATION;
    switch (first) {
    case CHANGE_REQUEST:
    case CHANGE_POD_COUNT:
        return kind == first;
    case CHANGE_PREEMPTION_POLICY:
        return kind == CHANGE_WAIT ? 1 : 2 * (kind == CHANGE_PRIORITY);
    case CHANGE_WAIT:
    case CHANGE_PRIORITY:
    case CHANGE_BUDGETS:
    case CHANGE_SYSTEM_NAMESPACE:
        return kind == CHANGE_WAIT;
    case CHANGE_MAKE_ROOM:
    case CHANGE_TIME_LIMIT:
    case CHANGE_RESTART_GANG:
        return 0;
    case CHANGE_END:
        return drops_rule ? 4 : ranks[kind] * (ranks[kind] < ranks[CHANGE_ADD_NODES]);
    default:
        return drops_rule ? 4 + 2 * keeps_rules : ranks[kind];
    }
}

static bool extend(struct remedy *remedy, const proposals_t *next, bool keeps_rules)
{
    const struct proposal *best = NULL;
    int best_rank = 0;
    VEC_EACH (each, next) {
        int rank = rank_as_addition(each->change.kind, remedy->items[0].change.kind, keeps_rules);
        bool is_new = !find_same(remedy, &each->change) || each->change.kind == CHANGE_WAIT;
        if (rank && is_new && (!best || rank < best_rank)) {
            best = each;
            best_rank = rank;
        }
    }
    struct proposal *wait = best ? find_same(remedy, &best->change) : NULL;
    if (wait)
        wait->change.amount += best->change.amount;
    else if (best && remedy->count < CHANGES_MAX)
        remedy->items[remedy->count++] = *best;
    else
        return false;
    return true;
}

/* Returns how many changes it had to try together. */
static size_t pursue(struct search *search, const struct proposal *first, bool keeps_rules)
{
    struct remedy remedy = {{*first}, 1};
    /* A generous limit may fail where a small one works, by letting a large pod go first. */
    bool is_final = first->change.account && works_with(search, &remedy, 0, first->least);
    if (is_final)
        remedy.items[0].step = 0;
    for (size_t round = 0; !is_final; round++) {
        SCOPED_VEC proposals_t next = {0};
        is_final = works(search, &remedy, &(struct probe){.next = &next});
        if (!is_final && (round == ROUNDS_MAX || !extend(&remedy, &next, keeps_rules)))
            return remedy.count;
    }
    size_t count = remedy.count;
    if (refine(search, &remedy))
        VEC_PUSH(&search->found, remedy.seen);
    return count;
}

static bool is_cheap(const struct proposal *proposal)
{
    return change_resubmits(proposal->change.kind) && proposal->change.kind != CHANGE_PRIORITY;
}

/* No one proposal may use up what is left for the others. */
static void pursue_all(struct search *search, const proposals_t *proposals, uint64_t work_limit)
{
    size_t left = proposals->count;
    bool ran_out = false;
    for (int cheap = 1; cheap >= 0; cheap--) {
        VEC_EACH (first, proposals) {
            if (is_cheap(first) != cheap)
                continue;
            uint64_t work = MIN(search->core->nodes.work, work_limit);
            search->work_limit = work + (work_limit - work) / MIN(left, 3);
            search->ran_out = false;
            left--;
            if (pursue(search, first, false) > 1 && !cheap && first->change.kind != CHANGE_END)
                pursue(search, first, true);
            ran_out |= search->ran_out;
        }
    }
    search->ran_out = ran_out;
}

/* With more ahead of it than all that runs could make room for, only time helps. */
static void try_awaiting_turn(struct search *search)
{
    const works_t *running = &search->store.running;
    struct remedy remedy = {{{{CHANGE_AWAIT_TURN, running->count, .works = running->items}}}, 1};
    if (!VEC_ANY(each, &search->found, each->count == 1 && each->changes[0].kind <= CHANGE_END) &&
        works(search, &remedy, NULL))
        VEC_PUSH(&search->found, remedy.seen);
}

static int compare_advice(const void *left, const void *right)
{
    const struct advice *a = left, *b = right;
    const struct change *x = a->changes, *y = b->changes;
    return FIRST_DIFFERENCE(COMPARE(a->count, b->count), COMPARE(x->kind, y->kind),
                            COMPARE(x[a->count - 1].kind, y[b->count - 1].kind),
                            strcmp(text_or(x->subject, ""), text_or(y->subject, "")),
                            strcmp(text_or(x->pod_set, ""), text_or(y->pod_set, "")));
}

static bool has_changes_of(const struct advice *advice, const struct advice *part)
{
    size_t shared = 0;
    for (size_t i = 0; i < part->count; i++) {
        for (size_t j = 0; j < advice->count; j++)
            shared += change_is_same(&advice->changes[j], &part->changes[i]);
    }
    return shared == part->count;
}

static void report(struct search *search, advice_receiver *receive, void *context)
{
    const struct workload *gang = as_gang(search->subject->unit);
    size_t singles = 0, combined = 0;
    VEC_SORT(&search->found, compare_advice);
    VEC_EACH (advice, &search->found) {
        if (VEC_ANY(other, &search->found, other < advice && has_changes_of(advice, other)))
            continue;
        advice->subject = !gang ? FOR_POD : gang->indivisible ? FOR_JOB : FOR_GANG;
        advice->has_pod_sets = gang && gang->pod_sets.count > 1;
        if (advice->count == 1 ? singles++ < SINGLES_MAX : combined++ < COMBINED_MAX)
            receive(advice, context);
    }
}

static enum advice_outcome find(struct search *search, uint64_t budget)
{
    uint64_t work_limit = search->work_limit = search->core->nodes.work + budget;
    SCOPED_VEC proposals_t proposals = {0};
    works_list_running(search->core, search->subject, &search->store.running);
    if (search->subject->eclass->queue->spec.traits.strict)
        works_list_ahead(search->subject, &search->store.ahead);
    if (works(search, &(struct remedy){0}, &(struct probe){.next = &proposals}))
        return ADVICE_STARTS;
    bool ran_out = search->ran_out;
    pursue_all(search, &proposals, work_limit - budget / 8);
    search->work_limit = MAX(work_limit, search->core->nodes.work + budget / 8);
    try_awaiting_turn(search);
    if (search->found.count)
        return ADVICE_GIVEN;
    return ran_out || search->ran_out ? ADVICE_TOO_COSTLY : ADVICE_NONE_KNOWN;
}

enum advice_outcome core_advise(struct core *core, struct pod_info *pod, int64_t now_ms,
                                int64_t budget, advice_receiver *receive, void *context)
{
    struct pod_info *leader = pod->unit && pod->unit->leader ? pod->unit->leader : pod;
    if (!leader->eclass || worklist_has(&core->incoming, &leader->news) ||
        core->stale_gangs.count || unit_awaits_victims(leader->unit) ||
        (leader->unit && leader->unit->is_confined))
        return ADVICE_NOT_NEEDED;
    struct search search = {core, leader};
    int64_t real_ms = core->now_ms;
    core->now_ms = MAX(now_ms, real_ms);
    enum advice_outcome outcome = find(&search, (uint64_t)budget);
    core->now_ms = real_ms;
    report(&search, receive, context);
    proposal_store_clear(&search.store);
    VEC_EACH (list, &search.lists)
        free(*list);
    VEC_CLEAR(&search.lists);
    VEC_CLEAR(&search.found);
    return outcome;
}
