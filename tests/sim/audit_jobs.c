#include "tests/sim/audit_jobs.h"

#include "base/doc/json.h"
#include "base/times.h"
#include "core/pending/state.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/job.h"
#include "tests/sim/audit_checks.h"
#include "tests/sim/audit_time.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define EXPECTED "test/job"

static const char *suspend_of(const struct tree *job)
{
    const char *own = text_or(tree_text_at(job, "spec.suspend"), tree_text_at(job, "spec.paused"));
    return text_or(own, tree_text_at(job, "spec.runPolicy.suspend"));
}

static bool is_suspended(const struct tree *job)
{
    return text_equal(suspend_of(job), "true");
}

bool audit_sets_suspend(const struct write *write, bool value)
{
    return kind_is_job(write->kind) &&
           text_equal(suspend_of(write->body), value ? "true" : "false");
}

static bool is_audited(const struct tree *job)
{
    return annotation(job, EXPECTED) && !tree_at(job, "metadata.ownerReferences");
}

static bool has_ended(enum kind kind, const struct tree *job)
{
    return job_state_read(kind, job).ending || audit_is_out_of_time(job);
}

static int64_t number_of(const struct tree *map, const char *key)
{
    return (int64_t)(amount_of(tree_get(map, key)) / AMOUNT_ONE);
}

/* Pods beyond this are admitted one by one. */
static int64_t admitted_count(const struct tree *job)
{
    SCOPED_TREE struct tree *record = json_parse_text(annotation(job, ADMISSION));
    int64_t count = 0;
    TREE_EACH (set, tree_get(record, "podSets"))
        count += number_of(set, "count");
    return count;
}

static int64_t serial_of(const struct tree *job)
{
    SCOPED_TREE struct tree *record = json_parse_text(annotation(job, ADMISSION));
    return number_of(record, "serial");
}

bool audit_is_overtaken(const struct shim *shim, const struct write *write)
{
    const struct job *job =
        audit_sets_suspend(write, false) && shim
            ? store_find(&shim->store, write->kind, write->namespace, write->name)
            : NULL;
    return job && job->stage == JOB_WAITING && is_admitted(write->body) &&
           job_progress(job)->serial > serial_of(write->body);
}

struct pod_counts {
    int64_t bound, pending, succeeded;
};

static struct pod_counts count_pods(const struct network *network, const struct tree *job)
{
    struct pod_counts counts = {0};
    EACH_POD (pod, network) {
        if (!text_equal(label(pod->tree, EXPECTED), name_of(job)) ||
            label(pod->tree, "monoq.dev/demand"))
            continue;
        counts.bound += is_healthy(pod->tree);
        counts.pending += !tree_at(pod->tree, "spec.nodeName") && !is_finished(pod->tree);
        counts.succeeded += text_equal(tree_text_at(pod->tree, "status.phase"), "Succeeded");
    }
    return counts;
}

/* The CPU that the record sets aside on this node, or on all if it is NULL. */
static amount_t reserved_cpu(const struct tree *expected, const struct tree *record,
                             const char *node)
{
    amount_t sum = 0;
    const struct tree *set = tree_first(tree_get(expected, "sets"));
    TREE_EACH (given, tree_get(record, "podSets")) {
        TREE_EACH (entry, tree_get(given, "nodes")) {
            size_t size = strcspn(entry->text, "*");
            if (!node || (strlen(node) == size && !strncmp(node, entry->text, size)))
                sum += amount_of(tree_get(set, "cpu")) *
                       (entry->text[size] ? strtoll(entry->text + size + 1, NULL, 10) : 1);
        }
        set = set ? set->next : NULL;
    }
    return sum;
}

/* A child Job remembers pods that have gone with their node. */
static bool has_succeeded_in_part(const struct network *network, const struct tree *job)
{
    return count_pods(network, job).succeeded ||
           LIST_ANY(child, &network->truth[KIND_JOB], struct object_copy, link,
                    text_starts(name_of(child->tree), name_of(job)) &&
                        integer_at(child->tree, "status.succeeded"));
}

static void audit_pod_sets(const struct network *network, const struct tree *job,
                           const struct tree *expected, const struct tree *record)
{
    /* What has succeeded need not run again. */
    if (has_succeeded_in_part(network, job))
        return;
    const struct tree *given = tree_first(tree_get(record, "podSets"));
    amount_t cpu = 0;
    TREE_EACH (set, tree_get(expected, "sets")) {
        if (number_of(given, "count") < number_of(set, "least"))
            violation("%s is resumed without room for every pod set", name_of(job));
        cpu += number_of(given, "count") * amount_of(tree_get(set, "cpu"));
        given = given->next;
    }
    if (reserved_cpu(expected, record, NULL) != cpu)
        violation("%s is resumed without a node for every pod", name_of(job));
}

/* Such a pod may take room that is reserved, also just after an admission. */
static bool is_daemon(const struct tree *pod)
{
    return tree_find(tree_at(pod, "metadata.ownerReferences"), "kind", "DaemonSet");
}

static void audit_nodes(const struct network *network, const struct tree *job,
                        const struct tree *expected, const struct tree *record)
{
    LIST_EACH (node, &network->truth[KIND_NODE], struct object_copy, link) {
        amount_t sum = reserved_cpu(expected, record, node->key);
        if (!sum || annotation(node->tree, "test/shrunk"))
            continue;
        EACH_POD (pod, network)
            sum += text_equal(node_of(pod->tree), node->key) && is_healthy(pod->tree) &&
                           !is_daemon(pod->tree)
                       ? requested_amount(pod->tree, "cpu")
                       : 0;
        if (sum > amount_of(tree_at(node->tree, "status.allocatable.cpu")))
            violation("%s is resumed without room on node %s", name_of(job), node->key);
    }
}

static void audit_quota(const struct network *network, const struct tree *job,
                        const struct tree *expected, const struct tree *record)
{
    const struct tree *limits = scenario_limits(network);
    TREE_EACH (limit, tree_get(limits, "limits")) {
        const char *queue = tree_text_at(limit, "queue");
        if (tree_get(limit, "user") || !text_equal(tree_text_at(limit, "resource"), "cpu") ||
            !text_starts(text_or(tree_text_at(expected, "queue"), ""), queue))
            continue;
        amount_t sum = reserved_cpu(expected, record, NULL);
        EACH_POD (pod, network)
            sum += is_healthy(pod->tree) &&
                           text_starts(text_or(annotation(pod->tree, ASSIGNED), ""), queue) &&
                           !is_foreign(pod->tree)
                       ? requested_amount(pod->tree, "cpu")
                       : 0;
        if (sum > amount_of(tree_get(limit, "max")))
            violation("%s is resumed without quota in %s", name_of(job), queue);
    }
}

void audit_job_patch(const struct network *network, const struct tree *job,
                     const struct write *write)
{
    if (suspend_of(write->body) && tree_at(job, "metadata.ownerReferences"))
        violation("the suspend field of %s is written, though it is a child", name_of(job));
    if (!is_audited(job) || is_refused(job, write->body) || !audit_sets_suspend(write, false))
        return;
    if (is_admitted(job) && is_admitted(write->body) && serial_of(write->body) != serial_of(job))
        violation("%s is admitted twice", name_of(job));
    if (!is_suspended(job))
        return;
    if (!is_admitted(write->body))
        violation("%s is resumed without an admission", name_of(job));
    if (text_equal(annotation(job, "monoq.dev/hold"), "true"))
        violation("%s is resumed though it is held", name_of(job));
    /* A manifest that came while the webhook was down has suspended it, and it still has its room.
     */
    if (is_admitted(job))
        return;
    SCOPED_TREE struct tree *expected = json_parse_text(annotation(job, EXPECTED));
    SCOPED_TREE struct tree *record = json_parse_text(annotation(write->body, ADMISSION));
    audit_pod_sets(network, job, expected, record);
    audit_nodes(network, job, expected, record);
    audit_quota(network, job, expected, record);
}

void audit_job_knowledge(const struct network *network, const struct shim *shim)
{
    LIST_EACH (app, &shim->core->apps, struct app, link) {
        if (!core_app_job(app))
            continue;
        const struct job *job = core_app_job(app)->owner;
        const struct object_copy *copy =
            network_find(network, job->object.kind, job->object.namespace, job->object.name);
        if (!copy || has_ended(job->object.kind, copy->tree))
            violation("the core keeps the place or the room of %s, which has ended", app->name);
    }
}

static bool lost_room_to_daemon(const struct network *network, const struct tree *job,
                                const struct tree *record)
{
    SCOPED_TREE struct tree *expected = json_parse_text(annotation(job, EXPECTED));
    EACH_POD (pod, network) {
        if (is_daemon(pod->tree) && node_of(pod->tree) &&
            reserved_cpu(expected, record, node_of(pod->tree)) &&
            text_equal(tree_text_at(pod->tree, "status.startTime"), tree_text_at(record, "since")))
            return true;
    }
    return false;
}

/* Without a policy the webhook suspends nothing, so the job waits as a gang of pending pods. */
static bool has_slipped_by(const struct tree *job, int64_t idle_ms)
{
    int64_t created_ms = 0;
    timestamp_parse(tree_text_at(job, "metadata.creationTimestamp"), &created_ms);
    return created_ms <= idle_ms && !annotation(job, SUSPENSION);
}

void audit_job_instant(const struct network *network, int64_t idle_ms)
{
    EACH_JOB(job, kind, network)
    {
        if (!is_audited(job->tree) || has_ended(kind, job->tree))
            continue;
        struct pod_counts pods = count_pods(network, job->tree);
        SCOPED_TREE struct tree *record = json_parse_text(annotation(job->tree, ADMISSION));
        if (!is_admitted(job->tree) &&
            (pods.bound || (pods.pending && !has_slipped_by(job->tree, idle_ms))))
            violation("%s has pods while it waits", job->key);
        if (pods.pending && network->now_ms % SECOND_MS == 0 &&
            text_equal(tree_text_at(record, "since"), timestamp_format(network->now_ms).text) &&
            !lost_room_to_daemon(network, job->tree, record))
            violation("%s is left partial as it starts", job->key);
    }
}

static void audit_waiting(const struct network *network, const struct object_copy *copy,
                          const struct job *job)
{
    const char *reason = reason_names[job->reason];
    bool is_held = text_equal(annotation(copy->tree, "monoq.dev/hold"), "true");
    bool is_kept_out =
        words_find(WORDS("ApplicationRejected", "WaitingInLine"), reason) >= 0 ||
        (!is_audited(copy->tree) && text_equal(reason, "Unsupported")) ||
        (text_equal(reason, "WaitingForAdmission") && job->application &&
         audit_awaits_workload(network, copy->tree, job->application->record->queue));
    if (count_pods(network, copy->tree).bound)
        violation("%s runs without an admission", copy->key);
    /* The tenant also suspends and holds jobs that are not queued whole. */
    if (!is_suspended(copy->tree) ||
        (is_in(copy->tree, "tenant") && (!reason || text_equal(reason, "WaitingForAdmission"))))
        return;
    if (!reason || !job->application ||
        (!is_kept_out && is_held != text_equal(reason, "WaitingForAdmission")) ||
        (!is_kept_out && !is_held && !core_app_job(job_gang_app(job->gang))))
        violation("%s stays suspended, and is not in line: %s", copy->key,
                  text_or(job->message, "it has no reason"));
}

void audit_job_rest(const struct network *network, const struct shim *shim)
{
    EACH_JOB(copy, kind, network)
    {
        const struct job *job = map_get(&shim->store.objects[kind], copy->key);
        if (has_ended(kind, copy->tree) || tree_at(copy->tree, "metadata.ownerReferences"))
            continue;
        if (!is_admitted(copy->tree)) {
            if (is_audited(copy->tree) || is_suspended(copy->tree))
                audit_waiting(network, copy, job);
            continue;
        }
        if (is_suspended(copy->tree))
            violation("%s stays suspended, though it is admitted", copy->key);
        if (text_equal(annotation(copy->tree, "monoq.dev/hold"), "true"))
            violation("%s runs though it is held", copy->key);
        struct pod_counts pods = count_pods(network, copy->tree);
        if (is_audited(copy->tree) && pods.bound && pods.pending &&
            pods.bound < admitted_count(copy->tree) &&
            shim->policy->core.patience.gang_recovery_ms &&
            !map_get(&network->truth_by_key[KIND_BUDGET], copy->key))
            violation("%s is left partial", copy->key);
    }
}
