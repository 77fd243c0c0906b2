#include "cli/waits.h"

#include <stdio.h>

#include "base/k8s/field.h"
#include "cli/table.h"
#include "shim/report/usage.h"

enum { QUEUES_SHOWN_MAX = 50 };

struct queue_waits {
    char *queue; /* Empty for work that has none. */
    VEC(int64_t) waits_ms;
    size_t never_started;
};

static struct queue_waits *waits_of(struct map *by_queue, const char *queue)
{
    struct queue_waits *waits = map_get(by_queue, queue);
    if (!waits) {
        waits = xmalloc(sizeof *waits);
        *waits = (struct queue_waits){xstrdup(queue)};
        map_put(by_queue, waits->queue, waits);
    }
    return waits;
}

void waits_add(struct wait_statistics *statistics, const char *queue, int64_t waited_ms,
               bool has_started)
{
    struct queue_waits *waits = waits_of(&statistics->by_queue, text_or(queue, ""));
    VEC_PUSH(&waits->waits_ms, waited_ms);
    waits->never_started += !has_started;
}

void waits_pass_time(struct wait_statistics *statistics, const struct shim *shim, int64_t now_ms)
{
    double span_ms = (double)(now_ms - statistics->at_ms);
    const resources_t *running = shim_running_charge(shim),
                      *capacity = core_capacity(shim_core(shim));
    totals_add_amounts(&statistics->offered_while_idle, &statistics->capacity, span_ms);
    if (statistics->running.count && span_ms > 0) {
        totals_add_amounts(&statistics->used, &statistics->running, span_ms);
        totals_add(&statistics->offered, &statistics->offered_while_idle, 1);
        VEC_EACH (total, &statistics->offered_while_idle)
            total->value = 0;
    }
    statistics->at_ms = now_ms;
    if (!resources_equal(running, &statistics->running))
        resources_copy(&statistics->running, running);
    if (!resources_equal(capacity, &statistics->capacity))
        resources_copy(&statistics->capacity, capacity);
}

void waits_clear(struct wait_statistics *statistics)
{
    MAP_EACH (waits, &statistics->by_queue, struct queue_waits) {
        VEC_CLEAR(&waits->waits_ms);
        free(waits->queue);
        free(waits);
    }
    map_clear(&statistics->by_queue);
    resources_clear(&statistics->running);
    resources_clear(&statistics->capacity);
    totals_clear(&statistics->used);
    totals_clear(&statistics->offered);
    totals_clear(&statistics->offered_while_idle);
}

/* The part of each resource that was in use. If no time passed, it is the part in use now. */
static totals_t find_utilisation(const struct wait_statistics *statistics)
{
    totals_t parts = {0};
    VEC_EACH (offered, &statistics->offered) {
        if (offered->value > 0)
            totals_add_one(&parts, offered->name,
                           totals_get(&statistics->used, offered->name) / offered->value);
    }
    VEC_EACH (whole, &statistics->capacity) {
        if (!statistics->offered.count && whole->amount)
            totals_add_one(&parts, whole->name,
                           amount_to_units(resources_get(&statistics->running, whole->name)) /
                               amount_to_units(whole->amount));
    }
    return parts;
}

struct summary {
    const char *queue;
    size_t started, never_started;
    int64_t mean_ms, p95_ms, worst_ms;
};

/* The waits with those that have not ended, and their summaries. */
struct conclusion {
    struct wait_statistics statistics;
    VEC(struct summary) queues; /* By name. */
    struct summary all;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct summary summarise(struct queue_waits *waits)
{
    size_t count = waits->waits_ms.count;
    struct summary summary = {waits->queue, count - waits->never_started, waits->never_started};
    if (!count)
        return summary;
    VEC_SORT(&waits->waits_ms, compare_times);
    double sum_ms = 0;
    VEC_EACH (wait_ms, &waits->waits_ms)
        sum_ms += (double)*wait_ms;
    summary.mean_ms = (int64_t)(sum_ms / (double)count);
    summary.p95_ms = waits->waits_ms.items[(count * 95 + 99) / 100 - 1];
    summary.worst_ms = waits->waits_ms.items[count - 1];
    return summary;
}

static void add_unfinished(const struct usage_key *key, int64_t since_ms, void *context)
{
    struct wait_statistics *statistics = context;
    waits_add(statistics, key->of[BY_QUEUE], MAX(statistics->limit_ms - since_ms, 0), false);
}

static int compare_queues(const void *a, const void *b)
{
    return strcmp(((const struct summary *)a)->queue, ((const struct summary *)b)->queue);
}

static void append_waits(struct queue_waits *to, const struct queue_waits *from)
{
    VEC_EACH (wait_ms, &from->waits_ms)
        VEC_PUSH(&to->waits_ms, *wait_ms);
    to->never_started += from->never_started;
}

static struct conclusion conclude(const struct wait_statistics *ended, const struct shim *shim)
{
    struct conclusion conclusion = {{.limit_ms = ended->limit_ms}};
    struct map *by_queue = &conclusion.statistics.by_queue;
    MAP_EACH (waits, &ended->by_queue, struct queue_waits)
        append_waits(waits_of(by_queue, waits->queue), waits);
    shim_each_wait(shim, &(struct visibility){.sees_all = true}, add_unfinished,
                   &conclusion.statistics);
    struct queue_waits all = {0};
    MAP_EACH (waits, by_queue, struct queue_waits) {
        append_waits(&all, waits);
        VEC_PUSH(&conclusion.queues, summarise(waits));
    }
    VEC_SORT(&conclusion.queues, compare_queues);
    conclusion.all = summarise(&all);
    VEC_CLEAR(&all.waits_ms);
    return conclusion;
}

static void conclusion_clear(struct conclusion *conclusion)
{
    waits_clear(&conclusion->statistics);
    VEC_CLEAR(&conclusion->queues);
}

static void write_summary(const struct summary *summary, struct tree *map)
{
    tree_add_int(map, "started", (int64_t)summary->started);
    tree_add_int(map, "never_started", (int64_t)summary->never_started);
    tree_add_real(map, "mean_s", (double)summary->mean_ms / SECOND_MS);
    tree_add_real(map, "p95_s", (double)summary->p95_ms / SECOND_MS);
    tree_add_real(map, "worst_s", (double)summary->worst_ms / SECOND_MS);
}

void waits_write(const struct wait_statistics *statistics, const struct shim *shim,
                 struct tree *map)
{
    SCOPED(conclusion_clear) struct conclusion conclusion = conclude(statistics, shim);
    struct tree *waits = tree_add_map(map, "waits");
    write_summary(&conclusion.all, waits);
    struct tree *queues = tree_add_list(waits, "queues");
    VEC_EACH (summary, &conclusion.queues) {
        struct tree *row = tree_add_map(queues, NULL);
        tree_add_text(row, "queue", text_or(summary->queue, NULL));
        write_summary(summary, row);
    }
    SCOPED(totals_clear) totals_t parts = find_utilisation(statistics);
    struct tree *utilisation = tree_add_map(map, "utilisation");
    VEC_EACH (part, &parts)
        tree_add_real(utilisation, part->name, part->value);
}

static void add_row(struct table *table, const char *name, const struct summary *summary)
{
    table_cell(table, "%s", name);
    table_cell(table, "%zu", summary->started);
    table_cell(table, "%zu", summary->never_started);
    table_style(table, summary->never_started ? STYLE_WAITING : STYLE_PLAIN);
    table_wait(table, summary->mean_ms, summary->never_started);
    table_wait(table, summary->p95_ms, summary->never_started);
    table_wait(table, summary->worst_ms, summary->never_started);
}

static void print_utilisation(const struct wait_statistics *statistics)
{
    SCOPED(totals_clear) totals_t parts = find_utilisation(statistics);
    SCOPED_BUFFER struct buffer text = {0};
    VEC_EACH (part, &parts) {
        if (part->value > 0 && !text_equal(part->name, "pods"))
            buffer_printf(&text, "%s%s %.1f%%", text.size ? ", " : "", part->name,
                          100 * part->value);
    }
    if (text.size)
        print_paragraph(0, "Utilisation: %s.", text.data);
}

void waits_print(const struct wait_statistics *statistics, const struct shim *shim)
{
    SCOPED(conclusion_clear) struct conclusion conclusion = conclude(statistics, shim);
    size_t count = conclusion.queues.count;
    if (!count)
        return;
    struct table table;
    table_begin(&table, WORDS("WAITS IN", "STARTED", "NEVER-STARTED", "MEAN", "P95", "WORST"));
    for (size_t i = 0; i < MIN(count, QUEUES_SHOWN_MAX); i++)
        add_row(&table, text_or(conclusion.queues.items[i].queue, "<none>"),
                &conclusion.queues.items[i]);
    if (count > 1)
        add_row(&table, "<all>", &conclusion.all);
    putchar('\n');
    table_end(&table);
    if (count > QUEUES_SHOWN_MAX)
        printf("... of %zu queues; -o json has them all\n", count);
    if (conclusion.all.never_started)
        puts("What never started counts as waiting until it ended, or until the time of --until.");
    print_utilisation(statistics);
}
