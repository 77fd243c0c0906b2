/* core/pending/unit.h: asks that must get their room together, and the room that is held for them.
 *
 * A party is a gang, or a single ask for as long as it has a hold. A *hold* is a phantom ask on a
 * node, which quota and every filter see. One that stands for a member who does not exist yet is a
 * *seat*. Only the party's leader stands in a lane. */
#pragma once

#include "core/explain/describe.h"

enum holding {
    HOLDING_NOTHING,
    HOLDING_SEATS,     /* The gang has started. */
    HOLDING_VACANCY,   /* For the replacement of a service's pod; see core/pending/service.h. */
    HOLDING_VACATED,   /* Pods there are stopping, and no more are evicted until the deadline. */
    HOLDING_COLLECTED, /* It was overtaken for too long, and keeps what comes free. */
};

/* One of a gang's task groups. */
struct role {
    atom_t name;
    int64_t least, succeeded;
    struct ask *model; /* What an absent member is taken to be; NULL if no size is declared. */
    int64_t placed, seats, waiting; /* As of the last review; `waiting` is those that are needed. */
    int64_t stopping, expected;     /* Likewise; the latter are those that room is kept for. */
    int64_t short_since_ms;         /* Of a gang that has started and lacks members; else 0. */
    int64_t present, most_present;  /* Of its minimum, since the gang started. */
    VEC(int64_t) losses;            /* Until when each lost member's room is kept. */
    int64_t taken;                  /* By the plan that is being tried. */
};

/* How many members of its minimum have neither a node nor succeeded. */
static inline int64_t role_lacking(const struct role *role)
{
    return MAX(role->least - role->succeeded - role->placed, 0);
}

/* What autoscalers are shown for the members that have these needs. */
struct set_demand {
    atom_t role;
    const struct needs *base;
    struct needs *shown; /* It keeps the base alive. */
};

struct party {
    struct list_link link, stale, urgent;
    struct app *app;
    VEC(struct role) roles; /* Empty for a single ask. */
    int64_t patience_ms;    /* For members who have yet to come. */
    bool indivisible;
    bool seats_waiters;      /* Members that have come, and have no node, still keep their seats. */
    int64_t started_ms;      /* 0 while nothing of it has a node. */
    int64_t queued_ms;       /* The age of its oldest pod that has one. */
    struct vacancy *vacancy; /* If that is what its hold is for. */

    struct ask *leader;        /* NULL if nobody waits. */
    VEC(struct ask *) members; /* Those that wait and are needed for the minimum, in line order. */
    VEC(struct ask *) holds;
    enum holding holding;
    int64_t deadline_ms; /* Of the holds. */
    int64_t overtaken_ms;
    size_t queued_moves; /* That are to make room for it. */
    bool is_confined;    /* Its hold is a move's destination, and it starts nowhere else. */
    bool progressed;     /* A pod has left a node that it holds. */

    /* From the last plan that failed. */
    resources_t request;
    struct diagnosis diagnosis;
    VEC(struct set_demand) demands;
    VEC(struct needs *) variants; /* That a gang's members might wear. */
    struct effort *effort;        /* Or NULL; see core/pending/plan_backoff.h. */
    int64_t rests_until_ms;
};

struct party *party_for_ask(struct core *core, struct ask *ask);
/* One with nobody in it yet, and a hold for a pod like this. */
struct party *party_for_move(struct core *core, struct ask *like, struct node *node);
/* Likewise. */
struct party *party_for_vacancy(struct core *core, struct vacancy *vacancy, struct ask *like,
                                struct node *node);
void party_adopt(struct core *core, struct party *party, struct ask *ask, int64_t deadline_ms);
/* Puts a hold on `node`: for a waiting member, or as a seat for one that is like it. */
void party_hold(struct core *core, struct party *party, struct ask *like, struct node *node,
                bool is_seat);
void party_drop_hold(struct core *core, struct ask *hold);
void party_drop_holds(struct core *core, struct party *party);
/* Gives up its holds for good. A single ask's party ends. */
void party_disband(struct core *core, struct party *party);
/* The waiting ask is being placed or freed. */
void party_forget(struct core *core, struct ask *ask);
/* A gang keeps that time for all its members; any other ask keeps its own. */
int64_t *party_overtaken_ms(struct ask *ask);
void party_free(struct core *core, struct party *party);
int32_t party_priority(const struct party *party);
/* A member that cannot be bound for now, or NULL. */
const struct ask *party_blocked_member(const struct party *party);

static inline bool party_is_gang(const struct party *party)
{
    return party && party->roles.count;
}

/* core/pending/workload.c */
/* Something about the app's asks changed. Does nothing if it is no gang. */
void gang_touch(struct core *core, struct app *app);
void gang_note_arrival(struct core *core, const struct ask *ask);
/* Counts its members again, and files those who should stand in a lane. */
void gang_review(struct core *core, struct party *gang);
/* NULL for an ask that is in no role, or no gang. */
struct role *gang_role(const struct ask *ask);
/* How many absent members of the role a plan must seat. */
int64_t gang_absent(const struct party *gang, const struct role *role);
/* Whether some members or seats have nodes, so that the rest may follow one by one. */
/* How many seats may keep just the quota of members that were lost. */
int64_t gang_seats_without_room(const struct party *gang, const struct role *role);
bool gang_has_foothold(const struct party *gang);
