/* Stranding as docs/gpus.md states it, for the one accelerator that is drawn. */
#include "tests/sim/reference.h"

static amount_t gpus_in(const resources_t *set)
{
    const struct resource *gpus = VEC_FIND(each, set, strstr(each->name, "gpu"));
    return gpus ? gpus->amount : 0;
}

static amount_t gpus_free(const struct node *node)
{
    amount_t free = gpus_in(&node->spec.allocatable);
    EACH_ON_NODE (pod, node)
        free -= gpus_in(request_of(pod));
    return MAX(free, 0);
}

static int64_t pods_behind(const struct footprint *footprint)
{
    if (as_pod(footprint))
        return !as_pod(footprint)->is_job;
    const struct pod_set *set = pod_set_of(footprint);
    bool is_template = set && set->pod_template && &set->pod_template->footprint == footprint;
    const struct workload *gang = is_template ? footprint->app->gang : NULL;
    return gang && gang->job && gang->admission != ADMISSION_DONE ? set->least : 0;
}

static bool may_use(const struct footprint *pod, const struct node *node)
{
    const struct node_rules *rules = requirements_base(pod->requirements)->nodes;
    if (pod->app && pod->app->queue->spec.groups.count)
        return !node->spec.cordon.count && node_rules_select(rules, node);
    return !node_rules_judge(rules, node).cause;
}

static amount_t usable(const struct footprint *user, const struct node *node,
                       const resources_t *taken)
{
    VEC_EACH (wanted, request_of(user)) {
        if (wanted->amount >
            node_free_amount(node, wanted->name) - resources_get(taken, wanted->name))
            return 0;
    }
    amount_t each = gpus_in(request_of(user));
    return (gpus_free(node) - gpus_in(taken)) / each * each;
}

struct stranding reference_stranding(const struct core *core, const struct footprint *pod,
                                     const struct node *node)
{
    struct stranding stranding = {.free = (int64_t)gpus_free(node)};
    if (!stranding.free)
        return stranding;
    LIST_EACH (user, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        amount_t demand = gpus_in(request_of(user)) * pods_behind(user), supply = AMOUNT_ONE;
        if (!demand || !may_use(user, node))
            continue;
        VEC_EACH (each, &core->nodes.sorted)
            supply += may_use(user, *each) ? gpus_free(*each) : 0;
        amount_t lost = usable(user, node, &(resources_t){0}) - usable(user, node, request_of(pod));
        stranding.loss += (double)demand / (double)supply * (double)lost;
    }
    return stranding;
}
