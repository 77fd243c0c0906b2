/* A rehearsal plays the real order with the real accounts as if every node had room, and is then
 * undone, so headroom is spent once across the tree and by those who would really get it. */
#include "core/demand.h"

#include "core/party.h"

struct step {
    const struct ask *ask;
    const resources_t *charge;
    bool started_app;
};

struct rehearsal {
    struct core *core;
    VEC(struct step) steps;
};

/* What the ask would be charged for the first choice that lacks only a node, or NULL. */
static const resources_t *admitted_charge(struct lane *lane, const struct ask *ask)
{
    if (ask->party)
        return account_admits(ask->app, &ask->party->request, &lane->refusal) ? &ask->party->request
                                                                              : NULL;
    VEC_EACH (choice, &lane->choices) {
        if (!choice->refusal.account &&
            account_admits(ask->app, choice_charge(choice), &lane->refusal))
            return choice_charge(choice);
    }
    return NULL;
}

static void pretend(struct rehearsal *rehearsal, const struct ask *ask, const resources_t *charge)
{
    struct app *app = ask->app;
    VEC_PUSH(&rehearsal->steps, {ask, charge, !app->running});
    account_set_running(app, true);
    account_charge(app, charge, 1);
    /* An app that only pretends to start stays in a shared lane, so its share must stay 0. */
    if (app->share > 0)
        line_reorder(rehearsal->core, app);
}

static void undo(struct rehearsal *rehearsal)
{
    while (rehearsal->steps.count) {
        const struct step *step = &rehearsal->steps.items[--rehearsal->steps.count];
        struct app *app = step->ask->app;
        account_charge(app, step->charge, -1);
        account_set_running(app, !step->started_app);
        if (app->share > 0)
            line_reorder(rehearsal->core, app);
    }
    VEC_CLEAR(&rehearsal->steps);
}

static void join(struct core *core, struct lane *lane)
{
    struct ask *first = lane_first(lane);
    /* Holds are charged already. */
    bool is_demand =
        lane->obstacle == OBSTACLE_NODES && (!first->party || !first->party->holds.count);
    if (is_demand && first != lane->first_refused && payer_is_limited(lane->payer))
        line_set_head(core, lane, first);
}

/* Plays the lanes that have joined. Asks unschedulable since before that time spend nothing. */
static void rehearse(struct core *core, int64_t impatient_before_ms)
{
    struct rehearsal rehearsal = {.core = core};
    for (struct lane *lane; (lane = line_next(core));) {
        struct ask *ask = lane->head, *next = ORDERED_NEXT(ask, struct ask, in_lane);
        bool spends = !ask->unschedulable || ask->unschedulable_since_ms >= impatient_before_ms;
        const resources_t *charge = spends ? admitted_charge(lane, ask) : NULL;
        if (spends && !charge)
            next = lane->first_refused = ask;
        else if (spends)
            pretend(&rehearsal, ask, charge);
        line_set_head(core, lane, next == lane->first_refused ? NULL : next);
    }
    undo(&rehearsal);
}

/* Unschedulable asks stand at the front of their lanes, behind any that have just come. */
static bool has_impatient_asks(const struct shape *shape, int64_t before_ms)
{
    LIST_EACH (berth, &shape->parked, struct berth, link) {
        const struct lane *lane = berth->lane;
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
        lane->first_refused = lane->obstacle == OBSTACLE_QUOTA ? lane_first(lane) : NULL;
    }
    /* Asks that have waited long still spend headroom against their own shape. */
    int64_t impatient_before_ms = now_ms - core->demand_patience_ms + 1;
    LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
        if (!has_impatient_asks(shape, impatient_before_ms))
            continue;
        LIST_EACH (berth, &shape->parked, struct berth, link)
            join(core, berth->lane);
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
