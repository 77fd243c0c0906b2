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

/* Pods and jobs that have something in common: an application, or a reason to wait. */
struct batch {
    char *key;
    size_t counts[STATE_COUNT], total, order;
    struct pod_row first; /* For a job, this has no pod. */
    struct buffer names;
};

struct batches {
    struct map by_key;
    VEC(struct batch *) all;
};

static struct batch *batch_add(struct batches *batches, const char *key, const struct pod_row *row)
{
    struct batch *batch = map_get(&batches->by_key, key);
    if (!batch) {
        batch = xmalloc(sizeof *batch);
        *batch = (struct batch){.key = xstrdup(key), .order = batches->all.count, .first = *row};
        map_put(&batches->by_key, batch->key, batch);
        VEC_PUSH(&batches->all, batch);
    }
    batch->total++;
    batch->counts[words_find(STATES, row->state)]++;
    return batch;
}

static void batches_clear(struct batches *batches)
{
    VEC_EACH (batch, &batches->all) {
        free((*batch)->key);
        buffer_clear(&(*batch)->names);
        free(*batch);
    }
    VEC_CLEAR(&batches->all);
    map_clear(&batches->by_key);
}

/* `kind` is NULL for a pod. */
static void add_cause(struct batches *causes, const struct pod_row *row, const char *kind,
                      const char *namespace, const char *name)
{
    struct batch *batch = batch_add(causes, text_or(row->message, ""), row);
    if (batch->total <= NAMES_MAX)
        buffer_printf(&batch->names, "%s%s%s%s/%s", batch->total > 1 ? ", " : "", text_or(kind, ""),
                      kind ? " " : "", namespace, name);
}

static bool waits_without_pods(const struct application_outcome *application)
{
    return application->reason && application->job_uid && !application->has_waiting_pod;
}

static void print_applications(const struct simulation *simulation, const struct batches *pods)
{
    if (!simulation->applications.count)
        return;
    struct table table;
    table_begin(&table, WORDS("NAMESPACE", "APPLICATION", "QUEUE", "PHASE", "PODS"));
    for (size_t i = 0; i < MIN(simulation->applications.count, APPLICATIONS_MAX); i++) {
        const struct application_outcome *application = simulation->applications.items[i];
        const struct batch *batch = map_get(&pods->by_key, application->key);
        SCOPED_BUFFER struct buffer states = {0};
        if (batch)
            describe_states(batch->counts, &states);
        if (waits_without_pods(application))
            buffer_printf(&states, "%s%lld not created (%s)", states.size ? ", " : "",
                          (long long)application->gang_pods, application->reason);
        /* The count of failed pods says that much already. */
        if (application->failure && !text_equal(application->failure, "PodsFailed"))
            buffer_printf(&states, "%s (%s)", states.size ? "" : "none", application->failure);
        if (application->expected_start_ms >= 0)
            buffer_printf(&states, ", expected at %s",
                          duration_format(application->expected_start_ms).text);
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
    const struct batch *a = *(struct batch *const *)left, *b = *(struct batch *const *)right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->order, b->order);
}

static void print_causes(const char *heading, struct batches *causes)
{
    if (causes->all.count)
        printf("\n%s\n", heading);
    VEC_SORT(&causes->all, compare_largest_first);
    for (size_t i = 0; i < MIN(causes->all.count, CAUSES_MAX); i++) {
        const struct batch *batch = causes->all.items[i];
        const struct pod_row *first = &batch->first;
        SCOPED_TEXT char *more =
            xasprintf(" and %zu more", batch->total - MIN(batch->total, NAMES_MAX));
        print_paragraph(2, "%s: %s%s", text_or(first->reason, "Not monoq's"), batch->names.data,
                        batch->total > NAMES_MAX ? more : "");
        if (first->place_in_line)
            print_paragraph(6, "%s; %s number %zu in line in %s", first->message,
                            batch->total > 1 ? "the first is" : "it is", first->place_in_line,
                            first->queue);
        else
            print_paragraph(6, "%s", text_or(first->message, ""));
    }
    say_more(causes->all.count, CAUSES_MAX, "cause");
}

/* The victim's Event says the same as Preempting, and the tables say how jobs have fared. */
static bool is_noteworthy(const struct sim_event *event)
{
    return words_find(WORDS("Preempting", "Admitted", "OverQuota", "WaitingInLine",
                            "WaitingForNodes", "WaitingForAdmission", "Unschedulable"),
                      event->reason) < 0;
}

static void print_notes(const struct simulation *simulation)
{
    const struct sim_history *history = sim_history(simulation->sim);
    const char *heading = "\nNOTES\n";
    size_t count = 0;
    VEC_EACH (each, &simulation->applications) {
        if ((*each)->message && !(*each)->failure && !waits_without_pods(*each) &&
            ++count <= EVENTS_MAX) {
            fputs(count == 1 ? heading : "", stdout);
            print_paragraph(2, "Application %s: %s", (*each)->key, (*each)->message);
        }
    }
    VEC_EACH (event, &history->events) {
        if (is_noteworthy(event) && ++count <= EVENTS_MAX) {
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
    SCOPED(batches_clear) struct batches applications = {0}, waiting = {0}, rejected = {0};
    size_t counts[STATE_COUNT] = {0};
    VEC_EACH (pod, &history->pods) {
        struct pod_row row = simulation_pod(simulation, *pod);
        SCOPED_TEXT char *key = object_key((*pod)->namespace, text_or(row.application, ""));
        counts[words_find(STATES, row.state)]++;
        batch_add(&applications, key, &row);
        if ((*pod)->state == SIM_PENDING)
            add_cause(text_equal(row.state, "Rejected") ? &rejected : &waiting, &row, NULL,
                      (*pod)->namespace, (*pod)->name);
    }
    size_t jobs = 0;
    VEC_EACH (each, &simulation->applications) {
        const struct application_outcome *job = *each;
        if (!waits_without_pods(job))
            continue;
        jobs++;
        add_cause(text_equal(job->phase, "Rejected") ? &rejected : &waiting,
                  &(struct pod_row){
                      .state = "Pending", .reason = job->reason, .message = job->waiting_message},
                  job->workload.kind, job->namespace, job->name);
    }
    SCOPED_BUFFER struct buffer states = {0};
    describe_states(counts, &states);
    SCOPED_TEXT char *of_jobs =
        xasprintf("; %zu job%s without pods", jobs, jobs == 1 ? " waits" : "s wait");
    printf("%s %s, with %u node%s and %u pod%s%s%s%s\n\n",
           simulation->cut_short ? "Stopped after" : "At rest after",
           duration_format(simulation->now_ms - SIM_EPOCH_MS).text, history->nodes.count,
           plural(history->nodes.count), history->pods.count, plural(history->pods.count),
           states.size ? ": " : "", buffer_text(&states), jobs ? of_jobs : "");
    print_queues(shim_core(simulation->shim));
    print_applications(simulation, &applications);
    print_causes("WAITING", &waiting);
    print_causes("REJECTED", &rejected);
    print_notes(simulation);
    waits_print(&simulation->waits, simulation->shim);
    if (simulation->profiles)
        printf("\nThe longest pass took %.3f s of CPU time.\n",
               (double)simulation->longest_pass_ns / 1e9);
}
