/* The idle nodes that waiting gangs count on. A gang holds no room until all of it fits, so an
 * autoscaler that can supply only a part would drop those nodes and buy them again, for ever. */
#include "core/cycle/demand.h"
#include "core/nodes/fit.h"

typedef VEC(const struct requirements *) wanted_t;

static bool is_idle(const struct node *node)
{
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        if (!pod->disruption.daemon)
            return false;
    }
    return true;
}

static bool suits_any(struct core *core, const struct node *node, const wanted_t *wanted)
{
    VEC_EACH (requirements, wanted) {
        core->work += WORK_TO_JUDGE;
        if (fit_count(node, &(*requirements)->request, NULL) &&
            !node_rules_judge((*requirements)->nodes, node).cause)
            return true;
    }
    return false;
}

static void gather_wanted(const struct core *core, wanted_t *wanted)
{
    SCOPED(counts_clear) struct counts seen = {0};
    LIST_EACH (gang, &core->units, struct scheduling_unit, link) {
        const struct equivalence_class *eclass = gang->leader ? gang->leader->eclass : NULL;
        if (!eclass || (eclass->obstacle != OBSTACLE_NODES && !eclass->would_evict) ||
            eclass->first_refused)
            continue;
        VEC_EACH (requirements, &gang->assignments) {
            if (!counts_get(&seen, *requirements))
                VEC_PUSH(wanted, *requirements);
            counts_add(&seen, *requirements, 1);
        }
    }
}

void demand_keep_nodes(struct core *core)
{
    wanted_t wanted = {0};
    gather_wanted(core, &wanted);
    if (wanted.count || core->has_awaited_nodes) {
        VEC_EACH (each, &core->nodes.sorted) {
            struct node *node = *each;
            bool is_awaited = wanted.count && is_idle(node) && suits_any(core, node, &wanted);
            if (is_awaited != node->is_awaited)
                list_append(&core->nodes.reservations_changed, &node->reservations_changed);
            node->is_awaited = is_awaited;
        }
    }
    core->has_awaited_nodes = wanted.count > 0;
    VEC_CLEAR(&wanted);
}
