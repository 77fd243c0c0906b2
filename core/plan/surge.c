#include "core/plan/surge.h"

int64_t surge_other_ready_replicas(struct core *core, const struct footprint *pod, int64_t most)
{
    int64_t count = 0;
    EACH_PLACED (other, pod->app) {
        if (count == most)
            break;
        core->nodes.work++;
        count += other != pod && as_pod(other) &&
                 footprint_controller(other) == footprint_controller(pod) &&
                 !other->disruption->unready && !other->disruption->leaves_by_ms;
    }
    return count;
}

bool surge_is_dispensable(struct core *core, const struct footprint *pod)
{
    return pod->disruption->may_stop_first || pod->disruption->unready ||
           surge_other_ready_replicas(core, pod, 1);
}

bool surge_has_quota(struct core *core, struct footprint *pod, const struct choice *choice)
{
    size_t mark = undo_mark(core);
    try_charge(core, pod->app, charge_of(pod), 1);
    bool admits = account_admits(pod->app, choice_charge(choice), NULL);
    undo_to(core, mark);
    return admits;
}

bool surge_fits(struct core *core, struct footprint *pod, const struct shape *shape,
                const struct node *node)
{
    size_t mark = undo_mark(core);
    try_restore(core, pod, REMOVE_ONLY);
    bool fits = !filter_node(shape, pod, node).cause;
    undo_to(core, mark);
    return fits;
}

void surge_narrow(struct core *core, struct footprint *pod, const struct shape *shape,
                  struct bitmap *nodes)
{
    size_t mark = undo_mark(core);
    try_restore(core, pod, REMOVE_ONLY);
    core->nodes.work += (uint64_t)core->nodes.sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &core->nodes.sorted) {
        if (bitmap_has(nodes, (*node)->slot) && filter_occupancy(shape, pod, *node).cause)
            bitmap_remove(nodes, (*node)->slot);
    }
    undo_to(core, mark);
}
