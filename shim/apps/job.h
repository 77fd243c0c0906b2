/* shim/apps/job.h: Jobs that go through a LocalQueue. Each is one gang, and monoq resumes it if it
 * was created suspended. It is preempted by suspending it, which spares its backoffLimit, and is
 * resumed as soon as its pods are terminating, so that new pods queue up. An annotation tells
 * monoq's suspensions from a person's, also after a restart. */
#pragma once

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"

#define SUSPENSION MONOQ "suspension"

struct job {
    struct object object;
    struct dependency on_owner;
    struct job_facts {
        /* This comes first, so that a Job can be used as a `struct owner`. */
        struct owner_facts owner;
        struct queue_labels template_queues;
        atom_t scheduler;
        int64_t parallelism, completions, succeeded, created_ms;
        bool suspended, untouched, finished, preempted;
        bool left_for_gate;     /* monoq would have resumed it, but for an admission gate. */
        bool has_other_manager; /* Another controller decides whether the Job is suspended. */
        bool names_node; /* The template sets nodeName, so new pods would bypass the queue. */
        bool ignores_disruption;
        const char *ignored;
    } facts;
    bool suspending, was_suspended, told_ignored, told_gated;
};

/* Returns the Job if it exists and the application goes through a LocalQueue, and otherwise
 * NULL. */
struct job *job_in_local_queue(const struct shim *shim, const struct application *application,
                               const struct owner_reference *reference);
/* Like job_in_local_queue, for the Job of a pod that monoq schedules. */
struct job *job_of(const struct shim *shim, const struct pod *pod);
/* Returns the Job's next live pod after `after`, or its first if `after` is NULL. */
struct pod *job_next_pod(const struct shim *shim, const struct job *job, const struct pod *after);
/* Returns a message if only an admission gate keeps monoq from resuming the Job, or else NULL. The
 * caller frees it. */
char *job_describe_gate(struct shim *shim, const struct job *job);
/* Returns how many of the Job's pods must start together. */
int64_t job_gang_size(const struct job *job, int64_t succeeded_pods);
/* Suspends the victim's Job instead of evicting the victim. Returns false if it has no Job that
 * monoq may suspend. `on_reply` is called with the Job, and must clear `suspending` if the write
 * failed. */
bool job_suspend(struct shim *shim, const struct pod *victim, reply_handler *on_reply);
/* Call it when a pod has begun to terminate or has ended, since its Job may then be due to
 * resume. */
void job_review(struct shim *shim, const struct pod *pod);
