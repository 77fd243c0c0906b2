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

/* A number that any reader of JSON keeps exactly. */
#define SAVED_NUMBER_MAX ((INT64_C(1) << 53) - 1)

/* A backoff, as it is stored to outlast a restart. */
struct saved_backoff {
    const char *namespace; /* Borrowed. */
    int64_t requirements;  /* A hash of those of its pods. */
    int64_t failures, since_ms, until_ms;
};

typedef VEC(struct saved_backoff) saved_backoffs_t;

/* Returns the latest, up to a limit. The caller clears the list. */
saved_backoffs_t preferences_save(const struct shim *shim);
/* Also ends the waits that began before the backoffs were known. */
void preferences_restore(struct shim *shim, const saved_backoffs_t *saved);
void preferences_clear(struct shim *shim);
