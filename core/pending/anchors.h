/* core/pending/anchors.h: where the members of a gang that have nodes tie the rest.
 *
 * A pod set that requires a level stays in the domain of any member that is placed, and so does
 * each slice. That is worked out from pods and reservations alone, so a restart finds the same. */
#pragma once

#include "core/pending/workload.h"

/* An absent member asks for what its set's pods ask for, unless it is made from a job's template.
 */
const struct topology_request *topology_of(const struct footprint *member);
/* In a job, each pod set or group of them has its own domain. In any other gang, all members that
 * ask for the same level share one, unless they are in different groups. */
bool members_share_domain(const struct footprint *a, const struct topology_request *of_a,
                          const struct footprint *b, const struct topology_request *of_b);
/* Whether it is on a node that exists, and is not known to be leaving. */
bool member_is_anchor(const struct footprint *placed);
/* For a member of a plan, which draws the gang's reservations anew and sees to slices itself. So
 * only pods count, and only for its pod set's domain. O(members). */
struct anchors anchors_in_plan(const struct footprint *member);
/* For a pod that is placed by itself. `reservation` is the one that it takes, or NULL. O(members),
 * but for a sort if it has slices and neither a rank nor a reservation. */
struct anchors anchors_alone(const struct flavors *flavors, const struct footprint *pod,
                             const struct footprint *reservation);
/* Whether they leave the pod no domain to choose. */
bool anchors_are_complete(const struct anchors *anchors);
/* Whether this pod, which has a node, may be the one whose domain later members must share. */
bool member_fixes_domain(const struct footprint *pod);

struct ranked {
    const struct footprint *member;
    int64_t rank;
};

/* The placed members of one pod set, by rank. */
struct ranking {
    VEC(struct ranked) placed;
    /* Some have no rank, or share one. So all were numbered by their domains, in such a way that
     * the free ranks are in the slices that are short of members. */
    bool is_inferred;
};

/* Lists the pods that have the same pod set and slices as `member`. */
void ranking_init(struct ranking *ranking, const struct flavors *flavors,
                  const struct footprint *member, bool with_reservations);
/* The node of a member in the slice of this size that has the rank, or NULL. O(log members). */
const struct node *ranking_anchor(const struct ranking *ranking, int64_t rank, int64_t size);
void ranking_clear(struct ranking *ranking);
