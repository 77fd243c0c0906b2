/* core/explain/describe.h: appends the words for the reasons of core/model/why_not.h. */
#pragma once

#include "core/explain.h"
#include "core/plan/plan.h"

/* What is true of so many nodes: "lacks cpu" for one, "lack cpu" for more. */
void describe_failure(const struct filter_failure *failure, const struct requirements *requirements,
                      size_t nodes, struct buffer *out);
/* "flavor spot", or "flavors spot and a100". */
void describe_flavors(const struct requirements *assignment, struct buffer *out);
/* The limit and the need, which stay the same while the cause does. `who` is "pod" or the like. */
void describe_refusal(const struct refusal *refusal, const resources_t *request, const char *who,
                      struct buffer *out);
/* What is in use and what is free under that limit. */
void describe_headroom(const struct refusal *refusal, const resources_t *request,
                       struct buffer *out);
/* Any reason but WHY_QUOTA. `unit` is the one that was planned, or NULL for a pod alone. */
void describe_why_not(const struct why_not *why, const struct queue *queue,
                      const struct scheduling_unit *unit, struct buffer *out);
/* Why none of its queue's flavors suits the pod. */
void describe_no_choice(struct core *core, const struct footprint *pod, struct buffer *out);
/* These name a reservation that holds the pod back, and say when one starts. They are in
 * core/explain/advances.c. */
void describe_advance(const struct advance *advance, const struct pod_info *pod,
                      struct buffer *out);
void describe_advance_start(const struct core *core, const struct advance *advance,
                            struct buffer *out);
/* The moves that would make room for the pod, if there are any. It is in core/explain/moves.c. */
void describe_helpful_moves(struct core *core, struct pod_info *pod, struct buffer *out);

/* In any flavor. */
static inline bool resource_is_pods(const char *resource)
{
    return resource_kind_size(resource) == 4 && strncmp(resource, "pods", 4) == 0;
}

/* Whether it is a job's, be that one without pods or one whose pods wait. `unit` may be NULL. */
static inline bool unit_is_of_job(const struct scheduling_unit *unit)
{
    return as_gang(unit) && as_gang(unit)->indivisible;
}

/* What a user calls that which waits: "pod", "gang" or "job". */
static inline const char *waiter_noun(const struct pod_info *pod)
{
    if (pod->is_job || unit_is_of_job(pod->unit))
        return "job";
    return as_gang(pod->unit) ? "gang" : "pod";
}

/* core/explain/refusals.c. Both are for a pod or gang that its class's refusal applies to. */

struct refused {
    struct refusal refusal;
    const resources_t *charge;
};

typedef VEC(struct refused) refusals_t;

struct refused refusals_first(const struct pod_info *pod);
/* Lists that one, and then the limits in its other flavors. Returns whether some of those have
 * quota free, which is then for work ahead of it. */
bool refusals_list(const struct pod_info *pod, refusals_t *list);
