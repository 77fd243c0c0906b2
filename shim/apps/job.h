/* shim/apps/job.h: Jobs that go through a LocalQueue. Each is one gang, is resumed if it was
 * created suspended, and is preempted by suspending it, which spares its backoffLimit. It is
 * resumed as soon as its pods are stopping, so that new ones stand in line. An annotation tells
 * these suspensions from a person's, also after a restart. */
#pragma once

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"

#define SUSPENSION MONOQ "suspension"

struct job {
    struct object object;
    struct dependency on_owner;
    struct job_facts {
        struct owner_facts owner; /* As in `struct owner`, which this can be used as. */
        struct queue_labels template_queues;
        atom_t scheduler;
        int64_t parallelism, completions, succeeded, created_ms;
        bool suspended, untouched, finished, preempted;
        bool left_for_gate;     /* monoq would have resumed it, but for an admission gate. */
        bool has_other_manager; /* Another controller decides whether it is suspended. */
        bool names_node;        /* Its new pods would not stand in line. */
        bool ignores_disruption;
        const char *ignored;
    } facts;
    bool suspending, was_suspended, told_ignored, told_gated;
};

/* The Job, if it exists and the application goes through a LocalQueue; else NULL. */
struct job *job_in_local_queue(const struct shim *shim, const struct application *application,
                               const struct owner_reference *reference);
/* Likewise, that of a pod that monoq schedules. */
struct job *job_of(const struct shim *shim, const struct pod *pod);
/* The Job's live pod that comes after `after`; or with NULL, its first. */
struct pod *job_next_pod(const struct shim *shim, const struct job *job, const struct pod *after);
/* If only an admission gate keeps monoq from resuming it, says which. The caller frees it. */
char *job_describe_gate(struct shim *shim, const struct job *job);
/* How many of its pods must start together. */
int64_t job_gang_size(const struct job *job, int64_t succeeded_pods);
/* Suspends the victim's Job in place of an eviction. False if it has no such Job. `on_reply` is
 * called with the Job, and must clear `suspending` if the write failed. */
bool job_suspend(struct shim *shim, const struct pod *victim, reply_handler *on_reply);
/* After the pod has begun to stop, or has ended. */
void job_review(struct shim *shim, const struct pod *pod);
