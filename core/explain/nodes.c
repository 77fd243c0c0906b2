/* What the filters have against a pod on each node. */
#include "core/explain/notes.h"
#include "core/nodes/allocator.h"
#include "core/pending/set_template.h"

enum { CAUSES_MAX = 16, NAMES_SHOWN_MAX = 4 };

/* The nodes of which the filters say the same. */
struct node_group {
    struct filter_failure failure;
    size_t nodes;
    bool may_get_room; /* One will have room, once the pods that end by themselves have. */
    const struct footprint *lasting; /* A pod that never ends, and keeps one of them from that. */
    atom_t names[NAMES_SHOWN_MAX];
};

static int compare_groups(const void *left, const void *right)
{
    const struct node_group *a = left, *b = right;
    return a->nodes != b->nodes ? COMPARE(b->nodes, a->nodes) : strcmp(a->names[0], b->names[0]);
}

/* What the node will have free once the pods that end by themselves have. `*largest` is set to the
 * one that takes most among the others, or NULL. */
static amount_t room_in_the_end(const struct node *node, atom_t resource,
                                const struct footprint **largest)
{
    amount_t room = resources_get(&node->spec.allocatable, resource), most = 0;
    *largest = NULL;
    EACH_ON_NODE (pod, node) {
        if (!as_pod(pod) || pod->disruption->leaves_by_ms ||
            !(pod->disruption->never_ends || is_critical(pod)))
            continue;
        amount_t taken = resources_get(request_of(pod), resource);
        room -= taken;
        *largest = taken > most ? pod : *largest;
        most = MAX(most, taken);
    }
    return room;
}

/* The pod that takes most of a resource that will lack however many pods end; else NULL. */
static const struct footprint *find_lasting(const struct node *node, const resources_t *request)
{
    const struct footprint *largest = NULL;
    return VEC_ANY(need, request, room_in_the_end(node, need->name, &largest) < need->amount)
               ? largest
               : NULL;
}

static void note_node(struct node_group *group, const struct node *node, const resources_t *request)
{
    bool is_large_enough = resources_within(request, &node->spec.allocatable);
    if (is_large_enough && cause_is_lack_of_room(group->failure.cause)) {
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
        struct filter_failure failure = filter_node(shape, explainer->member, *node);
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
                          const struct node_group *group, int64_t pods)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%zu node%s ", group->nodes, plural(group->nodes));
    if (group->failure.cause)
        describe_failure(&group->failure, shape->requirements, group->nodes, &text);
    else
        buffer_printf(&text, "could take %s", pods > 1 ? "one" : "it");
    for (size_t i = 0; i < MIN(group->nodes, NAMES_SHOWN_MAX); i++)
        buffer_printf(&text, "%s %s", i ? "," : ":", group->names[i]);
    if (group->nodes > NAMES_SHOWN_MAX)
        buffer_printf(&text, " and %zu more", group->nodes - NAMES_SHOWN_MAX);
    note(explainer, (struct note){TOPIC_NODES, .node = group->names[0]}, "%s.", text.data);
}

/* What no trial can change, since it lies with volumes, drivers or other people's pods. */
static const char *const hints[CAUSE_FLAVOR_MISSING] = {
    [CAUSE_PVC] = "create or repair its PersistentVolumeClaim",
    [CAUSE_CLAIM] = "create or repair what its claim for devices needs",
    [CAUSE_FEATURE] = "upgrade a node's kubelet, or turn on its feature gate",
    [CAUSE_PVC_IN_USE] = "stop the other pod that uses the claim",
    [CAUSE_VOLUME_DRIVER] = "install the CSI driver on a node",
    [CAUSE_VOLUME_LIMIT] = "use fewer volumes",
    [CAUSE_VOLUME_REACH] = "provide a volume that other nodes can reach",
    [CAUSE_TOPOLOGY_LABEL] = "give the nodes the topology label",
    [CAUSE_CLAIM_ELSEWHERE] = "give the pod a claim of its own",
    [CAUSE_NO_DEVICE] = "loosen the selectors, or check the driver's ResourceSlices",
    [CAUSE_DEVICES_TOO_FEW] = "ask for fewer devices, or loosen the selectors",
    [CAUSE_DEVICE_CAPACITY] = "ask for a capacity that the devices allow",
    [CAUSE_DEVICE_TAINT] = "tolerate the devices' taint in the request",
    [CAUSE_DEVICES_TOO_MANY] = "spread the requests over several claims",
    [CAUSE_DEVICE_SEARCH] = "narrow the selectors, or use fewer constraints",
    [CAUSE_DEVICE_POOL] = "check the driver that publishes the pool",
    [CAUSE_SELECTOR_ERROR] = "correct the selector, or guard it with has()",
    [CAUSE_ALL_POOL] = "check the driver that publishes the pool",
    [CAUSE_ALL_CONSTRAINT] = "ask for a count of devices, or drop the constraint",
};

/* How many such pods the nodes would hold, by their resources alone: now, or once the pods that end
 * by themselves have. No node counts for more than `most`. */
static int64_t count_room(const struct explainer *explainer, const struct shape *shape,
                          int64_t most, bool in_the_end)
{
    int64_t total = 0;
    VEC_EACH (node, &explainer->core->nodes.sorted) {
        enum cause cause = filter_node(shape, explainer->member, *node).cause;
        amount_t pods = !cause || cause_is_lack_of_room(cause) ? most : 0;
        VEC_EACH (need, &shape->requirements->request) {
            if (!pods || !need->amount)
                continue;
            amount_t room =
                in_the_end ? room_in_the_end(*node, need->name, &(const struct footprint *){NULL})
                           : node_free_amount(*node, need->name);
            pods = MIN(pods, MAX(room, 0) / need->amount);
        }
        total += in_the_end ? (int64_t)pods : allocator_room_for(shape, *node, (int64_t)pods);
    }
    return total;
}

static void add_hints(const struct explainer *explainer, const struct shape *shape,
                      const struct node_group *groups, size_t count)
{
    for (const struct node_group *group = groups; group < groups + count; group++) {
        if (!hints[group->failure.cause])
            continue;
        SCOPED_BUFFER struct buffer text = {0};
        describe_failure(&group->failure, shape->requirements, group->nodes, &text);
        SAY(explainer, TOPIC_ADVICE, "It may help to %s, since %zu node%s %s.",
            hints[group->failure.cause], group->nodes, plural(group->nodes), text.data);
    }
}

static void explain_lasting(const struct explainer *explainer, const struct shape *shape,
                            const struct node_group *groups, size_t count, int64_t pods,
                            int64_t missing)
{
    bool may_wait = false;
    const struct footprint *lasting = NULL;
    for (const struct node_group *group = groups; group < groups + count; group++) {
        may_wait |= group->may_get_room;
        lasting = lasting ? lasting : group->lasting;
    }
    if (pods > 1) {
        lasting = may_wait || missing < pods ? NULL : lasting;
        may_wait = count_room(explainer, shape, pods, true) >= pods;
    }
    if (!lasting || may_wait ||
        (as_gang(explainer->pod->unit) && lasting->app == explainer->pod->footprint.app))
        return;
    SAY(explainer, TOPIC_NODES,
        "Pods that never end are in its way on every node that is large enough, so waiting for "
        "others to end will not do, and no room is held for it.");
    if (lasting->namespace)
        note(explainer, (struct note){TOPIC_NODES, .pod = as_pod(lasting)->owner},
             "never ends, and is in its way.");
}

/* True if the nodes cannot take `pods` of this shape. */
static bool explain_shape(const struct explainer *explainer, const struct shape *shape,
                          int64_t pods, bool advises)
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
        explain_group(explainer, shape, &groups[i], pods);
        fits |= !groups[i].failure.cause;
        rest -= groups[i].nodes;
    }
    if (rest)
        SAY(explainer, TOPIC_NODES, "%zu more have other causes.", rest);
    int64_t room = fits && pods > 1 ? count_room(explainer, shape, pods, false) : fits;
    if (fits && room < pods)
        SAY(explainer, TOPIC_NODES, "That is room for at most %lld of the %lld.", (long long)room,
            (long long)pods);
    if (room < pods && advises) {
        add_hints(explainer, shape, groups, count);
        explain_lasting(explainer, shape, groups, count, pods, pods - room);
    }
    return room < pods;
}

/* A job's pod sets may have nothing in common, so each is judged by itself. */
static bool explain_pod_sets(const struct explainer *explainer, bool advises)
{
    SCOPED(plan_clear) struct plan plan;
    plan_init(&plan, explainer->core, explainer->pod->unit, explainer->pod);
    bool any_lacks = false;
    VEC_EACH (set, &plan.sets) {
        struct explainer of_set = *explainer;
        of_set.member = set->first;
        if (set->choices.count)
            SAY(explainer, TOPIC_NODES, "For pod set %s (%lld pod%s)%s:", set->first->pod_set,
                (long long)set->count, plural((size_t)set->count),
                plan.sets.count > 1 ? " alone" : "");
        bool lacks = false;
        for (size_t i = 0; i < MIN(set->choices.count, NOTES_LISTED_MAX); i++) {
            struct shape *shape =
                shape_for(&explainer->core->nodes, set->first, set->choices.items[i].assignment);
            lacks |= explain_shape(&of_set, shape, set->count, advises && !lacks);
            shape_drop(&shape);
        }
        any_lacks |= lacks;
    }
    if (advises && !any_lacks && explainer->pod->eclass->reason == WHY_NO_NODE)
        SAY(explainer, TOPIC_NODES,
            "There is room for each of its pods, but not for all of them at once.");
    return any_lacks;
}

bool explain_nodes(const struct explainer *explainer)
{
    const struct equivalence_class *eclass = explainer->pod->eclass;
    const struct scheduling_unit *unit = explainer->pod->unit;
    /* Its own reservation stands in its way, and needs no remedy. */
    bool advises = !unit_holds_nodes(explainer->core, unit), lacks = false;
    if (unit_is_of_job(unit))
        return explain_pod_sets(explainer, advises);
    if (as_gang(unit))
        SAY(explainer, TOPIC_NODES, "For one pod of the gang:");
    for (size_t i = 0; i < MIN(eclass->choices.count, NOTES_LISTED_MAX); i++)
        lacks |= explain_shape(explainer, eclass->choices.items[i].shape, 1, advises && !lacks);
    return lacks;
}

/* Appends what the node has against the pod in the first of its flavors that the node is in, or
 * nothing if the pod fits in one. */
static void judge_node(struct core *core, const struct footprint *pod, const struct node *node,
                       struct buffer *out)
{
    SCOPED(choices_clear) choices_t choices = {0};
    choices_find(&core->flavors, pod, &choices, NULL);
    struct requirements *judged = pod->requirements;
    struct filter_failure failure = {0};
    for (size_t i = 0; !i || (failure.cause && i < choices.count); i++) {
        struct requirements *assignment = choices.count ? choices.items[i].assignment : judged;
        struct shape *shape = shape_for(&core->nodes, pod, assignment);
        if (!i || filter_cache_allows(shape->cache, node)) {
            judged = assignment;
            failure = filter_node(shape, pod, node);
        }
        shape_drop(&shape);
    }
    if (failure.cause)
        describe_failure(&failure, judged, 1, out);
}

static void describe_pod_sets_on(struct core *core, const struct workload *gang,
                                 const struct node *node, struct buffer *out)
{
    size_t shown = 0;
    buffer_add(out, "waits without pods");
    VEC_EACH (set, &gang->pod_sets) {
        if (!set->least || shown++ >= NOTES_LISTED_MAX)
            continue;
        SCOPED_BUFFER struct buffer failure = {0};
        struct footprint example = set_template_example(gang, set);
        struct pod_template *member = pod_template_like(core, &example);
        judge_node(core, &member->footprint, node, &failure);
        footprint_free(core, &member->footprint);
        if (failure.size)
            buffer_printf(out, "; for its pod set %s the node %s", set->name, failure.data);
        else
            buffer_printf(out, "; a pod of its pod set %s would fit", set->name);
    }
}

static void explain_eclass(const struct explainer *explainer,
                           const struct equivalence_class *eclass, const struct node *node)
{
    const struct pod_info *first = eclass_first(eclass);
    SCOPED_BUFFER struct buffer text = {0};
    SCOPED_BUFFER struct buffer failure = {0};
    if (eclass->pods.count > 1)
        buffer_printf(&text, "(and %u like it) ", eclass->pods.count - 1);
    if (first->is_job) {
        describe_pod_sets_on(explainer->core, first->footprint.app->gang, node, &text);
    } else {
        judge_node(explainer->core, &first->footprint, node, &failure);
        buffer_printf(&text, "%s%s",
                      failure.size ? "cannot run here, since the node "
                                   : "would fit, and waits for something else",
                      buffer_text(&failure));
    }
    note(explainer, (struct note){TOPIC_LINE, .pod = first->owner}, "%s.", text.data);
}

static void explain_held_room(const struct explainer *explainer,
                              const struct reservation *reservation)
{
    const struct footprint *held = &reservation->footprint;
    const struct pod_info *job = core_app_job(held->app);
    SCOPED_BUFFER struct buffer room = {0};
    resources_describe(request_of(held), "pods", &room);
    if (reservation->reserved_for)
        note(explainer, (struct note){TOPIC_NODES, .pod = reservation->reserved_for->owner},
             "has room held here: %s.", buffer_text(&room));
    else if (job)
        note(explainer, (struct note){TOPIC_NODES, .pod = job->owner},
             "has room held here for a pod that does not exist yet: %s.", buffer_text(&room));
    else
        SAY(explainer, TOPIC_NODES, "Room is held for a pod that does not exist yet: %s.",
            buffer_text(&room));
}

void core_explain_node(struct core *core, const char *name, note_receiver *receive, void *context)
{
    const struct node *node = nodes_find(&core->nodes, name);
    struct explainer explainer = {core, NULL, receive, context};
    if (!node)
        return;
    EACH_ON_NODE (pod, node) {
        if (as_reservation(pod))
            explain_held_room(&explainer, as_reservation(pod));
    }
    explain_advances_on(&explainer, node);
    size_t shown = 0;
    EACH_ECLASS (eclass, core) {
        if (shown++ < NOTES_LISTED_MAX)
            explain_eclass(&explainer, eclass, node);
    }
    if (shown > NOTES_LISTED_MAX)
        SAY(&explainer, TOPIC_LINE, "%zu more kinds of pod or job wait.", shown - NOTES_LISTED_MAX);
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
