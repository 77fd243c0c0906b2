/* shim/admission/review.h: the state of one AdmissionReview, which the files in shim/admission/
 * share. */
#pragma once

#include "shim/admission/admission.h"
#include "shim/apps/application.h"

struct forecast;
struct job;

struct review {
    struct shim *shim;
    const struct admission_options *options;
    enum kind kind; /* KIND_COUNT for one that monoq does not watch. */
    atom_t namespace;
    const struct tree *object, *old;
    /* The pod or its template. For an Application, the object itself. */
    const struct tree *pod, *old_pod;
    bool is_template; /* `pod` is not the object itself. */
    struct identity who;
    bool is_trusted, is_dry_run;

    /* The object as the webhook leaves it, and the pod or template in it. The answer has what
     * differs from `object`. */
    struct tree *result, *patched;
    atoms_t warnings;
    struct buffer refusal;
    enum refusal_cause cause;
    /* The answer could change with an object that the watch has not delivered yet. */
    bool awaits_object;
    bool is_queued_whole; /* For a job; review_suspension sets it. */
};

/* shim/admission/admission.c */

void review_warn(struct review *review, const char *format, ...) PRINTF(2, 3);
void review_refuse(struct review *review, enum refusal_cause cause, const char *message);
/* Returns the object's name, or else its generateName. */
const char *review_name(const struct review *review);
/* Whether the review will be tried again instead of being answered now. */
bool review_waits(const struct review *review);

/* shim/admission/patch.c */

/* A NULL value removes the annotation. */
void set_annotation(struct tree *object, const char *key, const char *value);
/* Adds the stamp and the scheduler's name. Returns false for an update that keeps the template. */
bool review_patch(struct review *review);
/* Stamps a job that is not a batch Job. An update keeps the stamp. */
void review_stamp_job(struct review *review);
/* Whether monoq will bind a new pod that names this scheduler. */
bool review_takes_scheduler(const struct review *review, const char *name);
/* Sets the scheduler's name, unless the pod or template names another scheduler. */
void review_give_to_monoq(struct review *review);
/* Whether monoq will bind the pods. */
bool review_is_for_monoq(const struct review *review);

/* shim/admission/suspension.c */

/* Sets a job's suspend field and monoq's annotations in `result`. It reads no stored job. */
void review_suspension(struct review *review);

/* shim/admission/job.c */

/* Warns, or refuses a time limit. Call it after review_suspension, and only if there is a policy.
 */
void review_job(struct review *review);

/* shim/admission/time_limit.c: each may refuse. */

/* Call it after forecast_place. */
void review_pod_time_limit(const struct forecast *forecast);
/* The job's pod sets must have been read. `stored` is NULL for a new one. */
void review_job_time_limit(struct review *review, struct job *job, const struct job *stored);

/* shim/admission/validate.c: each may warn or refuse. */

void review_application(struct review *review);
void review_warn_of_scheduler(struct review *review, const char *name);
/* Reviews a new pod, or a new or changed template. */
void review_pod(struct review *review);

/* shim/admission/bypass.c: each sets quota aside, or refuses. */

/* Call it after forecast_place. `node` is NULL if another scheduler has yet to choose one. */
void review_bypass(struct forecast *forecast, const char *uid, atom_t node);
void review_binding(struct review *review);
void review_resize(struct review *review);
