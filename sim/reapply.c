/* Applies a manifest to a workload of a real cluster. The stored template has defaults and a
 * webhook's stamps that the manifest lacks, and these must not be taken for a new revision. */
#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/k8s/quantity.h"
#include "sim/state.h"

/* Quantities are compared by value, since the API server stores 0.5 as 500m. */
static bool same_scalar(const char *section, const char *a, const char *b)
{
    amount_t x = 0, y = 0;
    struct error ignored;
    return text_equal(a, b) ||
           (b && words_find(WORDS("requests", "limits"), section) >= 0 &&
            quantity_parse(a, &x, &ignored) && quantity_parse(b, &y, &ignored) && x == y);
}

/* Whether `whole` contains everything in `part`. Lists are compared item by item. */
static bool includes(const struct tree *whole, const struct tree *part)
{
    const struct tree *item = tree_first(whole);
    TREE_EACH (child, part) {
        const struct tree *match = part->kind == TREE_MAP ? tree_get(whole, child->key) : item;
        if (tree_text(child) ? !same_scalar(part->key, child->text, tree_text(match))
                             : !includes(match, child))
            return false;
        item = item ? item->next : NULL;
    }
    return true;
}

void reapply_workload(const struct tree *stored, struct tree *manifest)
{
    SCOPED_TREE struct tree *last = json_parse_text(
        object_annotation(stored, "kubectl.kubernetes.io/last-applied-configuration"));
    struct tree *spec = tree_get(manifest, "spec");
    const struct tree *old = tree_at(stored, "spec.template"), *new = tree_get(spec, "template");
    if (!old || !new)
        return;
    /* As with `kubectl apply`, leaving a field out removes it only if the last applied manifest had
     * it. */
    if (includes(old, new) && includes(new, tree_at(last, "spec.template")))
        tree_set_copy(spec, "template", old);
    if (!tree_get(spec, "replicas") && !tree_at(last, "spec.replicas"))
        tree_set_copy(spec, "replicas", tree_at(stored, "spec.replicas"));
}
