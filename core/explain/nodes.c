/* What the filters have against an ask on each node. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/nodes/fit.h"

enum { CAUSES_MAX = 16, NAMES_SHOWN_MAX = 4 };

/* The nodes of which the filters say the same. */
struct nodes_part {
    struct filter_failure failure;
    size_t nodes;
    bool has_room;                  /* One of them, now, */
    bool may_get_room;              /* or once the pods that end by themselves have. */
    const struct pod_info *lasting; /* A pod that never ends, and keeps one of them from that. */
    atom_t names[NAMES_SHOWN_MAX];
};

static int compare_parts(const void *left, const void *right)
{
    const struct nodes_part *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : strcmp(a->names[0], b->names[0]);
}

/* The pod that takes most of a resource that will lack however many pods end; else NULL. */
static const struct pod_info *find_lasting(const struct node *node, const resources_t *request)
{
    VEC_EACH (need, request) {
        amount_t room = resources_get(&node->spec.allocatable, need->name), most = 0;
        const struct pod_info *largest = NULL;
        LIST_EACH (pod, &node->pods, struct pod_info, member) {
            if (pod->is_reservation || pod->disruption.leaves_by_ms ||
                !(pod->disruption.never_ends || pod_info_is_critical(pod)))
                continue;
            amount_t taken = resources_get(&pod->requirements->request, need->name);
            room -= taken;
            largest = taken > most ? pod : largest;
            most = MAX(most, taken);
        }
        if (room < need->amount)
            return largest;
    }
    return NULL;
}

static void note_node(struct nodes_part *part, const struct node *node, const resources_t *request)
{
    bool has_room = true, is_large_enough = true;
    VEC_EACH (need, request) {
        has_room &= need->amount <= node_free_amount(node, need->name);
        is_large_enough &= need->amount <= resources_get(&node->spec.allocatable, need->name);
    }
    part->has_room |= has_room;
    if (is_large_enough && part->failure.cause == CAUSE_ROOM) {
        const struct pod_info *lasting = find_lasting(node, request);
        part->may_get_room |= !lasting;
        part->lasting = part->lasting ? part->lasting : lasting;
    }
    if (part->nodes < NAMES_SHOWN_MAX)
        part->names[part->nodes] = node->name;
    part->nodes++;
}

/* One with no cause is about the nodes that fit, and always has a place. */
static size_t gather(const struct explainer *explainer, const struct shape *shape,
                     struct nodes_part *parts)
{
    size_t count = 0;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        struct filter_failure failure = fit_judge(explainer->core, shape, explainer->pod, *node);
        size_t at = 0;
        while (at < count && !filter_failure_equal(&parts[at].failure, &failure))
            at++;
        if (at == count && count >= CAUSES_MAX && failure.cause)
            continue;
        if (at == count)
            parts[count++] = (struct nodes_part){failure};
        note_node(&parts[at], *node, &shape->requirements->request);
    }
    qsort(parts, count, sizeof *parts, compare_parts);
    return count;
}

static void note_on_part(const struct explainer *explainer, const struct shape *shape,
                         const struct nodes_part *part)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%zu node%s ", part->nodes, plural(part->nodes));
    if (part->failure.cause)
        filter_failure_describe(&part->failure, shape->requirements, part->nodes, &text);
    else
        buffer_add(&text, "could take it");
    for (size_t i = 0; i < MIN(part->nodes, NAMES_SHOWN_MAX); i++)
        buffer_printf(&text, "%s %s", i ? "," : ":", part->names[i]);
    if (part->nodes > NAMES_SHOWN_MAX)
        buffer_printf(&text, " and %zu more", part->nodes - NAMES_SHOWN_MAX);
    note(explainer, (struct note){TOPIC_NODES, .node = part->names[0]}, "%s.", text.data);
}

/* Of the nodes that lack only room, the one that lacks the least share of the request. */
static const struct node *nearest_node(const struct explainer *explainer, const struct shape *shape)
{
    const struct node *nearest = NULL;
    double least = 0;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        if (fit_judge(explainer->core, shape, explainer->pod, *node).cause != CAUSE_ROOM)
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

static const char *remedy_for(enum cause cause)
{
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
    return (size_t)cause < ARRAY_COUNT(remedies) ? remedies[cause] : NULL;
}

static void advise_on_lasting(const struct explainer *explainer, const struct pod_info *lasting)
{
    SAY(explainer, TOPIC_NODES,
        "Pods that never end are in its way on every node that is large enough, so waiting for "
        "others to end will not do, and no room is held for it.");
    if (lasting->namespace)
        note(explainer, (struct note){TOPIC_ADVICE, .pod = lasting->owner},
             "never ends, and is in its way; stop, shrink or move such pods.");
}

static void advise(const struct explainer *explainer, const struct shape *shape,
                   const struct nodes_part *parts, size_t count)
{
    uint64_t advised = 0;
    bool may_wait = false;
    const struct pod_info *lasting = NULL;
    /* A DaemonSet's pod is for one node, and no other will do. */
    bool is_daemon = explainer->pod->disruption.daemon;
    for (const struct nodes_part *part = parts; part < parts + count; part++) {
        enum cause cause = part->failure.cause;
        may_wait |= part->may_get_room;
        lasting = lasting ? lasting : part->lasting;
        if (is_daemon && cause == CAUSE_NODE_AFFINITY)
            continue;
        if (advised >> cause & 1 || !remedy_for(cause) || !(part->has_room || cause == CAUSE_PVC))
            continue;
        advised |= UINT64_C(1) << cause;
        SCOPED_BUFFER struct buffer text = {0};
        filter_failure_describe(&part->failure, shape->requirements, part->nodes, &text);
        SAY(explainer, TOPIC_ADVICE, "%s, since %zu node%s %s.", remedy_for(cause), part->nodes,
            plural(part->nodes), text.data);
    }
    advise_on_room(explainer, shape);
    SCOPED_BUFFER struct buffer request = {0};
    resources_describe(&shape->requirements->request, "pods", &request);
    if (lasting && !may_wait)
        advise_on_lasting(explainer, lasting);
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
    struct nodes_part parts[CAUSES_MAX + 1];
    size_t count = gather(explainer, shape, parts), rest = explainer->core->nodes.sorted.count;
    bool fits = false;
    if (shape->requirements->flavors.count) {
        SCOPED_BUFFER struct buffer flavors = {0};
        assignment_describe(shape->requirements, &flavors);
        SAY(explainer, TOPIC_NODES, "In %s:", flavors.data);
    }
    for (size_t i = 0; i < count; i++) {
        note_on_part(explainer, shape, &parts[i]);
        fits |= !parts[i].failure.cause;
        rest -= parts[i].nodes;
    }
    if (rest)
        SAY(explainer, TOPIC_NODES, "%zu more have other causes.", rest);
    if (!fits && advises)
        advise(explainer, shape, parts, count);
    return !fits;
}

bool explain_nodes(const struct explainer *explainer)
{
    const struct equivalence_class *eclass = explainer->pod->eclass;
    const struct scheduling_unit *unit = explainer->pod->unit;
    /* Its own hold stands in its way, and needs no remedy. */
    bool advises = !unit || !unit->reservations.count, lacks = false;
    if (unit_is_gang(unit) && eclass->obstacle == OBSTACLE_NODES)
        SAY(explainer, TOPIC_ADVICE,
            "Add nodes, or lower the gang's minimum: it starts only whole.");
    if (unit_is_gang(unit))
        SAY(explainer, TOPIC_NODES, "For the gang's first member alone:");
    for (size_t i = 0; i < MIN(eclass->choices.count, NOTES_LISTED_MAX); i++)
        lacks |= explain_shape(explainer, eclass->choices.items[i].shape, advises && !lacks);
    return lacks;
}

static void note_on_eclass(const struct explainer *explainer,
                           const struct equivalence_class *eclass, const struct node *node)
{
    const struct pod_info *first = eclass_first(eclass);
    const struct shape *shape =
        eclass->choices.count ? eclass->choices.items[0].shape : eclass->shape;
    struct filter_failure failure = fit_judge(explainer->core, shape, first, node);
    for (size_t i = 1; failure.cause && i < eclass->choices.count; i++) {
        if (filter_cache_allow(eclass->choices.items[i].shape->cache, node)) {
            shape = eclass->choices.items[i].shape;
            failure = fit_judge(explainer->core, shape, first, node);
        }
    }
    SCOPED_BUFFER struct buffer text = {0};
    if (eclass->pods.count > 1)
        buffer_printf(&text, "(and %u like it) ", eclass->pods.count - 1);
    buffer_add(&text, failure.cause ? "cannot come, since the node "
                                    : "would fit, and waits for something else");
    if (failure.cause)
        filter_failure_describe(&failure, shape->requirements, 1, &text);
    note(explainer, (struct note){TOPIC_LINE, .pod = first->owner}, "%s.", text.data);
}

void core_explain_node(struct core *core, const char *name, note_receiver *receive, void *context)
{
    const struct node *node = map_get(&core->nodes.by_name, name);
    struct explainer explainer = {core, NULL, receive, context};
    if (!node || !node->present)
        return;
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        SCOPED_BUFFER struct buffer room = {0};
        resources_describe(&pod->requirements->request, "pods", &room);
        if (pod->is_reservation && pod->counterpart)
            note(&explainer, (struct note){TOPIC_NODES, .pod = pod->counterpart->owner},
                 "has room held here: %s.", buffer_text(&room));
        else if (pod->is_reservation)
            SAY(&explainer, TOPIC_NODES, "Room is held for a pod that does not exist yet: %s.",
                buffer_text(&room));
    }
    size_t shown = 0;
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        if (shown++ < NOTES_LISTED_MAX)
            note_on_eclass(&explainer, eclass, node);
    }
    if (shown > NOTES_LISTED_MAX)
        SAY(&explainer, TOPIC_LINE, "%zu more kinds of pod wait.", shown - NOTES_LISTED_MAX);
}
