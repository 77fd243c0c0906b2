/* What the filters have against an ask on each node. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/nodes/fit.h"

enum { CAUSES_MAX = 16, NAMES_SHOWN_MAX = 4 };

/* The nodes of which the filters say the same. */
struct fleet_part {
    struct misfit misfit;
    size_t nodes;
    bool has_room;             /* One of them, now, */
    bool may_get_room;         /* or once the pods that end by themselves have. */
    const struct ask *lasting; /* A pod that never ends, and keeps one of them from that. */
    atom_t names[NAMES_SHOWN_MAX];
};

static int compare_parts(const void *left, const void *right)
{
    const struct fleet_part *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : strcmp(a->names[0], b->names[0]);
}

/* The pod that takes most of a resource that will lack however many pods end; else NULL. */
static const struct ask *find_lasting(const struct node *node, const resources_t *request)
{
    VEC_EACH (need, request) {
        amount_t room = resources_get(&node->spec.allocatable, need->name), most = 0;
        const struct ask *largest = NULL;
        LIST_EACH (ask, &node->asks, struct ask, member) {
            if (ask->is_hold || ask->conduct.leaves_by_ms ||
                !(ask->conduct.never_ends || ask_is_critical(ask)))
                continue;
            amount_t taken = resources_get(&ask->needs->request, need->name);
            room -= taken;
            largest = taken > most ? ask : largest;
            most = MAX(most, taken);
        }
        if (room < need->amount)
            return largest;
    }
    return NULL;
}

static void note_node(struct fleet_part *part, const struct node *node, const resources_t *request)
{
    bool has_room = true, is_large_enough = true;
    VEC_EACH (need, request) {
        has_room &= need->amount <= node_free_amount(node, need->name);
        is_large_enough &= need->amount <= resources_get(&node->spec.allocatable, need->name);
    }
    part->has_room |= has_room;
    if (is_large_enough && part->misfit.cause == CAUSE_ROOM) {
        const struct ask *lasting = find_lasting(node, request);
        part->may_get_room |= !lasting;
        part->lasting = part->lasting ? part->lasting : lasting;
    }
    if (part->nodes < NAMES_SHOWN_MAX)
        part->names[part->nodes] = node->name;
    part->nodes++;
}

/* One with no cause is about the nodes that fit, and always has a place. */
static size_t gather(const struct inquiry *inquiry, const struct shape *shape,
                     struct fleet_part *parts)
{
    size_t count = 0;
    VEC_EACH (node, &inquiry->core->fleet.sorted) {
        struct misfit misfit = fit_judge(inquiry->core, shape, inquiry->ask, *node);
        size_t at = 0;
        while (at < count && !misfit_equal(&parts[at].misfit, &misfit))
            at++;
        if (at == count && count >= CAUSES_MAX && misfit.cause)
            continue;
        if (at == count)
            parts[count++] = (struct fleet_part){misfit};
        note_node(&parts[at], *node, &shape->needs->request);
    }
    qsort(parts, count, sizeof *parts, compare_parts);
    return count;
}

static void remark_on_part(const struct inquiry *inquiry, const struct shape *shape,
                           const struct fleet_part *part)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%zu node%s ", part->nodes, plural(part->nodes));
    if (part->misfit.cause)
        misfit_describe(&part->misfit, shape->needs, part->nodes, &text);
    else
        buffer_add(&text, "could take it");
    for (size_t i = 0; i < MIN(part->nodes, NAMES_SHOWN_MAX); i++)
        buffer_printf(&text, "%s %s", i ? "," : ":", part->names[i]);
    if (part->nodes > NAMES_SHOWN_MAX)
        buffer_printf(&text, " and %zu more", part->nodes - NAMES_SHOWN_MAX);
    remark(inquiry, (struct remark){TOPIC_NODES, .node = part->names[0]}, "%s.", text.data);
}

/* Of the nodes that lack only room, the one that lacks the least share of the request. */
static const struct node *nearest_node(const struct inquiry *inquiry, const struct shape *shape)
{
    const struct node *nearest = NULL;
    double least = 0;
    VEC_EACH (node, &inquiry->core->fleet.sorted) {
        if (fit_judge(inquiry->core, shape, inquiry->ask, *node).cause != CAUSE_ROOM)
            continue;
        double lack = 0;
        VEC_EACH (need, &shape->needs->request) {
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

static void advise_on_room(const struct inquiry *inquiry, const struct shape *shape)
{
    const struct node *node = nearest_node(inquiry, shape);
    SCOPED(resources_clear) resources_t room = {0};
    VEC_EACH (need, &shape->needs->request) {
        amount_t amount = node ? node_free_amount(node, need->name) : 0;
        if (amount <= 0)
            return;
        if (amount < need->amount)
            resources_set(&room, need->name, amount);
    }
    SCOPED_BUFFER struct buffer smaller = {0};
    resources_describe(&room, NULL, &smaller);
    if (node)
        remark(inquiry, (struct remark){TOPIC_ADVICE, .node = node->name},
               "Ask for at most %s, which %s has free.", buffer_text(&smaller), node->name);
}

static const char *remedy_for(enum cause cause)
{
    static const char *const remedies[] = {
        [CAUSE_CLAIM] = "See to the pod's claim",
        [CAUSE_CORDON] = "Uncordon a node",
        [CAUSE_TAINT] = "Tolerate the taint",
        [CAUSE_SELECTOR] = "Loosen the nodeSelector, or label a node to match",
        [CAUSE_NODE_AFFINITY] = "Loosen the node affinity, or label a node to match",
        [CAUSE_FEATURE] = "Upgrade a node's kubelet, or turn on its feature gate",
        [CAUSE_PORT] = "Use another host port",
        [CAUSE_CLAIM_IN_USE] = "Stop the other pod that uses the claim",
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

static void advise_on_lasting(const struct inquiry *inquiry, const struct ask *lasting)
{
    SAY(inquiry, TOPIC_NODES,
        "Pods that never end are in its way on every node that is large enough, so waiting for "
        "others to end will not do, and no room is held for it.");
    if (lasting->namespace)
        remark(inquiry, (struct remark){TOPIC_ADVICE, .pod = lasting->owner},
               "never ends, and is in its way; stop, shrink or move such pods.");
}

static void advise(const struct inquiry *inquiry, const struct shape *shape,
                   const struct fleet_part *parts, size_t count)
{
    uint64_t advised = 0;
    bool may_wait = false;
    const struct ask *lasting = NULL;
    /* A DaemonSet's pod is for one node, and no other will do. */
    bool is_daemon = inquiry->ask->conduct.daemon;
    for (const struct fleet_part *part = parts; part < parts + count; part++) {
        enum cause cause = part->misfit.cause;
        may_wait |= part->may_get_room;
        lasting = lasting ? lasting : part->lasting;
        if (is_daemon && cause == CAUSE_NODE_AFFINITY)
            continue;
        if (advised >> cause & 1 || !remedy_for(cause) || !(part->has_room || cause == CAUSE_CLAIM))
            continue;
        advised |= UINT64_C(1) << cause;
        SCOPED_BUFFER struct buffer text = {0};
        misfit_describe(&part->misfit, shape->needs, part->nodes, &text);
        SAY(inquiry, TOPIC_ADVICE, "%s, since %zu node%s %s.", remedy_for(cause), part->nodes,
            plural(part->nodes), text.data);
    }
    advise_on_room(inquiry, shape);
    SCOPED_BUFFER struct buffer request = {0};
    resources_describe(&shape->needs->request, "pods", &request);
    if (lasting && !may_wait)
        advise_on_lasting(inquiry, lasting);
    if (is_daemon && may_wait)
        SAY(inquiry, TOPIC_ADVICE, "Wait for pods on its node to end.");
    else if (!is_daemon && !(advised >> CAUSE_CLAIM & 1))
        SAY(inquiry, TOPIC_ADVICE, "Add a node that suits it%s%s%s.", request.size ? ", with " : "",
            buffer_text(&request), may_wait ? ", or wait for pods to end" : "");
}

/* True if no node fits. */
static bool inquire_shape(const struct inquiry *inquiry, const struct shape *shape, bool advises)
{
    struct fleet_part parts[CAUSES_MAX + 1];
    size_t count = gather(inquiry, shape, parts), rest = inquiry->core->fleet.sorted.count;
    bool fits = false;
    if (shape->needs->flavors.count) {
        SCOPED_BUFFER struct buffer flavors = {0};
        variant_describe(shape->needs, &flavors);
        SAY(inquiry, TOPIC_NODES, "In %s:", flavors.data);
    }
    for (size_t i = 0; i < count; i++) {
        remark_on_part(inquiry, shape, &parts[i]);
        fits |= !parts[i].misfit.cause;
        rest -= parts[i].nodes;
    }
    if (rest)
        SAY(inquiry, TOPIC_NODES, "%zu more have other causes.", rest);
    if (!fits && advises)
        advise(inquiry, shape, parts, count);
    return !fits;
}

bool inquire_nodes(const struct inquiry *inquiry)
{
    const struct lane *lane = inquiry->ask->lane;
    const struct party *party = inquiry->ask->party;
    /* Its own hold stands in its way, and needs no remedy. */
    bool advises = !party || !party->holds.count, lacks = false;
    if (party_is_gang(party) && lane->obstacle == OBSTACLE_NODES)
        SAY(inquiry, TOPIC_ADVICE, "Add nodes, or lower the gang's minimum: it starts only whole.");
    if (party_is_gang(party))
        SAY(inquiry, TOPIC_NODES, "For the gang's first member alone:");
    for (size_t i = 0; i < MIN(lane->choices.count, REMARKS_LISTED_MAX); i++)
        lacks |= inquire_shape(inquiry, lane->choices.items[i].shape, advises && !lacks);
    return lacks;
}

static void remark_on_lane(const struct inquiry *inquiry, const struct lane *lane,
                           const struct node *node)
{
    const struct ask *first = lane_first(lane);
    const struct shape *shape = lane->choices.count ? lane->choices.items[0].shape : lane->shape;
    struct misfit misfit = fit_judge(inquiry->core, shape, first, node);
    for (size_t i = 1; misfit.cause && i < lane->choices.count; i++) {
        if (verdicts_allow(lane->choices.items[i].shape->verdicts, node)) {
            shape = lane->choices.items[i].shape;
            misfit = fit_judge(inquiry->core, shape, first, node);
        }
    }
    SCOPED_BUFFER struct buffer text = {0};
    if (lane->asks.count > 1)
        buffer_printf(&text, "(and %u like it) ", lane->asks.count - 1);
    buffer_add(&text, misfit.cause ? "cannot come, since the node "
                                   : "would fit, and waits for something else");
    if (misfit.cause)
        misfit_describe(&misfit, shape->needs, 1, &text);
    remark(inquiry, (struct remark){TOPIC_LINE, .pod = first->owner}, "%s.", text.data);
}

void core_inquire_node(struct core *core, const char *name, remark_receiver *receive, void *context)
{
    const struct node *node = map_get(&core->fleet.by_name, name);
    struct inquiry inquiry = {core, NULL, receive, context};
    if (!node || !node->present)
        return;
    LIST_EACH (ask, &node->asks, struct ask, member) {
        SCOPED_BUFFER struct buffer room = {0};
        resources_describe(&ask->needs->request, "pods", &room);
        if (ask->is_hold && ask->twin)
            remark(&inquiry, (struct remark){TOPIC_NODES, .pod = ask->twin->owner},
                   "has room held here: %s.", buffer_text(&room));
        else if (ask->is_hold)
            SAY(&inquiry, TOPIC_NODES, "Room is held for a pod that does not exist yet: %s.",
                buffer_text(&room));
    }
    size_t shown = 0;
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        if (shown++ < REMARKS_LISTED_MAX)
            remark_on_lane(&inquiry, lane, node);
    }
    if (shown > REMARKS_LISTED_MAX)
        SAY(&inquiry, TOPIC_LINE, "%zu more kinds of pod wait.", shown - REMARKS_LISTED_MAX);
}
