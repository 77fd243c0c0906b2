#include <stdio.h>

#include "base/k8s/field.h"
#include "base/k8s/resources.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/backend.h"
#include "cli/report.h"
#include "cli/table.h"
#include "shim/kube/channel.h"

enum { PAGE_SIZE = 1000 };

static void amounts_cell(struct table *table, const struct tree *amounts)
{
    SCOPED_BUFFER struct buffer text = {0};
    TREE_EACH (entry, amounts) {
        if (text_equal(entry->key, "pods") && amounts->first->next)
            continue;
        buffer_printf(&text, "%s%s=%s", text.size ? "," : "", entry->key,
                      text_or(tree_text(entry), "0"));
    }
    table_cell(table, "%s", text_or(text.data, "<none>"));
}

static void cells(struct table *table, const struct tree *row, const char *const *keys)
{
    for (; *keys; keys++)
        table_cell(table, "%s", text_or(text_at(row, *keys), "<none>"));
}

static void duration_cell(struct table *table, const struct tree *row, const char *key,
                          const char *otherwise)
{
    int64_t seconds = 0;
    bool is_known =
        text_to_int(text_or(text_at(row, key), ""), &seconds) && seconds <= INT64_MAX / SECOND_MS;
    table_cell(table, "%s",
               is_known ? duration_format(MAX(seconds, 0) * SECOND_MS).text : otherwise);
}

static void time_cells(struct table *table, const struct tree *row)
{
    duration_cell(table, row, "expected_wait_s",
                  tree_get(row, "start_outlook") ? "<unknown>" : "<none>");
    duration_cell(table, row, tree_get(row, "time_left_s") ? "time_left_s" : "time_limit_s",
                  "<none>");
}

/* A ClusterQueue has all of its quota in flavors, so their sum stands in for a missing total. */
static void guarantee_cell(struct table *table, const struct tree *row)
{
    const struct tree *totals = tree_get(row, "guaranteed");
    SCOPED_TREE struct tree *shown = tree_add_copy(NULL, NULL, totals);
    TREE_EACH (flavor, shown ? tree_get(row, "flavors") : NULL) {
        TREE_EACH (entry, tree_get(flavor, "guaranteed")) {
            struct error err;
            amount_t sum = 0, amount = 0;
            quantity_parse(text_or(text_at(shown, entry->key), "0"), &sum, &err);
            if (!tree_get(totals, entry->key) &&
                quantity_parse(text_or(tree_text(entry), ""), &amount, &err))
                tree_set_text(shown, entry->key, resource_format(entry->key, sum + amount).text);
        }
    }
    amounts_cell(table, shown);
}

/* Limits on flavors cannot be summed, since another flavor may have none. */
static void max_cell(struct table *table, const struct tree *row)
{
    SCOPED_TREE struct tree *shown = tree_add_copy(NULL, NULL, tree_get(row, "max"));
    TREE_EACH (flavor, shown ? tree_get(row, "flavors") : NULL) {
        TREE_EACH (entry, tree_get(flavor, "max")) {
            SCOPED_TEXT char *name = xasprintf("%s@%s", entry->key, flavor->key);
            tree_set_copy(shown, name, entry);
        }
    }
    amounts_cell(table, shown);
}

static void queue_row(struct table *table, const struct tree *row)
{
    table_cell(table, "%s%s", text_at(row, "path"),
               text_equal(text_at(row, "draining"), "true") ? " (draining)" : "");
    cells(table, row, WORDS("running", "waiting"));
    amounts_cell(table, tree_get(row, "allocated"));
    guarantee_cell(table, row);
    max_cell(table, row);
    cells(table, row, WORDS("jobs_waiting"));
}

static void application_row(struct table *table, const struct tree *row)
{
    cells(table, row, WORDS("namespace", "name", "queue", "phase"));
    if (text_equal(text_at(row, "phase"), "Rejected") ||
        text_equal(text_at(row, "phase"), "Failed"))
        table_style(table, STYLE_BAD);
    cells(table, row, WORDS("running", "waiting"));
    amounts_cell(table, tree_get(row, "allocated"));
    cells(table, row, WORDS("reason"));
}

static void job_row(struct table *table, const struct tree *row)
{
    bool is_admitted = text_equal(text_at(row, "state"), "admitted");
    cells(table, row, WORDS("namespace"));
    table_cell(table, "%s/%s", text_at(row, "explain_as"), text_at(row, "name"));
    cells(table, row, WORDS("queue"));
    table_cell(table, "%s", text_or(text_at(row, "reason"), is_admitted ? "Admitted" : "Pending"));
    table_style(table, is_admitted ? STYLE_GOOD : STYLE_WAITING);
    cells(table, row, WORDS("place_in_line", "pods"));
    amounts_cell(table, tree_get(row, "request"));
}

static void pod_row(struct table *table, const struct tree *row)
{
    bool runs = text_equal(text_at(row, "state"), "running");
    bool stops = text_equal(text_at(row, "stopping"), "true");
    const char *status = text_or(text_at(row, "reason"), runs ? "Running" : "Pending");
    cells(table, row, WORDS("namespace", "name", "queue"));
    table_cell(table, "%s", stops ? "Stopping" : status);
    table_style(table, runs && !stops ? STYLE_GOOD : STYLE_WAITING);
    cells(table, row, WORDS("node"));
    amounts_cell(table, tree_get(row, "request"));
}

/* Room that is reserved while its pods stop would count twice, so it is shown apart. */
static void node_room_cell(struct table *table, const struct tree *row)
{
    SCOPED_BUFFER struct buffer text = {0}, reserved = {0};
    TREE_EACH (whole, tree_get(row, "allocatable")) {
        const char *used =
                       text_or(tree_text(tree_get(tree_get(row, "allocated"), whole->key)), "0"),
                   *held = tree_text(tree_get(tree_get(row, "reserved"), whole->key));
        amount_t all = 0, part = 0;
        struct error err;
        bool has_part =
            held && quantity_parse(used, &all, &err) && quantity_parse(held, &part, &err);
        struct quantity_text rest = resource_format(whole->key, all - part);
        buffer_printf(&text, "%s%s=%s/%s", text.size ? "," : "", whole->key,
                      has_part ? rest.text : used, text_or(tree_text(whole), ""));
        if (has_part)
            buffer_printf(&reserved, "%s%s=%s", reserved.size ? "," : " reserved:", whole->key,
                          held);
    }
    table_cell(table, "%s%s", text_or(text.data, "<none>"), buffer_text(&reserved));
}

static void node_row(struct table *table, const struct tree *row)
{
    bool cordoned = text_equal(text_at(row, "cordoned"), "true");
    cells(table, row, WORDS("name"));
    if (text_equal(text_at(row, "ready"), "false")) {
        table_cell(table, "NotReady%s", cordoned ? ",Cordoned" : "");
        table_style(table, STYLE_BAD);
    } else {
        table_cell(table, "%s", cordoned ? "Cordoned" : "Schedulable");
        table_style(table, cordoned ? STYLE_WAITING : STYLE_GOOD);
    }
    node_room_cell(table, row);
}

static const struct list_kind {
    const char *const *spellings; /* The first spelling is the one in the route. */
    const char *const *headings;
    void (*row)(struct table *table, const struct tree *row);
} lists[] = {
    {WORDS("queues", "queue"),
     WORDS("NAME", "RUNNING", "WAITING", "ALLOCATED", "GUARANTEED", "MAX", "WAITING-JOBS"),
     queue_row},
    {WORDS("applications", "application", "apps", "app"),
     WORDS("NAMESPACE", "NAME", "QUEUE", "PHASE", "RUNNING", "WAITING", "ALLOCATED", "REASON"),
     application_row},
    {WORDS("jobs", "job"),
     WORDS("NAMESPACE", "NAME", "QUEUE", "STATUS", "PLACE", "PODS", "REQUEST"), job_row},
    {WORDS("pods", "pod", "po"), WORDS("NAMESPACE", "NAME", "QUEUE", "STATUS", "NODE", "REQUEST"),
     pod_row},
    {WORDS("nodes", "node", "no"), WORDS("NAME", "STATUS", "ALLOCATED"), node_row},
};

/* Returns NULL for all. */
static const char *namespace_of(const struct backend *backend, const struct list_kind *list)
{
    bool is_namespaced = text_equal(list->headings[0], "NAMESPACE");
    return is_namespaced && !backend->arguments->all_namespaces ? backend_namespace(backend) : NULL;
}

/* Adds every page's items. */
static bool gather(struct backend *backend, const struct list_kind *list, struct tree *items)
{
    for (size_t offset = 0;; offset += PAGE_SIZE) {
        SCOPED_BUFFER struct buffer target = {0};
        buffer_printf(&target, "/api/v1/%s?limit=%d&offset=%zu&namespace=", list->spellings[0],
                      PAGE_SIZE, offset);
        path_add_escaped(&target, text_or(namespace_of(backend, list), ""));
        SCOPED_TREE struct tree *page = backend_request(backend, target.data, NULL);
        if (!offset && tree_text_at(page, "configuration_error"))
            log_say(LOG_WARNING, "%s", tree_text_at(page, "configuration_error"));
        TREE_EACH (item, tree_get(page, "items"))
            tree_add_copy(items, NULL, item);
        if (tree_count(tree_get(page, "items")) < PAGE_SIZE)
            return page != NULL;
    }
}

static bool has_times(const struct tree *items)
{
    TREE_EACH (item, items) {
        if (tree_get(item, "expected_wait_s") || tree_get(item, "time_left_s") ||
            tree_get(item, "time_limit_s"))
            return true;
    }
    return false;
}

static void print_table(const struct list_kind *list, const char *namespace,
                        const struct tree *items)
{
    if (!tree_first(items)) {
        log_say(LOG_INFO, "there are no %s%s%s", list->spellings[0],
                namespace ? " in namespace " : "", text_or(namespace, ""));
        return;
    }
    bool shows_times = has_times(items);
    SCOPED_VEC VEC(const char *) headings = {0};
    for (const char *const *each = list->headings; *each; each++)
        VEC_PUSH(&headings, *each);
    if (shows_times) {
        VEC_PUSH(&headings, "STARTS-IN");
        VEC_PUSH(&headings, "TIME-LEFT");
    }
    VEC_PUSH(&headings, NULL);
    struct table table;
    table_begin(&table, headings.items);
    TREE_EACH (item, items) {
        list->row(&table, item);
        if (shows_times)
            time_cells(&table, item);
    }
    table_end(&table);
}

static enum exit_status get(const struct arguments *arguments)
{
    const struct list_kind *list = lists;
    while (words_find(list->spellings, arguments->paths.items[0]) < 0) {
        if (++list == lists + ARRAY_COUNT(lists))
            return usage_error(&get_command, "get takes queues, apps, jobs, pods or nodes, not %s",
                               arguments->paths.items[0]);
    }
    SCOPED(backend_clear) struct backend backend;
    enum exit_status status = backend_open(&backend, &get_command, arguments);
    if (status != EXIT_DONE)
        return status;
    SCOPED_TREE struct tree *all = tree_add_map(NULL, NULL);
    struct tree *items = tree_add_list(all, "items");
    if (!gather(&backend, list, items))
        return EXIT_FAILED;
    tree_add_int(all, "total", (int64_t)tree_count(items));
    if (arguments->json)
        print_json(all);
    else
        print_table(list, namespace_of(&backend, list), items);
    return EXIT_DONE;
}

const struct command get_command = {
    .name = "get",
    .synopsis = "queues|apps|jobs|pods|nodes " BACKEND_SYNOPSIS
                "\n                 [-n NAMESPACE] [-A] [-o json]",
    .summary = "list queues, applications, jobs, pods or nodes",
    .details = "Lists what the scheduler knows. The jobs are those that are queued whole and\n"
               "have not ended, in the order of each queue's line. A queue's guarantee is summed\n"
               "over its flavors; `explain queue/PATH` gives each.\n\n" BACKEND_HELP
               "  -n NAMESPACE       only its applications, jobs or pods (default: the context's;\n"
               "                     with --server or -f, all)\n"
               "  -A                 those of all namespaces that you may see, even with -n\n"
               "  -o json            print what the REST API answers, all pages as one\n",
    .options = OPTIONS_OF_BACKEND | OPTION_NAMESPACE | OPTION_ALL_NAMESPACES,
    .operand = "queues, apps, jobs, pods or nodes",
    .least_paths = 1,
    .most_paths = 1,
    .run = get,
};
