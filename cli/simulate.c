#include <stdio.h>

#include "base/os/log.h"
#include "cli/command.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/trial.h"
#include "web/server.h"

static void on_signal(int signal UNUSED, void *stopping)
{
    *(bool *)stopping = true;
}

static bool serve(struct simulation *simulation, const char *address)
{
    struct loop *loop = loop_new();
    struct site site = simulation_site(simulation);
    site.try = trial_answer;
    SCOPED(router_clear) struct router router = {0};
    site_add_routes(&site, &router);
    struct error err;
    struct server *server = server_new(
        loop, &(struct server_options){.address = address, .router = &router, .site = &site}, &err);
    if (server) {
        bool stopping = false;
        struct signals signals = {on_signal, &stopping};
        signals_catch(&signals, loop);
        log_say(LOG_INFO, "serving the end of the simulation on %s; stop with Ctrl-C",
                server_url(server));
        while (!stopping)
            loop_turn(loop, NEVER);
        signals_close(&signals);
        server_free(server);
    } else {
        log_say(LOG_ERROR, "%s", err.text);
    }
    loop_free(loop);
    return server != NULL;
}

static enum exit_status simulate(const struct arguments *arguments)
{
    alloc_use_huge_pages();
    SCOPED(simulation_clear) struct simulation simulation;
    if (!simulation_load(&simulation, &arguments->paths))
        return EXIT_FAILED;
    simulation.keeps_timeline = arguments->serve != NULL;
    simulation.profiles = arguments->profile;
    simulation_run(&simulation, arguments->until_ms);
    simulation_conclude(&simulation);
    (arguments->json ? report_json : report_text)(&simulation);
    fflush(stdout);
    return !arguments->serve || serve(&simulation, arguments->serve) ? EXIT_DONE : EXIT_FAILED;
}

const struct command simulate_command = {
    .name = "simulate",
    .synopsis = "[--until DURATION] [--serve ADDR] [--profile] [-o json] PATH...",
    .summary = "schedule manifests on an embedded cluster, in simulated time",
    .details =
        "Schedules manifests on an embedded cluster until nothing more can happen, and says\n"
        "what runs, what waits and why. A PATH is a file, a folder, or - for standard input:\n"
        "Kubernetes objects, a queues.yaml or a monoq.conf.\n\n"
        "  --until DURATION   stop after this much simulated time (default 24h)\n"
        "  --serve ADDR       then serve the web page and the REST API, as on 127.0.0.1:9080\n"
        "  --profile          also say how much CPU time the longest pass took\n"
        "  -o json            print every pod, application, queue, node and action\n",
    .options = OPTION_OUTPUT | OPTION_UNTIL | OPTION_SERVE | OPTION_PROFILE,
    .least_paths = 1,
    .most_paths = SIZE_MAX,
    .run = simulate,
};
