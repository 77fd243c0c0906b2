/* Simulates the manifests on standard input, and prints for each step how many nodes and pods the
 * core looked at to decide, and how many to find reasons. floods.py judges the numbers.
 * Usage: budget SECONDS */
#include <stdio.h>

#include "base/os/log.h"
#include "base/times.h"
#include "cli/simulation.h"
#include "core/explain.h"

static int64_t spent_deciding, spent_on_reasons;

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(core_schedule) __real_core_schedule, __wrap_core_schedule;
__typeof__(core_report_reasons) __real_core_report_reasons, __wrap_core_report_reasons;
__typeof__(shim_step) __real_shim_step, __wrap_shim_step;

enum progress __wrap_core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                                   action_receiver *act, void *context)
{
    int64_t before = *budget;
    enum progress progress = __real_core_schedule(core, now_ms, budget, act, context);
    spent_deciding += before - *budget;
    return progress;
}

bool __wrap_core_report_reasons(struct core *core, int64_t *budget, reason_receiver *receive,
                                void *context)
{
    int64_t before = *budget;
    bool is_done = __real_core_report_reasons(core, budget, receive, context);
    spent_on_reasons += before - *budget;
    return is_done;
}

int64_t __wrap_shim_step(struct shim *shim, int64_t now_ms)
{
    spent_deciding = spent_on_reasons = 0;
    int64_t next_ms = __real_shim_step(shim, now_ms);
    printf("%lld %lld\n", (long long)spent_deciding, (long long)spent_on_reasons);
    return next_ms;
}
// NOLINTEND(bugprone-reserved-identifier)

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    log_set_least(LOG_ERROR);
    SCOPED(atoms_clear) atoms_t paths = {0};
    atoms_add(&paths, "-");
    SCOPED(simulation_clear) struct simulation simulation;
    if (!simulation_load(&simulation, &paths))
        return 2;
    simulation_run(&simulation, strtoll(argv[1], NULL, 10) * SECOND_MS);
    return 0;
}
