/* Stores the objects, by kind and name. */
#include "sim/controllers.h"
#include "sim/demand.h"
#include "sim/devices.h"
#include "sim/selection.h"

struct entry *entry_find(const struct sim *sim, enum kind kind, const char *namespace,
                         const char *name)
{
    if (!name || kind >= KIND_COUNT)
        return NULL;
    if (!(kinds[kind].flags & NAMESPACED))
        return map_get(&sim->entries[kind], name);
    SCOPED_TEXT char *key = object_key(namespace, name);
    return map_get(&sim->entries[kind], key);
}

int64_t number_at(const struct tree *tree, const char *path, int64_t fallback)
{
    /* Numbers are capped, so that their sums cannot overflow. */
    const int64_t most = INT64_C(1) << 53;
    const struct tree *value = tree_at(tree, path);
    SCOPED(faults_clear) struct faults ignored = {0};
    return value ? field_int(&ignored, value->parent, value->key, -most, most, fallback) : fallback;
}

bool flag_at(const struct tree *tree, const char *path)
{
    const struct tree *value = tree_at(tree, path);
    SCOPED(faults_clear) struct faults ignored = {0};
    return value && field_bool(&ignored, value->parent, value->key, false);
}

int64_t annotated_duration(const struct entry *entry, const char *key, int64_t fallback_ms)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    return field_duration(&checked_already, tree_at(entry_tree(entry), "metadata.annotations"), key,
                          fallback_ms);
}

void entries_wake(struct sim *sim, enum kind kind)
{
    LIST_EACH (entry, &sim->stored[kind], struct entry, stored)
        list_append(&sim->unreconciled, &entry->unreconciled);
}

static void wake_controllers(struct sim *sim, struct entry *entry)
{
    if (kind_is_workload(entry->kind))
        budgets_note_workload(sim, entry);
    if (entry->kind == KIND_NODE)
        entries_wake(sim, KIND_DAEMON_SET);
    /* A Deployment or an operator also watches the pods of its children. */
    for (int level = 0; entry && level < OWNERS_MAX; level++, entry = entry_owner(sim, entry))
        controller_wake(sim, entry);
}

void entry_count_generation(struct entry *entry)
{
    struct tree *metadata = tree_get(entry_tree(entry), "metadata");
    tree_set_int(metadata, "generation", number_at(metadata, "generation", 1) + 1);
}

int entries_compare_ages(const void *left, const void *right)
{
    return COMPARE((*(struct entry *const *)left)->serial, (*(struct entry *const *)right)->serial);
}

static void reindex_pod(struct sim *sim, struct entry *pod)
{
    bool had_room = pod->share && !pod->share->has_finished;
    selection_note_pod(sim, pod);
    loads_note_pod(sim, pod);
    demand_note_pod(sim, pod);
    if (had_room)
        named_nodes_note_pod(sim, pod);
}

void entry_reindex(struct sim *sim, struct entry *entry)
{
    if (entry->pod)
        reindex_pod(sim, entry);
    else if (entry->kind == KIND_NODE)
        loads_note_node(sim, entry);
    else if (entry->kind == KIND_VOLUME)
        volume_reindex(sim, entry);
    else if (entry->kind == KIND_BUDGET)
        selection_note_selector(sim, entry, budget_selector(entry));
    else if (entry->kind == KIND_REPLICA_SET)
        selection_note_selector(sim, entry, replica_set_selector(entry));
    sim->autoscaler.may_have_lost_nodes |=
        entry->kind == KIND_NODE_POOL || (entry->kind == KIND_NODE && entry->removed);
}

void entry_changed(struct sim *sim, struct entry *entry)
{
    tree_set_int(tree_ensure(entry_tree(entry), "metadata", TREE_MAP), "resourceVersion",
                 (int64_t)++sim->last_version);
    list_append(&sim->changed, &entry->changed);
    entry_reindex(sim, entry);
    wake_controllers(sim, entry);
    claims_note_change(sim, entry);
    webhook_note_change(sim, entry);
}

struct tree *manifest_new(enum kind kind, const char *namespace, const char *name,
                          const struct entry *owner)
{
    struct tree *tree = tree_add_map(NULL, NULL);
    tree_add_text(tree, "apiVersion", kinds[kind].api_version);
    tree_add_text(tree, "kind", kinds[kind].name);
    struct tree *metadata = tree_add_map(tree, "metadata");
    tree_add_text(metadata, "name", name);
    if (namespace)
        tree_add_text(metadata, "namespace", namespace);
    if (owner) {
        struct tree *reference = tree_add_map(tree_add_list(metadata, "ownerReferences"), NULL);
        tree_add_text(reference, "apiVersion", kinds[owner->kind].api_version);
        tree_add_text(reference, "kind", kinds[owner->kind].name);
        tree_add_text(reference, "name", owner->name);
        tree_add_text(reference, "uid", tree_text_at(entry_tree(owner), "metadata.uid"));
        tree_add_bool(reference, "controller", true);
    }
    return tree;
}

struct tree *manifest_from(enum kind kind, const char *name, const struct entry *owner,
                           const struct tree *template)
{
    struct tree *tree = manifest_new(kind, owner->namespace, name, owner),
                *metadata = tree_get(tree, "metadata");
    tree_add_copy(metadata, "labels", tree_at(template, "metadata.labels"));
    tree_add_copy(metadata, "annotations", tree_at(template, "metadata.annotations"));
    tree_add_copy(tree, "spec", tree_get(template, "spec"));
    return tree;
}

static void ensure_namespace(struct sim *sim, const char *name)
{
    if (!name || entry_find(sim, KIND_NAMESPACE, NULL, name))
        return;
    struct tree *namespace = manifest_new(KIND_NAMESPACE, NULL, name, NULL);
    admit_other(sim, KIND_NAMESPACE, namespace);
    entry_create(sim, KIND_NAMESPACE, namespace);
}

void entry_set_tree(struct sim *sim, struct entry *entry, struct tree *tree)
{
    packed_tree_put(&entry->object, entry->kind == KIND_POD ? &sim->packed_store : NULL, tree);
}

/* A copy of a dumped object has the original's uid, and gets a new one as on a real server. Returns
 * true for such a copy. */
static bool give_uid(struct sim *sim, enum kind kind, struct tree *metadata)
{
    const char *given = tree_text(tree_get(metadata, "uid"));
    if (!text_is_empty(given) && !map_get(&sim->given_uids[kind], given)) {
        char *kept = xstrdup(given);
        map_put(&sim->given_uids[kind], kept, kept);
        return false;
    }
    bool is_copy = !text_is_empty(given);
    SCOPED_TEXT char *uid = xasprintf(SIM_UID "%llu", (unsigned long long)++sim->last_version);
    tree_set_text(metadata, "uid", uid);
    return is_copy;
}

/* A copy starts from nothing, since the API server drops what it says about the original's life. */
static void note_new_job(struct sim *sim, struct entry *job, bool is_copy)
{
    struct tree *tree = entry_tree(job), *metadata = tree_get(tree, "metadata");
    if (is_copy) {
        tree_unset(tree, "status");
        tree_unset(metadata, "creationTimestamp");
    }
    if (is_copy || !tree_get(metadata, "generation"))
        tree_set_int(metadata, "generation", 1);
    const char *uid = tree_text_at(metadata, "uid");
    job->memory->is_dumped = tree_get(metadata, "creationTimestamp") && !text_starts(uid, SIM_UID);
    job->memory->in_history = sim->history.jobs.count;
    VEC_PUSH(&sim->history.jobs,
             {job->kind, atom_hold(job->namespace), atom_new(job->name), atom_new(uid)});
}

struct entry *entry_create(struct sim *sim, enum kind kind, struct tree *tree)
{
    struct tree *metadata = tree_get(tree, "metadata");
    const char *name = tree_text(tree_get(metadata, "name"));
    const char *namespace =
        kinds[kind].flags & NAMESPACED ? tree_text(tree_get(metadata, "namespace")) : NULL;
    ensure_namespace(sim, namespace);
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.kind = kind,
                            .serial = ++sim->last_serial,
                            .key = object_key(namespace, name),
                            .namespace = atom_new(namespace)};
    entry_set_tree(sim, entry, tree);
    entry->name = entry->key + strlen(entry->key) - strlen(name);
    if (kind == KIND_CRON_JOB || kind_is_workload(kind) || kind_is_job(kind) ||
        kind == KIND_BUDGET || kind == KIND_NODE_POOL) {
        entry->memory = xmalloc(sizeof *entry->memory);
        *entry->memory = (struct memory){.entry = entry};
    }
    bool is_copy = give_uid(sim, kind, metadata);
    if (kind_is_job(kind))
        note_new_job(sim, entry, is_copy);
    if (!tree_get(metadata, "creationTimestamp"))
        tree_set_text(metadata, "creationTimestamp", timestamp_format(sim->now_ms).text);
    if (kind == KIND_NODE && !map_get(&sim->nodes_seen, name)) {
        atoms_add(&sim->history.nodes, name);
        map_put(&sim->nodes_seen, sim->history.nodes.items[sim->history.nodes.count - 1], sim);
    }
    map_put(&sim->entries[kind], entry->key, entry);
    list_append(&sim->stored[kind], &entry->stored);
    entry_rejoin_family(sim, entry);
    if (kind_is_job(kind))
        entry_note_ancestors(sim, entry);
    entry_changed(sim, entry);
    entry_adopt_children(sim, entry);
    return entry;
}

void entry_remove(struct sim *sim, struct entry *entry)
{
    entry->removed = true;
    if (kind_is_job(entry->kind))
        history_of_job(sim, entry)->is_over = true;
    map_remove(&sim->entries[entry->kind], entry->key);
    list_remove(&entry->stored);
    list_remove(&entry->unreconciled);
    list_remove(&entry->refused);
    list_remove(&entry->in_devices);
    entry_leave_family(sim, entry);
    timer_cancel(&sim->timers, &entry->warm_up);
    timer_cancel(&sim->timers, &entry->finish);
    timer_cancel(&sim->timers, &entry->vanish);
    if (entry->memory)
        timer_cancel(&sim->timers, &entry->memory->alarm);
    entry_changed(sim, entry);
}

void entry_free(struct sim *sim, struct entry *entry)
{
    list_remove(&entry->changed);
    list_remove(&entry->stored);
    list_remove(&entry->unreconciled);
    entry_leave_family(sim, entry);
    selection_forget(entry);
    if (entry->memory) {
        bitmap_clear(&entry->memory->indexes_done);
        atom_drop(entry->memory->revision);
        tree_free(entry->memory->starts_used);
    }
    free(entry->memory);
    tree_free(entry->patched);
    packed_tree_clear(&entry->object);
    atom_drop(entry->pod_set);
    atom_drop(entry->namespace);
    free(entry->key);
    free(entry);
}
