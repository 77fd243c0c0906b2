/* core/nodes/shape.h: waiting asks that every filter treats alike share a shape. When one of them
 * fits no node the shape sleeps, and none is tried again until something changes that could help.
 */
#pragma once

#include "core/nodes/filter_cache.h"
#include "core/nodes/node_index.h"
#include "core/nodes/topology_counts.h"

struct core;

/* One of the pod rules, with the counts that decide it. */
struct check {
    const struct pod_rule *rule;
    struct domain_counts *counts;
};

/* Why some asks wait, in words. */
struct diagnosis {
    atom_t text; /* NULL if it must be made again. */
    enum wait_reason reason;
    uint64_t causes;               /* Stands for the text without its counts. */
    uint64_t version;              /* Of the fleet. */
    uint64_t reservations_version; /* If it names a hold; else 0. */
};

struct shape {
    struct shared shared;
    struct requirements *requirements;
    struct storage *storage;
    struct filter_cache *cache;
    VEC(struct index_memo) memos; /* One for each tier that has been searched. */
    VEC(struct check) checks;
    bool is_cross_node;      /* A change on one node can make room on another. */
    struct list_link asleep; /* In the shapes that sleep. */
    struct list blocked;     /* Lanes that wait for it to wake. */
    struct list_link idle;   /* While only the cache holds it. */

    struct diagnosis diagnosis;
};

struct shapes {
    struct map by_key, cache;
    struct list asleep, idle;
    size_t idle_checks;
    bool recheck_cross_node; /* Entangled shapes should look again. */
    struct buffer key;
};

struct shape *shape_for(struct core *core, const struct pod_info *pod);
/* The last few unused shapes are kept, since a new one costs O(nodes). */
void shape_drop(struct core *core, struct shape *shape);
/* How many pass its node rules. */
size_t shape_eligible_nodes(const struct shape *shape);
void shapes_clear(struct core *core);
