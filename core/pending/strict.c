#include "core/pending/strict.h"

#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/cohort.h"

static void block_behind(struct core *core, struct equivalence_class *eclass)
{
    eclass->obstacle = OBSTACLE_ORDER;
    pending_block(core, eclass, &eclass->queue->behind);
}

/* A replacement only takes back what its move, service or started gang had. */
static bool has_had_its_turn(const struct pod_info *pod)
{
    const struct scheduling_unit *unit = pod->unit;
    return unit &&
           (unit->is_confined || pod->vacancy || (unit_is_gang(unit) && gang_has_foothold(unit)));
}

bool strict_holds_back(struct core *core, struct equivalence_class *eclass)
{
    const struct equivalence_class *stalled = eclass->queue->stalled;
    if (!stalled || has_had_its_turn(eclass->head) ||
        !pending_pod_before(eclass_first(stalled), eclass->head))
        return false;
    block_behind(core, eclass);
    return true;
}

static void drop_claim(struct core *core, struct queue *queue)
{
    if (!queue->claimant)
        return;
    account_relieve(&core->accounts, queue->claimant->app);
    core->plans_outdated = true;
    queue->claimant = NULL;
    list_remove(&queue->claiming);
    resources_clear(&queue->claim);
}

static bool may_claim(const struct core *core, const struct pod_info *head,
                      const resources_t *charge)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    cohort_find_short(head->app, charge, &short_of);
    return cohort_may_contest(head->app->queue, &short_of, core->fair_sharing);
}

static const resources_t *find_claim(const struct core *core,
                                     const struct equivalence_class *eclass)
{
    const struct pod_info *head = eclass_first(eclass);
    /* One that can take back whatever it lends loses nothing by lending. */
    if (eclass->obstacle != OBSTACLE_QUOTA || !queue_is_in_cohort(eclass->queue) ||
        eclass->queue->spec.traits.preemption.reclaim == RECLAIM_ANY)
        return NULL;
    if (head->unit)
        return may_claim(core, head, &head->unit->request) ? &head->unit->request : NULL;
    VEC_EACH (choice, &eclass->choices) {
        if (may_claim(core, head, choice_charge(choice)))
            return choice_charge(choice);
    }
    return NULL;
}

void strict_note_stall(struct core *core, struct equivalence_class *eclass)
{
    struct queue *queue = eclass->queue;
    const struct pod_info *head = eclass_first(eclass);
    /* A gang that lacks members is not in line yet. */
    if (!queue->spec.traits.strict || has_had_its_turn(head) ||
        (eclass->obstacle == OBSTACLE_OTHERS && head->unit &&
         head->unit->diagnosis.reason == WAIT_FOR_GANG))
        return;
    if (queue->stalled)
        block_behind(core, queue->stalled);
    queue->stalled = eclass;

    const resources_t *claim = find_claim(core, eclass);
    if (claim && queue->claimant == head && resources_equal(claim, &queue->claim))
        return;
    drop_claim(core, queue);
    if (!claim)
        return;
    queue->claimant = head;
    resources_copy(&queue->claim, claim);
    list_append(&queue->top->claimants, &queue->claiming);
}

void strict_note_release(struct core *core, const struct equivalence_class *eclass)
{
    if (eclass->queue->stalled != eclass)
        return;
    eclass->queue->stalled = NULL;
    pending_unblock_all(core, &eclass->queue->behind);
}

void strict_note_departure(struct core *core, const struct pod_info *pod)
{
    if (pod->app->queue->claimant == pod)
        drop_claim(core, pod->app->queue);
}

static bool goes_before(const struct queue *claiming, const struct pod_info *pod, int height)
{
    int order = COMPARE(cohort_height(claiming, &claiming->claim), height);
    if (!order)
        order = COMPARE(pod->priority, claiming->claimant->priority);
    return (order ? order : pending_compare_age(claiming->claimant, pod)) < 0;
}

bool strict_admits(const struct pod_info *pod, const resources_t *charge, struct refusal *refusal)
{
    const struct queue *own = pod->app->queue;
    if (!account_admits(pod->app, charge, refusal))
        return false;
    int height = own->top->claimants.count ? cohort_height(own, charge) : 0;
    if (!height || pod_info_has_reservations(pod))
        return true;
    VEC(const struct queue *) earlier = {0};
    LIST_EACH (queue, &own->top->claimants, struct queue, claiming) {
        if (queue != own && goes_before(queue, pod, height))
            VEC_PUSH(&earlier, queue);
    }
    VEC_EACH (queue, &earlier)
        account_charge((*queue)->claimant->app, &(*queue)->claim, 1);
    bool admits = account_admits(pod->app, charge, refusal);
    VEC_EACH (queue, &earlier)
        account_charge((*queue)->claimant->app, &(*queue)->claim, -1);
    VEC_CLEAR(&earlier);
    refusal->claimed = !admits;
    return admits;
}
