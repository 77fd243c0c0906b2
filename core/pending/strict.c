#include "core/pending/strict.h"

#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/cohort.h"

static void block_behind(struct core *core, struct equivalence_class *eclass)
{
    eclass->reason = WHY_STRICT_ORDER;
    eclass_block(core, eclass, &eclass->queue->behind);
}

/* A replacement only takes back what its move, service or started gang had. */
static bool has_had_its_turn(const struct pod_info *pod)
{
    const struct scheduling_unit *unit = pod->unit;
    return unit && (unit->is_confined || pod->vacancy || gang_has_begun(as_gang(unit)));
}

bool strict_holds_back(struct core *core, struct equivalence_class *eclass)
{
    const struct equivalence_class *stalled = eclass->queue->stalled;
    if (!stalled || has_had_its_turn(eclass->head) ||
        !pending_before(eclass_first(stalled), eclass->head))
        return false;
    block_behind(core, eclass);
    return true;
}

static void end_reservation(struct core *core, struct queue *queue)
{
    if (!queue->reserved_for)
        return;
    account_relieve(&core->accounts, queue->reserved_for->footprint.app);
    core->plans_outdated = true;
    queue->reserved_for = NULL;
    list_remove(&queue->in_reserving);
    resources_clear(&queue->reserved);
}

static bool may_reserve(const struct core *core, const struct app *app, const resources_t *charge)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    cohort_find_short(app, charge, &short_of);
    return cohort_may_contest(app->queue, &short_of, core->policy->fair_sharing);
}

static const resources_t *quota_to_reserve(const struct core *core,
                                           const struct equivalence_class *eclass)
{
    const struct pod_info *head = eclass_first(eclass);
    const struct app *app = head->footprint.app;
    /* A queue that can take back whatever it lends loses nothing by lending. */
    if (eclass->reason != WHY_QUOTA || !queue_is_in_cohort(eclass->queue) ||
        eclass->queue->spec.traits.preemption.reclaim == RECLAIM_ANY)
        return NULL;
    if (head->unit)
        return may_reserve(core, app, &head->unit->request) ? &head->unit->request : NULL;
    const struct choice *first =
        VEC_FIND(each, &eclass->choices, may_reserve(core, app, choice_charge(each)));
    return first ? choice_charge(first) : NULL;
}

void strict_note_blocked(struct core *core, struct equivalence_class *eclass)
{
    struct queue *queue = eclass->queue;
    const struct pod_info *head = eclass_first(eclass);
    /* A gang that lacks members is not in line yet. */
    if (!queue->spec.traits.strict || has_had_its_turn(head) ||
        eclass->reason == WHY_MEMBERS_MISSING || eclass->reason == WHY_MEMBER_CANNOT_BIND)
        return;
    if (queue->stalled)
        block_behind(core, queue->stalled);
    queue->stalled = eclass;

    const resources_t *wanted = quota_to_reserve(core, eclass);
    if (wanted && queue->reserved_for == head && resources_equal(wanted, &queue->reserved))
        return;
    end_reservation(core, queue);
    if (!wanted)
        return;
    queue->reserved_for = head;
    resources_copy(&queue->reserved, wanted);
    list_append(&queue->top->reserving, &queue->in_reserving);
}

void strict_note_unblocked(struct core *core, const struct equivalence_class *eclass)
{
    if (eclass->queue->stalled != eclass)
        return;
    eclass->queue->stalled = NULL;
    eclass_unblock_all(core, &eclass->queue->behind);
}

void strict_note_departure(struct core *core, const struct pod_info *pod)
{
    if (pod->footprint.app->queue->reserved_for == pod)
        end_reservation(core, pod->footprint.app->queue);
}

static bool goes_before(const struct queue *reserving, const struct footprint *pod, int height)
{
    const struct pod_info *head = reserving->reserved_for;
    int order = COMPARE(cohort_height(reserving, &reserving->reserved), height);
    order = order ? order : COMPARE(pod->priority, head->footprint.priority);
    if (!order)
        order = as_pod(pod) ? pending_compare_age(head, as_pod(pod))
                            : COMPARE(head->queued_ms, pod->created_ms);
    return order < 0;
}

void strict_try_reserved(struct core *core, const struct footprint *pod, const resources_t *charge)
{
    const struct queue *own = pod->app->queue;
    int height = cohort_height(own, charge);
    if (!height || (as_pod(pod) && pod_has_reservations(as_pod(pod))))
        return;
    /* Each charge changes how much the other queues would borrow, so all are picked first. */
    SCOPED_VEC VEC(const struct queue *) earlier = {0};
    LIST_EACH (queue, &own->top->reserving, struct queue, in_reserving) {
        if (queue != own && goes_before(queue, pod, height))
            VEC_PUSH(&earlier, queue);
    }
    VEC_EACH (queue, &earlier)
        try_charge(core, (*queue)->reserved_for->footprint.app, &(*queue)->reserved, 1);
}
