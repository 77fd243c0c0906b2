#include "shim/pods/tolerations.h"

#include "base/k8s/field_match.h"

static bool has_toleration(const taints_t *own, const struct taint *wanted)
{
    VEC_EACH (each, own) {
        if (taint_equal(each, wanted))
            return true;
    }
    return false;
}

static struct tree *add_step(struct tree *patch, const char *op, const char *path)
{
    struct tree *step = tree_add_map(patch, NULL);
    tree_add_text(step, "op", op);
    tree_add_text(step, "path", path);
    return step;
}

void toleration_patch_extend(struct tree **patch, const struct pod *pod, const struct tree *holder)
{
    const taints_t *own = &pod->facts.common->requirements->nodes->tolerations;
    SCOPED(taints_clear) taints_t wanted = {0};
    SCOPED(faults_clear) struct faults faults = {0};
    field_tolerations(&faults, holder, &wanted);
    size_t index = 0;
    TREE_EACH (toleration, faults.errors ? NULL : tree_get(holder, "tolerations")) {
        if (has_toleration(own, &wanted.items[index++]))
            continue;
        if (!*patch) {
            *patch = tree_add_list(NULL, NULL);
            tree_add_text(add_step(*patch, "test", "/metadata/uid"), "value", pod->object.uid);
            if (!own->count)
                tree_add_list(add_step(*patch, "add", "/spec/tolerations"), "value");
        }
        tree_add_copy(add_step(*patch, "add", "/spec/tolerations/-"), "value", toleration);
    }
}

struct tree *flavors_toleration_patch(const struct shim *shim, const struct pod *pod)
{
    struct tree *patch = NULL;
    VEC_EACH (entry, &pod->flavors) {
        if (labels_is_first_with_value(&pod->flavors, entry))
            toleration_patch_extend(&patch, pod,
                                    map_get(&shim->policy->flavor_tolerations, entry->value));
    }
    return patch;
}
