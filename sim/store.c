/* Stores the objects, by kind and name. */
#include "sim/state.h"

struct entry *entry_find(const struct sim *sim, enum kind kind, const char *namespace,
                         const char *name)
{
    if (!name || kind >= KIND_COUNT)
        return NULL;
    SCOPED_TEXT char *key = object_key(kinds[kind].flags & NAMESPACED ? namespace : NULL, name);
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
    if (entry->kind == KIND_POD)
        budgets_note_pod(sim, entry);
    if (entry->kind == KIND_NODE)
        entries_wake(sim, KIND_DAEMON_SET);
    /* A Deployment watches the pods of its ReplicaSets, so a change wakes two levels of owners. */
    for (int level = 0; entry && level < 3; level++, entry = entry_owner(sim, entry)) {
        if (entry->memory && !entry->removed && entry->kind != KIND_NODE_POOL)
            list_append(&sim->unreconciled, &entry->unreconciled);
    }
}

void entry_changed(struct sim *sim, struct entry *entry)
{
    tree_set_int(tree_ensure(entry_tree(entry), "metadata", TREE_MAP), "resourceVersion",
                 (int64_t)++sim->last_version);
    list_append(&sim->changed, &entry->changed);
    wake_controllers(sim, entry);
    if (entry->kind == KIND_POD)
        named_nodes_note_pod(sim, entry);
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

/* A copy of a dumped object has the original's uid, and gets a new one as on a real server. */
static void give_uid(struct sim *sim, enum kind kind, struct tree *metadata)
{
    const char *given = tree_text(tree_get(metadata, "uid"));
    if (!text_is_empty(given) && !map_get(&sim->given_uids[kind], given)) {
        char *kept = xstrdup(given);
        map_put(&sim->given_uids[kind], kept, kept);
        return;
    }
    SCOPED_TEXT char *uid = xasprintf(SIM_UID "%llu", (unsigned long long)++sim->last_version);
    tree_set_text(metadata, "uid", uid);
}

struct entry *entry_create(struct sim *sim, enum kind kind, struct tree *tree)
{
    struct tree *metadata = tree_get(tree, "metadata");
    const char *name = tree_text(tree_get(metadata, "name"));
    const char *namespace =
        kinds[kind].flags & NAMESPACED ? tree_text(tree_get(metadata, "namespace")) : NULL;
    ensure_namespace(sim, namespace);
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){
        .kind = kind, .key = object_key(namespace, name), .namespace = atom_new(namespace)};
    entry_set_tree(sim, entry, tree);
    entry->name = entry->key + strlen(entry->key) - strlen(name);
    if (kind_is_workload(kind) || kind == KIND_BUDGET || kind == KIND_NODE_POOL)
        entry->memory = xcalloc(1, sizeof *entry->memory);
    give_uid(sim, kind, metadata);
    if (!tree_get(metadata, "creationTimestamp"))
        tree_set_text(metadata, "creationTimestamp", timestamp_format(sim->now_ms).text);
    if (kind == KIND_NODE && !map_get(&sim->nodes_seen, name)) {
        atoms_add(&sim->history.nodes, name);
        map_put(&sim->nodes_seen, sim->history.nodes.items[sim->history.nodes.count - 1], sim);
    }
    map_put(&sim->entries[kind], entry->key, entry);
    list_append(&sim->stored[kind], &entry->stored);
    entry_rejoin_family(sim, entry);
    entry_changed(sim, entry);
    entry_adopt_children(sim, entry);
    return entry;
}

void entry_remove(struct sim *sim, struct entry *entry)
{
    entry->removed = true;
    map_remove(&sim->entries[entry->kind], entry->key);
    list_remove(&entry->stored);
    list_remove(&entry->unreconciled);
    list_remove(&entry->refused);
    entry_leave_family(sim, entry);
    timer_cancel(&sim->timers, &entry->warm_up);
    timer_cancel(&sim->timers, &entry->finish);
    timer_cancel(&sim->timers, &entry->vanish);
    entry_changed(sim, entry);
}

void entry_free(struct sim *sim, struct entry *entry)
{
    list_remove(&entry->changed);
    list_remove(&entry->stored);
    list_remove(&entry->unreconciled);
    entry_leave_family(sim, entry);
    if (entry->memory) {
        bitmap_clear(&entry->memory->indexes_done);
        atom_drop(entry->memory->revision);
    }
    free(entry->memory);
    tree_free(entry->patched);
    packed_tree_clear(&entry->object);
    atom_drop(entry->namespace);
    free(entry->key);
    free(entry);
}
