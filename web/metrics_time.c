/* The metrics of time limits, reservations, backfill and surges. */
#include "base/text.h"
#include "shim/report/census.h"
#include "web/scrape.h"

struct timed_queue {
    resources_t without_limit, backfill;
    size_t dated_reservations, undated_reservations;
};

struct tally {
    struct map by_path; /* Only of the queues that have series. */
    size_t surging_pods;
};

/* Visits the queues from the root down to `path`. Begin with `*size` at 0. */
static struct timed_queue *next_queue(const struct tally *tally, const char *path, size_t *size)
{
    struct timed_queue *queue = NULL;
    while (!queue && path && path[*size]) {
        *size += 1 + strcspn(path + *size + 1, ".");
        queue = map_get_bytes(&tally->by_path, path, *size);
    }
    return queue;
}

static void count_running(const struct running_view *pod, void *context)
{
    struct tally *tally = context;
    struct timed_queue *queue = NULL;
    tally->surging_pods += pod->is_surging;
    for (size_t size = 0; (queue = next_queue(tally, pod->queue, &size));) {
        if (!pod->has_time_limit)
            resources_add(&queue->without_limit, pod->charge, 1);
        if (pod->is_backfill)
            resources_add(&queue->backfill, pod->charge, 1);
    }
}

static void count_reservation(const char *path, int64_t start_ms, void *tally)
{
    struct timed_queue *queue = NULL;
    for (size_t size = 0; (queue = next_queue(tally, path, &size));)
        ++*(start_ms == NEVER ? &queue->undated_reservations : &queue->dated_reservations);
}

static void write_queues(struct scrape *scrape, const struct timed_queue *queues)
{
    const struct queue_view *views = scrape->queues.items;
    size_t count = scrape->queues.count;
    scrape_begin(scrape, "queue_without_time_limit", "gauge",
                 "What running pods with no time limit have, in a queue's subtree.");
    for (size_t i = 0; i < count; i++)
        scrape_amounts(scrape, views[i].spec->path, &queues[i].without_limit);
    scrape_begin(scrape, "queue_backfill", "gauge",
                 "What running pods have that passed a reservation, in a queue's subtree.");
    for (size_t i = 0; i < count; i++)
        scrape_amounts(scrape, views[i].spec->path, &queues[i].backfill);
    scrape_begin(scrape, "queue_reservations", "gauge",
                 "Waiting pods and jobs for which room is kept, in a queue's subtree.");
    for (size_t i = 0; i < count; i++) {
        if (views[i].depth && !queues[i].dated_reservations && !queues[i].undated_reservations)
            continue;
        scrape_sample(scrape, LABELS("queue", views[i].spec->path, "start", "known"),
                      (double)queues[i].dated_reservations);
        scrape_sample(scrape, LABELS("queue", views[i].spec->path, "start", "unknown"),
                      (double)queues[i].undated_reservations);
    }
}

static void write_counters(struct scrape *scrape, const struct journal *journal)
{
    static const char *const reasons[ARRAY_COUNT(journal->surge_withdrawals)] = {
        [SURGE_NOT_WANTED] = "not_wanted",         [SURGE_NOT_DETACHED] = "not_detached",
        [SURGE_NO_REPLACEMENT] = "no_replacement", [SURGE_REPLACEMENT_LOST] = "replacement_lost",
        [SURGE_ROOM_LOST] = "room_lost",           [SURGE_NOT_READY] = "not_ready",
        [SURGE_NOT_EVICTED] = "not_evicted",
    };
    scrape_single(scrape, "time_limits_reached_total", "counter",
                  "Jobs, gangs and pods that ran into their time limit.",
                  (double)journal->time_limits_reached);
    scrape_single(scrape, "surges_total", "counter",
                  "Moves that began by starting the pod's replacement.", (double)journal->surges);
    scrape_begin(scrape, "surge_withdrawals_total", "counter", "Surges that were given up.");
    for (size_t reason = SURGE_NOT_WANTED; reason < ARRAY_COUNT(reasons); reason++)
        scrape_sample(scrape, LABELS("reason", reasons[reason]),
                      (double)journal->surge_withdrawals[reason]);
}

void metrics_write_time(struct scrape *scrape)
{
    struct shim *shim = scrape->site->shim;
    struct tally tally = {0};
    struct timed_queue *queues = xcalloc(scrape->queues.count, sizeof *queues);
    for (size_t i = 0; i < scrape->queues.count; i++)
        map_put(&tally.by_path, scrape->queues.items[i].spec->path, &queues[i]);
    shim_each_running_pod(shim, site_now_ms(scrape->site), count_running, &tally);
    shim_each_reservation(shim, count_reservation, &tally);
    write_queues(scrape, queues);
    scrape_single(scrape, "surging_pods", "gauge", "Pods that serve until a replacement is Ready.",
                  (double)tally.surging_pods);
    write_counters(scrape, scrape->site->journal);
    for (size_t i = 0; i < scrape->queues.count; i++) {
        resources_clear(&queues[i].without_limit);
        resources_clear(&queues[i].backfill);
    }
    free(queues);
    map_clear(&tally.by_path);
}
