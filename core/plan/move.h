/* core/plan/move.h: moves that are under way.
 *
 * A move is an eviction whose replacement has a held destination. The hold comes first. The
 * eviction follows when the limits allow and no other replica of the workload is on its way. The
 * controller's next pod takes over the hold, and the move ends when that is ready. */
#pragma once

#include "base/bitmap.h"
#include "core/model/pod_info.h"

struct place;
struct plan;
struct relocation;

enum move_state { MOVE_QUEUED, MOVE_EVICTED, MOVE_REPLACED, MOVE_RESTING, MOVE_STATES };

struct move {
    struct list_link link;
    enum move_state state;
    enum move_kind kind;
    struct app *app;
    atom_t controller, revision_group, source, destination;
    struct pod_info *subject; /* The pod that moves, and then its replacement; NULL in between. */
    struct scheduling_unit *unit;   /* That has its hold; NULL once that is gone. */
    struct scheduling_unit *waiter; /* For which it makes room, while it is queued. */
    int64_t deadline_ms;
};

struct departure {
    int64_t at_ms;
    atom_t node, namespace;
};

/* A lone pod for which no moves cleared a node. Nor will they for a larger one. */
struct failed_search {
    struct requirements *requirements;
    const struct queue *queue;
    int32_t priority;
};

struct moves {
    struct move_policy policy;
    struct list active;
    struct counts revision_groups[MOVE_STATES]; /* How many of those each has, by state. */
    VEC(struct departure) recent;               /* Within the last minute. */
    VEC(struct failed_search) failed;           /* At this version of the prospects. */
    uint64_t failed_version;
    /* core/cycle/rebalance.c */
    uint64_t surveyed_version;
    int64_t surveyed_ms, due_ms;
    int64_t unmarked_ms; /* When a pod that a search passed over may be disrupted; or 0. */
};

/* Revisions of one workload move one at a time between them. */
static inline atom_t move_revision_group_of(const struct pod_info *pod)
{
    return pod->app->revision_group ? pod->app->revision_group : pod->controller;
}

/* Holds the destinations of the plan's moves, and starts those that may start. */
void moves_commit(const struct plan *plan);
/* Starts, ends or gives up those that are due. True if it acted. */
bool moves_advance(struct core *core);
/* How many more pods could be evicted right now, going by the limits alone. `ask` may be NULL. */
int64_t moves_allowance(struct core *core, const struct pod_info *pod);
void moves_forget_failures(struct moves *moves);

/* What happens to asks, parties and apps. */
void moves_note_arrival(struct core *core, struct pod_info *pod);
void moves_note_successor(struct pod_info *pod, struct pod_info *successor);
/* The party has lost its holds. */
void moves_note_release(struct core *core, const struct scheduling_unit *unit);
void moves_forget_app(struct core *core, const struct app *app);
void moves_clear(struct moves *moves);

/* core/plan/relocation.c: moves in a trial. */

/* Why the pod may not be moved now, as a clause about it; NULL if it may. */
const char *move_guard(struct plan *plan, const struct pod_info *pod, enum move_kind kind);
bool move_covers_node(const struct core *core, const struct node *node);
/* The nodes that moves may go to, without those that the plan takes pods from. */
void move_find_destinations(const struct plan *plan, struct bitmap *nodes);
/* Adds it to the plan's moves, with no destination yet. */
void move_lift(struct plan *plan, struct pod_info *pod, enum move_kind kind);

enum move_gain { GAIN_ANY, GAIN_NO_LOSS, GAIN_PREFERENCE, GAIN_NEIGHBOURS };

struct landing {
    const struct bitmap *within;
    enum move_gain gain; /* In flavor and preference, against where it is. */
    bool tightly;
};

bool move_land(struct plan *plan, struct relocation *move, const struct landing *landing);
void move_unland(struct plan *plan, struct relocation *move);
/* Undoes and drops the moves from `count` on. */
void moves_restore(struct plan *plan, size_t count);
/* Undoes them all, but keeps the list, with each body off its node. */
void moves_put_back_for_now(struct plan *plan);
/* After that. */
void moves_drop(struct plan *plan);
/* Its dominant share of the cluster. */
double move_size(const struct core *core, const resources_t *request);

/* core/plan/make_room.c */

/* Makes the cheapest moves that clear a node for the place. */
struct node *moves_for_node(struct plan *plan, const struct place *place);
/* Whether the pods moved are not out of all proportion to what they make room for. */
bool moves_are_worth_it(const struct plan *plan);
