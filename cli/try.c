#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/report.h"
#include "cli/table.h"

enum { PODS_SHOWN_MAX = 20, NODES_SHOWN_MAX = 8 };

#define FITS "fits"

struct verdict {
    atom_t cause;
    atoms_t nodes;
};

typedef VEC(struct verdict) verdicts_t;

static void add_verdict(atom_t node, const char *misfit, void *context)
{
    verdicts_t *verdicts = context;
    VEC_EACH (verdict, verdicts) {
        if (text_equal(verdict->cause, text_or(misfit, FITS))) {
            VEC_PUSH(&verdict->nodes, atom_hold(node));
            return;
        }
    }
    struct verdict verdict = {.cause = atom_new(text_or(misfit, FITS))};
    atoms_add(&verdict.nodes, node);
    VEC_INSERT(verdicts, misfit ? verdicts->count : 0, verdict);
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

static void print_pod(const struct pod_row *row, const verdicts_t *verdicts)
{
    const struct sim_pod *pod = row->pod;
    if (pod->node)
        print_paragraph(0, "%s/%s would run on %s", pod->namespace, pod->name, pod->node);
    else
        print_paragraph(0, "%s/%s would %s: %s", pod->namespace, pod->name,
                        text_equal(row->state, "Rejected") ? "be rejected" : "wait",
                        text_or(row->reason, "it is not monoq's"));
    if (row->message)
        print_paragraph(4, "%s", row->message);
    if (row->queue)
        print_paragraph(2, "queue %s, application %s", row->queue, row->application);
    VEC_EACH (verdict, verdicts) {
        SCOPED_BUFFER struct buffer names = {0};
        for (size_t i = 0; i < MIN(verdict->nodes.count, NODES_SHOWN_MAX); i++)
            buffer_printf(&names, "%s%s", i ? ", " : "", verdict->nodes.items[i]);
        if (verdict->nodes.count > NODES_SHOWN_MAX)
            buffer_printf(&names, " and %zu more", verdict->nodes.count - NODES_SHOWN_MAX);
        print_paragraph(2, "%s: %s", verdict->cause, names.data);
    }
}

static void report(const struct simulation *simulation, size_t first, const verdicts_t *verdicts,
                   size_t count, bool json)
{
    struct json_rows rows = {0};
    if (json)
        json_rows_begin(&rows, "pods");
    for (size_t i = 0; i < count && (json || i < PODS_SHOWN_MAX); i++) {
        struct pod_row row =
            simulation_pod(simulation, sim_history(simulation->sim)->pods.items[first + i]);
        if (json) {
            json_rows_add(&rows, pod_json(&row, &verdicts[i]));
        } else {
            fputs(i ? "\n" : "", stdout);
            print_pod(&row, &verdicts[i]);
        }
    }
    if (json)
        json_rows_end(NULL);
    else if (count > PODS_SHOWN_MAX)
        printf("\n... and %zu more pods; -o json has them all\n", count - PODS_SHOWN_MAX);
    else if (!count)
        puts("It would create no pods.");
}

static void verdicts_clear(verdicts_t *verdicts)
{
    VEC_EACH (verdict, verdicts) {
        atom_drop(verdict->cause);
        atoms_clear(&verdict->nodes);
    }
    VEC_CLEAR(verdicts);
}

static bool submit(struct simulation *simulation, const struct arguments *arguments)
{
    SCOPED(inputs_clear)
    struct inputs inputs = {.sim = simulation->sim, .default_namespace = arguments->namespace};
    inputs_read(&inputs, &arguments->paths);
    VEC_EACH (source, &inputs.sources) {
        inputs.faults.file = source->file;
        fault(&inputs.faults, source->document,
              "configuration cannot be submitted; pass it with -f");
    }
    inputs_check(&inputs);
    if (!inputs_report(&inputs))
        return false;
    sim_skip_ordering(simulation->sim);
    sim_advance(simulation->sim, simulation->now_ms);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    /* A Job that is created suspended has no pods until it is resumed. */
    shim_report_only(simulation->shim);
    sim_deliver(simulation->sim);
    shim_catch_up(simulation->shim, simulation->now_ms);
    return true;
}

static enum exit_status try(const struct arguments *arguments)
{
    if (!arguments->files.count)
        return usage_error(&try_command, "try needs the cluster to try it on, as -f PATH");
    SCOPED(simulation_clear) struct simulation simulation;
    if (!simulation_load(&simulation, &arguments->files))
        return EXIT_FAILED;
    simulation_run(&simulation, arguments->until_ms);
    const struct sim_history *history = sim_history(simulation.sim);
    size_t first = history->pods.count;
    sim_advance(simulation.sim, simulation.now_ms);
    if (!submit(&simulation, arguments))
        return EXIT_FAILED;

    size_t count = history->pods.count - first;
    verdicts_t *verdicts = xcalloc(count, sizeof *verdicts);
    for (size_t i = 0; i < count && (arguments->json || i < PODS_SHOWN_MAX); i++) {
        SCOPED_TEXT char *key = object_key(history->pods.items[first + i]->namespace,
                                           history->pods.items[first + i]->name);
        shim_judge_nodes(simulation.shim, key, add_verdict, &verdicts[i]);
    }
    simulation_run(&simulation, 0);
    simulation_conclude(&simulation);
    report(&simulation, first, verdicts, count, arguments->json);
    for (size_t i = 0; i < count; i++)
        verdicts_clear(&verdicts[i]);
    free(verdicts);
    return EXIT_DONE;
}

const struct command try_command = {
    .name = "try",
    .synopsis = "FILE -f PATH... [-n NAMESPACE] [--until DURATION] [-o json]",
    .summary = "say what would happen if a manifest were submitted",
    .details =
        "Simulates the PATHs to their end, then submits FILE. For each pod that it would create,\n"
        "says its queue, where it would land or why not, and what each node has against it.\n\n"
        "  -f PATH            the cluster and its configuration; may be repeated\n"
        "  -n NAMESPACE       for objects in FILE that name none\n"
        "  --until DURATION   submit after this much simulated time, at the latest\n"
        "  -o json            print every pod and node\n",
    .options = OPTION_OUTPUT | OPTION_UNTIL | OPTION_FILE | OPTION_NAMESPACE,
    .least_paths = 1,
    .most_paths = 1,
    .run = try,
};
