/* shim/admission/review.h: one AdmissionReview, for the files behind shim/admission/admission.h. */
#pragma once

#include "shim/admission/admission.h"
#include "shim/apps/application.h"

struct forecast;

struct review {
    struct shim *shim;
    const struct admission_options *options;
    const char *kind;
    atom_t namespace;
    const struct tree *object, *old;
    const struct tree *pod, *old_pod; /* The pod or template; for an Application, itself. */
    const char *pointer;              /* To that, for a JSON patch. */
    struct identity who;
    bool is_trusted, is_dry_run;

    struct tree *patch;
    struct tree *patched; /* The pod or template with the patch applied. */
    atoms_t warnings;
    struct buffer refusal;
    enum refusal_cause cause;
    bool lacks_news; /* The answer could change with an object that is not delivered yet. */
};

/* shim/admission/admission.c */

void review_warn(struct review *review, const char *format, ...) PRINTF(2, 3);
void review_refuse(struct review *review, enum refusal_cause cause, const char *message);
/* The object's name, or else the start of the name that it will be given. */
const char *review_name(const struct review *review);
/* Whether the answer is yet to be tried again. */
bool review_waits(const struct review *review);

/* shim/admission/patch.c */

/* Stamps it and gives it its scheduler. False if it is an update that keeps the template. */
bool review_patch(struct review *review);
/* Whether monoq will bind the pods. */
bool review_is_for_monoq(const struct review *review);

/* shim/admission/validate.c: each may warn or refuse. */

void review_application(struct review *review);
/* A new pod, or a new or changed template. */
void review_pod(struct review *review);

/* shim/admission/bypass.c: each sets quota aside, or refuses. */

/* For a pod that has been placed. `node` is NULL if another scheduler is yet to choose one. */
void review_bypass(struct forecast *forecast, const char *uid, atom_t node);
void review_binding(struct review *review);
void review_resize(struct review *review);
