/* Spark's operator, which makes the driver, and the driver, which makes the executors. */
#include "sim/operators.h"

static bool may_restart(const struct operation *operation)
{
    const char *type = tree_text_at(operation->spec, "restartPolicy.type");
    return text_equal(type, "Always") ||
           (text_equal(type, "OnFailure") &&
            operation->job->memory->failed <
                number_at(operation->spec, "restartPolicy.onFailureRetries", 0));
}

/* Executors exit when their driver does. */
static void succeed(const struct operation *operation, const struct tally *executors)
{
    for (size_t i = 0; executors && i < executors->active.count; i++) {
        if (pod_is_placed(executors->active.items[i]))
            pod_succeed(operation->sim, executors->active.items[i]);
    }
    operator_stop_pods(operation->sim, operation->job, SIM_DELETED);
    operator_end(operation, JOB_SUCCEEDED);
}

static void lose_driver(const struct operation *operation)
{
    struct memory *memory = operation->job->memory;
    if (may_restart(operation)) {
        operator_delete_children(operation->sim, operation->job, SIM_DELETED);
        memory->failed++;
        memory->has_driver = false;
        controller_wake(operation->sim, operation->job);
    } else {
        operator_stop_pods(operation->sim, operation->job, SIM_DELETED);
        operator_end(operation, JOB_FAILED);
    }
}

void spark_operate(struct operation *operation)
{
    struct memory *memory = operation->job->memory;
    if (operation->is_suspended) {
        memory->has_driver = false;
        operator_delete_children(operation->sim, operation->job, SIM_EVICTED);
        return;
    }
    SCOPED(tallies_clear) tallies_t tallies = tallies_count(operation);
    struct tally *driver = tallies_find(&tallies, "driver"),
                 *executors = tallies_find(&tallies, "executor");
    if (driver->succeeded) {
        succeed(operation, executors);
    } else if (driver->failed || (memory->has_driver && !driver->active.count)) {
        lose_driver(operation);
    } else if (!driver->active.count) {
        if (!driver->stopping)
            tally_fill(operation, driver, operation->job, NULL);
    } else {
        memory->has_driver = true;
        /* Under dynamic allocation, a dump may have more executors than the job starts with. */
        if (!driver->ready || !executors || executors->active.count > executors->set->count)
            return;
        tally_discard(operation->sim, executors, true);
        tally_fill(operation, executors, driver->active.items[0], NULL);
    }
}
