/* The LeaderWorkerSet controller. One StatefulSet makes the leaders, and each leader controls a
 * StatefulSet of its workers. */
#include "sim/operators.h"

#define LWS "leaderworkerset.sigs.k8s.io/"

void leader_worker_set_label(struct tree *pod, const char *ordinal)
{
    if (!object_label(pod, LWS "name"))
        return;
    bool is_worker = object_label(pod, LWS "group-index");
    set_label(pod, is_worker ? LWS "worker-index" : LWS "group-index", ordinal);
    SCOPED_TEXT char *key =
        xasprintf("%s/%s", object_label(pod, LWS "name"), object_label(pod, LWS "group-index"));
    set_label(pod, LWS "group-key", hash_format(hash_bytes(key, strlen(key))).text);
    const char *level = object_annotation(pod, LWS "exclusive-topology");
    if (level && !is_worker)
        exclusive_lead(pod, level, LWS "group-key", false);
}

static const char *exclusive_level(const struct operation *operation)
{
    return object_annotation(entry_tree(operation->job), LWS "exclusive-topology");
}

static int64_t worker_count(const struct operation *operation)
{
    return number_at(operation->spec, "leaderWorkerTemplate.size", 1) - 1;
}

static void set_template(const struct operation *operation, struct tree *spec,
                         const struct job_pod_set *set, const char *group)
{
    tree_set_copy(spec, "template", set->pod);
    struct tree *template = tree_get(spec, "template");
    set_label(template, LWS "name", operation->job->name);
    set_label(template, LWS "template-revision-hash",
              hash_format(operation->job->memory->template_hash).text);
    if (exclusive_level(operation))
        annotate(template, LWS "exclusive-topology", exclusive_level(operation));
    if (group) {
        set_label(template, LWS "group-index", group);
    } else {
        set_label(template, LWS "worker-index", "0");
        tree_unset(tree_at(template, "metadata.labels"), LWS "group-index");
    }
}

static void create_stateful_set(const struct operation *operation, const struct entry *owner,
                                const struct job_pod_set *set, const char *group)
{
    struct tree *manifest = manifest_new(KIND_STATEFUL_SET, owner->namespace, owner->name, owner),
                *spec = tree_add_map(manifest, "spec");
    tree_add_text(spec, "podManagementPolicy", "Parallel");
    tree_add_int(spec, "replicas", group ? worker_count(operation) : operation->layout.groups);
    tree_add_int(tree_add_map(spec, "ordinals"), "start", group != NULL);
    set_template(operation, spec, set, group);
    if (group && exclusive_level(operation))
        exclusive_follow(operation->sim, tree_get(spec, "template"), exclusive_level(operation),
                         owner);
    operator_create(operation->sim, operation->job, KIND_STATEFUL_SET, manifest);
}

static bool may_have_workers(const struct operation *operation, const struct entry *leader)
{
    if (text_equal(tree_text_at(operation->spec, "startupPolicy"), "LeaderReady"))
        return pod_is_ready(leader);
    return exclusive_level(operation) ? pod_is_placed(leader) : pod_is_active(leader);
}

static bool has_lost_a_worker(const struct sim *sim, const struct entry *leader)
{
    const struct entry *workers = operator_child(sim, leader, KIND_STATEFUL_SET);
    return workers && workers->memory->failed;
}

static void review_group(const struct operation *operation, struct entry *leader)
{
    struct sim *sim = operation->sim;
    const struct job_pod_set *workers =
        &operation->layout.pod_sets.items[operation->layout.pod_sets.count - 1];
    const char *policy = tree_text_at(operation->spec, "leaderWorkerTemplate.restartPolicy");
    if (has_lost_a_worker(sim, leader) && pod_is_active(leader) && !text_equal(policy, "None") &&
        !text_equal(policy, "Default"))
        pod_stop(sim, leader, SIM_DELETED);
    if (!pod_is_active(leader)) {
        operator_delete_children(sim, leader, SIM_DELETED);
    } else if (worker_count(operation) && may_have_workers(operation, leader) &&
               !operator_child(sim, leader, KIND_STATEFUL_SET)) {
        const char *dash = strrchr(leader->name, '-');
        create_stateful_set(operation, leader, workers, dash ? dash + 1 : "0");
    }
}

void leader_worker_set_operate(struct operation *operation)
{
    struct entry *leaders = operator_child(operation->sim, operation->job, KIND_STATEFUL_SET);
    const struct job_pod_set *leader = &operation->layout.pod_sets.items[0];
    bool has_changed =
        operator_notes_change(operation->job, tree_get(operation->spec, "leaderWorkerTemplate"));
    if (!leaders) {
        create_stateful_set(operation, operation->job, leader, NULL);
        return;
    }
    struct tree *spec = tree_get(entry_tree(leaders), "spec");
    if (has_changed)
        set_template(operation, spec, leader, NULL);
    if (has_changed || number_at(spec, "replicas", 1) != operation->layout.groups) {
        tree_set_int(spec, "replicas", operation->layout.groups);
        entry_changed(operation->sim, leaders);
    }
    SCOPED(entries_clear) entries_t pods = controller_pods(operation->sim, leaders);
    VEC_EACH (pod, &pods)
        review_group(operation, *pod);
}
