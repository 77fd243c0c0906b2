#include "cli/simulation.h"

#include <stdio.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"

enum { PROGRESS_AFTER_MS = 1000, PROGRESS_EVERY_MS = 200 };

static void note_pod(const struct pod_view *view, void *context)
{
    struct simulation *simulation = context;
    struct pod_outcome *outcome = map_get(&simulation->pods, view->uid);
    if (!outcome) {
        size_t size = strlen(view->uid) + 1;
        outcome = xcalloc(1, sizeof *outcome + size);
        map_put(&simulation->pods, memcpy(outcome->uid, view->uid, size), outcome);
    }
    atom_assign(&outcome->application, view->application);
    atom_assign(&outcome->queue, view->queue);
    atom_assign(&outcome->message, view->message);
    labels_copy(&outcome->flavors, view->flavors);
    outcome->reason = view->reason;
    outcome->rejected = view->rejected;
    outcome->place_in_line = view->place_in_line;
}

static void note_application(const struct application_view *view, void *context)
{
    struct simulation *simulation = context;
    SCOPED_TEXT char *key = object_key(view->namespace, view->name);
    struct application_outcome *outcome = map_get(&simulation->applications_by_key, key);
    if (!outcome) {
        outcome = xmalloc(sizeof *outcome);
        *outcome = (struct application_outcome){atom_new(view->namespace), atom_new(view->name),
                                                .key = xstrdup(key)};
        map_put(&simulation->applications_by_key, outcome->key, outcome);
        VEC_PUSH(&simulation->applications, outcome);
    }
    atom_assign(&outcome->queue, view->queue);
    atom_assign(&outcome->message, view->message);
    outcome->phase = view->phase;
}

static void note_gone_pod(const struct pod *pod, void *context)
{
    struct pod_view view = pod_view(pod);
    note_pod(&view, context);
}

static void note_ended_application(const struct application *application, void *context)
{
    struct application_view view = application_final_view(application);
    note_application(&view, context);
}

void simulation_init(struct simulation *simulation)
{
    *simulation =
        (struct simulation){.sim = sim_new(),
                            .observer = {simulation, note_gone_pod, note_ended_application},
                            .now_ms = SIM_EPOCH_MS,
                            .epoch_ms = SIM_EPOCH_MS,
                            .journal = journal_new()};
    simulation->inputs.sim = simulation->sim;
}

bool simulation_load(struct simulation *simulation, const atoms_t *paths)
{
    simulation_init(simulation);
    inputs_read(&simulation->inputs, paths);
    inputs_check(&simulation->inputs);
    return inputs_report(&simulation->inputs);
}

static void start_scheduler(struct simulation *simulation)
{
    if (simulation->shim) {
        simulation_conclude(simulation);
        /* After a restart, an application that the new scheduler does not find has ended. */
        VEC_EACH (outcome, &simulation->applications) {
            if ((*outcome)->queue && !text_equal((*outcome)->phase, "Failed"))
                (*outcome)->phase = "Completed";
        }
        simulation->core_cpu_ns += shim_core_cpu_ns(simulation->shim);
        shim_free(simulation->shim);
    }
    struct shim_options options = {.simulated = true,
                                   .namespace = "monoq",
                                   .instance = "monoq",
                                   .journal = simulation->journal,
                                   .observer = &simulation->observer};
    simulation->shim = shim_new(sim_cluster(simulation->sim), &options);
    shim_set_files(simulation->shim, &simulation->inputs.sources);
    struct cluster_listener listener = shim_listener(simulation->shim);
    sim_connect(simulation->sim, &listener);
}

struct status_line {
    int64_t next_ms;
    bool shown;
};

static void show_progress(const struct simulation *simulation, struct status_line *progress)
{
    if (progress->next_ms == NEVER || clock_now_ms() < progress->next_ms)
        return;
    const struct sim_history *history = sim_history(simulation->sim);
    fprintf(stderr, "\r\033[Ksimulated %s: %u pods, %u bindings and evictions",
            duration_format(simulation->now_ms - SIM_EPOCH_MS).text, history->pods.count,
            history->actions.count);
    *progress = (struct status_line){clock_now_ms() + PROGRESS_EVERY_MS, true};
}

/* Records the longest step, which is how long a real scheduler could not renew its Lease. */
static int64_t step(struct simulation *simulation)
{
    int64_t began_ns = simulation->profiles ? clock_cpu_ns() : 0;
    int64_t next_ms = shim_step(simulation->shim, simulation->now_ms);
    int64_t took_ns = simulation->profiles ? clock_cpu_ns() - began_ns : 0;
    simulation->longest_pass_ns = MAX(simulation->longest_pass_ns, took_ns);
    return next_ms;
}

void simulation_run(struct simulation *simulation, int64_t duration_ms)
{
    struct status_line progress = {
        .next_ms = isatty(STDERR_FILENO) ? clock_now_ms() + PROGRESS_AFTER_MS : NEVER};
    int64_t end_ms = simulation->now_ms + duration_ms, next_ms = simulation->now_ms;
    while (next_ms <= end_ms) {
        simulation->now_ms = next_ms;
        if (sim_advance(simulation->sim, simulation->now_ms) || !simulation->shim)
            start_scheduler(simulation);
        sim_deliver(simulation->sim);
        do {
            next_ms = step(simulation);
            show_progress(simulation, &progress);
        } while (sim_deliver(simulation->sim) || next_ms <= simulation->now_ms);
        if (simulation->keeps_timeline)
            timeline_sample(&simulation->timeline, shim_core(simulation->shim), simulation->now_ms);
        int64_t cluster_ms = sim_next_ms(simulation->sim);
        next_ms = MIN(next_ms, cluster_ms);
    }
    simulation->cut_short = next_ms != NEVER;
    if (simulation->cut_short)
        simulation->now_ms = end_ms;
    if (progress.shown)
        fputs("\r\033[K", stderr);
}

static int compare_applications(const void *a, const void *b)
{
    return strcmp((*(struct application_outcome *const *)a)->key,
                  (*(struct application_outcome *const *)b)->key);
}

void simulation_conclude(struct simulation *simulation)
{
    /* A caller who may not see everything gets the plain messages, since a detailed one may name
     * any pod. */
    if (simulation->visibility && !simulation->visibility->sees_all)
        shim_each_pod(simulation->shim, simulation->visibility, note_pod, simulation);
    else
        shim_visit(simulation->shim,
                   &(struct shim_visitor){simulation, note_pod, note_application});
    VEC_SORT(&simulation->applications, compare_applications);
}

struct site simulation_site(struct simulation *simulation)
{
    return (struct site){.shim = simulation->shim,
                         .journal = simulation->journal,
                         .timeline = &simulation->timeline,
                         .simulated = true,
                         .started_ms = SIM_EPOCH_MS,
                         .ended_ms = simulation->now_ms,
                         .context = simulation};
}

struct pod_row simulation_pod(const struct simulation *simulation, const struct sim_pod *pod)
{
    static const char *const states[] = {"Pending", "Running", "Succeeded",
                                         "Failed",  "Evicted", "Deleted"};
    const struct pod_outcome *outcome = map_get(&simulation->pods, pod->uid);
    struct pod_row row = {
        .pod = pod, .state = states[pod->state], .start_ms = SIM_EPOCH_MS - simulation->epoch_ms};
    if (outcome) {
        row.application = outcome->application;
        row.queue = outcome->queue;
        row.flavors = outcome->flavors;
    }
    if (pod->state != SIM_PENDING)
        return row;
    if (pod->gated) {
        row.reason = GATED_REASON;
        row.message = GATED_MESSAGE;
    } else if (outcome && outcome->application) {
        row.state = outcome->rejected ? "Rejected" : row.state;
        row.reason = outcome->reason;
        row.message = outcome->message;
        row.place_in_line = outcome->place_in_line;
    } else {
        row.message = "its schedulerName is not one of monoq's scheduler_names";
    }
    return row;
}

void simulation_clear(struct simulation *simulation)
{
    shim_free(simulation->shim);
    sim_free(simulation->sim);
    journal_free(simulation->journal);
    timeline_clear(&simulation->timeline);
    inputs_clear(&simulation->inputs);
    MAP_EACH (outcome, &simulation->pods, struct pod_outcome) {
        labels_clear(&outcome->flavors);
        atom_drop(outcome->application);
        atom_drop(outcome->queue);
        atom_drop(outcome->message);
        free(outcome);
    }
    VEC_EACH (each, &simulation->applications) {
        struct application_outcome *outcome = *each;
        atom_drop(outcome->namespace);
        atom_drop(outcome->name);
        atom_drop(outcome->queue);
        atom_drop(outcome->message);
        free(outcome->key);
        free(outcome);
    }
    map_clear(&simulation->pods);
    map_clear(&simulation->applications_by_key);
    VEC_CLEAR(&simulation->applications);
}
