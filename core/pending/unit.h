/* core/pending/unit.h: asks that must get their room together, and the room that is held for them.
 *
 * A party is a gang, or a single ask for as long as it has a hold. A *hold* is a phantom ask on a
 * node, which quota and every filter see. One that stands for a member who does not exist yet is a
 * *seat*. Only the party's leader stands in a lane. */
#pragma once

#include "core/explain/describe.h"

enum purpose {
    RESERVED_NOTHING,
    RESERVED_SEATS,     /* The gang has started. */
    RESERVED_VACANCY,   /* For the replacement of a service's pod; see core/pending/service.h. */
    RESERVED_VACATED,   /* Pods there are stopping, and no more are evicted until the deadline. */
    RESERVED_COLLECTED, /* It was overtaken for too long, and keeps what comes free. */
};

/* One of a gang's task groups. */
struct pod_set {
    atom_t name;
    int64_t least, succeeded;
    struct pod_info
        *pod_template; /* What an absent member is taken to be; NULL if no size is declared. */
    int64_t placed, seats, waiting; /* As of the last review; `waiting` is those that are needed. */
    int64_t stopping, expected;     /* Likewise; the latter are those that room is kept for. */
    int64_t short_since_ms;         /* Of a gang that has started and lacks members; else 0. */
    int64_t present, most_present;  /* Of its minimum, since the gang started. */
    VEC(int64_t) losses;            /* Until when each lost member's room is kept. */
    int64_t taken;                  /* By the plan that is being tried. */
};

/* How many members of its minimum have neither a node nor succeeded. */
static inline int64_t pod_set_lacking(const struct pod_set *pod_set)
{
    return MAX(pod_set->least - pod_set->succeeded - pod_set->placed, 0);
}

/* What autoscalers are shown for the members that have these needs. */
struct set_demand {
    atom_t pod_set;
    const struct requirements *base;
    struct requirements *shown; /* It keeps the base alive. */
};

struct scheduling_unit {
    struct list_link link, stale, urgent;
    struct app *app;
    VEC(struct pod_set) pod_sets; /* Empty for a single ask. */
    int64_t patience_ms;          /* For members who have yet to come. */
    bool indivisible;
    bool seats_waiters;      /* Members that have come, and have no node, still keep their seats. */
    int64_t started_ms;      /* 0 while nothing of it has a node. */
    int64_t queued_ms;       /* The age of its oldest pod that has one. */
    struct vacancy *vacancy; /* If that is what its hold is for. */

    struct pod_info *leader; /* NULL if nobody waits. */
    VEC(struct pod_info *)
        members; /* Those that wait and are needed for the minimum, in line order. */
    VEC(struct pod_info *) reservations;
    enum purpose purpose;
    int64_t deadline_ms; /* Of the holds. */
    int64_t overtaken_ms;
    size_t queued_moves; /* That are to make room for it. */
    bool is_confined;    /* Its hold is a move's destination, and it starts nowhere else. */
    bool progressed;     /* A pod has left a node that it holds. */

    /* From the last plan that failed. */
    resources_t request;
    struct diagnosis diagnosis;
    VEC(struct set_demand) demands;
    VEC(struct requirements *) assignments; /* That a gang's members might wear. */
    struct plan_backoff *backoff;           /* Or NULL; see core/pending/plan_backoff.h. */
    int64_t backoff_until_ms;
};

struct scheduling_unit *unit_for_pod(struct core *core, struct pod_info *pod);
/* One with nobody in it yet, and a hold for a pod like this. */
struct scheduling_unit *unit_for_move(struct core *core, struct pod_info *like, struct node *node);
/* Likewise. */
struct scheduling_unit *unit_for_vacancy(struct core *core, struct vacancy *vacancy,
                                         struct pod_info *like, struct node *node);
void unit_adopt(struct core *core, struct scheduling_unit *unit, struct pod_info *pod,
                int64_t deadline_ms);
/* Puts a hold on `node`: for a waiting member, or as a seat for one that is like it. */
void unit_reservation(struct core *core, struct scheduling_unit *unit, struct pod_info *like,
                      struct node *node, bool is_seat);
void unit_drop_reservation(struct core *core, struct pod_info *reservation);
void unit_drop_reservations(struct core *core, struct scheduling_unit *unit);
/* Gives up its holds for good. A single ask's party ends. */
void unit_disband(struct core *core, struct scheduling_unit *unit);
/* The waiting ask is being placed or freed. */
void unit_forget(struct core *core, struct pod_info *pod);
/* A gang keeps that time for all its members; any other ask keeps its own. */
int64_t *unit_overtaken_ms(struct pod_info *pod);
void unit_free(struct core *core, struct scheduling_unit *unit);
int32_t unit_priority(const struct scheduling_unit *unit);
/* A member that cannot be bound for now, or NULL. */
const struct pod_info *unit_blocked_member(const struct scheduling_unit *unit);

static inline bool unit_is_gang(const struct scheduling_unit *unit)
{
    return unit && unit->pod_sets.count;
}

/* core/pending/workload.c */
/* Something about the app's asks changed. Does nothing if it is no gang. */
void gang_touch(struct core *core, struct app *app);
void gang_note_arrival(struct core *core, const struct pod_info *pod);
/* Counts its members again, and files those who should stand in a lane. */
void gang_review(struct core *core, struct scheduling_unit *gang);
/* NULL for an ask that is in no role, or no gang. */
struct pod_set *gang_pod_set(const struct pod_info *pod);
/* How many absent members of the role a plan must seat. */
int64_t gang_absent(const struct scheduling_unit *gang, const struct pod_set *pod_set);
/* Whether some members or seats have nodes, so that the rest may follow one by one. */
/* How many seats may keep just the quota of members that were lost. */
int64_t gang_seats_without_room(const struct scheduling_unit *gang, const struct pod_set *pod_set);
bool gang_has_foothold(const struct scheduling_unit *gang);
