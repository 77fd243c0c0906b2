/* The scheduler's writes, answered as the API server answers them. */
#include "base/volume.h"
#include "sim/state.h"

static void merge(struct tree *to, const struct tree *patch)
{
    TREE_EACH (entry, patch) {
        if (entry->kind == TREE_NULL) {
            tree_unset(to, entry->key);
        } else if (entry->kind != TREE_MAP) {
            tree_set_copy(to, entry->key, entry);
        } else {
            if (!tree_is(tree_get(to, entry->key), TREE_MAP))
                tree_set_copy(to, entry->key, &(struct tree){.kind = TREE_MAP});
            merge(tree_get(to, entry->key), entry);
        }
    }
}

static struct answer bind(struct sim *sim, struct entry *entry, const struct tree *binding)
{
    if (!text_equal(tree_text_at(binding, "metadata.uid"), entry->pod->uid))
        return ANSWER(409, "Precondition failed");
    if (entry->pod->node || entry->terminating)
        return ANSWER(409, entry->pod->node ? "the pod is already assigned to a node"
                                            : "the pod is being deleted");
    const struct tree *annotations = tree_at(binding, "metadata.annotations");
    merge(tree_ensure(entry_tree(entry), "metadata.annotations", TREE_MAP), annotations);
    tree_set_text(tree_get(entry_tree(entry), "spec"), "nodeName",
                  tree_text_at(binding, "target.name"));
    SCOPED_TREE struct tree *condition = tree_add_map(NULL, NULL);
    tree_add_text(condition, "type", "PodScheduled");
    tree_add_text(condition, "status", "True");
    tree_add_text(condition, "lastTransitionTime", timestamp_format(sim->now_ms).text);
    pod_set_condition(entry_tree(entry), condition);
    pod_review(sim, entry);
    entry_changed(sim, entry);
    SCOPED_TEXT char *message =
        xasprintf("in queue %s",
                  text_or(tree_text(tree_get(annotations, "monoq.dev/assigned-queue")), "none"));
    VEC_PUSH(&sim->history.actions,
             {sim->now_ms - SIM_EPOCH_MS, false, entry->pod, atom_new(message)});
    return ANSWER(201, "");
}

/* The scheduler amends nothing but a pod's tolerations. */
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
    LIST_EACH (pod, entry_children(sim, job), struct entry, in_family) {
        if (pod_is_ready(pod))
            VEC_PUSH(&sim->history.actions, {sim->now_ms - SIM_EPOCH_MS, true, pod->pod,
                                             atom_new("by suspending its Job")});
    }
}

static bool differs(const struct entry *entry, const struct tree *body, const char *path)
{
    return tree_at(body, path) &&
           !text_equal(tree_text_at(body, path), tree_text_at(entry_tree(entry), path));
}

static struct answer patch(struct sim *sim, struct entry *entry, const struct tree *body)
{
    if (differs(entry, body, "metadata.resourceVersion") || differs(entry, body, "metadata.uid"))
        return ANSWER(409, "the object has been modified");
    if (entry->kind == KIND_JOB && flag_at(body, "spec.suspend"))
        note_suspension(sim, entry);
    SCOPED_TREE struct tree *rest = tree_add_copy(NULL, NULL, body);
    if (entry->pod) {
        TREE_EACH (condition, tree_at(body, "status.conditions"))
            pod_set_condition(entry_tree(entry), condition);
        tree_unset(tree_get(rest, "status"), "conditions");
    }
    merge(entry_tree(entry), rest);
    entry_changed(sim, entry);
    if (entry->kind == KIND_CLAIM)
        claim_provision(sim, entry);
    else if (entry->kind == KIND_VOLUME)
        volume_complete_binding(sim, entry);
    return ANSWER(200, "");
}

static struct answer record_event(struct sim *sim, const struct tree *body)
{
    const char *reason = tree_text_at(body, "reason");
    if (words_find(WORDS("Scheduled", "FailedScheduling", "WaitingForVolumes"), reason) >= 0)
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

static struct answer create_pod(struct sim *sim, const struct write *write)
{
    if (entry_find(sim, KIND_POD, write->namespace, tree_text_at(write->body, "metadata.name")))
        return ANSWER(409, "already exists");
    return pod_create(sim, tree_add_copy(NULL, NULL, write->body)) ? ANSWER(201, "")
                                                                   : ANSWER(403, "refused");
}

static struct answer serve(struct sim *sim, const struct write *write)
{
    if (write->kind == KIND_EVENT)
        return record_event(sim, write->body);
    struct entry *entry = entry_find(sim, write->kind, write->namespace, write->name);
    if (!write->name)
        return create_pod(sim, write);
    if (!entry)
        return ANSWER(404, "not found");
    if (write->verb == VERB_DELETE) {
        sim_delete(sim, entry);
        return ANSWER(200, "");
    }
    if (write->verb == VERB_AMEND)
        return amend(sim, entry, write->body);
    if (write->verb == VERB_PATCH)
        return patch(sim, entry, write->body);
    return text_equal(write->subresource, "eviction") ? pod_evict(sim, entry, write->body)
                                                      : bind(sim, entry, write->body);
}

void server_write(struct cluster *cluster, const struct write *write)
{
    struct sim *sim = CONTAINER_OF(cluster, struct sim, cluster);
    shelf_tidy(&sim->shelf);
    struct answer answer = serve(sim, write);
    answer.ticket = write->ticket;
    VEC_PUSH(&sim->answers, answer);
}
