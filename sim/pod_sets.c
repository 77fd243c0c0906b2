/* Counts, makes and stops the pods that an operator makes itself, set by set. */
#include "sim/operators.h"

static atom_t find_set(const struct operation *operation, const struct entry *pod)
{
    SCOPED(labels_clear) labels_t labels = pod_labels(entry_tree(pod));
    const char *name = job_place_of(operation->job->kind, &labels).pod_set;
    if (operator_pod_set(operation, name))
        return atom_new(name);
    int64_t best = INT64_MIN;
    VEC_EACH (set, &operation->layout.pod_sets) {
        SCOPED(labels_clear) labels_t of_set = pod_labels(set->pod);
        int64_t likeness = job_pod_likeness(&of_set, &labels);
        name = likeness > best ? set->name : name;
        best = MAX(best, likeness);
    }
    return atom_new(name);
}

static void count(const struct operation *operation, tallies_t *tallies, struct entry *pod)
{
    if (!pod->pod_set)
        pod->pod_set = find_set(operation, pod);
    struct tally *tally = tallies_find(tallies, pod->pod_set);
    if (!tally) {
        if (pod_is_active(pod))
            pod_stop(operation->sim, pod, SIM_DELETED);
    } else if (pod->finished) {
        VEC_PUSH(&tally->finished, pod);
        ++*(pod->pod->state == SIM_SUCCEEDED ? &tally->succeeded : &tally->failed);
    } else if (pod->terminating) {
        tally->stopping++;
    } else {
        VEC_PUSH(&tally->active, pod);
        tally->ready += pod_is_ready(pod);
    }
}

tallies_t tallies_count(const struct operation *operation)
{
    tallies_t tallies = {0};
    VEC_EACH (set, &operation->layout.pod_sets)
        VEC_PUSH(&tallies, {set});
    SCOPED(entries_clear) entries_t pods = controller_pods(operation->sim, operation->job);
    VEC_EACH (pod, &pods) {
        count(operation, &tallies, *pod);
        if (operation->job->kind != KIND_SPARK_APPLICATION)
            continue;
        SCOPED(entries_clear) entries_t executors = controller_pods(operation->sim, *pod);
        VEC_EACH (executor, &executors)
            count(operation, &tallies, *executor);
    }
    return tallies;
}

void tallies_clear(tallies_t *tallies)
{
    VEC_EACH (tally, tallies) {
        entries_clear(&tally->active);
        entries_clear(&tally->finished);
    }
    VEC_CLEAR(tallies);
}

struct tally *tallies_find(const tallies_t *tallies, const char *name)
{
    return VEC_FIND(tally, tallies, text_equal(tally->set->name, name));
}

bool tallies_are_ready(const tallies_t *tallies)
{
    return VEC_ALL(tally, tallies,
                   tally->set->comes_later || tally->ready + tally->succeeded >= tally->set->least);
}

void tally_discard(struct sim *sim, struct tally *tally, bool only_failed)
{
    size_t kept = 0;
    VEC_EACH (pod, &tally->finished) {
        if (only_failed && (*pod)->pod->state == SIM_SUCCEEDED)
            tally->finished.items[kept++] = *pod;
        else
            pod_stop(sim, *pod, SIM_DELETED);
    }
    tally->finished.count = (uint32_t)kept;
    tally->succeeded = (int64_t)kept;
    tally->failed = 0;
}

static char *free_name(const struct operation *operation, const struct job_pod_set *set,
                       uint64_t *number)
{
    const struct entry *job = operation->job;
    for (;;) {
        char *name = xasprintf("%s-%s-%llu", job->name, set->name, (unsigned long long)(*number)++);
        if (!entry_find(operation->sim, KIND_POD, job->namespace, name))
            return name;
        free(name);
    }
}

void tally_fill(const struct operation *operation, const struct tally *tally,
                const struct entry *owner, const char *index_label)
{
    struct entry *job = operation->job;
    int64_t missing = tally->set->count - tally->active.count - tally->finished.count;
    for (size_t i = tally->active.count; i && missing < 0; missing++)
        pod_stop(operation->sim, tally->active.items[--i], SIM_DELETED);
    uint64_t index = 0, *number = index_label ? &index : &job->memory->names_drawn;
    for (missing -= index_label ? tally->stopping : 0; missing > 0; missing--) {
        SCOPED_TEXT char *name = free_name(operation, tally->set, number);
        struct tree *draft = manifest_from(KIND_POD, name, owner, tally->set->pod);
        if (index_label)
            set_label(draft, index_label, strrchr(name, '-') + 1);
        struct entry *pod = controller_create(operation->sim, job, draft);
        if (!pod)
            return;
        pod->pod_set = atom_new(tally->set->name);
    }
}
