#include "shim/jobs/record.h"

#include "base/text.h"
#include "base/times.h"
#include "shim/decode/flavors.h"

enum { RECORD_VERSION = 1 };
/* All of an object's annotations must fit in 256 KiB. The rest find new nodes after a restart. */
enum { NODES_RECORDED_MAX = 500 };

static const char *const stages[] = {"Waiting", "QuotaReserved", "Admitted", NULL};

int64_t job_record_serial(const char *text, const char *uid)
{
    SCOPED_TREE struct tree *record = json_parse_text(text);
    SCOPED(faults_clear) struct faults ignored = {0};
    if (!record || !uid || !text_equal(tree_text_at(record, "uid"), uid))
        return 0;
    return field_int(&ignored, record, "serial", 1, INT32_MAX, 0);
}

static int64_t full_count_in(const struct tree *record)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    return field_int(&ignored, record, "parallelism", 0, INT32_MAX, 0);
}

int64_t job_record_full_count(const char *text)
{
    SCOPED_TREE struct tree *record = json_parse_text(text);
    return full_count_in(record);
}

static void clear_room(struct job_progress *progress)
{
    VEC_EACH (assignment, &progress->assignments) {
        labels_clear(&assignment->flavors);
        VEC_EACH (entry, &assignment->nodes)
            atom_drop(entry->node);
        VEC_CLEAR(&assignment->nodes);
    }
    progress->admitted_hash = 0;
    progress->job->is_checked = false;
}

static void clear_counts(struct job_progress *progress)
{
    VEC_EACH (assignment, &progress->assignments)
        atom_drop(assignment->pod_set);
    VEC_CLEAR(&progress->assignments);
}

void job_revoke_assignments(struct job *job)
{
    clear_room(job_progress_ensure(job));
    if (!job->is_elastic)
        clear_counts(job->progress);
}

void job_clear_assignments(struct job *job)
{
    if (!job->progress)
        return;
    clear_room(job->progress);
    clear_counts(job->progress);
    job->progress->full_count = 0;
}

static void load_assignment(struct faults *faults, const struct tree *set,
                            struct job_progress *progress)
{
    struct job_assignment assignment = {atom_new(text_or(tree_text_at(set, "name"), "")),
                                        field_int(faults, set, "count", 0, JOB_PODS_MAX, 0)};
    flavors_parse(tree_text_at(set, "flavors"), &assignment.flavors);
    TREE_EACH (entry, field_list(faults, set, "nodes")) {
        const char *text = tree_text(entry), *times = text ? strrchr(text, '*') : NULL;
        int64_t count = 1;
        if (!text || (times && !text_to_int(times + 1, &count)) ||
            assignment.nodes.count == NODES_RECORDED_MAX)
            continue;
        SCOPED_TEXT char *name = xstrndup(text, times ? (size_t)(times - text) : strlen(text));
        VEC_PUSH(&assignment.nodes, {atom_new(name), MIN(MAX(count, 0), JOB_PODS_MAX)});
    }
    VEC_PUSH(&progress->assignments, assignment);
}

void job_record_load(struct job *job)
{
    SCOPED_TREE struct tree *record = json_parse_text(job->facts.common->admission);
    /* A damaged field costs no more than the job's place. */
    SCOPED(faults_clear) struct faults ignored = {0};
    job_clear_assignments(job);
    job->stage = JOB_WAITING + field_choice(&ignored, record, "stage", stages, 0);
    job->stage_since_ms =
        record ? field_timestamp(&ignored, record, "since") : job->facts.created_ms;
    if (!record && !job->progress)
        return;
    struct job_progress *progress = job_progress_ensure(job);
    progress->serial = job->facts.common->serial;
    progress->full_count = full_count_in(record);
    atom_assign(&progress->eviction_reason, tree_text_at(record, "eviction.reason"));
    atom_assign(&progress->eviction_message, tree_text_at(record, "eviction.message"));
    TREE_EACH (set, field_maps(&ignored, record, "podSets")) {
        if (progress->assignments.count < JOB_POD_SETS_MAX)
            load_assignment(&ignored, set, progress);
    }
}

static void write_assignment(const struct job_assignment *assignment, struct tree *set,
                             size_t *nodes_left)
{
    tree_add_text(set, "name", assignment->pod_set);
    tree_add_int(set, "count", assignment->count);
    SCOPED_TEXT char *flavors = flavors_format(&assignment->flavors);
    if (assignment->flavors.count)
        tree_add_text(set, "flavors", flavors);
    for (size_t i = 0; i < assignment->nodes.count && *nodes_left; i++, --*nodes_left) {
        const struct node_count *entry = &assignment->nodes.items[i];
        SCOPED_TEXT char *text = xasprintf("%s*%lld", entry->node, (long long)entry->count);
        tree_add_text(tree_ensure(set, "nodes", TREE_LIST), NULL,
                      entry->count > 1 ? text : entry->node);
    }
}

char *job_record_format(const struct job *job)
{
    const struct job_progress *progress = job_progress(job);
    SCOPED_TREE struct tree *record = tree_add_map(NULL, NULL);
    tree_add_int(record, "version", RECORD_VERSION);
    tree_add_text(record, "uid", job->object.uid);
    tree_add_int(record, "serial", progress->serial);
    tree_add_text(record, "stage", stages[job->stage - JOB_WAITING]);
    tree_add_text(record, "since", timestamp_format(job->stage_since_ms).text);
    size_t nodes_left = NODES_RECORDED_MAX;
    VEC_EACH (assignment, &progress->assignments)
        write_assignment(assignment, tree_add_map(tree_ensure(record, "podSets", TREE_LIST), NULL),
                         &nodes_left);
    if (progress->full_count)
        tree_add_int(record, "parallelism", progress->full_count);
    if (progress->eviction_reason) {
        struct tree *eviction = tree_add_map(record, "eviction");
        tree_add_text(eviction, "reason", progress->eviction_reason);
        tree_add_text(eviction, "message", progress->eviction_message);
    }
    struct buffer text = {0};
    json_write(record, &text);
    return buffer_take(&text);
}
