/* Stranding as docs/gpus.md states it. Each accelerator that is drawn has "gpu" in its name. */
#include "tests/sim/reference.h"

static const struct resource *first_accelerator(const resources_t *set)
{
    return VEC_FIND(each, set, strcmp(each->name, "example.com/gpu") == 0);
}

static amount_t recount_free(const struct node *node, atom_t resource)
{
    amount_t free = resources_get(&node->spec.allocatable, resource);
    EACH_ON_NODE (pod, node)
        free -= resources_get(request_of(pod), resource);
    return MAX(free, 0);
}

static int64_t pods_behind(const struct core *core, const struct footprint *footprint)
{
    if (footprint->kind != FOOTPRINT_OF_SETS)
        return as_pod(footprint) && !as_pod(footprint)->is_job;
    int64_t pods = 0;
    LIST_EACH (app, &core->apps, struct app, link) {
        const struct pod_set *set = pod_set_find(app, footprint->pod_set);
        if (set && set->pod_template && &set->pod_template->footprint == footprint &&
            app->gang->job && app->gang->admission != ADMISSION_DONE)
            pods += set->least;
    }
    return pods;
}

/* A pod has at most one claim, with one request. */
static bool has_selected_device(const struct claims *claims, const struct node *node)
{
    const struct claim_rules *rules = claims && claims->all.count ? claims->all.items->rules : NULL;
    if (!rules || rules->is_extended || rules->requests.count != 1 || !rules->requests.items->set)
        return true;
    return node->spec.devices &&
           VEC_ANY(device, &node->spec.devices->devices,
                   bitmap_has(&rules->requests.items->set->members, (*device)->slot));
}

static bool may_use(const struct footprint *pod, const struct node *node)
{
    const struct requirements *own = requirements_base(pod->requirements);
    if (!has_selected_device(own->claims, node))
        return false;
    if (footprint_queue(pod) && footprint_queue(pod)->spec.groups.count)
        return !node->spec.cordon.count && node_rules_select(own->nodes, node);
    return !node_rules_judge(own->nodes, node).cause;
}

static amount_t pods_that_fit(const resources_t *request, const struct node *node,
                              const resources_t *taken)
{
    amount_t pods = INT32_MAX;
    VEC_EACH (wanted, request) {
        amount_t left = recount_free(node, wanted->name) - resources_get(taken, wanted->name);
        pods = wanted->amount ? MIN(pods, MAX(left, 0) / wanted->amount) : pods;
    }
    return pods;
}

static amount_t usable(const struct core *core, const resources_t *request, const struct node *node,
                       const resources_t *taken)
{
    if (!pods_that_fit(request, node, taken))
        return 0;
    const struct resource *own = first_accelerator(request);
    amount_t reach = 0;
    LIST_EACH (user, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        const struct resource *each = first_accelerator(request_of(user));
        if (each && each->name == own->name && pods_behind(core, user) && may_use(user, node))
            reach = MAX(reach, each->amount * pods_that_fit(request_of(user), node, taken));
    }
    return reach / own->amount * own->amount;
}

bool reference_has_all_pools_taken(const struct core *core)
{
    uint64_t taken = 0;
    VEC_EACH (share, &core->nodes.packing.mix.shares)
        taken |= UINT64_C(1) << share->pool;
    return __builtin_popcountll(taken) == MIX_POOLS;
}

struct stranding reference_stranding(const struct core *core, const struct footprint *pod,
                                     const struct node *node)
{
    struct stranding stranding = {0};
    VEC_EACH (each, &node->spec.allocatable)
        stranding.free += strstr(each->name, "gpu") ? (int64_t)recount_free(node, each->name) : 0;
    if (!stranding.free)
        return stranding;
    LIST_EACH (user, &core->nodes.topology.groups.pods, struct footprint, enrolled) {
        const struct resource *wanted = first_accelerator(request_of(user));
        if (!wanted || !pods_behind(core, user) || !may_use(user, node))
            continue;
        amount_t demand = wanted->amount * pods_behind(core, user), supply = AMOUNT_ONE;
        VEC_EACH (each, &core->nodes.sorted)
            supply += may_use(user, *each) ? recount_free(*each, wanted->name) : 0;
        amount_t lost = usable(core, request_of(user), node, &(resources_t){0}) -
                        usable(core, request_of(user), node, request_of(pod));
        stranding.loss += (double)demand / (double)supply * (double)lost;
    }
    return stranding;
}
