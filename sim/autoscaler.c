/* Simulates NodePools, which grow and shrink like the cluster autoscaler's node groups.
 *
 * Pods that are marked Unschedulable are packed, highest priority first, onto the nodes that exist
 * or are booting. For a pod that is left over, the first pool by name whose node would take it
 * grows. A node that stays empty is removed, unless it is annotated to stay. */
#include "sim/autoscaler.h"

#include "base/counts.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"
#include "sim/controllers.h"
#include "sim/demand.h"
#include "sim/devices.h"

#define DEFAULT_BOOT_MS MINUTE_MS
#define DEFAULT_UNNEEDED_MS (10 * MINUTE_MS)
#define SCALE_DOWN_DISABLED "cluster-autoscaler.kubernetes.io/scale-down-disabled"

enum { EXPENDABLE_PRIORITY_CUTOFF = -10 };

struct pool_node {
    struct list_link link, by_pool, by_name;
    char *pool;
    struct tree *tree; /* The node's manifest and its facts, while it boots. */
    struct node_facts *facts;
    char *name;
    const struct load *load;
    bool is_lost;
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
    multimap_remove(&node->by_pool);
    multimap_remove(&node->by_name);
    tree_free(node->tree);
    node_facts_free(node->facts);
    free(node->pool);
    free(node->name);
    free(node);
}

static int64_t size_of(const struct sim *sim, const char *pool)
{
    return (int64_t)multimap_get(&sim->autoscaler.nodes_by_pool, pool, strlen(pool))->count;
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
    node_facts_free(node->facts);
    node->facts = NULL;
}

/* Takes over the tree and its facts. */
static void order_node(struct sim *sim, struct entry *pool, struct tree *tree,
                       struct node_facts *facts, int64_t boot_ms)
{
    struct pool_node *node = xmalloc(sizeof *node);
    *node = (struct pool_node){.pool = xstrdup(pool->name),
                               .tree = tree,
                               .facts = facts,
                               .name = xstrdup(facts->name),
                               .load = load_of(sim, facts->name)};
    pool->memory->names_drawn++;
    list_append(&sim->autoscaler.nodes, &node->link);
    multimap_add(&sim->autoscaler.nodes_by_pool, node->pool, strlen(node->pool), &node->by_pool);
    multimap_add(&sim->autoscaler.nodes_by_name, node->name, strlen(node->name), &node->by_name);
    /* Its pool may list its name as lost already. */
    sim->autoscaler.may_have_lost_nodes = true;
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

static void mark_lost_nodes(const struct sim *sim, const struct entry *pool)
{
    TREE_EACH (item, tree_at(entry_tree(pool), "spec.lost")) {
        const char *name = text_or(tree_text(item), "");
        LIST_EACH (node, multimap_get(&sim->autoscaler.nodes_by_name, name, strlen(name)),
                   struct pool_node, by_name)
            node->is_lost |= text_equal(node->pool, pool->name);
    }
}

static void drop_lost_nodes(struct sim *sim)
{
    LIST_EACH (pool, &sim->stored[KIND_NODE_POOL], struct entry, stored)
        mark_lost_nodes(sim, pool);
    LIST_EACH (node, &sim->autoscaler.nodes, struct pool_node, link) {
        const struct entry *pool = entry_find(sim, KIND_NODE_POOL, NULL, node->pool);
        bool is_gone = !node->tree && !entry_find(sim, KIND_NODE, NULL, node->name);
        /* If a pool's max was lowered, as in a stock-out, the nodes that were still booting fail
         * too. */
        if (!pool || is_gone || node->is_lost ||
            (node->tree && size_of(sim, node->pool) > number_at(entry_tree(pool), "spec.max", 0)))
            remove_node(sim, node);
    }
    sim->autoscaler.may_have_lost_nodes = false;
}

static void pool_reconcile(struct sim *sim, struct entry *pool)
{
    int64_t boot_ms =
        pool->memory->names_drawn ? duration_of(pool, "bootTime", DEFAULT_BOOT_MS) : 0;
    int64_t least =
        MIN(number_at(entry_tree(pool), "spec.min", 0), number_at(entry_tree(pool), "spec.max", 0));
    for (int64_t size = size_of(sim, pool->name); size < least; size++) {
        struct tree *node = draft_next_node(sim, pool);
        order_node(sim, pool, node, node_facts_read(node), boot_ms);
    }
}

bool pod_is_expendable(const struct tree *pod)
{
    return number_at(pod, "spec.priority", 0) < EXPENDABLE_PRIORITY_CUTOFF;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct entry *const *)left)->key, (*(struct entry *const *)right)->key);
}

static bool can_grow(const struct sim *sim, const struct entry *pool)
{
    return size_of(sim, pool->name) < number_at(entry_tree(pool), "spec.max", 0);
}

entries_t autoscaler_pools(const struct sim *sim)
{
    entries_t pools = {0};
    LIST_EACH (pool, &sim->stored[KIND_NODE_POOL], struct entry, stored) {
        if (can_grow(sim, pool))
            VEC_PUSH(&pools, pool);
    }
    VEC_SORT(&pools, compare_names);
    return pools;
}

struct packing *autoscaler_new_packing(struct sim *sim)
{
    struct packing *packing = packing_new(sim);
    LIST_EACH (node, &sim->autoscaler.nodes, struct pool_node, link) {
        if (node->tree)
            packing_try_new_node(packing, node->facts, NULL);
    }
    return packing;
}

bool autoscaler_buy_node(struct sim *sim, struct packing *packing, const entries_t *pools,
                         const struct packable_pod *pod)
{
    VEC_EACH (pool, pools) {
        if (!can_grow(sim, *pool) || (pod->wants->has_claims && !slices_of(*pool)))
            continue;
        struct tree *node = draft_next_node(sim, *pool);
        struct node_facts *facts = node_facts_read(node);
        if (packing_try_new_node(packing, facts, pod)) {
            order_node(sim, *pool, node, facts,
                       MAX(duration_of(*pool, "bootTime", DEFAULT_BOOT_MS), 1));
            return true;
        }
        node_facts_free(facts);
        tree_free(node);
    }
    return false;
}

void autoscaler_cancel_orders(struct sim *sim, size_t nodes_left)
{
    while (sim->autoscaler.nodes.count > nodes_left) {
        struct pool_node *node = CONTAINER_OF(sim->autoscaler.nodes.last, struct pool_node, link);
        entry_find(sim, KIND_NODE_POOL, NULL, node->pool)->memory->names_drawn--;
        pool_node_free(sim, node);
    }
}

/* Whether it would take a new node to start the pod. */
static bool lacks_node(struct packing *packing, const struct entry *pod,
                       const struct packable_pod *packable)
{
    /* A pod with rules that the packing does not know gets one new node at most. */
    bool is_opaque = packable->wants->is_opaque;
    return !packing_place(packing, packable, is_opaque) && !(is_opaque && pod->bought_a_node);
}

static void grow(struct sim *sim)
{
    SCOPED(entries_clear) entries_t pools = autoscaler_pools(sim);
    if (!pools.count || !demand_first(sim))
        return;
    SCOPED(counts_clear) struct counts refused = {0}; /* The wants that no pool can meet. */
    struct packing *packing = autoscaler_new_packing(sim);
    for (struct demand *demand = demand_first(sim); demand; demand = demand_next(demand)) {
        const struct packable_pod *pod = demand_read(sim, demand);
        if (!lacks_node(packing, demand->pod, pod) || counts_get(&refused, pod->wants))
            continue;
        if (autoscaler_buy_node(sim, packing, &pools, pod))
            demand->pod->bought_a_node = true;
        else
            counts_add(&refused, pod->wants, 1);
    }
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

static int64_t unneeded_ms(const struct sim *sim, const struct pool_node *node)
{
    const struct entry *pool = entry_find(sim, KIND_NODE_POOL, NULL, node->pool);
    return MAX(duration_of(pool, "unneededTime", DEFAULT_UNNEEDED_MS), 1);
}

static void time_empty_nodes(struct sim *sim)
{
    LIST_EACH (node, &sim->autoscaler.nodes, struct pool_node, link) {
        if (node->tree)
            continue;
        if (node->load->occupants || must_stay(sim, node))
            timer_cancel(&sim->timers, &node->timer);
        else if (!timer_is_set(&node->timer))
            timer_set(&sim->timers, &node->timer, sim->now_ms + unneeded_ms(sim, node), retire);
    }
}

void autoscaler_mend(struct sim *sim)
{
    sim->cluster.lacks_autoscaler = !sim->stored[KIND_NODE_POOL].count;
    if (sim->autoscaler.may_have_lost_nodes)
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
    LIST_EACH (node, &sim->autoscaler.nodes, struct pool_node, link)
        pool_node_free(sim, node);
    demand_clear(sim);
    map_clear(&sim->autoscaler.wants);
}
