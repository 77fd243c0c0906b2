/* Reads what is kept of a job. Its pod sets depend on other objects, so they are read later. */
#include "base/interned.h"
#include "base/text.h"
#include "shim/decode/stamp.h"
#include "shim/jobs/job.h"
#include "shim/jobs/record.h"

#define PROVISIONING_PARAMETER "provreq." KUEUE

static void clear_common(void *value)
{
    struct job_common *common = value;
    queue_labels_unshare(common->template_queues);
    labels_unshare(common->provisioning_parameters);
    atom_drop(common->admission);
    atom_drop(common->time_record);
    atom_drop(common->priority_class);
    atom_drop(common->stamp);
    atom_drop(common->finished_sets);
}

static struct interner commons = {sizeof(struct job_common), clear_common};

/* Whether the podFailurePolicy is sure to ignore an evicted pod. The first rule that matches wins,
 * and a program may exit with any code when it is told to stop. */
static bool always_ignores_disruption(const struct tree *spec)
{
    TREE_EACH (rule, tree_at(spec, "podFailurePolicy.rules")) {
        bool may_match = tree_get(rule, "onExitCodes"), must_match = false;
        TREE_EACH (pattern, tree_get(rule, "onPodConditions")) {
            bool is_disruption =
                text_equal(tree_text(tree_get(pattern, "type")), "DisruptionTarget");
            bool is_true =
                text_equal(text_or(tree_text(tree_get(pattern, "status")), "True"), "True");
            must_match |= is_disruption && is_true;
            may_match |= !is_disruption || is_true;
        }
        bool ignores = text_equal(tree_text(tree_get(rule, "action")), "Ignore");
        if (ignores ? must_match : may_match)
            return ignores;
    }
    return false;
}

static const char *annotation_at(const struct tree *metadata, const char *key)
{
    return tree_text(tree_get(tree_get(metadata, "annotations"), key));
}

/* Leaves out what monoq itself writes, so that its own patches do not look like an edit. Without
 * their names, equal jobs share one source. */
static struct tree *source_of(const struct reading *reading)
{
    struct tree *source = tree_add_map(NULL, NULL);
    tree_add_copy(source, "apiVersion", tree_get(reading->object, "apiVersion"));
    const struct tree *labels = tree_get(reading->metadata, "labels");
    if (labels)
        tree_add_copy(tree_add_map(source, "metadata"), "labels", labels);
    TREE_EACH (annotation, tree_get(reading->metadata, "annotations")) {
        if (words_find(WORDS(SUSPENSION, ADMISSION, TIME_RECORD, HOLD, STAMP,
                             "kubectl.kubernetes.io/last-applied-configuration"),
                       annotation->key) < 0)
            tree_add_copy(tree_ensure(source, "metadata.annotations", TREE_MAP), annotation->key,
                          annotation);
    }
    tree_add_copy(source, "spec", reading->spec);
    const char *suspend = job_suspend_path(reading->kind);
    tree_free(suspend ? tree_at(source, suspend) : NULL);
    return source;
}

struct tree *job_source_parse(const struct job *job, atom_t source)
{
    struct tree *tree = json_parse_text(source);
    if (tree_is(tree, TREE_MAP)) {
        struct tree *metadata = tree_ensure(tree, "metadata", TREE_MAP);
        tree_add_text(metadata, "name", text_or(job->object.name, NULL));
        tree_add_text(metadata, "namespace", job->object.namespace);
    }
    return tree;
}

static void read_source(const struct reading *reading, struct job_facts *job)
{
    const struct job_facts *earlier = reading->earlier;
    SCOPED_TREE struct tree *source = source_of(reading);
    job->source_hash = tree_hash(source) | 1;
    if (earlier && earlier->source_hash == job->source_hash) {
        job->source = atom_hold(earlier->source);
        return;
    }
    if (reading->kind == KIND_JOB)
        batch_job_trim(source);
    SCOPED_BUFFER struct buffer text = {0};
    json_write(source, &text);
    job->source = atom_new(text.data);
}

/* Counts the indexes in a list such as "1,3-5". */
static int64_t count_indexes(const char *text)
{
    int64_t count = 0;
    for (char *end = NULL; text && count < INT32_MAX; text = *end == ',' ? end + 1 : NULL) {
        long long first = strtoll(text, &end, 10);
        long long last = *end == '-' ? strtoll(end + 1, &end, 10) : first;
        if (end > text && first >= 0 && first <= last && last <= INT32_MAX)
            count += last - first + 1;
    }
    return count;
}

static void read_batch_job(const struct reading *reading, struct job_facts *job,
                           struct job_common *common)
{
    const struct tree *template = tree_at(reading->spec, "template.metadata");
    common->stamp = atom_new(annotation_at(template, STAMP));
    /* An index that has failed for good gets no more pods either. */
    int64_t done = field_int(reading->faults, reading->status, "succeeded", 0, INT32_MAX, 0) +
                   count_indexes(tree_text_at(reading->status, "failedIndexes"));
    common->succeeded = MIN(done, INT32_MAX);
    SCOPED(faults_clear) struct faults known = {0};
    common->pod_count =
        MIN(field_int(&known, reading->spec, "parallelism", 0, INT32_MAX, 1),
            field_int(&known, reading->spec, "completions", 0, INT32_MAX, INT32_MAX));
    common->started_ms = field_timestamp(&known, reading->status, "startTime");
    job->ignores_disruption = always_ignores_disruption(reading->spec);
    job->is_gang |=
        text_equal(tree_text(tree_get(tree_get(template, "labels"), MONOQ "gang")), "true");
}

static void read_annotations(const struct reading *reading, struct job_facts *job,
                             struct job_common *common)
{
    const char *mark = annotation_at(reading->metadata, SUSPENSION),
               *admission = annotation_at(reading->metadata, ADMISSION);
    common->serial = job_record_serial(admission, tree_text_at(reading->metadata, "uid"));
    common->admission = common->serial ? atom_new(admission) : NULL;
    common->time_record = atom_new(annotation_at(reading->metadata, TIME_RECORD));
    job->is_marked = common->serial || words_find(WORDS("queued", "preempted"), mark) >= 0;
    job->hold = 1 + words_find(WORDS("true", "false"), annotation_at(reading->metadata, HOLD));
    const struct tree *hold = tree_get(tree_get(reading->metadata, "annotations"), HOLD);
    if (hold && !job->hold)
        fault_warn(reading->faults, hold, "is ignored; use \"true\" or \"false\"");
    SCOPED(labels_clear) labels_t parameters = {0};
    TREE_EACH (each, tree_get(reading->metadata, "annotations")) {
        if (text_starts(each->key, PROVISIONING_PARAMETER))
            labels_add(&parameters, each->key + strlen(PROVISIONING_PARAMETER),
                       text_or(tree_text(each), ""));
    }
    common->provisioning_parameters = labels_share(&parameters);
    common->ignored = kueue_find_ignored(reading->metadata);
    if (job->has_other_manager && object_label(reading->object, KUEUE "queue-name"))
        common->ignored =
            "the queue of a job whose managedBy names another controller, such as MultiKueue";
    if (common->ignored)
        fault_warn(reading->faults, reading->metadata, "monoq does not honour %s", common->ignored);
}

void job_read(const struct reading *reading, void *facts)
{
    struct job_facts *job = facts;
    struct job_common draft, *common = memset(&draft, 0, sizeof draft);
    struct faults *faults = reading->faults;
    struct job_state state = job_state_read(reading->kind, reading->object);
    job->owner = owner_facts_read(reading, state.queue);
    common->template_queues = queue_labels_share(
        reading->sharing,
        reading->kind == KIND_JOB ? tree_at(reading->spec, "template.metadata") : NULL, NULL);
    common->priority_class = atom_new(state.priority_class);
    job->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    common->finished_sets = job_finished_sets(reading->kind, reading->object);
    job->ending = state.ending;
    job->control = state.control;
    common->obstacle = state.obstacle;
    job->is_suspended = state.is_suspended;
    job->keeps_successes = state.keeps_successes;
    job->has_other_manager = state.has_other_manager;
    job->has_unknown_owner =
        object_controller(reading->object) && job->owner->owner.kind != KIND_CRON_JOB;
    job->is_deleted = tree_get(reading->metadata, "deletionTimestamp") != NULL;
    job->is_gang = text_equal(object_label(reading->object, MONOQ "gang"), "true");
    job->is_untouched = field_int(faults, reading->metadata, "generation", 0, INT64_MAX, 1) <= 1 &&
                        (reading->kind != KIND_JOB || !tree_get(reading->status, "startTime"));
    read_annotations(reading, job, common);
    if (reading->kind == KIND_JOB)
        read_batch_job(reading, job, common);
    else
        common->stamp = atom_new(annotation_at(reading->metadata, STAMP));
    job->common = intern_value(&commons, common);
    bool is_child = job->owner->owner.name && kind_is_job(job->owner->owner.kind);
    job->is_of_train_job =
        reading->kind == KIND_JOB_SET && job->owner->owner.kind == KIND_TRAIN_JOB;
    if (!job->ending && (!is_child || job->is_of_train_job))
        read_source(reading, job);
}

void job_facts_clear(void *facts)
{
    struct job_facts *job = facts;
    owner_facts_drop(job->owner);
    interned_drop(&commons, job->common);
    atom_drop(job->source);
}
