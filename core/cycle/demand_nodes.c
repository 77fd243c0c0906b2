/* The idle nodes that waiting gangs count on. A gang holds no room until all of it fits, so an
 * autoscaler that can supply only a part would drop those nodes and buy them again, for ever. */
#include "core/cycle/demand.h"
#include "core/nodes/fit.h"

typedef VEC(const struct needs *) wanted_t;

static bool is_idle(const struct node *node)
{
    LIST_EACH (ask, &node->asks, struct ask, member) {
        if (!ask->conduct.daemon)
            return false;
    }
    return true;
}

static bool suits_any(struct core *core, const struct node *node, const wanted_t *wanted)
{
    VEC_EACH (needs, wanted) {
        core->work += WORK_TO_JUDGE;
        if (fit_count(node, &(*needs)->request, NULL) &&
            !node_rules_judge((*needs)->nodes, node).cause)
            return true;
    }
    return false;
}

static void gather_wanted(const struct core *core, wanted_t *wanted)
{
    SCOPED(counts_clear) struct counts seen = {0};
    LIST_EACH (gang, &core->parties, struct party, link) {
        const struct lane *lane = gang->leader ? gang->leader->lane : NULL;
        if (!lane || (lane->obstacle != OBSTACLE_NODES && !lane->would_evict) ||
            lane->first_refused)
            continue;
        VEC_EACH (needs, &gang->variants) {
            if (!counts_get(&seen, *needs))
                VEC_PUSH(wanted, *needs);
            counts_add(&seen, *needs, 1);
        }
    }
}

void demand_keep_nodes(struct core *core)
{
    wanted_t wanted = {0};
    gather_wanted(core, &wanted);
    if (wanted.count || core->has_awaited_nodes) {
        VEC_EACH (each, &core->fleet.sorted) {
            struct node *node = *each;
            bool is_awaited = wanted.count && is_idle(node) && suits_any(core, node, &wanted);
            if (is_awaited != node->is_awaited)
                list_append(&core->fleet.reheld, &node->reheld);
            node->is_awaited = is_awaited;
        }
    }
    core->has_awaited_nodes = wanted.count > 0;
    VEC_CLEAR(&wanted);
}
