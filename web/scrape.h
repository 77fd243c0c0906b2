/* web/scrape.h: one answer to /metrics, as it is written in Prometheus' text format. */
#pragma once

#include "web/queue_counts.h"
#include "web/site.h"

enum { RESOURCES_SHOWN_MAX = 64 };

/* Pairs of a name and a value. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_LABELS ((const char *const[]){NULL})

struct scrape {
    const struct site *site;
    struct buffer *out;
    const char *family;
    struct queue_count_table counts;
    VEC(struct queue_view) queues;
    size_t queues_left_out;
    const char *path; /* The path of the queue whose reasons are being written. */
};

#define EACH_SHOWN(entry, resources)                                                               \
    for (const struct resource *entry = (resources)->items;                                        \
         (entry) && (entry) < (resources)->items + MIN((resources)->count, RESOURCES_SHOWN_MAX);   \
         (entry)++)

/* Starts a family. Its name lacks the prefix "monoq_". */
void scrape_begin(struct scrape *scrape, const char *family, const char *type, const char *help);
void scrape_sample(struct scrape *scrape, const char *const *labels, double value);
/* Writes a family that has no labels. */
void scrape_single(struct scrape *scrape, const char *family, const char *type, const char *help,
                   double value);
/* Writes a queue's sample of the seconds since that time. A time of 0 gives 0. */
void scrape_age(struct scrape *scrape, const char *path, int64_t since_ms);
/* Writes a sample for each of a queue's resources and flavors. */
void scrape_amounts(struct scrape *scrape, const char *path, const resources_t *amounts);
/* Returns those of the amounts that get series. The caller clears them. */
resources_t scrape_pick_shown(const struct scrape *scrape, const resources_t *amounts);
/* Converts thousandths to cores, bytes or pieces. */
double scrape_units(amount_t amount);

/* web/metrics_room.c: what waits for room, and what holds it. */
void metrics_write_room(struct scrape *scrape);
/* web/metrics_time.c: time limits, reservations, backfill and surges. */
void metrics_write_time(struct scrape *scrape);
