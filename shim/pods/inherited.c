#include "shim/pods/inherited.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/takeover.h"

/* Where writes are only pretended, the finalizer would stay and the patch be due for ever. */
static bool has_spent_finalizer(const struct shim *shim, const struct pod *pod)
{
    return pod->facts.common->leftovers & FINALIZER_OF_KUEUE && shim->policy->replaces_kueue &&
           !shim->options.simulated && !shim->options.dry_run;
}

void inherited_assess(struct shim *shim, struct pod *pod)
{
    pod->lifts_gates =
        pod->facts.gated && !pod->is_foreign && !takeover_leaves_gated(shim, &pod->facts);
    pod->has_void_record = takeover_voids(shim, &pod->facts.common->record);
    if (pod->application && !pod->chosen_node && takeover_voids(shim, pod->application->record)) {
        application_leave(shim, pod);
        atom_assign(&pod->charged_queue, NULL);
        labels_clear(&pod->flavors);
    }
    if (has_spent_finalizer(shim, pod))
        outbox_report(shim, &pod->object, 0);
}

void inherited_warn_of_gate(struct shim *shim, struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    const struct policy *policy = shim->policy;
    if (!(common->leftovers & GATE_OF_KUEUE) || policy->leave_to_kueue || pod->told_gated ||
        pod->facts.terminating || (policy->replaces_kueue && !pod->is_foreign))
        return;
    SCOPED_TEXT char *advice = takeover_advice(shim, pod->object.namespace, common->scheduler);
    pod->told_gated = true;
    outbox_event(shim, &pod->object, EVENT_WARNING, "GatedByKueue", "Kueue has gated the pod. %s",
                 advice);
    if (policy->replaces_kueue || shim->said_kueue_runs)
        return;
    shim->said_kueue_runs = true;
    log_say(LOG_WARNING,
            "Kueue has gated pod %s; if it is running, set leave_to_kueue = true, or both will "
            "admit and write statuses. %s",
            pod->object.key, advice);
}

static struct tree *patch_by_uid(const struct pod *pod)
{
    struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", pod->object.uid);
    return patch;
}

struct tree *inherited_gate_patch(const struct shim *shim, const struct pod *pod)
{
    if (!pod->facts.gated || pod->has_lifted_gates)
        return NULL;
    /* A pod never gains a gate, so all that it has now were there when it was let into line. */
    struct tree *patch = patch_by_uid(pod), *spec = tree_add_map(patch, "spec");
    tree_add_text(spec, "schedulingGates", NULL);
    const labels_t *labels = core_node_labels(shim->core, pod->chosen_node);
    const char *host = labels ? labels_lookup(labels, HOST_LABEL) : NULL;
    if (host && !atoms_have(&shim->policy->scheduler_names, pod->facts.common->scheduler))
        tree_add_text(tree_add_map(spec, "nodeSelector"), HOST_LABEL, host);
    return patch;
}

struct tree *inherited_finalizer_patch(const struct shim *shim, const struct pod *pod)
{
    if (!has_spent_finalizer(shim, pod))
        return NULL;
    struct tree *patch = outbox_new_patch(&pod->object);
    tree_add_text(tree_add_list(tree_get(patch, "metadata"), "$deleteFromPrimitiveList/finalizers"),
                  NULL, POD_FINALIZER_OF_KUEUE);
    return patch;
}
