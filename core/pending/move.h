/* core/pending/move.h: the moves that are under way.
 *
 * A move is an eviction whose replacement has a reservation at its destination. The reservation
 * comes first. The eviction follows when the limits allow, and no other replica is on its way. The
 * controller's next pod takes over the reservation, and the move ends when that pod is Ready.
 * core/plan/move_steps.c takes a move through these steps. */
#pragma once

#include "core/pending/pod_info.h"

enum move_state { MOVE_QUEUED, MOVE_EVICTED, MOVE_REPLACED, MOVE_BACKOFF, MOVE_STATES };

struct move {
    struct list_link link;
    enum move_state state;
    enum move_kind kind;
    struct app *app;
    atom_t controller, group, source, destination;
    struct pod_info *pod;           /* The one that moves, then NULL, and then its replacement. */
    struct scheduling_unit *unit;   /* That has its reservation; NULL once that is gone. */
    struct scheduling_unit *waiter; /* That it makes room for, while it is queued. */
    int64_t deadline_ms;
};

struct recent_eviction {
    int64_t at_ms;
    atom_t node, namespace;
};

/* A lone pod for which no moves cleared a node. Nor will any for a larger one. */
struct failed_search {
    struct requirements *requirements;
    const struct queue *queue;
    int32_t priority;
};

struct moves {
    struct list active;
    struct counts groups[MOVE_STATES];  /* How many moves each group has in each state. */
    VEC(struct recent_eviction) recent; /* Those of the last minute. */
    VEC(struct failed_search) failed;
    uint64_t failed_generation;
    uint64_t rebalanced_generation; /* These two are of the last rebalancing pass. */
    int64_t rebalanced_ms;
};

/* The pods of a group move one at a time: a controller's replicas, over all its revisions. */
static inline atom_t move_group_of(const struct footprint *pod)
{
    return pod->app->revision_group ? pod->app->revision_group : pod->controller;
}

/* Reserves the destination, and queues the move. `waiter` may be NULL. */
void move_begin(struct core *core, struct pod_info *pod, enum move_kind kind,
                struct requirements *assignment, struct node *node, struct scheduling_unit *waiter);
void move_set_pod(struct move *move, struct pod_info *pod);
void move_set_waiter(struct move *move, struct scheduling_unit *waiter);
void move_set_state(struct moves *moves, struct move *move, enum move_state state);
/* Gives up its reservation, and lets go of its pod and its waiter. */
void move_release(struct core *core, struct move *move);
/* Releases and frees it. */
void move_end(struct core *core, struct move *move);

/* A new pod waits, which may be a replacement. */
void moves_note_arrival(struct core *core, struct pod_info *pod);
/* The unit has lost its reservations. */
void moves_note_release(struct core *core, const struct scheduling_unit *unit);
void moves_forget_app(struct core *core, const struct app *app);
void moves_forget_failures(struct moves *moves);
void moves_forget_evictions(struct moves *moves, int64_t up_to_ms);
void moves_clear(struct core *core);
