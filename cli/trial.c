#include "cli/trial.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/report.h"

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
    simulation->first_submitted = sim_history(simulation->sim)->pods.count;
    sim_advance(simulation->sim, simulation->now_ms);
    SCOPED(inputs_clear)
    struct inputs inputs = {.sim = simulation->sim, .default_namespace = namespace};
    if (!read_manifests(&inputs, paths, problems))
        return false;
    sim_begin_trial(simulation->sim);
    sim_advance(simulation->sim, simulation->now_ms);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    /* A Job that is created suspended has no pods until it is resumed. */
    shim_report(simulation->shim);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    return true;
}

size_t trial_run(struct simulation *simulation, size_t most, trial_receiver *receive, void *context)
{
    const struct sim_history *history = sim_history(simulation->sim);
    size_t first = simulation->first_submitted, total = history->pods.count - first,
           count = MIN(total, most);
    verdicts_t *verdicts = xcalloc(count, sizeof *verdicts);
    for (size_t i = 0; i < count; i++) {
        const struct sim_pod *pod = history->pods.items[first + i];
        SCOPED_TEXT char *key = object_key(pod->namespace, pod->name);
        shim_judge_nodes(simulation->shim, key, add_verdict, &verdicts[i]);
    }
    simulation_run(simulation, 0);
    simulation_conclude(simulation);
    for (size_t i = 0; i < count; i++) {
        struct pod_row row = simulation_pod(simulation, history->pods.items[first + i]);
        receive(pod_json(&row, &verdicts[i]), context);
        verdicts_clear(&verdicts[i]);
    }
    free(verdicts);
    return total;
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
    size_t total = trial_run(simulation, PODS_ANSWERED_MAX, add_pod, tree_add_list(json, "pods"));
    tree_add_int(json, "total", (int64_t)total);
    call_answer_json(call, json);
}
