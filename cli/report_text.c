/* Prints the report for a person: queues, applications, and then what waits and why. Long lists are
 * cut. */
#include <stdio.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/report.h"
#include "cli/table.h"

enum {
    BAR_WIDTH = 16,
    QUEUES_MAX = 50,
    APPLICATIONS_MAX = 20,
    CAUSES_MAX = 12,
    NAMES_MAX = 3,
    EVENTS_MAX = 10
};

#define STATES WORDS("Running", "Pending", "Rejected", "Succeeded", "Failed", "Evicted", "Deleted")
enum { STATE_COUNT = 7 };

static void describe_states(const size_t counts[STATE_COUNT], struct buffer *out)
{
    const char *const *words =
        WORDS("running", "waiting", "rejected", "succeeded", "failed", "evicted", "deleted");
    for (size_t i = 0; i < STATE_COUNT; i++) {
        if (counts[i])
            buffer_printf(out, "%s%zu %s", out->size ? ", " : "", counts[i], words[i]);
    }
}

static void say_more(size_t total, size_t shown, const char *what)
{
    if (total > shown)
        printf("... and %zu more %s%s; -o json has them all\n", total - shown, what,
               plural(total - shown));
}

struct queue_table {
    struct table table;
    const resources_t *capacity;
    bool continues[QUEUE_DEPTH_MAX + 2]; /* For each depth, whether more siblings follow. */
    size_t count;
};

static void add_branch(struct queue_table *queues, const struct queue_view *queue, bool first_row)
{
    SCOPED_BUFFER struct buffer text = {0};
    for (size_t depth = 1; depth <= queue->depth; depth++) {
        bool continues = queues->continues[depth];
        if (depth == queue->depth && first_row)
            buffer_add(&text, continues ? "├─ " : "└─ ");
        else
            buffer_add(&text, continues ? "│  " : "   ");
    }
    if (first_row)
        buffer_printf(&text, "%s%s", queue->name,
                      queue->origin == QUEUE_DRAINING ? " (draining)" : "");
    else if (queue->has_children)
        buffer_add(&text, "│");
    table_cell(&queues->table, "%s", buffer_text(&text));
}

static void add_amount(struct table *table, const struct resource *entry)
{
    table_cell(table, "%s", entry ? resource_format(entry->name, entry->amount).text : "");
}

static void add_resource(struct queue_table *queues, const struct queue_view *queue, atom_t name)
{
    const struct quota *quota = &queue->spec->quota;
    const struct resource *max = resources_find(&quota->max, name);
    amount_t used = resources_get(queue->usage, name),
             whole = max ? max->amount : resources_get(queues->capacity, name);
    if (!max && resource_flavor(name))
        whole = resources_get(queue->ceiling, name);
    SCOPED_BUFFER struct buffer bar = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        buffer_add(&bar, (i ? used * BAR_WIDTH >= whole * (i + 1) && used : used > 0) ? "█" : "░");
    table_cell(&queues->table, "%s", name);
    table_cell(&queues->table, "%s", bar.data);
    table_cell(&queues->table, "%s", resource_format(name, used).text);
    add_amount(&queues->table, queue->depth ? max : resources_find(queues->capacity, name));
    add_amount(&queues->table, resources_find(&quota->guaranteed, name));
}

static void add_queue(const struct queue_view *queue, void *context)
{
    struct queue_table *queues = context;
    queues->continues[queue->depth] = !queue->is_last_child;
    if (++queues->count > QUEUES_MAX)
        return;
    SCOPED(resources_clear) resources_t shown = {0};
    VEC_EACH (entry, queue->usage) {
        if (resource_flavor(entry->name) || queue->spec->reserved)
            continue;
        if (!text_equal(entry->name, "pods") || queue->usage->count == 1)
            resources_set(&shown, entry->name, 0);
    }
    resources_raise(&shown, &queue->spec->quota.max);
    resources_raise(&shown, &queue->spec->quota.guaranteed);
    for (size_t row = 0; row < MAX(shown.count, 1); row++) {
        add_branch(queues, queue, row == 0);
        if (row < shown.count) {
            add_resource(queues, queue, shown.items[row].name);
            continue;
        }
        for (size_t column = 1; column < queues->table.columns; column++)
            table_cell(&queues->table, "%s", "");
    }
}

static void print_queues(const struct core *core)
{
    struct queue_table queues = {.capacity = core_capacity(core)};
    table_begin(&queues.table, WORDS("QUEUE", "RESOURCE", "", "USED", "MAX", "GUARANTEED"));
    core_visit_queues(core, add_queue, &queues);
    table_end(&queues.table);
    say_more(queues.count, QUEUES_MAX, "queue");
}

/* Pods that have something in common: an application, or a reason to wait. */
struct pod_batch {
    char *key;
    size_t counts[STATE_COUNT], total, order;
    struct pod_row rows[NAMES_MAX];
};

struct pod_batches {
    struct map by_key;
    VEC(struct pod_batch *) all;
};

static void bunch_add(struct pod_batches *pod_batches, const char *key, const struct pod_row *row)
{
    struct pod_batch *pod_batch = map_get(&pod_batches->by_key, key);
    if (!pod_batch) {
        pod_batch = xmalloc(sizeof *pod_batch);
        *pod_batch = (struct pod_batch){.key = xstrdup(key), .order = pod_batches->all.count};
        map_put(&pod_batches->by_key, pod_batch->key, pod_batch);
        VEC_PUSH(&pod_batches->all, pod_batch);
    }
    if (pod_batch->total < NAMES_MAX)
        pod_batch->rows[pod_batch->total] = *row;
    pod_batch->total++;
    pod_batch->counts[words_find(STATES, row->state)]++;
}

static void bunches_clear(struct pod_batches *pod_batches)
{
    VEC_EACH (pod_batch, &pod_batches->all) {
        free((*pod_batch)->key);
        free(*pod_batch);
    }
    VEC_CLEAR(&pod_batches->all);
    map_clear(&pod_batches->by_key);
}

static void print_applications(const struct simulation *simulation, const struct pod_batches *pods)
{
    if (!simulation->applications.count)
        return;
    struct table table;
    table_begin(&table, WORDS("NAMESPACE", "APPLICATION", "QUEUE", "PHASE", "PODS"));
    for (size_t i = 0; i < MIN(simulation->applications.count, APPLICATIONS_MAX); i++) {
        const struct application_outcome *application = simulation->applications.items[i];
        const struct pod_batch *pod_batch = map_get(&pods->by_key, application->key);
        SCOPED_BUFFER struct buffer states = {0};
        if (pod_batch)
            describe_states(pod_batch->counts, &states);
        table_cell(&table, "%s", application->namespace);
        table_cell(&table, "%s", application->name);
        table_cell(&table, "%s", text_or(application->queue, "<none>"));
        table_cell(&table, "%s", application->phase);
        table_cell(&table, "%s", text_or(states.data, "none"));
    }
    putchar('\n');
    table_end(&table);
    say_more(simulation->applications.count, APPLICATIONS_MAX, "application");
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct pod_batch *a = *(struct pod_batch *const *)left,
                           *b = *(struct pod_batch *const *)right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->order, b->order);
}

static void print_causes(const char *heading, struct pod_batches *causes)
{
    if (causes->all.count)
        printf("\n%s\n", heading);
    VEC_SORT(&causes->all, compare_largest_first);
    for (size_t i = 0; i < MIN(causes->all.count, CAUSES_MAX); i++) {
        const struct pod_batch *pod_batch = causes->all.items[i];
        const struct pod_row *first = &pod_batch->rows[0];
        SCOPED_BUFFER struct buffer names = {0};
        for (size_t j = 0; j < MIN(pod_batch->total, NAMES_MAX); j++)
            buffer_printf(&names, "%s%s/%s", j ? ", " : "", pod_batch->rows[j].pod->namespace,
                          pod_batch->rows[j].pod->name);
        if (pod_batch->total > NAMES_MAX)
            buffer_printf(&names, " and %zu more", pod_batch->total - NAMES_MAX);
        print_paragraph(2, "%s: %s", text_or(first->reason, "Not monoq's"), names.data);
        if (first->place_in_line)
            print_paragraph(6, "%s; %s number %zu in line in %s", first->message,
                            pod_batch->total > 1 ? "the first is" : "it is", first->place_in_line,
                            first->queue);
        else
            print_paragraph(6, "%s", text_or(first->message, ""));
    }
    say_more(causes->all.count, CAUSES_MAX, "cause");
}

static void print_notes(const struct simulation *simulation)
{
    const struct sim_history *history = sim_history(simulation->sim);
    const char *heading = "\nNOTES\n";
    size_t count = 0;
    VEC_EACH (each, &simulation->applications) {
        if ((*each)->message && ++count <= EVENTS_MAX) {
            fputs(count == 1 ? heading : "", stdout);
            print_paragraph(2, "Application %s: %s", (*each)->key, (*each)->message);
        }
    }
    VEC_EACH (event, &history->events) {
        /* Skip Preempting, since the victim's Event says the same. */
        if (!text_equal(event->reason, "Preempting") && ++count <= EVENTS_MAX) {
            fputs(count == 1 ? heading : "", stdout);
            print_paragraph(2, "At %s, %s %s/%s: %s", duration_format(event->at_ms).text,
                            event->kind, event->namespace, event->name, event->note);
        }
    }
    say_more(count, EVENTS_MAX, "note");
}

void report_text(const struct simulation *simulation)
{
    const struct sim_history *history = sim_history(simulation->sim);
    SCOPED(bunches_clear) struct pod_batches applications = {0}, waiting = {0}, rejected = {0};
    size_t counts[STATE_COUNT] = {0};
    VEC_EACH (pod, &history->pods) {
        struct pod_row row = simulation_pod(simulation, *pod);
        SCOPED_TEXT char *key = object_key((*pod)->namespace, text_or(row.application, ""));
        counts[words_find(STATES, row.state)]++;
        bunch_add(&applications, key, &row);
        if ((*pod)->state == SIM_PENDING)
            bunch_add(text_equal(row.state, "Rejected") ? &rejected : &waiting,
                      text_or(row.message, ""), &row);
    }
    SCOPED_BUFFER struct buffer states = {0};
    describe_states(counts, &states);
    printf("%s %s, with %u node%s and %u pod%s%s%s\n\n",
           simulation->cut_short ? "Stopped after" : "At rest after",
           duration_format(simulation->now_ms - SIM_EPOCH_MS).text, history->nodes.count,
           plural(history->nodes.count), history->pods.count, plural(history->pods.count),
           states.size ? ": " : "", buffer_text(&states));
    print_queues(shim_core(simulation->shim));
    print_applications(simulation, &applications);
    print_causes("WAITING", &waiting);
    print_causes("REJECTED", &rejected);
    print_notes(simulation);
    if (simulation->profiles)
        printf("\nThe longest pass took %.3f s of CPU time.\n",
               (double)simulation->longest_pass_ns / 1e9);
}
