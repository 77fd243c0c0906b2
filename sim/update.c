/* Patches a stored object, and decides what it keeps when its manifest is applied again. */
#include "sim/state.h"

#define PATCHED_SECTIONS WORDS("metadata.labels", "metadata.annotations", "spec")

void merge_patch(struct tree *to, const struct tree *patch)
{
    TREE_EACH (entry, patch) {
        if (entry->kind == TREE_NULL) {
            tree_unset(to, entry->key);
        } else if (entry->kind != TREE_MAP) {
            tree_set_copy(to, entry->key, entry);
        } else {
            if (!tree_is(tree_get(to, entry->key), TREE_MAP))
                tree_set_copy(to, entry->key, &(struct tree){.kind = TREE_MAP});
            merge_patch(tree_get(to, entry->key), entry);
        }
    }
}

static void note_patched(struct entry *entry, const struct tree *patch)
{
    for (const char *const *section = PATCHED_SECTIONS; *section; section++) {
        if (!tree_is(tree_at(patch, *section), TREE_MAP))
            continue;
        if (!entry->patched)
            entry->patched = tree_add_map(NULL, NULL);
        merge_patch(tree_ensure(entry->patched, *section, TREE_MAP), tree_at(patch, *section));
    }
    entry->nominated_by_scheduler |= tree_at(patch, "status.nominatedNodeName") != NULL;
}

static void merge_owners(struct tree *pod, const struct tree *patch)
{
    TREE_EACH (change, tree_at(patch, "metadata.ownerReferences")) {
        struct tree *owners = tree_ensure(pod, "metadata.ownerReferences", TREE_LIST),
                    *owner = tree_find(owners, "uid", tree_text_at(change, "uid"));
        merge_patch(owner ? owner : tree_add_map(owners, NULL), change);
    }
}

void update_by_patch(struct entry *entry, const struct tree *patch)
{
    struct tree *tree = entry_tree(entry);
    SCOPED_TREE struct tree *rest = tree_add_copy(NULL, NULL, patch);
    if (entry->pod) {
        TREE_EACH (condition, tree_at(patch, "status.conditions")) {
            if (text_equal(tree_text(tree_get(condition, "$patch")), "delete"))
                tree_free(pod_condition(tree, tree_text(tree_get(condition, "type"))));
            else
                pod_set_condition(tree, condition);
        }
        tree_unset(tree_get(rest, "status"), "conditions");
        merge_owners(tree, patch);
        tree_unset(tree_get(rest, "metadata"), "ownerReferences");
    }
    merge_patch(tree, rest);
    note_patched(entry, patch);
}

static void keep(struct tree *to, const struct tree *from, const char *section, const char *key)
{
    const struct tree *value = tree_get(tree_at(from, section), key);
    if (value)
        tree_set_copy(tree_ensure(to, section, TREE_MAP), key, value);
}

/* Keeps what the scheduler patched in. A key that a manifest sets belongs to the manifest from then
 * on, and is removed when a later one leaves it out. */
static void keep_patched(struct entry *entry, struct tree *manifest)
{
    SCOPED_TREE struct tree *patched = entry->patched;
    entry->patched = patched ? tree_add_map(NULL, NULL) : NULL;
    for (const char *const *section = PATCHED_SECTIONS; *section; section++) {
        TREE_EACH (value, tree_at(patched, *section)) {
            if (tree_get(tree_at(manifest, *section), value->key))
                continue;
            keep(manifest, patched, *section, value->key);
            keep(entry->patched, patched, *section, value->key);
        }
    }
}

/* These annotations come with a Binding or from a controller, perhaps on the cluster that was
 * dumped. */
static bool is_written_by_others(const char *annotation)
{
    return text_starts(annotation, "monoq.dev/assign") ||
           words_find(WORDS("monoq.dev/suspension", "monoq.dev/admission", "monoq.dev/run-time"),
                      annotation) >= 0 ||
           (strstr(annotation, "kubernetes.io/") &&
            !text_starts(annotation, "cluster-autoscaler.kubernetes.io/"));
}

static void keep_status(const struct entry *entry, struct tree *manifest)
{
    const struct tree *old = entry_tree(entry);
    /* Only the kubelet writes a node's status, so a manifest that has one stands for the
     * kubelet. */
    if (entry->kind == KIND_NODE && tree_at(manifest, "status.allocatable"))
        return;
    TREE_EACH (field, tree_get(old, "status")) {
        bool is_withdrawn =
            text_equal(field->key, "nominatedNodeName") && !entry->nominated_by_scheduler;
        if (!is_withdrawn && !tree_get(tree_get(manifest, "status"), field->key))
            keep(manifest, old, "status", field->key);
    }
    if (entry->kind == KIND_VOLUME && tree_at(old, "spec.claimRef"))
        keep(manifest, old, "status", "phase");
    if (!entry->pod)
        return;
    TREE_EACH (condition, tree_at(old, "status.conditions")) {
        if (!pod_condition(manifest, tree_text(tree_get(condition, "type"))))
            pod_set_condition(manifest, condition);
    }
    /* A pod that has ended never runs again. */
    if (entry->finished)
        keep(manifest, old, "status", "phase");
}

void update_carry_over(struct entry *entry, struct tree *manifest)
{
    const struct tree *old = entry_tree(entry);
    keep(manifest, old, "metadata", "uid");
    keep(manifest, old, "metadata", "creationTimestamp");
    keep(manifest, old, "metadata", "deletionTimestamp");
    keep(manifest, old, "spec", "priority");
    keep(manifest, old, "spec", "volumeName");
    keep(manifest, old, "spec", "claimRef");
    keep(manifest, old, "spec", "resourceClaims");
    if (entry->pod && entry->pod->node)
        keep(manifest, old, "spec", "nodeName");
    if (!tree_at(manifest, "metadata.ownerReferences"))
        keep(manifest, old, "metadata", "ownerReferences");
    if (entry->kind == KIND_RESOURCE_CLAIM)
        keep(manifest, old, "metadata", "finalizers");
    keep_patched(entry, manifest);
    TREE_EACH (annotation, tree_at(old, "metadata.annotations")) {
        if (is_written_by_others(annotation->key) && !object_annotation(manifest, annotation->key))
            keep(manifest, old, "metadata.annotations", annotation->key);
    }
    keep_status(entry, manifest);
}
