/* shim/pods/time_limit.h: ties each pod that has a time limit to its countdowns. */
#pragma once

#include "shim/apps/countdown.h"

/* Joins the dirty pods to their countdowns, and reviews those. Call it once the pods' applications
 * have their queues, and before the pods are applied. */
void pods_review_time(struct shim *shim);
/* Call it when the core has given the pod a node. */
void pod_time_start(struct shim *shim, struct pod *pod);
/* Call it when the pod is applied, after its countdowns were reviewed. */
void pod_time_apply(struct shim *shim, struct pod *pod);
/* Returns why a waiting pod must never start, or REASON_NONE. */
enum reason pod_time_check(const struct shim *shim, struct pod *pod, struct buffer *message);

struct time_limit pod_time_limit(const struct shim *shim, const struct pod *pod);
/* The countdown that would stop the pod first, or NULL. */
const struct countdown *pod_first_countdown(const struct pod *pod, int64_t now_ms);
/* The countdown for which monoq must stop the pod, or NULL. */
const struct countdown *pod_expired_countdown(const struct pod *pod);
/* The annotation that the pod should have, or NULL if it needs none. The caller frees it. */
char *pod_time_record(const struct pod *pod);
