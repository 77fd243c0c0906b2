#include "core/cycle/backfill.h"

#include "core/cycle/attempt.h"
#include "core/cycle/shortfall.h"
#include "core/pending/ends.h"
#include "core/pending/service.h"
#include "core/plan/advance_search.h"
#include "core/quota/cohort.h"

/* These bound what one start costs. Further lines take turns. */
enum { LINES_EXAMINED_MAX = 32, CLASSES_EXAMINED_MAX = 512, SEARCH_BUDGET = PASS_BUDGET / 2 };

/* A search costs more the more nodes there are, so beyond this many the time grows with them. */
enum { OVERDRAWN_MS_MAX = 120000, OVERDRAWN_NODES = 1000 };

/* Work that is about to start: one pod on `node`, or a plan's members. */
struct passer {
    struct core *core;
    const struct pod_info *pod;
    const resources_t *charge;
    const struct node *node;
    const struct plan *plan;
    size_t examined; /* Classes. */
};

/* A search that may be needless pays for its work in time, so such searches take a small and fixed
 * part of the CPU, whatever the size of the cluster. */
static int64_t paid_at_ms(const struct core *core, uint64_t work_before)
{
    size_t sharing = core->advances.all.count + 1;
    return core->now_ms + (int64_t)((core->nodes.work - work_before) * sharing / 1000 + 1) * 1000;
}

/* Those that the holder outranks are made again beside its own, when they are next needed. One
 * that has just been made stays, or some could displace each other in a circle. */
static void end_outranked(struct core *core, const struct advance *advance)
{
    for (size_t i = core->advances.all.count - 1; i-- > 0;) {
        struct advance *other = core->advances.all.items[i];
        if (other->made_ms < core->now_ms && !(other->bit & advance->terms.beside) &&
            advance_displaces(core, advance, other))
            advance_end(core, other);
    }
}

static bool stays_for_good(const struct footprint *pod)
{
    return pod->node && as_pod(pod) && pod->disruption->never_ends && !pod->terminating &&
           footprint_end_ms(pod) == NEVER;
}

/* Whether each node that the shape may use shares a domain with a pod that the rule keeps it from,
 * and that will not end. */
static bool excludes_for_good(const struct shape *shape, const struct check *check)
{
    struct nodes *nodes = shape->nodes;
    if (check->rule->kind != RULE_ANTI_AFFINITY)
        return false;
    atom_t key = check->rule->topology_key;
    SCOPED(counts_clear) struct counts taken = {0};
    SCOPED_VEC footprints_t members =
        selector_group_members(&nodes->topology.groups, check->counts->group);
    VEC_EACH (member, &members) {
        atom_t domain =
            stays_for_good(*member) ? labels_get(&(*member)->node->spec.labels, key) : NULL;
        if (domain)
            counts_add(&taken, domain, 1);
    }
    nodes->work += members.count + nodes->sorted.count;
    return VEC_ALL(node, &nodes->sorted,
                   counts_get(&taken, labels_get(&(*node)->spec.labels, key)) ||
                       !filter_cache_allows(shape->cache, *node));
}

/* A service with more replicas than domains is common, and a search would look at every pod. The
 * class comes back to its line when it is next tried, which it is when such a pod or a node
 * changes. */
static bool no_end_can_help(const struct core *core, const struct equivalence_class *eclass)
{
    return !eclass_unit(eclass) && !attempt_may_preempt(core, eclass, &(int64_t){NEVER}) &&
           VEC_ALL(choice, &eclass->choices,
                   !choice->refusal.account && VEC_ANY(check, &choice->shape->checks,
                                                       excludes_for_good(choice->shape, check)));
}

static bool reserve(struct core *core, struct equivalence_class *eclass)
{
    if (no_end_can_help(core, eclass)) {
        line_update(core, eclass, false);
        return false;
    }
    uint64_t before = core->nodes.work;
    SCOPED(advance_terms_clear) struct advance_terms terms = {0};
    SCOPED_VEC footprints_t awaited = {0};
    if (!advance_search(core, eclass->front, &terms, &awaited)) {
        eclass->reserves_after_ms = paid_at_ms(core, before);
        eclass->failed_generation = core->generation;
        line_update(core, eclass, false);
        list_append(&core->outdated.unreviewed, &eclass->unreviewed);
        return false;
    }
    struct advance *advance = advance_new(core, eclass->front);
    advance_set_terms(core, advance, &terms, &awaited);
    advance->replan_ms = paid_at_ms(core, before);
    end_outranked(core, advance);
    if (!core->advances.are_foreseen)
        core_wake_by(core, TIMER_REVIEW, advance->terms.expires_ms);
    return true;
}

/* What the class's first pod would be charged for its choice, or its unit for all the members. */
static const resources_t *charge_for(const struct equivalence_class *eclass, size_t choice)
{
    return eclass_unit(eclass) ? eclass_unit_charge(eclass)
                               : choice_charge(&eclass->choices.items[choice]);
}

/* Whether a pod that comes to the node takes what the waiting one needs most there, or lacks. */
static bool takes_room(const struct node *node, const resources_t *taken,
                       const struct requirements *waiting)
{
    bool takes_lacking = false, takes_dominant = false;
    double most = 0;
    VEC_EACH (wanted, &waiting->request) {
        amount_t whole = resources_get(&node->spec.allocatable, wanted->name),
                 amount = resources_get(taken, wanted->name);
        if (wanted->amount > whole)
            return false;
        double share = amount_to_double(wanted->amount) / amount_to_double(whole);
        takes_lacking |= amount && wanted->amount + amount > node_free_amount(node, wanted->name);
        takes_dominant = share > most ? amount > 0 : takes_dominant;
        most = MAX(most, share);
    }
    return (takes_lacking || takes_dominant || waiting->ports.count || waiting->pod_rules.count) &&
           !node_rules_judge(waiting->nodes, node).cause;
}

static bool takes_nodes(const struct passer *passer, const struct requirements *waiting)
{
    const struct plan *plan = passer->plan;
    if (!plan)
        return takes_room(passer->node, request_of(&passer->pod->footprint), waiting);
    return !plan_needs_no_nodes(plan) &&
           VEC_ANY(member, &plan->members,
                   takes_room(member->node, request_of(member->pod), waiting));
}

static bool takes_quota(const struct passer *passer, const struct refusal *refusal,
                        const resources_t *wanted)
{
    atom_t resource = refusal->resource;
    return resource && resources_get(passer->charge, resource) &&
           chain_has(passer->pod->footprint.app->chain, refusal->account) &&
           resources_get(wanted, resource) <=
               resources_get(&refusal->account->quota->max, resource);
}

static bool is_in_the_way(const struct passer *passer, const struct equivalence_class *eclass)
{
    const struct scheduling_unit *unit = eclass_unit(eclass);
    for (size_t i = 0; i < eclass->choices.count; i++) {
        struct refusal refusal;
        const resources_t *charge = charge_for(eclass, i);
        if (account_admits(eclass->front->footprint.app, charge, &refusal)
                ? takes_nodes(passer, eclass->choices.items[i].assignment)
                : takes_quota(passer, &refusal, charge))
            return true;
    }
    /* The class has the choices of its first pod set alone. */
    if (!as_gang(unit) || eclass->reason != WHY_NO_NODE)
        return false;
    const struct requirements *unplaced = unit_failure(unit)->why_not.requirements;
    return unplaced ? takes_nodes(passer, unplaced)
                    : VEC_ANY(set, &as_gang(unit)->pod_sets,
                              set->pod_template &&
                                  takes_nodes(passer, set->pod_template->footprint.requirements));
}

static bool is_due(const struct core *core, const struct pod_info *pod)
{
    return pod->queued_ms + core->policy->patience.overtake_ms <= core->now_ms;
}

/* Whether all that follow the pod in its line are younger. */
static bool is_by_age(const struct account_chain *chain, const struct pod_info *pod)
{
    const struct pod_info *last =
        CONTAINER_OF(chain->line.last, struct equivalence_class, in_line)->front;
    return last->footprint.priority == pod->footprint.priority &&
           pod->footprint.app->queue->spec.traits.order == ORDER_AGE;
}

/* The class of the line that should have a reservation before the passer starts, or NULL. */
static struct equivalence_class *find_overtaken(struct passer *passer,
                                                const struct account_chain *chain)
{
    ORDERED_EACH (eclass, &chain->line, struct equivalence_class, in_line) {
        const struct pod_info *first = eclass->front;
        bool has_waited = is_due(passer->core, first);
        if (first == passer->pod || passer->examined++ >= CLASSES_EXAMINED_MAX ||
            (!has_waited && is_by_age(chain, first)))
            break;
        if (!has_waited || !is_in_the_way(passer, eclass))
            continue;
        bool has_turn = !pod_info_rare(first)->advance &&
                        pending_precedes(passer->core, first, charge_for(eclass, 0), passer->pod,
                                         passer->charge);
        return has_turn ? eclass : NULL;
    }
    return NULL;
}

static int compare_fronts(const void *left, const void *right)
{
    const struct equivalence_class *a = *(void *const *)left, *b = *(void *const *)right;
    return pending_compare_age(a->front, b->front);
}

static bool reserve_before(struct passer *passer)
{
    struct core *core = passer->core;
    struct list *lines = &core->advances.lines;
    const struct account_chain *own = passer->pod->footprint.app->chain;
    if (!lines->count || core->advances.all.count == ADVANCES_MAX || advances_exempt(passer->pod))
        return false;
    struct equivalence_class *found[LINES_EXAMINED_MAX + 1];
    size_t count = 0;
    uint64_t work_limit = core->nodes.work + SEARCH_BUDGET;
    count += (found[count] = find_overtaken(passer, own)) != NULL;
    for (size_t left = MIN(lines->count, LINES_EXAMINED_MAX); left > 0; left--) {
        struct account_chain *chain = LIST_FIRST(lines, struct account_chain, in_lines);
        list_remove(&chain->in_lines);
        list_append(lines, &chain->in_lines);
        if (chain != own)
            count += (found[count] = find_overtaken(passer, chain)) != NULL;
    }
    qsort(found, count, sizeof *found, compare_fronts);
    for (size_t i = 0; i < count; i++) {
        /* A hopeless class leaves its line, and the next has a turn. */
        for (struct equivalence_class *eclass = found[i]; eclass;
             eclass = find_overtaken(passer, eclass->chain)) {
            if (reserve(core, eclass))
                return true;
            if (core->nodes.work >= work_limit)
                return false;
            passer->examined = 0;
        }
    }
    return false;
}

bool backfill_reserve_before_pod(const struct placing *placing)
{
    const struct pod_info *pod = as_pod(placing->pod);
    assert(pod);
    return reserve_before(&(struct passer){
        placing->core, pod, requirements_charge(placing->assignment), placing->node});
}

bool backfill_reserve_before_plan(const struct plan *plan)
{
    return reserve_before(&(struct passer){plan->core, plan->leader, &plan->request, .plan = plan});
}

bool backfill_may_reserve_at_once(const struct equivalence_class *eclass)
{
    const struct queue *queue = eclass->queue;
    return !pod_info_rare(eclass->front)->advance &&
           (eclass->front->victims_are_overdue ||
            (queue->spec.traits.strict && queue_is_in_cohort(queue) &&
             queue->spec.traits.preemption.reclaim != RECLAIM_ANY));
}

/* A preemptor's victims must not be replaced in its room. Nor must borrowers pass the first of a
 * strict queue, unless that can take back what it lends. */
static bool reserves_at_once(const struct core *core, const struct equivalence_class *eclass)
{
    const struct queue *queue = eclass->queue;
    if (!backfill_may_reserve_at_once(eclass))
        return false;
    if (eclass->front->victims_are_overdue)
        return true;
    for (size_t i = 0; i < eclass->choices.count; i++) {
        SCOPED(resources_clear) resources_t short_of = {0};
        cohort_find_short(eclass->front->footprint.app, charge_for(eclass, i), &short_of);
        if (cohort_may_contest(queue, &short_of, core->policy->fair_sharing))
            return true;
    }
    return false;
}

static bool may_reserve(const struct equivalence_class *eclass, enum reason_code reason)
{
    const struct pod_info *first = eclass->front;
    return (reason == WHY_QUOTA || reason == WHY_NO_NODE) && !pod_has_reservations(first) &&
           !first->footprint.waits_for_preferred && !shortfall_is_permanent(eclass_unit(eclass));
}

void backfill_note_failure(struct core *core, struct equivalence_class *eclass,
                           enum reason_code reason)
{
    bool is_in_line = may_reserve(eclass, reason);
    if (!is_in_line)
        advance_end(core, pod_info_rare(eclass->front)->advance);
    is_in_line &= !eclass->reserves_after_ms;
    if (is_in_line != ordered_linked(&eclass->in_line))
        line_update(core, eclass, is_in_line);
    if (is_in_line && core->advances.all.count < ADVANCES_MAX && reserves_at_once(core, eclass))
        reserve(core, eclass);
}

struct pod_info *backfill_shorter(const struct core *core, const struct equivalence_class *eclass)
{
    struct pod_info *shortest = eclass->shortest;
    if (!eclass->held_by || !shortest || shortest == eclass->front ||
        eclass->queue->spec.traits.strict)
        return NULL;
    uint64_t passed = advances_after(core, waiter_end_ms(shortest, core->now_ms));
    return passed & eclass->held_by ? shortest : NULL;
}

/* Nobody waits again for a pod that has used up a reservation's patience. Otherwise one holder
 * after another could idle the room beside it. */
static void give_up_on_outlasting(struct core *core, const struct advance *advance)
{
    const struct account *lacks = advance->terms.lacks;
    SCOPED_VEC footprints_t placed = {0};
    endings_list_placed(core, &placed);
    VEC_EACH (each, &placed) {
        struct footprint *pod = *each;
        bool is_in_way = VEC_ANY(spare, &pod->node->spares, spare->advance == advance->bit) ||
                         (lacks && pod->app && chain_has(pod->app->chain, lacks));
        pod->has_outlasted |= is_in_way && pod->awaited_by & advance->bit &&
                              advance_patience_ends_ms(core, advance->holder, pod) <= core->now_ms;
    }
}

/* A known start that still holds is kept, unless the new one is no later. */
static void replan(struct core *core, struct advance *advance, bool holds)
{
    uint64_t before = core->nodes.work;
    SCOPED(advance_terms_clear) struct advance_terms terms = {0};
    SCOPED_VEC footprints_t awaited = {0};
    bool is_found = advance_search(core, advance->holder, &terms, &awaited);
    if (!core->advances.are_foreseen) {
        advance->replan_ms = paid_at_ms(core, before);
        advance->surprises = core->advances.surprises;
    }
    if (is_found && (!holds || terms.start_ms <= advance->terms.start_ms))
        advance_set_terms(core, advance_for_change(core, advance), &terms, &awaited);
    else if (!holds || advance->terms.start_ms == NEVER)
        advance_end(core, advance);
}

/* One pod takes any node that frees up, and without limits nothing says that another is nearer. */
static bool may_improve(const struct core *core, const struct advance *advance)
{
    return advance->surprises != core->advances.surprises &&
           (core->advances.has_seen_limits || advance->terms.lacks || advance->holder->unit);
}

/* In a busy cohort, work that a reservation does not bind takes some of its room all the time. One
 * that has promised no start first pays for its last search, and goes on collecting the rest. */
static bool must_mend(struct core *core, struct advance *advance)
{
    if (!advance_is_overdrawn(advance))
        return false;
    int64_t nodes = MAX((int64_t)core->nodes.sorted.count, OVERDRAWN_NODES);
    advance->replan_ms =
        MIN(advance->replan_ms, core->now_ms + OVERDRAWN_MS_MAX * nodes / OVERDRAWN_NODES);
    return advance->terms.start_ms != NEVER || core_wait_until(core, advance->replan_ms);
}

bool backfill_needs_review(struct core *core)
{
    bool has_placed = core->advances.placements != core->placements;
    core->advances.placements = core->placements;
    return has_placed && VEC_ANY(each, &core->advances.all, must_mend(core, *each));
}

void backfill_replan(struct core *core, struct advance *advance)
{
    replan(core, advance, false);
}

void backfill_foresee(struct core *core)
{
    advance_list_t *all = &core->advances.all;
    for (size_t i = 0, count = all->count; i < all->count; count = all->count) {
        struct advance *advance = all->items[i];
        core->nodes.work += advance->terms.stakes.count;
        if ((advance->terms.start_ms != NEVER && advance->terms.expires_ms <= core->now_ms) ||
            advance_is_overdrawn(advance))
            replan(core, advance, false);
        i += all->count == count;
    }
}

void backfill_review(struct core *core)
{
    advance_list_t *all = &core->advances.all;
    core->advances.surprises += core->advances.latest_stop_ms > core->now_ms;
    core->advances.latest_stop_ms = 0;
    for (size_t i = 0, count = all->count; i < all->count; count = all->count) {
        struct advance *advance = all->items[i];
        bool has_expired = advance->terms.expires_ms <= core->now_ms;
        if (has_expired && advance->terms.start_ms == NEVER)
            give_up_on_outlasting(core, advance);
        if (has_expired || must_mend(core, advance))
            replan(core, advance, false);
        else if (may_improve(core, advance) && core_wait_until(core, advance->replan_ms))
            replan(core, advance, true);
        if (all->count == count)
            core_wake_by(core, TIMER_REVIEW, all->items[i++]->terms.expires_ms);
    }
}

bool backfill_review_class(struct core *core, struct equivalence_class *eclass)
{
    if (eclass->reserves_after_ms && eclass->failed_generation != core->generation &&
        core_wait_until(core, eclass->reserves_after_ms)) {
        eclass->reserves_after_ms = 0;
        backfill_note_failure(core, eclass, eclass->reason);
    }
    /* Its queue may have fallen below its guarantee. */
    if (!eclass->held_by || !queue_has_guarantee(eclass->queue))
        return false;
    for (size_t i = 0; i < eclass->choices.count; i++) {
        struct binding binding =
            advances_binding(core, eclass->front, charge_for(eclass, i), NEVER);
        if (eclass->held_by & ~(binding.nodes & binding.quota))
            return true;
    }
    return false;
}
