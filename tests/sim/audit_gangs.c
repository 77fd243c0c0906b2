#include "tests/sim/audit_gangs.h"

#include "core/nodes/filter.h"
#include "core/plan/plan.h"
#include "tests/sim/violation.h"

enum { NODES_MAX = 10, MEMBERS_MAX = 8 };

/* Members of one set are alike, so each takes a node no earlier than the one before it. */
static bool can_place(struct plan *plan, size_t next, size_t first_node)
{
    if (next == plan->members.count)
        return true;
    struct core *core = plan->core;
    const struct member *member = &plan->members.items[next];
    for (size_t i = member_begins_set(plan, member) ? 0 : first_node; i < core->nodes.sorted.count;
         i++) {
        struct node *node = core->nodes.sorted.items[i];
        if (filter_node(member->shape, member->pod, node).cause)
            continue;
        size_t mark = undo_mark(core);
        try_place_copy(core, member->pod, member->shape->requirements, node);
        bool fits = can_place(plan, next + 1, i);
        undo_to(core, mark);
        if (fits)
            return true;
    }
    return false;
}

static bool is_searchable(const struct member *member)
{
    const struct requirements *wanted = member->shape->requirements;
    return !member->pod->storage && !wanted->claims && !wanted->topology.mode;
}

static bool can_start(struct plan *plan)
{
    for (size_t i = 0; i < plan->combinations; i++) {
        plan_assign(plan, i);
        if (VEC_ALL(member, &plan->members, is_searchable(member)) &&
            account_admits(plan->leader->footprint.app, &plan->request, NULL) &&
            can_place(plan, 0, 0))
            return true;
    }
    return false;
}

static bool lacks_only_room_or_quota(const struct core *core,
                                     const struct equivalence_class *eclass)
{
    const struct workload *gang = as_gang(eclass_unit(eclass));
    return gang && !unit_reservations(&gang->unit)->count && !eclass->held_by &&
           !eclass->queue->spec.traits.strict &&
           gang_progress(gang)->backoff_until_ms <= core->now_ms &&
           (eclass->reason == WHY_NO_NODE || eclass->reason == WHY_QUOTA);
}

static void audit_gang(struct core *core, struct pod_info *leader)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, leader->unit, leader) || plan.members.count > MEMBERS_MAX ||
        !can_start(&plan))
        return;
    /* The planner tries only some orders of unlike members, and never takes a placement back. */
    bool may_miss = plan.sets.count > 1 || leader->footprint.requirements->pod_rules.count;
    if (may_miss && !plan_choose(&plan, AIM_FORESEE, AIM_FORESEE))
        skip("the search for a gang, since its unlike members fit only in a very tight packing");
    else
        violation("the gang of %s waits, though a search of every placement starts it",
                  leader->footprint.name);
}

void audit_waiting_gangs(struct core *core)
{
    if (core->nodes.sorted.count > NODES_MAX)
        return;
    EACH_ECLASS (eclass, core) {
        if (lacks_only_room_or_quota(core, eclass))
            audit_gang(core, eclass_first(eclass));
    }
}
