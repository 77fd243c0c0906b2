#include "sim/demand.h"

static bool is_demand(const struct entry *pod)
{
    if (pod->removed || !pod_is_active(pod) || pod->pod->node)
        return false;
    const struct tree *tree = entry_tree(pod);
    return text_equal(tree_text_at(pod_condition(tree, "PodScheduled"), "reason"),
                      "Unschedulable") &&
           !pod_is_expendable(tree) &&
           text_is_empty(tree_text_at(tree, "status.nominatedNodeName"));
}

static bool demand_before(const struct ordered_link *left, const struct ordered_link *right)
{
    const struct demand *a = CONTAINER_OF(left, struct demand, link),
                        *b = CONTAINER_OF(right, struct demand, link);
    return a->priority != b->priority ? a->priority > b->priority
                                      : strcmp(a->pod->key, b->pod->key) < 0;
}

static void withdraw(struct sim *sim, struct entry *pod)
{
    if (!pod->demand)
        return;
    ordered_remove(&sim->autoscaler.demand, &pod->demand->link);
    packable_pod_clear(&pod->demand->packable);
    free(pod->demand);
    pod->demand = NULL;
}

void demand_note_pod(struct sim *sim, struct entry *pod)
{
    withdraw(sim, pod);
    if (!sim->autoscaler.keeps_demand || !is_demand(pod))
        return;
    pod->demand = xmalloc(sizeof *pod->demand);
    *pod->demand =
        (struct demand){.pod = pod, .priority = number_at(entry_tree(pod), "spec.priority", 0)};
    ordered_insert(&sim->autoscaler.demand, &pod->demand->link, demand_before);
}

struct demand *demand_first(struct sim *sim)
{
    if (!sim->autoscaler.keeps_demand) {
        sim->autoscaler.keeps_demand = true;
        LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored)
            demand_note_pod(sim, pod);
    }
    return ORDERED_FIRST(&sim->autoscaler.demand, struct demand, link);
}

struct demand *demand_next(struct demand *demand)
{
    return ORDERED_NEXT(demand, struct demand, link);
}

const struct packable_pod *demand_read(struct sim *sim, struct demand *demand)
{
    if (!demand->packable.wants) {
        SCOPED_TREE struct tree *copy = packed_tree_copy(&demand->pod->object);
        demand->packable = packable_pod_read(sim, copy ? copy : entry_tree(demand->pod));
    }
    return &demand->packable;
}

void demand_clear(struct sim *sim)
{
    ORDERED_EACH (demand, &sim->autoscaler.demand, struct demand, link)
        withdraw(sim, demand->pod);
}
