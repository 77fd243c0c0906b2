/* The volume controller and a provisioner. They act only on claims that a controller made or that
 * the scheduler marked, so claims from a real cluster stay as they were given. */
#include "base/volume.h"
#include "sim/state.h"

static void bind_claim(struct sim *sim, struct entry *claim, struct entry *volume)
{
    struct tree *reference = tree_ensure(entry_tree(volume), "spec.claimRef", TREE_MAP);
    tree_set_text(reference, "namespace", claim->namespace);
    tree_set_text(reference, "name", claim->name);
    tree_set_text(reference, "uid", tree_text_at(entry_tree(claim), "metadata.uid"));
    tree_set_text(tree_ensure(entry_tree(volume), "status", TREE_MAP), "phase", "Bound");
    tree_set_text(tree_ensure(entry_tree(claim), "spec", TREE_MAP), "volumeName", volume->name);
    tree_set_text(tree_ensure(entry_tree(claim), "metadata.annotations", TREE_MAP), BIND_COMPLETED,
                  "yes");
    tree_set_text(tree_ensure(entry_tree(claim), "status", TREE_MAP), "phase", "Bound");
    entry_changed(sim, volume);
    entry_changed(sim, claim);
}

void volume_complete_binding(struct sim *sim, struct entry *volume)
{
    struct entry *claim =
        entry_find(sim, KIND_CLAIM, tree_text_at(entry_tree(volume), "spec.claimRef.namespace"),
                   tree_text_at(entry_tree(volume), "spec.claimRef.name"));
    if (claim && !tree_at(entry_tree(claim), "spec.volumeName"))
        bind_claim(sim, claim, volume);
}

void claim_release_volume(struct sim *sim, const struct entry *claim)
{
    struct entry *volume =
        entry_find(sim, KIND_VOLUME, NULL, tree_text_at(entry_tree(claim), "spec.volumeName"));
    if (!volume)
        return;
    tree_set_text(tree_ensure(entry_tree(volume), "status", TREE_MAP), "phase", "Released");
    entry_changed(sim, volume);
}

static bool require_label_of(struct tree *volume, const struct entry *node, const char *key)
{
    const char *value = object_label(entry_tree(node), key);
    if (!value)
        return false;
    struct tree *terms =
        tree_ensure(volume, "spec.nodeAffinity.required.nodeSelectorTerms", TREE_LIST);
    struct tree *term = terms->first ? terms->first : tree_add_map(terms, NULL);
    struct tree *requirement = tree_add_map(tree_ensure(term, "matchExpressions", TREE_LIST), NULL);
    tree_add_text(requirement, "key", key);
    tree_add_text(requirement, "operator", "In");
    tree_add_text(tree_add_list(requirement, "values"), NULL, value);
    return true;
}

/* By the class's topology keys, else by zone, else to the node alone. */
static void tie_to_node(struct tree *volume, const struct entry *class, const struct entry *node)
{
    bool tied = false;
    TREE_EACH (expression, tree_get(tree_first(tree_get(entry_tree(class), "allowedTopologies")),
                                    "matchLabelExpressions"))
        tied |= require_label_of(volume, node, tree_text(tree_get(expression, "key")));
    if (!tied && !require_label_of(volume, node, "topology.kubernetes.io/zone"))
        require_label_of(volume, node, "kubernetes.io/hostname");
}

static const struct entry *class_of(const struct sim *sim, const struct entry *claim)
{
    return entry_find(sim, KIND_STORAGE_CLASS, NULL,
                      tree_text_at(entry_tree(claim), "spec.storageClassName"));
}

void claim_provision(struct sim *sim, struct entry *claim)
{
    const struct entry *class = class_of(sim, claim);
    const struct entry *node =
        entry_find(sim, KIND_NODE, NULL, object_annotation(entry_tree(claim), SELECTED_NODE));
    const char *provisioner = class ? tree_text(tree_get(entry_tree(class), "provisioner")) : NULL;
    SCOPED_TEXT char *name = xasprintf("pvc-%s", tree_text_at(entry_tree(claim), "metadata.uid"));
    if (tree_at(entry_tree(claim), "spec.volumeName") || text_equal(provisioner, NO_PROVISIONER) ||
        entry_find(sim, KIND_VOLUME, NULL, name))
        return;
    struct tree *volume = manifest_new(KIND_VOLUME, NULL, name, NULL),
                *spec = tree_add_map(volume, "spec");
    for (const char *const *key = WORDS("storageClassName", "accessModes", "volumeMode"); *key;
         key++)
        tree_add_copy(spec, *key, tree_get(tree_get(entry_tree(claim), "spec"), *key));
    tree_add_copy(spec, "capacity", tree_at(entry_tree(claim), "spec.resources.requests"));
    if (provisioner) {
        struct tree *csi = tree_add_map(spec, "csi");
        tree_add_text(csi, "driver", volume_driver_of(provisioner));
        tree_add_text(csi, "volumeHandle", name);
    }
    if (class && node)
        tie_to_node(volume, class, node);
    bind_claim(sim, claim, entry_create(sim, KIND_VOLUME, volume));
}

static struct entry *find_static_volume(const struct sim *sim, const struct entry *claim)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    SCOPED(claim_spec_clear) struct claim_spec wanted = {0};
    claim_spec_read(&checked_already, entry_tree(claim), &wanted);
    struct entry *best = NULL;
    amount_t best_size = 0;
    LIST_EACH (volume, &sim->stored[KIND_VOLUME], struct entry, stored) {
        if (tree_at(entry_tree(volume), "spec.claimRef"))
            continue;
        SCOPED(volume_spec_clear) struct volume_spec offered = {0};
        volume_spec_read(&checked_already, entry_tree(volume), &offered);
        if (volume_is_like(&offered, &wanted) && volume_is_free_for(&offered, &wanted) &&
            (!best || offered.terms.size < best_size)) {
            best = volume;
            best_size = offered.terms.size;
        }
    }
    return best;
}

void claim_ensure(struct sim *sim, const char *namespace, const char *name,
                  const struct tree *template, const struct entry *owner)
{
    if (entry_find(sim, KIND_CLAIM, namespace, name))
        return;
    struct tree *tree = manifest_new(KIND_CLAIM, namespace, name, owner);
    tree_add_copy(tree_get(tree, "metadata"), "annotations",
                  tree_at(template, "metadata.annotations"));
    tree_add_copy(tree, "spec", tree_get(template, "spec"));
    admit_other(sim, KIND_CLAIM, tree);
    struct entry *claim = entry_create(sim, KIND_CLAIM, tree);
    const struct entry *class = class_of(sim, claim);
    if (class && text_equal(tree_text(tree_get(entry_tree(class), "volumeBindingMode")),
                            "WaitForFirstConsumer"))
        return;
    struct entry *volume = find_static_volume(sim, claim);
    if (volume)
        bind_claim(sim, claim, volume);
    else
        claim_provision(sim, claim);
}
