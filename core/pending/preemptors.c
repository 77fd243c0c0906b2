#include "core/pending/preemptors.h"

#include "core/pending/state.h"

void preemptors_add(struct core *core, struct scheduling_unit *unit)
{
    /* A move's destination is charged to nobody. */
    if (unit->is_confined)
        return;
    struct preemptor *preemptor = unit_progress_ensure(unit)->preemptor =
        xmalloc(sizeof *preemptor);
    *preemptor = (struct preemptor){.unit = unit};
    VEC_EACH (each, unit_reservations(unit))
        resources_add(&preemptor->charge, charge_of(&(*each)->footprint), 1);
    list_append(&core->preemptors, &preemptor->link);
}

void preemptors_remove(struct scheduling_unit *unit)
{
    struct preemptor *preemptor = unit_progress(unit)->preemptor;
    if (!preemptor)
        return;
    list_remove(&preemptor->link);
    resources_clear(&preemptor->charge);
    free(preemptor);
    unit->progress->preemptor = NULL;
}

void preemptors_review(struct core *core)
{
    size_t mark = undo_mark(core);
    core->nodes.work += core->preemptors.count * WORK_TO_JUDGE;
    for (struct list_link *link = core->preemptors.last; link; link = link->previous) {
        struct preemptor *own = CONTAINER_OF(link, struct preemptor, link);
        own->has_quota = !chain_is_limited(own->unit->app->chain);
        own->counted = core->queues.root->holdings.changes;
        if (own->has_quota)
            continue;
        try_charge(core, own->unit->app, &own->charge, -1);
        own->has_quota = account_admits(own->unit->app, &own->charge, NULL);
    }
    undo_to(core, mark);
}

/* A trial may have removed some or all of its reservations already. */
static void try_without(struct core *core, const struct preemptor *preemptor)
{
    struct app *app = preemptor->unit->app;
    if (!VEC_ANY(each, unit_reservations(preemptor->unit), (*each)->footprint.is_removed)) {
        try_charge(core, app, &preemptor->charge, -1);
        return;
    }
    VEC_EACH (each, unit_reservations(preemptor->unit)) {
        if (!(*each)->footprint.is_removed)
            try_charge(core, app, charge_of(&(*each)->footprint), -1);
    }
}

bool preemptor_admits(struct core *core, const struct scheduling_unit *unit,
                      const resources_t *request, bool is_nested)
{
    /* More than it has reserved, or another flavor, might be what a later one waits for. */
    if (!preemptor_has_quota(unit) ||
        !resources_within(request, &unit_progress(unit)->preemptor->charge))
        return false;
    if (!is_nested &&
        unit_progress(unit)->preemptor->counted == core->queues.root->holdings.changes)
        return true;
    size_t mark = undo_mark(core);
    bool admits = false;
    for (const struct preemptor *later = unit_progress(unit)->preemptor;
         !admits && (later = LIST_NEXT(later, struct preemptor, link));) {
        core->nodes.work += WORK_TO_JUDGE;
        try_without(core, later);
        admits = account_admits(unit->app, request, NULL);
    }
    undo_to(core, mark);
    return admits;
}
