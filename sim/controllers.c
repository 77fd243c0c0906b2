#include "sim/controllers.h"

#include <stdio.h>

#include "sim/devices.h"
#include "sim/operators.h"

void controllers_settle(struct sim *sim)
{
    static void (*const reconcile[KIND_COUNT])(struct sim *, struct entry *) = {
        [KIND_DEPLOYMENT] = deployment_reconcile,
        [KIND_REPLICA_SET] = replica_set_reconcile,
        [KIND_STATEFUL_SET] = stateful_set_reconcile,
        [KIND_DAEMON_SET] = daemon_set_reconcile,
        [KIND_CRON_JOB] = cron_job_reconcile,
        [KIND_BUDGET] = budget_reconcile,
        [KIND_PVC] = pvc_reconcile,
        [KIND_RESOURCE_CLAIM] = claim_reconcile,
        [KIND_POD] = pod_claims_reconcile,
    };
    if (sim->volumes_changed)
        entries_wake(sim, KIND_PVC);
    if (sim->devices.templates_changed)
        entries_wake(sim, KIND_POD);
    if (sim->devices.taints_changed)
        entries_wake(sim, KIND_RESOURCE_CLAIM);
    sim->volumes_changed = sim->devices.templates_changed = sim->devices.taints_changed = false;
    for (struct entry *entry;
         (entry = LIST_FIRST(&sim->unreconciled, struct entry, unreconciled));) {
        list_remove(&entry->unreconciled);
        (kind_is_job(entry->kind) ? operator_reconcile : reconcile[entry->kind])(sim, entry);
    }
}

void controller_wake(struct sim *sim, struct entry *entry)
{
    if (entry && entry->memory && !entry->removed && entry->kind != KIND_NODE_POOL)
        list_append(&sim->unreconciled, &entry->unreconciled);
}

static void ring(struct timer *timer, void *sim)
{
    controller_wake(sim, CONTAINER_OF(timer, struct memory, alarm)->entry);
}

bool controller_is_due(struct sim *sim, struct entry *entry, int64_t at_ms)
{
    struct timer *alarm = &entry->memory->alarm;
    if (at_ms > sim->now_ms && (!timer_is_set(alarm) || at_ms < alarm->at_ms))
        timer_set(&sim->timers, alarm, at_ms, ring);
    return at_ms <= sim->now_ms;
}

void controller_note_refusal(struct sim *sim, struct entry *owner, const char *format, ...)
{
    if (owner->memory->told_refused)
        return;
    owner->memory->told_refused = true;
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *note = xvasprintf(format, args);
    va_end(args);
    VEC_PUSH(&sim->history.events, {sim->now_ms - SIM_EPOCH_MS, atom_new(kinds[owner->kind].name),
                                    atom_hold(owner->namespace), atom_new(owner->name),
                                    atom_new("Warning"), atom_new("FailedCreate"), atom_new(note)});
}

void annotate(struct tree *object, const char *key, const char *value)
{
    tree_set_text(tree_ensure(object, "metadata.annotations", TREE_MAP), key, value);
}

void controller_pass_on_timing(const struct entry *owner, struct tree *child)
{
    for (const char *const *key = WORDS(SIM "run-for", SIM "ready-after", SIM "stuck-for"); *key;
         key++) {
        const char *value = object_annotation(entry_tree(owner), *key);
        /* A RayJob's own run-for is how long its program runs, which its cluster may outlive. */
        if (value && !object_annotation(child, *key) &&
            !(owner->kind == KIND_RAY_JOB && text_equal(*key, SIM "run-for")))
            annotate(child, *key, value);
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
    return manifest_from(KIND_POD, name ? name : drawn, owner,
                         tree_at(entry_tree(owner), "spec.template"));
}

/* The list is used up across a Deployment's revisions, a CronJob's runs and a pod set's Jobs. */
static void start_on_named_node(const struct sim *sim, struct entry *owner, struct tree *pod)
{
    if (!object_annotation(pod, SIM "start-on"))
        return;
    struct entry *above = entry_owner(sim, owner), *top = above && above->memory ? above : owner;
    SCOPED(labels_clear) labels_t labels = pod_labels(pod);
    const char *set =
        text_or(kind_is_job(top->kind) ? job_place_of(top->kind, &labels).pod_set : NULL, "main");
    if (!top->memory->starts_used)
        top->memory->starts_used = tree_add_map(NULL, NULL);
    int64_t used = 0;
    text_to_int(text_or(tree_text(tree_get(top->memory->starts_used, set)), "0"), &used);
    SCOPED_TEXT char *nodes = xstrdup(object_annotation(pod, SIM "start-on"));
    char *rest = nodes, *node = strsep(&rest, ",");
    for (int64_t i = 0; node && i < used; i++)
        node = strsep(&rest, ",");
    if (node) {
        tree_set_int(top->memory->starts_used, set, used + 1);
        tree_set_text(tree_get(pod, "spec"), "nodeName", text_trim(node));
    }
}

struct entry *controller_create(struct sim *sim, struct entry *owner, struct tree *pod)
{
    if (!named_node_admits(sim, owner, pod)) {
        tree_free(pod);
        return NULL;
    }
    controller_pass_on_timing(owner, pod);
    start_on_named_node(sim, owner, pod);
    struct entry *made = pod_create(sim, pod);
    if (made)
        webhook_review_new(sim, made);
    return made;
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
