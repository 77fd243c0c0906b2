/* The metrics of what waits for room, and of what holds the room of queues, nodes and devices. */
#include "core/standing.h"
#include "shim/report/census.h"
#include "web/scrape.h"

enum { DRIVERS_SHOWN_MAX = 64 };

static void write_demand(struct scrape *scrape)
{
    scrape_begin(scrape, "queue_pending", "gauge",
                 "What the pods and jobs that wait in a queue's subtree ask for.");
    VEC_EACH (queue, &scrape->queues)
        scrape_amounts(scrape, queue->spec->path,
                       &queue_counts_of(&scrape->counts, queue->spec->path)->pending);
    scrape_begin(scrape, "queue_longest_pod_wait_seconds", "gauge",
                 "The age of the oldest pod that waits there, but for gated ones.");
    VEC_EACH (queue, &scrape->queues)
        scrape_age(scrape, queue->spec->path,
                   queue_counts_of(&scrape->counts, queue->spec->path)->oldest_pod_ms);
}

static void write_standings(struct scrape *scrape, const struct core *core)
{
    static const char *const families[][2] = {
        {"queue_stopping", "The part of queue_allocated that stopping pods have."},
        {"queue_reserved", "The part of queue_allocated that is held for pods that are to come."},
        {"queue_borrowed", "What a queue's running pods have beyond its guarantee."},
        {"queue_lent", "The part of a queue's unused guarantee that others use."},
    };
    SCOPED(queue_standings_clear) struct queue_standings standings = {0};
    core_find_standings(core, &standings);
    for (size_t i = 0; i < ARRAY_COUNT(families); i++) {
        scrape_begin(scrape, families[i][0], "gauge", families[i][1]);
        VEC_EACH (queue, &scrape->queues) {
            const struct queue_standing *own = queue_standing_of(&standings, queue->spec->path);
            const resources_t *amounts[] = {&own->parts.stopping, &own->parts.reserved,
                                            &own->borrowed, &own->lent};
            scrape_amounts(scrape, queue->spec->path, amounts[i]);
        }
    }
}

static void sample_cluster(struct scrape *scrape, const resources_t *amounts)
{
    EACH_SHOWN (entry, scrape->counts.capacity)
        scrape_sample(scrape, LABELS("resource", entry->name),
                      scrape_units(resources_get(amounts, entry->name)));
}

/* Victims and the reservation for their room both count on a node, so its usage is capped. */
static void write_nodes(struct scrape *scrape, const struct core *core)
{
    SCOPED(resources_clear) resources_t allocated = {0};
    SCOPED(resources_clear) resources_t unavailable = {0};
    size_t not_ready = 0;
    for (size_t i = 0; i < core_node_count(core); i++) {
        struct node_view node = core_node_at(core, i);
        not_ready += node.spec->is_unreachable;
        VEC_EACH (whole, &node.spec->allocatable) {
            struct resource part = {whole->name,
                                    MIN(resources_get(node.usage, whole->name), whole->amount)};
            resources_add(&allocated, &(resources_t){&part, 1}, 1);
            part.amount = whole->amount - part.amount;
            if (node.spec->cordon.count || node.spec->is_unreachable)
                resources_add(&unavailable, &(resources_t){&part, 1}, 1);
        }
    }
    scrape_single(scrape, "nodes_not_ready", "gauge", "Nodes that are NotReady.",
                  (double)not_ready);
    scrape_begin(scrape, "cluster_allocated", "gauge",
                 "What is used or held on all nodes, by the pods of any scheduler.");
    sample_cluster(scrape, &allocated);
    scrape_begin(scrape, "cluster_unavailable", "gauge",
                 "What is unused on nodes that are cordoned or NotReady.");
    sample_cluster(scrape, &unavailable);
}

static void write_devices(struct scrape *scrape)
{
    static const char *const states[DEVICE_USES] = {"free", "used", "tainted"};
    SCOPED_VEC driver_counts_t drivers = shim_count_devices(scrape->site->shim);
    scrape_begin(scrape, "devices", "gauge", "The devices that ResourceSlices publish.");
    for (size_t i = 0; i < MIN(drivers.count, DRIVERS_SHOWN_MAX); i++) {
        for (enum device_use use = 0; use < DEVICE_USES; use++)
            scrape_sample(scrape, LABELS("driver", drivers.items[i].driver, "state", states[use]),
                          (double)drivers.items[i].devices[use]);
    }
    scrape_single(scrape, "device_pools_skipped", "gauge",
                  "Pools that are incomplete or invalid, so that nobody gets their devices.",
                  (double)shim_count_skipped_pools(scrape->site->shim));
}

void metrics_write_room(struct scrape *scrape)
{
    const struct core *core = shim_core(scrape->site->shim);
    write_demand(scrape);
    write_standings(scrape, core);
    write_nodes(scrape, core);
    write_devices(scrape);
}
