/* A rehearsal plays the real order with the real accounts as if every node had room, and is then
 * undone, so headroom is spent once across the tree and by those who would really get it. */
#include "core/demand.h"

#include "core/party.h"

struct step {
    const struct ask *ask;
    bool started_app;
};

struct rehearsal {
    struct core *core;

    VEC(struct step) steps;
};

static void pretend(struct rehearsal *rehearsal, const struct ask *ask)
{
    struct app *app = ask->app;
    VEC_PUSH(&rehearsal->steps, {ask, !app->running});
    account_set_running(app, true);
    account_charge(app, request_of(ask), 1);
    /* An app that only pretends to start stays in a shared lane, so its share must stay 0. */
    if (app->share > 0)
        line_reorder(rehearsal->core, app);
}

static void undo(struct rehearsal *rehearsal)
{
    while (rehearsal->steps.count) {
        const struct step *step = &rehearsal->steps.items[--rehearsal->steps.count];
        struct app *app = step->ask->app;
        account_charge(app, request_of(step->ask), -1);
        account_set_running(app, !step->started_app);
        if (app->share > 0)
            line_reorder(rehearsal->core, app);
    }
    VEC_CLEAR(&rehearsal->steps);
}

static void join(struct core *core, struct lane *lane)
{
    struct ask *first = ORDERED_FIRST(&lane->asks, struct ask, in_lane);
    /* Holds are charged already. */
    bool is_demand =
        lane->obstacle == OBSTACLE_NODES && (!first->party || !first->party->holds.count);
    if (is_demand && first != lane->first_refused && payer_is_limited(lane->payer))
        line_set_head(core, lane, first);
}

/* Plays the lanes that have joined. Asks unschedulable since before the given time spend nothing.
 */
static void rehearse(struct core *core, int64_t impatient_before_ms)
{
    struct rehearsal rehearsal = {.core = core};
    for (struct lane *lane; (lane = line_next(core));) {
        struct ask *ask = lane->head, *next = ORDERED_NEXT(ask, struct ask, in_lane);
        bool spends = !ask->unschedulable || ask->unschedulable_since_ms >= impatient_before_ms;
        if (spends && !account_admits(ask->app, request_of(ask), &lane->refusal))
            next = lane->first_refused = ask;
        else if (spends)
            pretend(&rehearsal, ask);
        line_set_head(core, lane, next == lane->first_refused ? NULL : next);
    }
    undo(&rehearsal);
}

/* Unschedulable asks stand at the front of their lanes, behind any that have just come. */
static bool has_impatient_asks(const struct shape *shape, int64_t before_ms)
{
    LIST_EACH (lane, &shape->parked, struct lane, parked) {
        if (!payer_is_limited(lane->payer))
            continue;
        ORDERED_EACH (ask, &lane->asks, struct ask, in_lane) {
            if (ask->unschedulable && ask->unschedulable_since_ms < before_ms)
                return true;
            if (!ask->unschedulable && !ask->news.list)
                break;
        }
    }
    return false;
}

bool demand_measure(struct core *core, int64_t now_ms)
{
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        lane->first_refused = lane->obstacle == OBSTACLE_QUOTA
                                  ? ORDERED_FIRST(&lane->asks, struct ask, in_lane)
                                  : NULL;
    }
    /* Asks that have waited long still spend headroom against their own shape. */
    int64_t impatient_before_ms = now_ms - core->demand_patience_ms + 1;
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
        if (!has_impatient_asks(shape, impatient_before_ms))
            continue;
        LIST_EACH (lane, &shape->parked, struct lane, parked)
            join(core, lane);
        rehearse(core, INT64_MIN);
    }
    LIST_EACH (lane, &core->lanes, struct lane, link)
        join(core, lane);
    rehearse(core, impatient_before_ms);

    LIST_EACH (lane, &core->lanes, struct lane, link) {
        if (lane->first_refused && lane->obstacle == OBSTACLE_NODES)
            return true;
    }
    return false;
}
