#include "shim/apps/kueue_scope.h"

#include <strings.h>

#include "base/text.h"
#include "shim/apps/governance.h"

/* One that has not been delivered yet counts as selected, so that nothing slips past its quota. */
static bool selects(const struct shim *shim, const struct selector *selector, atom_t namespace)
{
    const struct namespace_object *object =
        selector->requirements.count ? store_find(&shim->store, KIND_NAMESPACE, NULL, namespace)
                                     : NULL;
    return !object || selector_matches(selector, &object->facts.labels);
}

bool kueue_manages(const struct shim *shim, atom_t namespace)
{
    return selects(shim, &shim->policy->kueue_scope.namespaces, namespace);
}

bool kueue_heeds_label(const struct shim *shim, atom_t namespace)
{
    return !shim->policy->leave_to_kueue &&
           (!shim->policy->kueue_scope.limits_labels || kueue_manages(shim, namespace));
}

static bool is_integrated(const struct kueue_scope *scope, enum kind kind)
{
    /* Volcano's kind is called Job too. */
    return kind != KIND_VOLCANO_JOB &&
           VEC_ANY(name, &scope->kinds, strcasecmp(*name, kinds[kind].name) == 0);
}

bool kueue_needs_label(const struct shim *shim, const labels_t *pod_labels,
                       const struct inheritance *owners)
{
    const struct kueue_scope *scope = &shim->policy->kueue_scope;
    if (!scope->needs_label || shim_exempts(shim, owners->namespace) ||
        !kueue_manages(shim, owners->namespace))
        return false;
    for (size_t i = 0; i < owners->count; i++) {
        enum kind kind = owners->chain[i].object->kind;
        if (kind != KIND_POD && is_integrated(scope, kind))
            return true;
    }
    return pod_labels && is_integrated(scope, KIND_POD) &&
           selects(shim, &scope->pod_namespaces, owners->namespace) &&
           selector_matches(&scope->pods, pod_labels);
}
