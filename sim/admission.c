/* Sets the defaults that the API server and its admission plugins give an object. */
#include "base/k8s/volume.h"
#include "sim/devices.h"

static const struct tree *find_tree(void *sim, enum kind kind, const char *namespace,
                                    const char *name)
{
    const struct entry *entry = entry_find(sim, kind, namespace, name);
    return entry ? entry_tree(entry) : NULL;
}

static void list_trees(void *sim, enum kind kind, const char *namespace, lent_trees_t *found)
{
    LIST_EACH (entry, &((struct sim *)sim)->stored[kind], struct entry, stored) {
        if (!namespace || text_equal(entry->namespace, namespace))
            VEC_PUSH(found, entry_tree(entry));
    }
}

struct job_lookup sim_lookup(const struct sim *sim)
{
    return (struct job_lookup){find_tree, (void *)sim, list_trees};
}

bool admit_pod(const struct sim *sim, struct tree *pod)
{
    struct tree *spec = tree_get(pod, "spec");
    /* The API server's default is Always, under which the pod would never end. */
    if (!tree_get(spec, "restartPolicy") && object_annotation(pod, SIM "run-for"))
        tree_set_text(spec, "restartPolicy", "Never");
    struct job_lookup lookup = sim_lookup(sim);
    /* A pod that has a uid has met its LimitRanges already. */
    return pod_apply_defaults(
        &lookup, tree_at(pod, "metadata.uid") ? NULL : tree_text_at(pod, "metadata.namespace"),
        pod);
}

static void default_storage_class(const struct sim *sim, struct tree *pvc)
{
    if (tree_at(pvc, "spec.storageClassName") || tree_at(pvc, "spec.volumeName"))
        return;
    LIST_EACH (class, &sim->stored[KIND_STORAGE_CLASS], struct entry, stored) {
        if (text_equal(
                object_annotation(entry_tree(class), "storageclass.kubernetes.io/is-default-class"),
                "true"))
            tree_set_text(tree_ensure(pvc, "spec", TREE_MAP), "storageClassName", class->name);
    }
}

void admit_other(const struct sim *sim, enum kind kind, struct tree *object)
{
    if (kind == KIND_NAMESPACE)
        tree_set_text(tree_ensure(object, "metadata.labels", TREE_MAP),
                      "kubernetes.io/metadata.name", tree_text_at(object, "metadata.name"));
    else if (kind == KIND_NODE && !tree_at(object, "status.allocatable"))
        fill_from(object, "status.allocatable", tree_at(object, "status.capacity"));
    else if (kind == KIND_PVC)
        default_storage_class(sim, object);
    else if (kind == KIND_VOLUME && !tree_at(object, "status.phase"))
        tree_set_text(tree_ensure(object, "status", TREE_MAP), "phase", "Available");
    else
        devices_apply_defaults(sim, kind, object);
}
