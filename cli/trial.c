#include "cli/trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/report.h"
#include "shim/report/job_view.h"

enum { PODS_ANSWERED_MAX = 200, FAULTS_ANSWERED_MAX = 10 };

#define FITS "fits"

struct verdict {
    atom_t cause;
    atoms_t nodes;
};

typedef VEC(struct verdict) verdicts_t;

static void add_verdict(atom_t node, const char *failure, void *context)
{
    verdicts_t *verdicts = context;
    VEC_EACH (verdict, verdicts) {
        if (text_equal(verdict->cause, text_or(failure, FITS))) {
            VEC_PUSH(&verdict->nodes, atom_hold(node));
            return;
        }
    }
    struct verdict verdict = {.cause = atom_new(text_or(failure, FITS))};
    atoms_add(&verdict.nodes, node);
    VEC_INSERT(verdicts, failure ? verdicts->count : 0, verdict);
}

static void verdicts_clear(verdicts_t *verdicts)
{
    VEC_EACH (verdict, verdicts) {
        atom_drop(verdict->cause);
        atoms_clear(&verdict->nodes);
    }
    VEC_CLEAR(verdicts);
}

static struct tree *pod_json(const struct pod_row *row, const verdicts_t *verdicts)
{
    struct tree *json = json_pod(row), *feasible = tree_add_list(json, "feasible_nodes"),
                *causes = tree_add_list(json, "infeasible");
    VEC_EACH (verdict, verdicts) {
        struct tree *nodes = feasible;
        if (!text_equal(verdict->cause, FITS)) {
            struct tree *cause = tree_add_map(causes, NULL);
            tree_add_text(cause, "cause", verdict->cause);
            nodes = tree_add_list(cause, "nodes");
        }
        VEC_EACH (node, &verdict->nodes)
            tree_add_text(nodes, NULL, *node);
    }
    return json;
}

static bool read_manifests(struct inputs *inputs, const atoms_t *paths, struct buffer *problems)
{
    inputs_read(inputs, paths);
    VEC_EACH (source, &inputs->sources) {
        inputs->faults.file = source->file;
        fault(&inputs->faults, source->document,
              "configuration cannot be submitted; pass it with -f");
    }
    inputs_check(inputs);
    if (!problems)
        return inputs_report(inputs);
    size_t shown = 0;
    VEC_EACH (each, &inputs->faults.kept) {
        static const char source[] = "standard input";
        if (!each->is_warning && shown++ < FAULTS_ANSWERED_MAX)
            buffer_printf(problems, "%sbody%s", shown > 1 ? "; " : "",
                          each->text + (text_starts(each->text, source) ? strlen(source) : 0));
    }
    return !inputs->faults.errors;
}

bool trial_submit(struct simulation *simulation, const atoms_t *paths, const char *namespace,
                  struct buffer *problems)
{
    sim_advance(simulation->sim, simulation->now_ms);
    simulation->first_submitted_pod = sim_history(simulation->sim)->pods.count;
    simulation->first_submitted_job = sim_history(simulation->sim)->jobs.count;
    SCOPED(inputs_clear)
    struct inputs inputs = {.sim = simulation->sim, .default_namespace = namespace};
    if (!read_manifests(&inputs, paths, problems))
        return false;
    sim_begin_trial(simulation->sim);
    sim_advance(simulation->sim, simulation->now_ms);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    /* A suspended job that is not queued whole may be resumed at once. */
    shim_report(simulation->shim);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    return true;
}

/* A pod set of a submitted job that waits without pods, and the pods that its admission made. */
struct planned_set {
    size_t job, index; /* The job's position in the history, and the set's in the job. */
    verdicts_t verdicts;
    VEC(const struct sim_pod *) pods;
};

struct trial {
    struct simulation *simulation;
    const struct sim_history *history;
    VEC(struct planned_set) sets; /* In the order of their jobs. */
    struct map first_sets;        /* The first of each job's sets, by the job's uid. */
    size_t total, most;
    trial_receiver *receive;
    void *context;
};

static bool find_job(const struct trial *trial, size_t position, struct job_view *view)
{
    const struct sim_job *job = &trial->history->jobs.items[position];
    return shim_find_job(trial->simulation->shim, job->kind, job->namespace, job->name, view);
}

/* `earlier` pods come before those of the sets. A job that cannot be read has no sets, and gets one
 * all the same, to carry its reason. */
static void plan_sets(struct trial *trial, size_t earlier)
{
    struct job_view view;
    for (size_t job = trial->simulation->first_submitted_job; job < trial->history->jobs.count;
         job++) {
        size_t count = find_job(trial, job, &view) ? MAX(view.pod_set_count, 1) : 0;
        for (size_t index = 0; index < count; index++) {
            struct planned_set set = {job, index};
            if (view.pod_set_count && earlier < trial->most) {
                shim_judge_pod_set(trial->simulation->shim, &view, index, add_verdict,
                                   &set.verdicts);
                earlier += MIN(job_view_pod_set(&view, index).count, 1);
            }
            VEC_PUSH(&trial->sets, set);
        }
    }
    VEC_EACH (set, &trial->sets) {
        if (!set->index)
            map_put(&trial->first_sets, trial->history->jobs.items[set->job].uid, set);
    }
}

static void judge(const struct trial *trial, const struct sim_pod *pod, verdicts_t *verdicts)
{
    SCOPED_TEXT char *key = object_key(pod->namespace, pod->name);
    shim_judge_nodes(trial->simulation->shim, key, add_verdict, verdicts);
}

static void hand_over(struct trial *trial, const struct pod_row *row, const verdicts_t *verdicts)
{
    if (trial->total++ < trial->most)
        trial->receive(pod_json(row, verdicts), trial->context);
}

static void hand_over_pod(struct trial *trial, const struct sim_pod *pod,
                          const verdicts_t *verdicts)
{
    struct pod_row row = simulation_pod(trial->simulation, pod);
    hand_over(trial, &row, verdicts);
}

/* Takes a pod of a submitted job that was made while the scheduler ran. */
static void take_later_pod(struct trial *trial, const struct sim_pod *pod)
{
    struct planned_set *sets =
        map_get(&trial->first_sets, trial->history->jobs.items[pod->job].uid);
    const char *name = shim_find_pod_set(trial->simulation->shim, pod->namespace, pod->name);
    struct job_view view;
    for (size_t i = 0; sets && find_job(trial, sets->job, &view) && i < view.pod_set_count; i++) {
        if (text_equal(job_view_pod_set(&view, i).name, name)) {
            VEC_PUSH(&sets[i].pods, pod);
            return;
        }
    }
    SCOPED(verdicts_clear) verdicts_t verdicts = {0};
    if (trial->total < trial->most)
        judge(trial, pod, &verdicts);
    hand_over_pod(trial, pod, &verdicts);
}

/* The pods that the set lacks are made up, with the reason for which their job waits. */
static void hand_over_set(struct trial *trial, const struct planned_set *set)
{
    VEC_EACH (pod, &set->pods)
        hand_over_pod(trial, *pod, &set->verdicts);
    const struct sim_job *job = &trial->history->jobs.items[set->job];
    struct job_view view;
    if (!find_job(trial, set->job, &view))
        return;
    struct pod_set_view wanted = set->index < view.pod_set_count
                                     ? job_view_pod_set(&view, set->index)
                                     : (struct pod_set_view){"main", 1};
    int64_t index = set->pods.count;
    for (; index < wanted.count && trial->total < trial->most; index++) {
        SCOPED_TEXT char *name = xasprintf("%s-%s-%lld", job->name, wanted.name, (long long)index);
        struct sim_pod pod = {job->namespace, .workload = job->workload,
                              .name = name,   .created_ms = -1,
                              .ready_ms = -1, .ended_ms = -1};
        hand_over(trial,
                  &(struct pod_row){
                      &pod, view.is_rejected ? "Rejected" : "Pending", view.application, view.queue,
                      view.reason,
                      text_or(view.message, "its job is admitted, and makes it in a later stage")},
                  &set->verdicts);
    }
    trial->total += (size_t)MAX(wanted.count - index, 0);
}

struct trial_totals trial_run(struct simulation *simulation, size_t most, trial_receiver *receive,
                              void *context)
{
    const struct sim_history *history = sim_history(simulation->sim);
    struct trial trial = {simulation, history, .most = most, receive, context};
    size_t first = simulation->first_submitted_pod, end = history->pods.count,
           judged = MIN(end - first, most);
    verdicts_t *verdicts = xcalloc(judged + 1, sizeof *verdicts);
    for (size_t i = 0; i < judged; i++)
        judge(&trial, history->pods.items[first + i], &verdicts[i]);
    plan_sets(&trial, judged);
    size_t evictions = shim_evictions_decided(simulation->shim);
    simulation_run(simulation, 0);
    evictions = shim_evictions_decided(simulation->shim) - evictions;
    simulation_conclude(simulation);
    for (size_t i = first; i < history->pods.count; i++) {
        const struct sim_pod *pod = history->pods.items[i];
        if (i < end)
            hand_over_pod(&trial, pod, &verdicts[MIN(i - first, judged)]);
        else if (pod->job >= (int64_t)simulation->first_submitted_job)
            take_later_pod(&trial, pod);
    }
    VEC_EACH (set, &trial.sets) {
        hand_over_set(&trial, set);
        verdicts_clear(&set->verdicts);
        VEC_CLEAR(&set->pods);
    }
    for (size_t i = 0; i < judged; i++)
        verdicts_clear(&verdicts[i]);
    free(verdicts);
    VEC_CLEAR(&trial.sets);
    map_clear(&trial.first_sets);
    return (struct trial_totals){trial.total, evictions};
}

void trial_add_totals(struct tree *json, struct trial_totals totals)
{
    tree_add_int(json, "total", (int64_t)totals.pods);
    tree_add_int(json, "evictions", (int64_t)totals.evictions);
}

static void add_pod(struct tree *pod, void *pods)
{
    tree_add_copy(pods, NULL, pod);
    tree_free(pod);
}

void trial_answer(struct call *call, void *simulation)
{
    /* The readers take files, so the body becomes the standard input of this forked process. */
    int fd = memfd_create("body", 0);
    bool ok = fd >= 0 &&
              pwrite(fd, call->body.data, call->body.size, 0) == (ssize_t)call->body.size &&
              dup2(fd, STDIN_FILENO) >= 0;
    if (fd > STDIN_FILENO)
        close(fd);
    if (!ok) {
        call_fail(call, 503, "there is no memory for the body");
        return;
    }
    SCOPED(atoms_clear) atoms_t paths = {0};
    SCOPED_BUFFER struct buffer problems = {0};
    atoms_add(&paths, "-");
    if (!trial_submit(simulation, &paths, call_parameter(call, "namespace"), &problems)) {
        call_fail(call, 400, "%s", buffer_text(&problems));
        return;
    }
    struct tree *json = tree_add_map(NULL, NULL);
    struct tree *pods = tree_add_list(json, "pods");
    trial_add_totals(json, trial_run(simulation, PODS_ANSWERED_MAX, add_pod, pods));
    call_answer_json(call, json);
}
