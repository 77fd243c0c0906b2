#include "base/doc/json.h"
#include "base/text.h"
#include "web/yunikorn.h"

enum { BUCKETS = 10 };

struct placed_pod {
    const char *node, *key;
    const struct pod *pod;
};

struct placed {
    const char *node; /* NULL for any node. */
    VEC(struct placed_pod) pods;
};

static void note_pod(const struct pod_view *pod, void *context)
{
    struct placed *placed = context;
    if (pod->node && (!placed->node || text_equal(placed->node, pod->node)))
        VEC_PUSH(&placed->pods, {pod->node, pod->key, pod->pod});
}

static int compare_pods(const void *left, const void *right)
{
    const struct placed_pod *a = left, *b = right;
    return a->node != b->node ? strcmp(a->node, b->node) : strcmp(a->key, b->key);
}

/* Moves `*next` past the node's pods. All count in the sums, but only the visible ones are
 * listed. */
static void add_pods(struct tree *json, const struct call *call, const struct placed *placed,
                     size_t *next, atom_t node, resources_t *occupied)
{
    for (; *next < placed->pods.count && strcmp(placed->pods.items[*next].node, node) <= 0;
         ++*next) {
        struct pod_view pod = pod_view(placed->pods.items[*next].pod);
        if (pod.node != node)
            continue;
        if (!pod.application)
            resources_add(occupied, pod.request, 1);
        if (visibility_includes(&call->visibility, pod.namespace))
            yunikorn_add_pod(tree_ensure(json,
                                         pod.application ? "allocations" : "foreignAllocations",
                                         TREE_LIST),
                             &pod);
    }
}

static void write_node(struct call *call, const struct node_view *node, const struct placed *placed,
                       size_t *next)
{
    SCOPED_TREE struct tree *json = tree_add_map(NULL, NULL);
    SCOPED(resources_clear) resources_t occupied = {0}, allocated = {0}, available = {0};
    tree_add_text(json, "nodeID", node->name);
    tree_add_text(json, "hostName", node->name);
    struct tree *attributes = tree_add_map(json, "attributes");
    VEC_EACH (label, &node->spec->labels)
        tree_add_text(attributes, label->key, label->value);
    add_pods(json, call, placed, next, node->name, &occupied);
    resources_add(&allocated, node->usage, 1);
    resources_add(&allocated, &occupied, -1);
    resources_copy(&available, &node->spec->allocatable);
    VEC_EACH (entry, &available)
        entry->amount -= resources_get(node->usage, entry->name);
    yunikorn_add_resources(json, "capacity", &node->spec->allocatable);
    yunikorn_add_resources(json, "allocated", &allocated);
    yunikorn_add_resources(json, "occupied", &occupied);
    yunikorn_add_resources(json, "available", &available);
    yunikorn_add_percentages(json, "utilized", &allocated, &node->spec->allocatable);
    tree_add_bool(json, "schedulable", !node->spec->cordon.count);
    tree_add_bool(json, "isReserved", node->reservations > 0);
    json_write(json, &call->answer);
}

/* The caller clears the list. */
static struct placed find_pods(const struct site *site, const char *node)
{
    struct placed placed = {node};
    shim_each_pod(site->shim, &(struct visibility){.sees_all = true}, note_pod, &placed);
    VEC_SORT(&placed.pods, compare_pods);
    return placed;
}

void yunikorn_get_node(struct call *call, void *context)
{
    const struct site *site = context;
    struct node_view node;
    if (!yunikorn_has_partition(call))
        return;
    if (!core_find_node(shim_core(site->shim), call->captures[1], &node)) {
        call_fail(call, 404, "node not found");
        return;
    }
    struct placed placed = find_pods(site, node.name);
    write_node(call, &node, &placed, &(size_t){0});
    call_answer(call, 200, "application/json", "\n");
    VEC_CLEAR(&placed.pods);
}

void yunikorn_get_nodes(struct call *call, void *context)
{
    const struct site *site = context;
    const struct core *core = shim_core(site->shim);
    if (!yunikorn_has_partition(call))
        return;
    struct placed placed = find_pods(site, NULL);
    buffer_add(&call->answer, "[");
    for (size_t i = 0, next = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        buffer_add(&call->answer, i ? "," : "");
        write_node(call, &node, &placed, &next);
    }
    call_answer(call, 200, "application/json", "]\n");
    VEC_CLEAR(&placed.pods);
}

static void add_utilization(struct tree *json, const struct core *core, atom_t resource)
{
    struct tree *buckets[BUCKETS];
    tree_add_text(json, "type", text_equal(resource, "cpu") ? "vcore" : resource);
    struct tree *list = tree_add_list(json, "utilization");
    for (int i = 0; i < BUCKETS; i++) {
        SCOPED_TEXT char *name = xasprintf("%d-%d%%", i * 10, i * 10 + 10);
        buckets[i] = tree_add_map(list, NULL);
        tree_add_text(buckets[i], "bucketName", name);
    }
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        amount_t whole = resources_get(&node.spec->allocatable, resource);
        if (!whole)
            continue;
        amount_t tenths = (resources_get(node.usage, resource) * BUCKETS + whole - 1) / whole;
        tree_add_text(
            tree_ensure(buckets[MIN(MAX(tenths, 1), BUCKETS) - 1], "nodeNames", TREE_LIST), NULL,
            node.name);
    }
    for (int i = 0; i < BUCKETS; i++)
        tree_add_int(buckets[i], "numOfNodes",
                     (int64_t)tree_count(tree_get(buckets[i], "nodeNames")));
}

void yunikorn_get_node_utilizations(struct call *call, void *context)
{
    const struct core *core = shim_core(((const struct site *)context)->shim);
    struct tree *list = tree_add_list(NULL, NULL), *json = tree_add_map(list, NULL);
    tree_add_text(json, "clusterId", "mycluster");
    tree_add_text(json, "partition", PARTITION);
    struct tree *utilizations = tree_add_list(json, "utilizations");
    VEC_EACH (entry, core_capacity(core))
        add_utilization(tree_add_map(utilizations, NULL), core, entry->name);
    call_answer_json(call, list);
}
