/* shim/admission/forecast.h: a pod or template under review, as the scheduler would read it, and
 * the application and queue that it would have. */
#pragma once

#include "shim/admission/review.h"
#include "shim/apps/related_objects.h"

struct forecast {
    struct review *review;
    struct pod pod;
    bool owns_facts;
    struct faults faults;
    struct object workload; /* What has the template, which is not stored yet either. */
    struct queue_labels workload_queues;
    struct inheritance owners;
    const struct application *joined;      /* Or NULL. */
    struct application provisional;        /* Stands in until the joined one has its queue. */
    const struct application *application; /* One of those two. */
};

/* Begin with one of these: the review's own pod, or one that is stored. */
void forecast_read(struct forecast *forecast, struct review *review);
void forecast_borrow(struct forecast *forecast, struct review *review, const struct pod *stored);
/* Finds its application. It warns of, or refuses, queue labels that will not be obeyed. */
void forecast_place(struct forecast *forecast);
/* It names an Application that is not there. */
bool forecast_lacks_object(const struct forecast *forecast);
/* If the review has refused a pod, has that shown on its application. */
void forecast_note_refusal(const struct forecast *forecast);
void forecast_clear(struct forecast *forecast);
