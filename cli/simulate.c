#include "cli/command.h"
#include "cli/report.h"

static enum exit_status simulate(const struct arguments *arguments)
{
    SCOPED(simulation_clear) struct simulation simulation;
    if (!simulation_load(&simulation, &arguments->paths))
        return EXIT_FAILED;
    simulation_run(&simulation, arguments->until_ms);
    simulation_conclude(&simulation);
    (arguments->json ? report_json : report_text)(&simulation);
    return EXIT_DONE;
}

const struct command simulate_command = {
    .name = "simulate",
    .synopsis = "[--until DURATION] [-o json] PATH...",
    .summary = "schedule manifests on an embedded cluster, in simulated time",
    .details =
        "Schedules manifests on an embedded cluster until nothing more can happen, and says\n"
        "what runs, what waits and why. A PATH is a file, a folder, or - for standard input:\n"
        "Kubernetes objects, a queues.yaml or a monoq.conf.\n\n"
        "  --until DURATION   stop after this much simulated time (default 24h)\n"
        "  -o json            print every pod, application, queue, node and action\n",
    .options = OPTION_OUTPUT | OPTION_UNTIL,
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = simulate,
};
