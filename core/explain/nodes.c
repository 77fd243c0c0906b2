/* What the filters have against a pod on each node. */
#include "core/explain/notes.h"

enum { CAUSES_MAX = 16, NAMES_SHOWN_MAX = 4 };

/* The nodes of which the filters say the same. */
struct node_group {
    struct filter_failure failure;
    size_t nodes;
    bool has_room;                   /* One of them has room now. */
    bool may_get_room;               /* One will, once the pods that end by themselves have. */
    const struct footprint *lasting; /* A pod that never ends, and keeps one of them from that. */
    atom_t names[NAMES_SHOWN_MAX];
};

static int compare_groups(const void *left, const void *right)
{
    const struct node_group *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : strcmp(a->names[0], b->names[0]);
}

/* The pod that takes most of a resource that will lack however many pods end; else NULL. */
static const struct footprint *find_lasting(const struct node *node, const resources_t *request)
{
    VEC_EACH (need, request) {
        amount_t room = resources_get(&node->spec.allocatable, need->name), most = 0;
        const struct footprint *largest = NULL;
        EACH_ON_NODE (pod, node) {
            if (!as_pod(pod) || pod->disruption.leaves_by_ms ||
                !(pod->disruption.never_ends || is_critical(pod)))
                continue;
            amount_t taken = resources_get(request_of(pod), need->name);
            room -= taken;
            largest = taken > most ? pod : largest;
            most = MAX(most, taken);
        }
        if (room < need->amount)
            return largest;
    }
    return NULL;
}

static void note_node(struct node_group *group, const struct node *node, const resources_t *request)
{
    bool has_room = true, is_large_enough = true;
    VEC_EACH (need, request) {
        has_room &= need->amount <= node_free_amount(node, need->name);
        is_large_enough &= need->amount <= resources_get(&node->spec.allocatable, need->name);
    }
    group->has_room |= has_room;
    if (is_large_enough && group->failure.cause == CAUSE_ROOM) {
        const struct footprint *lasting = find_lasting(node, request);
        group->may_get_room |= !lasting;
        group->lasting = group->lasting ? group->lasting : lasting;
    }
    if (group->nodes < NAMES_SHOWN_MAX)
        group->names[group->nodes] = node->name;
    group->nodes++;
}

/* The nodes that fit form a group too, which is listed however many others there are. */
static size_t gather(const struct explainer *explainer, const struct shape *shape,
                     struct node_group *groups)
{
    size_t count = 0;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        struct filter_failure failure = filter_node(shape, &explainer->pod->footprint, *node);
        size_t at = 0;
        while (at < count && !filter_failure_equal(&groups[at].failure, &failure))
            at++;
        if (at == count && count >= CAUSES_MAX && failure.cause)
            continue;
        if (at == count)
            groups[count++] = (struct node_group){failure};
        note_node(&groups[at], *node, &shape->requirements->request);
    }
    qsort(groups, count, sizeof *groups, compare_groups);
    return count;
}

static void explain_group(const struct explainer *explainer, const struct shape *shape,
                          const struct node_group *group)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%zu node%s ", group->nodes, plural(group->nodes));
    if (group->failure.cause)
        describe_failure(&group->failure, shape->requirements, group->nodes, &text);
    else
        buffer_add(&text, "could take it");
    for (size_t i = 0; i < MIN(group->nodes, NAMES_SHOWN_MAX); i++)
        buffer_printf(&text, "%s %s", i ? "," : ":", group->names[i]);
    if (group->nodes > NAMES_SHOWN_MAX)
        buffer_printf(&text, " and %zu more", group->nodes - NAMES_SHOWN_MAX);
    note(explainer, (struct note){TOPIC_NODES, .node = group->names[0]}, "%s.", text.data);
}

/* Of the nodes that lack only room, the one that lacks the least share of the request. */
static const struct node *nearest_node(const struct explainer *explainer, const struct shape *shape)
{
    const struct node *nearest = NULL;
    double least = 0;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        if (filter_node(shape, &explainer->pod->footprint, *node).cause != CAUSE_ROOM)
            continue;
        double lack = 0;
        VEC_EACH (need, &shape->requirements->request) {
            amount_t short_by = MAX(need->amount - node_free_amount(*node, need->name), 0);
            lack += amount_to_double(short_by) / amount_to_double(need->amount);
        }
        if (!nearest || lack < least) {
            nearest = *node;
            least = lack;
        }
    }
    return nearest;
}

static void advise_on_room(const struct explainer *explainer, const struct shape *shape)
{
    const struct node *node = nearest_node(explainer, shape);
    SCOPED(resources_clear) resources_t room = {0};
    VEC_EACH (need, &shape->requirements->request) {
        amount_t amount = node ? node_free_amount(node, need->name) : 0;
        if (amount <= 0)
            return;
        if (amount < need->amount)
            resources_set(&room, need->name, amount);
    }
    SCOPED_BUFFER struct buffer smaller = {0};
    resources_describe(&room, NULL, &smaller);
    if (node)
        note(explainer, (struct note){TOPIC_ADVICE, .node = node->name},
             "Ask for at most %s, which %s has free.", buffer_text(&smaller), node->name);
}

static const char *const remedies[] = {
    [CAUSE_PVC] = "See to the pod's claim",
    [CAUSE_CORDON] = "Uncordon a node",
    [CAUSE_TAINT] = "Tolerate the taint",
    [CAUSE_SELECTOR] = "Loosen the nodeSelector, or label a node to match",
    [CAUSE_NODE_AFFINITY] = "Loosen the node affinity, or label a node to match",
    [CAUSE_FEATURE] = "Upgrade a node's kubelet, or turn on its feature gate",
    [CAUSE_PORT] = "Use another host port",
    [CAUSE_PVC_IN_USE] = "Stop the other pod that uses the claim",
    [CAUSE_VOLUME_DRIVER] = "Install the CSI driver on a node",
    [CAUSE_VOLUME_LIMIT] = "Use fewer volumes",
    [CAUSE_VOLUME_REACH] = "Provide a volume that other nodes can reach",
    [CAUSE_TOPOLOGY_LABEL] = "Give the nodes the topology label",
    [CAUSE_SPREAD] = "Raise maxSkew, or use ScheduleAnyway",
    [CAUSE_AFFINITY] = "Start a pod that it has affinity for, or make that a preference",
    [CAUSE_ANTI_AFFINITY] = "Make its anti-affinity a preference",
    [CAUSE_REPELLED] = "Change the labels that other pods' anti-affinity selects",
};

static void advise(const struct explainer *explainer, const struct shape *shape,
                   const struct node_group *groups, size_t count)
{
    uint64_t advised = 0;
    bool may_wait = false;
    const struct footprint *lasting = NULL;
    /* A DaemonSet's pod is for one node, and no other will do. */
    bool is_daemon = explainer->pod->footprint.disruption.daemon;
    for (const struct node_group *group = groups; group < groups + count; group++) {
        enum cause cause = group->failure.cause;
        may_wait |= group->may_get_room;
        lasting = lasting ? lasting : group->lasting;
        if (is_daemon && cause == CAUSE_NODE_AFFINITY)
            continue;
        if (advised >> cause & 1 || !remedies[cause] || !(group->has_room || cause == CAUSE_PVC))
            continue;
        advised |= UINT64_C(1) << cause;
        SCOPED_BUFFER struct buffer text = {0};
        describe_failure(&group->failure, shape->requirements, group->nodes, &text);
        SAY(explainer, TOPIC_ADVICE, "%s, since %zu node%s %s.", remedies[cause], group->nodes,
            plural(group->nodes), text.data);
    }
    advise_on_room(explainer, shape);
    SCOPED_BUFFER struct buffer request = {0};
    resources_describe(&shape->requirements->request, "pods", &request);
    if (lasting && !may_wait)
        SAY(explainer, TOPIC_NODES,
            "Pods that never end are in its way on every node that is large enough, so waiting for "
            "others to end will not do, and no room is held for it.");
    if (lasting && !may_wait && lasting->namespace)
        note(explainer, (struct note){TOPIC_ADVICE, .pod = as_pod(lasting)->owner},
             "never ends, and is in its way; stop, shrink or move such pods.");
    if (is_daemon && may_wait)
        SAY(explainer, TOPIC_ADVICE, "Wait for pods on its node to end.");
    else if (!is_daemon && !(advised >> CAUSE_PVC & 1))
        SAY(explainer, TOPIC_ADVICE, "Add a node that suits it%s%s%s.",
            request.size ? ", with " : "", buffer_text(&request),
            may_wait ? ", or wait for pods to end" : "");
}

/* True if no node fits. */
static bool explain_shape(const struct explainer *explainer, const struct shape *shape,
                          bool advises)
{
    struct node_group groups[CAUSES_MAX + 1];
    size_t count = gather(explainer, shape, groups), rest = explainer->core->nodes.sorted.count;
    bool fits = false;
    if (shape->requirements->flavors.count) {
        SCOPED_BUFFER struct buffer flavors = {0};
        describe_flavors(shape->requirements, &flavors);
        SAY(explainer, TOPIC_NODES, "In %s:", flavors.data);
    }
    for (size_t i = 0; i < count; i++) {
        explain_group(explainer, shape, &groups[i]);
        fits |= !groups[i].failure.cause;
        rest -= groups[i].nodes;
    }
    if (rest)
        SAY(explainer, TOPIC_NODES, "%zu more have other causes.", rest);
    if (!fits && advises)
        advise(explainer, shape, groups, count);
    return !fits;
}

bool explain_nodes(const struct explainer *explainer)
{
    const struct equivalence_class *eclass = explainer->pod->eclass;
    const struct scheduling_unit *unit = explainer->pod->unit;
    /* Its own reservation stands in its way, and needs no remedy. */
    bool advises = !unit || !unit->reservations.count, lacks = false;
    if (as_gang(unit) && eclass->reason == WHY_NO_NODE)
        SAY(explainer, TOPIC_ADVICE,
            "Add nodes, or lower the gang's minimum: it starts only whole.");
    if (as_gang(unit))
        SAY(explainer, TOPIC_NODES, "For the gang's first member alone:");
    for (size_t i = 0; i < MIN(eclass->choices.count, NOTES_LISTED_MAX); i++)
        lacks |= explain_shape(explainer, eclass->choices.items[i].shape, advises && !lacks);
    return lacks;
}

static void explain_eclass(const struct explainer *explainer,
                           const struct equivalence_class *eclass, const struct node *node)
{
    const struct pod_info *first = eclass_first(eclass);
    const struct shape *shape =
        eclass->choices.count ? eclass->choices.items[0].shape : eclass->shape;
    struct filter_failure failure = filter_node(shape, &first->footprint, node);
    for (size_t i = 1; failure.cause && i < eclass->choices.count; i++) {
        if (filter_cache_allows(eclass->choices.items[i].shape->cache, node)) {
            shape = eclass->choices.items[i].shape;
            failure = filter_node(shape, &first->footprint, node);
        }
    }
    SCOPED_BUFFER struct buffer text = {0};
    if (eclass->pods.count > 1)
        buffer_printf(&text, "(and %u like it) ", eclass->pods.count - 1);
    buffer_add(&text, failure.cause ? "cannot come, since the node "
                                    : "would fit, and waits for something else");
    if (failure.cause)
        describe_failure(&failure, shape->requirements, 1, &text);
    note(explainer, (struct note){TOPIC_LINE, .pod = first->owner}, "%s.", text.data);
}

void core_explain_node(struct core *core, const char *name, note_receiver *receive, void *context)
{
    const struct node *node = nodes_find(&core->nodes, name);
    struct explainer explainer = {core, NULL, receive, context};
    if (!node)
        return;
    EACH_ON_NODE (pod, node) {
        SCOPED_BUFFER struct buffer room = {0};
        resources_describe(request_of(pod), "pods", &room);
        const struct reservation *reservation = as_reservation(pod);
        if (reservation && reservation->reserved_for)
            note(&explainer, (struct note){TOPIC_NODES, .pod = reservation->reserved_for->owner},
                 "has room held here: %s.", buffer_text(&room));
        else if (reservation)
            SAY(&explainer, TOPIC_NODES, "Room is held for a pod that does not exist yet: %s.",
                buffer_text(&room));
    }
    size_t shown = 0;
    EACH_ECLASS (eclass, core) {
        if (shown++ < NOTES_LISTED_MAX)
            explain_eclass(&explainer, eclass, node);
    }
    if (shown > NOTES_LISTED_MAX)
        SAY(&explainer, TOPIC_LINE, "%zu more kinds of pod wait.", shown - NOTES_LISTED_MAX);
}

void core_judge_nodes(struct core *core, const struct pod_info_spec *spec,
                      filter_result_receiver *receive, void *context)
{
    struct footprint *pod = footprint_new(core, FOOTPRINT_TEMPLATE, spec);
    struct shape *shape = shape_for(&core->nodes, pod, pod->requirements);
    VEC_EACH (node, &core->nodes.sorted) {
        struct filter_failure failure = filter_node(shape, pod, *node);
        SCOPED_BUFFER struct buffer text = {0};
        if (failure.cause)
            describe_failure(&failure, pod->requirements, 1, &text);
        receive((*node)->name, text.data, context);
    }
    shape_drop(&shape);
    footprint_free(core, pod);
}
