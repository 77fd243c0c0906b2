/* core/standing.h: what the usage of nodes and queues is made of, and who has reserved what. It is
 * for people to read, and decides nothing. Names and owners are lent until the core changes. */
#pragma once

#include "base/map.h"
#include "core/core.h"

bool core_is_accelerator(const struct core *core, atom_t resource);

/* The parts of a usage that no running pod will keep. During a preemption the victims and the
 * reservation for their room both count, so the usage may exceed what there is. */
struct usage_parts {
    resources_t stopping, reserved;
};

/* Adds those of the node of that name or, with NULL, of all nodes. O(pods there). */
void core_add_node_parts(const struct core *core, const char *name, struct usage_parts *parts);
/* What the pods that run and stay have of that usage. */
amount_t usage_parts_rest(const struct usage_parts *parts, const resources_t *usage, atom_t name);
void usage_parts_clear(struct usage_parts *parts);

/* The limit of one user or group in a queue. */
struct limit_standing {
    atom_t name; /* ANYONE is each user who is not named, or the other groups together. */
    bool is_group;
    const struct quota *quota;
    const resources_t *usage;
    int64_t running_applications;
    double fullness;
};

struct queue_standing {
    struct usage_parts parts;
    /* What its running pods have beyond its guarantee. There is an entry, which may be 0, for each
     * resource that it or a sibling is guaranteed. */
    resources_t borrowed;
    /* The part of its unused guarantee that others use. Borrowers first take what nobody is
     * guaranteed, and then from each lender in proportion to what it leaves unused. */
    resources_t lent;
    double fullness;                   /* Against the limit that it is closest to; 1 is full. */
    VEC(struct limit_standing) limits; /* The fullest first. */

    resources_t guaranteed; /* Its own, or the sum of its children's if that is more. */
};

struct queue_standings {
    struct map by_path;
};

/* O(pods + queues). */
void core_find_standings(const struct core *core, struct queue_standings *standings);
/* The queue must exist. */
const struct queue_standing *queue_standing_of(const struct queue_standings *standings,
                                               const char *path);
void queue_standings_clear(struct queue_standings *standings);

struct reservation_view {
    void *owner;      /* The pod or job that it is for. */
    int64_t start_ms; /* NEVER if it waits for work that has no time limit. */
    size_t nodes;
};

/* Visits the advance reservations, oldest first. */
void core_visit_reservations(const struct core *core,
                             void (*visit)(const struct reservation_view *view, void *context),
                             void *context);

/* A job, or a pod that stood in line by itself. */
struct started_work {
    const char *name;
    int32_t priority;
    int64_t queued_ms, started_ms;
};

/* If the work of this running pod is backfill, returns the owner of the reservation that it passed:
 * one that was ahead of it, stood when it started, and needs the same node or quota. Else NULL. */
void *core_passed_reservation(const struct pod_info *pod, const struct started_work *work);
