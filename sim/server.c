/* Answers the scheduler's writes as the API server would. */
#include "base/k8s/volume.h"
#include "sim/devices.h"

static struct answer bind(struct sim *sim, struct entry *entry, const struct tree *binding)
{
    if (!text_equal(tree_text_at(binding, "metadata.uid"), entry->pod->uid))
        return ANSWER(409, "Precondition failed");
    if (entry->pod->node || entry->terminating)
        return ANSWER(409, entry->pod->node ? "the pod is already assigned to a node"
                                            : "the pod is being deleted");
    const struct tree *annotations = tree_at(binding, "metadata.annotations");
    merge_patch(tree_ensure(entry_tree(entry), "metadata.annotations", TREE_MAP), annotations);
    tree_set_text(tree_get(entry_tree(entry), "spec"), "nodeName",
                  tree_text_at(binding, "target.name"));
    pod_prepare_start(sim, entry_tree(entry));
    pod_review(sim, entry);
    entry_changed(sim, entry);
    SCOPED_TEXT char *message =
        xasprintf("in queue %s",
                  text_or(tree_text(tree_get(annotations, "monoq.dev/assigned-queue")), "none"));
    VEC_PUSH(&sim->history.actions,
             {sim->now_ms - SIM_EPOCH_MS, false, entry->pod, atom_new(message)});
    return ANSWER(201, "");
}

/* The scheduler uses a JSON patch only for a pod's tolerations. */
static struct answer amend(struct sim *sim, struct entry *entry, const struct tree *steps)
{
    TREE_EACH (step, steps) {
        const struct tree *value = tree_get(step, "value");
        if (text_equal(tree_text_at(step, "op"), "test") &&
            !text_equal(tree_text(value), tree_text_at(entry_tree(entry), "metadata.uid")))
            return ANSWER(422, "the test failed");
        if (text_equal(tree_text_at(step, "path"), "/spec/tolerations/-"))
            tree_add_copy(tree_ensure(entry_tree(entry), "spec.tolerations", TREE_LIST), NULL,
                          value);
    }
    entry_changed(sim, entry);
    return ANSWER(200, "");
}

static void note_suspension(struct sim *sim, const struct entry *job)
{
    SCOPED(entries_clear) entries_t below = entry_descendants(sim, job);
    SCOPED_TEXT char *cause = xasprintf("by suspending its %s", kinds[job->kind].name);
    VEC_EACH (pod, &below) {
        if (pod_is_placed(*pod))
            history_note_eviction(sim, *pod, cause);
    }
}

static void patch_job(struct sim *sim, struct entry *job, const struct tree *body)
{
    uint64_t old_spec = tree_hash(tree_get(entry_tree(job), "spec"));
    bool was_suspended = job_state_read(job->kind, entry_tree(job)).is_suspended;
    update_by_patch(job, body);
    if (tree_hash(tree_get(entry_tree(job), "spec")) != old_spec)
        entry_count_generation(job);
    if (!was_suspended && job_state_read(job->kind, entry_tree(job)).is_suspended)
        note_suspension(sim, job);
}

/* Whether `expected` has a uid or a version that is not the object's. */
static bool is_stale(const struct entry *entry, const struct tree *expected)
{
    for (const char *const *key = WORDS("uid", "resourceVersion"); *key; key++) {
        const char *wanted = tree_text(tree_get(expected, *key));
        if (wanted &&
            !text_equal(wanted, tree_text(tree_get(tree_get(entry_tree(entry), "metadata"), *key))))
            return true;
    }
    return false;
}

static void patch_pod(struct sim *sim, struct entry *pod, const struct tree *body)
{
    struct claimed_pod before = replica_sets_before_change(sim, pod);
    update_by_patch(pod, body);
    if (tree_at(body, "metadata.ownerReferences"))
        entry_rejoin_family(sim, pod);
    replica_sets_after_change(sim, pod, before);
}

static struct answer patch(struct sim *sim, struct entry *entry, const struct write *write)
{
    const struct tree *body = write->body;
    if (is_stale(entry, tree_get(body, "metadata")))
        return ANSWER(409, "the object has been modified");
    if (entry->kind == KIND_RESOURCE_CLAIM)
        return claim_patch(sim, entry, write);
    if (kind_is_job(entry->kind))
        patch_job(sim, entry, body);
    else if (entry->pod && tree_at(body, "metadata.labels"))
        patch_pod(sim, entry, body);
    else
        update_by_patch(entry, body);
    if (entry->pod &&
        (tree_at(body, "status.phase") || tree_at(body, "spec.activeDeadlineSeconds")))
        pod_review(sim, entry);
    entry_changed(sim, entry);
    if (entry->kind == KIND_PVC)
        pvc_provision(sim, entry);
    else if (entry->kind == KIND_VOLUME)
        volume_complete_binding(sim, entry);
    return ANSWER(200, "");
}

static struct answer record_event(struct sim *sim, const struct tree *body)
{
    const char *reason = tree_text_at(body, "reason");
    if (words_find(WORDS("Scheduled", "FailedScheduling", "WaitingForVolumes", "WaitingForDevices"),
                   reason) >= 0)
        return ANSWER(201, "");
    struct sim_event event = {
        .at_ms = sim->now_ms - SIM_EPOCH_MS,
        .kind = atom_new(tree_text_at(body, "regarding.kind")),
        .namespace = atom_new(tree_text_at(body, "regarding.namespace")),
        .name = atom_new(tree_text_at(body, "regarding.name")),
        .type = atom_new(tree_text_at(body, "type")),
        .reason = atom_new(reason),
        .note = atom_new(tree_text_at(body, "note")),
    };
    VEC_PUSH(&sim->history.events, event);
    return ANSWER(201, "");
}

static struct answer create(struct sim *sim, const struct write *write)
{
    const char *name = tree_text_at(write->body, "metadata.name");
    if (text_is_empty(name))
        return ANSWER(422, "the object has no name");
    if (entry_find(sim, write->kind, write->namespace, name))
        return ANSWER(409, "already exists");
    struct tree *tree = tree_add_copy(NULL, NULL, write->body);
    if (write->namespace)
        tree_set_text(tree_get(tree, "metadata"), "namespace", write->namespace);
    if (write->kind == KIND_POD)
        return pod_create(sim, tree) ? ANSWER(201, "") : ANSWER(403, "refused");
    if (write->kind == KIND_RESOURCE_CLAIM)
        tree_unset(tree, "status");
    admit_other(sim, write->kind, tree);
    entry_create(sim, write->kind, tree);
    return ANSWER(201, "");
}

/* A scheduler that preempts a pod by deleting it sets DisruptionTarget first. */
static void delete_pod(struct sim *sim, struct entry *entry, const struct tree *options)
{
    const struct tree *target = pod_condition(entry_tree(entry), "DisruptionTarget");
    bool evicts = pod_is_placed(entry) && flag_at(target, "status");
    if (evicts)
        history_note_eviction(sim, entry, tree_text(tree_get(target, "message")));
    pod_delete(sim, entry, evicts ? SIM_EVICTED : SIM_DELETED, pod_grace_ms(entry, options));
}

static struct answer delete_object(struct sim *sim, struct entry *entry, const struct tree *options)
{
    if (is_stale(entry, tree_get(options, "preconditions")))
        return ANSWER(409, "Precondition failed");
    if (entry->pod)
        delete_pod(sim, entry, options);
    else
        sim_delete(sim, entry);
    return ANSWER(200, "");
}

static struct answer serve(struct sim *sim, const struct write *write)
{
    if (write->kind == KIND_EVENT)
        return record_event(sim, write->body);
    if (write->verb == VERB_CREATE && !write->subresource)
        return create(sim, write);
    struct entry *entry = entry_find(sim, write->kind, write->namespace, write->name);
    if (!entry)
        return ANSWER(404, "not found");
    if (write->verb == VERB_GET)
        return ANSWER(200, "");
    if (write->verb == VERB_DELETE)
        return delete_object(sim, entry, write->body);
    if (write->verb == VERB_AMEND)
        return amend(sim, entry, write->body);
    if (write->verb == VERB_PATCH)
        return patch(sim, entry, write);
    return text_equal(write->subresource, "eviction") ? pod_evict(sim, entry, write->body)
                                                      : bind(sim, entry, write->body);
}

void server_write(struct cluster *cluster, const struct write *write)
{
    struct sim *sim = CONTAINER_OF(cluster, struct sim, cluster);
    packed_store_compact(&sim->packed_store);
    struct answer answer = serve(sim, write);
    answer.ticket = write->ticket;
    VEC_PUSH(&sim->answers, answer);
}
