#include "core/pending/strict.h"

#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/cohort.h"

static void park_behind(struct core *core, struct lane *lane)
{
    lane->obstacle = OBSTACLE_ORDER;
    line_park(core, lane, &lane->queue->behind);
}

/* A replacement only takes back what its move, service or started gang had. */
static bool has_had_its_turn(const struct ask *ask)
{
    const struct party *party = ask->party;
    return party && (party->is_confined || ask->vacancy ||
                     (party_is_gang(party) && gang_has_foothold(party)));
}

bool strict_holds_back(struct core *core, struct lane *lane)
{
    const struct lane *stalled = lane->queue->stalled;
    if (!stalled || has_had_its_turn(lane->head) ||
        !line_ask_before(lane_first(stalled), lane->head))
        return false;
    park_behind(core, lane);
    return true;
}

static void drop_claim(struct core *core, struct queue *queue)
{
    if (!queue->claimant)
        return;
    account_relieve(&core->ledger, queue->claimant->app);
    core->prospects_changed = true;
    queue->claimant = NULL;
    list_remove(&queue->claiming);
    resources_clear(&queue->claim);
}

static bool may_claim(const struct core *core, const struct ask *head, const resources_t *charge)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    cohort_find_short(head->app, charge, &short_of);
    return cohort_may_contest(head->app->queue, &short_of, core->fair_sharing);
}

static const resources_t *find_claim(const struct core *core, const struct lane *lane)
{
    const struct ask *head = lane_first(lane);
    /* One that can take back whatever it lends loses nothing by lending. */
    if (lane->obstacle != OBSTACLE_QUOTA || !queue_is_in_cohort(lane->queue) ||
        lane->queue->spec.traits.preemption.reclaim == RECLAIM_ANY)
        return NULL;
    if (head->party)
        return may_claim(core, head, &head->party->request) ? &head->party->request : NULL;
    VEC_EACH (choice, &lane->choices) {
        if (may_claim(core, head, choice_charge(choice)))
            return choice_charge(choice);
    }
    return NULL;
}

void strict_note_stall(struct core *core, struct lane *lane)
{
    struct queue *queue = lane->queue;
    const struct ask *head = lane_first(lane);
    /* A gang that lacks members is not in line yet. */
    if (!queue->spec.traits.strict || has_had_its_turn(head) ||
        (lane->obstacle == OBSTACLE_OTHERS && head->party &&
         head->party->diagnosis.reason == WAIT_FOR_GANG))
        return;
    if (queue->stalled)
        park_behind(core, queue->stalled);
    queue->stalled = lane;

    const resources_t *claim = find_claim(core, lane);
    if (claim && queue->claimant == head && resources_equal(claim, &queue->claim))
        return;
    drop_claim(core, queue);
    if (!claim)
        return;
    queue->claimant = head;
    resources_copy(&queue->claim, claim);
    list_append(&queue->top->claimants, &queue->claiming);
}

void strict_note_release(struct core *core, const struct lane *lane)
{
    if (lane->queue->stalled != lane)
        return;
    lane->queue->stalled = NULL;
    line_unpark_all(core, &lane->queue->behind);
}

void strict_note_departure(struct core *core, const struct ask *ask)
{
    if (ask->app->queue->claimant == ask)
        drop_claim(core, ask->app->queue);
}

static bool goes_before(const struct queue *claiming, const struct ask *ask, int height)
{
    int order = COMPARE(cohort_height(claiming, &claiming->claim), height);
    if (!order)
        order = COMPARE(ask->priority, claiming->claimant->priority);
    return (order ? order : line_compare_age(claiming->claimant, ask)) < 0;
}

bool strict_admits(const struct ask *ask, const resources_t *charge, struct refusal *refusal)
{
    const struct queue *own = ask->app->queue;
    if (!account_admits(ask->app, charge, refusal))
        return false;
    int height = own->top->claimants.count ? cohort_height(own, charge) : 0;
    if (!height || ask_has_holds(ask))
        return true;
    VEC(const struct queue *) earlier = {0};
    LIST_EACH (queue, &own->top->claimants, struct queue, claiming) {
        if (queue != own && goes_before(queue, ask, height))
            VEC_PUSH(&earlier, queue);
    }
    VEC_EACH (queue, &earlier)
        account_charge((*queue)->claimant->app, &(*queue)->claim, 1);
    bool admits = account_admits(ask->app, charge, refusal);
    VEC_EACH (queue, &earlier)
        account_charge((*queue)->claimant->app, &(*queue)->claim, -1);
    VEC_CLEAR(&earlier);
    refusal->claimed = !admits;
    return admits;
}
