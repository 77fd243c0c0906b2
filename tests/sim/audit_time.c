#include "tests/sim/audit_time.h"

#include "base/k8s/field.h"
#include "base/times.h"
#include "shim/kinds/job_kind.h"
#include "tests/sim/objects.h"
#include "tests/sim/violation.h"

#define RECORD "monoq.dev/run-time"
/* How long a job's operator has to stop its pods. */
#define STOPPING_MS (10 * SECOND_MS)

static const struct tree *expectations(const struct network *network)
{
    static struct json_memo memo;
    return json_parse_again(&memo, scenario_note(network, "times"));
}

static int64_t ms_at(const struct tree *map, const char *key)
{
    return (int64_t)(amount_of(tree_get(map, key)) / AMOUNT_ONE) * SECOND_MS;
}

/* All that belongs to a workload has its name, up to the first dash. The caller frees it. */
static char *workload_of(const char *name)
{
    return xstrndup(name, strcspn(name, "-"));
}

static int64_t limit_ms(const struct tree *expected, const char *name, const char *key)
{
    return ms_at(tree_entry(tree_get(expected, "workloads"), name, strcspn(name, "-")), key);
}

static int64_t bound_ms(const struct tree *pod)
{
    int64_t at_ms = 0;
    timestamp_parse(text_or(tree_text_at(pod, "status.startTime"), ""), &at_ms);
    return at_ms;
}

bool audit_is_out_of_time(const struct tree *job)
{
    return strstr(text_or(annotation(job, RECORD), ""), "\"stopped\":true");
}

bool audit_is_time_stop(const struct network *network, const struct write *write)
{
    if (write->kind != KIND_POD)
        return kind_is_job(write->kind) && audit_is_out_of_time(write->body);
    const struct object_copy *pod = network_find(network, KIND_POD, write->namespace, write->name);
    /* In a storm, monoq may not have heard that the pod has just finished. */
    if (!pod || !tree_at(pod->tree, "spec.nodeName"))
        return false;
    const struct tree *expected = expectations(network);
    int64_t least_ms = limit_ms(expected, write->name, "least");
    /* A preemption marks the pod before it deletes it, but the limit may come while it stops. */
    bool is_victim =
        tree_find(tree_at(pod->tree, "status.conditions"), "type", "DisruptionTarget") &&
        (is_healthy(pod->tree) || network->now_ms < SIM_EPOCH_MS + least_ms);
    return tree_at(write->body, "spec.activeDeadlineSeconds") ||
           (write->verb == VERB_DELETE && least_ms && !is_victim);
}

/* The time since its workload first started, with a second for the rounding of timestamps. One that
 * no write has started was there from the beginning. */
static int64_t age_ms(const struct network *network, const struct tree *starts, const char *name)
{
    SCOPED_TEXT char *workload = workload_of(name);
    return network->now_ms - SIM_EPOCH_MS - ms_at(starts, workload) + SECOND_MS;
}

/* A decision may be made long before its write gets through, or by a process whose write is lost.
 */
static void note_start(const struct network *network, const char *name, struct tree *starts)
{
    SCOPED_TEXT char *workload = workload_of(name);
    if (!tree_get(starts, workload))
        tree_add_int(starts, workload,
                     network->now_ms < network->storm_end_ms + MINUTE_MS
                         ? 0
                         : (network->now_ms - SIM_EPOCH_MS) / SECOND_MS);
}

/* In a system namespace such a pod need not wait for min_run_time, by whatever rule it evicts. */
static bool is_for_daemon(const struct network *network, const char *cause)
{
    if (!text_starts(cause, "for default/"))
        return false;
    SCOPED_TEXT char *workload = workload_of(cause + strlen("for default/"));
    return network_find(network, KIND_DAEMON_SET, "default", workload);
}

static bool is_preemption(const char *cause)
{
    return cause && (text_ends(cause, "by priority") || text_ends(cause, "guaranteed quota") ||
                     text_ends(cause, "by fair sharing") || text_ends(cause, "above its max"));
}

static void audit_victim(const struct network *network, const struct tree *victim,
                         const struct tree *starts, int64_t min_run_ms)
{
    bool is_alone = container_of(victim) && bound_ms(victim) && name_of(victim)[0] == 'w' &&
                    !annotation(victim, "test/gang") && !label(victim, "applicationId") &&
                    !label(victim, "job-name");
    int64_t ran_ms =
        is_alone ? network->now_ms - bound_ms(victim) : age_ms(network, starts, name_of(victim));
    const struct tree *spec =
        tree_at(victim, "spec.template") ? tree_at(victim, "spec.template") : victim;
    if (ran_ms < min_run_ms && !text_equal(tree_text_at(spec, "spec.priorityClassName"), "p-1") &&
        !tree_at(victim, "metadata.deletionTimestamp"))
        violation("%s is preempted before its min_run_time", name_of(victim));
}

void audit_time_write(const struct network *network, const struct write *write, struct tree *starts)
{
    const struct object_copy *object =
        write->kind == KIND_POD || kind_is_job(write->kind)
            ? network_find(network, write->kind, write->namespace, text_or(write->name, ""))
            : NULL;
    const struct tree *expected = object ? expectations(network) : NULL;
    if (!expected)
        return;
    SCOPED_TREE struct tree *admission =
        json_parse_text(annotation(write->body, "monoq.dev/admission"));
    bool admits = text_equal(tree_text_at(admission, "stage"), "Admitted");
    if (admits || text_equal(write->subresource, "binding") || annotation(write->body, RECORD))
        note_start(network, write->name, starts);
    if (admits && audit_is_out_of_time(object->tree) && !network->storm_end_ms)
        violation("%s is admitted after it was stopped", write->name);
    int64_t least_ms = limit_ms(expected, write->name, "least");
    if (audit_is_time_stop(network, write) &&
        (!least_ms || age_ms(network, starts, write->name) < least_ms))
        violation("%s is stopped before its time", write->name);
    const char *cause = text_or(annotation(write->body, "monoq.dev/cause"),
                                tree_text_at(admission, "eviction.message"));
    if (is_preemption(cause) && !is_for_daemon(network, cause) &&
        (write->kind == KIND_POD || !job_state_read(write->kind, object->tree).is_suspended))
        audit_victim(network, object->tree, starts, ms_at(expected, "min_run"));
}

static bool is_of_service(const struct tree *pod)
{
    const char *owner = tree_text_at(tree_first(tree_at(pod, "metadata.ownerReferences")), "kind");
    return words_find(WORDS("ReplicaSet", "StatefulSet", "DaemonSet"), owner) >= 0;
}

struct first_due {
    const struct object_copy *pod;
    int64_t at_ms;
};

static struct first_due find_first_due(const struct network *network)
{
    const struct tree *expected = expectations(network);
    struct first_due first = {.at_ms = INT64_MAX};
    if (!tree_first(tree_get(expected, "workloads")))
        return first;
    EACH_POD (pod, network) {
        int64_t most_ms = limit_ms(expected, name_of(pod->tree), "most");
        /* One that has a deadline is its kubelet's to stop. */
        if (!most_ms || !is_healthy(pod->tree) || !annotation(pod->tree, ASSIGNED) ||
            is_of_service(pod->tree) || tree_at(pod->tree, "spec.activeDeadlineSeconds"))
            continue;
        int64_t calm_ms = network->storm_end_ms ? network->storm_end_ms + 5 * MINUTE_MS : 0;
        int64_t due_ms = MAX(bound_ms(pod->tree), calm_ms) + most_ms;
        first = due_ms < first.at_ms ? (struct first_due){pod, due_ms} : first;
    }
    return first;
}

void audit_time_instant(const struct network *network, int64_t idle_ms)
{
    static struct first_due first;
    static uint64_t seen;
    /* Nothing is due in a storm. */
    if (network->now_ms < network->storm_end_ms)
        return;
    if (network_has_changed(network, KIND_POD, &seen))
        first = find_first_due(network);
    if (first.pod && network->now_ms > MAX(first.at_ms, idle_ms) + STOPPING_MS)
        violation("%s outlasts its time limit", first.pod->key);
}
