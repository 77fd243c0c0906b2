/* The changes that might give a pod set the nodes that it lacks. */
#include "base/text.h"
#include "core/advice/changes.h"
#include "core/nodes/filter.h"

enum { ADDED_NODES_MAX = 1000, TAINTS_PROPOSED_MAX = 4, PODS_ON_NEW_NODE = 110 };

static bool is_added(const struct change_trial *trial, const struct node *node)
{
    return trial->added.count && node->name[0] == (char)trial->naming;
}

static bool is_large_enough(const struct node *node, const struct requirements *requirements)
{
    return resources_within(&requirements->request, &node->spec.allocatable);
}

void propose_selector_keys(const struct requirements *requirements, const labels_t *labels,
                           proposals_t *proposals)
{
    VEC_EACH (requirement, &requirements->nodes->selector.requirements) {
        if (!labels || (labels_get(labels, requirement->key) &&
                        !selector_matches(&(struct selector){{requirement, 1}}, labels)))
            proposals_add(proposals,
                          (struct proposal){{CHANGE_NODE_SELECTOR, 0, requirement->key}});
    }
}

/* Only what the pod's own manifest has. Flavors and topology add to its selector too. */
static void propose_for_own_rules(const struct footprint *pod, proposals_t *proposals)
{
    static const enum change_kind drops[] = {[RULE_AFFINITY] = CHANGE_POD_AFFINITY,
                                             [RULE_ANTI_AFFINITY] = CHANGE_POD_ANTI_AFFINITY,
                                             [RULE_SPREAD] = CHANGE_SPREAD};
    const struct requirements *own = requirements_base(pod->requirements);
    propose_selector_keys(own, NULL, proposals);
    if (own->nodes->required.count && !pod->disruption->daemon)
        proposals_add(proposals, (struct proposal){{CHANGE_NODE_AFFINITY}});
    if (own->ports.count)
        proposals_add(proposals, (struct proposal){{CHANGE_HOST_PORTS}});
    VEC_EACH (rule, &own->pod_rules) {
        if (rule->kind != RULE_PREFERENCE && rule->kind != RULE_SOFT_SPREAD)
            proposals_add(proposals, (struct proposal){{drops[rule->kind]}});
    }
    if (own->topology.mode == TOPOLOGY_REQUIRED && !own->topology.exclusive_label)
        proposals_add(proposals, (struct proposal){{CHANGE_TOPOLOGY, 0, own->topology.level}});
    if (own->claims && VEC_ANY(claim, &own->claims->all, claim->rules->constraints.count))
        proposals_add(proposals, (struct proposal){{CHANGE_DEVICE_CONSTRAINTS}});
}

struct node_room {
    atom_t name;
    int64_t pods;
};

typedef VEC(struct node_room) node_rooms_t;

static int compare_rooms(const void *left, const void *right)
{
    const struct node_room *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->pods, a->pods), strcmp(a->name, b->name));
}

static void propose_listed(enum change_kind kind, node_rooms_t *rooms, struct proposal_store *store,
                           proposals_t *proposals)
{
    if (!rooms->count)
        return;
    VEC_SORT(rooms, compare_rooms);
    atom_t *names = xcalloc(rooms->count, sizeof *names);
    for (size_t i = 0; i < rooms->count; i++)
        names[i] = rooms->items[i].name;
    VEC_PUSH(&store->node_lists, names);
    proposals_add(proposals, (struct proposal){{kind, rooms->count, .nodes = names}, 1, 1});
}

/* Nobody is told to tolerate a node that is not Ready. */
static void propose_for_barred_nodes(const struct change_trial *trial,
                                     const struct requirements *wanted,
                                     struct proposal_store *store, proposals_t *proposals)
{
    SCOPED_VEC node_rooms_t cordoned = {0}, unhealthy = {0};
    const taints_t *tolerations = &wanted->nodes->tolerations;
    size_t before = proposals->count;
    VEC_EACH (each, &trial->line.core->nodes.sorted) {
        const struct node *node = *each;
        if (!node_rules_judge(wanted->nodes, node).cause || is_added(trial, node) ||
            !is_large_enough(node, wanted))
            continue;
        struct node_room room = {node->name, node_rules_select(wanted->nodes, node)
                                                 ? node_room_for(node, &wanted->request, NULL)
                                                 : -1};
        bool is_unhealthy = false;
        if (taints_barring(&node->spec.cordon, tolerations))
            VEC_PUSH(&cordoned, room);
        VEC_EACH (taint, &node->spec.taints) {
            if (!taints_barring(&(taints_t){taint, 1}, tolerations))
                continue;
            if (taint_is_of_condition(taint))
                is_unhealthy |= !text_ends(taint->key, "/unschedulable");
            else if (proposals->count < before + TAINTS_PROPOSED_MAX)
                proposals_add(proposals, (struct proposal){{CHANGE_TOLERATION, 0, taint->key}});
        }
        if (is_unhealthy)
            VEC_PUSH(&unhealthy, room);
    }
    propose_listed(CHANGE_UNCORDON, &cordoned, store, proposals);
    propose_listed(CHANGE_REPAIR_NODES, &unhealthy, store, proposals);
}

/* Whether an empty, healthy copy of the node might take the pod. */
static bool is_model(const struct shape *shape, const struct footprint *pod,
                     const struct node *node)
{
    const struct node_rules *rules = shape->requirements->nodes;
    if (!is_large_enough(node, shape->requirements) || !node_rules_select(rules, node) ||
        VEC_ANY(taint, &node->spec.taints,
                !taint_is_of_condition(taint) &&
                    taints_barring(&(taints_t){taint, 1}, &rules->tolerations)))
        return false;
    struct filter_failure failure = filter_neighbours(shape, pod, node);
    if (failure.cause && !text_equal(failure.subject, HOST_LABEL))
        return false;
    enum cause cause = filter_occupancy(shape, pod, node).cause;
    return cause != CAUSE_NO_DEVICE && cause != CAUSE_DEVICES_TOO_FEW &&
           cause != CAUSE_VOLUME_REACH && cause != CAUSE_VOLUME_DRIVER;
}

static amount_t pods_when_empty(const struct node *node, const resources_t *request)
{
    amount_t pods = INT32_MAX;
    VEC_EACH (need, request)
        pods = MIN(pods, resources_get(&node->spec.allocatable, need->name) / need->amount);
    return pods;
}

/* A lone pod gets the smallest node that will do, and a pod set the largest, in the domain that has
 * the most room for it. */
static const struct node *find_model(const struct change_trial *trial, const struct member_set *set)
{
    struct nodes *nodes = &trial->line.core->nodes;
    const resources_t *request = &set->assignment->request;
    atom_t level = set->assignment->topology.level;
    SCOPED(counts_clear) struct counts room = {0};
    SCOPED_VEC VEC(const struct node *) models = {0};
    struct shape *shape = shape_for(nodes, set->first, set->assignment);
    VEC_EACH (node, &nodes->sorted) {
        if (is_added(trial, *node) || !is_model(shape, set->first, *node))
            continue;
        VEC_PUSH(&models, *node);
        if (level && filter_cache_allows(shape->cache, *node))
            counts_add(&room, labels_get(&(*node)->spec.labels, level),
                       node_room_for(*node, request, NULL));
    }
    shape_drop(&shape);
    const struct node *best = NULL;
    int64_t best_room = 0;
    amount_t best_size = 0;
    VEC_EACH (node, &models) {
        int64_t around = level ? counts_get(&room, labels_get(&(*node)->spec.labels, level)) : 0;
        amount_t size = pods_when_empty(*node, request) * (set->count > 1 ? 1 : -1);
        if (best && FIRST_DIFFERENCE(COMPARE(around, best_room), COMPARE(size, best_size)) <= 0)
            continue;
        best = *node;
        best_room = around;
        best_size = size;
    }
    return best;
}

static void add_wanted_labels(const struct selector *selector, labels_t *labels)
{
    VEC_EACH (requirement, &selector->requirements) {
        if (requirement->key && requirement->op == OP_IN && requirement->values.count &&
            !labels_get(labels, requirement->key))
            labels_add(labels, requirement->key, requirement->values.items[0]);
    }
}

/* No node is of the right kind, so one is described: just large enough, with the labels. */
static const struct node_spec *describe_node(const struct requirements *wanted,
                                             struct proposal_store *store)
{
    struct node_spec *spec = xcalloc(1, sizeof *spec);
    VEC_PUSH(&store->specs, spec);
    resources_copy(&spec->allocatable, &wanted->request);
    resources_set(&spec->allocatable, "pods", PODS_ON_NEW_NODE * AMOUNT_ONE);
    add_wanted_labels(&wanted->nodes->selector, &spec->labels);
    if (wanted->nodes->required.count)
        add_wanted_labels(wanted->nodes->required.items, &spec->labels);
    if (!labels_lookup(&spec->labels, HOST_LABEL))
        labels_add(&spec->labels, HOST_LABEL, "");
    return spec;
}

/* One node for each pod that waits is enough, if any number is. */
static int64_t count_waiting(const struct core *core)
{
    int64_t pods = 0;
    EACH_ECLASS (eclass, core) {
        const struct workload *gang = as_gang(eclass_unit(eclass));
        pods += eclass->pods.count;
        for (size_t i = 0; gang && i < gang->pod_sets.count; i++)
            pods += (int64_t)gang->pod_sets.items[i].least * eclass->pods.count;
        if (pods >= ADDED_NODES_MAX)
            return ADDED_NODES_MAX;
    }
    return pods;
}

static void propose_more_nodes(const struct change_trial *trial, const struct member_set *set,
                               struct proposal_store *store, proposals_t *proposals)
{
    const struct topology_request *topology = &set->assignment->topology;
    const struct node *model = find_model(trial, set);
    struct change change = {CHANGE_ADD_NODES, count_waiting(trial->line.core)};
    if (model) {
        change.subject = model->name;
        change.level = topology->mode == TOPOLOGY_REQUIRED ? topology->level : NULL;
        change.domain = change.level ? labels_get(&model->spec.labels, change.level) : NULL;
    } else if (set->assignment->claims) {
        return;
    } else {
        change.pod_set = set->first->pod_set;
        change.new_node = describe_node(set->assignment, store);
    }
    proposals_add(proposals, (struct proposal){change, 1, 1});
}

void propose_for_nodes(struct change_trial *trial, const struct member_set *set,
                       struct proposal_store *store, proposals_t *proposals)
{
    struct core *core = trial->line.core;
    core->nodes.work += (uint64_t)core->nodes.sorted.count * WORK_TO_CHARGE;
    propose_for_barred_nodes(trial, set->assignment, store, proposals);
    propose_for_own_rules(set->first, proposals);
    if (!set->first->disruption->daemon)
        propose_more_nodes(trial, set, store, proposals);
    if (!core->policy->moves.rules[MOVE_MAKE_ROOM].on)
        proposals_add(proposals, (struct proposal){{CHANGE_MAKE_ROOM}});
}
