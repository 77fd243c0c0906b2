/* core/nodes/shape.h: pods that every filter treats alike share a shape. When one of them fits no
 * node the shape sleeps, and none is tried again until something changes that could help.
 * Freed room is offered through core/pending/waitlist.h. What else can help is found here. */
#pragma once

#include "core/nodes/filter_cache.h"
#include "core/nodes/node_index.h"
#include "core/nodes/topology_counts.h"

/* One of the pod's rules about other pods, with the counts that decide it. */
struct check {
    const struct pod_rule *rule;
    struct domain_counts *counts;
};

struct shape {
    struct shared shared;
    struct nodes *nodes;
    struct requirements *requirements;
    struct storage *storage;
    struct filter_cache *cache;
    VEC(struct index_memo) memos; /* One for each tier of the cache that has been searched. */
    VEC(struct check) checks;
    bool is_cross_node;        /* A change on one node can decide whether it fits another. */
    bool gains_from_pods;      /* One more pod on some node can make it fit. */
    VEC(uint64_t) repelled_by; /* The selector groups by which others' anti-affinity matches it. */
    uint64_t sleeps_until;     /* It fits nowhere while the nodes' `freed_clock` is below this. */
    struct list_link asleep;   /* If it is cross-node, until it is woken. */
    uint64_t held_by;        /* It sleeps only for the pods that these advance reservations bind. */
    struct list blocked;     /* The equivalence classes that wait for it to wake. */
    struct list_link idle;   /* While only the cache has a reference to it. */
    struct why_not *why_not; /* NULL until somebody asks, and has it counted. */

    /* For core/nodes/allocator.h. */
    struct filter_failure error; /* It has a reference to the subject. */
    uint64_t error_version;
    unsigned give_ups;
};

struct shapes {
    struct map by_key, caches;
    struct list asleep, idle;
    size_t idle_checks;
    bool recheck_cross_node; /* Something changed that may help the cross-node shapes. */
    struct counts shrunk;    /* The selector groups that have lost a pod since they last looked. */
    struct buffer key;
};

/* A reference to the shape of the pod with these requirements: its own, or a flavor assignment. */
struct shape *shape_for(struct nodes *nodes, const struct footprint *pod,
                        struct requirements *requirements);
/* The last few unused shapes are kept, since a new one costs O(nodes). NULL is allowed. */
void shape_drop(struct shape **reference);
/* How many nodes pass its node rules. */
size_t shape_eligible_nodes(const struct shape *shape);
/* Whether only its node rules and free room decide where it fits. */
bool shape_needs_only_room(const struct shape *shape);
/* It has just been found to fit nowhere. */
void shape_fall_asleep(struct shape *shape, uint64_t held_by);
/* Whether it is known to fit nowhere, under these advance reservations. */
bool shape_is_asleep(const struct shape *shape, uint64_t binding);
/* The footprint has left its node. */
void shapes_note_departure(struct shapes *shapes, const struct footprint *footprint);
/* Whether a pod that has left, or another change, may let the shape onto a node that is not freed.
 */
bool shape_is_helped_from_afar(const struct shape *shape);
void shapes_clear(struct shapes *shapes);

/* Why it fits no node. It is empty if that has not been counted. */
static inline const struct why_not *shape_why_not(const struct shape *shape)
{
    static const struct why_not none;
    return shape->why_not ? shape->why_not : &none;
}

/* The same, to be filled in. */
struct why_not *shape_why_not_ensure(struct shape *shape);
void shape_forget_why_not(struct shape *shape);

static inline bool shape_waits_for_pvc(const struct shape *shape)
{
    return shape->storage && shape->storage->obstacle;
}

/* Whether one more pod on some node can satisfy the rule. */
bool gains_from_pods(const struct pod_rule *rule);
