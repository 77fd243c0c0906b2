/* Answers /api/v1/queues. */
#include "base/text.h"
#include "shim/report/limit_view.h"
#include "web/lists.h"
#include "web/queue_counts.h"

struct listed_queue {
    struct queue_view view;
    const struct queue_standing *standing;
    const struct queue_counts *counts;
    bool is_full;
    size_t position; /* In the tree. */
};

struct queue_listing {
    struct paging paging;
    struct queue_count_table counts;
    struct queue_standings standings;
    struct limit_audience audience;
    VEC(struct listed_queue) queues;
};

static void add_flavored(struct tree *flavors, const char *key, const resources_t *amounts)
{
    VEC_EACH (entry, amounts) {
        const char *name = resource_flavor(entry->name);
        if (!name)
            continue;
        struct tree *flavor =
            tree_get(flavors, name) ? tree_get(flavors, name) : tree_add_map(flavors, name);
        SCOPED_TEXT char *kind = resource_kind(entry->name);
        tree_add_text(tree_ensure(flavor, key, TREE_MAP), kind,
                      resource_format(kind, entry->amount).text);
    }
}

void api_write_quota(const struct queue_view *queue, struct tree *row)
{
    const struct quota *quota = &queue->spec->quota;
    const char *const keys[] = {"allocated", "guaranteed", "max", "kept"};
    const resources_t *amounts[] = {queue->usage, &quota->guaranteed, &quota->max, &quota->kept};
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        resources_write(amounts[i], tree_add_map(row, keys[i]));
    struct tree *flavors = tree_add_map(row, "flavors");
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        add_flavored(flavors, keys[i], amounts[i]);
    tree_add_bool(row, "draining", queue->origin == QUEUE_DRAINING);
}

static void write_standing(const struct listed_queue *queue, struct tree *row)
{
    const struct queue_standing *standing = queue->standing;
    const char *const keys[] = {"stopping", "reserved", "borrowed", "lent", "ceiling"};
    const resources_t *amounts[] = {&standing->parts.stopping, &standing->parts.reserved,
                                    &standing->borrowed, &standing->lent, queue->view.ceiling};
    struct tree *flavors = tree_get(row, "flavors");
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        resources_write(amounts[i], tree_add_map(row, keys[i]));
        add_flavored(flavors, keys[i], amounts[i]);
    }
    TREE_EACH (flavor, flavors) {
        for (const char *const *key = WORDS("allocated", "guaranteed", "max", "kept"); *key; key++)
            tree_ensure(flavor, *key, TREE_MAP);
        for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
            tree_ensure(flavor, keys[i], TREE_MAP);
    }
    tree_add_real(row, "fullness", standing->fullness);
    tree_add_bool(row, "full", queue->is_full);
}

static void write_applications(int64_t running, const struct quota *quota, struct tree *row)
{
    tree_add_int(row, "running_applications", running);
    if (quota->max_applications)
        tree_add_int(row, "max_applications", quota->max_applications);
}

static void write_limits(const struct limit_audience *audience,
                         const struct queue_standing *standing, struct tree *row)
{
    struct tree *list = tree_add_list(row, "limits");
    int64_t seen = 0;
    VEC_EACH (limit, &standing->limits) {
        if (!limit_audience_sees(audience, limit) || seen++ >= LIMITS_LISTED_MAX)
            continue;
        struct tree *json = tree_add_map(list, NULL);
        tree_add_text(json, "kind", limit->is_group ? "group" : "user");
        tree_add_text(json, "name", limit->name);
        resources_write(limit->usage, tree_add_map(json, "allocated"));
        resources_write(&limit->quota->max, tree_add_map(json, "max"));
        write_applications(limit->running_applications, limit->quota, json);
    }
    tree_add_int(row, "limits_total", seen);
}

static void write_queue(const struct queue_listing *listing, const struct listed_queue *queue,
                        struct tree *row)
{
    const struct queue_view *view = &queue->view;
    tree_add_text(row, "path", view->spec->path);
    tree_add_text(row, "name", view->name);
    tree_add_int(row, "depth", (int64_t)view->depth);
    tree_add_bool(row, "leaf", !view->spec->is_parent);
    tree_add_bool(row, "stopped", view->spec->traits.stop != STOP_NONE);
    api_write_quota(view, row);
    write_standing(queue, row);
    write_applications((int64_t)view->running_applications, &view->spec->quota, row);
    write_limits(&listing->audience, queue->standing, row);
    tree_add_int(row, "running", (int64_t)queue->counts->running);
    tree_add_int(row, "waiting", (int64_t)queue->counts->waiting);
    tree_add_int(row, "jobs_admitted", (int64_t)queue->counts->admitted_jobs);
    tree_add_int(row, "jobs_waiting", (int64_t)queue->counts->waiting_jobs);
}

static void note_over_quota(const char *reason, int64_t count UNUSED, void *is_over)
{
    *(bool *)is_over |= text_equal(reason, "OverQuota");
}

/* A leaf that has 2 CPUs left is full to the pods that wait there for 6. */
static bool is_full(const struct listed_queue *queue)
{
    bool has_no_room = queue->standing->fullness >= 1;
    if (!queue->view.spec->is_parent) {
        queue_counts_visit_reasons(&queue->counts->reasons, note_over_quota, &has_no_room);
        queue_counts_visit_reasons(&queue->counts->job_reasons, note_over_quota, &has_no_room);
    }
    return has_no_room;
}

static bool is_one_of_those(const struct listed_queue *queue, const char *only)
{
    if (text_equal(only, "full"))
        return queue->is_full;
    if (text_equal(only, "waiting"))
        return queue->counts->waiting || queue->counts->waiting_jobs;
    return !only || resources_any_positive(&queue->standing->borrowed);
}

static void offer_queue(const struct queue_view *view, void *context)
{
    struct queue_listing *listing = context;
    const char *path = view->spec->path;
    struct listed_queue queue = {*view, queue_standing_of(&listing->standings, path),
                                 queue_counts_of(&listing->counts, path),
                                 .position = listing->queues.count};
    queue.is_full = is_full(&queue);
    if (PAGING_FINDS(&listing->paging, path) &&
        is_one_of_those(&queue, call_parameter(listing->paging.call, "only")))
        VEC_PUSH(&listing->queues, queue);
}

static int compare_fullness(const void *left, const void *right)
{
    const struct listed_queue *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->is_full, a->is_full),
                            COMPARE(b->standing->fullness, a->standing->fullness),
                            COMPARE(a->position, b->position));
}

void queues_get(struct call *call, void *context)
{
    const struct site *site = context;
    struct queue_listing listing = {0};
    if (!call_has_one_of(call, "only", WORDS("full", "waiting", "borrowing")) ||
        !call_has_one_of(call, "order", WORDS("tree", "fullest")) ||
        !paging_begin(&listing.paging, call, LIMIT_MAX))
        return;
    queue_count_table_fill(&listing.counts, site->shim, &call->visibility);
    core_find_standings(shim_core(site->shim), &listing.standings);
    limit_audience_fill(&listing.audience, site->shim, &call->visibility);
    shim_each_queue(site->shim, &call->visibility, offer_queue, &listing);
    if (text_equal(call_parameter(call, "order"), "fullest"))
        VEC_SORT(&listing.queues, compare_fullness);
    VEC_EACH (queue, &listing.queues) {
        struct tree *row = paging_next(&listing.paging);
        if (row)
            write_queue(&listing, queue, row);
    }
    paging_end(&listing.paging);
    VEC_CLEAR(&listing.queues);
    limit_audience_clear(&listing.audience);
    queue_standings_clear(&listing.standings);
    queue_count_table_clear(&listing.counts);
}
