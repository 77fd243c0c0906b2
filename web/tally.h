/* web/tally.h: monoq's pods and applications, counted for each queue's subtree in one pass. */
#pragma once

#include "shim/report/view.h"

/* The reason of a pod that has not been given one yet. */
#define UNTRIED "Pending"

struct queue_tally {
    char *path;
    size_t running, waiting;
    struct counts reasons; /* By the reason's text, which is a constant. */
    resources_t pending, preempting;
    size_t applications, started_applications, waiting_applications;
    struct queue_tally *parent;
    const char *namespace; /* Of its applications, the first by name; or NULL. */
};

struct tally_of_queues {
    struct map by_path;
    const resources_t *capacity;
    struct queue_tally all; /* Also those that have no queue. */
};

/* It must not move. */
void tally_take(struct tally_of_queues *tally, const struct shim *shim,
                const struct audience *audience);
/* Never NULL. */
const struct queue_tally *tally_of(const struct tally_of_queues *tally, const char *path);
/* By name. */
void tally_visit_reasons(const struct queue_tally *tally,
                         void (*visit)(const char *reason, int64_t pods, void *context),
                         void *context);
void tally_clear(struct tally_of_queues *tally);
