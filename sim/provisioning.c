/* Answers ProvisioningRequests as the cluster autoscaler does. A request is Provisioned once the
 * nodes that exist hold all its pods. Until then, pools grow for all of its pods or for none. */
#include "sim/autoscaler.h"

#define CHECK_CAPACITY "check-capacity.autoscaling.x-k8s.io"

static bool is_open(const struct entry *request)
{
    TREE_EACH (condition, tree_at(entry_tree(request), "status.conditions")) {
        if (flag_at(condition, "status") &&
            !text_equal(tree_text_at(condition, "type"), "Accepted"))
            return false;
    }
    return true;
}

static void answer(struct sim *sim, struct entry *request, bool is_provisioned, const char *message)
{
    struct tree *tree = entry_tree(request);
    if (text_equal(tree_text_at(pod_condition(tree, "Provisioned"), "message"), message))
        return;
    pod_mark(sim, tree, "Accepted", true);
    pod_mark(sim, tree, "Provisioned", is_provisioned);
    tree_set_text(pod_condition(tree, "Provisioned"), "message", message);
    entry_changed(sim, request);
}

/* Pools grow only if `pools` is given. */
static bool place_all(struct sim *sim, struct packing *packing, const entries_t *pools,
                      const struct entry *request)
{
    TREE_EACH (set, tree_at(entry_tree(request), "spec.podSets")) {
        const struct entry *template = entry_find(sim, KIND_POD_TEMPLATE, request->namespace,
                                                  tree_text_at(set, "podTemplateRef.name"));
        const struct tree *tree = template ? tree_get(entry_tree(template), "template") : NULL;
        const struct packable_pod *pod = tree ? packing_read_pod(packing, tree) : NULL;
        for (int64_t left = number_at(set, "count", 0); left > 0; left--) {
            if (!pod || (!packing_place(packing, pod, false) &&
                         !(pools && autoscaler_buy_node(sim, packing, pools, pod))))
                return false;
        }
    }
    return true;
}

static bool may_buy(const struct entry *request)
{
    return !text_equal(tree_text_at(entry_tree(request), "spec.provisioningClassName"),
                       CHECK_CAPACITY);
}

/* Returns a packing in which the requests in `served` have their room. */
static struct packing *pack(struct sim *sim, const entries_t *served)
{
    struct packing *packing = autoscaler_new_packing(sim);
    VEC_EACH (request, served)
        place_all(sim, packing, NULL, *request);
    return packing;
}

static void buy_nodes(struct sim *sim, const entries_t *requests)
{
    SCOPED(entries_clear) entries_t pools = autoscaler_pools(sim), served = {0};
    struct packing *packing = pack(sim, &served);
    VEC_EACH (request, requests) {
        size_t nodes_before = sim->autoscaler.nodes.count;
        if (place_all(sim, packing, may_buy(*request) ? &pools : NULL, *request)) {
            answer(sim, *request, false, "its nodes are booting");
            VEC_PUSH(&served, *request);
            continue;
        }
        answer(sim, *request, false,
               may_buy(*request) ? "the NodePools cannot grow to hold all its pods"
                                 : "the cluster has no room for all its pods");
        packing_free(packing);
        autoscaler_cancel_orders(sim, nodes_before);
        packing = pack(sim, &served);
    }
    packing_free(packing);
}

void provisioning_requests_scan(struct sim *sim)
{
    SCOPED(entries_clear) entries_t open = {0};
    LIST_EACH (request, &sim->stored[KIND_PROVISIONING_REQUEST], struct entry, stored) {
        if (!is_open(request))
            continue;
        struct packing *packing = packing_new(sim);
        bool fits = place_all(sim, packing, NULL, request);
        packing_free(packing);
        /* Its job takes the room before the next scan, so nothing needs to be booked. */
        if (fits) {
            answer(sim, request, true, "its nodes are there");
            return;
        }
        VEC_PUSH(&open, request);
    }
    if (open.count)
        buy_nodes(sim, &open);
}
