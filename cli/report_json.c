#include <stdio.h>

#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "cli/report.h"
#include "web/site.h"

void json_rows_begin(struct json_rows *rows, const char *section)
{
    printf("%s\n  \"%s\": [", rows->any_section ? "\n  ]," : "{", section);
    *rows = (struct json_rows){.any_section = true};
}

static void put_and_free(struct tree *tree)
{
    SCOPED_BUFFER struct buffer text = {0};
    json_write(tree, &text);
    fputs(text.data, stdout);
    tree_free(tree);
}

void json_rows_add(struct json_rows *rows, struct tree *row)
{
    fputs(rows->any_row ? ",\n    " : "\n    ", stdout);
    rows->any_row = true;
    put_and_free(row);
}

void json_rows_end(struct tree *rest)
{
    fputs("\n  ]", stdout);
    for (struct tree *entry; (entry = tree_first(rest));) {
        printf(",\n  \"%s\": ", entry->key);
        put_and_free(tree_detach(entry));
    }
    tree_free(rest);
    fputs("\n}\n", stdout);
}

static void add_seconds(struct tree *row, const char *key, double seconds)
{
    if (seconds == (double)(int64_t)seconds) {
        tree_add_int(row, key, (int64_t)seconds);
        return;
    }
    SCOPED_TEXT char *text = xasprintf("%.15g", seconds);
    tree_add(row, key, TREE_NUMBER, text);
}

static void add_time(struct tree *json, const char *key, bool has_come, int64_t ms)
{
    if (has_come)
        add_seconds(json, key, (double)ms / 1000);
    else
        tree_add_text(json, key, NULL);
}

struct tree *json_pod(const struct pod_row *row)
{
    const struct sim_pod *pod = row->pod;
    SCOPED_TEXT char *message = row->place_in_line
                                    ? xasprintf("%s; number %zu in line in %s", row->message,
                                                row->place_in_line, row->queue)
                                    : NULL;
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_text(json, "namespace", pod->namespace);
    tree_add_text(json, "name", pod->name);
    tree_add_text(json, "workload", pod->workload.name);
    tree_add_text(json, "application", row->application);
    tree_add_text(json, "queue", row->queue);
    struct tree *flavors = tree_add_map(json, "flavors");
    VEC_EACH (entry, &row->flavors)
        tree_add_text(flavors, entry->key, entry->value);
    tree_add_text(json, "state", row->state);
    tree_add_text(json, "node", pod->node);
    tree_add_text(json, "reason", row->reason);
    tree_add_text(json, "message", text_or(message, row->message));
    add_time(json, "created_s", pod->created_ms != -1, row->start_ms + pod->created_ms);
    add_time(json, "bound_s", pod->node != NULL, row->start_ms + pod->bound_ms);
    add_time(json, "ready_s", pod->ready_ms != -1, row->start_ms + pod->ready_ms);
    add_time(json, "ended_s", pod->ended_ms != -1, row->start_ms + pod->ended_ms);
    return json;
}

static void add_applications(struct json_rows *rows, const struct simulation *simulation)
{
    json_rows_begin(rows, "applications");
    VEC_EACH (each, &simulation->applications) {
        const struct application_outcome *application = *each;
        struct tree *row = tree_add_map(NULL, NULL);
        tree_add_text(row, "namespace", application->namespace);
        tree_add_text(row, "name", application->name);
        tree_add_text(row, "queue", application->queue);
        tree_add_text(row, "phase", application->phase);
        tree_add_text(row, "message", application->message);
        tree_add_text(row, "workload", application->workload.name);
        tree_add_text(row, "kind", application->workload.kind);
        tree_add_text(row, "reason", application->reason);
        tree_add_int(row, "gang_pods", application->gang_pods);
        resources_write(&application->requests, tree_add_map(row, "requests"));
        add_time(row, "started_s", application->started_ms >= 0, application->started_ms);
        add_time(row, "expected_start_s", application->expected_start_ms >= 0,
                 application->expected_start_ms);
        json_rows_add(rows, row);
    }
}

static void add_queue(const struct queue_view *queue, void *rows)
{
    struct tree *row = tree_add_map(NULL, NULL);
    tree_add_text(row, "path", queue->spec->path);
    api_write_quota(queue, row);
    json_rows_add(rows, row);
}

static void add_nodes(struct json_rows *rows, const struct simulation *simulation)
{
    json_rows_begin(rows, "nodes");
    VEC_EACH (name, &sim_history(simulation->sim)->nodes) {
        struct node_view node;
        bool exists = core_find_node(shim_core(simulation->shim), *name, &node);
        struct tree *row = tree_add_map(NULL, NULL);
        tree_add_text(row, "name", *name);
        resources_write(exists ? node.usage : &(resources_t){0}, tree_add_map(row, "allocated"));
        json_rows_add(rows, row);
    }
}

/* Returns how many of the actions are evictions. */
static size_t add_actions(struct json_rows *rows, const struct sim_history *history)
{
    size_t evictions = 0;
    json_rows_begin(rows, "actions");
    VEC_EACH (action, &history->actions) {
        struct tree *row = tree_add_map(NULL, NULL);
        add_seconds(row, "at_s", (double)action->at_ms / 1000);
        tree_add_text(row, "verb", action->evicts ? "evict" : "bind");
        tree_add_text(row, "namespace", action->pod->namespace);
        tree_add_text(row, "pod", action->pod->name);
        tree_add_text(row, "node", action->pod->node);
        tree_add_text(row, "message", action->message);
        json_rows_add(rows, row);
        evictions += action->evicts;
    }
    return evictions;
}

static void add_events(struct json_rows *rows, const struct sim_history *history)
{
    json_rows_begin(rows, "events");
    VEC_EACH (event, &history->events) {
        struct tree *row = tree_add_map(NULL, NULL);
        add_seconds(row, "at_s", (double)event->at_ms / 1000);
        tree_add_text(row, "kind", event->kind);
        tree_add_text(row, "namespace", event->namespace);
        tree_add_text(row, "name", event->name);
        tree_add_text(row, "type", event->type);
        tree_add_text(row, "reason", event->reason);
        tree_add_text(row, "message", event->note);
        json_rows_add(rows, row);
    }
}

void report_json(const struct simulation *simulation)
{
    const struct sim_history *history = sim_history(simulation->sim);
    struct json_rows rows = {0};
    json_rows_begin(&rows, "pods");
    VEC_EACH (pod, &history->pods) {
        struct pod_row row = simulation_pod(simulation, *pod);
        json_rows_add(&rows, json_pod(&row));
    }
    add_applications(&rows, simulation);
    json_rows_begin(&rows, "queues");
    core_visit_queues(shim_core(simulation->shim), add_queue, &rows);
    add_nodes(&rows, simulation);
    size_t evictions = add_actions(&rows, history);
    add_events(&rows, history);

    struct tree *rest = tree_add_map(NULL, NULL), *stats = tree_add_map(rest, "stats");
    tree_add_int(stats, "bindings", (int64_t)(history->actions.count - evictions));
    tree_add_int(stats, "evictions", (int64_t)evictions);
    add_seconds(stats, "simulated_s", (double)(simulation->now_ms - SIM_EPOCH_MS) / 1000);
    add_seconds(stats, "core_cpu_s",
                (double)(simulation->core_cpu_ns + shim_core_cpu_ns(simulation->shim)) / 1e9);
    if (simulation->profiles)
        add_seconds(stats, "longest_pass_s", (double)simulation->longest_pass_ns / 1e9);
    waits_write(&simulation->waits, simulation->shim, stats);
    json_rows_end(rest);
}
