/* The volume controller, which binds PVCs to the volumes that they name or match, and a
 * provisioner. The provisioner acts only on PVCs that a controller made or that the scheduler
 * marked, since a dumped PVC that is still unbound must have a provisioner that fails. */
#include "base/k8s/volume.h"
#include "sim/state.h"

void volume_reindex(struct sim *sim, struct entry *volume)
{
    const struct tree *reference = tree_at(entry_tree(volume), "spec.claimRef");
    SCOPED_TEXT char *key = reference
                                ? object_key(text_or(tree_text_at(reference, "namespace"), "?"),
                                             text_or(tree_text_at(reference, "name"), "?"))
                                : xstrdup("");
    if (volume->removed)
        multimap_remove(&volume->indexed);
    else
        multimap_add(&sim->volumes_by_claim, key, strlen(key), &volume->indexed);
}

/* The volumes that name the PVC or, without one, those that name none. */
static const struct list *volumes_naming(const struct sim *sim, const struct entry *pvc)
{
    const char *key = pvc ? pvc->key : "";
    return multimap_get(&sim->volumes_by_claim, key, strlen(key));
}

static void bind_pvc(struct sim *sim, struct entry *pvc, struct entry *volume)
{
    struct tree *reference = tree_ensure(entry_tree(volume), "spec.claimRef", TREE_MAP);
    tree_set_text(reference, "namespace", pvc->namespace);
    tree_set_text(reference, "name", pvc->name);
    tree_set_text(reference, "uid", tree_text_at(entry_tree(pvc), "metadata.uid"));
    tree_set_text(tree_ensure(entry_tree(volume), "status", TREE_MAP), "phase", "Bound");
    tree_set_text(tree_ensure(entry_tree(pvc), "spec", TREE_MAP), "volumeName", volume->name);
    tree_set_text(tree_ensure(entry_tree(pvc), "metadata.annotations", TREE_MAP), BIND_COMPLETED,
                  "yes");
    tree_set_text(tree_ensure(entry_tree(pvc), "status", TREE_MAP), "phase", "Bound");
    entry_changed(sim, volume);
    entry_changed(sim, pvc);
}

void volume_complete_binding(struct sim *sim, struct entry *volume)
{
    struct entry *pvc =
        entry_find(sim, KIND_PVC, tree_text_at(entry_tree(volume), "spec.claimRef.namespace"),
                   tree_text_at(entry_tree(volume), "spec.claimRef.name"));
    if (pvc && !tree_at(entry_tree(pvc), "spec.volumeName"))
        bind_pvc(sim, pvc, volume);
}

void pvc_release_volume(struct sim *sim, const struct entry *pvc)
{
    struct entry *volume =
        entry_find(sim, KIND_VOLUME, NULL, tree_text_at(entry_tree(pvc), "spec.volumeName"));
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

/* Restricts the volume to the node's topology: by the class's topology keys, or else by zone, or
 * else to the node alone. */
static void tie_to_node(struct tree *volume, const struct entry *class, const struct entry *node)
{
    bool tied = false;
    TREE_EACH (expression, tree_get(tree_first(tree_get(entry_tree(class), "allowedTopologies")),
                                    "matchLabelExpressions"))
        tied |= require_label_of(volume, node, tree_text(tree_get(expression, "key")));
    if (!tied && !require_label_of(volume, node, "topology.kubernetes.io/zone"))
        require_label_of(volume, node, "kubernetes.io/hostname");
}

static const struct entry *class_of(const struct sim *sim, const struct entry *pvc)
{
    return entry_find(sim, KIND_STORAGE_CLASS, NULL,
                      tree_text_at(entry_tree(pvc), "spec.storageClassName"));
}

void pvc_provision(struct sim *sim, struct entry *pvc)
{
    const struct entry *class = class_of(sim, pvc);
    const struct entry *node =
        entry_find(sim, KIND_NODE, NULL, object_annotation(entry_tree(pvc), SELECTED_NODE));
    const char *provisioner = class ? tree_text(tree_get(entry_tree(class), "provisioner")) : NULL;
    SCOPED_TEXT char *name = xasprintf("pvc-%s", tree_text_at(entry_tree(pvc), "metadata.uid"));
    if (tree_at(entry_tree(pvc), "spec.volumeName") || text_equal(provisioner, NO_PROVISIONER) ||
        entry_find(sim, KIND_VOLUME, NULL, name))
        return;
    struct tree *volume = manifest_new(KIND_VOLUME, NULL, name, NULL),
                *spec = tree_add_map(volume, "spec");
    for (const char *const *key = WORDS("storageClassName", "accessModes", "volumeMode"); *key;
         key++)
        tree_add_copy(spec, *key, tree_get(tree_get(entry_tree(pvc), "spec"), *key));
    tree_add_copy(spec, "capacity", tree_at(entry_tree(pvc), "spec.resources.requests"));
    if (provisioner) {
        struct tree *csi = tree_add_map(spec, "csi");
        tree_add_text(csi, "driver", volume_driver_of(provisioner));
        tree_add_text(csi, "volumeHandle", name);
    }
    if (class && node)
        tie_to_node(volume, class, node);
    bind_pvc(sim, pvc, entry_create(sim, KIND_VOLUME, volume));
}

static bool is_bound(const struct entry *pvc)
{
    return tree_at(entry_tree(pvc), "spec.volumeName") &&
           object_annotation(entry_tree(pvc), BIND_COMPLETED);
}

static bool waits_for_consumer(const struct sim *sim, const struct entry *pvc)
{
    const struct entry *class = class_of(sim, pvc);
    return class && text_equal(tree_text(tree_get(entry_tree(class), "volumeBindingMode")),
                               "WaitForFirstConsumer");
}

static bool is_reserved_for(const struct entry *volume, const struct entry *pvc)
{
    const struct tree *reference = tree_at(entry_tree(volume), "spec.claimRef");
    if (!text_equal(tree_text(tree_get(reference, "name")), pvc->name) ||
        !text_equal(tree_text(tree_get(reference, "namespace")), pvc->namespace))
        return false;
    const char *uid = tree_text(tree_get(reference, "uid"));
    return text_is_empty(uid) || text_equal(uid, tree_text_at(entry_tree(pvc), "metadata.uid"));
}

/* Returns the size of the volume if it is free and the PVC may take it, and otherwise -1. */
static amount_t size_if_free_for(const struct entry *volume, const struct pvc_spec *wanted)
{
    if (tree_at(entry_tree(volume), "spec.claimRef"))
        return -1;
    SCOPED(faults_clear) struct faults checked_already = {0};
    SCOPED(volume_spec_clear) struct volume_spec offered = {0};
    volume_spec_read(&checked_already, entry_tree(volume), &offered);
    return volume_is_like(&offered, wanted) && volume_is_free_for(&offered, wanted)
               ? offered.terms.size
               : -1;
}

static struct entry *find_free_volume(const struct sim *sim, const struct pvc_spec *wanted)
{
    struct entry *best = NULL;
    amount_t best_size = 0;
    LIST_EACH (volume, volumes_naming(sim, NULL), struct entry, indexed) {
        amount_t size = size_if_free_for(volume, wanted);
        if (size >= 0 && (!best || size < best_size)) {
            best = volume;
            best_size = size;
        }
    }
    return best;
}

static struct entry *find_volume(const struct sim *sim, const struct entry *pvc)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    SCOPED(pvc_spec_clear) struct pvc_spec wanted = {0};
    pvc_spec_read(&checked_already, entry_tree(pvc), &wanted);
    if (wanted.volume) {
        struct entry *named = entry_find(sim, KIND_VOLUME, NULL, wanted.volume);
        /* A PVC that names its volume ignores its selector. */
        selector_clear(&wanted.selector);
        return named && (is_reserved_for(named, pvc) || size_if_free_for(named, &wanted) >= 0)
                   ? named
                   : NULL;
    }
    LIST_EACH (volume, volumes_naming(sim, pvc), struct entry, indexed) {
        if (is_reserved_for(volume, pvc))
            return volume;
    }
    return waits_for_consumer(sim, pvc) ? NULL : find_free_volume(sim, &wanted);
}

void pvc_reconcile(struct sim *sim, struct entry *pvc)
{
    struct entry *volume = is_bound(pvc) ? NULL : find_volume(sim, pvc);
    if (volume)
        bind_pvc(sim, pvc, volume);
}

void pvc_ensure(struct sim *sim, const char *namespace, const char *name,
                const struct tree *template, const struct entry *owner)
{
    if (entry_find(sim, KIND_PVC, namespace, name))
        return;
    struct tree *tree = manifest_new(KIND_PVC, namespace, name, owner);
    tree_add_copy(tree_get(tree, "metadata"), "annotations",
                  tree_at(template, "metadata.annotations"));
    tree_add_copy(tree, "spec", tree_get(template, "spec"));
    admit_other(sim, KIND_PVC, tree);
    struct entry *pvc = entry_create(sim, KIND_PVC, tree);
    pvc_reconcile(sim, pvc);
    if (!waits_for_consumer(sim, pvc))
        pvc_provision(sim, pvc);
}
