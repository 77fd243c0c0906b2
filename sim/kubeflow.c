/* Kubeflow's training operator and the MPI operator. A kind from `job_kinds` is played like a
 * PyTorchJob. */
#include "sim/operators.h"

#define REPLICA_INDEX "training.kubeflow.org/replica-index"

enum { DEFAULT_BACKOFF_LIMIT = 6 };

static bool is_done(const struct tally *tally)
{
    return tally->succeeded >= (tally->set->completions < 0 ? 1 : tally->set->count);
}

/* The set that leads decides. Without one, all do but those that only serve the others. */
static bool has_succeeded(const tallies_t *tallies)
{
    VEC_EACH (tally, tallies) {
        if (tally->set->count &&
            words_find(WORDS("master", "chief", "launcher", "driver"), tally->set->name) >= 0)
            return is_done(tally);
    }
    return VEC_ANY(tally, tallies, tally->succeeded) &&
           VEC_ALL(tally, tallies,
                   is_done(tally) || words_find(WORDS("ps", "evaluator"), tally->set->name) >= 0);
}

static bool restarts(const struct job_pod_set *set)
{
    return words_find(WORDS("OnFailure", "Always"), tree_text_at(set->pod, "spec.restartPolicy")) >=
           0;
}

static void end(const struct operation *operation, enum job_ending ending, bool is_overdue)
{
    operator_end(operation, ending);
    const char *policy = tree_text_at(operation->spec, "runPolicy.cleanPodPolicy");
    if (is_overdue || words_find(WORDS("All", "Running"), policy) >= 0)
        operator_stop_pods(operation->sim, operation->job, SIM_DELETED);
}

void plain_job_operate(struct operation *operation)
{
    bool is_overdue = operator_is_overdue(operation, "runPolicy.activeDeadlineSeconds");
    if (operation->is_suspended) {
        operator_delete_children(operation->sim, operation->job, SIM_EVICTED);
        return;
    }
    SCOPED(tallies_clear) tallies_t tallies = tallies_count(operation);
    if (has_succeeded(&tallies)) {
        end(operation, JOB_SUCCEEDED, false);
    } else if (is_overdue || VEC_ANY(tally, &tallies, tally->failed && !restarts(tally->set))) {
        end(operation, JOB_FAILED, is_overdue);
    } else {
        bool is_ready = tallies_are_ready(&tallies);
        VEC_EACH (tally, &tallies) {
            tally_discard(operation->sim, tally, true);
            if (is_ready || !tally->set->comes_later)
                tally_fill(operation, tally, operation->job, REPLICA_INDEX);
        }
    }
}

/* A launcher that was made suspended no longer waits for the workers. */
static void review_launcher(const struct operation *operation, struct entry *launcher,
                            const struct tally *workers)
{
    const struct job_pod_set *set = operator_pod_set(operation, "launcher");
    SCOPED_TEXT char *name = xasprintf("%s-launcher", operation->job->name);
    if (launcher)
        operator_set_suspended(operation->sim, launcher, operation->is_suspended);
    else if (set && set->count &&
             (operation->is_suspended || !set->comes_later || !workers ||
              workers->ready >= workers->set->count))
        operator_create_job(
            operation, name, set,
            number_at(operation->spec, "runPolicy.backoffLimit", DEFAULT_BACKOFF_LIMIT));
}

void mpi_job_operate(struct operation *operation)
{
    struct sim *sim = operation->sim;
    struct entry *launcher = operator_child(sim, operation->job, KIND_JOB);
    bool is_overdue = operator_is_overdue(operation, "runPolicy.activeDeadlineSeconds");
    if (ending_of(launcher) || is_overdue) {
        end(operation, ending_of(launcher) ? ending_of(launcher) : JOB_FAILED, is_overdue);
        return;
    }
    if (operation->is_suspended)
        operator_stop_pods(sim, operation->job, SIM_EVICTED);
    SCOPED(tallies_clear) tallies_t tallies = tallies_count(operation);
    struct tally *workers = tallies_find(&tallies, "worker");
    review_launcher(operation, launcher, workers);
    if (workers)
        tally_discard(sim, workers, !operation->is_suspended);
    if (workers && !operation->is_suspended)
        tally_fill(operation, workers, operation->job, REPLICA_INDEX);
}
