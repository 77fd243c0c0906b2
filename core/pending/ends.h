/* core/pending/ends.h: when work ends at the latest, by its time limit and its grace period.
 *
 * NEVER stands for an end that is unknown. An end may lie in the past, if a pod is slow to go. */
#pragma once

#include "core/pending/workload.h"

/* When the room of what is on a node is free. A job keeps the room of a pod that it loses, so its
 * pods and reservations end with it. Other reservations have no end. O(1). */
int64_t footprint_end_ms(const struct footprint *placed);
/* When the room of a waiting pod would be free again, if it started at `start_ms`. For the leader
 * of a gang or a job, that is the room of all the members. O(members). */
int64_t waiter_end_ms(const struct pod_info *pod, int64_t start_ms);
