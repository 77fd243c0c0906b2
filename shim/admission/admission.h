/* shim/admission/admission.h: answers an AdmissionReview. The webhook refuses early what the
 * scheduler would reject later, in the scheduler's words. It also gives pods to this scheduler,
 * stamps who submitted them, suspends jobs that are queued whole, enforces quota on pods that
 * bypass the scheduler, and refuses a configuration that does not load. */
#pragma once

#include "shim/shim.h"

struct admission_options {
    /* Users who submit on others' behalf, besides Kubernetes' own controllers. */
    const atoms_t *trusted;
    bool is_last_try;
    /* This is the validating call: the object is final, so it is not patched, and its quota is set
     * aside. */
    bool validates;
};

/* Edits a job as the webhook would, but for the stamp and the scheduler's name. `old` is NULL at
 * creation. The shim need not have heard of any job, pod or node. */
void shim_mutate_job(struct shim *shim, enum kind kind, struct tree *job, const struct tree *old);
/* Sets a new pod's scheduler as the webhook would, and nothing else. */
void shim_mutate_pod(struct shim *shim, struct tree *pod);

/* Fills `response` for the review's `request`. If the answer depends on an object that may still be
 * on its way, it fills nothing and returns false, unless this is the last try. */
bool shim_admit(struct shim *shim, const struct tree *request,
                const struct admission_options *options, struct tree *response);
