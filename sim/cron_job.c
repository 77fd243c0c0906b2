/* The CronJob controller. Its first run is the first that is due after the CronJob is applied. */
#include "sim/operators.h"
#include "sim/schedule.h"

/* Returns the runs that have not ended. The others leave the family, so that it stays small. */
static entries_t active_runs(struct sim *sim, const struct entry *cron_job)
{
    entries_t runs = {0};
    LIST_EACH (run, entry_children(sim, cron_job), struct entry, in_family) {
        if (ending_of(run))
            entry_leave_family(sim, run);
        else if (run->kind == KIND_JOB)
            VEC_PUSH(&runs, run);
    }
    return runs;
}

static void start_run(struct sim *sim, struct entry *cron_job)
{
    struct memory *memory = cron_job->memory;
    /* A run is named after its minute, unless an earlier run has that name. */
    memory->names_drawn = MAX(memory->names_drawn + 1, (uint64_t)(memory->due_ms / MINUTE_MS));
    SCOPED_TEXT char *name =
        xasprintf("%s-%llu", cron_job->name, (unsigned long long)memory->names_drawn);
    struct entry *run = operator_create(
        sim, cron_job, KIND_JOB,
        manifest_from(KIND_JOB, name, cron_job, tree_at(entry_tree(cron_job), "spec.jobTemplate")));
    if (run)
        webhook_review_new(sim, run);
}

/* Returns false if the run has to wait for an earlier one. */
static bool start_due_run(struct sim *sim, struct entry *cron_job)
{
    const struct tree *spec = tree_get(entry_tree(cron_job), "spec");
    const char *policy = text_or(tree_text_at(spec, "concurrencyPolicy"), "Allow");
    if ((sim->now_ms - cron_job->memory->due_ms) / SECOND_MS >
        number_at(spec, "startingDeadlineSeconds", INT64_MAX))
        return true;
    SCOPED(entries_clear) entries_t runs = {0};
    if (!text_equal(policy, "Allow"))
        runs = active_runs(sim, cron_job);
    if (runs.count && text_equal(policy, "Forbid"))
        return false;
    VEC_EACH (run, &runs)
        sim_delete(sim, *run);
    start_run(sim, cron_job);
    return true;
}

void cron_job_reconcile(struct sim *sim, struct entry *cron_job)
{
    struct memory *memory = cron_job->memory;
    const struct tree *spec = tree_get(entry_tree(cron_job), "spec");
    struct schedule schedule;
    timer_cancel(&sim->timers, &memory->alarm);
    memory->started_ms = memory->started_ms ? memory->started_ms : sim->now_ms;
    /* A snapshot's CronJob has no schedule. */
    if (flag_at(spec, "suspend") || sim->objects_made > SIM_OBJECTS_MAX ||
        !schedule_parse(text_or(tree_text_at(spec, "schedule"), ""), &schedule, &(struct error){0}))
        return;
    /* Of the runs that were missed, only the last is made up for. */
    int64_t next_ms = 0;
    while ((next_ms = schedule_next_ms(&schedule, memory->started_ms)) <= sim->now_ms)
        memory->due_ms = memory->started_ms = next_ms;
    /* A run that waits needs no timer, so a simulation can come to rest. */
    if (memory->due_ms && !start_due_run(sim, cron_job))
        return;
    memory->due_ms = 0;
    if (next_ms != NEVER)
        controller_is_due(sim, cron_job, next_ms);
}
