/* Making a plan real: Bindings at once, or else holds, and then the evictions that vacate them. */
#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/plan/plan.h"

static void start(struct plan *plan)
{
    struct core *core = plan->core;
    struct scheduling_unit *gang = unit_is_gang(plan->unit) ? plan->unit : NULL;
    if (gang) {
        unit_drop_reservations(core, gang);
        gang->overtaken_ms = 0;
        gang_touch(core, gang->app);
        /* A member may have fitted only beside one that stood before it. */
        VEC_EACH (place, &plan->places)
            place->turn = place->stood;
        places_sort(plan);
    }
    /* Seats first, since placing a member would change how the rest are told apart. */
    VEC_EACH (place, &plan->places) {
        if (gang && place->is_seat) {
            unit_reservation(core, gang, place->pod, place->node, true);
            gang->purpose = RESERVED_SEATS;
        }
    }
    VEC_EACH (place, &plan->places) {
        if (!place->is_seat)
            pod_info_bind(core, place->pod, place->node);
    }
}

static int64_t last_eviction_ms(const struct plan *plan)
{
    int64_t last_ms = 0;
    VEC_EACH (victim, &plan->victims)
        last_ms = MAX(last_ms,
                      plan->core->now_ms + victim_grace_ms(plan->core, victim) + LEAVING_SLACK_MS);
    return last_ms;
}

/* When the last pod that the plan counts on should have gone, given when its victims will have. */
static int64_t last_departure_ms(const struct plan *plan, int64_t last_ms)
{
    const struct core *core = plan->core;
    VEC_EACH (place, &plan->places) {
        LIST_EACH (pod, &place->node->pods, struct pod_info, member)
            last_ms = MAX(last_ms, pod->disruption.leaves_by_ms);
    }
    /* Else it waits for quota, or for a pod on another node. */
    if (last_ms <= core->now_ms) {
        LIST_EACH (pod, &core->leaving, struct pod_info, leaving)
            last_ms = MAX(last_ms, pod->disruption.leaves_by_ms);
    }
    return MAX(last_ms, core->now_ms + LEAVING_SLACK_MS);
}

static void note_cascade(const struct plan *plan)
{
    int64_t now_ms = plan->core->now_ms;
    int64_t began_ms = plan->leader->cascade_ms ? plan->leader->cascade_ms : now_ms;
    if (plan->aim == AIM_COLLECT)
        return;
    VEC_EACH (place, &plan->places) {
        place->pod->cascade_ms = began_ms;
        place->pod->won_ms = now_ms;
    }
    VEC_EACH (victim, &plan->victims) {
        struct app *app = victim->pod->app;
        if (victim->pod->is_reservation)
            continue;
        app->cascade_ms = MAX(app->cascade_ms, began_ms);
        app->replaced_until_ms = now_ms + victim_grace_ms(plan->core, victim) + LEAVING_SLACK_MS;
    }
}

static void reservation(struct plan *plan)
{
    struct core *core = plan->core;
    struct scheduling_unit *unit = plan->unit =
        plan->unit ? plan->unit : unit_for_pod(core, plan->leader);
    unit_drop_reservations(core, unit);
    note_cascade(plan);
    unit->purpose = plan->aim == AIM_COLLECT ? RESERVED_COLLECTED : RESERVED_VACATED;
    VEC_EACH (place, &plan->places) {
        unit_reservation(core, unit, place->pod, place->node, place->is_seat);
        if (unit->purpose == RESERVED_VACATED && !place->is_seat)
            core_act(core, &(struct action){ACTION_NOMINATE, place->pod->owner, place->node->name});
    }
    int64_t evicted_ms = last_eviction_ms(plan);
    victims_evict(plan);
    unit->deadline_ms = plan->aim == AIM_COLLECT ? core->now_ms + core->collect_patience_ms
                                                 : last_departure_ms(plan, evicted_ms);
    if (plan->leader->vacancy)
        vacancy_fill(core, plan->leader->vacancy);
    core_wake_at(core, unit->deadline_ms);
    moves_commit(plan);
    gang_touch(core, unit->app);
    pod_info_refile(core, plan->leader);
}

void plan_commit(struct plan *plan)
{
    if (plan->aim == AIM_START)
        start(plan);
    else
        reservation(plan);
}
