/* core/pending/preemptors.h: the units that wait for pods to stop, in the order of their plans.
 *
 * Their reservations are charged on top of the pods that they will replace, so a queue is above its
 * max for as long as any of those is stopping. If each waited for that to end, none would start
 * while evictions go on. So a preemptor's quota is tested without those that were planned after it.
 */
#pragma once

#include "core/pending/unit.h"

struct preemptor {
    struct list_link link;
    struct scheduling_unit *unit;
    resources_t charge; /* Of its reservations. */
    bool has_quota;     /* At the last review. */
    uint64_t counted;   /* The root's count of changes then. */
};

/* The unit has made all the reservations of its plan. */
void preemptors_add(struct core *core, struct scheduling_unit *unit);
/* It is losing one of them. Does nothing to a unit that is no preemptor. */
void preemptors_remove(struct scheduling_unit *unit);
/* Sets each one's `has_quota`. O(preemptors). */
void preemptors_review(struct core *core);
/* Whether it may start with this request, in a trial that has set its reservations aside.
 * O(1) if nothing has changed since the review, and that trial is not nested in another. */
bool preemptor_admits(struct core *core, const struct scheduling_unit *unit,
                      const resources_t *request, bool is_nested);

/* `unit` may be NULL. */
static inline bool preemptor_has_quota(const struct scheduling_unit *unit)
{
    return unit && unit_progress(unit)->preemptor && unit_progress(unit)->preemptor->has_quota;
}
