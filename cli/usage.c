#include <math.h>
#include <stdio.h>

#include "base/k8s/field.h"
#include "base/k8s/totals.h"
#include "base/os/log.h"
#include "cli/backend.h"
#include "cli/table.h"
#include "shim/kube/channel.h"
#include "shim/usage/history.h"

enum { GIB = 1 << 30 };

static const struct section {
    const char *key, *word, *heading;
} sections[] = {
    {"queues", "queue", "QUEUE"},
    {"namespaces", "namespace", "NAMESPACE"},
    {"users", "user", "USER"},
};

static double number_at(const struct tree *map, const char *key)
{
    double number = strtod(text_at(map, key), NULL);
    return isfinite(number) ? number : 0;
}

static int64_t ms_at(const struct tree *map, const char *key)
{
    return llround(MIN(MAX(number_at(map, key), 0), 1e11) * SECOND_MS);
}

static double hours_of(const struct tree *row, const char *resource)
{
    return number_at(tree_get(row, "resource_hours"), resource) /
           (resource_is_bytes(resource) ? GIB : 1);
}

static const char *unit_of(const char *resource)
{
    return resource_is_bytes(resource) ? "GiB-hours" : "hours";
}

static const char *name_of(const struct tree *row)
{
    return text_equal(text_at(row, "name"), OTHERS) ? "<others>"
                                                    : text_or(text_at(row, "name"), "<none>");
}

static struct time_text time_at(const struct tree *report, const char *key)
{
    int64_t at_ms = ms_at(report, key) / SECOND_MS * SECOND_MS;
    return text_equal(text_at(report, "simulated"), "true") ? duration_format(at_ms)
                                                            : timestamp_format(at_ms);
}

static const struct tree *all_resources(const struct tree *report)
{
    return tree_at(report, "total.resource_hours");
}

/* A table has no room for each flavor, and pod-hours say little. */
static bool has_column(const struct tree *resource)
{
    return !resource_flavor(resource->key) && !text_equal(resource->key, "pods");
}

static void add_row(struct table *table, const struct tree *report, const char *name,
                    const struct tree *row)
{
    bool any_started = number_at(row, "started") > 0, any_waits = number_at(row, "waiting") > 0;
    table_cell(table, "%s", name);
    TREE_EACH (resource, all_resources(report)) {
        if (has_column(resource))
            table_cell(table, "%.2f", hours_of(row, resource->key));
    }
    table_cell(table, "%s", text_at(row, "started"));
    table_wait(table, any_started ? ms_at(row, "mean_wait_s") : -1, false);
    table_wait(table, any_started ? ms_at(row, "worst_wait_s") : -1, false);
    table_cell(table, "%s", text_at(row, "waiting"));
    table_wait(table, any_waits ? ms_at(row, "longest_waiting_s") : -1, false);
}

static void print_section(const struct tree *report, const struct section *section)
{
    SCOPED(atoms_clear) atoms_t headings = {0};
    atoms_add(&headings, section->heading);
    TREE_EACH (resource, all_resources(report)) {
        SCOPED_TEXT char *heading = xasprintf("%s %s", resource->key, unit_of(resource->key));
        if (has_column(resource))
            atoms_add(&headings, heading);
    }
    for (const char *const *each =
             WORDS("STARTED", "MEAN-WAIT", "WORST-WAIT", "WAITING", "LONGEST");
         *each; each++)
        atoms_add(&headings, *each);
    VEC_PUSH(&headings, NULL);
    struct table table;
    table_begin(&table, headings.items);
    const struct tree *rows = tree_get(report, section->key);
    TREE_EACH (row, rows)
        add_row(&table, report, name_of(row), row);
    if (section == sections && tree_count(rows) > 1)
        add_row(&table, report, "<all>", tree_get(report, "total"));
    putchar('\n');
    table_end(&table);
}

static void print_text(const struct tree *report)
{
    bool is_empty = !tree_first(tree_get(report, "queues"));
    printf("%s %s to %s%s\n", is_empty ? "Nothing ran or waited from" : "From",
           time_at(report, "from_s").text, time_at(report, "to_s").text,
           text_equal(text_at(report, "simulated"), "true") ? " of simulated time" : "");
    for (size_t i = 0; !is_empty && i < ARRAY_COUNT(sections); i++)
        print_section(report, &sections[i]);
}

static bool starts_formula(const char *text)
{
    /* Some spreadsheets take the full-width signs for these too. */
    for (const char *const *sign = WORDS("=", "+", "-", "@", "＝", "＋", "－", "＠"); *sign;
         sign++) {
        if (text_starts(text + strspn(text, " \""), *sign))
            return true;
    }
    return false;
}

/* An apostrophe keeps a name from being run as a formula. Where the list separator is a semicolon,
 * a spreadsheet may start a cell after one, whatever the quotes. */
static void put_csv_text(const char *before, const char *text)
{
    SCOPED_BUFFER struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    printf("%s\"", before);
    for (const char *at = buffer_text(&printable); *at; at++) {
        if ((at == printable.data || at[-1] == ';') && starts_formula(at))
            putchar('\'');
        if (*at == '"')
            putchar('"');
        putchar(*at);
    }
    putchar('"');
}

static void print_csv(const struct tree *report)
{
    const char *const *numbers =
        WORDS("started", "mean_wait_s", "worst_wait_s", "waiting", "longest_waiting_s");
    fputs("by,name,from,to", stdout);
    for (const char *const *key = numbers; *key; key++)
        printf(",%s", *key);
    TREE_EACH (resource, all_resources(report)) {
        SCOPED_TEXT char *heading = xasprintf("%s %s", resource->key, unit_of(resource->key));
        put_csv_text(",", heading);
    }
    fputs("\r\n", stdout);
    for (size_t i = 0; i < ARRAY_COUNT(sections); i++) {
        TREE_EACH (row, tree_get(report, sections[i].key)) {
            fputs(sections[i].word, stdout);
            put_csv_text(",", name_of(row));
            printf(",%s,%s", time_at(report, "from_s").text, time_at(report, "to_s").text);
            for (const char *const *key = numbers; *key; key++)
                printf(",%.10g", number_at(row, *key));
            TREE_EACH (resource, all_resources(report))
                printf(",%.10g", hours_of(row, resource->key));
            fputs("\r\n", stdout);
        }
    }
}

static enum exit_status usage(const struct arguments *arguments)
{
    const char *since = arguments->since ? arguments->since : "7d";
    struct error err;
    if (!duration_parse_days(since, &(int64_t){0}, &err))
        return usage_error(&usage_command, "--since: %s", err.text);
    SCOPED(backend_clear) struct backend backend;
    enum exit_status status = backend_open(&backend, &usage_command, arguments);
    if (status != EXIT_DONE)
        return status;
    SCOPED_BUFFER struct buffer target = {0};
    buffer_add(&target, "/api/v1/usage?since=");
    path_add_escaped(&target, since);
    buffer_add(&target, "&namespace=");
    path_add_escaped(&target, arguments->all_namespaces ? "" : text_or(arguments->namespace, ""));
    SCOPED_TREE struct tree *report = backend_request(&backend, target.data, NULL);
    if (!report)
        return EXIT_FAILED;
    if (arguments->json)
        print_json(report);
    else if (arguments->csv)
        print_csv(report);
    else
        print_text(report);
    return EXIT_DONE;
}

const struct command usage_command = {
    .name = "usage",
    .synopsis = BACKEND_SYNOPSIS
    "\n                   [--since DURATION] [-n NAMESPACE] [-A] [-o json|csv]",
    .summary = "sum resource-hours and waits by queue, namespace and user",
    .details =
        "Sums what pods requested while they were on nodes, how long the pods and jobs that\n"
        "started had waited, and what still waits.\n\n" BACKEND_HELP
        "  --since DURATION   how far to look back, such as 12h or 30d (default 7d)\n"
        "  -n NAMESPACE       count only this namespace (default: all that you may see)\n"
        "  -A                 count all of them, even with -n\n"
        "  -o json            print what the REST API answers, with each queue's use over "
        "time\n"
        "  -o csv             print one table for a spreadsheet, with every flavor\n",
    .options =
        OPTIONS_OF_BACKEND | OPTION_NAMESPACE | OPTION_ALL_NAMESPACES | OPTION_SINCE | OPTION_CSV,
    .run = usage,
};
