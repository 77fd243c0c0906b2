/* The scheduling step: wake what recent changes could help, then try lanes in order. */
#include "core/fit.h"
#include "core/state.h"

/* With more freed nodes than this, searching again is cheaper than looking at each. */
enum { FREED_NODES_EXAMINED_MAX = 32 };

static void wake(struct core *core, struct shape *shape)
{
    list_remove(&shape->asleep);
    line_unpark_all(core, &shape->parked);
}

static bool may_now_fit(const struct core *core, const struct shape *shape)
{
    if (core->fleet.freed.count > FREED_NODES_EXAMINED_MAX ||
        (core->shapes.disentangle && shape->entangled))
        return true;
    LIST_EACH (node, &core->fleet.freed, struct node, freed) {
        if (fit_is_possible(shape, node))
            return true;
    }
    return false;
}

static void wake_shapes(struct core *core)
{
    if (core->fleet.freed.count || core->shapes.disentangle) {
        LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
            if (may_now_fit(core, shape))
                wake(core, shape);
        }
        LIST_EACH (node, &core->fleet.freed, struct node, freed)
            list_remove(&node->freed);
        core->shapes.disentangle = false;
    }
    LIST_EACH (tally, &core->census.grown, struct tally, grown) {
        list_remove(&tally->grown);
        VEC_EACH (shape, &tally->dependents)
            wake(core, *shape);
    }
}

static void catch_up(struct core *core)
{
    if (core->capacity_changed) {
        LIST_EACH (lane, &core->lanes, struct lane, link)
            line_reorder(core, ORDERED_FIRST(&lane->asks, struct ask, in_lane)->app);
        core->capacity_changed = false;
    }
    LIST_EACH (ask, &core->unfiled, struct ask, news) {
        line_file(core, ask);
        list_append(&core->untold, &ask->news);
    }
    LIST_EACH (account, &core->ledger.relieved, struct account, relief) {
        list_remove(&account->relief);
        line_unpark_all(core, &account->parked);
    }
    wake_shapes(core);
}

bool core_schedule(struct core *core, struct decision *decision)
{
    catch_up(core);
    for (struct lane *lane; (lane = line_next(core));) {
        struct ask *ask = lane->head;
        struct shape *shape = lane->shape;
        core->changed = true;
        if (!account_admits(ask, &lane->refusal)) {
            line_park(core, lane, &lane->refusal.account->parked);
            continue;
        }
        struct node *node = shape->asleep.list ? NULL : fit_choose(core, shape, ask);
        if (node) {
            ask_occupy(core, ask, node);
            *decision = (struct decision){ask->owner, node->name};
            return true;
        }
        list_append(&core->shapes.asleep, &shape->asleep);
        atom_assign(&shape->diagnosis, NULL);
        line_park(core, lane, &shape->parked);
    }
    return false;
}
