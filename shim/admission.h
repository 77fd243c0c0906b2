/* shim/admission.h: the answer to an AdmissionReview. It refuses early what the scheduler would
 * reject later, in the scheduler's words; gives pods to this scheduler; and stamps who submitted
 * them. It changes nothing in the shim. */
#pragma once

#include "shim/shim.h"

struct admission_options {
    /* Users who submit on others' behalf, besides Kubernetes' own controllers. */
    const atoms_t *trusted;
    bool is_last_try;
};

/* Fills `response` for the review's `request`. Unless it is the last try, it returns false and
 * fills nothing if the answer depends on an Application that may only be on its way. */
bool shim_admit(struct shim *shim, const struct tree *request,
                const struct admission_options *options, struct tree *response);
