/* shim/pods/preference.h: makes a pod wait for its most preferred nodes, and ask for them again
 * after it has fallen back to others.
 *
 * Either is a *prefer wait*, during which a demand pod asks autoscalers for such a node. If a wait
 * brings no node, all equal pods back off, since that pool is probably out of stock. */
#pragma once

#include "shim/apps/job.h"
#include "shim/pods/pod.h"

/* Starts or ends the pod's prefer wait if that is due. Call it before the pod is given to the
 * core. */
void preference_review(struct shim *shim, struct pod *pod);
/* Call it when the pod has got a preferred node. It ends the backoff of equal pods. */
void preference_note_success(struct shim *shim, const struct pod *pod);
void preference_end(struct shim *shim, struct pod *pod);
/* The same for a job without pods, whose pod sets all wait for as long as the first that asks to.
 * It counts from when the job began to wait. */
void preference_review_job(struct shim *shim, struct job *job, bool is_in_line);
/* Puts the end of the wait before the core's message. The caller frees it. */
char *preference_describe_wait(const struct timer *wait, const char *message);
void preferences_clear(struct shim *shim);
