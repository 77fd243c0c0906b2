/* The StatefulSet controller. */
#include "sim/controllers.h"

static void add_pvcs(struct sim *sim, const struct entry *set, struct tree *pod,
                     const char *pod_name)
{
    TREE_EACH (template, tree_at(entry_tree(set), "spec.volumeClaimTemplates")) {
        const char *name = tree_text_at(template, "metadata.name");
        SCOPED_TEXT char *pvc = xasprintf("%s-%s", name, pod_name);
        pvc_ensure(sim, set->namespace, pvc, template, NULL);
        struct tree *volumes = tree_ensure(pod, "spec.volumes", TREE_LIST);
        tree_free(tree_find(volumes, "name", name));
        struct tree *volume = tree_add_map(volumes, NULL);
        tree_add_text(volume, "name", name);
        tree_add_text(tree_add_map(volume, "persistentVolumeClaim"), "claimName", pvc);
    }
}

static bool create(struct sim *sim, struct entry *set, const char *name)
{
    struct tree *pod = controller_draft(sim, set, name);
    set_label(pod, "controller-revision-hash", set->memory->revision);
    set_label(pod, "statefulset.kubernetes.io/pod-name", name);
    set_label(pod, "apps.kubernetes.io/pod-index", strrchr(name, '-') + 1);
    leader_worker_set_label(pod, strrchr(name, '-') + 1);
    add_pvcs(sim, set, pod, name);
    return controller_create(sim, set, pod);
}

static int64_t ordinal_of(const struct entry *pod)
{
    const char *dash = strrchr(pod->name, '-');
    int64_t ordinal = -1;
    if (dash)
        text_to_int(dash + 1, &ordinal);
    return ordinal;
}

static int compare_highest_first(const void *a, const void *b)
{
    return COMPARE(ordinal_of(*(struct entry *const *)b), ordinal_of(*(struct entry *const *)a));
}

/* Creates the missing pods. Returns true if every wanted pod is ready. */
static bool fill(struct sim *sim, struct entry *set, int64_t first, int64_t end, bool ordered)
{
    bool all_ready = true;
    for (int64_t ordinal = first; ordinal < end && (all_ready || !ordered); ordinal++) {
        SCOPED_TEXT char *name = xasprintf("%s-%lld", set->name, (long long)ordinal);
        struct entry *pod = entry_find(sim, KIND_POD, set->namespace, name);
        all_ready &= pod && pod_is_ready(pod);
        if (pod && pod->finished)
            pod_stop(sim, pod, SIM_DELETED);
        else if (!pod && !create(sim, set, name))
            return false;
    }
    return all_ready;
}

void stateful_set_reconcile(struct sim *sim, struct entry *set)
{
    const struct tree *spec = tree_get(entry_tree(set), "spec");
    bool ordered =
        !sim->is_trial && !text_equal(tree_text(tree_get(spec, "podManagementPolicy")), "Parallel");
    int64_t first = number_at(spec, "ordinals.start", 0),
            end = first + number_at(spec, "replicas", 1);
    controller_revision(sim, set, set->name);
    bool all_ready = fill(sim, set, first, end, ordered);
    if (ordered && !all_ready)
        return;
    bool rolls = !text_equal(tree_text_at(spec, "updateStrategy.type"), "OnDelete");
    int64_t partition = first + number_at(spec, "updateStrategy.rollingUpdate.partition", 0);
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, set);
    VEC_SORT(&pods, compare_highest_first);
    VEC_EACH (each, &pods) {
        struct entry *pod = *each;
        int64_t ordinal = ordinal_of(pod);
        if (ordinal < first || ordinal >= end) {
            pod_stop(sim, pod, SIM_DELETED);
            if (ordered)
                return;
        } else if (rolls && ordinal >= partition && controller_is_outdated(set, pod)) {
            pod_stop(sim, pod, SIM_DELETED);
            return;
        } else if (!pod_is_ready(pod)) {
            rolls = false;
        }
    }
}
