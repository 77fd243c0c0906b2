/* Reads the pod sets of a batch Job, and of a JobSet, which is made of them. */
#include "shim/kinds/pod_defaults.h"
#include "shim/kinds/row.h"

#define MIN_PARALLELISM "kueue.x-k8s.io/job-min-parallelism"
#define EQUAL_COMPLETIONS "kueue.x-k8s.io/job-completions-equal-parallelism"
#define ALPHA "alpha.jobset.sigs.k8s.io/"
#define JOB_SET_NAME "jobset.sigs.k8s.io/jobset-name"

/* Adds one set for `replicas` Jobs like this one. */
static struct job_pod_set *add_jobs(struct layout_reader *reader, const struct tree *job,
                                    const char *name, int64_t replicas)
{
    int64_t parallelism = layout_count(reader, job, "spec.parallelism", 1);
    int64_t completions = layout_count(reader, job, "spec.completions", -1);
    int64_t count = completions < 0 ? parallelism : MIN(parallelism, completions);
    const struct tree *spec = layout_map(reader, job, "spec");
    struct job_pod_set *set = layout_add_template(
        reader, spec ? spec : job, spec ? "template" : "spec.template", name, count * replicas);
    /* Each of several Jobs without `completions` has to succeed for itself. */
    if (set)
        set->completions = completions >= 0 ? completions * replicas
                           : replicas > 1   ? set->count
                                            : -1;
    return set;
}

bool job_cuts_completions(const struct tree *job)
{
    return words_find(WORDS("true", "True", "TRUE", "t", "T", "1"),
                      object_annotation(job, EQUAL_COMPLETIONS)) >= 0;
}

/* On any other Job, the API server would refuse the cut, or the cut would drop work. */
static bool can_cut_completions(struct layout_reader *reader, const struct tree *job)
{
    return text_equal(layout_text(reader, job, "spec.completionMode"), "Indexed") &&
           layout_count(reader, job, "spec.completions", 1) ==
               layout_count(reader, job, "spec.parallelism", 1);
}

void batch_job_trim(struct tree *job)
{
    /* A NULL value matches any. */
    static const struct {
        const char *path, *value;
    } unread[] = {{"apiVersion"},
                  {"metadata.labels"},
                  {"spec.selector"},
                  {"spec.backoffLimit"},
                  {"spec.podFailurePolicy"},
                  {"spec.podReplacementPolicy"},
                  {"spec.ttlSecondsAfterFinished"},
                  {"spec.manualSelector", "false"},
                  {"spec.completionMode", "NonIndexed"},
                  {"spec.parallelism", "1"}};
    for (size_t i = 0; i < ARRAY_COUNT(unread); i++) {
        if (!unread[i].value || text_equal(tree_text_at(job, unread[i].path), unread[i].value))
            tree_free(tree_at(job, unread[i].path));
    }
    /* One pod's success ends the Job either way. */
    if (!tree_at(job, "spec.parallelism") && text_equal(tree_text_at(job, "spec.completions"), "1"))
        tree_free(tree_at(job, "spec.completions"));
    if (!tree_first(tree_get(job, "metadata")))
        tree_unset(job, "metadata");
}

void batch_job_read(struct layout_reader *reader, const struct tree *job)
{
    struct job_pod_set *set = add_jobs(reader, job, "main", 1);
    /* Affinity often selects by these. A Job that is not stored yet does not have them. */
    if (!job_flag(job, "spec.manualSelector")) {
        pod_set_label(set, "batch.kubernetes.io/job-name", tree_text_at(job, "metadata.name"));
        pod_set_label(set, "job-name", tree_text_at(job, "metadata.name"));
    }
    if (reader->wrapper)
        return;
    const struct tree *annotations = layout_map(reader, job, "metadata.annotations");
    int64_t least = field_int(reader->faults, annotations, MIN_PARALLELISM, 1, INT32_MAX, 0);
    if (least && reader->layout->is_elastic)
        fault(reader->faults, tree_get(annotations, MIN_PARALLELISM),
              "cannot be used on an elastic Job; remove one of the two annotations");
    else if (least && job_cuts_completions(job) && !can_cut_completions(reader, job))
        fault(reader->faults, tree_get(annotations, EQUAL_COMPLETIONS),
              "is only for an Indexed Job whose completions equal its parallelism; remove it, or "
              "make the Job so");
    else if (set)
        set->min_count = MIN(least, set->count);
}

/* Under an exclusive topology, a Job's other pods are refused until its first is bound, and must
 * then join it. Or else each Job selects nodes that were labelled and tainted for it. */
static void read_exclusion(struct job_pod_set *set, const struct tree *job,
                           const struct tree *template, int64_t replicas)
{
    const struct tree *holder =
        object_annotation(template, ALPHA "exclusive-topology") ? template : job;
    const char *level = object_annotation(holder, ALPHA "exclusive-topology");
    if (text_is_empty(level) || !set->count)
        return;
    if (object_annotation(holder, ALPHA "node-selector")) {
        add_toleration(tree_get(set->pod, "spec"), ALPHA "no-schedule", "NoSchedule", 0);
        return;
    }
    set->exclusion = (struct job_exclusion){xstrdup(level), JOB_SET_NAME, set->count / replicas};
    set->comes_later |= set->count > replicas;
}

void job_set_read(struct layout_reader *reader, const struct tree *job)
{
    size_t errors_before = reader->faults->errors;
    bool is_in_order =
        text_equal(layout_text(reader, job, "spec.startupPolicy.startupPolicyOrder"), "InOrder");
    bool has_earlier = false;
    TREE_EACH (item, layout_maps(reader, job, "spec.replicatedJobs")) {
        const char *name = field_required(reader->faults, item, "name");
        const struct tree *template = layout_map(reader, item, "template");
        int64_t replicas = layout_count(reader, item, "replicas", 1);
        if (!template)
            fault(reader->faults, item, "has no template; add that of a Job");
        if (reader->faults->errors > errors_before)
            return;
        struct job_pod_set *set = add_jobs(reader, template, name, replicas);
        if (!set)
            return;
        set->comes_later = (is_in_order && has_earlier) || tree_first(tree_get(item, "dependsOn"));
        read_exclusion(set, job, template, replicas);
        has_earlier |= set->count > 0;
        pod_set_label(set, JOB_SET_LABEL, name);
        pod_set_label(set, JOB_SET_NAME, tree_text_at(job, "metadata.name"));
    }
    if (reader->layout->pod_sets.count == reader->first && reader->faults->errors == errors_before)
        fault(reader->faults, tree_get_or(job, "spec"), "has no replicatedJobs; add one");
}
