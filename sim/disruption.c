/* The disruption budget controller, and the Eviction API that honours the budgets. */
#include "base/counts.h"
#include "base/k8s/field_match.h"
#include "sim/controllers.h"
#include "sim/selection.h"

struct selector budget_selector(const struct entry *budget)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    struct selector selector = {0};
    field_selector(&checked_already, tree_get(entry_tree(budget), "spec"), "selector", &selector);
    return selector;
}

void budgets_note_workload(struct sim *sim, const struct entry *workload)
{
    if (!sim->stored[KIND_BUDGET].count)
        return;
    SCOPED(entries_clear) entries_t below = entry_descendants(sim, workload);
    VEC_EACH (pod, &below)
        selection_wake_budgets(sim, *pod);
}

/* Returns the replicas of the pod's controller the first time that it is met, and 0 after that. A
 * bare pod counts as one. */
static int64_t expected_of(const struct sim *sim, const struct entry *pod, struct counts *met)
{
    if (pod_is_detached(pod) || (pod->family && counts_get(met, pod->family)))
        return 0;
    struct entry *owner = entry_owner(sim, pod);
    while (owner && owner->kind == KIND_REPLICA_SET && entry_owner(sim, owner) &&
           entry_owner(sim, owner)->kind == KIND_DEPLOYMENT)
        owner = entry_owner(sim, owner);
    if (!owner || kind_is_job(owner->kind) || owner->pod || owner->kind == KIND_DAEMON_SET)
        return !pod->finished;
    if (pod->family)
        counts_add(met, pod->family, 1);
    if (counts_get(met, owner))
        return 0;
    counts_add(met, owner, 1);
    return number_at(entry_tree(owner), "spec.replicas", 1);
}

void budget_reconcile(struct sim *sim, struct entry *budget)
{
    SCOPED(counts_clear) struct counts met = {0};
    SCOPED(entries_clear)
    entries_t pods = selection_find_pods(sim, budget->namespace, &budget->memory->selector);
    int64_t healthy = 0, expected = 0;
    VEC_EACH (pod, &pods) {
        healthy += pod_is_ready(*pod);
        expected += expected_of(sim, *pod, &met);
    }
    const char *unavailable = tree_text_at(entry_tree(budget), "spec.maxUnavailable");
    int64_t wanted =
        unavailable
            ? expected - portion_of(unavailable, expected, true)
            : portion_of(text_or(tree_text_at(entry_tree(budget), "spec.minAvailable"), "0"),
                         expected, true);
    wanted = MAX(wanted, 0);
    const struct {
        const char *key;
        int64_t value;
    } fields[] = {
        {"currentHealthy", healthy},
        {"desiredHealthy", wanted},
        {"disruptionsAllowed", MAX(healthy - wanted, 0)},
        {"observedGeneration", number_at(entry_tree(budget), "metadata.generation", 0)},
    };
    struct tree *status = tree_ensure(entry_tree(budget), "status", TREE_MAP);
    bool changed = false;
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        changed |= number_at(status, fields[i].key, -1) != fields[i].value;
        tree_set_int(status, fields[i].key, fields[i].value);
    }
    if (changed)
        entry_changed(sim, budget);
}

static bool lets_unready_pods_go(const struct tree *budget)
{
    int64_t wanted = number_at(budget, "status.desiredHealthy", 0);
    return text_equal(tree_text_at(budget, "spec.unhealthyPodEvictionPolicy"), "AlwaysAllow") ||
           (wanted > 0 && number_at(budget, "status.currentHealthy", 0) >= wanted);
}

/* The answer is 201 if the pod may be evicted. */
static struct answer spend_budget(struct sim *sim, const struct entry *pod)
{
    SCOPED(entries_clear) entries_t budgets = selection_find_selecting(sim, KIND_BUDGET, pod);
    if (budgets.count > 1)
        return ANSWER(500, "This pod has more than one PodDisruptionBudget, which the eviction "
                           "subresource does not support.");
    struct entry *guard = budgets.count ? budgets.items[0] : NULL;
    if (!guard || (!pod_is_ready(pod) && lets_unready_pods_go(entry_tree(guard))))
        return ANSWER(201, "");
    int64_t allowed = number_at(entry_tree(guard), "status.disruptionsAllowed", 0);
    if (allowed <= 0)
        return ANSWER(429, "Cannot evict pod as it would violate the pod's disruption budget.");
    tree_set_int(tree_get(entry_tree(guard), "status"), "disruptionsAllowed", allowed - 1);
    entry_changed(sim, guard);
    return ANSWER(201, "");
}

void history_note_eviction(struct sim *sim, const struct entry *pod, const char *cause)
{
    VEC_PUSH(&sim->history.actions, {sim->now_ms - SIM_EPOCH_MS, true, pod->pod, atom_new(cause)});
    named_nodes_note_eviction(sim, pod);
}

struct answer pod_evict(struct sim *sim, struct entry *pod, const struct tree *eviction)
{
    if (!text_equal(tree_text_at(eviction, "deleteOptions.preconditions.uid"), pod->pod->uid))
        return ANSWER(409, "Precondition failed");
    if (pod_is_active(pod)) {
        struct answer answer = pod_is_pending(pod) ? ANSWER(201, "") : spend_budget(sim, pod);
        if (answer.status != 201)
            return answer;
        history_note_eviction(sim, pod, object_annotation(eviction, "monoq.dev/cause"));
        pod_mark(sim, entry_tree(pod), "DisruptionTarget", true);
    } else if (!pod->terminating) {
        VEC_PUSH(&sim->history.actions, {sim->now_ms - SIM_EPOCH_MS, true, pod->pod,
                                         atom_new(object_annotation(eviction, "monoq.dev/cause"))});
    }
    pod_delete(sim, pod, SIM_EVICTED, pod_grace_ms(pod, tree_get(eviction, "deleteOptions")));
    return ANSWER(201, "");
}
