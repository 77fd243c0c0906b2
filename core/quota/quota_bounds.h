/* core/quota/quota_bounds.h: the most quota that waiting work could get by any plan, found without
 * a trial. Work that asks for more need not be planned.
 *
 * A bound may be too high, but never too low. So it must allow for every rule of
 * core/plan/preemption_rules.h that permits an eviction, and need not know those that forbid one.
 * Critical pods have no bounds. */
#pragma once

#include "core/model/footprint.h"
#include "core/quota/queue.h"

/* Only a system PriorityClass has more. A job that names one is not critical, but is above this. */
enum { USER_PRIORITY_MAX = 1000000000 };

/* One resource in one account's max. */
struct quota_bound {
    struct account *account;
    atom_t resource;
    amount_t free;          /* A larger request is refused as things stand. */
    amount_t most;          /* And one above this, whatever leaves or is evicted. */
    amount_t entitled;      /* One above this has no claim on what other queues use. */
    amount_t without_claim; /* What it could get with no such claim. */
    amount_t unborrowed;    /* A larger request makes its queue borrow, whatever of that goes. */
};

/* For all the work of one account chain and priority. */
struct quota_bounds {
    struct shared shared;
    const struct queue *root;
    uint64_t counted; /* The root's count of changes, when these were found. */
    const struct core_policy *policy;
    int32_t priority;
    bool never_preempts, may_preempt;
    VEC(struct quota_bound) limits; /* In the order in which account_admits looks. */
};

/* Returns a reference, which serves until the policy changes. */
struct quota_bounds *quota_bounds_for(const struct core_policy *policy,
                                      const struct footprint *waiting);
/* NULL is allowed. */
void quota_bounds_drop(struct quota_bounds *bounds);
/* Finds `limits` for one of its apps. Without `may_preempt`, only work within a guarantee has
 * victims or counts on pods that are stopping. */
void quota_bounds_update(struct quota_bounds *bounds, const struct app *app, bool may_preempt);
/* Like `most`, but it also looks at what the other queues have, and leaves out what has won its
 * place since `cascade_ms`. It says only whether that is less than `wanted`. O(the cohort's queues
 * and winners). */
bool quota_bound_is_below(const struct quota_bounds *bounds, const struct app *app,
                          const struct quota_bound *limit, int64_t cascade_ms, amount_t wanted);

static inline bool quota_bounds_are_outdated(const struct quota_bounds *bounds)
{
    return bounds->counted != bounds->root->holdings.changes;
}
