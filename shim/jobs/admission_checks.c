#include "shim/jobs/admission_checks.h"

#include "base/doc/json.h"
#include "base/text.h"
#include "shim/jobs/provisioning.h"
#include "shim/pods/pod_updates.h"

static const queue_checks_t *checks_of_queue(const struct shim *shim, const struct job *job)
{
    atom_t name = job->application ? job->application->record->cluster_queue : NULL;
    const struct listing *queue =
        name ? map_get(&shim->policy->directory.cluster_queues, name) : NULL;
    return queue ? &queue->checks : NULL;
}

static bool applies(const struct queue_check *check, const struct job *job)
{
    VEC_EACH (assignment, &job_progress(job)->assignments) {
        if (VEC_FIND(flavor, &assignment->flavors, queue_check_covers(check, flavor->value)))
            return true;
    }
    return false;
}

const struct queue_check *checks_next(const struct shim *shim, const struct job *job,
                                      const struct queue_check *after)
{
    const queue_checks_t *checks = job_has_quota(job) ? checks_of_queue(shim, job) : NULL;
    for (size_t i = checks && after ? (size_t)(after - checks->items) + 1 : 0;
         checks && i < checks->count; i++) {
        if (applies(&checks->items[i], job))
            return &checks->items[i];
    }
    return NULL;
}

static const struct tree *entries_of(const struct job_workload *own)
{
    return own && own->seen ? own->seen->facts.common->checks : NULL;
}

static bool is_in(const struct tree *entry, const char *state)
{
    return text_equal(tree_text_at(entry, "state"), state);
}

const struct tree *checks_find(const struct job_workload *own, const char *state)
{
    return tree_find(entries_of(own), "state", state);
}

static void describe(const char *name, const struct tree *entry, struct buffer *message)
{
    const char *text = text_or(tree_text_at(entry, "message"), "");
    buffer_printf(message, "admission check %.253s %s %.20s%s%.*s", name,
                  is_in(entry, "Retry") ? "asks for a" : "is",
                  text_or(tree_text_at(entry, "state"), "Pending"), *text ? ": " : "",
                  (int)text_fit(text, 400), text);
}

void checks_describe(const struct tree *entry, struct buffer *message)
{
    describe(text_or(tree_text_at(entry, "name"), ""), entry, message);
}

int64_t checks_retry_ms(const struct shim *shim, const struct job_workload *own)
{
    int64_t latest_ms = 0;
    TREE_EACH (entry, entries_of(own)) {
        int64_t since_ms = status_time(entry, "lastTransitionTime"),
                after_ms = status_number(entry, "requeueAfterSeconds") * SECOND_MS;
        if (is_in(entry, "Retry"))
            latest_ms = MAX(latest_ms, (since_ms ? since_ms : shim->now_ms) + after_ms);
    }
    return latest_ms;
}

/* No controller answers a simulation or a dry run, so the answers that it finds are all it gets. */
static bool takes_answers_as_given(const struct shim *shim)
{
    return shim->options.simulated || shim->options.dry_run || shim->is_diverted;
}

bool checks_answers_count(const struct shim *shim, const struct job *job)
{
    const struct job_workload *own = job->workload;
    if (!own || !own->seen)
        return false;
    if (job->stage == JOB_ADMITTED)
        return true;
    if (takes_answers_as_given(shim))
        return !own->lost_quota;
    if (job->stage != JOB_QUOTA_RESERVED)
        return false;
    SCOPED_TREE struct tree *status = json_parse_text(own->seen->facts.status),
                            *admission = workload_admission(shim, job);
    const struct tree *reserved = condition_with(status, "QuotaReserved", "True");
    return reserved &&
           status_number(reserved, "observedGeneration") == own->seen->facts.common->generation &&
           tree_hash(tree_get(status, "admission")) == tree_hash(admission);
}

bool checks_await_reset(const struct shim *shim, const struct job *job)
{
    const struct job_workload *own = job->workload;
    return entries_of(own) && own->seen->facts.common->is_reserved && !shim->options.dry_run &&
           !checks_answers_count(shim, job);
}

bool checks_have_passed(const struct shim *shim, const struct job *job, struct buffer *message)
{
    const struct queue_check *check = checks_next(shim, job, NULL);
    const struct tree *entries =
        check && checks_answers_count(shim, job) ? entries_of(job->workload) : NULL;
    bool passed = true;
    for (; check; check = checks_next(shim, job, check)) {
        const struct tree *entry = tree_find(entries, "name", check->name);
        if (is_in(entry, "Ready"))
            continue;
        buffer_add(message, passed ? "it has quota, but " : "; ");
        if (check->problem)
            buffer_add(message, check->problem);
        else
            describe(check->name, entry, message);
        passed = false;
    }
    if (!passed)
        workload_describe_fault(shim, job, message);
    return passed;
}

static struct tree *add_pending(const struct shim *shim, struct tree *list, const char *name,
                                const struct tree *old)
{
    if (is_in(old, "Pending"))
        return tree_add_copy(list, NULL, old);
    struct tree *entry = tree_add_map(list, NULL);
    tree_add_text(entry, "name", name);
    tree_add_text(entry, "state", "Pending");
    tree_add_text(entry, "message", "");
    tree_add_text(entry, "lastTransitionTime", timestamp_format(shim->now_ms).text);
    return entry;
}

/* As in Kueue, retries are counted until an eviction finds the check Ready or Rejected. */
static void write_waiting(const struct shim *shim, const struct job *job, struct tree *list)
{
    const struct job_workload *own = job->workload;
    const queue_checks_t *checks = checks_of_queue(shim, job);
    bool resets = checks_await_reset(shim, job);
    TREE_EACH (old, entries_of(own)) {
        const char *name = tree_text_at(old, "name");
        bool is_rejected = is_in(old, "Rejected");
        /* A rejection must not be forgotten before the deactivation that it causes is stored. */
        bool must_stay = is_rejected && own->seen->facts.common->is_active;
        if (!must_stay && checks && !VEC_FIND(check, checks, text_equal(check->name, name)))
            continue;
        if (is_in(old, "Retry")) {
            tree_add_int(add_pending(shim, list, name, old), "retryCount",
                         MIN(status_number(old, "retryCount") + 1, INT32_MAX));
        } else if (!must_stay && (resets || is_rejected)) {
            add_pending(shim, list, name, old);
        } else {
            tree_add_copy(list, NULL, old);
        }
    }
}

static void write_reserved(const struct shim *shim, const struct job *job, struct tree *list)
{
    bool counts = checks_answers_count(shim, job);
    for (const struct queue_check *check = NULL; (check = checks_next(shim, job, check));) {
        const struct tree *old = tree_find(entries_of(job->workload), "name", check->name);
        bool stays = old && (counts || is_in(old, "Retry") || is_in(old, "Rejected"));
        struct tree *entry =
            stays ? tree_add_copy(list, NULL, old) : add_pending(shim, list, check->name, old);
        tree_set_copy(entry, "retryCount", tree_get(old, "retryCount"));
        provisioning_answer(shim, job, entry);
    }
}

void checks_write(const struct shim *shim, const struct job *job, struct tree *status)
{
    struct tree *list = tree_add_list(status, "admissionChecks");
    if (job_has_quota(job))
        write_reserved(shim, job, list);
    else
        write_waiting(shim, job, list);
    if (!list->first)
        tree_free(list);
}

static void copy_map(struct tree *to, const char *section, const struct tree *update,
                     const char *key)
{
    if (tree_is(tree_get(update, key), TREE_MAP))
        tree_add_copy(tree_ensure(to, section, TREE_MAP), key, tree_get(update, key));
}

struct tree *workload_pod_updates(const struct job *job, const char *pod_set)
{
    struct tree *all = NULL;
    TREE_EACH (entry, job_has_quota(job) ? entries_of(job->workload) : NULL) {
        const struct tree *update = tree_find(tree_get(entry, "podSetUpdates"), "name",
                                              workload_pod_set_name(pod_set).text);
        if (!update || !is_in(entry, "Ready"))
            continue;
        SCOPED_TREE struct tree *one = tree_add_map(NULL, NULL);
        copy_map(one, "metadata", update, "labels");
        copy_map(one, "metadata", update, "annotations");
        copy_map(one, "spec", update, "nodeSelector");
        tree_add_copy(tree_ensure(one, "spec", TREE_MAP), "tolerations",
                      tree_get(update, "tolerations"));
        all = all ? all : tree_add_map(NULL, NULL);
        pod_updates_merge(all, one);
    }
    return all;
}

uint64_t checks_hash_updates(const struct job *job)
{
    uint64_t hash = 0;
    TREE_EACH (entry, job_has_quota(job) ? entries_of(job->workload) : NULL)
        hash += is_in(entry, "Ready") ? tree_hash(tree_get(entry, "podSetUpdates")) : 0;
    return hash;
}

void workload_describe_closed_flavors(const struct shim *shim, const struct job *job,
                                      struct buffer *message)
{
    const queue_checks_t *checks = checks_of_queue(shim, job);
    for (size_t i = 0; checks && i < checks->count; i++) {
        if (checks->items[i].problem)
            buffer_printf(message, "; a flavor is closed, since %s", checks->items[i].problem);
    }
}
