/* Tracks which object controls which. A reference names its owner by uid, as on a real cluster. A
 * manifest cannot know a uid that the simulation makes, so such an owner is found by name and the
 * reference is corrected. */
#include "sim/state.h"

#define REPLICA_SET_FAMILY "apps/ReplicaSet/"

/* The key has the API group, since Volcano's kind is called Job too. */
static char *family_key(bool controls, const char *api_version, const char *kind,
                        const char *namespace, const char *name)
{
    const char *slash = strchr(text_or(api_version, ""), '/');
    const char *parts[] = {kind, namespace, name};
    struct buffer key = {0};
    buffer_add(&key, controls ? "" : "~");
    buffer_append(&key, api_version, slash ? (size_t)(slash - api_version) : 0);
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        buffer_append(&key, "/", 1);
        buffer_add(&key, text_or(parts[i], ""));
    }
    return buffer_take(&key);
}

static const char *uid_of(const struct entry *entry)
{
    return entry->pod ? entry->pod->uid : tree_text_at(entry_tree(entry), "metadata.uid");
}

static struct entry *find_named(const struct sim *sim, const struct entry *entry,
                                const struct tree *reference)
{
    enum kind kind = kind_find(tree_text(tree_get(reference, "apiVersion")),
                               tree_text(tree_get(reference, "kind")));
    return entry_find(sim, kind, entry->namespace, tree_text(tree_get(reference, "name")));
}

static bool refers_to(const struct tree *reference, const struct entry *owner)
{
    return text_equal(tree_text(tree_get(reference, "uid")), uid_of(owner));
}

/* Returns true if any reference was changed. */
static bool mend_references(const struct sim *sim, struct entry *entry)
{
    bool mended = false;
    TREE_EACH (reference, tree_at(entry_tree(entry), "metadata.ownerReferences")) {
        const char *uid = text_or(tree_text(tree_get(reference, "uid")), "");
        const struct entry *owner =
            text_starts(uid, SIM_UID) ? NULL : find_named(sim, entry, reference);
        if (owner && (!*uid || text_starts(uid_of(owner), SIM_UID))) {
            tree_set_text(reference, "uid", uid_of(owner));
            mended = true;
        }
    }
    return mended;
}

void entry_leave_family(struct sim *sim, struct entry *entry)
{
    list_remove(&entry->in_family);
    if (entry->family && !entry->family->members.count) {
        map_remove(&sim->families, entry->family->key);
        multimap_remove(&entry->family->by_deployment);
        free(entry->family);
    }
    entry->family = NULL;
}

/* Its controller or, for a pod that a move has detached, the ReplicaSet that still owns it. */
static const struct tree *owner_reference_of(const struct entry *entry)
{
    const struct tree *tree = entry_tree(entry), *controller = object_controller(tree);
    return controller || entry->kind != KIND_POD
               ? controller
               : tree_find(tree_at(tree, "metadata.ownerReferences"), "kind",
                           kinds[KIND_REPLICA_SET].name);
}

bool pod_is_detached(const struct entry *entry)
{
    return entry->family && *entry->family->key == '~';
}

static struct family *ensure_family(struct sim *sim, const char *key)
{
    struct family *family = map_get(&sim->families, key);
    if (family)
        return family;
    size_t size = strlen(key) + 1;
    family = xcalloc(1, sizeof *family + size);
    map_put(&sim->families, memcpy(family->key, key, size), family);
    const char *set = text_starts(key, REPLICA_SET_FAMILY) ? key + strlen(REPLICA_SET_FAMILY) : "",
               *dash = strrchr(set, '-');
    if (dash)
        multimap_add(&sim->families_by_deployment, set, (size_t)(dash - set),
                     &family->by_deployment);
    return family;
}

const struct list *deployment_families(const struct sim *sim, const struct entry *deployment)
{
    return multimap_get(&sim->families_by_deployment, deployment->key, strlen(deployment->key));
}

void entry_rejoin_family(struct sim *sim, struct entry *entry)
{
    entry_leave_family(sim, entry);
    mend_references(sim, entry);
    const struct tree *controller = owner_reference_of(entry);
    if (!controller)
        return;
    const struct entry *namesake = find_named(sim, entry, controller);
    if (namesake && !refers_to(controller, namesake))
        return;
    SCOPED_TEXT char *key =
        family_key(flag_at(controller, "controller"), tree_text(tree_get(controller, "apiVersion")),
                   tree_text(tree_get(controller, "kind")), entry->namespace,
                   tree_text(tree_get(controller, "name")));
    entry->family = ensure_family(sim, key);
    list_append(&entry->family->members, &entry->in_family);
}

static const struct list *family_of(const struct sim *sim, const struct entry *entry, bool controls)
{
    static const struct list none;
    if (!sim->families.count)
        return &none;
    SCOPED_TEXT char *key = family_key(controls, kinds[entry->kind].api_version,
                                       kinds[entry->kind].name, entry->namespace, entry->name);
    const struct family *family = map_get(&sim->families, key);
    return family ? &family->members : &none;
}

const struct list *entry_children(const struct sim *sim, const struct entry *entry)
{
    return family_of(sim, entry, true);
}

const struct list *entry_detached_pods(const struct sim *sim, const struct entry *entry)
{
    return family_of(sim, entry, false);
}

static void add_children(const struct sim *sim, const struct entry *entry, const struct entry *top,
                         entries_t *all)
{
    LIST_EACH (child, entry_children(sim, entry), struct entry, in_family) {
        /* Each object has one controller, so only the top can be met twice. */
        if (child != top)
            VEC_PUSH(all, child);
    }
}

entries_t entry_descendants(const struct sim *sim, const struct entry *entry)
{
    entries_t all = {0};
    add_children(sim, entry, entry, &all);
    for (size_t level = 1, next = 0; level < OWNERS_MAX; level++) {
        for (size_t end = all.count; next < end; next++)
            add_children(sim, all.items[next], entry, &all);
    }
    return all;
}

struct entry *entry_named_owner(const struct sim *sim, const struct entry *entry)
{
    const struct tree *controller = object_controller(entry_tree(entry));
    return controller ? find_named(sim, entry, controller) : NULL;
}

static struct entry *find_referred(const struct sim *sim, const struct entry *entry,
                                   const struct tree *reference)
{
    struct entry *owner = reference ? find_named(sim, entry, reference) : NULL;
    return owner && refers_to(reference, owner) ? owner : NULL;
}

struct entry *entry_owner(const struct sim *sim, const struct entry *entry)
{
    return find_referred(sim, entry, object_controller(entry_tree(entry)));
}

void entry_note_ancestors(struct sim *sim, const struct entry *entry)
{
    const struct entry *top = entry, *owner = NULL, *job = NULL;
    for (int i = 0; i < OWNERS_MAX && (owner = find_referred(sim, top, owner_reference_of(top)));
         i++) {
        top = owner;
        job = kind_is_job(top->kind) ? top : job;
    }
    struct sim_workload *workload = NULL;
    if (entry->pod) {
        entry->pod->job = job ? (int32_t)job->memory->in_history : -1;
        workload = &entry->pod->workload;
    } else if (kind_is_job(entry->kind)) {
        history_of_job(sim, entry)->is_child = job != NULL;
        workload = &history_of_job(sim, entry)->workload;
    } else {
        return;
    }
    /* The topmost controller need not exist. */
    const struct tree *absent = owner_reference_of(top);
    atom_assign(&workload->kind, text_or(tree_text_at(absent, "kind"), kinds[top->kind].name));
    atom_assign(&workload->name, text_or(tree_text_at(absent, "name"), top->name));
}

static entries_t children_of(const struct sim *sim, const struct entry *entry)
{
    entries_t children = {0};
    LIST_EACH (child, entry_children(sim, entry), struct entry, in_family)
        VEC_PUSH(&children, child);
    return children;
}

void entry_adopt_children(struct sim *sim, struct entry *entry)
{
    SCOPED(entries_clear) entries_t children = children_of(sim, entry);
    VEC_EACH (child, &children) {
        if (mend_references(sim, *child))
            entry_changed(sim, *child);
        const struct tree *controller = object_controller(entry_tree(*child));
        if (find_named(sim, *child, controller) == entry && !refers_to(controller, entry))
            entry_leave_family(sim, *child);
    }
    SCOPED(entries_clear) entries_t below = entry_descendants(sim, entry);
    VEC_EACH (each, &below)
        entry_note_ancestors(sim, *each);
}
