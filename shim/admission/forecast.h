/* shim/admission/forecast.h: predicts how the scheduler would read a pod or template under review,
 * and which application and queue it would get. */
#pragma once

#include "shim/admission/review.h"
#include "shim/apps/job.h"

struct forecast {
    struct review *review;
    struct pod pod;
    bool owns_facts;
    struct faults faults;
    struct object workload; /* The object that has the template, and is not stored yet either. */
    struct queue_labels workload_queues;
    struct inheritance owners;
    /* The existing application that the pod would join, or NULL. */
    const struct application *joined;
    /* Stands in if there is no such application, or it has no queue yet. */
    struct application provisional;
    struct application_progress provisional_progress;
    struct record provisional_record;
    struct queue_request provisional_request;
    struct application_pods provisional_pods;
    const struct application *application; /* Points at one of those two. */
};

/* A forecast begins with one of these, for the review's own pod or for a stored one. */
void forecast_read(struct forecast *forecast, struct review *review);
void forecast_borrow(struct forecast *forecast, struct review *review, const struct pod *stored);
/* Finds the application and queue. Queue labels that will not be obeyed get a warning or a
 * refusal. */
void forecast_place(struct forecast *forecast);
/* Begins a forecast for a job that is not stored, and lends the job its application. */
void forecast_place_job(struct forecast *forecast, struct review *review, struct job *job);
/* Whether the pod names an Application object that does not exist. */
bool forecast_lacks_object(const struct forecast *forecast);
/* If the review has refused a pod, records that for its application. */
void forecast_note_refusal(const struct forecast *forecast);
void forecast_clear(struct forecast *forecast);
