/* core/pending/workload.h: a gang, which is an app whose pod sets start together or not at all.
 *
 * Its counts are worked out from its pods and reservations alone, so a restart finds the same. Any
 * change to those makes the gang stale, and the scheduling cycle reviews it before it decides. */
#pragma once

#include "base/worklist.h"
#include "core/pending/unit.h"

/* What a pod set has only once its gang has been given something, which most of a backlog has not.
 */
struct set_progress {
    labels_t flavors; /* These two are as in its spec, for a job. */
    node_counts_t nodes;
    int64_t present, most_present; /* Of its minimum: now, and since the gang started. */
    int64_t short_since_ms;        /* If the gang has started and lacks members; else 0. */
    VEC(int64_t) losses;           /* Until when each lost member's room is kept. */
    struct bitmap lost_ranks;      /* Of the pods that have gone since it was last whole. */
};

/* Add up several sets' counts in 64 bits, since each may be as large as INT32_MAX. */
struct pod_set {
    atom_t name;
    struct set_template *pod_template; /* For absent members; NULL if no size is declared. */
    const labels_t *labels;            /* Theirs. */
    int32_t least, succeeded;
    int32_t in_mix;     /* How many members the template stands for. */
    uint32_t most : 31; /* As in its spec, for a job. */
    bool comes_later : 1;
    int32_t taken; /* As victims, by the plan that is being tried. */

    /* As of the last review. */
    int32_t placed, stopping;
    int32_t reserved; /* Reservations for members that have no node. */
    int32_t waiting;  /* Only those that are needed for the minimum. */
    int32_t expected; /* The members that room is to be kept for. */

    struct set_progress *progress; /* NULL until set_progress_ensure. */
};

static inline const struct set_progress *set_progress(const struct pod_set *set)
{
    static const struct set_progress none;
    return set->progress ? set->progress : &none;
}

/* The same, to be filled in. */
struct set_progress *set_progress_ensure(struct pod_set *set);

struct workload {
    struct scheduling_unit unit;
    VEC(struct pod_set) pod_sets; /* They are in the gang's own allocation. */
    int64_t patience_ms;          /* For members that have yet to come. */
    struct time_limit limit;      /* As in its spec; see core/pending/ends.h. */
    struct pod_info *job;         /* NULL if the gang is no job; see core/pending/job.h. */
    struct work_mark stale;
    enum admission admission : 8; /* Of a job. */
    bool indivisible, separates_sets;
    bool reserves_for_waiting; /* Members that have come, but have no node, still get that room. */
};

static inline const struct unit_progress *gang_progress(const struct workload *gang)
{
    return unit_progress(&gang->unit);
}

/* NULL for no unit, or one that is no gang's. */
static inline struct workload *as_gang(const struct scheduling_unit *unit)
{
    return unit && unit->is_gang ? (struct workload *)unit : NULL;
}

/* How many members of its minimum have neither a node nor succeeded. */
static inline int64_t pod_set_lacking(const struct pod_set *set)
{
    return MAX((int64_t)set->least - set->succeeded - set->placed, 0);
}

/* Whether it is there to stay: a pod that is not stopping, or a started gang's reservation. */
static inline bool is_settled(const struct footprint *footprint)
{
    return as_pod(footprint) ? !footprint->disruption->leaves_by_ms
                             : purpose_of(footprint) == RESERVED_FOR_MEMBERS;
}

/* These give NULL if there is no such pod set, or no gang. */
struct pod_set *pod_set_find(const struct app *app, atom_t name);
struct pod_set *pod_set_of(const struct footprint *footprint);

static inline bool is_gang_member(const struct footprint *placed)
{
    return pod_set_of(placed) && is_settled(placed);
}

/* Whether the gang is a job at this stage. `gang` may be NULL. */
static inline bool job_is(const struct workload *gang, enum admission admission)
{
    return gang && gang->job && gang->admission == admission;
}

/* Whether it is a job that has the right to its quota, and to no node yet. */
static inline bool job_has_only_quota(const struct workload *gang)
{
    return job_is(gang, ADMISSION_IN_CHECKS) || job_is(gang, ADMISSION_CHECKED);
}

/* Makes the app's gang stale. It does nothing if there is no app, or no gang. */
void gang_touch(struct core *core, struct app *app);
/* Counts a pod that has come to a node. False if that takes a review. */
bool gang_count_arrival(const struct footprint *footprint);
/* Counts its members again, picks its leader, and enqueues those that stand in line. */
void gang_review(struct core *core, struct workload *gang);
/* How many members of the set do not exist, and must get reservations from a plan. */
int64_t gang_absent(const struct workload *gang, const struct pod_set *set);
/* How many reservations may keep just the quota of members that were lost. */
int64_t gang_lost_members(const struct workload *gang, const struct pod_set *set);
/* Whether members or their reservations have nodes, so that the rest may follow one by one. */
bool gang_has_begun(const struct workload *gang);

/* core/pending/plan_backoff.c */

/* Charges the gang's namespace for a failed plan, which listed and placed so many absent members.
 * It sets `backoff_until_ms` in the gang's progress. */
void plan_backoff_charge(struct core *core, struct workload *gang, atom_t namespace, size_t listed,
                         size_t placed);
/* NULL is allowed. */
void plan_backoff_drop(struct plan_backoff *backoff);
