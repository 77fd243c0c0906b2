/* Answers /api/v1/racks: a page of the nodes that have one resource, under the sums of their racks.
 * A rack is the nodes that share a value of one label. Nodes are the same for every caller. */
#include "base/text.h"
#include "web/lists.h"

enum part { WHOLE, USED, STOPPING, RESERVED, STRANDED, UNAVAILABLE, FREE, PARTS };

static const char *const part_names[PARTS] = {"whole",    "used",        "stopping", "reserved",
                                              "stranded", "unavailable", "free"};
static const char *const orders[] = {"name", "stranded", "free", NULL};

/* Narrowest first. The policy's topologies come before these, and so does any label named rack. */
static const char *const known_labels[] = {"nvidia.com/gpu.clique",
                                           "network.topology.nvidia.com/leaf",
                                           "cloud.google.com/gce-topology-subblock",
                                           "cloud.google.com/gce-topology-block",
                                           "topology.k8s.aws/network-node-layer-3",
                                           "topology.kubernetes.io/zone",
                                           "nvidia.com/gpu.product"};
enum { LABELS_OFFERED_MAX = 8 };

struct rack {
    const char *name; /* NULL for the nodes that lack the label. */
    amount_t parts[PARTS], rank;
    size_t nodes;
};

struct racked_node {
    struct node_view view;
    struct rack *rack;
    amount_t parts[PARTS], rank;
};

typedef VEC(struct racked_node) racked_nodes_t;
typedef VEC(const char *) label_keys_t;

static amount_t stranded_on(const struct core *core, const char *node, atom_t resource)
{
    SCOPED(stranded_list_clear) stranded_list_t list = core_stranded(core, node);
    const struct stranded *found = VEC_FIND(each, &list, each->accelerator == resource);
    return found ? found->total : 0;
}

static struct racked_node measure(const struct core *core, struct node_view view, atom_t resource)
{
    SCOPED(usage_parts_clear) struct usage_parts parts = {0};
    core_add_node_parts(core, view.name, &parts);
    amount_t whole = resources_get(&view.spec->allocatable, resource),
             left = MAX(whole - resources_get(view.usage, resource), 0),
             stranded = left ? stranded_on(core, view.name, resource) : 0;
    struct racked_node node = {view};
    node.parts[WHOLE] = whole;
    node.parts[USED] = usage_parts_rest(&parts, view.usage, resource);
    node.parts[STOPPING] = resources_get(&parts.stopping, resource);
    node.parts[RESERVED] = resources_get(&parts.reserved, resource);
    node.parts[STRANDED] = MIN(stranded, left);
    node.parts[view.spec->cordon.count || view.spec->is_unreachable ? UNAVAILABLE : FREE] =
        left - node.parts[STRANDED];
    return node;
}

static void offer_label(label_keys_t *keys, const racked_nodes_t *nodes, const char *key)
{
    if (keys->count < LABELS_OFFERED_MAX && !text_equal(key, "kubernetes.io/hostname") &&
        !VEC_ANY(each, keys, text_equal(*each, key)) &&
        VEC_ANY(node, nodes, labels_lookup(&node->view.spec->labels, key)))
        VEC_PUSH(keys, key);
}

static void offer_levels(label_keys_t *keys, const racked_nodes_t *nodes, const atoms_t *levels)
{
    for (size_t i = levels->count; i-- > 0;)
        offer_label(keys, nodes, levels->items[i]);
}

/* The labels that these nodes could be grouped by, the likeliest to mean a rack first. */
static label_keys_t find_labels(const struct policy *policy, const racked_nodes_t *nodes)
{
    label_keys_t keys = {0};
    VEC_EACH (node, nodes) {
        VEC_EACH (label, &node->view.spec->labels) {
            if (text_equal(label->key, "rack") || text_ends(label->key, "/rack") ||
                text_ends(label->key, "-rack"))
                offer_label(&keys, nodes, label->key);
        }
    }
    for (size_t i = 0; policy && i < policy->core.flavors.count; i++)
        offer_levels(&keys, nodes, &policy->core.flavors.items[i].levels);
    for (size_t i = 0; policy && i < policy->core.topologies.count; i++)
        offer_levels(&keys, nodes, &policy->core.topologies.items[i]);
    for (size_t i = 0; i < ARRAY_COUNT(known_labels); i++)
        offer_label(&keys, nodes, known_labels[i]);
    return keys;
}

static void join_rack(struct map *racks, struct racked_node *node, const char *name, enum part by)
{
    if (!(node->rack = map_get(racks, text_or(name, "")))) {
        node->rack = xcalloc(1, sizeof *node->rack);
        node->rack->name = text_or(name, NULL);
        map_put(racks, text_or(name, ""), node->rack);
    }
    node->rank = by == PARTS ? 0 : node->parts[by];
    node->rack->rank += node->rank;
    node->rack->nodes++;
    for (enum part part = 0; part < PARTS; part++)
        node->rack->parts[part] += node->parts[part];
}

static int compare_nodes(const void *left, const void *right)
{
    const struct racked_node *a = left, *b = right;
    if (a->rack != b->rack)
        return FIRST_DIFFERENCE(COMPARE(b->rack->rank, a->rack->rank),
                                COMPARE(!a->rack->name, !b->rack->name),
                                strverscmp(text_or(a->rack->name, ""), text_or(b->rack->name, "")));
    return FIRST_DIFFERENCE(COMPARE(b->rank, a->rank), strverscmp(a->view.name, b->view.name));
}

static void write_parts(const amount_t parts[PARTS], struct tree *json)
{
    struct tree *room = tree_add_map(json, "room");
    for (enum part part = 0; part < PARTS; part++)
        tree_add_real(room, part_names[part], amount_to_double(parts[part]) / 1000);
}

static void write_rack(const struct rack *rack, struct tree *json)
{
    tree_add_text(json, "name", rack->name);
    tree_add_int(json, "nodes", (int64_t)rack->nodes);
    write_parts(rack->parts, json);
}

static void write_page(struct paging *paging, const racked_nodes_t *nodes)
{
    struct tree *racks = tree_add_list(paging->answer, "racks");
    struct rack all = {.nodes = nodes->count};
    const struct rack *last = NULL;
    VEC_EACH (node, nodes) {
        for (enum part part = 0; part < PARTS; part++)
            all.parts[part] += node->parts[part];
        struct tree *row = paging_next(paging);
        if (!row)
            continue;
        if (node->rack != last)
            write_rack(last = node->rack, tree_add_map(racks, NULL));
        tree_add_text(row, "name", node->view.name);
        tree_add_text(row, "rack", node->rack->name);
        tree_add_bool(row, "cordoned", node->view.spec->cordon.count > 0);
        tree_add_bool(row, "ready", !node->view.spec->is_unreachable);
        write_parts(node->parts, row);
    }
    write_rack(&all, tree_add_map(paging->answer, "all"));
}

/* Returns the label to group by, or NULL. */
static const char *write_choices(struct paging *paging, const racked_nodes_t *nodes)
{
    const struct site *site = paging->call->context;
    SCOPED_VEC label_keys_t keys = find_labels(shim_policy(site->shim), nodes);
    const char *label =
        text_or(call_parameter(paging->call, "label"), keys.count ? keys.items[0] : NULL);
    struct tree *labels = tree_add_list(paging->answer, "labels");
    VEC_EACH (key, &keys)
        tree_add_text(labels, NULL, *key);
    /* Only what a node has is quoted, since a request need not be UTF-8. */
    bool is_known = label && VEC_ANY(node, nodes, labels_lookup(&node->view.spec->labels, label));
    tree_add_text(paging->answer, "label", is_known ? label : NULL);
    return is_known ? label : NULL;
}

void racks_get(struct call *call, void *context)
{
    const struct core *core = shim_core(((const struct site *)context)->shim);
    struct paging paging;
    if (!call_has_one_of(call, "order", orders) || !paging_begin(&paging, call, LIMIT_MAX))
        return;
    static const enum part ranked_by[] = {PARTS, STRANDED, FREE};
    enum part by = ranked_by[words_find(orders, text_or(call_parameter(call, "order"), "name"))];
    atom_t resource = lists_choose_resource(call);
    SCOPED_VEC racked_nodes_t all = {0};
    SCOPED_VEC racked_nodes_t found = {0};
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view view = core_node_at(core, i);
        if (resources_get(&view.spec->allocatable, resource) > 0)
            VEC_PUSH(&all, measure(core, view, resource));
    }
    tree_add_text(paging.answer, "resource", resource);
    const char *label = write_choices(&paging, &all);
    struct map racks = {0};
    VEC_EACH (node, &all) {
        const char *rack = label ? labels_lookup(&node->view.spec->labels, label) : NULL;
        if (!PAGING_FINDS(&paging, node->view.name, rack))
            continue;
        join_rack(&racks, node, rack, by);
        VEC_PUSH(&found, *node);
    }
    VEC_SORT(&found, compare_nodes);
    write_page(&paging, &found);
    MAP_EACH (rack, &racks, struct rack)
        free(rack);
    map_clear(&racks);
    paging_end(&paging);
}
