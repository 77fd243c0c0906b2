#include "sim/controllers.h"

#include <stdio.h>

void controllers_settle(struct sim *sim)
{
    static void (*const reconcile[KIND_COUNT])(struct sim *, struct entry *) = {
        [KIND_DEPLOYMENT] = deployment_reconcile,
        [KIND_REPLICA_SET] = replica_set_reconcile,
        [KIND_STATEFUL_SET] = stateful_set_reconcile,
        [KIND_DAEMON_SET] = daemon_set_reconcile,
        [KIND_JOB] = job_reconcile,
        [KIND_BUDGET] = budget_reconcile,
        [KIND_PVC] = pvc_reconcile,
    };
    if (sim->volumes_changed)
        entries_wake(sim, KIND_PVC);
    sim->volumes_changed = false;
    for (struct entry *entry;
         (entry = LIST_FIRST(&sim->unreconciled, struct entry, unreconciled));) {
        list_remove(&entry->unreconciled);
        reconcile[entry->kind](sim, entry);
    }
}

void set_label(struct tree *object, const char *key, const char *value)
{
    tree_set_text(tree_ensure(object, "metadata.labels", TREE_MAP), key, value);
}

int64_t portion_of(const char *text, int64_t total, bool round_up)
{
    bool percent = text_ends(text, "%");
    SCOPED_TEXT char *digits = xstrndup(text, strlen(text) - percent);
    int64_t number = 0;
    if (!text_to_int(digits, &number) || number < 0 || number > INT32_MAX)
        return -1;
    return percent ? (number * total + (round_up ? 99 : 0)) / 100 : number;
}

struct hash_text hash_format(uint64_t hash)
{
    struct hash_text result;
    snprintf(result.text, sizeof result.text, "%06x", (unsigned)(hash & 0xffffff));
    return result;
}

struct tree *controller_draft(struct sim *sim, struct entry *owner, const char *name)
{
    /* Names are numbered, so that ties broken by name follow the order of creation. */
    SCOPED_TEXT char *drawn = NULL;
    while (!name && (!drawn || entry_find(sim, KIND_POD, owner->namespace, drawn))) {
        free(drawn);
        drawn =
            xasprintf("%s-%05llu", owner->name, (unsigned long long)++owner->memory->names_drawn);
    }
    const struct tree *template = tree_at(entry_tree(owner), "spec.template");
    struct tree *pod = manifest_new(KIND_POD, owner->namespace, name ? name : drawn, owner),
                *metadata = tree_get(pod, "metadata");
    tree_add_copy(metadata, "labels", tree_at(template, "metadata.labels"));
    tree_add_copy(metadata, "annotations", tree_at(template, "metadata.annotations"));
    tree_add_copy(pod, "spec", tree_get(template, "spec"));
    return pod;
}

static void start_on_named_node(const struct sim *sim, struct entry *owner, struct tree *pod)
{
    struct entry *above = entry_owner(sim, owner);
    struct memory *memory = above && above->memory ? above->memory : owner->memory;
    SCOPED_TEXT char *nodes = xstrdup(object_annotation(pod, SIM "start-on"));
    char *rest = nodes, *node = strsep(&rest, ",");
    for (size_t i = 0; node && i < memory->starts_used; i++)
        node = strsep(&rest, ",");
    if (node) {
        memory->starts_used++;
        tree_set_text(tree_get(pod, "spec"), "nodeName", text_trim(node));
    }
}

bool controller_create(struct sim *sim, struct entry *owner, struct tree *pod)
{
    if (!named_node_admits(sim, owner, pod)) {
        tree_free(pod);
        return false;
    }
    start_on_named_node(sim, owner, pod);
    return pod_create(sim, pod) != NULL;
}

entries_t controller_pods(const struct sim *sim, const struct entry *owner)
{
    entries_t pods = {0};
    LIST_EACH (child, entry_children(sim, owner), struct entry, in_family) {
        if (child->pod)
            VEC_PUSH(&pods, child);
    }
    return pods;
}

static int64_t deletion_cost(const struct entry *entry)
{
    int64_t cost = 0;
    text_to_int(
        text_or(object_annotation(entry_tree(entry), "controller.kubernetes.io/pod-deletion-cost"),
                "0"),
        &cost);
    return cost;
}

/* The order of deletion: unbound pods, then those that have not started or are not Ready, then the
 * lowest deletion cost, then the latest to start. */
static int compare_for_shedding(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    int order = COMPARE(a->pod->node != NULL, b->pod->node != NULL);
    if (!order)
        order = COMPARE(pod_is_pending(b), pod_is_pending(a));
    if (!order)
        order = COMPARE(a->ready, b->ready);
    if (!order)
        order = COMPARE(deletion_cost(a), deletion_cost(b));
    if (!order)
        order = COMPARE(b->pod->bound_ms, a->pod->bound_ms);
    return order ? order : strcmp(b->name, a->name);
}

void controller_shed(struct sim *sim, struct entry *owner, size_t count, enum sim_state outcome)
{
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, owner);
    VEC_SORT(&pods, compare_for_shedding);
    VEC_EACH (pod, &pods) {
        if (count && pod_is_active(*pod)) {
            count--;
            (*pod)->counted = true; /* The deletion does not count as a failure. */
            pod_stop(sim, *pod, outcome);
        }
    }
}

atom_t controller_revision(const struct sim *sim, struct entry *owner, const char *prefix)
{
    struct memory *memory = owner->memory;
    uint64_t hash = tree_hash(tree_at(entry_tree(owner), "spec.template"));
    if (memory->revision && hash == memory->template_hash)
        return memory->revision;
    SCOPED_TEXT char *made =
        xasprintf("%s%s%s", prefix, *prefix ? "-" : "", hash_format(hash).text);
    const char *given = NULL;
    if (!memory->revision) {
        LIST_EACH (child, entry_children(sim, owner), struct entry, in_family)
            given = text_or(object_label(entry_tree(child), "controller-revision-hash"), given);
        memory->given_are_current = true;
    } else {
        memory->given_are_current = false;
    }
    atom_assign(&memory->revision, text_or(given, made));
    memory->template_hash = hash;
    return memory->revision;
}

bool controller_is_outdated(const struct entry *owner, const struct entry *pod)
{
    return !owner->memory->given_are_current &&
           !text_equal(object_label(entry_tree(pod), "controller-revision-hash"),
                       owner->memory->revision);
}
