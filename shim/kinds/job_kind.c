/* Applies the columns of a row that tell a job's state and a pod's place. */
#include <strings.h>

#include "shim/kinds/row.h"

bool job_flag(const struct tree *map, const char *path)
{
    const struct tree *value = tree_at(map, path);
    SCOPED(faults_clear) struct faults checked_elsewhere = {0};
    return value && field_bool(&checked_elsewhere, value->parent, value->key, false);
}

static const char *text_at(const struct tree *job, const char *path)
{
    return path ? text_or(tree_text_at(job, path), NULL) : NULL;
}

static bool has_reached(const struct job_kind *row, const struct tree *job,
                        const char *const *words)
{
    if (!words)
        return false;
    if (row->phase)
        return words_find(words, text_at(job, row->phase)) >= 0;
    TREE_EACH (condition, tree_at(job, "status.conditions")) {
        if (words_find(words, text_at(condition, "type")) >= 0 &&
            text_equal(text_at(condition, "status"), "True"))
            return true;
    }
    return false;
}

struct job_state job_state_read(enum kind kind, const struct tree *job)
{
    const struct job_kind *row = job_kind_row(kind);
    const char *manager = text_at(job, row->managed_by);
    struct job_state state = {
        .control = row->suspend ? JOB_SUSPENDS : JOB_CANNOT_SUSPEND,
        .is_suspended = row->suspend && job_flag(job, row->suspend),
        .keeps_successes = row->keeps_successes,
        .has_other_manager = manager && !text_equal(manager, row->manager),
        .queue = text_at(job, row->queue),
        .priority_class = text_at(job, row->priority_class),
    };
    if (has_reached(row, job, row->failed))
        state.ending = JOB_FAILED;
    else if (has_reached(row, job, row->succeeded))
        state.ending = JOB_SUCCEEDED;
    if (row->amend_state)
        row->amend_state(job, &state);
    return state;
}

atom_t job_finished_sets(enum kind kind, const struct tree *job)
{
    const char *path = job_kind_row(kind)->set_statuses;
    const struct tree *statuses = path ? tree_at(job, path) : NULL;
    SCOPED(faults_clear) struct faults ignored = {0};
    SCOPED_BUFFER struct buffer names = {0};
    TREE_EACH (status, tree_count(statuses) <= JOB_POD_SETS_MAX ? statuses : NULL) {
        const char *name = text_at(status, "name");
        const struct tree *item =
            name ? tree_find(tree_at(job, "spec.replicatedJobs"), "name", name) : NULL;
        if (name && !field_int(&ignored, status, "active", 0, INT32_MAX, 0) &&
            !field_int(&ignored, status, "suspended", 0, INT32_MAX, 0) &&
            field_int(&ignored, status, "succeeded", 0, INT32_MAX, 0) >=
                field_int(&ignored, item, "replicas", 1, INT32_MAX, 1))
            buffer_printf(&names, " %.63s ", name);
    }
    return atom_new(names.data);
}

void job_write_ending(enum kind kind, struct tree *job, enum job_ending ending)
{
    const struct job_kind *row = job_kind_row(kind);
    const char *const *words = ending == JOB_FAILED ? row->failed : row->succeeded;
    if (ending == JOB_NOT_ENDED || !words || !*words)
        return;
    if (row->phase) {
        const char *dot = strrchr(row->phase, '.');
        SCOPED_TEXT char *holder = dot ? xstrndup(row->phase, (size_t)(dot - row->phase)) : NULL;
        tree_set_text(dot ? tree_ensure(job, holder, TREE_MAP) : job, dot ? dot + 1 : row->phase,
                      *words);
        return;
    }
    struct tree *conditions = tree_ensure(job, "status.conditions", TREE_LIST);
    struct tree *condition = tree_find(conditions, "type", *words);
    if (!condition) {
        condition = tree_add_map(conditions, NULL);
        tree_add_text(condition, "type", *words);
    }
    tree_set_text(condition, "status", "True");
}

const char *job_suspend_path(enum kind kind)
{
    return job_kind_row(kind)->suspend;
}

void job_write_suspend(enum kind kind, struct tree *job, bool suspended)
{
    SCOPED_TEXT char *path = xstrdup(job_suspend_path(kind));
    char *key = strrchr(path, '.');
    *key++ = '\0';
    struct tree *parent = tree_ensure(job, path, TREE_MAP);
    tree_unset(parent, key);
    tree_add_bool(parent, key, suspended);
}

struct job_place job_place_of(enum kind kind, const labels_t *labels)
{
    const struct job_kind *row = job_kind_row(kind);
    struct job_place place = {row->pod_set_label ? labels_lookup(labels, row->pod_set_label)
                                                 : NULL};
    if (row->amend_place)
        row->amend_place(labels, &place);
    /* The names of sets are in lower case, so such a value is not one. */
    if (place.pod_set && strpbrk(place.pod_set, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        place.pod_set = NULL;
    return place;
}

bool job_launches(enum kind kind, const labels_t *labels)
{
    const char *label = job_kind_row(kind)->launched_label;
    return label && labels_lookup(labels, label);
}

/* A label that the pod lacks weighs more than all that it has, since an operator only adds. */
int64_t job_pod_likeness(const labels_t *of_set, const labels_t *of_pod)
{
    int64_t likeness = 0;
    VEC_EACH (label, of_set) {
        atom_t value = labels_get(of_pod, label->key);
        likeness += value && strcasecmp(value, label->value) == 0 ? 1 : -FIELD_LABELS_MAX;
    }
    return likeness;
}
