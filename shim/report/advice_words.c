/* Each kind of change as an order that a person can follow, and as fields that a program can. */
#include "base/text.h"
#include "shim/report/advice.h"
#include "shim/report/workload_kind.h"

enum { NAMES_SHOWN_MAX = 4 };

static const struct wording {
    const char *name;
    const char *subject; /* The field for the change's subject. */
    const char *order;   /* If it needs no more than the subject, which follows it. */
    const char *rest;
} wordings[CHANGE_KINDS] = {
    [CHANGE_WAIT] = {"wait"},
    [CHANGE_END] = {"end_work"},
    [CHANGE_AWAIT_TURN] = {"wait_for_turn"},
    [CHANGE_ANY_NODE] = {"end_prefer_wait"},
    [CHANGE_MAX] = {"raise_max"},
    [CHANGE_NOMINAL_QUOTA] = {"raise_nominal_quota"},
    [CHANGE_BORROWING_LIMIT] = {"raise_borrowing_limit"},
    [CHANGE_ADD_NODES] = {"add_nodes", "like"},
    [CHANGE_UNCORDON] = {"uncordon"},
    [CHANGE_REPAIR_NODES] = {"repair_nodes"},
    [CHANGE_DELETE_AHEAD] = {"delete_waiting"},
    [CHANGE_CREATE_MEMBERS] = {"create_members"},
    [CHANGE_MAKE_ROOM] = {"turn_on_make_room", NULL, "turn on rebalance.make_room in monoq.conf"},
    [CHANGE_BUDGETS] = {"loosen_disruption_budgets", NULL,
                        "loosen the PodDisruptionBudgets that protect the pods that it could "
                        "preempt"},
    [CHANGE_SYSTEM_NAMESPACE] = {"add_system_namespace", "namespace",
                                 "if the cluster needs this pod, add ",
                                 " to system_namespaces in monoq.conf"},
    [CHANGE_RESTART_GANG] = {"restart_gang", NULL,
                             "delete all its pods and submit it again, so that it can start "
                             "elsewhere as a whole"},
    [CHANGE_REQUEST] = {"lower_request", "resource"},
    [CHANGE_POD_COUNT] = {"lower_pod_count"},
    [CHANGE_DEVICE_COUNT] = {"lower_device_count", "request"},
    [CHANGE_PRIORITY] = {"raise_priority"},
    [CHANGE_PREEMPTION_POLICY] = {"allow_preemption", NULL,
                                  "give it a PriorityClass whose preemptionPolicy is not Never"},
    [CHANGE_TIME_LIMIT] = {"set_time_limit"},
    [CHANGE_TOLERATION] = {"add_toleration", "key", "add a toleration for the taint "},
    [CHANGE_NODE_SELECTOR] = {"remove_node_selector", "key", "remove ", " from its nodeSelector"},
    [CHANGE_NODE_AFFINITY] = {"remove_node_affinity", NULL, "remove its required node affinity"},
    [CHANGE_HOST_PORTS] = {"remove_host_ports", NULL, "remove its hostPort settings"},
    [CHANGE_SPREAD] = {"relax_spread", NULL,
                       "set whenUnsatisfiable to ScheduleAnyway in its topologySpreadConstraints"},
    [CHANGE_POD_AFFINITY] = {"remove_pod_affinity", NULL, "remove its required pod affinity"},
    [CHANGE_POD_ANTI_AFFINITY] = {"remove_pod_anti_affinity", NULL,
                                  "remove its required pod anti-affinity"},
    [CHANGE_TOPOLOGY] = {"prefer_topology", "level", "ask for one ",
                         " with podset-preferred-topology in place of podset-required-topology"},
    [CHANGE_DEVICE_CONSTRAINTS] = {"remove_device_constraints", NULL,
                                   "remove the constraints from its claims for devices"},
};

/* Such as ", " before the second of three, and " and " before the third. */
static const char *separator(size_t at, size_t count)
{
    return !at ? "" : at + 1 < count ? ", " : " and ";
}

static void add_value(struct tree *fields, const char *resource, amount_t amount)
{
    tree_add_text(fields, "value", resource_format(resource, amount).text);
}

/* The object that users edit for a queue of Kueue's. */
static void describe_kueue_object(const struct shim *shim, const char *path, struct buffer *out,
                                  struct tree *fields)
{
    const struct directory *directory = &shim->policy->directory;
    const struct map *maps[] = {&directory->cluster_queues, &directory->cohorts};
    for (size_t i = 0; i < ARRAY_COUNT(maps); i++) {
        MAP_EACH (listing, maps[i], struct listing) {
            if (!text_equal(listing->path, path))
                continue;
            buffer_printf(out, "%s %s", i ? "Cohort" : "ClusterQueue", listing->name);
            tree_add_text(fields, i ? "cohort" : "cluster_queue", listing->name);
            return;
        }
    }
    buffer_printf(out, "queue %s", path);
}

static void describe_limit(struct advised *advised, const struct change *change, struct buffer *out,
                           struct tree *fields)
{
    SCOPED_TEXT char *resource = change->subject ? resource_kind(change->subject) : NULL;
    const char *flavor = resource ? resource_flavor(change->subject) : NULL,
               *who = change->user ? change->user : change->group;
    const char *setting = change->kind == CHANGE_NOMINAL_QUOTA     ? "nominalQuota"
                          : change->kind == CHANGE_BORROWING_LIMIT ? "borrowingLimit"
                                                                   : "max";
    amount_t value = resource ? change->amount : change->amount * AMOUNT_ONE;
    advised->link = QUEUE_LINK(change->queue);
    tree_add_text(fields, "queue", change->queue);
    tree_add_text(fields, "resource", text_or(resource, "applications"));
    buffer_printf(out, "raise the %s of %s", setting, text_or(resource, "running applications"));
    if (flavor) {
        buffer_printf(out, " for flavor %s", flavor);
        tree_add_text(fields, "flavor", flavor);
    }
    if (who) {
        buffer_printf(out, " for %s %s", change->user ? "user" : "group", who);
        tree_add_text(fields, change->user ? "user" : "group", who);
    }
    buffer_add(out, " in ");
    if (change->kind == CHANGE_MAX)
        buffer_printf(out, "queue %s", change->queue);
    else
        describe_kueue_object(advised->explanation->query->shim, change->queue, out, fields);
    buffer_printf(out, " to %s", resource_format(text_or(resource, ""), value).text);
    add_value(fields, text_or(resource, ""), value);
}

static struct link link_of(const struct work *work)
{
    const struct pod *pod = work->owner;
    struct link link = object_link(&pod->object);
    if (work->is_gang && !link.workload && pod->application)
        return (struct link){"application", link.namespace, pod->application->name};
    return link;
}

/* Work in a namespace that the caller may not see is only counted. */
static void describe_works(struct advised *advised, const struct change *change, struct buffer *out,
                           struct tree *fields)
{
    SCOPED_VEC VEC(struct link) links = {0};
    struct tree *list = tree_add_list(fields, "work");
    for (const struct work *work = change->works; work < change->works + change->amount; work++) {
        struct link link = link_of(work);
        if (!visibility_includes(advised->explanation->query->visibility, link.namespace))
            continue;
        VEC_PUSH(&links, link);
        link_write(tree_add_map(list, NULL), link);
    }
    size_t total = (size_t)change->amount, shown = MIN(links.count, NAMES_SHOWN_MAX),
           rest = total - shown;
    tree_add_int(fields, "count", (int64_t)total);
    for (size_t i = 0; i < shown; i++)
        buffer_printf(out, "%s%s %s/%s", separator(i, shown + (rest > 0)), links.items[i].kind,
                      links.items[i].namespace, links.items[i].name);
    if (shown)
        advised->link = links.items[0];
    if (shown && rest)
        buffer_printf(out, " and %zu more", rest);
    else if (rest)
        buffer_printf(out, "%zu %s in other namespaces", rest,
                      rest == 1 ? "pod or job" : "pods or jobs");
}

static void describe_end(struct advised *advised, const struct change *change, struct buffer *out,
                         struct tree *fields)
{
    bool never_ends = false, is_replica = false, is_one = change->amount == 1;
    for (const struct work *work = change->works; work < change->works + change->amount; work++) {
        never_ends |= work->never_ends;
        is_replica |= work->is_replica;
    }
    buffer_add(out, never_ends ? "stop " : "wait for ");
    describe_works(advised, change, out, fields);
    if (!never_ends)
        buffer_printf(out, " to end, or stop %s", is_one ? "it" : "them");
    else
        buffer_printf(out, ", %s",
                      is_one ? "which never ends by itself"
                             : "which will not all end by themselves");
    if (is_replica)
        buffer_add(out, " (scale down, since a deleted replica is replaced)");
}

static void describe_nodes(struct advised *advised, const struct change *change, struct buffer *out,
                           struct tree *fields)
{
    size_t count = (size_t)change->amount, shown = MIN(count, NAMES_SHOWN_MAX);
    struct tree *list = tree_add_list(fields, "nodes");
    advised->link = NODE_LINK(change->nodes[0]);
    buffer_printf(out, "%s node%s ", change->kind == CHANGE_UNCORDON ? "uncordon" : "repair",
                  plural(count));
    for (size_t i = 0; i < count; i++) {
        tree_add_text(list, NULL, change->nodes[i]);
        if (i < shown)
            buffer_printf(out, "%s%s", separator(i, shown + (count > shown)), change->nodes[i]);
    }
    if (count > shown)
        buffer_printf(out, " and %zu more", count - shown);
    if (change->kind == CHANGE_REPAIR_NODES)
        buffer_printf(out, ", which Kubernetes has tainted as not ready or under pressure");
}

static void describe_new_node(const struct node_spec *spec, struct buffer *out, struct tree *fields)
{
    struct tree *allocatable = tree_add_map(fields, "allocatable"),
                *labels = tree_add_map(fields, "labels");
    size_t shown = 0;
    VEC_EACH (entry, &spec->allocatable)
        tree_add_text(allocatable, entry->name, resource_format(entry->name, entry->amount).text);
    buffer_add(out, spec->allocatable.count > 1 ? " with room for " : "");
    resources_describe(&spec->allocatable, "pods", out);
    VEC_EACH (label, &spec->labels) {
        if (text_equal(label->key, HOST_LABEL))
            continue;
        buffer_printf(out, "%s%s=%s", shown++ ? " and " : ", labelled ", label->key, label->value);
        tree_add_text(labels, label->key, label->value);
    }
}

static void describe_added_nodes(struct advised *advised, const struct change *change,
                                 struct buffer *out, struct tree *fields)
{
    size_t count = (size_t)change->amount;
    tree_add_int(fields, "count", (int64_t)count);
    buffer_printf(out, "add %zu node%s", count, plural(count));
    if (change->new_node) {
        describe_new_node(change->new_node, out, fields);
        return;
    }
    advised->link = NODE_LINK(change->subject);
    buffer_printf(out, " like %s", change->subject);
    if (change->domain)
        buffer_printf(out, ", with the same label %s=%s", change->level, change->domain);
}

static void describe_pods(const struct advice *advice, const struct change *change,
                          struct buffer *out)
{
    if (advice->has_pod_sets && change->pod_set)
        buffer_printf(out, " in each pod of %s %s",
                      advice->subject == FOR_JOB ? "pod set" : "task group", change->pod_set);
    else if (advice->subject != FOR_POD)
        buffer_add(out, " in each pod");
}

static void describe_smaller(const struct advice *advice, const struct change *change,
                             struct buffer *out, struct tree *fields)
{
    size_t count = (size_t)change->amount;
    if (change->kind == CHANGE_REQUEST)
        add_value(fields, change->subject, change->amount);
    else
        tree_add_int(fields, "count", (int64_t)count);
    if (change->kind == CHANGE_POD_COUNT) {
        buffer_printf(out,
                      advice->subject == FOR_JOB ? "run it with at most %zu pod%s"
                                                 : "lower the gang's minimum to %zu pod%s",
                      count, plural(count));
        if (advice->has_pod_sets)
            buffer_printf(out, " in %s %s", advice->subject == FOR_JOB ? "pod set" : "task group",
                          change->pod_set);
        return;
    }
    if (change->kind == CHANGE_DEVICE_COUNT)
        buffer_printf(out, "ask for at most %zu device%s in request %s", count, plural(count),
                      change->subject);
    else if (change->amount)
        buffer_printf(out, "ask for at most %s %s", change->subject,
                      resource_format(change->subject, change->amount).text);
    else
        buffer_printf(out, "remove the request for %s", change->subject);
    describe_pods(advice, change, out);
}

static void describe_time(const struct advised *advised, const struct change *change,
                          struct buffer *out, struct tree *fields)
{
    struct time_text span = duration_format((int64_t)change->amount * SECOND_MS);
    size_t ahead = advised->advice->ahead;
    if (change->kind == CHANGE_WAIT || change->kind == CHANGE_TIME_LIMIT)
        tree_add_int(fields, "seconds", (int64_t)change->amount);
    if (change->kind == CHANGE_WAIT)
        buffer_printf(out, "wait %s, until it is allowed to preempt", span.text);
    else if (change->kind == CHANGE_TIME_LIMIT)
        buffer_printf(out,
                      "give it a time limit of at most %s with the annotation " MONOQ
                      "time-limit, so that it ends before reserved work starts",
                      span.text);
    else if (change->kind == CHANGE_ANY_NODE)
        buffer_printf(out, "wait until %s, when it will accept nodes that it does not prefer",
                      timestamp_format(advised->any_node_ms).text);
    else if (ahead)
        buffer_printf(out,
                      "wait for its turn: it fits once the work that runs, and the %zu ahead "
                      "of it in line, have ended",
                      ahead);
    else
        buffer_add(out, "wait for its turn: it fits once the work that runs has ended");
}

void change_describe(struct advised *advised, const struct change *change, struct buffer *out,
                     struct tree *fields)
{
    const struct wording *wording = &wordings[change->kind];
    tree_add_text(fields, "kind", wording->name);
    if (wording->subject && change->subject)
        tree_add_text(fields, wording->subject, change->subject);
    if (change->pod_set && change_resubmits(change->kind))
        tree_add_text(fields, "pod_set", change->pod_set);
    switch (change->kind) {
    case CHANGE_WAIT:
    case CHANGE_AWAIT_TURN:
    case CHANGE_ANY_NODE:
    case CHANGE_TIME_LIMIT:
        describe_time(advised, change, out, fields);
        break;
    case CHANGE_END:
        describe_end(advised, change, out, fields);
        break;
    case CHANGE_MAX:
    case CHANGE_NOMINAL_QUOTA:
    case CHANGE_BORROWING_LIMIT:
        describe_limit(advised, change, out, fields);
        break;
    case CHANGE_ADD_NODES:
        describe_added_nodes(advised, change, out, fields);
        break;
    case CHANGE_UNCORDON:
    case CHANGE_REPAIR_NODES:
        describe_nodes(advised, change, out, fields);
        break;
    case CHANGE_DELETE_AHEAD:
        buffer_add(out, "delete ");
        describe_works(advised, change, out, fields);
        buffer_printf(out, ", which hold%s up the line", change->amount == 1 ? "s" : "");
        break;
    case CHANGE_CREATE_MEMBERS:
        tree_add_int(fields, "count", (int64_t)change->amount);
        buffer_printf(out, "create the gang's %zu missing member%s", (size_t)change->amount,
                      plural((size_t)change->amount));
        break;
    case CHANGE_REQUEST:
    case CHANGE_POD_COUNT:
    case CHANGE_DEVICE_COUNT:
        describe_smaller(advised->advice, change, out, fields);
        break;
    case CHANGE_PRIORITY:
        tree_add_int(fields, "priority", (int64_t)change->amount);
        buffer_printf(out, "give it a PriorityClass with a priority above %lld",
                      (long long)change->amount - 1);
        break;
    default:
        buffer_printf(out, "%s%s%s", wording->order, text_or(change->subject, ""),
                      text_or(wording->rest, ""));
    }
}
