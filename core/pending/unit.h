/* core/pending/unit.h: pods that are planned together, and the reservations that they own.
 *
 * A gang's unit is part of its workload. Any other pod has a unit only while it has a reservation,
 * or is about to get one. A move and a vacancy each have one for a pod that has yet to come. Only a
 * unit's leader is in an equivalence class, and it stands in line for the rest. */
#pragma once

#include "core/model/why_not.h"
#include "core/pending/choices.h"

/* Why a unit has its reservations. */
enum purpose {
    RESERVED_NOTHING,
    RESERVED_FOR_MEMBERS,     /* Its gang has started, and some members have yet to come. */
    RESERVED_FOR_REPLACEMENT, /* See core/pending/service.h. */
    RESERVED_AFTER_EVICTION,  /* Pods in its way are stopping, and it evicts no more meanwhile. */
};

/* What autoscalers are shown for the members that have these requirements. */
struct set_demand {
    atom_t pod_set;
    struct requirements *shown;
};

/* What a gang asks for in one combination of flavors. */
struct need {
    resources_t request;
    struct room_bound *room; /* For `count` of its members, which are alike; or NULL. */
    int64_t count;
    bool had_quota; /* In its last plan. */
};

/* What a gang's plans ask for, until its next review; see core/cycle/shortfall.h. */
struct shortfall {
    /* In its last plan. The last is for quota that evictions would free, with no room to use it. */
    enum { LACKED_OTHER, LACKED_QUOTA, LACKED_ROOM, LACKED_BOTH } lacked;
    struct quota_bounds *bounds;
    VEC(struct need) needs;
    resources_t reserved; /* What it is charged already, while its victims stop. */
    uint64_t nodes_version;
    int64_t searched_ms; /* These two say when a long search for victims last failed. */
    uint64_t searched_generation;
    int failed_searches; /* Long ones, in a row. */
};

/* What is kept of a unit's last plan that failed. */
struct unit_failure {
    struct shortfall shortfall;
    resources_t request;
    struct why_not why_not;
    VEC(struct set_demand) demands;
    choices_t choices; /* All that a gang's members might be assigned. */
};

typedef VEC(struct reservation *) reservations_t;

/* All of a unit that a job does without until it is first planned, which most of a backlog is not.
 */
struct unit_progress {
    struct scheduling_unit *unit;
    struct list_link link, urgent, unsettled;
    pods_t members; /* The waiting pods that are needed for the minimum, in line order. */
    reservations_t reservations;
    int64_t deadline_ms;          /* When the reservations run out. */
    size_t queued_moves;          /* That are to make room for it. */
    struct vacancy *vacancy;      /* If that is what its reservation is for. */
    struct preemptor *preemptor;  /* While it has all that its plan reserved after evictions. */
    struct unit_failure *failure; /* NULL until a plan fails. */

    /* For a gang. */
    atom_t namespace;    /* NULL for a job, whose `pod_info` has it. */
    int64_t started_ms;  /* 0 while nothing of it has a node. */
    int64_t admitted_ms; /* Of a job that has been given something. */
    int64_t review_ms;   /* When time alone will change its counts. */
    struct plan_backoff *backoff;
    int64_t backoff_until_ms; /* It is not planned again before then. */
};

struct scheduling_unit {
    struct app *app;
    struct pod_info *leader;        /* NULL if no pod waits. */
    struct unit_progress *progress; /* NULL only for a job; see unit_progress. */
    enum purpose purpose;
    bool is_gang;
    bool is_confined; /* Its reservation is a move's destination; it starts nowhere else. */
};

/* It is empty for a unit that has made none. */
static inline const struct unit_progress *unit_progress(const struct scheduling_unit *unit)
{
    static const struct unit_progress none;
    return unit->progress ? unit->progress : &none;
}

/* The same, to be filled in. It lasts as long as the unit. */
struct unit_progress *unit_progress_ensure(struct scheduling_unit *unit);

static inline const pods_t *unit_members(const struct scheduling_unit *unit)
{
    return &unit_progress(unit)->members;
}

static inline const reservations_t *unit_reservations(const struct scheduling_unit *unit)
{
    return &unit_progress(unit)->reservations;
}

/* All units but the jobs that only stand in line. The body cannot `break`. */
#define EACH_UNIT(item, core)                                                                      \
    LIST_EACH (item##_listed, &(core)->units, struct unit_progress, link)                          \
        for (struct scheduling_unit *item = item##_listed->unit; item; (item) = NULL)

/* It is empty if no plan has failed. */
static inline const struct unit_failure *unit_failure(const struct scheduling_unit *unit)
{
    static const struct unit_failure none;
    return unit_progress(unit)->failure ? unit->progress->failure : &none;
}

/* The same, to be filled in. */
struct unit_failure *unit_failure_ensure(struct scheduling_unit *unit);

static inline bool unit_awaits_victims(const struct scheduling_unit *unit)
{
    return unit && unit->purpose == RESERVED_AFTER_EVICTION;
}

/* RESERVED_NOTHING for a footprint that is no reservation. */
static inline enum purpose purpose_of(const struct footprint *footprint)
{
    return as_reservation(footprint) ? as_reservation(footprint)->unit->purpose : RESERVED_NOTHING;
}

/* Returns the waiting pod's unit, which is made if it has none. */
struct scheduling_unit *unit_for_pod(struct core *core, struct pod_info *pod);
/* Copies `draft` into a new unit, with one reservation for a pod like this that has yet to come. */
struct scheduling_unit *unit_for_absent(struct core *core, const struct scheduling_unit *draft,
                                        const struct footprint *like,
                                        struct requirements *assignment, struct node *node);
/* That pod has come. */
void unit_adopt(struct core *core, struct scheduling_unit *unit, struct pod_info *pod);
/* Reserves room on the node for a pod like this, in these flavors. */
struct reservation *unit_reserve(struct core *core, struct scheduling_unit *unit,
                                 const struct footprint *like, struct requirements *assignment,
                                 struct node *node);
/* Ties a reservation to the one waiting pod that it is for. */
void reservation_assign(struct reservation *reservation, struct pod_info *pod);
/* Whether its node has gone, or would no longer take the pod. */
bool reservation_has_lost_its_node(const struct core *core, const struct reservation *reservation);
void reservation_drop(struct core *core, struct reservation *reservation);
void unit_drop_reservations(struct core *core, struct scheduling_unit *unit);
/* Gives up its reservations for good. A unit that is no gang's is freed. */
void unit_release(struct core *core, struct scheduling_unit *unit);
/* The waiting pod is being bound or freed. */
void unit_forget(struct core *core, struct pod_info *pod);
/* Its gang has changed, so what the last plan lacked says nothing of the next. */
void unit_forget_obstacle(struct scheduling_unit *unit);
void unit_forget_demand(struct scheduling_unit *unit);
/* For a gang, this frees the whole workload but for its pod sets. */
void unit_free(struct core *core, struct scheduling_unit *unit);
/* A member that cannot be bound for now, or NULL. `unit` may be NULL. */
const struct footprint *unit_unbindable_member(const struct scheduling_unit *unit);
