/* Simulates NodePools, which grow and shrink like the cluster autoscaler's node groups.
 *
 * Pods that are marked Unschedulable are packed, highest priority first, onto the nodes that exist
 * or are booting. For a pod that is left over, the first pool by name whose node would take it
 * grows. A node that stays empty is removed, unless it is annotated to stay. */
#include "sim/autoscaler.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"
#include "sim/controllers.h"
#include "sim/devices.h"

#define DEFAULT_BOOT_MS MINUTE_MS
#define DEFAULT_UNNEEDED_MS (10 * MINUTE_MS)
#define SCALE_DOWN_DISABLED "cluster-autoscaler.kubernetes.io/scale-down-disabled"

enum { EXPENDABLE_PRIORITY_CUTOFF = -10 };

struct pool_node {
    struct list_link link;
    char *pool;
    struct tree *tree; /* The node's manifest, while it boots. */
    char *name;
    struct timer timer; /* Fires when the node has booted, or has been empty for long enough. */
};

static int64_t duration_of(const struct entry *pool, const char *key, int64_t fallback_ms)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    return field_duration(&checked_already, tree_get(entry_tree(pool), "spec"), key, fallback_ms);
}

static void pool_node_free(struct sim *sim, struct pool_node *node)
{
    list_remove(&node->link);
    timer_cancel(&sim->timers, &node->timer);
    tree_free(node->tree);
    free(node->pool);
    free(node->name);
    free(node);
}

static int64_t size_of(const struct sim *sim, const char *pool)
{
    int64_t size = 0;
    LIST_EACH (node, &sim->pool_nodes, struct pool_node, link)
        size += text_equal(node->pool, pool);
    return size;
}

static struct tree *draft_node(const struct sim *sim, const struct entry *pool, uint64_t number)
{
    const struct tree *template = tree_at(entry_tree(pool), "spec.template");
    SCOPED_TEXT char *name = xasprintf("%s-%llu", pool->name, (unsigned long long)number);
    struct tree *node = manifest_new(KIND_NODE, NULL, name, NULL);
    tree_add_copy(tree_get(node, "metadata"), "labels", tree_at(template, "metadata.labels"));
    tree_add_copy(tree_get(node, "metadata"), "annotations",
                  tree_at(template, "metadata.annotations"));
    tree_add_copy(node, "spec", tree_get(template, "spec"));
    tree_add_copy(node, "status", tree_get(template, "status"));
    set_label(node, "kubernetes.io/hostname", name);
    admit_other(sim, KIND_NODE, node);
    return node;
}

static struct tree *draft_next_node(const struct sim *sim, struct entry *pool)
{
    for (;; pool->memory->names_drawn++) {
        struct tree *node = draft_node(sim, pool, pool->memory->names_drawn + 1);
        if (!entry_find(sim, KIND_NODE, NULL, tree_text_at(node, "metadata.name")))
            return node;
        tree_free(node);
    }
}

static const struct tree *slices_of(const struct entry *pool)
{
    return pool ? tree_at(entry_tree(pool), "spec.resourceSlices") : NULL;
}

static void publish_slices(struct sim *sim, const struct pool_node *node)
{
    TREE_EACH (spec, slices_of(entry_find(sim, KIND_NODE_POOL, NULL, node->pool))) {
        struct tree *slice = drivers_draft_slice(spec->parent, spec, node->name);
        admit_other(sim, KIND_RESOURCE_SLICE, slice);
        if (entry_find(sim, KIND_RESOURCE_SLICE, NULL, tree_text_at(slice, "metadata.name")))
            tree_free(slice);
        else
            entry_create(sim, KIND_RESOURCE_SLICE, slice);
    }
}

static void boot(struct timer *timer, void *context)
{
    struct pool_node *node = CONTAINER_OF(timer, struct pool_node, timer);
    if (entry_find(context, KIND_NODE, NULL, node->name)) {
        tree_free(node->tree);
    } else {
        entry_create(context, KIND_NODE, node->tree);
        publish_slices(context, node);
    }
    node->tree = NULL;
}

/* Takes over the tree. */
static void order_node(struct sim *sim, struct entry *pool, struct tree *tree, int64_t boot_ms)
{
    struct pool_node *node = xmalloc(sizeof *node);
    *node = (struct pool_node){.pool = xstrdup(pool->name),
                               .tree = tree,
                               .name = xstrdup(tree_text_at(tree, "metadata.name"))};
    pool->memory->names_drawn++;
    list_append(&sim->pool_nodes, &node->link);
    if (boot_ms)
        timer_set(&sim->timers, &node->timer, sim->now_ms + boot_ms, boot);
    else
        boot(&node->timer, sim);
}

static void remove_node(struct sim *sim, struct pool_node *node)
{
    struct entry *entry = node->tree ? NULL : entry_find(sim, KIND_NODE, NULL, node->name);
    pool_node_free(sim, node);
    if (entry)
        sim_delete(sim, entry);
}

static bool is_lost(const struct entry *pool, const struct pool_node *node)
{
    TREE_EACH (name, tree_at(entry_tree(pool), "spec.lost")) {
        if (text_equal(tree_text(name), node->name))
            return true;
    }
    return false;
}

static void drop_lost_nodes(struct sim *sim)
{
    LIST_EACH (node, &sim->pool_nodes, struct pool_node, link) {
        const struct entry *pool = entry_find(sim, KIND_NODE_POOL, NULL, node->pool);
        bool is_gone = !node->tree && !entry_find(sim, KIND_NODE, NULL, node->name);
        /* If a pool's max was lowered, as in a stock-out, the nodes that were still booting fail
         * too. */
        if (!pool || is_gone || is_lost(pool, node) ||
            (node->tree && size_of(sim, node->pool) > number_at(entry_tree(pool), "spec.max", 0)))
            remove_node(sim, node);
    }
}

static void pool_reconcile(struct sim *sim, struct entry *pool)
{
    int64_t boot_ms =
        pool->memory->names_drawn ? duration_of(pool, "bootTime", DEFAULT_BOOT_MS) : 0;
    int64_t least =
        MIN(number_at(entry_tree(pool), "spec.min", 0), number_at(entry_tree(pool), "spec.max", 0));
    for (int64_t size = size_of(sim, pool->name); size < least; size++)
        order_node(sim, pool, draft_next_node(sim, pool), boot_ms);
}

bool pod_is_expendable(const struct entry *pod)
{
    return number_at(entry_tree(pod), "spec.priority", 0) < EXPENDABLE_PRIORITY_CUTOFF;
}

static bool is_demand(const struct entry *pod)
{
    const struct tree *condition = pod_condition(entry_tree(pod), "PodScheduled");
    return pod_is_active(pod) && !pod->pod->node && !pod_is_expendable(pod) &&
           text_equal(tree_text(tree_get(condition, "reason")), "Unschedulable") &&
           text_is_empty(tree_text_at(entry_tree(pod), "status.nominatedNodeName"));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct entry *const *)left)->key, (*(struct entry *const *)right)->key);
}

static int compare_priorities(const void *left, const void *right)
{
    int order = COMPARE(number_at(entry_tree(*(struct entry *const *)right), "spec.priority", 0),
                        number_at(entry_tree(*(struct entry *const *)left), "spec.priority", 0));
    return order ? order : compare_names(left, right);
}

entries_t autoscaler_pools(const struct sim *sim)
{
    entries_t pools = {0};
    LIST_EACH (pool, &sim->stored[KIND_NODE_POOL], struct entry, stored) {
        if (size_of(sim, pool->name) < number_at(entry_tree(pool), "spec.max", 0))
            VEC_PUSH(&pools, pool);
    }
    VEC_SORT(&pools, compare_names);
    return pools;
}

struct packing *autoscaler_new_packing(const struct sim *sim)
{
    struct packing *packing = packing_new(sim);
    LIST_EACH (node, &sim->pool_nodes, struct pool_node, link) {
        if (node->tree)
            packing_try_new_node(packing, node->tree, NULL);
    }
    return packing;
}

bool autoscaler_buy_node(struct sim *sim, struct packing *packing, const entries_t *pools,
                         const struct tree *pod)
{
    VEC_EACH (pool, pools) {
        if (size_of(sim, (*pool)->name) >= number_at(entry_tree(*pool), "spec.max", 0) ||
            (tree_first(tree_at(pod, "spec.resourceClaims")) && !slices_of(*pool)))
            continue;
        struct tree *node = draft_next_node(sim, *pool);
        if (packing_try_new_node(packing, node, pod)) {
            order_node(sim, *pool, node, MAX(duration_of(*pool, "bootTime", DEFAULT_BOOT_MS), 1));
            return true;
        }
        tree_free(node);
    }
    return false;
}

void autoscaler_cancel_orders(struct sim *sim, size_t nodes_left)
{
    while (sim->pool_nodes.count > nodes_left) {
        struct pool_node *node = CONTAINER_OF(sim->pool_nodes.last, struct pool_node, link);
        entry_find(sim, KIND_NODE_POOL, NULL, node->pool)->memory->names_drawn--;
        pool_node_free(sim, node);
    }
}

static void grow_for(struct sim *sim, struct packing *packing, const entries_t *pools,
                     struct entry *pod)
{
    /* A pod with rules that the packing does not know gets one new node at most. */
    bool is_opaque = packing_is_opaque(entry_tree(pod));
    if (!packing_place(packing, entry_tree(pod), is_opaque) && !(is_opaque && pod->bought_a_node))
        pod->bought_a_node |= autoscaler_buy_node(sim, packing, pools, entry_tree(pod));
}

static void grow(struct sim *sim)
{
    SCOPED(entries_clear) entries_t pods = {0}, pools = autoscaler_pools(sim);
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        if (is_demand(pod))
            VEC_PUSH(&pods, pod);
    }
    if (!pods.count || !pools.count)
        return;
    VEC_SORT(&pods, compare_priorities);
    struct packing *packing = autoscaler_new_packing(sim);
    VEC_EACH (pod, &pods)
        grow_for(sim, packing, &pools, *pod);
    packing_free(packing);
}

static bool must_stay(const struct sim *sim, const struct pool_node *node)
{
    const struct entry *pool = entry_find(sim, KIND_NODE_POOL, NULL, node->pool),
                       *entry = entry_find(sim, KIND_NODE, NULL, node->name);
    return pool && entry &&
           (text_equal(object_annotation(entry_tree(entry), SCALE_DOWN_DISABLED), "true") ||
            size_of(sim, node->pool) <= number_at(entry_tree(pool), "spec.min", 0));
}

static void retire(struct timer *timer, void *context)
{
    struct sim *sim = context;
    struct pool_node *node = CONTAINER_OF(timer, struct pool_node, timer);
    if (!must_stay(sim, node))
        remove_node(sim, node);
}

static void time_empty_nodes(struct sim *sim)
{
    SCOPED(map_clear) struct map occupied = {0};
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        const char *node =
            text_or(pod->pod->node, tree_text_at(entry_tree(pod), "status.nominatedNodeName"));
        if (node && !pod->finished && !pod_is_expendable(pod) &&
            !text_equal(tree_text(tree_get(object_controller(entry_tree(pod)), "kind")),
                        "DaemonSet"))
            map_put(&occupied, node, pod);
    }
    LIST_EACH (node, &sim->pool_nodes, struct pool_node, link) {
        const struct entry *pool = entry_find(sim, KIND_NODE_POOL, NULL, node->pool);
        if (node->tree)
            continue;
        if (map_get(&occupied, node->name) || must_stay(sim, node))
            timer_cancel(&sim->timers, &node->timer);
        else if (!timer_is_set(&node->timer))
            timer_set(&sim->timers, &node->timer,
                      sim->now_ms + MAX(duration_of(pool, "unneededTime", DEFAULT_UNNEEDED_MS), 1),
                      retire);
    }
}

void autoscaler_mend(struct sim *sim)
{
    sim->cluster.lacks_autoscaler = !sim->stored[KIND_NODE_POOL].count;
    drop_lost_nodes(sim);
    LIST_EACH (pool, &sim->stored[KIND_NODE_POOL], struct entry, stored)
        pool_reconcile(sim, pool);
}

void autoscaler_scan(struct sim *sim)
{
    if (!sim->stored[KIND_NODE_POOL].count)
        return;
    grow(sim);
    provisioning_requests_scan(sim);
    time_empty_nodes(sim);
}

void autoscaler_clear(struct sim *sim)
{
    LIST_EACH (node, &sim->pool_nodes, struct pool_node, link)
        pool_node_free(sim, node);
}
