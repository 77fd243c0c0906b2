/* core/pending/move.h: the moves that are under way.
 *
 * A move replaces a pod by one that has a reservation at its destination. The reservation comes
 * first. The move starts when the limits allow, and no other replica is on its way.
 *
 * In a surge the pod is detached from its controller, which makes the replacement while the pod
 * still serves, and it is evicted once that is Ready. If that fails, the pod is given back, and the
 * controller deletes the one that it then has too many. Any other move starts with the eviction.
 * core/plan/move_steps.c takes a move through these steps. */
#pragma once

#include "core/pending/pod_info.h"

enum move_state {
    MOVE_QUEUED,
    MOVE_SURGING,
    MOVE_EVICTED,
    MOVE_WITHDRAWN, /* The surge has failed, and its replacement is about to be deleted. */
    MOVE_BACKOFF,   /* It has only its group and its `rest_until_ms` left. */
    MOVE_STATES
};

struct move {
    struct list_link link;
    enum move_state state;
    enum move_kind kind;
    bool surges, had_replacement;
    struct app *app;
    atom_t controller, group, source, destination;
    struct pod_info *pod, *replacement; /* Each is NULL while there is none. */
    struct scheduling_unit *unit;       /* That has its reservation; NULL once that is gone. */
    struct scheduling_unit *waiter;     /* That it makes room for, until the pod is stopping. */
    int64_t ready_replicas;             /* Of its controller, when the surge began. */
    int64_t started_ms, deadline_ms, rest_until_ms;
    int64_t available_ms; /* When the replacement will have been Ready for long enough, or 0. */
};

struct recent_eviction {
    int64_t at_ms;
    atom_t node, namespace;
};

struct moves {
    struct list active;
    struct counts groups[MOVE_STATES];  /* How many moves each group has in each state. */
    VEC(struct recent_eviction) recent; /* The moves that started in the last minute. */
    struct counts remembered;           /* The pods that were moved, or have won by a plan. */
    uint64_t version;                   /* Rises when a move begins, changes its state or ends. */
    uint64_t cascade_version;           /* Rises when a plan wins a pod its place. */
    bool is_backed_up;                  /* See moves_are_backed_up. */
    /* The classes that no review looks at until a search for moves is due, and the least of their
     * times and generations for that. */
    struct list seekers;
    int64_t seek_at_ms;
    uint64_t sought_generation;
    uint64_t rebalanced_generation; /* These two are of the last rebalancing pass. */
    int64_t rebalanced_ms;
};

/* The pods of a group move one at a time: a controller's replicas, over all its revisions. */
static inline atom_t move_group_of(const struct footprint *pod)
{
    return app_progress(pod->app)->revision_group ? app_progress(pod->app)->revision_group
                                                  : footprint_controller(pod);
}

/* Whether it is one more than its controller wants, so that nobody is evicted or moved for it. */
static inline bool pod_is_surplus(const struct pod_info *pod)
{
    return pod_info_rare(pod)->move && pod_info_rare(pod)->move->replacement == pod &&
           (pod_info_rare(pod)->move->state == MOVE_SURGING ||
            pod_info_rare(pod)->move->state == MOVE_WITHDRAWN);
}

/* Adds a move like `draft`, which must point to no pod or unit. */
struct move *move_new(struct core *core, const struct move *draft);
/* Reserves the destination for a pod like this. Quota is charged only once the move has started. */
void move_reserve(struct core *core, struct move *move, const struct footprint *like,
                  struct requirements *assignment, struct node *node);
void move_set_pod(struct move *move, struct pod_info *pod);
/* A waiting one takes over the reservation. */
void move_set_replacement(struct core *core, struct move *move, struct pod_info *pod);
void move_set_waiter(struct move *move, struct scheduling_unit *waiter);
void move_set_state(struct core *core, struct move *move, enum move_state state);
/* Gives up its reservation, and lets go of its pod and its waiter. */
void move_release(struct core *core, struct move *move);
/* Releases and frees it. */
void move_end(struct core *core, struct move *move);

/* Call it after `was_moved` or `won_ms` was set, so that the checkpoint finds the pod. */
void moves_remember(struct core *core, const struct pod_info *pod);
/* A pod is new, and may be a replacement. */
void moves_note_arrival(struct core *core, struct pod_info *pod);
/* The pod is being freed. Its `successor`, which may be NULL, takes its part in its move. */
void moves_note_departure(struct core *core, const struct pod_info *pod,
                          struct pod_info *successor);
/* The unit has lost its reservations. */
void moves_note_release(struct core *core, const struct scheduling_unit *unit);
void moves_forget_app(struct core *core, const struct app *app);
void moves_forget_evictions(struct moves *moves, int64_t up_to_ms);
void moves_clear(struct core *core);
