#include "cli/simulation.h"

#include <stdio.h>
#include <unistd.h>

#include "base/bitmap.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"
#include "shim/report/job_view.h"
#include "shim/report/time_view.h"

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

static struct application_outcome *find_application(const struct simulation *simulation,
                                                    const char *namespace, const char *name)
{
    SCOPED_TEXT char *key = object_key(namespace, name);
    return map_get(&simulation->applications_by_key, key);
}

static struct application_outcome *add_application(struct simulation *simulation,
                                                   const char *namespace, const char *name)
{
    struct application_outcome *outcome = xmalloc(sizeof *outcome);
    *outcome = (struct application_outcome){atom_new(namespace), atom_new(name),
                                            .key = object_key(namespace, name), .started_ms = -1,
                                            .expected_start_ms = -1};
    map_put(&simulation->applications_by_key, outcome->key, outcome);
    VEC_PUSH(&simulation->applications, outcome);
    return outcome;
}

static void note_application(const struct application_view *view, void *simulation)
{
    struct application_outcome *outcome = find_application(simulation, view->namespace, view->name);
    if (!outcome)
        outcome = add_application(simulation, view->namespace, view->name);
    atom_assign(&outcome->queue, view->queue);
    outcome->failure = NULL;
    SCOPED_TEXT char *failure = application_view_failure(view, &outcome->failure);
    atom_assign(&outcome->message, text_or(failure, view->message));
    atom_assign(&outcome->waiting_message, view->waiting_message);
    outcome->phase = view->phase;
    outcome->reason = view->reason;
    /* An application that is ending may have let go of its job and its gang already. */
    if (view->job_uid)
        atom_assign(&outcome->job_uid, view->job_uid);
    if (view->gang_pods) {
        outcome->gang_pods = view->gang_pods;
        resources_copy(&outcome->requests, view->requests);
    }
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

static void note_wait(const char *queue, int64_t waited_ms, bool has_started, void *simulation)
{
    waits_add(&((struct simulation *)simulation)->waits, queue, waited_ms, has_started);
}

void simulation_init(struct simulation *simulation)
{
    *simulation = (struct simulation){
        .sim = sim_new(),
        .observer = {simulation, note_gone_pod, note_ended_application, note_wait},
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
    simulated_webhook_init(&simulation->webhook, SIM_NAMESPACE, &simulation->inputs.sources);
    sim_set_webhook(simulation->sim,
                    &(struct sim_webhook){&simulation->webhook, simulated_webhook_observe,
                                          simulated_webhook_mutate});
    return inputs_report(&simulation->inputs);
}

static void visit_scheduler(struct simulation *simulation)
{
    /* A caller who may not see everything gets the plain messages, since a detailed one may name
     * any pod. */
    if (simulation->visibility && !simulation->visibility->sees_all)
        shim_each_pod(simulation->shim, simulation->visibility, note_pod, simulation);
    else
        shim_visit(simulation->shim,
                   &(struct shim_visitor){simulation, note_pod, note_application});
}

static void start_scheduler(struct simulation *simulation)
{
    if (simulation->shim) {
        visit_scheduler(simulation);
        /* After a restart, an application that the new scheduler does not find has ended. */
        VEC_EACH (outcome, &simulation->applications) {
            if ((*outcome)->queue && !text_equal((*outcome)->phase, "Failed"))
                (*outcome)->phase = "Completed";
            (*outcome)->reason = NULL;
        }
        simulation->core_cpu_ns += shim_core_cpu_ns(simulation->shim);
        shim_store_usage(simulation->shim, simulation->now_ms);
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
        waits_pass_time(&simulation->waits, simulation->shim, simulation->now_ms);
        if (simulation->keeps_timeline)
            timeline_sample(&simulation->timeline, shim_core(simulation->shim), simulation->now_ms);
        int64_t cluster_ms = sim_next_ms(simulation->sim);
        next_ms = MIN(next_ms, cluster_ms);
    }
    simulation->cut_short = next_ms != NEVER;
    if (simulation->cut_short)
        simulation->now_ms = end_ms;
    waits_pass_time(&simulation->waits, simulation->shim, simulation->now_ms);
    simulation->waits.limit_ms = end_ms;
    if (progress.shown)
        fputs("\r\033[K", stderr);
}

static int compare_applications(const void *a, const void *b)
{
    return strcmp((*(struct application_outcome *const *)a)->key,
                  (*(struct application_outcome *const *)b)->key);
}

/* Adds to `seen` the jobs that have had pods. */
static void gather_from_pods(struct simulation *simulation, struct bitmap *seen)
{
    VEC_EACH (each, &sim_history(simulation->sim)->pods) {
        const struct sim_pod *pod = *each;
        const struct pod_outcome *outcome = map_get(&simulation->pods, pod->uid);
        struct application_outcome *application =
            outcome && outcome->application
                ? find_application(simulation, pod->namespace, outcome->application)
                : NULL;
        if (pod->job >= 0)
            bitmap_add(seen, (size_t)pod->job);
        if (!application)
            continue;
        if (!application->workload.name)
            application->workload = pod->workload;
        if (pod->node && (application->started_ms < 0 || pod->bound_ms < application->started_ms))
            application->started_ms = pod->bound_ms;
        application->has_waiting_pod |= pod->state == SIM_PENDING;
    }
}

/* Lists a job that no application stands for. It is not queued whole and has made no pods, or it
 * waits in an application beside other work. */
static void list_job(struct simulation *simulation, const struct sim_job *job, bool had_pods)
{
    struct job_view view = {0};
    if (job->is_child || job->is_over || find_application(simulation, job->namespace, job->name))
        return;
    bool is_queued = shim_find_job(simulation->shim, job->kind, job->namespace, job->name, &view);
    if (had_pods && !view.is_podless)
        return;
    struct application_outcome *outcome = add_application(simulation, job->namespace, job->name);
    outcome->workload = job->workload;
    outcome->phase = view.is_rejected ? "Rejected" : "Accepted";
    atom_assign(&outcome->message,
                is_queued ? view.message : "it has made no pods, and is not queued whole");
    if (!is_queued)
        return;
    atom_assign(&outcome->job_uid, job->uid);
    atom_assign(&outcome->queue, view.queue);
    atom_assign(&outcome->waiting_message, view.message);
    outcome->reason = view.reason;
    outcome->gang_pods = view.pods;
    job_view_add_request(&view, &outcome->requests);
}

static void gather_from_jobs(struct simulation *simulation, const struct bitmap *with_pods)
{
    SCOPED(map_clear) struct map by_job = {0};
    VEC_EACH (outcome, &simulation->applications) {
        if ((*outcome)->job_uid)
            map_put(&by_job, (*outcome)->job_uid, *outcome);
    }
    const struct sim_history *history = sim_history(simulation->sim);
    for (size_t i = 0; i < history->jobs.count; i++) {
        const struct sim_job *job = &history->jobs.items[i];
        struct application_outcome *outcome = map_get(&by_job, job->uid);
        /* An application that others have joined may run while this job waits. */
        if (outcome && (outcome->name == job->name || outcome->reason || !outcome->workload.name))
            outcome->workload = job->workload;
        else
            list_job(simulation, job, bitmap_has(with_pods, i));
    }
}

struct foreseeing {
    struct simulation *simulation;
    struct time_views *times;
};

static void note_start(struct application_outcome *outcome, struct time_view view)
{
    if (outcome && view.start_ms)
        outcome->expected_start_ms = view.start_ms - SIM_EPOCH_MS;
}

static void foresee_application(const struct application_view *view, void *context)
{
    const struct foreseeing *foreseeing = context;
    note_start(find_application(foreseeing->simulation, view->namespace, view->name),
               time_view_of_application(foreseeing->times, view->application));
}

/* A job that waits in an application beside other work is listed by itself. */
static void foresee_job(const struct job_view *view, void *context)
{
    const struct foreseeing *foreseeing = context;
    if (!text_equal(view->name, view->application))
        note_start(find_application(foreseeing->simulation, view->namespace, view->name),
                   time_view_of_job(foreseeing->times, view->job));
}

static void gather_expected_starts(struct simulation *simulation)
{
    static const struct visibility all = {true};
    SCOPED(time_views_drop)
    struct time_views *times = time_views_new(simulation->shim, &all, simulation->now_ms);
    struct foreseeing foreseeing = {simulation, times};
    shim_each_job(simulation->shim, &all, foresee_job, &foreseeing);
    shim_each_application(simulation->shim, &all, foresee_application, &foreseeing);
}

void simulation_conclude(struct simulation *simulation)
{
    visit_scheduler(simulation);
    VEC_EACH (outcome, &simulation->applications) {
        (*outcome)->workload = (struct sim_workload){0};
        (*outcome)->has_waiting_pod = false;
        (*outcome)->expected_start_ms = -1;
    }
    SCOPED(bitmap_clear) struct bitmap with_pods = {0};
    gather_from_pods(simulation, &with_pods);
    gather_from_jobs(simulation, &with_pods);
    gather_expected_starts(simulation);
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
    /* A pod may stand in line with a gate that monoq will lift. */
    if (pod->gated && !(outcome && outcome->reason)) {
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
    simulated_webhook_clear(&simulation->webhook);
    sim_free(simulation->sim);
    journal_free(simulation->journal);
    timeline_clear(&simulation->timeline);
    waits_clear(&simulation->waits);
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
        atom_drop(outcome->waiting_message);
        atom_drop(outcome->job_uid);
        resources_clear(&outcome->requests);
        free(outcome->key);
        free(outcome);
    }
    map_clear(&simulation->pods);
    map_clear(&simulation->applications_by_key);
    VEC_CLEAR(&simulation->applications);
}
